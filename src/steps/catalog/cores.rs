//! `cores`: peels the graph a level at a time, after Dasari, Ranjan and Zubair, "ParK: An Efficient
//! Algorithm for k-core Decomposition on Multicore Processors" (2014).
//!
//! A node's degree falls as its neighbours go, but never below the level. What is left is its core.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::graph::Dtype;
use crate::memory::{Paged, Spool};
use crate::plan::outline::Outline;
use crate::steps::require::Checked;
use crate::steps::whole::{Whole, declare, halves, neighbor_of, pair};
use crate::steps::{Description, Effect, Operation, Outcome, Scope, Worker};
use crate::store::ColumnType;

/// Stores for each node the greatest k of a subgraph that has it, in which all have k neighbours.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[non_exhaustive]
pub struct Cores {
    /// Its node feature, and its folder in `results/` (default: the step's `op`).
    pub name: Option<String>,
    /// Only edges of these relations, or types such as `user:buys:item` (default: all).
    pub edge_types: Vec<String>,
}

impl Operation for Cores {
    fn describe(&self) -> Description<'_> {
        Description::new(
            Effect::AddsFeatures,
            "edges by both ends; for each round, the edges of the nodes that go",
        )
        .with_result(&self.name)
    }

    fn check(&self, outline: &mut Outline, _: Option<&Outline>) -> Checked {
        outline.edge_types("edge-types", &self.edge_types)?;
        declare(outline, self.name.as_deref().unwrap_or("cores"), Dtype::I64)
    }

    fn run(&self, Scope { worker, graph, space, .. }: Scope) -> Result<Outcome> {
        let whole = Whole::new(worker, graph, &self.edge_types)?;
        let mut cores = peel(worker, &whole)?;
        whole.publish(worker, space, Dtype::I64, &[("core", ColumnType::Int64)], |place, table| {
            let core = cores.get(place).into();
            table.word(core).map(|()| core)
        })
    }
}

fn peel(worker: &mut Worker, whole: &Whole) -> Result<Paged<u32>> {
    let mut degrees = whole.per_node(0u32)?;
    let mut arcs = whole.simple_arcs(worker)?;
    let mut left = worker.runtime.writer();
    for place in 0..whole.len {
        degrees.set(place, arcs.row(place).len() as u32);
        left.push(place as u32)?;
    }
    let mut left = left.finish()?;
    let mut level = 0;
    loop {
        let mut least = u32::MAX;
        left = left.filter_map(&worker.runtime.scratch, |place| {
            let degree = Some(degrees.get(place as usize)).filter(|&degree| degree > level)?;
            least = least.min(degree);
            Some(place)
        })?;
        level = worker.runtime.fold(least, Ord::min)?;
        if level == u32::MAX {
            return Ok(degrees);
        }
        let mut going = left.clone().filter_map(&worker.runtime.scratch, |place| {
            (degrees.get(place as usize) == level).then(|| pair(whole.node(place as usize), 0))
        })?;
        worker.iterate(|losses: Spool<u64>, outbox| {
            let mut next = outbox.runtime().writer();
            whole.read(outbox.runtime(), losses, degrees.is_resident(), |place, loss| {
                let degree = degrees.at(place);
                let goes = *degree == level + 1;
                *degree -= u32::from(*degree > level);
                if goes { next.push(loss) } else { Ok(()) }
            })?;
            going.append(whole.sorted_unless(
                arcs.is_resident(),
                outbox.runtime(),
                next.finish()?,
            )?);
            std::mem::take(&mut going).for_each(|node| {
                arcs.for_each(whole.place(halves(node).0), |entry| {
                    whole.post(outbox, pair(neighbor_of(entry), 0))
                })
            })
        })?;
    }
}
