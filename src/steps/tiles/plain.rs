//! The fast paths of tiles: for edges without values that are stored by neighbour, and for one number
//! on a CPU. They give what the general ones do, to the bit.

use super::{NEW_NEIGHBOR, Tile, Tiling, Wave, tile_len};
use crate::Result;
use crate::memory::{Spool, SpoolWriter};
use crate::ops::prefetch;
use crate::steps::feature::Real;
use crate::steps::{Sharded, Worker};

/// Each wave takes a pass over all rows.
const MAX_WAVES: usize = 4;
/// How many neighbours' values are in memory at a time.
const CHUNK: usize = 8 << 10;

/// A stored row is in order of its tiles, so its owner can send each a stretch that is ready for use.
pub fn waves(worker: &mut Worker, graph: &Sharded, layout: &Tiling) -> Result<Option<Vec<Wave>>> {
    let rows = graph.plain_rows(layout.direction.opposite(), layout.followed);
    let Some(rows) = rows.filter(|_| layout.self_loop.is_none()) else { return Ok(None) };
    let own = (tile_len(worker, layout.row_bytes) as u64, worker.runtime.budget.open_pages);
    let runtime = &mut worker.runtime;
    let (len, lanes) = runtime.fold(own, |a, b| (a.0.min(b.0), a.1.min(b.1)))?;
    let workers = runtime.count;
    let count = graph.nodes.total().div_ceil(workers as u64).div_ceil(len).max(1) as usize;
    if count > MAX_WAVES || count * (workers + 1) > lanes {
        return Ok(None);
    }
    // Where each worker's tiles start, and where the last ends.
    let start = |lane: usize| {
        let share = graph.nodes.of(lane / count);
        share.end.min(share.start + (lane % count) as u64 * len)
    };
    let starts = Vec::from_iter(
        (0..workers * count).map(start).chain([graph.nodes.total()]).map(|it| it as u32),
    );

    let routes = Vec::from_iter((0..workers * count).map(|lane| lane / count));
    let mut wanted = Vec::from_iter((0..count).map(|_| runtime.writer()));
    let mut sent = vec![0; routes.len()];
    let mut last = vec![None; routes.len()];
    let mut places = Vec::new();
    let mut arrived = runtime.route_lanes(&routes, |outbox| {
        rows.for_each(|neighbor, mut nodes| {
            while let Some(&next) = nodes.first() {
                let lane = starts.partition_point(|&start| start <= next) - 1;
                let (first, size) = (starts[lane], starts[lane + 1] - starts[lane]);
                let own = nodes.iter().take_while(|&&node| node.wrapping_sub(first) < size).count();
                places.clear();
                places.extend(nodes[..own].iter().map(|node| node - first));
                nodes = &nodes[own..];
                if last[lane].replace(neighbor) != Some(neighbor) {
                    places[0] |= NEW_NEIGHBOR;
                    sent[lane] += 1;
                    wanted[lane % count].push([neighbor.into(), routes[lane] as u64, 0])?;
                }
                outbox.extend(lane, &places)?;
            }
            Ok(())
        })
    })?;
    let neighbors = runtime.add_up(&sent)?;
    let wave = |(lane, mut wanted): (usize, SpoolWriter<[u64; 3]>)| {
        let mut places = Spool::default();
        (0..workers)
            .filter_map(|from| arrived.remove(&(lane, from)))
            .for_each(|it| places.append(it));
        let nodes = starts[lane].into()..starts[lane + 1].into();
        let tile = Tile { nodes, places, values: Spool::default(), neighbors: neighbors[lane] };
        Ok(Wave { tiles: vec![tile], wanted: wanted.finish()? })
    };
    (runtime.index * count..).zip(wanted).map(wave).collect::<Result<_>>().map(Some)
}

impl Tile {
    /// For each of its nodes, the sum of the one value of each neighbour that has `arrived`.
    pub(super) fn add_up<T: Real>(&self, worker: &Worker, arrived: Spool<u8>) -> Result<Vec<T>> {
        let mut sums = vec![T::from(0.0); self.len()];
        let mut arrived = arrived.reader();
        // The first is the last neighbour of the stretch before, whose edges may go on.
        let mut values = vec![T::from(0.0)];
        self.places.clone().for_each_page(|places| {
            worker.runtime.cancel.check()?;
            places.chunks(CHUNK).try_for_each(|places| {
                values.drain(..values.len() - 1);
                let count: u32 = places.iter().map(|place| place / NEW_NEIGHBOR).sum();
                arrived.append_as(count as usize, &mut values)?;
                scatter(places, &values, &mut sums);
                Ok(())
            })
        })?;
        // Processors differ in the NaN that they make.
        sums.iter_mut()
            .filter(|sum| T::partial_cmp(sum, sum).is_none())
            .for_each(|sum| *sum = T::nearest(f64::NAN));
        Ok(sums)
    }
}

#[inline(never)]
fn scatter<T: Real>(places: &[u32], values: &[T], sums: &mut [T]) {
    const AHEAD: usize = 48;
    let mut neighbor = 0;
    for (at, &place) in places.iter().enumerate() {
        let later = places[(at + AHEAD).min(places.len() - 1)] & !NEW_NEIGHBOR;
        prefetch(sums.as_ptr().wrapping_add(later as usize).cast());
        neighbor += (place / NEW_NEIGHBOR) as usize;
        let sum = &mut sums[(place & !NEW_NEIGHBOR) as usize];
        *sum = *sum + values[neighbor];
    }
}
