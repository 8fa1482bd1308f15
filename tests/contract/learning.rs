//! Policies that get better.

use swingup::envs::probes::{Bandit, Matching, Rescaled};
use swingup::prelude::*;

use crate::cases::{Case, each};
use crate::plan::{Plan, assert_near};

/// The best that ignoring the cue can earn is 0.79 with real actions, and 0.5 or less with choices.
const MATCHED: f64 = 0.96;

fn matching(case: &Case, actions: Space) -> Plan {
    let plan = case.plan(move || Matching::new(actions.clone()));
    let steps = if plan.has("agent.replay") { 700 } else { 9_000 };
    plan.set(&format!("steps = {steps}; eval.final_episodes = 200")).prefer(
        "agent.learning_rate = 0.005; agent.critic_learning_rate = 0.01; agent.batch_episodes = 4",
    )
}

#[test]
fn each_learns_to_match_a_cue_and_the_baseline_does_not() {
    each(
        |_| true,
        |case| {
            let score = matching(case, case.actions()).run().summary.score.unwrap();
            assert_eq!(score >= MATCHED, case.learns(), "it scores {score}");
        },
    );
}

#[test]
fn each_that_takes_several_choices_learns_to_match_them_all() {
    let plan =
        |case: &Case| matching(case, Space::Discrete { counts: vec![2, 3], starts: vec![-1, 4] });
    each(
        |case| case.learns() && !case.is_continuous && plan(case).is_suitable(),
        |case| {
            let score = plan(case).run().summary.score.unwrap();
            assert!(score >= MATCHED, "it scores {score}");
        },
    );
}

/// The policy that maximises reward plus entropy is the softmax of the rewards: e / (e + 1).
#[test]
fn an_entropy_bonus_settles_on_the_softmax_of_the_rewards() {
    let plan = |case: &Case| case.plan(Bandit::default);
    each(
        |case| !case.is_continuous && !case.uses_candle() && plan(case).has("agent.entropy_weight"),
        |case| {
            let plan = plan(case).set("steps = 20_000; agent.entropy_weight = 1.0").prefer(
                "agent.reward_scale = 1.0; agent.normalize_advantages = false; \
                 agent.learning_rate = { from = 0.003, to = 0.0, steps = 20_000 }",
            );
            let mut policy = plan.run().policy;
            assert_near(policy.probabilities(&[0.0]).unwrap().unwrap()[0], 0.731, 0.04);
        },
    );
}

#[test]
fn defaults_learn_in_awkward_units() {
    let is_popular = |case: &Case| ["ppo", "dqn", "td3", "sac"].contains(&case.algorithm);
    each(
        |case| is_popular(case) && case.variant.is_empty(),
        |case| {
            for (factor, shift, low, high) in [(1e3, 5e3, 0.0, 1e3), (1e-3, -300.0, -0.03, 0.01)] {
                let env = Rescaled::new(Matching::new(case.actions()).with_real_cues())
                    .rewards_times(factor)
                    .observations_plus(shift)
                    .actions_between(low, high);
                let plan = Plan::new(case.algorithm, move || env.clone());
                let steps = if plan.has("agent.replay") { 1_700 } else { 40_000 };
                let mut run =
                    plan.set(&format!("steps = {steps}; eval.final_episodes = 200")).run();
                let score = run.summary.score.unwrap() / f64::from(factor);
                assert!(score >= MATCHED, "it scores {score} with rewards times {factor}");
                // PPO's critic values the policy that explores, which earns less.
                assert_near(run.policy.value(&[shift + 2.0]).unwrap().unwrap() / factor, 1.0, 0.3);
            }
        },
    );
}
