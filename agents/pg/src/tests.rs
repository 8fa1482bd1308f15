use swingup_core::{EnvSpec, Space, Step};
use swingup_envs::Acrobot;
use swingup_nn::Algorithm;
use swingup_testing::{assert_near, train};

use crate::{A2c, A3c, ActorCritic, Baseline, Critic, Ppo, Reinforce, Trpo};

/// The `value_loss` of the first update, when each episode is one step with this `reward`.
fn first_value_loss<A: Algorithm>(algorithm: &A, reward: f32) -> Option<f64> {
    let (observations, actions) = (Space::discrete(1), Space::discrete(2));
    let spec = EnvSpec { observations, actions, max_steps: None };
    let mut agent = algorithm.agent(spec, &A::network(), 1).unwrap();
    while agent.update().unwrap() == 0 {
        agent.act(&[0.0]).unwrap();
        agent.observe(Step::new(reward, true), &[0.0]).unwrap();
    }
    let mut means = agent.metrics().take_means();
    means.find(|(name, _)| *name == "value_loss").map(|(_, mean)| mean)
}

#[test]
fn the_value_loss_is_in_the_environments_units_and_needs_a_critic() {
    fn check(algorithm: impl Algorithm) {
        // Scaled rewards are the same in both, and so is all that is learned.
        let [small, large] = [1.0, 4.0].map(|reward| first_value_loss(&algorithm, reward).unwrap());
        assert!((large / small - 16.0).abs() < 1e-3, "{small} and {large}");
    }
    check(A2c::default());
    check(ActorCritic { critic: Critic::ActionValue, ..ActorCritic::default() });
    check(Ppo::default());
    check(Trpo::default());
    check(Reinforce::default());
    let plain = Reinforce { baseline: Baseline::None, ..Reinforce::default() };
    assert_eq!(first_value_loss(&plain, 1.0), None);
}

/// Acrobot has a reward of -1 for each step, which is worth -100 at the default discount.
#[test]
fn a_centred_critic_starts_at_what_the_first_rewards_imply() {
    let hanging = [1.0, 0.0, 1.0, 0.0, 0.0, 0.0];
    let value = |mut policy: swingup_nn::Policy| policy.value(&hanging).unwrap().unwrap();
    let shared = A2c { shared_trunk: true, target_critic: true, ..A2c::default() };
    assert_near(value(train(&shared, Acrobot::default(), 20)), -100.0, 15.0);
    assert_near(value(train(&A3c::default(), Acrobot::default(), 20)), -100.0, 15.0);
    let plain = A2c { center_critic: false, ..A2c::default() };
    assert_near(value(train(&plain, Acrobot::default(), 20)), 0.0, 15.0);
}
