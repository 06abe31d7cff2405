//! Matrices in DGL's binary form, in and out. The library's `save` and `load` are the other side,
//! since the reference cases hold those to DGL's own bytes.

use std::fs;

use graphmill::sparse::{Coo, Index, Sorted};

use super::{build, edges, holding, refuses};

fn saved<I: Index>(m: Coo<I>) -> Vec<u8> {
    let mut bytes = Vec::new();
    m.save(&mut bytes).unwrap();
    bytes
}

fn exported(text: &str, flags: &str) -> Coo<i64> {
    let sandbox = holding(text);
    sandbox.run(&format!("build f -o out {flags}"));
    sandbox.run("export out --to dgl-coo -o g.dgl");
    Coo::load(&fs::read(sandbox.path("g.dgl")).unwrap()[..]).unwrap()
}

#[test]
fn entries_of_either_width_are_edges_and_the_shape_fixes_the_nodes() {
    let narrow = Coo::<i32>::new([4, 7], [3, 0, 1], [0, 5, 1]).unwrap();
    let wide = Coo::<i64>::new([4, 7], [3, 0, 1], [0, 5, 1]).unwrap().with_data([9, 8, 7]).unwrap();
    for bytes in [saved(narrow), saved(wide)] {
        let built = build(&holding(&bytes), "f");
        assert_eq!((&*built.edges, &built.manifest["num_nodes"]), ("0>5 1>1 3>0", &7.into()));
        assert_eq!(edges(&bytes, "--src col --dst row"), "0>3 1>1 5>0");
    }
    let empty = saved(Coo::<i32>::new([2, 3], [], []).unwrap());
    assert_eq!(build(&holding(empty), "f").manifest["num_nodes"], 3);
}

#[test]
fn a_damaged_matrix_is_refused() {
    let good = saved(Coo::<i32>::new([4, 7], [3, 0], [0, 5]).unwrap());
    let with = |at: usize, byte| [&good[..at], &[byte], &good[at + 1..]].concat();
    for (bytes, words) in [
        (good[..good.len() - 1].to_vec(), "cut short"),
        (good[..75].to_vec(), "cut short"),
        ([&good[..], &[0]].concat(), "1 bytes follow"),
        (with(8, 5), "a column is 5, outside 0..5"),
        (with(75, 0xFF), "a row is -16777213"),
        (with(15, 1), "nodes from a file of"),
        (with(56, 3), "number of bytes is 8, expected 12"),
    ] {
        refuses(&holding(bytes), "f", &[words]);
    }
}

#[test]
fn an_export_has_the_indices_the_edge_ids_and_the_true_flags() {
    let m = Coo::new([3, 3], [0, 2, 2], [1, 0, 1]).unwrap();
    let sorted = m.clone().with_sorted(Sorted::ByRowAndCol).unwrap();
    assert_eq!(exported("2,1\n0,1\n2,0\n", ""), sorted);
    assert_eq!(exported("c,b\na,b\nc,a\n", "--edge-ids"), sorted.with_data([1, 2, 0]).unwrap());
    let by_column = exported("2,1\n0,1\n2,0\n", "--layout csc");
    assert_eq!(by_column, Coo::new([3, 3], [2, 0, 2], [0, 1, 1]).unwrap());
    assert_eq!(exported("a,a\na,c\nb,b\n", "--bipartite --parts 2").shape(), [2, 3]);
    assert!(exported("", "--edge-ids").is_empty());
}
