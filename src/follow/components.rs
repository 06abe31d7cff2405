//! The view of the weak components. Unlike the others it holds the whole graph, and outlasts folds.
//!
//! A fold renumbers the nodes that are new. So the dataflow has *keys*: the number of a node that was
//! there at the start, and for a later one the next that is free.

use std::collections::{BTreeSet, HashMap};

use super::event::{Membership, Node};
use super::live::Live;
use crate::cluster::CancelToken;
use crate::memory::peak_resident_bytes;
use crate::runtime::Labels;
use crate::store::Manifest;
use crate::{Error, Result};

/// What the dataflow takes at its peak, which is while the graph is loaded. A power-law graph takes
/// about 45 bytes for each edge, and a mesh about 650 for each node.
const BYTES_PER_EDGE: u64 = 100;
const BYTES_PER_NODE: u64 = 900;
/// The view has all of the budget but one part in so many, and at least this much is left.
const OTHERS_PART: u64 = 4;
const OTHER_BYTES: u64 = 128 << 20;

pub struct Components {
    labels: Labels,
    /// How many nodes there were at the start.
    first_nodes: u32,
    /// Those of them that were removed, and that no edge has brought back.
    removed: BTreeSet<u64>,
    later: Vec<Node>,
    keys: HashMap<Node, u32>,
    /// An edge and its reverse count once in an undirected graph.
    edges: u64,
    limit: u64,
}

/// What is left of a `limit` for the rest of the following.
pub fn others_share(limit: u64) -> u64 {
    (limit / OTHERS_PART).max(OTHER_BYTES)
}

fn require_room(nodes: u64, edges: u64, limit: u64) -> Result<()> {
    let bytes = nodes * BYTES_PER_NODE + edges * BYTES_PER_EDGE;
    if nodes > i32::MAX as u64 {
        Err(Error::invalid(
            "the view of components takes at most 2^31 - 1 nodes",
            "use the step `components`",
        ))
    } else if bytes + others_share(limit) > limit {
        let least =
            (bytes + (bytes / (OTHERS_PART - 1) + 1).max(OTHER_BYTES)).next_multiple_of(1 << 20);
        let what = format!("the view of the components of {nodes} nodes and {edges} edges");
        Err(Error::OverBudget { what, limit, least, workers: 1 })
    } else {
        Ok(())
    }
}

/// The dataflow also keeps each label that a node has had on the way, which no count foretells.
fn require_within(limit: u64) -> Result<()> {
    if peak_resident_bytes() <= limit - limit / 16 {
        return Ok(());
    }
    Err(Error::invalid(
        "the view of components has outgrown the memory budget, as it does where paths are long",
        "pass a larger `--memory`, or use the step `components`",
    ))
}

impl Components {
    /// Refuses a graph that a process with this `limit` cannot hold.
    pub fn require_room_for(manifest: &Manifest, limit: u64) -> Result<()> {
        require_room(
            manifest.num_nodes,
            manifest.num_edges >> u8::from(manifest.options.undirected),
            limit,
        )
    }

    /// Loads the stored graph. Also returns the component of every node.
    pub fn new(
        live: &Live,
        workers: usize,
        limit: u64,
        cancel: &CancelToken,
    ) -> Result<(Components, Vec<Membership>)> {
        let graph = live.graph();
        let manifest = graph.manifest();
        let first_nodes = manifest.num_nodes as u32;
        let labels = Labels::new(workers)?;
        let mut view = Components {
            labels,
            first_nodes,
            removed: live.removed()?.into_iter().collect(),
            later: Vec::new(),
            keys: HashMap::new(),
            edges: 0,
            limit,
        };
        let mut next = 0;
        for gap in view.removed.iter().map(|&node| node as u32).chain([first_nodes]) {
            view.labels.add_nodes(std::mem::replace(&mut next, gap + 1)..gap);
        }
        graph.for_each_edge(|edge| {
            if edge.src < edge.dst || (edge.src > edge.dst && !manifest.options.undirected) {
                view.edges += 1;
                view.labels.change([edge.src as u32, edge.dst as u32], 1);
            }
            Ok(())
        })?;
        let named = view.labels.settle(|| cancel.check().and(require_within(limit)))?;
        let all = view.describe(live, named);
        Ok((view, all))
    }

    /// Refuses so many `additions` if the view might not hold them.
    pub fn require_room(&self, additions: u64) -> Result<()> {
        let nodes = u64::from(self.first_nodes) + self.later.len() as u64;
        require_room(nodes + 2 * additions, self.edges + additions, self.limit)
    }

    /// Takes in the batch that was last applied, whose new nodes start at `first_new`. Returns the nodes
    /// whose component has changed.
    pub fn settle(&mut self, live: &Live, first_new: u64) -> Result<Vec<Membership>> {
        let next = self.first_nodes + self.later.len() as u32;
        for node in (first_new..live.num_nodes()).map(|number| live.node(number)) {
            self.keys.insert(node.clone(), self.first_nodes + self.later.len() as u32);
            self.later.push(node);
        }
        self.labels.add_nodes(next..self.first_nodes + self.later.len() as u32);
        for node in live.gained().iter().filter(|(_, copies)| *copies > 0).flat_map(|it| it.0) {
            if self.removed.remove(&node) {
                self.labels.add_nodes(node as u32..node as u32 + 1);
            }
        }
        for &(ends, copies) in live.gained().iter().filter(|([src, dst], _)| src != dst) {
            let is_first = |number| number < u64::from(self.first_nodes);
            let keys = ends.map(|number| {
                if is_first(number) { number as u32 } else { self.keys[&live.node(number)] }
            });
            self.edges = self.edges.saturating_add_signed(copies as i64);
            self.labels.change(keys, copies as i32);
        }
        // A batch that is in the journal is told in full, even after an interruption.
        self.labels.settle(|| require_within(self.limit)).map(|named| self.describe(live, named))
    }

    fn describe(&self, live: &Live, named: Vec<(u32, u32)>) -> Vec<Membership> {
        let node = |key: u32| match key.checked_sub(self.first_nodes) {
            Some(later) => self.later[later as usize].clone(),
            None => live.node(key.into()),
        };
        let describe = |(member, name)| {
            let Node { id, node_type } = node(name);
            Membership { node: node(member), component: id, component_type: node_type }
        };
        named.into_iter().map(describe).collect()
    }
}
