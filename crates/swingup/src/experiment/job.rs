//! The runs of an experiment, one for each seed of each variant.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use swingup_core::{Error, Result};
use swingup_runner::Summary;
use toml::Table;

use super::sweep::BUILD;
use super::{Experiment, Variant};
use crate::config::effect::EffectCheck;
use crate::folder::ClaimedFolder;
use crate::identity::{Identity, Intent};
use crate::{Config, Registry};

/// How a job ended: with its summary, or diverged, which is a result like any other.
pub(crate) type JobResult = Result<Summary, String>;

/// One seed of one variant.
#[derive(Clone)]
pub(crate) struct Job {
    pub variant: usize,
    pub label: String,
    pub config: Config,
    pub(super) identity: Identity,
    /// Its folder, inside the sweep's.
    pub folder: PathBuf,
    /// The threads that it has to itself, if it may not share the machine.
    pub alone_on: Option<usize>,
    /// Whether its environments keep to one thread of a process.
    pub is_bound: bool,
}

impl Job {
    /// Checks every variant, so that a mistake in the last is found before the first has run.
    pub(crate) fn all_of(
        registry: &Registry,
        experiment: &Experiment,
        overrides: &[Table],
        threads: usize,
    ) -> Result<Vec<Self>> {
        let (mut jobs, mut folders) = (Vec::new(), HashSet::new());
        let (mut effects, mut asked) = (EffectCheck::default(), Vec::new());
        for (index, variant) in experiment.variants.iter().enumerate() {
            let in_variant = |error| Error::Invalid(format!("in `{}`: {error}", variant.name));
            let mut config = Config::resolve(registry, [&variant.layers, overrides].concat())
                .map_err(in_variant)?;
            if ![0, experiment.plan.first_seed].contains(&config.run.seed) {
                let problem =
                    "cannot be set in a sweep; use `--first-seed` or `experiment.first_seed`";
                return Err(Error::setting("seed", problem));
            }
            let session = registry.session(&config).map_err(in_variant)?;
            if experiment.is_partial {
                // The variants that are left out may use what the experiment gives.
                config.given.retain(|given| given.layer >= variant.layers.len());
            }
            effects.add(&config, &session, true)?;
            asked.push(config.to_toml()?);
            config.pin_auto(&session, None)?;
            let identity = registry.identity(&config).map_err(in_variant)?;
            let (is_asynchronous, is_bound) =
                (session.is_asynchronous() && !session.is_bound(), session.is_bound());
            let alone_on =
                variant.threads.or((is_asynchronous || experiment.plan.timed).then_some(threads));
            let mut folder = folder_name(&variant.name);
            while is_reserved(&folder) || !folders.insert(folder.to_lowercase()) {
                folder = format!("{index}-{folder}");
            }
            for seed in experiment.seeds() {
                let mut config = config.clone();
                config.run.seed = seed;
                let (label, folder) = (
                    format!("{}, seed {seed}", variant.name),
                    Path::new(&folder).join(format!("seed-{seed}")),
                );
                jobs.push(Job {
                    variant: index,
                    label,
                    config,
                    identity: identity.clone(),
                    folder,
                    alone_on,
                    is_bound,
                });
            }
        }
        effects.finish()?;
        check_distinct(registry, experiment, &asked)?;
        Ok(jobs)
    }

    pub(super) fn claim(&self, root: &Path, threads: usize) -> Result<ClaimedFolder> {
        let (config, identity) = (self.config.clone(), self.identity.clone());
        let mut folder =
            ClaimedFolder::new(&root.join(&self.folder), config, identity, Intent::Train)?;
        folder.record.threads = Some(threads);
        Ok(folder)
    }
}

/// Refuses options that have overridden all that told two variants apart. `asked` holds each
/// variant's settings with those options.
fn check_distinct(registry: &Registry, experiment: &Experiment, asked: &[String]) -> Result<()> {
    let own = |variant: &Variant| Config::resolve(registry, variant.layers.clone())?.to_toml();
    let mut seen = HashMap::new();
    for (variant, settings) in experiment.variants.iter().zip(asked) {
        if let Some(twin) = seen.insert(settings, variant)
            && own(twin).ok() != own(variant).ok()
        {
            return Err(Error::Invalid(format!(
                "the options override all that tells `{}` from `{}`; leave them out, or pick one with `--only`",
                variant.name, twin.name
            )));
        }
    }
    Ok(())
}

/// A variant's name in the characters that every system takes. Windows drops a final dot.
fn folder_name(variant: &str) -> String {
    let safe = |c: char| if c.is_alphanumeric() || "=.".contains(c) { c } else { '-' };
    let name: String = variant.chars().take(100).map(safe).collect();
    if name.ends_with('.') { name + "-" } else { name }
}

/// Whether a folder would be hidden, or have the name of one of the sweep's own files or of a device
/// on Windows.
fn is_reserved(folder: &str) -> bool {
    let stem = folder.split('.').next().unwrap_or_default().to_lowercase();
    let port = stem.strip_suffix(char::is_numeric);
    let is_own = ["report.html", "report-curves", "report-partial", BUILD]
        .iter()
        .any(|own| folder.to_lowercase().starts_with(own));
    is_own
        || matches!(&*stem, "" | "aux" | "con" | "nul" | "prn")
        || matches!(port, Some("com" | "lpt"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn folders_have_names_that_windows_takes() {
        assert_eq!(["a/b: c", "rate=1."].map(folder_name), ["a-b--c", "rate=1.-"]);
        assert!(["aux", "NUL.5", "com1", ".x"].into_iter().all(is_reserved));
        assert!(!["0-aux", "control", "com", "rate=0.1"].into_iter().any(is_reserved));
    }
}
