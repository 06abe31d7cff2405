//! Each node's degree: for the step that lists them, and for those that scale by them.

use super::tiles::deal_to_tiles;
use super::{Sharded, Worker};
use crate::Result;
use crate::graph::Direction;
use crate::memory::Spool;
use crate::runtime::Rows;
use crate::sparse::{BinaryOp, Coo, Reduce, Reducer, Tensor};

/// A node, and the bits of its degree as an `f64`.
pub type Degree = [u64; 2];

/// The [`degrees`] of our nodes both ways, by all their edges.
pub fn in_and_out<'a>(worker: &mut Worker<'a>, graph: &Sharded) -> Result<[Rows<'a, Degree>; 2]> {
    let every_type = graph.choose(&[])?;
    let into = degrees(worker, graph, Direction::In, &every_type, None)?;
    let out = degrees(worker, graph, Direction::Out, &every_type, None)?;
    Ok([into, out].map(|degrees| worker.runtime.rows(degrees)))
}

/// For each of our nodes: the number of its edges of the `followed` types, or the sum of their
/// `weights` in stored order.
pub fn degrees(
    worker: &mut Worker,
    graph: &Sharded,
    direction: Direction,
    followed: &[bool],
    weights: Option<&str>,
) -> Result<Spool<Degree>> {
    if let Some(rows) = graph.plain_rows(direction, followed).filter(|_| weights.is_none()) {
        let mut degrees = worker.runtime.writer();
        rows.for_each_length(|node, length| degrees.push([node, (length as f64).to_bits()]))?;
        return degrees.finish();
    }
    let mut weights = weights.map(|name| graph.edge_values(worker, name)).transpose()?;
    let terms = worker.runtime.route(|outbox| {
        let mut send = |(node, term): (u64, f64)| outbox.post(&graph.nodes, [node, term.to_bits()]);
        // Counts are exact, so those of consecutive edges can be added here. Weights are not.
        let mut run = None;
        graph.for_each_edge(|number, edge| {
            let [node, _] = direction.orient([edge.src, edge.dst]);
            match (&mut weights, &mut run) {
                _ if !followed[edge.edge_type] => {}
                (Some(weights), _) => send((node, weights.real(number, &edge)?))?,
                (None, Some((same, count))) if *same == node => *count += 1.0,
                (None, _) => run.replace((node, 1.0)).map_or(Ok(()), &mut send)?,
            }
            Ok(())
        })?;
        run.map_or(Ok(()), send)
    })?;

    let device = worker.operators();
    let mut degrees = worker.runtime.writer();
    let mut batch = Vec::<[u64; 2]>::new();
    for (nodes, terms) in
        deal_to_tiles(worker, &graph.nodes.ours, size_of::<f64>(), terms.cast(), 2, 0)?
    {
        let len = (nodes.end - nodes.start) as usize;
        let mut sums = Reducer::new(Reduce::Sum, len, &device)?;
        let mut terms = terms.cast().reader();
        while terms.read(worker.batch(), &mut batch)? {
            graph.cancel.check()?;

            let targets = Vec::from_iter(batch.iter().map(|[node, _]| (node - nodes.start) as i32));
            let values = Tensor::new(
                [batch.len()],
                Vec::from_iter(batch.iter().map(|&[_, term]| f64::from_bits(term))),
            )?;
            let entries = Coo::new([1, len], vec![0; batch.len()], targets)?.to_device(&device)?;
            sums.add(&entries, BinaryOp::CopyRhs(&values))?;
        }
        nodes
            .zip(sums.finish()?)
            .try_for_each(|(node, sum)| degrees.push([node, sum.to_bits()]))?;
    }
    degrees.finish()
}
