//! `dump` and `export`, checked by building again from what they write. `tests/python` opens the
//! same files with pyarrow and SciPy.

use std::fs;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::matrix::matrix;
use super::{build, dumped, holding};
use crate::support::Sandbox;

fn exported_matrix(text: &str, flags: &str) -> Vec<String> {
    let sandbox = holding(text);
    sandbox.run(&format!("build f -o out {flags}"));
    sandbox.run("export out --to mtx -o g.mtx");
    let file = fs::read_to_string(sandbox.path("g.mtx")).unwrap();
    let mut lines: Vec<_> =
        file.lines().filter(|line| !line.starts_with('%')).map(String::from).collect();
    lines[1..].sort();
    lines
}

/// Ids made of what a reader might take for syntax.
fn awkward_id() -> impl Strategy<Value = String> {
    let pieces = "\"/,/;/|/\t/ /\n/\r/#/%/\0/\u{feff}/é/0/7/-/src/dst/sep=";
    let piece = prop::sample::select(pieces.split('/').collect::<Vec<_>>());
    prop::collection::vec(piece, 1..4).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 48,
        rng_seed: RngSeed::Fixed(4),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_dump_reads_back_to_the_same_graph(
        rows in prop::collection::vec((awkward_id(), awkward_id(), any::<f64>()), 0..8),
    ) {
        let rows: Vec<_> = rows.iter().map(|(a, b, w)| [a.clone(), b.clone(), format!("{w:?}")]).collect();
        let mut text = String::from("src,dst,weight\n");
        for row in &rows {
            text += &row.clone().map(|cell| format!("\"{}\"", cell.replace('"', "\"\""))).join(",");
            text += "\n";
        }
        let sandbox = holding(text);
        sandbox.run("build f --duplicates keep -o out");
        let (mut stored, mut rows) = (dumped(&sandbox, "out"), rows);
        stored.sort();
        rows.sort();
        prop_assert_eq!(stored, rows);

        sandbox.write("dump.csv", sandbox.run("dump out"));
        sandbox.run("build dump.csv --duplicates keep -o again");
        prop_assert_eq!(sandbox.digest("again"), sandbox.digest("out"));
    }
}

#[test]
fn a_parquet_export_builds_the_same_bytes_again() {
    for (text, flags) in [
        ("-5,7\n7,9\n", ""),
        ("18446744073709551615,0\n", ""),
        ("07,7,0.1\n7,é,2\n", "--weight 3"),
        ("1,2,0.1\n", "--weight 3 --weight-type f32"),
        ("1,2,9007199254740993\n", "--weight 3 --weight-type i64"),
        ("src,dst\n", ""),
    ] {
        let sandbox = holding(text);
        sandbox.run(&format!("build f -o out {flags}"));
        sandbox.run("export out --to parquet -o g.parquet");
        sandbox.run("build g.parquet -o again");
        assert_eq!(sandbox.digest_but_input("again"), sandbox.digest_but_input("out"), "{text:?}");
    }
}

#[test]
fn an_exported_matrix_is_the_one_that_was_read_however_it_was_stored() {
    let sandbox = holding(matrix("integer symmetric", "9 9 3\n7 2 5\n7 7 -1\n8 7 0\n"));
    let expected = build(&sandbox, "f").edges;
    for flags in
        ["", "--order degree", "--parts 3 --partition hash", "--layout csc", "--layout coo"]
    {
        sandbox.run(&format!("build f -o stored --overwrite {flags}"));
        sandbox.run("export stored --to mtx -o g.mtx --overwrite");
        let again = build(&sandbox, "g.mtx");
        assert_eq!(again.edges, expected, "{flags}");
        assert_eq!(again.manifest["num_nodes"], 9);
    }
}

#[test]
fn matrix_indices_are_ids_if_those_have_no_gaps_and_else_node_numbers() {
    assert_eq!(exported_matrix("2,0\n2,1\n", "--order first-seen"), ["3 3 2", "3 1", "3 2"]);
    assert_eq!(exported_matrix("9,0\n9,1\n", "--order first-seen"), ["3 3 2", "1 2", "1 3"]);
    assert_eq!(exported_matrix("b,a\nb,c\n", ""), ["3 3 2", "2 1", "2 3"]);
    assert_eq!(exported_matrix("", ""), ["0 0 0"]);
}

#[test]
fn a_bipartite_graph_is_a_rectangular_matrix() {
    for flags in ["--bipartite", "--bipartite --parts 3"] {
        let lines = exported_matrix("a,a\na,c\nb,b\n", flags);
        assert_eq!(lines, ["2 3 3", "1 1", "1 3", "2 2"], "{flags}");
    }
}

#[test]
fn an_export_replaces_a_file_only_on_request_and_never_in_part() {
    let sandbox = Sandbox::new();
    sandbox.write("f", "1,2\n");
    sandbox.write("g", "precious");
    sandbox.run("build f -o out");
    sandbox.attempt("export out --to mtx -o g").failed(1, &["--overwrite"]);
    sandbox.write("out/part-00000/indices.npy", "damaged");
    sandbox.attempt("export out --to mtx -o g --overwrite").failed(1, &["indices.npy"]);
    assert_eq!(fs::read(sandbox.path("g")).unwrap(), b"precious");
    assert_eq!(sandbox.list(""), ["f", "g", "out"]);
}
