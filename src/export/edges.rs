//! A worker's share of the stored edges, each with the values that go with it.

use std::ops::Range;

use super::Exporter;
use crate::Result;
use crate::graph::{Domain, Dtype};
use crate::plan::{INPUT_ROW, WEIGHT};
use crate::runtime::Shares;
use crate::store::{Edge, Graph, Manifest, Part, StoredFeature};
use crate::worker::{Meter, Stage};

/// What travels with an edge, as bytes: its weight, its id and its features.
pub struct Payload {
    pub values: Vec<PayloadValue>,
    /// The most bytes that any type of edge needs.
    pub bytes: usize,
}

/// One array's value within a payload.
pub struct PayloadValue {
    pub feature: StoredFeature,
    pub origin: ValueSource,
    pub bytes: Range<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ValueSource {
    Weight,
    Id,
    Feature,
}

impl Payload {
    pub fn new(manifest: &Manifest, with_weights: bool) -> Payload {
        let of_all = |name: &str, dtype| StoredFeature {
            name: name.into(),
            domain: Domain::Edge,
            types: (0..manifest.edge_types.len().max(1)).collect(),
            file: String::new(),
            dtype,
            shape: Vec::new(),
            classes: None,
            time: None,
            coding: None,
        };
        let features = manifest.features.iter().filter(|feature| feature.domain == Domain::Edge);
        let weight = manifest
            .weight_type
            .filter(|_| with_weights)
            .map(|weights| (of_all(WEIGHT, weights.dtype()), ValueSource::Weight));
        let id =
            manifest.options.edge_ids.then(|| (of_all(INPUT_ROW, Dtype::I64), ValueSource::Id));

        // Features of different types share their bytes, since no edge has both.
        let mut used = vec![0; manifest.edge_types.len().max(1)];
        let mut values = Vec::new();
        for (feature, origin) in weight
            .into_iter()
            .chain(id)
            .chain(features.map(|feature| (feature.clone(), ValueSource::Feature)))
        {
            let start = feature.types.iter().map(|&edge_type| used[edge_type]).max().unwrap_or(0);
            let bytes = start..start + feature.row_bytes();
            feature.types.iter().for_each(|&edge_type| used[edge_type] = bytes.end);
            values.push(PayloadValue { feature, origin, bytes });
        }
        Payload { values, bytes: used.into_iter().max().unwrap_or(0) }
    }

    /// The values that edges of a type have.
    pub fn of_type(&self, edge_type: usize) -> impl Iterator<Item = &PayloadValue> {
        self.values.iter().filter(move |value| value.feature.covers(Domain::Edge, edge_type))
    }
}

/// Consecutive edges of the whole graph, in stored order.
pub struct EdgeShare<'a> {
    graph: &'a Graph,
    payload: &'a Payload,
    pub positions: Shares,
    meter: Meter<'a>,
}

impl<'a> EdgeShare<'a> {
    pub fn new(worker: &Exporter<'a>, stage: Stage) -> Self {
        let plan = worker.plan;

        EdgeShare {
            graph: &plan.graph,
            payload: &plan.payload,
            positions: worker.runtime.even_shares(plan.manifest().num_edges),
            meter: worker.meter(stage),
        }
    }

    /// Visits each edge with a row of two free words and then its payload.
    pub fn for_each(&self, mut visit: impl FnMut(Edge, &mut [u64]) -> Result<()>) -> Result<()> {
        let mut before = 0;
        let Range { start, end } = self.positions.ours;
        for part in &self.graph.manifest().parts {
            let positions = self.positions.within(before..before + part.num_edges);
            if !positions.is_empty() {
                self.meter.show(before + positions.start - start, end - start);
                self.for_each_in(part, positions, &mut visit)?;
            }
            before += part.num_edges;
        }
        Ok(())
    }

    /// The words in a row.
    pub fn width(&self) -> usize {
        2 + self.payload.bytes.div_ceil(8)
    }

    fn for_each_in(
        &self,
        part: &Part,
        positions: Range<u64>,
        visit: &mut impl FnMut(Edge, &mut [u64]) -> Result<()>,
    ) -> Result<()> {
        let graph = self.graph;
        let values = &self.payload.values;
        let has_features = values.iter().any(|value| value.origin == ValueSource::Feature);
        let counts = |edges| graph.count_types(part, if has_features { edges } else { 0 });
        let all = counts(part.num_edges)?;
        let earlier = counts(positions.start)?;
        let open = |PayloadValue { feature, origin, .. }: &PayloadValue| {
            let [rows, first] = [&all, &earlier]
                .map(|counts| feature.types.iter().map(|&index| counts[index]).sum());
            (*origin == ValueSource::Feature)
                .then(|| graph.feature(part, feature, rows, first))
                .transpose()
        };
        let mut arrays = values.iter().map(open).collect::<Result<Vec<_>>>()?;

        let mut row = vec![0; self.width()];
        graph.for_each_edge_in(part, graph.directions()[0], positions, |edge| {
            for (PayloadValue { feature, origin, bytes }, array) in values.iter().zip(&mut arrays) {
                let out = &mut bytemuck::cast_slice_mut(&mut row[2..])[bytes.clone()];
                let word =
                    if *origin == ValueSource::Id { edge.id } else { edge.weight }.unwrap_or(0);
                match array {
                    Some(array) if feature.covers(Domain::Edge, edge.edge_type) => {
                        array.read(out)?
                    }
                    Some(_) => {}
                    None if feature.dtype == Dtype::F32 => {
                        out.copy_from_slice(&(f64::from_bits(word) as f32).to_le_bytes())
                    }
                    None => out.copy_from_slice(&word.to_le_bytes()),
                }
            }
            visit(edge, &mut row)
        })
    }
}
