//! Tests of all readers through [`Sources`].

mod harness;

use super::{Input, Sources};

#[test]
fn shares_agree_on_a_file_with_quoted_line_ends() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("edges.csv");
    std::fs::write(&path, "src,dst\n1,2\n\"a\n3,4\nb\",5\n").unwrap();
    let sources = Sources::open(&Input::new([path]), None).unwrap();
    let whole = harness::read_all(&sources, 1, 100);
    assert_eq!(whole.as_ref().unwrap().edges[1].src, "a\n3,4\nb");
    assert_eq!(harness::read_all(&sources, 30, 1), whole);
}
