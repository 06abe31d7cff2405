//! Generations: whole or absent, readable while they are kept, and gone after `compact`.

use graphmill::Graph;

use super::{dumped, with_files};
use crate::support::Sandbox;

/// A graph `g` with the nodes 1, 2 and 3, each in a part of its own.
fn triangle() -> Sandbox {
    let sandbox =
        with_files(&[("old", "1 2\n2 3\n3 1\n"), ("first", "1 3\n"), ("second", "2 1\n")]);
    sandbox.run("build old -o g --parts 3");
    sandbox
}

fn paths(sandbox: &Sandbox) -> Vec<String> {
    let parts = Graph::open(sandbox.path("g")).unwrap().manifest().parts.clone();
    parts.into_iter().map(|part| part.path).collect()
}

#[test]
fn only_the_parts_that_change_are_written() {
    let sandbox = triangle();
    // An edge that is there already, and one to remove that is not, change nothing.
    sandbox.run("update g --add first --add old --remove second");
    assert_eq!(paths(&sandbox), ["gen-00001/part-00000", "part-00001", "part-00002"]);
    assert_eq!(sandbox.list("g/gen-00001"), ["part-00000", "previous.json"]);
}

#[test]
fn an_open_generation_stays_readable_until_it_is_dropped() {
    let sandbox = triangle();
    let mut opened = Vec::new();
    for file in ["first", "second", "first --remove old"] {
        opened.push(Graph::open(sandbox.path("g")).unwrap());
        sandbox.run(&format!("update g --add {file}"));
    }
    let readable = || Vec::from_iter(opened.iter().map(|graph| graph.verify().is_ok()));
    assert_eq!(readable(), [true, true, true]);
    assert!(sandbox.run("compact g --keep 1").starts_with("dropped  2 generations"));
    assert_eq!(readable(), [false, false, true]);

    sandbox.write("g/part-00002/notes.txt", "mine");
    assert!(sandbox.run("compact g").starts_with("dropped  1 generation,"));
    assert_eq!(sandbox.list("g"), ["gen-00003", "manifest.json", "part-00002", "run.json"]);
    assert_eq!(sandbox.list("g/part-00002"), ["notes.txt"]);
    sandbox.run("verify g");
    assert_eq!(dumped(&sandbox, "g"), ["1,3", "2,1"]);
}

#[test]
fn a_failure_or_a_kill_at_any_point_leaves_the_old_generation() {
    let (sandbox, undisturbed) = (triangle(), triangle());
    let before = dumped(&sandbox, "g");
    for point in ["read", "number", "exchange", "sort", "write", "commit", "manifest", "swap"] {
        for how in ["error", "kill"] {
            let fault = format!("export GRAPHMILL_TEST_FAULT='{how} {point} 0'");
            let ended = sandbox.attempt_after(&fault, "update g --add second --workers 2");
            assert_eq!(ended.code, (how == "error").then_some(1), "{how} at {point}");
            sandbox.run("verify g");
            assert_eq!(dumped(&sandbox, "g"), before, "{how} at {point}");
        }
    }
    assert!(sandbox.path("g/gen-00001").exists(), "the last kill came just before the commit");
    for sandbox in [&sandbox, &undisturbed] {
        sandbox.run("update g --add first");
    }
    assert_eq!(sandbox.digest("g"), undisturbed.digest("g"));
    assert_eq!(sandbox.list(""), undisturbed.list(""));
}

#[test]
fn a_build_may_overwrite_all_generations_but_nothing_else() {
    let sandbox = triangle();
    sandbox.run("update g --add first");
    sandbox.attempt_after("export GRAPHMILL_TEST_FAULT='kill swap 0'", "update g --add second");
    sandbox.write("g/gen-00001/notes.txt", "mine");
    sandbox.attempt("build old -o g --overwrite").failed(1, &["notes.txt", "in the way"]);
    std::fs::remove_file(sandbox.path("g/gen-00001/notes.txt")).unwrap();
    sandbox.run("build old -o g --overwrite");
    assert_eq!(sandbox.list("g"), ["manifest.json", "part-00000", "run.json"]);
}

#[test]
fn damage_is_not_copied_into_a_generation_with_fresh_checksums() {
    let sandbox = triangle();
    let path = sandbox.path("g/part-00000/indices.npy");
    let mut bytes = std::fs::read(&path).unwrap();
    bytes[128] ^= 1;
    std::fs::write(path, bytes).unwrap();
    sandbox.attempt("update g --add first").failed(1, &["indices.npy", "checksum"]);
}

#[test]
fn a_manifest_whose_ranges_and_types_disagree_is_damaged() {
    let sandbox = with_files(&[("old", "1 2\n"), ("new", "3 4\n")]);
    sandbox.run("build old -o g --bipartite");
    sandbox.run("update g --add new");
    let mut manifest = sandbox.json("g/manifest.json");
    assert_eq!(manifest["parts"][0]["nodes_by_range"], serde_json::json!([[1, 1], [1, 1]]));
    manifest["parts"][0]["nodes_by_range"][1] = serde_json::json!([2, 0]);
    sandbox.write("g/manifest.json", manifest.to_string());
    sandbox.attempt("dump g").failed(1, &["node types do not add up"]);
}
