//! The generations of a graph: what each update did, and the files that only old ones use.
//!
//! An update puts the parts that it rewrote in a folder of its own, beside a copy of the manifest
//! that it replaced. No file is changed in place, so whoever holds an old manifest reads the old
//! graph, until that generation is dropped.

use std::collections::BTreeSet;
use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::disk::walk;
use super::{JoinAccounting, Manifest};
use crate::Result;
use crate::error::IoContext;
use crate::graph::WeightType;
use crate::job::Duplicates;

/// In a generation's folder: the manifest of the generation before.
pub const PREVIOUS_FILE: &str = "previous.json";

const FOLDER_PREFIX: &str = "gen-";

/// What the update did that made a generation.
#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StoredUpdate {
    /// Counted from 1. A build is generation 0.
    pub generation: u64,
    /// Data rows of the files of removals.
    pub removals_read: u64,
    /// Those whose edge the graph did not have.
    pub removals_absent: u64,
    /// Data rows of the files of additions.
    pub additions_read: u64,
    /// Bad rows of either kind that were skipped on request.
    pub rows_rejected: u64,
    /// Stored edges that were taken out.
    pub edges_removed: u64,
    /// Edges that were stored anew, and not merged into another.
    pub edges_added: u64,
    /// Nodes that the graph did not have.
    pub nodes_added: u64,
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
        let followed = self.update.take().and_then(|update| update.followed);
        self.update =
            followed.map(|name| StoredUpdate { followed: Some(name), ..Default::default() });
    }

    /// The last file of a followed folder whose changes the graph holds.
    pub(crate) fn followed(&self) -> Option<&str> {
        self.update.as_ref()?.followed.as_deref()
    }

    /// The type of the weights that added edges come with. A count of duplicates is not given.
    pub(crate) fn given_weight_type(&self) -> Option<WeightType> {
        self.weight_type.filter(|_| self.options.duplicates != Duplicates::Count)
    }

    /// The folder of the files that this generation wrote, within the graph's.
    pub(crate) fn generation_folder(&self) -> String {
        folder_name(self.generation())
    }
}

fn folder_name(generation: u64) -> String {
    format!("{FOLDER_PREFIX}{generation:05}")
}

/// The generations that have a folder with an earlier manifest in it, in order.
fn generations_in(folder: &Path) -> Result<BTreeSet<u64>> {
    let mut generations = BTreeSet::new();
    for entry in fs::read_dir(folder).cannot("read", folder)? {
        let name = entry.cannot("read", folder)?.file_name();
        let digits = name.to_str().and_then(|name| name.strip_prefix(FOLDER_PREFIX));
        let generation = digits.and_then(|digits| digits.parse().ok());
        generations.extend(generation.filter(|&of| folder.join(previous_file(of)).is_file()));
    }
    Ok(generations)
}

fn previous_file(generation: u64) -> PathBuf {
    Path::new(&folder_name(generation)).join(PREVIOUS_FILE)
}

/// Removes the generations from `next` on, which only a kill just before a commit leaves.
pub(super) fn remove_uncommitted(folder: &Path, next: u64) -> Result<()> {
    for &generation in generations_in(folder)?.range(next..) {
        let path = folder.join(folder_name(generation));
        // Half removed, it must still be known as ours.
        let others = walk(&path, |_| false)?.into_iter().filter(|of| !of.ends_with(PREVIOUS_FILE));
        let remove =
            |of: PathBuf| if of.is_dir() { fs::remove_dir_all(of) } else { fs::remove_file(of) };
        others.chain([path.clone()]).try_for_each(remove).cannot("remove", &path)?;
    }
    Ok(())
}

/// What a graph's folder holds besides its present generation. Paths are within that folder.
pub(super) struct History {
    /// Each earlier manifest and its file, the oldest first.
    earlier: Vec<(PathBuf, Manifest)>,
    uncommitted: Vec<u64>,
}

impl History {
    pub fn read(folder: &Path, present: u64) -> Result<History> {
        let (committed, uncommitted): (Vec<_>, _) =
            generations_in(folder)?.into_iter().partition(|&generation| generation <= present);
        let read = |path: PathBuf| Manifest::read_file(folder, &path).map(|read| (path, read));
        let earlier = committed.into_iter().map(previous_file).map(read).collect::<Result<_>>()?;
        Ok(History { earlier, uncommitted })
    }

    /// The files of all those generations.
    pub fn files(&self, folder: &Path) -> Result<Vec<PathBuf>> {
        let mut files: Vec<_> = self.earlier.iter().flat_map(files_of).collect();
        for &generation in &self.uncommitted {
            let found = walk(&folder.join(folder_name(generation)), |_| true)?;
            files.extend(
                found.iter().filter_map(|path| Some(path.strip_prefix(folder).ok()?.into())),
            );
        }
        Ok(files)
    }
}

/// The manifest comes last, so that a kill never leaves a file that nothing lists.
fn files_of((path, manifest): &(PathBuf, Manifest)) -> impl Iterator<Item = PathBuf> {
    manifest.all_files().map(|(file, _)| file).chain([path.clone()])
}

/// Drops all generations but the present one and the `keep` before it, and the files that only
/// those use. The caller holds the right to write `folder`.
pub fn drop_generations(folder: &Path, keep: usize) -> Result<Dropped> {
    let present = Manifest::read(folder)?;
    remove_uncommitted(folder, present.generation() + 1)?;
    let History { earlier, .. } = History::read(folder, present.generation())?;
    let (old, kept) = earlier.split_at(earlier.len().saturating_sub(keep));
    let used: BTreeSet<_> =
        kept.iter().flat_map(files_of).chain(present.all_files().map(|(file, _)| file)).collect();
    let mut dropped = Dropped { generations: old.len() as u64, bytes: 0 };
    for file in old.iter().flat_map(files_of).filter(|file| !used.contains(file)) {
        let path = folder.join(&file);
        match path.symlink_metadata() {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            found => {
                let metadata = found.cannot("remove", &path)?;
                fs::remove_file(&path).cannot("remove", &path)?;
                dropped.bytes += if metadata.nlink() == 1 { metadata.len() } else { 0 };
            }
        }
        // A folder goes with its last file, and refuses to before.
        let mut folders = path.ancestors().skip(1).take_while(|path| *path != folder);
        let _ = folders.try_for_each(fs::remove_dir);
    }
    Ok(dropped)
}
