//! An object that shows that its writer is alive, by changing every few seconds. It is to a bucket what
//! a lock is to a disk. Every change is conditional, so a writer that was taken for dead finds that out.

use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crossbeam::channel::{RecvTimeoutError, Sender, bounded};

use crate::error::IoContext;
use crate::storage::{self, If, Object, Version, found, locked};
use crate::{Error, Result, hooks};

/// The name of one within the folder that it stands for. A listing of inputs passes over it.
pub const LEASE_FILE: &str = "_graphmill-lease";
const BEATS_PER_TERM: u32 = 12;

/// A writer that is silent for this long is dead.
fn term() -> Duration {
    hooks::lease_term().unwrap_or(Duration::from_secs(60))
}

/// Renews itself, until it is dropped.
pub struct Lease {
    held: Arc<Held>,
    beating: Option<(Sender<()>, JoinHandle<()>)>,
}

struct Held {
    object: Arc<dyn Object>,
    holder: String,
    /// How often it was renewed, and its version unless it is lost.
    state: Mutex<(u64, Option<Version>)>,
}

impl Lease {
    /// Takes that of a `folder`, for the sake of an `output`. `check` may stop the wait for a dead one.
    pub fn take(folder: &Path, output: &Path, check: impl Fn() -> Result<()>) -> Result<Lease> {
        let object = storage::object(&folder.join(LEASE_FILE)).cannot("write", output)?;
        let holder = getrandom::u64().map_err(io::Error::other).cannot("write", output)?;
        let held =
            Arc::new(Held { object, holder: format!("{holder:016x}"), state: Mutex::default() });
        let version = loop {
            match held.put(0, If::Absent) {
                Ok(Some(version)) => break version,
                Ok(None) if Lease::outlive(folder, None, &check)? => {}
                Ok(None) => return Err(Error::OutputBusy { path: output.into() }),
                Err(error) if error.kind() == ErrorKind::Unsupported => {
                    return Err(no_conditions(output));
                }
                Err(error) => return Err(error).cannot("write", output),
            }
        };
        locked(&held.state).1 = Some(version);
        let (stop, stopped) = bounded(0);
        let beater = Arc::clone(&held);
        let thread = thread::spawn(move || {
            while stopped.recv_timeout(term() / BEATS_PER_TERM) == Err(RecvTimeoutError::Timeout) {
                // The commit renews it too, and reports a failure.
                let _ = beater.renew();
            }
        });
        Ok(Lease { held, beating: Some((stop, thread)) })
    }

    /// Refuses a store that ignores a put's conditions, since two writers could then both win.
    pub fn require_conditions(&self, output: &Path) -> Result<()> {
        let other = Version {
            tag: Some("\"0123\"".into()),
            generation: Some("1".into()),
            ..Version::default()
        };
        let text = format!("{} trial", self.held.holder);
        storage::for_each_at_once(&[If::Absent, If::Still(&other)], |&condition| {
            match self.held.object.put(text.clone().into(), condition) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
                Err(error) if error.kind() != ErrorKind::Unsupported => {
                    Err(error).cannot("write", output)
                }
                _ => Err(no_conditions(output)),
            }
        })
    }

    /// Requires that nobody has taken this writer for dead, and so nobody will for a while.
    pub fn require_held(&self, output: &Path) -> Result<()> {
        if self.held.renew().cannot("write", output)? {
            return Ok(());
        }
        let cause =
            "this job could not reach it for a minute, and another has removed what it wrote";
        Err(io::Error::other(cause)).cannot("write", output)
    }

    /// Watches that of a `folder` until it is renewed, or else ends it. Says whether it is then gone.
    /// Knowing the time `now` on the store's clock saves the wait for an old one.
    pub fn outlive(
        folder: &Path,
        now: Option<i64>,
        check: impl Fn() -> Result<()>,
    ) -> Result<bool> {
        let path = folder.join(LEASE_FILE);
        let object = storage::object(&path).cannot("read", &path)?;
        let look = || found(object.head()).cannot("read", &path);
        let Some(seen) = look()? else { return Ok(true) };
        let age = now.and_then(|now| u64::try_from(now - seen.modified - 1).ok()).unwrap_or(0);
        let end = Instant::now() + term().saturating_sub(Duration::from_secs(age));
        while Instant::now() < end {
            check()?;
            thread::sleep(term() / BEATS_PER_TERM / 10);
            match look()? {
                None => return Ok(true),
                Some(later) if later.identity() != seen.identity() => return Ok(false),
                Some(_) => {}
            }
        }
        match object.put("ended".into(), If::Still(&seen)) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
            ended => ended.and_then(|_| object.delete()).map(|()| true).cannot("remove", &path),
        }
    }
}

impl Held {
    /// Returns its version, unless it is another's.
    fn put(&self, beat: u64, condition: If) -> io::Result<Option<Version>> {
        match self.object.put(format!("{} {beat}", self.holder).into(), condition) {
            // It is still ours if the reply to an earlier try was lost.
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                let ours = found(self.object.get())?;
                Ok(ours.filter(|(text, _)| text.starts_with(self.holder.as_bytes())).map(|it| it.1))
            }
            put => put.map(Some),
        }
    }

    fn renew(&self) -> io::Result<bool> {
        let (beat, version) = &mut *locked(&self.state);
        *beat += 1;
        if let Some(present) = version {
            *version = self.put(*beat, If::Still(present))?;
        }
        Ok(version.is_some())
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.beating.take() {
            drop(stop);
            let _ = thread.join();
        }
        // One that stays runs out.
        let _ = locked(&self.held.state).1.take().map(|_| self.held.object.delete());
    }
}

fn no_conditions(output: &Path) -> Error {
    let source = io::Error::other("it does not heed `If-None-Match` and `If-Match`");
    Error::Io {
        action: "make conditional puts, which a commit needs, to",
        path: output.into(),
        source,
    }
}
