use swingup_core::{Auto, Image, Normalizer, Scaler, Stream};

use super::*;
use crate::{Architecture, Init, Trunk, Weights};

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
    for (mut policy, observed, acted) in [(team.member("prey")?, 2, 1), (team, 4, 2)] {
        let mut decide =
            |observed, acted| policy.decide(&vec![0.0; observed], None, &mut vec![0.0; acted]);
        decide(2 * observed, 2 * acted)?;
        for (observed, acted) in
            [(2 * observed, acted), (observed, 2 * acted), (observed + 1, acted), (0, 0)]
        {
            assert!(decide(observed, acted).is_err(), "{observed} and {acted}");
        }
    }
    Ok(())
}

const IMAGE: Image = Image { frames: 2, height: 3, width: 4, channels: 1 };

/// Random weights for one real action, and a normaliser with these two entries.
fn parts(
    observations: Space,
    normalizer: Option<[[f32; 2]; 3]>,
    layer_norm: bool,
) -> Result<PolicyParts> {
    let trunk = match observations {
        Space::Image(image) => Trunk::Convolutions { image, layers: Vec::new() },
        _ => Trunk::None,
    };
    let shape = Architecture {
        trunk,
        hidden: vec![9],
        layer_norm,
        ..Architecture::linear(observations.size(), 1)
    };
    let weights = Init::FanIn.weights(&shape, 1.0, &mut Stream::new(1).rng())?;
    let scaler = Scaler::new(&observations, false, Auto::Auto, 0.9);
    let spec = EnvSpec { observations, actions: Space::symmetric([1.0]), max_steps: None };
    let mut parts = PolicyParts::new(&spec, &scaler, &weights, Decision::Deterministic);
    parts.encoder.normalizer = normalizer.map(|arrays| {
        let [mean, scale, clip] = arrays.map(Vec::from);
        Normalizer { mean, scale, clip }
    });
    Ok(parts)
}

#[test]
fn a_file_has_version_2_only_if_version_1_cannot_describe_the_policy() -> Result<()> {
    let (reals, image) = (|| Space::unbounded(2), || Space::Image(IMAGE));
    let clipped = |clip| Some([[1.0, 2.0], [3.0, 4.0], [10.0, clip]]);
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("policy.safetensors");
    for (parts, version) in [
        (parts(reals(), None, false)?, 1),
        (parts(reals(), clipped(10.0), false)?, 1),
        (parts(image(), None, false)?, 1),
        (parts(reals(), clipped(40.0), false)?, 2),
        (parts(reals(), clipped(10.0), true)?, 2),
        (parts(image(), clipped(10.0), false)?, 2),
    ] {
        let (encoder, mut saved) = (parts.encoder.clone(), Policy::new(parts)?);
        saved.save(&path)?;
        let text = String::from_utf8_lossy(&std::fs::read(&path)?).into_owned();
        assert!(text.contains(&format!(r#"\"version\":{version}"#)), "{text}");
        let (mut loaded, observation) = (Policy::load(&path)?, vec![9.1; encoder.space.size()]);
        assert_eq!(loaded.parts()?.encoder, encoder);
        assert_eq!(loaded.act(&observation)?, saved.act(&observation)?);
    }
    Ok(())
}

#[test]
fn a_normaliser_that_makes_no_sense_is_refused() -> Result<()> {
    let (reals, image) = (|| Space::unbounded(2), || Space::Image(IMAGE));
    for (space, [mean, scale, clip], reason) in [
        (Space::unbounded(3), [0.0, 1.0, 10.0], "does not fit"),
        (reals(), [f32::NAN, 1.0, 10.0], "not finite"),
        (reals(), [0.0, f32::INFINITY, 10.0], "not finite"),
        (reals(), [0.0, 1.0, -1.0], "clip"),
        (reals(), [0.0, 1.0, f32::NAN], "clip"),
        (image(), [0.5, 1.0, 10.0], "whole numbers"),
        (image(), [0.0, 256.0, 10.0], "whole numbers"),
    ] {
        let parts = parts(space, Some([[0.0, mean], [1.0, scale], [10.0, clip]]), false)?;
        let error = Policy::new(parts).unwrap_err().to_string();
        assert!(error.contains(reason), "{error}");
    }
    Ok(())
}

#[test]
fn scaling_is_handed_over_unless_the_new_run_would_see_other_inputs() -> Result<()> {
    let barely_varying = Some([[3.0, 0.0], [0.5, 2f32.powi(21)], [10.0, 1.0]]);
    let stretched = Some([[3.0, 0.0], [5.0, 1.0], [10.0; 2]]);
    for (space, normalizer, normalize, is_accepted) in [
        (Space::Image(IMAGE), None, true, true),
        (Space::Image(IMAGE), stretched, true, true),
        (Space::Image(IMAGE), stretched, false, false),
        (Space::unbounded(2), barely_varying, true, true),
        (Space::unbounded(2), None, true, false),
    ] {
        let policy = Policy::new(parts(space.clone(), normalizer, false)?)?;
        let mut scaler = Scaler::new(&space, normalize, Auto::Auto, 0.9);
        assert_eq!(policy.hand_over_scaling(policy.spec(), &mut scaler).is_ok(), is_accepted);
        if is_accepted {
            let expected = policy.parts()?.encoder.normalizer.clone();
            assert_eq!(scaler.encoder().normalizer, expected.or(Some(Normalizer::identity(2))));
        }
    }
    Ok(())
}

#[test]
fn a_file_is_in_the_format_that_its_name_promises() -> Result<()> {
    let (policy, folder) = (pair(0, 1.0, 25)?, tempfile::tempdir()?);
    let path = |name: &str| folder.path().join(name);
    for name in ["a.pt", "a.ZIP"] {
        assert!(policy.save(path(name)).is_err() && !path(name).exists(), "{name}");
    }
    #[cfg(feature = "onnx")]
    {
        policy.save(path("saved.ONNX"))?;
        policy.export_onnx(path("exported.onnx"))?;
        assert!(std::fs::read(path("saved.ONNX"))? == std::fs::read(path("exported.onnx"))?);
        assert!(policy.export_onnx(path("a.safetensors")).is_err());
        assert!(Policy::load(path("exported.onnx")).unwrap_err().to_string().contains("ONNX"));
    }
    #[cfg(not(feature = "onnx"))]
    assert!(policy.save(path("a.onnx")).is_err());
    Ok(())
}

#[test]
fn tensors_go_out_and_come_back_by_name() -> Result<()> {
    let normalizer = Some([[1.0, 2.0], [3.0, 4.0], [10.0; 2]]);
    let mut policy = Policy::new(parts(Space::unbounded(2), normalizer, false)?)?;
    let ones = |(name, shape, entries): NamedTensor| (name, shape, vec![1.0; entries.len()]);
    let mut other = policy.with_tensors(policy.tensors().into_iter().map(ones))?;
    assert_eq!(other.act(&[0.0, 0.0])?, [1f32.tanh()]);
    assert_eq!(other.with_tensors(policy.tensors())?.act(&[0.9, 2.1])?, policy.act(&[0.9, 2.1])?);
    for (name, shape, entry, reason) in [
        ("layers.1.bias", 1, 0.0, "actor.layers.1.bias"),
        ("actor.layers.1.bias", 2, 0.0, "shape [1]"),
        ("actor.layers.1.bias", 1, f32::NAN, "not finite"),
        ("normalizer.clip", 2, -1.0, "negative"),
    ] {
        let error =
            policy.with_tensors([(name.into(), vec![shape], vec![entry; shape])]).unwrap_err();
        assert!(error.to_string().contains(reason), "{error}");
    }
    let swap = ("players.1.0.actor.layers.0.bias".into(), vec![2], vec![0.0, 1.0]);
    assert_eq!(pair(0, 1.0, 25)?.with_tensors([swap])?.act(&[0.0; 4])?, [0.0, 1.0]);
    Ok(())
}
