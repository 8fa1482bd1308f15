use swingup_core::settings::Allowed;
use swingup_core::{Schedule, choices, limits, settings};

choices! {
    /// Where actions come from before learning starts.
    pub enum WarmUpActions {
        /// Uniformly random actions.
        Uniform,
        /// The untrained policy, exploring as it will later.
        Policy,
    }
}

settings! {
    /// The replay buffer, and how it is learned from.
    pub struct ReplaySettings {
        /// The replay buffer's size: the most transitions that are kept, of all workers together.
        capacity: usize = 200_000 => Allowed::count(limits::REPLAY),
        /// The environment steps before learning starts, which only fill the buffer.
        warm_up: u64 = 1_000 => Allowed::STEPS,
        /// The actions of those steps: "uniform" or "policy".
        warm_up_actions: WarmUpActions = WarmUpActions::Uniform,
        /// The update-to-data ratio: gradient steps per environment step, whatever the number of
        /// workers; 0.25 is one update for every four steps.
        updates_per_step: f64 = 1.0 => Allowed::between(1e-6, 1e4),
        /// The n of n-step returns: the rewards that a target sums before it bootstraps.
        n_steps: usize = 1 => Allowed::count(10_000),
        /// How much more often recent steps are drawn. At 0 all are drawn alike; at 1 half of a batch
        /// is from the newest quarter of the buffer, and at 2 from the newest eighth.
        recency: f32 = 0.0 => Allowed::between(0.0, 10.0),
        /// Prioritised replay: draw steps with large TD errors more often (Schaul et al. 2016).
        prioritized: bool = false,
        /// Prioritised replay's α: a step is drawn in proportion to its TD error to this power; 0
        /// is uniform.
        priority_exponent: f32 = 0.6 => Allowed::FRACTION,
        /// Prioritised replay's ε: added to each error, in units of scaled rewards, so that any
        /// step can be drawn.
        priority_floor: f32 = 1e-4 => Allowed::POSITIVE,
        /// Prioritised replay's β: how far importance-sampling weights undo the bias, from 0 (not
        /// at all) to 1 (fully).
        importance_exponent: Schedule = Schedule::Linear { from: 0.4, to: 1.0, steps: 100_000 }
            => Allowed::FRACTION,
        /// Hindsight replay (HER; Andrychowicz et al. 2017), where the environment has goals: learn
        /// from steps as if a goal that their episode later achieved had been the desired one.
        hindsight: bool = true,
        /// The share of each batch that hindsight replay gives another goal.
        hindsight_share: f32 = 0.8 => Allowed::SHARE,
        /// With a recurrent network, the sequences in a batch, in place of `batch_size`. Short
        /// episodes make room for more.
        sequences: usize = 8 => Allowed::count(10_000),
        /// With a recurrent network, the steps before each sequence that only warm up its state
        /// (Kapturowski et al. 2019).
        burn_in: usize = 16 => Allowed::between(0.0, 10_000.0),
    }
}
