//! A worker's view of all the others: waiting for them, and swapping small values with them.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use timely::container::CapacityContainerBuilder;
use timely::dataflow::InputHandle;
use timely::dataflow::operators::vec::Broadcast;
use timely::dataflow::operators::{Exchange, Inspect};

use crate::Result;
use crate::cluster::Fate;
use crate::graph::{scale, starts};

/// How long a waiting worker sleeps before it looks at the job's fate again.
const NAP: Duration = Duration::from_millis(20);

/// The collective operations. Every worker must make the same calls in the same order.
pub struct Peers<'a> {
    pub(super) timely: &'a mut timely::worker::Worker,
    pub fate: &'a Fate,
    /// This worker, among those of all processes.
    pub index: usize,
    pub count: usize,
    /// How much this worker has sent to others in exchanges.
    pub bytes_sent: u64,
}

/// A sender and its encoded value. One record type serves all, since timely's generics are dear.
type Parcel = (usize, Vec<u8>);
type Input = InputHandle<u64, CapacityContainerBuilder<Vec<Parcel>>>;

/// Values on their way from every worker.
pub struct Gathering<T> {
    input: Option<Input>,
    parcels: Rc<RefCell<Vec<Parcel>>>,
    values: BTreeMap<usize, T>,
}

impl<'a> Peers<'a> {
    pub fn new(timely: &'a mut timely::worker::Worker, fate: &'a Fate) -> Self {
        Peers { index: timely.index(), count: timely.peers(), timely, fate, bytes_sent: 0 }
    }

    /// Every worker's `value`, in order of the workers.
    pub fn gather<T: Serialize + DeserializeOwned>(&mut self, value: &T) -> Result<Vec<T>> {
        self.start_gathering(true).finish(self, value, || Ok(()))
    }

    /// The sums, place by place, of every worker's `counts`.
    pub fn add_up(&mut self, counts: &[u64]) -> Result<Vec<u64>> {
        let all = self.gather(&counts.to_vec())?;
        Ok((0..counts.len()).map(|at| all.iter().map(|counts| counts[at]).sum()).collect())
    }

    /// The sum of the `count`s of the workers before this one, and of all.
    pub fn place_of(&mut self, count: u64) -> Result<(u64, u64)> {
        let starts = starts(self.gather(&count)?);
        Ok((starts[self.index], starts[self.count]))
    }

    /// Where each worker's even share of `total` things starts, and where the last ends.
    pub fn even_starts(&self, total: u64) -> Vec<u64> {
        (0..=self.count as u64).map(|worker| scale(total, worker, self.count as u64)).collect()
    }

    /// Every worker's `value` on worker 0, and none on the others.
    pub fn gather_on_first<T: Serialize + DeserializeOwned>(
        &mut self,
        value: &T,
    ) -> Result<Vec<T>> {
        self.start_gathering(false).finish(self, value, || Ok(()))
    }

    /// Starts to receive the others' values before this worker has its own.
    pub fn start_gathering<T>(&mut self, to_all: bool) -> Gathering<T> {
        let (input, parcels) = self.open_parcels(to_all);
        Gathering { input: Some(input), parcels, values: BTreeMap::new() }
    }

    /// Apart from the values' type, so that timely is compiled once.
    fn open_parcels(&mut self, to_all: bool) -> (Input, Rc<RefCell<Vec<Parcel>>>) {
        let (mut input, parcels) = (InputHandle::new(), Rc::new(RefCell::new(Vec::new())));
        let inbox = Rc::clone(&parcels);
        self.timely.dataflow(|scope| {
            let values = input.to_stream(scope);
            let routed = if to_all { values.broadcast() } else { values.exchange(|_: &Parcel| 0) };
            routed.inspect(move |parcel| inbox.borrow_mut().push(parcel.clone()));
        });
        (input, parcels)
    }

    /// Does timely's pending work.
    pub fn step(&mut self) -> Result<()> {
        self.fate.check()?;
        self.timely.step();
        Ok(())
    }

    /// As [`Peers::step`], but sleeps a while if there is no work.
    pub fn wait(&mut self) -> Result<()> {
        self.fate.check()?;
        self.timely.step_or_park(Some(NAP));
        Ok(())
    }
}

impl<T: Serialize + DeserializeOwned> Gathering<T> {
    /// The values that have arrived so far, by worker.
    pub fn arrived(&mut self) -> &BTreeMap<usize, T> {
        let decode = |(from, bytes): Parcel| {
            (from, bincode::deserialize(&bytes).expect("every rank has the same version"))
        };
        self.values.extend(self.parcels.take().into_iter().map(decode));
        &self.values
    }

    /// Sends `value`, and waits for the others' unless `give_up` returns an error.
    pub fn finish(
        mut self,
        peers: &mut Peers,
        value: &T,
        mut give_up: impl FnMut() -> Result<()>,
    ) -> Result<Vec<T>> {
        if let Some(mut input) = self.input.take() {
            input.send((
                peers.index,
                bincode::serialize(value).expect("gathered values are plain data"),
            ));
        }
        while peers.timely.has_dataflows() {
            give_up()?;
            peers.wait()?;
        }
        self.arrived();
        Ok(self.values.into_values().collect())
    }
}
