//! Runs the engine for a Python program.
//!
//! Python sees a signal only on its main thread. So work runs on another, while the caller's wakes up
//! now and then to look for Ctrl-C and to pass progress on.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crossbeam::channel::{RecvTimeoutError, bounded};
use pyo3::prelude::*;
use serde_json::json;

use super::arrays;
use super::sampler::Sampler;
use super::store::Store;
use crate::engine::Runner;
use crate::error::catch_panic;
use crate::job::Job;
use crate::plan::file::Origin;
use crate::plan::{Changes, Config, Export, Variables};
use crate::worker::{Progress, Stage};
use crate::{Error, Result};

const POLL: Duration = Duration::from_millis(50);

/// The JSON Schemas of a job and of a config, as a list.
#[pyfunction]
pub fn schemas() -> String {
    format!("[{},{}]", Job::schema(), json!(schemars::schema_for!(Config)))
}

/// What has happened since the caller last looked.
#[derive(Default)]
struct News {
    latest: Mutex<Option<(String, f64)>>,
    warnings: Mutex<Vec<String>>,
}

fn lock<T>(value: &Mutex<T>) -> MutexGuard<'_, T> {
    value.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Progress for News {
    fn advance(&self, stage: Stage, fraction: f64) {
        *lock(&self.latest) = Some((stage.to_string(), fraction));
    }

    fn round(&self, round: u64) {
        *lock(&self.latest) = Some((format!("round {round}"), 0.0));
    }

    fn warn(&self, message: &str) {
        lock(&self.warnings).push(message.into());
    }
}

/// Where to run, and on which tables. Jobs and the like are given as JSON.
#[pyclass(frozen)]
pub struct Engine {
    runner: Runner,
    config: Config,
    news: Arc<News>,
    report: Py<PyAny>,
}

fn origin(keys: &str) -> Result<Origin> {
    let keys = serde_json::from_str(keys).map_err(|error| {
        Error::invalid(format!("the keys are not those of a job: {error}"), "check their types")
    })?;
    Origin::of_keys(&keys)
}

#[pymethods]
impl Engine {
    /// `report` hears of each stage and of how much of it is done.
    #[new]
    fn new(
        config: &str,
        config_file: Option<PathBuf>,
        tables: Vec<(PathBuf, Bound<PyAny>)>,
        program: Vec<OsString>,
        report: Py<PyAny>,
    ) -> PyResult<Engine> {
        let base = config_file.map(Config::from_file).transpose()?.unwrap_or_default();
        let config = origin(config)?.parse::<Config>()?.or(base);
        let frames =
            tables.into_iter().map(|(name, table)| arrays::frame(name, &table).map(Arc::new));
        let news = Arc::<News>::default();
        let runner = Runner::new().progress(news.clone());
        let runner = Runner { program, frames: frames.collect::<PyResult<_>>()?, ..runner };
        Ok(Engine { runner, config, news, report })
    }

    /// Returns the output's folder as text, since `pathlib` would drop a slash of a URL.
    fn run(&self, python: Python, job: &str) -> PyResult<Option<OsString>> {
        self.run_job(python, Job::from_origin(origin(job)?)?)
    }

    fn run_file(
        &self,
        python: Python,
        path: PathBuf,
        variables: Variables,
        output: Option<PathBuf>,
        overwrite: bool,
    ) -> PyResult<Option<OsString>> {
        let mut job = Job::from_file_with(path, &variables)?;
        job.output.path = output.or(job.output.path);
        job.output.overwrite |= overwrite;
        job.exports.iter_mut().for_each(|export| export.overwrite |= overwrite);
        self.run_job(python, job)
    }

    /// Says whether the graph held the update's key already.
    fn update(&self, python: Python, graph: PathBuf, changes: &str) -> PyResult<bool> {
        let origin = origin(changes)?;
        let changes = Changes { origin: origin.clone(), ..origin.parse()? };
        self.watch(python, || Ok(self.runner.update(graph, &changes, &self.config)?.is_repeat))
    }

    fn export(&self, python: Python, graph: PathBuf, export: &str) -> PyResult<()> {
        let export: Export = origin(export)?.parse()?;
        self.watch(python, || self.runner.export(graph, &export, &self.config))
    }

    fn sampler(
        &self,
        python: Python,
        store: &Store,
        options: &str,
        features: Vec<String>,
    ) -> PyResult<Sampler> {
        let options = origin(options)?.parse()?;
        let open = || self.runner.sampler(&store.graph, &options, &self.config);
        self.watch(python, || open()?.with_features(&store.graph, &features).map(Sampler))
    }

    fn warnings(&self) -> Vec<String> {
        std::mem::take(&mut lock(&self.news.warnings))
    }
}

impl Engine {
    fn run_job(&self, python: Python, job: Job) -> PyResult<Option<OsString>> {
        self.watch(python, || self.runner.run(&job, &self.config))?;
        Ok(job.output.path.map(PathBuf::into_os_string))
    }

    /// Does `work` aside. An exception meanwhile, such as Ctrl-C's, interrupts it, and is raised once
    /// it has cleaned up.
    fn watch<T: Send>(
        &self,
        python: Python,
        work: impl FnOnce() -> Result<T> + Send,
    ) -> PyResult<T> {
        let (done, ended) = bounded(1);
        std::thread::scope(|scope| {
            scope.spawn(move || drop(done.send(catch_panic(work))));
            let mut raised = Ok(());
            loop {
                match python.detach(|| ended.recv_timeout(POLL)) {
                    Ok(result) => return raised.and_then(|()| Ok(result?)),
                    Err(RecvTimeoutError::Timeout) if raised.is_err() => {}
                    Err(RecvTimeoutError::Timeout) => raised = self.look_up(python),
                    Err(RecvTimeoutError::Disconnected) => unreachable!("a panic is caught"),
                }
                self.runner.interrupt.store(raised.is_err(), Ordering::Relaxed);
            }
        })
    }

    fn look_up(&self, python: Python) -> PyResult<()> {
        python.check_signals()?;
        let latest = lock(&self.news.latest).take();
        latest.map(|news| self.report.call1(python, news)).transpose().map(drop)
    }
}
