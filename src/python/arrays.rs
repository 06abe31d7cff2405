//! Arrays on their way from Python and back.

use std::ffi::CStr;
use std::path::PathBuf;

use arrow_array::RecordBatchReader;
use arrow_array::ffi_stream::RecordBatchStreamReader;
use numpy::{IntoPyArray, PyArray1, PyArrayMethods};
use pyo3::exceptions::{PyKeyboardInterrupt, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::formats::Frame;
use crate::sampling::Gathered;

const STREAM: &CStr = c"arrow_array_stream";

/// Any integers that NumPy takes as a vector.
pub struct Integers(pub Vec<i64>);

impl FromPyObject<'_, '_> for Integers {
    type Error = PyErr;

    fn extract(given: Borrowed<PyAny>) -> PyResult<Integers> {
        if let Ok(array) = given.cast::<PyArray1<i64>>() {
            return Ok(Integers(array.try_readonly()?.as_array().to_vec()));
        }
        let array = given.py().import("numpy")?.call_method1("atleast_1d", (given,))?;
        let kind: char = array.getattr("dtype")?.getattr("kind")?.extract()?;
        if array.getattr("ndim")?.extract::<usize>()? != 1
            || !("iu".contains(kind) || array.len()? == 0)
        {
            return Err(PyTypeError::new_err("expected a vector of integers"));
        }
        array.call_method1("astype", ("int64",))?.extract()
    }
}

impl Integers {
    /// A negative one becomes too large to be any node's.
    pub fn numbers(self) -> Vec<u64> {
        bytemuck::cast_vec(self.0)
    }
}

pub fn int64(python: Python<'_>, numbers: Vec<u64>) -> Bound<'_, PyArray1<i64>> {
    bytemuck::cast_vec::<_, i64>(numbers).into_pyarray(python)
}

/// Each feature's name and its rows, which are not copied.
pub fn rows<'py>(
    python: Python<'py>,
    features: Vec<Gathered>,
) -> PyResult<Vec<(String, Bound<'py, PyAny>)>> {
    let convert = |Gathered { name, dtype, shape, bytes }| {
        let code = format!("{}{}", &dtype.to_string()[..1], dtype.bytes());
        let shape = Vec::from_iter([-1].into_iter().chain(shape.iter().map(|it| it.cast_signed())));
        let values = bytes.into_pyarray(python).call_method1("view", (code,))?;
        Ok((name, values.call_method1("reshape", (shape,))?))
    };
    features.into_iter().map(convert).collect()
}

/// Takes the batches of a `table` that has Arrow's stream interface, without copying them.
pub fn frame(name: PathBuf, table: &Bound<PyAny>) -> PyResult<Frame> {
    let python = table.py();
    let refuse = |cause: &dyn std::fmt::Display| {
        super::Error::new_err(format!("cannot read {} as a table: {cause}", name.display()))
    };
    let capsule = table.call_method0("__arrow_c_stream__").map_err(|error| match error {
        _ if error.is_instance_of::<pyo3::exceptions::PyException>(python) => refuse(&error),
        interrupt => interrupt,
    })?;
    let stream = capsule.cast::<PyCapsule>()?.pointer_checked(Some(STREAM))?;
    // SAFETY: a capsule of this name holds such a stream. It is moved out, and marked as released.
    let reader = unsafe { RecordBatchStreamReader::from_raw(stream.as_ptr().cast()) };
    let mut reader = reader.map_err(|error| refuse(&error))?;
    let mut batches = Vec::new();
    while let Some(batch) = python.detach(|| reader.next()) {
        python.check_signals()?;
        batches.push(batch.map_err(|error| match error.to_string() {
            // A producer in Python has had the signal, and Arrow passes on only its text.
            cause if cause.contains("KeyboardInterrupt") => PyKeyboardInterrupt::new_err(()),
            cause => refuse(&cause),
        })?);
    }
    Ok(Frame { schema: reader.schema(), batches, name })
}
