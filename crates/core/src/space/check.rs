//! Refusing invalid spaces, and observations that do not fit theirs.

use super::{Space, product};
use crate::{Error, Result, limits};

impl Space {
    /// Refuses a space that is empty, inconsistent or too large. `role` names it in the message.
    pub fn check(&self, role: &str) -> Result<()> {
        let problem = match self {
            _ if self.size() == 0 => "is empty",
            _ if self.one_hot_size() > limits::SPACE => "has more than 1,048,576 entries",
            Self::Box { low, high } if low.len() != high.len() => "has bounds of two lengths",
            Self::Box { low, high } if !low.iter().zip(high).all(|(low, high)| low <= high) => {
                "has a lower bound that is NaN or above its upper bound"
            }
            Self::Discrete { counts, starts } if counts.len() != starts.len() => {
                "has counts and starts of two lengths"
            }
            Self::Discrete { counts, .. } if counts.contains(&0) => {
                "has a discrete entry with no values"
            }
            Self::Discrete { counts, starts } if !counts.iter().zip(starts).all(is_exact) => {
                "has a value beyond ±16,777,216, where an `f32` skips whole numbers"
            }
            Self::Image(_) if role.ends_with("action") => "is an image",
            Self::Mask(_) if role.ends_with("action") => {
                "is a mask, which belongs in the observation"
            }
            _ if self.children().any(|child| matches!(child, Self::Game(_))) => "holds a game",
            Self::Array { shape, entries, .. } if entries.elements() != Some(product(shape)) => {
                "has a shape that does not fit its entries"
            }
            Self::Game(parts) => {
                return parts
                    .iter()
                    .try_for_each(|(name, part)| part.check(&format!("{name} {role}")));
            }
            _ => return self.children().try_for_each(|child| child.check(role)),
        };
        Err(Error::Invalid(format!("the {role} space {problem}")))
    }

    /// Says what makes an observation unusable. Real numbers may stray past their bounds, as they
    /// do in many simulators, but must be finite.
    #[inline]
    pub fn check_observation(&self, observation: &[f32]) -> Result<(), String> {
        if observation.len() != self.size() {
            let (found, size) = (observation.len(), self.size());
            return Err(format!("the observation has {found} entries, but should have {size}"));
        }
        let wrong = match self {
            Self::Box { .. } => observation.iter().position(|x| !x.is_finite()),
            Self::Discrete { counts, starts } => (0..counts.len()).find(|&entry| {
                let index = observation[entry] - starts[entry] as f32;
                index.fract() != 0.0 || index < 0.0 || index >= counts[entry] as f32
            }),
            Self::Mask(_) => observation.iter().position(|&flag| flag != 0.0 && flag != 1.0),
            Self::Image(_) => None,
            _ => return self.check_children_observations(observation),
        };
        wrong.map_or(Ok(()), |entry| {
            let value = observation[entry];
            Err(format!("observation entry {entry} is {value}, but the space has {self}"))
        })
    }

    fn check_children_observations(&self, observation: &[f32]) -> Result<(), String> {
        self.placed_children().enumerate().try_for_each(|(index, (child, entries))| {
            child.check_observation(&observation[entries]).map_err(|problem| match self {
                Self::Game(agents) => format!("for {}, {problem}", agents[index].0),
                Self::Product(parts) => format!("in the part {}, {problem}", parts[index].0),
                _ => problem,
            })
        })
    }
}

/// Whether an `f32` holds each of `count` whole numbers from `start` on.
fn is_exact((&count, &start): (&usize, &i32)) -> bool {
    let (first, most) = (i64::from(start), 1 << f32::MANTISSA_DIGITS);
    -most <= first && first + count as i64 - 1 <= most
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn discrete_values_that_would_be_rounded_are_refused() {
        let check =
            |start| Space::Discrete { counts: vec![2], starts: vec![start] }.check("action");
        let edge = 1 << 24;
        let accepted = [-edge - 1, -edge, edge - 1, edge].map(|start| check(start).is_ok());
        assert_eq!(accepted, [false, true, true, false]);
    }

    #[test]
    fn nonsense_is_refused() {
        for space in [Space::discrete(0), Space::bounded([1.0], [0.0]), Space::unbounded(0)] {
            assert!(space.check("action").is_err(), "{space:?}");
        }
    }
}
