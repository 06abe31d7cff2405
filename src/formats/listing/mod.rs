//! Turns paths, folders and globs into the files to read, in input order.
//!
//! The files of one folder or glob are sorted by the bytes of their paths. Hidden files and the
//! markers that Spark, Hive and desktops leave behind are passed over.

mod commits;
mod file;
mod hive;
mod objects;
mod pipes;

use std::path::{Path, PathBuf};
use std::{fs, io};

use self::commits::{by_folder, logged_table, uncommitted};
pub use self::file::ListedFile;
pub use self::pipes::{Pipes, is_pipe};
use super::filter::Condition;
use super::input::Input;
use super::options::Format;
use crate::error::{InputError, count, without_secrets};
use crate::storage::is_url;

/// The files that some paths stand for.
#[derive(Default)]
pub struct Listing {
    pub files: Vec<ListedFile>,
    /// Some were found in a folder or by a glob, and not named one by one.
    pub is_found: bool,
    /// Folders were passed over for their keys.
    pub is_pruned: bool,
    pub warnings: Vec<String>,
}

/// Lists the files of `paths`, each of which has at least one, for a table that is read as `input`.
/// Folders that its `where` rules out are not opened; but if all are, one file shows the columns.
pub fn list(paths: &[PathBuf], input: &Input, pipes: &Pipes) -> Result<Listing, InputError> {
    let mut listing = list_matching(paths, input, input.filter.as_ref(), pipes)?;
    if listing.files.is_empty() && !paths.is_empty() {
        listing = Listing { is_pruned: true, ..list_all(&paths[..1], input, pipes)? };
        listing.files.truncate(1);
    }
    Ok(listing)
}

/// The same, without ruling any folder out.
pub fn list_all(paths: &[PathBuf], input: &Input, pipes: &Pipes) -> Result<Listing, InputError> {
    list_matching(paths, input, None, pipes)
}

fn list_matching(
    paths: &[PathBuf],
    input: &Input,
    filter: Option<&Condition>,
    pipes: &Pipes,
) -> Result<Listing, InputError> {
    let mut listing = Listing::default();
    let mut roots = Vec::new();
    for path in paths {
        let mut files = Vec::new();
        let mut has_ruled_out = false;
        let mut may_match = |path: &Path| {
            let may_match =
                filter.is_none_or(|filter| filter.may_hold_below(&hive::keys_above(path)));
            has_ruled_out |= !may_match;
            may_match
        };
        if let Some(frame) = pipes.frames.iter().find(|frame| frame.name == *path) {
            files.push(ListedFile::of_frame(frame));
        } else if is_url(path) {
            listing.is_found |= objects::collect(path, &mut may_match, &mut files)?;
        } else if let Some(stored) = pipes.copy_of(path).or(path.is_file().then_some(path)) {
            files.extend(may_match(path).then(|| ListedFile::new(path, stored)).transpose()?);
        } else {
            let matches = expand_glob(path)?.unwrap_or_else(|| vec![path.clone()]);
            matches.iter().try_for_each(|found| collect(found, &mut may_match, &mut files))?;
            // `Path` would compare by components, which puts `a/b` before `a.b`.
            files.sort_by(|a, b| a.path.as_os_str().cmp(b.path.as_os_str()));
            listing.is_found = true;
        }
        listing.is_pruned |= has_ruled_out;
        if files.is_empty() && !has_ruled_out {
            return Err(InputError::NoFiles { path: path.into() });
        }
        roots.extend(std::iter::repeat_n(literal_start(path).iter().count(), files.len()));
        listing.files.append(&mut files);
    }
    hive::find_partitions(&mut listing.files, &roots, input);
    let has_files = listing.files.iter().any(|file| file.frame.is_none());
    if has_files && (listing.is_found || input.format != Some(Format::Parquet)) {
        listing.keep_live_files()?;
    }
    Ok(listing)
}

impl Listing {
    /// Heeds what a table's log or markers say. Several named files are, as like as not, a glob that
    /// a shell has expanded; one is read as it is.
    fn keep_live_files(&mut self) -> Result<(), InputError> {
        let is_alone = !self.is_found && self.files.len() == 1;
        let table = by_folder(&self.files).find_map(|siblings| logged_table(&siblings[0].path));
        let dead = uncommitted(&self.files)?;
        if let Some(table) = table.as_ref().filter(|_| !is_alone) {
            return Err(commits::refusal(table));
        } else if is_alone && (table.is_some() || !dead.is_empty()) {
            let name = self.files[0].name.display();
            self.warnings.push(format!(
                "{name}: its Delta, Hudi or Databricks table may not count all of its rows"
            ));
        } else if let Some(first) = dead.first() {
            self.files.retain(|file| !dead.contains(&file.path));
            if self.files.is_empty() {
                return Err(InputError::NoFiles { path: first.with_file_name("_committed_*") });
            }
            self.warnings.push(format!(
                "{}: left out, as Databricks never committed it or has replaced it ({} in all)",
                first.display(),
                count(dead.len(), "file")
            ));
        }
        Ok(())
    }
}

/// About how many files [`list`] gives, without opening or keeping any. Its errors are left to that.
pub fn count_files(path: &Path) -> usize {
    fn below(path: &Path) -> usize {
        let Ok(entries) = fs::read_dir(path) else { return 1 };
        let shown = entries.flatten().filter(|it| !is_marker(&it.file_name().to_string_lossy()));
        let is_file = |entry: &fs::DirEntry| entry.file_type().is_ok_and(|it| it.is_file());
        shown.map(|entry| if is_file(&entry) { 1 } else { below(&entry.path()) }).sum()
    }

    match expand_glob(path) {
        // Listing objects twice would take longer than a refusal saves.
        _ if is_url(path) => 1,
        Ok(Some(matches)) => matches.iter().map(|found| below(found)).sum(),
        _ => below(path),
    }
}

/// What `path` matches, if it is a glob. As much of it as exists is taken literally, so names
/// like `data [v2]` need no escaping.
fn expand_glob(path: &Path) -> Result<Option<Vec<PathBuf>>, InputError> {
    let literal = literal_start(path);
    let pattern = path.strip_prefix(literal).ok().and_then(Path::to_str);
    let Some(pattern) = pattern.filter(|pattern| pattern.contains(['*', '?', '['])) else {
        return Ok(None);
    };
    let escaped = Path::new(&glob::Pattern::escape(&literal.to_string_lossy())).join(pattern);
    let found = glob::glob(&escaped.to_string_lossy())
        .map_err(|error| failed_at(path)(io::Error::new(io::ErrorKind::InvalidInput, error)))?;

    // A wildcard passes over what a folder's listing would, unless the glob spells its start out.
    let is_spelled = |name: &str| pattern.split('/').any(|part| part.get(..1) == name.get(..1));
    let mut matches = Vec::new();
    for entry in found {
        let entry = entry.map_err(|error| failed_at(path)(error.into()))?;
        let mut names = entry.strip_prefix(literal).unwrap_or(&entry).iter();
        if !names.any(|name| name.to_str().is_some_and(|n| is_marker(n) && !is_spelled(n))) {
            matches.push(entry);
        }
    }
    // `**` also matches what lies inside a matched folder, which must not be read twice.
    matches.sort();
    matches.dedup_by(|inner, outer| inner.starts_with(outer));
    Ok(Some(matches))
}

/// Adds the file at `path`, or every file below it, if a file there `may_match`.
fn collect(
    path: &Path,
    may_match: &mut impl FnMut(&Path) -> bool,
    files: &mut Vec<ListedFile>,
) -> Result<(), InputError> {
    let metadata = fs::metadata(path).map_err(failed_at(path))?;
    if !may_match(&if metadata.is_dir() { path.join("file") } else { path.into() }) {
        return Ok(());
    }
    if metadata.is_file() {
        files.push(ListedFile::new(path, path)?);
        return Ok(());
    }
    if !metadata.is_dir() {
        let remedy = "save what it gives to a file";
        return Err(ListedFile::virtual_file(path, 0).unsupported("a pipe or device here", remedy));
    }
    for entry in fs::read_dir(path).map_err(failed_at(path))? {
        let entry = entry.map_err(failed_at(path))?;
        match &*entry.file_name().to_string_lossy() {
            name if commits::LOGS.contains(&name) => return Err(commits::refusal(path)),
            name if is_marker(name) => {}
            _ => collect(&entry.path(), may_match, files)?,
        }
    }
    Ok(())
}

fn is_marker(name: &str) -> bool {
    // `_year=2024` is a partition of the data.
    name.starts_with('.')
        || (name.starts_with('_') && !name.contains('='))
        || name.ends_with("_$folder$")
        || ["Thumbs.db", "desktop.ini"].contains(&name)
}

fn failed_at(path: &Path) -> impl Fn(io::Error) -> InputError {
    move |cause| InputError::Io { path: without_secrets(path), cause }
}

/// A shape or a count alone makes nodes, so their number is bounded by something real: any files may
/// declare 2^24, and larger ones 16 for each of their `bytes`.
pub fn can_declare(bytes: u64, nodes: u64) -> bool {
    nodes <= bytes.saturating_mul(16).max(1 << 24)
}

/// As much of a path as exists.
fn literal_start(path: &Path) -> &Path {
    if is_url(path) {
        return objects::literal_start(path);
    }
    path.ancestors().find(|folder| folder.exists()).unwrap_or(Path::new(""))
}
