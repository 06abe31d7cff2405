//! The stage that stores features and masks, once every node and edge has its place.
//!
//! Each row travels to the worker that writes its node or edge. Plain values go straight to their
//! arrays. Those that more depends on are *held*, a feature at a time: masks are made from them
//! first, then encodings are fitted on the training rows and applied, and last vectors are joined.

mod computed;
mod edges;
mod fit;
mod held;
mod join;
mod masks;
mod of_stored;
mod owner;
mod tables;
mod writer;

use std::path::Path;

pub use self::edges::{DUPLICATE, SortedIds};
pub use self::join::{Join, for_each_of_type};
pub use self::of_stored::join_to_stored;
use self::owner::Owner;
pub use self::owner::training_labels;
pub use self::tables::LISTED;
pub use self::writer::{FeatureArray, FeatureWriter};
use super::nodes::Nodes;
use super::read::InputFacts;
use super::write::Written;
use crate::Result;
use crate::graph::Domain;
use crate::plan::ReadMasks;
use crate::store::{JoinAccounting, StoredFeature};
use crate::worker::{Stage, Worker};

/// What the stage has stored.
#[derive(Default)]
pub struct Joined {
    pub features: Vec<StoredFeature>,
    pub tables: Vec<JoinAccounting>,
    /// The masks that updates go on with.
    pub masks: Vec<ReadMasks>,
    pub warnings: Vec<String>,
    bytes: u64,
}

/// Takes the ids of the sorted edges out of what was `written`.
pub fn join_and_write(worker: &mut Worker, written: &mut Written, folder: &Path) -> Result<Joined> {
    let sorted = std::mem::take(&mut written.sorted[0].ids);
    let schema = &worker.plan.schema;
    if !schema.has_edge_features() && schema.node_tables.is_empty() && schema.splits.is_empty() {
        return Ok(Joined::default());
    }
    stage(worker, |worker, joined| {
        let owners = node_owners(worker, &written.nodes, folder);
        write_nodes(worker, &written.input, &written.nodes, owners, joined)?;
        edges::write(worker, &written.input, sorted, folder, joined)
    })
}

fn stage(
    worker: &mut Worker,
    body: impl FnOnce(&mut Worker, &mut Joined) -> Result<()>,
) -> Result<Joined> {
    worker.writing_stage(Stage::Features, |worker| {
        let mut joined = Joined::default();
        body(worker, &mut joined)?;
        if worker.runtime.index == 0 {
            joined.warnings.iter().for_each(|warning| worker.context.progress.warn(warning));
        }
        let bytes = joined.bytes;
        Ok((joined, bytes))
    })
}

fn node_owners<'a>(worker: &Worker, nodes: &Nodes, folder: &'a Path) -> Vec<Owner<'a>> {
    let types = 0..worker.plan.schema.num_node_types();
    types.map(|node_type| Owner::of_nodes(worker, nodes, node_type, folder)).collect()
}

fn write_nodes(
    worker: &mut Worker,
    input: &InputFacts,
    nodes: &Nodes,
    mut owners: Vec<Owner>,
    joined: &mut Joined,
) -> Result<()> {
    let schema = &worker.plan.schema;
    for (index, table) in schema.all_joined() {
        worker.meter(Stage::Features).show(joined.tables.len() as u64, schema.num_tables() as u64);
        let owner = &mut owners[usize::from(table.node_type)];
        tables::write(worker, input, nodes, index, owner, joined)?;
    }
    for split in schema.splits.iter().filter(|split| split.subject.0 == Domain::Node) {
        masks::of_nodes(worker, split, nodes, &mut owners[split.subject.1], joined)?;
    }
    owners.iter_mut().try_for_each(|owner| computed::write(worker, owner, joined))
}
