//! Where a job runs. This decides its speed, never its bytes.

use std::path::{Path, PathBuf};
use std::time::Duration;

use bytesize::ByteSize;
use serde::{Deserialize, Deserializer, Serialize};

use super::file::Origin;
use crate::Result;
use crate::formats::any_case_option;
use schemars::JsonSchema;

/// Where to run: the contents of a config file. What is left out is worked out.
#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[non_exhaustive]
pub struct Config {
    /// Threads in each process (default: all usable cores).
    pub workers: Option<usize>,

    /// What the workers compute on (default: auto).
    #[serde(deserialize_with = "any_case_option", skip_serializing_if = "Option::is_none")]
    pub device: Option<DeviceChoice>,

    /// The most bytes that each process may hold, such as 8GiB (default: 60% of the limit).
    #[serde(deserialize_with = "some_size", skip_serializing_if = "Option::is_none")]
    pub memory: Option<u64>,

    /// Where to spill what does not fit in memory (default: beside the output, if that is no URL).
    pub temp_dir: Option<PathBuf>,

    /// Keep finished stages here, so that the same command resumes after a kill.
    pub checkpoint: Option<PathBuf>,

    /// How many processes run the job. Without hosts, all are started on this machine.
    pub processes: Option<usize>,

    /// Each rank's address, in order; or one address with {rank} in it, and --processes.
    pub hosts: Vec<String>,

    /// Which of the hosts this process is, from 0 (default: as the scheduler says).
    pub rank: Option<usize>,

    /// The port of hosts that name none; further ranks on a host take the next (default: 7470).
    pub port: Option<u16>,

    /// How long a rank may be late or silent before the job fails (default: 30s).
    #[serde(with = "humantime_serde")]
    #[schemars(with = "Option<String>")]
    pub peer_timeout: Option<Duration>,

    /// A file that holds the cluster's secret (default: the variable GRAPHMILL_SECRET).
    pub secret_file: Option<PathBuf>,

    /// Whether the links between ranks are encrypted (default: if they may leave this host).
    pub encrypt: Option<bool>,

    /// Let a bucket's client ask this machine's metadata service for credentials, if it has no others.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub instance_credentials: bool,

    /// The size of the pieces that go to a bucket, of which a file has at most 10,000 (default: by the input).
    #[serde(deserialize_with = "some_size", skip_serializing_if = "Option::is_none")]
    pub upload_part: Option<u64>,
}

/// What the workers compute on.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum DeviceChoice {
    /// Whichever is known to be faster: for now, the CPU.
    #[default]
    Auto,
    /// The CPU.
    Cpu,
    /// An NVIDIA GPU, or fail.
    Cuda,
}

impl Config {
    /// Reads a config file. The paths in it are relative to it.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Config> {
        let origin = Origin::read(path.as_ref())?;
        let mut config: Config = origin.parse()?;
        let paths = [&mut config.temp_dir, &mut config.checkpoint, &mut config.secret_file];
        origin.anchor(paths.into_iter().flatten());
        Ok(config)
    }

    /// This config, with what it leaves out taken from `base`.
    pub(crate) fn or(self, base: Config) -> Config {
        Config {
            workers: self.workers.or(base.workers),
            device: self.device.or(base.device),
            memory: self.memory.or(base.memory),
            temp_dir: self.temp_dir.or(base.temp_dir),
            checkpoint: self.checkpoint.or(base.checkpoint),
            processes: self.processes.or(base.processes),
            hosts: if self.hosts.is_empty() { base.hosts } else { self.hosts },
            rank: self.rank.or(base.rank),
            port: self.port.or(base.port),
            peer_timeout: self.peer_timeout.or(base.peer_timeout),
            secret_file: self.secret_file.or(base.secret_file),
            encrypt: self.encrypt.or(base.encrypt),
            instance_credentials: self.instance_credentials || base.instance_credentials,
            upload_part: self.upload_part.or(base.upload_part),
        }
    }

    /// Tells the buckets' clients, which the whole process shares, what they may do.
    pub(crate) fn admit_clients(&self) {
        if self.instance_credentials {
            crate::storage::allow_instance_credentials();
        }
    }
}

fn some_size<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<u64>, D::Error> {
    ByteSize::deserialize(deserializer).map(|size| Some(size.as_u64()))
}
