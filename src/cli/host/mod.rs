//! Adapts the engine to a process of its own: to its variables, and to its panic hook. A program
//! that embeds the engine leaves this out with [`Runner::embedded`].

mod slurm;
#[cfg(test)]
mod tests;
mod variables;

use std::ffi::OsString;
use std::panic;
use std::path::Path;
use std::sync::{Once, OnceLock};

use crate::engine::Runner;
use crate::job::Job;
use crate::plan::{Changes, Config};
use crate::store::Dropped;
use crate::worker::Summary;
use crate::{Manifest, Result, formats};

/// Set if the command runs within an interpreter: what starts it so again, and the memory that
/// the interpreter takes.
pub(crate) static INTERPRETER: OnceLock<(Vec<OsString>, usize)> = OnceLock::new();

impl Default for Runner {
    fn default() -> Self {
        // A decoder's panic over a damaged file becomes an error, so the hook need not hear of it.
        static WRAP_HOOK: Once = Once::new();
        WRAP_HOOK.call_once(|| {
            let hook = panic::take_hook();
            panic::set_hook(Box::new(move |panic| {
                if !formats::is_guarded() {
                    hook(panic);
                }
            }));
        });
        let host_bytes = INTERPRETER.get().map_or(0, |&(_, bytes)| bytes);
        Runner { environment: &variables::OF_PROCESS, host_bytes, ..Runner::embedded() }
    }
}

impl Runner {
    /// A runner that reports nothing and cannot be interrupted. It takes what a [`Config`] leaves
    /// out from the variables of Slurm, Open MPI and Kubernetes, and from `GRAPHMILL_SECRET`.
    pub fn new() -> Runner {
        Runner::default()
    }
}

/// Builds the graph that `job` describes. The output is whole, or as it was before.
pub fn run(job: &Job, config: &Config) -> Result<Summary> {
    Runner::new().run(job, config)
}

/// Applies `changes` to the graph in the folder `graph`. No node changes its number or its part,
/// and the new generation is whole or absent.
///
/// ```
/// use graphmill::{Changes, Config, Input, Job};
///
/// # fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let folder = tempfile::tempdir()?;
/// let [old, new, graph] = ["old.csv", "new.csv", "graph"].map(|name| folder.path().join(name));
/// std::fs::write(&old, "from,to\nelm,oak\n")?;
/// std::fs::write(&new, "from,to\noak,ash\n")?;
/// graphmill::run(&Job::new([&old], &graph), &Config::default())?;
///
/// let mut changes = Changes::default();
/// changes.remove.push(Input::new([old]));
/// changes.add.push(Input::new([new]));
/// let manifest = graphmill::update(&graph, &changes, &Config::default())?.manifest;
/// assert_eq!((manifest.generation(), manifest.num_nodes, manifest.num_edges), (1, 3, 1));
///
/// assert_eq!(graphmill::compact(&graph, 0)?.generations, 1);
/// # Ok(())
/// # }
/// ```
pub fn update(graph: impl AsRef<Path>, changes: &Changes, config: &Config) -> Result<Summary> {
    Runner::new().update(graph, changes, config)
}

/// Drops the old generations of the graph in the folder `graph`, but for the last `keep`, and
/// removes the files that only they use.
pub fn compact(graph: impl AsRef<Path>, keep: usize) -> Result<Dropped> {
    Runner::new().compact(graph.as_ref(), keep, &Config::default())
}

/// Undoes the last update of the graph in the folder `graph`, and forgets its key. Returns the
/// manifest of the generation that is current again.
pub fn rollback(graph: impl AsRef<Path>) -> Result<Manifest> {
    Runner::new().rollback(graph.as_ref(), None).map(|(manifest, _)| manifest)
}
