//! The examples that end each command's help. The tests run them all.

use clap::Command;

/// Each is shown by the command that it starts with, and the first few also by the program itself.
const EXAMPLES: &[&str] = &[
    "build edges.csv -o graph --parts 4",
    "run jobs/roads.toml --config configs/laptop.toml",
    "inspect graph",
    "update graph --remove gone.csv --add new.parquet",
    "build train.tsv --dst 3 --relation 2 -o triples --partition locality --parts 2",
    "build edges.csv -o graph --undirected --duplicates count --print-job",
    "build --from graph -o resharded --parts 16 --partition hash",
    "run jobs/sign.toml --dry-run",
    "inspect graph --json",
    "report graph -o graph.html",
    "verify graph",
    "dump graph | head",
    "export graph --to distdgl -o graph-dgl",
    "export graph --to parquet -o edges.parquet",
    "export graph --to nodes -o nodes.parquet",
    "update graph --add new.parquet --key 2026-03-07 --json",
    "rollback graph",
    "follow graph incoming/ --once",
    "compact graph --renumber",
    "generate rmat --scale 10 -o rmat.tsv",
    "doctor",
    "schema > schema.json",
    "completions bash > graphmill.bash",
];

const SHOWN_FIRST: usize = 4;

pub fn with_examples(program: Command) -> Command {
    let of_command = |command: Command| {
        let is_its = |line: &&&str| line.split(' ').next() == Some(command.get_name());
        let lines: Vec<_> = EXAMPLES.iter().filter(is_its).copied().collect();
        command.after_help(list(&lines))
    };
    program.after_help(list(&EXAMPLES[..SHOWN_FIRST])).mut_subcommands(of_command)
}

fn list(lines: &[&str]) -> String {
    lines.iter().fold("Examples:".into(), |text, line| format!("{text}\n  graphmill {line}"))
}
