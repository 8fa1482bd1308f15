//! A sweep's folder, which holds the runs of its jobs and nothing foreign.

use std::fs;
use std::path::{Path, PathBuf};

use serde::Serialize;
use swingup_core::{Error, Result, files};
use swingup_runner::RunFolder;
use toml::Table;

use super::Experiment;
use super::job::Job;
use crate::Registry;
use crate::folder::{Record, stored_settings};
use crate::identity::{Intent, file_checksum};
use crate::page::REPORT;

/// The file of a sweep's folder that names the build which made its runs.
pub(crate) const BUILD: &str = "build.txt";
/// The page of a sweep that covers only some of its folder's runs.
const PARTIAL_REPORT: &str = "report-partial.html";

/// A run that is ready for another process to carry out.
#[derive(Serialize)]
pub(crate) struct Prepared {
    pub folder: String,
    threads: usize,
    animated: bool,
    finished: bool,
}

pub(crate) struct Sweep {
    pub jobs: Vec<Job>,
    pub threads: usize,
    build: String,
}

impl Sweep {
    pub(crate) fn new(
        registry: &Registry,
        experiment: &Experiment,
        overrides: &[Table],
        threads: usize,
    ) -> Result<Self> {
        let jobs = Job::all_of(registry, experiment, overrides, threads)?;
        let program = registry.host.library.clone().map_or_else(std::env::current_exe, Ok)?;
        let build = format!(
            "swingup {} {:08x} on {threads} threads\n",
            env!("CARGO_PKG_VERSION"),
            file_checksum(&program)?
        );
        Ok(Self { jobs, threads, build })
    }

    /// Says why the runs in `root` cannot count as this sweep's, if they cannot.
    pub(crate) fn conflict(&self, root: &Path) -> Result<Option<String>> {
        let is_empty = fs::read_dir(root).map_or(true, |mut entries| {
            entries.all(|entry| entry.is_ok_and(|entry| entry.file_name() == "build.txt.partial"))
        });
        if !is_empty && fs::read_to_string(root.join(BUILD)).ok().as_ref() != Some(&self.build) {
            return Ok(Some("it holds files from another build, thread count or command".into()));
        }
        for job in &self.jobs {
            let path = root.join(&job.folder);
            let Some(earlier) = stored_settings(&path)? else { continue };
            if let Some(change) = job.config.difference(&earlier, false)? {
                return Ok(Some(format!("it holds a run whose {change}")));
            }
            let was = Record::read(&path)?.map(|record| record.identity);
            if let Err(problem) =
                job.identity.continuing(was.as_ref(), &job.config, Intent::Train, true)
            {
                return Ok(Some(problem));
            }
        }
        Ok(None)
    }

    /// Where its page goes. A page that covers other runs of `root` too is left as it is.
    pub(crate) fn page_path(&self, root: &Path) -> PathBuf {
        let children = |folder: PathBuf| {
            fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
        };
        let runs = children(root.to_owned()).flat_map(children);
        let runs = runs.filter(|run| run.join(RunFolder::CONFIG).exists()).count();
        let is_partial = runs > self.jobs.len() && root.join(REPORT).exists();
        root.join(if is_partial { PARTIAL_REPORT } else { REPORT })
    }

    /// Marks `root` as the folder of a sweep by this build.
    pub(super) fn mark(&self, root: &Path) -> Result<()> {
        fs::create_dir_all(root).map_err(Error::in_file(root))?;
        if !root.join(BUILD).exists() {
            files::save(&root.join(BUILD), self.build.as_bytes())?;
        }
        Ok(())
    }

    /// The sweep's page shows one seed of each variant.
    pub(super) fn is_animated(&self, job: &Job) -> bool {
        job.config.run.seed == self.jobs[0].config.run.seed
    }

    /// Writes the settings of each run that has not begun.
    pub(crate) fn prepare(&self, root: &Path) -> Result<Vec<Prepared>> {
        self.mark(root)?;
        let prepare = |job: &Job| {
            let (path, threads) = (root.join(&job.folder), job.alone_on.unwrap_or(1));
            if !path.join(RunFolder::CONFIG).exists() {
                job.claim(root, threads)?.start()?;
            }
            Ok(Prepared {
                folder: path.to_string_lossy().into_owned(),
                threads,
                animated: self.is_animated(job),
                finished: RunFolder::summary(&path)?.is_some(),
            })
        };
        self.jobs.iter().map(prepare).collect()
    }
}
