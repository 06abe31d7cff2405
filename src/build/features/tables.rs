//! Stores what each table of nodes holds, and accounts for its rows.

use super::Joined;
use super::held::Held;
use super::join::Join;
use super::masks::LABELLED;
use super::owner::Owner;
use crate::Result;
use crate::build::nodes::Nodes;
use crate::build::read::InputFacts;
use crate::formats::FeatureFiles;
use crate::graph::Dtype;
use crate::plan::Purpose;
use crate::store::JoinAccounting;
use crate::worker::Worker;

/// The mask of the nodes that a table of [`Purpose::Refresh`] has a row for.
pub const LISTED: &str = "table.listed";
/// That of the nodes which some mask's file has listed so far.
const MARKED: &str = "masks.listed";

pub fn write(
    worker: &mut Worker,
    input: &InputFacts,
    nodes: &Nodes,
    index: usize,
    owner: &mut Owner,
    joined: &mut Joined,
) -> Result<()> {
    let schema = &worker.plan.schema;
    let table = schema.joined(index).expect("it is a table of nodes");
    let (holds, groups): (_, Vec<Option<&FeatureFiles>>) = match table.purpose {
        Purpose::Features | Purpose::Refresh if table.features.is_empty() => ("ids", vec![None]),
        Purpose::Features | Purpose::Refresh => {
            ("features", table.features.iter().map(Some).collect())
        }
        Purpose::Mask(name) => (name, vec![None]),
        Purpose::Assignment => ("assignment", Vec::new()),
    };
    let mut accounting = JoinAccounting {
        holds: holds.into(),
        node_type: table.node_type.into(),
        rows_read: input.rows[index].total(),
        rows_filtered: input.totals.filtered_by_table[index],
        unmatched_ids: input.listed[index - schema.edge_tables.len()].unmatched,
        ..JoinAccounting::default()
    };
    for files in groups {
        let mut join = Join::new(worker, input, nodes, index, files)?;
        match (table.purpose, files) {
            (Purpose::Mask(name), _) => write_mask(worker, &mut join, name, nodes, owner, joined)?,
            (_, Some(files)) => write_features(worker, &mut join, files, nodes, owner, joined)?,
            (_, None) => join.for_each(nodes, |_, _| Ok(()))?,
        }
        join.account(worker, &mut accounting)?;
    }
    if table.purpose == Purpose::Refresh {
        let mut join = Join::new(worker, input, nodes, index, None)?;
        write_mask(worker, &mut join, LISTED, nodes, owner, joined)?;
    }
    joined.tables.push(accounting);
    Ok(())
}

fn write_features(
    worker: &mut Worker,
    join: &mut Join,
    files: &FeatureFiles,
    nodes: &Nodes,
    owner: &mut Owner,
    joined: &mut Joined,
) -> Result<()> {
    let outputs = owner.outputs(&mut worker.runtime, files, &join.labels)?;
    let mut writer = owner.writer(worker, outputs, files.width);
    let blank = files.blank_row();
    let target = worker.plan.schema.target_for_masks(join.table.node_type);
    let target =
        target.filter(|&target| files.fields.iter().any(|field| std::ptr::eq(field, target)));
    let mut labelled = worker.runtime.writer();
    join.for_each(nodes, |_, row| {
        if let Some(target) = target {
            labelled.push(row.is_some_and(|row| target.is_known_in(row)).into())?;
        }
        writer.push(row.unwrap_or(&blank))
    })?;
    owner.take(writer.finish(worker)?, joined);
    if target.is_some() {
        owner
            .hold(Held { feature: owner.feature(LABELLED, Dtype::U8), values: labelled.finish()? });
    }
    Ok(())
}

/// Stores the mask of the nodes that a table lists, none of which may be in an earlier one.
fn write_mask(
    worker: &Worker,
    join: &mut Join,
    name: &str,
    nodes: &Nodes,
    owner: &mut Owner,
    joined: &mut Joined,
) -> Result<()> {
    let table = join.table;
    let mut marked = worker.runtime.writer();
    let mut earlier =
        owner.held.remove(MARKED).map(|held| held.values).unwrap_or_default().reader();
    let mut mark = Vec::new();
    owner.write(worker, owner.feature(name, Dtype::U8), joined, |writer| {
        join.for_each(nodes, |id, row| {
            let is_listed = row.is_some();
            let is_taken = earlier.read(1, &mut mark)? && mark == [1];
            if is_listed && is_taken {
                return Err(table.mismatch("and another mask both list the node", id, ""));
            }
            marked.push(u8::from(is_listed || is_taken))?;
            writer.push(&[is_listed.into()])
        })
    })?;
    owner.hold(Held { feature: owner.feature(MARKED, Dtype::U8), values: marked.finish()? });
    Ok(())
}
