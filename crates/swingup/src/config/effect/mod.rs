//! Refusing what a user has asked for in vain: a setting with no effect, or steps that learn nothing.

mod rules;

use std::collections::BTreeSet;

use rules::{RULES, Run};
use swingup_core::{Error, Result, Schedule};
use swingup_runner::Session;
use toml::{Table, Value};

use super::overlay::tidy_key;
use super::{Config, dotted, text};

/// The settings that scale each step of a policy.
const STEP_SIZES: [&str; 2] = ["agent.learning_rate", "agent.max_kl"];
/// The share of its first value below which a step size counts as 0.
const NEGLIGIBLE: f32 = 1e-6;

/// A setting that a user has given.
#[derive(Clone, Debug)]
pub(crate) struct Given {
    key: String,
    /// The index of its layer.
    pub layer: usize,
    source: Source,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Source {
    /// A complete file, which lists every setting whether it has an effect or not.
    CompleteFile,
    /// A file of the user's own, which options can override but cannot take a setting out of.
    File,
    /// An option, an argument or a field.
    Direct,
}

impl Given {
    /// The settings in `layers`, of which the first `complete` make up a complete file.
    pub(crate) fn in_layers(layers: &[Table], complete: usize) -> Vec<Self> {
        let of_layer = |(layer, table): (usize, &Table)| {
            let source = match table.keys().any(|key| tidy_key(key) == "algorithm") {
                _ if layer < complete => Source::CompleteFile,
                true => Source::File,
                false => Source::Direct,
            };
            let values = dotted::flatten("", table).into_iter();
            values.map(move |(key, _)| Self { key: tidy_key(&key), layer, source })
        };
        layers.iter().enumerate().flat_map(of_layer).collect()
    }

    /// Whether it sets `key`, or a part of it, on purpose.
    pub(super) fn chooses(&self, key: &str) -> bool {
        is_within(&self.key, key) && self.source != Source::CompleteFile
    }

    /// Whether it came with a file or an earlier value of `switch`, which a later option overrides.
    fn is_switched_off(&self, switch: &str, all: &[Self]) -> bool {
        let mut values = all.iter().filter(|other| other.key == switch);
        values.next_back().is_some_and(|last| last.layer > self.layer)
            && (self.source != Source::Direct || values.next().is_some())
    }

    pub(super) fn by_program(key: String) -> Self {
        Self { key, layer: 0, source: Source::Direct }
    }
}

/// A setting or section that has no effect in some run.
pub(crate) struct Ineffective {
    key: &'static str,
    reason: String,
    /// The keys that made it so.
    causes: &'static [&'static str],
}

impl Ineffective {
    pub(crate) fn covers(&self, key: &str) -> bool {
        is_within(key, self.key)
    }
}

/// Whether `key` is `section` itself, or a key inside it.
pub(crate) fn is_within(key: &str, section: &str) -> bool {
    key.strip_prefix(section).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

/// Whether `value` asks for nothing, which is what a setting with no effect gives.
fn asks_for_nothing(value: &Value) -> bool {
    ["false", "0", "[]", "auto"].iter().any(|nothing| *value == text::parse_value(nothing))
}

/// Finds the given settings that have no effect in any of some new runs. The variants of a sweep
/// may share a setting that only some of them use.
#[derive(Default)]
pub(crate) struct EffectCheck {
    /// Each key that has no effect in some run, and why.
    ineffective: Vec<(String, String)>,
    effective: BTreeSet<String>,
}

impl EffectCheck {
    /// Adds the run of `config`, which `session` was built from.
    pub(crate) fn add(
        &mut self,
        config: &Config,
        session: &Session,
        has_folder: bool,
    ) -> Result<()> {
        let (ineffective, settings) =
            (config.ineffective_settings(session, has_folder)?, config.whole()?.table);
        let changed = config.changed_keys()?;
        for given @ Given { key, source, .. } in &config.given {
            let Some(Ineffective { reason, causes, .. }) =
                ineffective.iter().find(|setting| setting.covers(key))
            else {
                self.effective.insert(key.clone());
                continue;
            };
            // A file may list defaults, as those that begin as a copy of `swingup config` do.
            let is_listed_default = *source != Source::Direct && !changed.contains(key);
            if is_listed_default
                || dotted::get(&settings, key).is_some_and(asks_for_nothing)
                || causes.iter().any(|cause| given.is_switched_off(cause, &config.given))
            {
                continue;
            }
            match source {
                Source::CompleteFile => tracing::warn!("`{key}` has no effect {reason}"),
                _ => self.ineffective.push((key.clone(), reason.clone())),
            }
        }
        if let Some(key) = config.spent_step_size(config.run.steps / 10 * 9)? {
            tracing::warn!("`{key}` falls to 0 well before the run ends, and learning then stops");
        }
        Ok(())
    }

    /// Refuses the first such setting.
    pub(crate) fn finish(self) -> Result<()> {
        match self.ineffective.into_iter().find(|(key, _)| !self.effective.contains(key)) {
            Some((key, reason)) => {
                Err(Error::setting(key, format!("has no effect {reason}, so leave it out")))
            }
            None => Ok(()),
        }
    }
}

impl Config {
    /// Refuses a new run, built as `session`, with a given setting that has no effect.
    pub(crate) fn check_effects(&self, session: &Session, has_folder: bool) -> Result<()> {
        let mut check = EffectCheck::default();
        check.add(self, session, has_folder)?;
        check.finish()
    }

    /// Refuses to lengthen a run whose policy has stopped moving by the `steps` that it has taken.
    pub(crate) fn check_extension(&self, steps: u64) -> Result<()> {
        let Some(key) = self.spent_step_size(steps)? else { return Ok(()) };
        let problem = format!(
            "has fallen to 0 by step {steps}, so a longer run would learn nothing; start a new run \
             with this one's policy as `init`"
        );
        Err(Error::setting(key, problem))
    }

    pub(crate) fn ineffective_settings(
        &self,
        session: &Session,
        has_folder: bool,
    ) -> Result<Vec<Ineffective>> {
        let (settings, is_asynchronous) = (&self.whole()?.table, session.is_asynchronous());
        let run = Run { settings, spec: session.spec(), is_asynchronous, has_folder };
        let mut ineffective = Vec::new();
        for (keys, rule) in RULES {
            if let Some(reason) = rule.reason(&run) {
                let causes = rule.causes();
                ineffective.extend(keys.iter().map(|key| Ineffective {
                    key,
                    reason: reason.clone(),
                    causes,
                }));
            }
        }
        Ok(ineffective)
    }

    /// The key of the policy's step size, if its schedule has ended at 0 by `step`.
    fn spent_step_size(&self, step: u64) -> Result<Option<&'static str>> {
        let settings = self.whole()?.table;
        Ok(STEP_SIZES.into_iter().find(|key| {
            let schedule =
                dotted::get(&settings, key).and_then(|value| value.clone().try_into().ok());
            schedule.is_some_and(|size: Schedule| size.at(step) <= NEGLIGIBLE * size.at(0))
        }))
    }
}
