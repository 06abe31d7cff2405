//! Sends pages of columns or records between workers.
//!
//! Pages travel in *lanes*, each of which leads to one worker and keeps each sender's order.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytemuck::Pod;

use super::Runtime;
use super::channel::{Cargo, Channel};
use crate::Result;
use crate::memory::{EPOCHS_IN_FLIGHT, Filler, Page, Pool, Spool, SpoolWriter};
use crate::memory::{Record, Wide};
use std::marker::PhantomData;

/// How many pages a sender sends before it looks at what it has received.
const PAGES_PER_STEP: u64 = 8;

/// Takes a page that has arrived, after its lane and its sender.
type Receive<'a> = &'a mut dyn FnMut(usize, usize, Page) -> Result<()>;

impl Runtime<'_> {
    /// Runs `send`, whose lane `w` leads to worker `w`. Returns all that came here.
    pub fn route<T: ?Sized>(
        &mut self,
        send: impl FnOnce(&mut Outbox<T>) -> Result<()>,
    ) -> Result<Spool<T>> {
        let mut all = Spool::default();
        let arrived = self.route_lanes(&Vec::from_iter(0..self.count), send)?;
        arrived.into_values().for_each(|pages| all.append(pages));
        Ok(all)
    }

    /// Runs one `round` after another until no worker has sent anything. Each gets what was sent
    /// here in the one before. Returns their number.
    pub fn iterate<T: ?Sized>(
        &mut self,
        mut round: impl FnMut(Spool<T>, &mut Outbox<T>) -> Result<()>,
    ) -> Result<u64> {
        let mut arrived = Spool::default();
        let mut rounds = 0;
        loop {
            arrived = self.route(|outbox| round(arrived, outbox))?;
            rounds += 1;
            if self.fold(arrived.bytes(), Ord::max)? == 0 {
                return Ok(rounds);
            }
        }
    }

    /// Runs `send`, whose lane `i` leads to worker `routes[i]`. Returns what came here, by lane and
    /// sender.
    pub fn route_lanes<T: ?Sized>(
        &mut self,
        routes: &[usize],
        send: impl FnOnce(&mut Outbox<T>) -> Result<()>,
    ) -> Result<BTreeMap<(usize, usize), Spool<T>>> {
        let scratch = self.scratch.clone();
        let mut arrived = BTreeMap::new();
        let mut keep = |lane, from, page| {
            arrived
                .entry((lane, from))
                .or_insert_with(|| SpoolWriter::new(&scratch))
                .push_page(page)
        };
        self.exchange(routes, &mut keep, send)?;
        arrived.into_iter().map(|(key, mut pages)| Ok((key, pages.finish()?))).collect()
    }

    /// Does that while `receive` takes the pages, in whatever order they come.
    pub(super) fn exchange<T: ?Sized>(
        &mut self,
        routes: &[usize],
        receive: Receive,
        send: impl FnOnce(&mut Outbox<T>) -> Result<()>,
    ) -> Result<()> {
        let pool = Arc::clone(self.scratch.pool());
        let port = Port { runtime: self.reborrow(), routes, receive, sent: 0 };
        let lanes = routes.iter().map(|_| Filler::default()).collect();
        let mut outbox = Outbox { pool, lanes, port, values: PhantomData };
        send(&mut outbox)?;
        outbox.port.close(outbox.lanes)
    }
}

/// The sending end of an exchange. It holds an open page for each lane in use.
pub struct Outbox<'a, T: ?Sized> {
    pool: Arc<Pool>,
    lanes: Vec<Filler>,
    port: Port<'a>,
    values: PhantomData<T>,
}

impl<'a, T: ?Sized> Outbox<'a, T> {
    /// For what a worker does by itself between sends, such as a sort.
    pub fn runtime(&self) -> &Runtime<'a> {
        &self.port.runtime
    }
}

impl<T: Pod> Outbox<'_, T> {
    #[inline]
    pub fn push(&mut self, lane: usize, value: T) -> Result<()> {
        self.lanes[lane].push(&self.pool, value, |page| self.port.send(lane, page))
    }

    #[inline]
    pub fn extend(&mut self, lane: usize, values: &[T]) -> Result<()> {
        self.lanes[lane].extend(&self.pool, values, |page| self.port.send(lane, page))
    }
}

impl Outbox<'_, Wide> {
    #[inline]
    pub fn push_row(&mut self, lane: usize, row: &Wide) -> Result<()> {
        self.lanes[lane].push_row(&self.pool, row, |page| self.port.send(lane, page))
    }

    #[inline]
    pub fn push_keyed(&mut self, lane: usize, key: u64, bytes: &[u8]) -> Result<()> {
        self.lanes[lane].push_keyed(&self.pool, key, bytes, |page| self.port.send(lane, page))
    }
}

impl<V: Pod> Outbox<'_, Record<V>> {
    #[inline]
    pub fn push_record(&mut self, lane: usize, key: &[u8], value: V) -> Result<()> {
        self.lanes[lane].push_record(&self.pool, key, value, |page| self.port.send(lane, page))
    }
}

/// Where full pages enter the dataflow, and where they leave it.
struct Port<'a> {
    runtime: Runtime<'a>,
    routes: &'a [usize],
    receive: Receive<'a>,
    sent: u64,
}

impl Port<'_> {
    fn send(&mut self, lane: usize, page: Page) -> Result<()> {
        self.runtime.channel.send(self.routes[lane], lane, Cargo::Page(page));
        self.sent += 1;
        let epoch_pages = self.runtime.budget.epoch_pages as u64;
        if !self.sent.is_multiple_of(epoch_pages) && !self.sent.is_multiple_of(PAGES_PER_STEP) {
            return Ok(());
        }
        let epoch = self.sent / epoch_pages;
        self.runtime.channel.open_epoch(epoch);
        self.runtime.step()?;
        let oldest_open = (epoch + 1).saturating_sub(EPOCHS_IN_FLIGHT as u64);
        self.receive_until(|channel| channel.has_reached(oldest_open))
    }

    fn close(mut self, lanes: Vec<Filler>) -> Result<()> {
        for (lane, mut filler) in lanes.into_iter().enumerate() {
            filler.finish().map_or(Ok(()), |page| self.send(lane, page))?;
        }
        self.runtime.channel.stop_sending();
        self.receive_until(|channel| channel.try_end_superstep())
    }

    fn receive_until(&mut self, is_done: impl Fn(&mut Channel) -> bool) -> Result<()> {
        loop {
            for parcel in self.runtime.channel.take_arrivals() {
                let lane = parcel.lane();
                let from = parcel.from();
                let page = match parcel.cargo {
                    Cargo::Page(page) => page,
                    // Copied at once, since a kept message would pin a whole slab of timely's.
                    received => {
                        let mut page = self.runtime.scratch.pool().page()?;
                        page.append(received.bytes());
                        page
                    }
                };
                (self.receive)(lane, from, page)?;
            }
            if is_done(self.runtime.channel) {
                return Ok(());
            }
            self.runtime.wait()?;
        }
    }
}
