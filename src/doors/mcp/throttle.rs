//! Bounds how fast each workspace may ask, and gives the workspaces their turns at the processor.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use evolve_store::ids::WorkspaceId;
use evolve_store::limits::{REQUEST_BURST, REQUESTS_A_SECOND};
use tokio::sync::Semaphore;

/// Each takes a thread and a database connection.
static UNDER_WAY: Semaphore = Semaphore::const_new(32);
/// More at once would only fight over the cores and the database's lock, which serve them in no order.
static PLACES: LazyLock<usize> =
    LazyLock::new(|| 2 * std::thread::available_parallelism().map_or(2, usize::from).clamp(2, 8));
static RUNNING: LazyLock<Semaphore> = LazyLock::new(|| Semaphore::new(*PLACES));
/// An operation that takes longer is probably waiting for something, and gives up its place.
const TURN: Duration = Duration::from_millis(250);
static TENANTS: LazyLock<Mutex<HashMap<WorkspaceId, Tenant>>> = LazyLock::new(Mutex::default);

struct Tenant {
    allowance: Allowance,
    /// Only so many of its requests stand in the common line, however many it sends.
    in_line: Arc<Semaphore>,
    /// Its share of [`UNDER_WAY`], so that its stalled requests leave room for the others.
    under_way: Arc<Semaphore>,
}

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

fn line_of(workspace: WorkspaceId) -> Result<[Arc<Semaphore>; 2]> {
    let mut tenants = TENANTS.lock().unwrap_or_else(PoisonError::into_inner);
    let tenant = tenants.entry(workspace).or_insert_with(|| Tenant {
        allowance: Allowance { left: REQUEST_BURST, at: Instant::now() },
        in_line: Arc::new(Semaphore::new(*PLACES)),
        under_way: Arc::new(Semaphore::new(16)),
    });
    ensure!(
        tenant.allowance.spend(Instant::now()),
        "too many requests: a workspace may make {REQUESTS_A_SECOND} a second, in bursts of {REQUEST_BURST}; wait and try again"
    );
    Ok([tenant.under_way.clone(), tenant.in_line.clone()])
}

/// Operations block on files and SQLite, so they run off the async threads.
pub async fn in_turn<T: Send + 'static>(
    workspace: WorkspaceId,
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let [share, in_line] = line_of(workspace)?;
    let share = share.acquire_owned().await?;
    let place = (in_line.acquire_owned().await?, RUNNING.acquire().await?);
    let under_way = (share, UNDER_WAY.acquire().await?);
    let mut running = tokio::task::spawn_blocking(move || (work(), drop(under_way)).0);
    let soon = tokio::time::timeout(TURN, &mut running).await;
    drop(place);
    match soon {
        Ok(done) => done,
        Err(_) => running.await,
    }
    .context("evolve failed unexpectedly")?
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_flood_from_one_workspace_does_not_hold_up_another() -> Result<()> {
        let order = Arc::new(Mutex::new(Vec::new()));
        let request = |workspace: i64| {
            let order = order.clone();
            in_turn(WorkspaceId(workspace), move || {
                std::thread::sleep(Duration::from_millis(1));
                order.lock().unwrap_or_else(PoisonError::into_inner).push(workspace);
                Ok(())
            })
        };
        futures::future::try_join_all([vec![-1; 300], vec![-2]].concat().into_iter().map(request)).await?;
        let place = order.lock().unwrap_or_else(PoisonError::into_inner).iter().position(|workspace| *workspace == -2);
        assert!(place < Some(150), "{place:?}");
        Ok(())
    }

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
