//! `distances`: hops by a search; and lengths by Meyer and Sanders's "Δ-stepping" (2003), with the two
//! piles of Davidson et al., "Work-Efficient Parallel GPU Methods for Single-Source Shortest Paths"
//! (IPDPS 2014).
//!
//! A length is the least over all paths of their weights added in order, however it is found.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::formats::any_case;
use crate::graph::Dtype;
use crate::memory::{Paged, Spool};
use crate::plan::outline::Outline;
use crate::steps::nodes::Nodes;
use crate::steps::reads::{Reads, paths_or, paths_or_table};
use crate::steps::require::{Checked, fault};
pub use crate::steps::whole::Way;
use crate::steps::whole::{Arcs, UNREACHED, Whole, declare, halves, neighbor_of, pair};
use crate::steps::{Description, Effect, Operation, Outcome, Scope, Worker};
use crate::store::ColumnType;

/// A node in the form of a message, and the bits of a length.
type Offer = [u64; 2];

/// Stores how far each node is from the nearest of some others.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[non_exhaustive]
pub struct Distances {
    /// Its node feature, and its folder in `results/` (default: the step's `op`).
    pub name: Option<String>,
    /// The nodes to start from.
    #[serde(deserialize_with = "paths_or_table")]
    #[schemars(schema_with = "paths_or::<Nodes>")]
    pub nodes: Nodes,
    /// Each edge's length: `weight`, or an edge feature (default: 1).
    pub weights: Option<String>,
    /// Which way edges are followed (default: out).
    #[serde(deserialize_with = "any_case")]
    pub direction: Way,
    /// Anything further counts as out of reach.
    pub limit: Option<f64>,
    /// Only edges of these relations, or types such as `user:buys:item` (default: all).
    pub edge_types: Vec<String>,
}

impl Operation for Distances {
    fn describe(&self) -> Description<'_> {
        Description::new(
            Effect::AddsFeatures,
            "edges by node; for each round, the nodes that are reached",
        )
        .with_result(&self.name)
    }

    fn reads(&mut self) -> Reads<'_> {
        Reads::Nodes(&mut self.nodes)
    }

    fn check(&self, outline: &mut Outline, _: Option<&Outline>) -> Checked {
        if self.nodes == Nodes::default() {
            return fault(
                "nodes",
                "the step needs `nodes` to start from",
                "list them: `nodes = { ids = [...] }`",
            );
        } else if self.limit.is_some_and(|limit| limit < 0.0 || limit.is_nan()) {
            return fault("limit", "the limit is below 0", "give one of 0 or more");
        }
        outline.nodes(&self.nodes)?;
        outline.weights(&self.weights, &outline.edge_types("edge-types", &self.edge_types)?)?;
        declare(outline, self.name.as_deref().unwrap_or("distances"), Dtype::F64)
    }

    fn run(&self, Scope { worker, graph, space, table, .. }: Scope) -> Result<Outcome> {
        let whole = Whole::new(worker, graph, &self.edge_types)?;
        let sources = self.nodes.select(worker, graph, table, space)?;
        let limit = self.limit.unwrap_or(f64::INFINITY);
        let mut distance: Box<dyn FnMut(usize) -> f64> = if self.weights.is_some() {
            let mut lengths = whole.per_node(f64::INFINITY)?;
            let arcs = whole.arcs(worker, self.direction, self.weights.as_deref())?;
            step_by_delta(worker, &whole, arcs, sources, limit, &mut lengths)?;
            Box::new(move |place| lengths.get(place))
        } else {
            let mut hops = whole.per_node(UNREACHED)?;
            let mut arcs = whole.arcs(worker, self.direction, None)?;
            let is_symmetric = self.direction == Way::Both || whole.is_symmetric();
            whole.search(
                worker,
                &mut arcs,
                is_symmetric,
                sources,
                (limit as u32).min(UNREACHED - 1),
                &mut hops,
            )?;
            Box::new(move |place| {
                Some(hops.get(place)).filter(|&it| it != UNREACHED).map_or(f64::INFINITY, f64::from)
            })
        };
        whole.publish(
            worker,
            space,
            Dtype::F64,
            &[("distance", ColumnType::F64)],
            |place, table| {
                let bits = distance(place).to_bits();
                table.word(bits).map(|()| bits)
            },
        )
    }
}

/// A node whose length has improved passes that on at once if it is *near*, and else waits in the far
/// pile. When no near one is left, the bound moves to one step beyond the least that waits.
fn step_by_delta(
    worker: &mut Worker,
    whole: &Whole,
    mut arcs: Arcs,
    sources: Spool<u64>,
    limit: f64,
    lengths: &mut Paged<f64>,
) -> Result<()> {
    let any_order = lengths.is_resident() && arcs.is_resident();
    let mut weights = arcs.weights.take().expect("they were asked for");
    // The mean of their bits is about their geometric mean, which a few huge weights hardly move.
    let bits =
        (0..arcs.before(whole.len)).map(|at| weights.get(at).to_bits()).filter(|&bits| bits > 0);
    let own = bits.fold((0.0, 0.0), |(sum, count), bits| (sum + bits as f64, count + 1.0));
    let (sum, count): (f64, f64) = worker.runtime.fold(own, |a, b| (a.0 + b.0, a.1 + b.1))?;
    let typical = f64::from_bits((sum / count.max(1.0)) as u64);
    // It only decides the speed.
    let delta = 10.0 * typical / (count / whole.total as f64).max(1.0);

    let mut far = sources.map(&worker.runtime.scratch, |node| {
        lengths.set(whole.place(node as u32), 0.0);
        [pair(node as u32, 0), 0]
    })?;
    let mut least = 0.0;
    while least < f64::INFINITY {
        let bound = least + delta;
        least = f64::INFINITY;
        let mut waiting = Some(std::mem::take(&mut far));
        let mut later = worker.runtime.writer();
        worker.iterate(|offers: Spool<Offer>, outbox| {
            let mut improved = outbox.runtime().writer();
            whole.read(outbox.runtime(), offers, any_order, |place, offer| {
                let length = f64::from_bits(offer[1]);
                if length >= lengths.get(place) {
                    return Ok(());
                }
                lengths.set(place, length);
                improved.push(offer)
            })?;
            let mut improved = improved.finish()?;
            if let Some(waiting) = waiting.take() {
                improved = whole.sorted_unless(any_order, outbox.runtime(), waiting)?;
            }
            improved.for_each(|offer @ [node, bits]| {
                let (place, length) = (whole.place(halves(node).0), f64::from_bits(bits));
                if length > lengths.get(place) {
                    return Ok(());
                } else if length > bound {
                    least = least.min(length);
                    return later.push(offer);
                }
                arcs.row(place).try_for_each(|at| match length + weights.get(at) {
                    further if further > limit => Ok(()),
                    further => whole.post(
                        outbox,
                        [pair(neighbor_of(arcs.entries.get(at)), 0), further.to_bits()],
                    ),
                })
            })
        })?;
        far = later.finish()?;
        least = worker.runtime.fold(least, f64::min)?;
    }
    Ok(())
}
