//! SpMM and SDDMM, in float32 if every operand is that, and else in float64.

use numpy::{AllowTypeChange, IntoPyArray, PyArrayDyn, PyArrayLikeDyn, PyArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::compute;
use crate::sparse::{self, BinaryOp, Coo, Float, On, Reduce, Tensor};

type Operands<'py> = [Option<Bound<'py, PyAny>>; 2];
type Product<'py> = PyResult<Bound<'py, PyAny>>;

trait Real: Float + numpy::Element + for<'a, 'py> FromPyObject<'a, 'py> {}
impl Real for f32 {}
impl Real for f64 {}

pub fn spmm<'py>(
    py: Python<'py>,
    matrix: &Coo<i64>,
    operands: Operands<'py>,
    op: &str,
    reduce: &str,
) -> Product<'py> {
    fn of<'py, T: Real>(
        py: Python<'py>,
        matrix: &Coo<i64>,
        operands: &Operands,
        op: &str,
        reduce: Reduce,
    ) -> Product<'py> {
        let tensors = tensors::<T>(operands)?;
        let op = binary(op, tensors.each_ref().map(Option::as_ref))?;
        product(py, || Ok(matrix.spmm(op, reduce)?.out))
    }
    let reduce = match reduce {
        "sum" => Reduce::Sum,
        "min" => Reduce::Min,
        "max" => Reduce::Max,
        other => return Err(expected("'sum', 'min' or 'max'", other)),
    };
    (if are_single(&operands) { of::<f32> } else { of::<f64> })(py, matrix, &operands, op, reduce)
}

pub fn sddmm<'py>(
    py: Python<'py>,
    matrix: &Coo<i64>,
    operands: Operands<'py>,
    op: &str,
    on: [&str; 2],
) -> Product<'py> {
    fn of<'py, T: Real>(
        py: Python<'py>,
        matrix: &Coo<i64>,
        operands: &Operands,
        op: &str,
        on: [&str; 2],
    ) -> Product<'py> {
        let tensors = tensors::<T>(operands)?;
        let place = |side: usize| {
            let on = match on[side] {
                "row" => On::Row,
                "edge" => On::Edge,
                "col" => On::Col,
                other => return Err(expected("'row', 'edge' or 'col'", other)),
            };
            Ok(tensors[side].as_ref().map(on))
        };
        let op = binary(op, [place(0)?, place(1)?])?;
        product(py, || matrix.sddmm(op))
    }
    (if are_single(&operands) { of::<f32> } else { of::<f64> })(py, matrix, &operands, op, on)
}

fn are_single(operands: &Operands) -> bool {
    operands.iter().flatten().all(|it| it.cast::<PyArrayDyn<f32>>().is_ok())
}

fn tensors<T: Real>(operands: &Operands) -> PyResult<[Option<Tensor<T>>; 2]> {
    let [lhs, rhs] = operands.each_ref().map(|operand| {
        let Some(operand) = operand else { return Ok(None) };
        let array: PyArrayLikeDyn<T, AllowTypeChange> = operand.extract()?;
        let view = array.as_array();
        PyResult::Ok(Some(Tensor::new(view.shape(), Vec::from_iter(view.iter().copied()))?))
    });
    Ok([lhs?, rhs?])
}

fn binary<A>(op: &str, operands: [Option<A>; 2]) -> PyResult<BinaryOp<A>> {
    Ok(match (op, operands) {
        (_, [None, None]) => return Err(PyValueError::new_err("expected at least one operand")),
        (_, [Some(lhs), None]) => BinaryOp::CopyLhs(lhs),
        (_, [None, Some(rhs)]) => BinaryOp::CopyRhs(rhs),
        ("add", [Some(lhs), Some(rhs)]) => BinaryOp::Add(lhs, rhs),
        ("sub", [Some(lhs), Some(rhs)]) => BinaryOp::Sub(lhs, rhs),
        ("mul", [Some(lhs), Some(rhs)]) => BinaryOp::Mul(lhs, rhs),
        ("div", [Some(lhs), Some(rhs)]) => BinaryOp::Div(lhs, rhs),
        ("dot", [Some(lhs), Some(rhs)]) => BinaryOp::Dot(lhs, rhs),
        (other, _) => return Err(expected("'add', 'sub', 'mul', 'div' or 'dot'", other)),
    })
}

fn product<T: Real>(
    py: Python<'_>,
    work: impl FnOnce() -> sparse::Result<Tensor<T>> + Send,
) -> Product<'_> {
    let out = compute(py, work)?;
    let shape = out.shape().to_vec();
    Ok(out.into_values().into_vec()?.into_pyarray(py).reshape(shape)?.into_any())
}

fn expected(choices: &str, found: &str) -> PyErr {
    PyValueError::new_err(format!("expected {choices}, not {found:?}"))
}
