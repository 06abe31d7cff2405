//! What is asked of an object store.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use bytes::Bytes;

use super::url::Url;

static MAY_ASK_INSTANCE: AtomicBool = AtomicBool::new(false);
static INTERRUPT: OnceLock<Arc<AtomicBool>> = OnceLock::new();

/// One name in a bucket. A condition that does not hold gives [`io::ErrorKind::AlreadyExists`].
pub trait Object: Send + Sync {
    fn head(&self) -> io::Result<Version>;
    /// Its bytes, and the version that they are of.
    fn get(&self) -> io::Result<(Bytes, Version)>;
    /// The same for a `range`, which goes into an empty `buffer`.
    fn get_range(&self, range: Range<u64>, buffer: Vec<u8>) -> io::Result<(Bytes, Version)>;
    /// The new version has no time.
    fn put(&self, bytes: Bytes, condition: If) -> io::Result<Version>;
    fn delete(&self) -> io::Result<()>;

    /// What it holds as a folder.
    fn names(&self) -> io::Result<Vec<String>>;
    /// The objects below it at any depth, by their paths within it.
    fn below(&self) -> io::Result<BTreeMap<String, Version>>;
    fn delete_below(&self, names: Vec<String>) -> io::Result<()>;
    /// Has the store copy one of those, of at most 5 GB.
    fn copy_below(&self, from: &str, to: &str) -> io::Result<()>;

    /// Returns the id of a multipart upload, which any process may add to.
    fn begin_upload(&self) -> io::Result<String>;
    /// Returns the part's receipt. Parts count from 0.
    fn put_part(&self, upload: &str, part: usize, bytes: Bytes) -> io::Result<String>;
    fn complete_upload(&self, upload: &str, receipts: Vec<String>) -> io::Result<()>;
    fn abort_upload(&self, upload: &str) -> io::Result<()>;
}

/// When a put takes effect.
#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "cloud"), expect(dead_code))]
pub enum If<'a> {
    Always,
    Absent,
    Still(&'a Version),
}

/// One state of an object.
#[derive(Debug, Default, Clone)]
pub struct Version {
    pub size: u64,
    /// In seconds, by the store's clock.
    pub modified: i64,
    pub tag: Option<String>,
    /// What Google's store has for conditions, in place of the tag.
    #[cfg_attr(not(feature = "cloud"), expect(dead_code))]
    pub generation: Option<String>,
}

impl Version {
    /// What differs once the object has been replaced. Listings quote tags otherwise than headers do.
    pub fn identity(&self) -> (u64, Result<&str, i64>) {
        (self.size, self.tag.as_deref().map(|tag| tag.trim_matches('"')).ok_or(self.modified))
    }
}

/// What a store, or the way to it, has answered.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Refusal(String);

pub(super) fn refusal(kind: io::ErrorKind, cause: impl Into<String>) -> io::Error {
    io::Error::new(kind, Refusal(cause.into()))
}

/// Whether the system or a store gave this `error`, which then says nothing of a file's contents.
pub fn is_refusal(error: &io::Error) -> bool {
    error.raw_os_error().is_some() || error.get_ref().is_some_and(|cause| cause.is::<Refusal>())
}

/// From now on, a store without other credentials may ask the machine's metadata service for some.
pub fn allow_instance_credentials() {
    MAY_ASK_INSTANCE.store(true, Relaxed);
}

/// Once `interrupt` is set, the whole process has ten seconds to clean up, and then waits for no store.
pub fn give_up_after(interrupt: &Arc<AtomicBool>) {
    INTERRUPT.get_or_init(|| Arc::clone(interrupt));
}

#[cfg_attr(not(feature = "cloud"), expect(dead_code))]
pub(super) fn has_given_up() -> bool {
    static SINCE: OnceLock<Instant> = OnceLock::new();
    INTERRUPT.get().is_some_and(|it| it.load(Relaxed))
        && SINCE.get_or_init(Instant::now).elapsed() > Duration::from_secs(10)
}

/// The object at a URL. Nothing is asked of the store yet.
pub fn object(path: &Path) -> io::Result<Arc<dyn Object>> {
    connect(Url::parse(path)?, MAY_ASK_INSTANCE.load(Relaxed))
}

#[cfg(feature = "cloud")]
use super::cloud::connect;

#[cfg(not(feature = "cloud"))]
fn connect(_: Url, _: bool) -> io::Result<Arc<dyn Object>> {
    Err(refusal(io::ErrorKind::Unsupported, "this graphmill was built without the feature `cloud`"))
}
