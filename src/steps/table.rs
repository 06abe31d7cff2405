//! Writes a step's result as a folder of Parquet files, with nodes by their original ids.
//!
//! A file has a fixed number of rows, and one worker writes it. Each cell travels there by itself:
//! a node's goes by way of the worker that holds its id.

use super::{Sharded, Worker, Workspace};
use crate::Result;
use crate::memory::{Record, SpoolWriter};
use crate::runtime::Runtime;
use crate::store::{ColumnType, TableWriter, type_columns};

const FILE_ROWS: u64 = 1 << 20;

/// A worker's consecutive rows, which it adds a cell at a time.
pub struct ResultTable<'s> {
    graph: &'s Sharded<'s>,
    columns: Vec<(&'static str, ColumnType)>,
    file_rows: u64,
    is_spread: bool,
    cells: u64,
    /// How many of those are no node.
    plain_cells: u64,
    /// Records of a value and its cell; and pairs of a node and its cell.
    values: SpoolWriter<Record<u64>>,
    nodes: SpoolWriter<[u64; 2]>,
}

impl<'s> ResultTable<'s> {
    pub fn new(runtime: &Runtime, graph: &'s Sharded) -> ResultTable<'s> {
        let values = runtime.writer();
        let nodes = runtime.writer();
        ResultTable {
            graph,
            columns: Vec::new(),
            file_rows: FILE_ROWS,
            is_spread: false,
            cells: 0,
            plain_cells: 0,
            values,
            nodes,
        }
    }

    /// For a table of all nodes, of which there are so many `rows`: smaller files, so that more workers
    /// write it, and no dictionaries.
    pub fn spread(self, rows: u64) -> Self {
        ResultTable {
            file_rows: (rows / 16).clamp(FILE_ROWS / 8, FILE_ROWS),
            is_spread: true,
            ..self
        }
    }

    /// Adds a column, if it has a type.
    pub fn column(mut self, name: &'static str, of: Option<impl Into<ColumnType>>) -> Self {
        self.columns.extend(of.map(|of| (name, of.into())));
        self
    }

    pub fn integers(self, name: &'static str) -> Self {
        self.column(name, Some(ColumnType::Int64))
    }

    /// Adds the column for [`ResultTable::edge_id`].
    pub fn edge_ids(self) -> Self {
        let is_stored = self.graph.manifest.options.edge_ids;
        self.column("edge_id", is_stored.then_some(ColumnType::Int64))
    }

    /// Adds the columns for [`ResultTable::edge`].
    pub fn edges(mut self) -> Self {
        let manifest = self.graph.manifest;
        self = self.column("src", Some(manifest.id_type)).column("dst", Some(manifest.id_type));
        self = self.integers("edge").edge_ids().column("weight", manifest.weight_type);
        self.columns
            .extend(type_columns(manifest).iter().map(|&(name, _)| (name, ColumnType::Text)));
        self
    }

    /// Adds a cell: an id's stored form, or a text.
    #[inline]
    pub fn bytes(&mut self, value: &[u8]) -> Result<()> {
        self.cells += 1;
        self.plain_cells += 1;
        self.values.push_record(value, self.cells - 1)
    }

    #[inline]
    pub fn word(&mut self, word: u64) -> Result<()> {
        self.bytes(&word.to_le_bytes())
    }

    pub fn node(&mut self, number: u64) -> Result<()> {
        self.cells += 1;
        self.nodes.push([number, self.cells - 1])
    }

    /// Adds a cell, if the graph stores edge ids.
    pub fn edge_id(&mut self, id: u64) -> Result<()> {
        if self.graph.manifest.options.edge_ids { self.word(id) } else { Ok(()) }
    }

    /// Adds the cells of an edge, as seen from its source.
    pub fn edge(&mut self, row: &super::adjacency::EdgeRow) -> Result<()> {
        let manifest = self.graph.manifest;
        self.node(row.node)?;
        self.node(row.neighbor)?;
        self.word(row.number)?;
        self.edge_id(row.value)?;
        manifest.weight_type.map_or(Ok(()), |_| self.word(row.weight))?;
        type_columns(manifest).iter().try_for_each(|(_, value)| {
            self.bytes(value(&manifest.edge_types[row.edge_type as usize]).as_bytes())
        })
    }

    /// Writes every worker's rows, in the order of the workers.
    pub fn write(mut self, worker: &mut Worker, space: &mut Workspace) -> Result<()> {
        let graph = self.graph;
        let workers = worker.runtime.count as u64;
        let cells = worker.runtime.enumerate(self.cells)?;
        let first = cells.ours.start;
        let total = cells.total();
        let file_cells = self.file_rows * self.columns.len() as u64;
        let has_nodes = worker.runtime.fold(self.cells > self.plain_cells, |a, b| a || b)?;
        if !has_nodes {
            let (mut file, mut left) = (first / file_cells, file_cells - first % file_cells);
            let mut writer = (file % workers) as usize;
            let in_order = worker.runtime.route(|outbox| {
                self.values.finish()?.for_each_record(|value, _| {
                    if left == 0 {
                        (file, left) = (file + 1, file_cells);
                        writer = (file % workers) as usize;
                    }
                    left -= 1;
                    outbox.push_record(writer, value, ())
                })
            })?;
            return self.store(worker, space, total, |push| {
                in_order.for_each_record(|value, ()| push(value))
            });
        }
        let nodes = worker.runtime.route(|outbox| {
            self.nodes
                .finish()?
                .for_each(|[node, cell]| outbox.post(&graph.nodes, [node, first + cell]))
        })?;
        let mut nodes = worker.runtime.sort(nodes);
        let mut key = Vec::new();
        let cells = worker.runtime.route(|outbox| {
            let mut send = |cell: u64, value: &[u8]| {
                key.clear();
                key.extend(cell.to_be_bytes().iter().chain(value));
                outbox.push_record((cell / file_cells % workers) as usize, &key, ())
            };
            self.values.finish()?.for_each_record(|value, cell| send(first + cell, value))?;
            graph.for_each_node(|number, _, id| {
                while let Some(&[_, cell]) = nodes.next_if(|node| node == number)? {
                    send(cell, id)?;
                }
                Ok(())
            })
        })?;
        drop(nodes);

        let sorted = worker.runtime.sort_records(cells)?;
        self.store(worker, space, total, |push| {
            sorted.for_each(|key, ()| push(&key[size_of::<u64>()..]))
        })
    }

    /// Writes this worker's files of a table of so many `cells`, which `feed` gives in order.
    fn store(
        &self,
        worker: &Worker,
        space: &mut Workspace,
        cells: u64,
        feed: impl FnOnce(&mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()>,
    ) -> Result<()> {
        let file_cells = self.file_rows * self.columns.len() as u64;
        let files = 0..cells.div_ceil(file_cells).max(1);
        let paths: Vec<_> =
            files.map(|file| space.result_file(&format!("rows-{file:05}.parquet"))).collect();
        let ours = paths.iter().skip(worker.runtime.index).step_by(worker.runtime.count);
        let create = if self.is_spread { TableWriter::create_plain } else { TableWriter::create };
        let mut ours = ours.map(|path| create(worker.files(), path, &self.columns));
        let mut open = ours.next().transpose()?;
        let mut left = file_cells;
        feed(&mut |value| {
            if left == 0 {
                std::mem::replace(&mut open, ours.next().transpose()?)
                    .map_or(Ok(()), TableWriter::finish_file)?;
                left = file_cells;
            }
            left -= 1;
            self.graph.cancel.check()?;
            open.as_mut().expect("each cell has a file").push(value)
        })?;
        open.map_or(Ok(()), TableWriter::finish_file)
    }
}
