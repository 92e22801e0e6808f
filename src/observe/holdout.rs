//! Draws the contexts that get no lessons ahead of time, so that the others can be compared with them.

use anyhow::Result;
use chrono::TimeDelta;
use evolve_base::clock::Time;
use evolve_store::Cx;
use evolve_store::database::Sql;

use super::showings::{Context, Showing};

/// Starts the subject under which a draw is noted among a context's showings.
const DRAW: &str = "draw ";
/// Starts the subject of a line that was not said, though its turn had come.
const WITHHELD: &str = "withheld ";

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Draw {
    pub is_held_out: bool,
    /// `observe.holdout` at the time.
    pub share: f64,
}

impl Draw {
    pub(super) fn noted_as(subject: &str) -> Option<Self> {
        let (is_held_out, share) = subject.strip_prefix(DRAW)?.split_once(' ')?;
        Some(Self { is_held_out: is_held_out.parse().ok()?, share: share.parse().ok()? })
    }
}

pub fn withheld(subject: &str) -> String {
    format!("{WITHHELD}{subject}")
}

/// A context is drawn once. Where each turn is briefed anew, a chat is drawn once a day.
pub fn is_held_out(cx: Cx, context: Context) -> Result<bool> {
    let share = cx.store.config().observe.holdout;
    if share == 0.0 {
        return Ok(false);
    }
    cx.db.atomically(|| {
        let own = "session = ? AND agent = ? AND in_context AND instr(subject, ?) = 1";
        let asked = (context.session, context.agent, DRAW);
        let last = cx.db.row(&format!("SELECT subject, at FROM showings WHERE {own}"), asked, |row| {
            <(String, Time)>::try_from(row)
        })?;
        let holds = |(_, at): &(String, Time)| !context.is_fleeting || cx.now() - *at < TimeDelta::days(1);
        if let Some(draw) = last.filter(holds).and_then(|(subject, _)| Draw::noted_as(&subject)) {
            return Ok(draw.is_held_out);
        }
        cx.db.run(&format!("UPDATE showings SET in_context = 0 WHERE {own}"), asked)?;
        let is_held_out = rand::random_bool(share);
        let subject = format!("{DRAW}{is_held_out} {share}");
        let noted = Showing { subject: &subject, line: "", at: cx.now(), item: None, cued: false };
        Context { is_fleeting: false, ..context }.claim(cx.db, noted).map(|_| is_held_out)
    })
}
