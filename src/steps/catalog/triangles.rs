//! `triangles`: each is found once, from its node of least degree, as in Schank and Wagner, "Finding,
//! Counting and Listing All Triangles in Large Graphs" (2005); and a block of nodes at a time, as in
//! Hu, Tao and Chung, "Massive Graph Triangulation" (SIGMOD 2013).
//!
//! A node's *list* is its neighbours of greater degree. Even a hub's is at most the root of twice the
//! edges. Each list goes to the owners of the nodes in it, who compare it with theirs.

use std::ops::Range;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::graph::Dtype;
use crate::memory::{Paged, Spool};
use crate::plan::outline::Outline;
use crate::runtime::Outbox;
use crate::steps::require::Checked;
use crate::steps::whole::{Arcs, Whole, declare, halves, neighbor_of, pair};
use crate::steps::{Description, Effect, Operation, Outcome, Scope, Worker};
use crate::store::ColumnType;

/// A node in the form of a message; some of its triangles; and how many of their far sides go both ways.
type Credit = [u64; 3];

/// Stores each node's number of triangles, and its clustering coefficient.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[non_exhaustive]
pub struct Triangles {
    /// Its node feature, and its folder in `results/` (default: the step's `op`).
    pub name: Option<String>,
    /// Only edges of these relations, or types such as `user:buys:item` (default: all).
    pub edge_types: Vec<String>,
}

impl Operation for Triangles {
    fn describe(&self) -> Description<'_> {
        Description::new(
            Effect::AddsFeatures,
            "edges by both ends; lists of neighbours; counts by node",
        )
        .with_result(&self.name)
    }

    fn check(&self, outline: &mut Outline, _: Option<&Outline>) -> Checked {
        outline.edge_types("edge-types", &self.edge_types)?;
        declare(outline, self.name.as_deref().unwrap_or("triangles"), Dtype::I64)
    }

    fn run(&self, Scope { worker, graph, space, .. }: Scope) -> Result<Outcome> {
        let whole = Whole::new(worker, graph, &self.edge_types)?;
        let mut degrees = whole.per_node(0u32)?;
        let credits =
            lists(worker, &whole, &mut degrees).and_then(|lists| count(worker, &whole, lists))?;
        let mut totals = whole.per_node([0u64; 2])?;
        whole.read(
            &worker.runtime,
            credits,
            totals.is_resident(),
            |place, [_, triangles, mutual]| {
                let [all, all_mutual] = totals.get(place);
                totals.set(place, [all + triangles, all_mutual + mutual]);
                Ok(())
            },
        )?;
        let columns = [("triangles", ColumnType::Int64), ("clustering", ColumnType::F64)];
        whole.publish(worker, space, Dtype::I64, &columns, |place, table| {
            let ([triangles, mutual], degree) = (totals.get(place), f64::from(degrees.get(place)));
            let clustering = (triangles + mutual) as f64 / (degree * (degree - 1.0)).max(1.0);
            table.word(triangles)?;
            table.word(clustering.to_bits()).map(|()| triangles)
        })
    }
}

/// The lists of our nodes. It also sets their `degrees`.
fn lists(worker: &mut Worker, whole: &Whole, degrees: &mut Paged<u32>) -> Result<Arcs> {
    let mut arcs = whole.simple_arcs(worker)?;
    let offers = worker.runtime.route(|outbox| {
        (0..whole.len).try_for_each(|place| {
            let degree = arcs.row(place).len() as u64;
            degrees.set(place, degree as u32);
            let node = whole.node(place);
            arcs.for_each(place, |entry| {
                whole.post(outbox, [pair(neighbor_of(entry), node << 1 | entry & 1), degree])
            })
        })
    })?;
    drop(arcs);
    let mut higher = worker.runtime.writer();
    whole.read(&worker.runtime, offers, degrees.is_resident(), |place, [arc, degree]| {
        let (node, entry) = halves(arc);
        if (degree as u32, neighbor_of(entry)) > (degrees.get(place), node) {
            higher.push(arc)
        } else {
            Ok(())
        }
    })?;
    whole.arcs_of(&worker.runtime, higher.finish()?.cast(), 1)
}

/// What our nodes are credited with.
fn count(worker: &mut Worker, whole: &Whole, mut lists: Arcs) -> Result<Spool<Credit>> {
    let mut list = Vec::new();
    // Each is its node, its length and its entries.
    let visitors = worker.runtime.route(|outbox| {
        (0..whole.len).try_for_each(|place| {
            list.clear();
            append(&mut lists, place, &mut list)?;
            let owner = |entry: &u32| whole.owner(neighbor_of(*entry));
            list.chunk_by(|a, b| owner(a) == owner(b)).filter(|_| list.len() > 1).try_for_each(
                |of_one| {
                    outbox.extend(owner(&of_one[0]), &[whole.node(place), list.len() as u32])?;
                    outbox.extend(owner(&of_one[0]), &list)
                },
            )
        })
    })?;
    // A block's entries, its starts and the table of one list each get a part of what is left.
    let most = (whole.memory.left() / 32).max(crate::hooks::step_size().unwrap_or(1 << 16));
    let mut visitor = Visitor::new(whole.total.min(most));
    worker.runtime.route(|outbox| {
        let mut next = 0;
        while next < whole.len {
            let mut block = Block { first: whole.node(next), starts: vec![0], entries: Vec::new() };
            while next < whole.len && block.entries.len().max(block.starts.len()) < 2 * most {
                append(&mut lists, next, &mut block.entries)?;
                block.starts.push(block.entries.len() as u32);
                next += 1;
            }
            let mut visitors = visitors.clone().reader();
            let mut head = Vec::new();
            while visitors.read(2, &mut head)? {
                whole.graph.cancel.check()?;
                visitors.read(head[1] as usize, &mut visitor.list)?;
                visitor.meet(&block, head[0], whole, outbox)?;
            }
        }
        Ok(())
    })
}

fn append(lists: &mut Arcs, place: usize, entries: &mut Vec<u32>) -> Result<()> {
    let row = lists.row(place);
    lists.entries.for_each(row, |own| {
        entries.extend_from_slice(own);
        Ok(())
    })
}

/// The lists of some of our nodes, from the `first` on.
struct Block {
    first: u32,
    starts: Vec<u32>,
    entries: Vec<u32>,
}

impl Block {
    /// Which entries of a `list` are of its nodes.
    fn among(&self, list: &[u32]) -> Range<usize> {
        let before = |node: u32| list.partition_point(|&entry| neighbor_of(entry) < node);
        before(self.first)..before(self.first + self.starts.len() as u32 - 1)
    }

    fn list(&self, node: u32) -> &[u32] {
        let at = (node - self.first) as usize;
        &self.entries[self.starts[at] as usize..self.starts[at + 1] as usize]
    }
}

/// The list of one node, as a hash table. Places in it count from 1.
struct Visitor {
    list: Vec<u32>,
    /// By the low bits of a node: the last place that has those. And for each place, the one before.
    heads: Vec<u32>,
    links: Vec<u32>,
    /// For each place: its triangles, below how many of their far sides go both ways.
    credits: Vec<u64>,
    candidates: Vec<u32>,
}

impl Visitor {
    fn new(slots: usize) -> Visitor {
        let heads = vec![0; slots.next_power_of_two()];
        Visitor {
            list: Vec::new(),
            heads,
            links: Vec::new(),
            credits: Vec::new(),
            candidates: Vec::new(),
        }
    }

    /// Credits the triangles of its `node` whose middle node is in a `block`.
    fn meet(
        &mut self,
        block: &Block,
        node: u32,
        whole: &Whole,
        outbox: &mut Outbox<Credit>,
    ) -> Result<()> {
        let Visitor { list, heads, links, credits, candidates } = self;
        let middles = block.among(list);
        if middles.is_empty() {
            return Ok(());
        }
        let mask = heads.len() - 1;
        let slot = |entry: u32| neighbor_of(entry) as usize & mask;
        links.clear();
        links.extend(
            list.iter()
                .zip(1..)
                .map(|(&entry, place)| std::mem::replace(&mut heads[slot(entry)], place)),
        );
        credits.clear();
        credits.resize(list.len(), 0);
        let credit = |far_side: u32| 1 | u64::from(far_side & 1) << 32;
        let mut own = [pair(node, 0), 0, 0];
        for middle in middles {
            // Most entries are in no triangle, and are passed over without a branch.
            let theirs = block.list(neighbor_of(list[middle]));
            candidates.resize(candidates.len().max(theirs.len()), 0);
            let mut count = 0;
            for &entry in theirs {
                candidates[count] = entry;
                count += usize::from(heads[slot(entry)] != 0);
            }
            let mut of_middle = 0;
            for &entry in &candidates[..count] {
                let mut place = heads[slot(entry)] as usize;
                while place != 0 && neighbor_of(list[place - 1]) != neighbor_of(entry) {
                    place = links[place - 1] as usize;
                }
                if place != 0 {
                    credits[place - 1] += credit(list[middle]);
                    of_middle += credit(list[place - 1]);
                    own[1] += 1;
                    own[2] += u64::from(entry & 1);
                }
            }
            credits[middle] += of_middle;
        }
        list.iter().for_each(|&entry| heads[slot(entry)] = 0);
        let others = list.iter().zip(&*credits).map(|(&entry, &credit)| {
            let (mutual, triangles) = halves(credit);
            [pair(neighbor_of(entry), 0), triangles.into(), mutual.into()]
        });
        others.chain([own]).filter(|it| it[1] > 0).try_for_each(|it| whole.post(outbox, it))
    }
}
