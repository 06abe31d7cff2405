//! Reads some columns of a file in batches of rows, within a reader's room.
//!
//! Each open column holds a page and a dictionary. Where those of a row group do not fit together,
//! its columns are decoded one after another into a temporary file, and the batches come from that.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use parquet::file::metadata::RowGroupMetaData;

use super::bounds::Sieve;
use super::column::Reader;
use super::cost::{Cost, appetite, costs};
use super::explain;
use super::footer::Footer;
use super::pages::{guarded, locate};
use super::schema::Leaf;
use crate::error::InputError;
use crate::formats::columnar::{Kind, Scan, Values, steps};
use crate::formats::listing::ListedFile;
use crate::formats::room::{Appetite, Measure, Room};
use crate::graph::Coded;
use crate::storage::Handle;
use crate::{Error, Result};

/// So many of the longest texts of a dictionary take half a megabyte.
const MAX_CODED_TEXTS: usize = (512 << 10) / Coded::MAX_TEXT_BYTES;

const COPIED_BYTES: usize = 256 << 10;

/// Some columns of a file.
pub struct Batches<'a> {
    file: &'a ListedFile,
    handle: Arc<Handle>,
    leaves: &'a [Leaf],
}

/// Where the batches of one row group come from.
enum Supply<'a> {
    Readers(Vec<Reader<'a>>),
    /// With where each column's next batch is.
    Stored(File, Vec<u64>),
}

impl<'a> Batches<'a> {
    pub fn open(file: &'a ListedFile, leaves: &'a [Leaf]) -> Result<Self, InputError> {
        Ok(Batches { file, handle: Arc::new(file.open()?), leaves })
    }

    /// What reading them takes. This also checks the whole footer.
    pub fn appetite(&self, measure: Measure) -> Result<Appetite, InputError> {
        let measure_all = || {
            let mut footer = Footer::open(&self.handle, self.file.size)?;
            let mut most = Appetite::default();
            while let Some(group) = footer.next_group()? {
                if group.num_rows() > 0 {
                    most = most.or(appetite(&costs(&self.handle, &group, self.leaves, measure)?));
                }
            }
            Ok(most)
        };
        measure_all().map_err(|error| explain(self.file, error))
    }

    /// Visits the batches of a `scan`, while `visit` says to go on. It passes over the row groups
    /// that a `sieve` stops.
    pub fn read(
        &self,
        scan: Scan,
        sieve: Option<Sieve>,
        mut visit: impl FnMut(Range<u64>, &mut [Values]) -> Result<bool>,
    ) -> Result<()> {
        let explain = |error| explain(self.file, error);
        let (mut columns, step) = scan.batches(self.leaves.iter().map(|leaf| leaf.meaning.kind()));
        let texts = columns.iter().filter(|column| column.kind == Kind::Text).count();
        let wide_step = scan.batch_rows.min(MAX_CODED_TEXTS / texts.max(1));
        let Scan { rows, room, coded_columns, .. } = scan;
        let sifted = sieve.iter().flat_map(|sieve| &sieve.leaves).map(|(_, leaf)| leaf.index);
        let footer = Footer::open(&self.handle, self.file.size).map_err(explain)?;
        let mut footer = footer.with_statistics(&Vec::from_iter(sifted));
        let mut end = 0;
        // With its first row, and those of its rows that are wanted.
        let mut next_group = || {
            while end < rows.end {
                let Some(group) = footer.next_group().map_err(explain)? else { break };
                let start = end;
                end += group.num_rows() as u64;
                let [first, last] = [rows.start, rows.end].map(|row| row.clamp(start, end));
                if first < last && sieve.as_ref().is_none_or(|sieve| sieve.may_pass(&group)) {
                    self.foresee(&group);
                    return Ok(Some((group, start, first..last)));
                }
            }
            Ok::<_, InputError>(None)
        };
        let mut coming = next_group()?;
        while let Some((group, start, Range { start: mut next, end: last })) = coming {
            coming = next_group()?;
            let wanted = next - start..last - start;
            let mut supply = self.supply(&group, wanted, step, &mut columns, room)?;
            while next < last {
                let wide = wide_step.min((last - next) as usize);
                let are_short = wide > step && supply.has_short_values(wide);
                let batch = next..last.min(next + if are_short { wide } else { step } as u64);
                next = batch.end;
                self.next_batch(&mut supply, batch.clone().count(), &mut columns, room)?;
                columns[coded_columns..].iter_mut().for_each(Values::decode);
                if !visit(batch, &mut columns)? {
                    return Ok(());
                }
            }
            columns.iter_mut().for_each(Values::clear);
        }
        Ok(())
    }

    /// Has a bucket begin to send its columns of a `group`.
    fn foresee(&self, group: &RowGroupMetaData) {
        if let Handle::Object(object) = &*self.handle {
            self.places(group).for_each(|range| object.foresee(range));
        }
    }

    /// Where its columns of a `group` are. Their readers report any damage.
    fn places(&self, group: &RowGroupMetaData) -> impl Iterator<Item = Range<u64>> {
        let chunks = self.leaves.iter().filter_map(|leaf| leaf.chunk(group).ok());
        chunks.filter_map(|chunk| locate(&self.handle, chunk).ok())
    }

    /// A file with its columns of a `group` in their places, for when those are read twice.
    fn on_disk(&self, group: &RowGroupMetaData, room: &Room) -> Result<Arc<Handle>> {
        if let Handle::File(_) = *self.handle {
            return Ok(Arc::clone(&self.handle));
        }
        let spill = |source| spill_error(room, source);
        let copy = tempfile::tempfile_in(&room.folder).map_err(spill)?;
        copy.set_len(self.file.size).map_err(spill)?;
        let mut buffer = vec![0; COPIED_BYTES];
        for range in self.places(group) {
            let column = self.handle.expecting(range.clone());
            for piece in steps(range, COPIED_BYTES) {
                room.check()?;
                let bytes = &mut buffer[..piece.clone().count()];
                column.read_exact_at(bytes, piece.start).map_err(|error| self.file.io(error))?;
                copy.write_all_at(bytes, piece.start).map_err(spill)?;
            }
        }
        Ok(Arc::new(Handle::File(copy)))
    }

    fn supply<'s>(
        &'s self,
        group: &'s RowGroupMetaData,
        rows: Range<u64>,
        step: usize,
        columns: &mut [Values],
        room: &Room,
    ) -> Result<Supply<'s>> {
        let explain = |error| explain(self.file, error);
        let measured =
            |handle, measure| costs(handle, group, self.leaves, measure).map_err(explain);
        let fit = |costs: &[Cost]| appetite(costs).with_codes <= room.bytes;
        let bound = measured(&self.handle, Measure::Bound)?;
        let handle =
            if fit(&bound) { Arc::clone(&self.handle) } else { self.on_disk(group, room)? };
        let costs = if fit(&bound) { bound } else { measured(&handle, Measure::Exact)? };
        let first = rows.start as usize;
        let open =
            |leaf, for_codes| guarded(|| Reader::open(&handle, group, leaf, first, for_codes));
        if appetite(&costs).wanted <= room.bytes {
            let readers = self.leaves.iter().map(|leaf| open(leaf, fit(&costs)));
            return Ok(Supply::Readers(readers.collect::<Result<_, _>>().map_err(explain)?));
        }

        let spill = |source| spill_error(room, source);
        let mut out = BufWriter::new(tempfile::tempfile_in(&room.folder).map_err(spill)?);
        let mut starts = Vec::new();
        let mut offset = 0;
        for ((leaf, cost), values) in self.leaves.iter().zip(costs).zip(columns) {
            starts.push(offset);
            let _turn = room.reserve(cost.peak());
            let mut reader = open(leaf, false).map_err(explain)?;
            for batch in steps(rows.clone(), step) {
                room.check()?;
                guarded(|| reader.read(batch.count(), values)).map_err(explain)?;
                offset += store(values, &mut out).map_err(spill)?;
            }
        }
        Ok(Supply::Stored(out.into_inner().map_err(|error| spill(error.into()))?, starts))
    }

    fn next_batch(
        &self,
        supply: &mut Supply,
        rows: usize,
        columns: &mut [Values],
        room: &Room,
    ) -> Result<()> {
        for (at, values) in columns.iter_mut().enumerate() {
            match supply {
                Supply::Readers(readers) => guarded(|| readers[at].read(rows, values))
                    .map_err(|error| explain(self.file, error))?,
                Supply::Stored(file, offsets) => load(file, &mut offsets[at], values)
                    .map_err(|source| spill_error(room, source))?,
            }
        }
        Ok(())
    }
}

impl Supply<'_> {
    fn has_short_values(&mut self, rows: usize) -> bool {
        let Supply::Readers(readers) = self else { return false };
        guarded(|| Ok(readers.iter_mut().all(|reader| reader.has_short_values(rows))))
            .unwrap_or(false)
    }
}

fn spill_error(room: &Room, source: io::Error) -> Error {
    Error::Spill { folder: room.folder.clone(), source }
}

/// Writes the sizes of its four lists, and then those. Returns the number of bytes.
fn store(values: &Values, out: &mut impl Write) -> io::Result<u64> {
    let Values { words, bytes, presence, repeats, .. } = values;
    let lists = [cast_slice(words), bytes, cast_slice(presence), cast_slice(repeats)];
    let sizes = lists.map(|list: &[u8]| list.len() as u64);
    out.write_all(cast_slice(&sizes))?;
    lists.iter().try_for_each(|list| out.write_all(list))?;
    Ok(size_of_val(&sizes) as u64 + sizes.iter().sum::<u64>())
}

fn load(file: &File, offset: &mut u64, values: &mut Values) -> io::Result<()> {
    fn read<T: Pod>(
        file: &File,
        offset: &mut u64,
        bytes: u64,
        list: &mut Vec<T>,
    ) -> io::Result<()> {
        list.resize(bytes as usize / size_of::<T>(), T::zeroed());
        file.read_exact_at(cast_slice_mut(list), *offset).map(|()| *offset += bytes)
    }

    let mut sizes = Vec::<u64>::new();
    read(file, offset, size_of::<[u64; 4]>() as u64, &mut sizes)?;
    read(file, offset, sizes[0], &mut values.words)?;
    read(file, offset, sizes[1], &mut values.bytes)?;
    read(file, offset, sizes[2], &mut values.presence)?;
    read(file, offset, sizes[3], &mut values.repeats)
}
