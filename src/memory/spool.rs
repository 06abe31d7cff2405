//! Values of one type, as many as the disk holds, which are written once and read in order.

use std::marker::PhantomData;
use std::sync::Arc;

use bytemuck::Pod;

use super::pages::Shelf;
use super::{Filler, Page, Pages, Scratch};
use crate::Result;

/// Values of type `T` in order. Reading consumes them and frees their space; a clone shares them.
pub struct Spool<T: ?Sized> {
    pub pages: Pages,
    values: PhantomData<T>,
}

impl<T: ?Sized> From<Pages> for Spool<T> {
    fn from(pages: Pages) -> Self {
        Spool { pages, values: PhantomData }
    }
}

impl<T: ?Sized> Default for Spool<T> {
    fn default() -> Self {
        Pages::default().into()
    }
}

impl<T: ?Sized> Clone for Spool<T> {
    fn clone(&self) -> Self {
        self.pages.clone().into()
    }
}

impl<T: ?Sized> Spool<T> {
    /// Puts `later` after its values.
    pub fn append(&mut self, later: Spool<T>) {
        self.pages.append(later.pages);
    }

    /// The same bytes as values of another type, none of which may lie across two pages.
    pub fn cast<U: ?Sized>(self) -> Spool<U> {
        self.pages.into()
    }

    pub fn bytes(&self) -> u64 {
        self.pages.bytes
    }
}

impl<T: Pod> Spool<T> {
    pub fn len(&self) -> u64 {
        self.bytes() / size_of::<T>() as u64
    }

    #[inline]
    pub fn for_each(self, mut visit: impl FnMut(T) -> Result<()>) -> Result<()> {
        self.for_each_page(|values| values.iter().try_for_each(|&value| visit(value)))
    }

    #[inline]
    pub fn for_each_page(self, mut visit: impl FnMut(&[T]) -> Result<()>) -> Result<()> {
        self.pages.for_each(|bytes| visit(bytemuck::cast_slice(bytes)))
    }

    /// What `convert` makes of each value, unless that is nothing.
    pub fn filter_map<U: Pod>(
        self,
        scratch: &Scratch,
        mut convert: impl FnMut(T) -> Option<U>,
    ) -> Result<Spool<U>> {
        let mut out = SpoolWriter::new(scratch);
        self.for_each(|value| convert(value).map_or(Ok(()), |value| out.push(value)))?;
        out.finish()
    }

    pub fn map<U: Pod>(
        self,
        scratch: &Scratch,
        mut convert: impl FnMut(T) -> U,
    ) -> Result<Spool<U>> {
        self.filter_map(scratch, |value| Some(convert(value)))
    }

    pub fn reader(self) -> SpoolReader<T> {
        SpoolReader { spool: self, page: None, at: 0 }
    }
}

/// Builds a [`Spool`].
pub struct SpoolWriter<T: ?Sized> {
    pub(super) filler: Filler,
    pub(super) shelf: Shelf,
    pub(super) scratch: Scratch,
    values: PhantomData<T>,
}

impl<T: ?Sized> SpoolWriter<T> {
    pub fn new(scratch: &Scratch) -> Self {
        let scratch = scratch.clone();
        SpoolWriter {
            filler: Filler::default(),
            shelf: Shelf::default(),
            scratch,
            values: PhantomData,
        }
    }

    /// Appends a page as it is.
    pub fn push_page(&mut self, page: Page) -> Result<()> {
        self.close_page()?;
        self.shelf.put(page, &self.scratch)
    }

    fn close_page(&mut self) -> Result<()> {
        self.filler.finish().map_or(Ok(()), |page| self.shelf.put(page, &self.scratch))
    }

    /// Returns all that was written, and starts anew.
    pub fn finish(&mut self) -> Result<Spool<T>> {
        self.close_page()?;
        Ok(std::mem::take(&mut self.shelf).pages.into())
    }
}

impl<T: Pod> SpoolWriter<T> {
    #[inline]
    pub fn push(&mut self, value: T) -> Result<()> {
        self.push_as(value)
    }

    /// Appends whole values as one of another type, faster than [`SpoolWriter::extend`] does.
    #[inline]
    pub fn push_as<U: Pod>(&mut self, value: U) -> Result<()> {
        self.filler.push(self.scratch.pool(), value, |page| self.shelf.put(page, &self.scratch))
    }

    #[inline]
    pub fn extend(&mut self, values: &[T]) -> Result<()> {
        self.filler.extend(self.scratch.pool(), values, |page| self.shelf.put(page, &self.scratch))
    }
}

/// A row of words, whose number is known only when the job runs. It may lie across pages.
pub type Wide = [u64];

impl SpoolWriter<Wide> {
    #[inline]
    pub fn push_row(&mut self, row: &Wide) -> Result<()> {
        self.filler.push_row(self.scratch.pool(), row, |page| self.shelf.put(page, &self.scratch))
    }

    #[inline]
    pub fn push_keyed(&mut self, key: u64, bytes: &[u8]) -> Result<()> {
        let pool = self.scratch.pool();
        self.filler.push_keyed(pool, key, bytes, |page| self.shelf.put(page, &self.scratch))
    }
}

/// Reads a spool in pieces of any length.
pub struct SpoolReader<T> {
    spool: Spool<T>,
    page: Option<Arc<Page>>,
    /// Bytes of `page` already read.
    at: usize,
}

impl<T: Pod> SpoolReader<T> {
    /// Sets `values` to the next `count`, or to all that are left. Says whether there were any.
    pub fn read(&mut self, count: usize, values: &mut Vec<T>) -> Result<bool> {
        values.clear();
        self.append_as(count, values).map(|()| !values.is_empty())
    }

    /// Appends them, as values of a type that the bytes hold whole.
    pub fn append_as<U: Pod>(&mut self, count: usize, values: &mut Vec<U>) -> Result<()> {
        let count = values.len().saturating_add(count);
        while values.len() < count {
            if self.page.as_ref().is_none_or(|page| self.at == page.bytes().len()) {
                self.page = self.spool.pages.pop()?;
                self.at = 0;
            }
            let Some(page) = &self.page else { break };
            let left: &[U] = bytemuck::cast_slice(&page.bytes()[self.at..]);
            let taken = &left[..left.len().min(count - values.len())];
            values.extend_from_slice(taken);
            self.at += size_of_val(taken);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_back_the_same_however_much_spills_and_reuses_the_file() {
        let values: Vec<u64> = (0..300_000).collect();
        for resident_pages in [0, 10, 1000] {
            let scratch = Scratch::for_tests(resident_pages);
            for _ in 0..3 {
                let mut writer = SpoolWriter::new(&scratch);
                values.chunks(777).try_for_each(|chunk| writer.extend(chunk)).unwrap();
                let spool = writer.finish().unwrap();
                assert_eq!(spool.len(), 300_000);
                for spool in [spool.clone(), spool] {
                    let mut column = spool.reader();
                    let mut piece = Vec::<u64>::new();
                    for expected in values.chunks(9_001).chain([&[][..]]) {
                        column.read(9_001, &mut piece).unwrap();
                        assert_eq!(piece, expected);
                    }
                }
            }
            assert_eq!(scratch.bytes_spilled() > 0, resident_pages < 1000);
            assert!(scratch.peak_bytes() <= 3 << 20);
        }
    }
}
