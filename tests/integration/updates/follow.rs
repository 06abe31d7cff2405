//! `follow`: its views equal a recount, its folds equal the model, and a kill loses nothing.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::{Value, json};

use super::model::{Model, Node};
use super::{dumped, with_files};
use crate::random::Random;
use crate::support::Sandbox;

const TOP: usize = 3;

fn events(printed: &str) -> Vec<Value> {
    printed.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Makes some changes to the model, and returns them as a feed with how many were absent.
fn random_batch(model: &mut Model, random: &mut Random, nodes: u64) -> (String, u64) {
    let (mut text, mut absent) = (String::new(), 0);
    let types = if model.has("bipartite") && model.has("undirected") { ",to,src,dst" } else { "" };
    for _ in 0..random.pick(&[1, 30, 120]) {
        let (ids, weight) = (model.draw(random, nodes), random.weight());
        if random.below(2) == 0 {
            absent += u64::from(!model.holds(&ids));
            model.remove(&ids);
            text += &format!("-,{}{types}\n", ids.join(","));
        } else {
            model.add(&ids, weight);
            let weight = if model.takes_weights() { format!(",{weight:?}") } else { String::new() };
            text += &format!("+,{}{weight}{types}\n", ids.join(","));
        }
    }
    (text, absent)
}

/// All that the events so far have said.
#[derive(Debug, Default, PartialEq)]
struct Views {
    counts: BTreeMap<String, u64>,
    degrees: BTreeMap<Node, u64>,
    top: Vec<u64>,
}

impl Views {
    /// Counts them in a model whose nodes are in these `parts`.
    fn of(nodes: &[Node], edges: &[(Node, Node)], parts: &BTreeMap<Node, usize>) -> Views {
        let mut views = Views::default();
        let mut count = |name: String| *views.counts.entry(name).or_insert(0) += 1;
        for node in nodes {
            ["nodes".into(), format!("nodes {}", parts[node])].into_iter().for_each(&mut count);
        }
        for (row, col) in edges {
            ["edges".into(), format!("edges {}", parts[row])].into_iter().for_each(&mut count);
            (parts[row] != parts[col]).then(|| count("cut".into()));
            *views.degrees.entry(row.clone()).or_insert(0) += 1;
        }
        views.top = views.degrees.values().copied().collect();
        views.top.sort_by(|a, b| b.cmp(a));
        views.top.truncate(TOP);
        views
    }

    fn hear(&mut self, event: &Value) {
        let list = |key| event[key].as_array().into_iter().flatten();
        let of_parts = list("parts").map(|part| (part, format!(" {}", part["part"])));
        for (counts, suffix) in of_parts.chain([(event, String::new())]) {
            for name in ["nodes", "edges", "cut"] {
                self.counts
                    .extend(counts[name].as_u64().map(|count| (format!("{name}{suffix}"), count)));
            }
        }
        let degree = |of: &Value| {
            let node = (usize::from(of["type"] == "dst"), of["id"].as_str().unwrap().to_owned());
            (node, of["degree"].as_u64().unwrap())
        };
        self.degrees.extend(list("degrees").map(degree));
        if event.get("top").is_some() {
            assert!(list("top").map(degree).all(|(node, degree)| self.degrees[&node] == degree));
            self.top = list("top").map(|of| degree(of).1).collect();
        }
        self.counts.retain(|_, count| *count > 0);
        self.degrees.retain(|_, degree| *degree > 0);
    }
}

/// The model's nodes, and the row and column of each copy of its edges.
fn snapshot(model: &Model) -> (Vec<Node>, Vec<(Node, Node)>) {
    let copies = model.edges.iter().flat_map(|(pair, copies)| vec![pair.clone(); copies.len()]);
    let oriented =
        copies.map(|(src, dst)| if model.layout == "csc" { (dst, src) } else { (src, dst) });
    (model.nodes.iter().cloned().collect(), oriented.collect())
}

#[test]
fn views_equal_a_recount_after_each_batch_and_folds_equal_the_model() {
    for seed in 100..124 {
        let (sandbox, mut random) = (Sandbox::new(), Random::new(seed));
        let mut model = Model::random(&mut random);
        model.build(&sandbox, &mut random, &["g"]);
        let (before, mut states) = (model.check(&sandbox, "g", true), vec![(snapshot(&model), 0)]);
        for batch in 1..=8 {
            let (text, absent) = random_batch(&mut model, &mut random, 40 + 5 * batch);
            sandbox.write(&format!("in/{batch}.csv"), text);
            states.push((snapshot(&model), absent));
        }
        let flags = format!("--top {TOP} --fold-changes 200 --workers {}", 1 + seed % 3);
        let events = events(&sandbox.run(&format!("follow g in --once {flags}")));
        let nodes = model.check(&sandbox, "g", false);
        assert!(nodes.starts_with(&before), "seed {seed}: a node has moved");

        let parts = BTreeMap::from_iter(nodes);
        let recount = |batch: usize| Views::of(&states[batch].0.0, &states[batch].0.1, &parts);
        let (mut views, mut batch) = (Views { degrees: recount(0).degrees, ..Views::default() }, 0);
        for event in &events {
            if let Some(number) = event["batch"].as_u64() {
                batch = number as usize;
                assert_eq!(event["absent"], states[batch].1, "seed {seed}: {event}");
            }
            views.hear(event);
            assert_eq!(views, recount(batch), "seed {seed}: {event}");
        }
        assert_eq!((batch, &events[events.len() - 1]["file"]), (8, &json!("8.csv")));
    }
}

#[test]
fn a_folders_changes_are_applied_exactly_once_across_kills() {
    let sandbox = with_files(&[("old", "src,dst,weight\na,b,0\n")]);
    sandbox.run("build old -o g");
    let follow = "follow g in --once --fold-changes 2";
    for (round, point) in ["read", "write", "manifest", "swap", "folded"].into_iter().enumerate() {
        for file in 0..3 {
            sandbox.write(&format!("in/{round}-{file}.csv"), "+,a,b,1\n");
        }
        let fault = format!("export GRAPHMILL_TEST_FAULT='kill {point} 0'");
        assert_eq!(sandbox.attempt_after(&fault, follow).code, None, "{point}");
        sandbox.run(follow);
        assert_eq!(dumped(&sandbox, "g"), [format!("a,b,{}.0", 3 * (round + 1))], "{point}");
    }
    let generations = sandbox.list("g").into_iter().filter(|name| name.starts_with("gen-"));
    assert_eq!(generations.count(), 2, "all but one old generation have been dropped");
    // Other writers keep the position.
    sandbox.run("update g --add old");
    sandbox.run("compact g --renumber");
    sandbox.write("in/.5-0.csv.partial", "+,a,b,1\n");
    sandbox.run("build --from g -o g --overwrite --parts 3");
    let again = sandbox.attempt(follow);
    assert_eq!(again.stderr, "");
    assert_eq!(events(&again.succeeded()).len(), 1);
}

#[test]
fn stray_files_are_left_alone_and_a_late_one_is_named() {
    let sandbox = with_files(&[
        ("old", "src,dst\na,b\n"),
        ("in/2.csv", "+,a,c\n"),
        ("in/2.csv~", "+,a,x\n"),
        ("in/README", "# Changes go here.\n\n"),
        ("in/done/0.csv", "+,a,y\n"),
    ]);
    sandbox.run("build old -o g");
    sandbox.run("follow g in --once");
    assert_eq!(dumped(&sandbox, "g"), ["a,b", "a,c"]);
    std::fs::remove_file(sandbox.path("in/2.csv")).unwrap();
    sandbox.write("in/1.csv", "+,a,late\n");
    sandbox.write("in/3.csv", "+,a,d\n");
    let ending = sandbox.attempt("follow g in --once");
    assert!(
        ending.stderr.contains("1.csv came after the graph had gone on to 2.csv"),
        "{ending:?}"
    );
    assert_eq!(dumped(&sandbox, "g"), ["a,b", "a,c", "a,d"]);
}

#[test]
fn misses_no_file_of_those_that_arrive_while_it_lists_them() {
    const FILES: usize = 2000;
    let sandbox = with_files(&[("old", "src,dst,weight\na,b,0\n"), ("in/.keep", "")]);
    sandbox.run("build old -o g");
    let mut child = sandbox.command("follow g in").stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
    let name = |file: usize| format!("{file:04}.csv");
    let batches = std::thread::scope(|scope| {
        scope.spawn(|| {
            for file in 0..FILES {
                sandbox.write("in/.next", "+,a,b,1\n");
                std::fs::rename(sandbox.path("in/.next"), sandbox.path("in").join(name(file)))
                    .unwrap();
                std::thread::sleep(std::time::Duration::from_micros(200));
            }
        });
        let before_last = lines.by_ref().take_while(|line| !line.contains(&name(FILES - 1)));
        before_last.filter(|line| line.contains("batch")).count() + 1
    });
    child.kill().and_then(|()| child.wait()).unwrap();
    assert_eq!(batches, FILES);
}

#[test]
fn answers_standard_input_as_it_comes_and_is_the_sole_writer_until_it_ends() {
    let sandbox = with_files(&[("old", "src,dst\na,b\n")]);
    sandbox.run("build old -o g");
    let mut command = sandbox.command("follow g - --top 1 --fold-every 1h");
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut input, mut lines) =
        (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()).lines());
    let mut answer = |text: &str| -> Value {
        input.write_all(text.as_bytes()).unwrap();
        serde_json::from_str(&lines.next().unwrap().unwrap()).unwrap()
    };
    assert_eq!(answer("")["top"], json!([{"id": "a", "degree": 1}]));
    let degrees = json!([{"id": "c, \"d\"", "degree": 1}]);
    assert_eq!(answer("op,src,dst\n# a comment\nadd, \"c, \"\"d\"\"\" ,a\r\n")["degrees"], degrees);
    assert_eq!(answer("-\ta\tb\n\n")["top"], degrees);
    for writer in ["update g --add old", "compact g", "follow g -", "build old -o g --overwrite"] {
        sandbox.attempt(writer).failed(1, &["another job is writing"]);
    }
    assert_eq!(dumped(&sandbox, "g"), ["a,b"]);

    let pid = child.id().to_string();
    assert!(
        std::process::Command::new("sh").args(["-c", "kill $0", &pid]).status().unwrap().success()
    );
    assert_eq!(answer("")["generation"], 1);
    assert!(child.wait().unwrap().success());
    assert_eq!(dumped(&sandbox, "g"), ["\"c, \"\"d\"\"\",a"]);
}

#[test]
fn folds_when_a_change_has_waited_and_starts_from_an_empty_graph() {
    let sandbox = with_files(&[
        ("none", "src,dst\n"),
        ("in/1", "+,x,1\n"),
        ("in/2", "+,1,2\n"),
        ("in/3", ""),
    ]);
    sandbox.run("build none -o g --parts 2 --partition hash");
    let events = events(&sandbox.run("follow g in --once --fold-every 0s"));
    let generations = events.iter().filter_map(|event| event["generation"].as_u64());
    assert_eq!(Vec::from_iter(generations), [0, 1, 2]);
    sandbox.run("verify g");
    assert_eq!(dumped(&sandbox, "g"), ["1,2", "x,1"]);
}

#[test]
fn a_bad_row_ends_it_with_the_earlier_batches_folded_and_none_of_its_own() {
    for (row, code, problem) in [
        ("3,4,1", 1, "2.csv:2: the row \"3,4,1\" does not start with"),
        ("+ 3 4 1", 1, "`+,src,dst,weight`"),
        ("op,from,to,weight", 1, "names other columns"),
        ("+,3,4", 1, "has 3 fields, expected 4"),
        ("+,3,,1", 1, "column 3 (dst)"),
        ("+,3,4,heavy", 1, "column 4 (weight)"),
        ("+,3,\"4,1", 1, "never closed"),
        ("\u{1f}\0\0", 1, "not plain text"),
        ("+,3,four,1", 2, "2.csv:2: the graph's ids are signed"),
        ("+,8,9,1\n+,2,3,1e308\n+,2,3,1e308", 2, "2.csv:4: the weights of a repeated edge"),
    ] {
        let sandbox = with_files(&[("old", "src,dst,weight\n1,2,1\n"), ("in/1.csv", "+,2,3,1\n")]);
        sandbox.write("in/2.csv", format!("-,1,2\n{row}\n"));
        sandbox.run("build old -o g");
        sandbox.attempt("follow g in").failed(code, &[problem]);
        assert_eq!(dumped(&sandbox, "g"), ["1,2,1.0", "2,3,1.0"], "{row}");
        assert_eq!(sandbox.json("g/manifest.json")["num_nodes"], 3, "{row}");
    }
}

#[test]
fn a_graph_with_features_is_followed_only_with_zeros() {
    let sandbox =
        with_files(&[("old", "src,dst,r,cost\na,b,x y,7\nb,a,z,8\n"), ("in/1", "+,a,c,x y\n")]);
    sandbox.run("build old -o g --relation r --edge-features cost");
    sandbox.attempt("follow g in --once").failed(2, &["\"cost\"", "--missing zero"]);
    sandbox.run("follow g in --once --missing zero");
    assert_eq!(super::features::values(&sandbox, "edge.cost.npy"), [7.0, 0.0, 8.0]);
}

#[test]
fn a_sum_is_checked_from_the_stored_weight_on_and_idle_changes_commit_nothing() {
    let sandbox = with_files(&[
        ("old", "src,dst,weight\na,b,3e38\n"),
        ("more", "+,b,a,3e38\n"),
        ("absent", "-,a,c\n"),
        ("anew", "-,a,b\n+,b,a,3e38\n"),
    ]);
    sandbox.run("build old -o g --undirected --weight-type f32");
    sandbox.attempt_after("exec <more", "follow g -").failed(2, &["standard input:1:"]);
    sandbox.attempt_after("exec <absent", "follow g -").succeeded();
    assert!(sandbox.json("g/manifest.json").get("update").is_none());
    sandbox.attempt_after("exec <anew", "follow g -").succeeded();
}

#[test]
fn a_header_says_where_the_columns_are() {
    let sandbox = with_files(&[
        ("old", "src,dst,weight,r\na,b,1,x\n"),
        ("in/1", "Dst;note;relation;OP;src;weight\nc;hello;x;+;a;2\nb;;x;-;a\n"),
        ("in/2", "+,c,a,3,x\n"),
    ]);
    sandbox.run("build old -o g --relation r");
    sandbox.run("update g --add old --type node:y:node");
    sandbox.run("follow g in --once");
    assert_eq!(dumped(&sandbox, "g"), ["a,b,1.0,y", "a,c,2.0,x", "c,a,3.0,x"]);
}

#[test]
fn live_components_equal_the_steps_after_each_batch() {
    for (seed, flags) in [
        (1, "--parts 3 --partition hash"),
        (2, "--undirected --duplicates keep"),
        (3, "--bipartite"),
    ] {
        let (sandbox, mut random) = (Sandbox::new(), Random::new(seed));
        let mut edges = Vec::from_iter(
            (0..25).map(|_| format!("n{},n{}\n", random.below(30), random.below(30))),
        );
        sandbox.write("in.csv", format!("src,dst\n{}", edges.concat()));
        sandbox.write("job.toml", "from = 'copy'\nstep = [{ op = 'components' }]");
        for graph in ["g", "copy"] {
            sandbox.run(&format!("build in.csv -o {graph} {flags}"));
        }
        for batch in 0..8 {
            let change = |_| match random.below(2) {
                0 => format!("-,{}", edges[random.below(edges.len() as u64) as usize]),
                _ => {
                    edges.push(format!("n{},n{}\n", random.below(45), random.below(45)));
                    format!("+,{}", edges[edges.len() - 1])
                }
            };
            sandbox.write(&format!("all/{batch}.csv"), String::from_iter((0..8).map(change)));
        }
        let lines = events(
            &sandbox.run("follow g all --once --view components --workers 3 --fold-changes 20"),
        );
        assert!(lines.iter().filter(|line| line["generation"].is_u64()).count() > 2);

        let mut names = BTreeMap::new();
        for line in &lines {
            for member in line["components"].as_array().into_iter().flatten() {
                let node = (member["id"].as_str().unwrap().to_owned(), member["type"] == "dst");
                let name = format!("{}{}", member["component"], member["component_type"]);
                assert_ne!(names.insert(node, name.clone()), Some(name), "only changes are listed");
            }
            if let Some(file) = line["file"].as_str().filter(|_| line["batch"].is_u64()) {
                sandbox.write(
                    &format!("one/{file}"),
                    std::fs::read(sandbox.path(&format!("all/{file}"))).unwrap(),
                );
                sandbox.run("follow copy one --once");
            }
            sandbox.run("run job.toml -o found --overwrite");
            let folder = sandbox.path("found");
            let found = crate::stored::Stored::open(&folder);
            let mut pairs = std::collections::BTreeSet::new();
            let (nodes, types) = (found.nodes(), found.node_types());
            assert_eq!(nodes.len(), names.len());
            for (part, feature) in found.parts().iter().flat_map(|part| {
                found.manifest["features"].as_array().unwrap().iter().map(move |it| (part, it))
            }) {
                let own = crate::stored::rows(part)
                    .into_iter()
                    .filter(|&node| feature["types"][0] == types[node as usize]);
                let components =
                    crate::stored::numbers(&found.file(part, feature["file"].as_str().unwrap()))
                        .unwrap();
                for (node, component) in own.map(|node| node as usize).zip(components) {
                    pairs.insert((
                        &names[&(nodes[node].0.clone(), types[node] == 1)],
                        component as u64,
                    ));
                }
            }
            let distinct = std::collections::BTreeSet::from_iter(names.values()).len();
            assert_eq!(found.manifest["steps"][0]["counts"]["components"], distinct);
            assert_eq!(pairs.len(), distinct);
        }
    }
}

#[test]
fn a_graph_that_the_view_of_components_cannot_hold_is_refused_at_the_start() {
    let sandbox = with_files(&[("in.csv", "1,2\n"), ("changes/1.csv", "+,2,3\n")]);
    sandbox.run("build in.csv -o g");
    let before = sandbox.digest("g");
    let refused = sandbox.attempt("follow g changes --once --view components --memory 128MiB");
    refused.failed(1, &["2 nodes and 1 edges", "--memory 129MiB"]);
    assert_eq!(sandbox.digest("g"), before);
    sandbox.run("follow g changes --once --view components --memory 129MiB");
}

#[test]
fn the_view_of_components_lists_the_first_nodes_and_those_that_come_back() {
    let sandbox = with_files(&[
        ("empty.csv", "src,dst\n"),
        ("gone.csv", "id\na\n"),
        ("first/1.csv", "+,a,b\n"),
        ("second/2.csv", "+,a,c\n"),
    ]);
    sandbox.run("build empty.csv -o g");
    for (source, ids) in [("first", ["a", "b"]), ("second", ["a", "c"])] {
        let printed = sandbox.run(&format!("follow g {source} --once --view components"));
        let batch: serde_json::Value =
            serde_json::from_str(printed.lines().nth(1).unwrap()).unwrap();
        let listed = batch["components"].as_array().unwrap().iter().map(|it| &it["id"]);
        assert_eq!(Vec::from_iter(listed), ids);
        sandbox.run("update g --remove-nodes gone.csv");
    }
}
