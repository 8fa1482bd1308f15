//! Errors on their way from Python through the library, and back.

use std::fmt;

use pyo3::exceptions::{PyArithmeticError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use swingup::Error;
use swingup::core::{CopyError, EnvError};

pyo3::create_exception!(
    swingup,
    DivergedError,
    PyArithmeticError,
    "Learning produced infinite or undefined numbers."
);

pyo3::create_exception!(
    swingup._native,
    WrongOutput,
    PyValueError,
    "An environment gave something that does not fit its spaces."
);

/// An exception that an environment raised. The command line shows its traceback.
#[derive(Debug)]
struct Raised(PyErr);

impl fmt::Display for Raised {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let traceback = Python::attach(|py| self.0.traceback(py)?.format().ok());
        write!(f, "{}\n{}", self.0, traceback.unwrap_or_default())
    }
}

impl std::error::Error for Raised {}

/// Keeps an exception whole, for [`to_python`] to raise again.
pub fn raised(error: PyErr) -> EnvError {
    Box::new(Raised(error))
}

/// The same for an exception of one copy in a batch.
pub fn raised_in(copy: usize) -> impl Fn(PyErr) -> CopyError {
    move |error| CopyError { copy, cause: raised(error) }
}

pub fn to_python(error: Error) -> PyErr {
    let message = error.to_string();
    let inner = match error {
        Error::File { error, .. } => *error,
        other => other,
    };
    match inner {
        Error::Env { worker, step, cause } => {
            let place = format!("in the environment of worker {worker}, at its step {step}");
            raise_again(cause, &place, |cause| Error::Env { worker, step, cause })
        }
        Error::Evaluation { step, cause } => {
            let place = format!("in the environment during evaluation, at its step {step}");
            raise_again(cause, &place, |cause| Error::Evaluation { step, cause })
        }
        Error::Io(error) => std::io::Error::new(error.kind(), message).into(),
        Error::Diverged { .. } => DivergedError::new_err(message),
        Error::Network(_) | Error::Panic(_) => PyRuntimeError::new_err(message),
        _ => PyValueError::new_err(message),
    }
}

/// An environment's own exception, with a note of its `place`. Any other failure, and an output
/// that is wrong, becomes a `ValueError` with the message of the error that `locate` makes.
fn raise_again(cause: EnvError, place: &str, locate: impl Fn(EnvError) -> Error) -> PyErr {
    Python::attach(|py| {
        let cause = match cause.downcast::<Raised>() {
            Ok(wrong) if wrong.0.is_instance_of::<WrongOutput>(py) => {
                wrong.0.value(py).to_string().into()
            }
            Ok(raised) => {
                _ = raised.0.add_note(py, place);
                return raised.0;
            }
            Err(cause) => cause,
        };
        PyValueError::new_err(locate(cause).to_string())
    })
}
