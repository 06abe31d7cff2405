//! Applies changes to a stored graph, and commits the result as its next generation.
//!
//! No node changes its number or its part, and the bytes never depend on the number of workers.
//! The changes are sorted and compared with the stored rows, which turns them into *edits*: what to
//! leave out and put in at which position. A part without edits or new nodes keeps its files. In
//! the others, the stretches between two edits are copied as they are.

mod changes;
mod edge_arrays;
mod edits;
mod features;
mod fresh_rows;
mod homes;
mod manifest;
mod new_nodes;
mod plan;
mod recall;
mod removal;
mod renumber;
mod rewrite;
mod splice;
mod stored_types;

use std::path::Path;

use self::changes::Side;
use self::new_nodes::NewNodes;
use self::removal::Removal;
use self::rewrite::Generation;
use crate::build::{lookup, read};
use crate::formats::Totals;
use crate::memory::Spool;
use crate::plan::Plan;
use crate::store::{Manifest, Numbering, REJECTED_FILE};
use crate::worker::{Stage, Summary, Worker, commit, run_record};
use crate::{Error, Result};

pub use homes::{PartLoads, Ranges};
pub use new_nodes::misfit;
pub use plan::{UpdatePlan, require_updatable};
pub use renumber::{renumber, require_renumberable};

type Updater<'a> = Worker<'a, UpdatePlan>;

pub fn update(worker: &mut Updater) -> Result<Summary> {
    let plan = worker.plan;
    if plan.is_repeat() {
        let run = run_record::gather(worker, String::new(), Vec::new())?;
        return Ok(Summary { manifest: plan.graph.manifest().clone(), run, is_repeat: true });
    }
    let folder = commit::find_staged_folders(worker)?.swap_remove(0);
    let removals = plan.removals.as_ref().map(|plan| read_side(worker, plan)).transpose()?;
    let mut additions = plan.additions.as_ref().map(|plan| read_side(worker, plan)).transpose()?;
    let totals = removals.iter().chain(&additions).map(|side| &side.shard.input.totals);
    Totals::require_a_good_row(&Vec::from_iter(totals))?;
    let mut doubts = check_types(plan.graph.manifest(), [&removals, &additions])?;
    // Rows that have not landed yet must not use the key up.
    let is_early = additions.as_ref().is_some_and(Side::is_all_filtered);
    doubts.extend(plan.key.as_ref().filter(|_| is_early).map(|key| {
        format!(
            "`where` holds of no edge to add, so the key {key} is not taken, and can be tried again"
        )
    }));
    if worker.runtime.index == 0 {
        doubts.iter().for_each(|warning| worker.context.progress.warn(warning));
    }
    let removal = Removal::find(worker, additions.as_ref())?;
    let new_nodes = additions.as_mut().map(|side| NewNodes::number(worker, side)).transpose()?;

    let mut next = manifest::grown(
        plan,
        plan.key.clone().filter(|_| !is_early),
        additions.as_ref().zip(new_nodes.as_ref()),
    )?;
    removal.describe(&mut next);
    let refreshed = features::refresh(worker, &mut next, &folder)?;
    let numbering = Numbering::new(&next);
    let sides = [removals.as_ref(), additions.as_ref()];
    let mut edited = Vec::new();
    for direction in plan.graph.directions() {
        let changes =
            changes::exchange(worker, sides, &removal.edges, &next, &numbering, direction)?;
        edited.push(edits::compare(worker, changes, &next, &numbering, direction)?);
    }
    let stored = plan.graph.manifest();
    let loses_nodes =
        |&part: &usize| stored.parts[part].ranges().any(|nodes| removal.changes(nodes));
    let changed =
        stored.all_parts().into_iter().filter(loses_nodes).chain(refreshed.1.clone()).collect();
    let rewritten = manifest::account(worker, &mut next, sides, &edited, changed)?;
    let rejected = write_rejected(worker, sides, &next, &folder)?;
    let (columns, warnings) = describe_input(sides);
    let warnings = [plan.warnings(), doubts, warnings].concat();

    let new_ids =
        new_nodes.as_ref().map(|nodes| nodes.deal_ids(&mut worker.runtime)).transpose()?;
    let additions = additions.zip(new_nodes);
    let fresh = features::join(worker, additions, &edited[0], &mut next, &folder)?;
    worker.stage(Stage::Write, |worker| {
        let new_ids = new_ids.unwrap_or_default();
        let generation = Generation {
            next: &next,
            edited: &edited,
            new_ids,
            fresh,
            refreshed,
            removal: &removal,
            numbering: &numbering,
            folder: &folder,
        };
        Ok(((), generation.write(worker, &rewritten)?))
    })?;

    worker.stage(Stage::Commit, |worker| {
        Ok(((), worker.seal(&mut next, &folder, rewritten, rejected.as_slice())?))
    })?;
    let run = run_record::gather(worker, columns, warnings)?;
    commit::commit_generation(worker, &folder, next, run)
}

/// The worker that compares and writes a part.
fn part_owner(part: usize, workers: usize) -> usize {
    part % workers
}

/// Reads the removals or the additions, and finds the nodes of theirs that the graph has.
fn read_side<'a>(worker: &mut Updater, plan: &'a Plan) -> Result<Side<'a>> {
    let graph = &worker.plan.graph;
    worker.with_plan(plan, |worker| {
        worker.stage(Stage::Read, |worker| {
            let (mut shard, rows) = read::read(worker)?;
            lookup::look_up(worker, graph, &mut shard)?;
            Ok((Side { plan, shard }, rows))
        })
    })
}

/// Refuses edges of a type that the graph made as another's reverse, and returns a warning about
/// any type that it has not, which may be misspelt.
fn check_types(stored: &Manifest, sides: [&Option<Side>; 2]) -> Result<Vec<String>> {
    let outcomes = ["none of its edges can be removed", "it is being added"];
    let mut warnings = Vec::new();
    for (side, outcome) in sides.into_iter().zip(outcomes) {
        let read = side.iter().flat_map(|side| &side.shard.input.edge_types.all);
        let unknown: Vec<_> =
            read.filter(|read| stored.edge_types.binary_search(read).is_err()).collect();
        for (made, (given, is_made)) in stored.edge_types.iter().zip(stored.reverse_types()) {
            if stored.options.undirected && is_made && unknown.contains(&&made.reversed()) {
                let given = &stored.edge_types[given];
                return Err(Error::invalid(
                    format!("the edges of the type {made} only mirror those of {given}"),
                    format!("give the changes as {given}, and their reverses follow"),
                ));
            }
        }
        let first = unknown.iter().min_by_key(|of| of.relation.len());
        warnings.extend(first.map(|of| format!("the graph has no edge type {of}, so {outcome}")));
    }
    Ok(warnings)
}

/// Lists the bad rows that were skipped. Returns the file's name, if there are any.
fn write_rejected(
    worker: &mut Updater,
    sides: [Option<&Side>; 2],
    next: &Manifest,
    folder: &Path,
) -> Result<Option<String>> {
    let mut lines = Spool::default();
    for input in sides.into_iter().flatten().map(|side| &side.shard.input) {
        if input.totals.rows_rejected > 0 {
            let ours = input.rejected.clone();
            lines.append(
                worker.runtime.route(|out| ours.for_each_page(|bytes| out.extend(0, bytes)))?,
            );
        }
    }
    let name = format!("{}/{REJECTED_FILE}", next.generation_folder());
    if lines.len() > 0 {
        let mut file = worker.files().at(folder.join(&name), 0);
        file.append(lines, || worker.runtime.cancel.check())?;
        file.finish_file()?;
    }
    Ok(next.update.as_ref().filter(|update| update.rows_rejected > 0).map(|_| name))
}

/// The columns that were used, and the warnings that only the whole input showed.
fn describe_input(sides: [Option<&Side>; 2]) -> (String, Vec<String>) {
    let mut columns = Vec::new();
    let mut warnings = Vec::new();
    for (name, side) in ["to remove", "to add"].into_iter().zip(sides) {
        let Some(Side { plan, shard }) = side else { continue };
        columns.extend(
            (!plan.schema.edge_tables.is_empty())
                .then(|| format!("{name}: {}", plan.sources.columns())),
        );
        warnings.extend(shard.input.totals.warnings.clone());
    }
    (columns.join("; "), warnings)
}
