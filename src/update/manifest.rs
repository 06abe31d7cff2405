//! Works out the next generation's manifest: first its nodes and types, and then its counts.

use std::collections::BTreeSet;

use super::changes::{Sent, Side};
use super::edits::Edited;
use super::new_nodes::NewNodes;
use super::{UpdatePlan, Updater};
use crate::formats::Totals;
use crate::graph::{Direction, Domain, EdgeType, MAX_EDGE_TYPES};
use crate::store::{IndexType, Manifest, Part, StoredUpdate};
use crate::{Error, Result};

/// The stored manifest as that of the next generation, with the nodes and edge types that it adds.
pub fn grown(
    plan: &UpdatePlan,
    key: Option<String>,
    additions: Option<(&Side, &NewNodes)>,
) -> Result<Manifest> {
    let mut next = plan.graph.manifest().clone();
    let mut update = next.next_update();
    update.followed = plan.followed.clone().or(update.followed);
    update.key.clone_from(&key);
    next.keys.extend(key.map(|key| (key, update.generation)));
    if let Some((side, NewNodes { nodes, rows_ignored })) = additions {
        add_edge_types(&mut next, &side.shard.input.edge_types.all)?;
        for (index, part) in next.parts.iter_mut().enumerate() {
            let rows = nodes.part_rows(index);
            part.append(next.num_nodes + rows.start, &nodes.type_sizes[index]);
        }
        if next.num_nodes == 0 && nodes.total > 0 {
            next.id_type = nodes.id_type;
        }
        next.num_nodes += nodes.total;
        if next.index_type == IndexType::Int32 {
            next.index_type = IndexType::of(next.num_nodes);
        }
        (update.nodes_added, update.node_rows_ignored) = (nodes.total, *rows_ignored);
    }
    next.update = Some(update);
    Ok(next)
}

/// The types stay sorted, so a new one renumbers those after it, and keeps their order.
fn add_edge_types(next: &mut Manifest, types: &[EdgeType]) -> Result<()> {
    let all = BTreeSet::from_iter(next.edge_types.iter().chain(types).cloned());
    if all.len() > MAX_EDGE_TYPES {
        let problem = format!("a graph has at most {MAX_EDGE_TYPES} edge types");
        return Err(Error::invalid(problem, "check that `--relation` names the right column"));
    }
    let stored = std::mem::replace(&mut next.edge_types, Vec::from_iter(all));
    let numbers = renumbered_types(&stored, &next.edge_types);
    let counts = std::mem::replace(&mut next.edges_by_type, vec![0; next.edge_types.len()]);
    numbers.iter().zip(counts).for_each(|(&number, count)| next.edges_by_type[number] = count);
    for feature in next.features.iter_mut().filter(|feature| feature.domain == Domain::Edge) {
        feature.types.iter_mut().for_each(|edge_type| *edge_type = numbers[*edge_type]);
    }
    Ok(())
}

/// The number of each `stored` edge type among `all`. An untyped graph has only type 0.
pub fn renumbered_types(stored: &[EdgeType], all: &[EdgeType]) -> Vec<usize> {
    match stored {
        [] => vec![0],
        _ => stored.iter().map(|of| all.partition_point(|other| other < of)).collect(),
    }
}

/// Adds what all workers have counted, and gives the parts that change their new folders. Returns
/// those parts, in order. Some have `changed` in other ways than by edits or new nodes.
pub fn account(
    worker: &mut Updater,
    next: &mut Manifest,
    sides: [Option<&Side>; 2],
    edited: &[Edited],
    mut changed: BTreeSet<usize>,
) -> Result<Vec<usize>> {
    let graph = &worker.plan.graph;
    let mut total = [0; 2];
    for (pass, (edited, direction)) in edited.iter().zip(graph.directions()).enumerate() {
        let ours: Vec<_> =
            edited.parts.iter().map(|(&part, edits)| (part, edits.by_type.clone())).collect();
        for (index, by_type) in worker.runtime.gather(&ours)?.concat() {
            changed.insert(index);
            for (edge_type, [gone, new]) in by_type {
                let part = &mut next.parts[index];
                let apply = |count: &mut u64| *count = (*count + new).saturating_sub(gone);
                part.num_in_edges.iter_mut().filter(|_| direction == Direction::In).for_each(apply);
                if pass == 0 {
                    apply(&mut part.num_edges);
                    next.edges_by_type.get_mut(edge_type).map(apply);
                    total = [total[0] + gone, total[1] + new];
                }
            }
        }
    }
    let stored = graph.manifest();
    let is_retyped = is_retyped(stored, next) || stored.features.len() != next.features.len();
    let folder = next.generation_folder();
    for (index, (part, before)) in next.parts.iter_mut().zip(&stored.parts).enumerate() {
        if is_retyped || part.rows != before.rows || changed.contains(&index) {
            changed.insert(index);
            part.path = format!("{folder}/{}", Part::folder_name(index));
            part.files = Default::default();
        }
    }
    let totals =
        sides.map(|side| side.map_or_else(Totals::default, |side| side.shard.input.totals.clone()));
    count_rows(next, totals, &worker.runtime.gather(&edited[0].sent)?, total, changed.len());
    Ok(Vec::from_iter(changed))
}

/// Whether every part's arrays change their types or their meaning.
pub fn is_retyped(stored: &Manifest, next: &Manifest) -> bool {
    let types =
        |manifest: &Manifest| (manifest.id_type, manifest.index_type, manifest.edge_types.len());
    types(stored) != types(next)
}

/// The additions count as further rows of the graph's input.
fn count_rows(
    next: &mut Manifest,
    [removals, additions]: [Totals; 2],
    sent: &[Sent],
    [gone, new]: [u64; 2],
    parts_written: usize,
) {
    let total = |count: fn(&Sent) -> u64| sent.iter().map(count).sum::<u64>();
    next.num_edges = (next.num_edges + new).saturating_sub(gone);
    let accounting = &mut next.accounting;
    accounting.rows_read += additions.rows_read;
    accounting.rows_rejected += additions.rows_rejected;
    accounting.rows_filtered += additions.rows_filtered;
    accounting.edges_mirrored += additions.edges_mirrored;
    accounting.comment_lines += additions.comment_lines;
    accounting.edges_reversed += total(|sent| sent.reversed);
    accounting.self_loops_dropped += total(|sent| sent.dropped);
    accounting.edges_merged += total(|sent| sent.additions).saturating_sub(new);
    accounting.edges_removed += gone;
    accounting.edges_stored = next.num_edges;
    next.update = next.update.take().map(|update| StoredUpdate {
        removals_read: removals.rows_read,
        removals_absent: total(|sent| sent.absent),
        additions_read: additions.rows_read,
        rows_rejected: removals.rows_rejected + additions.rows_rejected,
        rows_filtered: removals.rows_filtered + additions.rows_filtered,
        edges_removed: gone,
        edges_added: new,
        parts_written: parts_written as u64,
        ..update
    });
}
