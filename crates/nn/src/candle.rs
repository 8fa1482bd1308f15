use std::sync::Arc;

use candle_core::{Device, Module, ModuleT, Tensor, Var};
use candle_nn::{BatchNorm, Linear};
use swingup_core::{Error, Executor, Result};

use crate::architecture::Layout;
use crate::kernels::padded;
use crate::network::check_fit;
use crate::weights::NORM_EPSILON;
use crate::{Activation, Architecture, Input, Mode, Network, Weights};

/// A network that candle computes and differentiates.
pub struct CandleNetwork {
    layout: Arc<Layout>,
    graph: Option<Graph>,
    outputs: Vec<f32>,
    features: Vec<f32>,
}

/// One forward pass, as candle recorded it.
struct Graph {
    observations: Tensor,
    actions: Option<Var>,
    /// Each stretch of the flat buffer, with its offset.
    parameters: Vec<(usize, Var)>,
    statistics: Vec<(usize, Var)>,
    features: Tensor,
    outputs: Tensor,
}

fn failed(error: candle_core::Error) -> Error {
    Error::Network(error.to_string())
}

fn numbers(tensor: &Tensor) -> Result<Vec<f32>> {
    tensor.flatten_all().and_then(|flat| flat.to_vec1()).map_err(failed)
}

impl Graph {
    fn new(
        layout: &Layout,
        weights: &[f32],
        observations: Tensor,
        actions: Option<Var>,
        mode: Mode,
    ) -> candle_core::Result<Self> {
        let (mut parameters, mut statistics) = (Vec::new(), Vec::new());
        let variable = |list: &mut Vec<(usize, Var)>, offset: usize, shape: &[usize]| {
            let entries = &weights[offset..][..shape.iter().product()];
            let variable = Var::from_slice(entries, shape, &Device::Cpu)?;
            list.push((offset, variable.clone()));
            candle_core::Result::Ok(variable.into_inner())
        };

        let mut features = match &actions {
            Some(actions) => Tensor::cat(&[&observations, actions], 1)?,
            None => observations.clone(),
        };
        for layer in &layout.hidden {
            let weight = variable(&mut parameters, layer.weight, &[layer.inputs, layer.stride])?;
            let weight = weight.narrow(1, 0, layer.outputs)?.contiguous()?.t()?;
            let bias = variable(&mut parameters, layer.bias, &[layer.outputs])?;
            features = Linear::new(weight, Some(bias)).forward(&features)?;
            if let Some([gain, shift, mean, variance]) = layer.norm {
                let norm = BatchNorm::new(
                    layer.outputs,
                    variable(&mut statistics, mean, &[layer.outputs])?,
                    variable(&mut statistics, variance, &[layer.outputs])?,
                    variable(&mut parameters, gain, &[layer.outputs])?,
                    variable(&mut parameters, shift, &[layer.outputs])?,
                    NORM_EPSILON.into(),
                )?;
                features = norm.forward_t(&features, mode == Mode::Train)?;
            }
            features = match layout.architecture.activation {
                Activation::Relu => features.relu()?,
                Activation::Tanh => features.tanh()?,
            };
        }

        let (last, architecture) = (&layout.last, &layout.architecture);
        let weight = variable(&mut parameters, last.weight, &[last.outputs, padded(last.inputs)])?;
        let weight = weight.narrow(1, 0, last.inputs)?.contiguous()?;
        let outputs = Linear::new(weight, None)
            .forward(&features)?
            .pad_with_zeros(1, 0, architecture.free_outputs)?
            .broadcast_add(&variable(&mut parameters, last.bias, &[architecture.outputs])?)?;
        Ok(Self { observations, actions, parameters, statistics, features, outputs })
    }
}

impl CandleNetwork {
    /// A network for `architecture`.
    pub fn new(architecture: &Architecture) -> Result<Self> {
        architecture.check()?;
        Ok(Self::with_layout(Arc::new(architecture.layout())))
    }

    fn with_layout(layout: Arc<Layout>) -> Self {
        Self { layout, graph: None, outputs: Vec::new(), features: Vec::new() }
    }

    fn graph(&self) -> Result<&Graph> {
        self.graph.as_ref().ok_or_else(|| Error::Invalid("there has been no forward pass".into()))
    }
}

impl Network for CandleNetwork {
    fn forward(
        &mut self,
        weights: &Weights,
        input: Input,
        mode: Mode,
        _: Executor,
    ) -> Result<&[f32]> {
        let architecture = &self.layout.architecture;
        check_fit(weights.len() == self.layout.len)?;
        let rows = input.rows(architecture)?;
        let record = || {
            let observations = Tensor::from_slice(
                input.observations,
                (rows, architecture.observations),
                &Device::Cpu,
            )?;
            let actions = (architecture.actions > 0).then(|| {
                Var::from_slice(input.actions, (rows, architecture.actions), &Device::Cpu)
            });
            Graph::new(&self.layout, weights, observations, actions.transpose()?, mode)
        };
        let graph = record().map_err(failed)?;
        (self.outputs, self.features) = (numbers(&graph.outputs)?, numbers(&graph.features)?);
        self.graph = Some(graph);
        Ok(&self.outputs)
    }

    fn outputs(&self) -> &[f32] {
        &self.outputs
    }

    fn features(&self, row: usize) -> &[f32] {
        &self.features[row * self.layout.last.inputs..][..self.layout.last.inputs]
    }

    fn backward(
        &mut self,
        _: &Weights,
        slopes: &[f32],
        gradient: Option<&mut Weights>,
        action_slopes: Option<&mut Vec<f32>>,
        _: Executor,
    ) -> Result<()> {
        let graph = self.graph()?;
        check_fit(slopes.len() == self.outputs.len())?;
        let slopes =
            Tensor::from_slice(slopes, graph.outputs.shape(), &Device::Cpu).map_err(failed)?;
        let store = graph
            .outputs
            .mul(&slopes)
            .and_then(|terms| terms.sum_all()?.backward())
            .map_err(failed)?;
        let slopes_of = |variable: &Var| {
            store.get(variable).map_or(Ok(vec![0.0; variable.elem_count()]), numbers)
        };
        if let Some(gradient) = gradient {
            check_fit(gradient.len() == self.layout.len)?;
            for (offset, variable) in &graph.parameters {
                gradient[*offset..][..variable.elem_count()].copy_from_slice(&slopes_of(variable)?);
            }
        }
        if let Some((action_slopes, actions)) = action_slopes.zip(graph.actions.as_ref()) {
            *action_slopes = slopes_of(actions)?;
        }
        Ok(())
    }

    /// By central differences, since candle has no forward mode.
    fn tangents(
        &mut self,
        weights: &Weights,
        direction: &Weights,
        tangents: &mut Vec<f32>,
        _: Executor,
    ) -> Result<()> {
        let graph = self.graph()?;
        let step = 3e-3 / direction.dot(direction).sqrt().max(1e-20);
        let outputs_at = |step: f32| {
            let mut moved = weights.clone();
            moved.blend(1.0, step, direction);
            let (observations, actions) = (graph.observations.clone(), graph.actions.clone());
            numbers(
                &Graph::new(&self.layout, &moved, observations, actions, Mode::Predict)
                    .map_err(failed)?
                    .outputs,
            )
        };
        let (ahead, behind) = (outputs_at(step)?, outputs_at(-step)?);
        *tangents = ahead
            .iter()
            .zip(behind)
            .map(|(ahead, behind)| (ahead - behind) / (2.0 * step))
            .collect();
        Ok(())
    }

    fn keep_statistics(&self, weights: &mut Weights) -> Result<()> {
        for (offset, variable) in &self.graph()?.statistics {
            weights[*offset..][..variable.elem_count()].copy_from_slice(&numbers(variable)?);
        }
        Ok(())
    }

    fn another(&self) -> Box<dyn Network> {
        Box::new(Self::with_layout(self.layout.clone()))
    }
}
