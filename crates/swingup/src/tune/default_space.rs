//! The default search space, which follows from the settings that a run has and not from its
//! algorithm's name.

use swingup_core::{Error, Result};
use toml::{Table, Value};

use super::space::{Range, Scale, Space, Values, number};
use crate::config::{dotted, text};
use crate::{Config, Registry};

/// The values to try for a setting.
enum Around {
    /// From its usual value divided by the first to that value times the second.
    Times(f64, f64),
    /// The same for a rate or a probability, which stays at most 1.
    Rate(f64, f64),
    Between(f64, f64, Scale),
    /// Half, once and twice its usual size, or each of its sizes.
    Sizes,
    /// These, as TOML.
    OneOf(&'static [&'static str]),
}

use Around::{Between, OneOf, Rate, Sizes, Times};

const SEARCHED: &[(&str, Around)] = &[
    ("network.hidden", Sizes),
    ("network.activation", OneOf(&["relu", "tanh"])),
    ("agent.gamma", Between(0.95, 0.999, Scale::Horizon)),
    ("agent.learning_rate", Rate(5.0, 15.0)),
    ("agent.critic_learning_rate", Rate(5.0, 5.0)),
    ("agent.batch_size", Sizes),
    // On-policy methods
    ("agent.rollout", Times(8.0, 3.0)),
    ("agent.epochs", Times(3.0, 2.0)),
    ("agent.gae_lambda", Between(0.8, 0.99, Scale::Horizon)),
    ("agent.max_kl", Times(5.0, 5.0)),
    ("agent.entropy_weight", Between(1e-5, 0.05, Scale::Log)),
    // Exploration
    ("agent.gaussian.initial_deviation", Between(0.2, 1.5, Scale::Log)),
    ("agent.gaussian.sde_steps", OneOf(&["0", "8", "64"])),
    ("agent.noise.deviation", Times(3.0, 5.0)),
    ("agent.epsilon.steps", Times(5.0, 5.0)),
    ("agent.epsilon", Rate(5.0, 5.0)),
    // Off-policy methods
    ("agent.replay.n_steps", OneOf(&["1", "3", "5"])),
    ("agent.replay.updates_per_step", Times(4.0, 2.0)),
    ("agent.target.tau", Rate(3.0, 10.0)),
    ("agent.target.every", Times(5.0, 5.0)),
];

/// The fewest rollouts that a run is left with.
const ROLLOUTS: u64 = 4;

impl Space {
    /// Those of the usual settings that `config` has, that have an effect in it, and that the user
    /// has not set.
    pub(super) fn default_for(registry: &Registry, config: &Config) -> Result<Self> {
        let ineffective = config.ineffective_settings(&registry.session(config)?, true)?;
        let settings = config.to_table()?;
        let dimension = |(key, around): &(&str, Around)| {
            let usual = dotted::get(&settings, key)?;
            let is_open = !config.is_chosen(key)
                && !ineffective.iter().any(|setting| setting.covers(key))
                && is_worth_searching(key, usual, &settings);
            let mut values = around.values(usual).filter(|_| is_open)?;
            if let ("agent.rollout", Values::Integers(range), 1..) =
                (*key, &mut values, config.run.steps)
            {
                let longest = config.run.steps / (ROLLOUTS * config.run.workers as u64);
                range.high = range.high.min(longest as f64).max(range.low.ceil());
            }
            Some((key.to_string(), values))
        };
        let space = Self(SEARCHED.iter().filter_map(dimension).collect());
        if space.0.is_empty() {
            let problem = "must be given, since this run has no usual setting left to search";
            return Err(Error::setting("space", problem));
        }
        Ok(space)
    }
}

fn is_worth_searching(key: &str, usual: &Value, settings: &Table) -> bool {
    match key {
        // Methods that learn from single steps, or from a replay buffer, only batch their work by it.
        "agent.rollout" => {
            number(usual) != Some(1.0) && dotted::get(settings, "agent.replay").is_none()
        }
        // A schedule has its length searched instead.
        "agent.epsilon" => !usual.is_table(),
        // A hard copy has its period searched instead.
        "agent.target.tau" => number(usual) != Some(1.0),
        _ => true,
    }
}

impl Around {
    /// Nothing if they would follow from a `usual` value that is 0 or "auto".
    fn values(&self, usual: &Value) -> Option<Values> {
        let multiples = |down: f64, up: f64, most: f64| {
            let center =
                number(usual.get("from").unwrap_or(usual)).filter(|&center| center > 0.0)?;
            let range =
                Range { low: center / down, high: (center * up).min(most), scale: Scale::Log };
            (range.low < range.high).then(|| Values::like(usual, range))
        };
        match *self {
            Times(down, up) => multiples(down, up, f64::MAX),
            Rate(down, up) => multiples(down, up, 1.0),
            Between(low, high, scale) => Some(Values::like(usual, Range { low, high, scale })),
            Sizes => {
                let mut sizes = [1, 2, 4]
                    .map(|halves| resized(usual, halves))
                    .into_iter()
                    .collect::<Option<Vec<_>>>()?;
                sizes.dedup();
                (sizes.len() > 1).then_some(Values::Choices(sizes))
            }
            OneOf(all) => {
                Some(Values::Choices(all.iter().map(|one| text::parse_value(one)).collect()))
            }
        }
    }
}

fn resized(size: &Value, halves: i64) -> Option<Value> {
    match size {
        Value::Array(sizes) => {
            sizes.iter().map(|size| resized(size, halves)).collect::<Option<_>>().map(Value::Array)
        }
        size => Some((size.as_integer()? * halves / 2).max(1).into()),
    }
}
