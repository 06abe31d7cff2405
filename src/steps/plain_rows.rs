//! The fast path to a graph's edges: each worker reads its own nodes' rows as they are stored.

use std::ops::Range;

use super::Sharded;
use crate::Result;
use crate::graph::{Direction, Dtype};
use crate::store::{ArrayReader, Arrays, Block};

/// How many offsets, or neighbours, are read at a time.
const CHUNK: usize = 32 << 10;

/// Rows of 32-bit neighbours with offsets, all of whose edges count.
pub struct PlainRows<'s> {
    graph: &'s Sharded<'s>,
    direction: Direction,
}

impl<'s> Sharded<'s> {
    /// Those in one `direction`, if the graph has such.
    pub fn plain_rows(&'s self, direction: Direction, followed: &[bool]) -> Option<PlainRows<'s>> {
        let arrays = Arrays::of(self.manifest, direction);
        let are_plain = self.graph.directions().contains(&direction)
            && arrays.indptr.is_some()
            && arrays.indices.dtype == Dtype::I32
            && !followed.contains(&false);
        are_plain.then_some(PlainRows { graph: self, direction })
    }
}

impl PlainRows<'_> {
    /// How many edges our nodes have.
    pub fn len(&self) -> Result<u64> {
        let count = |(block, nodes): (&Block, Range<u64>)| {
            let [first, end] =
                [nodes.start, nodes.end].map(|node| self.offsets(block, node)?.word());
            Ok(end?.saturating_sub(first?))
        };
        self.graph.blocks().map(count).sum()
    }

    /// Visits each of our nodes with the length of its row.
    pub fn for_each_length(&self, mut visit: impl FnMut(u64, u64) -> Result<()>) -> Result<()> {
        self.graph.blocks().try_for_each(|(block, mut nodes)| {
            let mut offsets = self.offsets(block, nodes.start)?;
            let mut start = offsets.word()?;
            nodes.try_for_each(|node| {
                self.graph.cancel.check()?;
                let end = offsets.word()?;
                visit(node, end.saturating_sub(std::mem::replace(&mut start, end)))
            })
        })
    }

    /// Visits each of our nodes that has edges, ascending, with its neighbours. A long row takes several
    /// visits.
    #[inline(always)]
    pub fn for_each(&self, mut visit: impl FnMut(u32, &[u32]) -> Result<()>) -> Result<()> {
        let Sharded { graph, manifest, cancel, .. } = self.graph;
        let mut ends = vec![0u64; CHUNK];
        let mut neighbors = vec![0u32; CHUNK];
        for (block, nodes) in self.graph.blocks() {
            let part = &manifest.parts[block.part];
            let edges = part.num_edges_of(self.direction);
            let mut offsets = self.offsets(block, nodes.start)?;
            let mut position = offsets.word()?;
            let mut indices =
                graph.array(part, Arrays::of(manifest, self.direction).indices, edges, position)?;
            // The positions that are in memory.
            let mut held = position..position;
            for first in nodes.clone().step_by(CHUNK) {
                let ends = &mut ends[..CHUNK.min((nodes.end - first) as usize)];
                offsets.read(bytemuck::cast_slice_mut(ends))?;
                if !ends.is_sorted() || ends[0] < position || ends[ends.len() - 1] > edges {
                    return Err(offsets.damaged("its offsets do not ascend to the number of edges"));
                }
                for (node, &end) in (first as u32..).zip(&*ends) {
                    while position < end {
                        if position == held.end {
                            held = position..edges.min(position + CHUNK as u64);
                            let fresh = &mut neighbors[..(held.end - held.start) as usize];
                            cancel
                                .check()
                                .and_then(|()| indices.read(bytemuck::cast_slice_mut(fresh)))?;
                            if u64::from(fresh.iter().fold(0, |most, &it| it.max(most)))
                                >= manifest.num_nodes
                            {
                                return Err(
                                    indices.damaged("an edge names a node that does not exist")
                                );
                            }
                        }
                        let start = std::mem::replace(&mut position, end.min(held.end));
                        visit(
                            node,
                            &neighbors
                                [(start - held.start) as usize..(position - held.start) as usize],
                        )?;
                    }
                }
            }
        }
        Ok(())
    }

    /// The offsets of a `block`'s part, from those of a `node` on.
    fn offsets(&self, block: &Block, node: u64) -> Result<ArrayReader> {
        let Sharded { graph, manifest, .. } = self.graph;
        let part = &manifest.parts[block.part];
        let array = Arrays::of(manifest, self.direction).indptr.expect("they are plain");
        graph.array(part, array, part.num_nodes() + 1, block.first_row + node - block.numbers.start)
    }
}
