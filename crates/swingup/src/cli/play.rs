//! `play`.

use serde_json::json;
use swingup_core::Result;

use super::answer::Answer;
use super::args::PlayArgs;
use crate::{Animation, Registry, load_policy};

pub(super) fn play(registry: &Registry, args: &PlayArgs) -> Result<Answer> {
    let &PlayArgs { seconds, size, seed, sample, .. } = args;
    let animation = Animation { seconds: seconds.into(), size: size.into(), seed, sample };
    let (policy, changes) = (load_policy(&args.policy)?, args.changes.layers()?);
    if let Some(seat) = &args.human {
        let env = registry.environment(Some(&policy), changes)?;
        return super::human::play(policy, env, seat.as_deref(), args);
    }
    registry.play(&policy, (Some(&policy), changes), animation, &args.out)?;
    Ok(Answer::new(
        format!("Animation: {}", args.out.display()),
        json!({ "animation": args.out.to_string_lossy() }),
    ))
}
