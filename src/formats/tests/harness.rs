//! Reads a whole input as the workers of a job would, into plain values that can be compared.

use crate::Result;
use crate::formats::{Position, Reading, Rejected, Share, Sources, Totals};
use crate::graph::{Batch, Ids, MAX_ID_BYTES};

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
    let (mut all, mut tallies, mut next) = (Contents::default(), Vec::new(), Position::default());
    for index in 0..count {
        let share = Share { index, count, start: None, batch_rows };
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
        if batch.nodes_only {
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
        self.rows += batch.num_rows;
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
