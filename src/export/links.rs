//! The edges that a link predictor is trained and tested on: those of each mask, each one way.

use super::ExportPlan;
use crate::Result;
use crate::memory::{Spool, SpoolWriter};
use crate::plan::MASKS;
use crate::runtime::Runtime;

/// Those of one edge type.
pub struct LinkSets {
    /// For each mask that it has: its place among all masks and in the payload, and the edges so far.
    sets: Vec<(usize, usize, SpoolWriter<[u64; 2]>)>,
    /// The reverse of each edge is among them too.
    has_reverses: bool,
}

impl LinkSets {
    /// `reverse` is the type of the edges' reverses, and whether this one was made for that one's.
    pub fn new(
        runtime: &Runtime,
        plan: &ExportPlan,
        edge_type: usize,
        (reverse, is_made): (usize, bool),
    ) -> LinkSets {
        let manifest = plan.manifest();
        let has_reverses = manifest.options.undirected && reverse == edge_type;
        // In the first format, edges had only such masks as were columns, and those made no task.
        let is_split =
            manifest.version > 1 && (has_reverses || !(manifest.options.undirected && is_made));
        let set = |(mask, name): (usize, &str)| {
            let mut values =
                plan.payload.of_type(edge_type).filter(|it| is_split && it.bytes.len() == 1);
            values
                .find(|it| it.feature.name == name)
                .map(|it| (mask, it.bytes.start, runtime.writer()))
        };
        LinkSets { sets: MASKS.into_iter().enumerate().filter_map(set).collect(), has_reverses }
    }

    pub fn push(&mut self, [src, dst]: [u64; 2], payload: &[u8]) -> Result<()> {
        let mut own = self
            .sets
            .iter_mut()
            .filter(|(_, at, _)| payload[*at] != 0 && !(self.has_reverses && src > dst));
        own.try_for_each(|(.., edges)| edges.push([src, dst]))
    }

    pub fn finish(self) -> Result<Vec<(usize, Spool<[u64; 2]>)>> {
        self.sets.into_iter().map(|(mask, _, mut edges)| Ok((mask, edges.finish()?))).collect()
    }
}
