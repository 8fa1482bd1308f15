//! MADDPG (Lowe et al. 2017): each agent acts on its own observation, and learns from a centralised
//! critic that sees the observations and actions of all. This file has algorithm 1's loop over the
//! agents, and `member.rs` the equations of each.

mod actions;
mod actor;
mod columns;
mod inferred;
mod lineups;
mod member;
mod recent;
mod rows;
mod sharing;
#[cfg(test)]
mod tests;

use std::ops::Range;

use swingup_agent::{Context, TargetSettings, algorithm_settings, scaler};
use swingup_core::settings::Allowed;
use swingup_core::{
    EnvSpec, Error, Experience, Observed, Result, Scaler, Space, Task, Team, Update, state,
};
use swingup_nn::{
    Algorithm, Decision, GaussianSettings, Head, NetworkSettings, Policy, PolicyParts, Valuation,
};
use swingup_replay::{Batch, OffPolicy, Replay, ReplaySettings};

use self::actor::TeamActor;
use self::columns::AgentColumns;
use self::lineups::{LineupLog, Lineups};
use self::member::{JointBatch, Member, SubPolicy};
use self::recent::Recent;
use self::rows::Rows;
use crate::NoiseSettings;

algorithm_settings! {
    /// Multi-agent DDPG, for games with discrete or continuous actions.
    pub struct Maddpg {
        use {
            gamma, learning_rate, critic_learning_rate = 2e-3.into(), reward_scale, rollout,
            batch_size = 256,
            replay = ReplaySettings { updates_per_step: 0.1, ..ReplaySettings::default() },
            target = TargetSettings { tau: 0.01, every: 0 }, optimizer,
        }
        /// The weight of the mean square of an actor's outputs in its loss. It keeps tanh and
        /// softmax from saturating, and so keeps discrete actions exploring.
        output_penalty: f32 = 1e-3 => Allowed::NOT_NEGATIVE,
        /// The agents or teams whose critic sees only their own observation and action, which is
        /// independent DDPG: ["adversary"], say, or ["all"].
        local_critics: Vec<String> = Vec::new(),
        /// The agents or teams that have an ensemble of sub-policies, one of which is drawn for
        /// each episode; or ["all"].
        ensembles: Vec<String> = Vec::new(),
        /// The number of sub-policies in an ensemble.
        ensemble_size: usize = 3 => Allowed::count(u8::MAX as usize),
        /// Let each agent learn a model of each other agent, and use it in its targets in place
        /// of that agent's true policy.
        infer_policies: bool = false,
        /// The coefficient of the entropy bonus of those models.
        inferred_entropy_weight: f32 = 1e-3 => Allowed::NOT_NEGATIVE,
        /// The exploration noise of continuous actions. Discrete ones are drawn from the policy.
        noise: NoiseSettings = NoiseSettings::default(),
    }
}

impl Algorithm for Maddpg {
    const NAME: &'static str = "maddpg";
    const SUMMARY: &'static str = "Multi-agent DDPG, whose critics see every agent";
    const PLAYS_GAMES: bool = true;
    type Learner = Replay<MaddpgLearner>;

    fn build(&self, task: &Task, network: &NetworkSettings) -> Result<Self::Learner> {
        task.spec.check_listed("agent.local_critics", &self.local_critics)?;
        task.spec.check_listed("agent.ensembles", &self.ensembles)?;
        if self.shares_parameters(&task.spec) && (self.infer_policies || !self.ensembles.is_empty())
        {
            let problem = "cannot be combined with `agent.ensembles` or `agent.infer_policies`";
            return Err(Error::setting("agent.share_parameters", problem));
        }
        let learner = MaddpgLearner::new(self, task, network)?;
        let scaler =
            scaler(task, network, self.reward_scale, self.gamma).shared_within(&learner.teams);
        Replay::new(learner, task, scaler, self.rollout).with_memory(&self.replay, self.batch_size)
    }
}

/// The learner of [`Maddpg`].
pub struct MaddpgLearner {
    /// One for each of the `teams`.
    members: Vec<Member>,
    teams: Vec<Team>,
    lineups: LineupLog,
    recent: Option<Recent>,
    noise: NoiseSettings,
    action_space: Space,
    /// The actions of the batch and those that follow, as critics see them.
    actions: Vec<f32>,
    next_actions: Vec<f32>,
}

state!(MaddpgLearner: members, lineups, recent);

impl MaddpgLearner {
    fn new(settings: &Maddpg, task: &Task, network: &NetworkSettings) -> Result<Self> {
        let agents = AgentColumns::all(&task.spec);
        let teams = task.spec.teams(settings.shares_parameters(&task.spec));
        let members = teams.iter().enumerate();
        let members = members.map(|team| Member::new(settings, task, network, team, &agents));
        let members: Vec<Member> = members.collect::<Result<_>>()?;
        let lineups = Lineups::new(task, &members, task.workers);
        let infers = members.iter().any(|member| !member.models.is_empty());
        Ok(Self {
            lineups: LineupLog::new(lineups, settings.replay.capacity),
            recent: infers.then(|| Recent::new(&task.spec, settings.batch_size)),
            members,
            teams,
            noise: settings.noise.clone(),
            action_space: task.spec.actions.clone(),
            actions: Vec::new(),
            next_actions: Vec::new(),
        })
    }

    /// Records the means over the agents, and gives each row its mean absolute TD error.
    fn report(&self, batch: &mut Batch, update: &mut Update) {
        batch.errors.fill(0.0);
        for Member { critic, weights, policy_loss, models, .. } in &self.members {
            for ((mean, error), &weight) in batch.errors.iter_mut().zip(&critic.errors).zip(weights)
            {
                *mean += f32::from(weight > 0.0) * error.abs() / self.members.len() as f32;
            }
            critic.report(batch.reward_scale, update.metrics);
            update.metrics.record("policy_loss", policy_loss / batch.reward_scale);
            models
                .iter()
                .for_each(|model| update.metrics.record("inferred_log_prob", model.log_prob));
        }
    }
}

impl OffPolicy for MaddpgLearner {
    type Actor = TeamActor;
    type Policy = Policy;

    fn actor(&self, task: &Task, workers: Range<usize>) -> TeamActor {
        TeamActor::new(task, &self.members, workers)
    }

    fn act(
        &self,
        actor: &mut TeamActor,
        scaler: &Scaler,
        observed: Observed,
        steps: u64,
        actions: &mut [f32],
    ) -> Result<()> {
        actor.act((&self.members, &self.noise), scaler.encoder(), observed, steps, actions)
    }

    fn observe(&mut self, experience: &Experience, scaler: &Scaler) {
        self.lineups.record(experience);
        if let Some(recent) = &mut self.recent {
            recent.record(experience, scaler.encoder());
        }
    }

    /// Algorithm 1's loop over the agents, all on one batch of joint steps.
    fn update(&mut self, batch: &mut Batch, update: &mut Update) -> Result<()> {
        let (cx, rows) = (Context::of(update), batch.rows());
        self.action_space.encode_actions(&batch.actions, &mut self.actions);
        for Member { team, .. } in self.members.iter().filter(|member| member.team.len() > 1) {
            sharing::move_to_front(team, batch, &mut self.actions);
        }
        let (observation_size, action_size) =
            (batch.observations.len() / rows, self.actions.len() / rows);
        let joint = JointBatch {
            observations: Rows::new(&batch.observations, observation_size),
            actions: Rows::new(&self.actions, action_size),
            next_observations: Rows::new(&batch.next_observations, observation_size),
        };

        // Each agent's target actor chooses its next action, from its own observation.
        cx.each(&mut self.members, |member, cx| {
            member.assign_rows(batch, &self.lineups);
            member.find_next_actions(joint, cx)
        })?;
        self.next_actions.resize(self.actions.len(), 0.0);
        for Member { team, next_actions, .. } in &self.members {
            for (agent, own) in
                team.iter().zip(next_actions.chunks(next_actions.len() / team.len()))
            {
                agent.place_actions(own, &mut self.next_actions);
            }
        }
        let next_actions = Rows::new(&self.next_actions, action_size);

        cx.each_in_two_stages(
            &mut self.members,
            |member| member.place,
            |member, cx| {
                // Eqs. 7 and 8: its models of the others, if it has any, guess their next actions.
                if let Some(recent) = &self.recent {
                    for model in &mut member.models {
                        model.fit(recent, cx)?;
                        model.guess(joint.next_observations, cx)?;
                    }
                }
                // Eq. 6: its critic.
                let windows = &batch.windows[member.columns.index * rows..][..rows];
                member.fit_critic(joint, (windows, next_actions), cx)
            },
            // Eq. 5, and for an ensemble eq. 9: its actors.
            |member, cx| member.fit_actors(joint, cx),
        )?;
        self.report(batch, update);
        Ok(())
    }

    fn rescale_values(&mut self, factor: f32) {
        self.members.iter_mut().for_each(|member| member.critic.rescale_values(factor));
    }

    fn policy(&self, spec: &EnvSpec, scaler: &Scaler) -> Result<Policy> {
        // An agent cannot value anything alone, so in a game its critic is kept just once, for
        // `init`.
        let valuation = if spec.is_game() { Valuation::None } else { Valuation::ActionCritics };
        let ensemble = |member: &Member| {
            let player = &member.columns.player;
            let decision = match &player.spec.actions {
                space @ Space::Discrete { .. } => {
                    Decision::Stochastic(Head::new(space, &GaussianSettings::default()))
                }
                _ => Decision::Deterministic,
            };
            let parts = |(k, sub): (usize, &SubPolicy)| {
                let critic = (k == 0 || !spec.is_game()).then_some(&member.critic.model.weights);
                let parts =
                    PolicyParts::new(&player.spec, scaler, &sub.actor.weights, decision.clone());
                PolicyParts {
                    encoder: scaler.encoder().for_player(player),
                    ..parts.valued(valuation, critic)
                }
            };
            member.ensemble.iter().enumerate().map(parts).collect()
        };
        Policy::sharing(spec.clone(), self.teams.iter().zip(self.members.iter().map(ensemble)))
    }

    fn start_from(&mut self, policy: &Policy, spec: &EnvSpec, scaler: &mut Scaler) -> Result<()> {
        policy.hand_over_scaling(spec, scaler)?;
        for member in &mut self.members {
            let trained = policy.ensembles().nth(member.columns.index).into_iter().flatten();
            let (name, trained) = (&member.columns.player.name, Vec::from_iter(trained));
            if trained.len() != member.ensemble.len() {
                let count = trained.len();
                let problem =
                    format!("must give {name} the {count} sub-policies that it was trained with");
                return Err(Error::setting("agent.ensembles", problem));
            }
            for (sub, parts) in member.ensemble.iter_mut().zip(&trained) {
                sub.actor.start_from(&parts.actor)?;
                sub.target.reset(&sub.actor);
            }
            if trained[0]
                .critics
                .first()
                .is_some_and(|weights| member.critic.start_from(weights).is_err())
            {
                let problem =
                    format!("must give {name} the kind of critic that it was trained with");
                return Err(Error::setting("agent.local_critics", problem));
            }
        }
        Ok(())
    }
}
