//! Works out a process's place in a cluster, from its config and its scheduler's variables.

use std::collections::HashMap;

use super::Config;
use crate::{Error, Result};

const DEFAULT_PORT: u16 = 7470;

/// The most processes in a job. Each holds two connections and three threads for every other.
const MAX_PROCESSES: usize = 1024;

/// The innermost launcher comes first: `mpirun` may itself run inside a Slurm job.
const RANK_VARIABLES: [&str; 3] = ["OMPI_COMM_WORLD_RANK", "SLURM_PROCID", "JOB_COMPLETION_INDEX"];
const SIZE_VARIABLES: [&str; 2] = ["OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS"];

/// How a job's processes come to be.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Placement {
    /// This process is rank 0, and starts any others on this machine.
    Local { processes: usize },
    /// Something else starts each rank. `hosts` holds every rank's `host:port`.
    Member { rank: usize, hosts: Vec<String> },
}

/// Whom a process shares the job with, and its host's cores, memory and GPUs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Seat {
    pub processes: usize,
    pub on_host: usize,
    pub index_on_host: usize,
}

impl Placement {
    /// Takes what `config` leaves out from the scheduler's variables.
    pub fn from_environment(config: &Config) -> Result<Placement> {
        Placement::resolve(config, |name| std::env::var(name).ok())
    }

    fn resolve(config: &Config, variable: impl Fn(&str) -> Option<String>) -> Result<Placement> {
        let number = |name: &&str| variable(name)?.parse::<usize>().ok();
        let size = config.processes.or_else(|| SIZE_VARIABLES.iter().find_map(number));
        if size.is_some_and(|size| !(1..=MAX_PROCESSES).contains(&size))
            || config.hosts.len() > MAX_PROCESSES
        {
            return Err(Error::invalid(
                format!("a job has from 1 to {MAX_PROCESSES} processes"),
                "run one process on each host, with many workers",
            ));
        }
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
            ([], Some(size)) if size > 1 && config.processes.is_none() => {
                scheduled_hosts(size, &variable)?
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
        match config.rank.or_else(|| RANK_VARIABLES.iter().find_map(number)) {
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

    pub fn seat(&self) -> Seat {
        match self {
            &Placement::Local { processes } => {
                Seat { processes, on_host: processes, index_on_host: 0 }
            }
            Placement::Member { rank, hosts } => {
                let here = |ranks: &[String]| {
                    ranks.iter().filter(|host| name(host) == name(&hosts[*rank])).count()
                };
                Seat {
                    processes: hosts.len(),
                    on_host: here(hosts),
                    index_on_host: here(&hosts[..*rank]),
                }
            }
        }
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

/// The host of each of a scheduler's `size` tasks.
fn scheduled_hosts(size: usize, variable: impl Fn(&str) -> Option<String>) -> Result<Vec<String>> {
    let hosts = if variable("OMPI_COMM_WORLD_SIZE").is_some() {
        // Open MPI tells a rank nothing of the others, except how many are beside it.
        (variable("OMPI_COMM_WORLD_LOCAL_SIZE") == Some(size.to_string()))
            .then(|| vec!["127.0.0.1".into(); size])
    } else {
        variable("SLURM_STEP_NODELIST")
            .zip(variable("SLURM_STEP_TASKS_PER_NODE"))
            .and_then(|(nodes, tasks)| slurm_hosts(&nodes, &tasks))
    };
    hosts.filter(|hosts| hosts.len() == size).ok_or_else(|| {
        let problem =
            format!("the scheduler started {size} ranks, but does not say on which hosts");
        Error::invalid(
            problem,
            "list them in rank order with `--hosts`, or pass `--processes 1` to run alone",
        )
    })
}

/// Lays tasks out in blocks, as `srun` does, given nodes such as `gpu[08-10,15],big` and task
/// counts such as `2(x4),1`.
fn slurm_hosts(nodes: &str, tasks: &str) -> Option<Vec<String>> {
    let mut counts = Vec::new();
    for item in tasks.split(',') {
        let (count, times) = item.trim_end_matches(')').split_once("(x").unwrap_or((item, "1"));
        counts.extend(std::iter::repeat_n(
            count.parse::<usize>().ok()?.min(MAX_PROCESSES),
            times.parse::<usize>().ok()?.min(MAX_PROCESSES),
        ));
    }
    let mut in_brackets = false;
    let between_names = |letter| {
        in_brackets = (in_brackets || letter == '[') && letter != ']';
        letter == ',' && !in_brackets
    };
    let names = nodes.split(between_names).map(expand).collect::<Option<Vec<_>>>()?.concat();
    Some(names.into_iter().zip(counts).flat_map(|(name, count)| vec![name; count]).collect())
}

/// Expands `rack[1-2]n[08-09]`. Numbers keep their leading zeros.
fn expand(pattern: &str) -> Option<Vec<String>> {
    let Some((head, rest)) = pattern.split_once('[') else { return Some(vec![pattern.into()]) };
    let (ranges, tail) = rest.split_once(']')?;
    let (tails, mut names) = (expand(tail)?, Vec::new());
    for range in ranges.split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        for number in (first.parse::<u64>().ok()?..=last.parse().ok()?).take(MAX_PROCESSES) {
            names.extend(
                tails
                    .iter()
                    .map(|tail| format!("{head}{number:0width$}{tail}", width = first.len())),
            );
        }
    }
    Some(names)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn resolve(config: &str, variables: &[(&str, &str)]) -> Result<Placement> {
        let variable = |name: &str| {
            variables.iter().find(|(key, _)| *key == name).map(|(_, value)| value.to_string())
        };
        Placement::resolve(&toml::from_str(config).unwrap(), variable)
    }

    fn member(rank: usize, hosts: &str) -> Placement {
        Placement::Member { rank, hosts: hosts.split(' ').map(String::from).collect() }
    }

    #[test]
    fn slurm_gives_rank_size_and_hosts() {
        let step = [
            ("SLURM_PROCID", "3"),
            ("SLURM_STEP_NUM_TASKS", "6"),
            ("SLURM_STEP_NODELIST", "r[1]n[09-10,15],big"),
            ("SLURM_STEP_TASKS_PER_NODE", "2(x2),1(x2)"),
        ];
        let placement = resolve("port = 80", &step).unwrap();
        assert_eq!(placement, member(3, "r1n09:80 r1n09:81 r1n10:80 r1n10:81 r1n15:80 big:80"));
        assert_eq!(placement.seat(), Seat { processes: 6, on_host: 2, index_on_host: 1 });
        assert_eq!(resolve("processes = 1", &step).unwrap(), Placement::Local { processes: 1 });
        // A batch script has a rank of its own, but is no step.
        assert_eq!(
            resolve("", &[("SLURM_PROCID", "0")]).unwrap(),
            Placement::Local { processes: 1 }
        );
    }

    #[test]
    fn open_mpi_needs_hosts_only_across_machines() {
        let world = |local| {
            [
                ("OMPI_COMM_WORLD_RANK", "1"),
                ("OMPI_COMM_WORLD_SIZE", "2"),
                ("OMPI_COMM_WORLD_LOCAL_SIZE", local),
            ]
        };
        assert_eq!(resolve("", &world("2")).unwrap(), member(1, "127.0.0.1:7470 127.0.0.1:7471"));
        assert!(resolve("", &world("1")).unwrap_err().help().unwrap().contains("--hosts"));
        assert_eq!(
            resolve("hosts = ['[::1]', 'b:9']", &world("1")).unwrap(),
            member(1, "[::1]:7470 b:9")
        );
    }

    #[test]
    fn an_indexed_job_fills_in_a_pattern() {
        let config = "hosts = ['mill-{rank}.mill']\nprocesses = 2";
        assert_eq!(
            resolve(config, &[("JOB_COMPLETION_INDEX", "1")]).unwrap(),
            member(1, "mill-0.mill:7470 mill-1.mill:7470")
        );
        assert!(resolve(config, &[("JOB_COMPLETION_INDEX", "2")]).is_err());
        assert!(resolve(config, &[]).is_err());
    }
}
