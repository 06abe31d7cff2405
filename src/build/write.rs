//! The write stage: writes the parts, on a second thread beside each worker's sorting.
//!
//! All workers make stretches of the same files. After each round they swap their counts of merged
//! edges, and from those each knows where its own belong, and which parts are complete.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::thread;

use super::card::HeldBucket;
use super::edge_types::type_bits;
use super::exchange::{Bucket, EdgeCounts, Exchanged, Matrix};
use super::features::{DUPLICATE, SortedIds};
use super::nodes::Nodes;
use super::read::InputFacts;
use super::slab::Slab;
use super::sort::BucketSorter;
use super::writer::Writer;
use crate::graph::Direction;
use crate::memory::Spool;
use crate::ops::Buckets;
use crate::runtime::{Rows, Runtime};
use crate::store::{
    Arrays, FileWriter, Files, GROUP_ROWS, IndexType, NODES_FILE, NodeFile, Options, REJECTED_FILE,
    npy_header, part_folder,
};
use crate::worker::{Stage, Worker};
use crate::{Error, Result};

/// What a worker knows when it has written its share.
pub struct Written {
    pub nodes: Nodes,
    pub input: InputFacts,
    pub index_type: IndexType,
    /// One for each stored direction.
    pub sorted: Vec<SortedMatrix>,
    pub counts: EdgeCounts,
}

/// Writes every file of the graph but its manifest into `folder`.
pub fn sort_and_write<'a>(
    worker: &mut Worker<'a>,
    exchanged: Exchanged,
    folder: &Path,
) -> Result<Written> {
    let Exchanged { matrices, nodes, mut input, counts } = exchanged;
    let plan = worker.plan;
    let cancel = worker.runtime.cancel;
    let index_type = IndexType::of(nodes.total);
    let directions = Direction::all_of(&plan.layout);
    let edge_types = input.edge_types.all.len();
    let arrays = directions.iter().map(|&direction| {
        Arrays::new(direction, &Options::of(plan), index_type, plan.weight_type, edge_types)
    });
    let sorted = thread::scope(|scope| {
        let writer = Writer::start(scope, worker.files(), folder, cancel);

        let sorted = worker.stage(Stage::Sort, |worker| {
            write_ids(worker, &nodes, &writer)?;
            write_rejected(worker, std::mem::take(&mut input.rejected), &writer)?;
            let mut done = (0, matrices.iter().map(|matrix| matrix.share(worker, &nodes)).sum());
            let sort = |(matrix, arrays)| {
                sort_matrix(worker, matrix, &nodes, arrays, edge_types, &writer, &mut done)
            };
            let sorted = matrices.into_iter().zip(arrays).map(sort).collect::<Result<Vec<_>>>()?;
            Ok((sorted, done.0))
        })?;
        worker.stage(Stage::Write, |_| Ok(((), writer.finish()?)))?;
        Ok::<_, Error>(sorted)
    })?;
    Ok(Written { nodes, input, index_type, sorted, counts })
}

/// What a worker knows of the edges of one direction, once they are sorted.
pub struct SortedMatrix {
    /// How many edges each part has, and how many of this worker's have each type.
    pub part_edges: Vec<u64>,
    pub by_type: Vec<u64>,
    /// This worker's stretches of edge ids, if there are features to join to them.
    pub ids: Vec<SortedIds>,
}

/// Sorts and writes the edges of one direction.
fn sort_matrix<'a, 'w: 'a>(
    worker: &mut Worker<'w>,
    mut matrix: Matrix,
    nodes: &Nodes,
    arrays: Arrays,
    edge_types: usize,
    writer: &Writer<'a>,
    (done, total): &mut (u64, u64),
) -> Result<SortedMatrix> {
    let index = worker.runtime.index;
    let cancel = worker.runtime.cancel;
    let folder = writer.folder;
    let workers = worker.runtime.count;
    let files = writer.files;
    let buckets = Buckets::new(nodes.total, &matrix.cuts);
    let first_row =
        |bucket| if bucket < buckets.len() { buckets.start(bucket).0 } else { nodes.total };
    let mut sorter = BucketSorter::new(worker.plan, buckets.col_bits() + type_bits(edge_types));
    let mut part_edges = vec![0; worker.plan.parts];
    let mut by_type = vec![0; edge_types];
    let mut ids = Vec::new();
    let mut complete = 0..0;
    for round in 0..matrix.rounds {
        let owned = matrix.slab(round, index, worker.runtime.count);
        let mut slab = Slab::new(
            nodes,
            arrays,
            first_row(owned.start)..first_row(owned.end),
            &mut by_type,
            &worker.runtime.scratch,
        );
        let mut members = worker.runtime.writer();
        for bucket in owned {
            let on_host = match &matrix.held {
                Some(held) => match held.sort(worker, &buckets, bucket, &mut slab)? {
                    HeldBucket::Sorted { edges } => {
                        *done += edges;
                        Bucket::default()
                    }
                    HeldBucket::TooLarge(bucket) => bucket,
                },
                None => std::mem::take(&mut matrix.buckets[bucket]),
            };
            *done += on_host.len();
            if worker.plan.aggregates() {
                on_host.list_rows(&worker.runtime, &mut members)?;
            }
            sorter.sort(worker, on_host, first_row(bucket), &mut slab)?;
            worker.meter(Stage::Sort).show(*done, *total);
        }
        let pieces = slab.finish()?;
        let sizes: Vec<_> = pieces.iter().map(|piece| (piece.part, piece.edges)).collect();
        let mut places = Vec::new();
        let mut last_owners = BTreeMap::new();
        for (owner, sizes) in worker.runtime.gather(&sizes)?.into_iter().enumerate() {
            for (part, edges) in sizes {
                places.extend((owner == index).then_some(part_edges[part]));
                part_edges[part] += edges;
                last_owners.insert(part, owner);
            }
        }
        let next_row = first_row(matrix.slab(round, workers - 1, workers).end);
        let is_last = round + 1 == matrix.rounds;
        complete = complete.end..if is_last { part_edges.len() } else { nodes.part_of(next_row) };
        let is_ours = |part: &usize| *last_owners.get(part).unwrap_or(&(part % workers)) == index;
        let headers: Vec<_> = (complete.clone().filter(is_ours))
            .map(|part| (part, nodes.part_rows(part).count() as u64, part_edges[part]))
            .collect();
        if worker.plan.schema.has_edge_features() {
            let mut members = worker.runtime.rows(members.finish()?);
            for (piece, &before) in pieces.iter().zip(&places) {
                let own = if worker.plan.aggregates() {
                    take_edges(&worker.runtime, &mut members, piece.edges)?
                } else {
                    piece.edge_ids()
                };
                ids.push(SortedIds { part: piece.part, before, ids: own });
            }
        }
        writer.submit(move || {
            // A part's header goes just before its last piece, so that neither waits for long.
            let mut headers = headers.into_iter().peekable();
            let mut write_headers_to = |last: usize| {
                let mut due = std::iter::from_fn(|| headers.next_if(|&(part, ..)| part <= last));
                due.try_for_each(|(part, rows, edges)| {
                    write_headers(files, &part_folder(folder, part), arrays, rows, edges)
                })
            };
            let mut bytes = 0;
            for (piece, before) in pieces.into_iter().zip(places) {
                write_headers_to(piece.part)?;
                let folder = part_folder(folder, piece.part);
                bytes += piece.write(files, &folder, before, cancel)?;
            }
            write_headers_to(usize::MAX).map(|()| bytes)
        })?;
    }
    Ok(SortedMatrix { part_edges, by_type, ids })
}

/// The ids of the next so many `edges`, each with those of its duplicates.
fn take_edges(runtime: &Runtime, ids: &mut Rows<u64>, mut edges: u64) -> Result<Spool<u64>> {
    let mut taken = runtime.writer();
    while let Some(&id) = ids.next_if(|id| id >= DUPLICATE || edges > 0)? {
        edges -= u64::from(id < DUPLICATE);
        taken.push(id)?;
    }
    taken.finish()
}

/// Those of a part's arrays, which hold their lengths.
fn write_headers(files: &Files, part: &Path, arrays: Arrays, rows: u64, edges: u64) -> Result<()> {
    arrays.with_lengths(rows, edges).try_for_each(|(array, len)| {
        let mut header = npy_header(array.dtype, &[len]);
        if arrays.indptr.is_some_and(|indptr| indptr.file == array.file) {
            header.extend(0u64.to_le_bytes());
        }
        files.write_header(part.join(array.file), &header, array.offset(len) - header.len() as u64)
    })
}

/// Writes the ids of the nodes that this worker owns into their parts' files.
fn write_ids<'a, 'w: 'a>(
    worker: &mut Worker<'w>,
    nodes: &'a Nodes,
    writer: &Writer<'a>,
) -> Result<()> {
    let index = worker.runtime.index;
    let cancel = worker.runtime.cancel;
    let folder = writer.folder;
    let mut sizes: Vec<((usize, u64), u64)> = Vec::new();
    for_each_id(nodes, |part, row, id| {
        let group = (part, row / GROUP_ROWS);
        let bytes = NodeFile::id_bytes(nodes.id_type, id);
        match sizes.last_mut() {
            Some((last, total)) if *last == group => *total += bytes,
            _ => sizes.push((group, bytes)),
        }
        cancel.check()
    })?;
    // Only the first of this worker's groups can begin with another worker's ids.
    let mut group_bytes = BTreeMap::new();
    let mut begun = 0;
    for (owner, sizes) in worker.runtime.gather(&sizes)?.into_iter().enumerate() {
        if let Some((first, _)) = sizes.first().filter(|_| owner == index) {
            begun = group_bytes.get(first).copied().unwrap_or(0);
        }
        sizes
            .into_iter()
            .for_each(|(group, bytes)| *group_bytes.entry(group).or_insert(0) += bytes);
    }
    let node_file = move |part| {
        let bytes: Vec<_> =
            group_bytes.range((part, 0)..(part + 1, 0)).map(|(_, &bytes)| bytes).collect();
        NodeFile::new(
            nodes.id_type,
            nodes.part_rows(part).end - nodes.part_rows(part).start,
            &bytes,
        )
    };
    let files = writer.files;
    let path = move |part| part_folder(folder, part).join(NODES_FILE);
    // A part's frame goes with its first id. The workers take the parts without any in turn.
    let turns = (index..worker.plan.parts).step_by(worker.runtime.count);
    writer.submit(move || {
        for part in turns.filter(|&part| nodes.part_rows(part).is_empty()) {
            node_file(part).write_frame(files, path(part))?;
        }
        let (mut open, mut written): (Option<(usize, NodeFile, FileWriter)>, u64) = (None, 0);
        for_each_id(nodes, |part, row, id| {
            if let Some((.., file)) = open.take_if(|(open_part, ..)| *open_part != part) {
                written += file.finish()?;
            }
            let (_, layout, file) = match &mut open {
                Some(open) => open,
                none => {
                    let layout = node_file(part);
                    if row == 0 {
                        written += layout.write_frame(files, path(part))?;
                    }
                    let file = files.at(path(part), layout.offset(row, begun));
                    none.insert((part, layout, file))
                }
            };
            cancel.check().and_then(|()| layout.write_id(row, id, file))
        })?;
        Ok(written + open.map_or(Ok(0), |(.., file)| file.finish())?)
    })
}

/// Visits each owned node's part, its row there, and its id.
fn for_each_id(
    nodes: &Nodes,
    mut visit: impl FnMut(usize, u64, &[u8]) -> Result<()>,
) -> Result<()> {
    let mut number = nodes.shares.ours.start;
    let mut part = 0;
    nodes.records.clone().for_each_record(|id, _| {
        if number >= nodes.part_rows(part).end {
            part = nodes.part_of(number);
        }
        number += 1;
        visit(part, number - 1 - nodes.part_starts[part], id)
    })
}

/// Writes this worker's lines of the list of rejected rows after those of the workers before it.
fn write_rejected(worker: &mut Worker, lines: Spool<u8>, writer: &Writer) -> Result<()> {
    let offset = worker.runtime.enumerate(lines.len())?.ours.start;
    if lines.len() == 0 {
        return Ok(());
    }
    let mut file = writer.files.at(writer.folder.join(REJECTED_FILE), offset);
    let cancel = Arc::clone(&worker.context.cancel);
    writer.submit(move || {
        file.append(lines, || cancel.check())?;
        file.finish()
    })
}
