//! Chooses the parts of new nodes by the graph's rule, and moves no stored node.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::changes::for_each_edge;
use crate::build::nodes::Nodes;
use crate::build::place;
use crate::build::read::Shard;
use crate::build::run::Run;
use crate::graph::{Id, IdType};
use crate::memory::Spool;
use crate::plan::{Order, Partition, Purpose};
use crate::runtime::Runtime;
use crate::store::{Graph, Manifest, Numbering, Part};
use crate::worker::Worker;
use crate::{Error, Result};

/// The part of each new node that this worker owns, as a `u16`. `runs` are those of the edges, in
/// which the new `nodes` follow the stored ones.
pub fn place(
    worker: &mut Worker,
    graph: &Graph,
    shard: &mut Shard,
    runs: &[Run],
    nodes: &Nodes,
) -> Result<Spool<u16>> {
    let schema = &worker.plan.schema;
    let manifest = graph.manifest();
    match manifest.options.partition {
        _ if nodes.total == 0 => Ok(Spool::default()),
        _ if schema.node_tables.iter().any(|table| table.purpose == Purpose::Assignment) => {
            place::place(worker, shard, nodes)
        }
        Partition::Locality => near_neighbours(worker, manifest, shard, runs, nodes),
        Partition::Range => {
            let ranges = Ranges::new(graph)?;
            let mut types = nodes.owned_types();
            let mut parts = worker.runtime.writer();
            nodes.records.clone().for_each_record(|id, _| {
                parts.push(ranges.part_of(types.next().unwrap_or(0), id) as u16)
            })?;
            parts.finish()
        }
        Partition::Hash | Partition::Assignment => Err(Error::invalid(
            format!("the graph's parts were assigned, and {} new node(s) have none", nodes.total),
            "pass `--assignment` with a table of their ids and parts",
        )),
    }
}

/// The runs of the node order that the build gave the parts.
pub struct Ranges {
    id_type: IdType,
    /// For each node type: the parts that have some, each with its least id.
    least: Vec<Vec<(usize, Vec<u8>)>>,
    last_part: usize,
}

impl Ranges {
    pub fn new(graph: &Graph) -> Result<Ranges> {
        let manifest = graph.manifest();
        let numbering = Numbering::new(graph.manifest());
        let mut least = vec![Vec::new(); numbering.type_sizes.len()];
        for block in numbering.blocks().iter().filter(|_| manifest.options.order == Order::Sorted) {
            let part = &manifest.parts[block.part];
            let row = block.first_row;
            if part.ranges().take(1).any(|built| built.contains(&block.numbers.start)) {
                graph.for_each_id_in(part, row..row + 1, |id| {
                    least[block.node_type].push((block.part, id.into()));
                    Ok(())
                })?;
            }
        }
        Ok(Ranges { id_type: manifest.id_type, least, last_part: manifest.parts.len() - 1 })
    }

    /// The part whose run holds an id. In any order but the sorted one, a new node comes last.
    pub fn part_of(&self, node_type: usize, id: &[u8]) -> usize {
        let least = &self.least[node_type];
        // A graph without nodes takes ids of any type, and has none to compare them with.
        let after = least.partition_point(|(_, least)| {
            Id::from_stored(self.id_type, least) <= Id::from_stored(self.id_type, id)
        });
        least.get(after.saturating_sub(1)).map_or(self.last_part, |&(part, _)| part)
    }
}

/// How many nodes each part has, and may have.
pub struct PartLoads {
    nodes: Vec<u64>,
    imbalance: f64,
}

impl PartLoads {
    pub fn new(manifest: &Manifest) -> PartLoads {
        let nodes = manifest.parts.iter().map(Part::num_nodes).collect();
        PartLoads { nodes, imbalance: manifest.options.imbalance.unwrap_or(1.0) }
    }

    /// Puts a node in the part that has most of its `neighbours` and still has room, in a graph
    /// that will have `total` nodes; or else in the smallest.
    pub fn take(&mut self, neighbours: &BTreeMap<usize, u64>, total: u64) -> usize {
        let nodes = &self.nodes;
        let parts = self.nodes.len() as u64;
        let room = total.div_ceil(parts).max((self.imbalance * total as f64) as u64 / parts);
        let open = neighbours.iter().filter(|&(&part, _)| nodes[part] < room);
        let best = open.min_by_key(|&(&part, &count)| (Reverse(count), nodes[part]));
        let smallest = || (0..nodes.len()).min_by_key(|&part| nodes[part]).unwrap_or(0);
        let part = best.map_or_else(smallest, |(&part, _)| part);
        self.nodes[part] += 1;
        part
    }
}

/// Each choice depends on those before it, so the first worker makes them all.
fn near_neighbours(
    worker: &mut Worker,
    manifest: &Manifest,
    shard: &Shard,
    runs: &[Run],
    nodes: &Nodes,
) -> Result<Spool<u16>> {
    let plan = worker.plan;
    let first = manifest.num_nodes;
    let arcs = worker.runtime.route(|outbox| {
        for_each_edge(plan, runs, &shard.input, |edge| {
            let [src, dst] = edge.ends;
            let mut of_new = [[src, dst], [dst, src]].into_iter().filter(|arc| arc[0] >= first);
            of_new.try_for_each(|arc| outbox.push(0, arc))
        })
    })?;
    let is_first = worker.runtime.index == 0;
    let parts =
        if is_first { choose(&worker.runtime, manifest, arcs, nodes.total)? } else { Vec::new() };
    worker.runtime.route(|outbox| {
        let mut placed = (0..).zip(parts.into_iter().flatten());
        placed.try_for_each(|(node, part)| outbox.push(nodes.shares.owner(node), part))
    })
}

/// Sweeps the `count` new nodes twice, so that those next to a placed node choose before the rest.
fn choose(
    runtime: &Runtime,
    manifest: &Manifest,
    arcs: Spool<[u64; 2]>,
    count: u64,
) -> Result<Vec<Option<u16>>> {
    let budget = &runtime.budget;
    let bytes = count as usize * size_of::<Option<u16>>();
    if 2 * bytes > budget.work_bytes {
        return Err(Error::invalid(
            format!("the memory budget is too small to place {count} new nodes by locality"),
            "pass a larger `--memory` or fewer `--workers`, or add the edges in several updates",
        ));
    }
    let numbering = Numbering::new(manifest);
    let mut loads = PartLoads::new(manifest);
    let first = manifest.num_nodes;
    let mut parts = vec![None; count as usize];
    for is_last_sweep in [false, true] {
        let mut arcs = runtime.sort(arcs.clone());
        for node in 0..parts.len() {
            let mut neighbours = BTreeMap::new();
            while let Some(&[_, other]) = arcs.next_if(|key| key == first + node as u64)? {
                let part = match other.checked_sub(first) {
                    Some(new) => parts[new as usize].map(usize::from),
                    None => Some(numbering.block(other).part),
                };
                part.into_iter().for_each(|part| *neighbours.entry(part).or_insert(0) += 1);
            }
            if parts[node].is_none() && (is_last_sweep || !neighbours.is_empty()) {
                parts[node] = Some(loads.take(&neighbours, first + count) as u16);
            }
        }
    }
    Ok(parts)
}
