use serde::{Deserialize, Serialize};
use swingup_core::settings::Allowed;
use swingup_core::{Space, choices, settings};

choices! {
    /// Where a Gaussian policy's standard deviation comes from.
    pub enum Deviation {
        /// An output of the network, so it depends on the state.
        State,
        /// A learned parameter for each action entry.
        Free,
        /// It never changes.
        Fixed,
    }
}

settings! {
    /// The Gaussian policy for continuous actions. Its standard deviation is in units of half the
    /// action's range.
    pub struct GaussianSettings {
        /// The standard deviation: "state" (an output of the network), "free" (a learned parameter
        /// that ignores the state) or "fixed".
        deviation: Deviation = Deviation::Free,
        /// The initial standard deviation.
        initial_deviation: f32 = 1.0 => Allowed::between(0.003, 7.0),
        /// Keep the mean inside the action's bounds with tanh, where it has bounds.
        bounded_mean: bool = false,
        /// State-dependent exploration (gSDE, Raffin et al. 2021): the steps after which its noise
        /// is resampled. 0 turns it off, and draws independent noise at every step.
        sde_steps: u64 = 0 => Allowed::STEPS,
    }
}

/// How a network's outputs describe a distribution over actions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Head {
    /// One or more independent discrete actions. The outputs are the logits of each in turn.
    Categorical {
        /// The number of options of each.
        counts: Vec<usize>,
    },
    /// A diagonal Gaussian. The outputs are the means, and then what sets the standard
    /// deviations.
    Gaussian {
        /// The numbers in an action.
        size: usize,
        /// Where the standard deviation comes from.
        deviation: Deviation,
        /// The standard deviation when its outputs are zero.
        initial_deviation: f32,
        /// Whether the mean passes through tanh.
        bounded_mean: bool,
    },
    /// Discrete and real entries together. The outputs are the categorical head's, and then the
    /// Gaussian's.
    Mixed {
        /// The head of the discrete entries.
        categorical: Box<Head>,
        /// The head of the real entries.
        gaussian: Box<Head>,
        /// Which entries of an action are discrete.
        is_discrete: Vec<bool>,
    },
}

impl Head {
    /// The head that suits an action space.
    pub fn new(actions: &Space, gaussian: &GaussianSettings) -> Self {
        let is_open = |leaf: &Space| matches!(leaf, Space::Box { .. }) && !leaf.is_bounded_box();
        Self::with_gaussian(actions, |size| Self::Gaussian {
            size,
            deviation: gaussian.deviation,
            initial_deviation: gaussian.initial_deviation,
            bounded_mean: gaussian.bounded_mean && !actions.has_leaf(is_open),
        })
    }

    /// The head for `actions`, given the `gaussian` for any number of real entries.
    fn with_gaussian(actions: &Space, gaussian: impl Fn(usize) -> Self) -> Self {
        let mut is_discrete = Vec::new();
        actions.for_each_leaf(|leaf| {
            is_discrete.resize(leaf.entries.end, matches!(leaf.space, Space::Discrete { .. }));
        });
        let counts = Vec::from_iter(actions.option_spans().into_iter().map(|span| span.len()));
        match (counts.len(), is_discrete.len() - counts.len()) {
            (0, reals) => gaussian(reals),
            (_, 0) => Self::Categorical { counts },
            (_, reals) => Self::Mixed {
                categorical: Self::Categorical { counts }.into(),
                gaussian: gaussian(reals).into(),
                is_discrete,
            },
        }
    }

    /// Whether it is a head for these `actions`, with any settings.
    pub(crate) fn fits(&self, actions: &Space) -> bool {
        let suitable = match self.gaussian() {
            Some(&Self::Gaussian { deviation, initial_deviation, bounded_mean, .. }) => {
                let gaussian =
                    |size| Self::Gaussian { size, deviation, initial_deviation, bounded_mean };
                Self::with_gaussian(actions, gaussian)
            }
            _ => Self::new(actions, &GaussianSettings::default()),
        };
        *self == suitable
    }

    /// The outputs that it reads.
    #[inline]
    pub fn outputs(&self) -> usize {
        let reals = match self.gaussian() {
            Some(&Self::Gaussian { size, deviation: Deviation::Fixed, .. }) => size,
            Some(&Self::Gaussian { size, .. }) => 2 * size,
            _ => 0,
        };
        self.logits() + reals
    }

    /// How many of the last of those ignore the state.
    pub fn free_outputs(&self) -> usize {
        match self.gaussian() {
            Some(&Self::Gaussian { size, deviation: Deviation::Free, .. }) => size,
            _ => 0,
        }
    }

    /// How many of the first of those are logits.
    #[inline]
    pub fn logits(&self) -> usize {
        self.counts().iter().sum()
    }

    /// The number of options of each discrete entry.
    #[inline]
    pub fn counts(&self) -> &[usize] {
        if let Some(Self::Categorical { counts }) = self.categorical() { counts } else { &[] }
    }

    /// The head of the discrete entries alone, if there are any.
    #[inline]
    pub fn categorical(&self) -> Option<&Self> {
        match self {
            Self::Categorical { .. } => Some(self),
            Self::Gaussian { .. } => None,
            Self::Mixed { categorical, .. } => Some(categorical),
        }
    }

    /// The head of the real entries alone, if there are any.
    #[inline]
    pub fn gaussian(&self) -> Option<&Self> {
        match self {
            Self::Categorical { .. } => None,
            Self::Gaussian { .. } => Some(self),
            Self::Mixed { gaussian, .. } => Some(gaussian),
        }
    }

    /// Where the discrete entries lie in an action.
    pub fn discrete_entries(&self) -> Vec<usize> {
        self.entries(true)
    }

    /// Where the real entries lie in an action.
    pub fn real_entries(&self) -> Vec<usize> {
        self.entries(false)
    }

    fn entries(&self, discrete: bool) -> Vec<usize> {
        let is_discrete = match self {
            Self::Categorical { counts } => vec![true; counts.len()],
            Self::Gaussian { size, .. } => vec![false; *size],
            Self::Mixed { is_discrete, .. } => is_discrete.clone(),
        };
        (0..is_discrete.len()).filter(|&entry| is_discrete[entry] == discrete).collect()
    }
}
