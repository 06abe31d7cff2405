//! A stored graph, and the share of it that one worker reads.
//!
//! Nodes are shared out by their numbers. An *edge's number* is its place among all stored edges,
//! taken part by part, and edges are shared out by those.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use super::Worker;
use crate::cluster::CancelToken;
use crate::graph::{Direction, Domain, EdgeType, starts};
use crate::runtime::Shares;
use crate::store::{ArrayReader, Block, Edge, Graph, Manifest, Numbering, Part, StoredFeature};
use crate::{Error, Result};

/// How many edges are read between two looks at the cancel token.
const EDGES_PER_CHECK: u64 = 1 << 14;

pub struct Sharded<'g> {
    pub graph: &'g Graph,
    pub manifest: &'g Manifest,
    pub numbering: Numbering,
    /// The direction of the rows that edges are read in.
    pub order: Direction,
    pub nodes: Shares,
    pub edges: Shares,
    pub cancel: Arc<CancelToken>,
}

impl<'g> Sharded<'g> {
    pub fn new(worker: &Worker, graph: &'g Graph) -> Sharded<'g> {
        let manifest = graph.manifest();
        Sharded {
            graph,
            manifest,
            numbering: Numbering::new(manifest),
            order: graph.directions()[0],
            nodes: worker.runtime.even_shares(manifest.num_nodes),
            edges: worker.runtime.even_shares(manifest.num_edges),
            cancel: Arc::clone(&worker.context.cancel),
        }
    }

    /// The same, but that each worker has the edges of whole parts.
    pub fn by_parts(worker: &Worker, graph: &'g Graph) -> Sharded<'g> {
        let parts = &graph.manifest().parts;
        let workers = worker.runtime.count;
        let mut sizes = vec![0; workers];
        parts
            .iter()
            .enumerate()
            .for_each(|(at, part)| sizes[at * workers / parts.len()] += part.num_edges);
        Sharded { edges: worker.runtime.shares(sizes), ..Sharded::new(worker, graph) }
    }

    pub fn shares(&self, domain: Domain) -> &Shares {
        if domain == Domain::Node { &self.nodes } else { &self.edges }
    }

    /// Whether the edges' numbers ascend with the nodes that `direction` makes their rows.
    pub fn is_sorted_by(&self, direction: Direction) -> bool {
        direction == self.order && self.graph.is_in_number_order()
    }

    pub fn type_of(&self, node: u64) -> usize {
        self.numbering.block(node).node_type
    }

    /// For each edge type, whether it is among those that `names` choose.
    pub fn choose(&self, names: &[String]) -> Result<Vec<bool>> {
        let chosen: BTreeSet<_> =
            EdgeType::choose(&self.manifest.edge_types, names).map_err(no_such_type)?;
        Ok(self.manifest.types(Domain::Edge).map(|at| chosen.contains(&at)).collect())
    }

    /// The arrays of one feature: there is one for each node type or table of edges that has it.
    pub fn features(&self, name: &str, domain: Domain) -> Vec<&'g StoredFeature> {
        let all = self.manifest.features.iter();
        all.filter(|feature| feature.name == name && feature.domain == domain).collect()
    }

    /// Our nodes in order, as stretches of one part and one type.
    pub fn blocks(&self) -> impl Iterator<Item = (&Block, Range<u64>)> {
        let mut left = self.nodes.ours.clone();
        std::iter::from_fn(move || {
            let block = self.numbering.block(left.clone().next()?);
            let end = block.numbers.end.min(left.end);
            Some((block, std::mem::replace(&mut left.start, end)..end))
        })
    }

    /// Visits the number, the type and the id of each of our nodes.
    pub fn for_each_node(
        &self,
        mut visit: impl FnMut(u64, usize, &[u8]) -> Result<()>,
    ) -> Result<()> {
        self.blocks().try_for_each(|(_, numbers)| {
            let first = self.numbering.place(numbers.start);
            let places = first..first + numbers.end - numbers.start;
            self.graph.for_each_node_in(&self.numbering, places, |number, node_type, id| {
                self.cancel.check().and_then(|()| visit(number, node_type, id))
            })
        })
    }

    /// Visits each of our edges, with its number.
    pub fn for_each_edge(&self, mut visit: impl FnMut(u64, Edge) -> Result<()>) -> Result<()> {
        let mut number = self.edges.ours.start;
        self.stretches().try_for_each(|(_, part, positions)| {
            self.graph.for_each_edge_in(part, self.order, positions, |edge| {
                if number.is_multiple_of(EDGES_PER_CHECK) {
                    self.cancel.check()?;
                }
                number += 1;
                visit(number - 1, edge)
            })
        })
    }

    /// Each part that holds some of our edges: its index, and their positions in it.
    pub fn stretches(&self) -> impl Iterator<Item = (usize, &'g Part, Range<u64>)> {
        let firsts = starts(self.manifest.parts.iter().map(|part| part.num_edges_of(self.order)));
        self.manifest.parts.iter().enumerate().filter_map(move |(index, part)| {
            let positions = self.edges.within(firsts[index]..firsts[index + 1]);
            (!positions.is_empty()).then_some((index, part, positions))
        })
    }

    /// Visits each of our nodes or edges that has one of `features`, which are of different types.
    /// `visit` must read one row.
    pub fn for_each_row(
        &self,
        features: &[&StoredFeature],
        mut visit: impl FnMut(u64, &StoredFeature, &mut ArrayReader) -> Result<()>,
    ) -> Result<()> {
        if features.first().is_some_and(|feature| feature.domain == Domain::Edge) {
            return self.for_each_row_of_edges(features, visit);
        }
        for (block, numbers) in self.blocks() {
            let covers = |feature: &&&StoredFeature| feature.covers(Domain::Node, block.node_type);
            let Some(feature) = features.iter().find(covers) else { continue };
            let part = &self.manifest.parts[block.part];
            let first = self.numbering.place_in_type(numbers.start)
                - self.numbering.before_in_type(block.part, block.node_type);
            let rows = part.type_sizes()[block.node_type];
            let mut reader = self.graph.feature(part, feature, rows, first)?;
            for number in numbers {
                self.cancel.check().and_then(|()| visit(number, feature, &mut reader))?;
            }
        }
        Ok(())
    }

    fn for_each_row_of_edges(
        &self,
        features: &[&StoredFeature],
        mut visit: impl FnMut(u64, &StoredFeature, &mut ArrayReader) -> Result<()>,
    ) -> Result<()> {
        let types = self.manifest.types(Domain::Edge);
        let holder = |edge_type| features.iter().position(|it| it.covers(Domain::Edge, edge_type));
        let holders = Vec::from_iter(types.map(holder));
        let mut number = self.edges.ours.start;
        for (_, part, positions) in self.stretches() {
            let before = self.graph.count_types(part, positions.start)?;
            let all = self.graph.count_types(part, part.num_edges)?;
            let open = |feature: &&StoredFeature| {
                self.graph.feature(
                    part,
                    feature,
                    feature.rows_among(&all),
                    feature.rows_among(&before),
                )
            };
            let mut readers = features.iter().map(open).collect::<Result<Vec<_>>>()?;
            self.graph.for_each_edge_in(part, self.order, positions, |edge| {
                self.cancel.check()?;
                number += 1;
                holders[edge.edge_type]
                    .map_or(Ok(()), |at| visit(number - 1, features[at], &mut readers[at]))
            })?;
        }
        Ok(())
    }
}

pub fn no_such_type(name: &str) -> Error {
    Error::in_step(format!("there are no edges of the type {name}"), "check its spelling")
}
