//! Numbers and places an updated graph's nodes afresh, as a build would, in a generation of its own.
//!
//! That generation also holds the map from the old numbers to the new, so whatever was keyed by the
//! old can follow.

use std::path::PathBuf;

use crate::dataflow::{Stage, Summary, Worker, commit, run_record, steps};
use crate::graph::Dtype;
use crate::job::Partition;
use crate::memory::Spool;
use crate::store::{FileWriter, Graph, HEADER_BYTES, StoredUpdate, npy_header};
use crate::{Error, Result};

const MAP_FILE: &str = "new_numbers.npy";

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
    let (graph, stored) = (worker.plan, worker.plan.manifest());
    let folder = commit::find_staged_folder(worker, graph.folder())?;
    let update = StoredUpdate { parts_written: stored.parts.len() as u64, ..stored.next_update() };
    let generation = update.folder();
    worker.with_plan(&(), |worker| steps::verified(worker, graph))?;
    let (fresh, map) = steps::repartition(worker, graph, &folder.join(&generation))?;

    let (mut next, map_name) = (fresh.manifest().clone(), format!("{generation}/{MAP_FILE}"));
    next.parts.iter_mut().for_each(|part| part.path = format!("{generation}/{}", part.path));
    next.files = stored.files.clone();
    next.files.retain(|name, _| !name.ends_with(MAP_FILE));
    next.update = Some(StoredUpdate { new_numbers: Some(map_name.clone()), ..update });
    worker.stage(Stage::Commit, |worker| {
        write_map(worker, map, folder.join(&map_name))?;
        Ok(((), commit::seal(worker, &mut next, &folder, [(None, map_name)])?))
    })?;
    let run = run_record::gather(worker, String::new(), Vec::new())?;
    commit::conclude(worker, |staging| staging.commit_generation(&next, &run))?;
    Ok(Summary { manifest: next, run })
}

/// Writes each worker's pairs of an old number and a new one, and waits for the others'.
fn write_map(worker: &mut Worker<Graph>, pairs: Spool, path: PathBuf) -> Result<()> {
    let shares = worker.peers.gather(&pairs.len::<[u64; 2]>())?;
    if worker.peers.index == 0 {
        let mut file = FileWriter::at(path.clone(), 0)?;
        file.write(&npy_header(Dtype::I64, &[shares.iter().sum()]))?;
        file.finish()?;
    }
    let before: u64 = shares[..worker.peers.index].iter().sum();
    let mut file = FileWriter::at(path, HEADER_BYTES as u64 + 8 * before)?;
    pairs
        .for_each(|pairs: &[[u64; 2]]| pairs.iter().try_for_each(|&[_, new]| file.write(&[new])))?;
    file.finish()?;
    worker.peers.gather(&()).map(drop)
}
