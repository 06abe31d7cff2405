//! `compact`: drops a graph's old generations, after numbering its nodes afresh on request.

use std::path::PathBuf;

use bytesize::ByteSize;
use clap::Args;

use super::build::with_progress;
use super::flags::PlaceFlags;
use super::{print, text};
use crate::job::Placement;
use crate::{Graph, Manifest, Result};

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
        let config = self.place.config()?;
        let is_first = Placement::from_environment(&config)?.rank() == 0;
        if self.renumber {
            // Doing it twice in a row, as a retry would, would drop the map from the old numbers.
            let mut manifest = Graph::open(&self.dir)?.manifest().clone();
            if map_of(&manifest).is_none() {
                manifest = with_progress(|runner| runner.renumber(&self.dir, &config))?.manifest;
            }
            let map = self.dir.join(map_of(&manifest).unwrap_or_default()).display().to_string();
            if is_first {
                print(&text::fields(&[("graph", text::size_of_graph(&manifest)), ("map", map)]))?;
            }
        }
        if !is_first {
            return Ok(());
        }
        let dropped = crate::compact(&self.dir, self.keep)?;
        let generations = text::count(dropped.generations, "generation");
        let freed = format!("{generations}, which freed {}", ByteSize(dropped.bytes));
        print(&text::fields(&[("dropped", freed)]))
    }
}

/// The map from old numbers to new, if the present generation is a renumbering.
fn map_of(manifest: &Manifest) -> Option<&str> {
    manifest.update.as_ref()?.new_numbers.as_deref()
}
