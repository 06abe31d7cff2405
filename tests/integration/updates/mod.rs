//! `update`, `follow` and `compact`, against a model of the graph in original ids.

mod daily;
mod features;
mod follow;
mod generations;
mod model;
mod sequences;
mod usage;

pub use self::features::values;
use crate::support::Sandbox;

/// The rows that `dump` prints, in sorted order and without the header.
fn dumped(sandbox: &Sandbox, graph: &str) -> Vec<String> {
    let text = sandbox.run(&format!("dump {graph}"));
    let mut rows: Vec<_> = text.lines().skip(1).map(String::from).collect();
    rows.sort();
    rows
}

/// A sandbox with these files.
pub fn with_files(files: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::new();
    files.iter().for_each(|(name, contents)| sandbox.write(name, contents));
    sandbox
}
