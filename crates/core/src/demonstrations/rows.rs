//! Checking arrays against spaces, and copying them into a rollout's rows.

use super::{Array, Demonstrations, Values, refusal};
use crate::{EnvSpec, Error, Experience, Leaf, Result, Space};

/// How far past its bound an action may have been rounded, as a share of that bound.
const ROUNDING: f32 = 1e-6;

/// An array that has been found to have the right shape.
struct Rows<'a> {
    name: &'a str,
    values: &'a Values,
    width: usize,
}

impl Demonstrations {
    /// The number of steps, which the first array of actions decides.
    pub(super) fn steps(&self, spec: &EnvSpec) -> Result<usize> {
        let (name, array) = self.find(&names("actions", &spec.actions.leaf_names()[0]))?;
        let steps = array.shape.first().filter(|&&steps| steps > 0 && !array.shape.contains(&0));
        steps.copied().ok_or_else(|| refusal(name, "has no rows".into()))
    }

    pub(super) fn read_observations(
        &self,
        prefix: &str,
        spec: &EnvSpec,
        rows: &mut [f32],
    ) -> Result<()> {
        self.read_leaves(prefix, &spec.observations, rows, |leaf, entry, value| match leaf {
            Space::Box { .. } => finite(value),
            Space::Discrete { counts, starts } => {
                option(value, starts[entry], counts[entry]).map(|_| value)
            }
            _ => option(value, 0, 2),
        })
    }

    /// Writes them as an agent gives them, so that [`Space::map_action`] leads back.
    pub(super) fn read_actions(&self, spec: &EnvSpec, rows: &mut [f32]) -> Result<()> {
        self.read_leaves("actions", &spec.actions, rows, |leaf, entry, value| match leaf {
            Space::Box { low, high } => unit_action(value, low[entry], high[entry]),
            Space::Discrete { counts, starts } => option(value, starts[entry], counts[entry]),
            _ => finite(value),
        })
    }

    pub(super) fn read_rewards(&self, rewards: &mut [f32]) -> Result<()> {
        let array = self.rows(&["rewards".into()], rewards.len(), &[])?;
        array.copy(rewards.chunks_exact_mut(1), |_, value| finite(value))
    }

    pub(super) fn flags(&self, name: &str, steps: usize) -> Result<Vec<bool>> {
        let mut flags = vec![0.0; steps];
        let array = self.rows(&[name.into()], steps, &[])?;
        array.copy(flags.chunks_exact_mut(1), |_, value| option(value, 0, 2))?;
        Ok(flags.into_iter().map(|flag| flag == 1.0).collect())
    }

    /// Fills `rows` with values of `space`. `convert` is given a leaf, one of its entries and that
    /// entry's value, and gives the number to keep or what the value should have been.
    fn read_leaves(
        &self,
        prefix: &str,
        space: &Space,
        rows: &mut [f32],
        convert: impl Fn(&Space, usize, f32) -> Result<f32, String>,
    ) -> Result<()> {
        let steps = rows.len() / space.size();
        for (leaf, name) in space.leaves().into_iter().zip(space.leaf_names()) {
            let array = self.rows(&names(prefix, &name), steps, &shape_of(&leaf))?;
            let rows = rows.chunks_exact_mut(space.size());
            let rows = rows.map(|row| &mut row[leaf.entries.clone()]);
            match (leaf.space, array.values) {
                (Space::Image(image), Values::Bytes(bytes)) => {
                    bytes.chunks_exact(array.width).zip(rows).for_each(|(b, to)| image.pack(b, to));
                }
                // Pixels that were scaled to [0, 1] would all become black.
                (Space::Image(_), _) => {
                    return Err(refusal(array.name, "must be of uint8, as an image is".into()));
                }
                _ => array.copy(rows, |entry, value| convert(leaf.space, entry, value))?,
            }
        }
        Ok(())
    }

    /// The array that goes by one of `names`, if it has `steps` rows of this shape.
    fn rows(&self, names: &[String], steps: usize, shape: &[usize]) -> Result<Rows<'_>> {
        let (name, Array { shape: found, values }) = self.find(names)?;
        let long_axes = |shape: &[usize]| Vec::from_iter(shape.iter().copied().filter(|&x| x != 1));
        let (own, needed) = (long_axes(found.get(1..).unwrap_or_default()), long_axes(shape));
        let width = needed.iter().product();
        // A flat row has no order of axes to get wrong.
        let is_flat = own.len().min(needed.len()) <= 1 && own.iter().product::<usize>() == width;
        if found.first() == Some(&steps) && (is_flat || own == needed) {
            return Ok(Rows { name, values, width });
        }
        let needed = [&[steps], &needed[..]].concat();
        let problem = format!(
            "has the shape {found:?}, but should have {needed:?}: a row for each of the {steps} actions"
        );
        Err(refusal(name, problem))
    }

    fn find(&self, names: &[String]) -> Result<(&str, &Array)> {
        let found = names.iter().find_map(|name| self.arrays.get_key_value(name));
        match found {
            Some((name, Array { values: Values::Unusable(kind), .. })) => Err(refusal(
                name,
                format!("has the type {kind}, but needs float32, float64, integers or booleans"),
            )),
            Some((name, array)) => Ok((name, array)),
            None => {
                let (name, others) = (&names[0], Vec::from_iter(self.arrays.keys()));
                let problem = format!("the demonstrations have no array `{name}`, only {others:?}");
                Err(Error::Invalid(problem))
            }
        }
    }
}

impl Rows<'_> {
    fn copy<'a>(
        &self,
        rows: impl Iterator<Item = &'a mut [f32]>,
        convert: impl Fn(usize, f32) -> Result<f32, String>,
    ) -> Result<()> {
        for (row, entries) in rows.enumerate() {
            for (entry, to) in entries.iter_mut().enumerate() {
                let value = match self.values {
                    Values::Numbers(numbers) => numbers[row * self.width + entry],
                    Values::Bytes(bytes) => bytes[row * self.width + entry].into(),
                    Values::Unusable(_) => f32::NAN,
                };
                *to = convert(entry, value).map_err(|expected| {
                    let place = if self.width > 1 { format!(", entry {entry}") } else { "".into() };
                    refusal(
                        self.name,
                        format!("has {value} in row {row}{place}, but needs {expected}"),
                    )
                })?;
            }
        }
        Ok(())
    }
}

/// Refuses an action that its own step's mask forbids.
pub(super) fn check_legal(spec: &EnvSpec, steps: &Experience) -> Result<()> {
    let Some(mask) = spec.observations.mask_entries() else { return Ok(()) };
    for (entry, options) in spec.actions.discrete_entries() {
        let is_masked = |&row: &usize| {
            let option = options.start + steps.action(row)[entry] as usize;
            steps.observation(row)[mask.start + option] == 0.0
        };
        if let Some(row) = (0..steps.rows()).find(is_masked) {
            let problem = format!("has an action in row {row} that the mask of that row forbids");
            return Err(refusal("actions", problem));
        }
    }
    Ok(())
}

/// What the array of a leaf may be called, the usual name first. An environment whose mask is no
/// part of its own observation shows that under the key `observation`, which may be left out.
fn names(prefix: &str, leaf: &str) -> Vec<String> {
    let full = if leaf.is_empty() { prefix.into() } else { format!("{prefix}.{leaf}") };
    let short = match leaf.strip_prefix("observation") {
        Some(rest) if rest.is_empty() || rest.starts_with('.') => Some(format!("{prefix}{rest}")),
        _ => (leaf == "action_mask").then(|| prefix.replace("observations", "action_masks")),
    };
    short.into_iter().chain([full]).collect()
}

fn shape_of(leaf: &Leaf) -> Vec<usize> {
    match (leaf.shape, leaf.space) {
        (Some(shape), _) => shape.into(),
        (_, Space::Image(image)) => vec![image.frames, image.height, image.width, image.channels],
        _ => vec![leaf.entries.len()],
    }
}

fn finite(value: f32) -> Result<f32, String> {
    if value.is_finite() { Ok(value) } else { Err("a finite number".into()) }
}

/// The index of `value` among `count` whole numbers from `start` on.
fn option(value: f32, start: i32, count: usize) -> Result<f32, String> {
    let index = value - start as f32;
    match index.fract() == 0.0 && (0.0..count as f32).contains(&index) {
        true => Ok(index),
        false => Err(format!("a whole number from {start} to {}", start as i64 + count as i64 - 1)),
    }
}

/// A real action, moved to `[-1, 1]` if both its bounds are finite.
fn unit_action(value: f32, low: f32, high: f32) -> Result<f32, String> {
    if !(low - ROUNDING * low.abs()..=high + ROUNDING * high.abs()).contains(&finite(value)?) {
        return Err(format!("a number from {low} to {high}"));
    }
    let (middle, reach) = (0.5 * high + 0.5 * low, 0.5 * high - 0.5 * low);
    Ok(match reach.is_finite() {
        true => ((value - middle) / reach.max(f32::MIN_POSITIVE)).clamp(-1.0, 1.0),
        false => value,
    })
}
