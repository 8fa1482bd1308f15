//! Recurrent networks.

use swingup::prelude::*;
use swingup::{Config, Registry};
use swingup_contract::Case;
use swingup_contract::tools::assert_says;

use crate::metrics::logged;
use crate::suite::each;

/// A cue at the first step of twenty must be named at the last.
#[derive(Default)]
struct Recall {
    cue: f32,
    step: u32,
}

impl Env for Recall {
    fn spec(&self) -> EnvSpec {
        EnvSpec { observations: Space::discrete(4), actions: Space::discrete(2), max_steps: None }
    }

    fn reset(&mut self, rng: &mut Rng, observation: &mut [f32]) -> EnvResult<()> {
        (self.cue, self.step) = (rng.below(2) as f32, 1);
        observation[0] = self.cue;
        Ok(())
    }

    fn step(&mut self, action: &[f32], _: &mut Rng, observation: &mut [f32]) -> EnvResult<Step> {
        let is_last = self.step == 20;
        self.step += 1;
        observation[0] = if self.step == 20 { 3.0 } else { 2.0 };
        Ok(Step::new(f32::from(is_last && action[0] == self.cue), is_last))
    }
}

fn is_plain(case: &Case, algorithms: &[&str]) -> bool {
    algorithms.contains(&case.algorithm) && case.variant.is_empty() && !case.is_continuous
}

#[test]
fn default_settings_hold_a_cue_for_twenty_steps_with_memory_and_not_without() {
    each(
        |case| is_plain(case, &["ppo", "a2c", "a3c", "dqn", "sac"]),
        |case| {
            let plan = case.defaults(Recall::default).set("eval.final_episodes = 200");
            let steps = match case.algorithm {
                "dqn" | "sac" => 2_500,
                "ppo" => 40_000,
                _ => 200_000,
            };
            let plan = plan.set(&format!("steps = {steps}"));
            let forgetful = plan.run().summary.score.unwrap();
            assert!(forgetful < 0.65, "it scores {forgetful} without memory");
            assert_eq!(plan.set("network.recurrent = true").run().summary.score, Some(1.0));
        },
    );
}

/// With a learning rate of almost 0, each minibatch must see just what the actors did, wherever it
/// cuts a sequence.
#[test]
fn recurrent_ppo_starts_at_a_ratio_of_one() {
    each(
        |case| is_plain(case, &["ppo"]),
        |case| {
            let plan = case.defaults(CartPole::default).set(
                "network.recurrent = true; network.sequence_length = 7; steps = 3_000; \
                 agent.learning_rate = 1e-12; agent.epochs = 1; agent.batch_size = 50; log.every = 1; \
                 network.normalize_observations = false",
            );
            let divergences = logged(&plan, "kl");
            assert!(divergences.len() >= 3, "{divergences:?}");
            assert!(divergences.iter().all(|kl| kl.abs() < 2e-8), "{divergences:?}");
        },
    );
}

#[test]
fn an_algorithm_with_no_recurrent_form_names_those_that_have_one() {
    let registry = Registry::built_in();
    let settings = "algorithm = 'trpo'\nenv = 'cartpole'\nnetwork.recurrent = true";
    let refusal = registry.session(&Config::parse(&registry, settings).unwrap());
    assert_says(
        refusal,
        &["trpo does not support recurrent", "would work: dqn, a2c, a3c, ppo, mappo, sac"],
    );
}
