//! Where batches come from: standard input, or the files of a folder in order of their names.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crossbeam::channel::{Receiver, RecvTimeoutError, bounded};

use super::Follow;
use crate::dataflow::Progress;
use crate::error::IoContext;
use crate::formats::{Change, Feed, FeedColumns, InputError, Line, STDIN};
use crate::store::{Manifest, type_columns};
use crate::{Error, Result};

/// How long a silent source is waited for at a time.
const PAUSE: Duration = Duration::from_millis(50);

/// How many lines of standard input, or names of files, are held ahead of their turn.
const AHEAD: usize = 4096;

pub struct Batch {
    pub changes: Vec<Change>,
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
    Stdin { lines: Receiver<Result<Line, InputError>>, most: usize },
    Folder(Folder),
}

pub struct Folder {
    path: PathBuf,
    columns: FeedColumns,
    once: bool,
    /// The last name that was taken, how many files are known up to it, and the next names.
    position: Option<String>,
    behind: usize,
    ahead: BTreeSet<String>,
}

impl Source {
    pub fn open(follow: &Follow, manifest: &Manifest) -> Result<Source> {
        let columns = columns_of(manifest);
        if follow.source == Path::new(STDIN) {
            // On a thread of its own, since a read from a silent pipe cannot be interrupted.
            let (sender, lines) = bounded(AHEAD);
            let mut feed = Feed::new(std::io::stdin(), "standard input".into(), columns);
            std::thread::spawn(move || feed.try_for_each(|line| sender.send(line)).is_ok());
            return Ok(Source::Stdin { lines, most: follow.batch.get() });
        } else if follow.source.is_file() {
            return Err(Error::invalid(
                format!("{} is a file, and not a folder", follow.source.display()),
                "name its folder, or pass `-` and give it as standard input",
            ));
        }
        fs::read_dir(&follow.source).cannot("read", &follow.source)?;
        Ok(Source::Folder(Folder {
            path: follow.source.clone(),
            columns,
            once: follow.once,
            position: manifest.followed().map(String::from),
            behind: 0,
            ahead: BTreeSet::new(),
        }))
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
                Source::Stdin { lines, most } => gather(lines, *most)?,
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
fn gather(lines: &Receiver<Result<Line, InputError>>, most: usize) -> Result<Option<Arrival>> {
    let (mut changes, mut deadline) = (Vec::new(), Instant::now() + PAUSE);
    while changes.len() < most {
        match lines.recv_deadline(deadline) {
            Ok(line) => match line? {
                Line::Change(change) => changes.push(change),
                Line::Blank => break,
            },
            Err(RecvTimeoutError::Disconnected) if changes.is_empty() => {
                return Ok(Some(Arrival::End));
            }
            Err(_) => break,
        }
        if changes.len() == 1 {
            deadline = Instant::now() + PAUSE;
        }
    }
    Ok((!changes.is_empty()).then_some(Arrival::Batch(Batch { changes, file: None })))
}

impl Folder {
    /// The next file as one batch; or nothing, after a pause.
    fn take(&mut self, progress: &dyn Progress) -> Result<Option<Arrival>> {
        if self.ahead.is_empty() {
            self.list(progress)?;
        }
        let Some(name) = self.ahead.pop_first() else {
            if !self.once {
                std::thread::sleep(PAUSE);
            }
            return Ok(self.once.then_some(Arrival::End));
        };
        let (path, mut changes) = (self.path.join(&name), Vec::new());
        for line in Feed::new(File::open(&path).cannot("read", &path)?, path, self.columns.clone())
        {
            if let Line::Change(change) = line? {
                changes.push(change);
            }
        }
        (self.position, self.behind) = (Some(name.clone()), self.behind + 1);
        Ok(Some(Arrival::Batch(Batch { changes, file: Some(name) })))
    }

    /// Finds the next names. One that is hidden or ends in `.tmp` is still being written.
    fn list(&mut self, progress: &dyn Progress) -> Result<()> {
        let mut behind = 0usize;
        for entry in fs::read_dir(&self.path).cannot("read", &self.path)? {
            let entry = entry.cannot("read", &self.path)?;
            let name = entry.file_name().to_string_lossy().into_owned();
            if name.starts_with(['.', '_']) || name.ends_with(".tmp") {
                continue;
            } else if self.position.as_ref().is_some_and(|position| name <= *position) {
                behind += 1;
            } else if !entry.path().is_dir() {
                self.ahead.insert(name);
                if self.ahead.len() > AHEAD {
                    self.ahead.pop_last();
                }
            }
        }
        let unknown = behind.saturating_sub(std::mem::replace(&mut self.behind, behind));
        if let Some(position) = self.position.as_ref().filter(|_| unknown > 0) {
            progress.warn(&format!(
                "{}: passing over {unknown} file(s), since the graph has all up to the name {position}",
                self.path.display()
            ));
        }
        Ok(())
    }
}
