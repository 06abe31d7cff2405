//! Looks up a stored graph's ids, numbers and features, and loads none of them whole.

use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use numpy::{IntoPyArray, PyArray1};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyIndexError;
use pyo3::prelude::*;

use super::arrays::{self, Integers, int64};
use crate::graph::{Direction, Id, IdType};
use crate::sampling::{Features, named};
use crate::store::{Graph, Manifest, Reader, TypeNumbers};
use crate::{Error, Result};

type Numbers<'py> = Bound<'py, PyArray1<i64>>;

/// One generation of a graph. Node types are their places in its manifest.
#[pyclass(frozen)]
pub struct Store {
    pub graph: Graph,
    numbers: TypeNumbers,
    /// Made when an id is first asked for.
    reader: Mutex<Option<Reader>>,
}

#[pymethods]
impl Store {
    #[new]
    fn new(folder: PathBuf, manifest: &str) -> PyResult<Store> {
        let damaged =
            |problem: String| Error::damaged(folder.join(crate::store::MANIFEST_FILE), problem);
        let manifest: Manifest =
            serde_json::from_str(manifest).map_err(|it| damaged(it.to_string()))?;
        manifest.check().map_err(|it| damaged(it.into()))?;
        let numbers = TypeNumbers::new(&manifest);
        Ok(Store { graph: Graph::staged(folder, manifest), numbers, reader: Mutex::default() })
    }

    /// Whether another thread is looking something up. A child that is forked meanwhile needs its own.
    fn is_busy(&self) -> bool {
        self.reader.try_lock().is_err()
    }

    /// The ids of some nodes: an array of integers, or a list of strings.
    fn ids<'py>(&self, python: Python<'py>, numbers: Integers) -> PyResult<Bound<'py, PyAny>> {
        let numbers = numbers.numbers();
        numbers.iter().try_for_each(|&number| {
            self.numbers.within_type(number).map(drop).ok_or_else(|| no_node(number))
        })?;
        let id_type = self.graph.manifest().id_type;
        if id_type == IdType::String {
            let texts = |reader: &mut Reader| {
                Ok(Vec::from_iter(numbers.iter().map(|&it| reader.ids.get(it).to_string())))
            };
            return self.read(python, texts)?.into_bound_py_any(python);
        }
        let word = |id: Id| match id {
            Id::Signed(id) => i64::cast_unsigned(id),
            Id::Unsigned(id) => id,
            Id::Text(_) => unreachable!("a graph's ids have one type"),
        };
        let words = self.read(python, |reader| {
            Ok(Vec::from_iter(numbers.iter().map(|&it| word(reader.ids.get(it)))))
        })?;
        Ok(match id_type {
            IdType::Uint64 => words.into_pyarray(python).into_any(),
            _ => int64(python, words).into_any(),
        })
    }

    /// The number of each id, or -1.
    fn find<'py>(
        &self,
        python: Python<'py>,
        node_type: usize,
        ids: Vec<String>,
    ) -> PyResult<Numbers<'py>> {
        let name = self.graph.manifest().node_types.get(node_type).map(String::as_str);
        let find = |reader: &mut Reader| {
            ids.iter().map(|id| Ok(reader.find(name, id)?.unwrap_or(u64::MAX))).collect()
        };
        Ok(int64(python, self.read(python, find)?))
    }

    /// `int64`, `uint64` or `string`, as if the graph had no other nodes.
    fn id_type(&self, python: Python, node_type: usize) -> PyResult<String> {
        let id_type = python.detach(|| self.graph.own_id_type(node_type))?;
        Ok(format!("{id_type:?}").to_lowercase())
    }

    /// From numbers in the graph to those within each node's type.
    fn within_types<'py>(&self, python: Python<'py>, numbers: Integers) -> PyResult<Numbers<'py>> {
        let convert =
            |number| self.numbers.within_type(number).map(|it| it.1).ok_or_else(|| no_node(number));
        Ok(int64(python, numbers.numbers().into_iter().map(convert).collect::<PyResult<_>>()?))
    }

    /// And back, for nodes of one type.
    fn within_graph<'py>(
        &self,
        python: Python<'py>,
        node_type: usize,
        numbers: Integers,
    ) -> PyResult<Numbers<'py>> {
        let convert = |number| {
            self.numbers
                .in_type(node_type, number)
                .map(|it| it.number)
                .ok_or_else(|| no_node(number))
        };
        Ok(int64(python, numbers.numbers().into_iter().map(convert).collect::<PyResult<_>>()?))
    }

    /// The other ends and the types of a node's edges, in a direction that is stored.
    fn neighbours<'py>(
        &self,
        python: Python<'py>,
        number: u64,
        are_in: bool,
    ) -> PyResult<[Numbers<'py>; 2]> {
        let direction = if are_in { Direction::In } else { Direction::Out };
        let edges = self.read(python, |reader| reader.neighbours(number, direction))?;
        let (nodes, types) = edges.iter().map(|edge| (edge.node, edge.edge_type as u64)).unzip();
        Ok([int64(python, nodes), int64(python, types)])
    }

    /// The rows of some nodes, by their numbers within their type.
    fn gather<'py>(
        &self,
        python: Python<'py>,
        names: Vec<String>,
        node_type: usize,
        numbers: Integers,
    ) -> PyResult<Vec<(String, Bound<'py, PyAny>)>> {
        let gather = || {
            let features = Features::open(&self.graph, named(self.graph.manifest(), &names))?;
            features.of_nodes(&self.numbers, node_type, &numbers.numbers())
        };
        arrays::rows(python, python.detach(gather)?)
    }
}

impl Store {
    fn read<T: Send>(
        &self,
        python: Python,
        read: impl FnOnce(&mut Reader) -> Result<T> + Send,
    ) -> Result<T> {
        python.detach(|| {
            let mut reader = self.reader.lock().unwrap_or_else(PoisonError::into_inner);
            let graph = || Graph::staged(self.graph.folder().into(), self.graph.manifest().clone());
            read(match &mut *reader {
                Some(reader) => reader,
                none => none.insert(graph().into_reader()?),
            })
        })
    }
}

fn no_node(number: u64) -> PyErr {
    PyIndexError::new_err(format!("there is no node number {}", number.cast_signed()))
}
