//! DistDGL's partitions: each edge goes to the part of its target, and as a halo edge to the part
//! of its source.
//!
//! A node's global id is its *place*: its rank by part, type and row. Edges are numbered by part,
//! type, target and source.

use serde_json::{Value, json};

use super::edges::{EdgeShare, ValueSource};
use super::partition::{DglPartition, OwnedEdges};
use super::{ExportPlan, Exporter, Folder};
use crate::graph::starts;
use crate::memory::{Spool, Wide};
use crate::store::Manifest;
use crate::worker::Stage;
use crate::{Error, Result};

/// The partition book has a range for each part and edge type. DGL is slow long before this many.
const MAX_BLOCKS: usize = 1 << 19;

pub fn require_few_blocks(manifest: &Manifest) -> Result<()> {
    if manifest.parts.len() * manifest.edge_types.len() <= MAX_BLOCKS {
        return Ok(());
    }
    let problem = "the graph has too many parts and edge types for DistDGL";
    Err(Error::invalid(problem, "build it with fewer parts"))
}

pub fn write(worker: &mut Exporter, folder: &Folder) -> Result<()> {
    let plan = worker.plan;
    let (received, width, edge_starts) = worker.stage(Stage::Exchange, send_to_targets)?;
    require_rows_everywhere(plan, &edge_starts)?;
    let (owned, halo_edges) = worker.stage(Stage::Sort, |worker| {
        let edges = received.bytes() / 8 / width as u64;
        Ok((number_edges(worker, received, width, &edge_starts)?, edges))
    })?;
    worker.writing_stage(Stage::Write, |worker| {
        let mut halo_edges = worker.runtime.sort(halo_edges);
        let parts = owned.len() as u64;
        let mut bytes = 0;
        for (done, owned) in (0..).zip(owned) {
            worker.meter(Stage::Write).show(done, parts);
            plan.write_id_tables(owned.part, folder)?;
            bytes += DglPartition::new(worker, owned, &mut halo_edges, &edge_starts)?
                .write(worker, folder)?;
        }
        Ok(((), bytes))
    })?;
    if worker.runtime.index == 0 {
        folder.write_json("graph.json", &book(plan, &edge_starts))?;
    }
    Ok(())
}

/// Rows of a key, a source and a payload; their width; and the first id of the edges of each part
/// and type.
type Received = (Spool<Wide>, usize, Vec<u64>);

fn send_to_targets(worker: &mut Exporter) -> Result<(Received, u64)> {
    let plan = worker.plan;
    let owners = worker.part_owners();
    let share = EdgeShare::new(worker, Stage::Exchange);
    let types = plan.names.edges.len();
    let part_starts = &plan.part_starts;
    let mut counts = vec![0; owners.len() * types];
    let received = worker.runtime.route(|outbox| {
        share.for_each(|edge, row| {
            let (part, target) = plan.numbering.rank(edge.dst);
            let first = part_starts[part];
            let end = part_starts[part + 1];
            row[0] = first * types as u64 + edge.edge_type as u64 * (end - first) + target - first;
            (_, row[1]) = plan.numbering.rank(edge.src);
            counts[part * types + edge.edge_type] += 1;
            outbox.push_row(owners[part], row)
        })
    })?;
    let edge_starts = starts(worker.runtime.add_up(&counts)?);
    Ok(((received, share.width(), edge_starts), share.positions.ours.count() as u64))
}

/// Sorts this worker's parts' edges, and sends those that are cut to their sources' parts as rows
/// of source, target and id. Also returns the rows that come here.
fn number_edges(
    worker: &mut Exporter,
    received: Spool<Wide>,
    width: usize,
    edge_starts: &[u64],
) -> Result<(Vec<OwnedEdges>, Spool<[u64; 3]>)> {
    let plan = worker.plan;
    let owners = worker.part_owners();
    let parts = worker.own_parts();
    let mut rows = worker.runtime.sort_wide(received, width);
    let types = plan.names.edges.len();
    let mut sources = worker.runtime.writer();
    let mut targets = worker.runtime.writer();
    let mut payloads = worker.runtime.writer();
    let mut owned = Vec::new();
    let halo_edges = worker.runtime.route(|outbox| {
        for part in parts {
            let nodes = plan.part_starts[part]..plan.part_starts[part + 1];
            let mut by_type = Vec::new();
            for edge_type in 0..types {
                let first_key =
                    nodes.start * types as u64 + edge_type as u64 * (nodes.end - nodes.start);
                for id in
                    edge_starts[part * types + edge_type]..edge_starts[part * types + edge_type + 1]
                {
                    let Some([key, src, payload @ ..]) = rows.next()? else {
                        unreachable!("it was counted")
                    };
                    sources.push(*src)?;
                    targets.push(key - first_key)?;
                    payloads.push_row(payload)?;
                    if !nodes.contains(src) {
                        outbox.push(
                            owners[plan.part_of(*src)],
                            [*src, nodes.start + key - first_key, id],
                        )?;
                    }
                }
                by_type.push(payloads.finish()?);
            }
            owned.push(OwnedEdges {
                part,
                sources: sources.finish()?,
                targets: targets.finish()?,
                payloads: by_type,
            });
        }
        Ok(())
    })?;
    Ok((owned, halo_edges))
}

/// DGL loads a feature with no rows, but its server then dies on starting.
fn require_rows_everywhere(plan: &ExportPlan, edge_starts: &[u64]) -> Result<()> {
    for (index, part) in plan.manifest().parts.iter().enumerate() {
        let edges = &edge_starts[index * plan.names.edges.len()..];
        let of_nodes =
            plan.node_features().filter(|feature| part.type_sizes()[feature.types[0]] == 0);
        let of_nodes =
            of_nodes.map(|feature| ("node", &plan.names.nodes[feature.types[0]], &feature.name));
        let no_edges =
            plan.names.edges.iter().enumerate().filter(|&(at, _)| edges[at] == edges[at + 1]);
        let of_edges = no_edges.filter_map(|(edge_type, name)| {
            let value =
                plan.payload.of_type(edge_type).find(|value| value.origin != ValueSource::Id)?;
            Some(("edge", name, &value.feature.name))
        });
        if let Some((kind, name, feature)) = of_nodes.chain(of_edges).next() {
            let problem = format!(
                "part {index} has no {kind} of type {name}, and DistDGL cannot serve its feature {feature:?} without one"
            );
            let way_out =
                if feature == "weight" { "pass `--no-weights`" } else { "leave the feature out" };
            return Err(Error::invalid(
                problem,
                format!("build the graph with fewer parts, or {way_out}"),
            ));
        }
    }
    Ok(())
}

fn book(plan: &ExportPlan, edge_starts: &[u64]) -> Value {
    let manifest = plan.manifest();
    let names = &plan.names;
    let numbered = |names: &[String]| names.iter().zip(0u64..).collect::<Value>();
    let ranges = |names: &[String], starts: &[u64]| -> Value {
        let of_type = |first| starts.windows(2).skip(first).step_by(names.len()).collect::<Value>();
        names.iter().zip((0..).map(of_type)).collect()
    };
    let mut book = json!({
        "graph_name": "graph",
        "num_nodes": manifest.num_nodes,
        "num_edges": manifest.num_edges,
        "num_parts": manifest.parts.len(),
        "part_method": "custom",
        "halo_hops": 1,
        "ntypes": numbered(&names.nodes),
        "etypes": numbered(&names.edges),
        "node_map": ranges(&names.nodes, &plan.type_starts),
        "edge_map": ranges(&names.edges, edge_starts),
    });
    for part in 0..manifest.parts.len() {
        let mut files = vec![("node_feats", "node_feat.dgl"), ("edge_feats", "edge_feat.dgl")];
        if !plan.export.graphbolt_only {
            files.push(("part_graph", "graph.dgl"));
        }
        if plan.export.has_sampling_graphs() {
            files.push(("part_graph_graphbolt", "fused_csc_sampling_graph.pt"));
            (book["node_map_dtype"], book["edge_map_dtype"]) = (json!("int64"), json!("int64"));
        }
        book[format!("part-{part}")] =
            files.into_iter().map(|(key, file)| (key, format!("part{part}/{file}"))).collect();
    }
    book
}
