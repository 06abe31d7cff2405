//! Writes consecutive rows of features into the arrays of the parts that they belong to.

use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;

use super::held::Held;
use crate::Result;
use crate::graph::{Dtype, owner};
use crate::memory::SpoolWriter;
use crate::ops::copy_short;
use crate::store::{FileWriter, Files, HEADER_BYTES, StoredFeature, npy_header, part_folder};
use crate::worker::Worker;

/// How many bytes of rows gather before each array gets its share of them.
const BUFFER_BYTES: usize = 256 << 10;

/// One array, and how its value comes out of a row.
#[derive(Clone)]
pub struct FeatureArray {
    pub feature: StoredFeature,
    pub bytes: Range<usize>,
    /// For a label: what is stored for each key. Any other key is stored as -1, or as 0 in a mask.
    pub by_label: Option<HashMap<u64, i64>>,
    /// Whether it is written to the parts, and whether its values are [held](Held) for later.
    pub is_stored: bool,
    pub is_held: bool,
}

/// What a writer has made.
pub struct Made {
    pub stored: Vec<StoredFeature>,
    pub held: Vec<Held>,
    pub bytes: u64,
}

/// Takes one worker's consecutive rows.
pub struct FeatureWriter<'a> {
    files: Files,
    folder: &'a Path,
    /// The first row of each part, and the number of rows.
    part_starts: &'a [u64],
    outputs: Vec<FeatureArray>,
    held: Vec<(FeatureArray, SpoolWriter<u8>)>,
    width: usize,
    /// The rows not yet written, where they end, and the place of the first.
    rows: Vec<u8>,
    filled: usize,
    first: u64,
    /// Each output's stretch that ends there. A new one for each buffer would waste most of a page.
    open: Vec<FileWriter>,
    written: u64,
}

impl<'a> FeatureWriter<'a> {
    /// For rows of `width` bytes, from the one at the place `first` on.
    pub fn new(
        files: &Files,
        folder: &'a Path,
        part_starts: &'a [u64],
        outputs: Vec<FeatureArray>,
        width: usize,
        first: u64,
    ) -> Self {
        let held =
            outputs.iter().filter(|it| it.is_held).map(|it| (it.clone(), files.spool())).collect();
        FeatureWriter {
            held,
            files: files.clone(),
            folder,
            part_starts,
            outputs: outputs.into_iter().filter(|it| it.is_stored).collect(),
            width,
            rows: Vec::new(),
            filled: 0,
            first,
            open: Vec::new(),
            written: 0,
        }
    }

    /// Goes on from the row at the place `first`.
    pub fn seek(&mut self, first: u64) -> Result<()> {
        self.flush()?;
        if std::mem::replace(&mut self.first, first) == first { Ok(()) } else { self.close() }
    }

    /// Takes the next row, and ignores any bytes beyond the width.
    #[inline]
    pub fn push(&mut self, row: &[u8]) -> Result<()> {
        let end = self.filled + self.width;
        if self.rows.len() < end {
            self.rows.resize(2 * end, 0);
        }
        copy_short(&mut self.rows[self.filled..end], &row[..self.width]);
        self.filled = end;
        if end >= BUFFER_BYTES { self.flush() } else { Ok(()) }
    }

    /// Takes any number of whole `rows`.
    pub fn extend(&mut self, rows: &[u8]) -> Result<()> {
        self.flush()?;
        self.write(rows)
    }

    /// Also writes this worker's share of the arrays without rows.
    pub fn finish<P>(mut self, worker: &Worker<P>) -> Result<Made> {
        self.flush()?;
        self.close()?;
        let sizes = self.part_starts.windows(2).map(|part| part[1] - part[0]).enumerate();
        let turns = sizes.skip(worker.runtime.index).step_by(worker.runtime.count);
        for (part, _) in turns.filter(|&(_, rows)| rows == 0) {
            self.outputs.iter().try_for_each(|output| self.write_header(part, &output.feature))?;
        }
        let held = self.held.into_iter().map(|(array, mut values)| {
            Ok(Held { feature: array.feature, values: values.finish()? })
        });
        let stored = self.outputs.into_iter().map(|output| output.feature).collect();
        Ok(Made { stored, held: held.collect::<Result<_>>()?, bytes: self.written })
    }

    fn write_header(&self, part: usize, feature: &StoredFeature) -> Result<()> {
        let rows = self.part_starts[part + 1] - self.part_starts[part];
        let path = part_folder(self.folder, part).join(&feature.file);
        let header = npy_header(feature.dtype, &feature.shape_with(rows));
        self.files.write_header(path, &header, rows * feature.row_bytes() as u64)
    }

    fn flush(&mut self) -> Result<()> {
        let (buffer, filled) = (std::mem::take(&mut self.rows), std::mem::take(&mut self.filled));
        self.write(&buffer[..filled])?;
        self.rows = buffer;
        Ok(())
    }

    fn write(&mut self, mut rows: &[u8]) -> Result<()> {
        let starts = self.part_starts;
        let mut gathered = Vec::new();
        for (array, values) in &mut self.held {
            values.extend(array.gather(rows, self.width, &mut gathered))?;
        }
        while !rows.is_empty() {
            let part = owner(starts, self.first);
            let count = ((rows.len() / self.width) as u64).min(starts[part + 1] - self.first);
            let (in_part, rest) = rows.split_at(count as usize * self.width);
            if self.open.is_empty() {
                self.open = self.open_part(part)?;
            }
            for (output, file) in self.outputs.iter().zip(&mut self.open) {
                file.write(output.gather(in_part, self.width, &mut gathered))?;
            }
            (self.first, rows) = (self.first + count, rest);
            if self.first == starts[part + 1] {
                self.close()?;
            }
        }
        Ok(())
    }

    fn open_part(&self, part: usize) -> Result<Vec<FileWriter>> {
        let before = self.first - self.part_starts[part];
        let open = |FeatureArray { feature, .. }: &FeatureArray| {
            if before == 0 {
                self.write_header(part, feature)?;
            }
            let path = part_folder(self.folder, part).join(&feature.file);
            Ok(self.files.at(path, HEADER_BYTES as u64 + before * feature.row_bytes() as u64))
        };
        self.outputs.iter().map(open).collect()
    }

    fn close(&mut self) -> Result<()> {
        for file in self.open.drain(..) {
            self.written += file.finish()?;
        }
        Ok(())
    }
}

impl FeatureArray {
    /// An array whose value is at this `offset` in a row, as it is stored.
    pub fn at(feature: StoredFeature, offset: usize) -> FeatureArray {
        FeatureArray {
            bytes: offset..offset + feature.row_bytes(),
            feature,
            by_label: None,
            is_stored: true,
            is_held: false,
        }
    }

    /// Its values in some `rows` of this `width`, end to end.
    fn gather<'a>(&self, rows: &'a [u8], width: usize, values: &'a mut Vec<u8>) -> &'a [u8] {
        fn copy<'a, const N: usize>(
            each: impl ExactSizeIterator<Item = &'a [u8]>,
            values: &mut Vec<u8>,
        ) {
            values.resize(each.len() * N, 0);
            values
                .as_chunks_mut::<N>()
                .0
                .iter_mut()
                .zip(each)
                .for_each(|(to, from)| to.copy_from_slice(&from[..N]));
        }
        let each = rows.chunks_exact(width).map(|row| &row[self.bytes.clone()]);
        values.clear();
        match (&self.by_label, self.bytes.len()) {
            (None, all) if all == width => return rows,
            (None, 1) => copy::<1>(each, values),
            (None, 4) => copy::<4>(each, values),
            (None, 8) => copy::<8>(each, values),
            (None, _) => each.for_each(|value| values.extend_from_slice(value)),
            (Some(by_label), _) => {
                for &key in each.flat_map(|keys| keys.as_chunks().0) {
                    let stored = Some(u64::from_le_bytes(key))
                        .filter(|&key| key != 0)
                        .and_then(|key| by_label.get(&key));
                    match self.feature.dtype {
                        Dtype::U8 => values.push(stored.is_some().into()),
                        _ => values.extend(stored.unwrap_or(&-1).to_le_bytes()),
                    }
                }
            }
        }
        values
    }
}
