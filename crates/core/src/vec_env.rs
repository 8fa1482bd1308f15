mod remote;

use crate::status::Attendance;
use crate::{
    Archive, BatchEnv, CopyError, EnvSpec, Episode, Error, Experience, Goals, Learner, MaskCheck,
    Observed, Result, Rng, Scene, State, Step, Stream, limits,
};

/// A vectorised environment. It alone handles time limits, automatic resets, the true last
/// observation, action bounds, checks for NaN and raw episode returns.
pub struct VecEnv {
    env: Box<dyn BatchEnv>,
    spec: EnvSpec,
    first_worker: usize,
    rngs: Vec<Rng>,
    observations: Vec<f32>,
    starts: Vec<bool>,
    episodes: Vec<Episode>,
    attendance: Attendance,
    masks: MaskCheck,
    goals: Option<Goals>,
    steps_taken: u64,
    mapped_actions: Vec<f32>,
    outcomes: Vec<Step>,
    awaited: Option<remote::Request>,
}

impl VecEnv {
    /// Starts an episode in every copy. Copy `i` belongs to worker `first_worker + i` and draws
    /// from that worker's part of `stream`, however workers are batched. `max_steps` replaces the
    /// environment's own time limit.
    pub fn new(
        env: Box<dyn BatchEnv>,
        first_worker: usize,
        stream: Stream,
        max_steps: Option<u32>,
    ) -> Result<Self> {
        let (mut spec, copies) = (env.spec(), env.copies());
        spec.check()?;
        spec.max_steps = max_steps.or(spec.max_steps);
        let mut batch = Self {
            env,
            first_worker,
            rngs: stream.rngs(first_worker..first_worker + copies),
            observations: vec![0.0; copies * spec.observations.size()],
            starts: vec![true; copies],
            episodes: vec![Episode::default(); copies],
            attendance: Attendance::new(&spec, copies),
            masks: MaskCheck::new(&spec),
            goals: None,
            steps_taken: 0,
            mapped_actions: vec![0.0; copies * spec.actions.size()],
            outcomes: vec![Step::default(); copies],
            awaited: None,
            spec,
        };
        batch.start_episodes()?;
        batch.goals = batch.env.goals();
        Ok(batch)
    }

    /// Starts again as if it were new, with other random streams.
    pub fn restart(&mut self, stream: Stream) -> Result<()> {
        self.rngs = stream.rngs(self.first_worker..self.first_worker + self.copies());
        self.steps_taken = 0;
        self.outcomes.fill(Step::default());
        self.starts.fill(true);
        self.start_episodes()
    }

    /// The spaces, and the time limit in force.
    pub fn spec(&self) -> &EnvSpec {
        &self.spec
    }

    /// The number of copies.
    pub fn copies(&self) -> usize {
        self.starts.len()
    }

    /// What the agent must act on next.
    pub fn observed(&self) -> Observed<'_> {
        Observed { observations: &self.observations, starts: &self.starts }
    }

    /// A picture of one copy, if the environment can draw.
    pub fn draw(&self, copy: usize) -> Option<Scene> {
        self.env.draw(copy)
    }

    /// The environment itself.
    pub fn batch(&self) -> &dyn BatchEnv {
        &*self.env
    }

    /// Steps every copy with the agent's `actions` (see [`Space::map_action`]), adds the step to
    /// `experience`, and resets the copies whose episode is over.
    ///
    /// [`Space::map_action`]: crate::Space::map_action
    pub fn step(&mut self, actions: &[f32], experience: &mut Experience) -> Result<()> {
        self.step_watched(actions, experience, |_, _| ())
    }

    /// Lets `learner` act through `actor`, `steps` into the run, and then takes that
    /// [step](Self::step). `actions` is a buffer for an action of each copy.
    #[inline]
    pub fn explore<L: Learner>(
        &mut self,
        (learner, actor): (&L, &mut L::Actor),
        steps: u64,
        actions: &mut [f32],
        experience: &mut Experience,
    ) -> Result<()> {
        learner.act(actor, self.observed(), steps, actions)?;
        learner.record(actor, &mut experience.extras());
        self.step(actions, experience).map_err(|error| error.at_step(steps))
    }

    /// Takes a [step](Self::step), and shows `watch` each copy whose episode has ended, before it
    /// is reset.
    pub fn step_watched(
        &mut self,
        actions: &[f32],
        experience: &mut Experience,
        watch: impl FnMut(&dyn BatchEnv, usize),
    ) -> Result<()> {
        self.begin_step(actions, experience)?;
        if self.take_step(experience, watch)? {
            self.start_episodes()?;
        }
        self.mark_unplayed_starts();
        Ok(())
    }

    #[inline]
    fn begin_step(&mut self, actions: &[f32], experience: &mut Experience) -> Result<()> {
        experience.begin_step(self.observed(), actions)?;
        experience.adopt_goals(&self.goals);
        let width = self.spec.actions.size();
        for copy in 0..self.copies() {
            let mapped = &mut self.mapped_actions[copy * width..][..width];
            self.spec.actions.map_action(&actions[copy * width..][..width], mapped);
        }
        self.steps_taken += 1;
        Ok(())
    }

    /// Says whether any copy must now be reset.
    #[inline]
    fn take_step(
        &mut self,
        experience: &mut Experience,
        mut watch: impl FnMut(&dyn BatchEnv, usize),
    ) -> Result<bool> {
        self.env
            .step(&self.mapped_actions, &mut self.rngs, &mut self.observations, &mut self.outcomes)
            .map_err(|error| self.failure(error))?;
        if self.spec.is_game() {
            self.record_agents(experience)?;
        }
        self.check_outputs()?;

        for (copy, (outcome, episode)) in
            self.outcomes.iter_mut().zip(&mut self.episodes).enumerate()
        {
            episode.add(outcome.reward);
            outcome.truncated |= self.spec.max_steps.is_some_and(|max| episode.steps >= max.into());
            if outcome.ends_episode() {
                episode.total_reward =
                    self.env.episode_return(copy).unwrap_or(episode.total_reward);
            }
        }
        let unplayed = self.env.unplayed();
        for &copy in unplayed {
            (self.episodes[copy], self.outcomes[copy]) = Default::default();
        }
        experience.finish_step(&self.outcomes, &self.observations, &self.episodes);
        unplayed.iter().for_each(|&copy| experience.discard_last_step(copy));

        for (start, outcome) in self.starts.iter_mut().zip(&self.outcomes) {
            *start = outcome.ends_episode();
        }
        if !self.starts.contains(&true) {
            return Ok(false);
        }
        (0..self.copies())
            .filter(|&copy| self.starts[copy])
            .for_each(|copy| watch(&*self.env, copy));
        Ok(true)
    }

    /// A step that was not played has started an episode by itself.
    #[inline]
    fn mark_unplayed_starts(&mut self) {
        self.env.unplayed().iter().for_each(|&copy| self.starts[copy] = true);
    }

    /// Keeps the reward and the status of each agent of a game.
    fn record_agents(&mut self, experience: &mut Experience) -> Result<()> {
        for copy in 0..self.copies() {
            let recorded = match self.env.unplayed().contains(&copy) {
                true => self.attendance.start_episode(copy, self.env.statuses(copy)),
                false => self.attendance.record(copy, self.env.statuses(copy), experience),
            };
            let mean = recorded.and_then(|()| experience.set_rewards(copy, self.env.rewards(copy)));
            self.outcomes[copy].reward = mean.map_err(|cause| self.refusal(copy, cause))?;
        }
        Ok(())
    }

    fn start_episodes(&mut self) -> Result<()> {
        self.env
            .reset(&self.starts, &mut self.rngs, &mut self.observations)
            .map_err(|error| self.failure(error))?;
        for copy in (0..self.copies()).filter(|&copy| self.starts[copy]) {
            (self.episodes[copy], self.outcomes[copy]) = Default::default();
            if self.spec.is_game() {
                let started = self.attendance.start_episode(copy, self.env.statuses(copy));
                started.map_err(|cause| self.refusal(copy, cause))?;
            }
        }
        self.check_outputs()
    }

    fn check_outputs(&self) -> Result<()> {
        let width = self.spec.observations.size();
        for (copy, outcome) in self.outcomes.iter().enumerate() {
            let fail = |cause| self.refusal(copy, cause);
            let observation = &self.observations[copy * width..][..width];
            self.spec.observations.check_observation(observation).map_err(fail)?;
            let plays = |agent| !outcome.terminated && self.attendance.is_present(copy, agent);
            self.masks.check(observation, plays).map_err(fail)?;
            let mover = self.spec.mover(observation).filter(|&agent| !plays(agent));
            if let Some(agent) = mover.filter(|_| !outcome.ends_episode()) {
                return Err(fail(format!("it is the turn of agent {agent}, who is not playing")));
            }
            if !outcome.reward.is_finite() {
                return Err(fail(format!("the reward is {}", outcome.reward)));
            }
        }
        Ok(())
    }

    fn refusal(&self, copy: usize, cause: String) -> Error {
        self.failure(CopyError { copy, cause: cause.into() })
    }

    fn failure(&self, CopyError { copy, cause }: CopyError) -> Error {
        Error::Env { worker: self.first_worker + copy, step: self.steps_taken, cause }
    }
}

impl State for VecEnv {
    fn visit(&mut self, archive: &mut Archive) -> Result<()> {
        archive.field("rngs", &mut self.rngs)?;
        archive.field("observations", &mut self.observations)?;
        archive.field("starts", &mut self.starts)?;
        archive.field("episodes", &mut self.episodes)?;
        if self.spec.is_game() {
            archive.field("attendance", &mut self.attendance)?;
        }
        archive.field("steps_taken", &mut self.steps_taken)?;
        archive.require(self.steps_taken <= limits::COUNTER && self.check_outputs().is_ok())?;
        let kept = archive.within("env", |archive| self.env.visit(archive))?;
        if archive.is_loading() && !kept {
            if self.first_worker == 0 {
                tracing::warn!("the environment cannot save its state, so its episodes restart");
            }
            self.starts.fill(true);
            self.start_episodes()?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Copies, Env, EnvResult, Space};

    struct NanReward;

    impl Env for NanReward {
        fn spec(&self) -> EnvSpec {
            let (observations, actions) = (Space::discrete(1), Space::discrete(1));
            EnvSpec { observations, actions, max_steps: None }
        }

        fn reset(&mut self, _: &mut Rng, _: &mut [f32]) -> EnvResult<()> {
            Ok(())
        }

        fn step(&mut self, _: &[f32], _: &mut Rng, _: &mut [f32]) -> EnvResult<Step> {
            Ok(Step::new(f32::NAN, false))
        }
    }

    #[test]
    fn a_restart_forgets_a_failed_step() {
        let (batch, stream) = (Box::new(Copies::new(1, || NanReward)), Stream::new(1));
        let mut env = VecEnv::new(batch, 0, stream, None).unwrap();
        let mut experience = Experience::new(env.spec(), 0..1, 1);
        assert!(env.step(&[0.0], &mut experience).is_err());
        env.restart(stream).unwrap();
    }
}
