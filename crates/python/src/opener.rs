//! From an `Opener` of `swingup/_opening.py` to batches of its environment.

use std::sync::Arc;

use pyo3::prelude::*;
use swingup::core::{Goals, Step};
use swingup::runner::EnvFactory;

use crate::arrays::{Place, read_numbers};
use crate::batch::Batch;
use crate::description::Description;
use crate::error::{WrongOutput, raised};
use crate::notes;
use crate::values::write;
use crate::vector::VectorBatch;

/// An `Opener`, and what it says of its environment.
pub struct Opener {
    object: Py<PyAny>,
    pub description: Arc<Description>,
    pub fingerprint: Option<String>,
    /// Whether its copies are `Link`s of `swingup/_links.py`.
    pub is_remote: bool,
    has_goals: bool,
    /// Whether a game's observations end with its `state()`.
    shows_state: bool,
    /// The same environment with that, if it has one.
    pub with_state: Option<Arc<Self>>,
}

pub fn factory(object: &Bound<PyAny>) -> PyResult<EnvFactory> {
    let opener = |description: &str, shows_state, with_state| {
        PyResult::Ok(Arc::new(Opener {
            object: object.clone().unbind(),
            description: Description::parse(description)?,
            fingerprint: object.getattr("fingerprint")?.extract()?,
            is_remote: object.getattr("processes")?.is_truthy()?,
            has_goals: object.getattr("has_goals")?.extract()?,
            shows_state,
            with_state,
        }))
    };
    let with_state: Option<String> = object.getattr("description_with_state")?.extract()?;
    let with_state = with_state.map(|description| opener(&description, true, None)).transpose()?;
    let opener = opener(object.getattr("description")?.extract()?, false, with_state)?;
    let vector_copies: Option<usize> = object.getattr("vector_copies")?.extract()?;
    Ok(Arc::new(move |copies| match vector_copies {
        Some(own) => Ok(Box::new(VectorBatch::new(opener.clone(), own))),
        None => Ok(Box::new(Batch::new(opener.clone(), copies))),
    }))
}

impl Opener {
    pub fn open<'py>(&self, py: Python<'py>, seed: Option<u32>) -> PyResult<Bound<'py, PyAny>> {
        self.object.bind(py).call_method1("open", (seed, self.shows_state))
    }

    pub fn close(&self, opened: &Bound<PyAny>) {
        if let Err(error) = self.object.call_method1(opened.py(), "close", (opened,)) {
            error.write_unraisable(opened.py(), Some(opened));
        }
    }

    pub fn notes(&self) -> String {
        notes::write(&self.description.translators)
    }

    pub fn goals(self: &Arc<Self>) -> Option<Goals> {
        let space = &self.description.spec.observations;
        space.goal_entries().filter(|_| self.has_goals)?;
        let (goal, opener) = (space.part("achieved_goal")?.0.clone(), self.clone());
        Some(Goals::batched(move |achieved, desired, steps| {
            let (rows, mut numbers) = (steps.len(), vec![0.0; 2 * steps.len()]);
            let (rewards, terminated) = numbers.split_at_mut(rows);
            let place = Place::rows(Some(rows), goal.size());
            Python::attach(|py| {
                let [achieved, desired] =
                    [achieved, desired].map(|all| write(py, &goal, place, all));
                let outcomes =
                    opener.object.bind(py).call_method1("outcomes", (achieved?, desired?, rows))?;
                let read = |index, numbers| {
                    PyResult::Ok(read_numbers(&outcomes.get_item(index)?, numbers))
                };
                let both = read(0, &mut *rewards)?.and(read(1, &mut *terminated)?);
                both.ok_or_else(|| WrongOutput::new_err("`compute_reward` must give numbers"))
            })
            .map_err(raised)?;
            for (row, step) in steps.iter_mut().enumerate() {
                *step = Step::new(rewards[row], terminated[row] != 0.0);
            }
            Ok(())
        }))
    }
}
