//! What a scheduler and the next job in a pipeline rely on: variables, JSON, and the ways in and out.

use std::os::unix::fs::MetadataExt;

use serde_json::Value;

use crate::stored::Stored;
use crate::support::Sandbox;
use crate::updates::{values, with_files};

const PAYMENTS: &str = "user,shop,status\n9,b,ok\n10,a,ok\n2,=1+1,it's\n";

#[test]
fn a_variable_is_only_ever_data() {
    let job = "# ${UNSET}\ninput = { paths = ['${NAME}.csv'], where = \"status = '${STATUS}'\" }\noutput = { path = 'g$${x}', parts = ${PARTS} }\n";
    let sandbox = with_files(&[("job.toml", job), ("a\"b.csv", PAYMENTS)]);
    sandbox.run("run job.toml --set NAME=a\"b --set STATUS=it's --set PARTS=2");
    assert_eq!(sandbox.run("dump g${x}"), "src,dst\n2,=1+1\n");
    assert_eq!(sandbox.run("dump g${x} --spreadsheet"), "src,dst\n2,'=1+1\n");
    assert_eq!(sandbox.json("g${x}/manifest.json")["parts"].as_array().unwrap().len(), 2);
    sandbox.attempt("run job.toml --set NAME=a").failed(2, &["job.toml:2", "--set STATUS="]);
}

#[test]
fn a_bad_condition_is_shown_on_its_line() {
    let sandbox = with_files(&[("in.csv", PAYMENTS)]);
    for (keys, words) in [
        ("input.where = 'status = '", "not SQL"),
        ("input.where = \"state = 'ok'\"", "no column \"state\""),
        ("masks = [{ edges = true, train.where = 'day < 3' }]", "no column \"day\""),
        ("step = [{ op = 'subgraph', nodes.where = 'age > 3' }]", "no feature age"),
    ] {
        sandbox.write("job.toml", format!("input.paths = ['in.csv']\n\n{keys}\n"));
        sandbox.attempt("run job.toml -o g").failed(2, &["job.toml:3", words]);
    }
}

#[test]
fn a_folder_that_cannot_match_is_not_opened() {
    let sandbox =
        with_files(&[("in/day=1/a.csv", PAYMENTS), ("in/day=2/a.parquet", "PAR1\x15 and no more")]);
    sandbox.attempt("build in -o g").failed(1, &["day=2"]);
    sandbox.run("build in -o g --where day<2");
    assert_eq!(sandbox.json("g/manifest.json")["num_edges"], 3);
    assert!(sandbox.attempt("build in -o none --where day>5").stderr.contains("holds of no row"));
}

#[test]
fn every_command_with_a_result_prints_one_object_or_nothing() {
    for style in ["--json", "--quiet"] {
        let sandbox = with_files(&[("in.csv", "src,dst\n1,2\n")]);
        for command in [
            "build in.csv -o g",
            "update g --add in.csv --key a",
            "update g --add in.csv --key a",
            "verify g",
            "export g --to nodes -o n.parquet",
            "report g -o g.html",
            "rollback g",
            "compact g --renumber",
            "generate rmat --scale 2 -o r.csv",
        ] {
            let printed = sandbox.run(&format!("{command} {style}"));
            let is_object = serde_json::from_str(&printed).is_ok_and(|it: Value| it.is_object());
            assert!(
                if style == "--json" { is_object } else { printed.is_empty() },
                "{command}: {printed}"
            );
        }
        for command in ["inspect g", "doctor", "build in.csv --dry-run"] {
            assert!(
                serde_json::from_str::<Value>(&sandbox.run(&format!("--json {command}")))
                    .unwrap()
                    .is_object()
            );
        }
    }
}

#[test]
fn the_natural_order_goes_by_each_types_own_ids() {
    let sandbox = with_files(&[("in.csv", "src,dst\n10,9\n9,10\n-2,x\n")]);
    let ids = |flags: &str| {
        sandbox.run(&format!("build in.csv -o g --overwrite --type user:pays:shop {flags}"));
        sandbox.run("verify g");
        Vec::from_iter(Stored::open(&sandbox.path("g")).nodes().into_iter().map(|(id, _)| id))
    };
    assert_eq!(ids("--order natural --workers 3"), ["-2", "9", "10", "10", "9", "x"]);
    assert_eq!(sandbox.json("g/manifest.json")["version"], 2);
    assert_eq!(ids(""), ["-2", "10", "9", "10", "9", "x"]);
    assert_eq!(sandbox.json("g/manifest.json")["version"], 1);
}

#[test]
fn scores_are_attached_to_an_updated_graph_whose_files_are_linked() {
    let sandbox = with_files(&[
        ("in.csv", "src,dst\n1,a\n2,b\n"),
        ("more.csv", "src,dst\n3,c\n4,a\n"),
        ("scores.csv", "id,score\n4,0.4\n2,0.2\n3,0.3\n1,0.1\n7,0.7\n"),
    ]);
    sandbox.run("build in.csv -o built --type user:pays:shop");
    sandbox.run("update built --add more.csv");
    let attach = "--node-table scores.csv --node-type user --workers 3";
    assert!(
        sandbox
            .attempt(&format!("build --from built -o g {attach}"))
            .stderr
            .contains("1 row of no node")
    );
    assert_eq!(values(&sandbox, "node.user.score.npy"), [0.1, 0.2, 0.3, 0.4]);
    let inode = |part: &str| sandbox.path(part).join("indices.npy").metadata().unwrap().ino();
    assert_eq!(inode("g/part-00000"), inode("built/gen-00001/part-00000"));

    sandbox.write("scores.csv", "id,score\n2,5\n");
    let again = format!("build --from g -o g --overwrite --missing zero {attach}");
    sandbox.attempt(&again).failed(2, &["has a feature score already"]);
    sandbox.run(&format!("{again} --stored replace"));
    assert_eq!(values(&sandbox, "node.user.score.npy"), [0.0, 5.0, 0.0, 0.0]);
    sandbox.run("verify g");
    sandbox.run("verify built");
}

#[test]
fn a_step_chooses_nodes_by_features_and_by_ids() {
    let sandbox = Sandbox::new();
    sandbox.write("in.csv", "src,dst\n1,2\n2,3\n3,4\n4,1\n");
    sandbox.write("users.csv", "id,age,land\n1,20,NZ\n2,30,\n3,40,DE\n4,50,NZ\n");
    let kept = |nodes: &str| {
        let job = "input.paths = ['in.csv']\nnodes = [{ paths = ['users.csv'] }]";
        sandbox.write(
            "job.toml",
            format!("{job}\nstep = [{{ op = 'subgraph', nodes = {{ {nodes} }} }}]"),
        );
        sandbox.attempt("run job.toml -o g --overwrite --workers 3")
    };
    for (nodes, ages) in [
        ("where = \"land <> 'DE' OR id = 3\"", &[20.0, 40.0, 50.0][..]),
        ("where = 'land IS NULL'", &[30.0]),
        ("ids = [4, '2', 1], where = 'age > 25'", &[30.0, 50.0]),
    ] {
        kept(nodes).succeeded();
        assert_eq!(values(&sandbox, "node.age.npy"), ages, "{nodes}");
    }
    kept("ids = [1, 5]").failed(1, &["lacks 1", "\"5\""]);
}
