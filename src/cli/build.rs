//! `build` and `run`: the main job, from flags or from a job file.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use bytesize::ByteSize;
use clap::Args;
use signal_hook::consts::{SIGINT, SIGTERM};

use super::flags::{JobFlags, PlaceFlags, VariableFlags};
use super::outcome::Outcome;
use super::progress::Reporter;
use super::{dry_run, text};
use crate::Config;
use crate::error::IoContext;
use crate::{Input, Job, Result, Runner, Summary};
use serde_json::json;

#[derive(Args)]
pub struct Build {
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    job: JobFlags,
    #[command(flatten)]
    place: PlaceFlags,
    /// Print the equivalent job file, and stop
    #[arg(long, conflicts_with = "dry_run", help_heading = "Instead of running")]
    print_job: bool,
    /// Show the plan, the first rows as parsed, and estimated memory and disk
    #[arg(long, help_heading = "Instead of running")]
    dry_run: bool,
}

#[derive(Args)]
pub struct Run {
    /// The job file
    #[arg(value_name = "JOB.toml")]
    file: PathBuf,
    #[command(flatten)]
    set: VariableFlags,
    #[command(flatten)]
    overrides: Build,
}

impl Run {
    pub fn execute(self) -> Result<()> {
        self.overrides.execute_over(Job::from_file_with(&self.file, &self.set.variables())?)
    }
}

impl Build {
    pub fn execute(self) -> Result<()> {
        self.execute_over(Job::default())
    }

    fn execute_over(self, mut job: Job) -> Result<()> {
        let flags = Input { paths: Vec::new(), ..self.input.clone() };
        job.edges.iter_mut().for_each(|edges| edges.overlay(flags.clone()));
        job.input.overlay(self.input);
        self.job.apply(&mut job);
        let config = self.place.config()?;
        if self.print_job {
            job.expanded()?.check_options()?;
            return Outcome { text: job.to_toml()?, json: json!(job) }.answer();
        } else if self.dry_run {
            return dry_run::describe(&job, &config)?.answer();
        }
        let summary = with_progress(|runner| runner.run(&job, &config))?;
        if is_first_rank(&config)? {
            let output = job.output.path.as_ref().map(|path| path.display().to_string());
            let more = json!({ "output": output, "run": summary.run });
            Outcome::of_graph(describe(&summary, &job), &summary.manifest, more).announce();
        }
        Ok(())
    }
}

/// Whether this process is the one that prints.
pub fn is_first_rank(config: &Config) -> Result<bool> {
    Ok(Runner::new().place(config)?.0.rank() == 0)
}

/// Does `work` with a [`runner`] that shows its progress.
pub fn with_progress<T>(work: impl FnOnce(Runner) -> Result<T>) -> Result<T> {
    with_patience(|runner| {
        crate::storage::give_up_after(&runner.interrupt);
        work(runner)
    })
}

/// The same for `work` that has more to do after an interruption than to clean up.
pub fn with_patience<T>(work: impl FnOnce(Runner) -> Result<T>) -> Result<T> {
    let reporter = Arc::new(Reporter::new());
    let result = work(runner()?.progress(reporter.clone()));
    reporter.finish();
    result
}

/// A runner that stops at SIGINT or SIGTERM. A second signal ends the process on the spot. A command
/// that has nothing to clean up leaves them to end it at once.
pub fn runner() -> Result<Runner> {
    let interrupt = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register_conditional_shutdown(signal, 1, Arc::clone(&interrupt))
            .and_then(|_| signal_hook::flag::register(signal, Arc::clone(&interrupt)))
            .cannot("handle", "signals")?;
    }
    let program = match super::host::INTERPRETER.get() {
        Some((command, _)) => command.clone(),
        None => vec![std::env::current_exe().cannot("find", "this program")?.into()],
    };
    Ok(Runner { program, ..Runner::new().interrupt_on(interrupt) })
}

fn describe(Summary { manifest, run, .. }: &Summary, job: &Job) -> String {
    let fallback = run.device_fallback.as_ref().map_or(String::new(), |why| format!(" ({why})"));
    let processes = if run.processes > 1 {
        let links = if run.encrypted_links { ", over encrypted links" } else { "" };
        format!(" in each of {} processes{links}", run.processes)
    } else {
        String::new()
    };
    let spilled = if run.spilled_bytes > 0 {
        format!(", {} spilled", ByteSize(run.spilled_bytes))
    } else {
        String::new()
    };
    let resumed = run
        .resumed_stages
        .last()
        .map_or(String::new(), |stage| format!(", resumed after the {stage} stage"));
    let mut fields = vec![
        ("graph", text::size_of_graph(manifest)),
        ("rows", text::rows(manifest)),
        ("columns", run.columns.clone()),
    ];
    fields.extend(text::schema(manifest));
    fields.extend([
        (
            "device",
            format!(
                "{}{fallback}, {}{processes}",
                run.device,
                text::count(run.workers as u64, "worker")
            ),
        ),
        (
            "time",
            format!(
                "{:.2} s in {}{spilled}{resumed}",
                run.seconds,
                ByteSize(run.peak_memory_bytes)
            ),
        ),
        (
            "output",
            job.output.path.as_ref().map_or(String::new(), |path| path.display().to_string()),
        ),
    ]);
    fields.extend(job.exports.iter().map(|export| ("export", export.path.display().to_string())));
    text::fields(&fields)
}
