//! The matrix, with the operators that give indices or other matrices.

use numpy::{AllowTypeChange, IntoPyArray, PyArray1, PyArrayLike1};
use pyo3::prelude::*;

use super::{Indices, Integers, compute, parse_device, products, to_numpy};
use crate::sparse::{self, Labor, Sampling, Sorted, Weights};

type Matrix = sparse::Coo<i64>;
type Reals<'py> = PyArrayLike1<'py, f64, AllowTypeChange>;

/// A sparse matrix on a device. Its `data` are edge ids, by which weights and features are indexed.
#[pyclass(frozen, module = "graphmill.sparse")]
pub struct Coo(Matrix);

fn to_weights(values: Option<Reals>) -> Option<Weights> {
    values.map(|values| Weights::new(values.as_array().to_vec()))
}

fn matrices(parts: &[PyRef<Coo>]) -> Vec<Matrix> {
    parts.iter().map(|part| part.0.clone()).collect()
}

#[pymethods]
impl Coo {
    #[new]
    #[pyo3(signature = (shape, row, col, data=None, device="cpu"))]
    fn new(
        shape: [usize; 2],
        row: Integers,
        col: Integers,
        data: Option<Integers>,
        device: &str,
    ) -> PyResult<Coo> {
        let mut matrix = Matrix::new(shape, row.0, col.0)?;
        if let Some(data) = data {
            matrix = matrix.with_data(data.0)?;
        }
        Coo(matrix).to_device(device)
    }

    fn __repr__(&self) -> String {
        let [rows, cols] = self.0.shape();
        format!("<Coo of {rows} x {cols} with {} entries on {}>", self.0.nnz(), self.0.device())
    }

    #[getter]
    fn shape(&self) -> (usize, usize) {
        self.0.shape().into()
    }

    #[getter]
    fn nnz(&self) -> usize {
        self.0.nnz()
    }

    #[getter]
    fn device(&self) -> String {
        self.0.device().to_string()
    }

    #[getter]
    fn row<'py>(&self, py: Python<'py>) -> PyResult<Indices<'py>> {
        to_numpy(py, self.0.row())
    }

    #[getter]
    fn col<'py>(&self, py: Python<'py>) -> PyResult<Indices<'py>> {
        to_numpy(py, self.0.col())
    }

    /// Each entry's edge id, which is its position unless others were given.
    #[getter(data)]
    fn edge_ids<'py>(&self, py: Python<'py>) -> PyResult<Indices<'py>> {
        let positions = || Ok(PyArray1::from_iter(py, 0..self.0.nnz() as i64));
        self.0.data().map_or_else(positions, |data| to_numpy(py, data))
    }

    fn to_device(&self, device: &str) -> PyResult<Coo> {
        Ok(Coo(self.0.to_device(&parse_device(device)?)?))
    }

    /// `indptr`, `indices` and the edge ids.
    fn to_csr<'py>(&self, py: Python<'py>) -> PyResult<(Indices<'py>, Indices<'py>, Indices<'py>)> {
        let csr = compute(py, || self.0.to_csr())?;
        let data = csr.data().map_or_else(|| self.edge_ids(py), |data| to_numpy(py, data))?;
        Ok((to_numpy(py, csr.indptr())?, to_numpy(py, csr.indices())?, data))
    }

    fn transpose(&self) -> Coo {
        Coo(self.0.transpose())
    }

    /// By row, and then by column.
    fn sort(&self, py: Python) -> PyResult<Coo> {
        compute(py, || self.0.sort(Sorted::ByRowAndCol)).map(Coo)
    }

    fn reorder(&self, py: Python, new_row_ids: Integers, new_col_ids: Integers) -> PyResult<Coo> {
        compute(py, || self.0.reorder(new_row_ids.0, new_col_ids.0)).map(Coo)
    }

    /// The distinct entries, and how often each was there.
    fn coalesce<'py>(&self, py: Python<'py>) -> PyResult<(Coo, Indices<'py>)> {
        let it = compute(py, || self.0.coalesce())?;
        Ok((Coo(it.matrix), to_numpy(py, &it.counts)?))
    }

    /// The same, and the new edge of each old one.
    fn to_simple<'py>(&self, py: Python<'py>) -> PyResult<(Coo, Indices<'py>, Indices<'py>)> {
        let it = compute(py, || self.0.to_simple())?;
        Ok((Coo(it.matrix), to_numpy(py, &it.counts)?, to_numpy(py, &it.edge_map)?))
    }

    #[pyo3(signature = (backtracking=true))]
    fn line_graph(&self, py: Python, backtracking: bool) -> PyResult<Coo> {
        compute(py, || self.0.line_graph(backtracking)).map(Coo)
    }

    fn has_duplicate(&self, py: Python) -> PyResult<bool> {
        compute(py, || self.0.has_duplicate())
    }

    fn is_nonzero<'py>(
        &self,
        py: Python<'py>,
        rows: Integers,
        cols: Integers,
    ) -> PyResult<Bound<'py, PyArray1<bool>>> {
        let flags = compute(py, || self.0.is_nonzero(rows.0, cols.0)?.into_vec())?;
        Ok(Vec::from_iter(flags.into_iter().map(|flag| flag != 0)).into_pyarray(py))
    }

    /// The edge id of each pair, or -1.
    fn get_data<'py>(
        &self,
        py: Python<'py>,
        rows: Integers,
        cols: Integers,
    ) -> PyResult<Indices<'py>> {
        to_numpy(py, &compute(py, || self.0.get_data(rows.0, cols.0))?)
    }

    fn row_nnz<'py>(&self, py: Python<'py>, rows: Integers) -> PyResult<Indices<'py>> {
        to_numpy(py, &compute(py, || self.0.row_nnz(rows.0))?)
    }

    fn slice_rows(&self, py: Python, rows: Integers) -> PyResult<Coo> {
        compute(py, || self.0.slice_rows(rows.0)).map(Coo)
    }

    fn slice_matrix(&self, py: Python, rows: Integers, cols: Integers) -> PyResult<Coo> {
        compute(py, || self.0.slice_matrix(rows.0, cols.0)).map(Coo)
    }

    fn remove(&self, py: Python, edge_ids: Integers) -> PyResult<Coo> {
        compute(py, || self.0.remove(edge_ids.0)).map(Coo)
    }

    #[staticmethod]
    fn union(py: Python, parts: Vec<PyRef<Coo>>) -> PyResult<Coo> {
        let parts = matrices(&parts);
        compute(py, || Matrix::union(&parts)).map(Coo)
    }

    #[staticmethod]
    fn disjoint_union(py: Python, parts: Vec<PyRef<Coo>>) -> PyResult<Coo> {
        let parts = matrices(&parts);
        compute(py, || Matrix::disjoint_union(&parts)).map(Coo)
    }

    fn disjoint_partition(
        &self,
        py: Python,
        edge_offsets: Vec<usize>,
        row_offsets: Vec<usize>,
        col_offsets: Vec<usize>,
    ) -> PyResult<Vec<Coo>> {
        let parts =
            compute(py, || self.0.disjoint_partition(&edge_offsets, &row_offsets, &col_offsets))?;
        Ok(parts.into_iter().map(Coo).collect())
    }

    #[pyo3(signature = (rows, k, weights=None, ascending=false))]
    fn top_k(
        &self,
        py: Python,
        rows: Integers,
        k: i64,
        weights: Option<Reals>,
        ascending: bool,
    ) -> PyResult<Coo> {
        let weights = to_weights(weights);
        compute(py, || self.0.top_k(rows.0, k, weights.as_ref(), ascending)).map(Coo)
    }

    #[pyo3(signature = (rows, fanout, weights=None, seed=0, replace=false))]
    fn sample_rows(
        &self,
        py: Python,
        rows: Integers,
        fanout: i64,
        weights: Option<Reals>,
        seed: u64,
        replace: bool,
    ) -> PyResult<Coo> {
        let (weights, how) = (to_weights(weights), Sampling::new(seed).replace(replace));
        compute(py, || self.0.sample_rows(rows.0, fanout, weights.as_ref(), &how)).map(Coo)
    }

    /// The picks, and their importances if they have any.
    #[pyo3(signature = (rows, fanout, weights=None, seed=0, iterations=0))]
    fn sample_labor<'py>(
        &self,
        py: Python<'py>,
        rows: Integers,
        fanout: i64,
        weights: Option<Reals>,
        seed: i64,
        iterations: i64,
    ) -> PyResult<(Coo, Option<Bound<'py, PyArray1<f64>>>)> {
        let (weights, how) =
            (to_weights(weights), Labor::default().random_seed([seed]).iterations(iterations));
        let picks = compute(py, || self.0.sample_labor(rows.0, fanout, weights.as_ref(), &how))?;
        let importances = picks.importances.map(|it| it.into_vec()).transpose()?;
        Ok((Coo(picks.matrix), importances.map(|it| it.into_pyarray(py))))
    }

    /// What each column gathers of `op` on a feature of its entries' rows, and one of their edges.
    #[pyo3(signature = (on_rows=None, on_edges=None, op="mul", reduce="sum"))]
    fn spmm<'py>(
        &self,
        py: Python<'py>,
        on_rows: Option<Bound<'py, PyAny>>,
        on_edges: Option<Bound<'py, PyAny>>,
        op: &str,
        reduce: &str,
    ) -> PyResult<Bound<'py, PyAny>> {
        products::spmm(py, &self.0, [on_rows, on_edges], op, reduce)
    }

    /// For each edge, `op` on two features, each of which is `on` its `row`, `edge` or `col`.
    #[pyo3(signature = (lhs, rhs, op="dot", lhs_on="row", rhs_on="col"))]
    fn sddmm<'py>(
        &self,
        lhs: Bound<'py, PyAny>,
        rhs: Bound<'py, PyAny>,
        op: &str,
        lhs_on: &str,
        rhs_on: &str,
    ) -> PyResult<Bound<'py, PyAny>> {
        products::sddmm(lhs.py(), &self.0, [Some(lhs), Some(rhs)], op, [lhs_on, rhs_on])
    }
}
