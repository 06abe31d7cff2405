//! Joins a table of nodes to the graph: each row travels to the worker that owns its node.

use super::Worker;
use super::nodes::{NO_NODE, Nodes, owner};
use super::read::InputFacts;
use super::rows::{Row, Rows};
use crate::formats::{FeatureFiles, Labels};
use crate::graph::Id;
use crate::job::{JoinedTable, Missing, Repeated};
use crate::memory::for_each_record;
use crate::{Error, Result};

/// A table's rows for the nodes that this worker owns.
pub struct Join<'a> {
    table: &'a JoinedTable,
    rows: Rows<'a>,
    /// The features of the node being visited.
    row: Vec<u8>,
    /// The labels that this worker read.
    pub labels: Labels,
    pub missing_rows: u64,
    pub repeated_rows: u64,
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
        let (mut numbers, rows) =
            (worker.in_order(listed, 1), input.rows_of(index, worker.peers.index));
        let width = files.map_or(0, |files| files.width);
        let (mut row, mut labels) = (Row::new(width), Labels::new());
        let received = worker.route(|outbox| {
            let mut send = |features: Result<&[u8]>| match numbers.next()? {
                Some(&[number]) if number != NO_NODE => {
                    outbox.extend(owner(&nodes.worker_starts, number), row.fill(number, features?))
                }
                _ => Ok(()),
            };
            let Some(files) = files else {
                return rows.into_iter().try_for_each(|_| send(Ok(&[])));
            };
            files.check_rows(input.num_rows(index))?;
            files.read(input.start, rows, &mut labels, &mut send)
        })?;
        let rows = worker.sorted(received, Row::width(width));
        Ok(Join { table, rows, row: vec![0; width], labels, missing_rows: 0, repeated_rows: 0 })
    }

    /// Visits each owned node of the table's type in order, with its id and its row, if it has one.
    pub fn for_each(
        &mut self,
        nodes: &Nodes,
        mut visit: impl FnMut(Id, Option<&[u8]>) -> Result<()>,
    ) -> Result<()> {
        let (table, width) = (self.table, self.row.len());
        for_each_of_type(nodes, table.node_type, |number, id| {
            let (id, mut found) = (Id::from_stored(nodes.id_type, id), 0);
            while let Some(row) = self.rows.next_if(|key| key == number)? {
                if found == 0 || table.repeated == Repeated::Last {
                    self.row.copy_from_slice(&Row::bytes(row)[..width]);
                }
                found += 1;
            }
            let (name, shown) = (|| table.name.clone(), || id.to_string());
            match found {
                0 if table.missing == Missing::Fail => {
                    return Err(Error::MissingRow { table: name(), id: shown() });
                }
                2.. if table.repeated == Repeated::Fail => {
                    return Err(Error::RepeatedRow { table: name(), id: shown() });
                }
                0 => self.missing_rows += 1,
                _ => self.repeated_rows += found - 1,
            }
            visit(id, (found > 0).then_some(&self.row))
        })
    }
}

/// Visits the number and the stored id of each owned node of one type.
pub fn for_each_of_type(
    nodes: &Nodes,
    node_type: u8,
    mut visit: impl FnMut(u64, &[u8]) -> Result<()>,
) -> Result<()> {
    let mut owned = nodes.owned.clone().zip(nodes.owned_types());
    for_each_record(nodes.records.clone(), |id, _: [u64; 2]| match owned.next() {
        Some((number, own_type)) if own_type == usize::from(node_type) => visit(number, id),
        _ => Ok(()),
    })
}
