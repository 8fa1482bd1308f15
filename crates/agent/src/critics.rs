//! Several critics that learn side by side.

use swingup_core::{Metrics, Result, Schedule, state};
use swingup_nn::{Input, Weights};
use swingup_replay::Batch;

use crate::{Context, Critic, ModelBuilder, Returns, TargetSettings};

/// An ensemble of critics, whose minimum is used. That curbs overestimation (clipped double
/// Q-learning; Fujimoto et al. 2018, section 4.2).
pub struct Critics {
    /// The critics, which learn independently of each other.
    pub members: Vec<Critic>,
}

state!(Critics: members);

impl Critics {
    /// `count` critics of the shape that `builder` describes, and at least one.
    pub fn new(
        builder: &ModelBuilder,
        count: usize,
        learning_rate: Schedule,
        target: &TargetSettings,
    ) -> Result<Self> {
        // A model's first weights depend on its name.
        let name = |index| match index {
            0 => "critic".into(),
            1 => "twin".into(),
            _ => format!("critic {index}"),
        };
        let critic = |index| Ok(Critic::new(builder.build(&name(index), learning_rate)?, target));
        Ok(Self { members: (0..count.max(1)).map(critic).collect::<Result<_>>()? })
    }

    /// Runs the target networks, and replaces `lowest` by the lowest of each output.
    pub fn lowest_targets(
        &mut self,
        input: Input,
        lowest: &mut Vec<f32>,
        cx: Context,
    ) -> Result<()> {
        cx.each(&mut self.members, |critic, cx| critic.target.predict(input, cx).map(drop))?;
        self.members[0].target.outputs().clone_into(lowest);
        for other in &self.members[1..] {
            keep_lower(lowest, other.target.outputs());
        }
        Ok(())
    }

    /// The distribution behind one of those lowest outputs, counted through all rows.
    #[inline]
    pub fn lowest_target_returns(&self, output: usize) -> Returns<'_> {
        let others = self.members[1..].iter().map(|critic| critic.target.returns(output));
        others.fold(self.members[0].target.returns(output), Returns::lower)
    }

    /// Replaces `lowest` by the lowest of the critics' [`values`](Critic::values), and
    /// `action_slopes` by the ∂Q/∂a of whichever critic is lowest, if they have evaluated
    /// continuous actions.
    pub fn lowest_values(&self, lowest: &mut Vec<f32>, action_slopes: &mut Vec<f32>) {
        self.members[0].values().clone_into(lowest);
        action_slopes.clone_from(&self.members[0].action_slopes);
        for other in &self.members[1..] {
            let size = other.model.weights.architecture().actions.max(1);
            let rows =
                action_slopes.chunks_exact_mut(size).zip(other.action_slopes.chunks_exact(size));
            for ((slopes, others), (lowest, value)) in rows.zip(lowest.iter().zip(other.values())) {
                // Which is lower is a coin toss, so select: a branch would often be mispredicted.
                for (slope, &theirs) in slopes.iter_mut().zip(others) {
                    *slope = std::hint::select_unpredictable(value < lowest, theirs, *slope);
                }
            }
            keep_lower(lowest, other.values());
        }
    }

    /// The same with the mean of the critics in place of the lowest.
    pub fn mean_values(&self, values: &mut Vec<f32>, action_slopes: &mut Vec<f32>) {
        self.members[0].values().clone_into(values);
        action_slopes.clone_from(&self.members[0].action_slopes);
        for (earlier, other) in self.members.iter().enumerate().skip(1) {
            let pairs = values.iter_mut().zip(other.values());
            let pairs = pairs.chain(action_slopes.iter_mut().zip(&other.action_slopes));
            pairs.for_each(|(mean, next)| *mean += (next - *mean) / (earlier + 1) as f32);
        }
    }

    /// Records the last fit, and gives each row of a prioritised batch its mean absolute TD error.
    pub fn report(&self, batch: &mut Batch, metrics: &mut Metrics) {
        self.members.iter().for_each(|critic| critic.report(batch.reward_scale, metrics));
        for (row, error) in batch.errors.iter_mut().enumerate() {
            let total: f32 = self.members.iter().map(|critic| critic.errors[row].abs()).sum();
            *error = total / self.members.len() as f32;
        }
    }

    /// Multiplies every value by `factor`, because the reward scale has moved by it.
    pub fn rescale_values(&mut self, factor: f32) {
        self.members.iter_mut().for_each(|critic| critic.rescale_values(factor));
    }

    /// The weights of each.
    pub fn weights(&self) -> impl Iterator<Item = &Weights> {
        self.members.iter().map(|critic| &critic.model.weights)
    }

    /// Takes over a policy's critics, if it has any. Several may start from a single one.
    pub fn start_from(&mut self, trained: &[Weights]) -> Result<()> {
        let mut pairs = self.members.iter_mut().zip(trained.iter().cycle());
        pairs.try_for_each(|(critic, weights)| critic.start_from(weights))
    }
}

/// Lowers each of `lowest` to its counterpart in `values`, where that is lower.
fn keep_lower(lowest: &mut [f32], values: &[f32]) {
    lowest.iter_mut().zip(values).for_each(|(lowest, value)| *lowest = lowest.min(*value));
}

#[cfg(test)]
mod tests {
    use swingup_core::{EnvSpec, Space, Task};
    use swingup_nn::NetworkSettings;

    use super::*;

    #[test]
    fn the_lowest_of_three_critics_gives_each_rows_value_and_slope() -> Result<()> {
        let (observations, actions) = (Space::unbounded(1), Space::symmetric([1.0]));
        let task =
            Task { spec: EnvSpec { observations, actions, max_steps: None }, workers: 1, seed: 1 };
        let network = NetworkSettings { hidden: vec![].into(), ..NetworkSettings::default() };
        let optimizer = Default::default();
        let builder = ModelBuilder::new(&task, &network, &optimizer).actions(1);
        let mut critics = Critics::new(&builder, 3, 0.1.into(), &TargetSettings::default())?;
        for (critic, weights) in
            critics.members.iter_mut().zip([[0.0, 2.0], [-1.0, 0.0], [0.0, -3.0]])
        {
            critic.model.weights.set_tensor("layers.0.weight", &weights)?;
            critic.evaluate(Input::with_actions(&[1.0; 3], &[-1.0, 0.0, 1.0]), Context::ALONE)?;
        }
        let (mut values, mut slopes) = (Vec::new(), Vec::new());
        critics.lowest_values(&mut values, &mut slopes);
        assert_eq!((values, slopes), (vec![-2.0, -1.0, -3.0], vec![2.0, 0.0, -3.0]));
        Ok(())
    }
}
