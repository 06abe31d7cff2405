//! Tables that keep more files than are part of them: a log, or markers, say which count.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::{ListedFile, failed_at, is_marker};
use crate::error::InputError;
use crate::storage;

/// The folders in which Delta and Hudi keep their logs.
pub const LOGS: [&str; 2] = ["_delta_log", ".hoodie"];

/// The table with such a log that a file lies in, unless it is in a folder that tables pass over.
pub fn logged_table(file: &Path) -> Option<PathBuf> {
    let file = file.canonicalize().ok()?;
    let is_shown =
        |folder: &&Path| !folder.file_name().is_some_and(|it| is_marker(&it.to_string_lossy()));
    let mut folders = file.ancestors().skip(1).take_while(is_shown);
    folders.find(|folder| LOGS.iter().any(|log| folder.join(log).is_dir())).map(PathBuf::from)
}

pub fn refusal(table: &Path) -> InputError {
    let what = "a Delta or Hudi table, whose files also hold deleted rows";
    ListedFile::virtual_file(table, 0).unsupported(what, "export the table as plain Parquet")
}

/// The files that Databricks wrote and did not commit, or has since replaced.
pub fn uncommitted(files: &[ListedFile]) -> Result<BTreeSet<PathBuf>, InputError> {
    let name_of =
        |file: &ListedFile| file.path.file_name().map(OsStr::to_string_lossy).map(String::from);
    let mut dead = BTreeSet::new();
    for siblings in by_folder(files) {
        if siblings.iter().filter_map(name_of).any(|name| transaction(&name).is_some()) {
            let markers = Markers::read(&siblings[0].path.with_file_name("."))?;
            let is_dead = |file: &&ListedFile| name_of(file).is_some_and(|it| !markers.allow(&it));
            dead.extend(siblings.iter().filter(is_dead).map(|file| file.path.clone()));
        }
    }
    Ok(dead)
}

/// Each run of files that lie in one folder.
pub fn by_folder(files: &[ListedFile]) -> impl Iterator<Item = &[ListedFile]> {
    files.chunk_by(|a, b| a.path.parent() == b.path.parent())
}

/// The transaction that wrote a file such as `part-00000-tid-42-....parquet`.
fn transaction(name: &str) -> Option<&str> {
    name.split_once("tid-")?.1.split(|letter: char| !letter.is_ascii_digit()).next()
}

/// The `_started_N` and `_committed_N` files of one folder.
#[derive(Default)]
struct Markers {
    /// The files that each transaction committed: none, if it only started.
    added: HashMap<String, HashSet<String>>,
    removed: HashSet<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Commit {
    added: Vec<String>,
    removed: Vec<String>,
}

impl Markers {
    fn read(folder: &Path) -> Result<Markers, InputError> {
        let mut markers = Markers::default();
        for path in storage::entries(folder).map_err(failed_at(folder))? {
            let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
            if let Some(id) = name.strip_prefix("_started_") {
                markers.added.entry(id.into()).or_default();
            } else if let Some(id) = name.strip_prefix("_committed_") {
                let text = storage::read(&path).map_err(failed_at(&path))?;
                let commit: Commit = serde_json::from_slice(&text).map_err(|error| {
                    ListedFile::virtual_file(path, 0).damaged("Databricks commit", error)
                })?;
                markers.added.entry(id.into()).or_default().extend(commit.added);
                markers.removed.extend(commit.removed);
            }
        }
        Ok(markers)
    }

    /// A file counts if its markers have been cleaned away, too.
    fn allow(&self, name: &str) -> bool {
        let added = transaction(name).and_then(|id| self.added.get(id));
        !self.removed.contains(name) && added.is_none_or(|added| added.contains(name))
    }
}
