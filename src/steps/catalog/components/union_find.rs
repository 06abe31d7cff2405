//! Weak components by Rem's union-find with splicing, which is the fastest in Patwary, Blair and Manne,
//! "Experiments on Union-Find Algorithms for the Disjoint-Set Data Structure" (SEA 2010).
//!
//! Each worker contracts its share of the edges to a forest over all nodes. Forests then merge in
//! pairs, so the rounds are the logarithm of the workers, whatever the graph's diameter.

use crate::Result;
use crate::memory::Paged;
use crate::steps::Worker;
use crate::steps::plain_rows::PlainRows;
use crate::steps::whole::Whole;

/// Needs room for a word for every node of the graph.
pub fn label(worker: &mut Worker, whole: &Whole) -> Result<Paged<u32>> {
    let mut forest = whole.memory.array(whole.total, 0u32)?;
    let parents = forest.resident().expect("there is room");
    parents.iter_mut().zip(0..).for_each(|(parent, node)| *parent = node);
    worker.begin_round();
    match whole.graph.plain_rows(whole.graph.order, &whole.followed) {
        Some(rows) => unite_rows(parents, &rows)?,
        None => whole.graph.for_each_edge(|_, edge| {
            if whole.followed[edge.edge_type] {
                unite(parents, edge.src as u32, edge.dst as u32);
            }
            Ok(())
        })?,
    }

    let (index, count) = (worker.runtime.index, worker.runtime.count);
    for apart in (0..).map(|bit| 1 << bit).take_while(|&apart| apart < count) {
        worker.begin_round();
        let arrived = worker.runtime.route(|outbox| {
            let links = parents.iter().zip(0..).filter(|&(&parent, node)| parent != node);
            let mut links = links.take_while(|_| index % (2 * apart) == apart);
            links.try_for_each(|(&parent, node)| outbox.push(index - apart, [node, parent]))
        })?;
        arrived.for_each(|[node, parent]| {
            unite(parents, node, parent);
            Ok(())
        })?;
    }

    let roots = worker.runtime.route(|outbox| {
        if index > 0 {
            return Ok(());
        }
        // No parent comes after its child.
        (0..parents.len()).for_each(|node| parents[node] = parents[parents[node] as usize]);
        let mut shares = (0..count).map(|to| (to, whole.graph.nodes.of(to)));
        shares.try_for_each(|(to, own)| {
            outbox.extend(to, &parents[own.start as usize..own.end as usize])
        })
    })?;
    drop(forest);
    let mut labels = whole.memory.stream(whole.len, 0)?;
    let mut places = 0..;
    roots.for_each(|root| {
        labels.set(places.next().unwrap_or(0), root);
        Ok(())
    })?;
    Ok(labels)
}

/// Most edges join nodes of one parent. They are sifted out without a branch, so that many of those
/// look-ups are under way at once.
fn unite_rows(parents: &mut [u32], rows: &PlainRows) -> Result<()> {
    const BATCH: usize = 256;
    let mut open = [[0; 2]; 2 * BATCH];
    let mut count = 0;
    rows.for_each(|node, neighbors| {
        for neighbors in neighbors.chunks(BATCH) {
            unite(parents, node, neighbors[0]);
            let own = parents[node as usize];
            for &neighbor in neighbors {
                open[count % open.len()] = [node, neighbor];
                count += usize::from(parents[neighbor as usize] != own);
            }
            if count >= BATCH {
                open[..std::mem::take(&mut count)].iter().for_each(|&[a, b]| unite(parents, a, b));
            }
        }
        Ok(())
    })?;
    open[..count].iter().for_each(|&[a, b]| unite(parents, a, b));
    Ok(())
}

#[inline(always)]
fn unite(parents: &mut [u32], mut a: u32, mut b: u32) {
    while parents[a as usize] != parents[b as usize] {
        if parents[a as usize] < parents[b as usize] {
            (a, b) = (b, a);
        }
        let lower = parents[b as usize];
        let old = std::mem::replace(&mut parents[a as usize], lower);
        if old == a {
            return;
        }
        a = old;
    }
}
