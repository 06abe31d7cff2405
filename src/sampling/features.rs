//! Gathers the rows of features from a graph's mapped parts.

use super::column::{Access, Column};
use super::{Index, Sample};
use crate::graph::{Domain, Dtype, Scalar, owner, starts};
use crate::plan::WEIGHT;
use crate::store::{Arrays, Graph, Manifest, StoredFeature, TypeNumbers};
use crate::{Error, Result};

/// How many rows are under way at once.
const AHEAD: usize = 8;

/// Some rows of one feature.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Gathered {
    /// Its name.
    pub name: String,
    /// The type of its values.
    pub dtype: Dtype,
    /// The shape of one row.
    pub shape: Vec<u64>,
    /// The rows, one after another.
    pub bytes: Vec<u8>,
}

impl Gathered {
    /// A copy of its values, if they are of this type.
    pub fn values<T: Scalar>(&self) -> Option<Vec<T>> {
        (T::DTYPE == self.dtype).then(|| bytemuck::pod_collect_to_vec(&self.bytes))
    }
}

/// The stored features with these `names`, among which the weights count.
pub fn named(manifest: &Manifest, names: &[String]) -> Vec<StoredFeature> {
    let is_hidden =
        manifest.features.iter().any(|it| it.name == WEIGHT && it.domain == Domain::Edge);
    let direction = crate::graph::Direction::all_of(&manifest.options.layout)[0];
    let weights = Arrays::of(manifest, direction).weights.filter(|_| !is_hidden).map(|array| {
        let types = manifest.types(Domain::Edge).collect();
        StoredFeature {
            file: array.file.into(),
            ..StoredFeature::new("", WEIGHT, Domain::Edge, types, array.dtype)
        }
    });
    manifest.features.iter().cloned().chain(weights).filter(|it| names.contains(&it.name)).collect()
}

#[derive(Default)]
pub struct Features(Vec<Mapped>);

struct Mapped {
    feature: StoredFeature,
    parts: Vec<Column>,
    /// How many rows come before each part's.
    starts: Vec<u64>,
}

impl Features {
    pub fn open(graph: &Graph, features: Vec<StoredFeature>) -> Result<Features> {
        let parts = &graph.manifest().parts;
        let files =
            features.iter().flat_map(|it| parts.iter().filter_map(|part| part.files.get(&it.file)));
        let access = Access::mapping(files.map(|file| file.bytes).sum());
        let map = |feature: StoredFeature| {
            let paths =
                parts.iter().map(|part| graph.folder().join(&part.path).join(&feature.file));
            let opened =
                paths.map(|path| Column::open(path, feature.dtype, &feature.shape, access));
            let (parts, rows): (_, Vec<_>) = opened.collect::<Result<_>>()?;
            Ok(Mapped { feature, parts, starts: starts(rows) })
        };
        features.into_iter().map(map).collect::<Result<_>>().map(Features)
    }

    /// Gives a `sample` its rows of each.
    pub(super) fn gather(&self, index: &Index, sample: &mut Sample) -> Result<()> {
        for (node_type, nodes) in sample.nodes.iter_mut().enumerate() {
            nodes.features = self.of_nodes(&index.numbers, node_type, &nodes.numbers)?;
        }
        for mapped in self.0.iter().filter(|it| it.feature.domain == Domain::Edge) {
            let set = index.layout.type_sets.iter().position(|set| *set == mapped.feature.types);
            for &edge_type in &mapped.feature.types {
                let edges = &mut sample.edges[edge_type];
                let place = |at: usize| {
                    let row = set.map_or(Ok(edges.numbers[at]), |set| {
                        index.rows[set].get(edges.positions[at])
                    })?;
                    let part = owner(&mapped.starts, row).min(mapped.parts.len() - 1);
                    Ok((part, row - mapped.starts[part]))
                };
                let places = (0..edges.numbers.len()).map(place).collect::<Result<Vec<_>>>()?;
                edges.features.push(mapped.gather(&places)?);
            }
        }
        Ok(())
    }

    /// The rows that some nodes of one type have of each.
    pub fn of_nodes(
        &self,
        all: &TypeNumbers,
        node_type: usize,
        numbers: &[u64],
    ) -> Result<Vec<Gathered>> {
        let own =
            Vec::from_iter(self.0.iter().filter(|it| it.feature.covers(Domain::Node, node_type)));
        let mut places = Vec::with_capacity(numbers.len());
        for &number in numbers.iter().filter(|_| !own.is_empty()) {
            let missing = || {
                Error::invalid(
                    format!("there is no node number {number} of that type"),
                    "they count from 0",
                )
            };
            places.push(
                all.in_type(node_type, number).map(|it| (it.part, it.row)).ok_or_else(missing)?,
            );
        }
        own.into_iter().map(|mapped| mapped.gather(&places)).collect()
    }
}

impl Mapped {
    /// The rows at some `places`, each a part and a row in it.
    fn gather(&self, places: &[(usize, u64)]) -> Result<Gathered> {
        let width = self.feature.row_bytes();
        let mut bytes = Vec::with_capacity(places.len() * width);
        places.iter().for_each(|&(part, row)| self.parts[part].request(row, width));
        for (at, &(part, row)) in places.iter().enumerate() {
            places.get(at + AHEAD).inspect(|&&(part, row)| self.parts[part].fetch(row, width));
            let part = &self.parts[part];
            bytes.extend_from_slice(part.mapped(row, width).ok_or_else(|| part.damaged())?);
        }
        let StoredFeature { name, dtype, shape, .. } = &self.feature;
        Ok(Gathered { name: name.clone(), dtype: *dtype, shape: shape.clone(), bytes })
    }
}
