//! A policy's weights as NumPy's arrays.

use numpy::{AllowTypeChange, PyArray1, PyArrayLikeDyn, PyArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use swingup::nn;

use crate::error::to_python;

pub fn to_arrays<'py>(py: Python<'py>, policy: &nn::Policy) -> PyResult<Bound<'py, PyDict>> {
    let all = PyDict::new(py);
    for (name, shape, values) in policy.tensors() {
        all.set_item(name, PyArray1::from_vec(py, values).reshape(shape)?)?;
    }
    Ok(all)
}

/// A copy of `policy` with the arrays of the mapping `weights`.
pub fn replace(policy: &nn::Policy, weights: &Bound<PyAny>) -> PyResult<nn::Policy> {
    let tensor = |item: PyResult<Bound<PyAny>>| {
        let (name, array): (String, Bound<PyAny>) = item?.extract()?;
        let array: PyArrayLikeDyn<f32, AllowTypeChange> = array.extract().map_err(|_: PyErr| {
            PyValueError::new_err(format!("the weights `{name}` must be an array of numbers"))
        })?;
        let array = array.as_array();
        Ok((name, array.shape().to_vec(), array.iter().copied().collect()))
    };
    let tensors: PyResult<Vec<_>> =
        weights.call_method0("items")?.try_iter()?.map(tensor).collect();
    policy.with_tensors(tensors?).map_err(to_python)
}
