//! One interface to files and to objects. A path such as `s3://lake/edges` names an object, or the
//! objects below it as a folder does. Every call blocks: async code stays in `cloud`.

mod cache;
#[cfg(feature = "cloud")]
mod cloud;
#[cfg(feature = "cloud")]
mod credentials;
mod handle;
mod object;
mod uploads;
mod url;
mod writer;

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use xxhash_rust::xxh3::xxh3_128;

pub use cache::{LEAST_CACHE_BYTES, MOST_CACHE_BYTES, set_cache_bytes};
pub use handle::Handle;
pub use object::{
    If, Object, Version, allow_instance_credentials, give_up_after, is_refusal, object,
};
pub use uploads::{LEAST_PART_BYTES, MAX_PARTS, UploadedPart, Uploads, complete, remove_objects};
pub use url::{is_url, normal_url};
pub use writer::{WRITER_BYTES, Writer, close};

/// How many small requests are made at a time.
const REQUESTS: usize = 16;

/// Whether a file is at `path`, or else why that cannot be known.
pub fn has_file(path: &Path) -> io::Result<bool> {
    if !is_url(path) {
        return Ok(path.is_file());
    }
    Ok(found(object(path)?.head())?.is_some())
}

/// The same, for a caller that would meet any error again.
pub fn is_file(path: &Path) -> bool {
    has_file(path).unwrap_or(false)
}

/// Whether a file that is not empty is at `path`. Some stores show a folder as an empty object.
pub fn has_bytes(path: &Path) -> io::Result<bool> {
    Ok(found(size(path))?.is_some_and(|bytes| bytes > 0))
}

pub fn is_folder(path: &Path) -> bool {
    if is_url(path) { entries(path).is_ok_and(|all| !all.is_empty()) } else { path.is_dir() }
}

pub fn size(path: &Path) -> io::Result<u64> {
    if is_url(path) { Ok(object(path)?.head()?.size) } else { Ok(path.metadata()?.len()) }
}

pub fn read(path: &Path) -> io::Result<Vec<u8>> {
    if is_url(path) { Ok(object(path)?.get()?.0.into()) } else { fs::read(path) }
}

/// The paths of the files and folders in a `folder`, in no order.
pub fn entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    each_entry(folder)?.collect()
}

/// The same, for a folder that may be too large to keep.
pub fn each_entry(folder: &Path) -> io::Result<Box<dyn Iterator<Item = io::Result<PathBuf>> + '_>> {
    Ok(match is_url(folder) {
        true => Box::new(object(folder)?.names()?.into_iter().map(|name| Ok(folder.join(name)))),
        false => Box::new(fs::read_dir(folder)?.map(|entry| Ok(entry?.path()))),
    })
}

/// In a bucket, it only requires that there can be one.
pub fn make_folder(folder: &Path) -> io::Result<()> {
    if !is_url(folder) {
        return fs::create_dir_all(folder);
    }
    object(folder)?.names()?;
    if has_bytes(folder)? { Err(ErrorKind::NotADirectory.into()) } else { Ok(()) }
}

pub fn remove_file(path: &Path) -> io::Result<()> {
    if is_url(path) { object(path)?.delete() } else { fs::remove_file(path) }
}

/// Removes a folder with all that is in it.
pub fn remove_folder(folder: &Path) -> io::Result<()> {
    if !is_url(folder) {
        return fs::remove_dir_all(folder);
    }
    let below = object(folder)?.below()?;
    remove_objects(folder, below.into_keys().collect())
}

/// The folder for what can be made or fetched again.
pub fn cache_folder() -> PathBuf {
    let cache = std::env::var_os("XDG_CACHE_HOME").filter(|it| !it.is_empty()).map(PathBuf::from);
    let cache = cache.or_else(|| Some(std::env::home_dir()?.join(".cache")));
    cache.unwrap_or_else(std::env::temp_dir).join("graphmill")
}

/// A file that holds what `path` does, and so can be mapped. An object is fetched into the
/// [`cache_folder`], once for each version.
pub fn on_disk(path: &Path) -> io::Result<PathBuf> {
    if !is_url(path) {
        return Ok(path.into());
    }
    let version = object(path)?.head()?;
    let folder = cache_folder().join("objects");
    let copy = folder.join(format!("{:032x}", identity(path, &version)));
    if !copy.is_file() {
        fs::create_dir_all(&folder)?;
        let mut file = tempfile::NamedTempFile::new_in(&folder)?;
        let object = Handle::pinned(path, &version)?;
        io::copy(&mut io::BufReader::with_capacity(1 << 20, object), &mut file)?;
        File::sync_all(file.as_file())?;
        file.persist(&copy)?;
    }
    Ok(copy)
}

/// Differs between any two objects, and between any two versions of one.
fn identity(path: &Path, version: &Version) -> u128 {
    xxh3_128(format!("{path:?} {:?}", version.identity()).as_bytes())
}

/// Turns the error that there is no such thing into nothing.
pub fn found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

/// Makes a `request` for each of some `items`, several at a time.
pub fn for_each_at_once<T: Sync, E: Send>(
    items: &[T],
    request: impl Fn(&T) -> Result<(), E> + Sync,
) -> Result<(), E> {
    std::thread::scope(|scope| {
        let shares = items.chunks(items.len().div_ceil(REQUESTS).max(1));
        let threads =
            Vec::from_iter(shares.map(|share| scope.spawn(|| share.iter().try_for_each(&request))));
        let mut ends = threads.into_iter().map(|thread| thread.join());
        ends.try_for_each(|end| end.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

/// A value that a forked child makes anew, since it has none of the threads that worked on it.
struct PerProcess<T: 'static>(Mutex<Option<(u32, &'static T)>>);

impl<T: Default> PerProcess<T> {
    const fn new() -> Self {
        PerProcess(Mutex::new(None))
    }

    fn get(&self) -> &'static T {
        let mut held = locked(&self.0);
        held.take_if(|(process, _)| *process != std::process::id());
        held.get_or_insert_with(|| (std::process::id(), Box::leak(Box::default()))).1
    }
}

pub fn locked<T>(mutex: &Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
