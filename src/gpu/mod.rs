//! The CUDA device: the twins of the CPU's operators, with identical results.
//!
//! The kernels are embedded as PTX and the driver is opened at run time, so neither building nor
//! running needs a CUDA toolkit. A problem with the driver or a card is always a [`GpuError`].
//! Each layer builds on those above it:
//!
//! - `card` finds the usable GPUs, and holds the context and modules that their workers share.
//! - `stream` is one worker's queue on a card, with `staging` for its transfers.
//! - `buffer` is the memory of the operator library, whose columns have no type until run time.
//! - `kernels` has one typed launcher for each kernel.
//! - `ops` composes them into operators, from device buffers to device buffers.
//! - `device` implements [`Device`]: it uploads, applies operators and downloads.

mod buffer;
mod card;
mod device;
mod error;
pub mod kernels;
pub mod ops;
mod staging;
mod stream;
#[cfg(test)]
mod tests;
mod tiles;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

pub use buffer::{Buffer, PageLock, View};
use card::Card;
pub use card::driver_is_installed;
use device::Gpu;
pub use error::GpuError;
pub use staging::Item;
pub use stream::{Stream, check_launch};

use crate::device::Device;

pub type Result<T, E = GpuError> = std::result::Result<T, E>;

/// Opens a device for each of a process's `workers`, taking the local GPUs round-robin from the
/// one numbered `first` (modulo their count). About `sharers` workers on this host, in all its
/// processes, split the GPUs' memory. Each device pins at most `pinned_bytes` of host memory.
///
/// Cards that are too old are passed over. Whatever else would keep a job from starting, such as
/// kernels that do not load, is found here, while the caller can still turn to the CPU.
pub fn open(
    workers: usize,
    first: usize,
    sharers: usize,
    pinned_bytes: usize,
) -> Result<Vec<Box<dyn Device>>> {
    let usable = card::discover()?;
    let sharers_per_card = sharers.max(workers).div_ceil(usable.len());
    let mut cards = Vec::new();
    for info in usable.iter().cycle().skip(first % usable.len()).take(workers.min(usable.len())) {
        let card = Arc::new(Card::open(info.clone())?);
        card.load(kernels::JOB_MODULES)?;
        let share = card.memory_share(sharers_per_card).map_err(|error| info.unusable(error))?;
        if share < device::MIN_MEMORY {
            return Err(GpuError::TooLittleMemory { device: info.in_words(), bytes: share });
        }
        cards.push((card, share));
    }
    let devices = cards.iter().cycle().take(workers).map(|(card, share)| {
        let gpu =
            Gpu::new(card, *share, pinned_bytes).map_err(|error| card.info.unusable(error))?;
        Ok(Box::new(gpu) as Box<dyn Device>)
    });
    devices.collect()
}

/// The operator library's stream on the GPU with this `ordinal`, or else on the first usable one.
/// It is opened on first use, and lasts as long as the process.
pub fn shared_stream(ordinal: Option<usize>) -> Result<Arc<Stream>> {
    const PINNED_BYTES: usize = 12 << 20;
    static STREAMS: Mutex<BTreeMap<usize, Arc<Stream>>> = Mutex::new(BTreeMap::new());
    let mut streams = STREAMS.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(stream) = ordinal.map_or(streams.values().next(), |ordinal| streams.get(&ordinal)) {
        return Ok(stream.clone());
    }
    let usable = card::discover()?;
    let ordinal = ordinal.unwrap_or(usable[0].ordinal);
    let info = usable.iter().find(|info| info.ordinal == ordinal).ok_or_else(|| {
        GpuError::NoSuchDevice { ordinal, usable: usable.iter().map(|i| i.ordinal).collect() }
    })?;
    let card = Arc::new(Card::open(info.clone())?);
    card.load(kernels::LIBRARY_MODULES)?;
    let stream = Stream::new(&card, PINNED_BYTES).map_err(|error| info.unusable(error))?;
    Ok(streams.entry(ordinal).or_insert(Arc::new(stream)).clone())
}

/// One line on each usable local GPU, for `doctor`.
pub fn describe() -> Result<Vec<String>> {
    let lines = card::discover()?.into_iter().map(|info| {
        let card = Card::open(info)?;
        card.load(kernels::JOB_MODULES)?;
        card.describe().map_err(|error| card.info.unusable(error))
    });
    lines.collect()
}
