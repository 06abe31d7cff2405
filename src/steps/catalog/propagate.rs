//! `propagate`: SpMM, a tile and a hop at a time.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::formats::any_case;
use crate::graph::{Direction, Domain, Dtype};
use crate::memory::{Spool, SpoolWriter, Wide};
use crate::plan::Missing;
use crate::plan::outline::{Outline, Values};
use crate::runtime::{Rows, Runtime, WideRow};
use crate::sparse;
use crate::steps::degrees::{Degree, degrees};
use crate::steps::feature::Real;
use crate::steps::require::{Checked, MAX_HOPS, within};
use crate::steps::tiles::{Tile, Tiling, Valuer, Wave, waves};
use crate::steps::{Description, Effect, Operation, Outcome, Scope, Sharded, Worker};
use crate::store::{Edge, StoredFeature};

/// Stores what each node gathers of a feature from its neighbours, over some hops.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[non_exhaustive]
pub struct Propagate {
    /// The node feature to start from.
    pub feature: String,
    /// How many times it passes along the edges (default: 1).
    pub hops: u64,
    /// How a node combines what it gets. Without a neighbour it gets 0.
    #[serde(deserialize_with = "any_case")]
    pub reduce: Reduce,
    /// Scale what each edge carries by this: `weight`, or an edge feature. A degree is then
    /// their sum.
    pub weights: Option<String>,
    /// What becomes of a node type that sends, but lacks the feature.
    #[serde(deserialize_with = "any_case")]
    pub missing: Missing,
    /// Also pass each node its own value, with weight 1.
    pub self_loops: bool,
    /// Store each hop's result, as SIGN needs, and not only the last.
    pub every_hop: bool,
    /// What the result of hop K is called before `_hopK` (default: the feature's name).
    pub name: Option<String>,
    /// Which of a node's edges: those that come `in`, or go `out`.
    #[serde(deserialize_with = "any_case")]
    pub direction: Direction,
    /// Only edges of these relations, or types such as `user:buys:item` (default: all).
    pub edge_types: Vec<String>,
}

impl Default for Propagate {
    fn default() -> Self {
        Propagate {
            feature: String::new(),
            hops: 1,
            reduce: Reduce::default(),
            weights: None,
            missing: Missing::Fail,
            self_loops: false,
            every_hop: false,
            name: None,
            direction: Direction::default(),
            edge_types: Vec::new(),
        }
    }
}

/// How a node combines what its neighbours send.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Reduce {
    /// The total, added in order of the neighbours' numbers.
    #[default]
    Sum,
    /// The total over the node's degree.
    Mean,
    /// The least.
    Min,
    /// The greatest.
    Max,
    /// The total, each over the roots of both ends' degrees, as in GCN, SGC and SIGN.
    Symmetric,
}

impl Propagate {
    /// The hops whose results are stored, each with its feature's name.
    fn stored_hops(&self) -> impl Iterator<Item = (u64, String)> {
        let name = self.name.as_ref().unwrap_or(&self.feature);
        let first = if self.every_hop { 1 } else { self.hops };
        (first..=self.hops).map(move |hop| (hop, format!("{name}_hop{hop}")))
    }
}

impl Operation for Propagate {
    fn describe(&self) -> Description<'_> {
        Description::new(Effect::AddsFeatures, "edges by node; for each hop, the neighbours' rows")
    }

    fn check(&self, outline: &mut Outline, _: Option<&Outline>) -> Checked {
        within("hops", self.hops, MAX_HOPS)?;
        let followed = outline.edge_types("edge-types", &self.edge_types)?;
        let all = outline.all(Domain::Node);
        outline.weights(&self.weights, &followed)?;
        let [_, sending] = self.direction.orient([0, 1]);
        let senders = match self.missing {
            Missing::Zero => BTreeSet::new(),
            Missing::Fail if self.self_loops => all.clone(),
            Missing::Fail => outline.ends(&followed, sending),
        };
        let values = outline.numbers("feature", &self.feature, Domain::Node, &senders)?;
        let values = Values::new(Dtype::real_for([values.dtype]), values.len);
        self.stored_hops()
            .try_for_each(|(_, name)| outline.store("name", &name, Domain::Node, &all, values))
    }

    fn run(&self, Scope { worker, graph, .. }: Scope) -> Result<Outcome> {
        let source = graph.features(&self.feature, Domain::Node);
        let features = match Dtype::real_for([source[0].dtype]) {
            Dtype::F64 => hops::<f64>(worker, graph, self, &source),
            _ => hops::<f32>(worker, graph, self, &source),
        };
        features.map(Outcome::Features)
    }
}

fn hops<T: Real>(
    worker: &mut Worker,
    graph: &Sharded,
    step: &Propagate,
    source: &[&StoredFeature],
) -> Result<Vec<StoredFeature>> {
    let followed = graph.choose(&step.edge_types)?;
    let len = source[0].len();
    let direction = step.direction;
    let weights = step.weights.as_deref();
    let gathering = match step.reduce {
        Reduce::Sum => Spool::default(),
        Reduce::Min | Reduce::Max => degrees(worker, graph, direction, &followed, None)?,
        Reduce::Mean | Reduce::Symmetric => degrees(worker, graph, direction, &followed, weights)?,
    };
    let sending = match step.reduce {
        Reduce::Symmetric => degrees(worker, graph, direction.opposite(), &followed, weights)?,
        _ => Spool::default(),
    };

    let weights = weights.map(|name| graph.edge_values(worker, name)).transpose()?;
    let mut weigh =
        weights.map(|mut all| move |number, edge: &Edge| all.real(number, edge).map(f64::to_bits));
    let row_bytes = len * size_of::<T>();
    let self_loop = step.self_loops.then_some(1f64.to_bits());
    let layout = Tiling { direction, followed: &followed, row_bytes, self_loop };
    let waves = waves(worker, graph, &layout, weigh.as_mut().map(|weigh| weigh as Valuer))?;
    let hop = Hop { step, len, waves, gathering, sending };

    let mut rows = graph.real_rows::<T>(&worker.runtime, source)?;
    let mut stored = Vec::new();
    let mut names = step.stored_hops().peekable();
    for number in 1..=step.hops {
        rows = hop.take::<T>(worker, rows)?;
        let Some((_, name)) = names.next_if(|&(hop, _)| hop == number) else { continue };
        let types = graph.manifest.types(Domain::Node);
        for feature in graph.new_features(&name, Domain::Node, types, T::DTYPE, &source[0].shape) {
            let rows = worker.runtime.wide_rows(rows.clone(), WideRow::width(row_bytes));
            graph.write_feature(worker, &feature, rows)?;
            stored.push(feature);
        }
    }
    Ok(stored)
}

/// All that is the same in every hop.
struct Hop<'s> {
    step: &'s Propagate,
    /// The values in a row.
    len: usize,
    waves: Vec<Wave>,
    /// The degrees of our nodes in the step's direction and against it, where they are needed.
    gathering: Spool<Degree>,
    sending: Spool<Degree>,
}

impl Hop<'_> {
    /// What our nodes gather of everyone's `rows`.
    fn take<T: Real>(&self, worker: &mut Worker, mut rows: Spool<Wide>) -> Result<Spool<Wide>> {
        if self.step.reduce == Reduce::Symmetric {
            rows = self.scale_senders::<T>(&worker.runtime, rows)?;
        }
        let mut gathered = worker.runtime.writer();
        let mut degrees = worker.runtime.rows(self.gathering.clone());
        for (wave, rows) in self.waves.iter().zip(std::iter::repeat_n(rows, self.waves.len())) {
            for (tile, rows) in wave.fetch(&mut worker.runtime, rows, self.len * size_of::<T>())? {
                self.gather::<T>(worker, tile, rows, &mut degrees, &mut gathered)?;
            }
        }
        gathered.finish()
    }

    /// Appends what a tile's nodes gather of their neighbours' `rows`.
    fn gather<T: Real>(
        &self,
        worker: &Worker,
        tile: &Tile,
        rows: Spool<u8>,
        degrees: &mut Rows<Degree>,
        gathered: &mut SpoolWriter<Wide>,
    ) -> Result<()> {
        let rule = match self.step.reduce {
            Reduce::Min => sparse::Reduce::Min,
            Reduce::Max => sparse::Reduce::Max,
            _ => sparse::Reduce::Sum,
        };
        let mut reduced = tile.reduce::<T>(worker, rows, self.len, rule)?;
        for (node, values) in tile.nodes.clone().zip(reduced.chunks_exact_mut(self.len)) {
            let degree = degrees.seek(node)?.map_or(0.0, |row| self.degree(row));
            match self.step.reduce {
                Reduce::Sum => {}
                _ if degree == 0.0 => values.fill(T::from(0.0)),
                Reduce::Mean => values.iter_mut().for_each(|sum| *sum = *sum / T::nearest(degree)),
                Reduce::Symmetric => normalise(values, degree),
                Reduce::Min | Reduce::Max => {}
            }
            gathered.push_keyed(node, bytemuck::cast_slice(values))?;
        }
        Ok(())
    }

    fn scale_senders<T: Real>(&self, runtime: &Runtime, rows: Spool<Wide>) -> Result<Spool<Wide>> {
        let mut rows = runtime.wide_rows(rows, WideRow::width(self.len * size_of::<T>()));
        let mut degrees = runtime.rows(self.sending.clone());
        let mut scaled = runtime.writer();
        let mut row = Vec::new();
        while let Some(next) = rows.next()? {
            next.clone_into(&mut row);
            let degree = degrees.seek(row[0])?.map_or(0.0, |row| self.degree(row));
            normalise::<T>(&mut bytemuck::cast_slice_mut(&mut row[1..])[..self.len], degree);
            scaled.push_row(&row)?;
        }
        scaled.finish()
    }

    /// From a row of degrees, with any self loop.
    fn degree(&self, row: &Degree) -> f64 {
        f64::from_bits(row[1]) + f64::from(u8::from(self.step.self_loops))
    }
}

/// Divides by the root of a `degree`, or else leaves 0.
fn normalise<T: Real>(values: &mut [T], degree: f64) {
    let factor = T::nearest(1.0 / degree.sqrt());
    values
        .iter_mut()
        .for_each(|value| *value = if degree > 0.0 { *value * factor } else { T::from(0.0) });
}
