//! Tells from a row group's statistics that a filter holds of none of its rows.

use parquet::file::metadata::RowGroupMetaData;
use parquet::file::statistics::Statistics;

use super::schema::Leaf;
use crate::formats::columnar::{Kind, Meaning, Values};
use crate::formats::filter::{Bounds, Filter};

/// A filter, with the leaf of each of its columns that the file stores.
pub struct Sieve<'a> {
    pub filter: &'a Filter,
    pub leaves: Vec<(usize, Leaf)>,
}

impl Sieve<'_> {
    pub fn may_pass(&self, group: &RowGroupMetaData) -> bool {
        let known = self.leaves.iter().filter_map(|&(column, leaf)| {
            let statistics = leaf.chunk(group).ok()?.statistics()?;
            Some((
                column,
                statistics.null_count_opt(),
                range(leaf, statistics),
                leaf.meaning.kind(),
            ))
        });
        let known = Vec::from_iter(known);
        self.filter.may_hold(|wanted| {
            let (_, nulls, range, kind) = known.iter().find(|(column, ..)| *column == wanted)?;
            Some(Bounds {
                // NaN is a null to a filter, but not to Parquet.
                may_have_nulls: *nulls != Some(0) || *kind == Kind::Float,
                may_have_values: *nulls != Some(group.num_rows() as u64),
                range: range.as_ref().map(|values| [values.cell(0), values.cell(1)]),
            })
        })
    }
}

/// The least and the greatest value, if they were taken in the order of what the leaf means.
fn range(leaf: Leaf, statistics: &Statistics) -> Option<Values> {
    let mut values = Values::new(leaf.meaning.kind(), 2);
    // Old writers compared everything as signed.
    if statistics.is_min_max_deprecated() && !matches!(values.kind, Kind::Signed | Kind::Float) {
        return None;
    }
    for bound in [statistics.min_bytes_opt()?, statistics.max_bytes_opt()?] {
        match statistics {
            Statistics::Int32(_) => {
                let value = i32::from_le_bytes(bound.try_into().ok()?);
                leaf.push_integer(value.into(), value.cast_unsigned().into(), &mut values)
            }
            Statistics::Int64(_) => {
                let value = i64::from_le_bytes(bound.try_into().ok()?);
                leaf.push_integer(value, value.cast_unsigned(), &mut values)
            }
            Statistics::Float(_) => {
                values.words.push(f64::from(f32::from_le_bytes(bound.try_into().ok()?)).to_bits())
            }
            Statistics::Double(_) => values.words.push(u64::from_le_bytes(bound.try_into().ok()?)),
            Statistics::Boolean(_) => values.words.push((*bound.first()?).into()),
            Statistics::ByteArray(_) if leaf.meaning == Meaning::Text => values.push_text(bound),
            _ => return None,
        }
    }
    Some(values)
}
