//! The sort stage: sorts and coalesces a worker's buckets on its device.
//!
//! A bucket too large for the budget or the device is split by key range until its pieces fit.
//! Splitting keeps the input's order, so it never changes a sum. That holds for a hub's row too,
//! and for one edge with more duplicates than fit, which are merged as they stream by.

use super::exchange::Bucket;
use super::features::DUPLICATE;
use super::slab::Slab;
use super::weights::WeightPacker;
use crate::Result;
use crate::graph::{Bucketed, Coalesced, Edges, Merge};
use crate::memory::SpoolReader;
use crate::memory::SpoolWriter;
use crate::ops::{Coalescer, group};
use crate::plan::Plan;
use crate::runtime::{KeyRange, Runtime};
use crate::worker::Worker;

/// How many edges are in memory at a time while a bucket is split or streamed.
const STREAM_EDGES: usize = 16 << 10;

/// The most pieces that one split makes, as a power of two.
const MAX_SPLIT_BITS: u32 = 8;

/// A bucket's keys, weights and edge ids.
type Columns = (SpoolReader<u64>, SpoolReader<u8>, SpoolReader<u64>);

/// The buffers for sorting one bucket after another.
pub struct BucketSorter {
    col_bits: u32,
    edges: Edges,
    coalesced: Coalesced,
    packer: WeightPacker,
}

impl Worker<'_> {
    /// The most edges that this worker can sort at once.
    pub fn sort_edges(&self) -> usize {
        self.device
            .limits()
            .sort_edges
            .min(self.runtime.budget.work_bytes / Coalescer::BYTES_PER_EDGE)
    }
}

impl BucketSorter {
    pub fn new(plan: &Plan, col_bits: u32) -> Self {
        BucketSorter {
            col_bits,
            edges: Edges::default(),
            coalesced: Coalesced::default(),
            packer: WeightPacker::new(plan),
        }
    }

    /// Appends a bucket's edges to `slab`, sorted and merged. Its keys count from `first_row`.
    pub fn sort(
        &mut self,
        worker: &mut Worker,
        bucket: Bucket,
        first_row: u64,
        slab: &mut Slab,
    ) -> Result<()> {
        if bucket.len() > worker.sort_edges() as u64 {
            let range = bucket.key_range(&worker.runtime)?;
            if range.bits() > 0 {
                let pieces = self.split(worker, bucket, range)?;
                return pieces
                    .into_iter()
                    .try_for_each(|piece| self.sort(worker, piece, first_row, slab));
            } else if worker.plan.merge != Merge::Keep {
                self.merge_all(worker, bucket)?;
                return slab.push(first_row, &self.coalesced);
            }
        }
        // More than one turn only for kept duplicates of one edge, which are in order already.
        let mut columns = bucket.readers();
        while self.read(&worker.runtime, &mut columns, worker.sort_edges())? {
            worker.device.coalesce(
                &self.edges,
                self.col_bits,
                worker.plan.merge,
                &mut self.coalesced,
            )?;
            slab.push(first_row, &self.coalesced)?;
        }
        Ok(())
    }

    /// Splits a bucket into equal stretches of the `range` of its keys.
    fn split(&mut self, worker: &Worker, bucket: Bucket, range: KeyRange) -> Result<Vec<Bucket>> {
        let bits = (worker.runtime.budget.open_pages / worker.plan.edge_columns())
            .ilog2()
            .clamp(1, MAX_SPLIT_BITS);
        let splitter = range.splitter(bits);
        let mut pieces: Vec<_> =
            (0..1 << bits).map(|_| [(); 3].map(|()| worker.runtime.writer())).collect();
        let mut columns = bucket.readers();
        let mut grouped = Bucketed::default();
        let mut gathered = Vec::new();
        while self.read(&worker.runtime, &mut columns, STREAM_EDGES)? {
            let Edges { keys, weights, edge_ids } = &self.edges;
            let piece_of: Vec<_> = keys.iter().map(|&key| splitter(key) as u16).collect();
            group(keys, &piece_of, pieces.len(), true, &mut grouped);
            for (column, values) in [keys, weights, edge_ids]
                .into_iter()
                .enumerate()
                .filter(|(_, values)| !values.is_empty())
            {
                grouped.gather(values, &mut gathered);
                let bytes = if column == 1 {
                    self.packer.pack(&gathered)
                } else {
                    bytemuck::cast_slice(&gathered)
                };
                pieces
                    .iter_mut()
                    .zip(grouped.split(bytes))
                    .try_for_each(|(piece, bytes)| piece[column].extend(bytes))?;
            }
        }
        pieces
            .iter_mut()
            .map(|[keys, weights, edge_ids]| {
                Ok(Bucket {
                    keys: keys.finish()?.cast(),
                    weights: weights.finish()?,
                    edge_ids: edge_ids.finish()?.cast(),
                })
            })
            .collect()
    }

    /// Merges a bucket of duplicates of one edge into `self.coalesced`.
    fn merge_all(&mut self, worker: &Worker, bucket: Bucket) -> Result<()> {
        let merge = worker.plan.merge;
        let count = bucket.len();
        let mut columns = bucket.readers();
        self.read(&worker.runtime, &mut columns, 1)?;
        Coalescer::default().coalesce(&self.edges, self.col_bits, merge, &mut self.coalesced)?;
        let Some(mut merged) = self.coalesced.weights.pop() else { return Ok(()) };
        while merge != Merge::Count && self.read(&worker.runtime, &mut columns, STREAM_EDGES)? {
            merged = self
                .edges
                .weights
                .iter()
                .try_fold(merged, |merged, &weight| merge.fold(merged, weight))?;
        }
        self.coalesced.weights.push(if merge == Merge::Count { count } else { merged });
        Ok(())
    }

    /// Reads up to `count` more edges into `self.edges`, and says whether there were any.
    fn read(
        &mut self,
        runtime: &Runtime,
        (keys, weights, edge_ids): &mut Columns,
        count: usize,
    ) -> Result<bool> {
        runtime.cancel.check()?;
        keys.read(count, &mut self.edges.keys)?;
        self.packer.read(weights, count, &mut self.edges.weights)?;
        edge_ids.read(count, &mut self.edges.edge_ids)?;
        Ok(!self.edges.keys.is_empty())
    }
}

impl Bucket {
    fn readers(self) -> Columns {
        (self.keys.reader(), self.weights.reader(), self.edge_ids.reader())
    }

    /// Appends its edges' ids in sorted order, with a mark on each that repeats an edge.
    pub fn list_rows(&self, runtime: &Runtime, out: &mut SpoolWriter<u64>) -> Result<()> {
        let mut keys = runtime.rows(self.keys.clone());
        let mut rows = runtime.writer();
        self.edge_ids.clone().for_each(|id| rows.push([keys.next()?.map_or(0, |&key| key), id]))?;
        let mut rows = runtime.sort(rows.finish()?);
        let mut last = None;
        while let Some(&[key, id]) = rows.next()? {
            out.push(if last.replace(key) == Some(key) { id | DUPLICATE } else { id })?;
        }
        Ok(())
    }

    fn key_range(&self, runtime: &Runtime) -> Result<KeyRange> {
        let mut range = KeyRange::EMPTY;
        self.keys.clone().for_each_page(|keys| {
            range = range.with(keys);
            runtime.cancel.check()
        })?;
        Ok(range)
    }
}
