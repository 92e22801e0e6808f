//! The `proposals` job, and the cards that do not wait for it.

use anyhow::Result;
use evolve_store::workspace::Workspace;
use evolve_store::{Cx, Store};

use super::Tick;
use super::due::{self, Job};
use crate::app::cards;

/// Missed times are not made up, since one run covers them. A run that is cut off sends nothing twice.
pub fn run(store: &Store, workspaces: &[Workspace], tick: &mut Tick) -> Result<()> {
    let _claim = store.home.lock("job-proposals")?;
    let db = store.connect()?;
    let (mut due, mut times) = (Vec::new(), Vec::new());
    for ws in workspaces.iter().filter(|ws| !ws.chats.is_empty()) {
        let cx = Cx { store, db: &db, ws };
        tick.attempt(ws, cards::offer_redrafts(cx));
        if let Some(time) = due::times(cx, Job::Proposals)?.pop() {
            due.push(cx);
            times.push(time);
        }
    }
    tick.problems.extend(cards::offer(&due).err().map(|error| format!("cards: {error:#}")));
    due.into_iter().zip(times).try_for_each(|(cx, time)| tick.finish_frequent(cx, Job::Proposals, time))
}
