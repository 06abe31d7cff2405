//! The graph as it is now: a stored generation, the changes since, and the views of both.
//!
//! Each change is looked up in the stored graph, so that the views get only the edges that really
//! appear or go.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use super::base::Base;
use super::event::{BatchCounts, Degree, Event, Node, PartSize};
use super::journal::{Journal, Net};
use super::source::Batch;
use crate::formats::Change;
use crate::graph::{Id, IdType, Merge};
use crate::ops::hash_id;
use crate::plan::{Changes, Duplicates, Partition};
use crate::runtime::{Count, Fact, Views};
use crate::store::{Graph, Manifest, REMOVED, push_stored_form};
use crate::update::{PartLoads, Ranges, misfit};
use crate::{Error, Result};

/// How many more hubs than the top nodes one pass over the stored degrees finds.
const SPARE_HUBS: usize = 4096;

pub struct Live {
    base: Base,
    journal: Journal,
    rule: Rule,
    /// In an undirected graph: each edge type's reverse, and whether it is the one that was made.
    reverses: Vec<(usize, bool)>,
    views: Views,
    /// The nodes whose degrees the views have, and whether a change has touched each.
    seeded: HashMap<u64, bool>,
    /// The greatest of the untouched nodes, and whether there are no others.
    hubs: (Vec<u64>, bool),
    shown: Shown,
    /// The edges that the last batch added or took away, each with how many times.
    gained: Vec<([u64; 2], isize)>,
}

/// The nodes of each change in a batch, unless it removes an edge of one that is not there.
pub type Admitted = Vec<Option<[u64; 2]>>;

/// What outlasts a fold.
#[derive(Default)]
pub struct Shown {
    batches: u64,
    cut: u64,
    top: Vec<Degree>,
    top_nodes: usize,
}

/// How a new node finds its part.
enum Rule {
    Hash(u64),
    Ranges(Ranges),
    Locality(PartLoads),
}

impl Live {
    /// Without what was `shown` of the same graph before, it counts the cut.
    pub fn new(base: Base, top_nodes: usize, shown: Option<Shown>) -> Result<Live> {
        let graph = base.reader.graph();
        let counted = || {
            graph.statistics().map(|all| Shown {
                cut: all.cut_edges,
                top_nodes,
                ..Shown::default()
            })
        };
        let shown = shown.map_or_else(counted, Ok)?;
        let manifest = graph.manifest();
        let mut views = Views::new(top_nodes);
        stored_counts(manifest, shown.cut).for_each(|(count, value)| views.seed(count, value));
        let rule = match manifest.options.partition {
            Partition::Range => Rule::Ranges(Ranges::new(graph)?),
            Partition::Locality => Rule::Locality(PartLoads::new(manifest)),
            _ => Rule::Hash(manifest.parts.len() as u64),
        };
        let journal = Journal::new(manifest.id_type);
        let reverses =
            if manifest.options.undirected { manifest.reverse_types() } else { Vec::new() };
        let seeded = HashMap::new();
        let hubs = (Vec::new(), false);
        let mut live =
            Live { base, journal, rule, reverses, views, seeded, hubs, shown, gained: Vec::new() };
        live.settle()?;
        Ok(live)
    }

    /// Every view but the degrees.
    pub fn overview(&mut self) -> Event {
        let counts = stored_counts(self.base.manifest(), self.shown.cut).collect();
        let event = self.describe(counts);
        Event { top: Some(self.shown.top.clone()), ..self.of_generation(event) }
    }

    /// Goes on from the generation that the journal was folded into. Its new nodes have other
    /// numbers there, which may break a tie among the top nodes otherwise.
    pub fn resume(base: Base, shown: Shown) -> Result<(Live, Event)> {
        let mut live = Live::new(base, shown.top_nodes, Some(shown))?;
        let event = live.describe(BTreeMap::new());
        let event = live.of_generation(event);
        Ok((live, event))
    }

    /// Frees all that a fold makes needless.
    pub fn into_shown(self) -> Shown {
        self.shown
    }

    pub fn write_journal(&self, folder: &Path) -> Result<Changes> {
        self.journal.write(&self.base, folder)
    }

    /// Whether the journal has chosen the type of the ids, which only a fold makes the graph's.
    pub fn has_first_nodes(&self) -> bool {
        self.base.manifest().num_nodes == 0 && self.journal.num_nodes(&self.base) > 0
    }

    /// Checks a batch for all that would fail a fold, which would lose the earlier batches too.
    /// After an error, nothing of it is in the journal, and only that may still be used.
    pub fn admit(&mut self, batch: &Batch) -> Result<Admitted> {
        let nodes_before = self.journal.num_nodes(&self.base);
        self.check(batch).inspect_err(|_| self.journal.forget_nodes(&self.base, nodes_before))
    }

    /// Tells what the batch changed.
    pub fn apply(&mut self, batch: Batch, admitted: Admitted) -> Result<Event> {
        let mut absent = 0;
        self.gained.clear();
        for (ends, change) in admitted.into_iter().zip(&batch.changes) {
            let gained = ends.map(|ends| self.change_edge(ends, change)).transpose()?;
            absent += u64::from(change.added.is_none() && gained.unwrap_or(0) == 0);
        }
        self.shown.batches += 1;
        let changes = batch.changes.len();
        let counted = BatchCounts { batch: self.shown.batches, changes, absent };
        let counts = self.settle()?;
        Ok(Event { batch: Some(counted), file: batch.file, ..self.describe(counts) })
    }

    /// A graph's first nodes choose the type of its ids.
    fn check(&mut self, batch: &Batch) -> Result<Admitted> {
        if self.base.manifest().num_nodes == 0 {
            let holds_all =
                |&of: &IdType| batch.changes.iter().all(|it| misfit_of(it, of).is_none());
            self.journal.id_type = [IdType::Int64, IdType::Uint64]
                .into_iter()
                .find(holds_all)
                .unwrap_or(IdType::String);
        }
        let check = |change: &Change| {
            if let Some(id) = misfit_of(change, self.journal.id_type) {
                let help = "correct the id, or build the graph again with it";
                return Err(batch.blame(change, &misfit(id, self.journal.id_type), help));
            }
            let Some(ends) = self.ends(change) else { return Ok(None) };
            if !self.sum_fits(ends, change)? {
                let help = "correct the weight, or remove the edge first";
                return Err(batch.blame(change, &Error::SumOverflow, help));
            }
            Ok(Some(ends))
        };
        batch.changes.iter().map(check).collect()
    }

    fn sum_fits(&mut self, ends: [u64; 2], change: &Change) -> Result<bool> {
        let manifest = self.base.manifest();
        let summed =
            manifest.weight_type.filter(|_| manifest.options.duplicates == Duplicates::Sum);
        let Some(weight_type) = summed else { return Ok(true) };
        let net = self.net(ends, change.edge_type)?;
        let add = |weight| {
            net.sum.map_or(Ok(weight), |sum| Merge::Sum(weight_type.number()).fold(sum, weight))
        };
        let Ok(sum) = change.added.map(add).transpose() else { return Ok(false) };
        net.sum = sum;
        Ok(sum.is_none_or(|sum| weight_type.holds(sum)))
    }

    /// What has become of an edge so far.
    fn net(&mut self, [src, dst]: [u64; 2], edge_type: usize) -> Result<&mut Net> {
        let key = match self.reverses.get(edge_type) {
            Some(&(back, is_made)) if is_made || (back == edge_type && dst < src) => {
                ([dst, src], back)
            }
            _ => ([src, dst], edge_type),
        };
        Ok(match self.journal.edges.entry(key) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => {
                let (stored, sum) = self.base.find(key.0, key.1)?;
                unknown.insert(Net { stored, is_removed: false, added: Vec::new(), sum })
            }
        })
    }

    /// The numbers of a change's nodes. An addition makes those that are not there yet.
    fn ends(&mut self, change: &Change) -> Option<[u64; 2]> {
        let types = self.base.manifest().ends_of(change.edge_type);
        let mut ids = [Vec::new(), Vec::new()];
        for (text, id) in change.ends.iter().zip(&mut ids) {
            push_stored_form(Id::Text(text), self.journal.id_type, id).then_some(())?;
        }
        let find = |live: &Live, end: usize| live.journal.find(&live.base, types[end], &ids[end]);
        let mut number = |end: usize| {
            let found = find(self, end);
            found.or_else(|| {
                change.added.map(|_| self.add_node(types[end], &ids[end], find(self, 1 - end)))
            })
        };
        Some([number(0)?, number(1)?])
    }

    fn add_node(&mut self, node_type: usize, id: &[u8], neighbour: Option<u64>) -> u64 {
        let base = &self.base;
        let journal = &mut self.journal;
        let part = match &mut self.rule {
            Rule::Hash(parts) => (hash_id(id) % *parts) as usize,
            Rule::Ranges(ranges) => ranges.part_of(node_type, id),
            Rule::Locality(loads) => {
                let near = neighbour.map(|node| (journal.home(base, node).0, 1));
                loads.take(&near.into_iter().collect(), journal.num_nodes(base) + 1)
            }
        };
        self.views.change(Fact::Node(part), 1);
        journal.add_node(base, node_type, id, part)
    }

    /// Returns how many copies of the edge the graph has gained.
    fn change_edge(&mut self, [src, dst]: [u64; 2], change: &Change) -> Result<isize> {
        let options = &self.base.manifest().options;
        let is_mirrored = options.undirected && src != dst;
        let most = match options.duplicates {
            _ if options.drop_self_loops && src == dst => 0,
            Duplicates::Keep => u64::MAX,
            _ => 1,
        };
        let net = self.net([src, dst], change.edge_type)?;
        let copies = |net: &Net| {
            most.min(net.added.len() as u64 + if net.is_removed { 0 } else { net.stored }) as isize
        };
        let before = copies(net);
        match change.added {
            Some(weight) => net.added.push(weight),
            None => (net.is_removed, net.added) = (true, Vec::new()),
        }
        let gained = copies(net) - before;
        self.gained.extend((gained != 0).then_some(([src, dst], gained)));
        let directions = if gained == 0 { 0 } else { 1 + usize::from(is_mirrored) };
        for ends in [[src, dst], [dst, src]].into_iter().take(directions) {
            let [row, col] = self.base.direction.orient(ends);
            self.seed(row, true)?;
            let parts = [row, col].map(|node| self.journal.home(&self.base, node).0);
            self.views.change(Fact::Edge(row, parts), gained);
        }
        Ok(gained)
    }

    fn seed(&mut self, node: u64, is_touched: bool) -> Result<()> {
        if self.seeded.insert(node, is_touched).is_none() {
            self.views.seed(Count::Degree(node), self.base.degree(node)?);
        }
        Ok(())
    }

    /// Ends a batch. A top node is either touched or among the greatest that are not, so those are
    /// all that the views need.
    fn settle(&mut self) -> Result<BTreeMap<Count, u64>> {
        let wanted = self.shown.top_nodes;
        let (hubs, are_all) = &mut self.hubs;
        let is_untouched = |node| self.seeded.get(&node) != Some(&true);
        if !hubs.iter().take(wanted).all(|&node| is_untouched(node)) {
            hubs.retain(|&node| is_untouched(node));
        }
        if hubs.len() < wanted && !*are_all {
            *hubs = self.base.hubs(wanted + SPARE_HUBS, is_untouched)?;
            *are_all = hubs.len() < wanted + SPARE_HUBS;
        }
        let greatest: Vec<_> = hubs.iter().take(wanted).copied().collect();
        greatest.into_iter().try_for_each(|node| self.seed(node, false))?;
        Ok(self.views.settle())
    }

    /// An event with these `counts`, and with the top nodes if they are not those last shown.
    fn describe(&mut self, counts: BTreeMap<Count, u64>) -> Event {
        let mut event = Event::default();
        let mut parts = BTreeMap::<usize, PartSize>::new();
        for (count, value) in counts {
            match count {
                Count::Nodes => event.nodes = Some(value),
                Count::Edges => event.edges = Some(value),
                Count::Cut => (event.cut, self.shown.cut) = (Some(value), value),
                Count::PartNodes(part) => parts.entry(part).or_default().nodes = Some(value),
                Count::PartEdges(part) => parts.entry(part).or_default().edges = Some(value),
                Count::Degree(node) => event.degrees.push(self.named((node, value))),
            }
        }
        event.parts = parts.into_iter().map(|(part, size)| PartSize { part, ..size }).collect();
        let top: Vec<_> = self.views.top().into_iter().map(|ranked| self.named(ranked)).collect();
        event.top = (top != self.shown.top).then(|| top.clone());
        self.shown.top = top;
        event
    }

    fn of_generation(&self, event: Event) -> Event {
        let manifest = self.base.manifest();
        let file = manifest.followed().map(String::from);
        Event { generation: Some(manifest.generation()), file, ..event }
    }

    fn named(&self, (node, degree): (u64, u64)) -> Degree {
        Degree { node: self.node(node), degree }
    }

    pub fn graph(&self) -> &Graph {
        self.base.reader.graph()
    }

    /// Stored and new.
    pub fn num_nodes(&self) -> u64 {
        self.journal.num_nodes(&self.base)
    }

    pub fn gained(&self) -> &[([u64; 2], isize)] {
        &self.gained
    }

    /// The stored nodes that an update has removed, ascending.
    pub fn removed(&self) -> Result<Vec<u64>> {
        let mut removed = Vec::new();
        let numbering = self.base.numbering();
        for flags in self.base.manifest().features.iter().filter(|it| it.name == REMOVED) {
            for block in numbering.blocks().iter().filter(|it| it.node_type == flags.types[0]) {
                let part = &self.base.manifest().parts[block.part];
                let first =
                    block.before_in_type - numbering.before_in_type(block.part, block.node_type);
                let mut flags =
                    self.graph().feature(part, flags, part.type_sizes()[block.node_type], first)?;
                for number in block.numbers.clone() {
                    removed.extend((flags.word()? != 0).then_some(number));
                }
            }
        }
        removed.sort_unstable();
        Ok(removed)
    }

    pub fn node(&self, node: u64) -> Node {
        let names = &self.base.manifest().node_types;
        let id = self.journal.id(&self.base, node);
        let node_type =
            (names.len() > 1).then(|| names[self.journal.home(&self.base, node).1].clone());
        Node { id: id.to_string(), node_type }
    }
}

/// An id that a change adds, and that the type cannot hold.
fn misfit_of(change: &Change, id_type: IdType) -> Option<Id<'_>> {
    let can_misfit = change.added.is_some() && id_type != IdType::String;
    let mut ids = change.ends.iter().filter(|_| can_misfit).map(|id| Id::Text(id));
    ids.find(|&id| !push_stored_form(id, id_type, &mut Vec::new()))
}

fn stored_counts(manifest: &Manifest, cut: u64) -> impl Iterator<Item = (Count, u64)> {
    let of_parts = manifest.parts.iter().enumerate().flat_map(|(index, part)| {
        [(Count::PartNodes(index), part.num_nodes()), (Count::PartEdges(index), part.num_edges)]
    });
    [(Count::Nodes, manifest.num_nodes), (Count::Edges, manifest.num_edges), (Count::Cut, cut)]
        .into_iter()
        .chain(of_parts)
}
