//! The Open Graph Benchmark's raw folders, in which a node's id is its line in each file.

use std::io::Read;
use std::path::{Path, PathBuf};

use flate2::read::MultiGzDecoder;

use super::Job;
use crate::error::{InputError, IoContext};
use crate::formats::{Feature, Format, Input, can_declare};
use crate::graph::{Dtype, EdgeType};
use crate::plan::{Masks, Missing, NodeTable, Selection};
use crate::storage::{self, Handle};
use crate::{Error, Result};

/// The files that count the nodes of an untyped graph, and of a typed one.
const COUNTS: &str = "num-node-list";
const TYPED_COUNTS: &str = "num-node-dict";

/// Far above that of any list of counts or of types.
const MAX_LIST_BYTES: u64 = 1 << 20;

/// The raw folder that `path` is or holds.
pub fn raw_folder(path: &Path) -> Option<PathBuf> {
    // One listing tells, where each look costs a request.
    let hints = |it: &PathBuf| {
        it.file_prefix()
            .is_some_and(|it| ["raw", COUNTS, TYPED_COUNTS].iter().any(|name| it == *name))
    };
    if storage::is_url(path) && !entries(path).iter().any(hints) {
        return None;
    }
    let is_raw =
        |folder: &PathBuf| [COUNTS, TYPED_COUNTS].iter().any(|it| table(folder, it).is_some());
    [path.into(), path.join("raw")].into_iter().find(is_raw)
}

pub fn add_tables(job: &mut Job, raw: &Path) -> Result<()> {
    let mut counts = Vec::new();
    if let Some(path) = table(raw, TYPED_COUNTS) {
        let [types, numbers] = &read_rows(&path)?[..] else { return Err(several_graphs(&path)) };
        counts.extend(types.iter().cloned().map(Some).zip(numbers.clone()));
        for triplet in read_rows(&require(raw, "triplet-type-list")?)? {
            let [src, relation, dst] = &triplet[..] else {
                return Err(damaged(raw, "a triplet has not three names"));
            };
            let edges = edges(&raw.join("relations").join(triplet.join("___")))?;
            job.edges.push(Input { edge_type: Some(EdgeType::new(src, relation, dst)), ..edges });
        }
    } else {
        let path = require(raw, COUNTS)?;
        let [count] = &read_rows(&path)?.concat()[..] else { return Err(several_graphs(&path)) };
        counts.push((None, count.clone()));
        job.input.overlay(edges(raw)?);
    }

    let split = only_split(raw).filter(|_| job.masks.is_empty());
    for (node_type, count) in counts {
        let within =
            |folder: PathBuf| node_type.iter().fold(folder, |folder, name| folder.join(name));
        let features = match &node_type {
            Some(_) => ["node-feat", "node-label"]
                .iter()
                .flat_map(|it| features(&within(raw.join(it)), "node"))
                .collect(),
            None => features(raw, "node"),
        };
        let count = count.parse().ok().filter(|&count| can_declare(bytes_below(raw), count));
        job.nodes.push(NodeTable {
            node_type: node_type.clone(),
            count: Some(
                count
                    .ok_or_else(|| damaged(raw, "it counts more nodes than its files can have"))?,
            ),
            features: Some(features),
            missing: Missing::Zero,
            ..NodeTable::default()
        });
        let listed = |name| Some(Selection::File(table(&within(split.clone()?), name)?));
        let [train, val, test] = ["train", "valid", "test"].map(listed);
        if train.is_some() {
            job.masks.push(Masks { node_type, train, val, test, ..Masks::default() });
        }
    }
    Ok(())
}

fn edges(folder: &Path) -> Result<Input> {
    let counts = table(folder, "num-edge-list").map(|path| read_rows(&path)).transpose()?;
    Ok(Input {
        min_rows: counts.and_then(|rows| rows.first()?.first()?.parse().ok()),
        format: Some(Format::Csv),
        header: Some(false),
        features: features(folder, "edge"),
        ..Input::new([require(folder, "edge")?])
    })
}

/// A feature for each file such as `node-feat` or `node_year`, whose name starts with `owner`.
fn features(folder: &Path, owner: &str) -> Vec<Feature> {
    let feature = |file: PathBuf| {
        let name = file.file_name()?.to_str()?.strip_prefix(owner)?.strip_prefix(['-', '_'])?;
        let name = name.strip_suffix(".gz").unwrap_or(name).strip_suffix(".csv")?;
        let dtype = (name == "feat").then_some(Dtype::F32);
        // In steps, `weight` means the weights.
        let name = if name == "weight" { "edge_weight" } else { name };
        Some(Feature { dtype, files: vec![file.clone()], ..Feature::new(name) })
    };
    entries(folder).into_iter().filter_map(feature).collect()
}

/// The folder of the data set's split, unless it has several to choose from.
fn only_split(raw: &Path) -> Option<PathBuf> {
    let beside =
        crate::store::resolve(raw).ok().filter(|raw| raw.ends_with("raw"))?.with_file_name("split");
    let splits: Vec<_> =
        entries(&beside).into_iter().filter(|entry| storage::is_folder(entry)).collect();
    <[_; 1]>::try_from(splits).ok().map(|[only]| only)
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut entries = storage::entries(folder).unwrap_or_default();
    entries.sort();
    entries
}

fn bytes_below(path: &Path) -> u64 {
    let own = if storage::is_file(path) { storage::size(path).unwrap_or(0) } else { 0 };
    own + entries(path)
        .iter()
        .filter(|it| !it.is_symlink() || it.is_file())
        .map(|it| bytes_below(it))
        .sum::<u64>()
}

fn table(folder: &Path, name: &str) -> Option<PathBuf> {
    ["csv.gz", "csv"]
        .iter()
        .map(|ending| folder.join(format!("{name}.{ending}")))
        .find(|it| storage::is_file(it))
}

fn require(folder: &Path, name: &str) -> Result<PathBuf> {
    table(folder, name).ok_or_else(|| damaged(folder, format!("it has no {name}.csv.gz")))
}

/// The start of a list of names or numbers.
fn read_rows(path: &Path) -> Result<Vec<Vec<String>>> {
    let file = Handle::open(path).cannot("read", path)?;
    let is_packed = path.extension().is_some_and(|ending| ending == "gz");
    let reader: Box<dyn Read> =
        if is_packed { Box::new(MultiGzDecoder::new(file)) } else { Box::new(file) };
    let text = std::io::read_to_string(reader.take(MAX_LIST_BYTES))
        .map_err(|error| damaged(path, error))?;
    let lines = text.lines().filter(|line| !line.trim().is_empty());
    Ok(lines.map(|line| line.split(',').map(|field| field.trim().into()).collect()).collect())
}

fn several_graphs(path: &Path) -> Error {
    let what = "a data set that is not one graph, since each numbers its nodes from 0".into();
    let remedy = "give each graph's nodes ids of their own, and list the edges by those";
    InputError::Unsupported { path: path.into(), what, remedy }.into()
}

fn damaged(path: &Path, cause: impl ToString) -> Error {
    InputError::Damaged { path: path.into(), format: "OGB", cause: cause.to_string() }.into()
}
