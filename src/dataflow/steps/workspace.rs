//! The folders that steps work in: the output being staged, and the graphs on the way to it.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use super::{Start, Worker};
use crate::Result;
use crate::dataflow::{self, commit};
use crate::error::IoContext;
use crate::job::Plan;
use crate::store::{Graph, Manifest, Part, REJECTED_FILE, part_folder};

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
            Start::Graph(graph) => (verified(worker, graph)?, Vec::new()),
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
        let of_updates = graph.manifest().files.keys().filter(|name| *name != REJECTED_FILE);
        let names = [REJECTED_FILE].into_iter().chain(of_updates.map(String::as_str));
        let lists = names.filter(|name| name.ends_with(REJECTED_FILE));
        let lists: Vec<_> =
            lists.map(|name| graph.folder().join(name)).filter(|path| path.exists()).collect();
        if lists.is_empty() {
            return Ok(());
        }
        self.files.push(REJECTED_FILE.into());
        let path = self.staged.join(REJECTED_FILE);
        let copy = || {
            let mut all = File::create(&path)?;
            lists.iter().try_for_each(|list| io::copy(&mut File::open(list)?, &mut all).map(drop))
        };
        worker.first_alone(|| copy().cannot("write", &path))
    }

    /// Builds a graph in a folder of its own.
    pub fn build(&mut self, worker: &mut Worker, plan: &Plan) -> Result<(Graph, Vec<String>)> {
        let folder = self.next_folder();
        make_parts(worker, &folder, plan.parts)?;
        let (manifest, warnings) =
            worker.with_plan(plan, |worker| dataflow::write_graph(worker, &folder))?;
        Ok((Graph::staged(folder, manifest), warnings))
    }

    /// A place for one more graph. It goes with the job, like all else beside the staged output.
    pub fn next_folder(&mut self) -> PathBuf {
        self.folders += 1;
        self.staged.with_extension(self.folders.to_string())
    }

    /// `graph` where files may be added to it: a copy, if an earlier job built it.
    pub fn own(&mut self, worker: &mut Worker, graph: Graph) -> Result<Graph> {
        if self.holds(&graph) {
            return Ok(graph);
        }
        let (folder, mut manifest) = (self.next_folder(), graph.manifest().clone());
        make_parts(worker, &folder, manifest.parts.len())?;
        let files = manifest.files_of_parts().filter_map(|(part, name)| Some((part?, name)));
        for (part, name) in files.skip(worker.peers.index).step_by(worker.peers.count) {
            worker.peers.fate.check()?;
            let copy = part_folder(&folder, part).join(&name);
            fs::copy(graph.folder().join(&manifest.parts[part].path).join(name), &copy)
                .cannot("write", &copy)?;
        }
        for (index, part) in manifest.parts.iter_mut().enumerate() {
            (part.path, part.files) = (Part::folder_name(index), BTreeMap::new());
        }
        worker.peers.gather(&())?;
        Ok(Graph::staged(folder, manifest))
    }

    /// Frees the disk of a graph that no step needs any more, unless an earlier job built it.
    pub fn discard(&self, worker: &mut Worker, graph: Graph) -> Result<()> {
        if !self.holds(&graph) {
            return Ok(());
        }
        worker.first_alone(|| fs::remove_dir_all(graph.folder()).cannot("remove", graph.folder()))
    }

    /// Starts a step, whose result has this `name`, if it has one.
    pub fn open_result(&mut self, worker: &mut Worker, name: Option<&str>) -> Result<()> {
        self.result = name.map(|name| format!("{RESULTS_FOLDER}/{name}"));
        name.map_or(Ok(()), |_| make_parts(worker, &self.result_folder(), 0))
    }

    pub fn result_folder(&self) -> PathBuf {
        self.staged.join(self.result.as_deref().unwrap_or_default())
    }

    /// Lists a file of the running step's result, and returns its path.
    pub fn result_file(&mut self, name: &str) -> PathBuf {
        self.files.push(format!("{}/{name}", self.result.as_deref().unwrap_or_default()));
        self.result_folder().join(name)
    }

    /// Adds this worker's share of something that the running step counts.
    pub fn count(&mut self, what: &str, share: u64) {
        *self.counts.entry(what.into()).or_default() += share;
    }

    /// Waits until every worker has ended the step. Returns its result's folder, and its counts.
    pub fn close_result(
        &mut self,
        worker: &mut Worker,
    ) -> Result<(Option<String>, BTreeMap<String, u64>)> {
        let shares = worker.peers.gather(&std::mem::take(&mut self.counts))?;
        shares.into_iter().flatten().for_each(|(what, share)| self.count(&what, share));
        Ok((self.result.take(), std::mem::take(&mut self.counts)))
    }

    /// Moves the last graph into the staged output, and checksums it all. Also returns how many
    /// bytes this worker read for that.
    pub fn finish<P>(
        &self,
        worker: &mut dataflow::Worker<P>,
        graph: Graph,
    ) -> Result<(Manifest, u64)> {
        let mut manifest = graph.manifest().clone();
        worker.first_alone(|| {
            manifest.parts.iter().try_for_each(|part| {
                let [from, to] =
                    [graph.folder(), &self.staged].map(|folder| folder.join(&part.path));
                fs::rename(from, &to).cannot("create", &to)
            })
        })?;
        let others = self.files.iter().map(|name| (None, name.clone()));
        let bytes = commit::seal(worker, &mut manifest, &self.staged, others)?;
        Ok((manifest, bytes))
    }

    fn holds(&self, graph: &Graph) -> bool {
        graph.folder().with_extension("") == self.staged
    }
}

/// Makes `folder`, with those of so many `parts` in it.
pub fn make_parts(worker: &mut Worker, folder: &Path, parts: usize) -> Result<()> {
    let mut folders = (0..parts).map(|part| part_folder(folder, part)).chain([folder.into()]);
    worker.first_alone(|| {
        folders.try_for_each(|path| fs::create_dir_all(&path).cannot("create", &path))
    })
}

/// A built graph, once its checksums hold. What is made of it gets new ones, which would hide damage.
pub fn verified(worker: &mut Worker, graph: &Graph) -> Result<Graph> {
    let files = graph.manifest().all_files();
    for (path, file) in files.skip(worker.peers.index).step_by(worker.peers.count) {
        worker.peers.fate.check()?;
        graph.verify_checksums(&graph.folder().join(path), file)?;
    }
    worker.peers.gather(&())?;
    Ok(Graph::staged(graph.folder().into(), graph.manifest().clone()))
}
