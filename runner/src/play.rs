use swingup_core::{BatchEnv, Experience, Result, Rng, Stream, VecEnv};
use swingup_nn::Policy;

/// A policy that acts and does not learn, to be scored or filmed.
pub(crate) struct Play<'a> {
    pub env: &'a mut VecEnv,
    pub policy: &'a mut Policy,
    /// The last step, with a row for each copy.
    pub experience: Experience,
    actions: Vec<f32>,
    /// Without it, actions are greedy.
    action_rng: Option<Rng>,
    ensemble_rng: Rng,
}

impl<'a> Play<'a> {
    pub(crate) fn new(
        env: &'a mut VecEnv,
        policy: &'a mut Policy,
        stream: Stream,
        sample: bool,
    ) -> Result<Self> {
        policy.check_fits(env.spec())?;
        Ok(Self {
            experience: Experience::new(env.spec(), 0..env.copies(), 1),
            actions: vec![0.0; env.copies() * env.spec().actions.size()],
            action_rng: (sample || policy.is_baseline()).then(|| stream.named("actions").rng()),
            ensemble_rng: stream.named("ensembles").rng(),
            env,
            policy,
        })
    }

    /// Steps every copy, and shows `watch` each one whose episode has ended, before it is reset.
    pub(crate) fn step(&mut self, watch: impl FnMut(&dyn BatchEnv, usize)) -> Result<()> {
        let observed = self.env.observed();
        self.policy.start_episodes(observed.starts, &mut self.ensemble_rng);
        self.policy.decide(observed.observations, self.action_rng.as_mut(), &mut self.actions)?;
        self.experience.clear();
        self.env.step_watched(&self.actions, &mut self.experience, watch)
    }
}
