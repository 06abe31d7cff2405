//! Shares tasks out among the threads of the current rayon pool.
//!
//! A single task runs on the calling thread, so small calls never touch the pool.

use std::cell::Cell;
use std::ops::Range;
use std::sync::{LazyLock, Mutex, PoisonError};

/// The items in a task that is worth handing to another thread.
pub const TASK: usize = 32 << 10;

thread_local! {
    static IS_ALONE: Cell<bool> = const { Cell::new(false) };
}

/// From now on, this thread does all the work of its calls. A job's worker is one of as many as
/// there are cores.
pub fn work_alone() {
    IS_ALONE.set(true);
}

fn available() -> usize {
    /// A child that is forked from it has the pool, but none of its threads.
    static POOL_OWNER: LazyLock<u32> = LazyLock::new(std::process::id);
    let is_alone = IS_ALONE.get() || *POOL_OWNER != std::process::id();
    if is_alone { 1 } else { rayon_core::current_num_threads() }
}

/// How many threads should share `items`, when each further one has a cost of its own.
pub fn for_items(items: usize) -> usize {
    if items < 2 * TASK { 1 } else { available().min(items / TASK) }
}

/// Cuts `range` into pieces of `step`, and a last one of the rest.
pub fn pieces(range: Range<usize>, step: usize) -> impl ExactSizeIterator<Item = Range<usize>> {
    range.clone().step_by(step).map(move |start| start..range.end.min(start + step))
}

/// Does the `work` of every task, in any order.
pub fn each<T>(tasks: impl ExactSizeIterator<Item = T> + Send, work: impl Fn(T) + Sync) {
    let count = tasks.len();
    let tasks = Mutex::new(tasks);
    let next = || tasks.lock().unwrap_or_else(PoisonError::into_inner).next();
    together(count, &|| std::iter::from_fn(next).for_each(&work));
}

/// The result of each task, in the order of the tasks.
pub fn map<T, R: Default + Send>(
    tasks: impl ExactSizeIterator<Item = T> + Send,
    work: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    let mut results: Vec<R> = (0..tasks.len()).map(|_| R::default()).collect();
    each(tasks.zip(&mut results), |(task, result)| *result = work(task));
    results
}

/// Runs `work` on up to `most` threads at once.
fn together(most: usize, work: &(dyn Fn() + Sync)) {
    if most <= 1 || available() == 1 {
        return work();
    }
    rayon_core::in_place_scope(|scope| {
        (1..most.min(rayon_core::current_num_threads())).for_each(|_| scope.spawn(|_| work()));
        work();
    });
}
