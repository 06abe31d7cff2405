//! GraphBolt's `OnDiskDataset`: one array for each edge type and each feature, and the tasks.
//!
//! It has no parts. A node's id is its place among those of its type, taken part by part, and each
//! type's edges stay in stored order. All workers make stretches of the same files.

use serde_json::{Map, Value, json};

use super::edges::EdgeShare;
use super::links::LinkSets;
use super::{ExportPlan, Exporter, Folder};
use crate::formats::LABEL_NAMES;
use crate::graph::{Dtype, starts};
use crate::memory::Spool;
use crate::plan::MASKS;
use crate::store::{FileWriter, HEADER_BYTES, StoredFeature, npy_header};
use crate::worker::Stage;
use crate::{Error, Result};

/// What GraphBolt calls the set of each mask.
const SETS: [&str; 3] = ["train_set", "validation_set", "test_set"];

pub fn write(worker: &mut Exporter, folder: &Folder) -> Result<()> {
    let mut dataset = Dataset {
        plan: worker.plan,
        is_first: worker.runtime.index == 0,
        folder,
        features: Vec::new(),
        links: Map::new(),
    };
    let edges = worker.stage(Stage::Sort, |worker| dataset.write_edges(worker))?;
    let tasks = worker.stage(Stage::Features, |worker| {
        let bytes = dataset.write_nodes(worker)?;
        let mut tasks = dataset.write_tasks(worker)?;
        if !dataset.links.is_empty() {
            dataset.links.insert("name".into(), "link_prediction".into());
            tasks.push(std::mem::take(&mut dataset.links).into());
        }
        Ok((tasks, bytes))
    })?;
    if !dataset.is_first {
        return Ok(());
    }
    let names = &worker.plan.names.nodes;
    let sizes = &worker.plan.numbering.type_sizes;
    let nodes: Value = names
        .iter()
        .zip(sizes)
        .map(|(name, size)| dataset.typed(name, json!({"num": size})))
        .collect();
    let metadata = json!({"dataset_name": "graph", "graph": {"nodes": nodes, "edges": edges}, "feature_data": dataset.features, "tasks": tasks});
    // JSON is YAML too.
    folder.write_json("metadata.yaml", &metadata)
}

struct Dataset<'a> {
    plan: &'a ExportPlan,
    /// This worker writes the headers.
    is_first: bool,
    folder: &'a Folder,
    /// The entries of the features so far.
    features: Vec<Value>,
    /// The sets of edges so far, by their names.
    links: Map<String, Value>,
}

impl Dataset<'_> {
    /// Returns the entries of the edge types, and how many edges this worker wrote.
    fn write_edges(&mut self, worker: &mut Exporter) -> Result<(Vec<Value>, u64)> {
        let plan = self.plan;
        let share = EdgeShare::new(worker, Stage::Sort);
        let mut rows = worker.runtime.writer();
        let mut ours = vec![0u64; plan.names.edges.len()];
        share.for_each(|edge, row| {
            [row[0], row[1]] = [edge.src, edge.dst].map(|end| plan.numbering.place_in_type(end));
            ours[edge.edge_type] += 1;
            worker.runtime.cancel.check()?;
            rows.push_row(&[edge.edge_type as u64]).and_then(|()| rows.push_row(row))
        })?;
        let all = worker.runtime.gather(&ours)?;
        let mut entries = Vec::new();
        let reverses = plan.manifest().reverse_types();
        let mut rows = worker.runtime.sort_wide(rows.finish()?, 1 + share.width());

        for (edge_type, name) in plan.names.edges.iter().enumerate() {
            let firsts = starts(all.iter().map(|counts| counts[edge_type]));
            let first = firsts[worker.runtime.index];
            let total = firsts[all.len()];
            let path = format!("edges/{edge_type}.npy");
            self.write_header(&path, Dtype::I64, &[2, total])?;
            let mut columns = Vec::new();
            for (end, first) in [first, total + first].into_iter().enumerate() {
                columns.push((self.values_at(&path, first * 8), 8 + 8 * end..16 + 8 * end));
            }
            for value in plan.payload.of_type(edge_type) {
                let path = self.declare("edge", name, &value.feature);
                self.write_feature_header(&path, &value.feature, total)?;
                columns.push((
                    self.values_at(&path, first * value.feature.row_bytes() as u64),
                    24 + value.bytes.start..24 + value.bytes.end,
                ));
            }
            let mut sets = LinkSets::new(&worker.runtime, plan, edge_type, reverses[edge_type]);
            while let Some(row) = rows.next_if(|key| key == edge_type as u64)? {
                sets.push([row[1], row[2]], bytemuck::cast_slice(&row[3..]))?;
                let row: &[u8] = bytemuck::cast_slice(row);
                columns.iter_mut().try_for_each(|(file, bytes)| file.write(&row[bytes.clone()]))?;
            }
            columns.into_iter().try_for_each(|(file, _)| file.finish().map(drop))?;
            for (mask, seeds) in sets.finish()? {
                let path = format!("sets/edges-{edge_type}-{}-seeds.npy", MASKS[mask]);
                self.write_seeds(worker, &path, Dtype::I64, seeds.cast(), &[2])?;
                let entry = self.typed(
                    name,
                    json!({"data": [{"name": "seeds", "format": "numpy", "path": path}]}),
                );
                add_set(&mut self.links, SETS[mask], entry);
            }
            entries.push(self.typed(name, json!({"format": "numpy", "path": path})));
        }
        Ok((entries, ours.iter().sum()))
    }

    /// Returns the bytes of features that this worker wrote.
    fn write_nodes(&mut self, worker: &Exporter) -> Result<u64> {
        let plan = self.plan;
        let mut bytes = 0;
        for feature in plan.node_features() {
            let node_type = feature.types[0];
            let path = self.declare("node", &plan.names.nodes[node_type], feature);
            self.write_feature_header(&path, feature, plan.numbering.type_sizes[node_type])?;
            for part in worker.own_parts() {
                let first = plan.before(part, node_type);
                let mut file = self.values_at(&path, first * feature.row_bytes() as u64);
                plan.feature(part, feature).write(&mut |piece| {
                    worker.runtime.cancel.check().and_then(|()| file.write(piece))
                })?;
                bytes += file.finish()?;
            }
        }
        worker
            .own_parts()
            .into_iter()
            .try_for_each(|part| plan.write_id_tables(part, self.folder))?;
        Ok(bytes)
    }

    /// One task of node classification, with a set for each mask, if the graph has any.
    fn write_tasks(&mut self, worker: &mut Exporter) -> Result<Vec<Value>> {
        let plan = self.plan;
        let mut task = Map::new();
        let mut classes = 0;
        for (mask, set) in MASKS.into_iter().zip(SETS) {
            for mask in
                plan.node_features().filter(|feature| feature.name == mask && feature.is_scalar())
            {
                let labels = labels_of(plan, mask.types[0]);
                classes = classes
                    .max(labels.and_then(|labels| labels.classes.as_ref()).map_or(0, Vec::len)
                        as u64);
                let entry = self.write_set(worker, mask, labels, &mut classes)?;
                add_set(&mut task, set, entry);
            }
        }
        if task.is_empty() {
            return Ok(Vec::new());
        }
        task.insert("name".into(), "node_classification".into());
        let classes = Some(worker.runtime.fold(classes, Ord::max)?).filter(|&classes| classes > 0);
        task.extend(classes.map(|classes| ("num_classes".into(), classes.into())));
        Ok(vec![task.into()])
    }

    /// Writes the ids and labels of a mask's labelled nodes. Raises `classes` above each integer label.
    fn write_set(
        &mut self,
        worker: &mut Exporter,
        mask: &StoredFeature,
        labels: Option<&StoredFeature>,
        classes: &mut u64,
    ) -> Result<Value> {
        let plan = self.plan;
        let node_type = mask.types[0];
        let are_classes = labels.is_some_and(|labels| !labels.dtype.is_float());
        let is_unlabelled = |label: u64| match labels {
            None => false,
            Some(_) if are_classes => label.cast_signed() == -1,
            Some(_) => f64::from_bits(label).is_nan(),
        };
        let parts = worker.own_parts();
        let for_each_seed = |visit: &mut dyn FnMut(u64, u64) -> Result<()>| {
            for &index in &parts {
                let part = &plan.manifest().parts[index];
                let first = plan.before(index, node_type);
                let rows = part.type_sizes()[node_type];
                let open = |feature| plan.graph.feature(part, feature, rows, 0);
                let mut flags = open(mask)?;
                let mut labels = labels.map(open).transpose()?;
                for id in first..first + rows {
                    let label = labels.as_mut().map_or(Ok(0), |labels| labels.word())?;
                    if flags.word()? != 0 {
                        visit(id, label)?;
                    }
                }
            }
            Ok::<_, Error>(())
        };
        // A test set with no labels at all is there to be predicted.
        let mut has_labels = mask.name != MASKS[2];
        for_each_seed(&mut |_, label| {
            has_labels |= !is_unlabelled(label);
            Ok(())
        })?;
        let has_labels = worker.runtime.fold(has_labels, Ord::max)?;
        let mut seeds = worker.runtime.writer();
        let mut values = worker.runtime.writer();
        for_each_seed(&mut |id, label| {
            if has_labels && is_unlabelled(label) {
                return Ok(());
            } else if are_classes && label.cast_signed() >= 0 {
                *classes = (label + 1).max(*classes);
            }
            seeds.push(id).and_then(|()| values.push(label))
        })?;
        let columns = [
            ("seeds", seeds.finish()?, Dtype::I64),
            ("labels", values.finish()?, if are_classes { Dtype::I64 } else { Dtype::F64 }),
        ];
        let mut data = Vec::new();
        for (name, words, dtype) in columns.into_iter().take(1 + usize::from(labels.is_some())) {
            let path = format!("sets/{node_type}-{}-{name}.npy", mask.name);
            self.write_seeds(worker, &path, dtype, words, &[])?;
            data.push(json!({"name": name, "format": "numpy", "path": path}));
        }
        Ok(self.typed(&plan.names.nodes[node_type], json!({"data": data})))
    }

    /// Makes one array of every worker's `words`, whose rows have this `shape`.
    fn write_seeds(
        &self,
        worker: &mut Exporter,
        path: &str,
        dtype: Dtype,
        words: Spool<u64>,
        shape: &[u64],
    ) -> Result<()> {
        let places = worker.runtime.enumerate(words.len())?;
        self.write_header(
            path,
            dtype,
            &[&[places.total() / shape.iter().product::<u64>()], shape].concat(),
        )?;
        let mut file = self.values_at(path, 8 * places.ours.start);
        file.append(words, || worker.runtime.cancel.check())?;
        file.finish().map(drop)
    }

    /// Adds a feature's entry, and returns its file.
    fn declare(&mut self, domain: &str, owner: &str, feature: &StoredFeature) -> String {
        let path = format!("data/{}.npy", self.features.len());
        let entry = json!({"domain": domain, "name": feature.name, "format": "numpy", "in_memory": false, "path": path});
        self.features.push(self.typed(owner, entry));
        path
    }

    /// That of a feature of so many `rows`. GraphBolt wants a scalar as a vector.
    fn write_feature_header(&self, path: &str, feature: &StoredFeature, rows: u64) -> Result<()> {
        let shape = if feature.shape.is_empty() { vec![rows, 1] } else { feature.shape_with(rows) };
        self.write_header(path, feature.dtype, &shape)
    }

    fn write_header(&self, path: &str, dtype: Dtype, shape: &[u64]) -> Result<()> {
        if !self.is_first {
            return Ok(());
        }
        let bytes = shape.iter().product::<u64>() * dtype.bytes() as u64;
        self.folder.files.write_header(
            self.folder.root.join(path),
            &npy_header(dtype, shape),
            bytes,
        )
    }

    /// Starts a stretch at so many `bytes` into an array's values.
    fn values_at(&self, path: &str, bytes: u64) -> FileWriter {
        self.folder.at(path, HEADER_BYTES as u64 + bytes)
    }

    /// An entry, with its type if the graph has types.
    fn typed(&self, name: &str, mut entry: Value) -> Value {
        if self.plan.names.is_typed() {
            entry["type"] = name.into();
        }
        entry
    }
}

fn add_set(task: &mut Map<String, Value>, set: &str, entry: Value) {
    task.entry(set).or_insert(json!([])).as_array_mut().expect("it is a list").push(entry);
}

/// The scalar of a node type that the export names as its labels, or that is named like them.
fn labels_of(plan: &ExportPlan, node_type: usize) -> Option<&StoredFeature> {
    let named = |name: &str| {
        let mut scalars = plan
            .node_features()
            .filter(|feature| feature.types == [node_type] && feature.is_scalar());
        scalars.find(|feature| feature.name.eq_ignore_ascii_case(name))
    };
    plan.export.labels.as_deref().map_or_else(|| LABEL_NAMES.into_iter().find_map(named), named)
}
