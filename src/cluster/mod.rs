//! Brings a job's processes together, and makes them succeed or fail as one.
//!
//! Every pair of ranks has two connections. One carries the dataflow. The other carries
//! heartbeats and, if the job fails, its first cause.

mod cancel;
mod handshake;
mod local;
mod monitor;
mod placement;
mod rendezvous;
mod wire;

pub use cancel::CancelToken;
pub use handshake::{Identity, Secret};
pub use local::{LocalRanks, join_parent};
pub use monitor::Monitor;
pub use placement::{Environment, MAX_PROCESSES, Machine, Placement, Seat};
pub use rendezvous::{Connection, Meeting};
pub use wire::Wire;
