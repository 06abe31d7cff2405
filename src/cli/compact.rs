//! `compact`: drops a graph's old generations, after numbering its nodes afresh on request.

use std::path::PathBuf;

use bytesize::ByteSize;
use clap::Args;

use super::build::with_progress;
use super::flags::PlaceFlags;
use super::{print, text};
use crate::Result;
use crate::job::Placement;

#[derive(Args)]
pub struct Compact {
    /// The graph's folder
    dir: PathBuf,
    /// How many generations to keep besides the present one
    #[arg(long, value_name = "N", default_value_t = 0)]
    keep: usize,
    /// First rebalance the parts and renumber the nodes, and write the map from old numbers to new
    #[arg(long)]
    renumber: bool,
    #[command(flatten)]
    place: PlaceFlags,
}

impl Compact {
    pub fn execute(self) -> Result<()> {
        let (config, mut fields) = (self.place.config()?, Vec::new());
        if self.renumber {
            let manifest = with_progress(|runner| runner.renumber(&self.dir, &config))?.manifest;
            let map = manifest.update.as_ref().and_then(|update| update.new_numbers.as_ref());
            fields.push(("graph", text::size_of_graph(&manifest)));
            fields.extend(map.map(|map| ("map", self.dir.join(map).display().to_string())));
        }
        if Placement::from_environment(&config)?.rank() > 0 {
            return Ok(());
        }
        let dropped = crate::compact(&self.dir, self.keep)?;
        let generations = text::count(dropped.generations, "generation");
        fields.push(("dropped", format!("{generations}, which freed {}", ByteSize(dropped.bytes))));
        print(&text::fields(&fields))
    }
}
