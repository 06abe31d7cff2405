//! `doctor`: what this machine offers a job.

use bytesize::ByteSize;

use super::outcome::Outcome;
use crate::cluster::{Machine, Placement};
use crate::store::FORMAT_VERSION;
use crate::{Config, Result, Runner, gpu};

pub fn execute() -> Result<()> {
    let free =
        rustix::fs::statvfs(".").map(|disk| ByteSize(disk.f_bavail.saturating_mul(disk.f_frsize)));
    let config = Config::default();
    let environment = Runner::new().environment;
    let placement = Placement::new(&config, environment);
    let alone = Placement::Local { processes: 1 };
    let seat = placement.as_ref().unwrap_or(&alone).seat(&config, environment, Machine::this());
    let mut fields = vec![
        ("graphmill", format!("{}, output format {FORMAT_VERSION}", env!("CARGO_PKG_VERSION"))),
        ("workers", format!("{} by default", seat.cores)),
        ("memory", format!("{} by default", ByteSize(seat.memory))),
        ("disk", free.map_or_else(|error| error.to_string(), |free| format!("{free} free here"))),
        (
            "cluster",
            match placement {
                Ok(Placement::Local { .. }) => "no scheduler started other ranks".into(),
                Ok(Placement::Member { rank, hosts }) => {
                    format!("rank {rank} of {}", hosts.join(","))
                }
                Err(error) => error.to_string(),
            },
        ),
    ];
    fields.extend(environment.binding_warning().map(|warning| ("warning", warning)));
    match gpu::describe() {
        Ok(gpus) => fields.extend(gpus.into_iter().map(|gpu| ("gpu", gpu))),
        Err(why) => {
            fields.push(("gpu", format!("none usable: {why}")));
            fields.extend(why.help().map(|help| ("help", help)));
        }
    }
    Outcome::of_fields(&fields).answer()
}
