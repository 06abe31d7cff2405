//! The read stage: each worker reads a consecutive share of the input and interns its ids.
//!
//! A share that starts inside a text file guesses where its first row begins. Afterwards the
//! workers compare each start with the end before it, and one that guessed wrong reads again. A
//! bad row counts only once every share before it has been read without one, so the row that is
//! reported is the input's first.

use std::path::{Path, PathBuf};
use std::time::Instant;

use serde::{Deserialize, Serialize};

use super::edge_types::EdgeTypes;
use super::intern::Interner;
use super::pair_hashes::PairHashes;
use super::run::Run;
use crate::formats::{Position, Reading, Rejected, Relations, Share, Tally, Totals};
use crate::graph::Batch;
use crate::memory::{Pages, Spool, SpoolWriter};
use crate::plan::Plan;
use crate::runtime::{Gathering, Runtime, Shares};
use crate::worker::{Meter, Stage, State, Worker};
use crate::{Error, Result};

/// A worker's share of the input, interned.
#[derive(Default, Serialize, Deserialize)]
pub struct Shard {
    pub runs: Vec<Run>,
    pub input: InputFacts,
}

/// What was found in the input besides edges.
#[derive(Default, Serialize, Deserialize)]
pub struct InputFacts {
    /// Of the whole input.
    pub totals: Totals,
    pub edge_types: EdgeTypes,
    /// Where this worker's share starts.
    pub start: Position,
    /// For each table: which of its rows each worker read.
    pub rows: Vec<Shares>,
    /// For each table of nodes, once they are numbered: the node of each row that was read here.
    pub listed: Vec<JoinedRows>,
    /// This worker's lines of the list of rejected rows.
    #[serde(skip)]
    pub rejected: Spool<u8>,
    /// For edges that are drawn into masks by their ends: each one's row among this worker's, and a
    /// hash of those.
    #[serde(skip)]
    pub pairs: Spool<[u64; 2]>,
}

/// The nodes that a worker's rows of one table name.
#[derive(Default, Serialize, Deserialize)]
pub struct JoinedRows {
    /// A number for each row, or [`NO_NODE`](super::nodes::NO_NODE).
    #[serde(skip)]
    pub numbers: Spool<u64>,
    /// How many ids of the whole table are in no edge.
    pub unmatched: u64,
}

impl InputFacts {
    /// How many rows of edges the workers before this one read.
    pub fn first_edge_row(&self, plan: &Plan) -> u64 {
        self.rows[..plan.schema.edge_tables.len()].iter().map(|rows| rows.ours.start).sum()
    }

    pub fn spools(&mut self) -> impl Iterator<Item = &mut Pages> {
        self.listed
            .iter_mut()
            .map(|listed| &mut listed.numbers.pages)
            .chain([&mut self.rejected.pages, &mut self.pairs.pages])
    }
}

impl State for Shard {
    fn spools(&mut self) -> Vec<&mut Pages> {
        let runs = self.runs.iter_mut().flat_map(|run| {
            [
                &mut run.ids.pages,
                &mut run.edges.pages,
                &mut run.weights.pages,
                &mut run.rows.pages,
                &mut run.relations.pages,
                &mut run.numbers.pages,
            ]
        });
        runs.chain(self.input.spools()).collect()
    }
}

/// What a worker tells the others of its share.
#[derive(Clone, Serialize, Deserialize)]
struct ShareReport {
    start: Position,
    end: End,
    /// Of each table.
    rows: Vec<u64>,
    tally: Tally,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum End {
    At(Position),
    BadRow,
    /// It stopped because an earlier share seemed to have a bad row.
    Stopped,
}

/// One reading of a share.
struct ShareRead {
    relations: Relations,
    report: ShareReport,
    shard: Shard,
    error: Option<Error>,
    start_is_certain: bool,
}

/// What a reader delivers at a time stays in the cache until it has been interned.
const BATCH_ROWS: usize = 16 << 10;

pub fn read(worker: &mut Worker) -> Result<(Shard, u64)> {
    read_with(worker, false)
}

/// If edges may stay `on_card`, a run may have them there and not in its spool.
pub fn read_with(worker: &mut Worker, on_card: bool) -> Result<(Shard, u64)> {
    let index = worker.runtime.index;
    let context = worker.context;
    let mut kept = None;
    let mut start = None;
    loop {
        let mut gathering = Gathering::default();
        let mut attempt = match kept.take() {
            Some(attempt) => attempt,
            None => read_share(worker, start, on_card, &mut gathering)?,
        };
        // A cluster is not kept waiting for an earlier bad row that there may not be.
        let finished = Instant::now();
        let overdue = || {
            attempt.start_is_certain
                && context.processes > 1
                && finished.elapsed() > context.peer_timeout
        };
        let give_up = || attempt.error.take_if(|_| overdue()).map_or(Ok(()), Err);
        let reports = gathering.finish(&mut worker.runtime, &attempt.report, give_up)?;

        let true_start = |share: usize| match reports[..share].last() {
            Some(&ShareReport { end: End::At(end), .. }) => Some(end),
            _ => None,
        };
        let misread = |share: usize| {
            reports[share].end == End::Stopped
                || true_start(share).is_some_and(|start| start != reports[share].start)
        };
        match (0..reports.len()).find(|&share| misread(share) || reports[share].end == End::BadRow)
        {
            None => return conclude(worker, attempt.shard, attempt.relations, &reports),
            Some(share) if misread(share) => {
                (kept, start) = ((!misread(index)).then_some(attempt), true_start(index))
            }
            Some(share) => match attempt.error {
                Some(error) if share == index => return Err(error),
                _ => loop {
                    worker.runtime.wait()?;
                },
            },
        }
    }
}

fn conclude(
    worker: &mut Worker,
    mut shard: Shard,
    relations: Relations,
    reports: &[ShareReport],
) -> Result<(Shard, u64)> {
    let index = worker.runtime.index;
    let tallies: Vec<_> = reports.iter().map(|report| report.tally.clone()).collect();
    shard.input.totals = worker.plan.sources.conclude(&tallies)?;
    shard.input.edge_types = EdgeTypes::gather(worker, relations)?;
    shard.input.start = reports[index].start;
    let tables = 0..worker.plan.schema.num_tables();
    let shares = |table: usize| worker.runtime.shares(reports.iter().map(|it| it.rows[table]));
    shard.input.rows = tables.map(shares).collect();
    if index == 0 {
        shard
            .input
            .totals
            .warnings
            .iter()
            .for_each(|warning| worker.context.progress.warn(warning));
    }
    Ok((shard, reports[index].rows.iter().sum()))
}

fn read_share(
    worker: &mut Worker,
    start: Option<Position>,
    on_card: bool,
    gathering: &mut Gathering<ShareReport>,
) -> Result<ShareRead> {
    let sources = &worker.plan.sources;
    let count = worker.runtime.count;
    let room = &worker.context.room;
    let batch_rows = worker.batch_edges().min(BATCH_ROWS);
    let share = Share { index: worker.runtime.index, count, start, batch_rows, room };
    let meter = worker.meter(Stage::Read);
    let expected_rows = sources.estimated_rows() / count as u64;

    let mut interner = Interner::new(worker.plan, &*worker.device, &worker.runtime, expected_rows);
    if on_card {
        interner.keep_edges_on_card();
    }
    let mut sink = Intern {
        interner,
        rejected: worker.runtime.writer(),
        pairs: PairHashes::new(worker.plan, &worker.runtime),
        files: None,
        sources,
        runtime: worker.runtime.reborrow(),
        gathering,
        stopped: false,
        meter,
        bytes_read: 0,
        share_bytes: sources.total_bytes() / count as u64,
    };
    let mut outcome = sources.read(share, &mut sink);
    let (end, error) = match outcome.end {
        Ok(end) => (End::At(end), None),
        Err(_) if sink.stopped => (End::Stopped, None),
        Err(error @ Error::Input(_)) => (End::BadRow, Some(error)),
        Err(error) => return Err(error),
    };
    let (runs, rows) = sink.interner.finish()?;
    let shard = Shard {
        runs,
        input: InputFacts {
            rejected: sink.rejected.finish()?,
            pairs: sink.pairs.finish()?,
            ..InputFacts::default()
        },
    };
    let relations = std::mem::take(&mut outcome.tally.relations);
    let report = ShareReport { start: outcome.start, end, rows, tally: outcome.tally };
    Ok(ShareRead { relations, report, shard, error, start_is_certain: outcome.start_is_certain })
}

/// Takes what the reader finds, and stops it if an earlier share has failed.
struct Intern<'a> {
    interner: Interner<'a>,
    rejected: SpoolWriter<u8>,
    pairs: PairHashes,
    sources: &'a crate::formats::Sources,
    /// The inputs' names, once a row has been rejected.
    files: Option<Vec<String>>,
    runtime: Runtime<'a>,
    gathering: &'a mut Gathering<ShareReport>,
    stopped: bool,
    meter: Meter<'a>,
    bytes_read: u64,
    share_bytes: u64,
}

impl Reading for Intern<'_> {
    fn deliver(&mut self, batch: &mut Batch, bytes: u64) -> Result<()> {
        self.runtime.step()?;
        let earlier = ..self.runtime.index;
        self.stopped = self
            .gathering
            .arrived(&mut self.runtime)
            .range(earlier)
            .any(|(_, report)| report.end == End::BadRow);
        if self.stopped {
            return Err(Error::Interrupted);
        }
        self.bytes_read += bytes;
        self.meter.show(self.bytes_read, self.share_bytes);
        self.pairs.push(batch)?;
        self.interner.push(batch)
    }

    fn takes_codes(&self) -> bool {
        self.interner.takes_codes() && !self.pairs.is_wanted()
    }

    fn reject(&mut self, Rejected { file, line, cause }: Rejected) -> Result<()> {
        #[derive(Serialize)]
        struct Line<'a> {
            file: &'a str,
            line: u64,
            cause: String,
        }
        let file = &self.files.get_or_insert_with(|| short_names(&self.sources.files()))[file];
        let mut json =
            serde_json::to_vec(&Line { file, line, cause }).expect("a line is plain data");
        json.push(b'\n');
        self.rejected.extend(&json)
    }
}

/// The paths without the folder that they share, which would tie the output to this machine.
fn short_names(files: &[PathBuf]) -> Vec<String> {
    let folders = files.first().into_iter().flat_map(|first| first.ancestors().skip(1));
    let shared = folders
        .into_iter()
        .find(|folder| files.iter().all(|file| file.starts_with(folder)))
        .unwrap_or(Path::new(""));
    files
        .iter()
        .map(|file| file.strip_prefix(shared).unwrap_or(file).display().to_string())
        .collect()
}
