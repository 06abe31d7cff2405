//! The stage that stores features and masks, once every node and edge has its place.

use std::path::Path;

use super::commit::Written;
use super::feature_writer::{FeatureWriter, Output, Owner};
use super::join::{Join, for_each_of_type};
use super::nodes::{Nodes, starts};
use super::{Stage, Worker, edge_features};
use crate::Result;
use crate::formats::FeatureFiles;
use crate::job::{JoinedTable, Purpose};
use crate::store::{Domain, JoinAccounting, StoredFeature};

/// What the stage has stored.
#[derive(Default)]
pub struct Joined {
    pub features: Vec<StoredFeature>,
    pub tables: Vec<JoinAccounting>,
    bytes: u64,
}

impl Joined {
    pub fn add(&mut self, worker: &Worker, writer: FeatureWriter) -> Result<()> {
        let (features, bytes) = writer.finish(worker)?;
        self.features.extend(features);
        self.bytes += bytes;
        Ok(())
    }
}

pub fn join_and_write(worker: &mut Worker, written: &Written, folder: &Path) -> Result<Joined> {
    let (schema, mut joined) = (&worker.plan.schema, Joined::default());
    if !schema.has_edge_features() && schema.node_tables.is_empty() && schema.fractions.is_empty() {
        return Ok(joined);
    }
    worker.stage(Stage::Features, |worker| {
        for (index, table) in schema.all_joined() {
            worker
                .meter(Stage::Features)
                .show(joined.tables.len() as u64, schema.num_tables() as u64);
            write_table(worker, written, index, table, folder, &mut joined)?;
        }
        for mask in &schema.fractions {
            let owner = node_owner(worker, &written.nodes, mask.node_type);
            let mut writer =
                node_writer(folder, &owner, vec![owner.mask(mask.name)], 1, &written.nodes);
            for_each_of_type(&written.nodes, mask.node_type, |_, id| {
                writer.push(&[mask.holds(id).into()])
            })?;
            joined.add(worker, writer)?;
        }
        edge_features::write(worker, written, folder, &mut joined)?;
        let bytes = joined.bytes;
        Ok((joined, bytes))
    })
}

fn write_table(
    worker: &mut Worker,
    Written { nodes, input, .. }: &Written,
    index: usize,
    table: &JoinedTable,
    folder: &Path,
    joined: &mut Joined,
) -> Result<()> {
    let (holds, groups): (_, Vec<Option<&FeatureFiles>>) = match table.purpose {
        Purpose::Features => ("features", table.features.iter().map(Some).collect()),
        Purpose::Mask(name) => (name, vec![None]),
        Purpose::Assignment => ("assignment", Vec::new()),
    };
    let (owner, mut counts) = (node_owner(worker, nodes, table.node_type), vec![0; 2]);
    for files in groups {
        let mut join = Join::new(worker, input, nodes, index, files)?;
        let mut writer = match files {
            Some(files) => node_writer(
                folder,
                &owner,
                owner.outputs(worker, &files.fields, &join.labels)?,
                files.width,
                nodes,
            ),
            None => node_writer(folder, &owner, vec![owner.mask(holds)], 1, nodes),
        };
        join.for_each(nodes, |_, row| match (row, files) {
            (Some(_), None) => writer.push(&[1]),
            _ => writer.push(row.unwrap_or_default()),
        })?;
        joined.add(worker, writer)?;
        counts = worker.peers.add_up(&[join.missing_rows, join.repeated_rows])?;
    }
    joined.tables.push(JoinAccounting {
        holds: holds.into(),
        node_type: table.node_type.into(),
        rows_read: input.num_rows(index),
        unmatched_ids: input.listed[joined.tables.len()].unmatched,
        missing_rows: counts[0],
        repeated_rows: counts[1],
    });
    Ok(())
}

fn node_owner(worker: &Worker, nodes: &Nodes, node_type: u8) -> Owner {
    let node_type = usize::from(node_type);
    let name = worker.plan.schema.node_types.get(node_type);
    Owner {
        domain: Domain::Node,
        types: vec![node_type],
        prefix: name.map_or("node".into(), |name| format!("node.{name}")),
        part_starts: starts(nodes.type_sizes.iter().map(|sizes| sizes[node_type])),
    }
}

/// A writer for the nodes that this worker owns.
fn node_writer<'a>(
    folder: &'a Path,
    owner: &'a Owner,
    outputs: Vec<Output>,
    width: usize,
    nodes: &Nodes,
) -> FeatureWriter<'a> {
    let blocks = nodes.blocks(owner.types[0]);
    let before = blocks.map(|block| nodes.owned.start.clamp(block.start, block.end) - block.start);
    FeatureWriter::new(folder, owner, outputs, width, before.sum())
}
