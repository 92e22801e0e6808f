//! Threads that are kept ready to take a part of an operation.

use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result};
use rayon::{ThreadPool, ThreadPoolBuilder};

/// A new thread often starts on its parent's core and runs in turns with it, where a waiting one wakes on a free core.
/// Each pool has one thread, since a larger one wakes a second for nothing, on the caller's core.
static IDLE: Mutex<Vec<ThreadPool>> = Mutex::new(Vec::new());

/// Runs `own` on this thread while another runs `other`. If it fails, neither has run.
pub fn beside<A, B: Send>(own: impl FnOnce() -> A, other: impl FnOnce() -> B + Send) -> Result<(A, B)> {
    let idle = || IDLE.lock().unwrap_or_else(PoisonError::into_inner);
    let start = || ThreadPoolBuilder::new().num_threads(1).thread_name(|_| "helper".into()).build();
    let reused = idle().pop();
    let helper = reused.map_or_else(start, Ok).context("cannot start a thread")?;
    let mut others = None;
    let own = helper.in_place_scope(|scope| {
        scope.spawn(|_| others = Some(other()));
        own()
    });
    idle().push(helper);
    Ok((own, others.expect("a scope ends after its work")))
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_part_never_waits_for_another_operations_helper() -> Result<()> {
        let (send, receive) = mpsc::channel();
        let (inner, heard) =
            beside(|| beside(|| 1, || send.send(2)), move || receive.recv_timeout(Duration::from_secs(10)))?;
        assert_eq!((inner?, heard), ((1, Ok(())), Ok(2)));
        Ok(())
    }
}
