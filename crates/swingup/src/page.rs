//! Reading runs for the report crate, and writing the pages that it makes.

use std::fs;
use std::path::{Path, PathBuf};

use swingup_core::{Error, Result, files};
use swingup_report::{Group, Page, find_groups};

use crate::paths::require_suffix;

/// The name of a run's or a sweep's page.
pub(crate) const REPORT: &str = "report.html";

pub(crate) fn report_error(error: swingup_report::Error) -> Error {
    Error::Format(error.to_string())
}

pub(crate) fn open_run(path: &Path) -> Result<swingup_report::Run> {
    swingup_report::Run::open(path).map_err(report_error)
}

/// Brings the page in a run's folder up to date, with a `note` on top.
pub(crate) fn write_run_page(folder: &Path, note: Option<&str>) -> Result<()> {
    let title = folder.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let groups = vec![Group { name: title.clone(), runs: vec![open_run(folder)?] }];
    let notes = note.into_iter().map(String::from).collect();
    write_page(&Page { title, notes, groups }, &folder.join(REPORT))
}

fn write_page(page: &Page, path: &Path) -> Result<()> {
    let html = page.html().map_err(report_error)?;
    if fs::read(path).is_ok_and(|written| written == html.as_bytes()) {
        return Ok(());
    }
    files::save(path, html.as_bytes())
}

/// Writes one page about all runs at or below `folders`. Gives the folder beside it that has the
/// curves as SVG and CSV.
pub fn write_report(folders: &[PathBuf], out: &Path) -> Result<PathBuf> {
    require_suffix(out, "html")?;
    let groups = find_groups(folders).map_err(report_error)?;
    let title =
        folders.iter().map(|folder| folder.to_string_lossy()).collect::<Vec<_>>().join(", ");
    publish(&Page { title, notes: Vec::new(), groups }, out)
}

/// Writes the page, and its curves into a folder beside it, which it gives.
pub(crate) fn publish(page: &Page, path: &Path) -> Result<PathBuf> {
    write_page(page, path)?;
    let mut folder = path.with_extension("");
    folder.as_mut_os_string().push("-curves");
    fs::create_dir_all(&folder).map_err(Error::in_file(&folder))?;
    for (name, content) in page.curves().map_err(report_error)? {
        let path = folder.join(name);
        match content {
            Some(text) => files::save(&path, text.as_bytes())?,
            // A curve of an earlier page would pass for one of these runs.
            None => _ = fs::remove_file(path),
        }
    }
    Ok(folder)
}
