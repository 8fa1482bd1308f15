//! The files of a run.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use swingup_core::{Error, Result, State, files};
use swingup_nn::Policy;

use crate::best::Record;
use crate::tensorboard::{Events, Tags};
use crate::{FolderLock, Progress, Saved, Summary, checkpoint, read_json, write_json};

const CHECKPOINT: &str = "checkpoint.bin";
const SUMMARY: &str = "summary.json";
const BEST_SCORES: &str = "best.json";
const DIVERGED: &str = "diverged.txt";
const LOCK: &str = ".lock";

/// The folder of one run, locked against any other writer for as long as this lives.
pub struct RunFolder {
    path: PathBuf,
    settings: String,
    metrics: Option<File>,
    events: Option<Events>,
    tags: Tags,
    line: Vec<u8>,
    lock: Arc<FolderLock>,
}

impl RunFolder {
    /// The name of the complete settings.
    pub const CONFIG: &str = "config.toml";
    /// The name of the lines of metrics.
    pub const METRICS: &str = "metrics.jsonl";
    /// The name of the latest policy.
    pub const POLICY: &str = "policy.safetensors";
    /// The name of the best policy.
    pub const BEST: &str = "best.safetensors";
    /// The name of the file that tells the run from others with the same settings.
    pub const IDENTITY: &str = "swingup.json";

    /// Locks the folder of an earlier run, or makes a new one. A folder that holds anything else
    /// is refused.
    pub fn lock(path: &Path) -> Result<Self> {
        let attempt = || {
            fs::create_dir_all(path)?;
            if !is_for_a_run(path)? {
                return Err(Error::Invalid(
                    "it holds other files than a run's; choose an empty folder".into(),
                ));
            }
            Ok(Self {
                path: path.to_owned(),
                settings: String::new(),
                metrics: None,
                events: None,
                tags: &[],
                line: Vec::new(),
                lock: Arc::new(FolderLock::take(&path.join(LOCK))?),
            })
        };
        attempt().map_err(Error::in_file(path))
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Keeps the folder locked after this has been given to a run, until the result is dropped.
    pub fn keep_locked(&self) -> Arc<FolderLock> {
        self.lock.clone()
    }

    /// Gives some metrics other tags in TensorBoard than their usual ones.
    pub fn with_tags(self, tags: Tags) -> Self {
        Self { tags, ..self }
    }

    /// The summary of the run at `path`, if it has finished.
    pub fn summary(path: &Path) -> Result<Option<Summary>> {
        read_json(&path.join(SUMMARY))
    }

    /// Deletes the checkpoint of a run that will never go on, which is most of its size.
    pub fn discard_checkpoint(path: &Path) {
        _ = fs::remove_file(path.join(CHECKPOINT));
    }

    /// Marks the run at `path` as one that diverged, so that reports count it as the worst.
    pub fn mark_diverged(path: &Path, reason: &Error) -> Result<()> {
        files::replace(&path.join(DIVERGED), |file| Ok(writeln!(file, "{reason}")?))
    }

    /// Why the run at `path` has diverged, if it has.
    pub fn divergence(path: &Path) -> Option<String> {
        fs::read_to_string(path.join(DIVERGED)).ok().map(|reason| reason.trim_end().into())
    }

    /// What the checkpoint says of its run, if there is one and it is whole.
    pub fn saved(&self) -> Result<Option<Saved>> {
        self.checkpoint()?.map(|path| checkpoint::peek(&path)).transpose()
    }

    /// Writes the run's settings, which checkpoints will carry too, and marks it as unfinished.
    pub fn start(&mut self, settings: &str) -> Result<()> {
        for file in [SUMMARY, DIVERGED].map(|name| self.path.join(name)) {
            if file.exists() {
                fs::remove_file(&file).map_err(Error::in_file(&file))?;
            }
        }
        settings.clone_into(&mut self.settings);
        files::replace(&self.path.join(Self::CONFIG), |file| {
            Ok(file.write_all(settings.as_bytes())?)
        })
    }

    fn checkpoint(&self) -> Result<Option<PathBuf>> {
        let path = self.path.join(CHECKPOINT);
        if !path.exists()
            && [Self::POLICY, Self::BEST].iter().any(|name| self.path.join(name).exists())
        {
            let problem = "it is missing, and starting again would replace the trained policy";
            return Err(Error::in_file(&path)(Error::Format(problem.into())));
        }
        Ok(path.exists().then_some(path))
    }

    /// Restores `state`, and says whether there was a checkpoint.
    pub(crate) fn load(&self, state: &mut dyn State) -> Result<bool> {
        self.checkpoint()?.map_or(Ok(false), |path| checkpoint::load(&path, state).map(|()| true))
    }

    pub(crate) fn save(&mut self, state: &mut dyn State) -> Result<()> {
        // The checkpoint counts the bytes of the metrics, so those must reach the disk first.
        if let Some(file) = &self.metrics
            && !file.metadata().is_ok_and(|own| own.len() == 0)
        {
            files::sync(file).map_err(Error::in_file(&self.path.join(Self::METRICS)))?;
        }
        checkpoint::save(&self.path.join(CHECKPOINT), &self.settings, state)
    }

    /// Opens the metrics with only the whole lines of their first `bytes`, since the run is about
    /// to repeat any later steps. Gives the length that is left.
    pub(crate) fn open_metrics(&mut self, bytes: u64) -> Result<u64> {
        let path = self.path.join(Self::METRICS);
        let attempt = || {
            let mut file =
                File::options().create(true).truncate(false).read(true).write(true).open(&path)?;
            let (mut reader, mut line, mut kept) = (BufReader::new(&file).take(bytes), vec![], 0);
            while reader.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
                kept += line.drain(..).len() as u64;
            }
            file.set_len(kept)?;
            file.seek(SeekFrom::Start(kept))?;
            io::Result::Ok((file, kept))
        };
        let (file, kept) = attempt().map_err(Error::in_file(&path))?;
        (self.metrics, self.events) = (Some(file), Some(Events::rewrite(&path, self.tags)?));
        Ok(kept)
    }

    /// Adds a line of metrics, and gives its length.
    pub(crate) fn log(&mut self, progress: &Progress) -> Result<u64> {
        let mut attempt = || {
            self.line.clear();
            progress.write_line(&mut self.line)?;
            self.metrics.iter_mut().try_for_each(|file| file.write_all(&self.line))
        };
        attempt().map_err(|error| Error::in_file(&self.path.join(Self::METRICS))(error))?;
        if let Some(events) = &mut self.events {
            events.log(&self.line)?;
        }
        Ok(self.line.len() as u64)
    }

    pub(crate) fn save_policy(&self, policy: &Policy) -> Result<()> {
        policy.save(self.path.join(Self::POLICY))
    }

    pub(crate) fn save_best(&self, policy: &Policy, records: &[Record]) -> Result<()> {
        if !records.is_empty() {
            write_json(&self.path.join(BEST_SCORES), &records)?;
        }
        policy.save(self.path.join(Self::BEST))
    }

    /// The best policy, and whatever can be read of its score.
    pub(crate) fn load_best(&self) -> Result<Option<(Policy, Vec<Record>)>> {
        let path = self.path.join(Self::BEST);
        let records = read_json(&self.path.join(BEST_SCORES)).ok().flatten().unwrap_or_default();
        path.exists().then(|| Ok((Policy::load(path)?, records))).transpose()
    }

    pub(crate) fn save_snapshot(&self, policy: &Policy, steps: u64) -> Result<()> {
        let folder = self.path.join("snapshots");
        fs::create_dir_all(&folder).map_err(Error::in_file(&folder))?;
        policy.save(folder.join(format!("{steps:010}.safetensors")))
    }

    /// Marks the run as finished.
    pub(crate) fn finish(&self, summary: &Summary) -> Result<()> {
        write_json(&self.path.join(SUMMARY), summary)
    }
}

/// Whether a folder is a run's, or empty. A `config.toml` alone may be the user's own.
fn is_for_a_run(path: &Path) -> io::Result<bool> {
    let has = |name: &str| path.join(name).exists();
    let only_runs_have = [RunFolder::IDENTITY, CHECKPOINT, RunFolder::POLICY];
    if has(RunFolder::CONFIG) && only_runs_have.into_iter().any(has) {
        return Ok(true);
    }
    // These are what a run writes before its first checkpoint, starting with its lock.
    let is_early = |entry: &fs::DirEntry| {
        let name = entry.file_name().to_string_lossy().into_owned();
        let name = name.strip_suffix(".partial").unwrap_or(&name);
        [LOCK, RunFolder::IDENTITY, RunFolder::CONFIG, CHECKPOINT].contains(&name)
            || Events::is_file_name(name)
            || (name == RunFolder::METRICS && entry.metadata().is_ok_and(|file| file.len() == 0))
    };
    Ok(fs::read_dir(path)?.flatten().all(|entry| has(LOCK) && is_early(&entry)))
}
