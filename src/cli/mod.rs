//! The command line. Results go to standard output, and all else to standard error.

mod build;
mod compact;
mod doctor;
mod dry_run;
mod examples;
mod flags;
mod generate;
pub(crate) mod host;
mod inspect;
mod keys;
mod outcome;
mod progress;
mod report;
mod rollback;
mod text;
mod update;

use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use clap_complete::Shell;

use self::outcome::{Outcome, Style};
use crate::error::{IoContext, catch_panic};
use crate::follow::Follow;
use crate::{Error, Export, Graph, Job, Result};
use serde_json::json;

const STDOUT: &str = "standard output";

/// Turns raw edge lists of any size into COO/CSR partitions. Paths may be s3://, gs:// or az:// URLs.
#[derive(Parser)]
#[command(version, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    style: Style,
}

#[derive(Subcommand)]
enum Command {
    /// Build a graph from edge files
    Build(build::Build),
    /// Build the graph that a job file describes; flags override it
    Run(build::Run),
    /// Show a graph's counts, degrees, balance and cut
    Inspect(inspect::Inspect),
    /// Write one HTML page of plots about a graph and the run that built it
    Report(report::Report),
    /// Recheck every checksum and invariant of a graph
    Verify {
        /// The graph's folder
        dir: PathBuf,
    },
    /// Print a graph's edges as CSV, in original ids
    Dump {
        /// The graph's folder
        dir: PathBuf,
        /// Put a ' before ids such as =1+1, so that a spreadsheet keeps them as text
        #[arg(long)]
        spreadsheet: bool,
    },
    /// Write a graph in another format, such as partitions that DGL trains on
    Export {
        /// The graph's folder
        dir: PathBuf,
        #[command(flatten)]
        export: Export,
        #[command(flatten)]
        place: flags::PlaceFlags,
    },
    /// Remove and add edges in a graph; no node changes its number or its part
    Update(update::Update),
    /// Undo a graph's last update, and forget its key
    Rollback(rollback::Rollback),
    /// Apply a stream of changes, and print what each batch does to the graph as a line of JSON
    Follow {
        #[command(flatten)]
        follow: Follow,
        #[command(flatten)]
        place: flags::PlaceFlags,
    },
    /// Drop a graph's old generations, and on request rebalance and renumber it
    Compact(compact::Compact),
    /// Write a test graph
    #[command(subcommand)]
    Generate(generate::Generate),
    /// Show what this machine offers, and why a GPU is unusable
    Doctor,
    /// Print the JSON Schema of job files, which gives editors completion
    Schema,
    /// Print a script that completes these commands and their flags in a shell
    Completions {
        /// The shell
        #[arg(ignore_case = true)]
        shell: Shell,
    },
    /// One of the processes that `--processes` starts
    #[command(hide = true)]
    Rank,
}

/// Runs the command in the program's arguments. Exits with 0 if done, 1 if failed, 2 on bad usage.
pub fn main() -> ExitCode {
    run(std::env::args_os()).into()
}

/// The same for these `arguments`, of which the first is the program's name.
pub(crate) fn run(arguments: impl IntoIterator<Item = std::ffi::OsString>) -> u8 {
    // A panic is reported once, as the job's error. Its trace is for those who ask.
    if std::env::var_os("RUST_BACKTRACE").is_none_or(|value| value == "0") {
        std::panic::set_hook(Box::new(|_| {}));
    }
    let arguments = examples::with_examples(Cli::command()).get_matches_from(arguments);
    let Cli { command, style } =
        Cli::from_arg_matches(&arguments).unwrap_or_else(|error| error.exit());
    style.adopt();
    // Whoever closes the pipe of a command that only prints has seen enough. `follow` has more to do.
    let only_prints = !matches!(command, Command::Follow { .. });
    match catch_panic(|| execute(command)) {
        Ok(code) => code,
        Err(Error::Io { source, path, .. })
            if only_prints
                && source.kind() == ErrorKind::BrokenPipe
                && path == Path::new(STDOUT) =>
        {
            0
        }
        Err(error) => {
            note("error", &error.to_string());
            error.help().inspect(|help| note("help", help));
            if matches!(
                error,
                Error::Invalid { .. }
                    | Error::JobFile { .. }
                    | Error::BadStep { .. }
                    | Error::BadCondition { .. }
            ) {
                2
            } else {
                1
            }
        }
    }
}

fn execute(command: Command) -> Result<u8> {
    match command {
        Command::Build(command) => command.execute()?,
        Command::Run(command) => command.execute()?,
        Command::Inspect(command) => command.execute()?,
        Command::Report(command) => command.execute()?,
        Command::Verify { dir } => {
            let graph = Graph::open(&dir)?;
            graph.verify()?;
            let text =
                format!("{} is intact: {}\n", dir.display(), text::size_of_graph(graph.manifest()));
            let outcome = Outcome::of_graph(text, graph.manifest(), json!({ "intact": true }));
            if Style::present().quiet { outcome.announce() } else { outcome.answer()? }
        }
        Command::Dump { .. } if Style::present().json => {
            return Err(Error::invalid(
                "`dump` prints CSV, and not JSON",
                "leave `--json` out, or export to parquet",
            ));
        }
        Command::Dump { dir, spreadsheet } => {
            Graph::open(dir)?.dump(io::stdout().lock(), STDOUT, spreadsheet)?
        }
        Command::Export { dir, export, place } => {
            let config = place.config()?;
            build::with_progress(|runner| runner.export(dir, &export, &config))?;
            if build::is_first_rank(&config)? {
                Outcome::announce_file(&export.path);
            }
        }
        Command::Rollback(command) => command.execute()?,
        Command::Update(command) => command.execute()?,
        Command::Follow { follow, place } => {
            let config = place.config()?;
            build::with_patience(|runner| runner.follow(&follow, &config, print))?
        }
        Command::Compact(command) => command.execute()?,
        Command::Generate(command) => command.execute()?,
        Command::Doctor => doctor::execute()?,
        Command::Schema => print(&Job::schema())?,
        Command::Completions { shell } => {
            // Given the output itself, the generator would panic if that were closed.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "graphmill", &mut script);
            print(&String::from_utf8_lossy(&script))?
        }
        Command::Rank => return Ok(u8::from(!build::runner()?.run_for_parent()?)),
    }
    Ok(0)
}

fn print(text: &str) -> Result<()> {
    io::stdout().write_all(text.as_bytes()).cannot("write", STDOUT)
}

/// Writes a line to standard error. If that is closed there is nobody to tell.
fn note(label: &str, message: &str) {
    let _ = io::stderr().write_all(format!("{label}: {}\n", text::printable(message)).as_bytes());
}
