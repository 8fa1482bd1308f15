mod actions;
mod check;
mod flatten;
mod leaves;

use std::fmt;
use std::ops::Range;

use serde::{Deserialize, Serialize};

pub use self::leaves::Leaf;
use crate::Image;

/// The set of values that an observation or an action can take.
///
/// Spaces form a tree, and a value is a row of its [leaves](Self::leaves)' entries in order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Space {
    /// Real numbers between bounds, which may be infinite.
    Box {
        /// The least value of each entry.
        #[serde(with = "bounds")]
        low: Vec<f32>,
        /// The greatest value of each entry.
        #[serde(with = "bounds")]
        high: Vec<f32>,
    },
    /// Whole numbers, of which entry `i` lies in `starts[i]..starts[i] + counts[i]`. This is
    /// Gymnasium's `Discrete` with one entry, and its `MultiDiscrete` with several.
    Discrete {
        /// The number of values of each entry.
        counts: Vec<usize>,
        /// The least value of each entry.
        starts: Vec<i32>,
    },
    /// Pixels, which only an observation can be.
    Image(Image),
    /// An action mask, as a part of an observation: this many entries, one for each option of each
    /// discrete action in turn, which are 1 where it is legal and 0 where it is not.
    Mask(usize),
    /// A box, a discrete space or an image whose values are arrays, as NumPy has them.
    Array {
        /// The length of each axis. The last varies fastest.
        shape: Vec<usize>,
        /// The type of the elements, by NumPy's name, such as `float64`.
        dtype: String,
        /// The space of the elements, in a row.
        entries: Box<Space>,
    },
    /// Named parts that one agent sees or gives together: Gymnasium's `Dict` and `Tuple`.
    Product(Vec<(Key, Space)>),
    /// The spaces of a game's agents, each with the agent's name, one after the other.
    #[serde(rename = "joint")]
    Game(Vec<(String, Space)>),
}

/// What a part of a [`Space::Product`] is found by.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Key {
    /// A place in a tuple, or a dict's numeric key.
    Index(i64),
    /// A dict's key.
    Name(String),
}

/// One agent's part of a [`Space`].
#[derive(Clone, Debug)]
pub struct Part<'a> {
    /// The agent's name.
    pub name: &'a str,
    /// Its own space.
    pub space: &'a Space,
    /// Its entries of a joint value.
    pub entries: Range<usize>,
}

impl Space {
    /// Real numbers between `low` and `high`.
    pub fn bounded(low: impl Into<Vec<f32>>, high: impl Into<Vec<f32>>) -> Self {
        Self::Box { low: low.into(), high: high.into() }
    }

    /// Real numbers between `-high` and `high`.
    pub fn symmetric(high: impl Into<Vec<f32>>) -> Self {
        let high = high.into();
        Self::Box { low: high.iter().map(|bound| -bound).collect(), high }
    }

    /// `len` real numbers with no bounds.
    pub fn unbounded(len: usize) -> Self {
        Self::symmetric(vec![f32::INFINITY; len])
    }

    /// One whole number in `0..count`.
    pub fn discrete(count: usize) -> Self {
        Self::multi_discrete([count])
    }

    /// Several whole numbers, each from 0 to below its count.
    pub fn multi_discrete(counts: impl Into<Vec<usize>>) -> Self {
        let counts = counts.into();
        Self::Discrete { starts: vec![0; counts.len()], counts }
    }

    /// The part of each agent. A space that is not a game's is the one part of `agent`.
    pub fn parts(&self) -> impl Iterator<Item = Part<'_>> {
        let (parts, whole) = match self {
            Self::Game(parts) => (&parts[..], None),
            _ => (&[][..], Some(("agent", self))),
        };
        let named = parts.iter().map(|(name, space)| (name.as_str(), space)).chain(whole);
        named.scan(0, |end, (name, space)| {
            Some(Part { name, space, entries: advance(end, space.size()) })
        })
    }

    /// How many numbers hold one value.
    #[inline]
    pub fn size(&self) -> usize {
        match self {
            Self::Box { low, .. } => low.len(),
            Self::Discrete { counts, .. } => counts.len(),
            Self::Image(image) => image.frames.saturating_mul(image.frame_words()),
            Self::Mask(len) => *len,
            _ => self.sum_over_children(Self::size),
        }
    }

    /// The most values of a discrete entry that is one-hot in an encoded observation. One with more
    /// is its index, counted from 0, which networks look up.
    pub const LARGEST_ONE_HOT: usize = 64;

    /// How many numbers a network sees of an observation: [small](Self::LARGEST_ONE_HOT) discrete
    /// entries are one-hot, and images stay packed.
    #[inline]
    pub fn encoded_size(&self) -> usize {
        let width = |&count: &usize| if count > Self::LARGEST_ONE_HOT { 1 } else { count };
        match self {
            Self::Box { .. } | Self::Image(_) | Self::Mask(_) => self.size(),
            Self::Discrete { counts, .. } => total(counts.iter().map(width)),
            _ => self.sum_over_children(Self::encoded_size),
        }
    }

    /// How many numbers hold a value whose discrete entries are one-hot.
    #[inline]
    pub fn one_hot_size(&self) -> usize {
        match self {
            Self::Box { .. } | Self::Image(_) | Self::Mask(_) => self.size(),
            Self::Discrete { counts, .. } => total(counts.iter().copied()),
            _ => self.sum_over_children(Self::one_hot_size),
        }
    }

    /// The spaces just below this one in the tree.
    fn children(&self) -> impl Iterator<Item = &Self> {
        let (entries, parts, agents): (_, &[_], &[_]) = match self {
            Self::Array { entries, .. } => (Some(&**entries), &[], &[]),
            Self::Product(parts) => (None, parts, &[]),
            Self::Game(agents) => (None, &[], agents),
            _ => (None, &[], &[]),
        };
        let (parts, agents) = (parts.iter().map(|part| &part.1), agents.iter().map(|own| &own.1));
        entries.into_iter().chain(parts).chain(agents)
    }

    /// Each child, with its entries of a value.
    fn placed_children(&self) -> impl Iterator<Item = (&Self, Range<usize>)> {
        self.children().scan(0, |end, child| Some((child, advance(end, child.size()))))
    }

    fn sum_over_children(&self, size: fn(&Self) -> usize) -> usize {
        total(self.children().map(size))
    }

    /// Whether a network that was made for `other` reads this in the same way. Only bounds may
    /// differ.
    pub fn is_read_like(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Box { .. }, Self::Box { .. }) => self.size() == other.size(),
            (Self::Game(ours), Self::Game(theirs)) => {
                let mut pairs = ours.iter().zip(theirs);
                ours.len() == theirs.len() && pairs.all(|(a, b)| a.1.is_read_like(&b.1))
            }
            (Self::Product(ours), Self::Product(theirs)) => {
                let mut pairs = ours.iter().zip(theirs);
                ours.len() == theirs.len()
                    && pairs.all(|(a, b)| a.0 == b.0 && a.1.is_read_like(&b.1))
            }
            (
                Self::Array { shape, entries, .. },
                Self::Array { shape: theirs, entries: other, .. },
            ) => shape == theirs && entries.is_read_like(other),
            (Self::Array { entries, .. }, other) | (other, Self::Array { entries, .. }) => {
                entries.is_read_like(other)
            }
            _ => self == other,
        }
    }

    /// The elements of an array that holds a value, if this is a leaf.
    fn elements(&self) -> Option<usize> {
        match self {
            Self::Box { .. } | Self::Discrete { .. } | Self::Mask(_) => Some(self.size()),
            Self::Image(image) => image.frames.checked_mul(image.frame_bytes()),
            _ => None,
        }
    }

    /// The number of values, if this is a discrete space of one entry.
    pub fn options(&self) -> Option<usize> {
        match self {
            Self::Discrete { counts, .. } if counts.len() == 1 => Some(counts[0]),
            _ => None,
        }
    }

    /// Whether this is a box whose bounds are all finite.
    pub fn is_bounded_box(&self) -> bool {
        matches!(self, Self::Box { low, high } if low.iter().chain(high).all(|x| x.is_finite()))
    }
}

/// A sum that a size past every limit cannot overflow.
fn total(sizes: impl Iterator<Item = usize>) -> usize {
    sizes.fold(0, usize::saturating_add)
}

fn product(shape: &[usize]) -> usize {
    shape.iter().copied().fold(1, usize::saturating_mul)
}

/// The next `len` entries after `end`, which moves past them.
fn advance(end: &mut usize, len: usize) -> Range<usize> {
    std::mem::replace(end, *end + len)..*end
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Index(index) => write!(f, "{index}"),
            Self::Name(name) => write!(f, "{name:?}"),
        }
    }
}

impl fmt::Display for Space {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Box { low, .. } => {
                let kind = if self.is_bounded_box() { "bounded" } else { "unbounded" };
                let plural = if low.len() == 1 { "" } else { "s" };
                write!(f, "{} {kind} real number{plural}", low.len())
            }
            Self::Discrete { counts, .. } => match counts[..] {
                [count] => write!(f, "a discrete space of {count}"),
                _ => write!(f, "a multi-discrete space of {counts:?}"),
            },
            Self::Image(image) => image.fmt(f),
            Self::Mask(len) => write!(f, "an action mask of {len} zeros and ones"),
            Self::Array { entries, .. } => entries.fmt(f),
            Self::Product(parts) => {
                let each = parts.iter().map(|(key, space)| format!("{key}: {space}"));
                write!(f, "{{{}}}", each.collect::<Vec<_>>().join(", "))
            }
            Self::Game(parts) => {
                let each = parts.iter().map(|(name, space)| format!("{space} for {name}"));
                f.write_str(&each.collect::<Vec<_>>().join(", "))
            }
        }
    }
}

/// JSON has no infinity, so bounds are stored as text.
mod bounds {
    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    pub fn serialize<S: Serializer>(bounds: &[f32], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(bounds.iter().map(|bound| format!("{bound:?}")))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<f32>, D::Error> {
        let texts = Vec::<String>::deserialize(from)?;
        texts.iter().map(|text| text.parse().map_err(D::Error::custom)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn actions_reach_lopsided_and_open_bounds() {
        let space = Space::bounded([0.0, 0.0, 1.0], [10.0, 10.0, f32::INFINITY]);
        let mut mapped = [0.0; 3];
        space.map_action(&[0.5, -3.0, 7.0], &mut mapped);
        assert_eq!(mapped, [7.5, 0.0, 7.0]);
    }

    #[test]
    fn discrete_spaces_keep_their_start() {
        let space = Space::Discrete { counts: vec![3], starts: vec![-1] };
        let mut mapped = [9.0];
        space.map_action(&[0.0], &mut mapped);
        assert_eq!(mapped, [-1.0]);
        assert!(space.check_observation(&[1.0]).is_ok());
        for wrong in [2.0, -2.0, 0.5, f32::NAN] {
            assert!(space.check_observation(&[wrong]).is_err(), "{wrong}");
        }
    }
}
