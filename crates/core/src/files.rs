//! Reading and writing files so that nothing is lost.

use std::fs::{self, File};
use std::io::{BufWriter, Read, Write};
use std::path::Path;

use crate::{Error, Result};

/// Replaces the file at `path` by what `write` writes, atomically and durably: whenever the
/// process or the machine stops, the file is the old one or the whole new one.
pub fn replace(path: &Path, write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let mut partial = path.as_os_str().to_owned();
    partial.push(".partial");
    let attempt = || -> Result<()> {
        let mut file = BufWriter::with_capacity(1 << 16, File::create(&partial)?);
        write(&mut file)?;
        file.into_inner().map_err(|error| error.into_error())?.sync_all()?;
        fs::rename(&partial, path)?;
        // The new name is durable only once its folder is, and only Unix can sync a folder.
        if cfg!(unix) {
            File::open(std::path::absolute(path)?.with_file_name("."))?.sync_all()?;
        }
        Ok(())
    };
    attempt().inspect_err(|_| drop(fs::remove_file(&partial))).map_err(Error::in_file(path))
}

/// Reads a whole file, unless it has more than `limit` bytes.
pub fn read(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let attempt = || {
        let file = File::open(path)?;
        let metadata = file.metadata()?;
        let mut bytes = Vec::new();
        // A pipe or a device has no length beforehand.
        if metadata.len() > limit || file.take(limit + 1).read_to_end(&mut bytes)? as u64 > limit {
            return Err(Error::Format(format!("it is larger than the limit of {limit} bytes")));
        }
        Ok(bytes)
    };
    attempt().map_err(Error::in_file(path))
}
