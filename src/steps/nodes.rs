//! Finds the [`Nodes`] that a step or an update is about.

use std::collections::BTreeMap;

use super::list::{List, Listed, Strays};
use super::{Sharded, Worker, Workspace};
use crate::graph::{Domain, Id};
use crate::memory::{Spool, Wide};
pub use crate::plan::Nodes;
use crate::plan::Plan;
use crate::runtime::Rows;
use crate::{Error, Result};

impl Nodes {
    /// Whether it chooses among the nodes of this type.
    pub(super) fn may_have(&self, graph: &Sharded, node_type: usize) -> bool {
        self.node_type.is_none()
            || self.node_type.as_ref() == graph.manifest.node_types.get(node_type)
    }

    /// The numbers of those of our nodes that it chooses for a step, ascending. `table` reads its files.
    pub(super) fn select(
        &self,
        worker: &mut Worker,
        graph: &Sharded,
        table: Option<&Plan>,
        space: &mut Workspace,
    ) -> Result<Spool<u64>> {
        let (chosen, unknown) = self.find(worker, graph, table)?;
        if self.skip_unknown && (table.is_some() || self.ids.is_some()) {
            space.count("unknown_ids", unknown);
        }
        let is_empty = worker.runtime.enumerate(chosen.len())?.total() == 0;
        if is_empty && *self != Nodes::default() && worker.runtime.index == 0 {
            worker.context.progress.warn(
                "a step's `nodes` are none at all: none matches, or an update has removed them",
            );
        }
        Ok(chosen)
    }

    /// Those numbers, and this worker's count of the listed ids that the graph lacks.
    pub(crate) fn find(
        &self,
        worker: &mut Worker,
        graph: &Sharded,
        table: Option<&Plan>,
    ) -> Result<(Spool<u64>, u64)> {
        let mut unknown = Strays::default();
        let mut marks = match (table, &self.ids, &self.mask) {
            (Some(plan), ..) => Some(
                in_files(worker, graph, plan, &mut unknown)
                    .map(|rows| worker.runtime.sort_wide(rows.cast(), 2))?,
            ),
            (_, Some(ids), _) => Some(
                self.in_list(worker, graph, ids, &mut unknown)
                    .map(|rows| worker.runtime.wide_rows(rows.cast(), 2))?,
            ),
            (.., Some(mask)) => Some(graph.word_rows(
                &worker.runtime,
                &graph.features(mask, Domain::Node),
                |_, word| word,
            )?),
            (None, None, None) => None,
        };
        let skipped = unknown.count;
        if let Some((count, first)) = unknown.gather(worker)?.filter(|_| !self.skip_unknown) {
            let problem = format!("the graph lacks {count} of the listed nodes, such as {first:?}");
            let help =
                "check the list's header and its spelling, or set `skip-unknown = true` in `nodes`";
            return Err(Error::in_step(problem, help));
        }
        let [first, end] = self.range.unwrap_or([0, graph.manifest.num_nodes]);
        if end > graph.manifest.num_nodes {
            let problem = format!(
                "the range ends at {end}, and the graph has {} nodes",
                graph.manifest.num_nodes
            );
            return Err(Error::in_step(problem, "a range is of node numbers; list ids in a file"));
        }

        let types =
            graph.manifest.types(Domain::Node).filter(|&at| self.may_have(graph, at)).collect();
        let matching = self
            .filter
            .as_ref()
            .map(|condition| graph.matching(&worker.runtime, condition, Domain::Node, &types));
        let mut matching = matching.transpose()?.map(|numbers| worker.runtime.rows(numbers));
        let mut removed = graph.removed(&worker.runtime)?;
        let mut chosen = worker.runtime.writer();
        for (_, numbers) in graph.blocks().filter(|(block, _)| types.contains(&block.node_type)) {
            for number in numbers.start.max(first)..numbers.end.min(end) {
                let is_marked = |rows: &mut Rows<Wide>| {
                    Ok::<_, Error>(rows.seek(number)?.is_some_and(|row| row[1] != 0))
                };
                if marks.as_mut().map_or(Ok(true), is_marked)?
                    && matching
                        .as_mut()
                        .map_or(Ok(true), |rows| rows.seek(number).map(|it| it.is_some()))?
                    && removed.seek(number)?.is_none()
                {
                    chosen.push(number)?;
                }
            }
        }
        Ok((chosen.finish()?, skipped))
    }

    /// A row of its number and 1 for each of our nodes that has one of these `ids`.
    fn in_list(
        &self,
        worker: &mut Worker,
        graph: &Sharded,
        ids: &[String],
        unknown: &mut Strays,
    ) -> Result<Spool<[u64; 2]>> {
        let mut found = BTreeMap::from_iter(ids.iter().map(|id| (id.as_bytes(), 0)));
        let mut rows = worker.runtime.writer();
        let mut digits = itoa::Buffer::new();
        graph.for_each_node(|number, node_type, id| {
            match found.get_mut(Id::from_stored(graph.manifest.id_type, id).text(&mut digits)) {
                Some(count) if self.may_have(graph, node_type) => *count += 1,
                _ => return Ok(()),
            }
            rows.push([number, 1])
        })?;
        let counts = worker.runtime.add_up(&Vec::from_iter(found.values().copied()))?;
        let lacking =
            found.keys().zip(counts).filter(|&(_, count)| count == 0 && worker.runtime.index == 0);
        lacking.for_each(|(id, _)| unknown.add(Id::Text(id)));
        rows.finish()
    }
}

/// Sends a row of its number and 1 to the owner of each node that the files list.
fn in_files(
    worker: &mut Worker,
    graph: &Sharded,
    plan: &Plan,
    unknown: &mut Strays,
) -> Result<Spool<[u64; 2]>> {
    let list = List::read(worker, graph, Some(plan))?;
    worker.runtime.route(|outbox| {
        list.for_each(|[Listed { id, number }], _| match number {
            Some(number) => outbox.post(&graph.nodes, [number, 1]),
            None => {
                unknown.add(id);
                Ok(())
            }
        })
    })
}
