//! Rows of fixed width, and a cursor over them. A row is some 64-bit words, of which the first is
//! its key.

use std::marker::PhantomData;

use bytemuck::Pod;

use super::Runtime;
use super::sort::Cursor;
use crate::Result;
use crate::memory::{Spool, SpoolWriter, Wide};

/// A row: an array or a struct of words, or a [`Wide`] one.
pub trait Keyed {
    fn of(words: &[u64]) -> &Self;

    fn key(&self) -> u64;
}

impl<T: Pod> Keyed for T {
    #[inline]
    fn of(words: &[u64]) -> &T {
        bytemuck::from_bytes(bytemuck::cast_slice(words))
    }

    #[inline]
    fn key(&self) -> u64 {
        bytemuck::pod_read_unaligned(&bytemuck::bytes_of(self)[..8])
    }
}

impl Keyed for Wide {
    #[inline]
    fn of(words: &[u64]) -> &Wide {
        words
    }

    #[inline]
    fn key(&self) -> u64 {
        self[0]
    }
}

/// A row is a whole number of words, of which the first is its key.
pub(super) const fn words_in<T>() -> usize {
    const { assert!(size_of::<T>() > 0 && size_of::<T>().is_multiple_of(8)) };
    size_of::<T>() / 8
}

impl<'a> Runtime<'a> {
    /// `rows` as they are.
    pub fn rows<T: Pod>(&self, rows: Spool<T>) -> Rows<'a, T> {
        Rows::new(Cursor::new(self, rows.cast(), words_in::<T>()))
    }

    /// The same for rows of `width` words.
    pub fn wide_rows(&self, rows: Spool<Wide>, width: usize) -> Rows<'a, Wide> {
        Rows::new(Cursor::new(self, rows.cast(), width))
    }
}

/// A cursor over rows of type `T`.
pub struct Rows<'a, T: ?Sized>(Cursor<'a>, PhantomData<T>);

impl<'a, T: Keyed + ?Sized> Rows<'a, T> {
    pub(super) fn new(cursor: Cursor<'a>) -> Self {
        Rows(cursor, PhantomData)
    }

    /// Takes the next row.
    #[inline]
    pub fn next(&mut self) -> Result<Option<&T>> {
        self.next_if(|_| true)
    }

    /// Takes the next row if its key passes the test.
    #[inline]
    pub fn next_if(&mut self, test: impl FnOnce(u64) -> bool) -> Result<Option<&T>> {
        Ok(self.0.row(true, test)?.map(T::of))
    }

    /// Shows the next row.
    #[inline]
    pub fn peek(&mut self) -> Result<Option<&T>> {
        Ok(self.0.row(false, |_| true)?.map(T::of))
    }

    /// Passes over the rows before `key`, and shows the first that has it.
    #[inline]
    pub fn seek(&mut self, key: u64) -> Result<Option<&T>> {
        while self.next_if(|earlier| earlier < key)?.is_some() {}
        Ok(self.0.row(false, |next| next == key)?.map(T::of))
    }

    /// The number of words in a row.
    pub fn width(&self) -> usize {
        self.0.width
    }
}

impl<T: Pod> Rows<'_, T> {
    /// Sets `rows` to the next `count`, or to all that are left. Says whether there were any.
    pub fn take(&mut self, count: usize, rows: &mut Vec<T>) -> Result<bool> {
        self.take_while(count, rows, |_| true)
    }

    /// The same, up to the first row that fails the test.
    pub fn take_while(
        &mut self,
        count: usize,
        rows: &mut Vec<T>,
        test: impl Fn(&T) -> bool,
    ) -> Result<bool> {
        rows.clear();
        while rows.len() < count && self.peek()?.is_some_and(&test) {
            rows.extend(self.next()?);
        }
        Ok(!rows.is_empty())
    }

    /// What `convert` makes of each row that is left.
    pub fn map<U: Pod>(mut self, mut convert: impl FnMut(T) -> U) -> Result<Spool<U>> {
        let mut out = SpoolWriter::new(&self.0.scratch);
        while let Some(&row) = self.next()? {
            out.push(convert(row))?;
        }
        out.finish()
    }

    /// All the rows that are left, to be gone through more than once.
    pub fn into_spool(self) -> Result<Spool<T>> {
        self.map(|row| row)
    }
}

/// The shape of a row that `push_keyed` makes: its key, and then bytes, padded to whole words.
pub struct WideRow;

impl WideRow {
    /// How many words a key and so many bytes take.
    pub fn width(bytes: usize) -> usize {
        1 + bytes.div_ceil(8)
    }

    /// What follows its key.
    #[inline]
    pub fn bytes(row: &Wide) -> &[u8] {
        bytemuck::cast_slice(&row[1..])
    }
}
