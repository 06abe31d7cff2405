//! Weak components by sorts alone, after Bögeholz, Brand and Todor, "In-database Connected Component
//! Analysis" (ICDE 2020).
//!
//! In each round every node takes the name of the one with the least hash among itself and its
//! neighbours, and nodes of one name become one. On any graph that leaves at most three quarters of
//! them on average. Afterwards the names are followed back from the last round to the first.

use crate::Result;
use crate::memory::{Paged, Spool};
use crate::ops::mix;
use crate::runtime::Runtime;
use crate::steps::Worker;
use crate::steps::whole::{Whole, halves, pair};

/// Some of our nodes, ascending, each with a name.
type Names = Spool<[u64; 2]>;

pub fn label(worker: &mut Worker, whole: &Whole) -> Result<Paged<u32>> {
    let mut arcs = worker.runtime.route(|outbox| {
        whole.graph.for_each_edge(|_, edge| {
            let ends = both_ways(edge.src as u32, edge.dst as u32);
            ends.filter(|_| whole.followed[edge.edge_type])
                .try_for_each(|arc| whole.post(outbox, arc))
        })
    })?;
    let mut rounds = Vec::new();
    while worker.runtime.enumerate(arcs.len())?.total() > 0 {
        worker.begin_round();
        let names;
        (arcs, names) = contract(&mut worker.runtime, whole, arcs, rounds.len() as u64)?;
        rounds.push(names);
    }

    let runtime = &mut worker.runtime;
    let mut last = Names::default();
    for names in rounds.into_iter().rev() {
        let by_name = names.map(&runtime.scratch, |[node, name]| [name, node])?;
        let by_name = runtime.send_to_owners(by_name, &whole.graph.nodes)?;
        let renamed = runtime.join(
            by_name,
            runtime.rows(last),
            |&[name, node], later: Option<&[u64; 2]>, outbox| {
                outbox.post(&whole.graph.nodes, [node, later.map_or(name, |it| it[1])])
            },
        )?;
        last = runtime.sort(renamed).into_spool()?;
    }
    let mut labels = super::alone(whole)?;
    last.for_each(|[node, name]| {
        labels.set(whole.place(node as u32), name as u32);
        Ok(())
    })?;
    Ok(labels)
}

fn both_ways(a: u32, b: u32) -> impl Iterator<Item = u64> {
    [pair(a, b), pair(b, a)].into_iter().filter(move |_| a != b)
}

/// Takes the `arcs` of our nodes, and returns those of the next round with this one's names.
fn contract(
    runtime: &mut Runtime,
    whole: &Whole,
    arcs: Spool<u64>,
    round: u64,
) -> Result<(Spool<u64>, Names)> {
    let hash = |node: u32| (mix(mix(node.into(), round), 0), node);
    let mut arcs = runtime.sort(arcs);
    let mut names = runtime.writer();
    // Each edge once, from its lower end.
    let mut edges = runtime.writer();
    while let Some(&first) = arcs.peek()? {
        let node = halves(first).0;
        let mut least = hash(node);
        let mut last = node;
        while let Some(&arc) = arcs.next_if(|arc| halves(arc).0 == node)? {
            let neighbor = halves(arc).1;
            least = least.min(hash(neighbor));
            if neighbor > last {
                last = neighbor;
                edges.push([u64::from(node), neighbor.into()])?;
            }
        }
        names.push([u64::from(node), least.1.into()])?;
    }
    drop(arcs);
    let names: Names = names.finish()?;
    let name = |found: Option<&[u64; 2]>| found.map_or(0, |it| it[1]);
    let edges = runtime.rows(edges.finish()?);
    let half_named =
        runtime.join(edges, runtime.rows(names.clone()), |&[_, other], own, outbox| {
            outbox.post(&whole.graph.nodes, [other, name(own)])
        })?;
    let half_named = runtime.sort(half_named);
    let arcs =
        runtime.join(half_named, runtime.rows(names.clone()), |&[_, other], own, outbox| {
            both_ways(name(own) as u32, other as u32).try_for_each(|arc| whole.post(outbox, arc))
        })?;
    Ok((arcs, names))
}
