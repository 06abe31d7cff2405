//! Runs a process's workers on timely, so that any failure ends all of them with its cause.
//!
//! Left to itself, timely takes a worker that returns early for one that is done, and the others
//! finish on partial data; if it panics, they hang. Here a worker that fails records why and never
//! steps again, and every wait in the others looks at that record.

use std::io;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use timely::communication::allocator::zero_copy::initialize::{
    CommsGuard, initialize_networking_from_sockets,
};
use timely::communication::allocator::{Allocator, AllocatorBuilder, ProcessBuilder};
use timely::communication::initialize::Hooks;

use super::link::Link;
use super::{Channel, Runtime};
use crate::cluster::{CancelToken, Connection, Meeting, Secret};
use crate::error::{IoContext, catch_panic};
use crate::memory::{Budget, Pool, Scratch, Tenants};
use crate::{Error, Result};

/// One process of a job, which has met the others.
pub struct Process<'a> {
    pub rank: usize,
    pub connections: &'a [Connection],
    pub cancel: &'a Arc<CancelToken>,
    pub budget: &'a Budget,
}

impl Process<'_> {
    /// Runs `job` on a worker for each of the `equipment`, and returns the first one's result.
    pub fn run<E: Send, T: Send>(
        &self,
        equipment: Vec<(E, Scratch)>,
        job: impl Fn(Runtime, E) -> Result<T> + Sync,
    ) -> Result<T> {
        let Process { cancel, budget, .. } = *self;
        let (builders, network) =
            self.connect(equipment.len()).cannot("start", "the network's threads")?;
        let work = |builder, own, scratch| {
            // Without a clock, a worker that waits spins instead of sleeping.
            let clock = Some(Instant::now());
            let timely = timely::worker::Worker::new(Default::default(), build(builder), clock);
            let channel = &mut Channel::new(timely);
            let (index, count) = channel.place();
            let runtime = Runtime { channel, index, count, cancel, budget, scratch };
            catch_panic(|| job(runtime, own)).map_err(|error| cancel.fail(error)).ok()
        };
        let mut results = thread::scope(|scope| {
            let start =
                |(builder, (own, scratch))| scope.spawn(move || work(builder, own, scratch));
            let threads: Vec<_> = builders.into_iter().zip(equipment).map(start).collect();
            threads.into_iter().map(|thread| thread.join().ok().flatten()).collect::<Vec<_>>()
        });
        drop(network);
        results.swap_remove(0).ok_or_else(|| cancel.cause().take().unwrap_or(Error::Interrupted))
    }

    fn connect(&self, workers: usize) -> io::Result<(Vec<AllocatorBuilder>, Option<CommsGuard>)> {
        let mut hooks = Hooks::default();
        // Otherwise each link keeps as many idle slabs as it ever needed at once.
        hooks.refill.limit = Some(1);
        let local = ProcessBuilder::new_typed_vector(workers, hooks.refill.clone(), None);
        if self.connections.is_empty() {
            return Ok((local.into_iter().map(AllocatorBuilder::Process).collect(), None));
        }
        let link = |peer: &Connection| Link::new(&peer.data, peer.rank, self.cancel).map(Some);
        let mut links = self.connections.iter().map(link).collect::<io::Result<Vec<_>>>()?;
        links.insert(self.rank, None);
        let (builders, guard) =
            initialize_networking_from_sockets(local, links, self.rank, workers, hooks)?;
        Ok((builders.into_iter().map(AllocatorBuilder::Tcp).collect(), Some(guard)))
    }
}

/// Timely's own way to do this would also run the worker, out of our sight.
fn build(builder: AllocatorBuilder) -> Allocator {
    match builder {
        AllocatorBuilder::Process(builder) => Allocator::Process(builder.build()),
        AllocatorBuilder::Tcp(builder) => Allocator::Tcp(builder.build()),
        AllocatorBuilder::Thread(_) => unreachable!("`connect` makes no such builder"),
    }
}

/// For the benchmark: the mean time of so many empty `supersteps`, and of as many rounds of a loop
/// that sends one value. This is the process of `rank` among `hosts`, and has so many `workers`.
pub fn time_supersteps(
    rank: usize,
    hosts: Vec<String>,
    workers: usize,
    supersteps: u32,
) -> Result<[Duration; 2]> {
    let cancel = CancelToken::new(Arc::default());
    let tenants = Tenants { workers, processes: hosts.len(), ..Tenants::default() };
    let budget = Budget::new(Budget::least(tenants), tenants)?;
    let meeting = Meeting::listen(rank, hosts, Secret::default(), Duration::from_secs(10))?;
    let connections = meeting.connect(Ok(Default::default()), None, &cancel)?;
    let scratch = Scratch::new(Pool::new(budget.resident_pages), &std::env::temp_dir())?;
    let process = Process { rank, connections: &connections, cancel: &cancel, budget: &budget };
    process.run(vec![((), scratch); workers], |mut runtime, ()| {
        runtime.barrier()?;
        let started = Instant::now();
        (0..supersteps).try_for_each(|_| runtime.barrier())?;
        let empty = started.elapsed();
        let next = (runtime.index + 1) % runtime.count;
        let mut left = 1..supersteps;
        runtime
            .iterate(|_, outbox| left.next().map_or(Ok(()), |round| outbox.push(next, round)))?;
        Ok([empty, started.elapsed() - empty].map(|time| time / supersteps))
    })
}
