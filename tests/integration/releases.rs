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

/// Each archive of `tests/released` has some commands, their inputs, and in `out` what they wrote.
fn unpack(archive: &Path) -> Sandbox {
    let sandbox = Sandbox::new();
    let tar = flate2::read::GzDecoder::new(std::fs::File::open(archive).unwrap());
    tar::Archive::new(tar).unpack(sandbox.path("")).unwrap();
    sandbox
}

#[test]
fn the_commands_of_each_release_write_what_they_did_and_what_it_stored_goes_on() {
    let archives = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released").read_dir();
    let archives: Vec<_> = archives.unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!archives.is_empty());
    for archive in archives {
        let [then, now] = [(); 2].map(|()| unpack(&archive));
        std::fs::remove_dir_all(now.path("out")).unwrap();
        for command in now.json("commands.json").as_array().unwrap() {
            now.run(command.as_str().unwrap());
        }
        assert_eq!(then.digest_but_input("out"), now.digest_but_input("out"));

        let outputs = then.list("out").into_iter().map(|name| format!("out/{name}"));
        for graph in outputs.filter(|output| then.path(output).join("manifest.json").exists()) {
            then.run(&format!("verify {graph}"));
        }
        for sandbox in [&then, &now] {
            sandbox.run("update out/updated --add gone.csv");
            sandbox.run("compact out/updated --renumber");
        }
        assert_eq!(then.digest("out/updated"), now.digest("out/updated"));
    }
}
