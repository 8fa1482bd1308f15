//! One forward pass in candle's operations, over variables that stay on the device.

use std::collections::HashMap;
use std::sync::Arc;

use candle_core::{DType, Result, Tensor, Var, bail};
use candle_nn::VarBuilder;

use super::device::Link;
use super::module::Apply;
use crate::layers::Layer;
use crate::layout::{Layout, Parameter, is_statistic};
use crate::weights::Version;
use crate::{Mode, Weights};

/// What every pass of one network has in common.
#[derive(Clone)]
pub(super) struct Plan {
    pub layout: Arc<Layout>,
    pub module: Option<Apply>,
    pub link: Link,
}

/// A batch of inputs on the device.
#[derive(Clone)]
pub(super) struct Batch {
    /// What each branch reads.
    pub parts: Vec<Tensor>,
    pub actions: Option<Var>,
    pub parents: Vec<u32>,
    /// The states where sequences begin, for a network with memory.
    pub states: Option<Tensor>,
}

/// One forward pass, as candle recorded it.
pub(super) struct Graph {
    pub mode: Mode,
    pub batch: Batch,
    /// The state after each row.
    pub states: Option<Tensor>,
    pub variables: Variables,
    /// The inputs of the output layer.
    pub features: Tensor,
    pub outputs: Tensor,
}

/// Spans of the flat buffer, each with its offset.
#[derive(Default)]
pub(super) struct Variables {
    pub learned: Vec<(usize, Var)>,
    pub statistics: Vec<(usize, Var)>,
}

/// The learned variables that are on the device, by their offsets.
#[derive(Default)]
pub(super) struct Resident {
    /// That of the weights that they are a copy of.
    version: Option<Version>,
    variables: HashMap<usize, Var>,
}

impl Plan {
    pub(super) fn record(
        &self,
        (weights, resident): (&Weights, &mut Resident),
        batch: Batch,
        mode: Mode,
    ) -> Result<Graph> {
        if weights.changed_since(&mut resident.version) {
            resident.variables.clear();
        }
        let (resident, variables) = (&mut resident.variables, Variables::default());
        let mut recorder = Recorder { plan: self, weights, resident, mode, variables };
        let branches = self.layout.branches.iter().zip(&batch.parts).map(|(branch, part)| {
            branch
                .layers
                .iter()
                .try_fold(part.clone(), |values, layer| layer.candle(&values, &mut recorder))
        });
        let (mut features, mut states) =
            (Tensor::cat(&branches.collect::<Result<Vec<_>>>()?, 1)?, None);
        if let Some((memory, first_states)) = self.layout.memory.as_ref().zip(batch.states.as_ref())
        {
            let [outputs, after] =
                memory.candle(&features, &batch.parents, first_states, &mut recorder)?;
            (features, states) = (outputs, Some(after));
        }
        if let Some(actions) = &batch.actions {
            features = Tensor::cat(&[&features, actions], 1)?;
        }
        for layer in &self.layout.hidden {
            features = layer.candle(&features, &mut recorder)?;
        }
        let outputs = self.layout.output.candle(&features, &mut recorder)?;
        Ok(Graph { mode, batch, states, variables: recorder.variables, features, outputs })
    }
}

/// Gives layers their parameters as variables, and remembers those for the backward pass.
pub(crate) struct Recorder<'a> {
    plan: &'a Plan,
    weights: &'a [f32],
    resident: &'a mut HashMap<usize, Var>,
    mode: Mode,
    variables: Variables,
}

impl Recorder<'_> {
    pub fn is_training(&self) -> bool {
        self.mode == Mode::Train
    }

    /// A parameter whose entries are contiguous.
    pub fn variable(&mut self, parameter: &Parameter) -> Result<Tensor> {
        self.padded_variable(parameter, &parameter.shape)
    }

    /// A parameter as it lies in the flat buffer, where with its padding it has this `shape`.
    pub fn padded_variable(&mut self, parameter: &Parameter, shape: &[usize]) -> Result<Tensor> {
        let entries = &self.weights[parameter.offset..][..shape.iter().product()];
        let variable = match self.resident.get(&parameter.offset) {
            Some(variable) => variable.clone(),
            None => self.plan.link.send_variable(entries, shape)?,
        };
        // A training pass changes running statistics in place, so each pass gets those anew.
        if is_statistic(&parameter.name) {
            self.variables.statistics.push((parameter.offset, variable.clone()));
        } else {
            self.resident.insert(parameter.offset, variable.clone());
            self.variables.learned.push((parameter.offset, variable.clone()));
        }
        Ok(variable.into_inner())
    }

    /// The outputs of the user's module, when it is built from `tensors`.
    pub fn apply_module(
        &self,
        tensors: HashMap<String, Tensor>,
        inputs: &Tensor,
    ) -> Result<Tensor> {
        let Some(apply) = &self.plan.module else { bail!("the network has no module") };
        let tensors = VarBuilder::from_tensors(tensors, DType::F32, &self.plan.link.device);
        apply(tensors, inputs, self.is_training())?.contiguous()
    }
}
