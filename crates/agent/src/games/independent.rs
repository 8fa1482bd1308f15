//! Games in which all agents act at once.

use std::ops::Range;

use swingup_core::{
    Archive, Column, EnvSpec, Error, Experience, Extras, Learner, Observed, Result, State, Task,
    Update, state,
};
use swingup_nn::{Algorithm, NetworkSettings, Policy};

use super::erased::AnyActor;
use super::member::{TeamLearner, joint_policy};
use crate::Context;

/// Independent learners (Tan 1993): each agent of a game has a learner of its own, which sees
/// only that agent's observations, actions and rewards.
///
/// With parameter sharing (Gupta et al. 2017) each [team](swingup_core::Team) has one, which acts
/// and learns for all its agents in one batch.
pub struct Independent {
    /// The game as its policy sees it.
    spec: EnvSpec,
    members: Vec<TeamLearner>,
}

state!(Independent: members);

impl Independent {
    /// A learner of `algorithm` for each agent or team of the task, each with a seed of its own.
    pub fn new(algorithm: &impl Algorithm, task: &Task, network: &NetworkSettings) -> Result<Self> {
        if task.spec.takes_turns() {
            return Err(Error::Invalid("a game that takes turns needs `SelfPlay`".into()));
        }
        let members = TeamLearner::all(algorithm, task, network)?;
        Ok(Self { spec: task.spec.clone().without_state(), members })
    }
}

/// An actor for each agent or team.
pub struct IndependentActor {
    actors: Vec<Box<dyn AnyActor>>,
    observations: Vec<f32>,
    starts: Vec<bool>,
    actions: Vec<f32>,
}

impl State for IndependentActor {
    fn visit(&mut self, archive: &mut Archive) -> Result<()> {
        self.actors.iter_mut().try_for_each(|actor| actor.visit(archive))
    }
}

impl Learner for Independent {
    type Actor = IndependentActor;
    type Policy = Policy;

    fn actor(&self, workers: Range<usize>) -> IndependentActor {
        let actor = |TeamLearner { team, learner, .. }: &_| {
            learner.dyn_actor(team.workers(workers.clone()))
        };
        let (observations, starts, actions) = Default::default();
        let actors = self.members.iter().map(actor).collect();
        IndependentActor { actors, observations, starts, actions }
    }

    fn act(
        &self,
        joint_actor: &mut IndependentActor,
        observed: Observed,
        steps: u64,
        joint_actions: &mut [f32],
    ) -> Result<()> {
        let IndependentActor { actors, observations, starts, actions } = joint_actor;
        let rows = observed.starts.len();
        for (TeamLearner { team, learner, .. }, actor) in self.members.iter().zip(actors) {
            team.observe(observed.observations, rows, observations);
            starts.clear();
            starts.extend(
                observed.starts.iter().flat_map(|&own| team.agents.iter().map(move |_| own)),
            );
            actions.resize(starts.len() * team.players[0].actions.len(), 0.0);
            learner.dyn_act(&mut **actor, Observed { observations, starts }, steps, actions)?;
            team.place_actions(actions, rows, joint_actions);
        }
        Ok(())
    }

    fn extra_columns(&self) -> Vec<Column> {
        self.members[0].learner.dyn_extra_columns()
    }

    fn record(&self, joint_actor: &IndependentActor, extras: &mut Extras) {
        for (member, actor) in self.members.iter().zip(&joint_actor.actors) {
            member.learner.dyn_record(&**actor, &mut extras.of_agents(&member.team.agents));
        }
    }

    fn horizon(&self) -> usize {
        self.members[0].learner.dyn_horizon()
    }

    fn warm_up(&self) -> u64 {
        self.members[0].learner.dyn_warm_up()
    }

    fn learn(&mut self, game: &Experience, update: &mut Update) -> Result<u64> {
        Context::of(update).each(&mut self.members, |member, cx| {
            member.learn((game, game.horizon()), cx, |team, own| own.copy_team(game, team))
        })?;
        Ok(self.members.iter_mut().fold(0, |most, member| member.report(update.metrics).max(most)))
    }

    fn policy(&self) -> Result<Policy> {
        joint_policy(&self.spec, self.members.iter().map(|own| (&own.team, &*own.learner)))
    }

    fn start_from(&mut self, policy: &Policy) -> Result<()> {
        policy.check_fits(&self.spec)?;
        self.members.iter_mut().try_for_each(|member| member.start_from(policy))
    }

    fn replica(&self) -> Option<Self> {
        let replica = |member: &TeamLearner| {
            Some(TeamLearner::new(member.team.clone(), member.learner.dyn_replica()?))
        };
        Some(Self {
            spec: self.spec.clone(),
            members: self.members.iter().map(replica).collect::<Option<_>>()?,
        })
    }

    fn refresh(&mut self) {
        self.members.iter_mut().for_each(|member| member.learner.dyn_refresh());
    }
}
