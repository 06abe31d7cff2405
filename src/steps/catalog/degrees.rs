//! `degrees`: lists each node's id beside its two counts.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::plan::outline::Outline;
use crate::steps::degrees::in_and_out;
use crate::steps::require::Checked;
use crate::steps::table::ResultTable;
use crate::steps::{Description, Effect, Operation, Outcome, Scope};
use crate::store::ColumnType;

/// Writes a table of each node's number of edges, in and out.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[non_exhaustive]
pub struct Degrees {
    /// Its folder in `results/` (default: the step's `op`).
    pub name: Option<String>,
}

impl Operation for Degrees {
    fn describe(&self) -> Description<'_> {
        Description::new(Effect::Reads, "counts by node; ids").with_result(&self.name)
    }

    fn check(&self, _: &mut Outline, _: Option<&Outline>) -> Checked {
        Ok(())
    }

    fn run(&self, Scope { worker, graph, space, .. }: Scope) -> Result<Outcome> {
        let mut both = in_and_out(worker, graph)?;
        let types = &graph.manifest.node_types;
        let mut table = ResultTable::new(&worker.runtime, graph)
            .column("id", Some(graph.manifest.id_type))
            .column("type", (types.len() > 1).then_some(ColumnType::Text))
            .integers("in_degree")
            .integers("out_degree");
        let mut removed = graph.removed(&worker.runtime)?;
        graph.for_each_node(|number, node_type, id| {
            if removed.seek(number)?.is_some() {
                return both.iter_mut().try_for_each(|rows| rows.next().map(drop));
            }
            table.bytes(id)?;
            if types.len() > 1 {
                table.bytes(types[node_type].as_bytes())?;
            }
            both.iter_mut().try_for_each(|rows| {
                table.word(rows.next()?.map_or(0.0, |row| f64::from_bits(row[1])) as u64)
            })
        })?;
        table.write(worker, space).map(|()| Outcome::Same)
    }
}
