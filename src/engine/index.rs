//! Finds a sampler's index, and builds it if there is none.
//!
//! An index is named after all that it depends on, so one that is there is right. Each graph has a
//! folder of them, which keeps those of one generation.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::json;
use xxhash_rust::xxh3::xxh3_64;

use super::Runner;
use super::task::Task;
use crate::plan::Config;
use crate::sampling::{Index, IndexOptions, Layout, NeighborSampler};
use crate::steps::{Sharded, sampling_index};
use crate::storage::{cache_folder, is_url};
use crate::store::{Contents, Graph, Staging, resolve};
use crate::worker::{Stage, Summary, Worker, commit, run_record};
use crate::{Error, Result};

/// How long to wait before looking again at an index that another process is building.
const PAUSE: Duration = Duration::from_millis(100);

impl Runner {
    /// Opens a sampler of `graph`. The first call for some `options` builds their index, in this
    /// process, with the workers and the memory of `config`. Others that want it meanwhile wait.
    pub fn sampler(
        &self,
        graph: &Graph,
        options: &IndexOptions,
        config: &Config,
    ) -> Result<NeighborSampler> {
        let manifest = graph.manifest();
        options.check(manifest)?;
        let hash = |value| xxh3_64(serde_json::Value::to_string(&value).as_bytes());
        let generation = format!("{:016x}", hash(json!(manifest)));
        let keys = json!([Layout::VERSION, IndexOptions { folder: None, ..options.clone() }]);
        let name = format!("{generation}-{:016x}", hash(keys));
        let homes = homes(graph.folder(), options)?;
        let find = || homes.iter().map(|home| home.join(&name)).find(|it| it.is_dir());
        loop {
            if let Some(folder) = find() {
                return Index::open(&folder, manifest, options, u64::MAX).map(NeighborSampler::new);
            }
            let is_free = |home: &&PathBuf| {
                Staging::check(&home.join(&name), false, Contents::Export).is_ok()
            };
            let home = homes.iter().find(is_free).unwrap_or(&homes[0]);
            let task = Task::Index {
                graph: graph.folder().into(),
                manifest: Box::new(manifest.clone()),
                options: options.clone(),
                folder: home.join(&name),
            };
            let alone = Runner { environment: &(), ..self.clone() };
            let Config { workers, memory, temp_dir, .. } = config.clone();
            match alone.perform(&task, &Config { workers, memory, temp_dir, ..Config::default() }) {
                Ok(_) => remove_others(home, &generation),
                Err(Error::OutputBusy { .. }) => std::thread::sleep(PAUSE),
                Err(error) if find().is_none() => return Err(error),
                Err(_) => {}
            }
            self.cancel().check()?;
        }
    }
}

/// The folders that may hold a graph's indexes, the best first.
fn homes(graph: &Path, options: &IndexOptions) -> Result<Vec<PathBuf>> {
    let graph = resolve(graph)?;
    let name = graph.file_name().unwrap_or_default().to_string_lossy();
    let unique = format!("{name}-{:016x}.index", xxh3_64(graph.as_os_str().as_encoded_bytes()));
    if let Some(folder) = &options.folder {
        return Ok(vec![folder.join(unique)]);
    }
    let beside = (!is_url(&graph)).then(|| graph.with_file_name(format!("{name}.index")));
    Ok(beside.into_iter().chain([cache_folder().join(unique)]).collect())
}

/// Removes the indexes of other generations. Whoever has one open can go on with it.
fn remove_others(home: &Path, generation: &str) {
    let is_hash = |word: &str| word.len() == 16 && word.bytes().all(|it| it.is_ascii_hexdigit());
    for entry in home.read_dir().into_iter().flatten().flatten() {
        if let Some((of, keys)) = entry.file_name().to_string_lossy().split_once('-')
            && is_hash(of)
            && is_hash(keys)
            && of != generation
        {
            let _ = std::fs::remove_dir_all(entry.path());
        }
    }
}

/// One worker's part in building an index.
pub(super) fn build(
    worker: &mut Worker<()>,
    graph: &Graph,
    options: &IndexOptions,
) -> Result<Summary> {
    let folder = commit::find_staged_folders(worker)?.swap_remove(0);
    let (index, count, cancel) =
        (worker.runtime.index, worker.runtime.count, worker.runtime.cancel);
    let named = [&options.time, &options.weights, &options.mask];
    let unread =
        graph.manifest().features.iter().filter(|it| !named.contains(&&Some(it.name.clone())));
    let unread = Vec::from_iter(unread.map(|it| &it.file));
    let is_read = |path: &Path| {
        !(path.iter().any(|name| name == "results") || unread.iter().any(|it| path.ends_with(it)))
    };
    graph.verify_share(index, count, is_read, || cancel.check())?;
    worker.stage(Stage::Sort, |worker| {
        let graph = Sharded::new(worker, graph);
        sampling_index::write(worker, &graph, options, &folder).map(|()| ((), 0))
    })?;
    worker.stage(Stage::Commit, |worker| Ok(((), worker.seal_unlisted(&folder)?)))?;
    let run = run_record::gather(worker, String::new(), Vec::new())?;
    let staging = worker.context.staging;
    worker.on_first_worker(|| staging[0].write_export_list(&run))?;
    commit::conclude(worker, Staging::commit)?;
    Ok(Summary { manifest: graph.manifest().clone(), run, is_repeat: false })
}
