use std::sync::{Arc, OnceLock};

use candle_core::{DType, Tensor, Var};
use swingup_core::{Error, Executor, Result};
use swingup_kernels::PIXEL_SCALE;

use super::device::Link;
use super::graph::{Batch, Graph, Plan, Resident};
use super::{device, failed, module};
use crate::convnet::SourceMaps;
use crate::layers::{Branch, Columns};
use crate::layout::Layout;
use crate::network::check_fit;
use crate::{Architecture, Backend, Input, Mode, Network, OutputMask, Source, Trunk, Weights};

/// The multiply-adds that a core does in about 0.2 ms, which is an estimate of what a GPU needs just
/// to launch the kernels of a pass and return its outputs.
const WORTH_A_GPU: usize = 20_000_000;

/// A network that candle computes and differentiates.
pub(crate) struct CandleNetwork {
    pub(super) plan: Plan,
    resident: Resident,
    graph: Option<Graph>,
    outputs: Vec<f32>,
    /// Few passes are asked for these, so they stay on the device until then.
    features: OnceLock<Vec<f32>>,
    states: Vec<f32>,
    /// Which outputs are masked. It is empty without a mask.
    illegal: Vec<bool>,
}

impl CandleNetwork {
    /// A network on the `device` of that name.
    pub(crate) fn new(layout: Arc<Layout>, device: &str) -> Result<Self> {
        let (device, module) = (device::open(device)?, module::module_of(&layout.architecture)?);
        Ok(Self::with_plan(Plan { layout, module, link: Link::to(device) }))
    }

    fn with_plan(plan: Plan) -> Self {
        Self {
            plan,
            resident: Resident::default(),
            graph: None,
            outputs: Vec::new(),
            features: OnceLock::new(),
            states: Vec::new(),
            illegal: Vec::new(),
        }
    }

    fn graph(&self) -> Result<&Graph> {
        self.graph.as_ref().ok_or_else(|| Error::Invalid("there has been no forward pass".into()))
    }
}

fn upload(layout: &Layout, input: Input, rows: usize, link: &Link) -> candle_core::Result<Batch> {
    let Architecture { actions, memory, .. } = layout.architecture;
    let parts = layout
        .branches
        .iter()
        .map(|branch| upload_part(&layout.architecture, branch, input.observations, link));
    let states = (memory > 0).then(|| match input.states {
        [] => Tensor::zeros((rows, memory), DType::F32, &link.device),
        states => link.send(states, (rows, memory)),
    });
    Ok(Batch {
        parts: parts.collect::<candle_core::Result<_>>()?,
        actions: (actions > 0)
            .then(|| link.send_variable(input.actions, &[rows, actions]))
            .transpose()?,
        parents: input.parents.into(),
        states: states.transpose()?,
    })
}

/// What one branch reads of a batch, with images and boards as `[rows, channels, height, width]`.
fn upload_part(
    shape: &Architecture,
    branch: &Branch,
    observations: &[f32],
    link: &Link,
) -> candle_core::Result<Tensor> {
    let (rows, mut maps) = (observations.len() / shape.observations, SourceMaps::default());
    maps.read(branch, observations, shape.observations);
    let floats = || {
        let mut floats = vec![0.0; rows * branch.source.values()];
        maps.write(0..floats.len(), &mut floats);
        floats
    };
    let [height, width, channels] = branch.source.map();
    let (map, channels_first) = ((rows, height, width, channels), (0, 3, 1, 2));
    match (branch.source, &shape.trunk) {
        (Source::Numbers(len), Trunk::Module { .. }) => {
            let mut floats = floats();
            Columns::new(len, &shape.lookups).expand(observations, &mut floats);
            link.send(&floats, (rows, floats.len() / rows))
        }
        (Source::Numbers(len), _) => link.send(&floats(), (rows, len)),
        (Source::Image(_), _) => {
            let bytes = link.send(maps.pixels(), map)?.permute(channels_first)?.contiguous()?;
            bytes.to_dtype(DType::F32)? * f64::from(PIXEL_SCALE)
        }
        _ => link.send(&floats(), map)?.permute(channels_first)?.contiguous(),
    }
}

/// Whether the fused backend is done with a pass of this many multiply-adds before candle is.
pub(super) fn is_faster_fused(multiply_adds: usize, is_gpu: bool) -> bool {
    !is_gpu || multiply_adds < WORTH_A_GPU
}

impl Network for CandleNetwork {
    fn forward(
        &mut self,
        weights: &Weights,
        input: Input,
        mode: Mode,
        _: Executor,
    ) -> Result<&[f32]> {
        let Plan { layout, link, .. } = &self.plan;
        check_fit(weights.len() == layout.len)?;
        let rows = input.rows(&layout.architecture)?;
        let mode = mode.for_rows(rows);
        let batch = upload(layout, input, rows, link).map_err(failed)?;
        let graph = self.plan.record((weights, &mut self.resident), batch, mode).map_err(failed)?;
        self.states =
            graph.states.as_ref().map_or(Ok(Vec::new()), |states| link.receive(states))?;
        (self.outputs, self.features) = (link.receive(&graph.outputs)?, OnceLock::new());
        if let Some(mask) = &layout.architecture.mask {
            mask.apply(
                &layout.architecture,
                input.observations,
                &mut self.illegal,
                &mut self.outputs,
            );
        }
        self.graph = Some(graph);
        Ok(&self.outputs)
    }

    fn outputs(&self) -> &[f32] {
        &self.outputs
    }

    fn states(&self) -> &[f32] {
        &self.states
    }

    fn features(&self, row: usize) -> &[f32] {
        let width = self.plan.layout.output.columns.len;
        let features = self.features.get_or_init(|| {
            let received = self.graph().and_then(|graph| self.plan.link.receive(&graph.features));
            // A device that fails here shows as a NaN in what is made of these.
            received.unwrap_or_else(|_| {
                vec![f32::NAN; self.outputs.len() / self.plan.layout.architecture.outputs * width]
            })
        });
        &features[row * width..][..width]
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
        let mut slopes = slopes.to_vec();
        OutputMask::fill(&self.illegal, &mut slopes, 0.0);
        let slopes = self.plan.link.send(&slopes, graph.outputs.shape()).map_err(failed)?;
        let store = graph
            .outputs
            .mul(&slopes)
            .and_then(|terms| terms.sum_all()?.backward())
            .map_err(failed)?;
        let slopes_of = |variable: &Var| match store.get(variable) {
            Some(slopes) => self.plan.link.receive(slopes),
            None => Ok(vec![0.0; variable.elem_count()]),
        };
        if let Some(gradient) = gradient {
            check_fit(gradient.len() == self.plan.layout.len)?;
            gradient.fill(0.0);
            for (offset, variable) in &graph.variables.learned {
                gradient[*offset..][..variable.elem_count()].copy_from_slice(&slopes_of(variable)?);
            }
        }
        if let Some((action_slopes, actions)) = action_slopes.zip(graph.batch.actions.as_ref()) {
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
        let (graph, len) = (self.graph()?, self.plan.layout.len);
        check_fit(weights.len() == len && direction.len() == len)?;
        let step = 3e-3 / direction.dot(direction).sqrt().max(1e-20);
        let outputs_at = |step: f32| {
            let mut moved = weights.clone();
            moved.blend(1.0, step, direction);
            let moved = self.plan.record(
                (&moved, &mut Resident::default()),
                graph.batch.clone(),
                graph.mode,
            );
            self.plan.link.receive(&moved.map_err(failed)?.outputs)
        };
        let (ahead, behind) = (outputs_at(step)?, outputs_at(-step)?);
        *tangents = ahead
            .iter()
            .zip(behind)
            .map(|(ahead, behind)| (ahead - behind) / (2.0 * step))
            .collect();
        OutputMask::fill(&self.illegal, tangents, 0.0);
        Ok(())
    }

    fn keep_statistics(&self, weights: &mut Weights) -> Result<bool> {
        let Graph { mode: Mode::Train, variables, .. } = self.graph()? else { return Ok(false) };
        for (offset, variable) in &variables.statistics {
            weights[*offset..][..variable.elem_count()]
                .copy_from_slice(&self.plan.link.receive(variable)?);
        }
        Ok(!variables.statistics.is_empty())
    }

    fn for_acting(&self, rows: usize) -> Box<dyn Network> {
        let Plan { layout, link, .. } = &self.plan;
        let work = rows.saturating_mul(layout.multiply_adds());
        let fused = Backend::fused(layout.clone(), None);
        fused
            .filter(|_| is_faster_fused(work, !link.device.is_cpu()))
            .unwrap_or_else(|| self.another())
    }

    fn another(&self) -> Box<dyn Network> {
        Box::new(Self::with_plan(self.plan.clone()))
    }
}
