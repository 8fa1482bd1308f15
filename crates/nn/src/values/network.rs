//! The step from the last layer of any network to expected values, and its derivatives.

use swingup_core::{Error, Executor, Result};
use swingup_kernels::kernels;

use super::ValueDistribution;
use crate::network::check_fit;
use crate::{Architecture, Input, Mlp, Mode, Network, OutputMask, Weights};

#[derive(Clone)]
pub(crate) struct Distributional {
    /// Computes the logits, or the quantiles.
    inner: Box<dyn Network>,
    architecture: Architecture,
    distribution: ValueDistribution,
    /// The return of each atom of a categorical distribution.
    returns: Vec<f32>,
    atoms: Vec<f32>,
    /// The expected values, before and after any mask.
    means: Vec<f32>,
    outputs: Vec<f32>,
    illegal: Vec<bool>,
    mean_slopes: Vec<f32>,
    atom_slopes: Vec<f32>,
    dueling_slopes: Vec<f32>,
}

impl Distributional {
    /// The network of `architecture`, where `inner` has [its logits](Architecture::of_logits).
    pub fn new(
        inner: Box<dyn Network>,
        architecture: &Architecture,
        distribution: ValueDistribution,
    ) -> Self {
        Self {
            inner,
            architecture: architecture.clone(),
            distribution,
            returns: distribution.returns(),
            atoms: Vec::new(),
            means: Vec::new(),
            outputs: Vec::new(),
            illegal: Vec::new(),
            mean_slopes: Vec::new(),
            atom_slopes: Vec::new(),
            dueling_slopes: Vec::new(),
        }
    }

    /// Finds the `atom_slopes` from the `slopes` at the outputs.
    fn spread_slopes(&mut self, slopes: &[f32]) {
        slopes.clone_into(&mut self.mean_slopes);
        OutputMask::fill(&self.illegal, &mut self.mean_slopes, 0.0);
        self.atom_slopes.resize(self.atoms.len(), 0.0);
        if self.distribution.support.is_some() {
            let (pass, into) = ((&self.atoms[..], &self.means[..]), &mut self.atom_slopes);
            return kernels().expectation_slopes(pass, &self.returns, &self.mean_slopes, into);
        }
        let runs = self.atom_slopes.chunks_exact_mut(self.distribution.atoms);
        runs.zip(&self.mean_slopes).for_each(|(run, slope)| run.fill(slope / run.len() as f32));
    }
}

/// Adds to `target` each run of `runs` times `factor`.
fn add_runs(target: &mut [f32], factor: f32, runs: &[f32]) {
    runs.chunks_exact(target.len()).for_each(|run| kernels().blend(target, 1.0, factor, run));
}

/// Turns rows of a state's `atoms` and each action's advantages into rows of each action's atoms.
fn combine_dueling(logits: &[f32], (actions, atoms): (usize, usize), combined: &mut Vec<f32>) {
    combined.clear();
    for row in logits.chunks_exact((1 + actions) * atoms) {
        let ((state, advantages), start) = (row.split_at(atoms), combined.len());
        combined.extend_from_slice(state);
        add_runs(&mut combined[start..], -1.0 / actions as f32, advantages);
        (1..actions).for_each(|_| combined.extend_from_within(start..start + atoms));
        add_runs(&mut combined[start..], 1.0, advantages);
    }
}

/// Carries slopes back through [`combine_dueling`].
fn split_dueling(slopes: &[f32], (actions, atoms): (usize, usize), split: &mut Vec<f32>) {
    split.clear();
    for row in slopes.chunks_exact(actions * atoms) {
        let start = split.len();
        split.resize(start + atoms, 0.0);
        split.extend_from_slice(row);
        let (state, advantages) = split[start..].split_at_mut(atoms);
        add_runs(state, 1.0, row);
        advantages
            .chunks_exact_mut(atoms)
            .for_each(|own| add_runs(own, -1.0 / actions as f32, state));
    }
}

impl Network for Distributional {
    fn forward(
        &mut self,
        weights: &Weights,
        input: Input,
        mode: Mode,
        executor: Executor,
    ) -> Result<&[f32]> {
        let ValueDistribution { atoms, support, dueling } = self.distribution;
        let logits = self.inner.forward(weights, input, mode, executor)?;
        match dueling {
            true => combine_dueling(logits, (self.architecture.outputs, atoms), &mut self.atoms),
            false => logits.clone_into(&mut self.atoms),
        }
        self.means.resize(self.atoms.len() / atoms, 0.0);
        if support.is_some() {
            kernels().expectations(&mut self.atoms, &self.returns, &mut self.means);
        } else {
            let runs = self.means.iter_mut().zip(self.atoms.chunks_exact(atoms));
            runs.for_each(|(mean, quantiles)| *mean = quantiles.iter().sum::<f32>() / atoms as f32);
        }
        self.outputs.clone_from(&self.means);
        if let Some(mask) = &self.architecture.mask {
            mask.apply(
                &self.architecture,
                input.observations,
                &mut self.illegal,
                &mut self.outputs,
            );
        }
        Ok(&self.outputs)
    }

    fn outputs(&self) -> &[f32] {
        &self.outputs
    }

    fn atoms(&self) -> &[f32] {
        &self.atoms
    }

    fn states(&self) -> &[f32] {
        self.inner.states()
    }

    fn features(&self, row: usize) -> &[f32] {
        self.inner.features(row)
    }

    fn backward(
        &mut self,
        weights: &Weights,
        slopes: &[f32],
        gradient: Option<&mut Weights>,
        action_slopes: Option<&mut Vec<f32>>,
        executor: Executor,
    ) -> Result<()> {
        let is_at_atoms = slopes.len() == self.atoms.len();
        if !is_at_atoms {
            check_fit(slopes.len() == self.outputs.len())?;
            self.spread_slopes(slopes);
        }
        let mut slopes = if is_at_atoms { slopes } else { &self.atom_slopes };
        if self.distribution.dueling {
            let shape = (self.architecture.outputs, self.distribution.atoms);
            split_dueling(slopes, shape, &mut self.dueling_slopes);
            slopes = &self.dueling_slopes;
        }
        self.inner.backward(weights, slopes, gradient, action_slopes, executor)
    }

    fn tangents(&mut self, _: &Weights, _: &Weights, _: &mut Vec<f32>, _: Executor) -> Result<()> {
        Err(Error::Invalid("a distributional network has no Jacobian-vector product".into()))
    }

    fn keep_statistics(&self, weights: &mut Weights) -> Result<bool> {
        self.inner.keep_statistics(weights)
    }

    fn as_fused(&self) -> Option<&Mlp> {
        self.inner.as_fused()
    }

    fn for_acting(&self, rows: usize) -> Box<dyn Network> {
        Box::new(Self::new(self.inner.for_acting(rows), &self.architecture, self.distribution))
    }

    fn another(&self) -> Box<dyn Network> {
        Box::new(Self::new(self.inner.clone(), &self.architecture, self.distribution))
    }
}
