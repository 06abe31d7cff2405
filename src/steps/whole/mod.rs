//! What the steps that compute on a whole graph share.
//!
//! Each worker keeps the state of its own nodes in [`Paged`] arrays, and their edges as [`Arcs`].
//! Workers talk in *messages*: rows whose first word has a node above any 32 further bits. Where an
//! array has spilled, messages are sorted before they are read, so it is gone through in order.

mod arcs;
mod publish;
mod ranks;
mod search;

use std::sync::Arc;

use bytemuck::Pod;

pub use self::arcs::{Arcs, Way, Weigher, neighbor_of};
pub use self::publish::declare;
pub use self::search::UNREACHED;
use super::{Sharded, Worker};
use crate::memory::{Allowance, Paged, Spool};
use crate::runtime::{Keyed, Outbox, Runtime};
use crate::{Error, Result};

/// A node and a flag share 32 bits.
const MAX_NODES: u64 = i32::MAX as u64;

/// One worker's view of the graph.
pub struct Whole<'s> {
    pub graph: &'s Sharded<'s>,
    /// Whether each edge type counts.
    pub followed: Vec<bool>,
    pub memory: Allowance,
    /// Its first node, and how many it has. A node's *place* counts from there.
    pub first: u32,
    pub len: usize,
    /// How many all have.
    pub total: usize,
}

/// The first word of a message.
#[inline(always)]
pub fn pair(node: u32, rest: u32) -> u64 {
    u64::from(node) << 32 | u64::from(rest)
}

#[inline(always)]
pub fn halves(word: u64) -> (u32, u32) {
    ((word >> 32) as u32, word as u32)
}

impl<'s> Whole<'s> {
    /// Its arrays get three quarters of the work share, and sorts the rest.
    pub fn new(worker: &Worker, graph: &'s Sharded, edge_types: &[String]) -> Result<Whole<'s>> {
        Whole::within(worker.runtime.budget.work_bytes / 4 * 3, worker, graph, edge_types)
    }

    pub fn within(
        bytes: usize,
        worker: &Worker,
        graph: &'s Sharded,
        edge_types: &[String],
    ) -> Result<Whole<'s>> {
        if graph.manifest.num_nodes > MAX_NODES {
            let problem = format!("the step takes at most {MAX_NODES} nodes");
            return Err(Error::in_step(problem, "run it on a `subgraph`"));
        }
        let cancel = Arc::clone(&graph.cancel);
        let ours = &graph.nodes.ours;
        Ok(Whole {
            graph,
            followed: graph.choose(edge_types)?,
            memory: Allowance::new(bytes, worker.runtime.scratch.folder().into(), move |it| {
                cancel.fail(it)
            }),
            first: ours.start as u32,
            len: (ours.end - ours.start) as usize,
            total: graph.manifest.num_nodes as usize,
        })
    }

    /// A value for each of our nodes.
    pub fn per_node<T: Pod>(&self, fill: T) -> Result<Paged<T>> {
        self.memory.array(self.len, fill)
    }

    #[inline(always)]
    pub fn node(&self, place: usize) -> u32 {
        self.first + place as u32
    }

    #[inline(always)]
    pub fn place(&self, node: u32) -> usize {
        (node - self.first) as usize
    }

    #[inline(always)]
    pub fn owner(&self, node: u32) -> usize {
        self.graph.nodes.owner(node.into())
    }

    /// Whether the edges that count are all there both ways round.
    pub fn is_symmetric(&self) -> bool {
        let manifest = self.graph.manifest;
        let mut reverses = manifest.reverse_types().into_iter().zip(&self.followed);
        manifest.options.undirected
            && reverses.all(|((back, _), &counts)| self.followed[back] == counts)
    }

    /// Sends a message to the owner of its node.
    #[inline(always)]
    pub fn post<T: Pod>(&self, outbox: &mut Outbox<T>, message: T) -> Result<()> {
        outbox.push(self.owner(halves(message.key()).0), message)
    }

    /// Visits each of some `messages` with its node's place: in order, unless `any_order` will do.
    #[inline(always)]
    pub fn read<T: Pod>(
        &self,
        runtime: &Runtime,
        messages: Spool<T>,
        any_order: bool,
        mut visit: impl FnMut(usize, T) -> Result<()>,
    ) -> Result<()> {
        self.sorted_unless(any_order, runtime, messages)?.for_each_page(|messages| {
            self.graph.cancel.check()?;
            messages.iter().try_for_each(|&it| visit(self.place(halves(it.key()).0), it))
        })
    }

    /// For each of our nodes, the value that `table` has for the node that its `keys` name.
    pub fn fetch<T: Pod>(
        &self,
        runtime: &mut Runtime,
        keys: &mut Paged<u32>,
        table: &mut Paged<T>,
    ) -> Result<Paged<T>> {
        let questions = runtime.route(|outbox| {
            (0..self.len)
                .try_for_each(|place| self.post(outbox, pair(keys.get(place), self.node(place))))
        })?;
        let answers = runtime.route(|outbox| {
            let questions = self.sorted_unless(table.is_resident(), outbox.runtime(), questions)?;
            questions.for_each(|question| {
                let (key, asker) = halves(question);
                let mut answer = [pair(asker, 0), 0];
                bytemuck::bytes_of_mut(&mut answer[1])[..size_of::<T>()]
                    .copy_from_slice(bytemuck::bytes_of(&table.get(self.place(key))));
                self.post(outbox, answer)
            })
        })?;
        let mut values = self.per_node(T::zeroed())?;
        self.read(runtime, answers, values.is_resident(), |place, [_, word]| {
            values.set(place, bytemuck::pod_read_unaligned(&word.to_ne_bytes()[..size_of::<T>()]));
            Ok(())
        })?;
        Ok(values)
    }

    /// Some `messages` in order, unless `any_order` will do.
    pub fn sorted_unless<T: Pod>(
        &self,
        any_order: bool,
        runtime: &Runtime,
        messages: Spool<T>,
    ) -> Result<Spool<T>> {
        if any_order { Ok(messages) } else { runtime.sort(messages).into_spool() }
    }

    /// Every worker's `values`, in the order of the workers.
    pub fn broadcast<T: Pod>(&self, runtime: &mut Runtime, values: Spool<T>) -> Result<Spool<T>> {
        let workers = runtime.count;
        runtime.route(|outbox| {
            values.for_each_page(|page| (0..workers).try_for_each(|to| outbox.extend(to, page)))
        })
    }

    /// For each of our nodes: 1, or 0 if an update has removed it.
    pub fn present(&self, runtime: &Runtime) -> Result<Paged<u8>> {
        let mut flags = self.memory.stream(self.len, 1)?;
        let mut removed = self.graph.removed(runtime)?;
        while let Some(&node) = removed.next()? {
            flags.set(self.place(node as u32), 0);
        }
        Ok(flags)
    }
}
