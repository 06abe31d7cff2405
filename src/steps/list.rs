//! The nodes and pairs that a step's files list, with the numbers that the graph has for them.

use super::{Sharded, Worker};
use crate::Result;
use crate::build::lookup::look_up;
use crate::build::nodes::NO_NODE;
use crate::build::read::{self, Shard};
use crate::build::run::Run;
use crate::graph::id_type;
use crate::graph::{Id, IdType, Span};
use crate::plan::Plan;

/// A worker's consecutive rows of a step's table.
pub struct List {
    shard: Shard,
    /// The type that holds all of the table's ids.
    pub id_type: IdType,
    /// Whether a column names the relations.
    pub has_relations: bool,
    /// The graph's edge type for each relation of the runs, if it has that one.
    edge_types: Vec<Option<usize>>,
}

/// One end of a row.
#[derive(Clone, Copy)]
pub struct Listed<'a> {
    pub id: Id<'a>,
    /// `None` if the graph has no such node.
    pub number: Option<u64>,
}

impl List {
    pub fn read(worker: &mut Worker, graph: &Sharded, table: Option<&Plan>) -> Result<List> {
        let plan = table.expect("the step reads a table");
        let shard = worker.with_plan(plan, |worker| {
            let (mut shard, _) = read::read(worker)?;
            look_up(worker, graph.graph, &mut shard).map(|()| shard)
        })?;
        let kinds =
            worker.runtime.gather(&Vec::from_iter(shard.runs.iter().map(|run| run.kind)))?;
        let listed = &shard.input.edge_types;
        let stored = |&[forward, _]: &[u16; 2]| {
            graph.manifest.edge_types.binary_search(listed.all.get(usize::from(forward))?).ok()
        };
        let edge_types = listed.of_relations.iter().flatten().map(stored).collect();
        Ok(List {
            id_type: id_type(&kinds.concat()),
            has_relations: plan.has_open_types(),
            edge_types,
            shard,
        })
    }

    /// How many rows of `ENDS` ids this worker has.
    pub fn len<const ENDS: usize>(&self) -> u64 {
        self.shard.runs.iter().map(|run| run.edges.len() / ENDS as u64).sum()
    }

    /// Visits each row's ends, and its edge type in the graph.
    pub fn for_each<const ENDS: usize>(
        &self,
        mut visit: impl FnMut([Listed; ENDS], Option<usize>) -> Result<()>,
    ) -> Result<()> {
        let mut relations = Vec::<u16>::new();
        for run in &self.shard.runs {
            let numbers = run.node_numbers()?;
            let (ids, spans) = ids_of(run)?;
            let listed = |local: u32| {
                let id = Id::from_stored(run.kind.id_type(), spans[local as usize].of(&ids));
                Listed { id, number: Some(numbers[local as usize]).filter(|&it| it != NO_NODE) }
            };
            let mut all_relations = run.relations.clone().reader();
            run.edges.clone().for_each_page(|locals| {
                let rows = locals.as_chunks::<ENDS>().0;
                all_relations.read(rows.len(), &mut relations)?;
                rows.iter().enumerate().try_for_each(|(at, row)| {
                    let relation = relations.get(at).map_or(0, |&relation| relation.into());
                    visit(row.map(listed), self.edge_types.get(relation).copied().flatten())
                })
            })?;
        }
        Ok(())
    }
}

/// A run's ids one after another, and where that of each local number is.
fn ids_of(run: &Run) -> Result<(Vec<u8>, Vec<Span>)> {
    let mut ids = Vec::new();
    let mut spans = vec![Span::default(); run.locals as usize];
    run.ids.clone().for_each_record(|id, usage| {
        spans[usage.local as usize] = Span { start: ids.len() as u32, len: id.len() as u32 };
        ids.extend_from_slice(id);
        Ok(())
    })?;
    Ok((ids, spans))
}

/// Ids that are out of place: how many, and the first.
#[derive(Default)]
pub struct Strays {
    pub count: u64,
    first: Option<String>,
}

impl Strays {
    pub fn add(&mut self, id: Id) {
        self.count += 1;
        self.first.get_or_insert_with(|| id.to_string());
    }

    /// Those of all workers, so that the message is the same for any number of them.
    pub fn gather(self, worker: &mut Worker) -> Result<Option<(u64, String)>> {
        let all = worker.runtime.gather(&(self.count, self.first))?;
        let count = all.iter().map(|(count, _)| count).sum();
        Ok(all.into_iter().find_map(|(_, first)| Some((count, first?))))
    }
}
