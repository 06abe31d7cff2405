//! The names of data folders, and the removal of those that no writer and no manifest needs.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind};
use std::path::Path;

use crate::Result;
use crate::error::IoContext;
use crate::storage::{self, If, Version, object};
use crate::store::MANIFEST_FILE;
use crate::store::generation::PathSet;
use crate::store::lease::{LEASE_FILE, Lease};

const PREFIX: &str = "data-";
/// Before the random digits, so that a user's `data-20260307-...` is never taken for one.
const MARK: &str = "-gm";

pub(super) fn new_data_folder(generation: u64) -> io::Result<String> {
    let random = getrandom::u64().map_err(io::Error::other)?;
    Ok(format!("{PREFIX}{generation:05}{MARK}{random:016x}"))
}

/// Whether a path within an output leads into a data folder.
pub fn is_data_folder(path: &Path) -> bool {
    let rest = path.iter().next().and_then(|name| name.to_str()?.strip_prefix(PREFIX));
    rest.and_then(|rest| rest.split_once(MARK)).is_some_and(|(generation, random)| {
        generation.parse::<u64>().is_ok()
            && random.len() == 16
            && u64::from_str_radix(random, 16).is_ok()
    })
}

/// Removes those objects of a `graph` that are `old` or in data folders, unless they are in `use`, or a
/// living writer's. Returns their bytes. `check` may stop it.
pub fn remove_unused(
    graph: &Path,
    old: &PathSet,
    in_use: impl Fn() -> Result<PathSet>,
    check: impl Fn() -> Result<()>,
) -> Result<u64> {
    let mut spare = below(graph)?;
    let now = latest(&spare);
    let used = in_use()?;
    spare.retain(|name, _| {
        let name = Path::new(name);
        (is_data_folder(name) || old.contains(name)) && !used.contains(name)
    });
    drop_living(graph, &mut spare, now, check)?;
    if spare.keys().any(|name| name.ends_with(LEASE_FILE) || name.ends_with(MANIFEST_FILE)) {
        let manifest = graph.join(MANIFEST_FILE);
        fence(&manifest).cannot("write", manifest)?;
    }
    // A writer may have committed since.
    let used = in_use()?;
    spare.retain(|name, _| !used.contains(name.as_ref()));
    remove(graph, spare)
}

/// The same in an `output` that is no graph, for the data folders of dead writers, and not for one's `own`.
pub fn remove_abandoned(output: &Path, own: &str, check: impl Fn() -> Result<()>) -> Result<u64> {
    let mut spare = below(output)?;
    let now = latest(&spare);
    // One without a lease may be that of a graph which has lost its manifest.
    let leases = spare.keys().filter(|name| name.ends_with(LEASE_FILE));
    let leased = BTreeSet::from_iter(leases.map(|name| folder_of(name).to_owned()));
    spare.retain(|name, _| {
        is_data_folder(name.as_ref()) && leased.contains(folder_of(name)) && folder_of(name) != own
    });
    drop_living(output, &mut spare, now, check)?;
    // With no manifest to fence, a commit that is on its way cannot be stopped.
    let has_manifest =
        |folder: &Path| storage::has_file(&folder.join(MANIFEST_FILE)).cannot("read", output);
    for folder in folders_of(&spare) {
        if has_manifest(&output.join(&folder))? || has_manifest(output)? {
            spare.retain(|name, _| folder_of(name) != folder);
        }
    }
    remove(output, spare)
}

/// Leaves the folders of living writers out of some `objects`, and ends the leases of dead ones.
fn drop_living(
    output: &Path,
    objects: &mut BTreeMap<String, Version>,
    now: Option<i64>,
    check: impl Fn() -> Result<()>,
) -> Result<()> {
    for folder in folders_of(objects) {
        if !Lease::outlive(&output.join(&folder), now, &check)? {
            objects.retain(|name, _| folder_of(name) != folder);
        }
    }
    Ok(())
}

/// A writer that was taken for dead may have its commit on the way. A further newline in the `manifest`
/// makes that fail. A living writer sees that nothing else has changed, and tries again.
fn fence(manifest: &Path) -> io::Result<()> {
    let manifest = object(manifest)?;
    let (text, version) = manifest.get()?;
    match manifest.put([&text[..], b"\n"].concat().into(), If::Still(&version)) {
        // Another's change does as well.
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
        put => put.map(drop),
    }
}

/// Whether only fences have turned the manifest that was `before` into the one that is there `now`.
pub(super) fn is_fenced(before: &[u8], now: &[u8]) -> bool {
    before != now && before.trim_ascii_end() == now.trim_ascii_end()
}

fn remove(output: &Path, objects: BTreeMap<String, Version>) -> Result<u64> {
    let bytes = objects.values().map(|it| it.size).sum();
    storage::remove_objects(output, objects.into_keys().collect()).cannot("remove from", output)?;
    Ok(bytes)
}

/// A time that has come, by the store's clock.
fn latest(objects: &BTreeMap<String, Version>) -> Option<i64> {
    objects.values().map(|it| it.modified).max()
}

fn folder_of(name: &str) -> &str {
    name.split('/').next().unwrap_or_default()
}

fn folders_of(objects: &BTreeMap<String, Version>) -> BTreeSet<String> {
    objects.keys().map(|name| folder_of(name).into()).collect()
}

pub(super) fn below(folder: &Path) -> Result<BTreeMap<String, Version>> {
    object(folder).and_then(|it| it.below()).cannot("read", folder)
}
