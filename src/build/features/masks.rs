//! Stores the masks that follow from a [`Split`].

use std::ops::Range;

use super::Joined;
use super::fit::{order_key, values_at_ranks};
use super::held::{CHUNK_VALUES, Held};
use super::join::for_each_of_type;
use super::owner::Owner;
use crate::Result;
use crate::build::nodes::Nodes;
use crate::error::count;
use crate::graph::Dtype;
use crate::memory::Spool;
use crate::plan::{ReadMasks, Split};
use crate::runtime::Runtime;
use crate::worker::Worker;

/// The names of what is held for them: whether each node has a label, and each row's draw.
pub const LABELLED: &str = "masks.labelled";
pub const DRAW: &str = "masks.draw";

pub fn of_nodes(
    worker: &mut Worker,
    split: &Split,
    nodes: &Nodes,
    owner: &mut Owner,
    joined: &mut Joined,
) -> Result<()> {
    let node_type = split.subject.1 as u8;
    if split.is_drawn() {
        let mut draws = worker.runtime.writer();
        for_each_of_type(nodes, node_type, |_, id| draws.push(split.draw_for(id)))?;
        owner.hold(Held {
            feature: owner.feature(DRAW, Dtype::F64),
            values: draws.finish()?.cast(),
        });
    }
    let unlabelled = write(worker, split, owner, joined)?;
    if let Some(target) = worker.plan.schema.target_for_masks(node_type).filter(|_| unlabelled > 0)
    {
        let nodes = count(unlabelled as usize, "node");
        joined
            .warnings
            .push(format!("the masks leave out {nodes} whose {:?} is missing or -1", target.name));
    }
    Ok(())
}

/// Returns how many were drawn, but are in no mask since they have no label.
pub fn write(
    worker: &mut Worker,
    split: &Split,
    owner: &mut Owner,
    joined: &mut Joined,
) -> Result<u64> {
    let [choice, order, draw, labelled] =
        [Split::CHOICE, Split::ORDER, DRAW, LABELLED].map(|name| owner.held.remove(name));
    let ends = match (&order, &split.masks.ends) {
        (None, _) => Vec::new(),
        (_, Some(ends)) if ends.len() == split.shares.len() => ends.clone(),
        (Some(order), _) => ends_of_shares(&mut worker.runtime, split, order, choice.as_ref())?,
    };
    let stretches = match ends[..] {
        [a, b, c] => [f64::MIN..a, a..b, b..c],
        _ => split.shares.clone(),
    };
    let (numbers, unlabelled) =
        choose(&worker.runtime, &stretches, [choice, order.or(draw), labelled])?;

    for (number, name) in split.names() {
        let mut size = 0;
        owner.write(worker, owner.feature(name, Dtype::U8), joined, |writer| {
            numbers.clone().for_each_page(|numbers| {
                let marks = Vec::from_iter(numbers.iter().map(|&own| u8::from(own == number)));
                size += marks.iter().map(|&mark| u64::from(mark)).sum::<u64>();
                writer.extend(&marks)
            })
        })?;
        let is_first_time = split.masks.ends.is_none() && !split.is_drawn();
        if worker.runtime.add_up(&[size])? == [0] && is_first_time {
            joined.warnings.push(format!("{}.{name} holds no row", owner.prefix));
        }
    }
    // The first format has nowhere to say that its drawn nodes go on, and its updates left them out.
    if worker.plan.schema.is_beyond_first_format() {
        joined.masks.push(ReadMasks { keys: split.masks.clone(), ends });
    }
    Ok(worker.runtime.add_up(&[unlabelled])?[0])
}

/// The place from 1 of each row's mask, or 0: its choice, or else the stretch that its value is in.
fn choose(
    runtime: &Runtime,
    stretches: &[Range<f64>; 3],
    columns: [Option<Held>; 3],
) -> Result<(Spool<u8>, u64)> {
    if let [Some(choices), None, _] = &columns {
        return Ok((choices.values.clone(), 0));
    }
    let mut numbers = runtime.writer();
    let mut unlabelled = 0;
    let mut readers = columns.each_ref().map(|held| held.as_ref().map(Held::reals));
    loop {
        runtime.cancel.check()?;
        let [choices, values, labelled] = readers
            .each_mut()
            .map(|it| it.as_mut().map_or(Ok(&[][..]), |it| it.next(CHUNK_VALUES)));
        let [choices, values, labelled] = [choices?, values?, labelled?];
        if values.is_empty() {
            return Ok((numbers.finish()?, unlabelled));
        }
        for (at, value) in values.iter().enumerate() {
            let share =
                stretches.iter().position(|it| it.contains(value)).map_or(0, |at| at as u8 + 1);
            numbers.push(match choices.get(at) {
                Some(&choice) if choice != 0.0 => choice as u8,
                _ if labelled.get(at) == Some(&0.0) => {
                    unlabelled += u64::from(share > 0);
                    0
                }
                _ => share,
            })?;
        }
    }
}

/// The value that each share is below, among the rows that no condition has taken. Equal values are
/// never parted, and a share that reaches the end has none.
fn ends_of_shares(
    runtime: &mut Runtime,
    split: &Split,
    order: &Held,
    choice: Option<&Held>,
) -> Result<Vec<f64>> {
    let mut keys = runtime.writer();
    order.for_each_where(
        choice,
        |choice| choice == 0.0,
        |row| if row[0].is_finite() { keys.push(order_key(row[0])) } else { Ok(()) },
    )?;
    let rank = |share: &Range<f64>, rows: u64| (share.end * rows as f64).round() as u64;
    let found = values_at_ranks(runtime, keys.finish()?, |rows| {
        split.shares.iter().map(|it| rank(it, rows)).collect()
    })?;
    Ok(found.into_iter().map(|end| end.unwrap_or(f64::MAX)).collect())
}
