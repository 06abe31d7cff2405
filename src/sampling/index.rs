//! The files of an index, and how they are read.
//!
//! An index lists each node's edges: by type, then by time or else by neighbour, and then as they are
//! stored. Every array but the offsets has a value for each of those *positions*.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;

use super::column::{Access, Column};
use super::{IndexOptions, Link};
use crate::graph::{Direction, Domain, Dtype};
use crate::storage;
use crate::store::{IndexType, Manifest, TypeNumbers};
use crate::{Error, Result};

/// What the index of one graph has.
pub struct Layout {
    pub num_types: usize,
    /// An edge's neighbour and its number share one word.
    pub is_narrow: bool,
    /// Each set of several edge types that have an array together. The index has each edge's row in
    /// those, counted through the parts.
    pub type_sets: Vec<Vec<usize>>,
}

impl Layout {
    /// Part of an index's name, so that a release with other files builds its own.
    pub const VERSION: u32 = 1;
    pub const OFFSETS: &str = "offsets.npy";
    pub const ENTRIES: &str = "entries.npy";
    pub const TYPES: &str = "types.npy";
    pub const TIMES: &str = "times.npy";
    /// The weights, added up along each node's edges of one type.
    pub const SUMS: &str = "sums.npy";

    pub fn new(manifest: &Manifest, options: &IndexOptions) -> Layout {
        let all = Vec::from_iter(manifest.types(Domain::Edge));
        let features = manifest.features.iter().filter(|it| it.domain == Domain::Edge);
        let sets =
            features.map(|it| it.types.clone()).chain(manifest.weight_type.map(|_| all.clone()));
        let sets = BTreeSet::from_iter(sets.filter(|set| set.len() > 1 && !options.merges_types));
        Layout {
            num_types: if options.merges_types { 1 } else { all.len() },
            is_narrow: manifest.index_type == IndexType::Int32 && manifest.num_edges >> 32 == 0,
            type_sets: sets.into_iter().collect(),
        }
    }

    pub fn rows_file(set: usize) -> String {
        format!("rows-{set}.npy")
    }
}

pub struct Index {
    pub(super) layout: Layout,
    pub(super) numbers: TypeNumbers,
    pub(super) direction: Direction,
    pub(super) edge_types: Vec<IndexedType>,
    offsets: Column,
    entries: Column,
    types: Option<Column>,
    pub(super) times: Option<Column>,
    pub(super) sums: Option<Column>,
    pub(super) rows: Vec<Column>,
}

pub(super) struct IndexedType {
    /// The node types of its sources and of its targets.
    pub ends: [usize; 2],
    /// That of those two which is drawn.
    pub neighbors: usize,
    pub reverse: usize,
    pub has_own_times: bool,
}

impl Index {
    /// Opens the one in `folder`. It is mapped, unless it is larger than some `room`.
    pub fn open(
        folder: &Path,
        manifest: &Manifest,
        options: &IndexOptions,
        room: u64,
    ) -> Result<Index> {
        let files = storage::entries(folder).unwrap_or_default();
        let bytes: u64 = files.iter().filter_map(|file| storage::size(file).ok()).sum();
        let access = if bytes > room {
            Access::Read
        } else {
            Access::mapping(bytes + manifest.all_files().map(|(_, file)| file.bytes).sum::<u64>())
        };
        let open = |name: &str, dtype| Ok(Column::open(folder.join(name), dtype, &[], access)?.0);
        let open_if = |is_there: bool, name, dtype| is_there.then(|| open(name, dtype)).transpose();
        let layout = Layout::new(manifest, options);
        let reverses = manifest.reverse_types();
        let ends = |at| if options.merges_types { [0, 0] } else { manifest.ends_of(at) };
        let describe = |at| IndexedType {
            ends: ends(at),
            neighbors: options.direction.orient(ends(at))[1],
            reverse: reverses[at].0,
            has_own_times: manifest
                .features
                .iter()
                .any(|it| options.time.as_ref() == Some(&it.name) && it.covers(Domain::Edge, at)),
        };
        Ok(Index {
            numbers: match options.merges_types {
                true => TypeNumbers::merged(manifest.num_nodes),
                false => TypeNumbers::new(manifest),
            },
            direction: options.direction,
            edge_types: (0..layout.num_types).map(describe).collect(),
            offsets: open(Layout::OFFSETS, Dtype::I64)?,
            entries: open(Layout::ENTRIES, Dtype::I64)?,
            types: open_if(layout.num_types > 1, Layout::TYPES, Dtype::I16)?,
            times: open_if(options.time.is_some(), Layout::TIMES, Dtype::I64)?,
            sums: open_if(options.weights.is_some(), Layout::SUMS, Dtype::F64)?,
            rows: (0..layout.type_sets.len())
                .map(|set| open(&Layout::rows_file(set), Dtype::I64))
                .collect::<Result<_>>()?,
            layout,
        })
    }

    /// The positions of a node's edges.
    #[inline(always)]
    pub(super) fn row(&self, node: u64) -> Result<Range<u64>> {
        Ok(self.offsets.get(node)?..self.offsets.get(node + 1)?)
    }

    #[inline(always)]
    pub(super) fn fetch_row(&self, node: u64) {
        self.offsets.fetch(node, size_of::<u64>());
    }

    /// Takes the edges of the first type off a `row` that is not empty.
    #[inline(always)]
    pub(super) fn split_type(&self, row: &mut Range<u64>) -> Result<(usize, Range<u64>)> {
        let Some(types) = &self.types else { return Ok((0, std::mem::take(row))) };
        let first: u16 = types.get(row.start)?;
        if usize::from(first) >= self.layout.num_types {
            return Err(types.damaged());
        }
        let end = partition_point(row.start + 1..row.end, |at| Ok(types.get::<u16>(at)? == first))?;
        Ok((first.into(), std::mem::replace(&mut row.start, end)..end))
    }

    /// Those of a node's `edges` of one type that are no later than a `time`.
    #[inline(always)]
    pub(super) fn until(&self, edges: Range<u64>, time: i64) -> Result<Range<u64>> {
        let Some(times) = &self.times else { return Ok(edges) };
        Ok(edges.start..partition_point(edges, |at| Ok(times.get::<i64>(at)? <= time))?)
    }

    /// An edge's neighbour, by its number in the graph; and its own number within its type.
    #[inline(always)]
    pub(super) fn entry(&self, position: u64) -> Result<[u64; 2]> {
        match self.layout.is_narrow {
            true => self.entries.get::<[u32; 2]>(position).map(|pair| pair.map(u64::from)),
            false => self.entries.get(position),
        }
    }

    /// Those at some `positions`.
    pub(super) fn entries(&self, positions: impl Iterator<Item = u64>) -> Result<Vec<[u64; 2]>> {
        match self.layout.is_narrow {
            true => self.entries.gather(positions, |pair: [u32; 2]| pair.map(u64::from)),
            false => self.entries.gather(positions, |pair| pair),
        }
    }

    /// The number in the graph of a node that is numbered within its type.
    pub(super) fn number(&self, node_type: usize, in_type: u64) -> Result<u64> {
        self.numbers.in_type(node_type, in_type).map(|node| node.number).ok_or_else(|| {
            let problem = format!("there is no node number {} of that type", in_type.cast_signed());
            Error::invalid(problem, "give the nodes' numbers within their type, and not their ids")
        })
    }

    /// The numbers in the graph of a link's node and of its neighbour.
    pub(super) fn ends_of(&self, link: &Link) -> Result<[u64; 2]> {
        let missing = || Error::invalid("there is no such edge type", "the manifest lists them");
        let types = self.edge_types.get(link.edge_type).ok_or_else(missing)?.ends;
        let [src, dst] = [0, 1].map(|end| self.number(types[end], link.ends[end]));
        Ok(self.direction.orient([src?, dst?]))
    }

    pub(super) fn has_edge(&self, link: &Link) -> Result<bool> {
        let [node, neighbor] = self.ends_of(link)?;
        let mut row = self.row(node)?;
        while !row.is_empty() {
            let (edge_type, mut edges) = self.split_type(&mut row)?;
            if edge_type != link.edge_type {
                continue;
            } else if self.times.is_none() {
                let first = partition_point(edges.clone(), |at| Ok(self.entry(at)?[0] < neighbor))?;
                edges = first..edges.end.min(first + 1);
            }
            for position in edges {
                if self.entry(position)?[0] == neighbor {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    pub(super) fn damaged(&self) -> Error {
        self.entries.damaged()
    }
}

/// The first of some `positions` that `is_before` does not hold of.
#[inline]
pub(super) fn partition_point(
    mut positions: Range<u64>,
    is_before: impl Fn(u64) -> Result<bool>,
) -> Result<u64> {
    while !positions.is_empty() {
        let middle = positions.start.midpoint(positions.end);
        if is_before(middle)? { positions.start = middle + 1 } else { positions.end = middle }
    }
    Ok(positions.start)
}
