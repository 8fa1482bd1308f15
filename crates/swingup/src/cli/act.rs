//! `act`, which shows what a policy does with one observation.

use std::path::Path;

use serde_json::{Value, json};
use swingup_core::{Error, Leaf, Result, Space};
use swingup_nn::Policy;

use super::answer::Answer;
use crate::policy_file::load_member;

pub(super) fn act(path: &Path, agent: Option<&str>, observation: &[f32]) -> Result<Answer> {
    // By way of text, 0.1 does not widen to 0.10000000149011612.
    let number = |x: &f32| json!(x.to_string().parse::<f64>().ok());
    let list = |numbers: &[f32]| Value::from_iter(numbers.iter().map(number));
    let mut policy = load_member(path, agent)?;
    let observation = &observation_of(&policy, observation)?;
    let one = |space: &Space, action: &[f32]| match (action, space) {
        (&[index], Space::Discrete { .. }) => json!(index as i64),
        (indices, Space::Discrete { .. }) => indices.iter().map(|&index| index as i64).collect(),
        (numbers, _) => list(numbers),
    };
    // Acting moves a recurrent policy on, so it comes last.
    let estimates = [
        ("probabilities", policy.probabilities(observation)?.map(list)),
        ("action_values", policy.action_values(observation)?.map(list)),
        ("value", policy.value(observation)?.as_ref().map(number)),
    ];
    let (space, chosen) = (policy.spec().actions.clone(), policy.act(observation)?);
    let action = match space {
        Space::Game(_) => {
            space.parts().map(|part| (part.name, one(part.space, &chosen[part.entries]))).collect()
        }
        _ => one(&space, chosen),
    };
    let entries: Vec<_> = [("action", Some(action))].into_iter().chain(estimates).collect();
    let text = entries
        .iter()
        .filter_map(|(name, value)| Some(format!("{name}: {}\n", value.as_ref()?)))
        .collect();
    Ok(Answer::new(text, entries.into_iter().map(|(name, value)| (name, json!(value))).collect()))
}

/// The observation that `numbers` stand for: of each image in it, they are its bytes.
fn observation_of(policy: &Policy, numbers: &[f32]) -> Result<Vec<f32>> {
    let space = &policy.spec().observations;
    if !space.has_leaf(|leaf| matches!(leaf, Space::Image(_))) {
        return Ok(numbers.to_vec());
    }
    let len = |leaf: &Leaf| match leaf.space {
        Space::Image(image) => image.frames * image.frame_bytes(),
        _ => leaf.entries.len(),
    };
    let (leaves, mut rest, mut observation) = (space.leaves(), numbers, vec![0.0; space.size()]);
    let read = |leaf: &Leaf| {
        let (given, entries) =
            (rest.split_off(..len(leaf))?, &mut observation[leaf.entries.clone()]);
        let byte = |&x: &f32| (f32::from(x as u8) == x).then_some(x as u8);
        match leaf.space {
            Space::Image(image) => {
                image.pack(&given.iter().map(byte).collect::<Option<Vec<_>>>()?, entries)
            }
            _ => entries.copy_from_slice(given),
        }
        Some(())
    };
    if leaves.iter().try_for_each(read).is_none() || !rest.is_empty() {
        return Err(Error::Invalid(format!(
            "the policy sees {space}, so --obs takes {} numbers, and those of an image are whole \
             numbers from 0 to 255",
            leaves.iter().map(len).sum::<usize>()
        )));
    }
    Ok(observation)
}

#[cfg(test)]
mod tests {
    use swingup_agent::Independent;
    use swingup_core::{EnvSpec, Image, Learner, Task};
    use swingup_nn::NetworkSettings;

    use super::*;
    use crate::Random;

    #[test]
    fn an_image_is_given_as_its_bytes_and_never_as_packed_words() -> Result<()> {
        let image = Image { frames: 1, height: 1, width: 3, channels: 1 };
        let player = |name| (name, Space::Image(image), Space::discrete(2));
        let task = Task { spec: EnvSpec::game(["a", "b"].map(player), None), workers: 1, seed: 1 };
        let team = Independent::new(&Random {}, &task, &NetworkSettings::default())?.policy()?;
        assert!(observation_of(&team, &[1.0, 2.0]).is_err());
        let both = observation_of(&team, &[1.0, 2.0, 3.0, 4.0, 5.0, 6.0])?;
        assert_eq!(image.frame(&both[1..], 0), [4, 5, 6]);

        let one = team.member("a")?;
        assert_eq!(image.frame(&observation_of(&one, &[0.0, 7.0, 255.0])?, 0), [0, 7, 255]);
        for wrong in [&[0.0][..], &[0.0, 0.5, 0.0], &[0.0, 256.0, 0.0]] {
            assert!(observation_of(&one, wrong).is_err(), "{wrong:?}");
        }
        Ok(())
    }
}
