use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, TryLockError};

use swingup_core::settings::Allowed;
use swingup_core::{Archive, Executor, Result, State, choices, settings};

use crate::kernels::{Buffer, Moments, Rule, padded};
use crate::{Weights, kernels};

choices! {
    /// The rule that turns a gradient into a step.
    pub enum OptimizerKind {
        /// Adam (Kingma and Ba 2015).
        Adam,
        /// RMSProp (Tieleman and Hinton 2012).
        Rmsprop,
        /// Plain stochastic gradient descent.
        Sgd,
    }
}

settings! {
    /// How gradients become steps. Each network has an optimiser of its own.
    pub struct OptimizerSettings {
        /// "adam", "rmsprop" or "sgd".
        kind: OptimizerKind = OptimizerKind::Adam,
        /// Shrink a network's gradient to at most this length; 0 never does.
        max_gradient_norm: f32 = 0.0 => Allowed::NOT_NEGATIVE,
        /// The decay of Adam's mean gradient.
        beta1: f32 = 0.9 => Allowed::between(0.0, 0.999_999),
        /// The decay of Adam's mean squared gradient.
        beta2: f32 = 0.999 => Allowed::between(0.0, 0.999_999),
        /// The decay of RMSProp's mean squared gradient.
        rmsprop_decay: f32 = 0.99 => Allowed::between(0.0, 0.999_999),
        /// Added to the root of the mean squared gradient.
        epsilon: f32 = 1e-8 => Allowed::POSITIVE,
    }
}

impl OptimizerSettings {
    /// The defaults, with gradients clipped to `norm`.
    pub fn clipped(norm: f32) -> Self {
        Self { max_gradient_norm: norm, ..Self::default() }
    }
}

/// The fewest parameters in a shard: a few microseconds of work.
const SHARD: usize = 8192;

/// The state for one stretch of the parameters: its first moment, its second moment and the
/// global weights, each empty unless needed. Aligned so that two locks never share a cache line.
#[repr(align(128))]
struct Shard(Mutex<[Buffer; 3]>);

impl Shard {
    fn lock(&self) -> MutexGuard<'_, [Buffer; 3]> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

struct Shared {
    shards: Vec<Shard>,
    shard_len: usize,
    steps: AtomicU64,
}

/// SGD, RMSProp or Adam, with gradient clipping.
///
/// Clones share their state. An asynchronous optimiser also holds the global weights: each thread
/// applies its gradient to them shard by shard, under that shard's lock, and refreshes its own
/// snapshot in the same pass. So threads overlap, and there is no data race.
#[derive(Clone)]
pub struct Optimizer {
    settings: OptimizerSettings,
    shared: Arc<Shared>,
    asynchronous: bool,
    /// The steps that had been made when this clone's snapshot was taken.
    snapshot: u64,
    staleness: u64,
    template: Arc<crate::architecture::Layout>,
}

impl Optimizer {
    /// An optimiser for `weights`.
    pub fn new(settings: &OptimizerSettings, weights: &Weights, asynchronous: bool) -> Self {
        let shard_len = padded(weights.len().div_ceil((weights.len() / SHARD).clamp(1, 64)));
        let needed = [
            settings.kind == OptimizerKind::Adam,
            settings.kind != OptimizerKind::Sgd,
            asynchronous,
        ];
        let shard = |part: &[f32]| {
            Shard(Mutex::new(needed.map(|needed| Buffer::zeros(part.len() * usize::from(needed)))))
        };
        let shards = weights.chunks(shard_len).map(shard).collect();
        let optimizer = Self {
            settings: settings.clone(),
            shared: Arc::new(Shared { shards, shard_len, steps: AtomicU64::new(0) }),
            asynchronous,
            snapshot: 0,
            staleness: 0,
            template: weights.layout.clone(),
        };
        optimizer.publish(weights);
        optimizer
    }

    /// Takes one step down `gradient`.
    pub fn step(
        &mut self,
        weights: &mut Weights,
        gradient: &Weights,
        rate: f32,
        executor: Executor,
    ) {
        let before = self.shared.steps.fetch_add(1, Relaxed);
        (self.staleness, self.snapshot) = (before - self.snapshot, before + 1);
        let rule = self.rule(gradient, rate, before + 1);
        self.shared.step(rule, &self.shared.shards, weights, gradient, executor);
    }

    /// How many steps of others came between the snapshot and the last step of this clone.
    pub fn staleness(&self) -> u64 {
        self.staleness
    }

    /// Copies the global weights into a snapshot.
    pub fn refresh(&mut self, weights: &mut Weights) {
        self.snapshot = self.shared.steps.load(Relaxed);
        if self.asynchronous {
            self.shared.read(2, weights);
        }
    }

    /// Makes `weights` the global ones.
    pub fn publish(&self, weights: &Weights) {
        if self.asynchronous {
            self.shared.write(2, weights);
        }
    }

    fn rule(&self, gradient: &Weights, rate: f32, step: u64) -> Rule {
        let OptimizerSettings { kind, max_gradient_norm, beta1, beta2, rmsprop_decay, epsilon } =
            self.settings;
        let norm = if max_gradient_norm > 0.0 { gradient.dot(gradient).sqrt() } else { 0.0 };
        let shrink = if norm > max_gradient_norm { max_gradient_norm / norm } else { 1.0 };
        let rule = Rule { kind, rate, shrink, beta1, beta2: rmsprop_decay, epsilon };
        if kind != OptimizerKind::Adam {
            return rule;
        }
        // Both corrections for the moments' start at zero fold into the rate and epsilon.
        let warmed = |beta: f32| 1.0 - f64::from(beta).powf(step as f64);
        let (first, second) = (warmed(beta1) as f32, warmed(beta2).sqrt() as f32);
        Rule { rate: rate * second / first, epsilon: epsilon * second, beta2, ..rule }
    }
}

impl Shared {
    fn step(
        &self,
        rule: Rule,
        shards: &[Shard],
        weights: &mut [f32],
        gradient: &[f32],
        executor: Executor,
    ) {
        if executor.threads() > 1 && shards.len() >= 4 {
            let (left, right) = shards.split_at(shards.len() / 2);
            let (weights, more_weights) = weights.split_at_mut(left.len() * self.shard_len);
            executor.both(
                |half| self.step(rule, left, weights, gradient, half),
                |half| {
                    self.step(
                        rule,
                        right,
                        more_weights,
                        &gradient[left.len() * self.shard_len..],
                        half,
                    )
                },
            );
            return;
        }
        // A shard that another thread holds is left for later, and waited for only if all are.
        let mut pending = u64::MAX >> (64 - shards.len());
        let mut wait = false;
        while pending != 0 {
            let before = pending;
            for (index, weights) in weights.chunks_mut(self.shard_len).enumerate() {
                if pending & 1 << index == 0 {
                    continue;
                }
                let mut state = match shards[index].0.try_lock() {
                    Ok(state) => state,
                    Err(TryLockError::WouldBlock) if !wait => continue,
                    Err(_) => shards[index].lock(),
                };
                let [first, second, global] = &mut *state;
                kernels().step(
                    rule,
                    weights,
                    &gradient[index * self.shard_len..],
                    Moments { first, second, global },
                );
                pending &= !(1 << index);
            }
            wait = pending == before;
        }
    }

    fn read(&self, part: usize, into: &mut [f32]) {
        let pairs = self.shards.iter().zip(into.chunks_mut(self.shard_len));
        pairs.for_each(|(shard, into)| into.copy_from_slice(&shard.lock()[part]));
    }

    fn write(&self, part: usize, from: &[f32]) {
        let pairs = self.shards.iter().zip(from.chunks(self.shard_len));
        pairs.for_each(|(shard, from)| shard.lock()[part].copy_from_slice(from));
    }
}

/// The global weights are not part of it: save a refreshed snapshot, and publish the loaded one.
impl State for Optimizer {
    fn visit(&mut self, archive: &mut Archive) -> Result<()> {
        let mut steps = self.shared.steps.load(Relaxed);
        archive.field("steps", &mut steps)?;
        self.shared.steps.store(steps, Relaxed);
        self.snapshot = steps;
        let mut moment = Weights::zeros(&self.template.architecture)?;
        for (part, name) in ["first_moment", "second_moment"].into_iter().enumerate() {
            if !self.shared.shards[0].lock()[part].is_empty() {
                self.shared.read(part, &mut moment);
                archive.field(name, &mut moment)?;
                self.shared.write(part, &moment);
            }
        }
        Ok(())
    }
}
