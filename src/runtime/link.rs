//! A connection that never shows timely an error.
//!
//! Timely panics on a failed read or write, then panics again while unwinding, and that aborts the
//! process. So a link passes on whole frames only. When its socket fails, it drops what is written
//! and gives timely the frame that means a clean end, while the job fails through its [`CancelToken`].

use std::io::{self, BufReader, Cursor, Read, Write};
use std::net::Shutdown;
use std::sync::Arc;
use std::time::{Duration, Instant};

use timely::communication::allocator::zero_copy::stream::Stream;

use crate::cluster::{CancelToken, Wire};
use crate::error::ClusterError;

/// A frame's header is six big-endian words. The fifth is its payload's length, and 0 for the end.
const HEADER_BYTES: usize = 48;
const LENGTH_AT: usize = 32;

/// How long a broken link waits for the other rank's own account of what went wrong.
const GRACE: Duration = Duration::from_secs(2);

pub struct Link {
    socket: BufReader<Wire>,
    rank: usize,
    cancel: Arc<CancelToken>,
    frame: Cursor<Vec<u8>>,
    ended: bool,
}

impl Link {
    /// A link to `rank`.
    pub fn new(wire: &Wire, rank: usize, cancel: &Arc<CancelToken>) -> io::Result<Link> {
        wire.socket().set_read_timeout(None)?;
        let socket = BufReader::with_capacity(64 << 10, wire.clone());
        Ok(Link {
            socket,
            rank,
            cancel: Arc::clone(cancel),
            frame: Cursor::default(),
            ended: false,
        })
    }

    fn read_frame(&mut self) -> io::Result<()> {
        let frame = self.frame.get_mut();
        frame.resize(HEADER_BYTES, 0);
        self.socket.read_exact(frame)?;
        let length = u64::from_be(bytemuck::pod_read_unaligned(&frame[LENGTH_AT..][..8]));
        self.ended = length == 0;
        let read = (&mut self.socket).take(length).read_to_end(frame)?;
        if read as u64 == length { Ok(()) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
    }

    fn break_off(&mut self) {
        self.ended = true;
        let broken = Instant::now();
        while self.cancel.check().is_ok() && broken.elapsed() < GRACE {
            std::thread::sleep(Duration::from_millis(5));
        }
        self.cancel.fail(ClusterError::Lost { rank: self.rank }.into());
    }
}

impl Read for Link {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.frame.position() == self.frame.get_ref().len() as u64 && !self.ended {
            if self.read_frame().is_err() {
                self.break_off();
                *self.frame.get_mut() = vec![0; HEADER_BYTES];
            }
            self.frame.set_position(0);
        }
        self.frame.read(buffer)
    }
}

impl Write for Link {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if !self.ended && self.socket.get_mut().write_all(bytes).is_err() {
            self.break_off();
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Stream for Link {
    fn try_clone(&self) -> io::Result<Link> {
        Link::new(self.socket.get_ref(), self.rank, &self.cancel)
    }

    fn set_nonblocking(&self, nonblocking: bool) -> io::Result<()> {
        self.socket.get_ref().socket().set_nonblocking(nonblocking)
    }

    fn shutdown(&self, how: Shutdown) -> io::Result<()> {
        // If this fails the socket is broken, which its reader reports.
        let _ = self.socket.get_ref().socket().shutdown(how);
        Ok(())
    }
}
