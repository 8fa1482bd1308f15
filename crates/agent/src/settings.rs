//! The settings that several algorithms have, each declared once.

use swingup_core::{Auto, Scaler, Task};
use swingup_nn::NetworkSettings;

/// The scaler that the shared settings `reward_scale` and `gamma` ask for.
pub fn scaler(
    task: &Task,
    network: &NetworkSettings,
    reward_scale: Auto<f32>,
    gamma: f32,
) -> Scaler {
    // A central critic's inputs are normalised apart from the policy's.
    let own = task.without_state();
    Scaler::new(
        &own.as_ref().unwrap_or(task).spec.observations,
        network.normalize_observations,
        reward_scale,
        gamma,
    )
}

/// Declares an algorithm's settings as [`settings!`](swingup_core::settings!) does, after a `use`
/// list of shared ones. Those bring their help and their range, and may be given another default.
///
/// ```
/// swingup_agent::algorithm_settings! {
///     /// An algorithm of your own.
///     pub struct Mine {
///         use { gamma, learning_rate = 1e-4.into(), optimizer, }
///         /// How bold it is.
///         boldness: f32 = 1.0,
///     }
/// }
/// assert_eq!(Mine::default().gamma, 0.99);
/// ```
///
/// The shared settings are `gamma`, `reward_scale`, `rollout`, `batch_size`, `learning_rate`,
/// `critic_learning_rate` (or `auto critic_learning_rate`, which may be "auto") and `optimizer`;
/// `epochs`, `gae_lambda`, `normalize_advantages`, `entropy_weight`, `shared_trunk`,
/// `value_weight`, `center_critic` and `gaussian`; and `replay`, `target`, `epsilon`,
/// `optimistic_init`, `twin_critics`, `critic_hidden`, `policy_delay`, `distribution`, `atoms`,
/// `value_range`, `temperature`, `learn_temperature`, `temperature_learning_rate` and
/// `target_entropy`.
/// Every algorithm gets `share_parameters`, for games.
///
/// A variant of another algorithm writes `use { ... } for Base;`. Then `Base::from(&variant)` has
/// the variant's shared settings, and its own defaults for the rest.
#[macro_export]
macro_rules! algorithm_settings {
    (
        $(#[$meta:meta])*
        $visibility:vis struct $name:ident {
            use { $($shared:tt)* } for $base:ty;
            $($own:tt)*
        }
    ) => {
        $crate::shared_settings! {
            $($shared)* share_parameters,;
            [$(#[$meta])* $visibility struct $name] [$($own)*] [$name => $base]
        }
    };
    (
        $(#[$meta:meta])*
        $visibility:vis struct $name:ident $(<$(const $constant:ident: $kind:ty),*>)? {
            use { $($shared:tt)* }
            $($own:tt)*
        }
    ) => {
        $crate::shared_settings! {
            $($shared)* share_parameters,;
            [$(#[$meta])* $visibility struct $name $(<$(const $constant: $kind),*>)?] [$($own)*]
        }
    };
}

/// Replaces the first name of a `use` list by its declaration, which goes to the end.
#[doc(hidden)]
#[macro_export]
macro_rules! shared_settings {
    (gamma $($rest:tt)*) => { $crate::shared_settings! { @declare {
        /// The discount factor γ.
        gamma: f32
    } 0.99, FRACTION $($rest)* } };
    (reward_scale $($rest:tt)*) => { $crate::shared_settings! { @declare {
        /// What rewards are multiplied by; "auto" normalises them by their running root mean
        /// square.
        reward_scale: $crate::names::Auto<f32>
    } $crate::names::Auto::Auto, POSITIVE $($rest)* } };
    (rollout $($rest:tt)*) => { $crate::shared_settings! { @declare {
        /// The rollout length: the steps that each worker takes between rounds of updates.
        rollout: usize
    } 1, BATCH $($rest)* } };
    (batch_size $($rest:tt)*) => { $crate::shared_settings! { @declare {
        /// The minibatch size, in transitions.
        batch_size: usize
    } 64, BATCH $($rest)* } };
    (learning_rate $($rest:tt)*) => { $crate::shared_settings! { @declare {
        /// The learning rate of the policy or Q-network: a number, or { from, to, steps }.
        learning_rate: $crate::names::Schedule
    } 1e-3.into(), POSITIVE $($rest)* } };
    (critic_learning_rate $($rest:tt)*) => { $crate::shared_settings! { @declare {
        /// The critic's learning rate: a number, or { from, to, steps }.
        critic_learning_rate: $crate::names::Schedule
    } 1e-3.into(), POSITIVE $($rest)* } };
    (auto critic_learning_rate $($rest:tt)*) => { $crate::shared_settings! { @declare {
        /// The critic's learning rate; "auto" uses the policy's, as a shared trunk always does.
        critic_learning_rate: $crate::names::Auto<$crate::names::Schedule>
    } $crate::names::Auto::Auto, POSITIVE $($rest)* } };
    (optimizer $($rest:tt)*) => { $crate::shared_settings! { @declare {
        /// The optimiser, and gradient clipping.
        optimizer: $crate::names::OptimizerSettings
    } Default::default(), ANY $($rest)* } };

    (epochs $($rest:tt)*) => { $crate::shared_settings! { @declare {
        /// The epochs: passes of minibatches over each rollout.
        epochs: usize
    } 10, count(10_000) $($rest)* } };
    (gae_lambda $($rest:tt)*) => { $crate::shared_settings! { @declare {
        /// GAE's λ: 1 is Monte Carlo, and 0 is one-step TD.
        gae_lambda: f32
    } 0.95, FRACTION $($rest)* } };
    (normalize_advantages $($rest:tt)*) => { $crate::shared_settings! { @declare {
        /// Standardise the advantages of each rollout.
        normalize_advantages: bool
    } false, ANY $($rest)* } };
    (entropy_weight $($rest:tt)*) => { $crate::shared_settings! { @declare {
        /// The coefficient of the entropy bonus, relative to the scaled or standardised advantages.
        entropy_weight: f32
    } 0.0, NOT_NEGATIVE $($rest)* } };
    (shared_trunk $($rest:tt)*) => { $crate::shared_settings! { @declare {
        /// Share one network between the policy and the value function.
        shared_trunk: bool
    } false, ANY $($rest)* } };
    (value_weight $($rest:tt)*) => { $crate::shared_settings! { @declare {
        /// With a shared trunk, the coefficient of the value loss, which is half the squared error.
        value_weight: f32
    } 0.5, POSITIVE $($rest)* } };
    (center_critic $($rest:tt)*) => { $crate::shared_settings! { @declare {
        /// Start the value head's bias at the return that the first rewards imply, and not at 0.
        center_critic: bool
    } true, ANY $($rest)* } };
    (gaussian $($rest:tt)*) => { $crate::shared_settings! { @declare {
        /// The Gaussian policy for continuous actions.
        gaussian: $crate::names::GaussianSettings
    } Default::default(), ANY $($rest)* } };

    (replay $($rest:tt)*) => { $crate::shared_settings! { @declare {
        /// The replay buffer.
        replay: $crate::names::ReplaySettings
    } Default::default(), ANY $($rest)* } };
    (target $($rest:tt)*) => { $crate::shared_settings! { @declare {
        /// How target networks are updated.
        target: $crate::TargetSettings
    } Default::default(), ANY $($rest)* } };
    (epsilon $($rest:tt)*) => { $crate::shared_settings! { @declare {
        /// ε-greedy exploration: the probability of a random action.
        epsilon: $crate::names::Schedule
    } 0.1.into(), FRACTION $($rest)* } };
    (optimistic_init $($rest:tt)*) => { $crate::shared_settings! { @declare {
        /// Where rewards are negative, start a plain ReLU critic below the returns. It then
        /// overestimates unusual states at first, and so they are explored. Tasks with goals do
        /// without it.
        optimistic_init: bool
    } true, ANY $($rest)* } };
    (twin_critics $($rest:tt)*) => { $crate::shared_settings! { @declare {
        /// Clipped double Q-learning: learn two critics, and use the lower value.
        twin_critics: bool
    } true, ANY $($rest)* } };
    (critic_hidden $($rest:tt)*) => { $crate::shared_settings! { @declare {
        /// The width of each hidden layer of the critics; "auto" is `network.hidden`.
        critic_hidden: $crate::names::Layers<usize>
    } $crate::names::Layers::Auto, count($crate::names::WIDTH) $($rest)* } };
    (policy_delay $($rest:tt)*) => { $crate::shared_settings! { @declare {
        /// Delayed policy updates: the critic updates for each update of the actor.
        policy_delay: u64
    } 1, count(1_000_000) $($rest)* } };
    (distribution $($rest:tt)*) => { $crate::shared_settings! { @declare {
        /// Distributional critics: "categorical" as in C51, "quantile" as in QR-DQN, or "none".
        distribution: $crate::DistributionKind
    } $crate::DistributionKind::None, ANY $($rest)* } };
    (atoms $($rest:tt)*) => { $crate::shared_settings! { @declare {
        /// The atoms of that distribution: its possible returns, or its quantiles.
        atoms: usize
    } 51, ANY $($rest)* } };
    (value_range $($rest:tt)*) => { $crate::shared_settings! { @declare {
        /// The lowest and highest return of a categorical distribution, such as [-10, 10], for a
        /// fixed `reward_scale`. "auto" suits an automatic one, and is finer near 0.
        value_range: $crate::names::Auto<Vec<f32>>
    } $crate::names::Auto::Auto, ANY $($rest)* } };
    (temperature $($rest:tt)*) => { $crate::shared_settings! { @declare {
        /// The entropy coefficient α: the reward that one nat is worth, in the environment's units.
        /// "auto" follows the reward scale. A learned temperature starts here.
        temperature: $crate::names::Auto<f32>
    } $crate::names::Auto::Auto, POSITIVE $($rest)* } };
    (learn_temperature $($rest:tt)*) => { $crate::shared_settings! { @declare {
        /// Automatic entropy tuning: adjust the temperature until the entropy is `target_entropy`.
        learn_temperature: bool
    } true, ANY $($rest)* } };
    (temperature_learning_rate $($rest:tt)*) => { $crate::shared_settings! { @declare {
        /// The learning rate of the temperature's logarithm.
        temperature_learning_rate: $crate::names::Schedule
    } 1e-3.into(), POSITIVE $($rest)* } };
    (target_entropy $($rest:tt)*) => { $crate::shared_settings! { @declare {
        /// The target entropy in nats, with continuous actions scaled to [-1, 1]. "auto" is −1
        /// for each real entry, and a share of the uniform entropy of each discrete one. Action
        /// masks lower the discrete part in proportion.
        target_entropy: $crate::names::Auto<f32>
    } $crate::names::Auto::Auto, ANY $($rest)* } };

    (share_parameters $($rest:tt)*) => { $crate::shared_settings! { @declare {
        /// Parameter sharing in a game: one policy for all agents of a team. "auto" is true for
        /// MAPPO and in games that take turns.
        share_parameters: $crate::names::Auto<bool>
    } $crate::names::Auto::Auto, ANY $($rest)* } };

    (@declare $field:tt $usual:expr, $range:ident $(($most:expr))? = $own:expr, $($rest:tt)*) => {
        $crate::shared_settings! { @declare $field $own, $range $(($most))?, $($rest)* }
    };
    (@declare { $($field:tt)* } $default:expr, $range:ident $(($most:expr))?, $($rest:tt)*) => {
        $crate::shared_settings! {
            $($rest)* $($field)* = $default => $crate::names::Allowed::$range $(($most))?,
        }
    };
    (; $head:tt $own:tt [$variant:ty => $base:ty] $($shared:tt)*) => {
        $crate::shared_settings! { ; $head $own $($shared)* }
        $crate::shared_settings! { @convert $variant => $base; $($shared)* }
    };
    (@convert $variant:ty => $base:ty;
        $($(#[$doc:meta])* $field:ident: $type:ty = $default:expr => $allowed:expr,)*
    ) => {
        impl From<&$variant> for $base {
            fn from(variant: &$variant) -> Self {
                Self { $($field: variant.$field.clone().into(),)* ..Self::default() }
            }
        }
    };
    (; [$($head:tt)*] [$($own:tt)*] $($shared:tt)*) => {
        $crate::names::settings! { $($head)* { $($shared)* $($own)* } }
    };
}

/// What the macros' expansions name.
#[doc(hidden)]
pub mod names {
    pub use swingup_core::limits::WIDTH;
    pub use swingup_core::settings::Allowed;
    pub use swingup_core::{Auto, Schedule, settings};
    pub use swingup_nn::{GaussianSettings, Layers, OptimizerSettings};
    pub use swingup_replay::ReplaySettings;
}
