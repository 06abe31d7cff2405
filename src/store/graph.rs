//! Reads a stored graph. A damaged file gives an error, never a wrong index.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::node_reader::read_ids;
use super::{Array, ArrayReader, Arrays, Manifest, NODES_FILE, Numbering, Part, StoredFeature};
use crate::graph::{Direction, Domain};
use crate::{Error, Result};

/// How many edges are decoded at a time.
const CHUNK: usize = 1024;

/// A graph that a job has written.
#[derive(Debug)]
pub struct Graph {
    pub(super) folder: PathBuf,
    pub(super) manifest: Manifest,
    /// Once this is set, its long reads fail.
    interrupt: Arc<AtomicBool>,
}

/// One stored edge. The weight is a word, as [`WeightType`](crate::WeightType) says.
#[derive(Debug, Clone, Copy, Hash)]
pub struct Edge {
    pub src: u64,
    pub dst: u64,
    pub edge_type: usize,
    pub weight: Option<u64>,
    pub id: Option<u64>,
}

impl Graph {
    /// Opens the graph in `folder`. Only its manifest is read.
    pub fn open(folder: impl AsRef<Path>) -> Result<Graph> {
        let folder = folder.as_ref().to_owned();
        Ok(Graph::staged(folder.clone(), Manifest::read(&folder)?))
    }

    /// What the graph holds.
    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    /// A graph whose files are in `folder`, but not yet its manifest.
    pub(crate) fn staged(folder: PathBuf, manifest: Manifest) -> Graph {
        Graph { folder, manifest, interrupt: Arc::default() }
    }

    /// Ends its long reads with [`Error::Interrupted`] soon after `flag` is set.
    pub(crate) fn interrupt_on(self, flag: &Arc<AtomicBool>) -> Graph {
        Graph { interrupt: Arc::clone(flag), ..self }
    }

    #[inline]
    pub(super) fn check_interrupt(&self) -> Result<()> {
        if self.interrupt.load(Relaxed) { Err(Error::Interrupted) } else { Ok(()) }
    }

    pub(crate) fn folder(&self) -> &Path {
        &self.folder
    }

    pub(crate) fn manifest_mut(&mut self) -> &mut Manifest {
        &mut self.manifest
    }

    /// Whether its rows, taken part by part, have the numbers in order, as they do until an update.
    pub(crate) fn is_in_number_order(&self) -> bool {
        let mut parts = self.manifest.parts.iter();
        let ranges = parts.clone().flat_map(Part::ranges).filter(|range| !range.is_empty());
        parts.all(|part| part.rows.len() <= 1) && ranges.is_sorted_by_key(|range| range.start)
    }

    /// The directions that are stored, out-edges first.
    pub(crate) fn directions(&self) -> Vec<Direction> {
        Direction::all_of(&self.manifest.options.layout)
    }

    /// Visits every edge once, part by part.
    pub(crate) fn for_each_edge(&self, mut visit: impl FnMut(Edge) -> Result<()>) -> Result<()> {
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
        visit: impl FnMut(Edge) -> Result<()>,
    ) -> Result<()> {
        self.for_each_edge_in(part, direction, 0..part.num_edges_of(direction), visit)
    }

    /// Visits those of them at some `positions`.
    pub(crate) fn for_each_edge_in(
        &self,
        part: &Part,
        direction: Direction,
        positions: Range<u64>,
        mut visit: impl FnMut(Edge) -> Result<()>,
    ) -> Result<()> {
        let arrays = Arrays::of(&self.manifest, direction);
        let edges = part.num_edges_of(direction);
        let open = |array| self.array(part, array, edges, positions.start);
        let open_any = |array: Option<Array>| array.map(open).transpose();
        let mut indices = open(arrays.indices)?;
        let mut types = open_any(arrays.edge_types)?;
        let mut weights = open_any(arrays.weights)?;
        let mut ids = open_any(arrays.edge_ids)?;
        let offsets = |array| self.array(part, array, part.num_nodes().saturating_add(1), 0);
        let indptr = arrays.indptr.map(offsets).transpose()?;
        let mut rows = RowWalker::new(part.ranges().flatten(), indptr, open_any(arrays.rows)?)?;

        let num_nodes = self.manifest.num_nodes;
        let num_types = self.manifest.types(Domain::Edge).end as u64;
        let mut words = [const { Vec::new() }; 4];
        for first in positions.clone().step_by(CHUNK) {
            self.check_interrupt()?;
            let count = CHUNK.min((positions.end - first) as usize);
            let readers = [Some(&mut indices), types.as_mut(), weights.as_mut(), ids.as_mut()];
            for (reader, words) in readers.into_iter().zip(&mut words) {
                reader.map_or(Ok(()), |reader| reader.words(count, words))?;
            }
            let [cols, types, weights, ids] = &words;
            if cols.iter().any(|&col| col >= num_nodes) || types.iter().any(|&at| at >= num_types) {
                return Err(indices.damaged("an edge names a node or a type that does not exist"));
            }
            for (at, &col) in cols.iter().enumerate() {
                let [src, dst] = direction.orient([rows.of_edge(first + at as u64)?, col]);
                let [edge_type, weight, id] = [types, weights, ids].map(|all| all.get(at).copied());
                visit(Edge { src, dst, edge_type: edge_type.unwrap_or(0) as usize, weight, id })?;
            }
        }
        if positions.end == edges { rows.finish(edges) } else { Ok(()) }
    }

    /// Opens a part's array of `len` values at the one numbered `first`.
    pub(crate) fn array(
        &self,
        part: &Part,
        array: Array,
        len: u64,
        first: u64,
    ) -> Result<ArrayReader> {
        ArrayReader::open(self.folder.join(&part.path).join(array.file), array.dtype, &[len], first)
    }

    /// Opens a part's array of a feature, which has so many `rows`, at the row `first`.
    pub(crate) fn feature(
        &self,
        part: &Part,
        feature: &StoredFeature,
        rows: u64,
        first: u64,
    ) -> Result<ArrayReader> {
        let path = self.folder.join(&part.path).join(&feature.file);
        ArrayReader::open(path, feature.dtype, &feature.shape_with(rows), first)
    }

    /// How many of a part's first `edges` have each type.
    pub(crate) fn count_types(&self, part: &Part, edges: u64) -> Result<Vec<u64>> {
        let Some(array) = Arrays::of(&self.manifest, self.directions()[0]).edge_types else {
            return Ok(vec![edges]);
        };
        let mut types = self.array(part, array, part.num_edges, 0)?;
        let mut counts = vec![0; self.manifest.edge_types.len()];
        for _ in 0..edges {
            *counts
                .get_mut(types.word()? as usize)
                .ok_or_else(|| types.damaged("a type does not exist"))? += 1;
        }
        Ok(counts)
    }

    /// Visits the stored form of each of a part's ids, in row order.
    pub(crate) fn for_each_id(
        &self,
        part: &Part,
        visit: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        self.for_each_id_in(part, 0..part.num_nodes(), visit)
    }

    /// Visits those of some `rows`.
    pub(crate) fn for_each_id_in(
        &self,
        part: &Part,
        rows: Range<u64>,
        mut visit: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let path = self.folder.join(&part.path).join(NODES_FILE);
        read_ids(&path, self.manifest.id_type, part.num_nodes(), rows, |id| {
            self.check_interrupt().and_then(|()| visit(id))
        })
    }

    /// Visits those of one type.
    pub(crate) fn for_each_id_of_type(
        &self,
        part: &Part,
        node_type: usize,
        mut visit: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let mut types = part.type_runs().flat_map(|(of, rows)| (0..rows).map(move |_| of));
        self.for_each_id(
            part,
            |id| if types.next() == Some(node_type) { visit(id) } else { Ok(()) },
        )
    }

    /// Visits the number, the type and the id of the nodes at some [places](Numbering::place).
    pub(crate) fn for_each_node_in(
        &self,
        numbering: &Numbering,
        places: Range<u64>,
        mut visit: impl FnMut(u64, usize, &[u8]) -> Result<()>,
    ) -> Result<()> {
        let mut nodes = numbering.nodes_from(places.start);
        let mut before = 0;
        for part in &self.manifest.parts {
            let after = before + part.num_nodes();
            let [first, end] =
                [places.start, places.end].map(|place| place.clamp(before, after) - before);
            if first < end {
                self.for_each_id_in(part, first..end, |id| {
                    let (number, node_type) = nodes.next().expect("each row has a number");
                    visit(number, node_type, id)
                })?;
            }
            before = after;
        }
        Ok(())
    }
}

/// Follows the row of one edge after another: by CSR's offsets, by COO's list, or by both.
struct RowWalker<I> {
    /// The part's node numbers after `row`.
    numbers: I,
    row: Option<u64>,
    /// Where the edges of `row` end.
    end: u64,
    indptr: Option<ArrayReader>,
    listed: Option<ArrayReader>,
}

impl<I: Iterator<Item = u64>> RowWalker<I> {
    fn new(
        numbers: I,
        mut indptr: Option<ArrayReader>,
        listed: Option<ArrayReader>,
    ) -> Result<Self> {
        if let Some(indptr) = &mut indptr
            && indptr.word()? != 0
        {
            return Err(indptr.damaged("its offsets do not start at 0"));
        }
        Ok(RowWalker { numbers, row: None, end: 0, indptr, listed })
    }

    #[inline(always)]
    fn of_edge(&mut self, position: u64) -> Result<u64> {
        match self.row {
            Some(row) if position < self.end && self.listed.is_none() => Ok(row),
            _ => self.advance_to(position),
        }
    }

    fn advance_to(&mut self, position: u64) -> Result<u64> {
        while let Some(indptr) = self.indptr.as_mut().filter(|_| self.end <= position) {
            self.row = self.numbers.next();
            self.end = match self.row.map(|_| indptr.word()).transpose()? {
                Some(end) if end >= self.end => end,
                _ => return Err(indptr.damaged("its offsets do not ascend to the number of edges")),
            };
        }
        let Some(listed) = &mut self.listed else { return Ok(self.row.unwrap_or(0)) };
        let row = listed.word()?;
        if self.indptr.is_none() && self.row != Some(row) {
            self.row = self.numbers.find(|&number| number == row);
        }
        self.row
            .filter(|&ours| ours == row)
            .ok_or_else(|| listed.damaged("it disagrees with the part's rows"))
    }

    /// Requires the offsets that are left to be the number of `edges`.
    fn finish(self, edges: u64) -> Result<()> {
        let Some(mut indptr) = self.indptr else { return Ok(()) };
        let mut agrees = self.end == edges;
        for _ in self.numbers {
            agrees &= indptr.word()? == edges;
        }
        if agrees {
            Ok(())
        } else {
            Err(indptr.damaged("its offsets do not end at the number of edges"))
        }
    }
}
