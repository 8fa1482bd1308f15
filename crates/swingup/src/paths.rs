//! The names of the folders and files that are written.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use swingup_core::{Error, Result};

use crate::Config;

/// `runs/NAME`, `runs/NAME-2` and so on.
pub(crate) fn default_folders(name: &str) -> impl Iterator<Item = PathBuf> {
    (1..).map(move |number| {
        Path::new("runs").join(if number == 1 {
            name.to_owned()
        } else {
            format!("{name}-{number}")
        })
    })
}

/// The algorithm and the environment, as the name of a folder.
pub(crate) fn pair_name(config: &Config) -> String {
    // A foreign environment's name may hold anything, and ends with its options.
    let env = config.env.header.name.split(' ').next().unwrap_or_default();
    let words =
        env.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty());
    words.fold(config.header.algorithm.clone(), |name, word| name + "-" + word)
}

/// Makes a folder that did not exist, even if another run is looking for one at the same moment.
pub(crate) fn new_folder(config: &Config) -> Result<PathBuf> {
    let name = pair_name(config);
    fs::create_dir_all("runs").map_err(Error::in_file("runs".as_ref()))?;
    let mut attempts = default_folders(&name).filter_map(|folder| match fs::create_dir(&folder) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => None,
        made => Some(made.map_err(Error::in_file(&folder)).map(|()| folder.clone())),
    });
    attempts.next().expect("the names never run out")
}

pub(crate) fn has_suffix(path: &Path, suffix: &str) -> bool {
    path.extension().is_some_and(|found| found.eq_ignore_ascii_case(suffix))
}

/// Refuses a file to write whose name would pass for one of another kind.
pub(crate) fn require_suffix(path: &Path, suffix: &str) -> Result<()> {
    if has_suffix(path, suffix) {
        return Ok(());
    }
    Err(Error::in_file(path)(Error::Invalid(format!("its name must end in .{suffix}"))))
}
