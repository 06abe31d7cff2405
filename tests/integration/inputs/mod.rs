//! Every input format and reading option, from the file to the stored graph, and the ways back out.
//!
//! Each build runs with several worker counts, which must all give the same bytes or the same error.

mod arrays;
mod bad_rows;
mod cases;
mod dgl;
mod exports;
mod files;
mod matrix;
mod options;
mod parquet;
mod text;

use std::io::Write;

use serde_json::Value;

use crate::support::Sandbox;

const WORKERS: [usize; 2] = [1, 3];

/// The graph that most tests write in some format, as [`Built::edges`] shows it.
const TRIANGLE: &str = "1>2 2>30 30>1";

/// The graph that a build left in the folder `out`.
struct Built {
    /// In stored order, as `src>dst` or `src>dst:weight` with spaces between.
    edges: String,
    manifest: Value,
    summary: String,
    warnings: Vec<String>,
}

impl Built {
    fn count(&self, name: &str) -> u64 {
        self.manifest["accounting"][name].as_u64().unwrap()
    }
}

/// A sandbox with one file, `f`. Formats are told by their content, so it needs no extension.
fn holding(contents: impl AsRef<[u8]>) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("f", contents);
    sandbox
}

#[track_caller]
fn build(sandbox: &Sandbox, arguments: &str) -> Built {
    let [first, last] = WORKERS.map(|workers| {
        let ended =
            sandbox.attempt(&format!("build {arguments} -o out --overwrite --workers {workers}"));
        let lines = ended.stderr.lines().filter(|line| line.starts_with("warning:"));
        let warnings: Vec<_> = lines.map(String::from).collect();
        (ended.succeeded(), (warnings, sandbox.digest("out")))
    });
    assert_eq!(first.1, last.1, "the worker count changed `{arguments}`");
    let (summary, (warnings, _)) = last;
    let manifest = sandbox.json("out/manifest.json");
    Built { edges: edges_in(sandbox, "out"), manifest, summary, warnings }
}

/// The edges that a file with these contents gives.
#[track_caller]
fn edges(contents: impl AsRef<[u8]>, flags: &str) -> String {
    build(&holding(contents), &format!("f {flags}")).edges
}

/// Requires that the build fails with all these `words`, and leaves nothing behind.
#[track_caller]
fn refuses(sandbox: &Sandbox, arguments: &str, words: &[&str]) {
    let before = sandbox.list("");
    for workers in WORKERS {
        sandbox.attempt(&format!("build {arguments} -o none --workers {workers}")).failed(1, words);
    }
    assert_eq!(sandbox.list(""), before);
}

/// The rows that `dump` prints below its header.
fn dumped(sandbox: &Sandbox, output: &str) -> Vec<Vec<String>> {
    let text = sandbox.run(&format!("dump {output}"));
    csv::Reader::from_reader(text.as_bytes()).deserialize().map(Result::unwrap).collect()
}

fn edges_in(sandbox: &Sandbox, output: &str) -> String {
    let edge = |row: Vec<String>| format!("{}>{}", row[0], row[1..].join(":"));
    dumped(sandbox, output).into_iter().map(edge).collect::<Vec<_>>().join(" ")
}

fn gzip(text: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_ref()).unwrap();
    encoder.finish().unwrap()
}

fn zstd(text: impl AsRef<[u8]>) -> Vec<u8> {
    zstd::encode_all(text.as_ref(), 1).unwrap()
}
