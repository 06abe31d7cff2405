//! The operator library on NumPy's arrays. Indices are int64, and results come back to the host.

mod coo;
mod products;

use numpy::{IntoPyArray, PyArray1, PyArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::arrays::Integers;
use crate::sparse::{self, Array, Device, Tensor};

type Indices<'py> = Bound<'py, PyArray1<i64>>;

impl From<sparse::Error> for PyErr {
    fn from(error: sparse::Error) -> PyErr {
        super::Error::new_err(error.to_string())
    }
}

/// Runs operators without the interpreter's lock.
fn compute<T: Send>(
    python: Python,
    work: impl FnOnce() -> sparse::Result<T> + Send,
) -> PyResult<T> {
    Ok(python.detach(work)?)
}

fn parse_device(name: &str) -> PyResult<Device> {
    let ordinal = name.strip_prefix("cuda:").and_then(|it| it.parse().ok());
    match (name, ordinal) {
        ("cpu", _) => Ok(Device::CPU),
        ("cuda", _) | (_, Some(_)) => Ok(Device::cuda(ordinal.unwrap_or(0))?),
        _ => {
            Err(PyValueError::new_err(format!("expected 'cpu', 'cuda' or 'cuda:N', not {name:?}")))
        }
    }
}

fn on(device: &Device, indices: Integers) -> sparse::Result<Array<i64>> {
    Array::from(indices.0).to_device(device)
}

fn to_numpy<'py>(python: Python<'py>, array: &Array<i64>) -> PyResult<Indices<'py>> {
    Ok(array.to_vec()?.into_pyarray(python))
}

/// Numbers `nodes` and then their new `neighbors`, of which each node has one of `counts`. Returns the
/// edges' sources and targets in those numbers, and the nodes.
#[pyfunction]
#[pyo3(signature = (nodes, neighbors, counts, device="cpu"))]
fn reindex<'py>(
    python: Python<'py>,
    nodes: Integers,
    neighbors: Integers,
    counts: Integers,
    device: &str,
) -> PyResult<(Indices<'py>, Indices<'py>, Indices<'py>)> {
    let nodes = on(&parse_device(device)?, nodes)?;
    let it = compute(python, || sparse::reindex(nodes, &[neighbors.0.into()], &[counts.0.into()]))?;
    Ok((to_numpy(python, &it.src)?, to_numpy(python, &it.dst)?, to_numpy(python, &it.nodes)?))
}

/// One key for each entry, given its coordinate in each of `dims`.
#[pyfunction]
#[pyo3(signature = (coords, dims, device="cpu"))]
fn flatten<'py>(
    python: Python<'py>,
    coords: Vec<Integers>,
    dims: Vec<usize>,
    device: &str,
) -> PyResult<Indices<'py>> {
    let device = parse_device(device)?;
    let coords =
        coords.into_iter().map(|it| on(&device, it)).collect::<sparse::Result<Vec<_>>>()?;
    to_numpy(python, &compute(python, || sparse::flatten(&coords, &dims, dims.len()))?)
}

/// The inverse of `flatten`.
#[pyfunction]
#[pyo3(signature = (keys, dims, device="cpu"))]
fn unflatten<'py>(
    python: Python<'py>,
    keys: Integers,
    dims: Vec<usize>,
    device: &str,
) -> PyResult<Vec<Indices<'py>>> {
    let keys = on(&parse_device(device)?, keys)?;
    let coords = compute(python, || sparse::unflatten(keys, &dims, dims.len()))?;
    coords.iter().map(|it| to_numpy(python, it)).collect()
}

/// `num_hash` hashes of each row of a matrix of integers, modulo `mod_by`.
#[pyfunction]
#[pyo3(signature = (rows, num_hash, mod_by, device="cpu"))]
fn hash_rows<'py>(
    rows: &Bound<'py, PyAny>,
    num_hash: usize,
    mod_by: u64,
    device: &str,
) -> PyResult<Bound<'py, PyAny>> {
    let python = rows.py();
    let rows = python.import("numpy")?.call_method1("asarray", (rows,))?;
    let shape: Vec<usize> = rows.getattr("shape")?.extract()?;
    let rows =
        Tensor::new(shape, on(&parse_device(device)?, rows.call_method0("ravel")?.extract()?)?)?;
    let hashes = compute(python, || sparse::hash_rows(&rows, num_hash, mod_by))?;
    Ok(to_numpy(python, hashes.values())?.reshape(hashes.shape())?.into_any())
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<coo::Coo>()?;
    module.add_function(wrap_pyfunction!(reindex, module)?)?;
    module.add_function(wrap_pyfunction!(flatten, module)?)?;
    module.add_function(wrap_pyfunction!(unflatten, module)?)?;
    module.add_function(wrap_pyfunction!(hash_rows, module)?)
}
