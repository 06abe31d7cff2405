//! Features as steps handle them: [rows](Rows) in order of their keys, which are
//! the numbers of a worker's own nodes or edges.

use super::{Sharded, Worker};
use crate::build::features::{FeatureArray, FeatureWriter};
use crate::graph::{Domain, Dtype, Scalar, starts};
use crate::memory::{Spool, Wide};
use crate::ops::product;
use crate::plan::WEIGHT;
use crate::runtime::{Rows, Runtime, WideRow};
use crate::sparse::Float;
use crate::store::{ArrayReader, Edge, StoredFeature};
use crate::{Error, Result};

/// What features are computed with: `f32` or `f64`.
pub trait Real: Float + product::Real + Scalar {
    fn nearest(value: f64) -> Self;
}

impl Real for f32 {
    fn nearest(value: f64) -> f32 {
        value as f32
    }
}

impl Real for f64 {
    fn nearest(value: f64) -> f64 {
        value
    }
}

/// Requires arrays of labels to number their classes alike.
pub fn require_same_classes(features: &[&StoredFeature]) -> Result<()> {
    match features.windows(2).find(|pair| pair[0].classes != pair[1].classes) {
        None => Ok(()),
        Some(pair) => Err(Error::in_step(
            format!("two features named {} have different classes", pair[0].name),
            "store the classes as numbers, or rename one of them",
        )),
    }
}

impl Sharded<'_> {
    /// Our rows of `features`, with the bytes that `read` makes of each.
    fn rows_with(
        &self,
        runtime: &Runtime,
        features: &[&StoredFeature],
        bytes: usize,
        read: impl Fn(&StoredFeature, &mut ArrayReader, &mut [u8]) -> Result<()>,
    ) -> Result<Spool<Wide>> {
        let mut rows = runtime.writer();
        let mut row = vec![0; WideRow::width(bytes)];
        self.for_each_row(features, |number, feature, reader| {
            row[0] = number;
            read(feature, reader, &mut bytemuck::cast_slice_mut(&mut row[1..])[..bytes])?;
            rows.push_row(&row)
        })?;
        rows.finish()
    }

    /// Our rows of `features`, as they are stored.
    pub fn stored_rows(
        &self,
        runtime: &Runtime,
        features: &[&StoredFeature],
    ) -> Result<Spool<Wide>> {
        self.rows_with(runtime, features, features[0].row_bytes(), |_, reader, row| {
            reader.read(row)
        })
    }

    /// Our rows of `features`, as floats.
    pub fn real_rows<T: Real>(
        &self,
        runtime: &Runtime,
        features: &[&StoredFeature],
    ) -> Result<Spool<Wide>> {
        if features[0].dtype == T::DTYPE {
            return self.stored_rows(runtime, features);
        }
        self.rows_with(
            runtime,
            features,
            features[0].len() * size_of::<T>(),
            |feature, reader, row| {
                bytemuck::cast_slice_mut(row).iter_mut().try_for_each(|value: &mut T| {
                    reader.word().map(|word| *value = T::nearest(feature.dtype.real_of(word)))
                })
            },
        )
    }

    /// Our rows of `features`, with each value as a word that has been through `convert`.
    pub fn word_rows<'a>(
        &self,
        runtime: &Runtime<'a>,
        features: &[&StoredFeature],
        convert: impl Fn(&StoredFeature, u64) -> u64,
    ) -> Result<Rows<'a, Wide>> {
        let len = features[0].len();
        let rows = self.rows_with(runtime, features, 8 * len, |feature, reader, row| {
            let mut words = bytemuck::cast_slice_mut(row).iter_mut();
            words.try_for_each(|word: &mut u64| {
                reader.word().map(|read| *word = convert(feature, read))
            })
        })?;
        Ok(runtime.wide_rows(rows, 1 + len))
    }

    /// A cursor over one number of each of our edges: a feature, or the weights.
    pub fn edge_values<'a>(&self, worker: &Worker<'a>, name: &str) -> Result<EdgeValues<'a>> {
        Ok(match (&self.features(name, Domain::Edge)[..], self.manifest.weight_type) {
            ([], Some(weights)) if name == WEIGHT => {
                EdgeValues { rows: None, dtype: weights.dtype() }
            }
            // A table of edges without rows leaves no feature behind.
            ([], _) => EdgeValues { rows: None, dtype: Dtype::I64 },
            (features, _) => EdgeValues {
                rows: Some(self.word_rows(&worker.runtime, features, |_, word| word)?),
                dtype: features[0].dtype,
            },
        })
    }

    /// Describes a new feature: one array for each of the node `types`, or one for all edge `types`.
    pub fn new_features(
        &self,
        name: &str,
        domain: Domain,
        types: impl IntoIterator<Item = usize>,
        dtype: Dtype,
        shape: &[u64],
    ) -> Vec<StoredFeature> {
        let feature = |prefix: &str, types| StoredFeature {
            shape: shape.into(),
            ..StoredFeature::new(prefix, name, domain, types, dtype)
        };
        match domain {
            Domain::Edge => vec![feature("edge", Vec::from_iter(types))],
            Domain::Node => Vec::from_iter(types.into_iter().map(|at| {
                feature(&StoredFeature::node_prefix(&self.manifest.node_types, at), vec![at])
            })),
        }
    }

    /// Stores our `rows` of a feature. Of several with one key the first counts. A node or an edge
    /// without one gets zeros, or no label.
    pub fn write_feature(
        &self,
        worker: &mut Worker,
        feature: &StoredFeature,
        mut rows: Rows<Wide>,
    ) -> Result<()> {
        let covers = |at| feature.covers(feature.domain, at);
        let (sizes, first) = self.lay_out(&mut worker.runtime, feature)?;
        let part_starts = starts(sizes);
        let bytes = feature.row_bytes();
        let outputs = vec![FeatureArray::at(feature.clone(), 0)];
        let mut writer = FeatureWriter::new(
            worker.files(),
            self.graph.folder(),
            &part_starts,
            outputs,
            bytes,
            first,
        );
        let absent = vec![if feature.classes.is_some() { u8::MAX } else { 0 }; bytes];
        let mut write = |number, writer: &mut FeatureWriter| {
            writer.push(rows.seek(number)?.map_or(&absent[..], WideRow::bytes))
        };
        if feature.domain == Domain::Edge {
            self.for_each_edge(|number, edge| {
                if covers(edge.edge_type) { write(number, &mut writer) } else { Ok(()) }
            })?;
        } else {
            for (_, numbers) in self.blocks().filter(|(block, _)| covers(block.node_type)) {
                writer.seek(self.numbering.place_in_type(numbers.start))?;
                numbers.into_iter().try_for_each(|number| write(number, &mut writer))?;
            }
        }
        writer.finish(worker).map(drop)
    }

    /// How many rows of `feature` each part has, and of edges, how many come before ours.
    fn lay_out(&self, runtime: &mut Runtime, feature: &StoredFeature) -> Result<(Vec<u64>, u64)> {
        let parts = self.manifest.parts.iter();
        if feature.domain == Domain::Node {
            return Ok((parts.map(|part| feature.rows_among(&part.type_sizes())).collect(), 0));
        } else if feature.types.len() == self.manifest.edge_types.len().max(1) {
            let sizes = parts.map(|part| part.num_edges_of(self.order));
            return Ok((sizes.collect(), self.edges.ours.start));
        }
        let mut ours = vec![0; parts.len()];
        for (index, part, positions) in self.stretches() {
            let [before, after] =
                [positions.start, positions.end].map(|at| self.graph.count_types(part, at));
            ours[index] = feature.rows_among(&after?) - feature.rows_among(&before?);
        }
        let first = runtime.enumerate(ours.iter().sum())?.ours.start;
        Ok((runtime.add_up(&ours)?, first))
    }
}

/// One number of each edge. The edges are asked for in order.
pub struct EdgeValues<'a> {
    rows: Option<Rows<'a, Wide>>,
    pub dtype: Dtype,
}

impl EdgeValues<'_> {
    /// The bits of an `f64` or of an `i64`.
    #[inline]
    pub fn word(&mut self, number: u64, edge: &Edge) -> Result<u64> {
        let Some(rows) = &mut self.rows else { return Ok(edge.weight.unwrap_or(0)) };
        Ok(rows.seek(number)?.map_or(0, |row| row[1]))
    }

    #[inline]
    pub fn real(&mut self, number: u64, edge: &Edge) -> Result<f64> {
        Ok(self.dtype.real_of(self.word(number, edge)?))
    }
}
