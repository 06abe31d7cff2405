//! Adds up what the shares have counted, and says what is wrong or doubtful in the whole.

use std::collections::BTreeMap;

use super::{MAX_WARNINGS, Sources, TableFiles};
use crate::Result;
use crate::error::InputError;
use crate::formats::share::{RowCounts, Sighting, Tally, Totals};
use crate::formats::source::Source;

impl Sources {
    /// Checks what only the whole input shows, such as a Matrix Market file's entry count, and
    /// adds the shares' tallies up. They come in order.
    pub fn conclude(&self, tallies: &[Tally]) -> Result<Totals> {
        let mut shared_files = BTreeMap::new();
        for &(file, rows) in tallies.iter().flat_map(|tally| &tally.shared_files) {
            *shared_files.entry(file).or_default() += rows;
        }
        let mut warnings = Vec::new();
        for (file, rows) in shared_files {
            let source = &self.sources[file];
            source.check_rows(rows)?;
            warnings.extend(source.text().and_then(|text| text.doubt_counts(&source.file, rows)));
        }
        warnings.truncate(MAX_WARNINGS);

        let rows = (0..self.tables.len()).map(|table| self.count_rows(table, tallies));
        let rows = rows.collect::<Result<Vec<_>>>()?;
        let sum = |count: fn(&Tally) -> u64| tallies.iter().map(count).sum::<u64>();
        let texts = self.sources.iter().filter(|it| !it.is_reread()).filter_map(Source::text);
        let comments_on_top: u64 = texts.map(|text| text.preamble.comments).sum();
        let comment_lines = sum(|tally| tally.comment_lines) + comments_on_top;

        if let Some(key) = tallies.iter().find_map(|tally| tally.late_weight.as_ref()) {
            warnings.push(format!(
                "{}: the key {:?} is not in the first rows, so no weights are read",
                self.locate(key)?,
                key.text
            ));
        }
        if let Some(comment) = tallies.iter().find_map(|tally| tally.row_like_comment.as_ref()) {
            warnings.push(format!(
                "{}: the comment {:?} has the shape of a row; pass `--comment none` if it is one \
                 (lines left out as comments: {comment_lines})",
                self.locate(comment)?,
                comment.text
            ));
        }
        let first = self.sources.iter().find(|source| source.estimated_rows > 0);
        if first.is_some_and(|source| source.starts_with_integers)
            && let Some(id) = tallies.iter().find_map(|tally| tally.text_id.as_ref())
        {
            warnings.push(format!(
                "{}: the ids look like integers, but {:?} is not written as one, so all are read as \
                 text",
                self.locate(id)?,
                id.text
            ));
        }

        let all_bad = rows.iter().filter(|rows| rows.rejected + rows.filtered == rows.read);
        let all_bad = all_bad.filter_map(|rows| rows.first_rejected.as_ref());
        warnings.extend(
            all_bad.map(|first| format!("every row of a table is bad; the first is {first}")),
        );
        let of_edges = || rows.iter().zip(&self.tables).filter(|(rows, _)| rows.read > 0);
        for (_, table) in of_edges().filter(|(rows, _)| rows.filtered == rows.read) {
            let name = self.sources[table.files.start].file.name.display();
            warnings.push(format!("{name}: `where` holds of no row of its table"));
        }
        Ok(Totals {
            rows_filtered: of_edges().map(|(rows, _)| rows.filtered).sum(),
            filtered_by_table: rows.iter().map(|rows| rows.filtered).collect(),
            first_rejected: rows.iter().find_map(|rows| rows.first_rejected.clone()),
            rows_read: rows.iter().map(|rows| rows.read).sum(),
            rows_rejected: rows.iter().map(|rows| rows.rejected).sum(),
            edges_mirrored: sum(|tally| tally.edges_mirrored),
            comment_lines,
            warnings,
        })
    }

    /// Adds up a table's rows, and holds them to its limits.
    fn count_rows(&self, table: usize, tallies: &[Tally]) -> Result<RowCounts> {
        let TableFiles { files, max_bad_rows, min_rows, .. } = &self.tables[table];
        let shares = || tallies.iter().filter_map(|tally| tally.rows.get(&table));
        let read: u64 = shares().map(|share| share.read).sum();
        let filtered = shares().map(|share| share.filtered).sum();
        let rejected = shares().map(|share| share.rejected).sum();
        let first_rejected = shares().find_map(|share| share.first_rejected.clone());
        let rows = read.saturating_sub(filtered);
        if let Some(limit) = max_bad_rows.filter(|limit| !limit.allows(rejected, rows)) {
            let first = first_rejected.unwrap_or_default();
            return Err(
                InputError::TooManyBadRows { rejected, rows, limit: Some(limit), first }.into()
            );
        } else if rows - rejected < *min_rows {
            let path = self.sources[files.start].file.name.clone();
            return Err(
                InputError::TooFewRows { path, rows: rows - rejected, least: *min_rows }.into()
            );
        }
        Ok(RowCounts { read, filtered, rejected, first_rejected })
    }

    /// `file:line`.
    fn locate(&self, sighting: &Sighting) -> Result<String> {
        let source = &self.sources[sighting.origin.file];
        let line = source.lines_before(sighting.origin.offset)? + sighting.line;
        Ok(format!("{}:{line}", source.file.name.display()))
    }
}
