//! DGL's own ways to describe a graph and a partition: the chunked format, and an assignment.

use std::collections::BTreeMap;
use std::io::BufReader;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use super::Job;
use crate::error::{InputError, IoContext};
use crate::formats::{Feature, Input, NpyEdges, can_declare};
use crate::plan::{ASSIGNMENT_FILE, NodeTable};
use crate::storage::{self, Handle};
use crate::{Error, Result};

const METADATA_FILE: &str = "metadata.json";
const MAX_METADATA_BYTES: u64 = 16 << 20;

#[derive(Deserialize)]
struct Metadata {
    node_type: Vec<String>,
    num_nodes_per_type: Option<Vec<u64>>,
    #[serde(default)]
    num_nodes_per_chunk: Vec<Vec<u64>>,
    edge_type: Vec<String>,
    edges: BTreeMap<String, Chunks>,
    #[serde(default)]
    node_data: BTreeMap<String, BTreeMap<String, Chunks>>,
    #[serde(default)]
    edge_data: BTreeMap<String, BTreeMap<String, Chunks>>,
}

#[derive(Deserialize)]
struct Chunks {
    format: ChunkFormat,
    data: Vec<PathBuf>,
}

#[derive(Deserialize)]
struct ChunkFormat {
    delimiter: Option<String>,
}

/// The file that describes a chunked graph, if `path` is one or holds one.
pub fn metadata_file(path: &Path) -> Option<PathBuf> {
    #[derive(Deserialize)]
    struct Outline {
        #[serde(rename = "edges")]
        _edges: BTreeMap<String, IgnoredAny>,
    }
    let path = if storage::is_folder(path) { path.join(METADATA_FILE) } else { path.into() };
    // Lines of edges may be named so too.
    let is_it = path.extension()? == "json"
        && storage::is_file(&path)
        && (path.ends_with(METADATA_FILE)
            || (storage::size(&path).ok()? <= MAX_METADATA_BYTES
                && read_json::<Outline>(&path).is_ok()));
    is_it.then_some(path)
}

/// The number of parts that an assignment in this `folder` has, if it says.
pub fn assigned_parts(folder: &Path) -> Result<Option<usize>> {
    #[derive(Deserialize)]
    struct Assignment {
        num_parts: usize,
    }
    let path = Some(folder.join(ASSIGNMENT_FILE)).filter(|path| storage::is_file(path));
    path.map(|path| Ok(read_json::<Assignment>(&path)?.num_parts)).transpose()
}

pub fn add_chunks(job: &mut Job, path: &Path) -> Result<()> {
    let metadata: Metadata = read_json(path)?;
    let folder = path.parent().unwrap_or(Path::new(""));
    let files =
        |chunks: &Chunks| chunks.data.iter().map(|file| folder.join(file)).collect::<Vec<_>>();
    let features = |data: Option<&BTreeMap<String, Chunks>>| -> Vec<_> {
        let feature = |(name, chunks)| Feature { files: files(chunks), ..Feature::new(name) };
        data.into_iter().flatten().map(feature).collect()
    };
    for name in &metadata.edge_type {
        let chunks = metadata
            .edges
            .get(name)
            .ok_or_else(|| damaged(path, format!("{name} has no edges")))?;
        let delimiter = chunks.format.delimiter.as_deref().map(str::parse).transpose();
        job.edges.push(Input {
            edge_type: Some(name.parse().map_err(|problem| damaged(path, problem))?),
            src: "1".parse().ok(),
            dst: "2".parse().ok(),
            header: Some(false),
            no_weights: true,
            npy_edges: Some(NpyEdges::Rows),
            delimiter: delimiter.map_err(|problem| damaged(path, problem))?,
            features: features(metadata.edge_data.get(name)),
            ..Input::new(files(chunks))
        });
    }

    let data =
        metadata.node_data.values().flat_map(BTreeMap::values).chain(metadata.edges.values());
    let bytes: u64 = data.flat_map(files).filter_map(|file| storage::size(&file).ok()).sum();
    let by_chunk = metadata
        .num_nodes_per_chunk
        .iter()
        .map(|chunks| chunks.iter().fold(0, |sum: u64, &nodes| sum.saturating_add(nodes)));
    let counts = metadata.num_nodes_per_type.clone().unwrap_or_else(|| by_chunk.collect());
    if counts.len() != metadata.node_type.len() {
        return Err(damaged(path, "it does not count the nodes of each type"));
    } else if counts.iter().any(|&count| !can_declare(bytes, count)) {
        return Err(damaged(
            path,
            format!("it declares more nodes than files of {bytes} bytes can have"),
        ));
    }
    job.nodes.extend(metadata.node_type.iter().zip(counts).map(|(name, count)| NodeTable {
        node_type: Some(name.clone()),
        count: Some(count),
        features: Some(features(metadata.node_data.get(name))),
        ..NodeTable::default()
    }));
    Ok(())
}

fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let file = encoding_rs_io::DecodeReaderBytes::new(Handle::open(path).cannot("read", path)?);
    serde_json::from_reader(BufReader::new(file)).map_err(|error| damaged(path, error))
}

fn damaged(path: &Path, cause: impl ToString) -> Error {
    InputError::Damaged { path: path.into(), format: "DGL metadata", cause: cause.to_string() }
        .into()
}
