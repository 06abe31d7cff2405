//! `minibatches`: all batches take each hop together.
//!
//! A batch belongs to one worker, which asks the owner of each of its nodes for a sample of that
//! node's edges, and numbers the neighbours that come back. The `frontier` sampler needs no
//! asking: every worker reads one index.

mod frontier;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::formats::any_case;
use crate::graph::{Direction, Domain, Dtype};
use crate::memory::{Spool, SpoolWriter};
use crate::ops::random;
use crate::plan::outline::Outline;
use crate::runtime::{Rows, Runtime, Shares};
use crate::sparse::reindex;
use crate::steps::adjacency::{EdgeRow, Neighbors};
use crate::steps::nodes::Nodes;
use crate::steps::picker::{Picker, Reservoir, Rule, fanouts, weighted_adjacency};
use crate::steps::reads::{paths_or, paths_or_table};
use crate::steps::require::{Checked, MAX_HOPS, fault, within};
use crate::steps::sampling_index;
use crate::steps::{
    Description, Effect, Operation, Outcome, Reads, Scope, Sharded, Worker, Workspace,
};
use crate::{Error, Result};

/// What a node or an edge of a batch takes while the batch is numbered.
const BYTES_PER_ITEM: usize = 96;

/// A batch, and one of its nodes.
type Member = [u64; 2];

/// A batch, a node's place in it, an edge of that node, and its neighbour.
type Pick = [u64; 4];

/// Writes batches for GNN training: seed nodes, and sampled neighbours over several hops.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[non_exhaustive]
pub struct Minibatches {
    /// Its folder in `results/` (default: the step's `op`).
    pub name: Option<String>,
    /// The seed nodes (default: all).
    #[serde(deserialize_with = "paths_or_table")]
    #[schemars(schema_with = "paths_or::<Nodes>")]
    pub nodes: Nodes,
    /// How many edges each node gets in each hop, from the seeds outward; -1 is all.
    pub fanouts: Vec<i64>,
    /// How many seeds a batch has (default: 1,024).
    pub batch_size: u64,
    /// Deal the seeds to the batches at random (the default), and not in order of their numbers.
    pub shuffle: bool,
    /// How the edges are drawn.
    #[serde(deserialize_with = "any_case")]
    pub sampler: Sampler,
    /// Draw in proportion to this: `weight`, or an edge feature (default: uniformly).
    pub weights: Option<String>,
    /// Another seed gives other draws.
    pub seed: u64,
    /// Which of a node's edges: those that come `in`, or go `out`.
    #[serde(deserialize_with = "any_case")]
    pub direction: Direction,
}

impl Default for Minibatches {
    fn default() -> Self {
        Minibatches {
            name: None,
            nodes: Nodes::default(),
            fanouts: Vec::new(),
            batch_size: 1024,
            shuffle: true,
            sampler: Sampler::default(),
            weights: None,
            seed: 0,
            direction: Direction::default(),
        }
    }
}

/// How a minibatch's edges are drawn.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Sampler {
    /// For each node by itself, without replacement.
    #[default]
    #[serde(alias = "neighbour")]
    Neighbor,
    /// So that a batch's nodes share neighbours. The fanout is a mean.
    Labor,
    /// As PyG does: each node draws once, in the hop after it was reached. This is the fastest.
    Frontier,
}

impl Operation for Minibatches {
    fn describe(&self) -> Description<'_> {
        Description::new(Effect::WritesNumbers, "edges by node; for each hop, requests and picks")
            .with_result(&self.name)
    }

    fn reads(&mut self) -> Reads<'_> {
        Reads::Nodes(&mut self.nodes)
    }

    fn check(&self, outline: &mut Outline, _: Option<&Outline>) -> Checked {
        outline.nodes(&self.nodes)?;
        if !(1..=MAX_HOPS).contains(&(self.fanouts.len() as u64)) {
            let problem = format!("the step needs from 1 to {MAX_HOPS} fanouts");
            return fault("fanouts", problem, "give one for each hop, such as [10, 5]");
        }
        self.fanouts.iter().try_for_each(|&fanout| fanouts("fanouts", [fanout]))?;
        within("batch-size", self.batch_size, i32::MAX as u64)?;
        if self.sampler == Sampler::Labor && self.weights.is_some() {
            return fault("weights", "the LABOR step takes no weights", "use the other sampler");
        }
        outline.weights(&self.weights, &outline.all(Domain::Edge))
    }

    fn run(&self, Scope { worker, graph, space, table, .. }: Scope) -> Result<Outcome> {
        let seeds = self.nodes.select(worker, graph, table, space)?;
        let (batches, mut nodes) = deal(&mut worker.runtime, self, seeds)?;
        space.count("batches", batches.ours.end - batches.ours.start);
        let mut drawn = Vec::new().into_iter();
        let mut edges = Spool::default();
        if self.sampler == Sampler::Frontier {
            let hops;
            (nodes, hops) = frontier::sample(worker, graph, space, self, nodes)?;
            drawn = hops.into_iter();
        } else {
            edges = weighted_adjacency(worker, graph, self.direction, self.weights.as_deref())?
                .into_spool()?;
        }
        let mut sizes = Spool::default();
        for hop in 0..self.fanouts.len() {
            let block = match drawn.next() {
                Some(block) => block,
                None => {
                    let picks =
                        sample(worker, graph, self, hop, &batches, nodes.clone(), edges.clone())?;
                    let block;
                    (nodes, block) = number(worker, &batches, nodes, picks)?;
                    block
                }
            };
            sizes = block.write(worker, space, hop + 1)?;
        }
        let numbers = nodes.map(&worker.runtime.scratch, |[_, node]| node)?;
        write_offsets(worker, space, "node_offsets", sizes)?;
        write_array(worker, space, "nodes", Dtype::I64, numbers).map(|()| Outcome::Same)
    }
}

/// Shares the batches out. Also returns the seeds of ours, in order.
fn deal(
    runtime: &mut Runtime,
    step: &Minibatches,
    seeds: Spool<u64>,
) -> Result<(Shares, Spool<Member>)> {
    // The bits of a node under the seed itself are the stream of its first draws.
    let key = |node| if step.shuffle { random::bits(node, !step.seed) } else { node };
    let keyed = seeds.map(&runtime.scratch, |node| [key(node), node])?;
    let ordered = runtime.sort_across(keyed)?.into_spool()?;
    let places = runtime.enumerate(ordered.len())?;
    let batches = runtime.even_shares(places.total().div_ceil(step.batch_size));
    let mut place = places.ours.start;
    let nodes = runtime.route(|outbox| {
        ordered.for_each(|[_, node]| {
            place += 1;
            outbox.post(&batches, [(place - 1) / step.batch_size, node])
        })
    })?;
    Ok((batches, nodes))
}

/// The picks for all the `nodes` of our batches, by batch.
fn sample<'a>(
    worker: &mut Worker<'a>,
    graph: &Sharded,
    step: &Minibatches,
    hop: usize,
    batches: &Shares,
    nodes: Spool<Member>,
    edges: Spool<EdgeRow>,
) -> Result<Rows<'a, Pick>> {
    let mut open = None;
    let mut place = 0;
    let requests = worker.runtime.route(|outbox| {
        nodes.for_each(|[batch, node]| {
            place = if open.replace(batch) == Some(batch) { place + 1 } else { 0 };
            outbox.post(&graph.nodes, [node, batch, place])
        })
    })?;
    let mut requests = worker.runtime.sort(requests);
    let mut edges = worker.runtime.rows(edges);
    let fanout = step.fanouts[hop];
    let seed = step.seed;
    let rule = match step.sampler {
        Sampler::Labor => Rule::Labor { fanout, seed },
        _ => Rule::Sample { fanout, seed, weighted: step.weights.is_some() },
    };
    let mut picker = Picker::new(worker, rule);
    let mut row = Neighbors::new(&worker.runtime.scratch);
    let size = worker.batch();
    let picks = worker.runtime.route(|outbox| {
        let mut emit = |&Reservoir { tag: [batch, place], .. }: &Reservoir, edge: &EdgeRow| {
            outbox.post(batches, [batch, place, edge.number, edge.neighbor])
        };
        while let Some(node) = requests.peek()?.map(|request| request[0]) {
            row.load(&mut edges, node)?;
            while let Some(&[_, batch, place]) = requests.next_if(|asked| asked == node)? {
                if row.len > 0 {
                    // Each hop of each batch draws as if from a copy of the graph of its own.
                    let copy = batch * step.fanouts.len() as u64 + hop as u64;
                    let shift = copy.wrapping_mul(graph.manifest.num_nodes);
                    picker.open(node, Reservoir { shift, len: row.len, tag: [batch, place] });
                    row.for_each(size, |edges| {
                        graph.cancel.check().and_then(|()| picker.extend(edges, &mut emit))
                    })?;
                }
            }
        }
        picker.finish(&mut emit)
    })?;
    Ok(worker.runtime.sort(picks))
}

/// One hop of our batches: three values for each edge, and three for each batch.
struct HopArrays {
    src: SpoolWriter<i32>,
    dst: SpoolWriter<i32>,
    edges: SpoolWriter<u64>,
    num_edges: SpoolWriter<u64>,
    num_src: SpoolWriter<u64>,
    num_dst: SpoolWriter<u64>,
}

impl HopArrays {
    fn new(runtime: &Runtime) -> HopArrays {
        let [src, dst] = [(); 2].map(|()| runtime.writer());
        let [edges, num_edges, num_src, num_dst] = [(); 4].map(|()| runtime.writer());
        HopArrays { src, dst, edges, num_edges, num_src, num_dst }
    }

    /// Writes them as those of a `hop` from 1, and returns how many nodes each batch then has.
    fn write(
        mut self,
        worker: &mut Worker,
        space: &mut Workspace,
        hop: usize,
    ) -> Result<Spool<u64>> {
        let name = |array| format!("hop{hop}_{array}");
        write_offsets(worker, space, &name("offsets"), self.num_edges.finish()?)?;
        for (array, mut values) in [("src", self.src), ("dst", self.dst)] {
            write_array(worker, space, &name(array), Dtype::I32, values.finish()?)?;
        }
        let sizes = self.num_src.finish()?;
        let words = [
            ("edges", self.edges.finish()?),
            ("num_src", sizes.clone()),
            ("num_dst", self.num_dst.finish()?),
        ];
        for (array, values) in words {
            write_array(worker, space, &name(array), Dtype::I64, values)?;
        }
        Ok(sizes)
    }
}

/// Adds the new neighbours to each batch's `nodes`, and numbers the picks by their places there.
fn number(
    worker: &Worker,
    batches: &Shares,
    nodes: Spool<Member>,
    mut picks: Rows<Pick>,
) -> Result<(Spool<Member>, HopArrays)> {
    let most = worker.runtime.budget.work_bytes / 2 / BYTES_PER_ITEM;
    let device = worker.operators();
    let mut members = worker.runtime.writer();
    let mut hop = HopArrays::new(&worker.runtime);
    let mut nodes = worker.runtime.rows(nodes);
    let mut known = Vec::new();
    let mut picked = Vec::new();
    for batch in batches.ours.clone() {
        nodes.take_while(most + 1, &mut known, |row| row[0] == batch)?;
        picks.take_while(most + 1, &mut picked, |row| row[0] == batch)?;
        if known.len() + picked.len() > most {
            let problem =
                format!("a batch has more than the {most} nodes and edges that the memory holds");
            return Err(Error::in_step(
                problem,
                "lower `batch-size` or `fanouts`, or pass a larger `--memory`",
            ));
        }
        picked.sort_unstable();
        let mut counts = vec![0i64; known.len()];
        picked.iter().for_each(|&[_, place, ..]| counts[place as usize] += 1);
        let targets =
            crate::sparse::Array::from(Vec::from_iter(known.iter().map(|&[_, node]| node as i64)));
        let neighbors = Vec::from_iter(picked.iter().map(|&[.., neighbor]| neighbor as i64));
        let block = reindex(targets.to_device(&device)?, &[neighbors.into()], &[counts.into()])?;

        hop.num_edges.push(picked.len() as u64)?;
        hop.num_src.push(block.nodes.len() as u64)?;
        hop.num_dst.push(known.len() as u64)?;
        block
            .nodes
            .into_vec()?
            .into_iter()
            .try_for_each(|node| members.push([batch, node as u64]))?;
        for (places, column) in [(block.src, &mut hop.src), (block.dst, &mut hop.dst)] {
            places.into_vec()?.into_iter().try_for_each(|place| column.push(place as i32))?;
        }
        picked.iter().try_for_each(|&[_, _, edge, _]| hop.edges.push(edge))?;
    }
    Ok((members.finish()?, hop))
}

/// Writes where each batch starts, and where the last ends, given their `sizes`.
fn write_offsets(
    worker: &mut Worker,
    space: &mut Workspace,
    name: &str,
    sizes: Spool<u64>,
) -> Result<()> {
    let mut ours = 0;
    let ends = sizes.map(&worker.runtime.scratch, |size| {
        ours += size;
        ours
    })?;
    sampling_index::write_offsets(worker, &space.result_file(&format!("{name}.npy")), ends, ours)
}

/// Writes every worker's `values`, in the order of the workers.
fn write_array<T>(
    worker: &mut Worker,
    space: &mut Workspace,
    name: &str,
    dtype: Dtype,
    values: Spool<T>,
) -> Result<()> {
    worker.write_array(space.result_file(&format!("{name}.npy")), dtype, values)
}
