//! Progress on standard error: a bar on a terminal, and plain lines in a log.

use std::io::IsTerminal;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use super::note;
use super::outcome::Style;
use crate::{Progress, Stage};

const STEPS: u64 = 1000;

/// A log gets a line this often, and none for a job that is done sooner.
const LOG_EVERY: Duration = Duration::from_secs(5);

pub struct Reporter {
    bar: Option<ProgressBar>,
    started: Instant,
    logged: Mutex<Instant>,
}

impl Reporter {
    pub fn new() -> Reporter {
        let bar = (std::io::stderr().is_terminal() && !Style::present().quiet).then(|| {
            let style =
                ProgressStyle::with_template("{msg:9} {wide_bar:.cyan} {percent:>3}% {elapsed:>4}");
            ProgressBar::new(STEPS).with_style(style.expect("the template is valid"))
        });
        Reporter { bar, started: Instant::now(), logged: Mutex::new(Instant::now()) }
    }

    fn log(&self, label: &str, how_far: impl FnOnce() -> String) {
        let mut logged = self.logged.lock().unwrap_or_else(PoisonError::into_inner);
        if logged.elapsed() >= LOG_EVERY && !Style::present().quiet {
            *logged = Instant::now();
            note(label, &format!("{} after {} s", how_far(), self.started.elapsed().as_secs()));
        }
    }

    /// Takes the bar off the screen.
    pub fn finish(&self) {
        self.bar.iter().for_each(ProgressBar::finish_and_clear);
    }
}

impl Progress for Reporter {
    fn advance(&self, stage: Stage, fraction: f64) {
        if let Some(bar) = &self.bar {
            bar.set_position((fraction * STEPS as f64) as u64);
            if fraction == 0.0 {
                bar.set_message(stage.to_string());
            }
            return;
        }
        self.log(&stage.to_string(), || format!("{:.0}%", fraction * 100.0));
    }

    fn round(&self, round: u64) {
        match &self.bar {
            Some(bar) => bar.set_message(format!("round {round}")),
            None => self.log("step", || format!("round {round}")),
        }
    }

    fn warn(&self, message: &str) {
        match &self.bar {
            Some(bar) => bar.suspend(|| note("warning", message)),
            None => note("warning", message),
        }
    }
}
