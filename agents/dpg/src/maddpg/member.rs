//! One agent's networks, and its equations from Lowe et al. 2017.

use swingup_agent::{Context, Critic, Model, ModelBuilder, Regression, Target, td_targets};
use swingup_core::{Error, Result, Rng, Space, Task, Team, Window, state};
use swingup_nn::{Algorithm, Input, NetworkSettings};
use swingup_replay::Batch;

use super::Maddpg;
use super::actions::{self, Relaxed};
use super::columns::AgentColumns;
use super::inferred::Inferred;
use super::lineups::LineupLog;
use super::rows::{Rows, scatter};
use super::sharing::agent_of;

/// A batch of joint steps, as networks see them.
#[derive(Clone, Copy)]
pub struct JointBatch<'a> {
    pub observations: Rows<'a>,
    pub actions: Rows<'a>,
    pub next_observations: Rows<'a>,
}

/// An actor. Only an ensemble has more than one, and each learns from the steps that it took.
pub struct SubPolicy {
    pub actor: Model,
    pub target: Target,
    /// Its rows of the batch.
    rows: Vec<usize>,
    /// What it would do in those rows now.
    relaxed: Relaxed,
}

state!(SubPolicy: actor, target);

/// One agent of the game, or a team that shares its networks.
pub struct Member {
    /// Its index among the members.
    pub place: usize,
    /// The agent, or the team's first.
    pub columns: AgentColumns,
    /// That agent, and then any others of the team.
    pub team: Vec<AgentColumns>,
    pub ensemble: Vec<SubPolicy>,
    pub critic: Critic,
    /// Its models of the other agents, if it infers their policies.
    pub models: Vec<Inferred>,
    /// Whether its critic sees nothing of the others.
    is_local: bool,
    output_penalty: f32,
    rng: Rng,
    /// The importance weight of each row, or 0 if this agent did not play it.
    pub weights: Vec<f32>,
    /// Its own target actor's action for each row, for each agent of the team in turn.
    pub next_actions: Vec<f32>,
    pub policy_loss: f32,
    inputs: Vec<f32>,
    actions: Vec<f32>,
    targets: Vec<f32>,
}

state!(Member: ensemble, critic as "critics.members", models, rng);

/// Refuses an agent's `task` if its actor, or a critic that sees `view`, could not learn it.
fn check_spaces(task: &Task, view: &Space) -> Result<()> {
    let actions = &task.spec.actions;
    if !matches!(actions, Space::Discrete { .. }) && !actions.is_bounded_box() {
        let needs = "discrete actions, or continuous ones with finite bounds";
        return Err(task.unsuitable(Maddpg::NAME, needs));
    }
    let has_images = view.has_leaf(|leaf| matches!(leaf, Space::Image(_)));
    if has_images && matches!(view, Space::Game(_)) {
        let needs = "observations that are not images, or `agent.local_critics = [\"all\"]`";
        return Err(Error::Unsuitable { algorithm: Maddpg::NAME, needs, found: view.to_string() });
    }
    Ok(())
}

impl Member {
    pub fn new(
        settings: &Maddpg,
        game: &Task,
        network: &NetworkSettings,
        (place, team): (usize, &Team),
        agents: &[AgentColumns],
    ) -> Result<Self> {
        let own = &agents[team.agents[0]];
        let task = game.of_player(own.index, &own.player);
        let is_local = agents.len() == 1 || own.player.is_listed(&settings.local_critics);
        let view = if is_local { task.clone() } else { Task { spec: game.spec.clone(), ..task } };
        check_spaces(&task, &view.spec.observations)?;
        let models = |task| ModelBuilder::new(task, network, &settings.optimizer).undecided();
        let critic = models(&view).actions(view.spec.actions.one_hot_size());
        let critic =
            Critic::new(critic.build("critic", settings.critic_learning_rate)?, &settings.target);
        let size =
            if own.player.is_listed(&settings.ensembles) { settings.ensemble_size } else { 1 };
        let sub_policy = |k: usize| {
            let name = if k == 0 { "actor".into() } else { format!("actor {k}") };
            let actor = models(&task)
                .outputs(own.actions.len(), 0)
                .masked(0)
                .build(&name, settings.learning_rate)?;
            let target = Target::new(&actor, &settings.target);
            Ok(SubPolicy { actor, target, rows: Vec::new(), relaxed: Relaxed::default() })
        };
        let infers = settings.infer_policies && !is_local;
        let others = agents.iter().filter(|other| infers && other.index != own.index);
        let mut member = Self {
            place,
            columns: own.clone(),
            team: team.agents.iter().map(|&agent| agents[agent].clone()).collect(),
            ensemble: (0..size).map(sub_policy).collect::<Result<_>>()?,
            critic: critic.evaluated_in_another_job(),
            models: others
                .map(|other| Inferred::new(settings, &task, network, other))
                .collect::<Result<_>>()?,
            is_local,
            output_penalty: settings.output_penalty,
            rng: task.stream("gumbel").rng(),
            weights: Vec::new(),
            next_actions: Vec::new(),
            policy_loss: 0.0,
            inputs: Vec::new(),
            actions: Vec::new(),
            targets: Vec::new(),
        };
        if size > 1 {
            member.make_room(settings.batch_size)?;
        }
        Ok(member)
    }

    /// A sub-policy's share of a batch varies. Running each on a whole batch once means that no
    /// later update allocates.
    fn make_room(&mut self, rows: usize) -> Result<()> {
        self.inputs.resize(rows * self.columns.observations.len(), 0.0);
        let input = Input::new(&self.inputs);
        for sub in &mut self.ensemble {
            sub.rows.reserve(rows);
            let outputs = sub.target.predict(input, Context::ALONE)?;
            sub.relaxed.set(&self.columns.player.spec.actions, outputs, &mut self.rng.clone());
            sub.actor.predict(input, Context::ALONE)?;
            sub.actor.loss(|_, _, _| 0.0);
            sub.actor.backward(Context::ALONE)?;
        }
        Ok(())
    }

    /// Sets the weight of each row of a batch, and assigns it to the sub-policy that took its step.
    pub fn assign_rows(&mut self, batch: &Batch, lineups: &LineupLog) {
        self.ensemble.iter_mut().for_each(|sub| sub.rows.clear());
        self.weights.resize(batch.rows(), 0.0);
        for (turn, agent) in self.team.iter().enumerate() {
            let played = batch.played_by(agent.index).enumerate();
            for (row, played) in played.filter(|&(row, _)| agent_of(row, self.team.len()) == turn) {
                self.weights[row] = if played { batch.weights[row] } else { 0.0 };
            }
        }
        for (row, &serial) in batch.serials.iter().enumerate() {
            self.ensemble[lineups.playing(serial, self.place)].rows.push(row);
        }
    }

    /// Finds its next actions, from its own target actors and each agent's own observations.
    pub fn find_next_actions(&mut self, joint: JointBatch, cx: Context) -> Result<()> {
        let rows = self.weights.len();
        let len = rows * self.columns.actions.len();
        self.next_actions.resize(self.team.len() * len, 0.0);
        for (own, next_actions) in self.team.iter().zip(self.next_actions.chunks_exact_mut(len)) {
            for sub in self.ensemble.iter_mut().filter(|sub| !sub.rows.is_empty()) {
                joint.next_observations.pick(&sub.rows, &own.observations, &mut self.inputs);
                let outputs = sub.target.predict(Input::new(&self.inputs), cx)?;
                actions::greedy(&own.player.spec.actions, outputs, &mut self.actions);
                scatter(&self.actions, &sub.rows, (next_actions, rows), 0);
            }
        }
        Ok(())
    }

    /// Eq. 6: the critic minimises its squared error from y = rᵢ + γQ′ᵢ(x′, a′₁, …, a′ₙ).
    pub fn fit_critic(
        &mut self,
        joint: JointBatch,
        (windows, next_actions): (&[Window], Rows),
        cx: Context,
    ) -> Result<()> {
        let Self { columns, is_local, critic, inputs, actions, targets, .. } = self;
        let own_observations = is_local.then_some(&columns.observations);
        let own_actions = is_local.then_some(&columns.actions);
        let next_actions = if self.models.is_empty() {
            next_actions.view(own_actions, actions)
        } else {
            next_actions.copy_to(actions);
            self.models
                .iter()
                .for_each(|model| model.columns.place_actions(&model.actions, actions));
            &actions[..]
        };
        let next_observations = joint.next_observations.view(own_observations, inputs);
        critic
            .target
            .predict(Input::with_actions(next_observations, next_actions), cx)?
            .clone_into(targets);
        td_targets(windows, targets);

        let observations = joint.observations.view(own_observations, inputs);
        let regression =
            Regression::new(observations, joint.actions.view(own_actions, actions), targets);
        critic.fit(Regression { weights: &self.weights, ..regression }, cx)?;
        critic.update_target(cx);
        Ok(())
    }

    /// Eq. 5, and for an ensemble eq. 9: each actor follows the deterministic policy gradient of
    /// its critic, with the other agents' actions as they were taken.
    pub fn fit_actors(&mut self, joint: JointBatch, cx: Context) -> Result<()> {
        let Self { columns, is_local, critic, inputs, actions, weights, output_penalty, .. } = self;
        let (space, rows) = (&columns.player.spec.actions, weights.len());
        let own = if *is_local { 0..columns.actions.len() } else { columns.actions.clone() };
        match is_local {
            true => actions.resize(rows * own.len(), 0.0),
            false => joint.actions.copy_to(actions),
        }
        for sub in self.ensemble.iter_mut().filter(|sub| !sub.rows.is_empty()) {
            joint.observations.pick(&sub.rows, &columns.observations, inputs);
            sub.relaxed.set(space, sub.actor.forward(Input::new(inputs), cx)?, &mut self.rng);
            scatter(&sub.relaxed.actions, &sub.rows, (actions, rows), own.start);
        }

        let observations =
            joint.observations.view(is_local.then_some(&columns.observations), inputs);
        critic.evaluate(Input::with_actions(observations, actions), cx)?;
        let (values, value_slopes) =
            (critic.values(), Rows::new(&critic.action_slopes, actions.len() / rows));
        let penalty = 2.0 * *output_penalty / own.len() as f32;
        self.policy_loss = 0.0;
        for sub in self.ensemble.iter_mut().filter(|sub| !sub.rows.is_empty()) {
            let loss = sub.actor.loss(|at, outputs, slopes| {
                let row = sub.rows[at];
                if weights[row] == 0.0 {
                    return 0.0;
                }
                sub.relaxed.backward(space, at, value_slopes.row(row, &own), slopes);
                let legal = slopes.iter_mut().zip(outputs).filter(|(_, output)| output.is_finite());
                legal.for_each(|(slope, output)| *slope += penalty * output);
                -values[row]
            });
            self.policy_loss += loss * sub.rows.len() as f32 / rows as f32;
            sub.actor.step(cx)?;
            sub.target.follow(&sub.actor, cx.steps);
        }
        Ok(())
    }
}
