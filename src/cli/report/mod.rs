//! `report`: one page of plots about a graph and the run that built it.
//!
//! The page has no scripts and names no other file, and its policy forbids both.

mod charts;
mod html;
mod page;

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use clap::Args;
use serde::Deserialize;

use super::build::runner;
use crate::error::IoContext;
use crate::storage::Handle;
use crate::store::{Contents, IdMap, Numbering, REJECTED_FILE, RUN_FILE, Staging, Statistics};
use crate::{Error, Graph, Manifest, Result};

const REJECTED_ROWS_SHOWN: usize = 10;

#[derive(Args)]
pub struct Report {
    /// The graph's folder
    dir: PathBuf,
    /// The HTML file to write
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// Replace that file if it exists
    #[arg(long)]
    overwrite: bool,
}

/// All that the page shows.
struct Facts<'a> {
    name: String,
    manifest: &'a Manifest,
    statistics: Statistics,
    hubs: Vec<Hub>,
    rejected: Vec<RejectedRow>,
    /// A graph is whole without its `run.json`.
    run: Option<RunFile>,
}

struct Hub {
    id: String,
    node_type: usize,
    part: usize,
    degree: u64,
}

#[derive(Deserialize)]
struct RejectedRow {
    file: String,
    line: u64,
    cause: String,
}

/// What the page takes from `run.json`, which any release may have written.
#[derive(Default, Deserialize)]
#[serde(default)]
struct RunFile {
    seconds: f64,
    processes: u64,
    workers: u64,
    device: String,
    warnings: Vec<String>,
    stages: Vec<RunStage>,
    memory_limit_bytes: u64,
    spilled_bytes: u64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct RunStage {
    name: String,
    seconds: f64,
    peak_memory_bytes: u64,
}

impl Report {
    pub fn execute(self) -> Result<()> {
        let graph = Graph::open(&self.dir)?;
        Staging::check(&self.output, self.overwrite, Contents::File)?;
        let page = page::render(&Facts::of(&graph, &self.dir)?);
        runner()?.write_file(&self.output, self.overwrite, |out| out.write_all(page.as_bytes()))?;
        super::outcome::Outcome::announce_file(&self.output);
        Ok(())
    }
}

impl<'a> Facts<'a> {
    fn of(graph: &'a Graph, folder: &Path) -> Result<Facts<'a>> {
        let manifest = graph.manifest();
        let statistics = graph.statistics()?;
        let ids = IdMap::new(graph, &std::env::temp_dir())?;
        let numbering = Numbering::new(manifest);
        let hub = |&(node, degree): &(u64, u64)| {
            let block = numbering.block(node);
            Hub {
                id: ids.get(node).to_string(),
                node_type: block.node_type,
                part: block.part,
                degree,
            }
        };
        let full_path = crate::store::resolve(folder)?;
        let rejected = manifest.files.keys().rfind(|name| name.ends_with(REJECTED_FILE));
        Ok(Facts {
            name: full_path.file_name().unwrap_or_default().to_string_lossy().into(),
            manifest,
            hubs: statistics.hubs.iter().map(hub).collect(),
            statistics,
            rejected: rejected.map_or(Ok(Vec::new()), |name| first_rejected(&folder.join(name)))?,
            run: crate::storage::read(&folder.join(RUN_FILE))
                .ok()
                .and_then(|json| serde_json::from_slice(&json).ok()),
        })
    }
}

fn first_rejected(path: &Path) -> Result<Vec<RejectedRow>> {
    let lines = BufReader::new(Handle::open(path).cannot("read", path)?).lines();
    let parse = |line: std::io::Result<String>| {
        serde_json::from_str(&line.cannot("read", path)?)
            .map_err(|error| Error::damaged(path, error))
    };
    lines.take(REJECTED_ROWS_SHOWN).map(parse).collect()
}
