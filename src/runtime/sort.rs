//! Sorts rows by their keys within the budget: they are split by key until a piece fits in memory.
//!
//! Exchanges keep the order of the senders and sorting is stable, so rows with equal keys stay in
//! the order they were made in.

use std::ops::Range;

use bytemuck::Pod;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::rows::words_in;
use super::shuffle::splitters;
use super::{KeyRange, Keyed, Rows, Runtime};
use super::{Outbox, Shares};
use crate::Result;
use crate::cluster::CancelToken;
use crate::memory::{Scratch, Spool, SpoolReader, SpoolWriter, Wide};
use crate::ops::{KeyOrder, bit_width, prefetch};

/// More than this is split by key first, so that rows are gathered from the cache.
const PIECE_BYTES: usize = 4 << 20;

/// The most pieces that one split makes, as a power of two.
const MAX_SPLIT_BITS: u32 = 7;

/// How many bytes of rows are in memory at a time while they stream by.
const STREAM_BYTES: usize = 128 << 10;

/// How many rows ahead of its turn a row is fetched into the cache.
const AHEAD: usize = 16;

/// How many keys each worker gives to the sample that shares a sort out.
const SAMPLE_KEYS: u64 = 128;

impl<'a> Runtime<'a> {
    /// This worker's range of everyone's `rows`, sorted. Those with equal keys are on one worker.
    pub fn sort_across<T: Pod>(&mut self, rows: Spool<T>) -> Result<Rows<'a, T>> {
        self.share_out(rows, T::key).map(|ours| self.sort(ours))
    }

    /// This worker's range of everyone's `rows` by any `key`, unsorted.
    pub fn share_out<T: Pod, K: Ord + Clone + Serialize + DeserializeOwned>(
        &mut self,
        rows: Spool<T>,
        key: impl Fn(&T) -> K,
    ) -> Result<Spool<T>> {
        let stride = rows.len() / SAMPLE_KEYS + 1;
        let splitters = splitters(self.gather(&(stride, self.sample(&rows, stride, &key)?))?);
        let owner = |row: T| splitters.partition_point(|least| *least <= key(&row));
        self.route(|outbox| rows.for_each(|row| outbox.push(owner(row), row)))
    }

    /// What `pick` makes of every `stride`-th of the `values`.
    pub fn sample<T: Pod, K>(
        &self,
        values: &Spool<T>,
        stride: u64,
        pick: impl Fn(&T) -> K,
    ) -> Result<Vec<K>> {
        let stride = stride as usize;
        let mut skip = 0;
        let mut sample = Vec::new();
        values.clone().for_each_page(|values| {
            sample.extend(values.iter().skip(skip).step_by(stride).map(&pick));
            skip = (skip + stride - values.len() % stride) % stride;
            self.cancel.check()
        })?;
        Ok(sample)
    }

    /// `rows` in order of their keys. They take a quarter of the work share.
    pub fn sort<T: Pod>(&self, rows: Spool<T>) -> Rows<'a, T> {
        self.sort_pieces(vec![rows], words_in::<T>())
    }

    /// The same for rows of `width` words.
    pub fn sort_wide(&self, rows: Spool<Wide>, width: usize) -> Rows<'a, Wide> {
        self.sort_pieces(vec![rows], width)
    }

    /// The same for rows that are already in `pieces`, each with greater keys than the one before.
    pub fn sort_pieces<T: Keyed + ?Sized>(
        &self,
        pieces: Vec<Spool<T>>,
        width: usize,
    ) -> Rows<'a, T> {
        let budget = self.budget;
        Rows::new(Cursor {
            pending: pieces.into_iter().rev().map(Spool::cast).collect(),
            piece_rows: self.piece_rows(width),
            split_bits: (budget.open_pages / 4).max(2).ilog2().min(MAX_SPLIT_BITS),
            ..Cursor::new(self, Spool::default(), width)
        })
    }

    /// The most rows of `width` words that are sorted at once.
    fn piece_rows(&self, width: usize) -> usize {
        ((self.budget.work_bytes / 4).min(PIECE_BYTES) / (8 * width + 32)).max(1)
    }

    /// Runs `send`, which is told the lane for each key, and returns what came here in
    /// [pieces](Runtime::sort_pieces). Where there are about `rows_each` of `width` words for each of
    /// the `owners`' numbers, those need no further splitting.
    pub fn route_in_pieces<T: ?Sized>(
        &mut self,
        owners: &Shares,
        (rows_each, width): (u64, usize),
        send: impl FnOnce(&mut Outbox<T>, &Lanes) -> Result<()>,
    ) -> Result<Vec<Spool<T>>> {
        let own = (
            (self.piece_rows(width) as u64 / rows_each.max(1)).max(1),
            (self.budget.open_pages / 2 / self.count).max(1) as u64,
        );
        let (piece_rows, most) = self.fold(own, |a, b| (a.0.min(b.0), a.1.min(b.1)))?;
        let largest = (0..self.count)
            .map(|worker| owners.of(worker))
            .map(|it| it.end - it.start)
            .max()
            .unwrap_or(0);
        let shift = piece_rows.ilog2().max(bit_width(largest / most));
        let lanes = Lanes { owners, each: (largest >> shift) as usize + 1, shift };
        let routes = Vec::from_iter((0..self.count * lanes.each).map(|lane| lane / lanes.each));
        let mut pieces = vec![Spool::default(); lanes.each];
        for ((lane, _), rows) in self.route_lanes(&routes, |outbox| send(outbox, &lanes))? {
            pieces[lane % lanes.each].append(rows);
        }
        Ok(pieces)
    }

    /// Deals `rows` of `width` words out to so many `piles`, each of which keeps their order. It
    /// goes by groups of piles if there are more of those than pages may be open.
    pub fn deal(
        &self,
        rows: Spool<Wide>,
        width: usize,
        piles: Range<usize>,
        pile_of: &impl Fn(&Wide) -> usize,
    ) -> Result<Vec<Spool<Wide>>> {
        if piles.len() <= 1 {
            return Ok(vec![rows; piles.len()]);
        }
        let size = piles.len().div_ceil((self.budget.open_pages / 4).max(2));
        let firsts = piles.clone().step_by(size);
        let group_of = |row: &Wide| (pile_of(row) - piles.start) / size;
        let groups =
            Cursor::new(self, Spool::default(), width).deal(rows, firsts.len(), group_of)?;
        let mut dealt = Vec::new();
        for (first, rows) in firsts.zip(groups) {
            dealt.extend(self.deal(rows, width, first..piles.end.min(first + size), pile_of)?);
        }
        Ok(dealt)
    }
}

/// So many lanes to `each` worker, for equal stretches of its keys.
pub struct Lanes<'a> {
    owners: &'a Shares,
    each: usize,
    shift: u32,
}

impl Lanes<'_> {
    #[inline]
    pub fn of(&self, key: u64) -> usize {
        let owner = self.owners.owner(key);
        owner * self.each + ((key - self.owners.of(owner).start) >> self.shift) as usize
    }
}

/// Holds some rows in order at a time.
pub(super) struct Cursor<'a> {
    pub width: usize,
    /// Rows that need no sorting, which come first.
    stream: SpoolReader<u64>,
    /// Unsorted pieces of the rest, each with a range of the keys, the greatest first.
    pending: Vec<Spool<Wide>>,
    piece_rows: usize,
    split_bits: u32,
    /// The rows in memory, their indices in order, and how many have been taken.
    words: Vec<u64>,
    order: KeyOrder,
    at: usize,
    pub scratch: Scratch,
    cancel: &'a CancelToken,
}

impl<'a> Cursor<'a> {
    /// Over `rows` as they are.
    pub fn new(runtime: &Runtime<'a>, rows: Spool<u64>, width: usize) -> Self {
        Cursor {
            width,
            stream: rows.reader(),
            pending: Vec::new(),
            piece_rows: 0,
            split_bits: 0,
            words: Vec::new(),
            order: KeyOrder::default(),
            at: 0,
            scratch: runtime.scratch.clone(),
            cancel: runtime.cancel,
        }
    }

    /// The next row, if its key passes the test. It is taken only to `advance`.
    #[inline]
    pub fn row(&mut self, advance: bool, test: impl FnOnce(u64) -> bool) -> Result<Option<&Wide>> {
        if self.at == self.order.len() {
            self.refill()?;
        }
        if let Some(later) = self.order.get(self.at + AHEAD).filter(|_| advance) {
            prefetch(self.words.as_ptr().wrapping_add(later * self.width).cast());
        }
        let row =
            self.order.get(self.at).map(|index| &self.words[index * self.width..][..self.width]);
        let row = row.filter(|row| test(row[0]));
        self.at += usize::from(advance && row.is_some());
        Ok(row)
    }

    fn refill(&mut self) -> Result<()> {
        let mut needs_sorting = false;
        loop {
            self.cancel.check()?;
            self.stream.read(self.stream_words(), &mut self.words)?;
            let Some(piece) = self.pending.pop_if(|_| self.words.is_empty()) else { break };
            let words = piece.bytes() as usize / 8;
            if words > self.piece_rows * self.width {
                self.split(piece)?;
            } else if words > 0 {
                piece.cast().reader().read(words, &mut self.words)?;
                needs_sorting = true;
                break;
            }
        }
        self.at = 0;
        let (words, width) = (&self.words, self.width);
        match needs_sorting {
            true => self.order.sort(words.len() / width, |index| words[index * width]),
            false => self.order.keep(words.len() / width),
        }
        Ok(())
    }

    /// Splits a piece into equal ranges of its keys; or streams it, if they are all the same.
    fn split(&mut self, piece: Spool<Wide>) -> Result<()> {
        let width = self.width;
        let mut range = KeyRange::EMPTY;
        self.scan(piece.clone(), |words| {
            range = range.with(words.iter().step_by(width));
            Ok(())
        })?;
        if range.bits() == 0 {
            self.stream = piece.cast().reader();
            return Ok(());
        }
        let wanted = 4 * piece.bytes() / (8 * self.piece_rows * width) as u64;
        let bits = (wanted.ilog2() + 1).min(self.split_bits);
        let piece_of = range.splitter(bits);
        let pieces = self.deal(piece, 1 << bits, |row| piece_of(row[0]))?;
        self.pending.extend(pieces.into_iter().rev());
        Ok(())
    }

    fn deal(
        &mut self,
        rows: Spool<Wide>,
        piles: usize,
        pile_of: impl Fn(&Wide) -> usize,
    ) -> Result<Vec<Spool<Wide>>> {
        let width = self.width;
        let mut piles: Vec<_> = (0..piles).map(|_| SpoolWriter::new(&self.scratch)).collect();
        self.scan(rows, |words| {
            words.chunks_exact(width).try_for_each(|row| piles[pile_of(row)].push_row(row))
        })?;
        piles.iter_mut().map(SpoolWriter::finish).collect()
    }

    /// Shows `visit` a spool, some whole rows at a time.
    fn scan(
        &mut self,
        rows: Spool<Wide>,
        mut visit: impl FnMut(&[u64]) -> Result<()>,
    ) -> Result<()> {
        let mut words = rows.cast().reader();
        while words.read(self.stream_words(), &mut self.words)? {
            self.cancel.check()?;
            visit(&self.words)?;
        }
        Ok(())
    }

    fn stream_words(&self) -> usize {
        (STREAM_BYTES / 8).next_multiple_of(self.width)
    }
}
