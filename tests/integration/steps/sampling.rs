use graphmill::sparse::{Labor, Sampling, Weights, reindex};

use super::*;

#[test]
fn top_k() {
    let case = Case::multigraph();
    for (direction, by, array, ascending) in
        [("in", "weight", "weights", false), ("out", "hour", "edge.hour", true)]
    {
        let out = case.run(&[&format!(
            "op = 'top-k'; k = 3; by = '{by}'; direction = '{direction}'; ascending = {ascending}"
        )]);
        let weights = Weights::new(&case.base.arrays[array]);
        let expected =
            case.base.rows(direction).top_k(case.base.all_nodes(), 3, Some(&weights), ascending);
        assert_eq!(out.edges(), case.base.edges_at(picks(&expected.unwrap())));
        assert_eq!((out.nodes(), &out.parts), (case.base.nodes(), &case.base.parts));
    }
}

#[test]
fn sample() {
    let case = Case::multigraph();
    let trust = Weights::new(&case.base.arrays["edge.trust"]);
    for (keys, direction, weights, seed) in [
        ("", "in", None, 0),
        ("; weights = 'trust'; seed = 5; direction = 'out'", "out", Some(&trust), 5),
    ] {
        let out = case.run(&[&format!("op = 'sample'; fanout = 2{keys}")]);
        let expected = case.base.rows(direction).sample_rows(
            case.base.all_nodes(),
            2,
            weights,
            &Sampling::new(seed),
        );
        assert_eq!(out.edges(), case.base.edges_at(picks(&expected.unwrap())));
    }
    case.attempt(&["op = 'sample'; fanout = 2; weights = 'weight'"])
        .failed(1, &["step 1 (sample)", "negative"]);
}

#[test]
fn minibatches() {
    let case = Case::multigraph();
    let (graph, trust, fanouts) =
        (case.base.rows("in"), Weights::new(&case.base.arrays["edge.trust"]), [3, 2]);
    for keys in ["shuffle = false", "weights = 'trust'", "sampler = 'labor'"] {
        case.run(&[&format!("op = 'minibatches'; name = 'b'; nodes = {{ mask = 'train' }}; fanouts = [3, 2]; batch-size = 8; seed = 9; {keys}")]);
        let stretch = |array: &str, offsets: &str, batch: usize| {
            let offsets = case.integers(&format!("b/{offsets}"));
            case.integers(&format!("b/{array}"))
                [offsets[batch] as usize..offsets[batch + 1] as usize]
                .to_vec()
        };
        assert_eq!(case.integers("b/hop1_num_dst"), [8, 8, 8, 3]);
        let mut seeds = Vec::new();
        for (batch, size) in [8, 8, 8, 3].into_iter().enumerate() {
            let mut nodes = stretch("nodes", "node_offsets", batch)[..size].to_vec();
            seeds.extend(nodes.clone());
            for (hop, fanout) in fanouts.into_iter().enumerate() {
                let shift = (batch * fanouts.len() + hop) as i64 * NODES as i64;
                let ids = Vec::from_iter(shift..shift + NODES as i64);
                let picked = if keys.contains("labor") {
                    graph
                        .sample_labor(
                            &nodes,
                            fanout,
                            None,
                            &Labor::default().random_seed([9]).nids(ids),
                        )
                        .unwrap()
                        .matrix
                } else {
                    let how =
                        Sampling::new(9).global_ids(ids, Vec::from_iter(0..graph.nnz() as i64));
                    graph
                        .sample_rows(&nodes, fanout, keys.contains("trust").then_some(&trust), &how)
                        .unwrap()
                };
                let block =
                    reindex(&nodes, &[picked.col().clone()], &[picked.row_nnz(&nodes).unwrap()])
                        .unwrap();
                let stored = |array| {
                    stretch(
                        &format!("hop{}_{array}", hop + 1),
                        &format!("hop{}_offsets", hop + 1),
                        batch,
                    )
                };
                assert_eq!(stored("edges"), picks(&picked), "{keys}");
                assert_eq!(
                    [stored("src"), stored("dst")],
                    [block.src, block.dst].map(|it| it.to_vec().unwrap())
                );
                nodes = block.nodes.to_vec().unwrap();
                assert_eq!(
                    case.integers(&format!("b/hop{}_num_src", hop + 1))[batch],
                    nodes.len() as i64
                );
            }
            assert_eq!(stretch("nodes", "node_offsets", batch), nodes);
        }
        assert_eq!(seeds.is_sorted(), keys == "shuffle = false");
        seeds.sort();
        assert!(seeds.into_iter().eq(
            (0..NODES as i64).filter(|&node| case.base.arrays["node.train"][node as usize] == 1.0)
        ));
    }
}

#[test]
fn minibatches_by_frontier() {
    let case = Case::multigraph();
    let [sources, targets] =
        [case.base.matrix.row(), case.base.matrix.col()].map(|it| it.to_vec().unwrap());
    for keys in ["seed = 1", "weights = 'trust'"] {
        case.run(&[&format!("op = 'minibatches'; name = 'b'; sampler = 'frontier'; fanouts = [3, 2]; batch-size = 3; {keys}")]);
        let array = |name: &str| case.integers(&format!("b/{name}"));
        for batch in 0..NODES.div_ceil(3) as usize {
            let stretch = |name: &str, offsets: &str| {
                array(name)[array(offsets)[batch] as usize..array(offsets)[batch + 1] as usize]
                    .to_vec()
            };
            let nodes = stretch("nodes", "node_offsets");
            let [src, dst, edges] =
                ["src", "dst", "edges"].map(|it| stretch(&format!("hop2_{it}"), "hop2_offsets"));
            assert!(edges.starts_with(&stretch("hop1_edges", "hop1_offsets")));
            assert_eq!(std::collections::BTreeSet::from_iter(&edges).len(), edges.len());
            for (at, &edge) in edges.iter().enumerate() {
                let ends = [src[at], dst[at]].map(|place| nodes[place as usize]);
                assert_eq!(ends, [sources[edge as usize], targets[edge as usize]]);
            }
            for place in 0..array("hop2_num_dst")[batch] {
                let fanout = if place < array("hop1_num_dst")[batch] { 3 } else { 2 };
                let degree = targets.iter().filter(|&&it| it == nodes[place as usize]).count();
                assert_eq!(dst.iter().filter(|&&it| it == place).count(), degree.min(fanout));
            }
        }
    }
}
