//! Sends pages of columns or records between workers, paced by a probe.
//!
//! Pages travel in *lanes*, each of which leads to one worker and keeps each sender's order.
//! Between threads a page is moved, not copied. Timely's channels never push back, so a sender
//! closes an epoch every few pages and waits until earlier epochs have been received everywhere.

use std::cell::RefCell;
use std::io::Write;
use std::rc::Rc;
use std::sync::Arc;

use bytemuck::Pod;
use timely::Accountable;
use timely::bytes::arc::Bytes;
use timely::communication::Push;
use timely::container::CapacityContainerBuilder;
use timely::dataflow::channels::pact::DistributorPact;
use timely::dataflow::channels::pushers::exchange::Distributor;
use timely::dataflow::channels::{ContainerBytes, Message, Stamp};
use timely::dataflow::operators::{Operator, Probe};
use timely::dataflow::{InputHandle, ProbeHandle};

use super::peers::Peers;
use crate::Result;
use crate::memory::{Budget, EPOCHS_IN_FLIGHT, Filler, Page, Pool};

/// How many pages a sender sends before it looks at what it has received.
const PAGES_PER_STEP: usize = 8;

/// A page that has arrived.
pub struct Delivery {
    pub from: usize,
    pub lane: usize,
    pub page: Page,
}

impl Peers<'_> {
    /// Runs `send`, whose lane `i` leads to worker `routes[i]`, while `receive` takes the pages
    /// that come here. Returns when every worker's pages have arrived.
    pub fn exchange(
        &mut self,
        pool: &Arc<Pool>,
        budget: &Budget,
        routes: &[usize],
        mut receive: impl FnMut(Delivery) -> Result<()>,
        send: impl FnOnce(&mut Outbox) -> Result<()>,
    ) -> Result<()> {
        let (input, probe, inbox) = self.open_channel();
        let peers = Peers::new(self.timely, self.fate);
        let port = Port {
            peers,
            pool,
            routes,
            input: Some(input),
            probe,
            inbox,
            receive: &mut receive,
            epoch_pages: budget.epoch_pages,
            sent: 0,
        };
        let mut outbox = Outbox { lanes: routes.iter().map(|_| Filler::default()).collect(), port };
        send(&mut outbox)?;
        self.bytes_sent += outbox.close()?;
        Ok(())
    }

    /// The dataflow of one exchange. It has no type parameter, so that timely is compiled once.
    fn open_channel(&mut self) -> (Input, ProbeHandle<u64>, Inbox) {
        let (mut input, probe) = (InputHandle::new(), ProbeHandle::new());
        let inbox = Rc::new(RefCell::new(Vec::new()));
        let arrivals = Rc::clone(&inbox);
        self.timely.dataflow(|scope| {
            input
                .to_stream(scope)
                .unary::<CapacityContainerBuilder<Block>, _, _, _>(
                    DistributorPact(|_| ByAddress),
                    "Receive",
                    |_, _| {
                        move |blocks, _| {
                            blocks.for_each(|_, block| {
                                arrivals.borrow_mut().push(std::mem::take(block))
                            })
                        }
                    },
                )
                .probe_with(&probe);
        });
        (input, probe, inbox)
    }
}

type Input = InputHandle<u64, CapacityContainerBuilder<Block>>;
type Inbox = Rc<RefCell<Vec<Block>>>;

/// The sending end of an exchange. It holds an open page for each lane in use.
pub struct Outbox<'a> {
    lanes: Vec<Filler>,
    port: Port<'a>,
}

impl Outbox<'_> {
    /// Appends to a lane that holds a column.
    #[inline]
    pub fn extend<T: Pod>(&mut self, lane: usize, values: &[T]) -> Result<()> {
        self.lanes[lane].extend(self.port.pool, values, |page| self.port.send(lane, page))
    }

    /// Appends one value to a lane that holds a column.
    #[inline]
    pub fn push<T: Pod>(&mut self, lane: usize, value: T) -> Result<()> {
        self.lanes[lane].push(self.port.pool, value, |page| self.port.send(lane, page))
    }

    /// Appends to a lane that holds records.
    #[inline]
    pub fn push_record<V: Pod>(&mut self, lane: usize, key: &[u8], value: V) -> Result<()> {
        self.lanes[lane].push_record(self.port.pool, key, value, |page| self.port.send(lane, page))
    }

    /// Returns the number of bytes sent to other workers.
    fn close(mut self) -> Result<u64> {
        for (lane, filler) in self.lanes.iter_mut().enumerate() {
            filler.finish().map_or(Ok(()), |page| self.port.send(lane, page))?;
        }
        self.port.input = None;
        self.port.receive_while(|port| port.peers.timely.has_dataflows())?;
        Ok(self.port.peers.bytes_sent)
    }
}

/// Where full pages enter the dataflow, and where they leave it.
struct Port<'a> {
    peers: Peers<'a>,
    pool: &'a Arc<Pool>,
    routes: &'a [usize],
    input: Option<Input>,
    probe: ProbeHandle<u64>,
    inbox: Inbox,
    receive: &'a mut dyn FnMut(Delivery) -> Result<()>,
    epoch_pages: usize,
    sent: usize,
}

impl Port<'_> {
    fn send(&mut self, lane: usize, page: Page) -> Result<()> {
        let address = Address {
            from: self.peers.index as u32,
            to: self.routes[lane] as u32,
            lane: lane as u32,
            len: page.bytes().len() as u32,
        };
        let input = self.input.as_mut().expect("the port is open");
        input.send_batch(&mut Block { address, cargo: Cargo::Page(page) });
        self.sent += 1;
        self.peers.bytes_sent += if address.to == address.from { 0 } else { address.len.into() };
        let epoch = (self.sent / self.epoch_pages) as u64;
        if epoch > *input.time() || self.sent.is_multiple_of(PAGES_PER_STEP) {
            input.advance_to(epoch);
            self.peers.step()?;
            let oldest_open = (epoch + 1).saturating_sub(EPOCHS_IN_FLIGHT as u64);
            self.receive_while(|port| port.probe.less_than(&oldest_open))?;
        }
        Ok(())
    }

    fn receive_while(&mut self, waiting: impl Fn(&Self) -> bool) -> Result<()> {
        loop {
            for Block { address, cargo } in self.inbox.take() {
                let page = match cargo {
                    Cargo::Page(page) => page,
                    // Copied at once, since a kept message would pin a whole slab of timely's.
                    received => {
                        let mut page = self.pool.page()?;
                        page.append(received.bytes());
                        page
                    }
                };
                (self.receive)(Delivery {
                    from: address.from as usize,
                    lane: address.lane as usize,
                    page,
                })?;
            }
            if !waiting(self) {
                return Ok(());
            }
            self.peers.wait()?;
        }
    }
}

/// One page and its address: the container that timely moves.
#[derive(Default)]
struct Block {
    address: Address,
    cargo: Cargo,
}

#[derive(Default, Clone, Copy, Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Address {
    from: u32,
    to: u32,
    lane: u32,
    len: u32,
}

#[derive(Default)]
enum Cargo {
    #[default]
    None,
    Page(Page),
    Received(Bytes),
}

impl Cargo {
    fn bytes(&self) -> &[u8] {
        match self {
            Cargo::None => &[],
            Cargo::Page(page) => page.bytes(),
            Cargo::Received(bytes) => bytes,
        }
    }
}

impl Clone for Block {
    fn clone(&self) -> Block {
        unreachable!("timely clones a block only for a stream with two consumers")
    }
}

impl Accountable for Block {
    fn record_count(&self) -> i64 {
        i64::from(self.address.len > 0)
    }
}

impl ContainerBytes for Block {
    fn from_bytes(mut bytes: Bytes) -> Block {
        let address: Address =
            bytemuck::pod_read_unaligned(&bytes.extract_to(size_of::<Address>()));
        Block { address, cargo: Cargo::Received(bytes.extract_to(address.len as usize)) }
    }

    fn length_in_bytes(&self) -> usize {
        size_of::<Address>() + self.cargo.bytes().len().next_multiple_of(8)
    }

    fn into_bytes<W: Write>(&self, writer: &mut W) {
        let bytes = self.cargo.bytes();
        for piece in [
            bytemuck::bytes_of(&self.address),
            bytes,
            &[0; 8][..bytes.len().next_multiple_of(8) - bytes.len()],
        ] {
            writer.write_all(piece).expect("timely reserved this length");
        }
    }
}

/// Routes a whole block to the worker that it names.
struct ByAddress;

impl Distributor<Block> for ByAddress {
    fn partition<T: Clone, P: Push<Message<T, Block>>>(
        &mut self,
        block: &mut Block,
        stamp: &Stamp<T>,
        pushers: &mut [P],
    ) {
        let to = block.address.to as usize;
        Message::push_at(&mut std::mem::take(block), stamp.clone(), &mut pushers[to]);
    }

    fn flush<T: Clone, P: Push<Message<T, Block>>>(&mut self, _: &Stamp<T>, _: &mut [P]) {}
}
