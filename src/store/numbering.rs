//! Which part, type and row each node number stands for.

use std::ops::Range;

use super::Manifest;
use crate::graph::starts;

/// The node numbers, cut into blocks.
pub struct Numbering {
    blocks: Vec<Block>,
    /// The first number of each block, with the block's index, ascending.
    starts: Vec<(u64, usize)>,
    /// The number of nodes of each type.
    pub type_sizes: Vec<u64>,
}

/// Nodes of one part and one type, with consecutive numbers.
pub struct Block {
    pub part: usize,
    pub node_type: usize,
    pub numbers: Range<u64>,
    /// The row of its first node in the part.
    pub first_row: u64,
    /// How many nodes the earlier blocks have: in all, and of this type.
    pub before: u64,
    pub before_in_type: u64,
    /// The [rank](Numbering::rank) of its first node.
    pub rank: u64,
}

impl Numbering {
    pub fn new(manifest: &Manifest) -> Numbering {
        let mut type_sizes = vec![0; manifest.node_types.len().max(1)];
        let mut blocks = Vec::new();
        let mut before = 0;
        for (index, part) in manifest.parts.iter().enumerate() {
            let mut ranges = part.ranges();
            let mut range = 0..0;
            let before_part = before;
            let mut ranks = starts(part.type_sizes());
            for (node_type, mut left) in part.type_runs() {
                while left > 0 {
                    while range.is_empty() {
                        range = ranges.next().expect("a manifest's node types add up");
                    }
                    let size = left.min(range.end - range.start);
                    let numbers = range.start..range.start + size;
                    let before_in_type = type_sizes[node_type];
                    blocks.push(Block {
                        part: index,
                        node_type,
                        numbers,
                        first_row: before - before_part,
                        before,
                        before_in_type,
                        rank: before_part + ranks[node_type],
                    });
                    ranks[node_type] += size;
                    (range.start, left, before) = (range.start + size, left - size, before + size);
                    type_sizes[node_type] += size;
                }
            }
        }
        let mut starts: Vec<_> =
            blocks.iter().enumerate().map(|(index, block)| (block.numbers.start, index)).collect();
        starts.sort_unstable();
        Numbering { blocks, starts, type_sizes }
    }

    /// In order of their parts, and then of their rows. None is empty.
    pub fn blocks(&self) -> &[Block] {
        &self.blocks
    }

    /// The block of a node, which must exist.
    #[inline]
    pub fn block(&self, number: u64) -> &Block {
        &self.blocks[self.starts[self.starts.partition_point(|&(start, _)| start <= number) - 1].1]
    }

    /// The number and the type of each node from a [place](Numbering::place) on.
    pub fn nodes_from(&self, place: u64) -> impl Iterator<Item = (u64, usize)> {
        self.blocks.iter().flat_map(move |block| {
            let first = block.numbers.start + place.saturating_sub(block.before);
            (first..block.numbers.end).map(|number| (number, block.node_type))
        })
    }

    /// How many nodes of a type the parts before `part` have.
    pub fn before_in_type(&self, part: usize, node_type: usize) -> u64 {
        let later = &self.blocks[self.blocks.partition_point(|block| block.part < part)..];
        later
            .iter()
            .find(|block| block.node_type == node_type)
            .map_or(self.type_sizes[node_type], |block| block.before_in_type)
    }

    /// A node's row in its part.
    #[inline]
    pub fn row(&self, number: u64) -> u64 {
        let block = self.block(number);
        block.first_row + number - block.numbers.start
    }

    /// A node's place among all nodes, taken part by part.
    #[inline]
    pub fn place(&self, number: u64) -> u64 {
        let block = self.block(number);
        block.before + number - block.numbers.start
    }

    /// A node's part, and its rank among all nodes by part, by type and by row. After an update a
    /// part's rows are not in order of their types.
    #[inline]
    pub fn rank(&self, number: u64) -> (usize, u64) {
        let block = self.block(number);
        (block.part, block.rank + number - block.numbers.start)
    }

    /// A node's place among those of its type, taken part by part.
    #[inline]
    pub fn place_in_type(&self, number: u64) -> u64 {
        let block = self.block(number);
        block.before_in_type + number - block.numbers.start
    }
}
