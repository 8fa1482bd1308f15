//! Recorded steps to learn from, as named arrays.

mod rows;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use crate::{Column, EnvSpec, Error, Experience, Result};

/// Recorded steps, in arrays with a row for each step and in the environment's own units.
///
/// Behaviour cloning needs `observations` and `actions`. A replay buffer also needs `rewards`,
/// `next_observations`, `terminations` and `truncations`. A space with parts has an array for each,
/// such as `observations.goal`, and a mask may also be called `action_masks`. Other arrays are
/// ignored. All are checked against the environment when a run starts.
///
/// ```
/// let two_steps = swingup_core::Demonstrations::default()
///     .with("observations", &[2, 3], [1.0, 0.0, 0.5, 0.9, 0.1, 0.7])?
///     .with("actions", &[2], [1.5, -0.2])?;
/// # Ok::<(), swingup_core::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Demonstrations {
    arrays: BTreeMap<String, Array>,
}

/// What a learner takes from [`Demonstrations`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DemonstrationUse {
    /// It cannot use them.
    Nothing,
    /// Their [`pairs`](Demonstrations::pairs) are all that it learns from, so it is *offline*: it
    /// never acts, and each call of [`learn`](crate::Learner::learn) has an empty rollout.
    Imitation,
    /// Their [`transitions`](Demonstrations::transitions) go into its replay buffer.
    Replay {
        /// The most steps that the buffer holds.
        capacity: usize,
    },
}

#[derive(Clone, Debug)]
struct Array {
    /// The rows, and then the shape of each.
    shape: Vec<usize>,
    values: Values,
}

#[derive(Clone, Debug)]
enum Values {
    Numbers(Vec<f32>),
    Bytes(Vec<u8>),
    /// Anything else, by the name of its type.
    Unusable(String),
}

impl Demonstrations {
    /// Adds an array of numbers. The first length of `shape` counts the steps, and the last varies
    /// fastest.
    pub fn with(self, name: &str, shape: &[usize], values: impl Into<Vec<f32>>) -> Result<Self> {
        let values = values.into();
        self.add(name, shape, values.len(), Values::Numbers(values))
    }

    /// Adds an array of bytes, which is what images must be.
    pub fn with_bytes(
        self,
        name: &str,
        shape: &[usize],
        bytes: impl Into<Vec<u8>>,
    ) -> Result<Self> {
        let bytes = bytes.into();
        self.add(name, shape, bytes.len(), Values::Bytes(bytes))
    }

    /// Notes an array whose type, `kind`, is not one of numbers. A run that needs it is refused.
    pub fn with_unusable(mut self, name: &str, kind: &str) -> Self {
        let values = Values::Unusable(kind.into());
        self.arrays.insert(name.into(), Array { shape: Vec::new(), values });
        self
    }

    fn add(mut self, name: &str, shape: &[usize], len: usize, values: Values) -> Result<Self> {
        if shape.iter().copied().fold(1, usize::saturating_mul) != len {
            return Err(refusal(name, format!("has {len} numbers, but a shape of {shape:?}")));
        }
        self.arrays.insert(name.into(), Array { shape: shape.into(), values });
        Ok(self)
    }

    /// Gives `digest` the bytes that tell these demonstrations from any others.
    pub fn digest(&self, mut digest: impl FnMut(&[u8])) {
        for (name, Array { shape, values }) in &self.arrays {
            digest(format!("{name} {shape:?}").as_bytes());
            match values {
                Values::Numbers(numbers) => digest(bytemuck::cast_slice(numbers)),
                Values::Bytes(bytes) => digest(bytes),
                Values::Unusable(_) => {}
            }
        }
    }

    /// What a learner with so many `workers` takes from them.
    pub fn for_learner(
        &self,
        used: DemonstrationUse,
        spec: &EnvSpec,
        workers: usize,
    ) -> Result<Experience> {
        match used {
            DemonstrationUse::Imitation => self.pairs(spec),
            DemonstrationUse::Replay { capacity } => match self.transitions(spec, workers)? {
                steps if steps.rows() <= capacity => Ok(steps),
                steps => Err(Error::setting(
                    "agent.replay.capacity",
                    format!("is {capacity}, but must hold the {} demonstrated steps", steps.rows()),
                )),
            },
            DemonstrationUse::Nothing => Err(Error::setting(
                "demonstrations",
                "are for `bc`, or for one agent with a replay buffer, as in `dqn` and `sac`; clone \
                 them with `bc`, and give its policy to this algorithm as `init`",
            )),
        }
    }

    /// The observations and the actions, as a rollout of one worker whose other columns are zeros.
    pub fn pairs(&self, spec: &EnvSpec) -> Result<Experience> {
        if spec.is_game() {
            return Err(Error::setting("demonstrations", "can be of one agent only, not a game"));
        }
        let mut steps = Experience::new(spec, 0..1, self.steps(spec)?);
        self.read_observations("observations", spec, column(&mut steps, Column::OBSERVATIONS))?;
        self.read_actions(spec, column(&mut steps, Column::ACTIONS))?;
        rows::check_legal(spec, &steps)?;
        Ok(steps)
    }

    /// The whole steps, as a rollout in which each of `workers` has an equal stretch of them. To
    /// make the stretches equal, the last goes on with the first steps again.
    ///
    /// An episode is also truncated where the next row does not start from its next observation.
    pub fn transitions(&self, spec: &EnvSpec, workers: usize) -> Result<Experience> {
        let mut steps = self.pairs(spec)?;
        let rows = steps.rows();
        let next = column(&mut steps, Column::NEXT_OBSERVATIONS);
        self.read_observations("next_observations", spec, next)?;
        self.read_rewards(column(&mut steps, Column::REWARDS))?;
        let terminations = self.flags("terminations", rows)?;
        let truncations = self.flags("truncations", rows)?;
        let continues = |row: usize| {
            // Bits, since an image's words are not numbers.
            let bits = bytemuck::cast_slice::<f32, u32>;
            !(terminations[row] || truncations[row] || row + 1 == rows)
                && bits(steps.next_observation(row)) == bits(steps.observation(row + 1))
        };

        let workers = workers.max(1);
        let horizon = rows.div_ceil(workers);
        let (mut rollout, mut starts) = (Experience::new(spec, 0..workers, horizon), true);
        for (to, from) in (0..rows).cycle().take(rollout.rows()).enumerate() {
            let goes_on = continues(from) && (to + 1) % horizon != 0;
            rollout.copy_rows(to, &steps, from..from + 1);
            column(&mut rollout, Column::STARTS)[to] = starts.into();
            column(&mut rollout, Column::BOOTSTRAPS)[to] = (!terminations[from]).into();
            column(&mut rollout, Column::CONTINUES)[to] = goes_on.into();
            starts = !goes_on;
        }
        Ok(rollout)
    }
}

fn column(steps: &mut Experience, column: Column) -> &mut [f32] {
    let index = steps.table().find(column).expect("every rollout has it");
    steps.table_mut().column_mut(index)
}

fn refusal(array: &str, problem: String) -> Error {
    Error::Invalid(format!("in the demonstrations, `{array}` {problem}"))
}
