//! A graph too simple to be wrong, and the check that a stored one equals it.

use std::collections::{BTreeMap, BTreeSet};

use crate::random::Random;
use crate::stored::Stored;
use crate::support::Sandbox;

const SPELLINGS: [fn(u64) -> String; 4] = [
    |node| (node as i64 * 1_000_003 - 40_000_000).to_string(),
    |node| (u64::MAX - node).to_string(),
    |node| format!("user {node}"),
    |node| if node == 0 { "zero".into() } else { node.to_string() },
];

/// A node's type and its id.
pub type Node = (usize, String);

pub struct Model {
    duplicates: &'static str,
    pub layout: &'static str,
    switches: Vec<&'static str>,
    flags: String,
    spell: fn(u64) -> String,
    pub nodes: BTreeSet<Node>,
    /// The weight and the input row of each copy.
    pub edges: BTreeMap<(Node, Node), Vec<(f64, u64)>>,
    rows_read: u64,
}

impl Model {
    /// An empty graph with random options.
    pub fn random(random: &mut Random) -> Model {
        let switches = ["undirected", "drop-self-loops", "edge-ids", "bipartite", "no-weights"];
        let switches: Vec<_> = switches.into_iter().filter(|_| random.below(3) == 0).collect();
        let duplicates = random.pick(&["sum", "min", "max", "first", "last", "count", "keep"]);
        let layout = random.pick(&["csr", "coo", "csc", "csr,coo,csc"]);
        let flags = format!(
            "--duplicates {duplicates} --layout {layout} --order {} --partition {} --parts {}{}",
            random.pick(&["sorted", "sorted", "first-seen", "degree"]),
            random.pick(&["range", "hash", "locality"]),
            random.pick(&[1, 3, 7]),
            switches.iter().map(|switch| format!(" --{switch}")).collect::<String>(),
        );
        let (spell, nodes, edges) = (random.pick(&SPELLINGS), BTreeSet::new(), BTreeMap::new());
        Model { duplicates, layout, switches, flags, spell, nodes, edges, rows_read: 0 }
    }

    pub fn has(&self, switch: &str) -> bool {
        self.switches.contains(&switch)
    }

    /// Whether an added edge comes with a weight.
    pub fn takes_weights(&self) -> bool {
        !self.has("no-weights") && self.duplicates != "count"
    }

    /// Adds 300 rows, and builds each of the `graphs` from them.
    pub fn build(&mut self, sandbox: &Sandbox, random: &mut Random, graphs: &[&str]) {
        // Node 0 settles the type of the ids.
        let first = [0, 1].map(self.spell);
        self.add(&first, 1.0);
        let text = format!("{}{},{},1\n", "src,dst,weight\n", first[0], first[1]);
        sandbox.write("edges.csv", text + &self.add_random(random, 300, 40));
        for graph in graphs {
            let mut build = sandbox.command(&format!("build edges.csv -o {graph} {}", self.flags));
            assert!(build.env("GRAPHMILL_TEST_ATTEMPTS", "1").output().unwrap().status.success());
        }
    }

    /// The ids of an edge among so many `nodes`.
    pub fn draw(&self, random: &mut Random, nodes: u64) -> [String; 2] {
        let draw =
            |_| if random.below(4) == 0 { random.below(nodes) } else { random.skewed(nodes) };
        [(); 2].map(draw).map(self.spell)
    }

    /// Adds so many `rows`, and returns them as CSV.
    pub fn add_random(&mut self, random: &mut Random, rows: u64, nodes: u64) -> String {
        let row = |_| {
            let (ids, weight) = (self.draw(random, nodes), random.weight());
            let weight = if random.below(10) == 0 { 0.0 } else { weight };
            self.add(&ids, weight);
            format!("{},{weight:?}\n", ids.join(","))
        };
        (0..rows).map(row).collect()
    }

    pub fn add(&mut self, ids: &[String; 2], weight: f64) {
        let (rule, row, pairs) = (self.duplicates, self.rows_read, self.pairs(ids));
        self.rows_read += 1;
        self.nodes.extend([pairs[0].0.clone(), pairs[0].1.clone()]);
        if pairs[0].0 == pairs[0].1 && self.has("drop-self-loops") {
            return;
        }
        for pair in pairs {
            let copies = self.edges.entry(pair).or_default();
            match (rule, &mut copies[..]) {
                ("count", []) => copies.push((1.0, row)),
                ("keep", _) | (_, []) => copies.push((weight, row)),
                ("sum", [(merged, _), ..]) => *merged += weight,
                ("min", [(merged, _), ..]) => *merged = merged.min(weight),
                ("max", [(merged, _), ..]) => *merged = merged.max(weight),
                ("last", [(merged, _), ..]) => *merged = weight,
                ("count", [(merged, _), ..]) => *merged += 1.0,
                _ => {}
            }
        }
    }

    pub fn holds(&self, ids: &[String; 2]) -> bool {
        self.edges.contains_key(&self.pairs(ids)[0])
    }

    pub fn remove(&mut self, ids: &[String; 2]) {
        self.pairs(ids).iter().for_each(|pair| drop(self.edges.remove(pair)));
    }

    fn pairs(&self, [src, dst]: &[String; 2]) -> Vec<(Node, Node)> {
        let (src, dst) = ((0, src.clone()), (self.has("bipartite").into(), dst.clone()));
        let back = (self.has("undirected") && src != dst).then(|| (dst.clone(), src.clone()));
        [(src, dst)].into_iter().chain(back).collect()
    }

    /// Requires a stored graph to equal this one in every layout, and if `with_ids` in its edge ids
    /// too. Returns each node with its part, in order of their numbers.
    #[track_caller]
    pub fn check(&self, sandbox: &Sandbox, graph: &str, with_ids: bool) -> Vec<(Node, usize)> {
        sandbox.run(&format!("verify {graph}"));
        let folder = sandbox.path(graph);
        let stored = Stored::open(&folder);
        let typed = stored.nodes().into_iter().zip(stored.node_types());
        let nodes: Vec<_> = typed.map(|((id, part), of)| ((of, id), part)).collect();
        let mut names: Vec<_> = nodes.iter().map(|(node, _)| node).collect();
        names.sort();
        assert!(names.into_iter().eq(&self.nodes), "the nodes differ: {}", self.flags);

        let is_weighted = !self.has("no-weights") || self.duplicates == "count";
        let with_ids = with_ids && self.has("edge-ids");
        let copy = |&(weight, id): &(f64, u64)| {
            (is_weighted.then_some(weight.to_bits()), with_ids.then_some(id))
        };
        let of_pair = |(pair, copies): (&(Node, Node), &Vec<_>)| {
            (pair.clone(), copies.iter().map(copy).collect())
        };
        let expected: BTreeMap<_, Vec<_>> = self.edges.iter().map(of_pair).collect();
        for layout in self.layout.split(',') {
            let mut found = BTreeMap::<_, Vec<_>>::new();
            for (row, col, weight, id) in stored.entries(layout) {
                let [row, col] = [row, col].map(|number| nodes[number as usize].0.clone());
                let pair = if layout == "csc" { (col, row) } else { (row, col) };
                found.entry(pair).or_default().push((weight, id.filter(|_| with_ids)));
            }
            assert!(found == expected, "the edges of {layout} differ: {}", self.flags);
        }
        nodes
    }
}
