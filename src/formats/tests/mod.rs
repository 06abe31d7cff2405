//! Tests of all readers through [`Sources`]. Each input is also read in many shares.

mod binary;
mod endpoints;
mod files;
mod folders;
mod lists;
mod matrix;
mod parquet_file;
mod spellings;
mod syntaxes;
mod text;

use std::fs;
use std::path::PathBuf;

use clap::Parser;
use proptest::test_runner::{Config, RngSeed};
use tempfile::TempDir;

use super::harness::{Contents, read_all};
use super::{Input, Pipes, Sources};
use crate::graph::WeightType;

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// A folder of input files.
struct Folder(TempDir);

#[derive(Parser)]
struct Flags {
    #[command(flatten)]
    input: Input,
}

impl Folder {
    fn new() -> Folder {
        Folder(tempfile::Builder::new().prefix("edges [v2] ").tempdir().unwrap())
    }

    fn with(self, name: &str, bytes: impl AsRef<[u8]>) -> Folder {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
        self
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn open(&self, arguments: &str) -> Result<Sources, String> {
        let words = ["build"].into_iter().chain(arguments.split_whitespace());
        let mut input = Flags::try_parse_from(words).unwrap().input;
        for path in input.paths_mut().filter(|path| path.as_os_str() != super::STDIN) {
            *path = self.0.path().join(&path);
        }
        let pipes =
            Pipes { copies: vec![(super::STDIN.into(), self.path("stdin"))], ..Pipes::default() };
        Sources::open(&[input], &pipes).map_err(|error| self.local(error))
    }

    /// Reads what the arguments name in one share, and then with a cut at every byte of a small
    /// input. Messages name files relative to the folder.
    fn read(&self, arguments: &str) -> Result<Read, String> {
        let sources = self.open(arguments)?;
        let whole = read_all(&sources, 1, 4096);
        let bytes = sources.total_bytes() as usize;
        let every_byte = (if bytes < 2000 { bytes + 1 } else { 13 }, 1000);
        for (count, batch_rows) in [(1, 1), (2, 2), (3, 5), every_byte] {
            assert_eq!(read_all(&sources, count, batch_rows), whole, "in {count} shares");
        }
        let contents = whole.map_err(|error| self.local(error))?;
        let warnings = sources.warnings().into_iter().chain(contents.totals.warnings.clone());
        let warnings = warnings.map(|warning| self.local(warning)).collect();
        Ok(Read { contents, weight_type: sources.weight_type(), warnings })
    }

    fn local(&self, message: impl ToString) -> String {
        message.to_string().replace(self.path("").to_str().unwrap(), "")
    }
}

#[derive(Debug)]
struct Read {
    contents: Contents,
    weight_type: Option<WeightType>,
    warnings: Vec<String>,
}

impl Read {
    /// Such as `a>b:1.5 b>c:2`.
    fn edges(&self) -> String {
        let edges = self.contents.edges.iter().map(|edge| {
            let weight = edge.weight.map(|word| match self.weight_type {
                Some(WeightType::I64) => format!(":{}", word.cast_signed()),
                _ => format!(":{}", f64::from_bits(word)),
            });
            format!("{}>{}{}", edge.src, edge.dst, weight.unwrap_or_default())
        });
        edges.collect::<Vec<_>>().join(" ")
    }
}

/// Reads one file, which is named `f`.
fn read(bytes: impl AsRef<[u8]>, flags: &str) -> Result<Read, String> {
    Folder::new().with("f", bytes).read(&format!("f {flags}"))
}

#[track_caller]
fn edges(bytes: impl AsRef<[u8]>, flags: &str) -> String {
    read(bytes, flags).unwrap().edges()
}

/// Requires these `edges`, with one warning that has the `mention`, or none if that is empty.
#[track_caller]
fn assert_reads(bytes: impl AsRef<[u8]>, flags: &str, edges: &str, mention: &str) {
    let read = read(&bytes, flags).unwrap();
    let text = String::from_utf8_lossy(bytes.as_ref());
    assert_eq!(read.edges(), edges, "{text:?}");
    match &read.warnings[..] {
        [] if mention.is_empty() => {}
        [warning] if !mention.is_empty() && warning.contains(mention) => {}
        others => panic!("{text:?}: {others:?}"),
    }
}

#[track_caller]
fn assert_fails(bytes: impl AsRef<[u8]>, flags: &str, mention: &str) {
    let error = read(bytes, flags).unwrap_err();
    assert!(error.contains(mention), "{error}");
}
