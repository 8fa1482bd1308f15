use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use swingup_core::settings::Allowed;
use swingup_core::{Archive, Executor, Result, State, settings, state};
use swingup_nn::{Input, Mode, Network, Weights};

use crate::{Model, Returns};

settings! {
    /// How a target network is updated from the online network.
    pub struct TargetSettings {
        /// Polyak averaging rate τ; 1 is a hard copy.
        tau: f32 = 0.005 => Allowed::SHARE,
        /// The environment steps between those updates; 0 is after every gradient step.
        every: u64 = 0 => Allowed::STEPS,
    }
}

#[derive(Clone)]
struct Shared {
    weights: Weights,
    /// How many periods of `every` steps had passed at the last update.
    periods: u64,
}

state!(Shared: weights, periods);

fn read(shared: &RwLock<Shared>) -> RwLockReadGuard<'_, Shared> {
    shared.read().unwrap_or_else(PoisonError::into_inner)
}

fn write(shared: &RwLock<Shared>) -> RwLockWriteGuard<'_, Shared> {
    shared.write().unwrap_or_else(PoisonError::into_inner)
}

/// A target network: a slowly changing copy of a model, to compute TD targets with.
pub struct Target {
    settings: TargetSettings,
    network: Box<dyn Network>,
    shared: Arc<RwLock<Shared>>,
}

impl Target {
    /// A copy of `model` as it stands.
    pub fn new(model: &Model, settings: &TargetSettings) -> Self {
        let shared = Shared { weights: model.mean_weights().clone(), periods: 0 };
        Self {
            settings: settings.clone(),
            network: model.network.clone(),
            shared: Arc::new(RwLock::new(shared)),
        }
    }

    /// A target for another thread of an asynchronous learner, which shares these weights.
    pub fn replica(&self) -> Self {
        let (settings, network) = (self.settings.clone(), self.network.clone());
        Self { settings, network, shared: self.shared.clone() }
    }

    /// The outputs of a batch.
    pub fn predict<'a>(
        &mut self,
        input: Input,
        executor: impl Into<Executor<'a>>,
    ) -> Result<&[f32]> {
        let shared = read(&self.shared);
        self.network.forward(&shared.weights, input, Mode::Predict, executor.into())
    }

    /// The outputs of the last pass.
    pub fn outputs(&self) -> &[f32] {
        self.network.outputs()
    }

    /// The distribution behind one of those, counted through all rows.
    #[inline]
    pub fn returns(&self, output: usize) -> Returns<'_> {
        Returns::of(&*self.network, output)
    }

    /// Moves toward `model` if that is due after `steps` environment steps. Where several
    /// periods have passed at once, as with many workers, it moves as far as all of them would.
    pub fn follow(&mut self, model: &Model, steps: u64) {
        let TargetSettings { tau, every } = self.settings;
        let periods = steps.checked_div(every);
        let is_due = |shared: &Shared| periods.is_none_or(|periods| periods > shared.periods);
        // Looking first spares the other threads a wait for the write lock.
        if !is_due(&read(&self.shared)) {
            return;
        }
        let mut shared = write(&self.shared);
        if is_due(&shared) {
            let passed = periods.map_or(1, |periods| periods - shared.periods);
            let tau = if passed == 1 { tau } else { 1.0 - (1.0 - tau).powf(passed as f32) };
            shared.weights.blend(1.0 - tau, tau, model.mean_weights());
            shared.periods = periods.unwrap_or(0);
        }
    }

    /// See [`Model::rescale_outputs`].
    pub fn rescale_outputs(&mut self, outputs: usize, factor: f32) {
        write(&self.shared).weights.rescale_outputs(outputs, factor);
    }

    /// Becomes a copy of `model` again, and so do its replicas.
    pub fn reset(&mut self, model: &Model) {
        write(&self.shared).weights.copy_from_slice(model.mean_weights());
    }
}

/// A clone has weights of its own; see [`replica`](Target::replica) for one that shares them.
impl Clone for Target {
    fn clone(&self) -> Self {
        let own = read(&self.shared).clone();
        Self { shared: Arc::new(RwLock::new(own)), ..self.replica() }
    }
}

impl State for Target {
    fn visit(&mut self, archive: &mut Archive) -> Result<()> {
        if archive.is_snapshot() {
            return Ok(());
        }
        write(&self.shared).visit(archive)
    }
}

#[cfg(test)]
mod tests {
    use swingup_core::{EnvSpec, Space, Task};

    use super::*;
    use crate::ModelBuilder;

    #[test]
    fn polyak_averaging_keeps_its_pace_whatever_the_workers() -> Result<()> {
        let (observations, actions) = (Space::unbounded(1), Space::discrete(1));
        let spec = EnvSpec { observations, actions, max_steps: None };
        let (task, (network, optimizer)) = (Task { spec, workers: 1, seed: 1 }, Default::default());
        let mut model = ModelBuilder::new(&task, &network, &optimizer).build("q", 0.1.into())?;
        for workers in [1, 64] {
            model.set_output_biases(0, &[0.0]);
            let mut target = Target::new(&model, &TargetSettings { tau: 0.005, every: 2 });
            model.set_output_biases(0, &[1.0]);
            (workers..=640)
                .step_by(workers as usize)
                .for_each(|steps| target.follow(&model, steps));
            let moved = target.predict(Input::new(&[0.0]), Executor::SERIAL)?[0];
            assert!((moved - (1.0 - 0.995f32.powi(320))).abs() < 1e-4, "{moved} with {workers}");
        }
        Ok(())
    }
}
