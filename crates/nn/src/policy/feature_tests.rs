//! Policies with masks, mixed actions, memory, parts and lookups.

use swingup_core::{Auto, Image, Scaler, Stream};

use super::*;
use crate::{Architecture, Convolution, Head, Init, NetworkSettings, Weights};

fn weights(shape: &Architecture) -> Result<Weights> {
    Init::FanIn.weights(shape, 1.0, &mut Stream::new(1).rng())
}

fn parts(
    observations: &Space,
    actions: &Space,
    actor: &Architecture,
    decision: Decision,
) -> Result<PolicyParts> {
    let spec =
        EnvSpec { observations: observations.clone(), actions: actions.clone(), max_steps: None };
    Ok(PolicyParts::new(
        &spec,
        &Scaler::new(observations, false, Auto::Auto, 0.9),
        &weights(actor)?,
        decision,
    ))
}

/// A stochastic policy with random weights.
fn stochastic(observations: &Space, actions: &Space, network: &NetworkSettings) -> Result<Policy> {
    let head = Head::new(actions, &Default::default());
    let actor = Architecture { outputs: head.outputs(), ..network.architecture(observations)? };
    Policy::new(parts(observations, actions, &actor, Decision::Stochastic(head))?)
}

/// The policy after a round trip through its file, and the text in that.
fn reloaded(policy: &Policy) -> Result<(Policy, String)> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("policy.safetensors");
    policy.save(&path)?;
    Ok((Policy::load(&path)?, String::from_utf8_lossy(&std::fs::read(&path)?).replace('\\', "")))
}

#[test]
fn no_kind_of_policy_takes_an_illegal_action() -> Result<()> {
    let (observations, actions) = (Space::unbounded(1).with_action_mask(3), Space::discrete(3));
    let head = Head::new(&actions, &Default::default());
    for (decision, valuation, outputs) in [
        (Decision::Stochastic(head), Valuation::FirstOutput, 4),
        (Decision::Best, Valuation::Dueling, 4),
        (Decision::Boltzmann { temperature: 9.0 }, Valuation::Outputs, 3),
        (Decision::Random, Valuation::None, 1),
    ] {
        let parts = parts(&observations, &actions, &Architecture::linear(4, outputs), decision)?;
        let (mut policy, mut rng) =
            (Policy::new(parts.valued(valuation, []))?, Stream::new(2).rng());
        for illegal in (0..300).map(|turn| turn % 3) {
            let mut observation = [3.0 * rng.normal(), 1.0, 1.0, 1.0];
            observation[1 + illegal] = 0.0;
            assert_ne!(policy.act(&observation)?, [illegal as f32]);
            assert_ne!(policy.sample(&observation, &mut rng)?, [illegal as f32]);
            assert!(policy.probabilities(&observation)?.is_none_or(|all| all[illegal] == 0.0));
            assert!(policy.value(&observation)?.is_none_or(f32::is_finite));
        }
        assert!(policy.act(&[0.0; 4]).unwrap_err().to_string().contains("no legal action"));
    }
    Ok(())
}

#[test]
fn a_mixed_action_is_squashed_and_valued_entry_by_entry() -> Result<()> {
    let actions = Space::tuple([Space::discrete(3), Space::symmetric([2.0]), Space::discrete(2)]);
    let decision = Decision::Squashed(Head::new(&actions, &Default::default()));
    let critic = weights(&Architecture { actions: 1, ..Architecture::linear(1, 5) })?;
    let parts = parts(&Space::unbounded(1), &actions, &Architecture::linear(1, 7), decision)?;
    let tensor =
        |name: &str, shape: &[usize], entries: &[f32]| (name.into(), shape.into(), entries.into());
    let mut policy =
        Policy::new(parts.valued(Valuation::ActionCritics, [&critic]))?.with_tensors([
            tensor("actor.layers.0.bias", &[7], &[0.0, 0.0, 50.0, 0.0, 50.0, 0.5, 0.0]),
            tensor("critics.0.layers.0.bias", &[5], &[1.0, 2.0, 4.0, 8.0, 16.0]),
            tensor("critics.0.layers.0.weight", &[5, 2], &[1.0; 10]),
        ])?;
    let (real, action) = (0.5f32.tanh(), policy.act(&[0.0])?.to_vec());
    assert!([action[0], action[2]] == [2.0, 1.0] && (action[1] - 2.0 * real).abs() < 1e-6);
    let value = policy.value(&[0.0])?.unwrap_or(f32::NAN) * policy.parts()?.reward_scale;
    assert!((value - (4.0 + 16.0 + 2.0 * real)).abs() < 1e-4, "{value}");
    let drawn = policy.sample(&[0.0], &mut Stream::new(1).rng())?;
    assert!([drawn[0], drawn[2]] == [2.0, 1.0] && drawn[1] != action[1]);
    Ok(())
}

#[test]
fn each_row_remembers_its_own_episode() -> Result<()> {
    let network = NetworkSettings { recurrent: true, ..Default::default() };
    let mut policy = stochastic(&Space::unbounded(1), &Space::unbounded(1), &network)?;
    let episode = |policy: &mut Policy| -> Result<Vec<f32>> {
        policy.reset();
        (0..3).map(|_| policy.value(&[7.0]).and_then(|_| Ok(policy.act(&[1.0])?[0]))).collect()
    };
    let alone = episode(&mut policy)?;
    assert!(alone[0] != alone[1] && alone[1] != alone[2]);
    assert_eq!(episode(&mut policy)?, alone);
    assert_eq!(episode(&mut reloaded(&policy)?.0)?, alone);

    let mut actions = [0.0; 2];
    for (starts, steps) in
        [([true, true], [0, 0]), ([false, true], [1, 0]), ([false, false], [2, 1])]
    {
        policy.start_episodes(&starts, &mut Stream::new(1).rng());
        policy.decide(&[1.0; 2], None, &mut actions)?;
        assert!((0..2).all(|row| (actions[row] - alone[steps[row]]).abs() < 1e-6));
    }
    Ok(())
}

#[test]
fn a_one_hot_network_acts_alike_with_lookups() -> Result<()> {
    let (space, actions) =
        (Space::Discrete { counts: vec![300], starts: vec![-5] }, Space::unbounded(1));
    let parts = parts(&space, &actions, &Architecture::linear(300, 1), Decision::Deterministic)?;
    let table = parts.actor.tensor("layers.0.weight")?;
    let (mut policy, text) = reloaded(&Policy::new(parts)?)?;
    assert!(text.contains(r#""lookups":[{"input":0,"count":300}]"#), "{text}");
    for index in [0, 64, 299] {
        assert!((policy.act(&[index as f32 - 5.0])?[0] - table[index].tanh()).abs() < 1e-6);
    }
    Ok(())
}

#[test]
fn what_version_1_lacks_is_written_as_version_2() -> Result<()> {
    let image = Space::Image(Image { frames: 1, height: 4, width: 4, channels: 1 });
    let padded = |padding| NetworkSettings {
        convolutions: vec![Convolution { padding, ..Default::default() }].into(),
        ..Default::default()
    };
    let recurrent = NetworkSettings { recurrent: true, ..Default::default() };
    for (observations, network, version) in [
        (image.clone(), padded(0), 1),
        (image.clone(), padded(1), 2),
        (Space::tuple([image, Space::discrete(2)]), padded(0), 2),
        (Space::board([3, 3, 2], 0.0, 1.0), padded(1), 2),
        (Space::unbounded(2), recurrent, 2),
        (Space::discrete(65), Default::default(), 2),
    ] {
        let mut policy = stochastic(&observations, &Space::unbounded(2), &network)?;
        let ((mut loaded, text), observation) =
            (reloaded(&policy)?, vec![1.0; observations.size()]);
        assert!(text.contains(&format!(r#""version":{version}"#)), "{text}");
        assert!(version == 2 || !text.contains("padding"), "{text}");
        assert_eq!(loaded.act(&observation)?, policy.act(&observation)?);
    }
    Ok(())
}

#[test]
fn a_linear_actor_with_lookups_is_recast_weight_for_weight() -> Result<()> {
    let (space, actions) = (Space::discrete(90), Space::discrete(3));
    let network = NetworkSettings { hidden: Vec::new().into(), ..Default::default() };
    let trained = stochastic(&space, &actions, &network)?;
    assert!(trained.recast_as(&trained)?.is_none());
    let mut cloned = Policy::new(PolicyParts { reward_scale: 0.0, ..trained.parts()?.clone() })?;
    let dueling = parts(&space, &actions, &Architecture::linear(90, 4), Decision::Best)?;
    let recast = cloned.recast_as(&Policy::new(dueling.valued(Valuation::Dueling, []))?)?;
    let mut recast = recast.expect("it is an actor alone");
    for state in (0..90).map(|state| [state as f32]) {
        assert_eq!(recast.act(&state)?, cloned.act(&state)?);
    }
    Ok(())
}
