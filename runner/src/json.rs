//! Small JSON files, such as those of a run's folder.

use std::io;
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;
use swingup_core::{Error, Result, files, limits};

/// Reads a small JSON file, if it exists.
pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    if !path.exists() {
        return Ok(None);
    }
    let value = serde_json::from_slice(&files::read(path, limits::SETTINGS_BYTES)?);
    value.map(Some).map_err(io::Error::from).map_err(Error::in_file(path))
}

/// Replaces a JSON file atomically.
pub fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    files::replace_lazily(path, |file| {
        serde_json::to_writer_pretty(&mut *file, value).map_err(io::Error::from)?;
        Ok(writeln!(file)?)
    })
}
