//! `eval`, which scores a policy on fresh episodes.

use std::sync::atomic::AtomicBool;

use indicatif::HumanCount;
use serde_json::json;
use swingup_core::{Error, Result};
use swingup_runner::{Evaluator, Score};

use super::answer::Answer;
use super::args::EvalArgs;
use crate::describe::horizon_note;
use crate::{Registry, load_policy};

pub(super) fn eval(registry: &Registry, args: &EvalArgs) -> Result<Answer> {
    let &EvalArgs { episodes, seed, sample, .. } = args;
    let (mut policy, mut text) = (load_policy(&args.policy)?, String::new());
    let env = registry.recorded_env(&policy, args.changes.layers()?)?;
    let (mut evaluator, env) = (registry.evaluator(&env)?, env.header.name);
    let (episodes, stream) = (episodes as usize, Evaluator::episodes_of(seed));
    let result = match &args.against {
        None => evaluator.evaluate(&mut policy, episodes, stream, sample)?,
        Some(other) if policy.spec().takes_turns() => {
            if args.team.is_some() {
                let problem =
                    "has no effect in a game that takes turns, where every seat is scored";
                return Err(Error::setting("--team", problem));
            }
            text =
                format!("{} plays each seat against {}\n", args.policy.display(), other.display());
            let (never, players) =
                (AtomicBool::new(false), (&mut policy, &mut load_policy(other)?));
            evaluator
                .evaluate_against(&never, players, episodes, stream, sample)?
                .unwrap_or_default()
        }
        Some(other) => {
            let first = policy.spec().players().next().map(|player| player.team().to_owned());
            let team = args.team.clone().or(first).unwrap_or_default();
            policy = policy.against(
                &load_policy(other)?,
                &team.split(',').map(str::trim).collect::<Vec<_>>(),
            )?;
            text = format!(
                "{} plays {team}, and {} the rest\n",
                args.policy.display(),
                other.display()
            );
            evaluator.evaluate(&mut policy, episodes, stream, sample)?
        }
    };
    let (score, deviation, length) =
        (result.score(&policy), result.deviation(), result.mean_length);
    let Score { mean, standard_error, episodes, .. } = score;
    let error =
        standard_error.map_or(String::new(), |error| format!(", standard error {error:.2}"));
    text += &format!(
        "mean return {mean:.2}{} (standard deviation {deviation:.2}{error}) over {episodes} episodes \
         of {env}, {length:.1} steps long\n",
        horizon_note(&score)
    );
    text.extend(result.figures().iter().map(|(name, mean)| format!("{name}: {mean:.3}\n")));
    text += &format!("Evaluation: {} steps in {:.2} s", HumanCount(result.steps), result.seconds);
    let json = json!({
        "mean_return": mean,
        "deviation": deviation,
        "standard_error": standard_error,
        "episodes": episodes,
        "cut_episodes": score.cut_episodes,
        "horizon": score.horizon,
        "mean_length": length,
        "returns": result.returns,
        "measures": result.figures(),
        "policy_steps": score.policy_steps,
        "eval_steps": result.steps,
    });
    Ok(Answer::new(text, json))
}
