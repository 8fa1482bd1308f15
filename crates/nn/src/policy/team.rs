//! Policies with several agents, and agents with several policies.

use swingup_core::{Encoder, EnvSpec, Error, MaskCheck, Player, Result, Rng, Team};

use super::{MemoryUse, Policy, PolicyParts, SubPolicy};

/// One agent of a policy.
#[derive(Clone, Debug)]
pub(super) struct Member {
    player: Player,
    /// Which of the policy's [distinct ensembles](Policy::distinct_ensembles) it plays.
    owner: usize,
    /// Its sub-policies: just one, unless it was trained as an ensemble.
    pub ensemble: Vec<SubPolicy>,
    /// The sub-policy that plays the episode in each row of a batch.
    drawn: Vec<usize>,
}

impl Member {
    /// The sub-policy that plays in one `row` of a batch.
    pub fn playing(&mut self, row: usize) -> &mut SubPolicy {
        &mut self.ensemble[self.drawn.get(row).copied().unwrap_or(0)]
    }
}

impl Policy {
    /// A policy with an ensemble, usually of one, for each of the [agents](EnvSpec::players).
    pub fn team(spec: EnvSpec, ensembles: Vec<Vec<PolicyParts>>) -> Result<Self> {
        let owners = Vec::from_iter(0..ensembles.len());
        Self::owned(spec, ensembles, &owners)
    }

    /// A policy in which the agents of each of a game's `teams` share an ensemble. Its file holds
    /// each ensemble once.
    pub fn sharing<'a>(
        spec: EnvSpec,
        teams: impl IntoIterator<Item = (&'a Team, Vec<PolicyParts>)>,
    ) -> Result<Self> {
        let (teams, ensembles): (Vec<_>, _) = teams.into_iter().unzip();
        let owner = |agent| teams.iter().position(|team| team.agents.contains(&agent));
        let owners = Vec::from_iter((0..spec.agents()).filter_map(owner));
        Self::owned(spec, ensembles, &owners)
    }

    /// `owners` has the index of each agent's ensemble. Their first uses must come in order.
    pub(super) fn owned(
        spec: EnvSpec,
        mut ensembles: Vec<Vec<PolicyParts>>,
        owners: &[usize],
    ) -> Result<Self> {
        spec.check()?;
        // Counts the ensembles in use, and fails at one that is used before an earlier one.
        let count = |used, &owner: &usize| (owner <= used).then(|| usize::max(used, owner + 1));
        let fits = |(player, &owner): (Player, &usize)| {
            let ensemble: &[PolicyParts] = &ensembles[owner];
            !ensemble.is_empty() && ensemble.iter().all(|parts| parts.spec == player.spec)
        };
        if owners.len() != spec.agents()
            || owners.iter().try_fold(0, count) != Some(ensembles.len())
            || !spec.players().zip(owners).all(fits)
        {
            return Err(Error::Format("the team's policies do not fit its agents".into()));
        }
        let members = spec.players().zip(owners).enumerate().map(|(index, (player, &owner))| {
            let ensemble = match owners[index + 1..].contains(&owner) {
                true => ensembles[owner].clone(),
                false => std::mem::take(&mut ensembles[owner]),
            };
            let ensemble = ensemble
                .into_iter()
                .map(|parts| SubPolicy::new(parts, &player.name))
                .collect::<Result<_>>()?;
            Ok(Member { player, owner, ensemble, drawn: Vec::new() })
        });
        let members = members.collect::<Result<_>>()?;
        let action = vec![0.0; spec.actions.size()];
        Ok(Self {
            masks: MaskCheck::new(&spec),
            spec,
            members,
            mapped_action: action.clone(),
            action,
            packed_image: Vec::new(),
        })
    }

    /// For each agent, the parts of each of its sub-policies.
    pub fn ensembles(&self) -> impl Iterator<Item = impl Iterator<Item = &PolicyParts>> {
        self.members.iter().map(|member| member.ensemble.iter().map(|sub_policy| &sub_policy.parts))
    }

    /// The same, but an ensemble that several agents share comes just once.
    pub(super) fn distinct_ensembles(&self) -> Vec<Vec<&PolicyParts>> {
        let mut distinct = Vec::new();
        for (member, ensemble) in self.members.iter().zip(self.ensembles()) {
            if member.owner == distinct.len() {
                distinct.push(ensemble.collect());
            }
        }
        distinct
    }

    /// For each agent, which of those it plays.
    pub(super) fn owners(&self) -> Vec<usize> {
        self.members.iter().map(|member| member.owner).collect()
    }

    /// The policy of one agent of a game, which acts on that agent's own observation.
    pub fn member(&self, name: &str) -> Result<Self> {
        let Some(member) = self.members.iter().find(|member| member.player.name == name) else {
            let names: Vec<_> =
                self.members.iter().map(|member| member.player.name.as_str()).collect();
            let names = names.join(", ");
            return Err(Error::Invalid(format!("the policy has no agent `{name}`, only {names}")));
        };
        let ensemble = member.ensemble.iter().map(|sub_policy| sub_policy.parts.clone()).collect();
        Self::team(member.player.spec.clone(), vec![ensemble])
    }

    /// A policy in which this one plays the agents or teams that `team` names, and `other` the rest.
    pub fn against(&self, other: &Self, team: &[&str]) -> Result<Self> {
        if !self.spec.is_game() {
            return Err(Error::Invalid(
                "only the policy of a game can play against another".into(),
            ));
        }
        team.iter().try_for_each(|name| self.spec.check_player("team", name))?;
        let is_ours = |member: &Member| team.iter().any(|name| member.player.answers_to(name));
        other.check_fits(&self.spec)?;
        if self.members.iter().all(is_ours) {
            let problem = "takes in every agent, which leaves nobody to play against; name fewer";
            return Err(Error::setting("team", problem));
        }
        let members = self.members.iter().zip(&other.members).map(|(ours, theirs)| {
            // The other may have had another time limit, or other bounds on observations.
            let adopt = |sub_policy: &SubPolicy| {
                let mut parts =
                    PolicyParts { spec: ours.player.spec.clone(), ..sub_policy.parts.clone() };
                parts.encoder.space = parts.spec.observations.clone();
                parts
            };
            let member = if is_ours(ours) { ours } else { theirs };
            member.ensemble.iter().map(adopt).collect()
        });
        Self::team(self.spec.clone(), members.collect())
    }

    /// Starts an episode in the rows of a batch that `starts` marks; [`act`](Self::act) is the
    /// first row. Their memory is cleared, and each ensemble draws the sub-policy that plays there.
    /// Until then the first ones play.
    pub fn start_episodes(&mut self, starts: &[bool], rng: &mut Rng) {
        let all = self.members.iter_mut().flat_map(|member| &mut member.ensemble);
        all.for_each(|sub_policy| sub_policy.forget(starts));
        for Member { ensemble, drawn, .. } in
            self.members.iter_mut().filter(|member| member.ensemble.len() > 1)
        {
            drawn.resize(starts.len(), 0);
            for (drawn, _) in drawn.iter_mut().zip(starts).filter(|(_, starts)| **starts) {
                *drawn = rng.below(ensemble.len());
            }
        }
    }

    /// [`decide`](Self::decide), for slices that hold the same number of whole rows.
    pub(super) fn decide_unchecked(
        &mut self,
        observations: &[f32],
        mut rng: Option<&mut Rng>,
        actions: &mut [f32],
        remembers: bool,
    ) -> Result<()> {
        if let [member] = &mut self.members[..]
            && let [sub_policy] = &mut member.ensemble[..]
            && !self.spec.takes_turns()
        {
            return sub_policy.decide(observations, rng, actions, MemoryUse { row: 0, remembers });
        }
        let observations = observations.chunks_exact(self.spec.observations.size());
        let rows = observations.zip(actions.chunks_exact_mut(self.spec.actions.size()));
        for (row, (observation, action)) in rows.enumerate() {
            let mover = self.spec.mover(observation);
            for (index, member) in self.members.iter_mut().enumerate() {
                let own_observation = &observation[member.player.observations.clone()];
                let own_action = &mut action[member.player.actions.clone()];
                // An agent that waits for its turn adds nothing to its memory.
                if mover.is_some_and(|mover| mover != index) {
                    own_action.fill(0.0);
                    continue;
                }
                member.playing(row).decide(
                    own_observation,
                    rng.as_deref_mut(),
                    own_action,
                    MemoryUse { row, remembers },
                )?;
            }
        }
        Ok(())
    }

    /// The encoders of all agents as one.
    pub(super) fn joint_encoder(&self) -> Encoder {
        let encoders = self.members.iter().map(|member| &member.ensemble[0].parts.encoder);
        Encoder::joined(&self.spec.observations, encoders)
    }
}
