//! A Python environment of our own, so that the user's is left alone.

use std::{
    env, fs, io,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result};

use crate::process;

/// Makes `folder` a virtual environment that meets `requirements`, and returns its interpreter.
pub fn environment(folder: &Path, requirements: &Path) -> Result<PathBuf> {
    let (system, interpreter) =
        if cfg!(windows) { ("python", "Scripts/python.exe") } else { ("python3", "bin/python") };
    let python = folder.join(interpreter);
    let wanted = fs::read(requirements)
        .with_context(|| format!("could not read {}", requirements.display()))?;

    // Written last, so that an interrupted installation is taken up again.
    let record = folder.join("installed.txt");
    if python.exists() && fs::read(&record).is_ok_and(|installed| installed == wanted) {
        return Ok(python);
    }

    eprintln!("Installing the peers into {}; they take several gigabytes.", folder.display());
    let system = env::var_os("PYTHON").unwrap_or_else(|| system.into());
    let advice = "the peers need Python 3.11 or later with `venv`; set PYTHON to choose one";
    process::read(Command::new(system).args(["-m", "venv"]).arg(folder)).context(advice)?;
    // Standard output is kept for the table.
    let mut pip = Command::new(&python);
    pip.args(["-m", "pip", "install", "--requirement"]).arg(requirements).stdout(io::stderr());
    process::read(&mut pip).context("could not install the peers")?;
    fs::write(record, wanted)?;
    Ok(python)
}
