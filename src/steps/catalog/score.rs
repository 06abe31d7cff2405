//! `score`: SDDMM, a tile at a time.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::formats::any_case;
use crate::graph::{Direction, Domain, Dtype};
use crate::plan::outline::{Outline, Values};
use crate::runtime::WideRow;
use crate::sparse::{BinaryOp, On, Tensor};
use crate::steps::feature::Real;
use crate::steps::require::{Checked, fault};
use crate::steps::tiles::{Tiling, waves};
use crate::steps::{Description, Effect, Operation, Outcome, Scope, Sharded, Worker};
use crate::store::StoredFeature;

/// Stores an edge feature that is computed from a feature of each of its ends.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[non_exhaustive]
pub struct Score {
    /// The feature of the source.
    pub src: String,
    /// The feature of the target (default: the same).
    pub dst: Option<String>,
    /// What is made of the two.
    #[serde(deserialize_with = "any_case")]
    pub combine: Combine,
    /// The new feature (default: `score`).
    pub name: String,
    /// Only edges of these relations, or types such as `user:buys:item` (default: all).
    pub edge_types: Vec<String>,
}

impl Default for Score {
    fn default() -> Self {
        Score {
            src: String::new(),
            dst: None,
            combine: Combine::default(),
            name: "score".into(),
            edge_types: Vec::new(),
        }
    }
}

/// What an edge makes of its source's and its target's features.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Combine {
    /// The sum of their products.
    #[default]
    Dot,
    /// Their sum, element by element.
    Add,
    /// The source's less the target's.
    Sub,
    /// Their product, element by element.
    Mul,
    /// The source's over the target's.
    Div,
}

impl Operation for Score {
    fn describe(&self) -> Description<'_> {
        Description::new(Effect::AddsFeatures, "edges by target; the sources' rows; the scores")
    }

    fn check(&self, outline: &mut Outline, _: Option<&Outline>) -> Checked {
        let scored = outline.edge_types("edge-types", &self.edge_types)?;
        let src = outline.numbers("src", &self.src, Domain::Node, &outline.ends(&scored, 0))?;
        let name = self.dst.as_ref().unwrap_or(&self.src);
        let dst = outline.numbers("dst", name, Domain::Node, &outline.ends(&scored, 1))?;
        if src.len != dst.len {
            let problem =
                format!("{} has {} values, and {name} has {}", self.src, src.len, dst.len);
            return fault("dst", problem, "choose features of one length");
        }
        let len = if self.combine == Combine::Dot { 1 } else { src.len };
        let values = Values::new(Dtype::real_for([src.dtype, dst.dtype]), len);
        outline.store("name", &self.name, Domain::Edge, &scored, values)
    }

    fn run(&self, Scope { worker, graph, .. }: Scope) -> Result<Outcome> {
        let ends = [&self.src, self.dst.as_ref().unwrap_or(&self.src)]
            .map(|name| graph.features(name, Domain::Node));
        let features = match Dtype::real_for(ends.iter().map(|features| features[0].dtype)) {
            Dtype::F64 => score_as::<f64>(worker, graph, self, ends),
            _ => score_as::<f32>(worker, graph, self, ends),
        };
        features.map(Outcome::Features)
    }
}

fn score_as<T: Real>(
    worker: &mut Worker,
    graph: &Sharded,
    step: &Score,
    [src, dst]: [Vec<&StoredFeature>; 2],
) -> Result<Vec<StoredFeature>> {
    let followed = graph.choose(&step.edge_types)?;
    let len = src[0].len();
    let types = (0..followed.len()).filter(|&edge_type| followed[edge_type]);
    let shape = if step.combine == Combine::Dot { &[][..] } else { &src[0].shape };
    let features = graph.new_features(&step.name, Domain::Edge, types, T::DTYPE, shape);
    let row_bytes = len * size_of::<T>();
    let score_bytes = features[0].row_bytes();

    let layout =
        Tiling { direction: Direction::In, followed: &followed, row_bytes, self_loop: None };
    let waves = waves(worker, graph, &layout, Some(&mut |number, _| Ok(number)))?;
    let sources = graph.real_rows::<T>(&worker.runtime, &src)?;
    let mut targets = worker
        .runtime
        .wide_rows(graph.real_rows::<T>(&worker.runtime, &dst)?, WideRow::width(row_bytes));
    let mut scores = worker.runtime.writer();
    for wave in &waves {
        for (tile, neighbors) in wave.fetch(&mut worker.runtime, sources.clone(), row_bytes)? {
            let mut own = vec![T::from(0.0); tile.len() * len];
            for (node, values) in tile.nodes.clone().zip(own.chunks_exact_mut(len)) {
                if let Some(row) = targets.seek(node)? {
                    values.copy_from_slice(&bytemuck::cast_slice(&row[1..])[..len]);
                }
            }
            let own = Tensor::new([tile.len(), len], own)?.to_device(&worker.operators())?;
            tile.for_each_batch::<T>(worker, neighbors, len, |batch| {
                let combine = match step.combine {
                    Combine::Dot => BinaryOp::Dot,
                    Combine::Add => BinaryOp::Add,
                    Combine::Sub => BinaryOp::Sub,
                    Combine::Mul => BinaryOp::Mul,
                    Combine::Div => BinaryOp::Div,
                };
                let made =
                    batch.entries.sddmm(combine(On::Row(&batch.neighbors), On::Col(&own)))?;
                let made = made.into_values().into_vec()?;
                let mut made =
                    batch.values.iter().zip(bytemuck::cast_slice(&made).chunks_exact(score_bytes));
                made.try_for_each(|(&number, score)| scores.push_keyed(number, score))
            })?;
        }
    }
    drop(waves);
    let width = WideRow::width(score_bytes);
    let mut scores = worker.runtime.wide_rows(scores.finish()?, width);
    let scores = worker.runtime.route(|outbox| {
        while let Some(row) = scores.next()? {
            outbox.push_row(graph.edges.owner(row[0]), row)?;
        }
        Ok(())
    })?;
    let scores = worker.runtime.sort_wide(scores, width);
    graph.write_feature(worker, &features[0], scores).map(|()| features)
}
