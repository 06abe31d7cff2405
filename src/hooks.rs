//! Levers for the tests, which set them through the environment. Without the `test-hooks` feature,
//! which only the tests turn on, they do nothing.

use crate::Result;

#[inline]
fn lever(name: &str) -> Option<String> {
    if cfg!(feature = "test-hooks") { std::env::var(name).ok() } else { None }
}

/// The most nodes whose numbers are stored as `int32`.
pub fn max_int32_nodes() -> u64 {
    lever("GRAPHMILL_TEST_INT32_NODES")
        .and_then(|nodes| nodes.parse().ok())
        .unwrap_or(i32::MAX as u64)
}

/// Replaces the fewest rows that `--device auto` gives to a GPU.
pub fn min_gpu_rows() -> Option<u64> {
    lever("GRAPHMILL_TEST_GPU_ROWS")?.parse().ok()
}

/// Replaces the size of a step's batches, in edges, and of its tiles, in nodes.
pub fn step_size() -> Option<usize> {
    lever("GRAPHMILL_TEST_STEP_SIZE")?.parse().ok()
}

/// Replaces the number of pages that a process keeps in memory.
pub fn resident_pages() -> Option<usize> {
    lever("GRAPHMILL_TEST_RESIDENT_PAGES")?.parse().ok()
}

/// Replaces the number of attempts at partitioning the coarsest level.
pub fn partition_attempts() -> Option<u64> {
    lever("GRAPHMILL_TEST_ATTEMPTS")?.parse().ok()
}

/// How many of the processor's widest kinds of vector to pass over.
#[inline]
pub fn narrower_vectors() -> usize {
    lever("GRAPHMILL_TEST_NARROWER").and_then(|kinds| kinds.parse().ok()).unwrap_or(0)
}

/// Fails if `GRAPHMILL_TEST_FAULT` is `"HOW POINT WORKER"` for this point and worker.
pub fn fault_point(point: &str, worker: usize) -> Result<()> {
    let Some(fault) = lever("GRAPHMILL_TEST_FAULT") else { return Ok(()) };
    let signal = match fault.strip_suffix(&format!(" {point} {worker}")) {
        Some("error") => {
            let source = std::io::ErrorKind::StorageFull.into();
            return Err(crate::Error::Io { action: "pass", path: point.into(), source });
        }
        Some("panic") => panic!("cannot pass {point}"),
        Some("kill") => libc::SIGKILL,
        Some("freeze") => libc::SIGSTOP,
        Some("interrupt") => libc::SIGINT,
        Some("terminate") => libc::SIGTERM,
        _ => return Ok(()),
    };
    // SAFETY: it touches no memory.
    unsafe { libc::raise(signal) };
    Ok(())
}

/// Replaces the time after which a silent writer to a bucket is dead.
pub fn lease_term() -> Option<std::time::Duration> {
    humantime::parse_duration(&lever("GRAPHMILL_TEST_LEASE")?).ok()
}

/// Replaces the size of a new graph's blocks.
pub fn block_bytes() -> Option<u64> {
    lever("GRAPHMILL_TEST_BLOCK_BYTES")?.parse().ok()
}
