//! The generations of a graph: what each update did, and the files that only old ones use.
//!
//! An update puts the parts that it rewrote in a folder of its own, beside a copy of the manifest
//! that it replaced. No file is changed in place, so whoever holds an old manifest reads the old
//! graph, until that generation is dropped.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use super::accounting::is_zero;
use super::disk::{self, walk};
use super::lease::Lease;
use super::staging::{remove_abandoned, remove_unused};
use super::{JoinAccounting, Manifest, part_folder};
use crate::error::IoContext;
use crate::graph::WeightType;
use crate::plan::Duplicates;
use crate::storage::{self, is_url};
use crate::{Error, Result};

/// In a generation's folder: the manifest of the generation before.
pub const PREVIOUS_FILE: &str = "previous.json";

/// In that of a renumbering: each node's new number, by its old one.
pub const MAP_FILE: &str = "new_numbers.npy";

const FOLDER_PREFIX: &str = "gen-";

/// What the update did that made a generation.
#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StoredUpdate {
    /// Counted from 1. A build is generation 0.
    pub generation: u64,
    /// What the update was called.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    /// Data rows of the files of removals.
    pub removals_read: u64,
    /// Those whose edge the graph did not have.
    pub removals_absent: u64,
    /// Data rows of the files of additions.
    pub additions_read: u64,
    /// Bad rows of either kind that were skipped on request.
    pub rows_rejected: u64,
    /// Those that a `where` left out.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub rows_filtered: u64,
    /// Stored edges that were taken out.
    pub edges_removed: u64,
    /// Edges that were stored anew, and not merged into another.
    pub edges_added: u64,
    /// Nodes that the graph did not have.
    pub nodes_added: u64,
    /// Nodes that were taken out.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub nodes_removed: u64,
    /// Ids that were to be, and that the graph did not have.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub node_removals_absent: u64,
    /// Stored nodes whose features were replaced, once for each table.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub nodes_refreshed: u64,
    /// Rows of node tables that name a stored node, which keeps its features.
    pub node_rows_ignored: u64,
    /// How each table of nodes matched the new nodes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub node_tables: Vec<JoinAccounting>,
    /// The parts that changed.
    pub parts_written: u64,
    /// If it renumbered the nodes: the array of each one's new number, by its old one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub new_numbers: Option<String>,
    /// The last file of a followed folder whose changes the graph holds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub followed: Option<String>,
}

impl StoredUpdate {
    /// The folder of the files that it wrote, within the graph's.
    pub(crate) fn folder(&self) -> String {
        folder_name(self.generation)
    }
}

/// What dropping old generations did.
#[derive(Debug, Default, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Dropped {
    /// How many can no longer be read.
    pub generations: u64,
    /// The disk space that was freed.
    pub bytes: u64,
}

impl Manifest {
    /// How many times the graph has been updated or renumbered.
    pub fn generation(&self) -> u64 {
        self.update.as_ref().map_or(0, |update| update.generation)
    }

    /// The record of the next generation, before anything has been done.
    pub(crate) fn next_update(&self) -> StoredUpdate {
        let followed = self.followed().map(String::from);
        StoredUpdate { generation: self.generation() + 1, followed, ..StoredUpdate::default() }
    }

    /// Makes it generation 0 of a new graph, which still holds the followed changes that it did.
    pub(crate) fn forget_generations(&mut self) {
        self.data_folders.clear();
        self.keys.values_mut().for_each(|generation| *generation = 0);
        let followed = self.update.take().and_then(|update| update.followed);
        self.update =
            followed.map(|name| StoredUpdate { followed: Some(name), ..Default::default() });
    }

    /// The last file of a followed folder whose changes the graph holds.
    pub(crate) fn followed(&self) -> Option<&str> {
        self.update.as_ref()?.followed.as_deref()
    }

    /// The map from old numbers to new, if this generation is a renumbering.
    pub(crate) fn new_numbers(&self) -> Option<&str> {
        self.update.as_ref()?.new_numbers.as_deref()
    }

    /// The type of the weights that added edges come with. A count of duplicates is not given.
    pub(crate) fn given_weight_type(&self) -> Option<WeightType> {
        self.weight_type.filter(|_| self.options.duplicates != Duplicates::Count)
    }

    /// The folder of the files that this generation wrote, within the graph's.
    pub(crate) fn generation_folder(&self) -> String {
        folder_name(self.generation())
    }

    /// Where a `generation` keeps the manifest of the one before.
    pub(super) fn previous_file(&self, generation: u64) -> PathBuf {
        let in_data_folder = |folder| Path::new(folder).join(PREVIOUS_FILE);
        self.data_folders.get(&generation).map_or_else(|| previous_file(generation), in_data_folder)
    }

    /// Whether the same commit made an `other` manifest of this graph.
    pub(crate) fn is_of_same_commit(&self, other: &Manifest) -> bool {
        (self.generation(), &self.data_folders) == (other.generation(), &other.data_folders)
            && self.parts.iter().map(|it| &it.path).eq(other.parts.iter().map(|it| &it.path))
    }

    /// As it is once the folder `staged` has been committed. In a bucket, that keeps its name.
    pub(crate) fn committed_from(mut self, staged: &Path) -> Manifest {
        let Some(name) = staged.file_name().filter(|_| is_url(staged)) else { return self };
        let (name, generation) = (name.to_string_lossy(), self.generation());
        let place = |path: &mut String| {
            if generation == 0 || generation_of(path.as_ref()) == Some(generation) {
                *path = format!("{name}/{path}");
            }
        };
        self.parts.iter_mut().for_each(|part| place(&mut part.path));
        self.steps.iter_mut().filter_map(|step| step.result.as_mut()).for_each(place);
        self.update.iter_mut().filter_map(|update| update.new_numbers.as_mut()).for_each(place);
        for (mut path, file) in std::mem::take(&mut self.files) {
            place(&mut path);
            self.files.insert(path, file);
        }
        self.data_folders.extend((generation > 0).then(|| (generation, name.into())));
        self
    }
}

fn folder_name(generation: u64) -> String {
    format!("{FOLDER_PREFIX}{generation:05}")
}

/// The generations that have a folder with an earlier manifest in it, in order.
fn generations_in(folder: &Path) -> Result<BTreeSet<u64>> {
    let mut generations = BTreeSet::new();
    for entry in fs::read_dir(folder).cannot("read", folder)? {
        let generation = generation_of(entry.cannot("read", folder)?.file_name().as_ref());
        generations.extend(generation.filter(|&of| folder.join(previous_file(of)).is_file()));
    }
    Ok(generations)
}

fn previous_file(generation: u64) -> PathBuf {
    Path::new(&folder_name(generation)).join(PREVIOUS_FILE)
}

/// The generation whose folder a path within a graph leads into, if any.
pub(super) fn generation_of(path: &Path) -> Option<u64> {
    path.iter().next()?.to_str()?.strip_prefix(FOLDER_PREFIX)?.parse().ok()
}

/// Removes the generations from `next` on, which only a kill just before a commit leaves.
pub(super) fn remove_uncommitted(folder: &Path, next: u64) -> Result<()> {
    for &generation in generations_in(folder)?.range(next..) {
        let path = folder.join(folder_name(generation));
        // Half removed, it must still be known as ours.
        walk(&path, |entry| {
            let removed = match entry.is_dir() {
                _ if entry.ends_with(PREVIOUS_FILE) => Ok(()),
                true => fs::remove_dir_all(entry),
                false => fs::remove_file(entry),
            };
            removed.map(|()| false).cannot("remove", entry)
        })?;
        fs::remove_dir_all(&path).cannot("remove", &path)?;
    }
    Ok(())
}

/// Paths within an output, and the folders that lead to them. It keeps only their hashes.
#[derive(Default)]
pub struct PathSet(HashSet<u128>);

impl PathSet {
    pub fn extend(&mut self, paths: impl IntoIterator<Item = impl AsRef<Path>>) {
        paths.into_iter().for_each(|path| self.0.extend(path.as_ref().ancestors().map(Self::key)));
    }

    pub fn contains(&self, path: &Path) -> bool {
        self.0.contains(&Self::key(path))
    }

    fn key(path: &Path) -> u128 {
        xxh3_128(path.as_os_str().as_encoded_bytes())
    }
}

/// What a graph's folder holds besides its present generation. There may be any number of earlier
/// manifests, so they are read one at a time.
pub(super) struct History<'a> {
    folder: &'a Path,
    present: &'a Manifest,
    /// The generations that hold the manifest of the one before, the oldest first.
    pub committed: Vec<u64>,
    uncommitted: Vec<u64>,
}

impl<'a> History<'a> {
    pub fn read(folder: &'a Path, present: &'a Manifest) -> Result<History<'a>> {
        let in_data_folders = present.data_folders.keys().copied();
        let mut all = BTreeSet::new();
        if is_url(folder) {
            let below = storage::object(folder).and_then(|it| it.below()).cannot("read", folder)?;
            let named = below.keys().filter_map(|name| generation_of(name.as_ref()));
            let is_kept = |&of: &u64| {
                of <= present.generation()
                    && below.contains_key(&*present.previous_file(of).to_string_lossy())
            };
            all.extend(named.chain(in_data_folders).filter(is_kept));
        } else {
            all.extend(generations_in(folder)?);
            all.extend(
                in_data_folders.filter(|&of| folder.join(present.previous_file(of)).is_file()),
            );
        }
        let (committed, uncommitted) = all.into_iter().partition(|&of| of <= present.generation());
        Ok(History { folder, present, committed, uncommitted })
    }

    /// Requires each earlier manifest to be sound.
    pub fn verify(&self) -> Result<()> {
        self.committed.iter().try_for_each(|&generation| self.before(generation).map(drop))
    }

    /// Adds the files of all those generations.
    pub fn add_files(&self, all: &mut PathSet) -> Result<()> {
        for &generation in &self.committed {
            all.extend(self.files_before(generation)?);
        }
        for name in self.uncommitted.iter().map(|&generation| folder_name(generation)) {
            let found = disk::list(&self.folder.join(&name))?;
            all.extend(found.into_iter().map(|path| Path::new(&name).join(path)));
        }
        Ok(())
    }

    pub fn before(&self, generation: u64) -> Result<Manifest> {
        let name = self.present.previous_file(generation);
        Manifest::read_file(self.folder, &name).map_err(|error| match error {
            Error::NotAGraph { .. } => Error::damaged(self.folder.join(name), "it is no manifest"),
            other => other,
        })
    }

    /// The files of the generation before this one. Its manifest comes last, so that a kill never
    /// leaves a file that nothing lists.
    fn files_before(&self, generation: u64) -> Result<Vec<PathBuf>> {
        let mut files: Vec<_> = match self.before(generation) {
            Ok(manifest) => manifest.all_files().map(|(file, _)| file).collect(),
            Err(Error::Damaged { .. }) => self.files_written_by(generation.saturating_sub(1)),
            Err(error) => return Err(error),
        };
        files.push(self.present.previous_file(generation));
        Ok(files)
    }

    /// Those that a generation may have written, so that it can be dropped without its manifest.
    fn files_written_by(&self, generation: u64) -> Vec<PathBuf> {
        let folder =
            PathBuf::from(if generation > 0 { folder_name(generation) } else { "".into() });
        let names = self.present.part_files();
        let parts = (0..self.present.parts.len()).map(|part| part_folder(&folder, part));
        let of_parts = parts.flat_map(|part| names.iter().map(move |name| part.join(name)));
        of_parts.chain([folder.join(MAP_FILE)]).collect()
    }
}

/// Drops all generations but the present one and the `keep` before it, and the files that only
/// those use. On a disk, the caller holds the right to write `folder`. `check` may stop it.
pub fn drop_generations(
    folder: &Path,
    keep: usize,
    check: impl Fn() -> Result<()>,
) -> Result<Dropped> {
    let in_use = |history: &History| {
        let mut used = PathSet::default();
        used.extend(history.present.all_files().map(|(file, _)| file));
        for &generation in history.committed.iter().rev().take(keep) {
            check()?;
            used.extend(history.files_before(generation)?);
        }
        Ok(used)
    };
    let present = match Manifest::read(folder) {
        // A first build may have been killed there.
        Err(error @ Error::NotAGraph { .. }) if is_url(folder) => {
            let bytes = remove_abandoned(folder, "", &check)?;
            return if bytes > 0 { Ok(Dropped { generations: 0, bytes }) } else { Err(error) };
        }
        read => read?,
    };
    // It keeps a rollback from going to a generation that is being dropped.
    let lease = is_url(folder).then(|| Lease::take(folder, folder, &check)).transpose()?;
    if lease.is_none() {
        remove_uncommitted(folder, present.generation() + 1)?;
    }
    let history = History::read(folder, &present)?;
    let old = &history.committed[..history.committed.len().saturating_sub(keep)];
    let mut dropped = Dropped { generations: old.len() as u64, bytes: 0 };
    if lease.is_some() {
        let mut of_old = PathSet::default();
        old.iter()
            .try_for_each(|&it| history.files_before(it).map(|files| of_old.extend(files)))?;
        let in_use_now = || in_use(&History::read(folder, &Manifest::read(folder)?)?);
        dropped.bytes = remove_unused(folder, &of_old, in_use_now, &check)?;
        return Ok(dropped);
    }
    let used = in_use(&history)?;
    for &generation in old {
        check()?;
        for file in history.files_before(generation)?.iter().filter(|file| !used.contains(file)) {
            dropped.bytes += remove_file(folder, file)?;
        }
    }
    Ok(dropped)
}

/// Removes the files of a generation that was `undone`, but for those that the one `before` has too.
pub(super) fn remove_undone(folder: &Path, undone: &Manifest, before: &Manifest) -> Result<()> {
    let generation = undone.generation();
    if !is_url(folder) && !undone.data_folders.contains_key(&generation) {
        return remove_uncommitted(folder, generation);
    }
    let mut used = PathSet::default();
    used.extend(before.all_files().map(|(file, _)| file));
    let files = undone.all_files().map(|(file, _)| file).filter(|file| !used.contains(file));
    let mut files = files.chain([undone.previous_file(generation)]);
    if is_url(folder) {
        let names = files.map(|file| file.to_string_lossy().into()).collect();
        return storage::remove_objects(folder, names).cannot("remove from", folder);
    }
    files.try_for_each(|file| remove_file(folder, &file).map(drop))
}

/// Returns the space that this frees.
fn remove_file(folder: &Path, file: &Path) -> Result<u64> {
    let path = folder.join(file);
    let freed = match path.symlink_metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound => 0,
        found => {
            let metadata = found.cannot("remove", &path)?;
            fs::remove_file(&path).cannot("remove", &path)?;
            if metadata.nlink() == 1 { metadata.len() } else { 0 }
        }
    };
    // A folder goes with its last file, and refuses to before.
    let mut folders = path.ancestors().skip(1).take_while(|path| *path != folder);
    let _ = folders.try_for_each(fs::remove_dir);
    Ok(freed)
}
