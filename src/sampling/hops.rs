//! Grows a sample from its seeds, a hop at a time.
//!
//! Nearly every read misses the cache. So a hop first draws all of its positions, then reads them,
//! and then numbers the neighbours, and each of those loops fetches ahead.

use std::collections::HashSet;
use std::ops::Range;

use super::index::Index;
use super::members::{Member, Members};
use super::urn::Urn;
use super::{Batch, Draw, Sample};
use crate::{Error, Result};

/// How many reads are under way at once.
const AHEAD: usize = 16;
const MAX_EDGES: usize = i32::MAX as usize;

/// An edge that has been drawn for a member.
struct Pick {
    position: u64,
    /// The member's.
    root: u32,
    place: u32,
    edge_type: u32,
}

struct Growth<'a> {
    index: &'a Index,
    how: &'a Draw,
    is_disjoint: bool,
    /// Each root's, if the index has any.
    times: Vec<i64>,
    /// The type, the node, the neighbour and any time of each barred edge; and those nodes.
    barred: HashSet<(usize, u64, u64, Option<i64>)>,
    barred_nodes: HashSet<u64>,
    members: Members,
    num_edges: usize,
    sample: Sample,
}

pub fn sample(index: &Index, batch: &Batch, how: &Draw) -> Result<Sample> {
    check(index, batch, how)?;
    let mut growth = Growth::new(index, batch, how)?;
    let mut urn = Urn::new(how, index.sums.as_ref(), batch.stream);
    let mut expanded = 0;
    for fanouts in &how.fanouts {
        let frontier = std::mem::replace(&mut expanded, growth.members.all.len())..expanded;
        let picks = growth.draw(frontier, fanouts, &mut urn)?;
        growth.members.reserve(picks.len());
        growth.add(&picks)?;
        growth.count_edges();
        growth.count_nodes();
    }
    if how.induced {
        growth.induce(&mut urn)?;
    }
    Ok(growth.sample)
}

fn check(index: &Index, batch: &Batch, how: &Draw) -> Result<()> {
    let is_timed = index.times.is_some();
    let fits = |of_hop: &Vec<i64>| [1, index.layout.num_types].contains(&of_hop.len());
    let seeds: usize = batch.seeds.iter().map(|it| it.numbers.len()).sum();
    let (problem, help) = if !how.fanouts.iter().all(fits) {
        ("a hop's fanouts do not match the edge types", "give one, or one for each type")
    } else if how.fanouts.iter().flatten().any(|&fanout| fanout < -1) {
        ("a fanout is negative", "give a number of edges, or -1 for all")
    } else if batch
        .seeds
        .iter()
        .any(|it| it.times.len() != it.numbers.len() * usize::from(is_timed))
    {
        (
            "the seeds' times do not match the sampler",
            "give each seed a time, if the edges have them",
        )
    } else if how.latest && !is_timed {
        ("the latest edges are asked for, and they have no times", "name a feature of times")
    } else if seeds > MAX_EDGES {
        ("the batch has too many seeds", "make smaller batches")
    } else {
        return Ok(());
    };
    Err(Error::invalid(problem, help))
}

impl<'a> Growth<'a> {
    fn new(index: &'a Index, batch: &Batch, how: &'a Draw) -> Result<Growth<'a>> {
        let mut growth = Growth {
            index,
            how,
            is_disjoint: how.disjoint || index.times.is_some(),
            times: batch.seeds.iter().flat_map(|it| &it.times).copied().collect(),
            barred: HashSet::new(),
            barred_nodes: HashSet::new(),
            members: Members::default(),
            num_edges: 0,
            sample: Sample {
                nodes: vec![Default::default(); index.numbers.num_types()],
                edges: vec![Default::default(); index.layout.num_types],
            },
        };
        for link in &batch.barred {
            let [node, neighbor] = index.ends_of(link)?;
            let reverse = index.edge_types[link.edge_type].reverse;
            for key in [(link.edge_type, node, neighbor), (reverse, neighbor, node)] {
                let time = index.edge_types[key.0].has_own_times.then_some(link.time);
                growth.barred.insert((key.0, key.1, key.2, time));
                growth.barred_nodes.insert(key.1);
            }
        }
        for seeds in &batch.seeds {
            for &in_type in &seeds.numbers {
                let number = index.number(seeds.node_type, in_type)?;
                let root = if growth.is_disjoint { growth.members.all.len() as u32 } else { 0 };
                let place = growth.list(seeds.node_type, in_type, root);
                growth.members.all.push(Member { number, root, place });
            }
        }
        growth.count_nodes();
        Ok(growth)
    }

    /// Adds a node to the sample, and returns its place.
    #[inline(always)]
    fn list(&mut self, node_type: usize, in_type: u64, root: u32) -> u32 {
        let nodes = &mut self.sample.nodes[node_type];
        nodes.numbers.push(in_type);
        if self.is_disjoint {
            nodes.roots.push(root.into());
        }
        nodes.numbers.len() as u32 - 1
    }

    fn count_nodes(&mut self) {
        for nodes in &mut self.sample.nodes {
            nodes.counts.push(nodes.numbers.len() - nodes.counts.iter().sum::<usize>());
        }
    }

    /// Draws edges for the members in the `frontier`.
    fn draw(&self, frontier: Range<usize>, fanouts: &[i64], urn: &mut Urn) -> Result<Vec<Pick>> {
        let index = self.index;
        let most = self.how.most_edges.unwrap_or(MAX_EDGES).saturating_sub(self.num_edges);
        let mut picks = Vec::new();
        let mut positions = Vec::new();
        for at in frontier {
            self.members.all.get(at + AHEAD).inspect(|later| index.fetch_row(later.number));
            let Member { number, root, place } = self.members.all[at];
            let time = self.times.get(root as usize).copied().unwrap_or(i64::MAX);
            let has_barred = !self.barred.is_empty() && self.barred_nodes.contains(&number);
            let mut row = index.row(number)?;
            while !row.is_empty() {
                let (edge_type, edges) = index.split_type(&mut row)?;
                let edges = index.until(edges, time)?;
                let fanout = *fanouts.get(edge_type).unwrap_or(&fanouts[0]);
                if urn.most(&edges, fanout) > (most - picks.len()) as u64 {
                    return Err(Error::invalid(
                        "a batch has more edges than there is room for",
                        "lower the batch size or the fanouts; in a job, a larger `--memory` may do",
                    ));
                }
                let admit = |position| self.admits(edge_type, number, time, position);
                urn.draw(edges, fanout, has_barred.then_some(&admit), &mut positions)?;
                let edge_type = edge_type as u32;
                picks.extend(positions.iter().map(|&position| Pick {
                    position,
                    root,
                    place,
                    edge_type,
                }));
            }
        }
        Ok(picks)
    }

    /// Whether a `node` may draw the edge at a `position`, for a seed with this `time`.
    fn admits(&self, edge_type: usize, node: u64, time: i64, position: u64) -> Result<bool> {
        let [neighbor, _] = self.index.entry(position)?;
        let times =
            self.index.times.as_ref().filter(|_| self.index.edge_types[edge_type].has_own_times);
        let own = times.map(|times| times.get::<i64>(position)).transpose()?;
        Ok(own.is_some_and(|own| own < time)
            || !self.barred.contains(&(edge_type, node, neighbor, own)))
    }

    /// Adds some edges, and their neighbours that are new.
    fn add(&mut self, picks: &[Pick]) -> Result<()> {
        let index = self.index;
        let mut entries = index.entries(picks.iter().map(|pick| pick.position))?;
        let known = self.members.all.len();
        let mut sizes = Vec::from_iter(self.sample.nodes.iter().map(|it| it.numbers.len() as u32));
        for (at, pick) in picks.iter().enumerate() {
            if let Some((later, &[number, _])) = picks.get(at + AHEAD).zip(entries.get(at + AHEAD))
            {
                self.members.fetch(number, later.root);
            }
            // The neighbour's place replaces its number.
            let number = entries[at][0];
            entries[at][0] = match self.members.find(number, pick.root) {
                Ok(place) => place.into(),
                Err(slot) => {
                    let size = &mut sizes[index.edge_types[pick.edge_type as usize].neighbors];
                    self.members.insert(slot, Member { number, root: pick.root, place: *size });
                    *size += 1;
                    u64::from(*size - 1)
                }
            };
        }
        for at in known..self.members.all.len() {
            let Member { number, root, .. } = self.members.all[at];
            let Some((node_type, in_type)) = index.numbers.within_type(number) else {
                return Err(index.damaged());
            };
            self.list(node_type, in_type, root);
        }

        let mut entries = &entries[..];
        for picks in picks.chunk_by(|a, b| a.edge_type == b.edge_type) {
            let own = entries.split_off(..picks.len()).expect("each pick has one");
            let edges = &mut self.sample.edges[picks[0].edge_type as usize];
            edges.neighbors.extend(own.iter().map(|&[place, _]| place));
            edges.numbers.extend(own.iter().map(|&[_, number]| number));
            edges.nodes.extend(picks.iter().map(|pick| u64::from(pick.place)));
            if !index.rows.is_empty() {
                edges.positions.extend(picks.iter().map(|pick| pick.position));
            }
        }
        self.num_edges += picks.len();
        Ok(())
    }

    fn count_edges(&mut self) {
        for edges in &mut self.sample.edges {
            edges.counts.push(edges.numbers.len() - edges.counts.iter().sum::<usize>());
        }
    }

    /// Replaces the edges by all that there are between the members.
    fn induce(&mut self, urn: &mut Urn) -> Result<()> {
        self.sample.edges.fill(Default::default());
        self.num_edges = 0;
        self.members.reserve(0);
        for member in 0..self.members.all.len() {
            let picks = self.draw(member..member + 1, &[-1], urn)?;
            let entries = self.index.entries(picks.iter().map(|pick| pick.position))?;
            let is_inside = |(pick, [number, _]): &(Pick, [u64; 2])| {
                self.members.find(*number, pick.root).is_ok()
            };
            let inside =
                Vec::from_iter(picks.into_iter().zip(entries).filter(is_inside).map(|it| it.0));
            self.add(&inside)?;
        }
        self.count_edges();
        Ok(())
    }
}
