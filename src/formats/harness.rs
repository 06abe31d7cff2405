//! For tests and fuzzing: reads a whole input as the workers of a job would, into plain values,
//! and checks what must hold of any input.

#![allow(missing_docs)]

use std::fs;
use std::path::Path;

use super::Room;
use crate::Result;
use crate::formats::{BadRows, Format, Input, Position, Reading, Rejected, Share, Sources, Totals};
use crate::graph::{Batch, Ids, MAX_ID_BYTES, WeightType};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Edge {
    pub row: u64,
    pub src: String,
    pub dst: String,
    pub weight: Option<u64>,
}

/// Everything that reading yields, none of which may depend on how it was shared out.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Contents {
    pub edges: Vec<Edge>,
    pub nodes: Vec<String>,
    pub rejected: Vec<Rejected>,
    pub totals: Totals,
    /// Some batch was of text.
    pub has_text: bool,
    rows: u64,
}

/// Reads `count` shares in turn, each again if it guessed its start wrongly. An error comes back
/// as its message.
pub fn read_all(sources: &Sources, count: usize, batch_rows: usize) -> Result<Contents, String> {
    let mut all = Contents::default();
    let mut tallies = Vec::new();
    let mut next = Position::default();
    for index in 0..count {
        // Every other share has no room, and takes its columns through a temporary file.
        let room = &Room::new(if index % 2 == 0 { usize::MAX } else { 0 }, std::env::temp_dir());
        let share = Share { index, count, start: None, batch_rows, room };
        let fresh = || Contents { rows: all.rows, ..Contents::default() };
        let mut part = fresh();
        let mut outcome = sources.read(share, &mut part);
        if outcome.start != next {
            assert!(!outcome.start_is_certain, "share {index} was certain of a wrong start");
            part = fresh();
            outcome = sources.read(Share { start: Some(next), ..share }, &mut part);
        }
        next = outcome.end.map_err(|error| error.to_string())?;
        tallies.push(outcome.tally);
        all.edges.append(&mut part.edges);
        all.nodes.append(&mut part.nodes);
        all.rejected.append(&mut part.rejected);
        all.has_text |= part.has_text;
        all.rows = part.rows;
    }
    all.totals = sources.conclude(&tallies).map_err(|error| error.to_string())?;

    let Totals { rows_read, rows_rejected, edges_mirrored, .. } = all.totals;
    assert_eq!(rows_read, all.rows);
    assert_eq!(rows_rejected, all.rejected.len() as u64);
    assert_eq!(rows_read - rows_rejected + edges_mirrored, all.edges.len() as u64);
    // Shares that hold only negative ids, or only huge ones, leave it to the job to make them text.
    let ids = || all.edges.iter().flat_map(|edge| [&edge.src, &edge.dst]).chain(&all.nodes);
    all.has_text |=
        ids().any(|id| id.parse::<i64>().is_err()) && ids().any(|id| id.starts_with('-'));
    Ok(all)
}

/// Reads a file that holds `bytes`, with the options that the bits of `options` pick. Whatever it
/// holds, every way of sharing it out must give the same result.
pub fn check_shares_agree(bytes: &[u8], options: u8) {
    check_format_agrees(bytes, None, options);
}

/// As [`check_shares_agree`], in a given `format`.
pub fn check_format_agrees(bytes: &[u8], format: Option<Format>, options: u8) {
    let file = tempfile::NamedTempFile::new().unwrap();
    let Ok(sources) = open(file.path(), bytes, format, options) else { return };
    let whole = read_all(&sources, 1, 4096);
    for (count, batch_rows) in [(2, 1), (7, 3)] {
        assert_eq!(read_all(&sources, count, batch_rows), whole, "in {count} shares");
    }
}

/// As [`check_shares_agree`], but compares the fast path for text with the general one, which
/// takes every block of a file whose lines end with CR alone.
pub fn check_paths_agree(text: &[u8], options: u8) {
    // A CRLF in quotes would lose a byte of its id.
    if text.contains(&b'"') && text.windows(2).any(|pair| pair == b"\r\n") {
        return;
    }
    let mut returns = Vec::new();
    for (at, &byte) in text.iter().enumerate() {
        if byte != b'\n' || !text[..at].ends_with(b"\r") {
            returns.push(if byte == b'\n' { b'\r' } else { byte });
        }
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    let read = |text, batch_rows| {
        let result =
            open(file.path(), text, None, options).and_then(|all| read_all(&all, 1, batch_rows));
        format!("{result:?}").replace("\\r", "\\n")
    };
    let careful = read(&returns, 4096);
    assert_eq!(read(text, 4096), careful);
    assert_eq!(read(text, 2), careful);
}

/// Reads a file that may be damaged anywhere. Shares decode different pages of it, so they may
/// fail differently, but none may panic.
#[cfg(fuzzing)]
pub fn check_survives(bytes: &[u8]) {
    let file = tempfile::NamedTempFile::new().unwrap();
    if let Ok(sources) = open(file.path(), bytes, None, 0) {
        let _rows_or_errors = [1, 3].map(|count| read_all(&sources, count, 64));
    }
}

/// Looks at a cell as the name of a column, and as a value of a feature.
#[cfg(fuzzing)]
pub fn check_cell_survives(cell: &[u8]) {
    super::features::Seen::default().see(cell, cell);
    let name = String::from_utf8_lossy(cell);
    let _meanings = (super::names::is_id(&name), super::names::find_usual(&[&name], "src"));
}

fn open(path: &Path, bytes: &[u8], format: Option<Format>, options: u8) -> Result<Sources, String> {
    fs::write(path, bytes).unwrap();
    let is_set = |bit: u8| options >> bit & 1 == 1;
    let input = Input {
        bad_rows: is_set(0).then_some(BadRows::Skip),
        format,
        ragged: is_set(1),
        weight: "3".parse().ok().filter(|_| is_set(2)),
        weight_type: is_set(3).then_some(WeightType::I64),
        decimal_comma: is_set(7) && !is_set(6),
        src: "2".parse().ok().filter(|_| is_set(4)),
        header: is_set(5).then_some(is_set(1)),
        encoding: "shift_jis".parse().ok().filter(|_| is_set(6) && is_set(7)),
        nodes: (is_set(6) && !is_set(7)).then(|| path.into()),
        ..Input::new([path])
    };
    Sources::open(&[input], super::Pipes::NONE).map_err(|error| error.to_string())
}

impl Reading for Contents {
    fn deliver(&mut self, batch: &mut Batch, _bytes: u64) -> Result<()> {
        let ids: Vec<String> = match &batch.ids {
            Ids::Signed(ids) => ids.iter().map(|id| id.cast_signed().to_string()).collect(),
            Ids::Unsigned(ids) => ids.iter().map(u64::to_string).collect(),
            Ids::Text { bytes, spans } => {
                self.has_text = true;
                assert!(spans.iter().all(|span| (1..=MAX_ID_BYTES).contains(&(span.len as usize))));
                assert!(
                    spans.iter().all(|span| (span.start + span.len + 32) as usize <= bytes.len())
                );
                spans.iter().map(|span| str::from_utf8(span.of(bytes)).unwrap().into()).collect()
            }
        };
        if batch.declares.is_some() {
            self.nodes.extend(ids);
            return Ok(());
        }
        let edges = ids.len() / 2;
        assert!(
            [0, edges].contains(&batch.weights.len()) && [0, edges].contains(&batch.rows.len())
        );
        for (index, [src, dst]) in ids.as_chunks().0.iter().cloned().enumerate() {
            let row = batch.rows.get(index).map_or(index as u64, |&row| row.into());
            assert!(row < batch.num_rows);
            let weight = batch.weights.get(index).copied();
            self.edges.push(Edge { row: self.rows + row, src, dst, weight });
        }
        self.rows += if batch.declares.is_none() { batch.num_rows } else { 0 };
        // A consumer may keep the batch, and leave any other in its place.
        if self.rows.is_multiple_of(3) {
            *batch = Batch { weights: vec![7], rows: vec![7], ..Batch::default() };
        }
        Ok(())
    }

    fn reject(&mut self, row: Rejected) -> Result<()> {
        self.rejected.push(row);
        Ok(())
    }
}
