//! Lists folders, and waits for the disk.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::Result;
use crate::error::IoContext;

/// Everything in `root`, and in the folders below it that `enter` accepts.
pub(super) fn walk(root: &Path, enter: impl Fn(&Path) -> bool) -> Result<Vec<PathBuf>> {
    let (mut found, mut pending) = (Vec::new(), vec![root.to_owned()]);
    while let Some(folder) = pending.pop() {
        for entry in fs::read_dir(&folder).cannot("read", &folder)? {
            let path = entry.cannot("read", &folder)?.path();
            pending.extend(Some(path.clone()).filter(|path| enter(path) && path.is_dir()));
            found.push(path);
        }
    }
    Ok(found)
}

pub fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    let mut text = serde_json::to_vec_pretty(value).expect("records have string keys");
    text.push(b'\n');
    fs::write(path, text).and_then(|()| sync(path)).cannot("write", path)
}

/// Waits until a file, or a folder's list of names, is on disk.
pub fn sync(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}
