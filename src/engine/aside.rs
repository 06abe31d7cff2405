//! Work that cannot look at the cancel token as it goes, such as a read from a silent pipe.

use std::collections::BTreeSet;
use std::fs::File;
use std::panic::resume_unwind;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{io, thread};

use crossbeam::channel::bounded;

use crate::Result;
use crate::cluster::CancelToken;
use crate::error::{IoContext, catch_panic};
use crate::formats::{Pipes, STDIN};

/// Does `work` on a thread of its own, which is left to end by itself if the job fails meanwhile.
pub fn aside<T: Send + 'static>(
    cancel: &CancelToken,
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let (done, result) = bounded(1);
    thread::spawn(move || drop(done.send(catch_panic(work))));
    loop {
        let ended = result.recv_timeout(Duration::from_millis(20));
        // Checked last: Ctrl-C also ends the program before a pipe, which looks like a clean end.
        cancel.check()?;
        if let Ok(ended) = ended {
            return ended;
        }
    }
}

/// Copies what each of some `pipes` gives to the file that `place` has for its name, so that workers
/// can share it out like any other. They are read side by side, since one program may write them all.
pub fn copy_pipes(
    pipes: Vec<PathBuf>,
    place: impl Fn(&str) -> Result<PathBuf>,
    cancel: &CancelToken,
) -> Result<Pipes> {
    let pipes = BTreeSet::from_iter(pipes).into_iter().enumerate();
    let copies = pipes.map(|(index, pipe)| Ok((pipe, place(&format!("pipe-{index}"))?)));
    let copies = copies.collect::<Result<Vec<_>>>()?;
    let copy = |(pipe, to): (PathBuf, PathBuf)| {
        let mut file = File::create(&to).cannot("create", &to)?;
        aside(cancel, move || {
            let copied = match pipe == Path::new(STDIN) {
                true => io::copy(&mut io::stdin().lock(), &mut file),
                false => io::copy(&mut File::open(&pipe).cannot("read", &pipe)?, &mut file),
            };
            copied.and_then(|_| crate::storage::close(file)).cannot("copy a pipe to", to)
        })
    };
    thread::scope(|scope| {
        let threads: Vec<_> =
            copies.iter().map(|pair| scope.spawn(|| copy(pair.clone()))).collect();
        threads
            .into_iter()
            .try_for_each(|it| it.join().unwrap_or_else(|panic| resume_unwind(panic)))
    })?;
    Ok(Pipes { copies, ..Pipes::default() })
}
