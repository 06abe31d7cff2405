//! Cuts the input into shares, and reads one.

use super::Sources;
use crate::Result;
use crate::formats::builder::Builder;
use crate::formats::share::{Outcome, Position, Reading, Share, Tally};
use crate::formats::sink::{Rules, Sink};
use crate::graph::WeightType;

impl Sources {
    /// Reads one share of the input. The shares are consecutive, cover the input in order, and are
    /// about equally large. Declared nodes come after the edges of their file, or of all files.
    ///
    /// A share that begins inside a text file guesses that its first newline is not inside quotes.
    /// The guess is right if the outcome's `start` equals the previous share's `end`. Otherwise the
    /// caller drops all it was given, and reads the share again with that `end` as `share.start`.
    pub fn read(&self, share: Share, reading: &mut dyn Reading) -> Outcome {
        let mut tally = Tally::default();
        let cut = self.cut(share.index, share.count);
        match share.start.map_or_else(|| self.find_row(cut), |start| Ok((start, true))) {
            Ok((start, start_is_certain)) => {
                let end = self.read_from(start, share, reading, &mut tally);
                Outcome { start, start_is_certain, end, tally }
            }
            Err(error) => Outcome { start: cut, start_is_certain: true, end: Err(error), tally },
        }
    }

    /// The place `index / count` of the way through the stored bytes. A share holds the rows that
    /// start between two such cuts.
    fn cut(&self, index: usize, count: usize) -> Position {
        if index == 0 {
            return Position::default();
        }
        let mut rest = u128::from(self.total_bytes()) * index as u128 / count as u128;
        for (file, source) in self.sources.iter().enumerate() {
            let size = u128::from(source.file.size);
            if rest < size {
                return match source.extent() {
                    Some(end) => Position { file, offset: (rest * u128::from(end) / size) as u64 },
                    None => Position::start_of(file + usize::from(2 * rest >= size)),
                };
            }
            rest -= size;
        }
        Position::start_of(self.sources.len())
    }

    fn find_row(&self, cut: Position) -> Result<(Position, bool)> {
        let Some(source) = self.sources.get(cut.file) else { return Ok((cut, true)) };
        let (offset, is_certain) = source.find_row(cut.offset)?;
        Ok((position(cut.file, offset), is_certain))
    }

    fn read_from(
        &self,
        mut origin: Position,
        share: Share,
        reading: &mut dyn Reading,
        tally: &mut Tally,
    ) -> Result<Position> {
        let end = self.cut(share.index + 1, share.count);
        let mut builder = Builder::default();
        while origin < end {
            let table = self.tables.partition_point(|table| table.files.start <= origin.file) - 1;
            let rules = Rules {
                weight_type: self.weight_type.unwrap_or(WeightType::F64),
                table,
                bad_rows: self.tables[table].bad_rows,
                batch_rows: share.batch_rows.max(1),
            };
            let source = &self.sources[origin.file];
            let mut sink = Sink {
                source,
                origin,
                rules,
                room: share.room,
                builder: &mut builder,
                tally,
                reading,
                lines_before: None,
                unreported_bytes: 0,
                filtered: 0,
            };
            let limit = if origin.file == end.file { end.offset } else { u64::MAX };
            let rows_before = sink.counts().read;
            let next = source.read(limit, &mut sink)?;
            let rows = sink.counts().read - rows_before;
            let may_have_counts = source.text().is_some_and(|text| text.counted_rows.is_some());
            if origin.offset == 0 && next.is_none() && !may_have_counts {
                source.check_rows(rows)?;
            } else {
                sink.tally.shared_files.push((origin.file, rows));
            }
            if next.is_none() {
                for (end, nodes) in source.declared_nodes.iter().cloned().enumerate() {
                    sink.declare_nodes(end, nodes)?;
                }
            }
            origin = position(origin.file, next);
        }
        Ok(origin)
    }
}

/// The row at `offset` in a file, or else the start of the next file.
fn position(file: usize, offset: Option<u64>) -> Position {
    offset.map_or(Position::start_of(file + 1), |offset| Position { file, offset })
}
