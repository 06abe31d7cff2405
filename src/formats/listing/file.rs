//! One input file, which must stay as it was when it was listed.

use std::fs::{File, Metadata};
use std::hash::Hash;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::failed_at;
use crate::error::{ColumnProblem, InputError, RowProblem};
use crate::formats::Frame;
use crate::storage::{self, Handle, Version};
use std::sync::Arc;

/// A file as it is stored. It holds no descriptor, so any number of them can be listed.
#[derive(Debug, Clone)]
pub struct ListedFile {
    /// What messages call it.
    pub name: PathBuf,
    pub path: PathBuf,
    pub size: u64,
    /// The keys of the Hive partition that it lies in, and their values unless those are null.
    pub partition: Vec<(String, Option<Vec<u8>>)>,
    /// What it is, if it is no file.
    pub frame: Option<Arc<Frame>>,
    stamp: Stamp,
    /// That of an object, in place of the stamp.
    version: Option<Box<Version>>,
}

/// What differs once a file has been replaced or written to.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Stamp {
    inode: u64,
    size: u64,
    modified: (i64, i64),
    /// Unlike the time of modification, this cannot be copied or set back.
    changed: (i64, i64),
    /// Links, mode, owner and group, a change of which also moves that time.
    attributes: (u64, u32, u32, u32),
}

impl Stamp {
    fn of(file: &Metadata) -> Stamp {
        Stamp {
            inode: file.ino(),
            size: file.len(),
            modified: (file.mtime(), file.mtime_nsec()),
            changed: (file.ctime(), file.ctime_nsec()),
            attributes: (file.nlink(), file.mode(), file.uid(), file.gid()),
        }
    }

    /// Whether the file holds what it did at the time of an `earlier` stamp.
    fn continues(self, earlier: Stamp) -> bool {
        let Stamp { changed, attributes, .. } = earlier;
        let is_explained = self.changed == changed || self.attributes != attributes;
        is_explained && Stamp { changed, attributes, ..self } == earlier
    }
}

impl ListedFile {
    /// Opening a file, unlike asking for its size, makes a network file system look afresh.
    pub(super) fn new(name: &Path, path: &Path) -> Result<ListedFile, InputError> {
        let found = File::open(path).and_then(|file| file.metadata()).map_err(failed_at(name))?;
        Ok(ListedFile {
            name: name.into(),
            path: path.into(),
            size: found.len(),
            partition: Vec::new(),
            frame: None,
            stamp: Stamp::of(&found),
            version: None,
        })
    }

    /// One that is stored nowhere.
    pub fn virtual_file(name: impl Into<PathBuf>, size: u64) -> ListedFile {
        let name = name.into();
        ListedFile {
            name,
            path: PathBuf::new(),
            size,
            partition: Vec::new(),
            frame: None,
            stamp: Stamp::default(),
            version: None,
        }
    }

    pub(super) fn of_frame(frame: &Arc<Frame>) -> ListedFile {
        ListedFile {
            frame: Some(Arc::clone(frame)),
            ..Self::virtual_file(&frame.name, frame.size())
        }
    }

    pub(super) fn of_object(path: PathBuf, version: Version) -> ListedFile {
        let listed = ListedFile::virtual_file(&path, version.size);
        ListedFile { path, version: Some(Box::new(version)), ..listed }
    }

    pub fn require_unchanged(&self) -> Result<(), InputError> {
        let Some(version) = &self.version else { return self.open().map(drop) };
        let now = storage::found(storage::object(&self.path).and_then(|it| it.head()));
        match now.map_err(|cause| self.io(cause))? {
            Some(now) if now.identity() == version.identity() => Ok(()),
            _ => Err(self.changed()),
        }
    }

    /// Fails if it is no longer the file that was listed. Of an object, each read does.
    pub fn open(&self) -> Result<Handle, InputError> {
        if let Some(version) = &self.version {
            return Handle::pinned(&self.path, version).map_err(|cause| self.io(cause));
        }
        let file = File::open(&self.path).map_err(|cause| match cause.kind() {
            io::ErrorKind::NotFound => self.changed(),
            _ => self.io(cause),
        })?;
        let found = file.metadata().map_err(|cause| self.io(cause))?;
        if Stamp::of(&found).continues(self.stamp) {
            Ok(Handle::File(file))
        } else {
            Err(self.changed())
        }
    }

    /// What differs once it has changed.
    pub fn stamp(&self) -> impl Hash {
        (self.stamp, self.version.as_ref().map(|version| version.identity()))
    }

    pub fn changed(&self) -> InputError {
        InputError::Changed { path: self.name.clone() }
    }

    /// Its first and its last few bytes, which show its format.
    pub fn ends(&self) -> Result<(Vec<u8>, Vec<u8>), InputError> {
        if self.frame.is_some() {
            return Ok(Default::default());
        }
        let handle = self.open()?;
        let [mut first, mut last] = [32, 8].map(|len| vec![0; self.size.min(len) as usize]);
        let end = self.size - last.len() as u64;
        let read =
            handle.read_exact_at(&mut first, 0).and_then(|()| handle.read_exact_at(&mut last, end));
        read.map_err(|cause| self.io(cause))?;
        Ok((first, last))
    }

    pub fn bad_line(&self, line: u64, problem: RowProblem, can_skip: bool) -> InputError {
        InputError::BadLine { path: self.name.clone(), line, problem, can_skip }
    }

    pub fn bad_record(&self, row: u64, problem: RowProblem, can_skip: bool) -> InputError {
        InputError::BadRecord { path: self.name.clone(), row, problem, can_skip }
    }

    pub fn io(&self, cause: io::Error) -> InputError {
        InputError::Io { path: self.name.clone(), cause }
    }

    pub fn damaged(&self, format: &'static str, cause: impl ToString) -> InputError {
        InputError::Damaged { path: self.name.clone(), format, cause: cause.to_string() }
    }

    pub fn unsupported(&self, what: impl Into<String>, remedy: &'static str) -> InputError {
        InputError::Unsupported { path: self.name.clone(), what: what.into(), remedy }
    }

    pub fn bad_columns(&self, problem: ColumnProblem) -> InputError {
        InputError::Columns { path: self.name.clone(), problem }
    }
}
