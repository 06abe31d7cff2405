//! The features of the new nodes and edges.
//!
//! The build's own stage joins them and writes them aside, as the *fresh* arrays of a graph that
//! has nothing else. A rewritten part then takes their rows in order. Stored classes keep their
//! numbers, and new ones follow.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use super::Updater;
use super::changes::Side;
use super::edits::Edited;
use super::new_nodes::NewNodes;
use super::stored_types::no_such_feature;
use crate::Result;
use crate::build::exchange::EdgeCounts;
use crate::build::features::SortedIds;
use crate::build::features::{LISTED, join_and_write, join_to_stored};
use crate::build::write::{SortedMatrix, Written};
use crate::graph::Domain;
use crate::store::{ArrayReader, Manifest, StoredFeature, part_folder};

/// Within the staged folder, of which only the generation's own is committed.
const FRESH_FOLDER: &str = "fresh";

/// The fresh arrays of every part.
#[derive(Default)]
pub struct Fresh {
    folder: PathBuf,
    arrays: Vec<FreshArray>,
    /// If they have a row for every stored node: the mask of those that count.
    listed: Option<StoredFeature>,
}

struct FreshArray {
    /// With its types as the next generation numbers them.
    feature: StoredFeature,
    /// The file of the stored feature that it continues.
    continues: String,
    /// The stored number of each of its classes.
    classes: Vec<i64>,
}

/// Writes the fresh arrays, and gives the features of `next` their new classes and types.
pub fn join(
    worker: &mut Updater,
    additions: Option<(Side, NewNodes)>,
    edited: &Edited,
    next: &mut Manifest,
    folder: &Path,
) -> Result<Fresh> {
    let Some((side, NewNodes { nodes, .. })) = additions else { return Ok(Fresh::default()) };
    let stored = worker.plan.graph.manifest();
    let folder = folder.join(FRESH_FOLDER);
    let types = side.types_in(next);

    let ids = edited
        .parts
        .iter()
        .map(|(&part, edits)| SortedIds { part, before: 0, ids: edits.rows.clone() })
        .collect();
    let mut written = Written {
        nodes,
        input: side.shard.input,
        index_type: next.index_type,
        sorted: vec![SortedMatrix { part_edges: Vec::new(), by_type: Vec::new(), ids }],
        counts: EdgeCounts::default(),
    };
    let joined =
        worker.with_plan(side.plan, |worker| join_and_write(worker, &mut written, &folder))?;
    // A part's fresh arrays are made by many workers, and read by one.
    worker.settle(&folder)?;
    worker.files().forget(&folder);

    if let Some(update) = &mut next.update {
        update.node_tables = joined.tables;
    }
    let mut arrays = Vec::new();
    for mut feature in joined.features {
        if feature.domain == Domain::Edge {
            feature.types = feature.types.iter().filter_map(|&own| types[own]).collect();
        }
        arrays.push(FreshArray::new(feature, stored, next)?);
    }
    Ok(Fresh { folder, arrays, listed: None })
}

/// Writes a fresh array for each feature that a table replaces, with a row for every stored node.
/// Also returns the parts that have some of the table's nodes.
pub fn refresh(
    worker: &mut Updater,
    next: &mut Manifest,
    folder: &Path,
) -> Result<(Vec<Fresh>, BTreeSet<usize>)> {
    let graph = &worker.plan.graph;
    let mut all = Vec::new();
    let mut parts = BTreeSet::new();
    for (index, plan) in worker.plan.refreshes.iter().enumerate() {
        let folder = folder.join(format!("{FRESH_FOLDER}-{index}"));
        let (joined, rows) =
            worker.with_plan(plan, |worker| join_to_stored(worker, graph, &folder))?;
        worker.settle(&folder)?;
        worker.files().forget(&folder);
        parts.extend((0..rows.len()).filter(|&part| rows[part] > 0));
        if let Some(update) = &mut next.update {
            update.nodes_refreshed += rows.iter().sum::<u64>() - joined.tables[0].repeated_rows;
        }
        let (mut listed, features): (Vec<_>, Vec<_>) =
            joined.features.into_iter().partition(|it| it.name == LISTED);
        let arrays =
            features.into_iter().map(|feature| FreshArray::new(feature, graph.manifest(), next));
        all.push(Fresh { folder, arrays: arrays.collect::<Result<_>>()?, listed: listed.pop() });
    }
    Ok((all, parts))
}

impl FreshArray {
    fn new(feature: StoredFeature, stored: &Manifest, next: &mut Manifest) -> Result<FreshArray> {
        let is_new = |index: &usize| {
            let edge_type = next.edge_types.get(*index).filter(|_| feature.domain == Domain::Edge);
            edge_type.is_some_and(|of| stored.edge_types.binary_search(of).is_err())
        };
        let (new_types, old_types): (Vec<usize>, Vec<usize>) =
            feature.types.iter().copied().partition(is_new);
        let continued = next.features.iter_mut().find(|stored| {
            let layout = |of: &StoredFeature| (of.domain, of.dtype, of.row_bytes());
            stored.name == feature.name
                && layout(stored) == layout(&feature)
                && old_types.iter().all(|&index| stored.covers(feature.domain, index))
        });
        let continued = continued.ok_or_else(|| no_such_feature(&feature.name))?;
        continued.types.extend(new_types);
        continued.types.sort_unstable();
        continued.types.dedup();

        let mut classes = Vec::new();
        if let Some((own, all)) = feature.classes.as_ref().zip(continued.classes.as_mut()) {
            let known: HashMap<_, _> = all.clone().into_iter().zip(0..).collect();
            for name in own {
                classes.push(known.get(name).copied().unwrap_or_else(|| {
                    all.push(name.clone());
                    all.len() as i64 - 1
                }));
            }
        }
        Ok(FreshArray { continues: continued.file.clone(), feature, classes })
    }
}

impl Fresh {
    /// The arrays of a part that continue a `feature`, each with its classes' stored numbers. `count`
    /// says how many rows one has.
    pub fn open(
        &self,
        part: usize,
        feature: &StoredFeature,
        count: impl Fn(&StoredFeature) -> u64,
    ) -> Result<Vec<Continuation<'_>>> {
        let arrays = self.arrays.iter().filter(|array| array.continues == feature.file);
        arrays
            .map(|FreshArray { feature, classes, .. }| {
                Ok(Continuation {
                    feature,
                    classes,
                    rows: self.read(part, feature, count(feature))?,
                })
            })
            .collect()
    }

    /// The mask of the rows that count, among a part's so many `rows`.
    pub fn listed(&self, part: usize, rows: u64) -> Result<Option<ArrayReader>> {
        self.listed.as_ref().map(|mask| self.read(part, mask, rows)).transpose()
    }

    fn read(&self, part: usize, feature: &StoredFeature, rows: u64) -> Result<ArrayReader> {
        ArrayReader::open(
            part_folder(&self.folder, part).join(&feature.file),
            feature.dtype,
            &feature.shape_with(rows),
            0,
        )
    }
}

/// One part of a fresh array.
pub struct Continuation<'a> {
    pub feature: &'a StoredFeature,
    pub classes: &'a [i64],
    pub rows: ArrayReader,
}
