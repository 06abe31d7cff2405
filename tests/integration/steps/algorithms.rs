//! The steps that compute on a whole graph, against their definitions.

use std::collections::BTreeSet;

use super::*;

/// A graph by its nodes' places in the order of their ids.
struct Model {
    ids: Vec<String>,
    edges: Vec<(usize, usize, f64)>,
}

/// Sparse, so that it has several components, sinks and chains; and with loops and parallel edges.
fn sparse(options: &str) -> Case {
    let (sandbox, mut random) = (Sandbox::new(), Random::new(11));
    let mut edges = String::from("src,dst,weight\n");
    for row in 0..130 {
        let (first, size) = if row % 4 == 0 { (30, 40) } else { (0, 30) };
        let [src, dst] = [random.skewed(size), random.below(size)].map(|it| first + it);
        writeln!(edges, "n{src},n{dst},{}", random.below(9) as f64 / 4.0).unwrap();
    }
    sandbox.write("edges.csv", edges + "x,y,1\ny,z,1\nz,x,1\nn1,x,2\nalone,alone,1\n");
    Case::of(sandbox, format!("input.paths = ['edges.csv']\n{options}\n"))
}

const SCATTERED: &str = "graph.duplicates = 'keep'\noutput = { parts = 3, partition = 'hash' }";

impl Model {
    fn of(case: &Case) -> Model {
        let mut ids = case.base.ids.clone();
        ids.sort();
        let place = |number: i64| ids.binary_search(&case.base.ids[number as usize]).unwrap();
        let [src, dst] =
            [case.base.matrix.row(), case.base.matrix.col()].map(|it| it.to_vec().unwrap());
        let weights = &case.base.arrays["weights"];
        let edges =
            (0..src.len()).map(|at| (place(src[at]), place(dst[at]), weights[at])).collect();
        Model { ids, edges }
    }

    fn nodes(&self) -> std::ops::Range<usize> {
        0..self.ids.len()
    }

    fn place(&self, id: &str) -> usize {
        self.ids.iter().position(|it| it == id).unwrap()
    }

    fn has(&self, src: usize, dst: usize) -> bool {
        self.edges.iter().any(|edge| (edge.0, edge.1) == (src, dst))
    }

    fn neighbours(&self, node: usize) -> Vec<usize> {
        self.nodes()
            .filter(|&it| it != node && (self.has(it, node) || self.has(node, it)))
            .collect()
    }

    fn distances(&self, from: &[usize], way: &str, is_weighted: bool) -> Vec<f64> {
        let mut all = Vec::from_iter(
            self.nodes().map(|it| if from.contains(&it) { 0.0 } else { f64::INFINITY }),
        );
        for _ in self.nodes() {
            for &(src, dst, weight) in &self.edges {
                for (a, b, barred) in [(src, dst, "in"), (dst, src, "out")] {
                    if way != barred {
                        all[b] = all[b].min(all[a] + if is_weighted { weight } else { 1.0 });
                    }
                }
            }
        }
        all
    }

    /// A column of a step's table, in the order of the ids.
    fn column(&self, case: &Case, name: &str, column: usize) -> Vec<String> {
        let table = case.table(name);
        let rows = BTreeMap::from_iter(table[1..].iter().map(|row| row.split_once(',').unwrap()));
        assert!(rows.keys().eq(&self.ids));
        rows.values().map(|cells| cells.split(',').nth(column).unwrap().into()).collect()
    }

    fn numbers(&self, case: &Case, name: &str, column: usize) -> Vec<f64> {
        self.column(case, name, column).iter().map(|it| it.parse().unwrap()).collect()
    }
}

#[test]
fn pagerank() {
    let case = sparse(SCATTERED);
    let model = Model::of(&case);
    let out = case.run(&[
        "op = 'pagerank'; rounds = 3",
        "op = 'pagerank'; name = 'near'; nodes = { ids = ['n1', 'n31'] }; weights = 'weight'; damping = 0.5",
    ]);
    let near = ["n1", "n31"].map(|id| model.place(id));
    for (name, rounds, damping) in [("pagerank", 3, 0.85), ("near", 60, 0.5)] {
        let is_near = name == "near";
        let weigh = |weight: f64| if is_near { weight } else { 1.0 };
        let share = |node| {
            if is_near {
                f64::from(near.contains(&node)) / 2.0
            } else {
                1.0 / model.ids.len() as f64
            }
        };
        let out_of =
            |node| model.edges.iter().filter(|it| it.0 == node).map(|it| weigh(it.2)).sum::<f64>();
        let mut ranks = Vec::from_iter(model.nodes().map(share));
        for _ in 0..rounds {
            let lost: f64 = model.nodes().filter(|&it| out_of(it) == 0.0).map(|it| ranks[it]).sum();
            let mut next = Vec::from_iter(
                model.nodes().map(|it| (1.0 - damping + damping * lost) * share(it)),
            );
            for &(src, dst, weight) in model.edges.iter().filter(|it| weigh(it.2) > 0.0) {
                next[dst] += damping * ranks[src] * weigh(weight) / out_of(src);
            }
            ranks = next;
        }
        let stored = model.numbers(&case, name, 0);
        assert!(stored.iter().zip(&ranks).all(|(a, b)| (a - b).abs() < 1e-9), "{name}");
        assert_eq!(out.arrays[&format!("node.{name}")][out.number("n1") as usize], stored[near[0]]);
    }
    assert_eq!(
        case.sandbox.json("out/run.json")["stages"]
            .as_array()
            .unwrap()
            .iter()
            .find_map(|it| it["rounds"].as_u64()),
        Some(3)
    );
}

#[test]
fn components() {
    let case = sparse(SCATTERED);
    let model = Model::of(&case);
    case.run(&["op = 'components'", "op = 'components'; name = 'strong'; kind = 'Strong'"]);
    for (name, way) in [("components", "both"), ("strong", "out")] {
        let reach = Vec::from_iter(model.nodes().map(|it| model.distances(&[it], way, false)));
        let members = |a: usize| {
            Vec::from_iter(model.nodes().filter(|&b| (reach[a][b] + reach[b][a]).is_finite()))
        };
        let mut all = Vec::from_iter(BTreeSet::from_iter(model.nodes().map(members)));
        all.sort_by_key(|it| std::cmp::Reverse(it.len()));
        assert!(all.len() > 3 && all[1].len() > 1);
        let number = |node| all.iter().position(|it| it.contains(&node)).unwrap();
        assert_eq!(
            model.numbers(&case, name, 0),
            Vec::from_iter(model.nodes().map(|it| number(it) as f64))
        );
        assert_eq!(
            model.numbers(&case, name, 1),
            Vec::from_iter(model.nodes().map(|it| members(it).len() as f64))
        );
    }
}

#[test]
fn distances() {
    for options in [SCATTERED, "graph.undirected = true\noutput.layout = ['csc']"] {
        let case = sparse(options);
        let model = Model::of(&case);
        let choices = [
            ("out", false, 99.0),
            ("in", false, 2.5),
            ("both", false, 99.0),
            ("out", true, 99.0),
            ("both", true, 1.5),
        ];
        let steps = Vec::from_iter(choices.iter().enumerate().map(|(at, (way, is_weighted, limit))| {
            let weights = if *is_weighted { "; weights = 'weight'" } else { "" };
            format!("op = 'distances'; name = 'd{at}'; nodes = {{ ids = ['n2', 'n30'] }}; direction = '{way}'; limit = {limit}{weights}")
        }));
        case.run(&Vec::from_iter(steps.iter().map(String::as_str)));
        for (at, (way, is_weighted, limit)) in choices.into_iter().enumerate() {
            let all = model.distances(&["n2", "n30"].map(|id| model.place(id)), way, is_weighted);
            let expected = Vec::from_iter(
                all.into_iter().map(|it| if it > limit { f64::INFINITY } else { it }),
            );
            assert_eq!(model.numbers(&case, &format!("d{at}"), 0), expected, "{at}");
        }
    }
}

#[test]
fn communities_triangles_and_cores() {
    let case = sparse(SCATTERED);
    let model = Model::of(&case);
    case.run(&["op = 'communities'; rounds = 7", "op = 'triangles'", "op = 'cores'"]);
    let neighbours = Vec::from_iter(model.nodes().map(|it| model.neighbours(it)));

    let mut labels = Vec::from_iter(model.nodes());
    for _ in 0..7 {
        let choose = |node: usize| {
            let voters = |label| {
                neighbours[node].iter().filter(|&&it| labels[it] == label).collect::<Vec<_>>()
            };
            let votes = |label| {
                voters(label)
                    .into_iter()
                    .map(|&it| i32::from(model.has(it, node)) + i32::from(model.has(node, it)))
                    .sum::<i32>()
            };
            neighbours[node]
                .iter()
                .map(|&it| labels[it])
                .min_by_key(|&it| (-votes(it), it))
                .unwrap_or(labels[node])
        };
        labels = model.nodes().map(choose).collect();
    }
    assert_eq!(
        model.column(&case, "communities", 0),
        Vec::from_iter(labels.iter().map(|&it| model.ids[it].clone()))
    );

    let [triangles, clustering] = [0, 1].map(|column| model.numbers(&case, "triangles", column));
    for (node, own) in neighbours.iter().enumerate() {
        let pairs = Vec::from_iter(
            own.iter().flat_map(|&a| own.iter().filter(move |&&b| a != b).map(move |&b| (a, b))),
        );
        assert_eq!(
            2.0 * triangles[node],
            pairs.iter().filter(|(a, b)| neighbours[*a].contains(b)).count() as f64
        );
        let linked = pairs.iter().filter(|&&(a, b)| model.has(a, b)).count();
        assert_eq!(clustering[node], linked as f64 / pairs.len().max(1) as f64);
    }

    let mut cores = vec![0.0; model.ids.len()];
    let mut left = BTreeSet::from_iter(model.nodes());
    for k in 1..model.ids.len() {
        while let Some(&weak) = left
            .iter()
            .find(|&&it| neighbours[it].iter().filter(|it| left.contains(it)).count() < k)
        {
            left.remove(&weak);
        }
        left.iter().for_each(|&it| cores[it] = k as f64);
    }
    assert_eq!(model.numbers(&case, "cores", 0), cores);
}

#[test]
fn walks_have_the_right_chances_under_any_numbering() {
    for (p, q) in [(0.5, 3.0), (2.0, 0.25)] {
        let step = format!(
            "op = 'walks'; length = 2; count = 1500; nodes = {{ ids = ['n0'] }}; weights = 'weight'; p = {p}; q = {q}"
        );
        let [scattered, sorted] = [SCATTERED, "graph.duplicates = 'keep'"].map(|options| {
            let case = sparse(options);
            case.run(&[&step]);
            let model = Model::of(&case);
            let place = |number: i64| case.base.ids.get(number as usize).map(|id| model.place(id));
            Vec::from_iter(case.integers("walks/walks").into_iter().map(place))
        });
        assert_eq!(scattered, sorted);

        // The second step goes back, stays near or goes on.
        let model = Model::of(&sparse(SCATTERED));
        let start = model.place("n0");
        let kind = |next| if next == start { 0 } else { 2 - usize::from(model.has(start, next)) };
        let [mut seen, mut expected] = [[0.0; 3]; 2];
        for walk in sorted.chunks(3) {
            let ways =
                Vec::from_iter(model.edges.iter().filter(|it| Some(it.0) == walk[1] && it.2 > 0.0));
            assert!(walk[0] == Some(start) && model.has(start, walk[1].unwrap()));
            assert!(walk[2].map_or(ways.is_empty(), |next| ways.iter().any(|it| it.1 == next)));
            let chance =
                |edge: &(usize, usize, f64)| edge.2 * [1.0 / p, 1.0, 1.0 / q][kind(edge.1)];
            let total: f64 = ways.iter().map(|it| chance(it)).sum();
            ways.iter().for_each(|it| expected[kind(it.1)] += chance(it) / total);
            walk[2].inspect(|&next| seen[kind(next)] += 1.0);
        }
        assert!(
            seen.iter().zip(expected).all(|(a, b)| (a - b).abs() <= 4.0 * b.sqrt()),
            "{seen:?} {expected:?}"
        );
    }
}

#[test]
fn a_long_ring_takes_few_rounds_and_removed_nodes_have_no_rows() {
    let sandbox = Sandbox::new();
    let ring = (0..3000).map(|it| format!("{},{}\n", it * 7 % 3000, (it + 1) * 7 % 3000));
    sandbox.write("ring.csv", String::from_iter(ring) + "5000,5001\n");
    sandbox.write("gone.csv", "id\n5001\n");
    sandbox.run("build ring.csv -o ring --parts 2");
    sandbox.run("update ring --remove-nodes gone.csv");
    let steps = "{ op = 'components' }, { op = 'components', name = 's', kind = 'strong' }, { op = 'pagerank' }";
    sandbox.write("job.toml", format!("from = 'ring'\nstep = [{steps}]"));
    let mut command = sandbox.command("run job.toml -o out --workers 2");
    Ended::from(command.env("GRAPHMILL_TEST_STEP_SIZE", "512").output().unwrap()).succeeded();
    let counts = |step: usize| {
        sandbox.json("out/manifest.json")["steps"][step]["counts"]["components"].clone()
    };
    assert_eq!([counts(0), counts(1)], [2, 2]);
    let run = sandbox.json("out/run.json");
    assert!(
        run["stages"].as_array().unwrap().iter().find_map(|it| it["rounds"].as_u64()).unwrap() < 25
    );
    let out = sandbox.path("out");
    let ranks = Stored::open(&out).array("node.pagerank.npy");
    assert!(ranks[3001].is_nan() && (ranks[..3001].iter().sum::<f64>() - 1.0).abs() < 1e-9);
}

#[test]
fn a_mistake_is_named() {
    let case = Case::multigraph();
    for (step, code, words) in [
        ("op = 'distances'", 2, "needs `nodes`"),
        ("op = 'distances'; nodes = { ids = ['n1'] }; weights = 'weight'", 1, "negative"),
        ("op = 'pagerank'; weights = 'weight'", 1, "negative"),
        ("op = 'pagerank'; damping = 1", 2, "never settle"),
        ("op = 'pagerank'; rounds = 2; tolerance = 0.1", 2, "both"),
        ("op = 'cores'; name = 'city'", 2, "already"),
        ("op = 'walks'; q = 0", 2, "out of range"),
    ] {
        case.attempt(&[step]).failed(code, &[words]);
    }
}
