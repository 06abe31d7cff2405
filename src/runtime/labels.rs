//! The weak components of a changing graph, as an iterative differential dataflow on several threads.
//!
//! Each node takes the least label that reaches it. Labels enter the loop in waves, the least first,
//! so most never spread. Within a wave their order is scrambled: on a path whose nodes ascend, each
//! would else overwrite all that follow.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crossbeam::channel::{Receiver, RecvTimeoutError, Sender, bounded, unbounded};
use differential_dataflow::algorithms::graphs::propagate::propagate_at;
use differential_dataflow::input::InputSession;
use timely::communication::WorkerGuards;
use timely::dataflow::ProbeHandle;
use timely::worker::Worker;

use crate::{Error, Result};

/// How many edges go to a thread at a time.
const PARCEL_EDGES: usize = 1 << 14;
const NAP: Duration = Duration::from_millis(20);
/// An odd number, and its inverse modulo 2^32.
const SCRAMBLE: u32 = 0x9e37_79b1;
const UNSCRAMBLE: u32 = 0x0e8b_2f51;
const _: () = assert!(SCRAMBLE.wrapping_mul(UNSCRAMBLE) == 1);

/// A node, and the node that its component is named after.
type Named = (u32, u32);

enum Order {
    Nodes(Range<u32>),
    Edges(Vec<([u32; 2], i32)>),
    Settle,
}

pub struct Labels {
    inboxes: Vec<Sender<Order>>,
    changes: Receiver<Vec<Named>>,
    parcel: Vec<([u32; 2], i32)>,
    turn: usize,
    /// Dropped in this order: the threads are told to end, and then waited for.
    stop: Stop,
    _threads: WorkerGuards<()>,
}

/// Ends every thread, once any holder of it has gone.
#[derive(Default)]
struct Stop(Arc<AtomicBool>);

impl Stop {
    fn is_set(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

impl Drop for Stop {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

impl Labels {
    /// Of a graph without nodes.
    pub fn new(workers: usize) -> Result<Labels> {
        let (inboxes, orders): (_, Vec<_>) = (0..workers).map(|_| bounded(4)).unzip();
        let (outbox, changes) = unbounded();
        let stop = Stop::default();
        let flag = Arc::clone(&stop.0);
        let work = move |worker: &mut Worker| {
            serve(worker, &orders[worker.index()], &outbox, Stop(Arc::clone(&flag)));
            worker.installed_dataflows().into_iter().for_each(|it| worker.drop_dataflow(it));
        };
        let threads = timely::execute(timely::Config::process(workers), work);
        let _threads = threads.map_err(|message| Error::Bug { message })?;
        Ok(Labels { inboxes, changes, parcel: Vec::new(), turn: 0, stop, _threads })
    }

    pub fn add_nodes(&mut self, nodes: Range<u32>) {
        self.send(Order::Nodes(nodes));
    }

    /// Adds so many `copies` of an edge, or takes them away.
    pub fn change(&mut self, ends: [u32; 2], copies: i32) {
        self.parcel.push((ends, copies));
        if self.parcel.len() == PARCEL_EDGES {
            self.send_parcel();
        }
    }

    /// Ends a batch. Returns the nodes that are new or have another name, ascending. `check` may stop it.
    pub fn settle(&mut self, check: impl Fn() -> Result<()>) -> Result<Vec<Named>> {
        self.send_parcel();
        (0..self.inboxes.len()).for_each(|_| self.send(Order::Settle));
        let mut all = Vec::new();
        let mut left = self.inboxes.len();
        while left > 0 {
            match self.changes.recv_timeout(NAP) {
                Ok(changes) => {
                    all.extend(changes);
                    left -= 1;
                }
                Err(RecvTimeoutError::Timeout) if !self.stop.is_set() => check()?,
                Err(_) => {
                    return Err(Error::Bug { message: "a thread of the view has ended".into() });
                }
            }
        }
        all.sort_unstable();
        Ok(all)
    }

    fn send_parcel(&mut self) {
        let parcel = std::mem::take(&mut self.parcel);
        self.send(Order::Edges(parcel));
    }

    /// To each thread in turn. If that has ended, settling says so.
    fn send(&mut self, mut order: Order) {
        self.turn = (self.turn + 1) % self.inboxes.len();
        while let Err(refused) = self.inboxes[self.turn].send_timeout(order, NAP)
            && !self.stop.is_set()
        {
            order = refused.into_inner();
        }
    }
}

/// Keeps the highest bit of a number that is not 0, and multiplies those below it.
fn scramble(number: u32, factor: u32) -> u32 {
    let low = (1 << number.ilog2()) - 1;
    number & !low | number.wrapping_mul(factor) & low
}

fn serve(worker: &mut Worker, orders: &Receiver<Order>, outbox: &Sender<Vec<Named>>, stop: Stop) {
    let mut nodes = InputSession::<u32, (u32, u32), i32>::new();
    let mut edges = InputSession::<u32, (u32, u32), i32>::new();
    let probe = ProbeHandle::new();
    let changes = Rc::new(RefCell::new(Vec::new()));
    let kept = Rc::clone(&changes);
    worker.dataflow(|scope| {
        propagate_at(edges.to_collection(scope), nodes.to_collection(scope), |&label| label.into())
            .consolidate()
            .inspect(move |&((node, label), _, copies)| {
                kept.borrow_mut()
                    .extend((copies > 0).then_some((node, scramble(label, UNSCRAMBLE) - 1)));
            })
            .probe_with(&probe);
    });
    while let Ok(order) = orders.recv() {
        match order {
            Order::Nodes(new) => {
                new.for_each(|node| nodes.update((node, scramble(node + 1, SCRAMBLE)), 1))
            }
            Order::Edges(parcel) => {
                for ([a, b], copies) in parcel {
                    edges.update((a, b), copies);
                    edges.update((b, a), copies);
                }
                worker.step();
            }
            Order::Settle => {
                let time = nodes.time() + 1;
                for input in [&mut nodes, &mut edges] {
                    input.advance_to(time);
                    input.flush();
                }
                while probe.less_than(&time) && !stop.is_set() {
                    worker.step_or_park(Some(NAP));
                }
                let _ = outbox.send(changes.take());
            }
        }
    }
}
