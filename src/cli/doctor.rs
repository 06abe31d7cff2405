//! `doctor`: what this machine offers a job.

use bytesize::ByteSize;

use super::{print, text};
use crate::engine::usable_cores;
use crate::job::Placement;
use crate::memory::default_limit;
use crate::store::FORMAT_VERSION;
use crate::{Config, Result, gpu};

pub fn execute() -> Result<()> {
    let free =
        rustix::fs::statvfs(".").map(|disk| ByteSize(disk.f_bavail.saturating_mul(disk.f_frsize)));
    let mut fields = vec![
        ("graphmill", format!("{}, output format {FORMAT_VERSION}", env!("CARGO_PKG_VERSION"))),
        ("workers", format!("{} by default", usable_cores())),
        ("memory", format!("{} by default", ByteSize(default_limit()))),
        ("disk", free.map_or_else(|error| error.to_string(), |free| format!("{free} free here"))),
        (
            "cluster",
            match Placement::from_environment(&Config::default()) {
                Ok(Placement::Local { .. }) => "no scheduler started this process".into(),
                Ok(Placement::Member { rank, hosts }) => {
                    format!("rank {rank} of {}", hosts.join(","))
                }
                Err(error) => error.to_string(),
            },
        ),
    ];
    match gpu::describe() {
        Ok(gpus) => fields.extend(gpus.into_iter().map(|gpu| ("gpu", gpu))),
        Err(why) => {
            fields.push(("gpu", format!("none usable: {why}")));
            fields.extend(why.help().map(|help| ("", help)));
        }
    }
    print(&text::fields(&fields))
}
