//! Bounds how fast each workspace may ask, and how many operations run at once.

use std::collections::HashMap;
use std::sync::{LazyLock, Mutex, PoisonError};
use std::time::Instant;

use evolve_store::ids::WorkspaceId;
use evolve_store::limits::{REQUEST_BURST, REQUESTS_A_SECOND};
use tokio::sync::{Semaphore, SemaphorePermit};

/// Each takes a thread and a database connection. Others wait their turn.
static RUNNING: Semaphore = Semaphore::const_new(32);
static ALLOWANCES: LazyLock<Mutex<HashMap<WorkspaceId, Allowance>>> = LazyLock::new(Mutex::default);

struct Allowance {
    left: f64,
    at: Instant,
}

impl Allowance {
    fn spend(&mut self, now: Instant) -> bool {
        self.left = (self.left + (now - self.at).as_secs_f64() * REQUESTS_A_SECOND).min(REQUEST_BURST);
        self.at = now;
        let allowed = self.left >= 1.0;
        self.left -= f64::from(u8::from(allowed));
        allowed
    }
}

pub async fn admit(workspace: WorkspaceId) -> Result<SemaphorePermit<'static>, String> {
    let fresh = || Allowance { left: REQUEST_BURST, at: Instant::now() };
    let allowed = ALLOWANCES
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
        .entry(workspace)
        .or_insert_with(fresh)
        .spend(Instant::now());
    if !allowed {
        return Err(format!(
            "too many requests: a workspace may make {REQUESTS_A_SECOND} a second, in bursts of {REQUEST_BURST}; wait and try again"
        ));
    }
    RUNNING.acquire().await.map_err(|closed| closed.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_is_allowed_and_then_only_the_rate() {
        let start = Instant::now();
        let mut allowance = Allowance { left: REQUEST_BURST, at: start };
        let mut allowed_at = |now| (0..100_000).filter(|_| allowance.spend(now)).count() as f64;
        assert_eq!(
            [start, start + std::time::Duration::from_secs(1)].map(&mut allowed_at),
            [REQUEST_BURST, REQUESTS_A_SECOND]
        );
    }
}
