//! Writes the index that a [sampler](crate::sampling) maps.
//!
//! Each edge becomes a row: a key of its node and its type, and then its value in each array. Sorts
//! are stable, so rows are first put in order of their times or neighbours, and then of their keys.

use std::path::Path;

use super::feature::EdgeValues;
use super::{Sharded, Worker};
use crate::graph::{Domain, Dtype};
use crate::memory::{Spool, SpoolWriter, Wide};
use crate::runtime::Rows;
use crate::sampling::{IndexOptions, Layout};
use crate::store::Edge;
use crate::{Error, Result};

/// Where each value is in a row.
struct Columns {
    time: usize,
    weight: usize,
    rows: usize,
    width: usize,
}

/// Writes it in `folder`, where it is yet to be settled.
pub fn write(
    worker: &mut Worker,
    graph: &Sharded,
    options: &IndexOptions,
    folder: &Path,
) -> Result<()> {
    let layout = Layout::new(graph.manifest, options);
    let time = if layout.is_narrow { 2 } else { 3 };
    let weight = time + usize::from(options.time.is_some());
    let rows = weight + usize::from(options.weights.is_some());
    let columns = Columns { time, weight, rows, width: rows + layout.type_sets.len() };
    let sorted = Indexing { graph, options, layout: &layout, columns: &columns }.sort(worker)?;
    store(worker, graph, &layout, &columns, sorted, folder)
}

struct Indexing<'s> {
    graph: &'s Sharded<'s>,
    options: &'s IndexOptions,
    layout: &'s Layout,
    columns: &'s Columns,
}

impl Indexing<'_> {
    /// The rows of our nodes, in order.
    fn sort<'a>(&self, worker: &mut Worker<'a>) -> Result<Rows<'a, Wide>> {
        let Indexing { graph, options, .. } = *self;
        let width = self.columns.width;
        let mut edges = self.reader(worker)?;
        let has_order = graph.order == options.direction || graph.graph.is_in_number_order();
        if options.time.is_none() && has_order {
            let degree = graph.manifest.num_edges / graph.manifest.num_nodes.max(1) + 1;
            let pieces = worker.runtime.route_in_pieces(
                &graph.nodes,
                (degree, width),
                |outbox, lanes| {
                    edges.for_each(|[node, _], row| outbox.push_row(lanes.of(node), &row[1..]))
                },
            )?;
            return Ok(worker.runtime.sort_pieces(pieces, width));
        }

        let node_times =
            options.time.as_ref().map_or(Vec::new(), |it| graph.features(it, Domain::Node));
        let is_by_time = options.time.is_some() && node_times.is_empty();
        let mut rows = worker.runtime.route(|outbox| {
            edges.for_each(|[node, neighbor], row| {
                row[0] = if is_by_time { in_order(row[1 + self.columns.time]) } else { neighbor };
                outbox.push_row(
                    graph.nodes.owner(if node_times.is_empty() { node } else { neighbor }),
                    row,
                )
            })
        })?;
        if !node_times.is_empty() {
            let own = edges.times.map_or(Vec::new(), |it| it.dtypes);
            let times = graph.word_rows(&worker.runtime, &node_times, |_, word| word)?;
            let by_neighbor = worker.runtime.sort_wide(rows, 1 + width);
            let types = self.layout.num_types as u64;
            let mut timed = vec![0; 1 + width];
            rows = worker.runtime.join(
                by_neighbor,
                times,
                |row: &Wide, found: Option<&Wide>, outbox| {
                    timed.copy_from_slice(row);
                    let time = &mut timed[1 + self.columns.time];
                    if own[(row[1] % types) as usize].is_none() {
                        *time = found.map_or(*time, |found| found[1]);
                    }
                    timed[0] = in_order(*time);
                    outbox.push_row(graph.nodes.owner(row[1] / types), &timed)
                },
            )?;
        }
        let mut ordered = worker.runtime.sort_wide(rows, 1 + width);
        let mut rows = worker.runtime.writer();
        while let Some(row) = ordered.next()? {
            rows.push_row(&row[1..])?;
        }
        Ok(worker.runtime.sort_wide(rows.finish()?, width))
    }

    fn reader<'a>(&self, worker: &mut Worker<'a>) -> Result<EdgeReader<'_, 'a>> {
        let Indexing { graph, options, layout, .. } = *self;
        let mut ours = vec![0; layout.num_types];
        for (_, part, positions) in graph.stretches().filter(|_| layout.num_types > 1) {
            let [before, after] =
                [positions.start, positions.end].map(|at| graph.graph.count_types(part, at));
            ours.iter_mut().zip(before?.iter().zip(after?)).for_each(|(sum, (a, b))| *sum += b - a);
        }
        let all = worker.runtime.gather(&ours)?;
        let numbers = Vec::from_iter((0..layout.num_types).map(|at| match layout.num_types {
            1 => graph.edges.ours.start,
            _ => all[..worker.runtime.index].iter().map(|counts| counts[at]).sum(),
        }));
        let open = |name: &Option<String>, are_weights: bool| {
            let Some(name) = name else { return Ok(None) };
            let features = graph.features(name, Domain::Edge);
            let dtype =
                |at| features.iter().find(|it| it.covers(Domain::Edge, at)).map(|it| it.dtype);
            let values = graph.edge_values(worker, name)?;
            let stored = (are_weights && features.is_empty()).then_some(values.dtype);
            let dtypes =
                Vec::from_iter(graph.manifest.types(Domain::Edge).map(|at| dtype(at).or(stored)));
            Ok::<_, Error>(Some(Source { values, dtypes }))
        };
        Ok(EdgeReader {
            indexing: self,
            rows: layout
                .type_sets
                .iter()
                .map(|set| set.iter().map(|&at| numbers[at]).sum())
                .collect(),
            numbers,
            times: open(&options.time, false)?,
            weights: open(&options.weights, true)?,
            mask: open(&options.mask, false)?,
        })
    }
}

/// The bits of a time, as a key.
fn in_order(time: u64) -> u64 {
    time ^ 1 << 63
}

/// One number of the edges of some types.
struct Source<'a> {
    values: EdgeValues<'a>,
    /// For each type that has it.
    dtypes: Vec<Option<Dtype>>,
}

impl Source<'_> {
    fn get(&mut self, number: u64, edge: &Edge) -> Result<Option<(u64, Dtype)>> {
        let read = |dtype| self.values.word(number, edge).map(|word| (word, dtype));
        self.dtypes[edge.edge_type].map(read).transpose()
    }
}

/// Makes the rows of this worker's share of the edges.
struct EdgeReader<'s, 'a> {
    indexing: &'s Indexing<'s>,
    /// How many edges have come so far: of each type, and of each set of types.
    numbers: Vec<u64>,
    rows: Vec<u64>,
    times: Option<Source<'a>>,
    weights: Option<Source<'a>>,
    mask: Option<Source<'a>>,
}

impl EdgeReader<'_, '_> {
    /// Visits the node and the neighbour of each edge that can be drawn, and its row after a free word.
    fn for_each(
        &mut self,
        mut visit: impl FnMut([u64; 2], &mut [u64]) -> Result<()>,
    ) -> Result<()> {
        let Indexing { graph, options, layout, columns } = *self.indexing;
        let mut whole = vec![0; 1 + columns.width];
        graph.for_each_edge(|stored, edge| {
            let row = &mut whole[1..];
            let ends @ [node, neighbor] = options.direction.orient([edge.src, edge.dst]);
            let edge_type = if layout.num_types > 1 { edge.edge_type } else { 0 };
            let number = self.numbers[edge_type];
            self.numbers[edge_type] += 1;
            row[0] = node * layout.num_types as u64 + edge_type as u64;
            match layout.is_narrow {
                true => row[1] = neighbor | number << 32,
                false => row[1..3].copy_from_slice(&[neighbor, number]),
            }
            for ((set, count), out) in
                layout.type_sets.iter().zip(&mut self.rows).zip(&mut row[columns.rows..])
            {
                *out = *count;
                *count += u64::from(set.binary_search(&edge_type).is_ok());
            }
            if let Some(mask) = &mut self.mask
                && mask.get(stored, &edge)?.is_some_and(|(word, _)| word == 0)
            {
                return Ok(());
            }
            if let Some(times) = &mut self.times {
                row[columns.time] =
                    times.get(stored, &edge)?.map_or(i64::MIN.cast_unsigned(), |it| it.0);
            }
            if let Some(weights) = &mut self.weights {
                match weights.get(stored, &edge)?.map_or(1.0, |(word, dtype)| dtype.real_of(word)) {
                    0.0 => return Ok(()),
                    weight @ 0.0..1e290 => row[columns.weight] = weight.to_bits(),
                    weight => {
                        let problem =
                            format!("an edge weighs {weight:?}, and cannot be drawn by that");
                        return Err(Error::invalid(problem, "weights must be from 0 to 1e290"));
                    }
                }
            }
            visit(ends, &mut whole)
        })
    }
}

fn store(
    worker: &mut Worker,
    graph: &Sharded,
    layout: &Layout,
    columns: &Columns,
    mut sorted: Rows<Wide>,
    folder: &Path,
) -> Result<()> {
    let [mut ends, mut entries, mut times, mut sums] =
        [(); 4].map(|()| worker.runtime.writer::<u64>());
    let mut types = worker.runtime.writer::<u16>();
    let mut rows = Vec::from_iter(layout.type_sets.iter().map(|_| worker.runtime.writer::<u64>()));
    let num_types = layout.num_types as u64;
    let mut count = 0;
    let mut sum = (u64::MAX, 0.0);
    for node in graph.nodes.ours.clone() {
        while let Some(row) = sorted.next_if(|key| key < (node + 1) * num_types)? {
            count += 1;
            row[1..columns.time].iter().try_for_each(|&word| entries.push(word))?;
            if num_types > 1 {
                types.push((row[0] - node * num_types) as u16)?;
            }
            if columns.weight > columns.time {
                times.push(row[columns.time])?;
            }
            if columns.rows > columns.weight {
                let before = if sum.0 == row[0] { sum.1 } else { 0.0 };
                sum = (row[0], before + f64::from_bits(row[columns.weight]));
                sums.push(sum.1.to_bits())?;
            }
            rows.iter_mut().zip(&row[columns.rows..]).try_for_each(|(out, &row)| out.push(row))?;
        }
        ends.push(count)?;
    }
    drop(sorted);

    let mut write =
        |is_there: bool, name: &str, dtype, values: &mut SpoolWriter<u64>| match is_there {
            true => worker.write_array(folder.join(name), dtype, values.finish()?),
            false => Ok(()),
        };
    write(true, Layout::ENTRIES, Dtype::I64, &mut entries)?;
    write(columns.weight > columns.time, Layout::TIMES, Dtype::I64, &mut times)?;
    write(columns.rows > columns.weight, Layout::SUMS, Dtype::F64, &mut sums)?;
    for (set, rows) in rows.iter_mut().enumerate() {
        write(true, &Layout::rows_file(set), Dtype::I64, rows)?;
    }
    if num_types > 1 {
        worker.write_array(folder.join(Layout::TYPES), Dtype::I16, types.finish()?)?;
    }
    write_offsets(worker, &folder.join(Layout::OFFSETS), ends.finish()?, count)
}

/// Writes where each of every worker's runs starts, and where the last ends. Ours have these `ends`,
/// the last of which is their `total`.
pub(super) fn write_offsets(
    worker: &mut Worker,
    path: &Path,
    ends: Spool<u64>,
    total: u64,
) -> Result<()> {
    let before = worker.runtime.enumerate(total)?.ours.start;
    let mut offsets = worker.runtime.writer();
    if worker.runtime.index == 0 {
        offsets.push(0)?;
    }
    ends.for_each(|end| offsets.push(before + end))?;
    worker.write_array(path.into(), Dtype::I64, offsets.finish()?)
}
