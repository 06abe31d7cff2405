//! Stores what a step has found of each node: as a feature, and as a table with the nodes' ids.

use super::Whole;
use crate::Result;
use crate::graph::{Domain, Dtype};
use crate::plan::outline::{Outline, Values};
use crate::steps::require::Checked;
use crate::steps::table::ResultTable;
use crate::steps::workspace::Workspace;
use crate::steps::{Outcome, Worker};
use crate::store::ColumnType;

/// Adds the feature of a step to an `outline`.
pub fn declare(outline: &mut Outline, name: &str, dtype: Dtype) -> Checked {
    outline.store("name", name, Domain::Node, &outline.all(Domain::Node), Values::new(dtype, 1))
}

impl Whole<'_> {
    /// `describe` adds the cells of the node at a place, in these `columns`, and returns the bits of its
    /// feature. A node that has been removed has no row, and the feature -1, or NaN.
    pub fn publish(
        &self,
        worker: &mut Worker,
        space: &mut Workspace,
        dtype: Dtype,
        columns: &[(&'static str, ColumnType)],
        mut describe: impl FnMut(usize, &mut ResultTable) -> Result<u64>,
    ) -> Result<Outcome> {
        let graph = self.graph;
        let types = &graph.manifest.node_types;
        let table = ResultTable::new(&worker.runtime, graph)
            .spread(graph.manifest.num_nodes)
            .column("id", Some(graph.manifest.id_type))
            .column("type", (types.len() > 1).then_some(ColumnType::Text));
        let mut table =
            columns.iter().fold(table, |table, &(name, of)| table.column(name, Some(of)));
        let mut present = self.present(&worker.runtime)?;
        let mut rows = worker.runtime.writer();
        graph.for_each_node(|number, node_type, id| {
            let place = self.place(number as u32);
            if present.get(place) == 0 {
                return rows
                    .push([number, if dtype.is_float() { f64::NAN.to_bits() } else { u64::MAX }]);
            }
            table.bytes(id)?;
            if types.len() > 1 {
                table.bytes(types[node_type].as_bytes())?;
            }
            rows.push([number, describe(place, &mut table)?])
        })?;
        // An array whose file has failed says so only here.
        graph.cancel.check()?;

        let rows = rows.finish()?;
        let features = graph.new_features(
            space.result_name(),
            Domain::Node,
            graph.manifest.types(Domain::Node),
            dtype,
            &[],
        );
        for feature in &features {
            let rows = worker.runtime.wide_rows(rows.clone().cast(), 2);
            graph.write_feature(worker, feature, rows)?;
        }
        drop(rows);
        table.write(worker, space).map(|()| Outcome::Features(features))
    }
}
