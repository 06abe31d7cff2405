//! What the parts are balanced by, and what each node weighs under it.

use super::lanes::Keys;
use crate::Result;
use crate::build::features::training_labels;
use crate::build::features::{Join, for_each_of_type};
use crate::build::nodes::Nodes;
use crate::build::read::Shard;
use crate::graph::Domain;
use crate::memory::Spool;
use crate::multilevel::draw;
use crate::plan::{Balance, Layout, Plan, Purpose, Split, TRAIN_MASK};
use crate::worker::Worker;

#[derive(Clone, Copy)]
pub enum Constraint {
    Nodes,
    Edges,
    NodesOfType(u8),
    TrainingNodes,
}

/// A job's constraints. The first is the number of nodes.
pub fn of(plan: &Plan) -> Vec<Constraint> {
    let mut constraints = vec![Constraint::Nodes];
    for balance in &plan.balance {
        match (balance, plan.schema.num_node_types()) {
            (Balance::Edges, _) => constraints.push(Constraint::Edges),
            (Balance::Types, 1) => {}
            (Balance::Types, types) => {
                constraints.extend((0..=u8::MAX).take(types).map(Constraint::NodesOfType))
            }
            (Balance::Train, _) => constraints.push(Constraint::TrainingNodes),
        }
    }
    constraints
}

impl Constraint {
    pub fn name(self, plan: &Plan) -> String {
        match self {
            Constraint::Nodes => "nodes".into(),
            Constraint::Edges => "unmerged edges".into(),
            Constraint::NodesOfType(at) => {
                format!("{} nodes", plan.schema.node_types[usize::from(at)])
            }
            Constraint::TrainingNodes => "training nodes".into(),
        }
    }
}

/// The owned nodes' weights above 0, as rows of a key, for the node and the constraint, and a weight.
pub fn weigh(
    worker: &mut Worker,
    constraints: &[Constraint],
    shard: &Shard,
    nodes: &Nodes,
) -> Result<Spool<[u64; 2]>> {
    let keys = Keys::for_columns(constraints.len());
    let mut weights = worker.runtime.writer();
    for (column, &constraint) in (0..).zip(constraints) {
        let mut add = |node: u64, weight: u64| match weight {
            0 => Ok(()),
            _ => weights.push([keys.of(node as u32, column), weight]),
        };
        match constraint {
            Constraint::Nodes => nodes.shares.ours.clone().try_for_each(|node| add(node, 1))?,
            Constraint::Edges => weigh_edges(worker.plan, nodes, add)?,
            Constraint::NodesOfType(wanted) => {
                for_each_of_type(nodes, wanted, |node, _| add(node, 1))?
            }
            Constraint::TrainingNodes => weigh_training(worker, shard, nodes, add)?,
        }
    }
    weights.finish()
}

/// A node weighs the input edges that its part will hold for it. If the total would not fit a `u32`
/// they are counted in larger units, rounded at random.
fn weigh_edges(
    plan: &Plan,
    nodes: &Nodes,
    mut add: impl FnMut(u64, u64) -> Result<()>,
) -> Result<()> {
    let end = usize::from(plan.layout == [Layout::Csc]);
    let unit = (nodes.total_edges >> 31) + 1;
    let mut node = nodes.shares.ours.start;
    nodes.records.clone().for_each_record(|_, edges| {
        add(node, (edges[end] + u64::from(draw(unit, node as u32)) % unit) / unit)?;
        node += 1;
        Ok(())
    })
}

/// A node weighs 1 if it will be in a `train_mask`, wherever that comes from.
fn weigh_training(
    worker: &mut Worker,
    shard: &Shard,
    nodes: &Nodes,
    mut add: impl FnMut(u64, u64) -> Result<()>,
) -> Result<()> {
    let schema = &worker.plan.schema;
    for split in
        schema.splits.iter().filter(|split| split.subject.0 == Domain::Node && split.is_drawn())
    {
        for_each_of_type(nodes, split.subject.1 as u8, |node, id| {
            add(node, split.shares[0].contains(&split.draw_for(id)).into())
        })?;
    }
    for (index, table) in schema.all_joined() {
        let mut numbers = nodes
            .shares
            .ours
            .clone()
            .zip(nodes.owned_types())
            .filter(|&(_, own)| own == usize::from(table.node_type));
        let mut add_next =
            |trains: bool| numbers.next().map_or(Ok(()), |(node, _)| add(node, trains.into()));
        if table.purpose == Purpose::Mask(TRAIN_MASK) {
            Join::new(worker, &shard.input, nodes, index, None)?
                .for_each(nodes, |_, row| add_next(row.is_some()))?;
        } else if let Some((files, column)) = table.training_column() {
            let field = &files.fields[column];
            let mut join = Join::new(worker, &shard.input, nodes, index, Some(files))?;
            let labels = field
                .is_split()
                .then(|| training_labels(&mut worker.runtime, files, column, &join.labels))
                .transpose()?;
            join.for_each(nodes, |_, row| {
                add_next(row.map(|row| &row[field.offset..][..field.bytes()]).is_some_and(
                    |value| match &labels {
                        Some(labels) => {
                            labels.contains_key(&u64::from_le(bytemuck::pod_read_unaligned(value)))
                        }
                        None if field.name == Split::CHOICE => value == [1],
                        None => value.iter().any(|&byte| byte != 0),
                    },
                ))
            })?;
        }
    }
    Ok(())
}
