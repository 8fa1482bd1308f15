//! Action masks, in each form that Python's environments give them.

use numpy::{PyArrayDescrMethods, PyArrayMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyEllipsis, PyList, PyMapping, PyTuple};
use swingup::core::{Key, Space};

use crate::Object;
use crate::arrays::{Place, as_array};
use crate::values::{find_agent, find_part};

const KEY: &str = "action_mask";

/// The length of the mask for `actions`.
fn options(actions: &Space) -> usize {
    let mut total = 0;
    actions.for_each_leaf(|leaf| {
        if let Space::Discrete { counts, .. } = leaf.space {
            total += counts.iter().sum::<usize>();
        }
    });
    total
}

/// Copies the mask for `actions` into `rows`. It is flat, as in sb3-contrib, or nested like the
/// actions, as Gymnasium's `sample` takes it. `...` allows everything.
pub fn read(actions: &Space, value: &Object, place: Place, rows: &mut [f32]) -> Result<(), String> {
    let len = options(actions);
    if value.is_instance_of::<PyEllipsis>() {
        place.starts().for_each(|start| rows[start..][..len].fill(1.0));
        return Ok(());
    }
    let is_by_row = value.is_instance_of::<PyList>()
        || value.cast::<PyUntypedArray>().is_ok_and(|array| array.dtype().kind() == b'O');
    let is_nested = value.is_instance_of::<PyTuple>() || value.is_instance_of::<PyDict>();
    let done = if is_by_row && place.batch.is_some() && value.len().ok() == place.batch {
        return place.starts().enumerate().try_for_each(|(row, start)| {
            let own = value.get_item(row).map_err(|error| format!(" is unusable ({error})"))?;
            read(actions, &own, Place::ONE.after(start), rows)
        });
    } else if is_nested && place.batch.is_some() {
        read_nested(actions, value, place, rows)
    } else {
        read_flat(len, value, place, rows).or_else(|| read_nested(actions, value, place, rows))
    };
    done.ok_or_else(|| {
        format!(
            " is {value:?}, but an action mask has a 0 or a 1 for each of the {len} options of \
             {actions}. If it is no mask, train with `env.action_masks = false`"
        )
    })
}

fn read_flat(len: usize, value: &Object, place: Place, rows: &mut [f32]) -> Option<()> {
    let array = as_array::<f32>(value).ok()?;
    let has_rows = place.batch.is_none_or(|batch| array.shape().first() == Some(&batch));
    let array = array.try_readonly().ok()?;
    let flags = array.as_slice().ok()?;
    (has_rows && flags.len() == place.batch.unwrap_or(1) * len).then(|| {
        let pairs = flags.chunks_exact(len).zip(place.starts());
        pairs.for_each(|(flags, start)| rows[start..][..len].copy_from_slice(flags));
    })
}

fn read_nested(actions: &Space, value: &Object, mut place: Place, rows: &mut [f32]) -> Option<()> {
    match actions {
        Space::Product(parts) => {
            for (key, part) in parts.iter().filter(|(_, part)| options(part) > 0) {
                let own = find_part(value, key)?;
                let everything = PyEllipsis::get(value.py());
                let own = if own.is_none() { everything.as_any() } else { &own };
                read(part, own, place, rows).ok()?;
                place = place.after(options(part));
            }
            Some(())
        }
        Space::Array { entries, .. } => read_nested(entries, value, place, rows),
        Space::Discrete { counts, .. } => {
            let mut pieces = Vec::new();
            collect_pieces(value, 0, &mut pieces)?;
            (pieces.len() == counts.len()).then_some(())?;
            counts.iter().zip(pieces).try_for_each(|(&count, piece)| {
                let own = place;
                place = place.after(count);
                read_flat(count, &piece, own, rows)
            })
        }
        _ => None,
    }
}

/// The mask of each entry. Tuples are nested as deeply as a `MultiDiscrete` has axes.
fn collect_pieces<'py>(
    value: &Object<'py>,
    depth: usize,
    all: &mut Vec<Object<'py>>,
) -> Option<()> {
    const MOST_AXES: usize = 32;
    for piece in value.try_iter().ok()? {
        let piece = piece.ok()?;
        let holds_masks = piece.is_instance_of::<PyTuple>()
            && piece.get_item(0).is_ok_and(|first| first.len().is_ok());
        match holds_masks && depth < MOST_AXES {
            true => collect_pieces(&piece, depth + 1, all)?,
            false => all.push(piece),
        }
    }
    Some(())
}

/// A value of `tree` from what a policy's caller has given, which may be a dict for a game's agents.
pub fn join<'py>(
    tree: &Space,
    observation: &Object<'py>,
    mask: Option<&Object<'py>>,
) -> PyResult<Object<'py>> {
    let parts = match tree {
        Space::Game(agents) if tree.mask_entries().is_some() => {
            let all = PyDict::new(observation.py());
            for (name, own) in agents {
                let Some((key, seen)) = find_agent(observation, name) else { continue };
                let mask = mask.and_then(|masks| find_agent(masks, name)).map(|(_, mask)| mask);
                all.set_item(key, join(own, &seen, mask.as_ref())?)?;
            }
            return Ok(all.into_any());
        }
        Space::Product(parts) if parts.iter().any(|(_, part)| matches!(part, Space::Mask(_))) => {
            parts
        }
        _ if mask.is_none() => return Ok(observation.clone()),
        _ => {
            let problem = "this policy was trained without action masks, so it takes no `mask`";
            return Err(PyValueError::new_err(problem));
        }
    };
    let given = observation.cast::<PyMapping>().ok();
    let holds = |key: &str| given.is_some_and(|given| given.contains(key).unwrap_or(false));
    let mask = match (mask, holds(KEY)) {
        (None, true) => return Ok(observation.clone()),
        (Some(mask), false) => mask,
        (None, false) => {
            return Err(PyValueError::new_err(
                "this policy was trained with action masks, so it needs the current one: pass \
                 `mask=info[\"action_mask\"]` or `mask=env.action_masks()`",
            ));
        }
        (Some(_), true) => {
            let problem = "the observation holds its `action_mask`, so leave out `mask`";
            return Err(PyValueError::new_err(problem));
        }
    };
    let whole = PyDict::new(observation.py());
    let is_wrapper = |key: &Key| matches!(key, Key::Name(name) if name == "observation");
    match given {
        Some(given) if parts.len() > 2 || !parts.iter().any(|(key, _)| is_wrapper(key)) => {
            whole.update(given)?
        }
        _ => whole.set_item("observation", observation)?,
    }
    whole.set_item(KEY, mask)?;
    Ok(whole.into_any())
}
