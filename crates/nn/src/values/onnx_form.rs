//! The step from the last layer to expected values, in ONNX's operators.

use super::ValueDistribution;
use crate::onnx::Graph;

impl ValueDistribution {
    /// Adds to an ONNX graph the step from the last layer's `logits` to this many `outputs`.
    pub(crate) fn onnx(&self, logits: &str, outputs: usize, graph: &mut Graph) -> String {
        let run = |graph: &mut Graph, index: usize| {
            graph.columns(logits, index * self.atoms..(index + 1) * self.atoms)
        };
        let first = usize::from(self.dueling);
        let mut runs = Vec::from_iter((first..first + outputs).map(|index| run(graph, index)));
        if self.dueling {
            let mean = graph.apply("Mean", &Vec::from_iter(runs.iter().map(String::as_str)));
            let state = run(graph, 0);
            let base = graph.apply("Sub", &[&state, &mean]);
            runs.iter_mut().for_each(|own| *own = graph.apply("Add", &[own, &base]));
        }
        let returns = graph.floats(&[self.returns().len(), 1], self.returns());
        let means = runs.iter().map(|own| match self.support {
            Some(_) => {
                let probabilities = graph.apply("Softmax", &[own]);
                graph.apply("MatMul", &[&probabilities, &returns])
            }
            None => graph.row_mean(own),
        });
        let means = Vec::from_iter(means);
        graph.concat(&means)
    }
}
