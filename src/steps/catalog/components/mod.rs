//! `components`: labels each node with one of its component, and then numbers those by their sizes.

mod contraction;
mod strong;
mod union_find;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::formats::any_case;
use crate::graph::Dtype;
use crate::memory::Paged;
use crate::plan::outline::Outline;
use crate::steps::require::Checked;
use crate::steps::whole::{Whole, declare, halves, pair};
use crate::steps::{Description, Effect, Operation, Outcome, Scope, Worker};
use crate::store::ColumnType;

/// Stores each node's component, from 0 for the largest.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[non_exhaustive]
pub struct Components {
    /// Its node feature, and its folder in `results/` (default: the step's `op`).
    pub name: Option<String>,
    /// Whether the edges' direction counts.
    #[serde(deserialize_with = "any_case")]
    pub kind: Connection,
    /// Only edges of these relations, or types such as `user:buys:item` (default: all).
    pub edge_types: Vec<String>,
}

/// When two nodes are in one component.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Connection {
    /// There is a path between them, in whatever directions.
    #[default]
    Weak,
    /// Each can be reached from the other.
    Strong,
}

impl Operation for Components {
    fn describe(&self) -> Description<'_> {
        Description::new(Effect::AddsFeatures, "forests or contracted edges; labels by node")
            .with_result(&self.name)
    }

    fn check(&self, outline: &mut Outline, _: Option<&Outline>) -> Checked {
        outline.edge_types("edge-types", &self.edge_types)?;
        declare(outline, self.name.as_deref().unwrap_or("components"), Dtype::I64)
    }

    fn run(&self, Scope { worker, graph, space, .. }: Scope) -> Result<Outcome> {
        let whole = Whole::new(worker, graph, &self.edge_types)?;
        let fits = whole.memory.holds(whole.total * size_of::<u32>());
        let labels = match (self.kind, worker.runtime.fold(fits, |a, b| a && b)?) {
            (Connection::Strong, _) => strong::label(worker, &whole)?,
            (Connection::Weak, true) => union_find::label(worker, &whole)?,
            (Connection::Weak, false) => contraction::label(worker, &whole)?,
        };
        let (mut found, count) = number(worker, &whole, labels)?;
        space.count("components", count);
        let columns = [("component", ColumnType::Int64), ("size", ColumnType::Int64)];
        whole.publish(worker, space, Dtype::I64, &columns, |place, table| {
            let [component, size] = found.get(place).map(u64::from);
            table.word(component)?;
            table.word(size).map(|()| component)
        })
    }
}

/// Each of our nodes as its own label.
fn alone(whole: &Whole) -> Result<Paged<u32>> {
    let mut labels = whole.per_node(0)?;
    (0..whole.len).for_each(|place| labels.set(place, whole.node(place)));
    Ok(labels)
}

/// The number and the size of each of our nodes' components, and our share of their count.
fn number(
    worker: &mut Worker,
    whole: &Whole,
    mut labels: Paged<u32>,
) -> Result<(Paged<[u32; 2]>, u64)> {
    let runtime = &mut worker.runtime;
    let mut ranks = whole.ranks(runtime)?;
    let mut present = whole.present(runtime)?;
    let members = runtime.route(|outbox| {
        let mut places = (0..whole.len).filter(|&place| present.get(place) == 1);
        places.try_for_each(|place| whole.post(outbox, pair(labels.get(place), ranks.get(place))))
    })?;
    drop((ranks, present));

    // For each label: first its least rank, and then its number; and its size.
    let mut found = whole.per_node([u32::MAX, 0])?;
    whole.read(runtime, members, found.is_resident(), |place, member| {
        let [least, size] = found.at(place);
        (*least, *size) = (halves(member).1.min(*least), *size + 1);
        Ok(())
    })?;
    let mut ordered = runtime.writer();
    for place in 0..whole.len {
        let [least, size] = found.get(place);
        if size > 0 {
            ordered.push([pair(!size, least), whole.node(place).into()])?;
        }
    }
    let ordered = runtime.sort_across(ordered.finish()?)?.into_spool()?;
    let mut numbers = runtime.enumerate(ordered.len())?.ours;
    let count = ordered.len();
    let numbered = runtime.route(|outbox| {
        ordered.for_each(|[_, label]| {
            whole.post(outbox, pair(label as u32, numbers.next().unwrap_or(0) as u32))
        })
    })?;
    whole.read(runtime, numbered, found.is_resident(), |place, message| {
        found.at(place)[0] = halves(message).1;
        Ok(())
    })?;
    Ok((whole.fetch(runtime, &mut labels, &mut found)?, count))
}
