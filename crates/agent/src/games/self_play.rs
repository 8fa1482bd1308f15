//! Games that take turns, learned by self-play against a pool of past policies (Bansal et al. 2018).

use std::ops::Range;

use swingup_core::settings::{Allowed, Setting};
use swingup_core::{
    Archive, Column, Error, Experience, Extras, Learner, Metrics, Observed, Result, Rng, SeatSteps,
    State, Task, Update, state,
};
use swingup_nn::{Algorithm, NetworkSettings, Policy};

use super::erased::AnyActor;
use super::member::{TeamLearner, joint_policy};
use super::pool::{Pool, SelfPlaySettings};
use crate::Context;

/// For each seat, who plays it in this episode: one of the three below.
const ROLES: Column = Column::per_agent("roles", 1);
const OPPONENT: f32 = 0.0;
const AGAINST_ITSELF: f32 = 1.0;
const AGAINST_POOL: f32 = 2.0;

/// A learner that takes rollouts of a fixed length may leave this many of them waiting in a seat.
/// That keeps its rollouts free of gaps, although seats complete their steps at uneven times.
const BACKLOG: usize = 2;

/// A learner of a single-agent algorithm for a game that [takes turns](swingup_core::EnvSpec::taking_turns).
///
/// To that algorithm each seat is a task of its own, whose step runs from its move to its next turn.
/// Seats with equal spaces share one policy, unless `share_parameters` is false.
pub struct SelfPlay {
    task: Task,
    settings: SelfPlaySettings,
    teams: Vec<SelfPlayTeam>,
    /// For each seat, the index of its team and its place in that team.
    seats: Vec<(usize, usize)>,
    /// For each worker, the return so far of the seat that plays against the pool.
    returns: Vec<f32>,
    /// For each seat, the metric of that return.
    return_names: Vec<&'static str>,
    /// The step of the last addition to the pool.
    added_at: u64,
}

state!(SelfPlay: teams as "sides", returns, added_at);

/// The seats that one learner plays, with its past policies.
struct SelfPlayTeam {
    member: TeamLearner,
    pool: Pool,
    /// For each of that learner's workers, which are the seats of every copy.
    steps: Vec<SeatSteps>,
}

impl State for SelfPlayTeam {
    fn visit(&mut self, archive: &mut Archive) -> Result<()> {
        archive.field("learner", &mut self.member)?;
        archive.field("pool", &mut self.pool)?;
        match archive.is_snapshot() {
            true => Ok(()),
            false => archive.field("seats", &mut self.steps),
        }
    }
}

impl SelfPlayTeam {
    /// Turns a rollout of moves into the steps of its seats, and learns from those.
    fn learn(&mut self, game: &Experience, roles: usize, cx: Context) -> Result<()> {
        let Self { member, steps, .. } = self;
        let (team, moves) = (&member.team, game.horizon());
        for (worker, steps) in steps.iter_mut().enumerate() {
            let (copy, place) = (worker / team.agents.len(), worker % team.agents.len());
            for row in copy * moves..(copy + 1) * moves {
                let role = game.table().row(roles, row)[team.agents[place]];
                steps.follow((game, row), (team, place), role != OPPONENT);
            }
        }
        let learner = &member.learner;
        let horizon =
            if learner.dyn_skips_absent_steps() { learner.dyn_horizon() } else { moves + 1 };
        let mut backlog = 0;
        while steps.iter().any(|steps| steps.complete() > backlog) {
            member.learn((game, horizon), cx, |_, rollout| {
                steps.iter_mut().enumerate().for_each(|(worker, own)| own.move_to(rollout, worker))
            })?;
            backlog = BACKLOG * horizon;
        }
        Ok(())
    }
}

impl SelfPlay {
    /// The learners of `algorithm` for the task, with pools that hold just their first policies.
    pub fn new<A: Algorithm>(
        algorithm: &A,
        task: &Task,
        network: &NetworkSettings,
        settings: &SelfPlaySettings,
    ) -> Result<Self> {
        settings.check("self_play", Allowed::ANY)?;
        if !task.spec.takes_turns() {
            return Err(Error::Invalid("`SelfPlay` needs a game that takes turns".into()));
        }
        let unsupported =
            Error::Unsupported { algorithm: A::NAME, feature: "games that take turns" };
        if A::CENTRAL_CRITIC {
            return Err(unsupported);
        }
        let build = || TeamLearner::all(algorithm, task, network);
        let members = build()?;
        // A seat's step spans rollouts, which an asynchronous run gives to different threads.
        if members[0].learner.dyn_replica().is_some() {
            return Err(unsupported);
        }
        Self::with(task, settings, members, &build)
    }

    fn with(
        task: &Task,
        settings: &SelfPlaySettings,
        members: Vec<TeamLearner>,
        build: &dyn Fn() -> Result<Vec<TeamLearner>>,
    ) -> Result<Self> {
        let mut blanks = Vec::from_iter(members.iter().map(|_| Vec::new()));
        for _ in 0..settings.pool {
            // Their replay buffers stay empty.
            let built = swingup_memory::without_claims(build)?;
            blanks.iter_mut().zip(built).for_each(|(all, new)| all.push(new.learner));
        }
        let mut seats = vec![(0, 0); task.spec.agents()];
        let mut teams = Vec::new();
        for (mut member, blanks) in members.into_iter().zip(blanks) {
            let TeamLearner { team, learner, .. } = &mut member;
            for (place, &seat) in team.agents.iter().enumerate() {
                seats[seat] = (teams.len(), place);
            }
            let capacity = (seats.len() + BACKLOG).saturating_mul(learner.dyn_horizon()) + 1;
            let steps = |_| SeatSteps::new(team, capacity, learner.dyn_extra_columns());
            let steps = team.workers(0..task.workers).map(steps).collect();
            teams.push(SelfPlayTeam { pool: Pool::new(learner, blanks)?, steps, member });
        }
        let name = |name| Metrics::name(&format!("{name}_return_against_pool"));
        Ok(Self {
            task: task.clone(),
            settings: settings.clone(),
            teams,
            seats,
            returns: vec![0.0; task.workers],
            return_names: task.spec.players().map(|player| name(player.name)).collect(),
            added_at: 0,
        })
    }

    /// Draws who plays a new episode.
    fn start_episode(&self, matchup: &mut Matchup) {
        matchup.is_new.fill(true);
        matchup.roles.fill(AGAINST_ITSELF);
        if matchup.rng.chance(self.settings.pool_share) {
            matchup.opponent = matchup.rng.below(self.teams[0].pool.len());
            matchup.roles.fill(OPPONENT);
            matchup.roles[matchup.rng.below(self.seats.len())] = AGAINST_POOL;
        }
    }

    /// Records the return of each episode against the pool, by the learner's seat.
    fn record_returns(&mut self, game: &Experience, roles: usize, metrics: &mut Metrics) {
        for row in 0..game.rows() {
            let roles = game.table().row(roles, row);
            let Some(seat) = roles.iter().position(|&role| role == AGAINST_POOL) else { continue };
            let total = &mut self.returns[row / game.horizon()];
            *total = game.player_rewards(row)[seat] + if game.starts(row) { 0.0 } else { *total };
            if !game.continues(row) && game.is_played(row) {
                metrics.record(self.return_names[seat], *total);
            }
        }
    }
}

/// The players at one copy of the game.
struct Matchup {
    /// One for each seat, so that each has its own memory. It serves whoever plays there.
    actors: Vec<Box<dyn AnyActor>>,
    roles: Vec<f32>,
    /// Whether each seat has yet to move in this episode.
    is_new: Vec<bool>,
    /// The opponent's place in the pool.
    opponent: usize,
    /// The seat that has just moved.
    mover: usize,
    rng: Rng,
}

impl State for Matchup {
    fn visit(&mut self, archive: &mut Archive) -> Result<()> {
        archive.within("seats", |archive| {
            self.actors.iter_mut().try_for_each(|actor| actor.visit(archive))
        })?;
        archive.field("roles", &mut self.roles)?;
        archive.field("is_new", &mut self.is_new)?;
        archive.field("opponent", &mut self.opponent)?;
        archive.field("rng", &mut self.rng)
    }
}

/// What a batch of workers needs to act for [`SelfPlay`].
pub struct SelfPlayActor {
    matchups: Vec<Matchup>,
    /// The index of each seat.
    seats: Vec<usize>,
}

state!(SelfPlayActor: matchups as "tables");

impl Learner for SelfPlay {
    type Actor = SelfPlayActor;
    type Policy = Policy;

    fn actor(&self, workers: Range<usize>) -> SelfPlayActor {
        let matchup = |(copy, rng): (usize, Rng)| {
            let actor = |&(index, place): &(usize, usize)| {
                let TeamLearner { team, learner, .. } = &self.teams[index].member;
                let worker = team.workers(copy..copy + 1).start + place;
                learner.dyn_actor(worker..worker + 1)
            };
            Matchup {
                actors: self.seats.iter().map(actor).collect(),
                roles: vec![AGAINST_ITSELF; self.seats.len()],
                is_new: vec![true; self.seats.len()],
                opponent: 0,
                mover: 0,
                rng,
            }
        };
        let rngs = self.task.stream("opponents").rngs(workers.clone());
        let matchups = workers.zip(rngs).map(matchup).collect();
        SelfPlayActor { matchups, seats: (0..self.seats.len()).collect() }
    }

    fn act(
        &self,
        actor: &mut SelfPlayActor,
        observed: Observed,
        steps: u64,
        actions: &mut [f32],
    ) -> Result<()> {
        let rows = actor.matchups.len();
        let observations = observed.observations.chunks_exact(observed.observations.len() / rows);
        let joint = observations.zip(actions.chunks_exact_mut(actions.len() / rows));
        for ((matchup, &starts), (observation, action)) in
            actor.matchups.iter_mut().zip(observed.starts).zip(joint)
        {
            if starts {
                self.start_episode(matchup);
            }
            let seat = self.task.spec.mover(observation).unwrap_or(0);
            let (index, place) = self.seats[seat];
            let SelfPlayTeam { member, pool, .. } = &self.teams[index];
            let (player, is_opponent) =
                (&member.team.players[place], matchup.roles[seat] == OPPONENT);
            action.fill(0.0);
            let (observations, action) =
                (&observation[player.observations.clone()], &mut action[player.actions.clone()]);
            let own =
                Observed { observations, starts: &[std::mem::take(&mut matchup.is_new[seat])] };
            let learner = if is_opponent { pool.get(matchup.opponent) } else { &*member.learner };
            learner.dyn_act(&mut *matchup.actors[seat], own, steps, action)?;
            if is_opponent && matchup.rng.chance(self.settings.random_moves) {
                player.spec.sample_action(observations, &mut matchup.rng, action);
            }
            matchup.mover = seat;
        }
        Ok(())
    }

    fn extra_columns(&self) -> Vec<Column> {
        [self.teams[0].member.learner.dyn_extra_columns(), vec![ROLES]].concat()
    }

    fn record(&self, actor: &SelfPlayActor, extras: &mut Extras) {
        for (copy, &Matchup { ref actors, ref roles, mover, .. }) in
            actor.matchups.iter().enumerate()
        {
            let mut extras = extras.of_copy(copy);
            extras.of_agents(&actor.seats).set(ROLES, roles);
            let learner = &self.teams[self.seats[mover].0].member.learner;
            learner.dyn_record(&*actors[mover], &mut extras.of_agents(&[mover]));
        }
    }

    /// So many moves give each seat about one rollout of its algorithm.
    fn horizon(&self) -> usize {
        self.teams[0].member.learner.dyn_horizon().saturating_mul(self.seats.len())
    }

    fn warm_up(&self) -> u64 {
        self.teams[0].member.learner.dyn_warm_up()
    }

    fn learn(&mut self, game: &Experience, update: &mut Update) -> Result<u64> {
        let foreign = || Error::Invalid("the rollout is another algorithm's".into());
        let roles = game.table().find(ROLES).ok_or_else(foreign)?;
        self.record_returns(game, roles, update.metrics);
        Context::of(update).each(&mut self.teams, |team, cx| team.learn(game, roles, cx))?;
        if update.steps.saturating_sub(self.added_at) >= self.settings.every {
            self.added_at = update.steps;
            self.teams.iter_mut().try_for_each(|team| team.pool.add(&mut team.member.learner))?;
        }
        Ok(self.teams.iter_mut().fold(0, |most, team| team.member.report(update.metrics).max(most)))
    }

    fn policy(&self) -> Result<Policy> {
        let teams = self.teams.iter().map(|own| (&own.member.team, &*own.member.learner));
        joint_policy(&self.task.spec, teams)
    }

    fn earlier_policies(&self) -> Result<Vec<Policy>> {
        let policy = |place| {
            let teams = self.teams.iter().map(|own| (&own.member.team, own.pool.get(place)));
            joint_policy(&self.task.spec, teams)
        };
        (0..self.teams[0].pool.len()).map(policy).collect()
    }

    fn start_from(&mut self, policy: &Policy) -> Result<()> {
        policy.check_fits(&self.task.spec)?;
        self.teams.iter_mut().try_for_each(|SelfPlayTeam { member, pool, .. }| {
            member.start_from(policy)?;
            pool.restart(&mut member.learner)
        })
    }
}
