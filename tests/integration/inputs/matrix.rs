//! Matrix Market coordinate files.

use super::{build, edges, gzip, holding, refuses};

pub fn matrix(kind: &str, body: &str) -> String {
    format!("%%MatrixMarket matrix coordinate {kind}\n% A comment\n{body}")
}

#[test]
fn each_field_and_symmetry_gives_the_whole_matrix() {
    for (kind, entries, expected) in [
        ("pattern general", "2 1\n3 3\n", "2>1 3>3"),
        ("pattern symmetric", "2 1\n3 3\n", "1>2 2>1 3>3"),
        ("real general", "2 1 .5\n3 3 -1E1\n", "2>1:0.5 3>3:-10.0"),
        ("real symmetric", "2 1 .5\n3 3 0\n", "1>2:0.5 2>1:0.5 3>3:0.0"),
        ("real skew-symmetric", "2 1 .5\n3 1 -2\n", "1>2:-0.5 1>3:2.0 2>1:0.5 3>1:-2.0"),
        ("integer general", "2 1 9007199254740993\n3 3 0\n", "2>1:9007199254740993 3>3:0"),
        ("integer symmetric", "2 1 4\n3 3 5\n", "1>2:4 2>1:4 3>3:5"),
        ("Integer Skew-Symmetric", "2 1 4\n3 1 -5\n", "1>2:-4 1>3:5 2>1:4 3>1:-5"),
    ] {
        let built = build(&holding(matrix(kind, &format!("5 5 2\n{entries}"))), "f");
        assert_eq!(built.edges, expected, "{kind}");
        assert_eq!(built.manifest["num_nodes"], 5);
        assert_eq!(2 + built.count("edges_mirrored"), built.count("edges_stored"));
    }
}

#[test]
fn a_matrix_can_be_compressed_transposed_or_rectangular() {
    let file = matrix("real general", "2 4 1\r\n1 3 7\r\n");
    assert_eq!(build(&holding(gzip(&file)), "f").manifest["num_nodes"], 4);
    assert_eq!(edges(&file, "--src 2 --dst 1 --no-weights"), "3>1");
}

#[test]
fn the_size_line_is_checked_against_the_entries() {
    for (body, message) in [
        ("3 3 3\n1 2\n2 3\n", "declares 3 entries, but the file holds 2"),
        ("3 3 1\n1 2\n2 3\n", "declares 1 entries, but the file holds 2"),
        ("3 3 999999999999999\n1 2\n", "but the file holds 1"),
        ("3 3 2\n1 2\n2 4\n", "f:5: column 2 (column) holds \"4\", expected an index from 1 to 3"),
        ("3 3 1\n0 2\n", "f:4: column 1 (row) holds \"0\""),
        ("3 3\n1 2\n", "line 3 holds \"3 3\""),
        ("999999999999 999999999999 1\n1 2\n", "999999999999 nodes from a file of"),
    ] {
        refuses(&holding(matrix("pattern general", body)), "f", &[message]);
    }
}

#[test]
fn complex_and_dense_matrices_are_refused() {
    let complex = matrix("complex hermitian", "1 1 1\n1 1 2 0\n");
    refuses(&holding(complex), "f", &["complex", "real, integer or pattern"]);
    let dense = "%%MatrixMarket matrix array real general\n1 1\n2\n";
    refuses(&holding(dense), "f", &["array", "coordinate"]);
}
