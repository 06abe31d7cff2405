//! `pagerank`: power iteration on the device's SpMM, after Page, Brin, Motwani and Winograd, "The
//! PageRank Citation Ranking" (1999), and as LDBC Graphalytics treats sinks.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::graph::{Direction, Dtype};
use crate::memory::{Paged, Spool};
use crate::plan::outline::Outline;
use crate::runtime::Runtime;
use crate::sparse::Reduce;
use crate::steps::degrees::degrees;
use crate::steps::nodes::Nodes;
use crate::steps::reads::{Reads, paths_or, paths_or_table};
use crate::steps::require::{Checked, fault, within};
use crate::steps::tiles::{Tiling, Valuer, Wave, waves};
use crate::steps::whole::{Weigher, Whole, declare};
use crate::steps::{Description, Effect, Operation, Outcome, Scope, Worker};
use crate::store::{ColumnType, Edge};
use crate::{Error, Result};

const MAX_ROUNDS: u64 = 100_000;
const DEFAULT_TOLERANCE: f64 = 1e-9;

/// Stores how often a random surfer is at each node.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[non_exhaustive]
pub struct Pagerank {
    /// Its node feature, and its folder in `results/` (default: the step's `op`).
    pub name: Option<String>,
    /// The chance of following an edge, and not restarting (default: 0.85).
    pub damping: f64,
    /// Take exactly so many rounds.
    pub rounds: Option<u64>,
    /// Or else go on until the ranks change by less than this in all (default: 1e-9).
    pub tolerance: Option<f64>,
    /// Follow edges in proportion to this: `weight`, or an edge feature (default: uniformly).
    pub weights: Option<String>,
    /// The nodes to restart from (default: all).
    #[serde(deserialize_with = "paths_or_table")]
    #[schemars(schema_with = "paths_or::<Nodes>")]
    pub nodes: Nodes,
    /// Only edges of these relations, or types such as `user:buys:item` (default: all).
    pub edge_types: Vec<String>,
}

impl Default for Pagerank {
    fn default() -> Self {
        let nodes = Nodes::default();
        Pagerank {
            name: None,
            damping: 0.85,
            rounds: None,
            tolerance: None,
            weights: None,
            nodes,
            edge_types: Vec::new(),
        }
    }
}

impl Pagerank {
    /// Each round shrinks the change by the damping, so any beyond these would only chase rounding.
    fn most_rounds(&self) -> f64 {
        let enough = (libm::log(self.tolerance.unwrap_or(DEFAULT_TOLERANCE))
            - std::f64::consts::LN_2)
            / libm::log(self.damping);
        self.rounds.map_or(enough.abs().ceil() + 1.0, |rounds| rounds as f64)
    }
}

impl Operation for Pagerank {
    fn describe(&self) -> Description<'_> {
        Description::new(
            Effect::AddsFeatures,
            "edges by node; for each round, the neighbours' ranks",
        )
        .with_result(&self.name)
    }

    fn reads(&mut self) -> Reads<'_> {
        Reads::Nodes(&mut self.nodes)
    }

    fn check(&self, outline: &mut Outline, _: Option<&Outline>) -> Checked {
        if !(0.0..=1.0).contains(&self.damping) {
            return fault(
                "damping",
                "the damping is out of range",
                "give one from 0 to 1, such as 0.85",
            );
        } else if self.rounds.is_some() && self.tolerance.is_some() {
            return fault("tolerance", "the step has both `rounds` and a `tolerance`", "keep one");
        } else if self.tolerance.is_some_and(|it| !(it > 0.0 && it <= 1.0)) {
            return fault(
                "tolerance",
                "the tolerance is out of range",
                "give one above 0, such as 1e-9",
            );
        }
        self.rounds.map_or(Ok(()), |rounds| within("rounds", rounds, MAX_ROUNDS))?;
        if self.most_rounds() > MAX_ROUNDS as f64 {
            return fault(
                "damping",
                "with this damping the ranks may never settle",
                "lower it, or set `rounds`",
            );
        }
        outline.nodes(&self.nodes)?;
        outline.weights(&self.weights, &outline.edge_types("edge-types", &self.edge_types)?)?;
        declare(outline, self.name.as_deref().unwrap_or("pagerank"), Dtype::F64)
    }

    fn run(&self, Scope { worker, graph, space, table, .. }: Scope) -> Result<Outcome> {
        // A tile takes half of the work share.
        let whole =
            Whole::within(worker.runtime.budget.work_bytes / 4, worker, graph, &self.edge_types)?;
        let restarts = self.nodes.select(worker, graph, table, space)?;
        let mut surfer = Surfer::new(worker, &whole, self, restarts)?;
        let tolerance =
            if self.rounds.is_some() { 0.0 } else { self.tolerance.unwrap_or(DEFAULT_TOLERANCE) };
        for _ in 0..self.most_rounds() as u64 {
            if surfer.take_round(worker)? < tolerance {
                break;
            }
        }
        whole.publish(worker, space, Dtype::F64, &[("rank", ColumnType::F64)], |place, table| {
            let rank = surfer.ranks.get(place).to_bits();
            table.word(rank).map(|()| rank)
        })
    }
}

struct Surfer<'s> {
    whole: &'s Whole<'s>,
    step: &'s Pagerank,
    waves: Vec<Wave>,
    /// For each of our nodes: its rank, its share of the restarts, and the weight of its edges out.
    ranks: Paged<f64>,
    shares: Paged<f64>,
    degrees: Paged<f64>,
    /// What it sends along each of those, for each unit of weight.
    sent: Paged<f64>,
}

impl<'s> Surfer<'s> {
    fn new(
        worker: &mut Worker,
        whole: &'s Whole,
        step: &'s Pagerank,
        restarts: Spool<u64>,
    ) -> Result<Surfer<'s>> {
        let graph = whole.graph;
        let count = worker.runtime.enumerate(restarts.len())?.total();
        if count == 0 && step.nodes != Nodes::default() {
            return Err(Error::in_step(
                "there is no node to restart from",
                "check the step's `nodes`",
            ));
        }
        let weigher = Weigher::open(worker, whole, step.weights.as_deref())?;
        let mut weigh = weigher.map(|mut it| move |number, edge: &Edge| it.bits(number, edge));
        let layout = Tiling {
            direction: Direction::In,
            followed: &whole.followed,
            row_bytes: 8,
            self_loop: None,
        };
        let waves = waves(worker, graph, &layout, weigh.as_mut().map(|it| it as Valuer))?;

        let [ranks, shares, out, sent] = [(); 4].map(|()| whole.memory.stream(whole.len, 0.0));
        let mut surfer = Surfer {
            whole,
            step,
            waves,
            ranks: ranks?,
            shares: shares?,
            degrees: out?,
            sent: sent?,
        };
        restarts.for_each(|node| {
            surfer.ranks.set(whole.place(node as u32), 1.0 / count as f64);
            surfer.shares.set(whole.place(node as u32), 1.0 / count as f64);
            Ok(())
        })?;
        degrees(worker, graph, Direction::Out, &whole.followed, step.weights.as_deref())?
            .for_each(|[node, degree]| {
                let degree = f64::from_bits(degree);
                // A rank divided by less could be infinite.
                if degree > 0.0 && degree < 1e-290 {
                    let problem =
                        format!("the weights of a node's edges add up to only {degree:?}");
                    return Err(crate::Error::in_step(
                        problem,
                        "scale the weights up, to 1e-290 or more",
                    ));
                }
                surfer.degrees.set(whole.place(node as u32), degree);
                Ok(())
            })?;
        Ok(surfer)
    }

    /// Returns by how much the ranks have changed in all.
    fn take_round(&mut self, worker: &mut Worker) -> Result<f64> {
        worker.begin_round();
        let whole = self.whole;
        let mut in_sinks = Total::default();
        for place in 0..whole.len {
            let (rank, degree) = (self.ranks.get(place), self.degrees.get(place));
            in_sinks.add(std::hint::select_unpredictable(degree == 0.0, rank, 0.0));
            self.sent
                .set(place, std::hint::select_unpredictable(degree == 0.0, 0.0, rank / degree));
        }
        let damping = self.step.damping;
        let restarting = 1.0 - damping + damping * in_sinks.of_all(&mut worker.runtime)?;
        let mut change = Total::default();
        for wave in &self.waves {
            let sent = |node| self.sent.get(whole.place(node as u32));
            for (tile, values) in wave.fetch_values(&mut worker.runtime, sent)? {
                let gathered = tile.reduce::<f64>(worker, values, 1, Reduce::Sum)?;
                for (node, gathered) in tile.nodes.clone().zip(gathered) {
                    let place = whole.place(node as u32);
                    let rank = damping * gathered + restarting * self.shares.get(place);
                    change.add((std::mem::replace(self.ranks.at(place), rank) - rank).abs());
                }
            }
        }
        change.of_all(&mut worker.runtime)
    }
}

/// A sum of ranks in fixed point, which is the same in any order.
#[derive(Default)]
struct Total(i128);

impl Total {
    const HALF: f64 = (1u64 << 50) as f64;

    #[inline(always)]
    fn add(&mut self, rank: f64) {
        let high = (rank * Total::HALF) as i64;
        let low = ((rank * Total::HALF - high as f64) * Total::HALF) as i64;
        self.0 += (i128::from(high) << 50) + i128::from(low);
    }

    fn of_all(self, runtime: &mut Runtime) -> Result<f64> {
        Ok(runtime.fold(self.0, |a, b| a + b)? as f64 / Total::HALF / Total::HALF)
    }
}
