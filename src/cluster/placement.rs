//! Works out a process's place in a cluster, from its config and what its scheduler says.

use std::collections::HashMap;

use crate::memory::{default_limit, usable_share};
use crate::plan::Config;
use crate::{Error, Result};
use serde::{Deserialize, Serialize};

const DEFAULT_PORT: u16 = 7470;

/// The most processes in a job. Each holds two connections and three threads for every other.
pub const MAX_PROCESSES: usize = 1024;

/// What a process has been told by whatever started it. Each default is that it was told nothing.
pub trait Environment: Sync {
    /// How many ranks a scheduler has started, and its number for this one.
    fn size_and_rank(&self) -> (Option<usize>, Option<usize>) {
        (None, None)
    }

    /// This process's rank among so many of those, and the host of each.
    fn place(&self, _size: usize) -> Result<Option<(usize, Vec<String>)>> {
        Ok(None)
    }

    /// Whether it was typed at a shell that is one of those ranks, and so is not itself one.
    fn is_at_prompt(&self) -> bool {
        false
    }

    /// The memory of all the ranks on this host.
    fn granted_memory(&self) -> Option<u64> {
        None
    }

    /// The cores of all the ranks on this host, however each is bound.
    fn granted_cores(&self, _config: &Config) -> Option<usize> {
        None
    }

    /// Says so if a launcher has bound it to fewer cores than it could have.
    fn binding_warning(&self) -> Option<String> {
        None
    }

    /// The cluster's secret, unless a file has it.
    fn secret(&self) -> Vec<u8> {
        Vec::new()
    }
}

impl Environment for () {}

/// How a job's processes come to be.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Placement {
    /// This process is rank 0, and starts any others on this machine.
    Local { processes: usize },
    /// Something else starts each rank. `hosts` holds every rank's `host:port`.
    Member { rank: usize, hosts: Vec<String> },
}

/// Whom a process shares the job with, and its share of its host.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Seat {
    pub processes: usize,
    pub on_host: usize,
    pub index_on_host: usize,
    /// The most bytes that it may hold, and its cores, of which it has at least one.
    pub memory: u64,
    pub cores: usize,
    /// What of that memory is taken by a program that the engine runs in.
    pub host_bytes: usize,
}

/// What a process that had the host to itself would take.
#[derive(Clone, Copy)]
pub struct Machine {
    pub memory: fn() -> u64,
    pub cores: usize,
}

impl Machine {
    pub fn this() -> Machine {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Machine { memory: default_limit, cores }
    }
}

impl Placement {
    /// Takes what `config` leaves out from the `environment`.
    pub fn new(config: &Config, environment: &dyn Environment) -> Result<Placement> {
        let (size, rank) = environment.size_and_rank();
        let size = config.processes.or(size);
        if size.is_some_and(|size| !(1..=MAX_PROCESSES).contains(&size))
            || config.hosts.len() > MAX_PROCESSES
        {
            return Err(Error::invalid(
                format!("a job has from 1 to {MAX_PROCESSES} processes"),
                "run one process on each host, with many workers",
            ));
        }
        let mut rank = config.rank.or(rank);
        let hosts = match (&config.hosts[..], size) {
            ([pattern], Some(size)) if pattern.contains("{rank}") => {
                (0..size).map(|rank| pattern.replace("{rank}", &rank.to_string())).collect()
            }
            ([pattern], None) if pattern.contains("{rank}") => {
                return Err(Error::invalid(
                    format!("nothing says how many hosts {pattern} stands for"),
                    "pass `--processes`",
                ));
            }
            ([], _) if config.rank.is_some() => {
                return Err(Error::invalid(
                    "`--rank` needs the ranks' addresses",
                    "pass `--hosts`",
                ));
            }
            ([], _) if config.processes.is_none() && environment.is_at_prompt() => {
                return Ok(Placement::Local { processes: 1 });
            }
            ([], Some(size)) if size > 1 && config.processes.is_none() => {
                let place = environment.place(size)?.filter(|(_, hosts)| hosts.len() == size);
                let (place, hosts) = place.ok_or_else(|| {
let problem = format!("the scheduler started {size} ranks, but does not say on which hosts");
let help = "list them in rank order with `--hosts`, or pass `--processes 1` to run alone";
Error::invalid(problem, help)
})?;
                rank = Some(place);
                hosts
            }
            ([], size) => return Ok(Placement::Local { processes: size.unwrap_or(1) }),
            (hosts, _) => hosts.to_vec(),
        };
        if let Some(size) = config.processes.filter(|&size| size != hosts.len()) {
            let problem = format!("there are {size} processes but {} hosts", hosts.len());
            return Err(Error::invalid(
                problem,
                "leave `--processes` out: each host in the list is one process",
            ));
        }
        match rank {
            Some(rank) if rank < hosts.len() => Ok(Placement::Member {
                rank,
                hosts: with_ports(hosts, config.port.unwrap_or(DEFAULT_PORT)),
            }),
            Some(rank) => Err(Error::invalid(
                format!("there is no rank {rank} among {} hosts", hosts.len()),
                "ranks count from 0",
            )),
            None => Err(Error::invalid(
                "nothing says which of the hosts this process is",
                "pass `--rank`",
            )),
        }
    }

    pub fn rank(&self) -> usize {
        match *self {
            Placement::Local { .. } => 0,
            Placement::Member { rank, .. } => rank,
        }
    }

    /// Divides the `machine` among the ranks on it, where `config` leaves that open.
    pub fn seat(&self, config: &Config, environment: &dyn Environment, machine: Machine) -> Seat {
        let (processes, on_host, index_on_host) = match self {
            &Placement::Local { processes } => (processes, processes, 0),
            Placement::Member { rank, hosts } => {
                let here = |ranks: &[String]| {
                    ranks.iter().filter(|host| name(host) == name(&hosts[*rank])).count()
                };
                (hosts.len(), here(hosts), here(&hosts[..*rank]))
            }
        };
        // Slurm sets no cgroup limit by default. The margin is the one that a cgroup's limit gets.
        let granted = environment.granted_memory().map_or(u64::MAX, usable_share);
        let memory =
            config.memory.unwrap_or_else(|| (machine.memory)().min(granted) / on_host as u64);
        // A launcher may bind ranks to cores of their own, to a socket that some share, or not at
        // all. So they divide what they have together, and a binding only caps the share. Those
        // that `--processes` starts all inherit one binding.
        let are_launched = on_host > 1 && matches!(self, Placement::Member { .. });
        let together = are_launched.then(|| environment.granted_cores(config)).flatten();
        let cores = (together.unwrap_or(0).max(machine.cores) / on_host).clamp(1, machine.cores);
        Seat { processes, on_host, index_on_host, memory, cores, host_bytes: 0 }
    }
}

/// A host without its port.
fn name(host: &str) -> &str {
    host.rsplit_once(':').filter(|(_, port)| !port.ends_with(']')).map_or(host, |(name, _)| name)
}

fn with_ports(hosts: Vec<String>, first_port: u16) -> Vec<String> {
    let mut taken = HashMap::new();
    let with_port = |host: String| {
        let host = host.trim().to_owned();
        if name(&host) != host {
            return host;
        }
        let port = taken
            .entry(host.clone())
            .and_modify(|port| *port += 1)
            .or_insert(u32::from(first_port));
        format!("{host}:{port}")
    };
    hosts.into_iter().map(with_port).collect()
}
