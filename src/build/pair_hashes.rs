//! Hashes the two ends of each edge as it is read, for masks that put an edge with its reverse.

use crate::Result;
use crate::graph::{Batch, Domain, Id, Ids, Merge};
use crate::memory::{Spool, SpoolWriter};
use crate::ops::hash_id;
use crate::plan::Plan;
use crate::runtime::Runtime;

pub struct PairHashes {
    /// The tables whose edges are drawn so.
    tables: Vec<usize>,
    rows_read: u64,
    hashes: SpoolWriter<[u64; 2]>,
}

impl PairHashes {
    pub fn new(plan: &Plan, runtime: &Runtime) -> PairHashes {
        let drawn =
            plan.schema.splits.iter().filter(|it| it.is_drawn() && plan.merge != Merge::Keep);
        let tables =
            drawn.filter(|it| it.subject.0 == Domain::Edge).map(|it| it.subject.1).collect();
        PairHashes { tables, rows_read: 0, hashes: runtime.writer() }
    }

    pub fn is_wanted(&self) -> bool {
        !self.tables.is_empty()
    }

    pub fn push(&mut self, batch: &Batch) -> Result<()> {
        if batch.declares.is_some() {
            return Ok(());
        }
        let mut digits = itoa::Buffer::new();
        let mut hash = |at: usize| match &batch.ids {
            Ids::Signed(ids) => hash_id(Id::Signed(ids[at].cast_signed()).text(&mut digits)),
            Ids::Unsigned(ids) => hash_id(Id::Unsigned(ids[at]).text(&mut digits)),
            Ids::Text { bytes, spans } => hash_id(spans[at].of(bytes)),
        };
        let edges = if self.tables.contains(&batch.table) { batch.ids.len() / 2 } else { 0 };
        for edge in 0..edges {
            let row = batch.rows.get(edge).map_or(edge as u64, |&row| row.into());
            self.hashes
                .push([self.rows_read + row, hash(2 * edge).wrapping_add(hash(2 * edge + 1))])?;
        }
        self.rows_read += batch.num_rows;
        Ok(())
    }

    /// Each edge's row among this worker's, with its hash.
    pub fn finish(mut self) -> Result<Spool<[u64; 2]>> {
        self.hashes.finish()
    }
}
