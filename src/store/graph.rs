//! Reads a stored graph. A damaged file gives an error, never a wrong index.

use std::fs::File;
use std::path::{Path, PathBuf};

use memmap2::Mmap;

use super::{Array, Arrays, Direction, Dtype, Manifest, Part};
use crate::error::IoContext;
use crate::{Error, Result};

/// A graph that a job has written.
#[derive(Debug)]
pub struct Graph {
    pub(super) folder: PathBuf,
    pub(super) manifest: Manifest,
}

/// One stored edge. The weight is a word, as [`WeightType`](crate::WeightType) says.
#[derive(Debug, Clone, Copy, Hash)]
pub struct Edge {
    pub src: u64,
    pub dst: u64,
    pub weight: Option<u64>,
    pub id: Option<u64>,
}

impl Graph {
    /// Opens the graph in `folder`. Only its manifest is read.
    pub fn open(folder: impl AsRef<Path>) -> Result<Graph> {
        let folder = folder.as_ref().to_owned();
        Ok(Graph { manifest: Manifest::read(&folder)?, folder })
    }

    /// What the graph holds.
    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    /// The directions that are stored, out-edges first.
    pub(super) fn directions(&self) -> Vec<Direction> {
        Direction::all_of(&self.manifest.options.layout)
    }

    /// Visits every edge once, part by part.
    pub(super) fn for_each_edge(&self, mut visit: impl FnMut(Edge) -> Result<()>) -> Result<()> {
        self.manifest
            .parts
            .iter()
            .try_for_each(|part| self.for_each_edge_of(part, self.directions()[0], &mut visit))
    }

    /// Visits a part's edges of one direction, in stored order.
    pub(super) fn for_each_edge_of(
        &self,
        part: &Part,
        direction: Direction,
        mut visit: impl FnMut(Edge) -> Result<()>,
    ) -> Result<()> {
        let arrays = Arrays::of(&self.manifest, direction);
        let edges =
            part.num_in_edges.filter(|_| direction == Direction::In).unwrap_or(part.num_edges);
        let map = |array, len| Values::map(self.folder.join(&part.path), array, len);
        let per_edge = |array: Option<Array>| array.map(|array| map(array, edges)).transpose();
        let indptr = arrays
            .indptr
            .map(|array| map(array, part.num_nodes().saturating_add(1)))
            .transpose()?;
        let (indices, rows) = (map(arrays.indices, edges)?, per_edge(arrays.rows)?);
        let (weights, ids) = (per_edge(arrays.weights)?, per_edge(arrays.edge_ids)?);

        let mut at = 0;
        for (index, row) in (1..).zip(part.ranges().flatten()) {
            let listed_end = rows
                .as_ref()
                .map(|rows| (at..edges).find(|&edge| rows.get(edge) != row).unwrap_or(edges));
            let end = match &indptr {
                Some(indptr)
                    if !(at..=edges).contains(&indptr.get(index)) || indptr.get(0) != 0 =>
                {
                    return Err(indptr.damaged("its offsets do not ascend from 0"));
                }
                Some(indptr) if listed_end.is_some_and(|end| end != indptr.get(index)) => {
                    return Err(indptr.damaged("it disagrees with rows.npy"));
                }
                Some(indptr) => indptr.get(index),
                None => listed_end.unwrap_or(at),
            };
            for edge in at..end {
                let col = indices.get(edge);
                if col >= self.manifest.num_nodes {
                    return Err(indices.damaged("it names a node that does not exist"));
                }
                let [src, dst] = direction.orient([row, col]);
                let value =
                    |values: &Option<Values>| values.as_ref().map(|values| values.get(edge));
                visit(Edge { src, dst, weight: value(&weights), id: value(&ids) })?;
            }
            at = end;
        }
        if at == edges {
            Ok(())
        } else {
            Err(indices.damaged("some of its edges are in no row of the part"))
        }
    }
}

/// An array's file, mapped into memory.
struct Values {
    map: Mmap,
    array: Array,
    path: PathBuf,
}

impl Values {
    fn map(folder: PathBuf, array: Array, len: u64) -> Result<Values> {
        let path = folder.join(array.file);
        let file = File::open(&path).cannot("read", &path)?;
        // SAFETY: a committed file is never written again. An overwrite replaces it by another.
        let map = unsafe { Mmap::map(&file) }.cannot("read", &path)?;
        if map.len() as u64 != array.offset(len) || !map.starts_with(&array.header(len)) {
            return Err(Error::damaged(
                path,
                format!("it is not the array of {len} values that the manifest describes"),
            ));
        }
        Ok(Values { map, array, path })
    }

    /// The value at `index`, widened to a word.
    #[inline]
    fn get(&self, index: u64) -> u64 {
        let bytes = &self.map[self.array.offset(index) as usize..];
        match self.array.dtype {
            Dtype::I32 => {
                i64::from(bytemuck::pod_read_unaligned::<i32>(&bytes[..4])).cast_unsigned()
            }
            Dtype::F32 => f64::from(bytemuck::pod_read_unaligned::<f32>(&bytes[..4])).to_bits(),
            Dtype::I64 | Dtype::F64 => bytemuck::pod_read_unaligned(&bytes[..8]),
        }
    }

    fn damaged(&self, problem: &str) -> Error {
        Error::damaged(&self.path, problem)
    }
}
