//! Known answers about what one update does.

use swingup::core::{Copies, Learner, Metrics, Task};
use swingup::prelude::*;
use swingup_contract::tools::{assert_near, bytes};
use swingup_contract::{Case, Trial};
use swingup_testing::Rig;

use crate::scripted::scripted;
use crate::suite::{SUITE, each};

#[test]
fn a_table_learns_from_several_discrete_entries() {
    for algorithm in ["q-learning", "sarsa"] {
        let observations = Space::Discrete { counts: vec![3, 4, 2], starts: vec![0, 5, 0] };
        let make = scripted(
            (observations, Space::discrete(2)),
            |_, rng, cue| {
                cue.copy_from_slice(
                    &[rng.below(3), 5 + rng.below(4), rng.below(2)].map(|x| x as f32),
                )
            },
            // No sum of a value for each entry gives this parity.
            |_, cue, action| Step::new(f32::from(cue.iter().sum::<f32>() % 2.0 == action[0]), true),
        );
        let plan = SUITE.case(algorithm, false).defaults(make);
        assert_eq!(
            plan.set("steps = 5_000; eval.final_episodes = 200").run().summary.score,
            Some(1.0)
        );
    }
}

/// With no rewards and an entropy of ln 2 at each step, Q is 0.9 ln 2 / (1 - 0.9) for any n.
#[test]
fn an_n_step_soft_return_keeps_the_entropy_inside_its_window() {
    let is_soft = |case: &Case| ["sac", "soft-q"].contains(&case.algorithm);
    each(
        |case| is_soft(case) && ["", "agent.value_network = true"].contains(&case.variant),
        |case| {
            let actions =
                if case.is_continuous { Space::symmetric([1.0]) } else { Space::discrete(2) };
            let make =
                scripted((Space::discrete(1), actions), |_, _, _| (), |_, _, _| Step::default());
            let plan = case.adjust(Trial::Values, case.plan(make));
            let plan = plan
                .set("agent.temperature = 1.0; agent.replay.n_steps = 3")
                .prefer("agent.particles = 16");
            let tolerance = if case.is_continuous { 0.3 } else { 0.05 };
            assert_near(plan.run().policy.value(&[0.0]).unwrap().unwrap(), 6.238, tolerance);
        },
    );
}

/// With a reward of `-|a - 0.3|²` in `d` dimensions, each later step is worth `α d/2 ln(π α)`.
#[test]
fn soft_q_values_a_peak_in_six_action_dimensions() {
    let make = scripted(
        (Space::discrete(1), Space::symmetric([1.0; 6])),
        |_, _, _| (),
        |_, _, action| Step::new(-action.iter().map(|a| (a - 0.3).powi(2)).sum::<f32>(), false),
    );
    let plan = SUITE.case("soft-q", true).defaults(make).set(
        "steps = 5_000; agent.gamma = 0.9; agent.temperature = 0.05; agent.target.tau = 0.05; agent.batch_size = 32",
    );
    let mut policy = plan.run().policy;
    let reward = -policy.act(&[0.0]).unwrap().iter().map(|a| (a - 0.3).powi(2)).sum::<f32>();
    let later = 9.0 * 0.05 * 3.0 * (std::f32::consts::PI * 0.05).ln();
    assert_near(policy.value(&[0.0]).unwrap().unwrap(), reward + later, 0.5);
}

#[test]
fn a_target_kl_stops_a_ppo_update_early() {
    let updates = |target: f32| {
        let plan = SUITE.case("ppo", false).defaults(CartPole::default);
        plan.set(&format!("steps = 1_920; agent.target_kl = {target:e}")).run().summary.updates
    };
    assert_eq!([0.0, 1.0].map(updates), [160; 2]);
    assert!(updates(1e-6) <= 6, "{}", updates(1e-6));
}

#[test]
fn a_clone_of_a_learner_learns_by_itself() {
    fn check<A: Algorithm<Learner: Clone>>(algorithm: A) {
        let task = Task { spec: CartPole::default().spec(), workers: 1, seed: 1 };
        let train = |learner: A::Learner| {
            let mut rig = Rig::new(learner, &task, Box::new(Copies::new(1, CartPole::default)));
            (0..240).for_each(|_| _ = rig.step(&mut Metrics::default()));
            rig.learner.refresh();
            bytes(&rig.learner.policy().unwrap())
        };
        let original = algorithm.learner(&task, &A::network()).unwrap();
        assert!(train(original.clone()) == train(original), "{}", A::NAME);
    }
    check(Ppo::default());
    check(A3c { target_critic: true, ..A3c::default() });
    check(AsyncQ::default());
}

/// With no steps at all the policy cannot move, so any KL divergence is of the statistics alone.
#[cfg(feature = "candle")]
#[test]
fn ppo_starts_at_a_ratio_of_one_on_a_module_with_batch_normalisation() {
    use swingup::core::Executor;
    use swingup::nn::candle_nn::{BatchNormConfig, batch_norm, func_t, linear};

    swingup::nn::register_module("normalised", |tensors, input| {
        let layer = linear(input[0], 8, tensors.pp("layer"))?;
        let norm = batch_norm(8, BatchNormConfig::default(), tensors.pp("norm"))?;
        Ok(func_t(move |x, is_training| (x.apply(&layer)? * 20.0)?.apply_t(&norm, is_training)))
    });
    let case = SUITE.case("ppo", false);
    let plan = case.short_run().set("network.module = 'normalised'; agent.learning_rate = 1e-30");
    let (mut rig, mut metrics) = (case.rig(&plan), Metrics::default());
    let actor = |policy: Policy| policy.parts().unwrap().actor.tensors();
    let before = actor(rig.policy());
    rig.turn(Executor::SERIAL, &mut metrics);
    let (_, kl) = metrics.take_means().find(|(name, _)| *name == "kl").unwrap();
    assert!(kl.abs() < 1e-7, "the KL divergence is {kl}");
    let moves =
        |(old, new): (&(String, _, _), &(String, _, _))| old.0.contains("running") && old != new;
    assert!(before.iter().zip(&actor(rig.policy())).any(moves), "the statistics never move");
}
