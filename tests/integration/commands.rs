//! The commands and job files, as a user meets them.

use std::path::{Path, PathBuf};

use crate::support::Sandbox;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const ROADS: &str = "from,to,weight\nelm,oak,1.5\noak,ash,2\nelm,oak,1\nash,ash,4\n";

fn roads() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("roads.csv", ROADS);
    sandbox
}

#[test]
fn build_sums_up_and_the_other_commands_read_its_output() {
    let sandbox = roads();
    let summary = sandbox.run("build roads.csv -o out --parts 2 --drop-self-loops --device cpu");
    for words in ["3 nodes and 2 edges in 2 parts", "4 read", "1 merged", "from", "cpu"] {
        assert!(summary.contains(words), "{words} in {summary}");
    }
    assert_eq!(sandbox.run("dump out"), "src,dst,weight\nelm,oak,2.5\noak,ash,2.0\n");
    assert!(sandbox.run("verify out").contains("intact"));
    assert!(sandbox.run("inspect out").contains("1 edge (50.0%)"));
    let facts: serde_json::Value =
        serde_json::from_str(&sandbox.run("inspect out --json")).unwrap();
    assert_eq!([&facts["num_nodes"], &facts["max_degree"], &facts["cut_edges"]], [3, 1, 1]);
    assert_eq!(facts["accounting"]["self_loops_dropped"], 1);
}

#[test]
fn verify_names_any_file_that_changed() {
    let sandbox = roads();
    sandbox.run("build roads.csv -o out --layout csr,coo,csc --edge-ids");
    for name in sandbox.list("out/part-00000") {
        let path = sandbox.path("out/part-00000").join(&name);
        let whole = std::fs::read(&path).unwrap();
        let mut flipped = whole.clone();
        flipped[whole.len() - 9] ^= 1;
        for damaged in [&flipped[..], &whole[..whole.len() - 1]] {
            std::fs::write(&path, damaged).unwrap();
            sandbox.attempt("verify out").failed(1, &[&name, "damaged"]);
        }
        std::fs::write(&path, whole).unwrap();
    }
    sandbox.attempt("verify .").failed(1, &["not a graphmill output"]);
}

#[test]
fn a_newer_format_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("out/manifest.json", r#"{"format": "graphmill", "version": 3}"#);
    sandbox.attempt("inspect out").failed(1, &["format version 3", "upgrade"]);
}

#[test]
fn only_an_earlier_output_is_ever_overwritten() {
    let sandbox = roads();
    sandbox.run("build roads.csv -o out");
    sandbox.attempt("build roads.csv -o out").failed(1, &["already exists", "--overwrite"]);
    sandbox.run("build roads.csv -o out --overwrite --parts 2");
    assert_eq!(sandbox.list("out"), ["manifest.json", "part-00000", "part-00001", "run.json"]);

    sandbox.write("out/part-00001/notes.txt", "mine");
    let before = sandbox.digest("");
    for (output, named) in [("out", "notes.txt"), (".", "in the way"), ("roads.csv", "roads.csv")] {
        sandbox.attempt(&format!("build roads.csv -o {output} --overwrite")).failed(1, &[named]);
    }
    assert_eq!(sandbox.digest(""), before);
}

#[test]
fn a_printed_job_builds_what_its_flags_do_and_flags_override_it() {
    let sandbox = roads();
    let flags =
        "roads.csv --undirected --duplicates max --parts 2 --layout coo,csc --src to --dst 1";
    sandbox.write("job.toml", sandbox.run(&format!("build {flags} -o from-file --print-job")));
    sandbox.write("elsewhere/place.toml", "workers = 3\nmemory = '300MiB'\ndevice = 'CPU'");
    sandbox.run(&format!("build {flags} -o from-flags"));
    sandbox.run("run job.toml --config elsewhere/place.toml");
    assert_eq!(sandbox.digest("from-file"), sandbox.digest("from-flags"));
    let run = sandbox.json("from-file/run.json");
    assert_eq!([&run["workers"], &run["memory_limit_bytes"]], [3, 300 << 20]);

    assert!(sandbox.run("run job.toml -o other --parts 3").contains("in 3 parts"));
}

#[test]
fn a_mistake_in_a_job_file_shows_its_line_and_the_nearest_word() {
    let sandbox = roads();
    for (line, nearest) in [("undirectd = true", "undirected"), ("order = 'degre'", "degree")] {
        sandbox.write("job.toml", format!("[input]\npaths = ['roads.csv']\n[graph]\n{line}\n"));
        let help = format!("did you mean `{nearest}`");
        sandbox.attempt("run job.toml -o out").failed(2, &["job.toml:4", line, &help]);
    }
    sandbox.attempt("build roads.csv").failed(2, &["no output folder"]);
    sandbox.attempt("build roads.csv -o out --parts 0").failed(2, &["0 parts"]);
}

#[test]
fn a_dry_run_shows_the_first_rows_and_writes_nothing() {
    let sandbox = roads();
    let plan = sandbox.run("build roads.csv -o out --dry-run");
    for words in [r#""elm" -> "oak"  1.5"#, "memory", "disk"] {
        assert!(plan.contains(words), "{words} in {plan}");
    }
    assert_eq!(sandbox.list(""), ["roads.csv"]);
}

#[test]
fn generated_graphs_depend_on_the_seed_alone() {
    let sandbox = Sandbox::new();
    let generate = |options: &str| sandbox.run(&format!("generate rmat --scale 8 {options}"));
    assert_eq!(generate("--seed 1"), generate("--seed 1"));
    assert_ne!(generate("--seed 1"), generate("--seed 2"));
    let sizes = ["ints", "longs", "strings"].map(|ids| {
        generate(&format!("--ids {ids} --weights -o {ids}.tsv"));
        sandbox.run(&format!("build {ids}.tsv -o {ids}"));
        let manifest = sandbox.json(&format!("{ids}/manifest.json"));
        assert_eq!(manifest["accounting"]["rows_read"], 16 << 8);
        (manifest["num_nodes"].clone(), manifest["num_edges"].clone())
    });
    assert!(sizes[0] == sizes[1] && sizes[1] == sizes[2]);
}

#[test]
fn doctor_reports_on_the_gpu() {
    assert!(Sandbox::new().run("doctor").lines().any(|line| line.starts_with("gpu")));
}

/// The project's files that match a pattern, relative to its root.
fn shipped(pattern: &str) -> Vec<String> {
    let paths = glob::glob(&format!("{}/{pattern}", glob::Pattern::escape(ROOT))).unwrap();
    let relative = |path: PathBuf| path.strip_prefix(ROOT).unwrap().display().to_string();
    let paths: Vec<_> = paths.map(|path| relative(path.unwrap())).collect();
    assert!(!paths.is_empty());
    paths
}

#[test]
fn every_example_job_runs_to_the_same_bytes_on_two_processes() {
    for job in shipped("jobs/*.toml") {
        // A copy, since a job writes its exports beside its own folder.
        let sandbox = Sandbox::new();
        for path in shipped("jobs/data/**/*.*").iter().chain([&job]) {
            sandbox.write(path, std::fs::read(Path::new(ROOT).join(path)).unwrap());
        }
        for place in ["-o one --workers 1", "-o many --processes 2 --workers 2"] {
            let ended = sandbox.attempt(&format!("run {job} {place}"));
            assert!(ended.code == Some(0) && ended.stderr.is_empty(), "{job}: {ended:?}");
        }
        sandbox.run("verify one");
        assert_eq!(sandbox.digest("one"), sandbox.digest("many"), "{job}");
    }
}

#[test]
fn every_shipped_config_is_valid() {
    for config in shipped("configs/*.toml") {
        assert_ne!(
            graphmill::Config::from_file(Path::new(ROOT).join(config)).unwrap(),
            graphmill::Config::default()
        );
    }
}

#[test]
fn inspect_counts_each_halo_node_once_for_each_part() {
    let sandbox = Sandbox::new();
    sandbox.write("edges.txt", "0 2\n1 2\n1 3\n2 0\n2 3\n4 2\n");
    sandbox.write("parts.csv", "id,part\n0,0\n1,0\n2,1\n3,1\n4,2\n");
    for (layout, halos) in [("csr", [2, 1, 1]), ("csc", [1, 3, 0])] {
        let options = format!("--parts 3 --assignment parts.csv --layout {layout}");
        sandbox.run(&format!("build edges.txt -o {layout} {options}"));
        let facts: serde_json::Value =
            serde_json::from_str(&sandbox.run(&format!("inspect {layout} --json"))).unwrap();
        assert_eq!([0, 1, 2].map(|part| facts["parts"][part]["halo_nodes"].clone()), halos);
        assert_eq!(facts["replication_factor"], 1.8);
    }
}

#[test]
fn a_report_replaces_a_file_only_on_request() {
    let sandbox = roads();
    sandbox.run("build roads.csv -o out");
    sandbox.write("page.html", "mine");
    sandbox.attempt("report out -o page.html").failed(1, &["already exists", "--overwrite"]);
    sandbox.run("report out -o page.html --overwrite");
    let page = std::fs::read_to_string(sandbox.path("page.html")).unwrap();
    assert!(page.contains("<div class=name>elm</div>"));
}
