//! Objects that several processes upload parts of, beside their work.
//!
//! The first to have a part begins the upload, and leaves its id in a *marker* next to the object, by
//! a conditional put. The others find it there, and so does whoever cleans up after a kill.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::object::refusal;
use super::{If, for_each_at_once, found, locked, object};
use crate::error::IoContext;
use crate::{Error, Result};

/// What S3 allows. An object's last part may be shorter.
pub const LEAST_PART_BYTES: u64 = 5 << 20;
pub const MAX_PARTS: u64 = 10_000;
const MOST_AT_ONCE: usize = 32;
const MARKER: &str = "graphmill-upload";
const TICK: Duration = Duration::from_millis(20);
/// How long a failed job waits for what it has sent, which it could not remove before.
const GRACE: Duration = Duration::from_secs(5);

/// All that one process has under way.
pub struct Uploads {
    /// The most bytes of that.
    room: usize,
    shared: Arc<(Mutex<State>, Condvar)>,
}

#[derive(Default)]
struct State {
    bytes: usize,
    ids: HashMap<PathBuf, Arc<Mutex<Option<String>>>>,
    parts: Vec<UploadedPart>,
    failure: Option<(PathBuf, ErrorKind, String)>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct UploadedPart {
    path: PathBuf,
    upload: String,
    number: usize,
    receipt: String,
}

/// Room that is taken, until it is dropped.
struct Claim(Arc<(Mutex<State>, Condvar)>, usize);

impl Uploads {
    pub fn new(room: usize) -> Uploads {
        Uploads { room, shared: Arc::default() }
    }

    /// Waits for room for `len` bytes, has `fill` give them, and sends them off: as a `part` of the
    /// object at `path`, or else as all of it.
    pub fn send(
        &self,
        path: &Path,
        part: Option<u64>,
        len: usize,
        fill: impl FnOnce(&mut Vec<u8>) -> Result<()>,
    ) -> Result<()> {
        if part.is_some_and(|part| part >= MAX_PARTS) {
            let problem = format!("{} needs more than {MAX_PARTS} parts to upload", path.display());
            return Err(Error::invalid(
                problem,
                "pass a larger `--upload-part`, or more `--parts`",
            ));
        }
        let charge = len.clamp(self.room / MOST_AT_ONCE, self.room);
        self.wait_until(|state| state.bytes + charge <= self.room, || Ok(()))?.bytes += charge;
        let claim = Claim(Arc::clone(&self.shared), charge);
        let mut bytes = Vec::with_capacity(len);
        fill(&mut bytes)?;
        let own = path.to_owned();
        let send = move || {
            if let Err(error) = upload(&claim.0.0, &own, part, bytes) {
                locked(&claim.0.0).failure.get_or_insert((own, error.kind(), error.to_string()));
            }
            drop(claim);
        };
        std::thread::Builder::new().spawn(send).map(drop).cannot("write", path)
    }

    /// Waits until all that was sent has arrived, and takes the parts within `folder` out, for
    /// [`complete`]. `check` may stop it.
    pub fn take_parts(
        &self,
        folder: &Path,
        check: impl Fn() -> Result<()>,
    ) -> Result<Vec<UploadedPart>> {
        let mut state = self.wait_until(|state| state.bytes == 0, check)?;
        state.ids.retain(|path, _| !path.starts_with(folder));
        Ok(state.parts.extract_if(.., |part| part.path.starts_with(folder)).collect())
    }

    fn wait_until(
        &self,
        holds: impl Fn(&State) -> bool,
        check: impl Fn() -> Result<()>,
    ) -> Result<MutexGuard<'_, State>> {
        let mut state = locked(&self.shared.0);
        loop {
            if let Some((path, kind, cause)) = &state.failure {
                return Err(refusal(*kind, cause)).cannot("write", path);
            } else if holds(&state) {
                return Ok(state);
            }
            check()?;
            state =
                self.shared.1.wait_timeout(state, TICK).unwrap_or_else(PoisonError::into_inner).0;
        }
    }
}

impl Drop for Uploads {
    fn drop(&mut self) {
        let since = Instant::now();
        while locked(&self.shared.0).bytes > 0 && since.elapsed() < GRACE {
            std::thread::sleep(TICK);
        }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        locked(&self.0.0).bytes -= self.1;
        self.0.1.notify_all();
    }
}

fn upload(state: &Mutex<State>, path: &Path, part: Option<u64>, bytes: Vec<u8>) -> io::Result<()> {
    let Some(number) = part.map(|part| part as usize) else {
        return object(path)?.put(bytes.into(), If::Always).map(drop);
    };
    let id = Arc::clone(locked(state).ids.entry(path.into()).or_default());
    let upload = match &mut *locked(&id) {
        Some(upload) => upload.clone(),
        none => none.insert(join_upload(path)?).clone(),
    };
    let receipt = object(path)?.put_part(&upload, number, bytes.into())?;
    locked(state).parts.push(UploadedPart { path: path.into(), upload, number, receipt });
    Ok(())
}

/// The id of the one upload to `path`.
fn join_upload(path: &Path) -> io::Result<String> {
    let (target, marker) = (object(path)?, object(&path.with_added_extension(MARKER))?);
    let ours = target.begin_upload()?;
    match marker.put(ours.clone().into(), If::Absent) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            // It is ours after all, if the reply to a first try was lost.
            let first = String::from_utf8_lossy(&marker.get()?.0).into_owned();
            if first != ours {
                found(target.abort_upload(&ours))?;
            }
            Ok(first)
        }
        put => put.map(|_| ours),
    }
}

/// Makes objects within a `folder` of the `parts` of all processes.
pub fn complete(folder: &Path, mut parts: Vec<UploadedPart>) -> Result<()> {
    parts.sort_unstable_by_key(|part| part.number);
    let mut uploads = BTreeMap::<_, Vec<_>>::new();
    for UploadedPart { path, upload, receipt, .. } in parts {
        uploads.entry((path, upload)).or_default().push(receipt);
    }
    for_each_at_once(&Vec::from_iter(&uploads), |&((path, upload), receipts)| {
        let target = object(path).cannot("write", path)?;
        // If the reply was lost, a second try finds no such upload, but the object is there.
        let completed = target.complete_upload(upload, receipts.clone());
        completed.or_else(|error| target.head().map(drop).map_err(|_| error)).cannot("write", path)
    })?;
    let names = uploads.keys().filter_map(|(path, _)| path.strip_prefix(folder).ok());
    let markers = names.map(|name| format!("{}.{MARKER}", name.display())).collect();
    object(folder).and_then(|it| it.delete_below(markers)).cannot("write", folder)
}

/// Removes the objects of these `names` within a `folder`, and aborts the uploads that some mark.
pub fn remove_objects(folder: &Path, names: Vec<String>) -> io::Result<()> {
    let paths = names.iter().map(|name| folder.join(name));
    let markers = Vec::from_iter(paths.filter(|path| path.extension() == Some(MARKER.as_ref())));
    for_each_at_once(&markers, |marker| {
        let Some((upload, _)) = found(object(marker)?.get())? else { return Ok(()) };
        let target = object(&marker.with_extension(""))?;
        found(target.abort_upload(&String::from_utf8_lossy(&upload))).map(drop)
    })?;
    object(folder)?.delete_below(names)
}
