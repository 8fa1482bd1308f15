//! Action masks, in every algorithm that takes discrete actions.

use swingup::prelude::*;
use swingup_contract::tools::{assert_near, assert_says, on_threads};
use swingup_contract::{Case, Trial};

use crate::metrics::logged;
use crate::scripted::scripted;
use crate::suite::each;

fn is_discrete(case: &Case) -> bool {
    !case.is_continuous
}

/// A reward that stops the run.
const ILLEGAL: Step = Step { reward: f32::NAN, terminated: true, truncated: false };

/// A cue of 0 or 1, which makes just the options `30 * cue + 5` and `30 * cue + 9` legal.
fn two_of_seventy(cue: usize) -> [f32; 71] {
    let mut observation = [0.0; 71];
    (observation[0], observation[30 * cue + 6], observation[30 * cue + 10]) =
        (cue as f32, 1.0, 1.0);
    observation
}

#[test]
fn no_action_is_ever_illegal_and_the_better_legal_one_is_learned() {
    each(is_discrete, |case| {
        let make = scripted(
            (Space::discrete(2).with_action_mask(70), Space::discrete(70)),
            |_, rng, observation| observation.copy_from_slice(&two_of_seventy(rng.below(2))),
            |_, observation, action| match observation[1 + action[0] as usize] {
                0.0 => ILLEGAL,
                _ => Step::new(f32::from([9.0, 35.0].contains(&action[0])), true),
            },
        );
        let plan = case.plan(make).set("steps = 3_000; eval.final_episodes = 50");
        let mut run = case.adjust(Trial::Learning, plan).run();
        assert_eq!(run.summary.score == Some(1.0), case.learns());
        if let Some(probabilities) = run.policy.probabilities(&two_of_seventy(1)).unwrap() {
            assert_near(probabilities[35] + probabilities[39], 1.0, 1e-6);
            assert!(probabilities.iter().filter(|&&probability| probability > 0.0).count() <= 2);
        }
    });
}

#[test]
fn each_of_several_discrete_actions_has_its_own_mask() {
    let takes_several = ["reinforce", "a2c", "a3c", "ppo", "trpo", "sac", "maddpg"];
    each(
        |case| {
            is_discrete(case) && case.variant.is_empty() && takes_several.contains(&case.algorithm)
        },
        |case| {
            // The highest legal options earn the most.
            let make = scripted(
                (Space::discrete(1).with_action_mask(7), Space::multi_discrete([3, 4])),
                |_, _, observation| observation[1..].copy_from_slice(&[1., 1., 0., 0., 1., 1., 0.]),
                |_, observation, action| match observation[1 + action[0] as usize]
                    * observation[4 + action[1] as usize]
                {
                    0.0 => ILLEGAL,
                    _ => Step::new(action[0] + action[1] - 2.0, true),
                },
            );
            let plan = case.plan(make).set("steps = 3_000; eval.final_episodes = 5");
            assert_eq!(case.adjust(Trial::Learning, plan).run().summary.score, Some(1.0));
        },
    );
}

/// In state 1, action 1 earns 100 and action 0 earns 1. State 0 leads there with action 1 masked.
#[test]
fn a_target_leaves_out_the_next_states_illegal_actions() {
    let has_values = |case: &Case| !["reinforce", "random"].contains(&case.algorithm);
    each(
        |case| is_discrete(case) && case.variant.is_empty() && has_values(case),
        |case| {
            let make = scripted(
                (Space::discrete(2).with_action_mask(2), Space::discrete(2)),
                |clock, rng, observation| {
                    let (state, is_allowed) =
                        if clock.step == 0 { (rng.below(2), true) } else { (1, false) };
                    observation.copy_from_slice(&[state as f32, 1.0, is_allowed.into()]);
                },
                |_, observation, action| match observation[0] {
                    0.0 => Step::new(0.0, false),
                    _ => Step::new(1.0 + 99.0 * action[0], true),
                },
            );
            let mut policy = case.adjust(Trial::Values, case.plan(make)).run().policy;
            // Unmasked, it would be 90. A network's error is a small share of the largest value.
            let tolerance = if crate::suite::is_neural(case) { 1.0 } else { 1e-3 };
            assert_near(policy.value(&[0.0, 1.0, 1.0]).unwrap().unwrap(), 0.9, tolerance);
        },
    );
}

#[test]
fn a_step_with_no_legal_action_is_an_error_unless_it_terminates() {
    each(
        |case| is_discrete(case) && case.variant.is_empty(),
        |case| {
            let run = |respond| {
                let spaces = (Space::discrete(1).with_action_mask(2), Space::discrete(2));
                let observe =
                    |clock: crate::scripted::Clock, _: &mut Rng, observation: &mut [f32]| {
                        observation[1..].fill(f32::from(clock.step < 3));
                    };
                case.plan(scripted(spaces, observe, respond))
                    .set("steps = 200")
                    .run_with(on_threads(1))
            };
            assert_says(run(|_, _, _| Step::default()), &["step 3", "leaves no legal action"]);
            run(|clock, _, _| Step::new(1.0, clock.step == 2)).unwrap();
        },
    );
}

/// Half the entropy of 70 options is more than two can have, which would drive it up for ever.
#[test]
fn sacs_temperature_stays_sane_when_few_actions_are_legal() {
    let make = scripted(
        (Space::discrete(2).with_action_mask(70), Space::discrete(70)),
        |_, _, observation| observation.copy_from_slice(&two_of_seventy(0)),
        |_, _, action| Step::new(f32::from(action[0] == 9.0), true),
    );
    let plan = crate::suite::SUITE.case("sac", false).plan(make);
    let plan = plan.set("steps = 4_000; agent.temperature_learning_rate = 0.01; log.every = 100");
    let entropies = Vec::from_iter(logged(&plan, "entropy").into_iter().map(|x| x as f32));
    // The entropy swings about its target, which is half of the most that two options can have.
    let later = &entropies[entropies.len() / 2..];
    assert_near(later.iter().sum::<f32>() / later.len() as f32, 0.5 * 2f32.ln(), 0.05);
}
