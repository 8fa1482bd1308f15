//! A run by names and settings, as the command and other front ends start it.

use std::path::{Path, PathBuf};

use swingup_core::{Error, Result};
use swingup_nn::Policy;
use swingup_runner::{RunFolder, RunOptions, Session, available_threads};
use toml::Table;

use crate::config::text;
use crate::experiment::sweep::BUILD;
use crate::folder::{ClaimedFolder, Found, Record};
use crate::identity::{Identity, Intent, describe_policy};
use crate::paths::new_folder;
use crate::{Config, Registry, Run};

/// Where a run is kept.
#[derive(Clone, Debug)]
pub enum Out {
    /// In a new folder in `runs/`.
    New,
    /// In this folder. If it holds the same run already, that is continued; any other is refused.
    Folder(PathBuf),
    /// Nowhere.
    Memory,
}

/// A run that has passed every check and locked its folder.
pub struct Launch {
    config: Config,
    session: Session,
    folder: Option<ClaimedFolder>,
}

impl Launch {
    /// The run of `config`. `init` takes the place of the setting of that name.
    pub fn train(
        registry: &Registry,
        mut config: Config,
        init: Option<&Policy>,
        out: Out,
    ) -> Result<Self> {
        if let Some(policy) = init {
            config.header.init = describe_policy(policy);
        }
        let source = Named { registry, init, identity: None };
        Self::start(&source, config, out, Intent::Train)
    }

    /// The run in `folder`, with `changes` to its length, its name or how it is watched.
    pub fn resume(registry: &Registry, folder: &Path, changes: Vec<Table>) -> Result<Self> {
        if folder.join(BUILD).exists() && !folder.join(RunFolder::CONFIG).exists() {
            let problem = "it is a sweep's folder; to go on, run the same `sweep` or `tune` again";
            return Err(Error::in_file(folder)(Error::Invalid(problem.into())));
        }
        let stored = text::read(&folder.join(RunFolder::CONFIG))?;
        let gives_name = changes
            .iter()
            .any(|change| change.get("name").is_some_and(|name| name.as_str() != Some("")));
        let config = Config::resolve(registry, [vec![stored], changes].concat())?;
        let (source, out) =
            (Named { registry, init: None, identity: None }, Out::Folder(folder.to_owned()));
        Self::start(&source, config, out, Intent::Resume { gives_name })
    }

    /// The run that a sweep has just written into `folder`, for a [`Worker`](crate::Worker) of that
    /// sweep. The sweep has made sure that it is the same run.
    pub fn prepared(registry: &Registry, folder: &Path) -> Result<Self> {
        let config = Config::resolve(registry, vec![text::read(&folder.join(RunFolder::CONFIG))?])?;
        let identity = Record::read(folder)?.map(|record| record.identity);
        let source = Named { registry, init: None, identity };
        Self::start(&source, config, Out::Folder(folder.to_owned()), Intent::Train)
    }

    pub(crate) fn start(
        source: &dyn Source,
        config: Config,
        out: Out,
        intent: Intent,
    ) -> Result<Self> {
        let claim = |path: &Path| {
            ClaimedFolder::new(path, config.clone(), source.identity(&config)?, intent)
        };
        let (mut folder, session) = match out {
            Out::Folder(path) if path.join(RunFolder::CONFIG).exists() => {
                let folder = claim(&path)?;
                let session = source.session(&folder.config, folder.found == Found::Nothing)?;
                (folder, session)
            }
            // Everything is checked before a folder is made.
            out => {
                let session = source.session(&config, true)?;
                if session.lacks_demonstrations() {
                    let problem = "must be given, since this algorithm learns from nothing else";
                    return Err(Error::setting("demonstrations", problem));
                }
                config.check_effects(&session, !matches!(out, Out::Memory))?;
                match out {
                    Out::New => (claim(&new_folder(&config)?)?, session),
                    Out::Folder(path) => (claim(&path)?, session),
                    Out::Memory => return Ok(Self { config, session, folder: None }),
                }
            }
        };
        folder.pin_auto(&session)?;
        Ok(Self { config: folder.config.clone(), session, folder: Some(folder) })
    }

    /// Its complete settings.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// Its folder, if it has one.
    pub fn folder(&self) -> Option<&Path> {
        self.folder.as_ref().map(ClaimedFolder::path)
    }

    /// Whether its folder holds the finished run, so that nothing is left to train.
    pub fn is_finished(&self) -> bool {
        self.found() == Found::Finished
    }

    /// Whether it must [run](Self::run) on the thread that made it.
    pub fn is_bound(&self) -> bool {
        self.session.is_bound()
    }

    /// The threads to run on: those `given`, which its folder then remembers, or else those that it
    /// was last given, or else one for each core.
    pub fn threads(&mut self, given: Option<usize>) -> usize {
        let Some(folder) = &mut self.folder else { return given.unwrap_or_else(available_threads) };
        folder.record.threads = given.or(folder.record.threads);
        folder.record.threads.unwrap_or_else(available_threads)
    }

    pub(crate) fn found(&self) -> Found {
        self.folder.as_ref().map_or(Found::Nothing, |folder| folder.found)
    }

    /// Trains whatever is left to train. The folder of `options` is not used.
    pub fn run(self, options: RunOptions) -> Result<Run> {
        match self.folder {
            Some(folder) => folder.run(self.session, options),
            None => Run::in_memory(self.session, options),
        }
    }
}

/// Where a run's algorithm, environment and first policy come from.
pub(crate) trait Source {
    /// Only a run that `is_new` needs its first policy, so later that need not exist.
    fn session(&self, config: &Config, is_new: bool) -> Result<Session>;
    fn identity(&self, config: &Config) -> Result<Identity>;
}

/// Those that the settings name. `init` takes the place of the setting of that name.
struct Named<'a> {
    registry: &'a Registry,
    init: Option<&'a Policy>,
    /// That of the run, if it is known already.
    identity: Option<Identity>,
}

impl Source for Named<'_> {
    fn session(&self, config: &Config, is_new: bool) -> Result<Session> {
        match self.init {
            _ if !is_new => self.registry.session_from(config, None),
            None => self.registry.session(config),
            init => config.demonstrate(self.registry.session_from(config, init)?),
        }
    }

    fn identity(&self, config: &Config) -> Result<Identity> {
        self.identity.clone().map_or_else(|| self.registry.identity(config), Ok)
    }
}
