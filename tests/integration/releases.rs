//! Outputs that earlier releases stored, which every later one must open whole.
//!
//! Each folder of `tests/fixtures` is a graph, beside a `.csv` file of what it dumped to then.
//! They are never regenerated.

use std::path::Path;

use crate::support::{Ended, Sandbox};

#[test]
fn every_stored_fixture_opens_whole() {
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures");
    for name in ["v1-plain", "v1-typed", "v1-updated"] {
        let (sandbox, graph) = (Sandbox::new(), fixtures.join(name));
        let run = |arguments: &str| {
            Ended::from(sandbox.command(arguments).arg(&graph).output().unwrap()).succeeded()
        };
        run("verify");
        run("export --to graphbolt -o dataset");
        assert_eq!(run("dump"), std::fs::read_to_string(graph.with_extension("csv")).unwrap());
    }
}
