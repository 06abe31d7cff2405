use super::*;

#[test]
fn degrees() {
    let case = Case::multigraph();
    case.run(&["op = 'degrees'"]);
    let [into, out] = ["in", "out"]
        .map(|it| case.base.rows(it).row_nnz(case.base.all_nodes()).unwrap().to_vec().unwrap());
    let rows = case
        .base
        .ids
        .iter()
        .zip(into)
        .zip(out)
        .map(|((id, into), out)| format!("{id},{into},{out}"));
    assert_eq!(
        case.table("degrees"),
        Vec::from_iter(["id,in_degree,out_degree".into()].into_iter().chain(rows))
    );
}

#[test]
fn find_edges() {
    for options in ["[graph]\nduplicates = 'keep'", "[output]\nlayout = 'csc'\nparts = 2"] {
        let (case, mut random) = (Case::with(options), Random::new(1));
        let asked = Vec::from_iter(
            (0..150).map(|_| [(); 2].map(|()| format!("n{}", random.skewed(NODES)))),
        );
        let lines = String::from_iter(asked.iter().map(|[src, dst]| format!("{dst}\t{src}\n")));
        case.sandbox.write("asked.tsv", format!("TARGET\tSource\n{lines}n1\t7\n"));
        case.run(&["op = 'find-edges'; pairs = 'asked.tsv'; name = 'hits'"]);

        let [rows, cols] =
            [0, 1].map(|end| Vec::from_iter(asked.iter().map(|ends| case.base.number(&ends[end]))));
        let found = case.base.matrix.get_data(rows, cols).unwrap().to_vec().unwrap();
        assert!(found.contains(&-1) && found.iter().any(|&edge| edge > 0));
        let mut expected = vec!["src,dst,found,edge,edge_id".to_owned()];
        for ([src, dst], edge) in asked.iter().zip(found) {
            let id = case.base.arrays["edge_ids"].get(edge as usize).unwrap_or(&-1.0);
            expected.push(format!("{src},{dst},{},{edge},{id}", edge >= 0));
        }
        expected.push("7,n1,false,-1,-1".into());
        assert_eq!(case.table("hits"), expected);
    }
}

#[test]
fn rows() {
    let case = Case::multigraph();
    case.sandbox.write("some.txt", "id\nn5\nn0\nn39\n");
    case.run(&[
        "op = 'rows'; nodes = 'some.txt'; name = 'in'",
        "op = 'rows'; nodes = 'some.txt'; name = 'out'; direction = 'OUT'",
    ]);
    for direction in ["in", "out"] {
        let mut expected = vec!["src,dst,edge,edge_id,weight".to_owned()];
        for id in ["n0", "n39", "n5"] {
            let row = case.base.rows(direction).row_data_and_indices(case.base.number(id)).unwrap();
            expected.extend(row.data.to_vec().unwrap().into_iter().map(|edge| {
                let [id, weight] =
                    ["edge_ids", "weights"].map(|name| case.base.arrays[name][edge as usize]);
                format!("{},{edge},{id},{weight:?}", case.base.ends(edge as usize).join(","))
            }));
        }
        assert_eq!(case.table(direction), expected);
    }
}

#[test]
fn every_step_takes_a_graph_without_edges() {
    let case = Case::multigraph();
    case.sandbox.write("pairs.csv", "src,dst\nn0,n1\n");
    for range in ["[39, 39]", "[32, 33]"] {
        let out = case.run(&[
            &format!("op = 'subgraph'; nodes = {{ range = {range} }}"),
            "op = 'degrees'",
            "op = 'find-edges'; pairs = 'pairs.csv'",
            "op = 'remove'; pairs = 'pairs.csv'",
            "op = 'rows'",
            "op = 'transpose'",
            "op = 'simplify'",
            "op = 'split'",
            "op = 'top-k'; k = 1",
            "op = 'propagate'; feature = 'x'; reduce = 'symmetric'",
            "op = 'score'; src = 'x'",
            "op = 'hash'; buckets = 3",
            "op = 'tensor'; coords = ['src', 'hour']",
            "op = 'line-graph'",
            "op = 'minibatches'; fanouts = [2]",
        ]);
        assert_eq!((out.ids.len(), case.table("rows").len()), (0, 0));
        assert_eq!(case.result("minibatches/node_offsets"), [0.0]);
    }
}
