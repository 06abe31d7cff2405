//! Strong components, after Slota, Rajamanickam and Madduri, "BFS and Coloring-Based Parallel
//! Algorithms for Strongly Connected Components and Related Problems" (IPDPS 2014).
//!
//! All workers search forward and backward from a hub, which finds the giant component of most graphs,
//! and trim the nodes that lack edges in or out. One worker takes what is left through Tarjan's
//! algorithm, which no diameter slows.

use std::cmp::Reverse;

use crate::Result;
use crate::memory::{Paged, Spool};
use crate::runtime::Outbox;
use crate::steps::Worker;
use crate::steps::whole::{Arcs, UNREACHED, Way, Whole, halves, neighbor_of, pair};

/// A search that goes deeper is given up.
const MAX_DEPTH: u32 = 1000;

pub fn label(worker: &mut Worker, whole: &Whole) -> Result<Paged<u32>> {
    let [mut ahead, mut behind] = [whole.per_node(UNREACHED)?, whole.per_node(UNREACHED)?];
    let mut out = whole.arcs(worker, Way::Out, None)?;
    let mut into = whole.arcs(worker, Way::In, None)?;
    let mut paths =
        |place| (out.row(place).len() as u64).saturating_mul(into.row(place).len() as u64);
    let own = (0..whole.len).map(|place| (paths(place), Reverse(whole.node(place)))).max();
    let hub = worker.runtime.fold(own, Ord::max)?.map_or(0, |(_, Reverse(node))| node);
    let mut start = worker.runtime.writer();
    if whole.graph.nodes.ours.contains(&hub.into()) {
        start.push(u64::from(hub))?;
    }
    let start = start.finish()?;
    let has_giant = whole.search(worker, &mut out, false, start.clone(), MAX_DEPTH, &mut ahead)?
        && whole.search(worker, &mut into, false, start, MAX_DEPTH, &mut behind)?;

    let mut labels = super::alone(whole)?;
    let mut are_open = whole.per_node(0u8)?;
    for place in 0..whole.len {
        if has_giant && ahead.get(place).max(behind.get(place)) != UNREACHED {
            labels.set(place, hub);
        } else {
            are_open.set(place, (!out.row(place).is_empty() && !into.row(place).is_empty()).into());
        }
    }
    drop((ahead, behind, into));
    let by_target = worker.runtime.route(|outbox| {
        (0..whole.len).filter(|&place| are_open.get(place) == 1).try_for_each(|place| {
            out.for_each(place, |entry| {
                whole.post(outbox, pair(neighbor_of(entry), whole.node(place)))
            })
        })
    })?;
    drop(out);
    let left = worker.runtime.route(|outbox| {
        whole.sorted_unless(are_open.is_resident(), outbox.runtime(), by_target)?.for_each(|arc| {
            let (target, source) = halves(arc);
            if are_open.get(whole.place(target)) == 1 {
                outbox.push(0, pair(source, target << 1))
            } else {
                Ok(())
            }
        })
    })?;
    drop(are_open);
    let found = worker
        .runtime
        .route(|outbox| if left.len() > 0 { tarjan(whole, left, outbox) } else { Ok(()) })?;
    whole.store(&worker.runtime, found, labels)
}

/// Tells each node of some `arcs` the root of its component.
fn tarjan(whole: &Whole, arcs: Spool<u64>, outbox: &mut Outbox<u64>) -> Result<()> {
    const DONE: u32 = u32::MAX;
    // When each node was first seen, from 1.
    let mut seen = whole.memory.array(whole.total, 0u32)?;
    let count = arcs.len() as usize;
    let mut arcs = Arcs::new(
        whole,
        0..whole.total as u32,
        outbox.runtime().sort_wide(arcs.cast(), 1),
        count,
        false,
    )?;
    // The nodes that have no component yet. And the path: nodes, each with the earliest that it
    // leads back to, and with the position of its next edge.
    let mut waiting = whole.memory.stream(whole.total, 0u32)?;
    let mut path = whole.memory.stream(whole.total, [0u64; 2])?;
    let (mut clock, mut num_waiting, mut depth) = (0, 0, 0);
    for first in 0..whole.total {
        let mut entering =
            (seen.get(first) == 0 && !arcs.row(first).is_empty()).then_some(first as u32);
        while entering.is_some() || depth > 0 {
            whole.graph.cancel.check()?;
            if let Some(node) = entering.take() {
                clock += 1;
                seen.set(node as usize, clock);
                waiting.set(num_waiting, node);
                path.set(depth, [pair(node, clock), arcs.row(node as usize).start as u64]);
                (num_waiting, depth) = (num_waiting + 1, depth + 1);
            }
            let [top, next] = path.get(depth - 1);
            let (node, mut earliest) = halves(top);
            let mut edges = next as usize..arcs.row(node as usize).end;
            while entering.is_none()
                && let Some(position) = edges.next()
            {
                let neighbor = neighbor_of(arcs.entries.get(position));
                match seen.get(neighbor as usize) {
                    0 => entering = Some(neighbor),
                    time => earliest = earliest.min(time),
                }
            }
            if entering.is_some() {
                path.set(depth - 1, [pair(node, earliest), edges.start as u64]);
                continue;
            }
            depth -= 1;
            if earliest < seen.get(node as usize) {
                let (parent, own) = halves(path.get(depth - 1)[0]);
                path.at(depth - 1)[0] = pair(parent, own.min(earliest));
            } else {
                while seen.get(node as usize) != DONE {
                    num_waiting -= 1;
                    let member = waiting.get(num_waiting);
                    seen.set(member as usize, DONE);
                    whole.post(outbox, pair(member, node))?;
                }
            }
        }
    }
    Ok(())
}
