//! Steps on a graph of users, items and several relations.

use graphmill::sparse::{Sampling, Weights};

use super::*;

fn shop() -> Case {
    let (sandbox, mut random) = (Sandbox::new(), Random::new(3));
    let mut row = |_| {
        let (user, item, action) =
            (random.skewed(12), random.skewed(9), random.pick(&["buys", "views"]));
        format!("{user},{item},{action},{}\n", 1 + random.below(9))
    };
    sandbox.write(
        "orders.csv",
        format!("user,item,action,weight\n{}", String::from_iter((0..150).map(&mut row))),
    );
    sandbox.write("follows.csv", "src,dst,weight,since\n1,2,1,2001\n2,1,1,2002\n0,5,2,2003\n");
    sandbox.write(
        "items.csv",
        format!("id,price\n{}", String::from_iter((0..9).map(|item| format!("{item},{item}.5\n")))),
    );
    let job = r#"
        [[edges]]
        type = "user:*:item"
        paths = ["orders.csv"]
        src = "user"
        dst = "item"
        relation = "action"
        [[edges]]
        type = "user:follows:user"
        paths = ["follows.csv"]
        features = ["since"]
        [[nodes]]
        type = "item"
        paths = ["items.csv"]
        [output]
        parts = 2
    "#;
    Case::of(sandbox, job.into())
}

fn dump(case: &Case, folder: &str) -> Vec<String> {
    let mut lines = Vec::from_iter(
        case.sandbox.run(&format!("dump {folder}")).lines().skip(1).map(String::from),
    );
    lines.sort();
    lines
}

#[test]
fn a_sample_of_each_type() {
    let case = shop();
    let out = case.run(&["op = 'sample'; fanout = 1; fanouts = { buys = 2, 'user:follows:user' = -1 }; weights = 'weight'; direction = 'out'"]);
    let (types, weights) = (&case.base.arrays["edge_types"], &case.base.arrays["weights"]);
    let mut by_type = Vec::from_iter(0..types.len() as i64);
    by_type.sort_by_key(|&edge| types[edge as usize] as i64);
    let ids = Vec::from_iter(
        (0..types.len() as i64)
            .map(|edge| by_type.iter().position(|&it| it == edge).unwrap() as i64),
    );
    let offsets = [0.0, 1.0, 2.0, 3.0].map(|at| types.iter().filter(|&&it| it < at).count() as i64);
    let of_type = |bounds: &[i64]| {
        Some(Weights::new(Vec::from_iter(
            (bounds[0]..bounds[1]).map(|id| weights[by_type[id as usize] as usize]),
        )))
    };
    let (how, weights) = (
        Sampling::new(0).global_ids(case.base.all_nodes(), &by_type),
        Vec::from_iter(offsets.windows(2).map(of_type)),
    );
    let matrix = case.base.matrix.clone().with_data(ids).unwrap();
    let expected = matrix
        .sample_rows_per_type(case.base.all_nodes(), &offsets, &[2, -1, 1], &weights, &how)
        .unwrap();
    assert_eq!(
        out.edges(),
        case.base.edges_at(picks(&expected).into_iter().map(|id| by_type[id as usize]))
    );
    assert_eq!(
        out.arrays["edge.user.follows.user.since"],
        case.base.arrays["edge.user.follows.user.since"]
    );
}

#[test]
fn transposing_twice_changes_nothing() {
    let case = shop();
    let once = case.run(&["op = 'transpose'"]);
    assert_eq!(
        once.manifest["edge_types"][0],
        serde_json::json!({"src": "item", "relation": "buys", "dst": "user"})
    );
    assert_eq!(case.run(&["op = 'transpose'", "op = 'transpose'"]).arrays, case.base.arrays);
}

#[test]
fn pairs_with_a_relation_touch_only_that_one() {
    let case = shop();
    case.sandbox.write("gone.csv", "action,item,user\nviews,0,0\nsteals,0,0\n");
    case.attempt(&["op = 'remove'; pairs = 'gone.csv'"]).failed(2, &["do not say their type"]);
    case.run(&["op = 'remove'; pairs = { paths = ['gone.csv'], type = 'user:*:item' }"]);
    let (mut expected, is_gone) =
        (dump(&case, "base"), |line: &String| line.starts_with("0,0,") && line.contains("views"));
    assert_eq!(expected.extract_if(.., |line| is_gone(line)).count(), 1);
    assert_eq!(dump(&case, "out"), expected);
}

#[test]
fn a_subgraph_or_a_map_of_one_type_leaves_the_others() {
    let case = shop();
    case.sandbox.write("users.txt", "id\n1\n2\n");
    case.sandbox.write("map.csv", "src,dst\n1,one\n2,two\n");
    let out = case.run(&[
        "op = 'subgraph'; nodes = { paths = ['users.txt'], type = 'user' }",
        "op = 'relabel'; map = 'map.csv'; type = 'user'",
        "op = 'degrees'",
    ]);
    assert_eq!((out.ids.len(), &out.arrays["node.item.price"].len()), (11, &9));
    assert_eq!(out.arrays["edge.user.follows.user.since"], [2001.0, 2002.0]);
    assert!(case.table("degrees").iter().any(|line| line.starts_with("one,user,1,")));
}

#[test]
fn users_gather_the_prices_of_what_they_buy() {
    let case = shop();
    let step = "op = 'propagate'; feature = 'price'; direction = 'out'; reduce = 'max'";
    case.attempt(&[step]).failed(2, &["user nodes have no feature price", "edge-types"]);
    let back = case.run(&[&format!("{step}; missing = 'zero'; hops = 2")]);
    assert!(back.arrays["node.user.price_hop2"].iter().any(|&price| price > 0.0));
    let step = format!("{step}; edge-types = ['buys']");
    let out = case.run(&[
        &step,
        "op = 'score'; src = 'price_hop1'; dst = 'price'; combine = 'sub'; edge-types = ['buys']",
    ]);
    let (mut dearest, mut gaps) = (BTreeMap::new(), Vec::new());
    let bought =
        Vec::from_iter((0..out.matrix.nnz()).filter(|&edge| out.arrays["edge_types"][edge] == 0.0));
    let price = |edge| out.ends(edge)[1].parse::<f64>().unwrap() + 0.5;
    bought.iter().for_each(|&edge| {
        _ = dearest
            .entry(out.ends(edge)[0])
            .and_modify(|most: &mut f64| *most = most.max(price(edge)))
            .or_insert(price(edge))
    });
    gaps.extend(bought.iter().map(|&edge| dearest[out.ends(edge)[0]] - price(edge)));
    assert_eq!(out.arrays["edge.score"], gaps);
    assert_eq!(out.arrays["node.item.price_hop1"], [0.0; 9]);
}

#[test]
fn a_union_adds_a_relation() {
    let case = shop();
    case.sandbox.write("more.csv", "src,dst,weight\n3,77,1\n");
    let out =
        case.run(&["op = 'union'; input = { paths = ['more.csv'], type = 'user:adores:item' }"]);
    let mut expected = dump(&case, "base");
    expected.push("3,77,1.0,adores,user,item".into());
    expected.sort();
    assert_eq!(dump(&case, "out"), expected);
    assert_eq!(out.arrays["edge.user.follows.user.since"].len(), 3);
}

#[test]
fn triples_are_told_apart_by_their_relation_column() {
    let sandbox = Sandbox::new();
    sandbox.write("all.csv", "head,relation,tail\na,likes,b\na,hates,b\nb,likes,c\n");
    sandbox.write("some.csv", "head,relation,tail\na,likes,b\nb,hates,c\n");
    sandbox.run("build all.csv --relation relation -o built");
    let case = Case::of(sandbox, "from = 'built'\n".into());
    case.run(&["op = 'remove'; pairs = 'some.csv'"]);
    assert_eq!(dump(&case, "out"), ["a,b,hates", "b,c,likes"]);
}
