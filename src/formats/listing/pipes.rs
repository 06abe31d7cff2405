//! Inputs that can be read only once. Each is copied to a file, which workers share out as usual.

use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use crate::formats::Frame;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

use crate::formats::input::STDIN;

/// What the paths of a job stand for that are no files.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub struct Pipes {
    /// Each pipe, and the file that holds what it gave.
    pub copies: Vec<(PathBuf, PathBuf)>,
    #[serde(skip)]
    pub frames: Vec<Arc<Frame>>,
}

impl Pipes {
    pub const NONE: &Pipes = &Pipes { copies: Vec::new(), frames: Vec::new() };

    pub(super) fn copy_of(&self, path: &Path) -> Option<&Path> {
        self.copies.iter().find(|(pipe, _)| pipe == path).map(|(_, copy)| copy.as_path())
    }
}

/// Whether `path` is a pipe, or a descriptor that other processes would not see as this one does.
pub fn is_pipe(path: &Path) -> bool {
    [STDIN, "/dev/stdin"].iter().any(|stdin| path == Path::new(stdin))
        || ["/dev/fd", "/proc/self/fd"].iter().any(|own| path.parent() == Some(Path::new(own)))
        || path.metadata().is_ok_and(|found| found.file_type().is_fifo())
}
