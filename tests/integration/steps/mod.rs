//! Each step against the operator library on the whole graph, wherever the job runs.

mod algorithms;
mod features;
mod job_files;
mod large;
mod queries;
mod reshape;
mod sampling;
mod typed;

use std::collections::BTreeMap;
use std::fmt::Write;
use std::fs::File;

use graphmill::sparse::Coo;
use parquet::file::reader::SerializedFileReader;
use parquet::record::Field;

use crate::driver::{STANDIN_FOLDER, wants_real_driver};
use crate::random::Random;
use crate::stored::{Stored, numbers};
use crate::support::{Ended, Sandbox};

const NODES: u64 = 40;
/// The values in a row of the feature `x`.
const LEN: usize = 3;

/// A multigraph with a hub at each end, isolated nodes, and features of both nodes and edges.
const JOB: &str = r#"
[input]
paths = ["edges.csv"]
features = ["hour", "trust"]

[[nodes]]
paths = ["nodes.csv"]
features = [{ name = "x", columns = ["x1..x3"], dtype = "f32" }, "group", "city", "train"]
"#;

/// A job, and the graph that it builds without any step.
struct Case {
    sandbox: Sandbox,
    job: String,
    base: Whole,
}

/// A stored graph in memory.
struct Whole {
    ids: Vec<String>,
    parts: Vec<usize>,
    /// In stored order, so that an edge's id in the library's sense is its number.
    matrix: Coo<i64>,
    /// By file name, without `.npy`.
    arrays: BTreeMap<String, Vec<f64>>,
    manifest: serde_json::Value,
}

impl Case {
    fn multigraph() -> Case {
        Case::with("[graph]\nduplicates = 'keep'\n[output]\nparts = 3")
    }

    fn with(options: &str) -> Case {
        let (sandbox, mut random) = (Sandbox::new(), Random::new(7));
        let mut edges = String::from("src,dst,weight,hour,trust\n");
        for _ in 0..240 {
            let [src, dst] = [NODES - 4, NODES - 2].map(|limit| random.skewed(limit));
            let (weight, hour, trust) = (random.weight(), random.below(4), random.below(4));
            writeln!(edges, "n{src},n{dst},{weight:?},{hour},{trust}.5").unwrap();
        }
        let mut nodes = String::from("id,x1,x2,x3,group,city,train\n");
        for node in 0..NODES {
            let [a, b, c] = [(); LEN].map(|()| random.weight());
            let (city, train) = (random.pick(&["Oslo", "Lima", "Pune"]), node % 3 != 1);
            writeln!(nodes, "n{node},{a:?},{b:?},{c:?},{},{city},{}", node % 3, u8::from(train))
                .unwrap();
        }
        sandbox.write("edges.csv", edges);
        sandbox.write("nodes.csv", nodes);
        Case::of(sandbox, format!("{JOB}{options}\n"))
    }

    fn of(sandbox: Sandbox, job: String) -> Case {
        sandbox.write("base.toml", &job);
        sandbox.run("run base.toml -o base");
        Case { base: Whole::open(&sandbox, "base"), sandbox, job }
    }

    /// Runs the job with `steps`, each a list of keys, on two workers.
    fn attempt(&self, steps: &[&str]) -> Ended {
        let tables = steps.iter().map(|keys| format!("[[step]]\n{}\n", keys.replace("; ", "\n")));
        self.sandbox.write("job.toml", self.job.clone() + &String::from_iter(tables));
        self.sandbox.attempt("run job.toml -o out --overwrite --workers 2")
    }

    /// Runs it in every kind of place, requires the same bytes of all, and reads `out`.
    #[track_caller]
    fn run(&self, steps: &[&str]) -> Whole {
        self.attempt(steps).succeeded();
        self.sandbox.run("verify out");
        let small = ("GRAPHMILL_TEST_STEP_SIZE", "7");
        let driver =
            (!wants_real_driver()).then(|| ("LD_LIBRARY_PATH", STANDIN_FOLDER.to_str().unwrap()));
        let places = [
            ("--workers 1", vec![]),
            ("--workers 3", vec![]),
            ("--processes 2 --workers 1", vec![]),
            ("--workers 2 --device cuda", Vec::from_iter(driver)),
            ("--workers 2 --memory 72MiB", vec![small, ("GRAPHMILL_TEST_RESIDENT_PAGES", "0")]),
        ];
        for (place, settings) in places {
            let mut command =
                self.sandbox.command(&format!("run job.toml -o again --overwrite {place}"));
            Ended::from(command.envs(settings).output().unwrap()).succeeded();
            assert_eq!(self.sandbox.digest("again"), self.sandbox.digest("out"), "{place}");
        }
        assert_ne!(self.sandbox.json("again/run.json")["spilled_bytes"], 0);
        Whole::open(&self.sandbox, "out")
    }

    /// The rows of a result's table, with the cells as text, after its header.
    fn table(&self, name: &str) -> Vec<String> {
        let mut lines = Vec::new();
        for file in self.sandbox.list(&format!("out/results/{name}")) {
            let file =
                File::open(self.sandbox.path(&format!("out/results/{name}/{file}"))).unwrap();
            for row in SerializedFileReader::new(file).unwrap() {
                let (names, cells): (Vec<_>, Vec<_>) =
                    row.unwrap().into_columns().into_iter().unzip();
                let cells = cells.into_iter().map(|cell| match cell {
                    Field::Str(text) => text,
                    Field::Double(number) => format!("{number:?}"),
                    other => other.to_string(),
                });
                lines.extend(lines.is_empty().then(|| names.join(",")));
                lines.push(Vec::from_iter(cells).join(","));
            }
        }
        lines
    }

    fn result(&self, file: &str) -> Vec<f64> {
        numbers(&self.sandbox.path(&format!("out/results/{file}.npy"))).unwrap()
    }

    fn integers(&self, file: &str) -> Vec<i64> {
        self.result(file).into_iter().map(|value| value as i64).collect()
    }
}

impl Whole {
    fn open(sandbox: &Sandbox, folder: &str) -> Whole {
        let path = sandbox.path(folder);
        let stored = Stored::open(&path);
        let (ids, parts): (Vec<_>, _) = stored.nodes().into_iter().unzip();
        let is_csc = stored.manifest["options"]["layout"][0] == "csc";
        let entries = stored.entries(if is_csc { "csc" } else { "csr" });
        let (row, col): (Vec<_>, Vec<_>) =
            entries.iter().map(|&(row, col, ..)| (row as i64, col as i64)).unzip();
        let matrix = Coo::new([ids.len(); 2], row, col).unwrap();
        let files = stored.parts()[0]["files"].as_object().unwrap().keys();
        let names = files.filter_map(|file| file.strip_suffix(".npy"));
        let key = |name: &str| if is_csc { name.replace("csc_", "") } else { name.into() };
        let arrays = names.map(|name| (key(name), stored.array(&format!("{name}.npy")))).collect();
        let matrix = if is_csc { matrix.transpose() } else { matrix };
        Whole { ids, parts, matrix, arrays, manifest: stored.manifest }
    }

    fn number(&self, id: &str) -> i64 {
        self.ids.iter().position(|known| known == id).unwrap() as i64
    }

    fn all_nodes(&self) -> Vec<i64> {
        (0..self.ids.len() as i64).collect()
    }

    /// The matrix whose rows are what `direction` gathers for.
    fn rows(&self, direction: &str) -> Coo<i64> {
        if direction == "in" { self.matrix.transpose() } else { self.matrix.clone() }
    }

    fn ends(&self, edge: usize) -> [&str; 2] {
        [self.matrix.row(), self.matrix.col()]
            .map(|ends| &self.ids[ends.as_slice().unwrap()[edge] as usize][..])
    }

    /// All that the edges with these numbers hold, in original ids, in sorted order.
    fn edges_at(&self, numbers: impl IntoIterator<Item = i64>) -> Vec<String> {
        let describe = |edge: i64| {
            let arrays = ["weights", "edge_ids", "edge.hour", "edge.trust"];
            let values =
                arrays.map(|name| self.arrays.get(name).map(|values| values[edge as usize]));
            format!("{:?} {values:?}", self.ends(edge as usize))
        };
        let mut edges: Vec<_> = numbers.into_iter().map(describe).collect();
        edges.sort();
        edges
    }

    fn edges(&self) -> Vec<String> {
        self.edges_at(0..self.matrix.nnz() as i64)
    }

    /// Each node's features, by its id.
    fn nodes(&self) -> BTreeMap<&str, Vec<f64>> {
        let features = |node: usize| {
            let scalars =
                ["node.group", "node.city", "node.train"].map(|name| self.arrays[name][node]);
            [&self.arrays["node.x"][node * LEN..][..LEN], &scalars].concat()
        };
        self.ids.iter().enumerate().map(|(node, id)| (&id[..], features(node))).collect()
    }
}

/// The edge ids of a matrix that an operator has picked.
fn picks(matrix: &Coo<i64>) -> Vec<i64> {
    matrix.data().map_or(Vec::new(), |data| data.to_vec().unwrap())
}

fn pairs(matrix: &Coo<i64>) -> Vec<(i64, i64)> {
    matrix.row().to_vec().unwrap().into_iter().zip(matrix.col().to_vec().unwrap()).collect()
}
