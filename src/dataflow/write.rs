//! The write stage: writes the parts, on a second thread beside each worker's sorting.
//!
//! All workers write into the same files. After each round they swap their counts of merged
//! edges, and from those each knows where its own belong.

use std::collections::BTreeMap;
use std::path::Path;
use std::thread;

use super::bucket::{EdgeCounts, Exchanged, Matrix};
use super::edge_features::SortedIds;
use super::edge_types::type_bits;
use super::nodes::Nodes;
use super::read::InputFacts;
use super::slab::{Piece, Slab};
use super::sort::BucketSorter;
use super::writer::Writer;
use super::{Stage, Worker};
use crate::graph::Direction;
use crate::memory::{Spool, for_each_record};
use crate::ops::Buckets;
use crate::store::{
    Arrays, FileWriter, GROUP_ROWS, IndexType, NODES_FILE, NodeFile, Options, REJECTED_FILE,
    npy_header, part_folder,
};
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
    let (plan, fate) = (worker.plan, worker.peers.fate);
    let index_type = IndexType::of(nodes.total);
    let (directions, edge_types) = (Direction::all_of(&plan.layout), input.edge_types.all.len());
    let arrays = directions.iter().map(|&direction| {
        Arrays::new(direction, &Options::of(plan), index_type, plan.weight_type, edge_types)
    });
    let sorted = thread::scope(|scope| {
        let writer = Writer::start(scope, folder, fate);

        let sorted = worker.stage(Stage::Sort, |worker| {
            write_ids(worker, &nodes, &writer)?;
            write_rejected(worker, std::mem::take(&mut input.rejected), &writer)?;
            let total =
                matrices.iter().flat_map(|matrix| &matrix.buckets).map(|bucket| bucket.len()).sum();
            let mut done = (0, total);
            let sort = |(matrix, arrays)| {
                sort_matrix(worker, matrix, &nodes, arrays, edge_types, &writer, &mut done)
            };
            Ok((
                matrices.into_iter().zip(arrays.clone()).map(sort).collect::<Result<Vec<_>>>()?,
                total,
            ))
        })?;
        worker.stage(Stage::Write, |worker| {
            arrays.zip(&sorted).try_for_each(|(arrays, sorted)| {
                write_headers(worker, &nodes, arrays, &sorted.part_edges, &writer)
            })?;
            Ok(((), writer.finish()?))
        })?;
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
    let (index, fate, folder) = (worker.peers.index, worker.peers.fate, writer.folder);
    let buckets = Buckets::new(nodes.total, &matrix.cuts);
    let first_row =
        |bucket| if bucket < buckets.len() { buckets.start(bucket).0 } else { nodes.total };
    let mut sorter = BucketSorter::new(worker.plan, buckets.col_bits() + type_bits(edge_types));
    let (mut part_edges, mut by_type, mut ids) =
        (vec![0; worker.plan.parts], vec![0; edge_types], Vec::new());
    for round in 0..matrix.rounds {
        let owned = matrix.slab(round, index, worker.peers.count);
        let mut slab = Slab::new(
            nodes,
            arrays,
            first_row(owned.start)..first_row(owned.end),
            &mut by_type,
            &worker.scratch,
        );
        for bucket in owned {
            *done += matrix.buckets[bucket].len();
            sorter.sort(
                worker,
                std::mem::take(&mut matrix.buckets[bucket]),
                first_row(bucket),
                &mut slab,
            )?;
            worker.meter(Stage::Sort).show(*done, *total);
        }
        let pieces = slab.finish()?;
        let sizes: Vec<_> = pieces.iter().map(|piece| (piece.part, piece.edges)).collect();
        let mut places = Vec::new();
        for (owner, sizes) in worker.peers.gather(&sizes)?.into_iter().enumerate() {
            for (part, edges) in sizes {
                places.extend((owner == index).then_some(part_edges[part]));
                part_edges[part] += edges;
            }
        }
        if worker.plan.schema.has_edge_features() {
            let kept = |(piece, &before): (&Piece, _)| SortedIds {
                part: piece.part,
                before,
                ids: piece.edge_ids(),
            };
            ids.extend(pieces.iter().zip(&places).map(kept));
        }
        let largest = pieces.iter().filter(|piece| piece.edges > 0).max_by_key(|piece| piece.edges);
        let file = largest.map(|piece| part_folder(folder, piece.part).join(arrays.indices.file));
        let placed = pieces
            .into_iter()
            .zip(places)
            .map(|(piece, before)| (part_folder(folder, piece.part), before, piece));
        writer.submit(file, move || {
            placed.map(|(folder, before, piece)| piece.write(&folder, before, fate)).sum()
        })?;
    }
    Ok(SortedMatrix { part_edges, by_type, ids })
}

/// The arrays' headers come last, since they hold the lengths. The workers take the parts in turn.
fn write_headers(
    worker: &Worker,
    nodes: &Nodes,
    arrays: Arrays,
    part_edges: &[u64],
    writer: &Writer,
) -> Result<()> {
    for part in (worker.peers.index..worker.plan.parts).step_by(worker.peers.count) {
        let rows = nodes.part_rows(part);
        for (array, len) in arrays.with_lengths(rows.end - rows.start, part_edges[part]) {
            let mut header = npy_header(array.dtype, &[len]);
            if arrays.indptr.is_some_and(|indptr| indptr.file == array.file) {
                header.extend(0u64.to_le_bytes());
            }
            writer.patch(part, array.file, 0, header)?;
        }
    }
    Ok(())
}

/// Writes the ids of the nodes that this worker owns into their parts' files.
fn write_ids<'a, 'w: 'a>(
    worker: &mut Worker<'w>,
    nodes: &'a Nodes,
    writer: &Writer<'a>,
) -> Result<()> {
    let (index, fate, folder) = (worker.peers.index, worker.peers.fate, writer.folder);
    let mut sizes: Vec<((usize, u64), u64)> = Vec::new();
    for_each_id(nodes, |part, row, id| {
        let (group, bytes) = ((part, row / GROUP_ROWS), NodeFile::id_bytes(nodes.id_type, id));
        match sizes.last_mut() {
            Some((last, total)) if *last == group => *total += bytes,
            _ => sizes.push((group, bytes)),
        }
        fate.check()
    })?;
    // Only the first of this worker's groups can begin with another worker's ids.
    let (mut group_bytes, mut begun) = (BTreeMap::new(), 0);
    for (owner, sizes) in worker.peers.gather(&sizes)?.into_iter().enumerate() {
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
    for part in (index..worker.plan.parts).step_by(worker.peers.count) {
        node_file(part)
            .frame()
            .into_iter()
            .try_for_each(|(offset, bytes)| writer.patch(part, NODES_FILE, offset, bytes))?;
    }
    writer.submit(None, move || {
        let (mut open, mut written): (Option<(usize, NodeFile, FileWriter)>, u64) = (None, 0);
        for_each_id(nodes, |part, row, id| {
            if let Some((.., file)) = open.take_if(|(open_part, ..)| *open_part != part) {
                written += file.finish()?;
            }
            let (_, layout, file) = match &mut open {
                Some(open) => open,
                none => {
                    let layout = node_file(part);
                    let file = FileWriter::at(
                        part_folder(folder, part).join(NODES_FILE),
                        layout.offset(row, begun),
                    )?;
                    none.insert((part, layout, file))
                }
            };
            fate.check().and_then(|()| layout.write_id(row, id, file))
        })?;
        Ok(written + open.map_or(Ok(0), |(.., file)| file.finish())?)
    })
}

/// Visits each owned node's part, its row there, and its id.
fn for_each_id(
    nodes: &Nodes,
    mut visit: impl FnMut(usize, u64, &[u8]) -> Result<()>,
) -> Result<()> {
    let (mut number, mut part) = (nodes.owned.start, 0);
    for_each_record(nodes.records.clone(), |id, _: [u64; 2]| {
        if number >= nodes.part_rows(part).end {
            part = nodes.part_of(number);
        }
        number += 1;
        visit(part, number - 1 - nodes.part_starts[part], id)
    })
}

/// Writes this worker's lines of the list of rejected rows after those of the workers before it.
fn write_rejected(worker: &mut Worker, lines: Spool, writer: &Writer) -> Result<()> {
    let offset = worker.peers.gather(&lines.len::<u8>())?[..worker.peers.index].iter().sum();
    if lines.len::<u8>() == 0 {
        return Ok(());
    }
    let path = writer.folder.join(REJECTED_FILE);
    writer.submit(None, move || {
        let mut file = FileWriter::at(path, offset)?;
        lines.for_each(|bytes: &[u8]| file.write(bytes))?;
        file.finish()
    })
}
