//! All that a process can set up, or refuse, before it meets the others.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::aside::aside;
use super::identity::{self, Aspects};
use super::resources::{Resources, intake};
use super::task::{Planned, Task};
use crate::Result;
use crate::cluster::{CancelToken, Seat};
use crate::formats::Pipes;
use crate::memory::{Pool, Scratch};
use crate::plan::Config;
use crate::storage::{for_each_at_once, is_url};
use crate::store::{self, GraphStamp};

pub struct Prepared {
    pub planned: Planned,
    pub resources: Resources,
    /// One for each worker.
    pub scratch: Vec<Scratch>,
    pub identity: Aspects,
    pub stamps: Vec<GraphStamp>,
}

impl Prepared {
    pub fn new(
        task: &Task,
        config: &Config,
        pipes: &Pipes,
        seat: Seat,
        cancel: &CancelToken,
    ) -> Result<Prepared> {
        let task = task.clone();
        let config = config.clone();
        let pipes = pipes.clone();
        // Planning may open a million files, or count the rows of a long one.
        aside(cancel, move || {
            let with_aspects = seat.processes > 1 || config.checkpoint.is_some();
            let (planned, mut identity) = task.plan(intake(&pipes, seat), with_aspects)?;
            task.require_inputs_kept(&planned)?;
            let resources = task.claim(&planned, &config, seat)?;
            let scratch = make_scratch(&task, &config, &resources)?;
            identity.extend(identity::of_place(&config, seat.processes, scratch.len()));
            identity.extend(
                resources.uploads.map(|(part, _)| ("upload part".into(), part.to_string())),
            );
            let stamps = planned.unlocked_graphs().into_iter().map(|graph| graph.stamp());
            let stamps = stamps.collect::<Result<_>>()?;
            Ok(Prepared { planned, resources, scratch, identity, stamps })
        })
    }
}

/// Requires each input of a task to be as it was when `stamps` were taken of its graphs.
pub fn require_unchanged(planned: &Planned, stamps: &[GraphStamp]) -> Result<()> {
    let (objects, files): (Vec<_>, Vec<_>) = planned.files().partition(|file| is_url(&file.path));
    files.iter().try_for_each(|file| file.require_unchanged())?;
    for_each_at_once(&objects, |object| object.require_unchanged())?;
    let mut graphs = planned.unlocked_graphs().into_iter().zip(stamps);
    graphs.try_for_each(|(graph, &stamp)| graph.require_unchanged(stamp))
}

/// A spill file for each worker.
pub fn make_scratch(task: &Task, config: &Config, resources: &Resources) -> Result<Vec<Scratch>> {
    let pool = Pool::new(resources.budget.resident_pages);
    let folder = spill_folder(config, task.outputs()?[0].path)?;
    resources.devices.iter().map(|_| Scratch::new(Arc::clone(&pool), &folder)).collect()
}

/// Beside the output by default: that disk has room for a graph, and `/tmp` is often memory.
pub fn spill_folder(config: &Config, output: &Path) -> Result<PathBuf> {
    if let Some(folder) = &config.temp_dir {
        return match is_url(folder) {
            true => Err(crate::Error::invalid(
                "the folder to spill to is a URL",
                "give `--temp-dir` one on a disk",
            )),
            false => Ok(folder.clone()),
        };
    } else if is_url(output) {
        return Ok(std::env::temp_dir());
    }
    // Rank 0 may not have made the output's parents yet.
    let (parent, _) = store::beside(output)?;
    Ok(parent.ancestors().find(|folder| folder.is_dir()).unwrap_or(output).into())
}
