//! Ranks that something else starts, on loopback: how they meet, and whom they refuse.

use std::io::Write;
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};

use crate::random::named_edges;
use crate::support::{Ended, Sandbox};

/// The ranks of one job.
pub struct Cluster<'a> {
    sandbox: &'a Sandbox,
    hosts: Vec<String>,
}

/// A running rank. It is ended when dropped.
pub struct Rank(Option<Child>);

impl<'a> Cluster<'a> {
    pub fn new(sandbox: &'a Sandbox, size: usize) -> Self {
        let ports: Vec<_> = (0..size).map(|_| TcpListener::bind("127.0.0.1:0").unwrap()).collect();
        let hosts = ports.iter().map(|port| port.local_addr().unwrap().to_string()).collect();
        Cluster { sandbox, hosts }
    }

    pub fn command(&self, rank: usize, arguments: &str) -> Command {
        let place = format!("--hosts {} --rank {rank} --workers 1", self.hosts.join(","));
        let mut command = self.sandbox.command(&format!("{arguments} {place}"));
        command.env("GRAPHMILL_SECRET", "open sesame");
        command
    }

    pub fn start(&self, rank: usize, arguments: &str) -> Rank {
        Rank::start(&mut self.command(rank, arguments))
    }
}

impl Rank {
    pub fn start(command: &mut Command) -> Rank {
        Rank(Some(command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()))
    }

    pub fn wait(mut self) -> Ended {
        self.0.take().unwrap().wait_with_output().unwrap().into()
    }
}

impl Drop for Rank {
    fn drop(&mut self) {
        if let Some(mut child) = self.0.take() {
            child.kill().and_then(|()| child.wait()).unwrap();
        }
    }
}

const BUILD: &str = "build edges.csv -o out --parts 3";

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("edges.csv", named_edges(5_000));
    sandbox
}

#[test]
fn ranks_write_what_one_process_does_whoever_else_calls() {
    let sandbox = sandbox();
    sandbox.run("build edges.csv -o alone --parts 3");
    let cluster = Cluster::new(&sandbox, 3);
    let first = cluster.start(0, BUILD);
    let call = || (0..).find_map(|_| TcpStream::connect(&cluster.hosts[0]).ok()).unwrap();
    let (_silent, mut stray) = (call(), call());
    stray.write_all(b"GET / HTTP/1.1\r\n\r\n").unwrap();
    let mut stranger = cluster.command(1, BUILD);
    Rank::start(stranger.env("GRAPHMILL_SECRET", "guess")).wait().failed(1, &["rank 0", "secret"]);

    let others = [1, 2].map(|rank| cluster.start(rank, BUILD));
    assert!(first.wait().succeeded().contains("in each of 3 processes"));
    assert_eq!(others.map(|rank| rank.wait().succeeded()), ["", ""]);
    assert_eq!(sandbox.digest("out"), sandbox.digest("alone"));
}

#[test]
fn a_rank_with_another_job_is_refused_by_name_on_every_rank() {
    let sandbox = sandbox();
    sandbox.write("other.csv", named_edges(4_000));
    for (other, aspect) in [
        ("build other.csv -o out --parts 3", "inputs"),
        ("build edges.csv -o out --parts 4", "option parts"),
        ("build edges.csv -o out --parts 3 --undirected", "option undirected"),
    ] {
        let cluster = Cluster::new(&sandbox, 3);
        for rank in [cluster.start(0, BUILD), cluster.start(1, BUILD), cluster.start(2, other)] {
            rank.wait().failed(1, &["rank 2 differs", aspect]);
        }
    }
    assert_eq!(sandbox.list(""), ["edges.csv", "other.csv"]);
}

#[test]
fn a_late_rank_is_named() {
    let sandbox = sandbox();
    let (cluster, build) = (Cluster::new(&sandbox, 3), format!("{BUILD} --peer-timeout 1s"));
    for rank in [cluster.start(0, &build), cluster.start(2, &build)] {
        rank.wait().failed(1, &["rank 1", "did not join within 1s"]);
    }
}

#[test]
fn a_bad_row_on_one_rank_ends_them_all_with_its_line() {
    let sandbox = Sandbox::new();
    sandbox.write("edges.csv", named_edges(5_000) + "a,b,heavy\n");
    let cluster = Cluster::new(&sandbox, 3);
    let [first, second, third] = [0, 1, 2].map(|rank| cluster.start(rank, BUILD));
    first.wait().failed(1, &["rank 2", "edges.csv:5002", "heavy"]);
    second.wait().failed(1, &["rank 2", "edges.csv:5002", "heavy"]);
    third.wait().failed(1, &["edges.csv:5002", "heavy"]);
}

#[test]
fn listening_beyond_loopback_needs_a_secret() {
    // Refused before any socket is opened, so nothing is sent to this documentation address.
    let ended = sandbox().attempt(&format!("{BUILD} --hosts 127.0.0.1:1,192.0.2.1:1 --rank 0"));
    ended.failed(1, &["needs a secret", "GRAPHMILL_SECRET"]);
}

#[test]
fn a_scheduler_gives_each_rank_its_place() {
    let sandbox = sandbox();
    for variable in ["SLURM_PROCID", "OMPI_COMM_WORLD_RANK", "JOB_COMPLETION_INDEX"] {
        let hosts = Cluster::new(&sandbox, 2).hosts.join(",");
        let build = format!("{BUILD} --overwrite --workers 1 --hosts {hosts}");
        let ranks = ["0", "1"].map(|rank| Rank::start(sandbox.command(&build).env(variable, rank)));
        assert!(ranks.map(|rank| rank.wait().succeeded())[0].contains("2 processes"));
    }
}
