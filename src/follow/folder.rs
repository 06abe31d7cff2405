//! A folder that files of changes arrive in. They are taken in the order of their names.

use std::collections::BTreeSet;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::source::{AHEAD, Arrival, Batch, PAUSE, bytes_of};
use super::{Follow, budget_for};
use crate::error::IoContext;
use crate::formats::{Feed, FeedColumns, Line};
use crate::storage::{self, Handle, is_url};
use crate::store::{MANIFEST_FILE, Manifest};
use crate::worker::Progress;
use crate::{Error, Result};

/// A bucket charges for each listing.
const BUCKET_PAUSE: std::time::Duration = std::time::Duration::from_secs(1);

/// Seconds and nanoseconds, by a file system's clock.
type Moment = (i64, i64);

pub struct Folder {
    path: PathBuf,
    columns: FeedColumns,
    once: bool,
    /// What a batch may take.
    room: usize,
    /// The last name that was taken, and the next ones.
    position: Option<String>,
    ahead: BTreeSet<String>,
    /// A file that came before this has been seen.
    seen: Moment,
}

impl Folder {
    pub fn open(
        follow: &Follow,
        manifest: &Manifest,
        columns: FeedColumns,
        room: usize,
    ) -> Result<Folder> {
        let path = follow.source.clone();
        let position = manifest.followed().map(String::from);
        storage::each_entry(&path).map(drop).cannot("read", &path)?;
        let seen = changed(&follow.dir.join(MANIFEST_FILE)).cannot("read", &follow.dir)?;
        let once = follow.once;
        let ahead = BTreeSet::new();
        Ok(Folder { path, columns, once, room, position, ahead, seen })
    }

    /// The next file as one batch; or nothing, after a pause.
    pub fn take(&mut self, progress: &dyn Progress) -> Result<Option<Arrival>> {
        if self.ahead.is_empty() {
            self.warn_of_late_files(progress)?;
            self.list()?;
        }
        let Some(name) = self.ahead.pop_first() else {
            if !self.once {
                std::thread::sleep(if is_url(&self.path) { BUCKET_PAUSE } else { PAUSE });
            }
            return Ok(self.once.then_some(Arrival::End));
        };
        let mut batch = Batch { file: Some(name.clone()), ..Batch::default() };
        for line in self.feed(&name)? {
            match line? {
                Line::Change(change) if batch.bytes <= self.room => batch.push(change),
                Line::Change(change) => batch.bytes += bytes_of(&change),
                Line::Blank => {}
            }
        }
        if batch.bytes > self.room {
            let least = budget_for(batch.bytes).div_ceil(1 << 20);
            return Err(Error::invalid(
                format!(
                    "the memory budget is too small for the changes in {name}, which are one batch"
                ),
                format!("pass `--memory {least}MiB`, split the file, or apply it with `update`"),
            ));
        }
        let written = changed(&self.path.join(&name)).unwrap_or(self.seen);
        (self.position, self.seen) = (Some(name.clone()), self.seen.max(written));
        Ok(Some(Arrival::Batch(batch)))
    }

    /// Finds the next names. A listing can miss a file that arrives meanwhile and yet show a later
    /// one, so a second finds all up to the last of the first.
    fn list(&mut self) -> Result<()> {
        let first = self.next_names()?;
        if let Some(last) = first.last() {
            self.ahead = self.next_names()?;
            self.ahead.retain(|name| name <= last);
            self.seen = self.seen.max(self.last_change()?);
        }
        Ok(())
    }

    fn next_names(&self) -> Result<BTreeSet<String>> {
        let mut names = BTreeSet::new();
        self.for_each_name(|name| {
            let is_near = names.len() < AHEAD || names.last().is_some_and(|last| name < *last);
            if !self.has_passed(&name) && is_near && self.holds_changes(&name) {
                names.insert(name);
                if names.len() > AHEAD {
                    names.pop_last();
                }
            }
        })?;
        Ok(names)
    }

    fn warn_of_late_files(&mut self, progress: &dyn Progress) -> Result<()> {
        let now = self.last_change()?;
        let mut late = None;
        if now <= self.seen {
            return Ok(());
        }
        self.for_each_name(|name| {
            let is_new = || changed(&self.path.join(&name)).is_ok_and(|at| at > self.seen);
            if self.has_passed(&name) && is_new() && self.holds_changes(&name) {
                late.get_or_insert((name, 0)).1 += 1;
            }
        })?;
        self.seen = now;
        if let Some(((name, count), position)) = late.zip(self.position.as_ref()) {
            let others = if count > 1 { format!(" and {} more", count - 1) } else { String::new() };
            progress.warn(&format!(
                "{}{others} came after the graph had gone on to {position}, and will not be \
                 applied under an earlier name than that",
                self.path.join(name).display()
            ));
        }
        Ok(())
    }

    /// Leaves out what is still being written, and an editor's backups.
    fn for_each_name(&self, mut visit: impl FnMut(String)) -> Result<()> {
        for path in storage::each_entry(&self.path).cannot("read", &self.path)? {
            let path = path.cannot("read", &self.path)?;
            let name =
                path.file_name().and_then(|name| name.to_str()).map(String::from).ok_or_else(
                    || {
                        Error::invalid(
                            format!("the name of {} is not UTF-8", path.display()),
                            "rename it",
                        )
                    },
                )?;
            if !(name.starts_with(['.', '_']) || name.ends_with(".tmp") || name.ends_with('~')) {
                visit(name);
            }
        }
        Ok(())
    }

    fn has_passed(&self, name: &str) -> bool {
        self.position.as_deref().is_some_and(|position| name <= position)
    }

    /// A stray file without any must not move the position. What is wrong with one shows in turn.
    fn holds_changes(&self, name: &str) -> bool {
        let has_rows = |mut feed: Feed| feed.any(|line| !matches!(line, Ok(Line::Blank)));
        storage::has_file(&self.path.join(name)).unwrap_or(true)
            && self.feed(name).map_or(true, has_rows)
    }

    fn feed(&self, name: &str) -> Result<Feed> {
        let path = self.path.join(name);
        Ok(Feed::new(Handle::open(&path).cannot("read", &path)?, path, self.columns.clone()))
    }

    fn last_change(&self) -> Result<Moment> {
        if !is_url(&self.path) {
            return changed(&self.path).cannot("read", &self.path);
        }
        let all =
            storage::object(&self.path).and_then(|it| it.below()).cannot("read", &self.path)?;
        Ok((all.values().map(|it| it.modified).max().unwrap_or(0), 0))
    }
}

/// When it was last written or renamed.
fn changed(path: &Path) -> io::Result<Moment> {
    match is_url(path) {
        true => Ok((storage::object(path)?.head()?.modified, 0)),
        false => path.metadata().map(|it| (it.ctime(), it.ctime_nsec())),
    }
}
