use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, TryLockError};

use swingup_core::settings::Allowed;
use swingup_core::{Archive, Executor, Result, State, choices, settings};

use crate::kernels::{Buffer, Moments, Rule};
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

/// The fewest parameters in a shard: about a microsecond of work, on data that fits in L1.
const SHARD: usize = 4096;

/// One stretch of the parameters. Aligned so that two locks never share a cache line.
#[repr(align(128))]
struct Shard {
    span: Range<usize>,
    /// Its first moment, its second moment and the global weights, each empty unless needed.
    state: Mutex<[Buffer; 3]>,
}

impl Shard {
    fn lock(&self) -> MutexGuard<'_, [Buffer; 3]> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

struct Shared {
    shards: Vec<Shard>,
    steps: AtomicU64,
}

/// Writes the gradient of a span of the parameters.
pub(crate) type Pieces<'a> = &'a (dyn Fn(Range<usize>, &mut [f32]) + Sync);

enum Gradient<'a> {
    Whole(&'a [f32]),
    /// With room for the largest piece.
    Pieces(Pieces<'a>, &'a mut [f32]),
}

impl Gradient<'_> {
    fn of(&mut self, span: Range<usize>) -> &[f32] {
        match self {
            Self::Whole(whole) => &whole[span],
            Self::Pieces(write, scratch) => {
                write(span.clone(), &mut scratch[..span.len()]);
                scratch
            }
        }
    }

    /// One for each of two threads, the first of which has `len` parameters.
    fn split_at(self, len: usize) -> (Self, Self) {
        match self {
            Self::Whole(whole) => (Self::Whole(whole), Self::Whole(whole)),
            Self::Pieces(write, scratch) => {
                let (first, second) = scratch.split_at_mut(len);
                (Self::Pieces(write, first), Self::Pieces(write, second))
            }
        }
    }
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
        let needed = [
            settings.kind == OptimizerKind::Adam,
            settings.kind != OptimizerKind::Sgd,
            asynchronous,
        ];
        let shard = |span: Range<usize>| {
            let state = needed.map(|needed| Buffer::zeros(span.len() * usize::from(needed)));
            Shard { span, state: Mutex::new(state) }
        };
        let shards = weights
            .layout
            .spans(SHARD.max(weights.len().div_ceil(64)))
            .into_iter()
            .map(shard)
            .collect();
        let optimizer = Self {
            settings: settings.clone(),
            shared: Arc::new(Shared { shards, steps: AtomicU64::new(0) }),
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
        let limit = self.settings.max_gradient_norm;
        let norm = if self.clips() { gradient.dot(gradient).sqrt() } else { 0.0 };
        let rule = self.next_rule(rate, if norm > limit { limit / norm } else { 1.0 });
        step(rule, &self.shared.shards, weights, Gradient::Whole(gradient), executor);
    }

    /// Whether it needs the whole gradient before it can begin.
    pub(crate) fn clips(&self) -> bool {
        self.settings.max_gradient_norm > 0.0
    }

    /// Takes one step down a gradient that is computed in `scratch`, a shard at a time, and so
    /// never leaves the nearest cache.
    pub(crate) fn step_in_pieces(
        &mut self,
        weights: &mut Weights,
        pieces: Pieces,
        scratch: &mut Weights,
        rate: f32,
        executor: Executor,
    ) {
        step(
            self.next_rule(rate, 1.0),
            &self.shared.shards,
            weights,
            Gradient::Pieces(pieces, scratch),
            executor,
        );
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

    fn next_rule(&mut self, rate: f32, shrink: f32) -> Rule {
        let step = self.shared.steps.fetch_add(1, Relaxed) + 1;
        (self.staleness, self.snapshot) = (step - 1 - self.snapshot, step);
        let OptimizerSettings { kind, beta1, beta2, rmsprop_decay, epsilon, .. } = self.settings;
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

/// Steps some consecutive shards, at the first of which `weights` begin.
fn step(
    rule: Rule,
    shards: &[Shard],
    weights: &mut [f32],
    mut gradient: Gradient,
    executor: Executor,
) {
    let start = shards[0].span.start;
    if executor.threads() > 1 && shards.len() >= 8 {
        let (left, right) = shards.split_at(shards.len() / 2);
        let (weights, more_weights) = weights.split_at_mut(right[0].span.start - start);
        let (gradient, more_gradient) = gradient.split_at(weights.len());
        executor.both(
            |half| step(rule, left, weights, gradient, half),
            |half| step(rule, right, more_weights, more_gradient, half),
        );
        return;
    }
    // A shard that another thread holds is left for later, and waited for only if all are.
    let mut pending = u64::MAX >> (64 - shards.len());
    let mut wait = false;
    while pending != 0 {
        let before = pending;
        for (index, shard) in
            shards.iter().enumerate().filter(|(index, _)| before & 1 << index != 0)
        {
            let mut state = match shard.state.try_lock() {
                Ok(state) => state,
                Err(TryLockError::WouldBlock) if !wait => continue,
                Err(_) => shard.lock(),
            };
            let (first, len) = (shard.span.start - start, shard.span.len());
            let gradient = gradient.of(shard.span.clone());
            let (weights, [first, second, global]) = (&mut weights[first..][..len], &mut *state);
            kernels().step(rule, weights, gradient, Moments { first, second, global });
            pending &= !(1 << index);
        }
        wait = pending == before;
    }
}

impl Shared {
    fn read(&self, part: usize, into: &mut [f32]) {
        self.shards
            .iter()
            .for_each(|shard| into[shard.span.clone()].copy_from_slice(&shard.lock()[part]));
    }

    fn write(&self, part: usize, from: &[f32]) {
        self.shards
            .iter()
            .for_each(|shard| shard.lock()[part].copy_from_slice(&from[shard.span.clone()]));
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
