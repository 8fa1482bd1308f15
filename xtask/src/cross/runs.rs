//! Whole runs on another platform, and their exchange with this one.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::Value;

use super::Platform;
use crate::process;

/// One run of each schedule, with few enough steps for an emulator.
const RUNS: [&str; 3] = [
    "a3c pendulum --threads 2",
    "ppo pendulum --set agent.rollout=40 --set network.recurrent=true --set network.recurrent_size=8",
    "sac pendulum --set agent.replay.warm_up=50 --set agent.batch_size=8",
];
const SMALL: &str = "--set preset=false --set network.hidden=[16,16] --set eval.every=0 \
                     --set eval.final_episodes=1";
const STEPS: u64 = 400;

/// Starts each run on one platform and finishes it on the other, both ways round. The two must
/// then take the same action with its policy.
pub fn check(platform: Platform, foreign: &Path, native: &Path) -> Result<()> {
    for (run, starts_abroad) in RUNS.iter().flat_map(|run| [(run, true), (run, false)]) {
        let folder = tempfile::tempdir()?;
        let swingup = |is_abroad: bool, words: &str| -> Result<Value> {
            let mut command =
                if is_abroad { platform.command(foreign) } else { Command::new(native) };
            command.args(words.split_whitespace()).arg("--json").current_dir(folder.path());
            Ok(serde_json::from_str(&process::read_quietly(&mut command)?)?)
        };
        swingup(starts_abroad, &format!("train {run} {SMALL} --steps {STEPS} --out run"))?;
        let summary = swingup(!starts_abroad, &format!("resume run --steps {}", 2 * STEPS))?;
        ensure!(summary["steps"].as_u64() >= Some(2 * STEPS), "{run} ended early: {summary}");

        let torque = |is_abroad| -> Result<f64> {
            let answer = swingup(is_abroad, "act run --obs=0.6,-0.8,3")?;
            Ok(answer["action"][0].as_f64().unwrap_or(f64::NAN))
        };
        let (there, here) = (torque(true)?, torque(false)?);
        ensure!((there - here).abs() <= 1e-5, "{run} acts with {there} there, and {here} here");
        let direction = if starts_abroad { "from" } else { "to" };
        eprintln!("Moved {direction} {}: {run}", platform.target());
    }
    Ok(())
}
