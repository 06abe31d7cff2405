//! Arrays that are read and written at random: in memory while there is room, and else behind a cache.
//!
//! Either way they hold the same values, so a budget only decides the speed. One that has spilled is
//! quick when it is gone through in order.

use std::cell::Cell;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::rc::Rc;

use bytemuck::Pod;

use crate::{Error, Result, hooks};

/// Small, since a miss may be for one value.
const PAGE_BYTES: usize = 4 << 10;
/// The cache of an array that is gone through in order, and the least of any.
const STREAM_BYTES: usize = 64 << 10;

/// The memory that one worker's arrays share.
#[derive(Clone)]
pub struct Allowance(Rc<Shared>);

struct Shared {
    left: Cell<usize>,
    folder: PathBuf,
    /// Hears that a file has failed. From then on values are wrong, and the job must not commit.
    fail: Box<dyn Fn(Error)>,
}

pub struct Paged<T> {
    /// All the values, or else the cache.
    values: Vec<T>,
    spill: Option<Box<Spill>>,
    allowance: Allowance,
}

/// Each page has one slot of the cache, which it shares with others.
struct Spill {
    file: File,
    page_bits: u32,
    /// The page that each slot holds, and whether it has changed.
    slots: Vec<(usize, bool)>,
}

impl Allowance {
    pub fn new(bytes: usize, folder: PathBuf, fail: impl Fn(Error) + 'static) -> Allowance {
        let left = Cell::new(if hooks::step_size().is_some() { 0 } else { bytes });
        Allowance(Rc::new(Shared { left, folder, fail: Box::new(fail) }))
    }

    /// Whether an array of so many `bytes` would stay in memory. It leaves some for later ones.
    pub fn holds(&self, bytes: usize) -> bool {
        bytes <= self.left() / 8 * 7
    }

    pub fn left(&self) -> usize {
        self.0.left.get()
    }

    /// An array of `len` values that are all `fill`.
    pub fn array<T: Pod>(&self, len: usize, fill: T) -> Result<Paged<T>> {
        if !self.holds(len * size_of::<T>()) {
            return self.spilled(len, fill, self.left() / 4);
        }
        let values = if is_zero(&fill) { bytemuck::zeroed_vec(len) } else { vec![fill; len] };
        Ok(self.charge(values, None))
    }

    /// The same for one that is mostly gone through in order. It takes no memory that is scarce.
    pub fn stream<T: Pod>(&self, len: usize, fill: T) -> Result<Paged<T>> {
        if self.holds(8 * len * size_of::<T>()) {
            self.array(len, fill)
        } else {
            self.spilled(len, fill, 0)
        }
    }

    fn spilled<T: Pod>(&self, len: usize, fill: T, cache_bytes: usize) -> Result<Paged<T>> {
        let (page_len, slots) = match hooks::step_size() {
            Some(size) => (size, 2),
            None => (PAGE_BYTES / size_of::<T>(), cache_bytes.max(STREAM_BYTES) / PAGE_BYTES),
        };
        let [page_bits, slot_bits] = [page_len, slots].map(usize::ilog2);
        let bytes = len.next_multiple_of(1 << page_bits) * size_of::<T>();
        let file = tempfile::tempfile_in(&self.0.folder)
            .and_then(|it| it.set_len(bytes as u64).map(|()| it));
        let slots = vec![(usize::MAX, false); 1 << slot_bits];
        let spill = Spill { file: file.map_err(|error| self.explain(error))?, page_bits, slots };
        let mut array =
            self.charge(bytemuck::zeroed_vec(1 << (page_bits + slot_bits)), Some(Box::new(spill)));
        if !is_zero(&fill) {
            (0..len).for_each(|at| array.set(at, fill));
        }
        Ok(array)
    }

    fn charge<T>(&self, values: Vec<T>, spill: Option<Box<Spill>>) -> Paged<T> {
        self.0.left.set(self.left() - charge_of(&values).min(self.left()));
        Paged { values, spill, allowance: self.clone() }
    }

    fn explain(&self, source: io::Error) -> Error {
        Error::Spill { folder: self.0.folder.clone(), source }
    }
}

/// The least caches are the worker's own, as its other small buffers are.
fn charge_of<T>(values: &[T]) -> usize {
    if size_of_val(values) > STREAM_BYTES { size_of_val(values) } else { 0 }
}

fn is_zero(value: &impl Pod) -> bool {
    bytemuck::bytes_of(value).iter().all(|&byte| byte == 0)
}

impl<T: Pod> Paged<T> {
    /// Its values, if it is in memory.
    pub fn resident(&mut self) -> Option<&mut [T]> {
        self.spill.is_none().then_some(&mut self.values[..])
    }

    pub fn is_resident(&self) -> bool {
        self.spill.is_none()
    }

    #[inline(always)]
    pub fn get(&mut self, at: usize) -> T {
        let place = self.place(at, false);
        self.values[place]
    }

    #[inline(always)]
    pub fn set(&mut self, at: usize, value: T) {
        *self.at(at) = value;
    }

    #[inline(always)]
    pub fn at(&mut self, at: usize) -> &mut T {
        let place = self.place(at, true);
        &mut self.values[place]
    }

    /// Visits the values at some `places`, a stretch at a time.
    #[inline(always)]
    pub fn for_each(
        &mut self,
        mut places: Range<usize>,
        mut visit: impl FnMut(&[T]) -> Result<()>,
    ) -> Result<()> {
        while !places.is_empty() {
            let page_end =
                self.spill.as_ref().map(|it| (places.start | ((1 << it.page_bits) - 1)) + 1);
            let len = page_end.map_or(places.end, |end| end.min(places.end)) - places.start;
            let first = self.place(places.start, false);
            visit(&self.values[first..first + len])?;
            places.start += len;
        }
        Ok(())
    }

    /// Sets the values from `first` on to what `convert` makes of some others.
    #[inline(always)]
    pub fn set_all<U: Copy>(&mut self, first: usize, others: &[U], convert: impl Fn(U) -> T) {
        match self.resident() {
            Some(values) => values[first..][..others.len()]
                .iter_mut()
                .zip(others)
                .for_each(|(to, &from)| *to = convert(from)),
            None => (first..).zip(others).for_each(|(at, &from)| self.set(at, convert(from))),
        }
    }

    #[inline(always)]
    fn place(&mut self, at: usize, changes: bool) -> usize {
        let Some(spill) = &mut self.spill else { return at };
        let page = at >> spill.page_bits;
        let slot = page & (spill.slots.len() - 1);
        if spill.slots[slot].0 != page {
            let cached = &mut self.values[slot << spill.page_bits..][..1 << spill.page_bits];
            spill.swap(slot, page, bytemuck::cast_slice_mut(cached), &self.allowance);
        }
        spill.slots[slot].1 |= changes;
        at & (self.values.len() - 1)
    }
}

impl Spill {
    #[cold]
    fn swap(&mut self, slot: usize, page: usize, cached: &mut [u8], allowance: &Allowance) {
        let (old, has_changed) = std::mem::replace(&mut self.slots[slot], (page, false));
        let len = cached.len() as u64;
        let saved =
            if has_changed { self.file.write_all_at(cached, old as u64 * len) } else { Ok(()) };
        if let Err(error) = saved.and_then(|()| self.file.read_exact_at(cached, page as u64 * len))
        {
            (allowance.0.fail)(allowance.explain(error));
        }
    }
}

impl<T> Drop for Paged<T> {
    fn drop(&mut self) {
        self.allowance.0.left.update(|left| left + charge_of(&self.values));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ops::random::{below, bits};

    #[test]
    fn an_array_that_has_spilled_holds_what_a_vector_does() {
        let allowance = Allowance::new(1 << 20, std::env::temp_dir(), |error| panic!("{error}"));
        let mut model = vec![7u64; 300_001];
        let mut array = allowance.array(model.len(), 7).unwrap();
        assert!(!array.is_resident() && allowance.left() < 1 << 20);
        for turn in 0..5000 {
            let at = below(bits(turn, 0), model.len() as u64) as usize;
            model[at] += turn;
            *array.at(at) += turn;
        }
        let mut read = Vec::new();
        let keep = |values: &[u64]| {
            read.extend_from_slice(values);
            Ok(())
        };
        array.for_each(3..model.len(), keep).unwrap();
        assert_eq!(read, model[3..]);
        drop(array);
        assert_eq!(allowance.left(), 1 << 20);
    }
}
