//! Copies standard input to a file, so that workers can share it out like any other.

use std::fs::File;
use std::path::Path;
use std::time::Duration;

use crossbeam::channel::bounded;

use crate::Result;
use crate::cluster::Fate;
use crate::error::IoContext;

/// The copy runs on a thread of its own, since a read from a silent pipe cannot be interrupted.
pub fn copy_stdin(to: &Path, fate: &Fate) -> Result<()> {
    let (mut file, (done, result)) = (File::create(to).cannot("create", to)?, bounded(1));
    std::thread::spawn(move || done.send(std::io::copy(&mut std::io::stdin().lock(), &mut file)));
    loop {
        let copied = result.recv_timeout(Duration::from_millis(20));
        // Checked last: Ctrl-C also ends the program before the pipe, which looks like a clean end.
        fate.check()?;
        if let Ok(copied) = copied {
            return copied.map(drop).cannot("copy standard input to", to);
        }
    }
}
