//! NumPy arrays. `tests/python` has those that NumPy itself writes.

use super::{TRIANGLE, build, edges, holding, refuses};

/// An array whose `descr` is a byte order, a kind and a size, with `values` in stored order.
pub fn npy(descr: &str, is_fortran: bool, shape: &str, values: &[i64]) -> Vec<u8> {
    let order = if is_fortran { "True" } else { "False" };
    let header = format!("{{'descr': '{descr}', 'fortran_order': {order}, 'shape': {shape}}}");
    let mut file = [b"\x93NUMPY\x01\0\x76\0", format!("{header:117}\n").as_bytes()].concat();
    let size: usize = descr[2..].parse().unwrap();
    for value in values {
        match descr.starts_with('>') {
            true => file.extend(&value.to_be_bytes()[8 - size..]),
            false => file.extend(&value.to_le_bytes()[..size]),
        }
    }
    file
}

#[test]
fn edges_lie_either_way_in_either_memory_order() {
    let (pairs, lists) = ([1, 2, 2, 30, 30, 1], [1, 2, 30, 2, 30, 1]);
    assert_eq!(edges(npy("<i8", false, "(3, 2)", &pairs), ""), TRIANGLE);
    assert_eq!(edges(npy("<u2", true, "(3, 2)", &lists), ""), TRIANGLE);
    assert_eq!(edges(npy(">i4", false, "(2, 3)", &lists), ""), TRIANGLE);
    assert_eq!(edges(npy("|u1", true, "(2, 3)", &pairs), ""), TRIANGLE);
}

#[test]
fn a_square_array_needs_to_be_told_which_way_it_lies() {
    let square = npy("<i8", false, "(2, 2)", &[1, 2, 3, 4]);
    refuses(&holding(&square), "f", &["[2, 2]", "--npy-edges"]);
    assert_eq!(edges(&square, "--npy-edges rows"), "1>2 3>4");
    assert_eq!(edges(&square, "--npy-edges columns"), "1>3 2>4");
}

#[test]
fn an_array_can_list_the_nodes() {
    let sandbox = holding("1,2\n");
    sandbox.write("nodes.npy", npy("<i4", false, "(3,)", &[2, -1, 7]));
    assert_eq!(build(&sandbox, "f --nodes nodes.npy").manifest["num_nodes"], 4);
}

#[test]
fn floats_and_arrays_shorter_than_their_shape_are_refused() {
    refuses(&holding(npy("<f8", false, "(1, 2)", &[0, 0])), "f", &["'<f8'", "astype"]);
    let cut = npy("<i8", false, "(2, 999999999999)", &[1, 2]);
    refuses(&holding(cut), "f", &["damaged or incomplete NumPy file", "but 16 follow"]);
}
