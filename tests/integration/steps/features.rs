use graphmill::sparse::{BinaryOp, On, Reduce, Sorted, Tensor, flatten, hash_rows, unflatten};
use xxhash_rust::xxh64::xxh64;

use super::*;

fn singles(values: &[f64]) -> Vec<f32> {
    values.iter().map(|&value| value as f32).collect()
}

fn by_node(values: Vec<f32>) -> Tensor<f32> {
    Tensor::new([NODES as usize, LEN], values).unwrap()
}

/// One hop by the rules in the docs. `matrix` leads from the neighbours to the nodes.
fn hop(matrix: &Coo<i64>, weights: &[f64], reduce: &str, values: &[f32]) -> Vec<f32> {
    let degrees = |matrix: &Coo<i64>| {
        let weights = Tensor::new([weights.len()], weights).unwrap();
        matrix
            .spmm(BinaryOp::CopyRhs(&weights), Reduce::Sum)
            .unwrap()
            .out
            .into_values()
            .into_vec()
            .unwrap()
    };
    let with_degrees = |values: &[f32], degrees: Vec<f64>, scale: &dyn Fn(f32, f64) -> f32| {
        let scaled = |(at, &value)| {
            if degrees[at / LEN] > 0.0 { scale(value, degrees[at / LEN]) } else { 0.0 }
        };
        Vec::from_iter(values.iter().enumerate().map(scaled))
    };
    let by_root = |value, degree: f64| value * (1.0 / degree.sqrt()) as f32;
    let sent = match reduce {
        "symmetric" => with_degrees(values, degrees(&matrix.transpose()), &by_root),
        _ => values.to_vec(),
    };
    let rule =
        [("min", Reduce::Min), ("max", Reduce::Max)].into_iter().find(|(name, _)| *name == reduce);
    let (sent, scales) =
        (by_node(sent), Tensor::new([weights.len(), 1], singles(weights)).unwrap());
    let got = matrix
        .sort(Sorted::ByRow)
        .unwrap()
        .spmm(BinaryOp::Mul(&sent, &scales), rule.map_or(Reduce::Sum, |it| it.1));
    let got = got.unwrap().out.into_values().into_vec().unwrap();
    with_degrees(&got, degrees(matrix), &|value, degree| match reduce {
        "mean" => value / degree as f32,
        "symmetric" => by_root(value, degree),
        _ => value,
    })
}

fn propagates(direction: &str, weighted: bool, self_loops: bool) {
    let (case, rules) = (Case::multigraph(), ["sum", "mean", "min", "max", "symmetric"]);
    let keys = format!(
        "direction = '{direction}'; self-loops = {self_loops}{}",
        if weighted { "; weights = 'trust'" } else { "" }
    );
    let steps = rules.map(|rule| format!("op = 'propagate'; feature = 'x'; hops = 2; name = '{rule}'; reduce = '{rule}'; every-hop = {self_loops}; {keys}"));
    let out = case.run(&steps.each_ref().map(String::as_str));

    let mut matrix = case.base.rows(direction).transpose();
    let mut weights =
        if weighted { case.base.arrays["edge.trust"].clone() } else { vec![1.0; matrix.nnz()] };
    if self_loops {
        let loops = Coo::new(matrix.shape(), case.base.all_nodes(), case.base.all_nodes()).unwrap();
        matrix = Coo::union(&[matrix, loops]).unwrap();
        weights.resize(matrix.nnz(), 1.0);
    }
    for rule in rules {
        let first = hop(&matrix, &weights, rule, &singles(&case.base.arrays["node.x"]));
        let stored =
            |hop| out.arrays.get(&format!("node.{rule}_hop{hop}")).map(|values| singles(values));
        assert_eq!(stored(2), Some(hop(&matrix, &weights, rule, &first)), "{rule}");
        assert_eq!(stored(1), self_loops.then_some(first), "{rule}");
    }
    assert_eq!(out.edges(), case.base.edges());
}

#[test]
fn propagate_inward() {
    propagates("in", false, false);
}

#[test]
fn propagate_outward_with_weights_and_self_loops() {
    propagates("out", true, true);
}

#[test]
fn score() {
    let case = Case::multigraph();
    let out = case.run(&[
        "op = 'propagate'; feature = 'x'",
        "op = 'score'; src = 'x'; dst = 'x_hop1'",
        "op = 'score'; src = 'x'; combine = 'sub'; name = 'gap'",
    ]);
    let [x, gathered] = ["node.x", "node.x_hop1"].map(|name| by_node(singles(&out.arrays[name])));
    let ops = [
        ("edge.score", BinaryOp::Dot(On::Row(&x), On::Col(&gathered))),
        ("edge.gap", BinaryOp::Sub(On::Row(&x), On::Col(&x))),
    ];
    for (name, op) in ops {
        assert_eq!(case.base.matrix.sddmm(op).unwrap().values(), &singles(&out.arrays[name])[..]);
    }
}

#[test]
fn scores_follow_their_edges_into_a_graph_without_edge_ids() {
    let sandbox = Case::multigraph().sandbox;
    std::fs::remove_dir_all(sandbox.path("base")).unwrap();
    let case = Case::of(sandbox, JOB.replace("features = [\"hour\", \"trust\"]", ""));
    let scores = case.run(&["op = 'score'; src = 'x'"]).arrays["edge.score"].clone();
    let out = case.run(&["op = 'score'; src = 'x'", "op = 'top-k'; k = 1; by = 'score'"]);
    let best = case.base.rows("in").top_k(
        case.base.all_nodes(),
        1,
        Some(&graphmill::sparse::Weights::new(&scores)),
        false,
    );
    let mut best = picks(&best.unwrap());
    best.sort();
    assert_eq!(
        out.arrays["edge.score"],
        Vec::from_iter(best.into_iter().map(|edge| scores[edge as usize]))
    );
    assert!(!case.sandbox.path("out/part-00000/edge_ids.npy").exists());
}

#[test]
fn hash() {
    let case = Case::multigraph();
    let out = case.run(&[
        "op = 'hash'; buckets = 1000; seeds = 3",
        "op = 'hash'; buckets = 50; features = ['group', 'city']; name = 'cross'",
        "op = 'hash'; buckets = 7; seeds = 2; features = ['hour']; of = 'edge'",
    ]);
    let (arrays, of_text) =
        (&case.base.arrays, |text: &str| xxh64(text.as_bytes(), 0).cast_signed());
    let crossed = arrays["node.group"].iter().zip(&arrays["node.city"]);
    let crossed = crossed.flat_map(|(&group, &city)| {
        [group as i64, of_text(["Lima", "Oslo", "Pune"][city as usize])]
    });
    let inputs = [
        ("node.bucket", Vec::from_iter(case.base.ids.iter().map(|id| of_text(id))), 1, 3, 1000),
        ("node.cross", crossed.collect(), 2, 1, 50),
        ("edge.bucket", arrays["edge.hour"].iter().map(|&hour| hour as i64).collect(), 1, 2, 7),
    ];
    for (name, words, width, seeds, buckets) in inputs {
        let hashes =
            hash_rows(&Tensor::new([words.len() / width, width], words).unwrap(), seeds, buckets)
                .unwrap();
        assert!(
            hashes
                .values()
                .to_vec()
                .unwrap()
                .into_iter()
                .map(|hash| hash as f64)
                .eq(out.arrays[name].clone()),
            "{name}"
        );
    }
}

#[test]
fn tensor() {
    let (case, dims) = (Case::multigraph(), [4, NODES as usize, NODES as usize]);
    case.run(&[
        "op = 'tensor'; coords = ['hour', 'dst', 'src']; parts = 2",
        "op = 'tensor'; coords = ['hour']; duplicates = 'count'; parts = 1; name = 'hours'; shape = [24]",
    ]);
    let hours = Vec::from_iter(case.base.arrays["edge.hour"].iter().map(|&hour| hour as i64));
    let coords =
        [hours.clone().into(), case.base.matrix.col().clone(), case.base.matrix.row().clone()];
    let mut sums = BTreeMap::new();
    for (key, weight) in flatten(&coords, &dims, 3)
        .unwrap()
        .to_vec()
        .unwrap()
        .into_iter()
        .zip(&case.base.arrays["weights"])
    {
        *sums.entry(key).or_insert(0.0) += weight;
    }
    let both = |array| [0, 1].map(|part| case.result(&format!("tensor/part-0000{part}/{array}")));
    assert_eq!(both("values").concat(), Vec::from_iter(sums.values().copied()));
    assert_eq!(both("values")[0].len(), sums.len() / 2);
    for (axis, expected) in
        unflatten(Vec::from_iter(sums.into_keys()), &dims, 3).unwrap().iter().enumerate()
    {
        assert_eq!(
            expected,
            &Vec::from_iter(both("coords").concat()[axis..].iter().step_by(3).map(|&at| at as i64))
                [..]
        );
    }
    assert_eq!(
        case.sandbox.json("out/results/tensor/tensor.json")["shape"],
        serde_json::json!(dims)
    );
    let counts = (0..4).map(|hour| hours.iter().filter(|&&it| it == hour).count() as i64);
    assert_eq!(case.integers("hours/part-00000/values"), Vec::from_iter(counts));
    case.attempt(&["op = 'tensor'; coords = ['hour']; shape = [3]"])
        .failed(1, &["hour is 3", "shape"]);
}
