//! `rollback`: makes the generation before the present one current again.

use std::path::PathBuf;

use clap::Args;
use serde_json::json;

use super::build::runner;
use super::outcome::Outcome;
use super::text;
use crate::Result;

#[derive(Args)]
pub struct Rollback {
    /// The graph's folder
    dir: PathBuf,
    /// Undo only the update of this key, and nothing if the graph does not hold it, so that a retry is safe
    #[arg(long, value_name = "NAME")]
    key: Option<String>,
}

impl Rollback {
    pub fn execute(self) -> Result<()> {
        let (manifest, undone) = runner()?.rollback(&self.dir, self.key.as_deref())?;
        let what = undone
            .as_ref()
            .map_or("nothing: the graph holds no update of that key".into(), text::generation);
        let fields = [
            ("undone", what),
            ("graph", text::size_of_graph(&manifest)),
            ("generation", manifest.generation().to_string()),
        ];
        Outcome::of_graph(text::fields(&fields), &manifest, json!({ "undone": undone })).announce();
        Ok(())
    }
}
