//! A condition whose columns have been found.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use super::Condition;
use super::logic::{Logic, Verdict};
use super::parse::{About, Claim};
use super::value::{Comparison, Holding, Literal, Sense, order};
use crate::Result;
use crate::error::{Expected, RowProblem};
use crate::formats::cell::Cell;
use crate::formats::columnar::{Kind, Values};

/// Judges rows.
#[derive(Debug, PartialEq)]
pub struct Filter {
    logic: Logic<Test>,
    /// Those that it reads, ascending.
    pub columns: Vec<usize>,
}

/// A column that a condition names.
#[derive(Debug, Clone, PartialEq)]
pub struct Operand {
    pub index: usize,
    pub holding: Holding,
    /// The value that every row has, or `Some(None)` if that is null.
    pub constant: Option<Option<Vec<u8>>>,
}

/// What is known of a column in some rows without reading them.
#[derive(Clone, Copy)]
pub struct Bounds<'a> {
    pub may_have_nulls: bool,
    pub may_have_values: bool,
    /// No value is less than the first, or greater than the second.
    pub range: Option<[Cell<'a>; 2]>,
}

#[derive(Debug, PartialEq)]
struct Test {
    name: String,
    column: Operand,
    check: Check,
}

#[derive(Debug, PartialEq)]
enum Check {
    Null(bool),
    Value(Comparison, Literal),
    /// Its values are of one sense, and sorted.
    Among(bool, Vec<Literal>),
    Column(Comparison, Operand),
}

impl Condition {
    /// `find` gives the column of a name, and is told whether its nulls are asked for. Whatever is
    /// claimed of a column that it does not know may be true.
    pub(crate) fn bind(
        &self,
        mut find: impl FnMut(&str, bool) -> Result<Option<Operand>>,
    ) -> Result<Filter> {
        let logic = self.logic.map(&mut |Claim { column: name, about }| {
            let Some(column) = find(name, matches!(about, About::Null(_)))? else {
                return Ok(Logic::constant(true));
            };
            let facing = |literal: &Literal, is_ordered| {
                literal
                    .facing(&column.holding, is_ordered)
                    .ok_or_else(|| self.misfit(name, &column.holding))
            };
            let test = |check| Test { name: name.clone(), column: column.clone(), check }.settled();
            Ok(match about {
                About::Null(is_null) => test(Check::Null(*is_null)),
                About::Value(comparison, value) => {
                    test(Check::Value(*comparison, facing(value, comparison.is_of_order())?))
                }
                About::Among(is_among, values) => {
                    let values =
                        values.iter().map(|value| facing(value, false)).collect::<Result<_>>()?;
                    let tests =
                        by_sense(values).map(|values| test(Check::Among(*is_among, values)));
                    Logic::join(!is_among, tests.collect())
                }
                About::Column(comparison, other) => match find(other, false)? {
                    None => Logic::constant(true),
                    Some(other)
                        if column
                            .holding
                            .sense()
                            .zip(other.holding.sense())
                            .is_some_and(|(a, b)| a != b) =>
                    {
                        return Err(self.misfit(name, &column.holding));
                    }
                    Some(other) => test(Check::Column(*comparison, other)),
                },
            })
        })?;
        let mut columns = Vec::from_iter(logic.tests().into_iter().flat_map(Test::columns));
        columns.sort_unstable();
        columns.dedup();
        Ok(Filter { logic, columns })
    }

    fn misfit(&self, name: &str, holding: &Holding) -> crate::Error {
        let (held, help) = match holding {
            Holding::Times => {
                ("times", "write one in quotes, as '2026-03-07' or '2026-03-07 09:30'")
            }
            _ => ("numbers", "write a number, without quotes"),
        };
        self.refuse(format!("{name} holds {held}, and is compared with something else"), help)
    }
}

/// Sorted lists of the `values` of each sense.
fn by_sense(values: Vec<Literal>) -> impl Iterator<Item = Vec<Literal>> {
    let mut lists = BTreeMap::<_, Vec<_>>::new();
    for value in values.into_iter().filter(|value| order(value.cell(), value.cell()).is_some()) {
        lists.entry(value.sense()).or_default().push(value);
    }
    lists.into_values().map(|mut list| {
        let rough = |value: &Literal| match *value {
            Literal::Integer(value) => (value as f64, value),
            Literal::Float(value) => (value, value as i128),
            Literal::Time(micros) => (0.0, micros.into()),
            Literal::Text(_) => (0.0, 0),
        };
        list.sort_by(|a, b| match (a, b) {
            (Literal::Text(a), Literal::Text(b)) => a.cmp(b),
            _ => rough(a).partial_cmp(&rough(b)).unwrap_or(Ordering::Equal),
        });
        list
    })
}

impl Filter {
    /// Whether it holds of no row, whatever that has.
    pub fn is_never(&self) -> bool {
        self.logic.is_constant(false)
    }

    pub fn is_always(&self) -> bool {
        self.logic.is_constant(true)
    }

    /// Whether it holds of the row that has each column's `cell`.
    pub fn holds<'a>(&self, cell: impl Fn(usize) -> Cell<'a>) -> Result<bool, RowProblem> {
        let mut problem = None;
        let mut verdict = [Verdict::No];
        self.logic.judge(&mut verdict, &mut |test, verdict| {
            let own = cell(test.column.index);
            verdict[0] = test.holds(own, &cell).map_or_else(
                |expected| {
                    problem.get_or_insert_with(|| {
                        own.problem(test.column.index, &test.name, expected)
                    });
                    Verdict::Unreadable
                },
                Verdict::from,
            );
        });
        let help = match &problem {
            Some(RowProblem::Field { expected: Expected::Time, .. }) => {
                "the `where` compares it with a time: write times like 2026-03-07, or make it a feature with a `time-format`"
            }
            _ => "the `where` compares it with a number: fix the row, or put the value in quotes",
        };
        match (verdict, problem) {
            ([Verdict::Unreadable], Some(problem)) => Err(problem.with_help(help)),
            ([verdict], _) => Ok(verdict == Verdict::Yes),
        }
    }

    /// Sets the `verdicts` on a batch of so many `rows`, which has the `values` of its columns.
    pub fn judge(&self, values: &[&Values], rows: usize, verdicts: &mut Vec<Verdict>) {
        verdicts.resize(rows, Verdict::No);
        self.logic.judge(verdicts, &mut |test, verdicts| {
            let own = values[self.place(test.column.index)];
            let judge = |cell: Cell, other: Cell| {
                test.holds(cell, |_| other).map_or(Verdict::Unreadable, Verdict::from)
            };
            if let Check::Column(_, other) = &test.check {
                let pairs = own.cells().zip(values[self.place(other.index)].cells());
                verdicts.iter_mut().zip(pairs).for_each(|(verdict, (a, b))| *verdict = judge(a, b));
            } else if !test.judge_words(own, verdicts) {
                own.map_cells(verdicts, |cell| judge(cell, Cell::Null));
            }
        });
    }

    /// Why a `row` of such a batch is unreadable.
    #[cold]
    pub fn problem(&self, values: &[&Values], row: usize) -> RowProblem {
        let cell = |column| values[self.place(column)].cells().nth(row).unwrap_or(Cell::Null);
        self.holds(cell).expect_err("a row is judged alike by itself and in a batch")
    }

    /// Whether it may hold of some row, given each column's `bounds`.
    pub fn may_hold<'a>(&self, bounds: impl Fn(usize) -> Option<Bounds<'a>>) -> bool {
        let mut verdict = [Verdict::No];
        self.logic.judge(&mut verdict, &mut |test, verdict| {
            verdict[0] = bounds(test.column.index).is_none_or(|it| test.may_hold(it)).into();
        });
        verdict != [Verdict::No]
    }

    fn place(&self, column: usize) -> usize {
        self.columns.partition_point(|&other| other < column)
    }
}

impl Test {
    /// Its outcome in place of it, if its column is the same in every row.
    fn settled(self) -> Logic<Test> {
        let constant =
            self.column.constant.as_ref().filter(|_| !matches!(self.check, Check::Column(..)));
        let cell = constant.map(|value| value.as_deref().map_or(Cell::Null, Cell::Untyped));
        match cell.map(|cell| self.holds(cell, |_| Cell::Null)) {
            Some(Ok(holds)) => Logic::constant(holds),
            _ => Logic::Test(self),
        }
    }

    fn columns(&self) -> impl Iterator<Item = usize> {
        let other =
            if let Check::Column(_, other) = &self.check { Some(other.index) } else { None };
        [self.column.index].into_iter().chain(other)
    }

    #[inline]
    fn holds<'a>(&self, cell: Cell, cell_of: impl Fn(usize) -> Cell<'a>) -> Result<bool, Expected> {
        let holding = &self.column.holding;
        Ok(match &self.check {
            Check::Null(is_null) => holding.is_null(cell) == *is_null,
            Check::Value(comparison, value) => {
                order(holding.read(cell, value.sense())?, value.cell())
                    .is_some_and(|it| comparison.admits(it))
            }
            Check::Among(is_among, values) => {
                let cell = holding.read(cell, values[0].sense())?;
                let next = values
                    .partition_point(|value| order(value.cell(), cell) == Some(Ordering::Less));
                order(values[next.min(values.len() - 1)].cell(), cell)
                    .is_some_and(|it| it.is_eq() == *is_among)
            }
            Check::Column(comparison, other) => {
                let compare = |sense| {
                    Ok(order(
                        holding.read(cell, sense)?,
                        other.holding.read(cell_of(other.index), sense)?,
                    ))
                };
                let ordering = match holding.sense().or(other.holding.sense()) {
                    Some(sense) => compare(sense)?,
                    None if !comparison.is_of_order() || *holding == Holding::Strings => {
                        compare(Sense::Text)?
                    }
                    None => compare(Sense::Number)
                        .or_else(|_: Expected| compare(Sense::Time))
                        .or_else(|_| compare(Sense::Text))?,
                };
                ordering.is_some_and(|it| comparison.admits(it))
            }
        })
    }

    /// The fast path: a test of plain numbers. Says whether it is one.
    fn judge_words(&self, values: &Values, verdicts: &mut [Verdict]) -> bool {
        let (comparison, value) = match &self.check {
            Check::Value(comparison, value) => (comparison, value),
            &Check::Null(is_null) if values.kind == Kind::Float && values.dictionary.is_none() => {
                values.map_words(verdicts, is_null.into(), |word| {
                    (f64::from_bits(word).is_nan() == is_null).into()
                });
                return true;
            }
            _ => return false,
        };
        let admits =
            |ordering: Option<Ordering>| ordering.is_some_and(|it| comparison.admits(it)).into();
        let as_float = |bound: f64| move |word| admits(f64::from_bits(word).partial_cmp(&bound));
        match (values.kind, value.cell()) {
            _ if values.dictionary.is_some() => return false,
            (Kind::Signed, Cell::Integer(bound)) if let Ok(bound) = i64::try_from(bound) => values
                .map_words(verdicts, Verdict::No, |word| {
                    admits(Some(word.cast_signed().cmp(&bound)))
                }),
            (Kind::Float, Cell::Integer(bound)) => {
                values.map_words(verdicts, Verdict::No, as_float(bound as f64))
            }
            (Kind::Float, Cell::Float(bound)) => {
                values.map_words(verdicts, Verdict::No, as_float(bound))
            }
            _ => return false,
        }
        true
    }

    fn may_hold(&self, Bounds { may_have_nulls, may_have_values, range }: Bounds) -> bool {
        let holding = &self.column.holding;
        let order_of = |bound: Cell, value: &Literal| {
            order(holding.read(bound, value.sense()).ok()?, value.cell())
        };
        // Text is not in the order of the numbers or times that it spells.
        let admits = |comparison: Comparison, value: &Literal| {
            let is_usable = |[least, most]: &[Cell; 2]| {
                holding.sense().is_some()
                    || value.sense() == Sense::Text
                    || order(*least, *most) == Some(Ordering::Equal)
            };
            let orderings = range
                .filter(is_usable)
                .and_then(|[least, most]| order_of(least, value).zip(order_of(most, value)));
            orderings.is_none_or(|(least, most)| {
                let all = [Ordering::Less, Ordering::Equal, Ordering::Greater];
                all.into_iter().any(|it| (least..=most).contains(&it) && comparison.admits(it))
            })
        };
        match &self.check {
            Check::Null(true) => may_have_nulls,
            _ if !may_have_values => false,
            Check::Value(comparison, value) => admits(*comparison, value),
            Check::Among(true, values) => {
                values.iter().any(|value| admits(Comparison::EQUAL, value))
            }
            Check::Among(false, values) => {
                values.iter().all(|value| admits(Comparison::EQUAL.holding(false), value))
            }
            Check::Null(false) | Check::Column(..) => true,
        }
    }
}
