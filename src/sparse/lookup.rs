//! Finds a list's ids in a column: the join under queries, slices, samplers and the line graph.

use super::column::{Column, Groups, Kind, Op, Scatter, Side, Table};
use super::{Error, Result};

/// Labels for the ids of a list. Equal ids share one, and in a list without repeats each id's label
/// is its position.
pub struct Lookup {
    labels: Column,
    table: Labels,
}

enum Labels {
    /// The label of every possible id, or -1.
    Direct(Column),
    Hashed(Table),
}

impl Lookup {
    /// Prepares to look about `probes` ids up in `list`. They all lie in `0..end`.
    pub fn new(list: &Column, end: usize, probes: usize) -> Result<Lookup> {
        let (labels, table) = if end / 4 <= probes + list.len() {
            let labels = list.invert(end)?;
            (labels.gather(list)?, Labels::Direct(labels))
        } else {
            let mut table = Table::new(&list.device());
            (table.number(list, Kind::I32)?, Labels::Hashed(table))
        };
        Ok(Lookup { labels, table })
    }

    /// As [`Lookup::new`], for a list whose ids, each of which is a `what`, have yet to be checked.
    /// They must be distinct.
    pub fn distinct(
        what: &'static str,
        list: &Column,
        end: usize,
        probes: usize,
    ) -> Result<Lookup> {
        list.check_below(what, end as u128)?;
        let lookup = Lookup::new(list, end, probes)?;
        check_distinct(what, list, &lookup.labels)?;
        Ok(lookup)
    }

    /// The label of each of `ids`, or -1 if it is not listed.
    pub fn find(&self, ids: &Column) -> Result<Column> {
        match &self.table {
            Labels::Direct(labels) => labels.gather(ids),
            Labels::Hashed(table) => table.find(ids, Kind::I32),
        }
    }

    /// The positions of those of `ids` that are listed, ascending, and their labels.
    pub fn hits(&self, ids: &Column) -> Result<(Column, Column)> {
        if let Labels::Direct(labels) = &self.table {
            let positions = ids.select_listed(labels)?;
            return Ok((positions.clone(), labels.gather(&ids.gather(&positions)?)?));
        }
        let labels = self.find(ids)?;
        let positions = labels.select(0..i64::MAX)?;
        Ok((positions.clone(), labels.gather(&positions)?))
    }

    /// Where in `ids` each id of the list occurs.
    pub fn matches(&self, ids: &Column) -> Result<Matches> {
        let (positions, labels) = self.hits(ids)?;
        let sorted = labels.sort()?;
        let order = Some(positions.gather(&sorted.order)?);
        Ok(Matches { order, ..Matches::in_sorted(&sorted.keys, &self.labels)? })
    }
}

/// Requires each id of `list` to have its own position as its label.
pub fn check_distinct(what: &'static str, list: &Column, labels: &Column) -> Result<()> {
    let repeats = labels.zip(Op::Differ, &labels.positions()?)?.select_positive()?;
    if repeats.is_empty() {
        return Ok(());
    }
    Err(Error::DuplicateId { what, id: list.get(repeats.get(0)? as usize)? })
}

/// For each query, the positions of the keys that equal it: a stretch of `order`, ascending.
pub struct Matches {
    /// Absent if it is the positions themselves.
    order: Option<Column>,
    starts: Column,
    pub counts: Column,
}

impl Matches {
    /// Among `keys` in `0..end`, which ascend if they are `sorted`.
    pub fn new(keys: &Column, sorted: bool, queries: &Column, end: usize) -> Result<Matches> {
        if sorted {
            return Matches::in_sorted(keys, queries);
        }
        Lookup::new(queries, end, keys.len())?.matches(keys)
    }

    /// Among `keys` that ascend.
    pub fn in_sorted(keys: &Column, queries: &Column) -> Result<Matches> {
        let starts = keys.search(queries, Side::Before)?;
        let counts = keys.search(queries, Side::After)?.zip(Op::Sub, &starts)?;
        Ok(Matches { order: None, starts, counts })
    }

    /// The position of each query's first match, or -1.
    pub fn firsts(&self) -> Result<Column> {
        let found = self.counts.select_positive()?;
        let mut places = found.constant(self.starts.kind(), self.starts.len(), -1)?;
        places.scatter(&found, &self.starts.gather(&found)?, Scatter::Set)?;
        self.resolve(&places)
    }

    /// The positions of all the matches, grouped by query. Their number must fit `index`.
    pub fn all(&self, index: Kind) -> Result<(Groups, Column)> {
        let groups = Groups::of_lengths(&self.counts, index)?;
        let places = groups.count_from(&self.starts)?;
        Ok((groups, self.resolve(&places)?))
    }

    fn resolve(&self, places: &Column) -> Result<Column> {
        self.order.as_ref().map_or(Ok(places.clone()), |order| order.gather(places))
    }
}
