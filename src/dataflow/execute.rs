//! Runs a process's workers on timely, so that any failure ends all of them with its cause.
//!
//! Left to itself, timely takes a worker that returns early for one that is done, and the others
//! finish on partial data; if it panics, they hang. Here a worker that fails records why and never
//! steps again, and every wait in the others looks at that record.

use std::io;
use std::thread;

use timely::communication::allocator::zero_copy::initialize::{
    CommsGuard, initialize_networking_from_sockets,
};
use timely::communication::allocator::{Allocator, AllocatorBuilder, ProcessBuilder};
use timely::communication::initialize::Hooks;

use super::link::Link;
use super::peers::Peers;
use super::{Context, Worker};
use crate::cluster::Connection;
use crate::device::Device;
use crate::error::{IoContext, catch_panic};
use crate::memory::Scratch;
use crate::{Error, Result};

/// A process that is ready to work.
pub struct Crew<'a> {
    pub context: &'a Context<'a>,
    pub connections: &'a [Connection],
    /// One for each worker.
    pub equipment: Vec<(Box<dyn Device>, Scratch)>,
}

impl Crew<'_> {
    /// Runs `job` on every worker, and returns the first one's result.
    pub fn execute<P: Sync, T: Send>(
        self,
        plan: &P,
        job: fn(&mut Worker<P>) -> Result<T>,
    ) -> Result<T> {
        let Crew { context, connections, equipment } = self;
        let (builders, network) = connect(context, connections, equipment.len())
            .cannot("start", "the network's threads")?;
        let mut results = thread::scope(|scope| {
            let start = |(builder, (device, scratch)): (AllocatorBuilder, _)| {
                scope.spawn(move || {
                    // Without a clock, a worker that waits spins instead of sleeping.
                    let (config, clock) = (timely::WorkerConfig::default(), Some(context.started));
                    let mut timely = timely::worker::Worker::new(config, build(builder), clock);
                    let peers = Peers::new(&mut timely, &context.fate);
                    let mut worker = Worker::new(context, plan, peers, device, scratch);
                    catch_panic(|| job(&mut worker)).map_err(|error| context.fate.fail(error)).ok()
                })
            };
            let threads: Vec<_> = builders.into_iter().zip(equipment).map(start).collect();
            threads.into_iter().map(|thread| thread.join().ok().flatten()).collect::<Vec<_>>()
        });
        let result = results.swap_remove(0).ok_or(());
        drop(network);
        result.map_err(|()| context.fate.cause().take().unwrap_or(Error::Interrupted))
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

fn connect(
    context: &Context,
    connections: &[Connection],
    workers: usize,
) -> io::Result<(Vec<AllocatorBuilder>, Option<CommsGuard>)> {
    let mut hooks = Hooks::default();
    // Otherwise each link keeps as many idle slabs as it ever needed at once.
    hooks.refill.limit = Some(1);
    let local = ProcessBuilder::new_typed_vector(workers, hooks.refill.clone(), None);
    if connections.is_empty() {
        return Ok((local.into_iter().map(AllocatorBuilder::Process).collect(), None));
    }
    let link = |peer: &Connection| Link::new(&peer.data, peer.rank, &context.fate).map(Some);
    let mut links = connections.iter().map(link).collect::<io::Result<Vec<_>>>()?;
    links.insert(context.rank, None);
    let (builders, guard) =
        initialize_networking_from_sockets(local, links, context.rank, workers, hooks)?;
    Ok((builders.into_iter().map(AllocatorBuilder::Tcp).collect(), Some(guard)))
}
