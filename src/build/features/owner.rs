//! The nodes of one type or the edges of one table, while their features are stored.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use unicode_normalization::UnicodeNormalization;

use super::Joined;
use super::held::Held;
use super::writer::{FeatureArray, FeatureWriter, Made};
use crate::build::nodes::Nodes;
use crate::formats::{Coding, FeatureFiles, Labels, label_key};
use crate::graph::{Domain, Dtype, starts};
use crate::plan::{MASKS, Subject, TRAIN_MASK};
use crate::runtime::Runtime;
use crate::store::{StoredFeature, TimeUnit};
use crate::worker::Worker;
use crate::{Error, Result};

/// What a column of splits may call each mask.
const SPLIT_NAMES: [&[&str]; 3] =
    [&["train", "training"], &["val", "valid", "validation", "dev"], &["test", "testing"]];

pub struct Owner<'a> {
    pub subject: Subject,
    pub types: Vec<usize>,
    /// What the files' names start with.
    pub prefix: String,
    pub folder: &'a Path,
    /// The first row of each part, counted through all of them, and the number of rows.
    pub part_starts: Vec<u64>,
    /// This worker's first row.
    pub first: u64,
    /// This worker's rows of what is needed again, by name.
    pub held: BTreeMap<String, Held>,
}

impl<'a> Owner<'a> {
    /// The nodes of one type.
    pub fn of_nodes(
        worker: &Worker,
        nodes: &Nodes,
        node_type: usize,
        folder: &'a Path,
    ) -> Owner<'a> {
        let before = nodes
            .blocks(node_type)
            .map(|block| nodes.shares.ours.start.clamp(block.start, block.end) - block.start);
        Owner {
            subject: (Domain::Node, node_type),
            types: vec![node_type],
            prefix: StoredFeature::node_prefix(&worker.plan.schema.node_types, node_type),
            folder,
            part_starts: starts(nodes.type_sizes.iter().map(|sizes| sizes[node_type])),
            first: before.sum(),
            held: BTreeMap::new(),
        }
    }

    pub fn feature(&self, name: &str, dtype: Dtype) -> StoredFeature {
        StoredFeature::new(&self.prefix, name, self.subject.0, self.types.clone(), dtype)
    }

    pub fn hold(&mut self, held: Held) {
        self.held.insert(held.feature.name.clone(), held);
    }

    /// A writer of this worker's rows, which take `width` bytes. It holds what other features need.
    pub fn writer(
        &self,
        worker: &Worker,
        mut outputs: Vec<FeatureArray>,
        width: usize,
    ) -> FeatureWriter<'_> {
        let vectors = worker.plan.schema.vectors.iter().filter(|it| it.subject == self.subject);
        let members =
            HashSet::<&str>::from_iter(vectors.flat_map(|it| &it.members).map(String::as_str));
        for FeatureArray { feature, is_held, .. } in &mut outputs {
            *is_held |=
                (feature.name == TRAIN_MASK && feature.is_scalar() && feature.classes.is_none())
                    || members.contains(&*feature.name);
        }
        FeatureWriter::new(
            worker.files(),
            self.folder,
            &self.part_starts,
            outputs,
            width,
            self.first,
        )
    }

    /// Stores one feature, whose rows `write` gives.
    pub fn write(
        &mut self,
        worker: &Worker,
        feature: StoredFeature,
        joined: &mut Joined,
        write: impl FnOnce(&mut FeatureWriter) -> Result<()>,
    ) -> Result<()> {
        let width = feature.row_bytes();
        let mut writer = self.writer(worker, vec![FeatureArray::at(feature, 0)], width);
        write(&mut writer)?;
        self.take(writer.finish(worker)?, joined);
        Ok(())
    }

    pub fn take(&mut self, made: Made, joined: &mut Joined) {
        made.held.into_iter().for_each(|held| self.hold(held));
        joined.warnings.extend(made.stored.iter().filter_map(similar_classes));
        joined.features.extend(made.stored);
        joined.bytes += made.bytes;
    }

    /// The arrays for the rows of `files`, given the labels that this worker read.
    pub fn outputs(
        &self,
        runtime: &mut Runtime,
        files: &FeatureFiles,
        labels: &Labels,
    ) -> Result<Vec<FeatureArray>> {
        let mut outputs = Vec::new();
        let labels = gather_labels(runtime, files, labels)?;
        for (index, field) in files.fields.iter().enumerate() {
            let feature = StoredFeature {
                shape: field.shape.clone(),
                time: field.is_time.then_some(TimeUnit::Microseconds),
                coding: (field.coding != Coding::default()).then(|| Arc::new(field.coding.clone())),
                ..self.feature(&field.name, field.dtype)
            };
            let is_stored = field.is_stored() && !field.coding.is_computed();
            let mut array = FeatureArray {
                is_stored,
                is_held: !is_stored,
                ..FeatureArray::at(feature, field.offset)
            };
            if field.is_split() {
                let masks = MASKS.into_iter().zip(splits(&labels.classes(index))?);
                outputs.extend(masks.map(|(name, keys)| FeatureArray {
                    bytes: array.bytes.clone(),
                    by_label: Some(keys),
                    ..FeatureArray::at(self.feature(name, Dtype::U8), 0)
                }));
                continue;
            } else if field.is_label {
                let known = HashSet::<&String>::from_iter(&field.classes);
                let new = labels.classes(index).into_iter().filter(|name| !known.contains(name));
                let classes = Vec::from_iter(field.classes.iter().cloned().chain(new));
                array.by_label =
                    Some(classes.iter().map(|name| label_key(name)).zip(0..).collect());
                array.feature.classes = Some(classes);
            }
            outputs.push(array);
        }
        Ok(outputs)
    }
}

/// Every worker's labels. Only the first worker holds them all before they are merged.
fn gather_labels(runtime: &mut Runtime, files: &FeatureFiles, ours: &Labels) -> Result<Labels> {
    let mut merged = Labels::default();
    for labels in runtime.gather_on_first(ours)? {
        merged.extend(files, labels)?;
    }
    Ok(runtime.gather(&merged)?.swap_remove(0))
}

/// The keys of the labels that name the training mask, given those that this worker read.
pub fn training_labels(
    runtime: &mut Runtime,
    files: &FeatureFiles,
    field: usize,
    ours: &Labels,
) -> Result<HashMap<u64, i64>> {
    let [train, ..] = splits(&gather_labels(runtime, files, ours)?.classes(field))?;
    Ok(train)
}

/// For each mask, the keys of the labels that name it.
fn splits(classes: &[String]) -> Result<[HashMap<u64, i64>; 3]> {
    let mut masks = [(); 3].map(|()| HashMap::new());
    for class in classes {
        let names_it = |names: &&[&str]| names.contains(&&*class.to_lowercase());
        let Some(mask) = SPLIT_NAMES.iter().position(names_it) else {
            let problem = format!("the `split` column holds {class:?}");
            return Err(Error::invalid(problem, "write train, val or test there, or nothing"));
        };
        masks[mask].insert(label_key(class), 1);
    }
    Ok(masks)
}

/// A warning, if two of a feature's classes are probably one.
fn similar_classes(feature: &StoredFeature) -> Option<String> {
    let mut folded = HashMap::new();
    let fitted = feature.coding.iter().flat_map(|coding| &coding.fitted().classes);
    let (first, second) = feature.classes.iter().flatten().chain(fitted).find_map(|class| {
        Some((folded.insert(class.nfkc().collect::<String>().to_lowercase(), class)?, class))
    })?;
    Some(format!(
        "the classes {first:?} and {second:?} of {:?} differ only in case or Unicode form, and are kept apart",
        feature.name
    ))
}
