//! Where batches come from: standard input, or the files of a folder in order of their names.

use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use crossbeam::channel::{Receiver, RecvTimeoutError, bounded};

use super::Follow;
use super::folder::Folder;
use crate::error::InputError;
use crate::formats::{Change, Feed, FeedColumns, Line, STDIN};
use crate::graph::MAX_ID_BYTES;
use crate::store::{Manifest, type_columns};
use crate::worker::Progress;
use crate::{Error, Result};

/// How long a silent source is waited for at a time.
pub const PAUSE: Duration = Duration::from_millis(50);

/// How many lines of standard input, or names of files, are held ahead of their turn.
pub const AHEAD: usize = 4096;

const STDIN_NAME: &str = "standard input";

/// What a change takes until it is folded, besides the copies of its ids: in its batch, in the
/// journal, in the views and in its event.
const CHANGE_BYTES: usize = 1000;
const ID_COPIES: usize = 5;

#[derive(Default)]
pub struct Batch {
    pub changes: Vec<Change>,
    /// What they take until they are folded.
    pub bytes: usize,
    /// Its name in the folder.
    pub file: Option<String>,
}

pub enum Arrival {
    Batch(Batch),
    /// The time that was given has come.
    Due,
    End,
}

pub enum Source {
    Stdin { lines: Receiver<Result<Line, InputError>>, most: usize, room: usize },
    Folder(Folder),
}

impl Batch {
    pub fn push(&mut self, change: Change) {
        self.bytes += bytes_of(&change);
        self.changes.push(change);
    }

    /// Puts the place of a change on the `error` that it causes.
    pub fn blame(&self, change: &Change, error: &Error, help: &str) -> Error {
        let name = self.file.as_deref().unwrap_or(STDIN_NAME);
        Error::invalid(format!("{name}:{}: {error}", change.line), help)
    }
}

pub fn bytes_of(change: &Change) -> usize {
    CHANGE_BYTES + ID_COPIES * change.ends.iter().map(|id| id.len()).sum::<usize>()
}

impl Source {
    /// A batch may take `room` bytes.
    pub fn open(follow: &Follow, manifest: &Manifest, room: usize) -> Result<Source> {
        let columns = columns_of(manifest);
        if follow.source == Path::new(STDIN) {
            // On a thread of its own, since a read from a silent pipe cannot be interrupted.
            let (sender, lines) = bounded(AHEAD.min(room / 4 / (2 * MAX_ID_BYTES)));
            let mut feed = Feed::new(std::io::stdin(), STDIN_NAME.into(), columns);
            std::thread::spawn(move || feed.try_for_each(|line| sender.send(line)).is_ok());
            return Ok(Source::Stdin { lines, most: follow.batch.get(), room });
        } else if crate::storage::is_file(&follow.source) {
            return Err(Error::invalid(
                format!("{} is a file, and not a folder", follow.source.display()),
                "name its folder, or pass `-` and give it as standard input",
            ));
        }
        Folder::open(follow, manifest, columns, room).map(Source::Folder)
    }

    /// Waits for a batch, but not beyond the time `due`. An `interrupt` is an end.
    pub fn next(
        &mut self,
        due: Option<Instant>,
        interrupt: &AtomicBool,
        progress: &dyn Progress,
    ) -> Result<Arrival> {
        loop {
            let arrival = match self {
                _ if interrupt.load(Relaxed) => Some(Arrival::End),
                _ if due.is_some_and(|due| due <= Instant::now()) => Some(Arrival::Due),
                Source::Stdin { lines, most, room } => gather(lines, *most, *room)?,
                Source::Folder(folder) => folder.take(progress)?,
            };
            if let Some(arrival) = arrival {
                return Ok(arrival);
            }
        }
    }
}

/// The columns that `dump` prints, but for a weight that only counts duplicates.
fn columns_of(manifest: &Manifest) -> FeedColumns {
    let columns = type_columns(manifest);
    let values = |index: usize| {
        columns.iter().map(|(_, value)| value(&manifest.edge_types[index]).into()).collect()
    };
    FeedColumns {
        weight_type: manifest.given_weight_type(),
        type_names: columns.iter().map(|&(name, _)| name).collect(),
        types: (0..manifest.edge_types.len().max(1)).map(|index| (values(index), index)).collect(),
    }
}

/// Takes lines up to a blank one, for as long as the next is there within a pause of the first.
fn gather(
    lines: &Receiver<Result<Line, InputError>>,
    most: usize,
    room: usize,
) -> Result<Option<Arrival>> {
    let mut batch = Batch::default();
    let mut deadline = Instant::now() + PAUSE;
    while batch.changes.len() < most && batch.bytes < room {
        match lines.recv_deadline(deadline) {
            Ok(line) => match line? {
                Line::Change(change) => batch.push(change),
                Line::Blank => break,
            },
            Err(RecvTimeoutError::Disconnected) if batch.changes.is_empty() => {
                return Ok(Some(Arrival::End));
            }
            Err(_) => break,
        }
        if batch.changes.len() == 1 {
            deadline = Instant::now() + PAUSE;
        }
    }
    Ok((!batch.changes.is_empty()).then_some(Arrival::Batch(batch)))
}
