//! The last stage: finds where a task's outputs are staged, and puts them in place.
//!
//! A finished dataflow is not yet a success. The first worker commits only when every worker has
//! reported, no input has changed, and the edges that were read equal those accounted for.

use std::path::{Path, PathBuf};

use super::{Context, RunRecord, Summary, Worker};
use crate::error::IoContext;
use crate::hooks::fault_point;
use crate::storage::{self, is_url};
use crate::store::{self, Manifest, Staging, Trial};
use crate::{Error, Result};

/// Refuses a `folder`, in which `output` is staged, that the ranks cannot write together.
fn require_shared<P>(worker: &mut Worker<P>, folder: &Path, output: &Path) -> Result<()> {
    let ranks = worker.context.processes;
    if ranks == 1 {
        return Ok(());
    }
    store::look_afresh(folder);
    let is_there = match is_url(folder) {
        true => {
            !worker.runtime.is_leader()
                || !storage::entries(folder).cannot("read", output)?.is_empty()
        }
        false => folder.is_dir(),
    };
    if !is_there {
        let problem = format!("{} is not the folder that rank 0 writes to", output.display());
        let help =
            "give every rank the same output, in a bucket or on a file system that they share";
        return Err(Error::invalid(problem, help));
    } else if is_url(folder) {
        return Ok(());
    }
    let path = folder.with_extension("shared");
    let unfit = || Error::unfit(output, "let several hosts write one file");
    let trial =
        worker.runtime.is_leader().then(|| Trial::open(&path)).transpose().map_err(unfit())?;
    worker.runtime.barrier()?;
    let is_lost = fault_point("share-file", worker.runtime.index).is_err();
    let trial = trial.filter(|_| !is_lost);
    trial.map_or(Ok(()), |trial| trial.mark(worker.context.rank)).map_err(unfit())?;
    worker.runtime.barrier()?;
    if worker.runtime.is_leader() {
        Trial::find_marks(&path, ranks).map_err(unfit())
    } else {
        Ok(())
    }
}

/// Where rank 0 has staged the task's output, and then each of the job's exports. The ranks must
/// be able to write those that are folders together.
pub fn find_staged_folders<P>(worker: &mut Worker<P>) -> Result<Vec<PathBuf>> {
    let &Context { output, staging, exports, .. } = worker.context;
    let names: Vec<_> = staging.iter().map(|staging| staging.name()).collect();
    let names = worker.runtime.gather(&names)?.swap_remove(0);
    let exports = exports.iter().map(|export| (export.path.as_path(), export.to.is_folder()));
    let mut places = Vec::new();
    for ((output, is_folder), name) in [(output, true)].into_iter().chain(exports).zip(names) {
        let place = store::beside(output)?.1.join(name);
        if is_folder {
            require_shared(worker, &place, output)?;
        }
        places.push(place);
    }
    Ok(places)
}

/// Commits the sealed generation in the folder `staged`.
pub fn commit_generation<P>(
    worker: &mut Worker<P>,
    staged: &Path,
    manifest: Manifest,
    run: RunRecord,
) -> Result<Summary> {
    write_manifest(worker, &manifest, &run)?;
    conclude(worker, |staging| staging[0].commit_generation(&manifest))?;
    Ok(Summary { manifest: manifest.committed_from(staged), run, is_repeat: false })
}

/// Completes the sealed graph or generation that is staged.
pub fn write_manifest<P>(
    worker: &mut Worker<P>,
    manifest: &Manifest,
    run: &RunRecord,
) -> Result<()> {
    let staging = worker.context.staging;
    worker.on_first_worker(|| {
        manifest.check().map_err(|problem| Error::Bug { message: problem.into() })?;
        staging[0].write_manifest(manifest, run)
    })
}

/// Has the first worker `commit`, if no rank's inputs have changed, and the others wait for that.
pub fn conclude<P>(
    worker: &mut Worker<P>,
    commit: impl FnOnce(&[Staging]) -> Result<()>,
) -> Result<()> {
    if worker.runtime.is_leader() {
        (worker.context.require_unchanged_inputs)()?;
    }
    worker.runtime.barrier()?;
    if worker.runtime.index > 0 {
        return worker.runtime.barrier();
    }
    worker.runtime.cancel.check()?;
    commit(worker.context.staging)?;
    // Once the output is in place the job has succeeded, even if another rank dies just now.
    let _ = worker.runtime.barrier();
    Ok(())
}
