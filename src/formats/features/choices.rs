//! Fills in a feature that says which of some conditions holds of each row.

use super::Encoder;
use crate::error::RowProblem;
use crate::formats::cell::Cell;
use crate::formats::columnar::Values;
use crate::formats::filter::{Filter, Verdict};

/// One condition of a [`Duty::Choice`](super::Duty::Choice), in one file. A table has one such feature.
#[derive(Debug)]
pub struct Choice {
    pub feature: usize,
    pub number: u8,
    pub filter: Filter,
}

/// For the chunk's only row, which has each column's `cell`.
pub fn choose<'a>(
    choices: &[Choice],
    cell: impl Fn(usize) -> Cell<'a>,
    encoder: &mut Encoder,
) -> Result<(), RowProblem> {
    let Some(first) = choices.first() else { return Ok(()) };
    let chosen = &mut encoder.bytes_of(0, first.feature)[0];
    *chosen = 0;
    for choice in choices {
        if choice.filter.holds(&cell)? && std::mem::replace(chosen, choice.number) != 0 {
            return Err(overlap());
        }
    }
    Ok(())
}

/// For a batch of so many `rows`, with the `values` of each choice's columns in turn. Returns the
/// rows that are bad.
pub fn choose_all(
    choices: &[Choice],
    mut values: &[&Values],
    rows: usize,
    encoder: &mut Encoder,
) -> Vec<(usize, RowProblem)> {
    let Some(first) = choices.first() else { return Vec::new() };
    let mut bad = Vec::new();
    let mut chosen = vec![0; rows];
    let mut verdicts = Vec::new();
    for Choice { number, filter, .. } in choices {
        let own = values.split_off(..filter.columns.len()).expect("its columns were read");
        filter.judge(own, rows, &mut verdicts);
        for (row, (chosen, verdict)) in chosen.iter_mut().zip(&verdicts).enumerate() {
            match verdict {
                Verdict::No => {}
                Verdict::Yes if *chosen == 0 => *chosen = *number,
                Verdict::Yes => bad.push((row, overlap())),
                Verdict::Unreadable => bad.push((row, filter.problem(own, row))),
            }
        }
    }
    let offset = encoder.field(first.feature).offset;
    let width = encoder.rows().len() / rows.max(1);
    encoder
        .rows()
        .iter_mut()
        .skip(offset)
        .step_by(width.max(1))
        .zip(chosen)
        .for_each(|(out, number)| *out = number);
    bad
}

fn overlap() -> RowProblem {
    let help = "make the conditions of `train`, `val` and `test` exclude each other";
    RowProblem::Other { problem: "the `where` of two masks holds of this row".into(), help }
}
