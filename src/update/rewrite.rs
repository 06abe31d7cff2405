//! Writes the parts that have changed, each from its stored files, its edits and its new nodes.
//!
//! A part's checksums are checked first, or the new ones would vouch for any damage.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::edge_arrays::EdgeArrays;
use super::edits::{Edited, Edits};
use super::features::Fresh;
use super::fresh_rows::FreshRows;
use super::manifest::is_retyped;
use super::removal::Removal;
use super::splice::{ArrayWriter, Splice};
use super::{UpdatePlan, Updater, part_owner};
use crate::Result;
use crate::cluster::CancelToken;
use crate::graph::Domain;
use crate::memory::{Record, Records, Spool};
use crate::plan::MASKS;
use crate::store::{
    Arrays, Files, Manifest, NODES_FILE, NodeFile, Numbering, Part, REMOVED, StoredFeature,
};
use crate::worker::Stage;

/// All that a worker's parts of the next generation are made from.
pub struct Generation<'a> {
    pub next: &'a Manifest,
    /// One for each stored direction.
    pub edited: &'a [Edited],
    /// In order of their parts, each with its part.
    pub new_ids: Spool<Record<u16>>,
    pub fresh: Fresh,
    /// New features for stored nodes, and the parts that have some of those.
    pub refreshed: (Vec<Fresh>, BTreeSet<usize>),
    pub removal: &'a Removal,
    pub numbering: &'a Numbering,
    /// The staged folder.
    pub folder: &'a Path,
}

impl Generation<'_> {
    /// Writes those of the `rewritten` parts that this worker owns. Returns the number of bytes.
    pub fn write(&self, worker: &Updater, rewritten: &[usize]) -> Result<u64> {
        let plan = worker.plan;
        let mut bytes = 0;
        let none = Edits::default();
        let mut new_ids = Records::<u16>::new(self.new_ids.clone());
        let stored = plan.graph.manifest();
        let mut has_id = new_ids.advance()?;
        for (done, &index) in rewritten.iter().enumerate() {
            if part_owner(index, worker.runtime.count) != worker.runtime.index {
                continue;
            }
            worker.meter(Stage::Write).show(done as u64, rewritten.len() as u64);
            let mut ids = worker.runtime.writer();
            while has_id && usize::from(new_ids.value()) == index {
                ids.push_record(new_ids.key(), ())?;
                has_id = new_ids.advance()?;
            }
            let rewrite = Rewrite {
                generation: self,
                plan,
                index,
                stored: &stored.parts[index],
                part: &self.next.parts[index],
                files: worker.files(),
                cancel: worker.runtime.cancel,
            };
            let edits = self.edited.iter().map(|edited| edited.parts.get(&index).unwrap_or(&none));
            bytes += rewrite.write(ids.finish()?, &Vec::from_iter(edits))?;
        }
        Ok(bytes)
    }
}

/// One part, before and after. Each of its methods returns the number of bytes that it wrote.
struct Rewrite<'a> {
    generation: &'a Generation<'a>,
    plan: &'a UpdatePlan,
    index: usize,
    stored: &'a Part,
    part: &'a Part,
    files: &'a Files,
    cancel: &'a CancelToken,
}

impl Rewrite<'_> {
    fn write(&self, new_ids: Spool<Record<()>>, edits: &[&Edits]) -> Result<u64> {
        let graph = &self.plan.graph;
        let next = self.generation.next;
        for name in graph.manifest().part_files() {
            self.cancel.check().and_then(|()| graph.verify_file(self.stored, &name))?;
        }

        let mut bytes = self.write_ids(new_ids)?;
        for (edits, direction) in edits.iter().zip(graph.directions()) {
            if edits.by_type.is_empty()
                && self.part.rows == self.stored.rows
                && !is_retyped(graph.manifest(), next)
            {
                for (array, _) in Arrays::of(next, direction).with_lengths(0, 0) {
                    bytes += self.share(array.file)?;
                }
                continue;
            }
            let stored = self.stored;
            let part = self.part;
            let folder = self.path("");
            let cancel = self.cancel;
            let arrays = EdgeArrays {
                graph,
                stored,
                part,
                direction,
                edits,
                files: self.files,
                folder,
                cancel,
            };
            bytes += arrays.write(next)?;
        }
        for (at, feature) in next.features.iter().enumerate() {
            bytes += match feature.domain {
                Domain::Node if feature.name == REMOVED => self.write_removed(feature)?,
                Domain::Node => self.write_node_feature(feature)?,
                Domain::Edge => {
                    self.write_edge_feature(&graph.manifest().features[at], feature, edits[0])?
                }
            };
        }
        Ok(bytes)
    }

    fn path(&self, file: &str) -> PathBuf {
        self.generation.folder.join(&self.part.path).join(file)
    }

    /// Gives a file that has not changed a second name; or copies it, where that is not possible.
    fn share(&self, file: &str) -> Result<u64> {
        let stored = self.plan.graph.folder().join(&self.stored.path).join(file);
        if self.files.link(&stored, &self.stored.files[file], self.path(file)) {
            return Ok(0);
        }
        let mut copy = self.files.at(self.path(file), 0);
        copy.copy(&stored, || self.cancel.check())?;
        copy.finish_file()
    }

    fn write_ids(&self, new_ids: Spool<Record<()>>) -> Result<u64> {
        let graph = &self.plan.graph;
        let id_type = self.generation.next.id_type;
        if self.part.rows == self.stored.rows && id_type == graph.manifest().id_type {
            return self.share(NODES_FILE);
        }
        NodeFile::write(self.files, self.path(NODES_FILE), id_type, |visit| {
            graph.for_each_id(self.stored, |id| self.cancel.check().and_then(|()| visit(id)))?;
            new_ids.clone().for_each_record(|id, ()| visit(id))
        })
    }

    /// The numbers of its nodes of one type, in row order.
    fn nodes(&self, node_type: usize) -> impl Iterator<Item = u64> {
        let blocks = self.generation.numbering.blocks();
        let [first, end] = [self.index, self.index + 1]
            .map(|part| blocks.partition_point(|block| block.part < part));
        blocks[first..end]
            .iter()
            .filter(move |block| block.node_type == node_type)
            .flat_map(|block| block.numbers.clone())
    }

    fn write_removed(&self, feature: &StoredFeature) -> Result<u64> {
        let rows = self.part.type_sizes()[feature.types[0]];
        let mut out =
            ArrayWriter::create(self.files, self.path(&feature.file), feature.dtype, &[rows])?;
        self.nodes(feature.types[0])
            .try_for_each(|node| out.push(self.generation.removal.after.has(node).into()))?;
        out.finish()
    }

    fn write_node_feature(&self, feature: &StoredFeature) -> Result<u64> {
        let Generation { next, fresh, refreshed: (tables, refreshed_parts), removal, .. } =
            self.generation;
        let node_type = feature.types[0];
        let [stored_rows, rows] = [self.stored, self.part].map(|part| part.type_sizes()[node_type]);
        let mut refreshes = Vec::new();
        for table in tables.iter().filter(|_| refreshed_parts.contains(&self.index)) {
            let rows = FreshRows::new(table, next, self.index, feature, |_| stored_rows)?;
            if rows.has_arrays() {
                refreshes
                    .extend(table.listed(self.index, stored_rows)?.map(|listed| (listed, rows)));
            }
        }
        let is_mask = MASKS.contains(&&feature.name[..]);
        let is_patched = !refreshes.is_empty()
            || (is_mask && self.stored.ranges().any(|nodes| removal.changes(nodes)));
        if rows == stored_rows && !is_patched {
            return self.share(&feature.file);
        }
        let mut splice = self.splice_feature(feature, stored_rows, rows)?;
        let patched = if is_patched { stored_rows } else { 0 };
        let mut row = vec![0; feature.row_bytes()];
        for node in self.nodes(node_type).take(patched as usize) {
            splice.read(&mut row)?;
            for (listed, rows) in &mut refreshes {
                rows.replace(node_type, listed.word()? != 0, &mut row)?;
            }
            if is_mask && removal.after.has(node) {
                row.fill(0);
            }
            splice.push_row(&row)?;
        }
        splice.keep(stored_rows - patched)?;
        let mut fresh = FreshRows::new(fresh, next, self.index, feature, |_| rows - stored_rows)?;
        (stored_rows..rows)
            .try_for_each(|_| splice.push_row(fresh.next(node_type, self.plan.missing)?))?;
        splice.finish()
    }

    /// A feature has rows only for the edges of its types, so its positions are counted afresh. An
    /// edge that an addition merges into keeps its row, unless the feature has a rule for that.
    fn write_edge_feature(
        &self,
        stored: &StoredFeature,
        feature: &StoredFeature,
        edits: &Edits,
    ) -> Result<u64> {
        let count = |of: &StoredFeature| edits.count(|index| of.covers(Domain::Edge, index));
        let [gone, new] = count(feature);
        let merged = |of: &StoredFeature| {
            edits
                .merged_by_type
                .iter()
                .filter(|(at, _)| of.covers(Domain::Edge, **at))
                .map(|(_, edges)| edges)
                .sum::<u64>()
        };
        if gone + new + merged(feature) == 0 {
            return self.share(&feature.file);
        }
        let graph = &self.plan.graph;
        let edges = self.stored.num_edges;
        let by_type = graph.count_types(self.stored, edges)?;
        let stored_rows = stored.rows_among(&by_type);
        let types = Arrays::of(graph.manifest(), graph.directions()[0]).edge_types;
        let mut types = types.map(|array| graph.array(self.stored, array, edges, 0)).transpose()?;
        let mut rows_among = |edges: u64| -> Result<u64> {
            let Some(types) = &mut types else { return Ok(edges) };
            (0..edges)
                .map(|_| Ok(u64::from(stored.covers(Domain::Edge, types.word()? as usize))))
                .sum()
        };

        let Generation { fresh, next, .. } = self.generation;
        let mut fresh =
            FreshRows::new(fresh, next, self.index, feature, |of| count(of)[1] + merged(of))?;
        let aggregates = !edits.merged_by_type.is_empty();
        let mut row = vec![0; feature.row_bytes()];
        let mut splice = self.splice_feature(feature, stored_rows, stored_rows + new - gone)?;
        let mut at = 0;
        edits.for_each(|edit| {
            if (edit.reweighed == 1 && !aggregates)
                || !feature.covers(Domain::Edge, edit.edge_type as usize)
            {
                return Ok(());
            }
            splice.keep(rows_among(edit.at - at)?)?;
            let removed = rows_among(edit.removed)?;
            at = edit.at + edit.removed;
            if edit.reweighed == 1 {
                splice.read(&mut row)?;
                fresh.merge(edit.edge_type as usize, &mut row)?;
                return splice.push_row(&row);
            }
            splice.skip(removed)?;
            (0..edit.added).try_for_each(|_| {
                splice.push_row(fresh.next(edit.edge_type as usize, self.plan.missing)?)
            })
        })?;
        splice.keep(rows_among(edges - at)?)?;
        splice.finish()
    }

    fn splice_feature(
        &self,
        feature: &StoredFeature,
        stored_rows: u64,
        rows: u64,
    ) -> Result<Splice<'_>> {
        let stored = self.plan.graph.feature(self.stored, feature, stored_rows, 0)?;
        let out = ArrayWriter::create(
            self.files,
            self.path(&feature.file),
            feature.dtype,
            &feature.shape_with(rows),
        )?;
        Ok(Splice::new(stored, out, feature.row_bytes(), self.cancel))
    }
}
