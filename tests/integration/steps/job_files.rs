//! How a job's steps are checked and shown, and a job that starts from a built graph.

use super::*;

#[test]
fn a_mistake_is_shown_on_its_line_before_any_row_is_read() {
    let case = Case::multigraph();
    let edges = std::fs::read_to_string(case.sandbox.path("edges.csv")).unwrap();
    case.sandbox.write("edges.csv", edges + &"a,b,1,1,1.5\n".repeat(200_000) + "a bad row\n");
    let mistakes: [(&str, &[&str]); 18] = [
        ("op = 'topk'", &["op = 'topk'", "did you mean `top-k`"]),
        ("k = 3", &["needs an `op`"]),
        ("op = 'top-k'; k = 2; ascendng = true", &["| ascendng", "did you mean `ascending`"]),
        ("op = 'top-k'; k = 'two'", &["| k = 'two'", "expected u64"]),
        ("op = 'top-k'", &["| op = 'top-k'", "`k` must be from 1"]),
        (
            "op = 'top-k'; k = 1; by = 'rank'",
            &["| by = 'rank'", "no edge feature rank", "hour, trust"],
        ),
        ("op = 'propagate'; feature = 'y'", &["| feature = 'y'", "city, group, train, x"]),
        ("op = 'propagate'; feature = 'city'", &["| feature = 'city'", "holds labels"]),
        ("op = 'propagate'; feature = 'x'; reduce = 'avg'", &["| reduce", "`mean`"]),
        ("op = 'score'; src = 'x'; dst = 'group'", &["| dst", "3 values"]),
        ("op = 'score'; src = 'x'; name = 'Hour'", &["| name", "already"]),
        ("op = 'hash'; buckets = 5; features = ['x']", &["| features", "not integers"]),
        ("op = 'tensor'; coords = ['src', 'minute']", &["| coords", "no edge feature minute"]),
        ("op = 'degrees'; name = '../up'", &["| name", "cannot be a name"]),
        ("op = 'score'; src = 'x'; name = 'weight'", &["| name", "already"]),
        ("op = 'rows'; nodes.mask = 'city'", &["| nodes", "holds labels"]),
        ("op = 'degrees'", &["earlier step's result"]),
        ("op = 'sample'; fanouts = { buys = 1 }", &["| fanouts", "no edges of the type buys"]),
    ];
    for (step, words) in mistakes {
        let ended = case.attempt(&["op = 'degrees'", step]);
        ended.failed(2, words);
        ended.failed(2, &["job.toml:1"]);
    }
    case.attempt(&["op = 'line-graph'", "op = 'top-k'; k = 1"])
        .failed(2, &["step 2 (top-k)", "no weights"]);
    case.attempt(&["op = 'minibatches'; fanouts = [1]", "op = 'transpose'"])
        .failed(2, &["before them"]);
    assert!(!case.sandbox.path("out").exists());
}

#[test]
fn steps_are_shown_timed_and_printed() {
    let case = Case::multigraph();
    case.sandbox.write("some.txt", "n0\nn1\n");
    let said =
        case.attempt(&["op = 'Top_K'; k = 1", "op = 'rows'; nodes = 'some.txt'"]).succeeded();
    assert!(said.contains("rows: 40 nodes") && said.contains("results/rows"), "{said}");
    let stages = case.sandbox.json("out/run.json")["stages"].as_array().unwrap().clone();
    let timed = stages.iter().filter(|stage| stage["seconds"].as_f64().unwrap() > 0.0);
    assert_eq!(Vec::from_iter(timed.filter_map(|stage| stage["step"].as_str())), ["top-k", "rows"]);
    assert!(case.sandbox.run("run job.toml --dry-run").contains("top-k (exchanges edges by node"));
    case.sandbox.write("printed.toml", case.sandbox.run("run job.toml --print-job"));
    case.sandbox.run("run printed.toml -o again");
    assert_eq!(case.sandbox.digest("again"), case.sandbox.digest("out"));
}

#[test]
fn two_jobs_of_one_step_write_what_one_job_of_both_does() {
    let (case, second) = (Case::multigraph(), "op = 'propagate'\nfeature = 'x'");
    case.attempt(&["op = 'sample'; fanout = 2"]).succeeded();
    let before = case.sandbox.digest("out");
    case.sandbox.write("next.toml", format!("from = 'out'\n[[step]]\n{second}"));
    case.sandbox.run("run next.toml -o next --processes 2");
    assert_eq!(case.sandbox.digest("out"), before);
    case.sandbox.run("run next.toml -o out --overwrite");
    assert_eq!(case.sandbox.digest("out"), case.sandbox.digest("next"));
    case.attempt(&["op = 'sample'; fanout = 2", second]).succeeded();
    assert_eq!(case.sandbox.digest("out"), case.sandbox.digest("next"));

    case.sandbox.attempt("run next.toml -o other --undirected").failed(2, &["keeps its own rules"]);
    let path = case.sandbox.path("out/part-00001/node.x.npy");
    let mut bytes = std::fs::read(&path).unwrap();
    bytes[130] ^= 1;
    std::fs::write(path, bytes).unwrap();
    case.sandbox.attempt("build --from out -o other").failed(1, &["node.x.npy is damaged"]);
}

#[test]
fn a_job_that_is_killed_in_a_step_leaves_the_output_and_resumes_its_build() {
    let case = Case::multigraph();
    case.attempt(&["op = 'degrees'", "op = 'transpose'"]).succeeded();
    let (before, run) =
        (case.sandbox.digest("out"), "run job.toml -o out --overwrite --checkpoint saved");
    assert_eq!(
        case.sandbox.attempt_after("export GRAPHMILL_TEST_FAULT='kill step 0'", run).code,
        None
    );
    assert_eq!(case.sandbox.digest("out"), before);
    case.sandbox.run(run);
    assert_eq!(case.sandbox.digest("out"), before);
    assert_eq!(case.sandbox.json("out/run.json")["resumed_stages"].as_array().unwrap().len(), 3);
    assert!(!case.sandbox.path(".out.graphmill").exists());
}

#[test]
fn the_shipped_schema_is_that_of_the_types() {
    let shipped = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/jobs/schema.json"));
    assert!(
        shipped.unwrap() == Sandbox::new().run("schema"),
        "run `graphmill schema > jobs/schema.json`"
    );
}
