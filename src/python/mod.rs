//! `graphmill._native`. It only carries values across: the package in `python/` has the names and the
//! checks that users see, and `_native.pyi` there has these signatures.

#[path = "../allocator.rs"]
mod allocator;
mod arrays;
mod jobs;
mod sampler;
mod sparse;
mod store;

use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;

use pyo3::exceptions::PyException;
use pyo3::prelude::*;

use crate::cli;
use crate::error::IoContext;

/// What Python takes before it has imported anything. Every rank must count the same.
const INTERPRETER_BYTES: usize = 12 << 20;

#[global_allocator]
static ALLOCATOR: allocator::HugePages = allocator::HugePages;

pyo3::create_exception!(graphmill, Error, PyException, "Why a job failed, and the way out.");

impl From<crate::Error> for PyErr {
    fn from(error: crate::Error) -> PyErr {
        let help = error.help().map_or(String::new(), |help| format!("\nhelp: {help}"));
        Error::new_err(format!("{error}{help}"))
    }
}

/// Runs the command, in a process that has nothing else to do. `program` starts another such.
#[pyfunction]
fn command(python: Python, arguments: Vec<OsString>, program: Vec<OsString>) -> u8 {
    allocator::return_large_blocks();
    cli::host::INTERPRETER.get_or_init(|| (program, INTERPRETER_BYTES));
    let code = python.detach(|| cli::run(arguments));
    let _ = std::io::stdout().flush();
    code
}

/// A file that holds what is at a URL: one in the cache, or a new one there.
#[pyfunction]
fn fetch(python: Python, url: PathBuf) -> PyResult<PathBuf> {
    Ok(python.detach(|| crate::storage::on_disk(&url)).cannot("read", &url)?)
}

/// The text of the manifest of the graph at a URL, unless there is none.
#[pyfunction]
fn manifest_at(python: Python, url: PathBuf) -> PyResult<Option<Vec<u8>>> {
    let read =
        || crate::storage::found(crate::storage::read(&url.join(crate::store::MANIFEST_FILE)));
    Ok(python.detach(read).cannot("read", &url)?)
}

#[pymodule]
fn _native(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add("Error", module.py().get_type::<Error>())?;
    module.add_function(wrap_pyfunction!(command, module)?)?;
    module.add_function(wrap_pyfunction!(jobs::schemas, module)?)?;
    module.add_function(wrap_pyfunction!(fetch, module)?)?;
    module.add_function(wrap_pyfunction!(manifest_at, module)?)?;
    module.add_class::<jobs::Engine>()?;
    module.add_class::<store::Store>()?;
    module.add_class::<sampler::Sampler>()?;
    sparse::register(module)
}
