//! What `update` reads, what it says, and what it refuses.

use super::{dumped, with_files};

#[test]
fn ids_match_by_their_text_whatever_their_type() {
    let sandbox = with_files(&[
        ("texts", "src,dst\n7,x\n07,7\n"),
        ("integers", "src,dst\n7,8\n"),
        ("mixed", "src,dst\n7,8\nx,y\n"),
    ]);
    sandbox.run("build texts -o texts.g");
    sandbox.run("update texts.g --add integers");
    assert_eq!(dumped(&sandbox, "texts.g"), ["07,7", "7,8", "7,x"]);
    assert_eq!(sandbox.json("texts.g/manifest.json")["num_nodes"], 4);

    sandbox.run("build integers -o integers.g");
    sandbox.attempt("update integers.g --add mixed").failed(2, &["integers", "\"x\""]);
    let said = sandbox.run("update integers.g --remove mixed");
    assert!(said.contains("1 edge, from 2 rows; 1 absent"), "{said}");
}

#[test]
fn changes_come_in_any_format_and_from_standard_input() {
    let matrix = "%%MatrixMarket matrix coordinate integer symmetric\n3 3 1\n3 1 5\n";
    let sandbox = with_files(&[
        ("old", "src,dst,weight\n1,2,0.5\n2,3,1\n"),
        ("new.mtx", matrix),
        ("gone", "2;3\n"),
    ]);
    sandbox.run("build old -o g");
    sandbox.run("export g --to parquet -o again.parquet");
    sandbox.run("update g --add again.parquet --add new.mtx");
    sandbox.attempt_after("exec <gone", "update g --remove -").succeeded();
    assert_eq!(dumped(&sandbox, "g"), ["1,2,1.0", "1,3,5.0", "3,1,5.0"]);
    sandbox.run("verify g");
}

#[test]
fn skipped_rows_are_counted_and_listed_in_their_generation() {
    let sandbox = with_files(&[
        ("old", "src,dst\n1,2\n"),
        ("new", "src,dst\n2,3\n4,\n"),
        ("gone", "src,dst\n,2\n"),
    ]);
    sandbox.run("build old -o g");
    sandbox.attempt("update g --add new").failed(1, &["new:3"]);
    let said = sandbox.run("update g --add new --remove gone --bad-rows skip --workers 2");
    assert!(said.contains("2 rows (see gen-00001/rejected.jsonl)"), "{said}");
    let listed = std::fs::read_to_string(sandbox.path("g/gen-00001/rejected.jsonl")).unwrap();
    let file = |line| serde_json::from_str::<serde_json::Value>(line).unwrap()["file"].clone();
    assert_eq!(Vec::from_iter(listed.lines().map(file)), ["gone", "new"]);
    for command in ["compact g", "verify g", "report g -o report.html"] {
        sandbox.run(command);
    }
}

#[test]
fn what_cannot_be_applied_is_refused_with_the_reason() {
    let sandbox = with_files(&[
        ("plain", "src,dst,kind\na,b,x\nb,c,y\n"),
        ("weighted", "src,dst,weight\na,b,3e38\n"),
        ("job.toml", "input.paths = ['weighted']\nstep = [{ op = 'top-k', k = 1 }]"),
    ]);
    sandbox.run("build plain -o p --partition hash");
    sandbox.run("build plain -o t --relation kind");
    sandbox.run("build weighted -o w --weight-type f32");
    sandbox.run("run job.toml -o s");
    for (arguments, code, reason) in [
        ("p", 2, "no edges to add or remove"),
        ("nowhere --add plain", 1, "nowhere"),
        ("p --add plain --relation kind", 2, "has no types"),
        ("p --add weighted --weight weight", 2, "takes no weights"),
        ("p --add plain --assignment weighted", 2, "no choice"),
        ("p --remove plain --node-table plain", 2, "adds no edges"),
        ("s --add weighted", 2, "the step `top-k`"),
        ("t --add weighted", 2, "--type"),
        ("t --add plain --type node:x:robot", 2, "no node type robot"),
        ("w --add plain", 2, "have none"),
        ("w --add weighted", 1, "more than their type can hold"),
    ] {
        sandbox.attempt(&format!("update {arguments}")).failed(code, &[reason]);
    }
    assert_eq!(sandbox.list(""), ["job.toml", "p", "plain", "s", "t", "w", "weighted"]);
}

#[test]
fn what_may_be_a_slip_gets_a_warning_and_a_sure_one_an_error() {
    let sandbox = with_files(&[
        ("wide", "day,buyer,good\n1,a,b\n"),
        ("other", "day,payer,payee\n1,a,b\n"),
        ("pairs", "src,dst\na,b\n"),
        ("feed", "-,a,b\n"),
        ("headed", "OP;src;dst\n-;a;b\n"),
        ("parts", "id,part\na,0\nb,0\n"),
        ("job.toml", "graph.undirected = true\nedges = [{ type = 'u:buys:i', paths = ['pairs'] }]"),
    ]);
    sandbox.run("build wide -o g --src buyer --dst good");
    sandbox.run("build pairs -o assigned --assignment parts");
    sandbox.run("run job.toml -o t");
    for (arguments, warning) in [
        ("g --remove other", "pass `--src` and `--dst`"),
        ("g --remove other --src payer --dst payee", ""),
        ("g --remove wide", ""),
        ("t --remove pairs --type u:byus:i", "no edge type u:byus:i, so none"),
        ("t --add pairs --type u:sells:i", "no edge type u:sells:i, so it is being added"),
        ("t --add pairs --type u:sells:i", ""),
    ] {
        let ending = sandbox.attempt(&format!("update {arguments}"));
        let is_expected = ending.stderr.is_empty() == warning.is_empty();
        assert!(is_expected && ending.stderr.contains(warning), "{arguments}: {ending:?}");
        ending.succeeded();
    }
    for (command, reason) in [
        ("update g --add feed", "follow"),
        ("update g --add headed", "follow"),
        ("update t --add pairs --type i:rev_buys:u", "only mirror those of u:buys:i"),
        ("update t --remove pairs --type i:rev_buys:u", "only mirror those of u:buys:i"),
        ("compact assigned --renumber", "no rule"),
    ] {
        sandbox.attempt(command).failed(2, &[reason]);
    }
}

#[test]
fn zeros_stand_only_for_columns_that_are_missing() {
    let sandbox = with_files(&[("old", "src,dst,x,y\na,b,1,2\n"), ("new", "src,dst,Y\nb,a,4\n")]);
    sandbox.run("build old -o g --edge-features x,y");
    sandbox.run("update g --add new --missing zero");
    let values = |name| super::features::values(&sandbox, name);
    assert_eq!([values("edge.x.npy"), values("edge.y.npy")], [[1.0, 0.0], [2.0, 4.0]]);
}

#[test]
fn steps_start_from_an_updated_graph_and_choose_by_no_stale_number() {
    let sandbox = with_files(&[
        ("old", "src,dst\na,b\nc,d\n"),
        ("new", "src,dst\naa,b\nx,\n"),
        ("degrees.toml", "from = 'g'\nstep = [{ op = 'degrees' }]"),
        ("flip.toml", "from = 'g'\nstep = [{ op = 'transpose' }]"),
        ("first.toml", "from = 'g'\nstep = [{ op = 'subgraph', nodes = { range = [0, 3] } }]"),
    ]);
    sandbox.run("build old -o g --parts 2");
    sandbox.run("update g --add new --bad-rows skip");
    sandbox.run("run degrees.toml -o same");
    sandbox.run("verify same");
    assert_eq!(dumped(&sandbox, "same"), dumped(&sandbox, "g"));
    assert!(sandbox.json("same/manifest.json").get("update").is_none());
    assert_eq!(sandbox.json("same/rejected.jsonl")["file"], "new");

    let flipped = sandbox.attempt("run flip.toml -o flipped");
    assert!(flipped.stderr.contains("new numbers"), "{flipped:?}");
    assert_eq!(dumped(&sandbox, "flipped"), ["b,a", "b,aa", "d,c"]);
    sandbox.attempt("run first.toml -o first").failed(2, &["compact --renumber"]);

    let map =
        |said: String| said.lines().find(|line| line.contains("new_numbers")).map(String::from);
    let first = map(sandbox.run("compact g --renumber"));
    assert!(first.is_some() && map(sandbox.run("compact g --renumber")) == first);
    sandbox.run("run first.toml -o first");
    assert_eq!(dumped(&sandbox, "first"), ["a,b", "aa,b"]);
}
