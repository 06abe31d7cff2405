//! Samples for the loaders, without the interpreter's lock.

use numpy::{PyArray1, PyArrayMethods};
use pyo3::prelude::*;

use super::arrays::{self, Integers, int64};
use crate::sampling::{Batch, Draw, Link, NeighborSampler, Seeds};

type Features<'py> = Vec<(String, Bound<'py, PyAny>)>;
type Numbers<'py> = Bound<'py, PyArray1<i64>>;
/// Numbers, roots, counts and features.
type Nodes<'py> = (Numbers<'py>, Numbers<'py>, Vec<usize>, Features<'py>);
/// Numbers, PyG's `edge_index`, counts and features.
type Edges<'py> = (Numbers<'py>, Bound<'py, PyAny>, Vec<usize>, Features<'py>);
/// An edge type, and the sources, the targets and any times of some edges.
type Links = (usize, Integers, Integers, Integers);

#[pyclass(frozen)]
pub struct Sampler(pub NeighborSampler);

/// Any object with these attributes.
#[derive(FromPyObject)]
pub struct How {
    fanouts: Vec<Vec<i64>>,
    replace: bool,
    latest: bool,
    disjoint: bool,
    induced: bool,
}

fn links((edge_type, src, dst, times): Links) -> impl Iterator<Item = Link> {
    let times = times.0.into_iter().chain(std::iter::repeat(i64::MIN));
    let ends = src.numbers().into_iter().zip(dst.numbers());
    ends.zip(times).map(move |(ends, time)| Link { edge_type, ends: ends.into(), time })
}

#[pymethods]
impl Sampler {
    /// `seeds` are a node type, numbers and any times. Returns what there is of each type.
    fn sample<'py>(
        &self,
        python: Python<'py>,
        seeds: Vec<(usize, Integers, Integers)>,
        barred: Vec<Links>,
        stream: [u64; 3],
        how: How,
    ) -> PyResult<(Vec<Nodes<'py>>, Vec<Edges<'py>>)> {
        let seeds = seeds.into_iter().map(|(node_type, numbers, times)| Seeds {
            node_type,
            numbers: numbers.numbers(),
            times: times.0,
        });
        let mut batch = Batch::new(Vec::from_iter(seeds), stream[0], stream[1], stream[2]);
        batch.barred.extend(barred.into_iter().flat_map(links));
        let How { fanouts, replace, latest, disjoint, induced } = how;
        let draw = Draw { fanouts, replace, latest, disjoint, induced, most_edges: None };
        let sample = python.detach(|| self.0.sample(&batch, &draw))?;
        let nodes = sample.nodes.into_iter().map(|it| {
            let features = arrays::rows(python, it.features)?;
            Ok((int64(python, it.numbers), int64(python, it.roots), it.counts, features))
        });
        let edges = sample.edges.into_iter().map(|mut it| {
            it.neighbors.append(&mut it.nodes);
            let ends = int64(python, it.neighbors).reshape([2, it.numbers.len()])?.into_any();
            Ok((int64(python, it.numbers), ends, it.counts, arrays::rows(python, it.features)?))
        });
        Ok((nodes.collect::<PyResult<_>>()?, edges.collect::<PyResult<_>>()?))
    }

    fn has_edges<'py>(
        &self,
        python: Python<'py>,
        edges: Links,
    ) -> PyResult<Bound<'py, PyArray1<bool>>> {
        let found = python.detach(|| {
            links(edges).map(|link| self.0.has_edge(&link)).collect::<crate::Result<_>>()
        })?;
        Ok(PyArray1::from_vec(python, found))
    }
}
