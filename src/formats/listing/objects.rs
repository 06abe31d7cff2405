//! The same rules for a URL. One listing of a bucket gives all that is below a folder.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use glob::{MatchOptions, Pattern};

use super::{ListedFile, commits, failed_at, is_marker};
use crate::error::InputError;
use crate::storage::{self, found, is_url, object};

/// Adds the objects that `path` stands for, in order, if they `may_match`. Says whether they were
/// found in a folder or by a glob.
pub fn collect(
    path: &Path,
    may_match: &mut impl FnMut(&Path) -> bool,
    files: &mut Vec<ListedFile>,
) -> Result<bool, InputError> {
    let text = path.to_string_lossy().to_lowercase();
    if !text.ends_with('/') {
        let named = found(object(path).and_then(|it| it.head())).map_err(failed_at(path))?;
        if let Some(version) = named.filter(|it| it.size > 0 || !storage::is_folder(path)) {
            files.extend(may_match(path).then(|| ListedFile::of_object(path.into(), version)));
            return Ok(false);
        } else if text.starts_with("http") {
            return Err(absent(path));
        }
    }
    let root = literal_start(path);
    let glob = path.strip_prefix(root).unwrap_or(path).to_string_lossy();
    let pattern = Pattern::new(&glob)
        .map_err(|error| failed_at(path)(io::Error::new(io::ErrorKind::InvalidInput, error)))?;
    let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
    let is_spelled = |name: &str| glob.split('/').any(|part| part.get(..1) == name.get(..1));
    let below = object(root).and_then(|it| it.below()).map_err(failed_at(path))?;
    if below.is_empty() {
        return Err(absent(root));
    }
    let tables = BTreeSet::from_iter(below.keys().filter_map(|name| table_of_log(name)));
    for (name, version) in below {
        let file = root.join(&name);
        let is_matched =
            Path::new(&name).ancestors().any(|it| pattern.matches_path_with(it, options));
        let table = Path::new(&name).ancestors().find(|it| is_matched && tables.contains(*it));
        if let Some(table) = table {
            return Err(commits::refusal(&root.join(table)));
        }
        let is_hidden = name.split('/').any(|name| is_marker(name) && !is_spelled(name));
        // Some tools keep an empty object for each folder.
        if is_matched && !is_hidden && version.size > 0 && may_match(&file) {
            files.push(ListedFile::of_object(file, version));
        }
    }
    // The folder may be one partition of a table with a log.
    let is_partition =
        |folder: &&Path| folder.file_name().is_some_and(|it| it.as_encoded_bytes().contains(&b'='));
    let table = root.ancestors().find(|folder| !is_partition(folder)).filter(|&it| it != root);
    match table.filter(|it| commits::LOGS.iter().any(|log| storage::is_folder(&it.join(log)))) {
        Some(table) => Err(commits::refusal(table)),
        None => Ok(true),
    }
}

/// The folder of the table whose log holds the object of this `name`, if one does.
fn table_of_log(name: &str) -> Option<PathBuf> {
    let is_log = |folder: &&Path| commits::LOGS.iter().any(|log| folder.ends_with(log));
    Some(Path::new(name).ancestors().find(is_log)?.parent()?.into())
}

fn absent(path: &Path) -> InputError {
    failed_at(path)(io::Error::other("there is no such object, nor any below it"))
}

/// As much of a URL as exists or has no wildcard, so names like `data [v2]` need no escaping.
pub fn literal_start(path: &Path) -> &Path {
    let is_plain = |it: &Path| !it.to_string_lossy().contains(['*', '?', '[']);
    let is_literal = |it: &&Path| is_url(it) && (is_plain(it) || storage::is_folder(it));
    path.ancestors().find(is_literal).unwrap_or(path)
}
