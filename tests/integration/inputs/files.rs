//! Input in many files: lists, folders, globs and standard input.

use std::io::Write;
use std::process::Stdio;

use super::arrays::npy;
use super::{TRIANGLE, build, edges_in, gzip, holding, refuses, zstd};
use crate::parquet_file::parquet;
use crate::support::{Ended, Sandbox};

fn piped(sandbox: &Sandbox, arguments: &str, input: &[u8]) -> Ended {
    let mut command = sandbox.command(arguments);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    child.stdin.take().unwrap().write_all(input).unwrap();
    child.wait_with_output().unwrap().into()
}

#[test]
fn a_folder_is_read_without_its_markers_and_empty_parts() {
    let sandbox = Sandbox::new();
    sandbox.write("t/day=1/000000_0", "src,dst\n1,2\n");
    sandbox.write("t/day=1/000001_0", "");
    sandbox.write("t/day=2/part-0.csv.gz", gzip("src,dst\n2,30\n30,1\n"));
    sandbox.write("t/day=2/part-1.csv", "src,dst\n");
    for marker in ["_SUCCESS", "day=1/.000000_0.crc", "_temporary/0/part", "day=1_$folder$"] {
        sandbox.write(&format!("t/{marker}"), "8,9\n");
    }
    assert_eq!(build(&sandbox, "t").edges, TRIANGLE);
    assert_eq!(build(&sandbox, "t/*/*").edges, TRIANGLE);
    assert_eq!(build(&sandbox, "t/**/*.gz").edges, "2>30 30>1");
}

#[test]
fn input_order_is_that_of_the_arguments_and_then_of_the_paths_bytes() {
    let sandbox = Sandbox::new();
    for (name, weight) in [("d/a9", 3), ("d/B", 1), ("d/a10", 2), ("c", 4)] {
        sandbox.write(name, format!("1 2 {weight}\n"));
    }
    for paths in ["d c", "d/* c", "d/B d/a?* c"] {
        let built =
            build(&sandbox, &format!("{paths} --weight 3 --weight-type i64 --duplicates keep"));
        assert_eq!(built.edges, "1>2:1 1>2:2 1>2:3 1>2:4");
    }
}

#[test]
fn files_may_differ_in_format_column_order_and_id_type() {
    let sandbox = holding("dst;src\n2;1\n");
    sandbox.write("g", parquet("optional binary to (STRING); optional int64 from;", &["x 2"]));
    sandbox.write("h", npy("<i8", false, "(1, 2)", &[30, 1]));
    let built = build(&sandbox, "f g h");
    assert_eq!(built.edges, "1>2 2>x 30>1");
    assert_eq!(built.manifest["id_type"], "string");

    sandbox.write("w", "src,dst,weight\n1,2,3\n");
    refuses(&sandbox, "f w", &["w has weights, but f has none", "--no-weights"]);
}

#[test]
fn a_path_that_gives_no_file_is_an_error() {
    let sandbox = holding("1,2\n");
    sandbox.write("empty/_SUCCESS", "");
    refuses(&sandbox, "f missing.csv", &["missing.csv", "check the path"]);
    refuses(&sandbox, "f *.csv", &["*.csv: no input files"]);
    refuses(&sandbox, "f empty", &["empty: no input files"]);
}

#[test]
fn standard_input_takes_any_format_and_leaves_no_copy() {
    let text = "1,2\n2,30\n30,1\n";
    let sandbox = holding(text);
    build(&sandbox, "f");
    let table = parquet("optional int64 a; optional int64 b;", &["1 2", "2 30", "30 1"]);
    for input in [text.into(), gzip(text), zstd(text), table] {
        for flags in ["--workers 3", "--processes 2"] {
            piped(&sandbox, &format!("build - -o piped --overwrite {flags}"), &input).succeeded();
            assert_eq!(sandbox.digest("piped"), sandbox.digest("out"));
            assert_eq!(sandbox.list(""), ["f", "out", "piped"]);
        }
    }
}

#[test]
fn standard_input_stands_wherever_a_file_can() {
    let sandbox = holding("1,2\n");
    piped(&sandbox, "build f - -o out", b"2,30\n30,1\n").succeeded();
    assert_eq!(edges_in(&sandbox, "out"), TRIANGLE);

    piped(&sandbox, "build f - -o out --overwrite --checkpoint saved", b"5,6\n").succeeded();
    assert_eq!(edges_in(&sandbox, "out"), "1>2 5>6");

    piped(&sandbox, "build f --nodes - -o nodes", b"7\n8\n").succeeded();
    assert_eq!(sandbox.json("nodes/manifest.json")["num_nodes"], 4);

    piped(&sandbox, "build - -o empty", b"").succeeded();
    assert_eq!(edges_in(&sandbox, "empty"), "");

    assert!(piped(&sandbox, "build - -o dry --dry-run", b"ann,bob\n").succeeded().contains("bob"));
    piped(&sandbox, "build - -o bad", b"1,2\n3,\n").failed(1, &["-:2:", "is empty"]);
    assert!(!sandbox.path("bad").exists());
}
