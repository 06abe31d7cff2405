use graphmill::sparse::{Coo, Sorted};

use super::*;

fn sorted(matrix: &Coo<i64>) -> Coo<i64> {
    matrix.sort(Sorted::ByRowAndCol).unwrap()
}

/// The values of one of the base's arrays for the edges that `matrix` has.
fn gathered(case: &Case, array: &str, matrix: &Coo<i64>) -> Vec<f64> {
    picks(matrix).into_iter().map(|edge| case.base.arrays[array][edge as usize]).collect()
}

#[test]
fn transpose() {
    let case =
        Case::with("[graph]\nduplicates = 'keep'\n[output]\nparts = 3\nlayout = 'csr,coo,csc'");
    let (out, expected) = (case.run(&["op = 'transpose'"]), sorted(&case.base.matrix.transpose()));
    assert_eq!(pairs(&out.matrix), pairs(&expected));
    for array in ["weights", "edge_ids", "edge.hour"] {
        assert_eq!(out.arrays[array], gathered(&case, array, &expected), "{array}");
    }
    assert_eq!(out.arrays["csc_edge_ids"], case.base.arrays["edge_ids"]);
    assert_eq!((out.nodes(), &out.parts), (case.base.nodes(), &case.base.parts));
}

#[test]
fn relabel_merges_nodes_and_their_edges() {
    let case = Case::with("[output]\nparts = 2\npartition = 'hash'");
    let new = |id: &str| id[1..].parse::<i64>().unwrap() / 2;
    let map = case.base.ids.iter().map(|id| format!("{id},{}\n", new(id)));
    case.sandbox.write("map.csv", format!("from,to\n{}absent,1\n", String::from_iter(map)));
    let out = case.run(&["op = 'relabel'; map = 'map.csv'"]);

    let numbers = Vec::from_iter(case.base.ids.iter().map(|id| out.number(&new(id).to_string())));
    let simple = case.base.matrix.reorder(&numbers, &numbers).unwrap().to_simple().unwrap();
    assert_eq!(pairs(&out.matrix), pairs(&simple.matrix));
    let mut sums = vec![0.0; simple.matrix.nnz()];
    for (place, weight) in
        simple.edge_map.to_vec().unwrap().into_iter().zip(&case.base.arrays["weights"])
    {
        sums[place as usize] += weight;
    }
    assert_eq!(out.arrays["weights"], sums);
    assert_eq!((out.ids.len(), &out.manifest["id_type"]), (20, &"int64".into()));
    assert_eq!(out.manifest["steps"][0]["counts"]["unknown_ids"], 1);
    for (id, features) in out.nodes() {
        let first = case.base.ids.iter().find(|old| new(old).to_string() == id).unwrap();
        assert_eq!(features, case.base.nodes()[&first[..]]);
    }
}

#[test]
fn relabel_by_a_partial_map() {
    let case = Case::with("[graph]\ndrop-self-loops = true");
    case.sandbox.write("map.csv", "New,Old\na,n0\na,n1\nb,n2\n");
    let step = "op = 'relabel'; map = 'map.csv'";
    case.attempt(&[step]).failed(1, &["step 1 (relabel)", "lacks 37", "\"n10\"", "unmapped"]);
    let kept = case.run(&[&format!("{step}; unmapped = 'Keep'")]);
    assert_eq!((kept.ids.len(), &kept.ids[2][..]), (39, "n10"));
    let dropped = case.run(&[&format!("{step}; unmapped = 'drop'")]);
    assert_eq!(
        (&dropped.ids, pairs(&dropped.matrix)),
        (&vec!["a".into(), "b".into()], vec![(0, 1), (1, 0)])
    );
    case.sandbox.write("map.csv", "src,dst\nn0,a\nn0,a\nn1,a\nn1,b\n");
    case.attempt(&[step]).failed(1, &["\"n1\" several"]);
}

#[test]
fn simplify() {
    let case = Case::multigraph();
    let (out, simple) =
        (case.run(&["op = 'simplify'; duplicates = 'max'"]), case.base.matrix.to_simple().unwrap());
    assert_eq!(pairs(&out.matrix), pairs(&simple.matrix));
    assert!(
        simple
            .counts
            .to_vec()
            .unwrap()
            .iter()
            .map(|&count| count as f64)
            .eq(out.arrays["edge.count"].clone())
    );
    let (mut lines, mut greatest) =
        (vec!["edge,edge_id,simple_edge".to_owned()], vec![f64::MIN; out.matrix.nnz()]);
    for (edge, place) in simple.edge_map.to_vec().unwrap().into_iter().enumerate() {
        lines.push(format!("{edge},{},{place}", case.base.arrays["edge_ids"][edge]));
        greatest[place as usize] = greatest[place as usize].max(case.base.arrays["weights"][edge]);
    }
    assert_eq!((case.table("simplify"), &out.arrays["weights"]), (lines, &greatest));
}

#[test]
fn subgraph_by_list_mask_and_range() {
    let case = Case::multigraph();
    case.sandbox.write("some.txt", "id\nn3\nn0\nn39\nn1\nn0\nn12\n");
    let in_mask = |&node: &i64| case.base.arrays["node.train"][node as usize] == 1.0;
    let choices = [
        ("'some.txt'", Vec::from(["n0", "n1", "n12", "n3", "n39"].map(|id| case.base.number(id)))),
        ("{ mask = 'train' }", case.base.all_nodes().into_iter().filter(in_mask).collect()),
        ("{ range = [1, 24] }", (1..24).collect()),
    ];
    for (nodes, numbers) in choices {
        let out = case.run(&[&format!("op = 'subgraph'; nodes = {nodes}")]);
        let expected = case.base.matrix.slice_matrix(&numbers, &numbers).unwrap();
        assert_eq!(pairs(&out.matrix), pairs(&expected));
        assert_eq!(out.edges(), case.base.edges_at(picks(&expected)));
        let mut nodes = case.base.nodes();
        nodes.retain(|id, _| numbers.contains(&case.base.number(id)));
        assert_eq!(out.nodes(), nodes);
    }
}

#[test]
fn a_list_with_an_unknown_node() {
    let case = Case::multigraph();
    case.sandbox.write("some.txt", "id\nn3\nN0\nn1\n");
    case.attempt(&["op = 'subgraph'; nodes = 'some.txt'"]).failed(1, &["\"N0\"", "skip-unknown"]);
    let out = case.run(&["op = 'subgraph'; nodes = { paths = ['some.txt'], skip-unknown = true }"]);
    assert_eq!((out.ids.len(), &out.manifest["steps"][0]["counts"]["unknown_ids"]), (2, &1.into()));
}

#[test]
fn remove() {
    for options in
        ["[graph]\nduplicates = 'keep'", "[graph]\nundirected = true\n[output]\nlayout = 'csc'"]
    {
        let case = Case::with(options);
        let listed =
            Vec::from_iter((0..case.base.matrix.nnz()).step_by(9).map(|edge| case.base.ends(edge)));
        let lines = String::from_iter(listed.iter().map(|[src, dst]| format!("{src},{dst}\n")));
        case.sandbox.write("gone.csv", format!("src,dst\n{lines}n39,n39\nn0,absent\n"));
        let out = case.run(&["op = 'remove'; pairs = 'gone.csv'"]);

        let [mut rows, mut cols] =
            [0, 1].map(|end| Vec::from_iter(listed.iter().map(|ends| case.base.number(ends[end]))));
        if options.contains("undirected") {
            (rows, cols) = ([&rows[..], &cols].concat(), [cols, rows].concat());
        }
        assert_eq!(out.manifest["steps"][0]["counts"]["absent_pairs"], 2);
        let gone = case.base.matrix.get_data_and_indices(rows, cols).unwrap().data;
        assert_eq!(out.edges(), case.base.edges_at(picks(&case.base.matrix.remove(gone).unwrap())));
        assert_eq!((out.nodes(), &out.parts), (case.base.nodes(), &case.base.parts));
    }
}

#[test]
fn a_union_is_the_build_of_both_inputs() {
    let case = Case::with("[graph]\nundirected = true\n[output]\nparts = 2\npartition = 'hash'");
    case.sandbox.write(
        "more.csv",
        "src,dst,weight,hour,trust\nn0,n1,0.1,9,9.5\nn0,new,2,9,9.5\nn1,n0,1e9,8,8.5\n",
    );
    let out =
        case.run(&["op = 'union'; input = { paths = ['more.csv'], features = ['hour', 'trust'] }"]);
    let both = case
        .job
        .replace("\"edges.csv\"", "'edges.csv', 'more.csv'")
        .replace("[[nodes]]", "[[nodes]]\nmissing = 'zero'");
    case.sandbox.write("both.toml", both);
    case.sandbox.run("run both.toml -o both");
    let both = Whole::open(&case.sandbox, "both");
    assert_eq!((&out.ids, &out.arrays), (&both.ids, &both.arrays));
    assert_eq!(out.manifest["accounting"], both.manifest["accounting"]);
}

#[test]
fn split_undoes_a_disjoint_union() {
    let case = Case::multigraph();
    let out = case.run(&[
        "op = 'disjoint-union'; from = 'base'; mark = 'side'",
        "op = 'split'; feature = 'side'",
    ]);
    let twice = Coo::disjoint_union(&[case.base.matrix.clone(), case.base.matrix.clone()]).unwrap();
    assert_eq!(pairs(&out.matrix), pairs(&twice));
    let ends = |count: usize| [0, count, 2 * count];
    let blocks = twice.disjoint_partition(&ends(240), &ends(40), &ends(40)).unwrap();
    for (index, expected) in blocks.iter().enumerate() {
        let folder = format!("out/results/split/block-0000{index}");
        case.sandbox.run(&format!("verify {folder}"));
        let block = Whole::open(&case.sandbox, &folder);
        assert_eq!(pairs(&block.matrix), pairs(expected));
        assert!(
            block.ids.iter().cloned().eq(case.base.ids.iter().map(|id| format!("{index}:{id}")))
        );
        for array in ["weights", "edge.trust", "node.x", "node.city"] {
            assert_eq!(block.arrays[array], case.base.arrays[array], "{array}");
        }
    }
    let clashing = "op = 'disjoint-union'; from = 'base'; prefixes = ['a', 'a']";
    case.attempt(&[clashing]).failed(1, &["same id", "prefixes"]);
}

#[test]
fn split_by_parts_or_offsets() {
    let case = Case::multigraph();
    case.attempt(&["op = 'split'"]).failed(1, &["no one block", "drop-crossing"]);
    let first_of = |part| case.base.parts.partition_point(|&known| known < part) as i64;
    let by_part = Vec::from_iter((0..=3).map(first_of));
    for (keys, offsets) in [("", by_part), ("; offsets = [0, 9, 9, 30]", vec![0, 9, 9, 30])] {
        let (out, mut kept) =
            (case.run(&[&format!("op = 'split'; drop-crossing = true{keys}")]), 0);
        for (index, bounds) in offsets.windows(2).enumerate() {
            let numbers = Vec::from_iter(bounds[0]..bounds[1]);
            let expected = case.base.matrix.slice_matrix(&numbers, &numbers).unwrap();
            let block = Whole::open(&case.sandbox, &format!("out/results/split/block-0000{index}"));
            assert_eq!(block.edges(), case.base.edges_at(picks(&expected)));
            kept += expected.nnz();
        }
        assert_eq!(out.manifest["steps"][0]["counts"]["crossing_edges"], 240 - kept);
    }
}

#[test]
fn line_graph() {
    let case = Case::with("[output]\nparts = 2");
    for backtracking in [true, false] {
        let out = case.run(&[&format!("op = 'line-graph'; backtracking = {backtracking}")]);
        assert_eq!(pairs(&out.matrix), pairs(&case.base.matrix.line_graph(backtracking).unwrap()));
        assert_eq!(out.arrays["node.weight"], case.base.arrays["weights"]);
        assert_eq!(out.arrays["node.hour"], case.base.arrays["edge.hour"]);
        let edges = case.table("line-graph");
        assert!(edges[6].starts_with(&format!("{},5,", case.base.ends(5).join(","))), "{edges:?}");
    }
}

#[test]
fn repartition_writes_what_a_build_would() {
    let case = Case::multigraph();
    for (rule, order) in [("hash", "degree"), ("range", "sorted")] {
        let keys = format!("parts = 4; partition = '{rule}'; layout = 'csr,csc'");
        case.run(&[&format!("op = 'repartition'; {keys}; order = '{order}'")]);
        let flags =
            format!("--parts 4 --partition {rule} --order {order} --layout csr,csc --overwrite");
        case.sandbox.run(&format!("run base.toml -o built {flags}"));
        case.sandbox.run(&format!("build --from base -o again {flags}"));
        assert_eq!(case.sandbox.digest("out"), case.sandbox.digest("built"));
        assert_eq!(case.sandbox.digest("again"), case.sandbox.digest("built"));
    }
    let out = case.run(&["op = 'repartition'; partition = 'locality'; order = 'first-seen'"]);
    assert_eq!((out.edges(), out.nodes()), (case.base.edges(), case.base.nodes()));
}

#[test]
fn a_union_is_read_under_the_rules_that_still_hold() {
    let case = Case::with("[graph]\nundirected = true\nduplicates = 'keep'");
    case.sandbox.write("more.csv", "src,dst\nnew,newer\n");
    let steps = [
        "op = 'sample'; fanout = 0",
        "op = 'simplify'; duplicates = 'count'",
        "op = 'union'; input = 'more.csv'",
    ];
    let out = case.run(&steps);
    assert_eq!(
        (out.matrix.nnz(), out.ends(0), out.arrays["weights"][0]),
        (1, ["new", "newer"], 1.0)
    );
}
