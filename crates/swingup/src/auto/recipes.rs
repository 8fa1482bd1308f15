//! What `auto` chooses. `docs/auto.md` gives the same rules in words, and their scores.

use swingup_core::{EnvSpec, Space};
use toml::{Table, Value, toml};

use crate::config::overlay::merge_tables;

/// A run of up to this many steps is taken to have costly ones, and learns more from each.
const SHORT_RUN: u64 = 30_000;
/// From this many, it is taken to have cheap ones.
const LONG_RUN: u64 = 1_000_000;
/// The most transitions in a replay buffer, and the most bytes of their observations.
const MOST_TRANSITIONS: u64 = 1_000_000;
const MOST_REPLAY_BYTES: u64 = 2_000_000_000;

/// The algorithm and the settings for a run of `steps` on `spec`.
pub(super) fn choose(spec: &EnvSpec, steps: u64, is_recurrent: bool) -> Table {
    let task = Task::new(spec, steps);
    let layers = task.algorithm(is_recurrent);
    layers.into_iter().chain(task.is_board.then(board_network)).fold(Table::new(), merge_tables)
}

/// A schedule that falls over the whole run.
fn falling(from: f64, to: f64) -> Value {
    let schedule = toml! {
        from = from
        to = to
        steps = "auto"
    };
    schedule.into()
}

fn board_network() -> Table {
    toml! {
        network.convolutions = [{ filters = 16, size = 3, stride = 1 }]
        network.hidden = [128]
    }
}

/// What the recipes depend on.
struct Task<'a> {
    spec: &'a EnvSpec,
    steps: u64,
    has_goals: bool,
    has_images: bool,
    /// Whether it shows a board that is large enough to have local patterns.
    is_board: bool,
    /// Whether its observations and actions are a handful of numbers.
    is_small: bool,
    /// Whether its observations are many numbers, as those of images are too.
    is_large: bool,
    /// Whether it has just one or two continuous actions. Independent noise in those cancels out
    /// before the state has changed, so they explore with correlated noise.
    has_few_controls: bool,
}

impl<'a> Task<'a> {
    fn new(spec: &'a EnvSpec, steps: u64) -> Self {
        let EnvSpec { observations, actions, .. } = spec;
        let is_board_shape = |shape: &[usize]| matches!(shape, [8..=64, 8..=64, 1..=16]);
        Self {
            spec,
            steps,
            has_goals: observations.goal_entries().is_some(),
            has_images: observations.has_leaf(|leaf| matches!(leaf, Space::Image(_))),
            is_board: matches!(observations, Space::Array { shape, .. } if is_board_shape(shape)),
            is_small: observations.encoded_size() + actions.size() <= 10,
            is_large: observations.encoded_size() > 64,
            has_few_controls: actions.is_bounded_box() && actions.size() <= 2,
        }
    }

    /// The layers of settings of the algorithm that suits it.
    fn algorithm(&self, is_recurrent: bool) -> Vec<Table> {
        let EnvSpec { observations, actions, .. } = self.spec;
        let is_long = self.steps >= LONG_RUN && !self.has_goals;
        if self.spec.takes_turns() {
            vec![toml! { algorithm = "ppo" }]
        } else if self.spec.is_game() {
            vec![toml! { algorithm = "mappo" }]
        } else if is_recurrent {
            self.recurrent_ppo()
        } else if actions.is_bounded_box() {
            self.with_replay(self.quantile_actor_critic())
        } else if actions.options().is_none() || (is_long && observations.mask_entries().is_some())
        {
            vec![toml! { algorithm = "ppo" }]
        } else if is_long && (self.has_images || self.is_board) {
            vec![self.pqn()]
        } else {
            self.with_replay(self.dqn())
        }
    }

    /// So many hidden `layers`, or two for a small task.
    fn hidden(&self, layers: usize) -> Value {
        if self.has_images {
            "auto".into()
        } else if self.is_small {
            vec![64; 2].into()
        } else {
            vec![128; layers].into()
        }
    }

    /// Exploration that falls to `floor` in one of so many `parts` of the run.
    fn epsilon(&self, floor: f64, parts: u64) -> Value {
        let schedule = toml! {
            from = 1.0
            to = floor
            steps = ((self.steps / parts).max(1) as i64)
        };
        schedule.into()
    }

    /// TQC or SAC, with quantile critics and normalised layers and weights.
    fn quantile_actor_critic(&self) -> Vec<Table> {
        let updates_per_step = |usual: f64| if self.steps <= SHORT_RUN { 1.0 } else { usual };
        // TQC's truncation is milder than SAC's minimum. With many observations that leaves the
        // critics too optimistic, and with few it takes a noisier policy to keep a safe margin.
        let critics = match self.is_large {
            true => toml! {
                algorithm = "sac"
                agent.distribution = "quantile"
                agent.replay.updates_per_step = (updates_per_step(0.25))
            },
            false => toml! {
                algorithm = "tqc"
                agent.dropped_atoms = 3
                agent.target_entropy = (self.spec.actions.size() as f64 / -3.0)
                agent.replay.updates_per_step = (updates_per_step(0.5))
            },
        };
        let mut layers = vec![
            critics,
            toml! {
                network.hidden = (self.hidden(2))
                network.precision = (if self.is_small { "f32" } else { "bf16" })
                network.layer_norm = true
                agent.critic_hidden = (self.hidden(3))
                agent.optimizer.normalize_weights = true
                agent.atoms = 16
                agent.learning_rate = (falling(2e-3, 5e-5))
                agent.critic_learning_rate = (falling(1e-3, 5e-5))
                agent.batch_size = 128
                agent.policy_delay = 2
                agent.target.tau = 0.05
                agent.replay.recency = 1.0
            },
        ];
        if self.has_few_controls && !self.has_goals {
            layers.push(toml! {
                agent.gaussian.sde_steps = 32
                agent.replay.warm_up_actions = "policy"
            });
        }
        layers
    }

    /// Double, dueling DQN.
    fn dqn(&self) -> Vec<Table> {
        let updates_per_step = match self.steps {
            ..=SHORT_RUN => 1.0,
            LONG_RUN.. => 0.125,
            _ => 0.25,
        };
        let dqn = toml! {
            algorithm = "dqn"
            network.hidden = (self.hidden(2))
            agent.dueling = true
            agent.batch_size = 64
            agent.target = { tau = 0.02, every = 0 }
            agent.replay.updates_per_step = updates_per_step
        };
        // Normalised layers learn large observations faster, but explore small ones worse. Larger
        // tasks explore for longer, since their rewards are more often sparse.
        let network = match self.is_small {
            true => toml! {
                network.activation = "tanh"
                agent.learning_rate = (falling(2e-3, 2e-5))
                agent.epsilon = (self.epsilon(0.02, 5))
            },
            false => toml! {
                network.layer_norm = true
                agent.optimizer.normalize_weights = true
                agent.learning_rate = (falling(1e-3, 2e-5))
                agent.epsilon = (self.epsilon(0.05, 2))
            },
        };
        vec![dqn, network]
    }

    /// Those `layers` of an algorithm, and what its replay buffer, goals and images need.
    fn with_replay(&self, mut layers: Vec<Table>) -> Vec<Table> {
        let mut bytes = 0;
        self.spec.observations.for_each_leaf(|leaf| {
            let entry_bytes = if matches!(leaf.space, Space::Image(_)) { 1 } else { 4 };
            bytes += entry_bytes * leaf.space.size() as u64;
        });
        let capacity = MOST_TRANSITIONS.min(MOST_REPLAY_BYTES / bytes.max(1));
        layers.push(toml! {
            agent.rollout = 4
            agent.replay.capacity = (capacity as i64)
            agent.replay.warm_up = ((self.steps / 20).clamp(100, 5_000) as i64)
            agent.replay.n_steps = 3
        });
        if self.has_goals {
            layers.push(toml! {
                agent.gamma = 0.95
                agent.replay.n_steps = 1
            });
        }
        if self.has_images {
            layers.push(toml! {
                agent.learning_rate = (falling(1e-3, 1e-4))
                agent.batch_size = 32
                agent.replay.updates_per_step = 0.25
            });
        }
        layers
    }

    fn recurrent_ppo(&self) -> Vec<Table> {
        let mut layers = vec![toml! {
            algorithm = "ppo"
            network.sequence_length = 16
            agent.gamma = 0.98
            agent.rollout = 64
            agent.batch_size = 128
            agent.learning_rate = (falling(1e-3, 5e-5))
            agent.critic_learning_rate = (falling(3e-3, 1.5e-4))
        }];
        if self.has_few_controls {
            layers.push(toml! {
                agent.gaussian.sde_steps = 8
                agent.gaussian.bounded_mean = true
                agent.gaussian.deviation = "fixed"
                agent.gaussian.initial_deviation = 0.6
            });
        }
        layers
    }

    fn pqn(&self) -> Table {
        toml! {
            algorithm = "pqn"
            workers = 32
            network.hidden = (self.hidden(2))
            agent.learning_rate = (falling(if self.has_images { 2.5e-4 } else { 1e-3 }, 1e-5))
            agent.epochs = 2
            agent.epsilon = (self.epsilon(0.02, 5))
        }
    }
}
