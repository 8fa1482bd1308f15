use swingup_core::Auto;

use super::*;
use crate::{Architecture, Weights};

/// Two agents who see two numbers within `bound`, and always choose the option `favourite` of two.
fn pair(favourite: usize, bound: f32, max_steps: u32) -> Result<Policy> {
    let player = |name| (name, Space::symmetric([bound; 2]), Space::discrete(2));
    let spec = EnvSpec::game(["hunter", "prey"].map(player), Some(max_steps));
    let mut weights = Weights::zeros(&Architecture::linear(2, 2))?;
    weights.set_tensor("layers.0.bias", &[0, 1].map(|option| f32::from(option == favourite)))?;
    let members = spec.players().map(|player| {
        let scaler = Scaler::new(&player.spec.observations, false, Auto::Auto, 0.9);
        vec![PolicyParts::new(&player.spec, &scaler, &weights, Decision::Best)]
    });
    Policy::team(spec.clone(), members.collect())
}

#[test]
fn rivals_trained_with_other_limits_make_a_policy_that_loads() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("rivals.safetensors");
    pair(0, 1.0, 25)?.against(&pair(1, 2.0, 50)?, &["hunter"])?.save(&path)?;
    assert_eq!(Policy::load(path)?.act(&[0.0; 4])?, [0.0, 1.0]);
    Ok(())
}

#[test]
fn a_ragged_batch_is_refused() -> Result<()> {
    let team = pair(1, 1.0, 25)?;
    for (mut policy, seen, done) in [(team.member("prey")?, 2, 1), (team, 4, 2)] {
        let mut decide = |seen, done| policy.decide(&vec![0.0; seen], None, &mut vec![0.0; done]);
        decide(2 * seen, 2 * done)?;
        for (seen, done) in [(2 * seen, done), (seen, 2 * done), (seen + 1, done), (0, 0)] {
            assert!(decide(seen, done).is_err(), "{seen} and {done}");
        }
    }
    Ok(())
}
