//! Translating between Python's values of a space and the flat rows that algorithms read.

use numpy::{PyArray1, PyArrayMethods};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyInt, PyTuple};
use swingup::core::{EnvSpec, Image, Key, Part, Space};

use crate::Object;
use crate::arrays::{Place, batch_length, holds_floats, read_rows, write_rows};
use crate::masks;

/// Translates the values of one space.
#[derive(Clone)]
pub struct Translator {
    /// The space of Python's values. A leaf that is not in an array is a scalar.
    pub tree: Space,
    /// The space of the rows. If it is a box, the tree's discrete entries are one-hot in it.
    pub flat: Space,
    /// The tree of the actions, which gives the form of a mask.
    actions: Space,
}

/// Those of an environment or a policy.
#[derive(Clone)]
pub struct Translators {
    pub observations: Translator,
    pub actions: Translator,
}

impl Translators {
    /// Between these trees of the observations and the actions, and the spaces of `spec`.
    pub fn new([observations, actions]: [Space; 2], spec: &EnvSpec) -> Self {
        let translator =
            |tree, flat: &Space| Translator { tree, flat: flat.clone(), actions: actions.clone() };
        Self {
            observations: translator(observations, &spec.observations),
            actions: translator(actions.clone(), &spec.actions),
        }
    }

    /// For the plainest values that the spaces of `spec` can have.
    pub fn plain(spec: &EnvSpec) -> Self {
        Self::new([&spec.observations, &spec.actions].map(plain_tree), spec)
    }

    /// Those of one agent of a game.
    pub fn of_agent(&self, name: &str) -> Option<Self> {
        let own = |all: &Translator| {
            let (tree, flat) = all.agents().find(|(tree, _)| tree.name == name)?;
            Some((tree.space.clone(), flat.space.clone()))
        };
        let ((seen, observations), (given, actions)) =
            (own(&self.observations)?, own(&self.actions)?);
        Some(Self::new([seen, given], &EnvSpec { observations, actions, max_steps: None }))
    }
}

/// `flat` with an array around each leaf that has none and is no scalar.
pub fn plain_tree(flat: &Space) -> Space {
    let array = |shape: &[usize], dtype: &str| Space::Array {
        shape: shape.into(),
        dtype: dtype.into(),
        entries: flat.clone().into(),
    };
    match flat {
        Space::Array { .. } | Space::Mask(_) => flat.clone(),
        _ if flat.options().is_some() => flat.clone(),
        Space::Discrete { .. } => array(&[flat.size()], "int64"),
        &Space::Image(Image { frames, height, width, channels }) => {
            array(&[frames, height, width, channels][usize::from(frames == 1)..], "uint8")
        }
        Space::Product(parts) => Space::Product(
            parts.iter().map(|(key, part)| (key.clone(), plain_tree(part))).collect(),
        ),
        Space::Game(agents) => {
            Space::Game(agents.iter().map(|(name, own)| (name.clone(), plain_tree(own))).collect())
        }
        _ => array(&[flat.size()], "float32"),
    }
}

impl Translator {
    pub fn is_game(&self) -> bool {
        matches!(self.flat, Space::Game(_))
    }

    /// Each agent's part of the tree and of the flat space.
    pub fn agents(&self) -> impl Iterator<Item = (Part<'_>, Part<'_>)> {
        self.tree.parts().zip(self.flat.parts())
    }

    /// The length of `value`, if it is a batch.
    pub fn batch(&self, value: &Object) -> Option<usize> {
        batch(&self.tree, value)
    }

    /// Copies `value` into `rows`. `what` names it in a refusal. A game's value is a dict, in which
    /// absent agents are left out.
    pub fn read(
        &self,
        what: &str,
        value: &Object,
        place: Place,
        rows: &mut [f32],
    ) -> Result<(), String> {
        let read = match self.is_game() {
            true => self.read_agents(value, place, rows),
            false => Reader::new(&self.flat, &self.actions, place, rows).read(&self.tree, value),
        };
        read.map_err(|problem| format!("the {what}{problem}"))
    }

    fn read_agents(&self, value: &Object, place: Place, rows: &mut [f32]) -> Result<(), String> {
        let (mut present, mut last) = (0, 0);
        for (index, ((Part { name, space: tree, .. }, flat), actions)) in
            self.agents().zip(self.actions.parts()).enumerate()
        {
            let mut reader =
                Reader::new(flat.space, actions.space, place.after(flat.entries.start), rows);
            let Some((_, own)) = find_agent(value, name) else {
                reader.leave_blank(flat.space);
                continue;
            };
            reader.read(tree, &own).map_err(|problem| format!("[{name:?}]{problem}"))?;
            (present, last) = (present + 1, index);
        }
        // The part that follows the agents': whose turn it is, or the global state.
        if let Some((tree, flat)) = self.agents().nth(self.actions.parts().count()) {
            let place = place.after(flat.entries.start);
            if let Some((_, own)) = find_agent(value, tree.name) {
                let read = Reader::new(flat.space, flat.space, place, rows).read(tree.space, &own);
                return read.map_err(|problem| format!("[{:?}]{problem}", tree.name));
            }
            if present != 1 {
                return Err(" should be a dict with just the agent whose turn it is; \
                    `policy.member(agent)` takes that agent's own observation"
                    .into());
            }
            place.starts().for_each(|start| rows[start] = last as f32);
        }
        let problem = " should be a dict with an entry for each agent";
        (present > 0).then_some(()).ok_or_else(|| problem.into())
    }

    /// A new value from `rows`.
    pub fn write<'py>(&self, py: Python<'py>, place: Place, rows: &[f32]) -> PyResult<Object<'py>> {
        write(py, &self.tree, place, rows)
    }

    /// A game's value for just the agents in the dict `present`, under the keys that it uses.
    pub fn write_for<'py>(
        &self,
        present: &Object<'py>,
        place: Place,
        rows: &[f32],
    ) -> PyResult<Object<'py>> {
        let (py, all) = (present.py(), PyDict::new(present.py()));
        for Part { name, space, entries } in self.tree.parts() {
            if let Some((key, _)) = find_agent(present, name) {
                all.set_item(key, write(py, space, place.after(entries.start), rows)?)?;
            }
        }
        Ok(all.into_any())
    }
}

/// An agent's key and value in `dict`. PettingZoo allows keys of any type, whose text is the name.
pub fn find_agent<'py>(dict: &Object<'py>, name: &str) -> Option<(Object<'py>, Object<'py>)> {
    let entry = |key: Object<'py>| dict.get_item(&key).ok().map(|value| (key, value));
    entry(name.into_bound_py_any(dict.py()).ok()?).or_else(|| {
        let mut keys = dict.call_method0("keys").ok()?.try_iter().ok()?.map_while(Result::ok);
        entry(keys.find(|key| key.str().is_ok_and(|text| text == name))?)
    })
}

pub fn find_part<'py>(value: &Object<'py>, key: &Key) -> Option<Object<'py>> {
    match key {
        Key::Index(index) => value.get_item(index).ok(),
        Key::Name(name) => value.get_item(name).ok(),
    }
}

fn batch(tree: &Space, value: &Object) -> Option<usize> {
    match tree {
        Space::Game(agents) => {
            agents.iter().find_map(|(name, own)| batch(own, &find_agent(value, name)?.1))
        }
        Space::Product(parts) => {
            // A mask has many forms, so its axes say nothing.
            let (key, part) = parts.iter().find(|(_, part)| !matches!(part, Space::Mask(_)))?;
            batch(part, &find_part(value, key)?)
        }
        Space::Array { shape, .. } => batch_length(value, shape.len()),
        _ if value.is_instance_of::<PyInt>() => None,
        _ => batch_length(value, 0),
    }
}

/// Fills one agent's entries of some rows, leaf by leaf.
struct Reader<'a> {
    is_one_hot: bool,
    actions: &'a Space,
    /// Where the next leaf goes.
    place: Place,
    rows: &'a mut [f32],
}

impl<'a> Reader<'a> {
    fn new(flat: &Space, actions: &'a Space, place: Place, rows: &'a mut [f32]) -> Self {
        Self { is_one_hot: matches!(flat, Space::Box { .. }), actions, place, rows }
    }

    fn read(&mut self, tree: &Space, value: &Object) -> Result<(), String> {
        match tree {
            Space::Product(parts) => parts.iter().try_for_each(|(key, part)| {
                let own = find_part(value, key).ok_or_else(|| " is missing".to_owned());
                let read = own.and_then(|own| self.read(part, &own));
                read.map_err(|problem| format!("[{key}]{problem}"))
            }),
            Space::Array { shape, entries, .. } => self.read_leaf(entries, shape, value),
            &Space::Mask(len) => {
                let place = self.place;
                self.place = place.after(len);
                masks::read(self.actions, value, place, self.rows)
            }
            scalar => self.read_leaf(scalar, &[], value),
        }
    }

    fn read_leaf(&mut self, leaf: &Space, shape: &[usize], value: &Object) -> Result<(), String> {
        let (place, is_one_hot, rows) = (self.place, self.is_one_hot, &mut *self.rows);
        self.place = place.after(if is_one_hot { leaf.one_hot_size() } else { leaf.size() });
        if let Space::Image(image) = leaf {
            // Pixels that were scaled to [0, 1] would all become black.
            if holds_floats(value).unwrap_or(false) {
                return Err(" holds floats, but an image is of uint8".into());
            }
            return read_rows(value, shape, place, |bytes, start| {
                image.pack(bytes, &mut rows[start..]);
                Ok(())
            });
        }
        let mut take = |numbers: &[f32], start: usize| match leaf {
            Space::Discrete { counts, starts } if is_one_hot => {
                write_one_hot(numbers, counts, starts, &mut rows[start..])
            }
            _ => {
                rows[start..][..numbers.len()].copy_from_slice(numbers);
                Ok(())
            }
        };
        // An `int` need not go through NumPy.
        if shape.is_empty()
            && place.batch.is_none()
            && let Ok(number) = value.extract::<i64>()
        {
            return take(&[number as f32], place.offset);
        }
        read_rows(value, shape, place, take)
    }

    /// Writes a valid value for an absent agent: zeros, the least of each discrete entry, and a
    /// mask that allows everything.
    fn leave_blank(self, flat: &Space) {
        for start in self.place.starts() {
            let row = &mut self.rows[start..][..flat.size()];
            row.fill(0.0);
            flat.for_each_leaf(|leaf| match leaf.space {
                Space::Discrete { starts, .. } => {
                    let pairs = row[leaf.entries].iter_mut().zip(starts);
                    pairs.for_each(|(entry, &least)| *entry = least as f32);
                }
                Space::Mask(_) => row[leaf.entries].fill(1.0),
                _ => {}
            });
        }
    }
}

fn write_one_hot(
    values: &[f32],
    counts: &[usize],
    starts: &[i32],
    row: &mut [f32],
) -> Result<(), String> {
    let mut first = 0;
    for ((&value, &count), &start) in values.iter().zip(counts).zip(starts) {
        let index = value - start as f32;
        if index.fract() != 0.0 || !(0.0..count as f32).contains(&index) {
            return Err(format!(" has {value}, but its space is Discrete({count}, start={start})"));
        }
        row[first..][..count].fill(0.0);
        row[first + index as usize] = 1.0;
        first += count;
    }
    Ok(())
}

/// A new value of `tree` from `rows`.
pub fn write<'py>(
    py: Python<'py>,
    tree: &Space,
    place: Place,
    rows: &[f32],
) -> PyResult<Object<'py>> {
    match tree {
        Space::Game(_) => {
            let all = PyDict::new(py);
            for Part { name, space, entries } in tree.parts() {
                all.set_item(name, write(py, space, place.after(entries.start), rows)?)?;
            }
            Ok(all.into_any())
        }
        Space::Product(parts) => {
            let (all, mut place) = (PyDict::new(py), place);
            for (key, part) in parts {
                let value = write(py, part, place, rows)?;
                match key {
                    Key::Index(index) => all.set_item(index, value),
                    Key::Name(name) => all.set_item(name, value),
                }?;
                place = place.after(part.size());
            }
            let is_tuple = parts.iter().zip(0..).all(|((key, _), index)| *key == Key::Index(index));
            Ok(if is_tuple { PyTuple::new(py, all.values())?.into_any() } else { all.into_any() })
        }
        &Space::Mask(len) => write_rows(py, &[len], "int8", place, rows),
        Space::Array { shape, dtype, entries } => {
            let Space::Image(image) = &**entries else {
                return write_rows(py, shape, dtype, place, rows);
            };
            let frames =
                |start| (0..image.frames).map(move |index| image.frame(&rows[start..], index));
            let bytes = place.starts().flat_map(frames).collect::<Vec<_>>().concat();
            Ok(PyArray1::from_vec(py, bytes).reshape(place.shape(shape))?.into_any())
        }
        _ if place.batch.is_none() => (rows[place.offset] as i64).into_bound_py_any(py),
        _ => write_rows(py, &[], "int64", place, rows),
    }
}
