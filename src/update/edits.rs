//! Compares sorted changes with a part's stored edges, and lists the edits that they come to.
//!
//! An addition merges into the stored edge as a later duplicate would have in the build. A change
//! that leaves an edge as it is makes no edit.

use std::collections::BTreeMap;
use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::Updater;
use super::changes::{Action, Change, Received, Sent, SortedChanges};
use crate::Result;
use crate::build::features::DUPLICATE;
use crate::graph::{Direction, Merge};
use crate::memory::{Spool, SpoolWriter};
use crate::store::{Adjacency, Manifest, Numbering};
use crate::worker::Stage;

/// At the stored position `at`: leave `removed` edges out, and put in `added`, which is 0 or 1.
#[derive(Default, Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Edit {
    pub at: u64,
    pub removed: u64,
    /// The part's row, and that row's node.
    pub row: u64,
    pub node: u64,
    pub col: u64,
    pub weight: u64,
    pub id: u64,
    pub edge_type: u32,
    pub added: u16,
    /// 1 if what it puts in is the edge that it leaves out, with another weight or other features.
    pub reweighed: u16,
}

impl Edit {
    pub fn adds_new_edge(&self) -> bool {
        self.added > self.reweighed
    }
}

/// The edits to one direction of a part, in order of their positions.
#[derive(Default)]
pub struct Edits {
    spool: Spool<Edit>,
    /// By edge type: how many edges go, and how many are new.
    pub by_type: BTreeMap<usize, [u64; 2]>,
    /// By edge type: how many stored edges take in the features of additions.
    pub merged_by_type: BTreeMap<usize, u64>,
    /// The rows of the additions for both of those, as [`SortedIds`](crate::build::features::SortedIds) has them.
    pub rows: Spool<u64>,
}

impl Edits {
    pub fn for_each(&self, mut visit: impl FnMut(&Edit) -> Result<()>) -> Result<()> {
        self.spool.clone().for_each(|edit| visit(&edit))
    }

    /// How many edges of some types go, and how many are new.
    pub fn count(&self, is_wanted: impl Fn(usize) -> bool) -> [u64; 2] {
        let wanted = || self.by_type.iter().filter(|&(&edge_type, _)| is_wanted(edge_type));
        [0, 1].map(|at| wanted().map(|(_, counts)| counts[at]).sum())
    }
}

/// What a worker found in one direction.
pub struct Edited {
    /// Those of its parts that have edits.
    pub parts: BTreeMap<usize, Edits>,
    /// With the removals that came here and found no edge.
    pub sent: Sent,
}

pub fn compare(
    worker: &mut Updater,
    received: Received,
    next: &Manifest,
    numbering: &Numbering,
    direction: Direction,
) -> Result<Edited> {
    worker.stage(Stage::Sort, |worker| {
        let plan = worker.plan;
        let count = received.len();
        let mut edited = Edited { parts: BTreeMap::new(), sent: received.sent };
        let mut changes = received.sorted(&worker.runtime)?;
        let stored = plan.graph.manifest();
        let stored_types = match &next.edge_types[..] {
            [] => vec![Ok(0)],
            types => types.iter().map(|of| stored.edge_types.binary_search(of)).collect(),
        };
        let mut ahead = changes.next()?;
        while let Some(Change { edge: (node, ..), .. }) = ahead {
            let part = numbering.block(node).part;
            let mut editor = Editor {
                changes: &mut changes,
                ahead: &mut ahead,
                adjacency: plan.graph.adjacency(&stored.parts[part], direction)?,
                stored_types: &stored_types,
                merge: plan.additions.as_ref().map_or(Merge::First, |plan| plan.merge),
                first_id: stored.accounting.rows_read,
                absent: &mut edited.sent.absent,
                out: worker.runtime.writer(),
                has_features: plan
                    .additions
                    .as_ref()
                    .is_some_and(|plan| plan.schema.has_edge_features()),
                aggregates: plan.additions.as_ref().is_some_and(|plan| plan.aggregates()),
                rows: worker.runtime.writer(),
                merged_by_type: BTreeMap::new(),
                by_type: BTreeMap::new(),
            };
            while let Some(node) = editor.next_node().filter(|&at| numbering.block(at).part == part)
            {
                editor.edit_row(numbering.row(node), node)?;
            }
            let edits = Edits {
                spool: editor.out.finish()?,
                by_type: editor.by_type,
                merged_by_type: editor.merged_by_type,
                rows: editor.rows.finish()?,
            };
            edited.parts.extend((!edits.by_type.is_empty()).then_some((part, edits)));
        }
        Ok((edited, count))
    })
}

/// Takes the changes to one part.
struct Editor<'a, 'w> {
    changes: &'a mut SortedChanges<'w>,
    ahead: &'a mut Option<Change>,
    adjacency: Adjacency,
    /// Each edge type's number among the stored ones, or where a new one would come.
    stored_types: &'a [Result<usize, usize>],
    merge: Merge,
    /// The id of the first row of the additions.
    first_id: u64,
    absent: &'a mut u64,
    out: SpoolWriter<Edit>,
    has_features: bool,
    aggregates: bool,
    rows: SpoolWriter<u64>,
    merged_by_type: BTreeMap<usize, u64>,
    by_type: BTreeMap<usize, [u64; 2]>,
}

impl Editor<'_, '_> {
    fn next_node(&self) -> Option<u64> {
        self.ahead.map(|change| change.edge.0)
    }

    fn edit_row(&mut self, row: u64, node: u64) -> Result<()> {
        let mut rest = self.adjacency.row(row, node)?;
        while let Some(Change { edge: (_, col, edge_type), .. }) =
            self.ahead.filter(|change| change.edge.0 == node)
        {
            let (Ok(near) | Err(near)) = self.stored_types[edge_type];
            let mut stored = self.adjacency.find(rest.clone(), col, near)?;
            if self.stored_types[edge_type].is_err() {
                stored.end = stored.start;
            }
            rest.start = stored.end;
            let edge = Edit { row, node, col, edge_type: edge_type as u32, ..Edit::default() };
            self.edit_edge(edge, stored)?;
        }
        Ok(())
    }

    /// Takes all changes to `edge`, whose copies are at the positions `stored`.
    fn edit_edge(&mut self, edge: Edit, mut stored: Range<u64>) -> Result<()> {
        let existed = !stored.is_empty();
        let first = stored.start;
        let key = (edge.node, edge.col, edge.edge_type as usize);
        let mut merged: Option<Edit> = None;
        while let Some(Change { action, .. }) = self.ahead.take_if(|change| change.edge == key) {
            *self.ahead = self.changes.next()?;
            match (action, &mut merged) {
                (Action::Remove { as_read }, _) if stored.is_empty() => {
                    *self.absent += u64::from(as_read && !existed)
                }
                (Action::Remove { .. }, _) => {
                    self.push(Edit {
                        at: stored.start,
                        removed: stored.end - stored.start,
                        ..edge
                    })?;
                    stored.start = stored.end;
                }
                (Action::Expire { .. }, _) if stored.is_empty() => {}
                (Action::Expire { copy }, _) => {
                    self.push(Edit { at: first + copy, removed: 1, ..edge })?;
                    stored.start = first + copy + 1;
                }
                (Action::Add { weight, row }, Some(merged)) => {
                    if self.aggregates {
                        self.rows.push(row | DUPLICATE)?;
                    }
                    merged.weight = self.merge.fold(merged.weight, weight)?
                }
                (Action::Add { weight, row }, None) => {
                    if self.has_features
                        && (stored.is_empty() || self.merge == Merge::Keep || self.aggregates)
                    {
                        self.rows.push(row)?;
                    }
                    let id = self.first_id + row;
                    let new = Edit { at: stored.end, added: 1, weight, id, ..edge };
                    merged = match self.merge {
                        Merge::Keep => self.push(new).map(|()| None)?,
                        Merge::Count if stored.is_empty() => Some(Edit { weight: 1, ..new }),
                        _ if stored.is_empty() => Some(new),
                        merge => {
                            let (before, id) = self.adjacency.weight_and_id(stored.start)?;
                            let at = stored.start;
                            let weight = merge.fold(before, weight)?;
                            Some(Edit { at, removed: 1, reweighed: 1, weight, id, ..new })
                        }
                    };
                }
            }
        }
        match merged {
            Some(edit) if edit.adds_new_edge() => self.push(edit),
            Some(edit) if self.aggregates => {
                *self.merged_by_type.entry(edit.edge_type as usize).or_default() += 1;
                self.push(edit)
            }
            Some(edit) if edit.weight != self.adjacency.weight_and_id(edit.at)?.0 => {
                self.push(edit)
            }
            _ => Ok(()),
        }
    }

    fn push(&mut self, edit: Edit) -> Result<()> {
        let [gone, new] = self.by_type.entry(edit.edge_type as usize).or_default();
        *gone += edit.removed - u64::from(edit.reweighed);
        *new += u64::from(edit.adds_new_edge());
        self.out.push(edit)
    }
}
