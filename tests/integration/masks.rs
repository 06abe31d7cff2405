//! Masks that follow from rules, for edges and for nodes, through builds and updates.

use std::collections::BTreeMap;
use std::fmt::Write;

use crate::random::Random;
use crate::stored::Stored;
use crate::support::Sandbox;
use crate::updates::values;

/// Rows whose `ts` is their number, halved so that pairs of them tie.
fn payments(rows: std::ops::Range<u64>) -> String {
    let mut random = Random::new(rows.start);
    rows.fold("src,dst,ts\n".into(), |mut text, row| {
        writeln!(text, "{},{},{}", random.below(90), random.below(90), row / 2).unwrap();
        text
    })
}

fn built(keys: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("early.csv", payments(0..2000));
    sandbox.write("late.csv", payments(2000..2400));
    sandbox.write(
        "job.toml",
        format!("input = {{ paths = ['early.csv'], features = ['ts'] }}\n{keys}"),
    );
    sandbox.run("run job.toml -o g --parts 3 --workers 1");
    sandbox.run("run job.toml -o many --parts 3 --workers 2 --processes 2");
    assert_eq!(sandbox.digest("g"), sandbox.digest("many"));
    sandbox
}

/// For each node or edge, the place from 1 of the only mask that has it, or 0.
fn sets(sandbox: &Sandbox, prefix: &str) -> Vec<f64> {
    let [train, val, test] =
        ["train", "val", "test"].map(|name| values(sandbox, &format!("{prefix}.{name}_mask.npy")));
    assert!((0..train.len()).all(|at| train[at] + val[at] + test[at] <= 1.0));
    (0..train.len()).map(|at| train[at] + 2.0 * val[at] + 3.0 * test[at]).collect()
}

#[test]
fn shares_of_time_end_where_they_did_in_the_build() {
    let sandbox = built(
        "graph = { duplicates = 'keep', undirected = true, drop-self-loops = true }\nmasks = [{ edges = true, time = 'ts', train = 0.7, val = 0.2, test = 0.1 }]",
    );
    let ends = &sandbox.json("g/manifest.json")["input"]["masks"][0]["ends"];
    let [train, val] = [0, 1].map(|at| ends[at].as_f64().unwrap());
    assert!((train - 700.0).abs() < 10.0 && (val - 900.0).abs() < 10.0, "{ends}");
    sandbox.run("update g --add late.csv");
    let by_time = values(&sandbox, "edge.ts.npy")
        .into_iter()
        .map(|ts| 1.0 + f64::from(ts >= train) + f64::from(ts >= val));
    assert_eq!(sets(&sandbox, "edge"), Vec::from_iter(by_time));
}

#[test]
fn a_drawn_edge_is_with_its_reverse_and_an_update_draws_as_a_build_would() {
    for graph in ["{}", "{ undirected = true }", "{ undirected = true, duplicates = 'keep' }"] {
        let sandbox = built(&format!(
            "graph = {graph}\nmasks = [{{ edges = true, train = 0.6, val = 0.2, test = 0.2 }}]"
        ));
        let by_edge = || {
            let folder = sandbox.path("g");
            let stored = Stored::open(&folder);
            let is_kept = graph.contains("keep");
            let mut all = BTreeMap::new();
            let dumped = sandbox.run("dump g");
            for ((row, id), set) in
                dumped.lines().skip(1).zip(stored.array("edge_ids.npy")).zip(sets(&sandbox, "edge"))
            {
                let (src, dst) = row.split_once(',').unwrap();
                let key = (
                    src.min(dst).to_owned(),
                    src.max(dst).to_owned(),
                    if is_kept { id as u64 } else { 0 },
                );
                assert_eq!(*all.entry(key).or_insert(set), set, "{graph}");
            }
            all
        };
        sandbox.run("update g --add late.csv --workers 2");
        let updated = by_edge();
        let trained =
            updated.values().filter(|&&set| set == 1.0).count() as f64 / updated.len() as f64;
        assert!((trained - 0.6).abs() < 0.05, "{trained}");
        sandbox.run("run job.toml early.csv late.csv -o g --overwrite");
        assert_eq!(by_edge(), updated, "{graph}");
    }
}

#[test]
fn fractions_share_out_the_nodes_that_no_condition_takes() {
    let sandbox = Sandbox::new();
    let users = |ids: std::ops::Range<u64>| String::from_iter(ids.map(|id| format!("{id},{id}\n")));
    sandbox.write("edges.csv", "src,dst\n1,2\n");
    sandbox.write("users.csv", format!("id,joined\n{}", users(0..400)));
    sandbox.write("more.csv", format!("id,joined\n{}", users(400..450)));
    let job = "input.paths = ['edges.csv']\nnodes = [{ paths = ['users.csv'] }]\n[[masks]]\ntrain = 0.5\nval = 0.5\ntest.where = 'joined >= 300'\n";
    sandbox.write("job.toml", job);
    sandbox.run("run job.toml -o g --parts 2");
    sandbox.run("update g --add edges.csv --node-table more.csv");
    let joined = values(&sandbox, "node.joined.npy");
    assert_eq!(joined.len(), 450);
    assert!(
        joined
            .into_iter()
            .zip(sets(&sandbox, "node"))
            .all(|(joined, set)| set > 0.0 && (set == 3.0) == (joined >= 300.0))
    );

    sandbox.write("job.toml", job.replace("val = 0.5", "val.where = 'joined BETWEEN 200 AND 300'"));
    sandbox.attempt("run job.toml -o h").failed(1, &["users.csv:302", "two masks"]);
}
