//! A whole cluster on this machine: rank 0 starts the others, and they meet on loopback.
//!
//! Each child binds a free port and prints its address. It then reads its orders, with every
//! address and a fresh secret, from its standard input, where no other user can see them.

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Meeting, Secret};
use crate::Result;
use crate::error::IoContext;

#[derive(Serialize, Deserialize)]
struct Orders<T> {
    rank: usize,
    hosts: Vec<String>,
    secret: Secret,
    timeout: Duration,
    task: T,
}

/// The child processes. Dropping this ends them.
#[derive(Default)]
pub struct LocalRanks(Vec<Child>);

impl LocalRanks {
    /// Starts `program rank` for each of `processes` but the first, and gives each the `task`.
    pub fn start(
        program: &[OsString],
        processes: usize,
        timeout: Duration,
        task: &impl Serialize,
    ) -> Result<(LocalRanks, Meeting)> {
        let start = || {
            let mut children = LocalRanks::default();
            let (listener, address) = listen()?;
            let mut hosts = vec![address];
            let secret = Secret::random()?;
            for _ in 1..processes {
                // In its own group, so that Ctrl-C reaches rank 0 alone, which stops the others.
                children.0.push(
                    Command::new(&program[0])
                        .args(&program[1..])
                        .arg("rank")
                        .stdin(Stdio::piped())
                        .stdout(Stdio::piped())
                        .process_group(0)
                        .spawn()?,
                );
            }
            for stdout in children.0.iter_mut().filter_map(|child| child.stdout.take()) {
                hosts.push(
                    BufReader::new(stdout).lines().next().ok_or(io::ErrorKind::UnexpectedEof)??,
                );
            }
            for (rank, mut stdin) in
                (1..).zip(children.0.iter_mut().filter_map(|child| child.stdin.take()))
            {
                stdin.write_all(&serde_json::to_vec(&Orders {
                    rank,
                    hosts: hosts.clone(),
                    secret: secret.clone(),
                    timeout,
                    task,
                })?)?;
            }
            Ok((
                children,
                Meeting { rank: 0, hosts, listener, secret, timeout, spans_hosts: false },
            ))
        };
        start().cannot("start ranks with", &program[0])
    }
}

impl Drop for LocalRanks {
    fn drop(&mut self) {
        // The job is over, and a child holds nothing that needs tidying. One may be frozen.
        for child in &mut self.0 {
            let _ = child.kill();
        }
        for child in &mut self.0 {
            let _ = child.wait();
        }
    }
}

/// The child's side of [`LocalRanks::start`].
pub fn join_parent<T: DeserializeOwned>() -> Result<(Meeting, T)> {
    let join = || {
        let (listener, address) = listen()?;
        writeln!(io::stdout(), "{address}")?;
        let Orders { rank, hosts, secret, timeout, task } =
            serde_json::from_reader(io::stdin().lock())?;
        Ok((Meeting { rank, hosts, listener, secret, timeout, spans_hosts: false }, task))
    };
    join().cannot("take orders from", "standard input")
}

fn listen() -> io::Result<(TcpListener, String)> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let address = listener.local_addr()?.to_string();
    Ok((listener, address))
}
