//! The folders that steps work in: the output being staged, and the graphs on the way to it.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use serde::Serialize;

use super::{Start, Worker};
use crate::error::IoContext;
use crate::plan::Plan;
use crate::runtime::Runtime;
use crate::storage::{self, is_url};
use crate::store::{self, Graph, Manifest, Part, REJECTED_FILE, part_folder};
use crate::{Result, build};

const RESULTS_FOLDER: &str = "results";

/// Every worker keeps one, and all of them alike.
pub struct Workspace {
    staged: PathBuf,
    /// How many folders there have been for graphs.
    folders: usize,
    /// The files of the output that belong to no part.
    files: Vec<String>,
    /// The folder of the running step's result, within the output.
    result: Option<String>,
    counts: BTreeMap<String, u64>,
}

impl Workspace {
    pub fn new(staged: PathBuf) -> Workspace {
        Workspace { staged, folders: 0, files: Vec::new(), result: None, counts: BTreeMap::new() }
    }

    /// The first graph, and any warnings from building it.
    pub fn start(&mut self, worker: &mut Worker, start: &Start) -> Result<(Graph, Vec<String>)> {
        let (mut graph, warnings) = match start {
            Start::Build(plan) => self.build(worker, plan)?,
            Start::Graph(graph) => (worker.verified(graph)?, Vec::new()),
        };
        worker.checkpoint = None;
        self.copy_rejected(worker, &graph)?;
        // Earlier results stay where they are.
        let manifest = graph.manifest_mut();
        manifest.files.clear();
        manifest.forget_generations();
        manifest.steps.iter_mut().for_each(|step| step.result = None);
        Ok((graph, warnings))
    }

    /// Lists the rows that were left out of `graph`: by its build, and then by each update.
    fn copy_rejected(&mut self, worker: &mut Worker, graph: &Graph) -> Result<()> {
        let manifest = graph.manifest();
        let of_updates =
            manifest.files.keys().filter(|name| name.ends_with(&format!("/{REJECTED_FILE}")));
        // A graph that this job has built lists no files yet.
        let has_own = match self.holds(graph) {
            true => manifest.accounting.rows_rejected > 0,
            false => manifest.files.contains_key(REJECTED_FILE),
        };
        let names =
            has_own.then_some(REJECTED_FILE).into_iter().chain(of_updates.map(String::as_str));
        let lists: Vec<_> = names.map(|name| graph.folder().join(name)).collect();
        if lists.is_empty() {
            return Ok(());
        }
        self.files.push(REJECTED_FILE.into());
        if worker.runtime.index == 0 {
            let mut all = worker.files().at(self.staged.join(REJECTED_FILE), 0);
            lists.iter().try_for_each(|list| all.copy(list, || worker.runtime.cancel.check()))?;
            all.finish_file()?;
        }
        Ok(())
    }

    /// Builds a graph in a folder of its own.
    pub fn build(&mut self, worker: &mut Worker, plan: &Plan) -> Result<(Graph, Vec<String>)> {
        let folder = self.next_folder();

        let (manifest, warnings) =
            worker.with_plan(plan, |worker| build::write_graph(worker, &folder))?;
        worker.settle(&folder)?;
        Ok((Graph::staged(folder, manifest), warnings))
    }

    /// The graph that a step names: built by `plan`, or else `stored`.
    pub fn other_graph(
        &mut self,
        worker: &mut Worker,
        plan: Option<&Plan>,
        stored: Option<&Graph>,
    ) -> Result<Graph> {
        match plan {
            Some(plan) => Ok(self.build(worker, plan)?.0),
            None => worker.verified(stored.expect("the step names a graph")),
        }
    }

    /// A place for one more graph. It goes with the job, like all else beside the staged output.
    pub fn next_folder(&mut self) -> PathBuf {
        self.folders += 1;
        match is_url(&self.staged) {
            // The last one cannot be moved in.
            true => self.staged.join(format!("graph-{}", self.folders)),
            false => self.staged.with_extension(self.folders.to_string()),
        }
    }

    /// `graph` where files may be added to it. If an earlier job built it, its files get second
    /// names there, or else are copied.
    pub fn own(&mut self, worker: &mut Worker, graph: Graph) -> Result<Graph> {
        if self.holds(&graph) {
            return Ok(graph);
        }
        let folder = self.next_folder();
        let mut manifest = graph.manifest().clone();
        let files = manifest.files_of(manifest.all_parts());
        for (part, name) in files.skip(worker.runtime.index).step_by(worker.runtime.count) {
            let original = graph.folder().join(&manifest.parts[part].path).join(&name);
            let path = part_folder(&folder, part).join(&name);
            let has_its_checksums = manifest.checksum_block_bytes == worker.files().block_bytes();
            if !(has_its_checksums
                && worker.files().link(&original, &manifest.parts[part].files[&name], path.clone()))
            {
                let mut copy = worker.files().at(path, 0);
                copy.copy(&original, || worker.runtime.cancel.check())?;
                copy.finish_file()?;
            }
        }
        for (index, part) in manifest.parts.iter_mut().enumerate() {
            part.path = Part::folder_name(index);
            part.files = Default::default();
        }
        manifest.checksum_block_bytes = worker.files().block_bytes();
        worker.settle(&folder)?;
        Ok(Graph::staged(folder, manifest))
    }

    /// Frees the disk of a graph that no step needs any more, unless an earlier job built it.
    pub fn discard(&self, worker: &mut Worker, graph: Graph) -> Result<()> {
        if !self.holds(&graph) {
            return Ok(());
        }
        worker.files().forget(graph.folder());
        // Nobody may be reading it still.
        worker.runtime.barrier()?;
        worker.on_first_worker(|| {
            storage::remove_folder(graph.folder()).cannot("remove", graph.folder())
        })
    }

    /// Starts a step, whose result has this `name`, if it has one.
    pub fn open_result(&mut self, worker: &mut Worker, name: Option<&str>) -> Result<()> {
        self.result = name.map(|name| format!("{RESULTS_FOLDER}/{name}"));
        let folder = self.result_folder();
        worker.on_first_worker(|| storage::make_folder(&folder).cannot("create", &folder))
    }

    /// The `name` of the running step.
    pub fn result_name(&self) -> &str {
        self.result.as_deref().and_then(|it| it.split_once('/')).unwrap_or_default().1
    }

    pub fn result_folder(&self) -> PathBuf {
        self.staged.join(self.result.as_deref().unwrap_or_default())
    }

    /// Lists a file of the running step's result, and returns its path.
    pub fn result_file(&mut self, name: &str) -> PathBuf {
        self.files.push(format!("{}/{name}", self.result.as_deref().unwrap_or_default()));
        self.result_folder().join(name)
    }

    /// Adds a file of JSON to the running step's result. The first worker's `value` counts.
    pub fn write_json(
        &mut self,
        worker: &Worker,
        name: &str,
        value: &impl Serialize,
    ) -> Result<()> {
        let path = self.result_file(name);
        if worker.runtime.index == 0 {
            let mut file = worker.files().at(path.clone(), 0);
            store::write_json(&mut file, value).cannot("write", path)?;
            file.finish_file()?;
        }
        Ok(())
    }

    /// Adds this worker's share of something that the running step counts.
    pub fn count(&mut self, what: &str, share: u64) {
        *self.counts.entry(what.into()).or_default() += share;
    }

    /// Waits until every worker has ended the step. Returns its result's folder, and its counts.
    pub fn close_result(
        &mut self,
        runtime: &mut Runtime,
    ) -> Result<(Option<String>, BTreeMap<String, u64>)> {
        let shares = runtime.gather(&std::mem::take(&mut self.counts))?;
        shares.into_iter().flatten().for_each(|(what, share)| self.count(&what, share));
        Ok((self.result.take(), std::mem::take(&mut self.counts)))
    }

    /// Seals the last graph and the results, and moves the graph into the staged output. Also
    /// returns this worker's share of their bytes.
    pub fn finish<P>(
        &self,
        worker: &mut crate::worker::Worker<P>,
        graph: Graph,
    ) -> Result<(Manifest, u64)> {
        let mut manifest = graph.manifest().clone();
        let parts = manifest.all_parts();
        let of_parts = worker.seal(&mut manifest, graph.folder(), parts, &[])?;
        let of_results = worker.seal(&mut manifest, &self.staged, Vec::new(), &self.files)?;
        worker.files().forget(graph.folder());
        if let Ok(within) = graph.folder().strip_prefix(&self.staged) {
            let parts = manifest.parts.iter_mut();
            parts.for_each(|part| part.path = format!("{}/{}", within.display(), part.path));
            return Ok((manifest, of_parts + of_results));
        }
        worker.on_first_worker(|| {
            manifest.parts.iter().try_for_each(|part| {
                let [from, to] =
                    [graph.folder(), &self.staged].map(|folder| folder.join(&part.path));
                fs::rename(from, &to).cannot("create", &to)
            })
        })?;
        Ok((manifest, of_parts + of_results))
    }

    fn holds(&self, graph: &Graph) -> bool {
        graph.folder().with_extension("") == self.staged
            || graph.folder().parent() == Some(&self.staged)
    }
}
