//! The main job, as every worker runs it: from files of edges to the parts of a graph.
//!
//! `docs/architecture.md` has its stages, and the rules by which the output never depends on the
//! number of workers.

mod card;
mod code_cache;
mod cuts;
pub mod edge_types;
pub mod exchange;
pub mod features;
pub mod intern;
mod locality;
pub mod lookup;
pub mod manifest;
pub mod node_key;
pub mod nodes;
pub mod number;
mod pair_hashes;
pub mod place;
pub mod read;
mod requests;
pub mod run;
pub mod slab;
mod sort;
pub mod weights;
pub mod write;
mod writer;

use std::path::Path;

use self::exchange::Exchanged;
use self::number::Numbered;
use self::read::Shard;
use crate::Result;
use crate::formats::Totals;
use crate::plan::Split;
use crate::store::{Manifest, REJECTED_FILE};
use crate::worker::{Stage, Summary, Worker, run_record};

/// How far a build has come.
enum Reached {
    Start,
    Read(Shard),
    Numbered(Numbered),
    Exchanged(Exchanged),
}

/// Builds the graph in `folder`, and seals it.
pub fn run(worker: &mut Worker, folder: &Path) -> Result<Summary> {
    let (mut manifest, warnings) = write_graph(worker, folder)?;
    let rejected = (manifest.accounting.rows_rejected > 0).then(|| REJECTED_FILE.into());
    let parts = manifest.all_parts();
    worker.stage(Stage::Commit, |worker| {
        Ok(((), worker.seal(&mut manifest, folder, parts, rejected.as_slice())?))
    })?;
    let sources = &worker.plan.sources;
    let run =
        run_record::gather(worker, sources.columns(), [sources.warnings(), warnings].concat())?;
    Ok(Summary { manifest, run, is_repeat: false })
}

/// Makes all of the graph but its manifest, and returns that with the warnings that only the whole
/// input showed.
pub fn write_graph(worker: &mut Worker, folder: &Path) -> Result<(Manifest, Vec<String>)> {
    let mut reached = resume(worker)?;
    // The rows of duplicates are listed on the host.
    let on_one_card = card::serves_all_workers(worker)? && !worker.plan.aggregates();
    // Placing the nodes reads the edges on the host.
    let keeps_edges = on_one_card && !place::is_needed(worker.plan);
    let exchange = if on_one_card { card::exchange } else { exchange::exchange };
    let exchanged = loop {
        reached = match reached {
            Reached::Start => Reached::Read(
                worker.saved_stage(Stage::Read, |it| read::read_with(it, keeps_edges))?,
            ),
            Reached::Read(shard) => {
                Totals::require_a_good_row(&[&shard.input.totals])?;
                Reached::Numbered(
                    worker.saved_stage(Stage::Number, |it| number::number(it, shard))?,
                )
            }
            Reached::Numbered(numbered) => Reached::Exchanged(
                worker.saved_stage(Stage::Exchange, |it| exchange(it, numbered))?,
            ),
            Reached::Exchanged(exchanged) => break exchanged,
        };
    };
    let mut written = write::sort_and_write(worker, exchanged, folder)?;
    let joined = features::join_and_write(worker, &mut written, folder)?;
    let mut warnings = [&written.input.totals.warnings[..], &joined.warnings].concat();
    let manifest = manifest::describe(worker, &written, joined)?;
    if manifest.accounting.edges_merged > 0
        && worker.plan.schema.splits.iter().any(Split::is_by_rows_of_edges)
    {
        let warning = "duplicate edges were merged, and each is in the mask of its first row; `duplicates = \"keep\"` splits them all";
        if worker.runtime.index == 0 {
            worker.context.progress.warn(warning);
        }
        warnings.push(warning.into());
    }
    Ok((manifest, warnings))
}

/// The latest state that a checkpoint holds.
fn resume(worker: &mut Worker) -> Result<Reached> {
    if let Some(exchanged) = worker.resume(Stage::Exchange)? {
        Ok(Reached::Exchanged(exchanged))
    } else if let Some(numbered) = worker.resume(Stage::Number)? {
        Ok(Reached::Numbered(numbered))
    } else {
        Ok(worker.resume(Stage::Read)?.map_or(Reached::Start, Reached::Read))
    }
}
