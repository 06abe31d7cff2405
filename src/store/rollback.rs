//! The generations that a graph can still go back to, and the going back.

use std::path::Path;

use serde::Serialize;

use super::generation::{History, PathSet, remove_undone};
use super::lease::Lease;
use super::{Graph, Manifest, Staging, StoredUpdate, sync};
use crate::error::IoContext;
use crate::storage::is_url;
use crate::{Error, Result};

/// A generation that is still stored.
#[derive(Serialize)]
pub struct KeptGeneration {
    pub num_nodes: u64,
    pub num_edges: u64,
    #[serde(flatten)]
    pub update: StoredUpdate,
}

impl Graph {
    /// The oldest comes first, and the present one last.
    pub(crate) fn generations(&self) -> Result<Vec<KeptGeneration>> {
        let kept = |manifest: &Manifest| KeptGeneration {
            num_nodes: manifest.num_nodes,
            num_edges: manifest.num_edges,
            update: manifest.update.clone().unwrap_or_default(),
        };
        let history = History::read(&self.folder, &self.manifest)?;
        // A damaged one is for `verify` to report.
        let earlier = history.committed.iter().filter_map(|&after| history.before(after).ok());
        Ok(earlier.map(|manifest| kept(&manifest)).chain([kept(&self.manifest)]).collect())
    }
}

/// Makes the generation before the `present` one current, once its own files are known to be sound.
/// `staging` is the right to write the graph in `folder`, and `check` may stop it.
pub fn roll_back(
    folder: &Path,
    present: &Manifest,
    staging: &Staging,
    check: impl Fn() -> Result<()>,
) -> Result<Manifest> {
    // It keeps the earlier generation from being dropped meanwhile.
    let _lease = is_url(folder).then(|| Lease::take(folder, folder, &check)).transpose()?;
    let generation = present.generation();
    let history = History::read(folder, present)?;
    if generation == 0 {
        return Err(Error::invalid(
            format!("{} is as it was built: there is no update to undo", folder.display()),
            "`inspect` lists its generations",
        ));
    } else if history.committed.last() != Some(&generation) {
        let problem =
            format!("generation {} of {} has been dropped", generation - 1, folder.display());
        return Err(Error::invalid(problem, "to be able to go back, pass `--keep 1` to `compact`"));
    }
    let before = Graph::staged(folder.into(), history.before(generation)?);
    let mut in_use = PathSet::default();
    in_use.extend(present.all_files().map(|(file, _)| file));
    before.verify_share(0, 1, |file| !in_use.contains(file), check)?;

    // The copy in the generation's folder stays, and so tells the next writer to remove that.
    staging.restore(&folder.join(present.previous_file(generation)))?;
    // The generation is gone, so the rollback has succeeded whatever happens here.
    let _ = sync(folder)
        .cannot("write", folder)
        .and_then(|()| remove_undone(folder, present, &before.manifest));
    Ok(before.manifest)
}
