use candle_core::{Device, Tensor, Var};
use swingup_agent::TargetSettings;
use swingup_core::{Auto, Env, Schedule, Space, Stream};
use swingup_envs::probes::{Bandit, Constant, Matching, TwoGoals};
use swingup_nn::{Algorithm, Deviation, GaussianSettings, Head, Policy};
use swingup_replay::ReplaySettings;
use swingup_testing::{assert_near, train, train_watching};

use crate::soft_policy::{ActionValues, SoftPolicy};
use crate::stein::{Stein, score};
use crate::{Sac, SoftQ};

const QUICK_TARGET: TargetSettings = TargetSettings { tau: 0.1, every: 0 };

fn quick_sac() -> Sac {
    let replay = ReplaySettings { warm_up: 100, ..ReplaySettings::default() };
    Sac { gamma: 0.9, batch_size: 32, replay, target: QUICK_TARGET, ..Sac::default() }
}

/// The policy after `steps`, and the mean of a metric over the last 500 of them.
fn train_measuring(
    sac: &Sac,
    env: impl Env + Clone + Send + 'static,
    steps: u64,
    metric: &str,
) -> (Policy, f32) {
    let mut recorded = Vec::new();
    let policy = train_watching(sac, env, (1, steps), |_, metrics| {
        recorded
            .extend(metrics.take_means().filter(|(name, _)| *name == metric).map(|(_, mean)| mean));
    });
    (policy, recorded.iter().rev().take(500).sum::<f64>() as f32 / 500.0)
}

#[test]
fn the_soft_target_counts_entropy_from_the_next_step_on() {
    // Two discrete actions, and the range from -1 to 1, both allow an entropy of ln 2.
    for (actions, tolerance) in [(Space::discrete(2), 0.02), (Space::symmetric([1.0]), 0.3)] {
        let endless = Constant::new(actions, None);
        for (env, expected) in [(endless.clone(), 16.238), (endless.ending_at(1), 1.0)] {
            let temperature = Auto::Given(1.0);
            let sac = Sac { temperature, learn_temperature: false, ..quick_sac() };
            let Sac { gamma, batch_size, replay, target, .. } = quick_sac();
            let soft_q = SoftQ {
                gamma,
                batch_size,
                replay,
                target,
                temperature,
                particles: 4,
                ..SoftQ::default()
            };
            for mut policy in [
                train(&sac, env.clone(), 2_000),
                train(&Sac { value_network: true, ..sac }, env.clone(), 2_000),
                train(&soft_q, env, 2_000),
            ] {
                assert_near(policy.value(&[0.0]).unwrap().unwrap(), expected, tolerance);
            }
        }
    }
}

#[test]
fn a_discrete_temperature_settles_where_the_entropy_is_on_target() {
    let temperature_learning_rate = Schedule::Linear { from: 0.01, to: 0.0, steps: 4_000 };
    let sac = Sac {
        temperature: Auto::Given(1.0),
        temperature_learning_rate,
        discrete_entropy_share: 0.5.into(),
        ..quick_sac()
    };
    let (mut policy, temperature) = train_measuring(&sac, Bandit::default(), 4_000, "temperature");
    assert_near(policy.probabilities(&[0.0]).unwrap().unwrap()[0], 0.890, 0.005);
    assert_near(temperature, 0.478, 0.01);
}

#[test]
fn an_entropy_that_no_policy_has_is_refused() {
    for (target, is_possible) in [(-1.0, false), (0.0, true), (0.69, true), (2f32.ln(), false)] {
        let sac = Sac { target_entropy: Auto::Given(target), ..Sac::default() };
        let error = sac.agent(Bandit::default().spec(), &Sac::network(), 1).err();
        assert_eq!(error.is_none(), is_possible, "{target}");
        assert!(error.is_none_or(|error| error.to_string().starts_with("`agent.target_entropy`")));
    }
}

#[test]
fn three_continuous_actions_settle_at_an_entropy_of_minus_three() {
    let sac = Sac { temperature_learning_rate: 0.01.into(), ..quick_sac() };
    let env = Matching::new(Space::symmetric([2.0; 3]));
    let (mut policy, entropy) = train_measuring(&sac, env, 4_000, "entropy");
    assert_near(entropy, -3.0, 0.2);
    let cue = [1.0, -0.5, 0.0];
    policy
        .act(&cue)
        .unwrap()
        .iter()
        .zip(cue)
        .for_each(|(&found, cue)| assert_near(found, cue, 0.3));
}

#[test]
fn soft_q_keeps_both_goals() {
    let mut policy = train(&SoftQ { batch_size: 32, ..SoftQ::default() }, TwoGoals, 3_000);
    let mut rng = Stream::new(1).rng();
    let actions: Vec<f32> =
        (0..1000).map(|_| policy.sample(&[0.0], &mut rng).unwrap()[0]).collect();
    for goal in [-0.5, 0.5] {
        let near = actions.iter().filter(|&action| (action - goal).abs() < 0.2).count();
        assert!(near > 330, "{near} of 1000 are near {goal}");
    }
    assert_near(policy.act(&[0.0]).unwrap()[0].abs(), 0.5, 0.1);
}

fn tensor(values: &[f32]) -> Tensor {
    Tensor::new(values, &Device::Cpu).unwrap()
}

#[track_caller]
fn assert_slopes(found: &[f32], loss: Tensor, variable: &Var) -> candle_core::Result<()> {
    let slopes = loss.sum_all()?.backward()?;
    let expected = slopes.get(variable).unwrap().flatten_all()?.to_vec1::<f32>()?;
    assert_eq!(found.len(), expected.len());
    found.iter().zip(expected).for_each(|(&found, expected)| assert_near(found, expected, 1e-4));
    Ok(())
}

#[test]
fn the_discrete_actor_slope_matches_autograd() -> candle_core::Result<()> {
    let (logits, values) = ([0.0, 0.0, 0.0, 0.3, -1.0, 0.8], [9.0, 9.0, 9.0, 1.0, 2.5, -0.5]);
    let mut policy = SoftPolicy::new(&Head::Categorical { counts: vec![3] }, Stream::new(1).rng());
    policy.set(&logits);
    let mut slopes = [0.0; 3];
    let lowest = ActionValues { values: values.into(), action_slopes: Vec::new() };
    policy.add_loss_slopes(1, &lowest, 0.7, &mut slopes);

    let logits = Var::from_tensor(&tensor(&logits[3..]))?;
    let logs = logits.broadcast_sub(&logits.exp()?.sum_all()?.log()?)?;
    let loss = (logs.exp()? * ((logs * 0.7)? - tensor(&values[3..]))?)?.sum_all()?;
    assert_near(-policy.soft_value(1, &lowest, 0.7), loss.to_scalar()?, 1e-5);
    assert_slopes(&slopes, loss, &logits)
}

#[test]
fn the_continuous_actor_slope_matches_autograd() -> candle_core::Result<()> {
    let (deviation, initial_deviation) = (Deviation::Fixed, 0.5);
    let head = Head::Gaussian { size: 2, deviation, initial_deviation, bounded_mean: false };
    let (means, action_slopes) = ([0.0, 0.0, 0.3, -0.8], [9.0, 9.0, 1.5, -0.4]);
    let mut policy = SoftPolicy::new(&head, Stream::new(1).rng());
    policy.set(&means);
    let mut slopes = [0.0; 2];
    let lowest = ActionValues { values: vec![0.0; 2], action_slopes: action_slopes.into() };
    policy.add_loss_slopes(1, &lowest, 0.7, &mut slopes);

    let mut rng = Stream::new(1).rng();
    let noise = [(); 4].map(|()| initial_deviation * rng.normal());
    let means = Var::from_tensor(&tensor(&means[2..]))?;
    let actions = (means.as_tensor() + tensor(&noise[2..]))?.tanh()?;
    // With the noise held fixed, only the squashing makes the log-density depend on the mean.
    let log_prob = (1.0 - actions.sqr()?)?.log()?.neg()?;
    let loss = ((log_prob * 0.7)? - (actions * tensor(&action_slopes[2..]))?)?;
    assert_slopes(&slopes, loss, &means)
}

#[test]
fn the_mixed_actor_slope_matches_autograd() -> candle_core::Result<()> {
    let gaussian = GaussianSettings { deviation: Deviation::Fixed, ..GaussianSettings::default() };
    let head = Head::new(&Space::tuple([Space::symmetric([1.0]), Space::discrete(2)]), &gaussian);
    let (outputs, mut policy) = ([0.3, -1.0, 0.4], SoftPolicy::new(&head, Stream::new(1).rng()));
    policy.set(&outputs);

    // The critic gives the two options the values 2a and 1 − a, for the real entry a.
    let outputs = Var::from_tensor(&tensor(&outputs))?;
    let noise = tensor(&[Stream::new(1).rng().normal()]);
    let (logits, action) = (outputs.narrow(0, 0, 2)?, (outputs.narrow(0, 2, 1)? + noise)?.tanh()?);
    let logs = logits.broadcast_sub(&logits.exp()?.sum_all()?.log()?)?;
    let values = Tensor::cat(&[(&action * 2.0)?, (1.0 - &action)?], 0)?;
    let of_options = (logs.exp()? * ((&logs * 0.7)? - &values)?)?.sum_keepdim(0)?;
    let loss = (of_options - ((1.0 - action.sqr()?)?.log()? * 0.7)?)?;

    let expected_slope = (logs.exp()? * tensor(&[2.0, -1.0]))?.sum_keepdim(0)?;
    let lowest =
        ActionValues { values: values.to_vec1()?, action_slopes: expected_slope.to_vec1()? };
    let mut slopes = [0.0; 3];
    policy.add_loss_slopes(0, &lowest, 0.7, &mut slopes);
    assert_slopes(&slopes, loss, &outputs)
}

#[test]
fn stein_directions_match_autograd() -> candle_core::Result<()> {
    let (particles, value_slopes) = ([0.0_f32, 0.0, 1.0, 0.0, 0.0, -2.0], [1.0, -2.0].repeat(3));
    let scores: Vec<f32> = particles
        .iter()
        .zip(&value_slopes)
        .map(|(u, &slope)| score(u.tanh(), slope, 0.5))
        .collect();
    let variable = Var::from_tensor(&tensor(&particles).reshape((3, 2))?)?;
    let actions = variable.flatten_all()?.tanh()?;
    let log_density =
        (((&actions * tensor(&value_slopes))? / 0.5)? + (1.0 - actions.sqr()?)?.log()?)?;
    assert_slopes(&scores, log_density, &variable)?;

    let mut directions = [0.0; 6];
    Stein::default().directions(&particles, &scores, 2, &mut directions);
    // The squared distances are 1, 4 and 5.
    let bandwidth = 4.0 / 3f64.ln();
    for (particle, direction) in particles.chunks(2).zip(directions.chunks(2)) {
        let distances = variable.broadcast_sub(&tensor(particle))?.sqr()?.sum_keepdim(1)?;
        let nearness = (distances / -bandwidth)?.exp()?;
        let pull = tensor(&scores).reshape((3, 2))?.broadcast_mul(&nearness)?;
        let push = nearness.sum_all()?.backward()?.remove(&variable).unwrap();
        let expected = (pull + push)?.mean(0)?.to_vec1::<f32>()?;
        direction.iter().zip(expected).for_each(|(&ours, theirs)| assert_near(ours, theirs, 1e-5));
    }
    Ok(())
}
