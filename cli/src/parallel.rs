use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

/// The compiler and LLVM recurse over deep expressions. Only the pages that they touch cost memory.
const STACK_BYTES: usize = 256 << 20;

pub fn cores() -> usize {
    thread::available_parallelism().map_or(1, usize::from)
}

/// Gives `work(0)` to `work(count - 1)`, worked out on up to `threads` threads with large stacks.
pub fn map<T: Send + Sync>(
    count: usize,
    threads: usize,
    work: impl Fn(usize) -> T + Sync,
) -> std::io::Result<Vec<T>> {
    let results: Vec<_> = (0..count).map(|_| OnceLock::new()).collect();
    let next = AtomicUsize::new(0);
    let take_turns = || {
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(result) = results.get(index) else {
                break;
            };
            result.get_or_init(|| work(index));
        }
    };
    thread::scope(|scope| {
        (0..threads.min(count)).try_for_each(|_| {
            let builder = thread::Builder::new().stack_size(STACK_BYTES);
            builder.spawn_scoped(scope, take_turns).map(drop)
        })
    })?;
    Ok(results
        .into_iter()
        .filter_map(OnceLock::into_inner)
        .collect())
}

/// Runs `work` with a large stack.
pub fn deep<T: Send + Sync>(work: impl Fn() -> T + Sync) -> std::io::Result<T> {
    Ok(map(1, 1, |_| work())?.remove(0))
}
