//! Writes a single file whole, or not at all.

use std::fs::{File, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::error::IoContext;
use crate::{Error, Result};

/// Requires that a file may be written at `path`.
pub fn check_place(path: &Path, overwrite: bool) -> Result<()> {
    if path.is_dir() {
        Err(Error::invalid(format!("{} is a folder", path.display()), "name the file to write"))
    } else if path.exists() && !overwrite {
        Err(Error::OutputExists { path: path.into() })
    } else {
        Ok(())
    }
}

/// Lets `write` fill a file beside `path`, and then renames it.
pub fn write_whole(
    path: &Path,
    write: impl FnOnce(&mut BufWriter<&File>) -> Result<()>,
) -> Result<()> {
    let folder = std::path::absolute(path).cannot("create", path)?.with_file_name("");
    std::fs::create_dir_all(&folder).cannot("create", &folder)?;
    let mut builder = tempfile::Builder::new();
    let staged = builder
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(&folder)
        .cannot("create", path)?;
    let mut out = BufWriter::new(staged.as_file());
    write(&mut out)?;
    out.flush().and_then(|()| staged.as_file().sync_all()).cannot("write", path)?;
    drop(out);
    staged.persist(path).map(drop).map_err(io::Error::from).cannot("create", path)
}
