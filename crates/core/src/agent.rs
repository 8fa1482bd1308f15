use crate::status::Attendance;
use crate::{
    Archive, EnvSpec, Episode, Error, Experience, Goals, Learner, MaskCheck, Metrics, Observed,
    Result, State, Status, Step, Task, Update,
};

/// A learner for a simulator that owns its loop: call [`act`](Self::act),
/// [`observe`](Self::observe) and [`update`](Self::update) in turn. It needs no runner and no
/// threads.
pub struct Agent<L: Learner> {
    learner: L,
    actor: L::Actor,
    spec: EnvSpec,
    experience: Experience,
    episode: Episode,
    attendance: Attendance,
    masks: MaskCheck,
    /// What [`set_statuses`](Self::set_statuses) has reported for the current step.
    statuses: Vec<Status>,
    steps: u64,
    metrics: Metrics,
    action: Vec<f32>,
    mapped_action: Vec<f32>,
    awaits_outcome: bool,
}

impl<L: Learner> Agent<L> {
    /// Wraps a learner that was built for `task`, which must have one worker.
    pub fn new(learner: L, task: &Task) -> Result<Self> {
        if task.workers != 1 {
            return Err(Error::setting("workers", "must be 1 for an agent in your own loop"));
        }
        let action = vec![0.0; task.spec.actions.size()];
        Ok(Self {
            actor: learner.actor(0..1),
            experience: Experience::for_learner(&learner, &task.spec, 0..1),
            spec: task.spec.clone(),
            learner,
            episode: Episode::default(),
            attendance: Attendance::new(&task.spec, 1),
            masks: MaskCheck::new(&task.spec),
            statuses: Vec::new(),
            steps: 0,
            metrics: Metrics::default(),
            mapped_action: action.clone(),
            action,
            awaits_outcome: false,
        })
    }

    /// Lets an off-policy method use hindsight replay: see [`Env::goals`](crate::Env::goals).
    pub fn with_goals(mut self, goals: Goals) -> Self {
        self.experience.goals = Some(goals);
        self
    }

    /// An exploring action, in the environment's units.
    pub fn act(&mut self, observation: &[f32]) -> Result<&[f32]> {
        self.spec.observations.check_observation(observation).map_err(Error::Invalid)?;
        let plays = |agent| self.attendance.is_present(0, agent);
        self.masks.check(observation, plays).map_err(Error::Invalid)?;
        if self.experience.steps_missing() == 0 {
            return Err(Error::Invalid("call `update` between `observe` and `act`".into()));
        }
        let observed = Observed { observations: observation, starts: &[self.episode.steps == 0] };
        self.learner.act(&mut self.actor, observed, self.steps, &mut self.action)?;
        self.learner.record(&self.actor, &mut self.experience.extras());
        self.experience.begin_step(observed, &self.action)?;
        self.spec.actions.map_action(&self.action, &mut self.mapped_action);
        self.awaits_outcome = true;
        Ok(&self.mapped_action)
    }

    /// Records what the last action led to. At the end of an episode, `next_observation` is its
    /// last observation, not the first of the next. A time limit is `truncated`, not `terminated`.
    pub fn observe(&mut self, step: Step, next_observation: &[f32]) -> Result<()> {
        if self.spec.is_game() {
            return Err(Error::Invalid(
                "a game has a reward for each agent: call `observe_game`".into(),
            ));
        }
        self.check_turn()?;
        self.record(step, next_observation)
    }

    /// [`observe`](Self::observe) for a game: `rewards` has one for each agent, and replaces
    /// `step.reward`.
    pub fn observe_game(
        &mut self,
        step: Step,
        rewards: &[f32],
        next_observation: &[f32],
    ) -> Result<()> {
        self.check_turn()?;
        let reward = self.experience.set_rewards(0, rewards).map_err(Error::Invalid)?;
        self.record(Step { reward, ..step }, next_observation)
    }

    /// For a game whose agents leave or join by themselves: sets each agent's status. Call it
    /// before `observe_game` if that step has changed a status, and before an episode's first `act`
    /// if some are absent.
    pub fn set_statuses(&mut self, statuses: &[Status]) -> Result<()> {
        match self.awaits_outcome {
            true => statuses.clone_into(&mut self.statuses),
            false if self.episode.steps == 0 => {
                self.attendance.start_episode(0, statuses).map_err(Error::Invalid)?;
            }
            false => {
                return Err(Error::Invalid("call `set_statuses` before `observe_game`".into()));
            }
        }
        Ok(())
    }

    fn check_turn(&self) -> Result<()> {
        match self.awaits_outcome {
            true => Ok(()),
            false => Err(Error::Invalid("call `act` before `observe`".into())),
        }
    }

    fn record(&mut self, step: Step, next_observation: &[f32]) -> Result<()> {
        self.spec.observations.check_observation(next_observation).map_err(Error::Invalid)?;
        if !step.reward.is_finite() {
            return Err(Error::Invalid(format!("the reward is {}", step.reward)));
        }
        self.attendance.record(0, &self.statuses, &mut self.experience).map_err(Error::Invalid)?;
        self.statuses.clear();
        self.episode.add(step.reward);
        self.experience.finish_step(&[step], next_observation, &[self.episode]);
        if step.ends_episode() {
            self.episode = Episode::default();
            self.attendance.start_episode(0, &[]).map_err(Error::Invalid)?;
        }
        self.steps += 1;
        self.awaits_outcome = false;
        Ok(())
    }

    /// Learns if enough has been observed, and says how many updates that made.
    pub fn update(&mut self) -> Result<u64> {
        if self.experience.steps_missing() > 0 {
            return Ok(0);
        }
        let updates =
            Update::serial(self.steps, &mut self.metrics).run(&mut self.learner, &self.experience);
        self.experience.clear();
        updates
    }

    /// The policy as it stands.
    pub fn policy(&self) -> Result<L::Policy> {
        self.learner.policy()
    }

    /// What the learner has recorded.
    pub fn metrics(&mut self) -> &mut Metrics {
        &mut self.metrics
    }
}

/// Save between an `update` and the next `act`.
impl<L: Learner> State for Agent<L> {
    fn visit(&mut self, archive: &mut Archive) -> Result<()> {
        archive.field("learner", &mut self.learner)?;
        archive.field("actor", &mut self.actor)?;
        archive.field("experience", &mut self.experience)?;
        archive.field("episode", &mut self.episode)?;
        if self.spec.is_game() {
            archive.field("attendance", &mut self.attendance)?;
        }
        archive.field("steps", &mut self.steps)
    }
}
