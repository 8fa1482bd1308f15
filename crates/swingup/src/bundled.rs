//! The presets, experiments and workloads that are compiled in.

use std::path::Path;

use include_dir::{Dir, include_dir};
use swingup_core::Result;
use toml::Table;

use crate::config::{names, text};

/// A folder of TOML files, known by their names.
pub(crate) struct Bundle {
    kind: &'static str,
    files: Dir<'static>,
}

/// For each algorithm, an experiment with a variant for each environment that it is tuned for.
pub(crate) static PRESETS: Bundle =
    Bundle { kind: "preset", files: include_dir!("$CARGO_MANIFEST_DIR/presets") };
pub(crate) static EXPERIMENTS: Bundle =
    Bundle { kind: "experiment", files: include_dir!("$CARGO_MANIFEST_DIR/experiments") };
pub(crate) static WORKLOADS: Bundle =
    Bundle { kind: "workload", files: include_dir!("$CARGO_MANIFEST_DIR/workloads") };

impl Bundle {
    pub(crate) fn names(&self) -> Vec<&'static str> {
        let mut names: Vec<_> =
            self.files.files().filter_map(|file| file.path().file_stem()?.to_str()).collect();
        names.sort_unstable();
        names
    }

    pub(crate) fn get(&self, name: &str) -> Result<Table> {
        let names = self.names();
        let name = names[names::find(self.kind, name, names.iter().map(std::slice::from_ref))?];
        let file = self.files.get_file(format!("{name}.toml"));
        text::parse(file.map_or(&[], |file| file.contents()))
    }

    /// One of these, or else a file of the user's; and its name.
    pub(crate) fn get_or_read(&self, name: &str) -> Result<(String, Table)> {
        let path = Path::new(name);
        if path.extension().is_none() && !path.is_file() {
            return Ok((name.to_lowercase(), self.get(name)?));
        }
        Ok((path.file_stem().unwrap_or_default().to_string_lossy().into_owned(), text::read(path)?))
    }
}
