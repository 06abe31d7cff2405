//! Joins a table of nodes to the graph: each row travels to the worker that owns its node.

use crate::Result;
use crate::build::nodes::{NO_NODE, Nodes};
use crate::build::read::InputFacts;
use crate::formats::{FeatureFiles, Labels};
use crate::graph::Id;
use crate::memory::Wide;
use crate::plan::{JoinedTable, Missing, Purpose, Repeated};
use crate::runtime::{Rows, WideRow};
use crate::store::JoinAccounting;
use crate::worker::Worker;

/// A table's rows for the nodes that this worker owns.
pub struct Join<'a> {
    pub table: &'a JoinedTable,
    rows: Rows<'a, Wide>,
    allows_missing_rows: bool,
    /// The features of the node being visited.
    row: Vec<u8>,
    /// The labels that this worker read, and the gaps that it filled.
    pub labels: Labels,
    gaps_filled: u64,
    missing_rows: u64,
    repeated_rows: u64,
    /// The id of the first node without a row.
    first_missing: Option<String>,
}

impl<'a> Join<'a> {
    /// Sends the rows of the table numbered `index`, with the features in `files`, if any.
    pub fn new(
        worker: &mut Worker<'a>,
        input: &InputFacts,
        nodes: &Nodes,
        index: usize,
        files: Option<&FeatureFiles>,
    ) -> Result<Join<'a>> {
        let schema = &worker.plan.schema;
        let table = schema.joined(index).expect("it is a table of nodes");
        let listed = input.listed[index - schema.edge_tables.len()].numbers.clone();
        let mut numbers = worker.runtime.rows(listed);
        let rows = input.rows[index].ours.clone();
        let width = files.map_or(0, |files| files.width);
        let mut labels = Labels::default();
        let mut gaps_filled = 0;
        let room = &worker.context.room;
        let received = worker.runtime.route(|outbox| {
            let mut send = |features: Result<&[u8]>| match numbers.next()? {
                Some(&number) if number != NO_NODE => {
                    outbox.push_keyed(nodes.shares.owner(number), number, features?).map(|()| true)
                }
                _ => Ok(false),
            };
            let Some(files) = files else {
                return rows.into_iter().try_for_each(|_| send(Ok(&[])).map(drop));
            };

            files
                .read(input.start, rows, input.rows[index].total(), room, &mut labels, &mut send)
                .map(|gaps| gaps_filled = gaps)
        })?;
        let rows = worker.runtime.sort_wide(received, WideRow::width(width));
        Ok(Join {
            table,
            rows,
            allows_missing_rows: table.purpose == Purpose::Refresh
                || files.map_or(table.missing == Missing::Zero, FeatureFiles::allows_missing_rows),
            row: vec![0; width],
            labels,
            gaps_filled,
            missing_rows: 0,
            repeated_rows: 0,
            first_missing: None,
        })
    }

    /// Visits each owned node of the table's type in order, with its id and its row, if it has one.
    pub fn for_each(
        &mut self,
        nodes: &Nodes,
        mut visit: impl FnMut(Id, Option<&[u8]>) -> Result<()>,
    ) -> Result<()> {
        let table = self.table;
        let width = self.row.len();
        for_each_of_type(nodes, table.node_type, |number, id| {
            let mut found = 0;
            while let Some(row) = self.rows.next_if(|key| key == number)? {
                if found == 0 || table.repeated == Repeated::Last {
                    self.row.copy_from_slice(&WideRow::bytes(row)[..width]);
                }
                found += 1;
            }
            match found {
                0 if !self.allows_missing_rows => {
                    let rule = "add one, or set `missing = \"zero\"` in its [[nodes]] table, or give each feature a `missing`";
                    return Err(table.mismatch("has no row for the node", id, rule));
                }
                2.. if table.repeated == Repeated::Fail => {
                    let rule = "remove the others, or set `repeated` to \"first\" or \"last\"";
                    return Err(table.mismatch("has more than one row for the node", id, rule));
                }
                0 => {
                    self.missing_rows += 1;
                    self.first_missing.get_or_insert_with(|| id.to_string());
                }
                _ => self.repeated_rows += found - 1,
            }
            visit(id, (found > 0).then_some(&self.row))
        })
    }

    /// Adds what all workers have counted. Fails if no row was for a node of the edges, which
    /// means that the two spell their ids differently.
    pub fn account(self, worker: &mut Worker, table: &mut JoinAccounting) -> Result<()> {
        let counts =
            worker.runtime.add_up(&[self.missing_rows, self.repeated_rows, self.gaps_filled])?;
        (table.missing_rows, table.repeated_rows) = (counts[0], counts[1]);
        table.gaps_filled += counts[2];
        let matches_none = table.unmatched_ids > 0
            && table.unmatched_ids + table.repeated_rows + table.rows_filtered >= table.rows_read;
        match self.first_missing.filter(|_| matches_none && !self.row.is_empty()) {
            None => Ok(()),
            Some(id) => Err(self.table.mismatch(
                "has no row for any node of the edges, such as",
                Id::Text(id.as_bytes()),
                "check that `id` names the right column, written as in the edges: 5 is not 5.0",
            )),
        }
    }
}

/// Visits the number and the id of each owned node of one type.
pub fn for_each_of_type(
    nodes: &Nodes,
    node_type: u8,
    mut visit: impl FnMut(u64, Id) -> Result<()>,
) -> Result<()> {
    let mut owned = nodes.shares.ours.clone().zip(nodes.owned_types());
    nodes.records.clone().for_each_record(|id, _| match owned.next() {
        Some((number, own_type)) if own_type == usize::from(node_type) => {
            visit(number, Id::from_stored(nodes.id_type, id))
        }
        _ => Ok(()),
    })
}
