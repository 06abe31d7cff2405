//! A job's steps, as every worker runs them.
//!
//! Between two steps the graph is always a stored one, in a folder beside the output, of which each
//! worker reads an even share. A step that adds a feature or a result writes only that. One that
//! reshapes the graph makes a [`Draft`], which the stages of the main job number, sort and store.
//! So a job of two steps writes what two jobs of one step would.
//!
//! The arithmetic is the operator library's, on the worker's device, a batch at a time. What is
//! here gets the right rows to the right worker, in an order that no budget or cluster changes.

mod adjacency;
pub mod catalog;
mod degrees;
mod draft;
mod feature;
mod list;
mod matching;
mod nodes;
mod operation;
mod pairs;
mod picker;
mod plain_rows;
mod program;
mod reads;
mod renumber;
mod require;
pub mod sampling_index;
mod sharded;
mod table;
mod tiles;
mod unite;
mod whole;
mod workspace;

use std::path::Path;

use self::draft::{Draft, Numbers};
use self::operation::{Description, Effect, Operation, Outcome, Scope};
use self::program::PlannedStep;
pub use self::program::{Program, Start, plan_nodes};
use self::reads::Reads;
pub use self::sharded::Sharded;
use self::workspace::Workspace;
use crate::build::features::join_to_stored;
use crate::memory::Spool;
use crate::plan::Plan;
use crate::plan::outline::Outline;
use crate::store::{Graph, StoredFeature, StoredStep};
use crate::worker::{Stage, Summary, run_record};
use crate::{Error, Result, build, hooks, sparse};

/// A step has no plan but its own arguments.
type Worker<'a> = crate::worker::Worker<'a, ()>;

/// Builds or opens the graph, takes it through the steps, and seals it with their results in
/// `folder`.
pub fn run(worker: &mut crate::worker::Worker<Program>, folder: &Path) -> Result<Summary> {
    let program = worker.plan;
    if let (Some(plan), []) = (program.build(), &program.steps[..]) {
        return worker.with_plan(plan, |worker| build::run(worker, folder));
    }
    let mut workspace = Workspace::new(folder.into());
    sparse::work_alone();
    let (graph, warnings) = worker.with_plan(&(), |worker| {
        let (mut graph, mut warnings) = workspace.start(worker, &program.start)?;
        if let Some(plan) = &program.attached {
            graph = attach(worker, graph, plan, &mut workspace, &mut warnings)?;
        }
        if program.renumbers_first {
            graph = repartition(worker, &graph, &workspace.next_folder())?.0;
        }
        for step in &program.steps {
            if program.outline.has_open_lengths {
                step.check_against(graph.manifest())?;
            }
            graph =
                worker.step(step.step.op(), |worker| take(worker, graph, step, &mut workspace))?;
        }
        Ok((workspace.own(worker, graph)?, warnings))
    })?;
    let manifest = worker.stage(Stage::Commit, |worker| workspace.finish(worker, graph))?;
    let run =
        run_record::gather(worker, program.columns(), [program.warnings(), warnings].concat())?;
    Ok(Summary { manifest, run, is_repeat: false })
}

/// Stores `graph` afresh in `folder`, with its nodes numbered and placed by its own rules. No file
/// is sealed yet. Also returns pairs of an old number and its new one, but for removed nodes: the workers hold
/// consecutive shares of them, in order.
pub fn repartition<P>(
    worker: &mut crate::worker::Worker<P>,
    graph: &Graph,
    folder: &Path,
) -> Result<(Graph, Spool<[u64; 2]>)> {
    worker.with_plan(&(), |worker| {
        let graph = Sharded::new(worker, graph);
        let mut draft = Draft::whole(&worker.runtime, &graph)?;
        draft.leave_out_removed(&worker.runtime, &graph)?;
        draft.store_with_map(worker, folder, Numbers::Fresh)
    })
}

/// Adds the features of the tables of nodes that a `plan` reads, in place of any of their names.
fn attach(
    worker: &mut Worker,
    mut graph: Graph,
    plan: &Plan,
    workspace: &mut Workspace,
    warnings: &mut Vec<String>,
) -> Result<Graph> {
    let added = Outline::of_plan(plan).features;
    let is_replaced = |it: &StoredFeature| {
        added.iter().any(|new| it.covers(new.domain, new.owner) && it.name == new.name)
    };
    let manifest = graph.manifest();
    for vector in manifest.features.iter().filter(|it| !is_replaced(it)) {
        let mut members = vector.coding.iter().flat_map(|coding| &coding.join);
        if let Some(name) = members.find(|it| manifest.member(vector, it).is_some_and(is_replaced))
        {
            return Err(Error::invalid(
                format!(
                    "the feature {name:?} is joined into {:?}, which would be stale",
                    vector.name
                ),
                "refresh it with `update --stored replace`, or give the new one another name",
            ));
        }
    }
    graph.manifest_mut().features.retain(|it| !is_replaced(it));
    let mut graph = workspace.own(worker, graph)?;
    let (joined, _) =
        worker.with_plan(plan, |worker| join_to_stored(worker, &graph, graph.folder()))?;
    worker.settle(graph.folder())?;
    let manifest = graph.manifest_mut();
    manifest.features.extend(joined.features);
    manifest.node_tables.extend(joined.tables);
    manifest.input.nodes.extend(plan.schema.remembered.nodes.clone());
    manifest.input.masks.retain(|old| {
        joined
            .masks
            .iter()
            .all(|new| (&old.keys.node_type, &old.keys.edges) != (&new.keys.node_type, &None))
    });
    manifest.input.masks.extend(joined.masks);
    warnings.extend(joined.warnings);
    Ok(graph)
}

/// Runs one step, and notes it in the manifest.
fn take(
    worker: &mut Worker,
    mut graph: Graph,
    planned: &PlannedStep,
    workspace: &mut Workspace,
) -> Result<Graph> {
    let step = &planned.step;
    workspace.open_result(worker, step.result())?;
    let effect = step.describe().effect;
    if effect == Effect::AddsFeatures {
        graph = workspace.own(worker, graph)?;
    }
    let outcome = step.operation().run(Scope {
        graph: &Sharded::new(worker, &graph),
        worker,
        space: workspace,
        table: planned.table.as_ref(),
        other: planned.other.as_ref(),
    });
    match outcome.map_err(|error| program::blame(&planned.name, error))? {
        Outcome::Same => {}
        Outcome::Features(added) => {
            worker.settle(graph.folder())?;
            graph.manifest_mut().features.extend(added)
        }
        Outcome::Graph(new) => workspace.discard(worker, std::mem::replace(&mut graph, *new))?,
    }
    let (result, counts) = workspace.close_result(&mut worker.runtime)?;
    let manifest = graph.manifest_mut();
    if effect != Effect::Repartitions {
        let num_nodes = manifest.num_nodes;
        let num_edges = manifest.num_edges;
        manifest.steps.push(StoredStep {
            op: step.op().into(),
            result,
            num_nodes,
            num_edges,
            counts,
        });
    }
    Ok(graph)
}

impl Worker<'_> {
    /// How many edges to hand the operator library at a time.
    fn batch(&self) -> usize {
        hooks::step_size().unwrap_or_else(|| self.batch_edges())
    }

    /// Where the operator library works for this worker.
    fn operators(&self) -> sparse::Device {
        sparse::Device::of_worker(&*self.device)
    }
}
