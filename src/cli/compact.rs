//! `compact`: drops a graph's old generations, after numbering its nodes afresh on request.

use std::path::PathBuf;

use bytesize::ByteSize;
use clap::Args;

use serde_json::json;

use super::build::{is_first_rank, with_progress};
use super::flags::PlaceFlags;
use super::outcome::Outcome;
use super::text;
use crate::Result;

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
        with_progress(|runner| {
            let renumbered =
                self.renumber.then(|| runner.renumber_once(&self.dir, &config)).transpose()?;
            if !is_first_rank(&config)? {
                return Ok(());
            }
            let map = renumbered.as_ref().map(|it| {
                self.dir.join(it.new_numbers().unwrap_or_default()).display().to_string()
            });
            let dropped = runner.compact(&self.dir, self.keep, &config)?;
            let freed = format!(
                "{}, which freed {}",
                text::count(dropped.generations, "generation"),
                ByteSize(dropped.bytes)
            );
            let mut fields = Vec::from_iter(
                renumbered.iter().map(|manifest| ("graph", text::size_of_graph(manifest))),
            );
            fields.extend(map.clone().map(|map| ("map", map)));
            let text = text::fields(&fields) + &text::fields(&[("dropped", freed)]);
            let json = json!({ "map": map, "generations_dropped": dropped.generations, "bytes_freed": dropped.bytes });
            Outcome { text, json }.announce();
            Ok(())
        })
    }
}
