//! Takes typed columns to the sink.

use std::borrow::Cow;
use std::sync::Arc;

use super::{Kind, Values};
use crate::Result;
use crate::formats::builder::{Builder, Signs};
use crate::formats::cell::Cell;
use crate::formats::filter::Verdict;
use crate::formats::sink::Sink;
use crate::graph::{Coded, Id, Ids, WeightType};
use crate::ops::with_vectors;

/// So many edges of the longest coded texts take a megabyte.
const MAX_CODED_TEXT_EDGES: usize = (1 << 20) / (2 * Coded::MAX_TEXT_BYTES);

/// The rows of a batch.
pub struct Rows<'a> {
    pub count: usize,
    /// How many others the sink has had.
    pub before: u64,
    /// The columns that the source's filter reads, and what it makes of each row, if there is one.
    pub judged: &'a [&'a Values],
    pub verdicts: &'a [Verdict],
}

/// Gives the sink some `rows`, whose `columns` are in the order of the source's.
pub fn deliver(columns: &[&Values], rows: &Rows, sink: &mut Sink) -> Result<()> {
    let is_readable = !rows.verdicts.contains(&Verdict::Unreadable);
    if is_readable && deliver_coded(columns, rows, sink)? {
        return Ok(());
    } else if sink.builder.coded.is_some() {
        sink.flush()?;
    }
    if is_readable && deliver_texts(columns, rows, sink)? {
        return Ok(());
    }
    let decoded = Vec::from_iter(columns.iter().map(|&column| {
        let mut column = Cow::Borrowed(column);
        if column.dictionary.is_some() {
            column.to_mut().decode();
        }
        column
    }));
    let columns = Vec::from_iter(decoded.iter().map(Cow::as_ref));
    if is_readable && deliver_integers(&columns, rows, sink)? {
        return Ok(());
    }
    deliver_cells(&columns, rows, sink)
}

/// The fastest path: both ends are coded alike, and the weights are good. Says if that was so.
fn deliver_coded(columns: &[&Values], rows: &Rows, sink: &mut Sink) -> Result<bool> {
    let [src, dst, weight @ ..] = columns else { return Ok(false) };
    let (Some(of_src), Some(of_dst)) = (&src.dictionary, &dst.dictionary) else { return Ok(false) };
    let is_text = src.kind == Kind::Text;
    let has_weights = weight.iter().all(|weight| weight.words.len() == src.codes.len());
    if src.kind != dst.kind || is_text != sink.builder.is_text || !has_weights {
        return Ok(false);
    }
    // Coded edges that wait are of the same dictionaries, since none outlasts its own.
    if sink.builder.coded.is_none() {
        sink.flush()?;
    }
    let builder = &mut *sink.builder;
    if copy_weights(weight.first().copied(), sink.rules.weight_type, builder).is_none() {
        builder.weights.truncate(builder.coded.as_ref().map_or(0, |coded| coded.edges.len()));
        return Ok(false);
    }
    let start = || Coded { dictionaries: [of_src, of_dst].map(Arc::clone), edges: Vec::new() };
    let coded = builder.coded.get_or_insert_with(start);
    coded.edges.extend(src.codes.iter().zip(&dst.codes).map(|(&src, &dst)| [src, dst]));
    sink.cover(rows.count, rows.verdicts);

    let most = sink.rules.batch_rows.min(if is_text { MAX_CODED_TEXT_EDGES } else { usize::MAX });
    if sink.builder.num_rows + rows.count > most || src.ends_dictionary {
        sink.flush()?;
    }
    Ok(true)
}

/// The fast path for text, if it suits: each end is integers or is coded, so every id is good.
fn deliver_texts(columns: &[&Values], rows: &Rows, sink: &mut Sink) -> Result<bool> {
    let [src, dst] = columns else { return Ok(false) };
    let is_good = |end: &Values| match end.kind {
        Kind::Signed | Kind::Unsigned => end.dictionary.is_some() || end.words.len() == rows.count,
        kind => kind == Kind::Text && end.dictionary.is_some(),
    };
    if !(sink.builder.is_text && sink.source.columns.ids.len() == 2 && is_good(src) && is_good(dst))
    {
        return Ok(false);
    }
    push_texts(src, sink.builder);
    push_texts(dst, sink.builder);
    sink.builder.pair_texts(rows.count);
    sink.cover(rows.count, rows.verdicts);
    sink.flush_before(rows.count).map(|()| true)
}

/// Adds all of a column's ids as text. They are integers, or are coded.
fn push_texts(end: &Values, builder: &mut Builder) {
    let mut digits = itoa::Buffer::new();
    let push_integer = |word: u64| {
        let id = match end.kind {
            Kind::Signed => Id::Signed(word.cast_signed()),
            _ => Id::Unsigned(word),
        };
        builder.push_text(id.text(&mut digits));
    };
    let codes = end.codes.iter().map(|&code| code as usize);
    match end.dictionary.as_deref() {
        Some(Ids::Text { bytes, spans }) => {
            codes.for_each(|code| builder.push_text(spans[code].of(bytes)))
        }
        Some(Ids::Signed(words) | Ids::Unsigned(words)) => {
            codes.map(|code| words[code]).for_each(push_integer)
        }
        None => end.words.iter().copied().for_each(push_integer),
    }
}

/// The fast path for integers, if it suits.
fn deliver_integers(columns: &[&Values], rows: &Rows, sink: &mut Sink) -> Result<bool> {
    let (ids, weight) = columns.split_at(sink.source.columns.ids.len());
    let is_whole = columns.iter().all(|column| column.words.len() == rows.count);
    if !is_whole || sink.builder.num_rows > 0 || sink.source.columns.relation.is_some() {
        return Ok(false);
    } else if copy_integer_edges(ids, weight.first().copied(), sink.rules.weight_type, sink.builder)
        .is_none()
    {
        sink.builder.clear();
        return Ok(false);
    }
    sink.cover(rows.count, rows.verdicts);
    sink.flush().map(|()| true)
}

fn deliver_cells(columns: &[&Values], rows: &Rows, sink: &mut Sink) -> Result<()> {
    let mut taken = [0; 4];
    for row in 0..rows.count {
        let mut cells = [Cell::Null; 4];
        for ((cell, column), taken) in cells.iter_mut().zip(columns).zip(&mut taken) {
            if column.presence.get(row) != Some(&0) {
                *cell = column.cell(*taken);
                *taken += 1;
            }
        }
        let line = rows.before + row as u64 + 1;
        match (rows.verdicts.get(row), &sink.source.filter) {
            (Some(Verdict::No), _) => sink.filter_out(),
            (Some(Verdict::Unreadable), Some(filter)) => {
                sink.bad_row(line, filter.problem(rows.judged, row))?
            }
            _ => sink.row(line, &cells)?,
        }
    }
    sink.flush_before(rows.count)
}

/// Takes integer ids and good weights, a column at a time.
fn copy_integer_edges(
    ids: &[&Values],
    weight: Option<&Values>,
    weight_type: WeightType,
    builder: &mut Builder,
) -> Option<()> {
    let [src, dst] = ids else { return None };
    if builder.is_text {
        return None;
    }
    builder.signs = add_signs(add_signs(Signs::default(), src)?, dst)?;
    builder.integers.extend(src.words.iter().zip(&dst.words).flat_map(|(&s, &d)| [s, d]));
    copy_weights(weight, weight_type, builder)
}

/// Appends a column without nulls, up to any bad weight.
fn copy_weights(
    weight: Option<&Values>,
    weight_type: WeightType,
    builder: &mut Builder,
) -> Option<()> {
    let Some(weight) = weight else { return Some(()) };
    if weight.kind == Kind::Float && weight_type != WeightType::I64 {
        let first = builder.weights.len();
        let mut are_small = true;
        // One pass checks and copies them. As a separate step, `memcpy` can be ten times slower.
        let checked = weight.words.iter().map(|&word| {
            are_small &= f64::from_bits(word).abs() <= f32::MAX.into();
            word
        });
        with_vectors(
            #[inline(always)]
            || builder.weights.extend(checked),
        );
        if are_small {
            return Some(());
        }
        builder.weights.truncate(first);
    }
    for index in 0..weight.words.len() {
        builder.weights.push(weight.cell(index).weight(weight_type).ok()?);
    }
    Some(())
}

fn add_signs(signs: Signs, column: &Values) -> Option<Signs> {
    let any_bits = column.words.iter().fold(0, |bits, word| bits | word);
    match column.kind {
        Kind::Signed => signs.with(any_bits.cast_signed().into()),
        Kind::Unsigned => signs.with(any_bits.into()),
        _ => None,
    }
}
