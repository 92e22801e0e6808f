//! Threads that are kept ready to take a part of an operation.

use std::sync::LazyLock;

use rayon::{ThreadPool, ThreadPoolBuilder};

/// A new thread often starts on its parent's core and runs in turns with it, where a waiting one wakes on a free core.
/// Rayon's global pool will not do, since learning from a history can keep that busy for seconds.
static HELPERS: LazyLock<ThreadPool> = LazyLock::new(|| {
    let threads = std::thread::available_parallelism().map_or(2, usize::from).clamp(2, 8);
    let builder = ThreadPoolBuilder::new().num_threads(threads).thread_name(|_| "helper".into());
    builder.build().expect("the system can start threads")
});

/// Runs `own` on this thread while a helper runs `other`. The helpers are few, so `other` must not wait for `own`.
pub fn beside<A, B: Send>(own: impl FnOnce() -> A, other: impl FnOnce() -> B + Send) -> (A, B) {
    let mut others = None;
    let own = HELPERS.in_place_scope(|scope| {
        scope.spawn(|_| others = Some(other()));
        own()
    });
    (own, others.expect("a scope ends after its work"))
}
