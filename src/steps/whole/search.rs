//! Breadth-first search, after Beamer, Asanović and Patterson, "Direction-Optimizing Breadth-First
//! Search" (SC 2012).
//!
//! A round goes top-down: the frontier tells its neighbours. But if that has many edges, and the rows
//! are the same both ways, it goes bottom-up: each node that is left looks for one neighbour in it.

use super::{Arcs, Whole, halves, neighbor_of, pair};
use crate::Result;
use crate::memory::{Paged, Spool};
use crate::runtime::Runtime;
use crate::steps::Worker;

pub const UNREACHED: u32 = u32::MAX;
/// The paper's α: bottom-up pays once the frontier has this part of the edges that are left.
const BOTTOM_UP_PART: u64 = 14;

const WIDE_FRONTIER: u64 = 1 << 15;

/// A bit for every node of the graph.
struct Marks(Paged<u64>);

impl Marks {
    /// Only if it stays in memory.
    fn new(whole: &Whole) -> Result<Option<Marks>> {
        let words = whole.total.div_ceil(64);
        whole.memory.holds(8 * words).then(|| whole.memory.array(words, 0).map(Marks)).transpose()
    }

    fn words(&mut self) -> &mut [u64] {
        self.0.resident().expect("there was room")
    }
}

#[inline(always)]
fn has(marks: &[u64], node: u32) -> bool {
    marks[node as usize / 64] >> (node % 64) & 1 == 1
}

#[inline(always)]
fn add(marks: &mut [u64], node: u32) {
    marks[node as usize / 64] |= 1 << (node % 64);
}

impl Whole<'_> {
    /// Sets the `hops` of our nodes from the nearest of everyone's `sources`, up to a `limit`. They must
    /// all be [`UNREACHED`]. Says whether the search ended before the limit.
    pub fn search(
        &self,
        worker: &mut Worker,
        arcs: &mut Arcs,
        is_symmetric: bool,
        sources: Spool<u64>,
        limit: u32,
        hops: &mut Paged<u32>,
    ) -> Result<bool> {
        // Those that this worker has told already.
        let mut told = Marks::new(self)?;
        let reached = if is_symmetric { Marks::new(self)? } else { None };
        let can_turn = worker.runtime.fold(reached.is_some(), |a, b| a && b)?;
        let mut reached = reached.filter(|_| can_turn);
        let mut edges_left = arcs.before(self.len) as u64;
        let mut found = sources.map(&worker.runtime.scratch, |node| pair(node as u32, 0))?;
        for level in 0..=limit {
            let mut frontier = worker.runtime.writer();
            let mut edges = 0;
            // A wide frontier is quicker to sort than to follow at random.
            let any_order = hops.is_resident() && arcs.is_resident() && found.len() < WIDE_FRONTIER;
            self.read(&worker.runtime, found, any_order, |place, message| {
                if hops.get(place) != UNREACHED {
                    return Ok(());
                }
                hops.set(place, level);
                edges += arcs.row(place).len() as u64;
                frontier.push(message)
            })?;
            edges_left -= edges;
            let counts = worker.runtime.add_up(&[edges, edges_left])?;
            if counts[0] == 0 || level == limit {
                return Ok(counts[0] == 0);
            }
            worker.begin_round();
            let frontier = frontier.finish()?;
            let is_wide = counts[0] > (counts[1] / BOTTOM_UP_PART).max(self.total as u64);
            found = match reached.as_mut().filter(|_| is_wide) {
                Some(reached) => {
                    self.bottom_up(&mut worker.runtime, arcs, frontier, reached.words(), hops)?
                }
                None => self.top_down(
                    &mut worker.runtime,
                    arcs,
                    frontier,
                    told.as_mut().map(Marks::words),
                )?,
            };
        }
        unreachable!("the last level returns")
    }

    fn top_down(
        &self,
        runtime: &mut Runtime,
        arcs: &mut Arcs,
        frontier: Spool<u64>,
        mut told: Option<&mut [u64]>,
    ) -> Result<Spool<u64>> {
        runtime.route(|outbox| {
            frontier.for_each(|message| {
                let row = arcs.row(self.place(halves(message).0));
                arcs.entries.for_each(row, |entries| {
                    let mut neighbors = entries.iter().map(|&entry| neighbor_of(entry));
                    let Some(told) = &mut told else {
                        return neighbors.try_for_each(|it| self.post(outbox, pair(it, 0)));
                    };
                    while let Some(neighbor) = neighbors.find(|&it| !has(told, it)) {
                        add(told, neighbor);
                        self.post(outbox, pair(neighbor, 0))?;
                    }
                    Ok(())
                })
            })
        })
    }

    /// Earlier frontiers may stay among the `reached`, since none of their neighbours is left.
    fn bottom_up(
        &self,
        runtime: &mut Runtime,
        arcs: &mut Arcs,
        frontier: Spool<u64>,
        reached: &mut [u64],
        hops: &mut Paged<u32>,
    ) -> Result<Spool<u64>> {
        self.broadcast(runtime, frontier)?.for_each(|message| {
            add(reached, halves(message).0);
            Ok(())
        })?;
        let mut found = runtime.writer();
        for place in (0..self.len).filter(|&place| hops.get(place) == UNREACHED) {
            if arcs.row(place).any(|at| has(reached, neighbor_of(arcs.entries.get(at)))) {
                found.push(pair(self.node(place), 0))?;
            }
        }
        found.finish()
    }
}
