//! A *run*: a stretch of input whose distinct ids fit one table.
//!
//! Its edges are pairs of local `u32` numbers, which are translated when the nodes have their global
//! ones.

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};

use super::weights::WeightPacker;
use crate::Result;
use crate::gpu::CudaSlice;
use crate::graph::IdKind;
use crate::memory::Record;
use crate::memory::Spool;
use crate::memory::SpoolReader;
use crate::ops::UNUSED;
use crate::plan::Plan;

/// In place of the local number of a row of nodes that `where` left out.
pub const FILTERED: u32 = u32::MAX;

#[derive(Clone, Serialize, Deserialize)]
pub struct Run {
    /// Which of the job's tables it is from.
    pub table: usize,
    pub kind: IdKind,
    /// The slot of its local number 0, once the slots are known.
    pub first_slot: u64,
    /// Every local number is below this.
    pub locals: u64,
    /// A record for each distinct id: its stored form, and its [`Usage`].
    #[serde(skip)]
    pub ids: Spool<Record<Usage>>,
    /// Pairs of local numbers; or, from a table of nodes, the local number of each row.
    #[serde(skip)]
    pub edges: Spool<u32>,
    /// The pairs, in place of `edges`, while they are on this worker's GPU.
    #[serde(skip)]
    pub held: Option<Arc<CudaSlice<u32>>>,
    /// As [`WeightPacker`](super::weights::WeightPacker) packs them.
    #[serde(skip)]
    pub weights: Spool<u8>,
    /// Each edge's row among this worker's, if the job stores edge ids.
    #[serde(skip)]
    pub rows: Spool<u64>,
    /// Each edge's relation as its batch had it, if a column names them.
    #[serde(skip)]
    pub relations: Spool<u16>,
    /// The nodes' numbers, as pairs of slot and number, once they are known.
    #[serde(skip)]
    pub numbers: Spool<[u64; 2]>,
}

impl Run {
    pub fn num_edges(&self) -> u64 {
        self.held.as_ref().map_or(self.edges.len(), |ends| ends.len() as u64) / 2
    }

    /// The node number of each local number, once they are known.
    pub fn node_numbers(&self) -> Result<Vec<u64>> {
        let mut numbers = vec![UNUSED; self.locals as usize];
        self.numbers.clone().for_each(|[slot, number]| {
            numbers[(slot - self.first_slot) as usize] = number;
            Ok(())
        })?;
        Ok(numbers)
    }
}

/// Reads the edges of a run, and holds one batch of each column that they have.
pub struct RunReader {
    pub table: usize,
    pub edges: Vec<[u32; 2]>,
    pub weights: Vec<u64>,
    pub rows: Vec<u64>,
    relations: Vec<u16>,
    pub packer: WeightPacker,
    unread: (SpoolReader<[u32; 2]>, SpoolReader<u8>, SpoolReader<u64>, SpoolReader<u16>),
}

impl RunReader {
    pub fn new(plan: &Plan, Run { table, edges, weights, rows, relations, .. }: Run) -> RunReader {
        RunReader {
            table,
            edges: Vec::new(),
            weights: Vec::new(),
            rows: Vec::new(),
            relations: Vec::new(),
            packer: WeightPacker::new(plan),
            unread: (edges.cast().reader(), weights.reader(), rows.reader(), relations.reader()),
        }
    }

    /// Reads up to `count` more edges, and says whether there were any.
    pub fn read(&mut self, count: usize) -> Result<bool> {
        let (edges, weights, rows, relations) = &mut self.unread;
        self.packer.read(weights, count, &mut self.weights)?;
        rows.read(count, &mut self.rows)?;
        relations.read(count, &mut self.relations)?;
        edges.read(count, &mut self.edges)
    }

    /// That of the batch's edge at `index`. A table without a column of relations has just 0.
    #[inline]
    pub fn relation(&self, index: usize) -> usize {
        self.relations.get(index).map_or(0, |&relation| relation.into())
    }
}

/// An id's place in a run, and how often the run has it. Counts that the job does not need are 0.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Usage {
    pub local: u32,
    pub node_type: u32,
    /// Edges from it and to it, as they will be sent: after reversing and dropping self loops.
    pub edges: [u32; 2],
    /// Input rows that name it.
    pub rows: u32,
}
