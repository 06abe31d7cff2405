//! What a manifest must say for it to agree with itself. It has no checksum, and every command
//! relies on all of this.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use super::generation::generation_of;
use super::{IndexType, Manifest, Part, StoredFeature};
use crate::formats::MAX_FEATURE_BYTES;
use crate::graph::{Domain, Dtype, EdgeType, MAX_EDGE_TYPES, WeightType};
use crate::plan::{Duplicates, Layout, MAX_PARTS};

type Checked = Result<(), &'static str>;

fn require(holds: bool, problem: &'static str) -> Checked {
    if holds { Ok(()) } else { Err(problem) }
}

fn sum(counts: impl IntoIterator<Item = Option<u64>>) -> Option<u64> {
    counts.into_iter().try_fold(0u64, |sum, count| sum.checked_add(count?))
}

fn are_distinct<T: Ord>(items: impl IntoIterator<Item = T>) -> bool {
    let mut seen = BTreeSet::new();
    items.into_iter().all(|item| seen.insert(item))
}

impl Manifest {
    pub(crate) fn check(&self) -> Checked {
        self.check_options()?;
        self.check_counts()?;
        self.check_types()?;
        let features = || self.features.iter();
        require(
            features().all(|it| self.is_sound(it)) && are_distinct(features().map(|it| &it.file)),
            "a feature has no type, shape or file of its own",
        )?;
        self.check_files()
    }

    fn check_options(&self) -> Checked {
        let options = &self.options;
        require(
            !options.layout.is_empty() && self.checksum_block_bytes > 0,
            "it has no layout or no block size",
        )?;
        require(
            options.imbalance.is_none_or(|ratio| (1.0..=2.0).contains(&ratio)),
            "its imbalance is out of range",
        )?;
        require(
            options.duplicates != Duplicates::Count || self.weight_type == Some(WeightType::I64),
            "it counts duplicates, but has no such weights",
        )?;
        require(
            self.index_type == IndexType::Int64 || self.num_nodes <= i32::MAX as u64,
            "its index type cannot number its nodes",
        )
    }

    fn check_counts(&self) -> Checked {
        let mut ranges: Vec<_> = self.parts.iter().flat_map(|part| part.rows.clone()).collect();
        ranges.sort_unstable();
        let end = ranges
            .iter()
            .try_fold(0, |next, &[start, end]| (start == next && end >= start).then_some(end));
        require(
            end == Some(self.num_nodes) && (1..=MAX_PARTS).contains(&self.parts.len()),
            "the parts do not own each node once",
        )?;
        let total = |count: fn(&Part) -> Option<u64>| sum(self.parts.iter().map(count));
        require(
            total(|part| Some(part.num_edges)) == Some(self.num_edges),
            "the parts' edges do not add up",
        )?;
        let in_edges = self.options.layout.contains(&Layout::Csc).then_some(self.num_edges);
        require(total(|part| part.num_in_edges) == in_edges, "the parts' in-edges do not add up")?;
        require(
            self.accounting.balances() && self.accounting.edges_stored == self.num_edges,
            "the rows are not accounted for",
        )
    }

    fn check_types(&self) -> Checked {
        let is_untyped = self.node_types.is_empty();
        let adds_up = |counts: &[u64], total| {
            is_untyped || sum(counts.iter().copied().map(Some)) == Some(total)
        };
        let is_typed = |part: &Part| {
            part.nodes_by_type.len() == self.node_types.len()
                && part.ranges_add_up()
                && adds_up(&part.nodes_by_type, part.num_nodes())
        };
        require(self.parts.iter().all(is_typed), "the node types do not add up")?;
        require(
            self.node_types.len() <= 1 << u8::BITS && are_distinct(&self.node_types),
            "the node types repeat, or are too many",
        )?;
        let has_ends = |ends: &EdgeType| {
            [&ends.src, &ends.dst].iter().all(|end| self.node_types.contains(end))
        };
        require(
            self.edge_types.iter().all(has_ends)
                && self.edges_by_type.len() == self.edge_types.len()
                && adds_up(&self.edges_by_type, self.num_edges),
            "the edge types do not add up",
        )?;
        require(
            self.edge_types.len() <= MAX_EDGE_TYPES && self.edge_types.is_sorted_by(|a, b| a < b),
            "the edge types are out of order, or too many",
        )
    }

    fn is_sound(&self, feature: &StoredFeature) -> bool {
        let types = self.types(feature.domain);
        (feature.domain == Domain::Edge || feature.types.len() == 1)
            && feature.types.is_sorted_by(|a, b| a < b)
            && feature.types.iter().all(|index| types.contains(index))
            && (1..=MAX_FEATURE_BYTES).contains(&feature.row_bytes())
            && (feature.classes.is_none() || (feature.dtype == Dtype::I64 && feature.is_scalar()))
            && are_distinct(feature.classes.iter().flatten())
            && feature.coding.as_ref().is_none_or(|coding| {
                let len = |name: &String| self.member(feature, name).map(|it| it.len() as u64);
                coding.is_fitted_for(feature.len())
                    && (coding.join.is_empty()
                        || sum(coding.join.iter().map(len)) == Some(feature.len() as u64))
            })
    }

    /// The feature of this `name` that a `vector` joins.
    pub(crate) fn member(&self, vector: &StoredFeature, name: &str) -> Option<&StoredFeature> {
        let has_its_types =
            |it: &&StoredFeature| vector.types.iter().all(|&at| it.covers(vector.domain, at));
        self.features
            .iter()
            .filter(has_its_types)
            .find(|it| it.name == name && it.domain == vector.domain)
    }

    fn check_files(&self) -> Checked {
        let names = self.part_files();
        let lists_all = |part: &Part| names.iter().all(|name| part.files.contains_key(name));
        require(self.parts.iter().all(lists_all), "a part does not list all of its files")?;
        require(are_distinct(self.parts.iter().map(|part| &part.path)), "two parts are one")?;
        let map = self.new_numbers();
        require(map.is_none_or(|map| self.files.contains_key(map)), "its map is not listed")?;
        for (path, file) in self.all_files() {
            let blocks = file.bytes.div_ceil(self.checksum_block_bytes);
            require(file.xxh3.len() as u64 == blocks, "a file lacks a checksum for each block")?;
            self.check_path(&path)?;
        }
        self.data_folders.values().try_for_each(|folder| self.check_path(folder.as_ref()))?;
        self.parts.iter().try_for_each(|part| self.check_path(&PathBuf::from(&part.path)))
    }

    fn check_path(&self, path: &Path) -> Checked {
        let is_inside = path.components().all(|it| matches!(it, Component::Normal(_)));
        require(is_inside, "a path leads out of the graph's folder")?;
        // The next writer would remove it, as what a killed update left.
        let is_committed = generation_of(path).is_none_or(|of| of <= self.generation());
        require(is_committed, "a path leads into a later generation")
    }
}
