//! Looks up a node's number by its type and its original id.
//!
//! Like the [`IdMap`] that it builds on, its hash table lives in a mapped temporary file.

use std::io::{self, Read};
use std::path::Path;

use memmap2::MmapMut;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{Graph, IdMap};
use crate::Result;
use crate::error::IoContext;

/// A slot holds one more than a node's number in these bits, and part of its hash in the rest.
const NUMBER_BITS: u64 = (1 << 48) - 1;

/// The ids of all of a graph's nodes, in both directions.
pub struct IdIndex {
    pub map: IdMap,
    /// Open addressing, and at most half full.
    slots: MmapMut,
}

impl IdIndex {
    pub fn new(graph: &Graph, folder: &Path) -> Result<IdIndex> {
        let map = IdMap::in_folder(graph, folder)?;
        let len = (2 * graph.manifest.num_nodes + 1).next_power_of_two() as usize;
        let create = || {
            let file = tempfile::tempfile_in(folder)?;
            // Written out, so that a full disk is an error here and not a fault later.
            io::copy(&mut io::repeat(0).take(8 * len as u64), &mut &file)?;
            // SAFETY: the file has no name, so nothing else can change it.
            unsafe { MmapMut::map_mut(&file) }
        };
        let mut slots = create().cannot("write in", folder)?;
        let table: &mut [u64] = bytemuck::cast_slice_mut(&mut slots);
        for (number, node_type) in map.numbering().nodes_from(0) {
            let hash = xxh3_64_with_seed(map.stored(number), node_type as u64);
            let free = probes(hash, len).find(|&at| table[at] == 0).expect("half are free");
            table[free] = hash & !NUMBER_BITS | (number + 1);
        }
        Ok(IdIndex { map, slots })
    }

    /// The number of the node whose id has this stored form.
    pub fn find(&self, node_type: usize, id: &[u8]) -> Option<u64> {
        let (table, hash): (&[u64], _) =
            (bytemuck::cast_slice(&self.slots), xxh3_64_with_seed(id, node_type as u64));
        let slots = probes(hash, table.len()).map(|at| table[at]).take_while(|&slot| slot != 0);
        let alike = slots.filter(|slot| (slot ^ hash) & !NUMBER_BITS == 0);
        alike.map(|slot| (slot & NUMBER_BITS) - 1).find(|&number| {
            self.map.stored(number) == id
                && self.map.numbering().block(number).node_type == node_type
        })
    }
}

fn probes(hash: u64, len: usize) -> impl Iterator<Item = usize> {
    (hash as usize & (len - 1)..).map(move |at| at & (len - 1))
}
