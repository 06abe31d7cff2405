//! `line-graph`: every pair of an edge into a node and one out of it is a new edge, so the node's
//! owner makes them.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use bytesize::ByteSize;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::IoContext;
use crate::graph::{Direction, Domain, IdType, WeightType};
use crate::memory::{Spool, SpoolWriter, Wide};
use crate::plan::WEIGHT;
use crate::plan::outline::{Outline, Values};
use crate::runtime::Runtime;
use crate::sparse::{self, Coo};
use crate::steps::adjacency::{EdgeRow, Neighbors};
use crate::steps::degrees::in_and_out;
use crate::steps::feature::require_same_classes;
use crate::steps::require::{Checked, fault};
use crate::steps::table::ResultTable;
use crate::steps::{
    Description, Draft, Effect, Numbers, Operation, Outcome, Scope, Sharded, Worker,
};
use crate::store::{Arrays, IndexType, StoredFeature};
use crate::{Error, Result};

/// The most edges on either side of a star.
const STAR_EDGES: usize = 128;

/// Replaces the graph by one whose nodes are its edges. Each leads to every other that starts
/// where it ends.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[non_exhaustive]
pub struct LineGraph {
    /// Its folder in `results/` (default: the step's `op`).
    pub name: Option<String>,
    /// Whether an edge also leads to those that go straight back (default: true).
    pub backtracking: bool,
}

impl Default for LineGraph {
    fn default() -> Self {
        LineGraph { name: None, backtracking: true }
    }
}

impl Operation for LineGraph {
    fn describe(&self) -> Description<'_> {
        Description::new(Effect::Reshapes, "edges by each end; then the new edges")
            .with_result(&self.name)
    }

    fn check(&self, outline: &mut Outline, _: Option<&Outline>) -> Checked {
        // The edges' features and weights become those of the nodes.
        let of_edges = std::mem::take(&mut outline.features).into_iter();
        let of_edges = of_edges.filter(|feature| feature.domain == Domain::Edge);
        let weights =
            outline.weight_type.map(|weights| (WEIGHT.into(), Values::new(weights.dtype(), 1)));
        for (name, values) in of_edges.map(|feature| (feature.name, feature.values)).chain(weights)
        {
            match outline.features.iter().find(|known| known.name == name) {
                None => outline.add(&name, Domain::Node, 0, values),
                Some(known) if known.values == values => {}
                Some(_) => {
                    let problem = format!("two unlike features of the edges are named {name}");
                    return fault("op", problem, "rename one, since all become features of nodes");
                }
            }
        }
        (outline.node_types, outline.edge_types) = Default::default();
        (outline.weight_type, outline.has_edge_ids) = (None, false);
        (outline.rules.bipartite, outline.rules.duplicates) = Default::default();
        outline.rules.undirected = false;
        Ok(())
    }

    fn run(&self, Scope { worker, graph, space, .. }: Scope) -> Result<Outcome> {
        require_room(worker, graph, &space.result_folder())?;
        let mut table = ResultTable::new(&worker.runtime, graph).edges();
        let mut nodes = worker.runtime.writer();
        graph.for_each_edge(|number, edge| {
            table.edge(&EdgeRow::new(number, &edge))?;
            nodes.push_record(&number.to_le_bytes(), [number, 0])
        })?;
        table.write(worker, space)?;

        let mut manifest = graph.manifest.clone();
        (manifest.node_types, manifest.edge_types, manifest.node_tables) = Default::default();
        (manifest.id_type, manifest.weight_type) = (IdType::Int64, None);
        let options = &mut manifest.options;
        (options.bipartite, options.undirected, options.edge_ids) = (false, false, false);
        options.duplicates = Default::default();
        let draft = Draft {
            manifest,
            node_shares: graph.edges.clone(),
            edge_shares: graph.edges.clone(),
            nodes: nodes.finish()?,
            edges: paths(worker, graph, self.backtracking)?,
            features: features(&worker.runtime, graph)?,
            edge_ids: Spool::default(),
        };
        draft.replace(worker, space, Numbers::Fresh)
    }
}

/// Refuses a line graph whose edges could not all be spilled and stored.
fn require_room(worker: &mut Worker, graph: &Sharded, output: &Path) -> Result<()> {
    let [mut into, mut out] = in_and_out(worker, graph)?;
    let mut ours = 0.0;
    while let (Some(into), Some(out)) = (into.next()?, out.next()?) {
        ours += f64::from_bits(into[1]) * f64::from_bits(out[1]);
    }
    let edges: f64 = worker.runtime.fold(ours, |a, b| a + b)?;
    let index_type = if graph.manifest.num_edges > i32::MAX as u64 {
        IndexType::Int64
    } else {
        IndexType::Int32
    };
    let arrays = graph.graph.directions().into_iter().flat_map(|direction| {
        let arrays = Arrays::new(direction, &graph.manifest.options, index_type, None, 1);
        arrays.rows.into_iter().chain([arrays.indices])
    });
    let stored = edges * arrays.map(|array| array.dtype.bytes()).sum::<usize>() as f64;
    let spilled = edges * size_of::<EdgeRow>() as f64;
    let spill = worker.runtime.scratch.folder();
    let disk = |path: &Path| path.metadata().map(|it| it.dev()).ok();
    let needs = match disk(spill) == disk(output) {
        true => vec![(output, stored + spilled)],
        false => vec![(output, stored), (spill, spilled / worker.context.processes as f64)],
    };
    for (folder, needed) in needs.into_iter().filter(|(folder, _)| !crate::storage::is_url(folder))
    {
        let disk = rustix::fs::statvfs(folder).map_err(Into::into).cannot("measure", folder)?;
        let free = disk.f_bavail.saturating_mul(disk.f_frsize);
        if needed > free as f64 {
            let [needed, free] = [needed as u64, free].map(ByteSize);
            let problem =
                format!("its {edges} edges or so need {needed} of disk, and {free} is free");
            return Err(Error::in_step(
                problem,
                "thin the hubs out first, with `top-k` or `sample`",
            ));
        }
    }
    Ok(())
}

fn paths(worker: &mut Worker, graph: &Sharded, backtracking: bool) -> Result<Spool<EdgeRow>> {
    let into = graph.adjacency(&mut worker.runtime, Direction::In)?.into_spool()?;
    let mut out = graph.adjacency(&mut worker.runtime, Direction::Out)?;
    let mut into = worker.runtime.rows(into);
    let mut stars = Stars {
        device: worker.operators(),
        backtracking,
        edges: Vec::new(),
        ends: Default::default(),
        count: 0,
        paths: 0,
        made: worker.runtime.writer(),
    };
    let mut onward = Neighbors::new(&worker.runtime.scratch);
    let mut arriving = Vec::new();
    while let Some(node) = into.peek()?.map(|row| row.node) {
        onward.load(&mut out, node)?;
        while into.take_while(STAR_EDGES, &mut arriving, |row| row.node == node)? {
            onward.for_each(STAR_EDGES, |onward| {
                graph.cancel.check()?;
                stars.push(&arriving, onward);
                if stars.paths >= worker.batch() { stars.expand() } else { Ok(()) }
            })?;
        }
    }
    stars.expand()?;
    stars.made.finish()
}

/// A small graph of stars, each of some edges into one node and some out of it. All the first kind
/// start at its node 0 and all the second end at node 1, so no path leads from star to star.
struct Stars {
    device: sparse::Device,
    backtracking: bool,
    edges: Vec<EdgeRow>,
    ends: [Vec<i32>; 2],
    count: i32,
    paths: usize,
    made: SpoolWriter<EdgeRow>,
}

impl Stars {
    fn push(&mut self, into: &[EdgeRow], out: &[EdgeRow]) {
        let centre = 2 + self.count;
        for (edges, ends) in [(into, [0, centre]), (out, [centre, 1])] {
            self.edges.extend(edges);
            self.ends.iter_mut().zip(ends).for_each(|(all, end)| all.resize(self.edges.len(), end));
        }
        (self.count, self.paths) = (self.count + 1, self.paths + into.len() * out.len());
    }

    fn expand(&mut self) -> Result<()> {
        let [src, dst] = std::mem::take(&mut self.ends);
        let stars = Coo::new([2 + self.count as usize; 2], src, dst)?.to_device(&self.device)?;
        let paths = stars.line_graph(true)?;
        for (first, second) in paths.row().to_vec()?.into_iter().zip(paths.col().to_vec()?) {
            let [first, second] = [first, second].map(|at| self.edges[at as usize]);
            // The stars cannot tell that two of their edges are one loop, or have the same far end.
            if first.number != second.number
                && (self.backtracking || first.neighbor != second.neighbor)
            {
                let path =
                    EdgeRow { node: first.number, neighbor: second.number, ..EdgeRow::default() };
                self.made.push(path)?;
            }
        }
        self.edges.clear();
        (self.count, self.paths) = (0, 0);
        Ok(())
    }
}

/// The edges' features and weights, as those of the new nodes.
fn features(runtime: &Runtime, graph: &Sharded) -> Result<Vec<(StoredFeature, Spool<Wide>)>> {
    let of_nodes = |name, dtype| StoredFeature::new("node", name, Domain::Node, vec![0], dtype);
    let mut carried = Vec::<(StoredFeature, Spool<Wide>)>::new();
    for feature in graph.manifest.features.iter().filter(|it| it.domain == Domain::Edge) {
        if carried.iter().all(|(known, _)| known.name != feature.name) {
            let arrays = graph.features(&feature.name, Domain::Edge);
            require_same_classes(&arrays)?;
            let StoredFeature { shape, classes, time, .. } = feature.clone();
            let new =
                StoredFeature { shape, classes, time, ..of_nodes(&feature.name, feature.dtype) };
            carried.push((new, graph.stored_rows(runtime, &arrays)?));
        }
    }
    let is_free = carried.iter().all(|(known, _)| known.name != WEIGHT);
    if let Some(weight_type) = graph.manifest.weight_type.filter(|_| is_free) {
        let mut rows = runtime.writer();
        graph.for_each_edge(|number, edge| {
            let word = edge.weight.unwrap_or(0);
            match weight_type {
                WeightType::F32 => {
                    rows.push_keyed(number, &(f64::from_bits(word) as f32).to_le_bytes())
                }
                _ => rows.push_keyed(number, &word.to_le_bytes()),
            }
        })?;
        carried.push((of_nodes(WEIGHT, weight_type.dtype()), rows.finish()?));
    }
    Ok(carried)
}
