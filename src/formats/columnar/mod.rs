//! Formats that store typed columns. Each is one [`Columnar`], which serves ids, weights and
//! features alike.

mod edges;
pub mod pandas;
mod types;
mod values;

use std::fmt::Debug;
use std::ops::Range;
use std::sync::Arc;

pub use self::types::{ColumnType, Meaning, Tick};
pub use self::values::{Kind, Values};
use super::columns::{Chosen, Columns, Role};
use super::filter::Filter;
use super::heading::Heading;
use super::input::Input;
use super::listing::ListedFile;
use super::room::{Appetite, Measure, Room};
use super::sink::Sink;
use super::source::{Body, Source};
use crate::Result;
use crate::error::InputError;
use crate::graph::WeightType;

/// Strings may be long, so a batch has few.
const MAX_TEXTS: usize = 128;

/// The reader of one file. It keeps little, since a job may have a million.
pub trait Columnar: Debug + Send + Sync {
    fn rows(&self) -> u64;

    fn types(&self, file: &ListedFile) -> Result<Vec<ColumnType>, InputError>;

    /// What reading some `columns` takes.
    fn appetite(
        &self,
        _file: &ListedFile,
        _columns: &[usize],
        _measure: Measure,
    ) -> Result<Appetite, InputError> {
        Ok(Appetite::default())
    }

    /// Visits ascending batches of some `columns`, whose types are readable.
    fn read(&self, file: &ListedFile, columns: &[usize], scan: Scan, visit: Visit) -> Result<()>;

    /// About how long a column's lists are, as far as that shows without decoding any.
    fn mean_length(&self, _file: &ListedFile, _column: usize) -> Result<u64, InputError> {
        Ok(1)
    }
}

/// Which rows to read, and within what bounds.
#[derive(Clone)]
pub struct Scan<'a> {
    pub rows: Range<u64>,
    /// The most in a batch.
    pub batch_rows: usize,
    /// So many of the first columns may come as a dictionary and codes.
    pub coded_columns: usize,
    /// Rows of which this cannot hold may be passed over.
    pub filter: Option<&'a Filter>,
    pub room: &'a Room,
}

/// Takes the rows of a batch and each column's values, and says whether to go on.
pub type Visit<'a> = &'a mut dyn FnMut(Range<u64>, &[&Values]) -> Result<bool>;

impl Scan<'_> {
    /// Empty batches for columns of these `kinds`, and how many rows to put in each.
    pub fn batches(&self, kinds: impl Iterator<Item = Kind> + Clone) -> (Vec<Values>, usize) {
        let texts = kinds.clone().filter(|&kind| kind == Kind::Text).count();
        let most = MAX_TEXTS.checked_div(texts).unwrap_or(usize::MAX);
        let batches = kinds.map(|kind| Values::new(kind, self.batch_rows));
        (batches.collect(), most.clamp(1, self.batch_rows))
    }
}

/// Consecutive ranges of at most `step` of the `rows`.
pub fn steps(rows: Range<u64>, step: usize) -> impl Iterator<Item = Range<u64>> {
    rows.clone().step_by(step).map(move |first| first..rows.end.min(first + step as u64))
}

/// A file with its reader.
#[derive(Debug, Clone)]
pub struct ColumnarFile {
    pub reader: Arc<dyn Columnar>,
    /// What reading the chosen columns takes at most.
    pub bound: Appetite,
}

/// Chooses the columns of a file that has this `heading`, and columns of these `types`.
pub fn open(
    file: ListedFile,
    role: Role,
    input: &Input,
    reader: Arc<dyn Columnar>,
    mut heading: Heading,
    types: &[ColumnType],
) -> Result<Source, InputError> {
    let is_time = |&column: &usize| types[column].meaning == Some(Meaning::Time);
    heading.times = (0..types.len()).filter(is_time).collect();
    // An implied column has no type but that of its text.
    let meaning = |column: &Chosen| {
        let name = column.name.as_deref().unwrap_or_default();
        types.get(column.index).map(|own| own.require(name, column.holds())).transpose()
    };
    let chosen = Columns::choose(input, role, heading.with_partition(&file)).and_then(|columns| {
        Ok((columns.iter().map(meaning).collect::<Result<Vec<_>, _>>()?, columns))
    });
    let rows = reader.rows();
    let (meanings, columns) = match chosen {
        Ok(chosen) => chosen,
        // An empty part may have lost its columns, or their types.
        Err(_) if rows == 0 => Default::default(),
        Err(problem) => return Err(file.bad_columns(problem)),
    };
    let bound =
        reader.appetite(&file, &stored(&columns, &chosen_indices(&columns)), Measure::Bound)?;
    let (ids, weight) = meanings.split_at(columns.ids.len());
    let weight_type = |_| weight[0].map_or(WeightType::F64, Meaning::weight_type);
    Ok(Source {
        weight_type: columns.weight.as_ref().map(weight_type),
        estimated_rows: rows,
        starts_with_integers: ids.iter().all(|id| id.is_some_and(|it| it.kind() != Kind::Text)),
        ..Source::new(file, role, Body::Columnar(ColumnarFile { reader, bound }), columns)
    })
}

impl ColumnarFile {
    /// What reading the `wanted` of a file's `columns` takes.
    pub fn appetite(
        &self,
        file: &ListedFile,
        columns: &Columns,
        wanted: &[usize],
        measure: Measure,
    ) -> Result<Appetite, InputError> {
        self.reader.appetite(file, &stored(columns, wanted), measure)
    }

    /// Visits batches of the `wanted` of a file's `columns`, which may be implied ones.
    pub fn scan(
        &self,
        file: &ListedFile,
        columns: &Columns,
        wanted: &[usize],
        scan: Scan,
        visit: Visit,
    ) -> Result<()> {
        self.reader.read(file, &stored(columns, wanted), scan, &mut |rows, stored| {
            let implied = wanted.iter().map(|&column| columns.implied(column));
            let implied: Vec<_> =
                implied.map(|it| Some(Values::implied(it?, rows.clone()))).collect();
            let mut stored = stored.iter().copied();
            let all: Vec<_> =
                implied.iter().filter_map(|it| it.as_ref().or_else(|| stored.next())).collect();
            visit(rows, &all)
        })
    }

    /// Gives the sink some `rows` of its source.
    pub fn read(&self, rows: Range<u64>, sink: &mut Sink) -> Result<()> {
        let source @ Source { file, columns, .. } = sink.source;
        let first = rows.start;
        let has_stored_ends = columns.ids.len() == 2
            && columns.ids.iter().all(|column| columns.implied(column.index).is_none());
        let takes_codes =
            has_stored_ends && columns.relation.is_none() && sink.reading.takes_codes();
        let filter = source.filter.as_deref();
        let judged = filter.map_or(&[][..], |filter| &filter.columns);
        let coded_columns = stored(columns, judged).len() + if takes_codes { 2 } else { 0 };
        let wanted = [judged, &chosen_indices(columns)].concat();
        let mut next = first;
        let mut verdicts = Vec::new();
        let end = rows.end;
        let scan = Scan {
            rows,
            batch_rows: sink.rules.batch_rows,
            coded_columns,
            filter,
            room: sink.room,
        };
        self.scan(file, columns, &wanted, scan, &mut |rows, values| {
            sink.pass_over(rows.start - next)?;
            sink.unreported_bytes += source.stored_bytes(next..rows.end);
            next = rows.end;
            let (judged, values) = values.split_at(judged.len());
            let count = (rows.end - rows.start) as usize;
            filter.inspect(|filter| filter.judge(judged, count, &mut verdicts));
            let batch =
                edges::Rows { count, before: rows.start - first, judged, verdicts: &verdicts };
            edges::deliver(values, &batch, sink).map(|()| true)
        })?;
        sink.pass_over(end.saturating_sub(next))
    }
}

pub fn chosen_indices(columns: &Columns) -> Vec<usize> {
    columns.iter().map(|column| column.index).collect()
}

fn stored(columns: &Columns, wanted: &[usize]) -> Vec<usize> {
    wanted.iter().copied().filter(|&column| columns.implied(column).is_none()).collect()
}
