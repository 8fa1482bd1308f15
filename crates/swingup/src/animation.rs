//! The GIF of a policy at play.

use std::fs;
use std::path::Path;

use swingup_core::settings::{Allowed, Setting};
use swingup_core::{Error, Result, Stream, files};
use swingup_nn::Policy;
use swingup_report::Recording;
use swingup_runner::Evaluator;
use toml::Table;

use crate::Registry;
use crate::config::EnvConfig;
use crate::page::report_error;
use crate::paths::require_suffix;

/// The animation in a run's folder, which is brief and small so that nobody waits for it.
const OF_A_RUN: Animation = Animation { seconds: 6.0, size: 320, seed: 0, sample: false };

/// What a GIF shows.
#[derive(Clone, Copy, Debug)]
pub struct Animation {
    /// How long it lasts. One episode follows another.
    pub seconds: f32,
    /// The pixels of its longer side.
    pub size: usize,
    /// Fixes the episodes.
    pub seed: u64,
    /// Whether actions are sampled, and not greedy.
    pub sample: bool,
}

impl Animation {
    /// Writes it to `path`, and says whether the environment has any picture.
    fn write(self, policy: &Policy, mut evaluator: Evaluator, path: &Path) -> Result<bool> {
        let (Self { seconds, sample, .. }, size) = (self, self.size as u16);
        let (policy, episodes) = (&mut policy.clone(), Stream::new(self.seed).named("play"));
        let scenes = evaluator.film(policy, seconds, episodes, sample)?;
        let gif = if scenes.is_empty() {
            let mut recording = Recording::new(size);
            evaluator.record(policy, seconds, episodes, sample, |frame| {
                recording.add(&frame).map_err(report_error)
            })?;
            recording.finish()
        } else {
            swingup_report::gif(&scenes, size).map(Some)
        };
        let Some(gif) = gif.map_err(report_error)? else { return Ok(false) };
        files::save(path, &gif).map(|()| true)
    }
}

impl Registry {
    /// Writes a GIF of `policy` at play to `out`. The environment is given as for
    /// [`environment`](Self::environment).
    pub fn play(
        &self,
        policy: &Policy,
        (recorded, changes): (Option<&Policy>, Vec<Table>),
        animation: Animation,
        out: &Path,
    ) -> Result<()> {
        require_suffix(out, "gif")?;
        animation.seconds.check("seconds", Allowed::between(0.1, 600.0))?;
        animation.size.check("size", Allowed::between(16.0, 2_048.0))?;
        let mut env = self.env_config(recorded, changes)?;
        if env.is_foreign {
            // Only a copy in this process is asked for its pictures.
            env.own.table.remove(EnvConfig::PROCESSES);
        }
        if animation.write(policy, self.evaluator(&env)?, out)? {
            return Ok(());
        }
        let advice = match self.is_in_python(&env) {
            true => {
                r#"its `render` must return an RGB array, with "rgb_array" as its `render_mode`"#
            }
            false => "give it an `Env::draw`",
        };
        Err(Error::Invalid(format!("`{}` has no picture; {advice}", env.header.name)))
    }
}

pub(crate) fn remove(folder: &Path) {
    _ = fs::remove_file(folder.join(swingup_report::Run::ANIMATION));
}

/// Gives a run's `folder` an animation of `policy`, if the environment draws. The run is saved by
/// now, so a failure is only a warning.
pub(crate) fn add_if_missing(folder: &Path, policy: &Policy, evaluator: Evaluator) {
    let path = folder.join(swingup_report::Run::ANIMATION);
    if path.exists() {
        return;
    }
    if let Err(error) = OF_A_RUN.write(policy, evaluator, &path) {
        tracing::warn!("the report has no animation: {error}");
    }
}
