//! Actions as an agent gives them: drawing, checking and encoding them, and mapping them to the
//! environment's units.

use std::ops::Range;

use super::{Leaf, Space, advance};
use crate::Rng;

impl Space {
    /// Whether an agent could have given all of `actions`: finite numbers, or indices from 0.
    pub fn holds_actions(&self, actions: &[f32]) -> bool {
        match self {
            Self::Box { .. } => actions.iter().all(|action| action.is_finite()),
            Self::Discrete { counts, .. } => {
                let mut indices = actions.iter().zip(counts.iter().cycle());
                indices.all(|(index, &count)| (0.0..count as f32).contains(index))
            }
            Self::Image(_) | Self::Mask(_) => false,
            _ => actions.chunks_exact(self.size()).all(|action| {
                self.placed_children().all(|(child, entries)| child.holds_actions(&action[entries]))
            }),
        }
    }

    /// For each discrete entry in turn, the span of its options among those of all. That is the
    /// layout of an action mask, and of a policy's logits.
    pub fn option_spans(&self) -> Vec<Range<usize>> {
        let (mut spans, mut end) = (Vec::new(), 0);
        self.for_each_leaf(|leaf| {
            if let Self::Discrete { counts, .. } = leaf.space {
                spans.extend(counts.iter().map(|&count| advance(&mut end, count)));
            }
        });
        spans
    }

    /// The options of all discrete entries together: the length of an action mask.
    pub fn total_options(&self) -> usize {
        self.option_spans().last().map_or(0, |span| span.end)
    }

    /// The place of each discrete entry in an action, with the [span](Self::option_spans) of its
    /// options.
    pub fn discrete_entries(&self) -> Vec<(usize, Range<usize>)> {
        let leaves = self.leaves().into_iter();
        let discrete = leaves.filter(|leaf| matches!(leaf.space, Self::Discrete { .. }));
        discrete.flat_map(|leaf| leaf.entries).zip(self.option_spans()).collect()
    }

    /// Draws an action as an agent gives it: uniform, or normal where there are no bounds.
    pub fn sample_action(&self, rng: &mut Rng, action: &mut [f32]) {
        self.sample_legal_action(&[], rng, action);
    }

    /// The same among the options that an action `mask` allows. An empty one allows all.
    pub fn sample_legal_action(&self, mask: &[f32], rng: &mut Rng, action: &mut [f32]) {
        let mut end = 0;
        self.for_each_leaf(|Leaf { space, entries, .. }| {
            for (entry, action) in action[entries].iter_mut().enumerate() {
                *action = match space {
                    Self::Box { low, high } if (high[entry] - low[entry]).is_infinite() => {
                        rng.normal()
                    }
                    Self::Discrete { counts, .. } => {
                        let flags = mask.get(advance(&mut end, counts[entry])).unwrap_or_default();
                        let legal = (0..flags.len()).filter(|&option| flags[option] != 0.0);
                        rng.choose(legal).unwrap_or_else(|| rng.below(counts[entry])) as f32
                    }
                    _ => rng.uniform(-1.0, 1.0) as f32,
                };
            }
        });
    }

    /// The log-probability of any action that [`sample_legal_action`](Self::sample_legal_action)
    /// draws in a bounded space. Its negative is the entropy that no policy exceeds.
    pub fn uniform_log_prob(&self, mask: &[f32]) -> f32 {
        let (mut entropy, mut end) = (0.0, 0);
        self.for_each_leaf(|leaf| match leaf.space {
            Self::Discrete { counts, .. } => {
                for &count in counts {
                    let flags = mask.get(advance(&mut end, count));
                    entropy += flags.map_or(count as f32, |flags| flags.iter().sum()).max(1.0).ln();
                }
            }
            // Real numbers lie in [-1, 1].
            _ => entropy += leaf.entries.len() as f32 * std::f32::consts::LN_2,
        });
        -entropy
    }

    /// Replaces `encoded` by any number of an agent's actions, with discrete entries one-hot.
    pub fn encode_actions(&self, actions: &[f32], encoded: &mut Vec<f32>) {
        let (size, width, mut first) = (self.size(), self.one_hot_size(), 0);
        encoded.clear();
        encoded.resize(actions.len() / size * width, 0.0);
        self.for_each_leaf(|Leaf { space, entries, .. }| {
            for (entry, column) in entries.enumerate() {
                let count = match space {
                    Self::Discrete { counts, .. } => Some(counts[entry]),
                    _ => None,
                };
                for (action, row) in actions.chunks_exact(size).zip(encoded.chunks_exact_mut(width))
                {
                    match count {
                        Some(count) => row[first + (action[column] as usize).min(count - 1)] = 1.0,
                        None => row[first] = action[column],
                    }
                }
                first += count.unwrap_or(1);
            }
        });
    }

    /// Turns an agent's action into the environment's. An agent acts in `[-1, 1]` where both
    /// bounds are finite, and counts discrete actions from 0. Real numbers are clipped to the
    /// bounds.
    #[inline]
    pub fn map_action(&self, action: &[f32], mapped: &mut [f32]) {
        let entries = mapped.iter_mut().zip(action);
        match self {
            Self::Box { low, high } => {
                for ((mapped, &action), (&low, &high)) in entries.zip(low.iter().zip(high)) {
                    let (middle, reach) = (0.5 * high + 0.5 * low, 0.5 * high - 0.5 * low);
                    let free = if reach.is_finite() { middle + reach * action } else { action };
                    *mapped = free.max(low).min(high);
                }
            }
            Self::Discrete { starts, .. } => {
                for ((mapped, action), &start) in entries.zip(starts) {
                    *mapped = action + start as f32;
                }
            }
            Self::Image(_) | Self::Mask(_) => {}
            _ => self.map_children_actions(action, mapped),
        }
    }

    fn map_children_actions(&self, action: &[f32], mapped: &mut [f32]) {
        for (child, entries) in self.placed_children() {
            child.map_action(&action[entries.clone()], &mut mapped[entries]);
        }
    }
}
