//! A reshaped graph on its way to being stored.
//!
//! Its nodes and edges go by the numbers that they had. The stages of the main job number, sort and
//! write them, with each edge's old number in the place of its edge id. By that, and by each node's
//! old number, the features then find their new rows.

use std::path::{Path, PathBuf};

use super::adjacency::EdgeRow;
use super::{Outcome, Sharded, Worker, Workspace, renumber};
use crate::Result;
use crate::build::exchange;
use crate::build::features::Joined;
use crate::build::manifest::describe;
use crate::build::write::sort_and_write;
use crate::error::IoContext;
use crate::formats::{Sources, parse_integer};
use crate::graph::IdKind;
use crate::graph::id_type;
use crate::graph::{Direction, Domain, Dtype, EdgeType, Id, IdType, Merge, Number};
use crate::memory::{Record, Spool, Wide};
use crate::plan::{Balance, Duplicates, EdgeTable, JoinedTable, Partition, Plan, Schema};
use crate::runtime::{Runtime, Shares, WideRow};
use crate::store::{
    Array, Arrays, Graph, Manifest, Options, Part, REMOVED, StoredFeature, part_folder,
    push_stored_form,
};

/// A node's old number, and its type.
pub type OldNode = [u64; 2];

#[derive(Clone)]
pub struct Draft {
    /// Its types, options and history, and for [`Numbers::Kept`] its parts. Its counts are the old.
    pub manifest: Manifest,
    /// Which worker holds the record and the feature rows of each old node, and of each old edge.
    pub node_shares: Shares,
    pub edge_shares: Shares,
    /// A record for each node, in order, with its id as the key.
    pub nodes: Spool<Record<OldNode>>,
    /// Any edges, as seen from their sources. Duplicates merge in the order of the workers.
    pub edges: Spool<EdgeRow>,
    pub features: Vec<(StoredFeature, Spool<Wide>)>,
    /// Rows of an old edge's number and its edge id, if it stores those.
    pub edge_ids: Spool<[u64; 2]>,
}

/// What numbers the nodes get.
#[derive(Clone, Copy, PartialEq)]
pub enum Numbers {
    /// All are there, and each keeps its number and its part.
    Kept,
    /// Those that a build would give them.
    Fresh,
}

/// Where the old edges went, in one direction's order.
struct EdgeMap {
    direction: Direction,
    /// The array of that direction's edge ids.
    file: &'static str,
    pairs: Spool<[u64; 2]>,
}

impl Draft {
    /// All the nodes and features of `graph`, with these `edges`.
    pub fn new(runtime: &Runtime, graph: &Sharded, edges: Spool<EdgeRow>) -> Result<Draft> {
        let mut nodes = runtime.writer();
        let mut edge_ids = runtime.writer();
        graph.for_each_node(|number, node_type, id| {
            nodes.push_record(id, [number, node_type as u64])
        })?;
        if graph.manifest.options.edge_ids {
            graph.for_each_edge(|number, edge| edge_ids.push([number, edge.id.unwrap_or(0)]))?;
        }
        let with_rows =
            |feature| Ok((StoredFeature::clone(feature), graph.stored_rows(runtime, &[feature])?));
        Ok(Draft {
            manifest: graph.manifest.clone(),
            node_shares: graph.nodes.clone(),
            edge_shares: graph.edges.clone(),
            nodes: nodes.finish()?,
            edges,
            features: graph.manifest.features.iter().map(with_rows).collect::<Result<_>>()?,
            edge_ids: edge_ids.finish()?,
        })
    }

    pub fn whole(runtime: &Runtime, graph: &Sharded) -> Result<Draft> {
        Draft::new(runtime, graph, graph.edge_rows(runtime, Some)?)
    }

    /// Drops the nodes that an update has removed from its `graph`. They have no edges.
    pub fn leave_out_removed(&mut self, runtime: &Runtime, graph: &Sharded) -> Result<()> {
        let mut removed = graph.removed(runtime)?;
        let mut kept = runtime.writer();
        std::mem::take(&mut self.nodes).for_each_record(|id, node| {
            match removed.seek(node[0])? {
                Some(_) => Ok(()),
                None => kept.push_record(id, node),
            }
        })?;
        self.features.retain(|(feature, _)| feature.name != REMOVED);
        kept.finish().map(|kept| self.nodes = kept)
    }

    /// Makes `all` its edge types, of which each of the old ones `becomes` one. Returns the new
    /// place of each. The edges themselves are left alone.
    pub fn retype(&mut self, mut all: Vec<EdgeType>, becomes: &[EdgeType]) -> Vec<u64> {
        all.sort();
        all.dedup();
        let mut places: Vec<_> =
            becomes.iter().map(|new| all.partition_point(|it| it < new)).collect();
        places.resize(places.len().max(1), 0);
        for (feature, _) in self.features.iter_mut().filter(|(it, _)| it.domain == Domain::Edge) {
            feature.types.iter_mut().for_each(|edge_type| *edge_type = places[*edge_type]);
            feature.types.sort_unstable();
        }
        self.manifest.edge_types = all;
        places.into_iter().map(|place| place as u64).collect()
    }

    /// Sets the number of parts, for [`Numbers::Fresh`].
    pub fn set_parts(&mut self, parts: usize) {
        let blank = Part { files: Default::default(), ..self.manifest.parts[0].clone() };
        self.manifest.parts = vec![blank; parts];
    }

    /// Takes `nodes` whose ids are text, and stores those as a build would: as integers if all are.
    pub fn set_ids(&mut self, runtime: &mut Runtime, nodes: Spool<Record<OldNode>>) -> Result<()> {
        let mut kinds = Vec::new();
        nodes.clone().for_each_record(|id, _| {
            IdKind::note(parse_integer(id), &mut kinds);
            Ok(())
        })?;
        let id_type = id_type(&runtime.gather(&kinds)?.concat());
        let mut stored = runtime.writer();
        let mut form = Vec::new();
        nodes.for_each_record(|id, node| {
            form.clear();
            push_stored_form(Id::from_stored(IdType::String, id), id_type, &mut form);
            stored.push_record(&form, node)
        })?;
        (self.nodes, self.manifest.id_type) = (stored.finish()?, id_type);
        Ok(())
    }

    /// Its nodes that `blocks` puts in the block `index`, and the edges that have that as their value.
    pub fn block(&self, runtime: &Runtime, blocks: &Spool<[u64; 2]>, index: u64) -> Result<Draft> {
        let mut blocks = runtime.rows(blocks.clone());
        let mut nodes = runtime.writer();
        self.nodes.clone().for_each_record(|id, node| match blocks.seek(node[0])? {
            Some(&[_, block]) if block == index => nodes.push_record(id, node),
            _ => Ok(()),
        })?;
        let edges = self
            .edges
            .clone()
            .filter_map(&runtime.scratch, |row| (row.value == index).then_some(row))?;
        Ok(Draft { nodes: nodes.finish()?, edges, ..self.clone() })
    }

    /// Stores it as the graph that the next step gets.
    pub fn replace(
        self,
        worker: &mut Worker,
        space: &mut Workspace,
        numbers: Numbers,
    ) -> Result<Outcome> {
        self.store(worker, &space.next_folder(), numbers).map(Outcome::from)
    }

    /// Writes all of it but the manifest into a new `folder`.
    pub fn store(self, worker: &mut Worker, folder: &Path, numbers: Numbers) -> Result<Graph> {
        Ok(self.store_with_map(worker, folder, numbers)?.0)
    }

    /// Also returns the old and the new number of each of the nodes that this worker held.
    pub fn store_with_map(
        mut self,
        worker: &mut Worker,
        folder: &Path,
        numbers: Numbers,
    ) -> Result<(Graph, Spool<[u64; 2]>)> {
        let plan = self.plan(numbers);

        let (manifest, map) = worker.with_plan(&plan, |worker| {
            let (numbered, map) = renumber::number(worker, &mut self, numbers)?;
            let (exchanged, _) = exchange::exchange(worker, numbered)?;
            let written = sort_and_write(worker, exchanged, folder)?;
            Ok((describe(worker, &written, Joined::default())?, map))
        })?;
        worker.settle(folder)?;
        let mut graph = Graph::staged(folder.into(), self.complete(manifest));
        let edge_maps = self.take_edge_maps(worker, &mut graph)?;
        self.carry_features(worker, &graph, &map, edge_maps)?;
        worker.settle(folder)?;
        graph.manifest_mut().options.edge_ids = self.manifest.options.edge_ids;
        Ok((graph, map))
    }

    /// What the stages of the main job go by: one table of edges, and one of nodes.
    fn plan(&self, numbers: Numbers) -> Plan {
        let Manifest { options, weight_type, .. } = &self.manifest;
        let schema = Schema {
            node_types: self.manifest.node_types.clone(),
            edge_tables: vec![EdgeTable { edge_type: None, ends: [0; 2], features: Vec::new() }],
            node_tables: vec![JoinedTable::of_ids(0)],
            ..Schema::default()
        };
        let mut plan = Plan::bare(schema, Sources::default());
        (plan.graph.order, plan.first_seen_in) = (options.order, Some(renumber::NODE_TABLE));
        (plan.parts, plan.layout) = (self.manifest.parts.len(), options.layout.clone());
        (plan.partition, plan.balance) = (options.partition, options.balance.clone());
        if numbers == Numbers::Fresh {
            // The files that assigned the nodes, or that marked some for training, are not at hand.
            plan.balance.retain(|&balance| balance != Balance::Train);
            if plan.partition == Partition::Assignment {
                plan.partition = Partition::Range;
            }
        }
        plan.imbalance = options.imbalance.unwrap_or(plan.imbalance);
        plan.edge_ids =
            options.edge_ids || self.features.iter().any(|(it, _)| it.domain == Domain::Edge);
        plan.weight_type = *weight_type;
        plan.merge = match options.duplicates {
            Duplicates::Count => Merge::Sum(Number::Integer),
            rule => rule.merge(*weight_type),
        };
        plan
    }

    /// Adds to a manifest of the new nodes and edges all that the draft knows besides.
    fn complete(&self, new: Manifest) -> Manifest {
        let old = &self.manifest;
        let mut accounting = old.accounting.clone();
        let merged = new.accounting.edges_merged;
        accounting.edges_added += (new.num_edges + merged).saturating_sub(accounting.edges_stored);
        accounting.edges_removed += accounting.edges_stored.saturating_sub(new.num_edges + merged);
        accounting.edges_merged += merged;
        accounting.edges_stored = new.num_edges;
        let Options { bipartite, undirected, drop_self_loops, duplicates, .. } = old.options;
        Manifest {
            features: self.features.iter().map(|(feature, _)| feature.clone()).collect(),
            node_tables: old.node_tables.clone(),
            steps: old.steps.clone(),
            update: old.update.clone(),
            input: old.input.clone(),
            keys: old.keys.clone(),
            data_folders: old.data_folders.clone(),
            options: Options { bipartite, undirected, drop_self_loops, duplicates, ..new.options },
            accounting,
            ..new
        }
    }

    /// The new `graph` has the old edges' numbers as its edge ids, if any. Reads them as one map
    /// for each direction, and removes their files, since no block may be written twice.
    fn take_edge_maps(&self, worker: &mut Worker, graph: &mut Graph) -> Result<Vec<EdgeMap>> {
        let mut new = Sharded::new(worker, graph);
        let mut maps = Vec::new();
        let mut files = Vec::new();
        for direction in graph.directions() {
            let Some(Array { file, .. }) = Arrays::of(new.manifest, direction).edge_ids else {
                return Ok(maps);
            };
            if maps.is_empty() || self.manifest.options.edge_ids {
                new.order = direction;
                maps.push(EdgeMap {
                    direction,
                    file,
                    pairs: self.edge_map(&mut worker.runtime, &new)?,
                });
            }
            let parts = 0..new.manifest.parts.len();
            files.extend(parts.map(|part| part_folder(graph.folder(), part).join(file)));
        }
        files.iter().for_each(|file| worker.files().forget(file));
        let remove = |file: &PathBuf| crate::storage::remove_file(file).cannot("remove", file);
        worker.on_first_worker(|| files.iter().try_for_each(remove))?;
        graph.manifest_mut().options.edge_ids = false;
        Ok(maps)
    }

    /// Writes the features of the new `graph`, and its edge ids.
    fn carry_features(
        &mut self,
        worker: &mut Worker,
        graph: &Graph,
        node_map: &Spool<[u64; 2]>,
        edge_maps: Vec<EdgeMap>,
    ) -> Result<()> {
        let mut new = Sharded::new(worker, graph);
        for (feature, rows) in std::mem::take(&mut self.features) {
            let map = if feature.domain == Domain::Node { node_map } else { &edge_maps[0].pairs };
            carry(worker, &new, &feature, rows, map.clone())?;
        }
        if !self.manifest.options.edge_ids {
            return Ok(());
        }
        for EdgeMap { direction, file, pairs } in edge_maps {
            new.order = direction;
            let all = new.manifest.types(Domain::Edge).collect();
            let ids = StoredFeature::new("", "", Domain::Edge, all, Dtype::I64);
            let ids = StoredFeature { file: file.into(), ..ids };
            carry(worker, &new, &ids, self.edge_ids.clone().cast(), pairs)?;
        }
        Ok(())
    }

    /// The old and the new number of each edge whose old rows this worker holds, in that order.
    fn edge_map(&self, runtime: &mut Runtime, new: &Sharded) -> Result<Spool<[u64; 2]>> {
        let pairs = runtime.route(|outbox| {
            new.for_each_edge(|number, edge| {
                let old = EdgeRow::new(number, &edge).value;
                outbox.post(&self.edge_shares, [old, number])
            })
        })?;
        runtime.sort(pairs).into_spool()
    }
}

/// Sends each of the `rows` of a feature where `map` says, and stores them there.
fn carry(
    worker: &mut Worker,
    new: &Sharded,
    feature: &StoredFeature,
    rows: Spool<Wide>,
    map: Spool<[u64; 2]>,
) -> Result<()> {
    let runtime = &mut worker.runtime;
    let width = WideRow::width(feature.row_bytes());
    let rows = runtime.wide_rows(rows, width);
    let moved = runtime.join(runtime.rows(map), rows, |&[_, number], row, outbox| {
        let Some(row) = row else { return Ok(()) };
        let owner = new.shares(feature.domain).owner(number);
        outbox.push_row(owner, &[number])?;
        outbox.push_row(owner, &row[1..])
    })?;
    let moved = runtime.sort_wide(moved, width);
    new.write_feature(worker, feature, moved)
}
