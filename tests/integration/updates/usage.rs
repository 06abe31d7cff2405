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
        ("t --add plain", 2, "--type"),
        ("t --add plain --type node:x:robot", 2, "no node type robot"),
        ("w --add plain", 2, "have none"),
        ("w --add weighted", 1, "more than their type can hold"),
    ] {
        sandbox.attempt(&format!("update {arguments}")).failed(code, &[reason]);
    }
    assert_eq!(sandbox.list(""), ["job.toml", "p", "plain", "s", "t", "w", "weighted"]);
}
