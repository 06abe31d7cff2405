//! `tensor`: the edges are flattened, sorted across the workers, coalesced, and cut into equal parts.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::build::features::{FeatureArray, FeatureWriter};
use crate::formats::any_case;
use crate::graph::{Coalesced, Domain, Dtype, Edges, Merge, WeightType, scale};
use crate::memory::Spool;
use crate::plan::outline::Outline;
use crate::plan::{Duplicates, MAX_PARTS, WEIGHT};
use crate::runtime::Rows;
use crate::sparse::{Array, flatten, strides, unflatten};
use crate::steps::feature::{EdgeValues, require_same_classes};
use crate::steps::require::{Checked, fault, within};
use crate::steps::{Description, Effect, Operation, Outcome, Scope, Sharded, Worker};
use crate::store::{Edge, Part, StoredFeature};
use crate::{Error, Result};

const MAX_DIMENSIONS: u64 = 9;

/// Writes the edges as a sparse tensor in sorted, coalesced N-d COO.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[non_exhaustive]
pub struct Tensor {
    /// Its folder in `results/` (default: the step's `op`).
    pub name: Option<String>,
    /// One to nine of `src`, `dst`, `relation` and the edge features that hold integers or labels.
    pub coords: Vec<String>,
    /// The size of each dimension (default: as many as there are, or one past the greatest).
    pub shape: Vec<u64>,
    /// `weight`, or an edge feature (default: the weights, or else each edge counts 1).
    pub values: Option<String>,
    /// What becomes of entries with the same coordinates.
    #[serde(deserialize_with = "any_case")]
    pub duplicates: Duplicates,
    /// How many equal parts to write (default: as many as the graph has).
    pub parts: Option<usize>,
}

impl Operation for Tensor {
    fn describe(&self) -> Description<'_> {
        Description::new(Effect::Reads, "entries by key").with_result(&self.name)
    }

    fn check(&self, outline: &mut Outline, _: Option<&Outline>) -> Checked {
        let rank = self.coords.len() as u64;
        let all = outline.all(Domain::Edge);
        if !(1..=MAX_DIMENSIONS).contains(&rank) {
            let problem = format!("a tensor has from 1 to {MAX_DIMENSIONS} dimensions, not {rank}");
            return fault("coords", problem, "list them, as in [\"src\", \"dst\", \"hour\"]");
        } else if !self.shape.is_empty() && self.shape.len() != self.coords.len() {
            return fault("shape", "the shape does not suit `coords`", "give a size for each");
        }
        for name in &self.coords {
            match &name[..] {
                _ if !outline.owners(name, Domain::Edge).is_empty() => {
                    outline.find("coords", name, Domain::Edge, &all)?;
                    outline.integers("coords", name, Domain::Edge, true)?
                }
                "src" | "dst" if outline.ends(&all, usize::from(name == "dst")).len() > 1 => {
                    let problem = format!("`{name}` is of several node types");
                    return fault(
                        "coords",
                        problem,
                        "make a tensor of a graph with one at each end",
                    );
                }
                "src" | "dst" | "relation" => {}
                _ => outline.find("coords", name, Domain::Edge, &all).map(drop)?,
            }
        }
        within("parts", self.parts.unwrap_or(outline.parts) as u64, MAX_PARTS as u64)?;
        let values = self.values.as_deref().or(outline.weight_type.map(|_| WEIGHT));
        values.map_or(Ok(()), |name| outline.edge_values("values", name, &all).map(drop))
    }

    fn run(&self, Scope { worker, graph, space, .. }: Scope) -> Result<Outcome> {
        let (rows, dims, value_type) = entries(worker, graph, self)?;
        let keyed = keyed(worker, rows, &dims)?;
        let sorted = worker.runtime.sort_across(keyed)?;
        let rule =
            if self.duplicates == Duplicates::Count { Duplicates::Sum } else { self.duplicates };
        let merged = coalesce(worker, sorted, rule.merge(Some(value_type)))?;

        let places = worker.runtime.enumerate(merged.len())?;
        let nnz = places.total();
        let parts = self.parts.unwrap_or(graph.manifest.parts.len());
        let folder = space.result_folder();
        let part_offsets =
            Vec::from_iter((0..=parts).map(|part| scale(nnz, part as u64, parts as u64)));

        let array = |file: &str, dtype, shape| StoredFeature {
            file: file.into(),
            shape,
            ..StoredFeature::new("", "", Domain::Edge, Vec::new(), dtype)
        };
        let arrays = [
            array("coords.npy", Dtype::I64, vec![dims.len() as u64]),
            array("values.npy", value_type.dtype(), Vec::new()),
        ];
        for part in (0..parts).map(Part::folder_name) {
            arrays
                .iter()
                .for_each(|array| drop(space.result_file(&format!("{part}/{}", array.file))));
        }
        let outputs = arrays
            .into_iter()
            .zip([0, 8 * dims.len()])
            .map(|(array, offset)| FeatureArray::at(array, offset));
        let mut writer = FeatureWriter::new(
            worker.files(),
            &folder,
            &part_offsets,
            outputs.collect(),
            8 * dims.len() + 8,
            places.ours.start,
        );
        let mut merged = worker.runtime.rows(merged);
        let mut batch = Vec::new();
        let mut row = Vec::new();
        while merged.take(worker.batch(), &mut batch)? {
            let keys = Array::from(Vec::from_iter(batch.iter().map(|&[key, _]| key as i64)));
            let coords = unflatten(keys.to_device(&worker.operators())?, &dims, dims.len())?;
            let coords = coords.into_iter().map(Array::into_vec).collect::<Result<Vec<_>, _>>()?;
            for (at, &[_, value]) in batch.iter().enumerate() {
                row.clear();
                row.extend(coords.iter().map(|axis| axis[at] as u64));
                row.push(if value_type == WeightType::F32 {
                    (f64::from_bits(value) as f32).to_bits().into()
                } else {
                    value
                });
                writer.push(bytemuck::cast_slice(&row))?;
            }
        }
        writer.finish(worker)?;
        let description =
            TensorFile { coords: &self.coords, shape: &dims, nnz, part_offsets: &part_offsets };
        space.write_json(worker, "tensor.json", &description).map(|()| Outcome::Same)
    }
}

/// The contents of `tensor.json`.
#[derive(Serialize)]
struct TensorFile<'d> {
    coords: &'d [String],
    shape: &'d [usize],
    nnz: u64,
    /// Where each part's entries start, and where the last one's end.
    part_offsets: &'d [u64],
}

/// Where one coordinate comes from.
enum Axis<'a> {
    /// The source (0) or the target (1), by its place among the nodes of its type.
    End(usize),
    Relation,
    Feature(Box<EdgeValues<'a>>),
}

/// Rows of the coordinates and the value of each of our edges; the shape; and the values' type.
fn entries(
    worker: &mut Worker,
    graph: &Sharded,
    step: &Tensor,
) -> Result<(Spool<u64>, Vec<usize>, WeightType)> {
    let axes = step.coords.iter().map(|name| Axis::new(worker, graph, name));
    let (mut axes, mut sizes): (Vec<_>, Vec<_>) = axes.collect::<Result<_>>()?;
    let name = step.values.as_deref().or(graph.manifest.weight_type.map(|_| WEIGHT));
    let name = name.filter(|_| step.duplicates != Duplicates::Count);
    let mut values = name.map(|name| graph.edge_values(worker, name)).transpose()?;
    let value_type = match values.as_ref().map(|values| values.dtype) {
        Some(Dtype::F64) => WeightType::F64,
        Some(Dtype::F16 | Dtype::F32) => WeightType::F32,
        _ => WeightType::I64,
    };
    let mut rows = worker.runtime.writer();
    let mut ends = vec![0; axes.len()];
    graph.for_each_edge(|number, edge| {
        for ((axis, end), name) in axes.iter_mut().zip(&mut ends).zip(&step.coords) {
            let coordinate = axis.of(graph, number, &edge)?;
            if coordinate.cast_signed() < 0 {
                let problem = format!("an edge's {name} is negative, or has no label");
                return Err(Error::in_step(problem, "coordinates count from 0"));
            }
            *end = (coordinate + 1).max(*end);
            rows.push(coordinate)?;
        }
        rows.push(values.as_mut().map_or(Ok(1), |values| values.word(number, &edge))?)
    })?;
    let all = worker.runtime.gather(&ends)?;
    for (at, (size, name)) in sizes.iter_mut().zip(&step.coords).enumerate() {
        let end = all.iter().map(|ends| ends[at]).max().unwrap_or(0);
        *size = step.shape.get(at).copied().unwrap_or(end.max(*size));
        if end > *size {
            let problem = format!("an edge's {name} is {}, outside the shape's {size}", end - 1);
            return Err(Error::in_step(problem, "enlarge `shape`, or leave it out"));
        }
    }
    let dims = Vec::from_iter(sizes.into_iter().map(|size| size as usize));
    if strides::<i64>(&dims, dims.len()).is_err() {
        let problem = format!("a tensor of the shape {dims:?} has 2^63 places or more");
        return Err(Error::in_step(
            problem,
            "store sparse coordinates as `labels`, which count from 0",
        ));
    }
    Ok((rows.finish()?, dims, value_type))
}

impl<'a> Axis<'a> {
    /// Also returns its size, as far as that is known without a look at the edges.
    fn new(worker: &Worker<'a>, graph: &Sharded, name: &str) -> Result<(Axis<'a>, u64)> {
        Ok(match (&graph.features(name, Domain::Edge)[..], name) {
            ([], "relation") => (Axis::Relation, graph.manifest.edge_types.len().max(1) as u64),
            ([], "src" | "dst") => {
                let end = usize::from(name == "dst");
                (Axis::End(end), graph.numbering.type_sizes[graph.manifest.ends_of(0)[end]])
            }
            (features, _) => {
                require_same_classes(features)?;
                let classes = features.first().and_then(|feature| feature.classes.as_ref());
                (
                    Axis::Feature(Box::new(graph.edge_values(worker, name)?)),
                    classes.map_or(0, Vec::len) as u64,
                )
            }
        })
    }

    fn of(&mut self, graph: &Sharded, number: u64, edge: &Edge) -> Result<u64> {
        match self {
            Axis::End(end) if graph.manifest.node_types.len() <= 1 => {
                Ok([edge.src, edge.dst][*end])
            }
            Axis::End(end) => Ok(graph.numbering.place_in_type([edge.src, edge.dst][*end])),
            Axis::Relation => Ok(edge.edge_type as u64),
            Axis::Feature(values) => values.word(number, edge),
        }
    }
}

/// Replaces the coordinates of each of the `rows` by their key.
fn keyed(worker: &Worker, rows: Spool<u64>, dims: &[usize]) -> Result<Spool<[u64; 2]>> {
    let width = dims.len() + 1;
    let device = worker.operators();
    let mut rows = rows.reader();
    let mut batch = Vec::new();
    let mut keyed = worker.runtime.writer();
    while rows.read(worker.batch() * width, &mut batch)? {
        worker.runtime.cancel.check()?;
        let column = |at: usize| batch[at..].iter().step_by(width).copied();
        let axis =
            |at| Array::from(Vec::from_iter(column(at).map(u64::cast_signed))).to_device(&device);
        let coords = (0..dims.len()).map(axis).collect::<Result<Vec<_>, _>>()?;
        let keys = flatten(&coords, dims, dims.len())?.into_vec()?;
        keys.into_iter()
            .zip(column(dims.len()))
            .try_for_each(|(key, value)| keyed.push([key as u64, value]))?;
    }
    keyed.finish()
}

/// Merges the values of equal keys. A batch's last entry goes into the next, where it may go on.
fn coalesce(
    worker: &mut Worker,
    mut sorted: Rows<[u64; 2]>,
    merge: Merge,
) -> Result<Spool<[u64; 2]>> {
    // No key has this bit, so each is a column of row 0.
    const COL_BITS: u32 = 63;
    let mut edges = Edges::default();
    let mut out = Coalesced::default();
    let mut batch = Vec::new();
    let mut merged = worker.runtime.writer();
    while sorted.take(worker.batch(), &mut batch)? {
        edges.keys.extend(batch.iter().map(|[key, _]| key));
        edges.weights.extend(batch.iter().map(|[_, value]| value));
        worker.device.coalesce(&edges, COL_BITS, merge, &mut out)?;
        edges.keys = Vec::from_iter(out.cols.pop());
        edges.weights = Vec::from_iter(out.weights.pop());
        out.cols
            .iter()
            .zip(&out.weights)
            .try_for_each(|(&key, &value)| merged.push([key, value]))?;
    }
    edges
        .keys
        .iter()
        .zip(&edges.weights)
        .try_for_each(|(&key, &value)| merged.push([key, value]))?;
    merged.finish()
}
