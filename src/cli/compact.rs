//! `compact`: drops a graph's old generations.

use std::path::PathBuf;

use bytesize::ByteSize;
use clap::Args;

use super::{print, text};
use crate::Result;

#[derive(Args)]
pub struct Compact {
    /// The graph's folder
    dir: PathBuf,
    /// How many generations to keep besides the present one
    #[arg(long, value_name = "N", default_value_t = 0)]
    keep: usize,
}

impl Compact {
    pub fn execute(self) -> Result<()> {
        let dropped = crate::compact(&self.dir, self.keep)?;
        let generations = text::count(dropped.generations, "generation");
        print(&format!("dropped {generations}, and freed {}\n", ByteSize(dropped.bytes)))
    }
}
