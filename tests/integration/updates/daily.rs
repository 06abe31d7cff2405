//! Updates that a scheduler runs: keys, going back, expiry, removed nodes, and what a graph remembers.

use std::collections::BTreeSet;
use std::fmt::Write;

use super::{values, with_files};
use crate::random::Random;
use crate::stored::{Stored, numbers};
use crate::support::Sandbox;

#[test]
fn a_key_is_applied_once_and_a_rollback_restores_every_byte() {
    let sandbox = with_files(&[
        ("in.csv", "src,dst,weight\n1,2,1\n"),
        ("day.csv", "src,dst,weight\n1,2,5\n2,3,1\n"),
    ]);
    sandbox.run("build in.csv -o g --parts 2");
    sandbox.attempt("rollback g").failed(2, &["no update to undo"]);
    let built = sandbox.digest("g");
    sandbox.run("update g --add day.csv --key mon");
    let monday = sandbox.digest("g");
    assert!(
        sandbox.run("update g --add gone.csv --key mon --processes 2").contains("already holds")
    );
    sandbox.run("update g --add day.csv --key tue");
    assert!(sandbox.run("inspect g").contains("1 (key mon): 3 nodes and 2 edges"));
    sandbox.attempt("rollback g --key mon").failed(2, &["later ones"]);

    assert_eq!(sandbox.attempt_with_fault("rollback g", "kill swap 0").code, None);
    assert_eq!(sandbox.json("g/manifest.json")["update"]["key"], "tue");
    for _ in 0..2 {
        sandbox.run("rollback g --key tue");
        assert_eq!(sandbox.digest("g"), monday);
    }
    sandbox.run("rollback g");
    assert_eq!(sandbox.digest("g"), built);

    sandbox.run("update g --add day.csv --key mon");
    sandbox.run("compact g --renumber");
    sandbox.attempt("rollback g").failed(2, &["has been dropped"]);
    sandbox.run("update g --add day.csv --key mon");
    assert_eq!(sandbox.run("dump g"), "src,dst,weight\n1,2,6.0\n2,3,1.0\n");
}

#[test]
fn expired_edges_and_removed_nodes_leave_what_a_model_does() {
    for (seed, flags) in [
        (1, "--layout csr,csc"),
        (2, "--undirected --layout csc"),
        (3, "--undirected --bipartite --partition hash"),
    ] {
        let (sandbox, mut random) = (Sandbox::new(), Random::new(seed));
        let mut model = BTreeSet::new();
        let mut write_day = |day: u64, model: &mut BTreeSet<[u64; 3]>| {
            let mut text = String::from("src,dst,ts\n");
            for ts in day * 200..day * 200 + 200 {
                let [src, dst] = [random.below(12 + day), 100 + random.below(6)];
                writeln!(text, "{src},{dst},{ts}").unwrap();
                model.insert([src, dst, ts]);
            }
            sandbox.write("day.csv", text);
        };
        write_day(0, &mut model);
        sandbox.run(&format!(
            "build day.csv -o g --parts 3 --duplicates keep --edge-features ts {flags}"
        ));
        let of_type = if flags.contains("bipartite") { "type = 'src'" } else { "" };
        for day in 1..4 {
            let before = Stored::open(&sandbox.path("g")).nodes();
            let (first, last) = (day * 90, day * 200 - 30);
            model.retain(|&[src, _, ts]| src != day && (first..=last).contains(&ts));
            write_day(day, &mut model);
            let changes = format!(
                "add = [{{ paths = ['day.csv'] }}]\nremove = [{{ where = 'ts NOT BETWEEN {first} AND {last}' }}]\n[[remove-nodes]]\nids = [{day}]\n{of_type}"
            );
            sandbox.write("changes.toml", changes);
            sandbox.run(&format!("update g --changes changes.toml --workers {day}"));
            sandbox.run("verify g");

            let file =
                sandbox.json("g/manifest.json")["features"][0]["file"].as_str().unwrap().to_owned();
            let dumped = sandbox.run("dump g");
            let edges = dumped.lines().skip(1).zip(values(&sandbox, &file)).map(|(row, ts)| {
                let [a, b] =
                    [0, 1].map(|at| row.split(',').nth(at).unwrap().parse::<u64>().unwrap());
                [a.min(b), a.max(b), ts as u64]
            });
            let edges = Vec::from_iter(edges);
            assert_eq!(edges.len(), model.len() * (1 + usize::from(flags.contains("undirected"))));
            assert_eq!(BTreeSet::from_iter(edges), model, "{flags}");
            assert!(Stored::open(&sandbox.path("g")).nodes().starts_with(&before));
        }
    }
}

#[test]
fn a_removed_node_keeps_its_number_until_an_edge_or_a_renumbering_comes() {
    let sandbox = with_files(&[
        ("in.csv", "src,dst\n1,2\n2,3\n3,4\n"),
        ("users.csv", "id,age,set\n1,10,train\n2,20,train\n3,30,train\n4,40,train\n"),
        ("gone.txt", "2\n4\n9\n"),
        ("back.csv", "src,dst\n4,1\n"),
    ]);
    sandbox.run("build in.csv -o g --parts 2 --node-table users.csv --split set");
    assert!(sandbox.run("update g --remove-nodes gone.txt").contains("2 nodes; 1 absent"));
    assert_eq!(sandbox.run("dump g"), "src,dst\n");
    sandbox.run("update g --node-table users.csv --stored replace");
    assert_eq!(values(&sandbox, "node.train_mask.npy"), [1.0, 0.0, 1.0, 0.0]);
    sandbox.run("update g --add back.csv");
    assert_eq!(values(&sandbox, "node.graphmill.removed.npy"), [0.0, 1.0, 0.0, 0.0]);

    sandbox.run("compact g --renumber --workers 3");
    sandbox.run("verify g");
    assert_eq!(
        numbers(&sandbox.path("g/gen-00004/new_numbers.npy")).unwrap(),
        [0.0, -1.0, 1.0, 2.0]
    );
    assert_eq!(values(&sandbox, "node.age.npy"), [10.0, 30.0, 40.0]);
}

#[test]
fn files_like_the_builds_are_read_as_those_were_and_plain_ones_as_ever() {
    let sandbox = with_files(&[
        ("in.csv", "n;payee;payer;sum\n1;b;a;1,5\n"),
        ("alike.csv", "n;payee;payer;sum\n2;c;a;2,5\n"),
        ("named.csv", "payee,sum,payer\nd,3.5,a\n"),
        ("plain.csv", "src,dst,weight\na,e,4.5\n"),
        ("gone.csv", "payee,payer\nb,a\n"),
        ("job.toml", "step = [{ op = 'degrees' }]"),
    ]);
    sandbox.run(
        "run job.toml in.csv -o g --src payer --dst payee --weight sum --decimal-comma --where n>0",
    );
    assert!(
        sandbox
            .attempt("update g --add alike.csv")
            .stderr
            .contains("the build kept only those where n>0")
    );
    for flags in ["--add named.csv", "--add plain.csv", "--remove gone.csv"] {
        sandbox.run(&format!("update g {flags}"));
    }
    assert_eq!(sandbox.run("dump g"), "src,dst,weight\na,c,2.5\na,d,3.5\na,e,4.5\n");
}

#[test]
fn a_new_node_without_a_row_gets_what_each_features_rule_gives() {
    let job = "input.paths = ['in.csv']\n[[nodes]]\npaths = ['users.csv']\nfeatures = [{ name = 'age', missing = 30, transform = 'min-max' }, { name = 'pay', missing = 'mean' }, { name = 'x', join = ['pay', 'age'] }]";
    let sandbox = with_files(&[
        ("job.toml", job),
        ("in.csv", "src,dst\n1,2\n"),
        ("users.csv", "id,age,pay\n1,10,1\n2,50,4\n"),
        ("more.csv", "src,dst\n1,3\n"),
    ]);
    sandbox.run("run job.toml -o g");
    sandbox.run("update g --add more.csv");
    assert_eq!(values(&sandbox, "node.x.npy"), [1.0, 0.0, 4.0, 1.0, 2.5, 0.5]);
    sandbox.write("older.csv", "id,age\n2,90\n");
    sandbox.run("update g --node-table older.csv --stored replace");
    assert_eq!(values(&sandbox, "node.x.npy"), [1.0, 0.0, 4.0, 2.0, 2.5, 0.5]);
}

#[test]
fn a_where_holds_for_both_sides_and_a_day_that_has_not_landed_keeps_its_key() {
    let sandbox =
        with_files(&[("t.csv", "src,dst,ts\n1,2,2026-03-01\n2,3,2026-03-05\n1,2,2026-03-06\n")]);
    sandbox.write("gone.csv", "src,dst,ts\n1,2,2026-03-01\n2,3,2026-03-09\n");
    sandbox.run("build t.csv -o g --edge-features ts");
    sandbox.run("update g --add t.csv --remove gone.csv --where ts>'2026-03-08' --key day");
    assert_eq!(sandbox.run("dump g"), "src,dst\n1,2\n");
    sandbox.run("update g --add gone.csv --where ts>'2026-03-08' --key day");
    assert_eq!(sandbox.run("dump g"), "src,dst\n1,2\n2,3\n");

    let expiry = sandbox.attempt("update g --remove-where ts<'2026-03-02'");
    assert!(expiry.stderr.contains("each one's first row"), "{}", expiry.stderr);
}

#[test]
fn a_column_goes_before_a_folders_key_and_moved_endpoints_are_mentioned() {
    let sandbox = with_files(&[("plain.csv", "7,8\n")]);
    for (day, rows) in [(1, "1,2,1\n"), (2, "2,3,1\n3,4,2\n")] {
        std::fs::create_dir_all(sandbox.path(&format!("t/day={day}"))).unwrap();
        sandbox.write(&format!("t/day={day}/a.csv"), format!("src,dst,day\n{rows}"));
    }
    sandbox.run("build t -o g --where day=1 --no-weights");
    assert_eq!(sandbox.run("dump g"), "src,dst\n1,2\n2,3\n");

    sandbox.run("build plain.csv -o h --src 2 --dst 1");
    let update = sandbox.attempt("update h --add plain.csv");
    assert!(update.stderr.contains("it has no header"), "{}", update.stderr);
}

#[test]
fn the_least_bucket_is_not_a_gap_and_a_masks_column_is_no_feature() {
    let sandbox = with_files(&[
        ("a.csv", "src,dst,v\n1,2,10\n2,3,\n"),
        ("b.csv", "src,dst,v\n1,2,\n2,3,4\n3,4,\n"),
        ("n.csv", "id,age,year\n1,5,1\n2,6,2\n3,7,3\n"),
        ("m.csv", "year,id,age\n1,4,8\n"),
    ]);
    sandbox.write(
        "job.toml",
        "input.paths = ['a.csv']
         input.features = [{ name = 'v', missing = 'nan', buckets = [3, 6], duplicates = 'min' }]
         nodes = [{ paths = ['n.csv'], id = 'id', features = ['age'] }]
         masks = [{ train = { where = 'year < 2' } }]",
    );
    sandbox.run("run job.toml -o g");
    sandbox.run("update g --add b.csv --node-table m.csv");
    let folder = sandbox.path("g");
    let stored = Stored::open(&folder);
    assert_eq!(stored.array("edge.v.npy"), [2.0, 1.0, -1.0]);
    assert_eq!(stored.array("node.train_mask.npy"), [1.0, 0.0, 0.0, 1.0]);
}
