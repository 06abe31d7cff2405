//! Whole jobs on CUDA: on the stand-in driver, or with `GRAPHMILL_TEST_GPU=real` on a GPU.
//!
//! The tests that need the stand-in's settings have `standin` in their names.

use std::fmt::Write;
use std::path::Path;
use std::process::Command;

use xxhash_rust::xxh64::xxh64;

use crate::driver::{STANDIN_FOLDER, wants_real_driver};
use crate::support::{Ended, Sandbox};

type Settings<'a> = &'a [(&'a str, &'a str)];

/// A sandbox whose `edges.csv` has `rows` weighted edges, with hubs and repeats.
fn graph(rows: u64, name: fn(u64) -> String) -> Sandbox {
    let mut text = String::from("src,dst,weight\n");
    for row in 0..rows {
        let [src, dst, weight] = [0, 1, 2].map(|seed| xxh64(&row.to_le_bytes(), seed));
        let [src, dst] = [src, dst].map(|word| name(word >> 52 >> (word % 12)));
        writeln!(text, "{src},{dst},{}", (weight % 1000) as f64 / 7.0).unwrap();
    }
    let sandbox = Sandbox::new();
    sandbox.write("edges.csv", text);
    sandbox
}

fn small(node: u64) -> String {
    node.to_string()
}

fn long(node: u64) -> String {
    xxh64(&node.to_le_bytes(), 9).cast_signed().to_string()
}

fn text(node: u64) -> String {
    format!("user-{node:x}")
}

/// Builds `edges.csv` into `out`, with the program that `GRAPHMILL` names if it is set.
fn build(sandbox: &Sandbox, out: &str, flags: &str, settings: Settings) -> Ended {
    let mut command = sandbox.command(&format!("build edges.csv -o {out} --overwrite {flags}"));
    if let Some(program) = std::env::var_os("GRAPHMILL") {
        let arguments: Vec<_> = command.get_args().map(ToOwned::to_owned).collect();
        command = Command::new(program);
        command.args(arguments).current_dir(sandbox.path(""));
    }
    if !(settings.is_empty() && wants_real_driver()) {
        command.env("LD_LIBRARY_PATH", &*STANDIN_FOLDER);
    }
    command.envs(settings.iter().copied()).output().unwrap().into()
}

/// Requires the CPU's bytes of a job on CUDA, and returns its `run.json`.
#[track_caller]
fn same_as_cpu(sandbox: &Sandbox, flags: &str, settings: Settings) -> serde_json::Value {
    build(sandbox, "cpu", &format!("{flags} --device cpu"), &[]).succeeded();
    build(sandbox, "cuda", &format!("{flags} --device cuda"), settings).succeeded();
    assert_eq!(sandbox.digest("cuda"), sandbox.digest("cpu"), "{flags}");
    let run = sandbox.json("cuda/run.json");
    assert!(run["kernel_launches"]["sort"].as_u64() > Some(0), "{run}");
    run
}

#[test]
fn an_update_gives_the_cpus_bytes_on_the_standin() {
    let sandbox = graph(2000, long);
    sandbox.write("old.csv", format!("src,dst,weight\n{},{},1\n", long(0), long(1)));
    for device in ["cpu", "cuda"] {
        sandbox.run(&format!("build old.csv -o {device} --parts 3 --partition hash"));
        let changes = "--remove old.csv --add edges.csv --workers 2";
        let mut command = sandbox.command(&format!("update {device} {changes} --device {device}"));
        Ended::from(command.env("LD_LIBRARY_PATH", &*STANDIN_FOLDER).output().unwrap()).succeeded();
    }
    assert_eq!(sandbox.digest("cuda"), sandbox.digest("cpu"));
    let launches = &sandbox.json("cuda/run.json")["kernel_launches"];
    assert!(launches["reindex"].as_u64() > Some(0) && launches["hash"].as_u64() > Some(0));
}

#[test]
fn every_kind_of_id_gives_the_cpus_bytes() {
    for name in [small, long, text] {
        let sandbox = graph(3000, name);
        same_as_cpu(&sandbox, "--workers 1 --weight weight --edge-ids", &[]);
        same_as_cpu(&sandbox, "--workers 3 --parts 4 --partition hash --layout csr,csc", &[]);
    }
}

#[test]
fn every_option_gives_the_cpus_bytes() {
    let sandbox = graph(1500, long);
    for flags in [
        "--weight weight --duplicates min --undirected --order first-seen",
        "--weight weight --duplicates last --drop-self-loops --order degree",
        "--weight weight --duplicates keep --edge-ids --layout coo,csc",
        "--duplicates count --bipartite --parts 3",
    ] {
        same_as_cpu(&sandbox, &format!("--workers 2 {flags}"), &[]);
    }
}

#[test]
fn workers_take_the_standin_cards_in_turn() {
    let run = same_as_cpu(&graph(3000, long), "--workers 3", &[("STANDIN_DEVICES", "2")]);
    let device = run["device"].as_str().unwrap();
    assert!(device.contains("cuda:0") && device.contains("cuda:1"), "{device}");
}

#[test]
fn input_larger_than_the_standin_card_goes_in_chunks() {
    // 24 bytes an edge, before any table or second copy.
    let (sandbox, memory) = (graph(30_000, long), [("STANDIN_MEMORY", "400000")]);
    same_as_cpu(&sandbox, "--workers 1 --weight weight --edge-ids --partition hash", &memory);
}

#[test]
fn a_job_is_spoilt_by_any_kernel_that_the_standin_corrupts() {
    let sandbox = graph(600, long);
    let jobs = ["--weight weight --partition hash --parts 3", "--duplicates count"];
    let jobs = jobs.map(|flags| format!("--workers 2 {flags}"));
    let launched = same_as_cpu(&sandbox, &jobs[0], &[("STANDIN_SEED", "1")]);
    let first = sandbox.digest("cpu");
    same_as_cpu(&sandbox, &jobs[1], &[("STANDIN_SEED", "1")]);
    let expected = [first, sandbox.digest("cpu")];

    let families = launched["kernel_launches"].as_object().unwrap();
    assert_eq!(families.len(), 8, "{families:?}");
    for family in families.keys() {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("kernels/ptx");
        let ptx = std::fs::read_to_string(folder.join(format!("{family}.ptx"))).unwrap();
        for entry in ptx.split(".entry ").skip(1) {
            let kernel = entry.split_once('(').unwrap().0;
            let spoilt = jobs.iter().zip(&expected).any(|(flags, expected)| {
                let flags = format!("{flags} --device cuda");
                let ended = build(&sandbox, "cuda", &flags, &[("STANDIN_CORRUPT", kernel)]);
                ended.code != Some(0) || sandbox.digest("cuda") != *expected
            });
            assert!(spoilt, "no job needs what {kernel} writes");
        }
    }
}

#[test]
fn an_unusable_standin_card_turns_auto_to_the_cpu_and_fails_cuda() {
    let sandbox = graph(100, small);
    for (setting, reason) in [
        (("STANDIN_DEVICES", "0"), "found no GPU"),
        (("STANDIN_VERSION", "11080"), "supports CUDA 11.8"),
        (("STANDIN_CAPABILITY", "70"), "compute capability 7.0"),
        (("STANDIN_MEMORY", "1000"), "bytes of free memory"),
        (("STANDIN_FAIL", "cuModuleLoadData"), "could not be loaded"),
        (("STANDIN_FAIL", "cuStreamCreate"), "could not be started"),
    ] {
        let settings = [setting, ("GRAPHMILL_TEST_GPU_ROWS", "0")];
        falls_back(build(&sandbox, "out", "--device auto", &settings), reason);
        build(&sandbox, "out", "--device cuda", &settings).failed(1, &[reason, "--device cpu"]);
    }
}

#[test]
fn auto_gives_only_large_jobs_to_the_standin() {
    let sandbox = graph(100, small);
    let rows = |least| [("GRAPHMILL_TEST_GPU_ROWS", least)];
    falls_back(build(&sandbox, "out", "--device auto", &rows("1000")), "too small");
    build(&sandbox, "out", "--device auto", &rows("10")).succeeded();
    assert_eq!(sandbox.json("out/run.json")["device"], "cuda:0 (graphmill stand-in)");
}

#[test]
fn without_the_standin_or_a_driver_auto_says_so_and_cuda_fails() {
    if Path::new("/proc/driver/nvidia").exists() {
        return eprintln!("skipped: this machine has a driver");
    }
    let (sandbox, nowhere) = (graph(100, small), [("LD_LIBRARY_PATH", "")]);
    build(&sandbox, "out", "--device cuda", &nowhere).failed(1, &["no NVIDIA driver"]);
    assert_eq!(sandbox.list(""), ["edges.csv"]);
    falls_back(build(&sandbox, "out", "--device auto", &nowhere), "no NVIDIA driver");
}

#[test]
fn a_failure_of_the_standin_part_way_fails_the_job() {
    let sandbox = graph(1000, long);
    let calls = ["cuLaunchKernel", "cuMemAllocAsync", "cuMemcpyDtoHAsync_v2", "cuEventRecord"];
    for (call, after) in calls.into_iter().flat_map(|call| [(call, "2"), (call, "15")]) {
        let settings = [("STANDIN_FAIL", call), ("STANDIN_FAIL_AFTER", after)];
        let ended = build(&sandbox, "out", "--device cuda --workers 2", &settings);
        ended.failed(1, &["the GPU failed", "CUDA_ERROR_UNKNOWN"]);
        assert_eq!(sandbox.list(""), ["edges.csv"], "{call} after {after}");
    }
}

/// Requires a summary with `cpu (REASON)`, and no other parentheses on that line.
#[track_caller]
fn falls_back(ended: Ended, reason: &str) {
    let summary = ended.stderr.clone() + &ended.succeeded();
    let line = summary.lines().find(|line| line.contains("cpu (")).expect(&summary);
    assert!(line.contains(reason) && line.matches('(').count() == 1, "{line}");
}
