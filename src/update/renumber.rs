//! Numbers and places an updated graph's nodes afresh, as a build would, in a generation of its own.
//!
//! That generation also holds the map from the old numbers to the new, so whatever was keyed by the
//! old can follow.

use crate::graph::Dtype;
use crate::plan::Partition;
use crate::store::{Graph, MAP_FILE, StoredUpdate};
use crate::worker::{Stage, Summary, Worker, commit, run_record};
use crate::{Error, Result, steps};

pub fn require_renumberable(graph: &Graph) -> Result<()> {
    super::require_updatable(graph)?;
    if graph.manifest().options.partition != Partition::Assignment {
        return Ok(());
    }
    Err(Error::invalid(
        "the graph's parts were assigned from a table, so there is no rule to rebalance them by",
        "leave `--renumber` out, or build it again with `--from DIR --partition RULE`",
    ))
}

pub fn renumber(worker: &mut Worker<Graph>) -> Result<Summary> {
    let graph = worker.plan;
    let stored = worker.plan.manifest();
    let folder = commit::find_staged_folders(worker)?.swap_remove(0);
    let update = StoredUpdate { parts_written: stored.parts.len() as u64, ..stored.next_update() };
    let generation = update.folder();
    worker.verified(graph)?;
    let (fresh, map) = steps::repartition(worker, graph, &folder.join(&generation))?;

    let mut next = fresh.manifest().clone();
    let map_name = format!("{generation}/{MAP_FILE}");
    next.parts.iter_mut().for_each(|part| part.path = format!("{generation}/{}", part.path));
    next.files = stored.files.clone();
    next.files.retain(|name, _| !name.ends_with(MAP_FILE));
    next.update = Some(StoredUpdate { new_numbers: Some(map_name.clone()), ..update });
    worker.stage(Stage::Commit, |worker| {
        let mut map = worker.runtime.rows(map);
        let mut numbers = worker.runtime.writer();
        for old in worker.runtime.even_shares(stored.num_nodes).ours {
            numbers.push(map.seek(old)?.map_or(-1, |&[_, new]| new.cast_signed()))?;
        }
        let numbers = numbers.finish()?;
        worker.write_array(folder.join(&map_name), Dtype::I64, numbers)?;
        let parts = next.all_parts();
        Ok(((), worker.seal(&mut next, &folder, parts, &[map_name])?))
    })?;
    let run = run_record::gather(worker, String::new(), Vec::new())?;
    commit::commit_generation(worker, &folder, next, run)
}
