//! The source keeps to the table of layers in `src/lib.rs`.

use std::fs;
use std::path::Path;

/// Words that only one layer may use.
const OWNED: [(&str, &str); 10] = [
    ("tokio::", "storage"),
    ("object_store::", "storage"),
    ("timely::", "runtime"),
    ("differential_dataflow::", "runtime"),
    ("clap::", "cli"),
    ("signal_hook::", "cli"),
    ("set_hook", "cli"),
    ("\"SLURM_", "cli"),
    ("\"OMPI_", "cli"),
    ("\"JOB_COMPLETION", "cli"),
];

/// The first cell of each row of the table, lowest layer first.
fn layers(lib: &str) -> Vec<&str> {
    let cells = lib.lines().filter_map(|line| line.strip_prefix("//! | ")?.split(" | ").next());
    cells.filter_map(|cell| cell.split('`').nth(1)).collect()
}

/// A file without its comments and its tests, which may use any layer.
fn product_code(source: &str) -> String {
    let code = source.split("#[cfg(test)]\nmod tests {").next().unwrap();
    code.lines().map(|line| line.split("//").next().unwrap()).collect::<Vec<_>>().join("\n")
}

/// The items of the crate's root that some `code` names, `depth` modules below that root.
fn imports(code: &str, depth: usize) -> Vec<&str> {
    let mut names = Vec::new();
    for root in ["crate::".into(), "super::".repeat(depth)] {
        for rest in code.split(&root).skip(1) {
            let paths = rest.strip_prefix('{').map_or(vec![rest], |group| {
                group.split(';').next().unwrap().split(',').map(str::trim).collect()
            });
            let is_end = |letter: char| !letter.is_alphanumeric() && letter != '_';
            names.extend(paths.into_iter().filter_map(|path| path.split(is_end).next()));
        }
    }
    names
}

/// What the file at `path`, within `src`, uses and must not.
fn breaches(layers: &[&str], path: &Path, source: &str) -> Vec<String> {
    let own = Path::new(path.iter().next().unwrap()).file_stem().unwrap().to_str().unwrap();
    let Some(height) = layers.iter().position(|&layer| layer == own) else {
        return vec![format!("{own} is not in the table")];
    };
    let code = product_code(source);
    let depth = path.iter().count() - usize::from(path.ends_with("mod.rs"));
    // The root's other items could hide any layer. The top one may use them all.
    let is_allowed = |name: &&str| {
        ["Error", "Result", ""].contains(name) || layers[..=height].contains(name) || own == "cli"
    };
    let upward = imports(&code, depth).into_iter().filter(|name| !is_allowed(name));
    let foreign = OWNED.iter().filter(|&&(word, owner)| owner != own && code.contains(word));
    let words = upward.chain(foreign.map(|&(word, _)| word));
    words.map(|word| format!("{} uses {word}", path.display())).collect()
}

#[test]
fn no_import_points_upward() {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let lib = fs::read_to_string(src.join("lib.rs")).unwrap();
    let layers = layers(&lib);
    let pattern = format!("{}/**/*.rs", glob::Pattern::escape(src.to_str().unwrap()));
    let mut checked = 0;
    let mut found = Vec::new();
    for file in glob::glob(&pattern).unwrap().map(Result::unwrap) {
        let path = file.strip_prefix(&src).unwrap();
        let is_test = path.iter().any(|name| name == "tests" || name == "tests.rs");
        if !is_test && !["lib.rs", "main.rs", "allocator.rs"].map(Path::new).contains(&path) {
            checked += 1;
            found.extend(breaches(&layers, path, &fs::read_to_string(&file).unwrap()));
        }
    }
    assert!(checked > layers.len());
    assert_eq!(found, Vec::<String>::new());
}

#[test]
fn each_way_round_the_layers_is_seen() {
    let seen =
        |path: &str, source| breaches(&["low", "high", "cli"], Path::new(path), source).len();
    assert_eq!(seen("high/a.rs", "use crate::low::A; use crate::{Result, low}; // crate::cli"), 0);
    assert_eq!(seen("low/a.rs", "use crate::high::A;"), 1);
    assert_eq!(seen("low/a.rs", "use crate::{Result, high};"), 1);
    assert_eq!(seen("low/a.rs", "fn f() { super::super::high::f() }"), 1);
    assert_eq!(seen("low/mod.rs", "use super::high::A;"), 1);
    assert_eq!(seen("low.rs", "use crate::Job;"), 1);
    assert_eq!(seen("high/a.rs", "#[derive(clap::Args)]"), 1);
    assert_eq!(seen("new/a.rs", ""), 1);
}
