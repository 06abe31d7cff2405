//! Types and features through updates, and the exports of a graph whose types are interleaved.

use std::collections::BTreeMap;

use super::{dumped, with_files};
use crate::stored::{Entry, Stored, numbers};
use crate::support::Sandbox;

/// One array of the graph `g`, with its parts joined.
pub fn values(sandbox: &Sandbox, file: &str) -> Vec<f64> {
    let folder = sandbox.path("g");
    let stored = Stored::open(&folder);
    stored.parts().iter().flat_map(|part| numbers(&stored.file(part, file)).unwrap()).collect()
}

const JOB: &str = r#"
    graph.undirected = true
    output = { path = "g", parts = 2, partition = "hash" }
    edges = [
        { type = "user:buys:item", paths = ["buys.csv"], features = ["price"] },
        { type = "user:knows:user", paths = ["knows.csv"] },
    ]
    nodes = [{ type = "user", paths = ["users.csv"] }]
    masks = [{ type = "item", train = 1.0 }]
"#;

const CHANGES: &str = r#"
    remove = [{ type = "user:buys:item", paths = ["returns.csv"] }]
    add = [
        { type = "user:knows:user", paths = ["met.csv"] },
        { type = "user:buys:item", paths = ["bought.csv"] },
    ]
    nodes = [{ type = "user", paths = ["joined.csv"] }]
"#;

/// Users and items share the ids 1 to 6. A user's age is ten times its id, and a price is the
/// user's id and then the item's, as long as its edge stays.
fn updated_shop(place: &str) -> Sandbox {
    let sandbox = with_files(&[
        ("job.toml", JOB),
        ("buys.csv", "src,dst,price\n1,1,1.1\n1,2,1.2\n2,1,2.1\n3,3,0\n3,4,3.4\n"),
        ("knows.csv", "src,dst\n1,2\n3,4\n"),
        ("users.csv", "id,age,tier\n1,10.0,gold\n2,20,tin\n3,30,tin\n4,40,gold\n"),
        ("changes.toml", CHANGES),
        ("returns.csv", "src,dst\n1,2\n3,3\n"),
        ("met.csv", "src,dst\n5,1\n"),
        ("bought.csv", "src,dst,price\n6,5,6.5\n1,1,0\n3,3,3.3\n5,1,5.1\n6,5,0\n2,6,2.6\n"),
        ("joined.csv", "id,age,tier\n6,60,tin\n1,0,tin\n5,50,bronze\n"),
    ]);
    sandbox.run("run job.toml");
    sandbox.run(&format!("update g --changes changes.toml {place}"));
    sandbox.run("verify g");
    sandbox
}

#[test]
fn each_new_node_and_edge_gets_its_own_features_and_the_stored_keep_theirs() {
    let sandbox = updated_shop("--workers 1");
    assert_eq!(sandbox.digest("g"), updated_shop("--workers 3").digest("g"));
    assert_eq!(sandbox.json("g/manifest.json")["update"]["node_rows_ignored"], 1);
    check_features(&sandbox);
    sandbox.run("compact g --renumber");
    check_features(&sandbox);
}

fn check_features(sandbox: &Sandbox) {
    let folder = sandbox.path("g");
    let stored = Stored::open(&folder);
    let (ids, types) = (stored.nodes(), stored.node_types());
    let id = |number: u64| ids[number as usize].0.parse::<f64>().unwrap();
    let of_type = |wanted| -> Vec<f64> {
        let rows = stored.parts().iter().flat_map(crate::stored::rows);
        rows.filter(|&number| types[number as usize] == wanted).map(id).collect()
    };

    let (users, items) = (of_type(0), of_type(1));
    let ages = values(sandbox, "node.user.age.npy");
    assert_eq!(ages, Vec::from_iter(users.iter().map(|id| 10.0 * id)));
    let classes = &stored.manifest["features"][1]["classes"];
    assert_eq!(*classes, serde_json::json!(["gold", "tin", "bronze"]));
    let tiers = users.iter().map(|&id| [0.0, 1.0, 1.0, 0.0, 2.0, 1.0][id as usize - 1]);
    assert_eq!(values(sandbox, "node.user.tier.npy"), Vec::from_iter(tiers));
    let trained = items.iter().map(|&id| f64::from(id <= 4.0));
    assert_eq!(values(sandbox, "node.item.train_mask.npy"), Vec::from_iter(trained));

    let price = |(src, dst, ..): Entry| match [src, dst].map(|end: u64| types[end as usize]) {
        [0, 1] => Some((10.0 * id(src) + id(dst)) / 10.0),
        [1, 0] => Some((10.0 * id(dst) + id(src)) / 10.0),
        _ => None,
    };
    let prices: Vec<_> = stored.entries("csr").into_iter().filter_map(price).collect();
    assert_eq!(prices.len(), 14);
    assert_eq!(values(sandbox, "edge.user.buys.item.price.npy"), prices);
}

#[test]
fn the_graphbolt_export_of_interleaved_types_has_each_edge_between_its_own_nodes() {
    let sandbox = updated_shop("");
    sandbox.run("export g --to graphbolt -o out");
    let array = |name: &serde_json::Value| {
        numbers(&sandbox.path("out").join(name.as_str().unwrap())).unwrap()
    };
    let metadata = sandbox.json("out/metadata.yaml");
    let entry = |list: &serde_json::Value, key: &str, name: &str| {
        array(&list.as_array().unwrap().iter().find(|of| of[key] == name).unwrap()["path"])
    };
    let ages = entry(&metadata["feature_data"], "name", "age");
    let knows = entry(&metadata["graph"]["edges"], "type", "user:knows:user");
    let (sources, targets) = knows.split_at(knows.len() / 2);
    let user = |place: &f64| ages[*place as usize] as u64 / 10;
    let mut pairs: Vec<_> = sources.iter().map(user).zip(targets.iter().map(user)).collect();
    pairs.sort();
    assert_eq!(pairs, [(1, 2), (1, 5), (2, 1), (3, 4), (4, 3), (5, 1)]);
}

#[test]
fn every_reader_takes_an_updated_graph() {
    let sandbox = updated_shop("");
    let inspected: serde_json::Value =
        serde_json::from_str(&sandbox.run("inspect g --json")).unwrap();
    let mut degrees = BTreeMap::new();
    for row in dumped(&sandbox, "g") {
        let fields: Vec<_> = row.split(',').map(String::from).collect();
        *degrees.entry((fields[0].clone(), fields[3].clone())).or_insert(0) += 1;
    }
    assert_eq!(inspected["max_degree"], *degrees.values().max().unwrap());
    assert_eq!(inspected["nodes_of_degree_zero"], 12 - degrees.len());
    sandbox.run("report g -o report.html");
    sandbox.run("export g --to parquet -o edges.parquet");
    sandbox.run("build edges.parquet -o back --relation relation");
    assert_eq!(sandbox.json("back/manifest.json")["num_edges"], inspected["num_edges"]);
}

#[test]
fn a_feature_without_values_is_refused_or_filled_on_request() {
    let sandbox = with_files(&[
        ("old", "src,dst,cost\na,b,7\n"),
        ("nodes", "id,size,kind\na,1,x\nb,2,y\n"),
        ("costed", "src,dst,cost\nb,c,8\n"),
        ("bare", "src,dst\nb,c\n"),
        ("extra", "id,size,kind,colour\nc,3,x,red\n"),
    ]);
    sandbox.run("build old -o g --node-table nodes --edge-features cost");
    sandbox
        .attempt("update g --add costed")
        .failed(2, &["new nodes", "\"size\"", "--missing zero"]);
    sandbox.attempt("update g --add bare").failed(1, &["cost"]);
    sandbox.attempt("update g --add costed --node-table extra").failed(2, &["\"colour\""]);
    sandbox.run("update g --add bare --missing zero");
    assert_eq!(values(&sandbox, "node.size.npy"), [1.0, 2.0, 0.0]);
    assert_eq!(values(&sandbox, "node.kind.npy"), [0.0, 1.0, -1.0]);
    assert_eq!(values(&sandbox, "edge.cost.npy"), [7.0, 0.0]);
}
