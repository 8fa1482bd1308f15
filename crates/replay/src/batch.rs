use swingup_core::{Column, Experience, Scaler, Status, Table, Window};

use crate::hindsight::{NewGoal, Relabelled};

/// A minibatch of transitions: observations are encoded and rewards scaled. Its buffers are reused
/// from one batch to the next.
#[derive(Clone, Debug, Default)]
pub struct Batch {
    /// The observation of each row.
    pub observations: Vec<f32>,
    /// The action that was taken.
    pub actions: Vec<f32>,
    /// The n-step reward and discount that begin there. In a game, these are the first agent's for
    /// every row, then the second's, and so on.
    pub windows: Vec<Window>,
    /// The observation after each window. It means nothing where the discount is 0.
    pub next_observations: Vec<f32>,
    /// The importance-sampling weight of each row's loss: 1 without prioritised replay. In
    /// sequences it is 0 for the rows that only warm up a recurrent state.
    pub weights: Vec<f32>,
    /// For the learner to fill with each row's TD error. It is empty without prioritised replay.
    pub errors: Vec<f32>,
    /// What the rewards were multiplied by.
    pub reward_scale: f32,
    /// The other columns of each row's step: a game's statuses, and the actor's extras.
    pub extras: Table,
    /// If the actor records [`Column::LOG_PROBS`]: the discounted sum of `-log_prob` over the later
    /// steps of each window, which is the entropy that a soft return earns inside it. Else empty.
    pub window_entropies: Vec<f32>,
    /// For each row that came from a replay buffer, the number of steps that were stored before it.
    pub serials: Vec<u64>,
    /// The slots of each window's first and last step.
    pub(crate) slots: Vec<usize>,
    pub(crate) last_slots: Vec<usize>,
    /// In sequences, for each observation and for each next observation, how many rows back the
    /// one before it is, or 0 if it is the first. Otherwise they are empty.
    pub parents: Vec<u32>,
    /// See [`parents`](Self::parents).
    pub next_parents: Vec<u32>,
    /// In sequences, whether each row is part of a [lead-in](crate::sequences).
    pub(crate) is_lead_in: Vec<bool>,
    /// With hindsight replay, the goal that each row has been given, if any.
    pub(crate) new_goals: Vec<Option<NewGoal>>,
    pub(crate) relabelled: Relabelled,
    /// The observations and the next observations, as they are kept and with their images.
    pub(crate) raw: [[Vec<f32>; 2]; 2],
}

impl Batch {
    pub(crate) fn with_extras(extras: Table) -> Self {
        Self { extras, ..Self::default() }
    }

    /// The number of steps.
    pub fn rows(&self) -> usize {
        self.weights.len()
    }

    /// Whether a row is learned from, and does not only warm up a recurrent state.
    #[inline]
    pub fn is_learned(&self, row: usize) -> bool {
        self.parents.is_empty() || self.weights[row] > 0.0
    }

    /// Whether hindsight replay has given a row another goal.
    #[inline]
    pub(crate) fn has_new_goal(&self, row: usize) -> bool {
        self.new_goals.get(row).is_some_and(Option::is_some)
    }

    /// The most steps in a row's window, which stops at the step that achieved a new goal.
    #[inline]
    pub(crate) fn window_limit(&self, row: usize, n_steps: usize) -> usize {
        match self.new_goals.get(row) {
            Some(Some(goal)) => n_steps.min(goal.steps_ahead + 1),
            _ => n_steps,
        }
    }

    /// For each row, whether an agent of a game took part in its step. Learn nothing from the rest.
    pub fn played_by(&self, agent: usize) -> impl Iterator<Item = bool> {
        let statuses = self.extras.find(Column::STATUSES);
        (0..self.rows()).map(move |row| {
            statuses
                .is_none_or(|at| Status::decode(self.extras.row(at, row)[agent]) != Status::Absent)
        })
    }

    /// Fills it with the steps of a rollout, one row each.
    pub(crate) fn set_rollout(&mut self, experience: &Experience, scaler: &Scaler) {
        self.clear(scaler);
        scaler.encoder().encode(experience.observations(), &mut self.observations);
        scaler.encoder().encode(experience.next_observations(), &mut self.next_observations);
        experience.actions().clone_into(&mut self.actions);
        for agent in 0..experience.player_rewards(0).len() {
            self.windows.extend((0..experience.rows()).map(|row| {
                let reward = scaler.scale_reward(experience.player_rewards(row)[agent]);
                let bootstraps =
                    experience.status(row, agent).bootstraps(experience.bootstraps(row));
                Window::EMPTY.then(reward, scaler.gamma(), bootstraps)
            }));
        }
        self.weights.resize(experience.rows(), 1.0);
        self.slots.extend(0..experience.rows());
        self.extras.gather(experience.table(), &self.slots);
    }

    pub(crate) fn clear(&mut self, scaler: &Scaler) {
        self.windows.clear();
        self.weights.clear();
        self.errors.clear();
        self.window_entropies.clear();
        self.serials.clear();
        self.slots.clear();
        self.last_slots.clear();
        self.parents.clear();
        self.next_parents.clear();
        self.is_lead_in.clear();
        self.new_goals.clear();
        self.reward_scale = scaler.reward_scale();
    }
}
