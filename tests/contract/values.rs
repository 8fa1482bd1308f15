//! Values that arithmetic gives, at a discount of 0.9 and in the environment's own units.

use swingup::envs::probes::{Chain, Constant, Rescaled};
use swingup::prelude::*;

use crate::cases::{Case, each};
use crate::plan::assert_near;

/// Whole returns with no learned baseline leave nothing that values a state.
fn has_values(case: &Case) -> bool {
    case.learns() && !case.variant.contains("moving-average")
}

/// Trains with quick targets, steps that shrink to nothing, and no reward for entropy.
fn train(case: &Case, env: impl Env + Clone + Send + Sync + 'static) -> Policy {
    let plan = case.plan(move || env.clone());
    let steps = if plan.has("agent.replay") { 700 } else { 4_000 };
    let first = if plan.has("agent.optimizer") { 0.02 } else { 0.5 };
    let rate = format!("{{ from = {first}, to = 0.0, steps = {steps} }}");
    let plan = plan.set(&format!("steps = {steps}; agent.gamma = 0.9")).prefer(&format!(
        "agent.learning_rate = {rate}; agent.critic_learning_rate = {rate}; \
         agent.target.tau = 0.5; agent.target.every = 0; agent.batch_episodes = 2; \
         agent.temperature = 1e-4; agent.learn_temperature = false"
    ));
    // A deterministic actor that chases its critic's errors inflates them, so it stands still.
    let still =
        if plan.has("agent.noise") { "agent.learning_rate = 1e-6; agent.rollout = 1" } else { "" };
    plan.set(still).run().policy
}

fn value(policy: &mut Policy, observation: &[f32]) -> f32 {
    policy.value(observation).unwrap().expect("the policy has no values")
}

#[test]
fn a_time_limit_is_not_an_ending_and_values_are_in_the_rewards_units() {
    each(has_values, |case| {
        let env = Rescaled::new(Constant::new(case.actions(), Some(5))).rewards_times(1_000.0);
        assert_near(value(&mut train(case, env), &[0.0]), 10_000.0, 300.0);
    });
}

#[test]
fn a_cut_off_bootstraps_from_the_true_last_observation() {
    each(has_values, |case| {
        let mut policy = train(case, Chain::new(case.actions()));
        assert_near(value(&mut policy, &Chain::B), 10.0, 0.3);
        assert_near(value(&mut policy, &Chain::A), 9.0, 0.3);
    });
}

#[test]
fn an_ending_on_the_last_allowed_step_has_no_future() {
    each(has_values, |case| {
        let env = Constant::new(case.actions(), Some(1)).ending_at(1);
        assert_near(value(&mut train(case, env), &[0.0]), 1.0, 0.05);
    });
}
