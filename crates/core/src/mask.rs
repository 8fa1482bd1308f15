//! Action masks (Huang and Ontañón 2022): the part of an observation that says which discrete
//! actions are legal.

use std::ops::Range;

use crate::{EnvSpec, Error, Leaf, Result, Rng, Space};

impl Space {
    /// This observation, followed by an action mask of `len` entries: one for each option of each
    /// discrete action in turn, which is 1 where that is legal and 0 where it is not.
    ///
    /// No algorithm or policy then takes an illegal action.
    pub fn with_action_mask(self, len: usize) -> Self {
        Self::dict([("observation", self), ("action_mask", Self::Mask(len))])
    }

    /// Where the action mask lies in one agent's observation, if it has one.
    #[inline]
    pub fn mask_entries(&self) -> Option<Range<usize>> {
        self.mask_leaf().map(|leaf| leaf.entries)
    }

    /// Where it lies in an [encoded](Self::encoded_size) observation.
    pub fn encoded_mask_entries(&self) -> Option<Range<usize>> {
        self.mask_leaf().map(|leaf| leaf.encoded)
    }

    /// The action mask in one agent's `observation`, which is empty if it has none.
    #[inline]
    pub fn mask_of<'a>(&self, observation: &'a [f32]) -> &'a [f32] {
        &observation[self.mask_entries().unwrap_or_default()]
    }

    #[inline]
    fn mask_leaf(&self) -> Option<Leaf<'_>> {
        let mut found = None;
        self.for_each_leaf(|leaf| {
            if let Self::Mask(_) = leaf.space {
                found = Some(leaf);
            }
        });
        found
    }
}

impl EnvSpec {
    /// Draws a uniform action for every agent, among those that are legal at `observation`.
    pub fn sample_action(&self, observation: &[f32], rng: &mut Rng, action: &mut [f32]) {
        for (seen, given) in self.observations.parts().zip(self.actions.parts()) {
            let mask = seen.space.mask_of(&observation[seen.entries]);
            given.space.sample_legal_action(mask, rng, &mut action[given.entries]);
        }
    }

    /// The same for a batch of observations, each with a random stream of its own.
    pub fn sample_actions(&self, observations: &[f32], rngs: &mut [Rng], actions: &mut [f32]) {
        let observations = observations.chunks_exact(self.observations.size());
        let rows = observations.zip(actions.chunks_exact_mut(self.actions.size())).zip(rngs);
        rows.for_each(|((observation, action), rng)| self.sample_action(observation, rng, action));
    }

    /// Refuses a mask that does not fit its agent's actions.
    pub(crate) fn check_masks(&self) -> Result<()> {
        for (seen, given) in self.observations.parts().zip(self.actions.parts()) {
            let mut masks = seen.space.leaves();
            masks.retain(|leaf| matches!(leaf.space, Space::Mask(_)));
            let options = given.space.total_options();
            let problem = match &masks[..] {
                [] => continue,
                [mask] if mask.entries.len() == options => continue,
                [mask] => format!(
                    "the action mask has {} entries, but should have {options}: one for each \
                     discrete option of {}",
                    mask.entries.len(),
                    given.space
                ),
                _ => "the observation has more than one action mask".into(),
            };
            return Err(Error::Invalid(problem));
        }
        Ok(())
    }
}

/// Finds the observations at which an agent has no legal action, and the actions that are illegal.
#[derive(Clone, Debug)]
pub struct MaskCheck {
    actions: Vec<MaskedAction>,
    /// Where a joint observation says whose turn it is. The other agents' masks then mean nothing.
    turn: Option<usize>,
}

/// One discrete entry of an agent's action.
#[derive(Clone, Debug)]
struct MaskedAction {
    agent: usize,
    /// What a message calls it.
    name: String,
    /// Its place in a joint action, and that of its flags in a joint observation.
    entry: usize,
    flags: Range<usize>,
}

impl MaskCheck {
    /// The check for a `spec` that is valid.
    pub fn new(spec: &EnvSpec) -> Self {
        let mut actions = Vec::new();
        for (agent, player) in spec.players().enumerate() {
            let Some(mask) = player.spec.observations.mask_entries() else { continue };
            let first = player.observations.start + mask.start;
            let whose = if spec.is_game() { format!(" of {}", player.name) } else { String::new() };
            for (entry, span) in player.spec.actions.discrete_entries() {
                let name = match player.actions.len() {
                    1 => format!("action{whose}"),
                    _ => format!("option for entry {entry} of the action{whose}"),
                };
                let (entry, flags) =
                    (player.actions.start + entry, first + span.start..first + span.end);
                actions.push(MaskedAction { agent, name, entry, flags });
            }
        }
        Self { actions, turn: spec.takes_turns().then(|| spec.observations.size() - 1) }
    }

    #[inline]
    fn moves(&self, agent: usize, observation: &[f32]) -> bool {
        self.turn.is_none_or(|entry| observation[entry] as usize == agent)
    }

    /// Refuses an `observation` whose mask allows nothing to an agent that `plays` on from it.
    #[inline]
    pub fn check(&self, observation: &[f32], plays: impl Fn(usize) -> bool) -> Result<(), String> {
        let is_stuck = |action: &&MaskedAction| {
            !observation[action.flags.clone()].contains(&1.0)
                && plays(action.agent)
                && self.moves(action.agent, observation)
        };
        self.actions.iter().find(is_stuck).map_or(Ok(()), |MaskedAction { name, .. }| {
            Err(format!(
                "the action mask leaves no legal {name}, although the episode has not terminated"
            ))
        })
    }

    /// Refuses rows of an agent's `actions` if the mask in that row of `observations` forbids one.
    /// Only an algorithm that ignores masks gives such an action.
    #[inline]
    pub(crate) fn check_actions(
        &self,
        observations: &[f32],
        actions: &[f32],
        rows: usize,
    ) -> Result<()> {
        for MaskedAction { agent, name, entry, flags } in &self.actions {
            for row in 0..rows {
                let observation = &observations[row * observations.len() / rows..];
                let flags = &observation[flags.clone()];
                let option = actions[row * actions.len() / rows + entry];
                if flags.get(option as usize) != Some(&1.0)
                    && flags.contains(&1.0)
                    && self.moves(*agent, observation)
                {
                    return Err(Error::Invalid(format!(
                        "the algorithm chose {option} as the {name}, which the action mask forbids; \
                         build the model that acts with `ModelBuilder::masked`"
                    )));
                }
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Stream;

    fn spec(observations: Space) -> EnvSpec {
        let actions =
            Space::tuple([Space::discrete(2), Space::symmetric([1.0]), Space::discrete(3)]);
        EnvSpec { observations, actions, max_steps: None }
    }

    #[test]
    fn a_mask_needs_an_entry_for_each_discrete_option() {
        let refusal = |space: Space| spec(space).check().unwrap_err().to_string();
        let seen = || Space::unbounded(1);
        assert!(refusal(seen().with_action_mask(6)).contains("has 6 entries, but should have 5"));
        assert!(refusal(seen().with_action_mask(5).with_action_mask(5)).contains("more than one"));
    }

    #[test]
    fn only_legal_options_are_drawn_or_accepted() {
        let spec = spec(Space::discrete(4).with_action_mask(5));
        let (check, mut rng) = (MaskCheck::new(&spec), Stream::new(1).rng());
        let (observation, mut action) = ([3.0, 0.0, 1.0, 1.0, 0.0, 1.0], [0.0; 3]);
        let mut counts = [0; 3];
        for _ in 0..200 {
            spec.sample_action(&observation, &mut rng, &mut action);
            check.check_actions(&observation, &action, 1).unwrap();
            counts[action[2] as usize] += 1;
        }
        assert!(counts[0] > 70 && counts[1] == 0 && counts[2] > 70, "{counts:?}");
        let refusal = check.check_actions(&observation, &[1.0, 0.0, 1.0], 1).unwrap_err();
        assert!(refusal.to_string().contains("entry 2"), "{refusal}");
        assert!(
            check.check(&[3.0, 0.0, 0.0, 1.0, 1.0, 1.0], |_| true).unwrap_err().contains("entry 0")
        );
    }
}
