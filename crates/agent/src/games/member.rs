//! The learner of one team.

use swingup_core::{Archive, EnvSpec, Experience, Metrics, Result, State, Task, Team, Update};
use swingup_nn::{Algorithm, NetworkSettings, Policy};

use super::erased::AnyLearner;
use crate::Context;

/// Aligned so that teams on two threads share no cache line.
#[repr(align(128))]
pub(super) struct TeamLearner {
    pub team: Team,
    pub learner: Box<dyn AnyLearner>,
    /// Its part of the last rollout, and the rows of that which were played.
    rollouts: Option<[Experience; 2]>,
    metrics: Metrics,
    updates: u64,
}

impl State for TeamLearner {
    fn visit(&mut self, archive: &mut Archive) -> Result<()> {
        self.learner.visit(archive)
    }
}

impl TeamLearner {
    /// One for each team of `game`, each with a seed of its own.
    pub fn all<A: Algorithm>(
        algorithm: &A,
        game: &Task,
        network: &NetworkSettings,
    ) -> Result<Vec<Self>> {
        game.spec.check()?;
        let build = |team: Team| {
            let team = if A::CENTRAL_CRITIC { team.seeing_state_of(&game.spec) } else { team };
            let learner = algorithm.learner(&team.task(game), network)?;
            Ok(Self::new(team, Box::new(learner)))
        };
        game.spec.teams(algorithm.shares_parameters(&game.spec)).into_iter().map(build).collect()
    }

    pub fn new(team: Team, learner: Box<dyn AnyLearner>) -> Self {
        Self { team, learner, rollouts: None, metrics: Metrics::default(), updates: 0 }
    }

    /// Lets `fill` write a rollout of `horizon` steps in as many copies as `game` has, and learns
    /// from the rows that were played.
    pub fn learn(
        &mut self,
        (game, horizon): (&Experience, usize),
        cx: Context,
        fill: impl FnOnce(&Team, &mut Experience),
    ) -> Result<()> {
        let Self { team, learner, metrics, .. } = self;
        let blank =
            |()| Experience::for_team(team, game.workers(), horizon, learner.dyn_extra_columns());
        let [own, played] = self.rollouts.get_or_insert_with(|| [(); 2].map(blank));
        fill(team, own);
        let is_whole =
            learner.dyn_skips_absent_steps() || (0..own.rows()).all(|row| own.is_played(row));
        if !is_whole {
            played.copy_played(own);
        }
        let rollout = if is_whole { own } else { played };
        if rollout.rows() > 0 {
            let mut update = Update { steps: cx.steps, executor: cx.into(), metrics };
            self.updates += learner.dyn_learn(rollout, &mut update)?;
        }
        Ok(())
    }

    /// Hands over its metrics, and gives its updates since the last call.
    pub fn report(&mut self, metrics: &mut Metrics) -> u64 {
        metrics.absorb(&mut self.metrics);
        std::mem::take(&mut self.updates)
    }

    /// Starts from the policy that a game's `policy` has for the team's first agent.
    pub fn start_from(&mut self, policy: &Policy) -> Result<()> {
        self.learner.dyn_start_from(&policy.member(&self.team.players[0].name)?)
    }
}

/// The policy of a `game` in which each team is played by a learner.
pub(super) fn joint_policy<'a>(
    game: &EnvSpec,
    teams: impl Iterator<Item = (&'a Team, &'a dyn AnyLearner)>,
) -> Result<Policy> {
    let parts = |(team, learner): (_, &dyn AnyLearner)| {
        Ok((team, vec![learner.dyn_policy()?.parts()?.clone()]))
    };
    Policy::sharing(game.clone(), teams.map(parts).collect::<Result<Vec<_>>>()?)
}
