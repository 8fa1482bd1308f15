use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use swingup_core::{Error, Result, State, files, limits};
use swingup_nn::Policy;

use crate::tensorboard::{Events, Tags};
use crate::{Progress, Saved, Summary, checkpoint};

const CHECKPOINT: &str = "checkpoint.bin";
const METRICS: &str = "metrics.jsonl";
const SUMMARY: &str = "summary.json";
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
    _lock: File,
}

impl RunFolder {
    /// The name of the complete settings.
    pub const CONFIG: &str = "config.toml";
    /// The name of the latest policy.
    pub const POLICY: &str = "policy.safetensors";
    /// The name of the best policy.
    pub const BEST: &str = "best.safetensors";

    /// Locks the folder of an earlier run, or makes a new one. A folder that holds anything else
    /// is refused.
    pub fn lock(path: &Path) -> Result<Self> {
        let attempt = || {
            fs::create_dir_all(path)?;
            let is_ours = |name: &str| [LOCK, "config.toml.partial"].contains(&name);
            let mut names = fs::read_dir(path)?.flatten().map(|entry| entry.file_name());
            if !path.join(Self::CONFIG).exists()
                && !names.all(|name| is_ours(&name.to_string_lossy()))
            {
                return Err(Error::Invalid(
                    "it holds other files than a run's; choose an empty folder".into(),
                ));
            }
            // Windows cannot lock a file that is open only for appending.
            let lock =
                File::options().create(true).read(true).append(true).open(path.join(LOCK))?;
            lock.try_lock().map_err(|error| match error {
                TryLockError::WouldBlock => Error::Invalid("another run is writing to it".into()),
                TryLockError::Error(error) => error.into(),
            })?;
            Ok(Self {
                path: path.to_owned(),
                settings: String::new(),
                metrics: None,
                events: None,
                tags: &[],
                line: Vec::new(),
                _lock: lock,
            })
        };
        attempt().map_err(Error::in_file(path))
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Gives some metrics other tags in TensorBoard than their usual ones.
    pub fn with_tags(self, tags: Tags) -> Self {
        Self { tags, ..self }
    }

    /// The summary of the run at `path`, if it has finished.
    pub fn summary(path: &Path) -> Result<Option<Summary>> {
        let path = path.join(SUMMARY);
        if !path.exists() {
            return Ok(None);
        }
        let summary = serde_json::from_slice(&files::read(&path, limits::SETTINGS_BYTES)?);
        summary.map(Some).map_err(io::Error::from).map_err(Error::in_file(&path))
    }

    /// Marks the run at `path` as one that diverged, so that reports count it as the worst.
    pub fn mark_diverged(path: &Path, reason: &Error) -> Result<()> {
        files::replace(&path.join(DIVERGED), |file| Ok(writeln!(file, "{reason}")?))
    }

    /// What the checkpoint says of its run, if there is one and it is whole.
    pub fn saved(&self) -> Result<Option<Saved>> {
        self.checkpoint()?.map(|path| checkpoint::peek(&path)).transpose()
    }

    /// Writes the run's settings, which checkpoints will carry too, and marks it as unfinished.
    pub fn start(&mut self, settings: &str) -> Result<()> {
        for ending in [SUMMARY, DIVERGED].map(|name| self.path.join(name)) {
            if ending.exists() {
                fs::remove_file(&ending).map_err(Error::in_file(&ending))?;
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
        self.metrics
            .iter()
            .try_for_each(File::sync_data)
            .map_err(Error::in_file(&self.path.join(METRICS)))?;
        checkpoint::save(&self.path.join(CHECKPOINT), &self.settings, state)
    }

    /// Opens the metrics without the lines past `bytes`, which the run is about to live again.
    pub(crate) fn reopen(&mut self, bytes: u64) -> Result<()> {
        let path = self.path.join(METRICS);
        let attempt = || {
            let mut file = File::options().create(true).truncate(false).write(true).open(&path)?;
            file.set_len(bytes.min(file.metadata()?.len()))?;
            io::Seek::seek(&mut file, io::SeekFrom::End(0))?;
            io::Result::Ok(file)
        };
        self.metrics = Some(attempt().map_err(Error::in_file(&path))?);
        self.events = Some(Events::rewrite(&path, self.tags)?);
        Ok(())
    }

    /// Adds a line of metrics, and gives its length.
    pub(crate) fn log(&mut self, progress: &Progress) -> Result<u64> {
        let Progress { steps, episodes, updates, seconds, metrics, .. } = *progress;
        let mut attempt = || {
            let line = &mut self.line;
            line.clear();
            write!(
                line,
                r#"{{"step":{steps},"episodes":{episodes},"updates":{updates},"seconds":{seconds:.4}"#
            )?;
            for (name, value) in metrics {
                line.push(b',');
                serde_json::to_writer(&mut *line, name)?;
                line.push(b':');
                serde_json::to_writer(&mut *line, &(*value as f32))?;
            }
            line.extend(b"}\n");
            self.metrics.iter_mut().try_for_each(|file| file.write_all(line))
        };
        attempt().map_err(|error| Error::in_file(&self.path.join(METRICS))(error))?;
        self.events.iter_mut().try_for_each(|events| events.log(&self.line))?;
        Ok(self.line.len() as u64)
    }

    pub(crate) fn save_policy(&self, policy: &Policy) -> Result<()> {
        policy.save(self.path.join(Self::POLICY))
    }

    pub(crate) fn save_best(&self, policy: &Policy) -> Result<()> {
        policy.save(self.path.join(Self::BEST))
    }

    pub(crate) fn save_snapshot(&self, policy: &Policy, steps: u64) -> Result<()> {
        let folder = self.path.join("snapshots");
        fs::create_dir_all(&folder).map_err(Error::in_file(&folder))?;
        policy.save(folder.join(format!("{steps:010}.safetensors")))
    }

    /// Marks the run as finished.
    pub(crate) fn finish(&self, summary: &Summary) -> Result<()> {
        files::replace(&self.path.join(SUMMARY), |file| {
            serde_json::to_writer_pretty(&mut *file, summary).map_err(io::Error::from)?;
            Ok(writeln!(file)?)
        })
    }
}
