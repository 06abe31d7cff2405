//! Adds up what the workers have counted, as the manifest of the graph.

use super::exchange::EdgeCounts;
use super::features::Joined;
use super::write::Written;
use crate::Result;
use crate::plan::{Layout, Remembered};
use crate::store::{Accounting, FORMAT_VERSION, Manifest, Options, Part};
use crate::worker::Worker;

/// The manifest, without its files.
pub fn describe(worker: &mut Worker, written: &Written, joined: Joined) -> Result<Manifest> {
    let counts = worker.runtime.gather(&written.counts)?;
    let total = |count: fn(&EdgeCounts) -> u64| counts.iter().map(count).sum::<u64>();
    let plan = worker.plan;
    let Written { nodes, input, sorted, .. } = written;
    let totals = &input.totals;
    let num_edges = sorted[0].part_edges.iter().sum();
    let is_typed = !plan.schema.node_types.is_empty();
    let part = |index: usize| {
        let rows = nodes.part_rows(index);
        Part {
            path: Part::folder_name(index),
            rows: vec![[rows.start, rows.end]],
            num_edges: sorted[0].part_edges[index],
            num_in_edges: plan
                .layout
                .contains(&Layout::Csc)
                .then(|| sorted[sorted.len() - 1].part_edges[index]),
            nodes_by_type: if is_typed { nodes.type_sizes[index].clone() } else { Vec::new() },
            nodes_by_range: Vec::new(),
            files: Default::default(),
        }
    };
    Ok(Manifest {
        format: Manifest::FORMAT.into(),
        version: FORMAT_VERSION,
        num_nodes: nodes.total,
        num_edges,
        id_type: nodes.id_type,
        index_type: written.index_type,
        weight_type: plan.weight_type,
        node_types: plan.schema.node_types.clone(),
        edge_types: input.edge_types.all.clone(),
        edges_by_type: worker.runtime.add_up(&sorted[0].by_type)?,
        features: joined.features,
        node_tables: joined.tables,
        steps: Vec::new(),
        options: Options::of(plan),
        input: Remembered { masks: joined.masks, ..plan.schema.remembered.clone() },
        data_folders: Default::default(),
        keys: Default::default(),
        removed_nodes: 0,
        update: None,
        accounting: Accounting {
            rows_read: totals.rows_read,
            rows_rejected: totals.rows_rejected,
            rows_filtered: totals.rows_filtered,
            edges_mirrored: totals.edges_mirrored,
            edges_reversed: total(|counts| counts.reversed),
            self_loops_dropped: total(|counts| counts.dropped),
            edges_merged: total(|counts| counts.received).saturating_sub(num_edges),
            edges_stored: num_edges,
            comment_lines: totals.comment_lines,
            ..Accounting::default()
        },
        checksum_block_bytes: worker.files().block_bytes(),
        parts: (0..plan.parts).map(part).collect(),
        files: Default::default(),
    })
}
