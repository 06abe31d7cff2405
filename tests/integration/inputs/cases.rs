//! Replays `tests/cases`: awkward inputs, each with the graph or the error that it must give.

use std::fs;
use std::path::Path;

use serde::Deserialize;
use serde_json::{Value, json};

use super::dumped;
use crate::support::{Ended, Sandbox};

/// An `expected.json`.
#[derive(Deserialize)]
struct Case {
    args: Vec<String>,
    #[serde(flatten)]
    outcome: Outcome,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Outcome {
    Graph { nodes: u64, edges: Vec<Vec<Value>> },
    Error { error_mentions: Vec<String> },
}

#[test]
fn each_case_has_its_outcome_with_any_number_of_workers() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases");
    let paths = fs::read_dir(root).unwrap().map(|entry| entry.unwrap().path());
    let folders: Vec<_> = paths.filter(|path| path.is_dir()).collect();
    assert!(!folders.is_empty());
    for folder in folders {
        let case =
            serde_json::from_slice(&fs::read(folder.join("expected.json")).unwrap()).unwrap();
        for workers in [1, 2, 3, 8] {
            println!("{} with {workers} workers", folder.display());
            replay(&folder, &case, workers);
        }
    }
}

fn replay(folder: &Path, case: &Case, workers: usize) {
    let sandbox = Sandbox::new();
    let mut command = sandbox.command(&format!("build --workers {workers} -o"));
    command.arg(sandbox.path("out")).args(&case.args).current_dir(folder);
    let ended = Ended::from(command.output().unwrap());
    match &case.outcome {
        Outcome::Error { error_mentions } => {
            ended.failed(1, &error_mentions.iter().map(String::as_str).collect::<Vec<_>>());
            assert_eq!(sandbox.list(""), [""; 0]);
        }
        Outcome::Graph { nodes, edges } => {
            ended.succeeded();
            sandbox.run("verify out");
            assert_eq!(sandbox.json("out/manifest.json")["num_nodes"], *nodes);
            let stored = dumped(&sandbox, "out").into_iter().map(|row| {
                let weight = row.get(2).map(|weight| weight.parse::<f64>().unwrap());
                json!([row[0], row[1], weight])
            });
            let expected = edges
                .iter()
                .map(|edge| json!([edge[0], edge[1], edge.get(2).and_then(Value::as_f64)]));
            assert_eq!(sorted(stored), sorted(expected));
        }
    }
}

fn sorted(edges: impl Iterator<Item = Value>) -> Vec<String> {
    let mut edges: Vec<_> = edges.map(|edge| edge.to_string()).collect();
    edges.sort();
    edges
}
