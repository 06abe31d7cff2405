//! Matrix Market files.

use super::spellings::gzip;
use super::{Folder, assert_fails, edges, read};
use crate::graph::WeightType;

fn matrix(kind: &str, body: &str) -> String {
    format!("%%MatrixMarket matrix coordinate {kind}\n% a note\n\n{body}")
}

#[test]
fn the_missing_triangle_is_mirrored_in_its_entrys_row() {
    let body = "4 4 3\n2 1 5\n2 2 7\n 3  01 -1\n";
    assert_eq!(edges(matrix("real general", body), ""), "2>1:5 2>2:7 3>1:-1");
    assert_eq!(edges(matrix("REAL Symmetric", body), ""), "2>1:5 1>2:5 2>2:7 3>1:-1 1>3:-1");
    for values in ["real", "integer"] {
        let read = read(matrix(&format!("{values} skew-symmetric"), body), "").unwrap();
        assert_eq!(read.edges(), "2>1:5 1>2:-5 2>2:7 3>1:-1 1>3:1");
        assert_eq!(read.weight_type == Some(WeightType::I64), values == "integer");
        let rows: Vec<_> = read.contents.edges.iter().map(|edge| edge.row).collect();
        assert_eq!(rows, [0, 0, 1, 2, 2]);
        assert_eq!(read.contents.nodes, ["1", "2", "3", "4"].repeat(2));
    }
}

#[test]
fn a_matrix_is_read_compressed_transposed_or_after_text_ids() {
    let pattern = matrix("pattern general", "1 3 2\n1 2\n1 3\n");
    assert_eq!(edges(gzip(pattern.as_bytes()), ""), "1>2 1>3");
    assert_eq!(edges(&pattern, "--src 2 --dst 1"), "2>1 3>1");

    let symmetric = matrix("pattern symmetric", "2 2 2\n1 1\n2 1\n");
    let read = Folder::new().with("a", "x y\n").with("b", symmetric).read("a b").unwrap();
    assert_eq!(read.edges(), "x>y 1>1 2>1 1>2");
    assert_eq!(read.contents.nodes, ["1", "2", "1", "2"]);
}

#[test]
fn the_size_line_is_held_against_the_entries() {
    let general = |body| matrix("pattern general", body);
    assert_fails(
        general("2 3 2\n1 3\n3 1\n"),
        "",
        "f:6: column 1 (row) holds \"3\", expected an index from 1 to 2",
    );
    assert_fails(general("2 3 1\n1 0\n"), "", "f:5: column 2 (column) holds \"0\"");
    assert_fails(general("2 2 1\n1 1\n2 2\n"), "", "declares 1 entries, but the file holds 2");
    assert_fails(general("2 2 99999999999999\n"), "", "but the file holds 0");
    assert_fails(general("2 2\n"), "", "line 4 holds \"2 2\", expected rows, columns and entries");
    assert_fails(matrix("real symmetric", "2 3 0\n"), "", "a symmetric matrix 2 by 3");
    assert_eq!(edges(general("2 2 2\n1 9\n2 1\n"), "--bad-rows skip"), "2>1");
    assert_eq!(read(general("2 1 0\n"), "").unwrap().contents.nodes, ["1", "2", "1"]);

    let vast = general("4000000000 4000000000 1\n1 2\n");
    assert_fails(&vast, "", "cannot read 4000000000 nodes from a file of");
    assert_eq!(edges(&vast, "--skip-rows 4"), "1>2");
}

#[test]
fn other_matrices_are_refused() {
    assert_fails(
        matrix("complex hermitian", "1 1 0\n"),
        "",
        "cannot read a matrix with the banner",
    );
    assert_fails("%%MatrixMarket matrix array real general\n1 1\n5\n", "", "matrix array real");
    let least = matrix("integer skew-symmetric", "2 2 1\n2 1 -9223372036854775808\n");
    assert_fails(least, "", "f:5: column 3 (weight) holds");
}
