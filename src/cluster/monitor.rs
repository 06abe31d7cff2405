//! Watches the other ranks while the job runs, and tells them if it fails here.
//!
//! Heartbeats have their own connections and threads, so a rank that is merely busy, or whose data
//! is stuck behind a slow link, is never taken for dead.

use std::io::ErrorKind;
use std::net::Shutdown;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use crossbeam::channel::{Receiver, RecvTimeoutError, Sender, bounded};

use super::handshake::{receive, send};
use super::{CancelToken, Connection, Wire};
use crate::error::ClusterError;

/// How often the cancel token is looked at.
const TICK: Duration = Duration::from_millis(20);

/// A heartbeat, or the job's first failure.
type Message = Option<ClusterError>;

/// Runs until it is dropped.
pub struct Monitor {
    stop: Option<Sender<()>>,
    threads: Vec<JoinHandle<()>>,
}

impl Monitor {
    pub fn start(
        rank: usize,
        connections: &Arc<[Connection]>,
        timeout: Duration,
        cancel: &Arc<CancelToken>,
    ) -> Monitor {
        let (stop, stopped) = bounded(0);
        let shared = || (Arc::clone(connections), Arc::clone(cancel));
        let mut threads = Vec::new();
        for index in 0..connections.len() {
            let (connections, cancel) = shared();
            threads.push(thread::spawn(move || {
                cancel.fail(listen(&connections[index], timeout).into())
            }));
        }
        let (connections, cancel) = shared();
        threads.push(thread::spawn(move || speak(rank, &connections, timeout, &cancel, &stopped)));
        Monitor { stop: Some(stop), threads }
    }
}

impl Drop for Monitor {
    fn drop(&mut self) {
        self.stop = None;
        for thread in self.threads.drain(..) {
            let _ = thread.join();
        }
    }
}

/// Returns when a rank fails, falls silent or hangs up. After the job's end, nobody minds.
fn listen(&Connection { rank, ref control, .. }: &Connection, timeout: Duration) -> ClusterError {
    loop {
        match control
            .socket()
            .set_read_timeout(Some(timeout))
            .and_then(|()| receive::<Message>(control.clone()))
        {
            Ok(None) => {}
            Ok(Some(failure)) => return failure,
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut) => {
                return ClusterError::Silent { rank, timeout };
            }
            Err(_) => return ClusterError::Lost { rank },
        }
    }
}

/// Beats until the job ends, sends the cause if it failed, and frees whatever waits on a socket.
fn speak(
    rank: usize,
    connections: &[Connection],
    timeout: Duration,
    cancel: &CancelToken,
    stopped: &Receiver<()>,
) {
    // A failed send needs no handling: that rank's listener finds out what became of it.
    let tell = |control: &Wire, message: &Message| {
        control
            .socket()
            .set_write_timeout(Some(TICK))
            .and_then(|()| send(control.clone(), message))
            .is_ok()
    };
    let tell_all =
        |message: Message| connections.iter().for_each(|peer| _ = tell(&peer.control, &message));
    let ticks_per_beat = (timeout.as_millis() / 8 / TICK.as_millis()).clamp(1, 50);
    for tick in 0.. {
        if tick % ticks_per_beat == 0 {
            tell_all(None);
        }
        if cancel.check().is_err() || stopped.recv_timeout(TICK) != Err(RecvTimeoutError::Timeout) {
            break;
        }
    }
    let cause = cancel.cause().as_ref().map(|cause| ClusterError::from_rank(rank, cause));
    tell_all(cause);
    for peer in connections {
        let _ = [&peer.data, &peer.control].map(|wire| wire.socket().shutdown(Shutdown::Both));
    }
}
