//! The flags that say how to read: overrides, `--nodes`, `--bipartite` and `--weight-type`.

use serde_json::json;

use super::{build, edges, gzip, holding, refuses};

#[test]
fn overrides_win_over_what_would_be_worked_out_in_flags_and_job_files() {
    for (text, flags, expected) in [
        ("a,b,c\n1,2,3\n", "--src C --dst 1 --weight b", "3>1:2.0"),
        ("a,b\nc,d\n", "--header", "c>d"),
        ("src,dst\na,b\n", "--no-header", "a>b src>dst"),
        ("a,b:c\n", "--delimiter :", "a,b>c"),
        ("#a,b\n%c,d\n", "--comment none", "#a>b %c>d"),
        ("//a,b\n#c,d\n", "--comment //", "#c>d"),
        ("3 2\n1 2\n", "--skip-rows 1", "1>2"),
        ("\"a\tb\n", "--quote none", "\"a>b"),
        ("1 2\n1 3 x y\n", "--ragged", "1>2 1>3"),
        ("src;dst;weight\na,1;b;1,5\nc;d;-2\n", "--decimal-comma", "a,1>b:1.5 c>d:-2.0"),
        ("src,dst,weight\n1,2,n/a\n", "--no-weights", "1>2"),
    ] {
        let sandbox = holding(text);
        assert_eq!(build(&sandbox, &format!("f {flags}")).edges, expected, "{flags}");
        sandbox.write("job.toml", sandbox.run(&format!("build f {flags} --print-job")));
        sandbox.run("run job.toml -o again");
        assert_eq!(sandbox.digest("again"), sandbox.digest("out"), "{flags}");
    }
}

#[test]
fn a_missing_column_is_refused_with_those_there_are() {
    refuses(&holding("a,b\n1,2\n"), "f --weight w", &["no column \"w\"", "\"a\", \"b\""]);
}

#[test]
fn declared_nodes_need_no_edge() {
    let sandbox = holding("src,dst\n5,3\n");
    for (nodes, count, id_type) in [
        (b"1\n3\n9\n9\n".to_vec(), 4, "int64"),
        (gzip("label,id\nred,4\nblue,5\n"), 3, "int64"),
        (b"id\nNew York\n3\n".to_vec(), 3, "string"),
        (Vec::new(), 2, "int64"),
    ] {
        sandbox.write("nodes", nodes);
        for flags in ["", "--order first-seen", "--order degree --parts 2 --partition hash"] {
            let built = build(&sandbox, &format!("f --nodes nodes {flags}"));
            assert_eq!((&*built.edges, built.count("rows_read")), ("5>3", 1));
            assert_eq!(built.manifest["num_nodes"], count);
            assert_eq!(built.manifest["id_type"], id_type);
            sandbox.run("verify out");
        }
    }
    sandbox.write("nodes", "id,x\n1,a\n,b\n");
    refuses(&sandbox, "f --nodes nodes --bad-rows skip", &["nodes:3:", "is empty"]);
}

#[test]
fn declared_nodes_make_a_graph_without_edges() {
    let sandbox = holding("src,dst\n");
    sandbox.write("nodes", "a\nb\nc\n");
    let built = build(&sandbox, "f --nodes nodes --parts 2");
    assert_eq!((&*built.edges, &built.manifest["num_nodes"]), ("", &json!(3)));
}

#[test]
fn a_bipartite_graph_keeps_sources_and_targets_apart() {
    for (text, expected) in [("1,1\n1,2\n2,3\n", "1>1 1>2 2>3"), ("a,a\na,b\nb,c\n", "a>a a>b b>c")]
    {
        let sandbox = holding(text);
        for flags in ["", "--order first-seen", "--order degree", "--parts 3", "--layout csc"] {
            let built = build(&sandbox, &format!("f --bipartite --drop-self-loops {flags}"));
            assert_eq!(built.edges, expected, "{flags}");
            assert_eq!(built.manifest["num_nodes"], 5);
            assert_eq!(built.manifest["node_types"], json!(["src", "dst"]));
            sandbox.run("verify out");
        }
        let both_ways = build(&sandbox, "f --bipartite --undirected --parts 2 --partition hash");
        assert_eq!(both_ways.manifest["num_edges"], 6);
        sandbox.run("verify out");
    }
}

#[test]
fn weights_are_stored_as_the_type_asked_for() {
    let sandbox = holding("src,dst,weight\n1,2,16777217\n1,2,1e1\n");
    for (flags, weight_type, expected) in [
        ("", "f64", "1>2:16777227.0"),
        ("--weight-type f32", "f32", "1>2:16777228.0"),
        ("--weight-type i64", "i64", "1>2:16777227"),
    ] {
        let built = build(&sandbox, &format!("f {flags}"));
        assert_eq!(
            (&*built.edges, &built.manifest["weight_type"]),
            (expected, &json!(weight_type))
        );
    }
    refuses(&holding("1 2 1.5\n"), "f --weight 3 --weight-type i64", &["f:1:", "\"1.5\"", "i64"]);
    refuses(&holding("1 2 1e39\n"), "f --weight 3 --weight-type f32", &["f:1:", "f32"]);
}

#[test]
fn a_comma_or_point_that_could_separate_thousands_is_never_guessed_at() {
    let sandbox = holding("src;dst;weight\n1;2;1,234\n2;3;1.234\n");
    refuses(&sandbox, "f", &["f:2:", "\"1,234\"", "--decimal-comma"]);
    refuses(&sandbox, "f --decimal-comma", &["f:3:", "\"1.234\"", "decimal comma"]);
}

#[test]
fn a_sum_that_its_type_cannot_hold_is_an_error() {
    for (weight, weight_type) in [("9223372036854775807", "i64"), ("3e38", "f32"), ("1e308", "f64")]
    {
        let sandbox = holding(format!("1 2 {weight}\n").repeat(2));
        let arguments = format!("f --weight 3 --weight-type {weight_type}");
        refuses(&sandbox, &arguments, &["add up to more", "--duplicates"]);
        assert_eq!(
            build(&sandbox, &format!("{arguments} --duplicates max")).count("edges_merged"),
            1
        );
    }
    let (most, integers) = ("1 2 9223372036854775807\n", "--weight 3 --weight-type i64");
    assert_eq!(edges(format!("{most}1 2 -2\n1 2 1\n"), integers), "1>2:9223372036854775806");
    let on_the_way = holding(format!("{most}1 2 1\n1 2 -2\n"));
    refuses(&on_the_way, &format!("f {integers}"), &["add up to more"]);
}
