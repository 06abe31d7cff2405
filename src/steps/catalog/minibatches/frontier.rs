//! The `frontier` sampler: each worker draws its batches from an index that all have written.

use super::{BYTES_PER_ITEM, HopArrays, Member, Minibatches};
use crate::error::IoContext;
use crate::memory::Spool;
use crate::sampling::{Batch, Draw, Index, IndexOptions, NeighborSampler, Seeds};
use crate::steps::workspace::Workspace;
use crate::steps::{Sharded, Worker, sampling_index};
use crate::{Error, Result};

/// The nodes of our batches, which start as these `seeds`, and each hop's block.
pub fn sample(
    worker: &mut Worker,
    graph: &Sharded,
    space: &mut Workspace,
    step: &Minibatches,
    seeds: Spool<Member>,
) -> Result<(Spool<Member>, Vec<HopArrays>)> {
    let (direction, weights) = (step.direction, step.weights.clone());
    let options = IndexOptions { direction, weights, merges_types: true, ..Default::default() };
    let folder = space.next_folder();
    sampling_index::write(worker, graph, &options, &folder).map_err(in_step)?;
    worker.settle(&folder)?;
    worker.files().forget(&folder);

    // Half of each worker's share is for the index, and half for a batch.
    let half = worker.runtime.budget.work_bytes / 2;
    let room = (half * worker.runtime.local_workers()) as u64;
    let open = || Index::open(&folder, graph.manifest, &options, room).map(NeighborSampler::new);
    let sampler = worker.shared_in_process(|| open().map(Into::into))?;
    let most_edges = Some((half / BYTES_PER_ITEM / 2).min(i32::MAX as usize));
    let draw = Draw { most_edges, ..Draw::new(step.fanouts.clone()) };

    let mut members = worker.runtime.writer();
    let mut hops = Vec::from_iter(step.fanouts.iter().map(|_| HopArrays::new(&worker.runtime)));
    let mut seeds = worker.runtime.rows(seeds);
    while let Some(&[batch, _]) = seeds.peek()? {
        graph.cancel.check()?;
        let mut numbers = Vec::new();
        while let Some(&[_, node]) = seeds.next_if(|own| own == batch)? {
            numbers.push(node);
            if Some(numbers.len()) > most_edges {
                let help = "lower `batch-size`, or pass a larger `--memory`";
                return Err(Error::in_step("a batch has more seeds than the memory holds", help));
            }
        }
        let asked = Batch::new([Seeds::new(0, numbers)], step.seed, 0, batch);
        let sample = sampler.sample(&asked, &draw).map_err(in_step)?;
        let (nodes, edges) = (&sample.nodes[0], &sample.edges[0]);
        nodes.numbers.iter().try_for_each(|&node| members.push([batch, node]))?;

        // A block has the edges of all its targets, so also those of the hops before.
        let mut num_dst = nodes.counts[0];
        let mut len = 0;
        for ((hop, new_nodes), new_edges) in
            hops.iter_mut().zip(&nodes.counts[1..]).zip(&edges.counts)
        {
            len += new_edges;
            for (places, column) in [(&edges.neighbors, &mut hop.src), (&edges.nodes, &mut hop.dst)]
            {
                column.extend(&Vec::from_iter(places[..len].iter().map(|&place| place as i32)))?;
            }
            hop.edges.extend(&edges.numbers[..len])?;
            hop.num_edges.push(len as u64)?;
            hop.num_dst.push(num_dst as u64)?;
            num_dst += new_nodes;
            hop.num_src.push(num_dst as u64)?;
        }
    }
    drop(sampler);
    worker.runtime.barrier()?;
    worker.on_first_worker(|| crate::storage::remove_folder(&folder).cannot("remove", &folder))?;
    Ok((members.finish()?, hops))
}

fn in_step(error: Error) -> Error {
    match error {
        Error::Invalid { problem, help } => Error::in_step(problem, &help),
        other => other,
    }
}
