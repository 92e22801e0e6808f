//! Decisions made in a chat. They are stored before the press is answered, so a restart loses none.

use anyhow::Result;
use evolve_base::text::pattern;
use evolve_store::Cx;
use evolve_store::config::Chat;
use evolve_store::database::Sql;
use evolve_store::ids::ProposalNumber;
use evolve_store::ledger::{self, Door};
use evolve_store::limits::{self, LINE};
use evolve_store::memory::language;
use rusqlite::Connection;

use crate::app::{App, Caller, Operation, cards};
use crate::change::decide::{self, Vote};
use crate::change::modify::{self, Modification};
use crate::change::{Proposal, Status};
use crate::chat::card::{Action, Card, Purpose};
use crate::chat::outbox;

pub struct Order {
    pub proposal: ProposalNumber,
    pub action: Action,
    /// The new text, the note or the reason.
    pub words: Option<String>,
    pub door: Door,
    pub user: String,
    /// Where trouble is reported.
    pub chat: Chat,
    /// It has no card to show the outcome on.
    pub typed: bool,
}

impl Order {
    pub fn store(&self, db: &Connection) -> Result<()> {
        let words = limits::optional("text", self.words.as_deref(), limits::TEXT)?;
        let sql = "INSERT INTO orders (proposal, action, words, door, user, channel, chat, typed) VALUES (?, ?, ?, ?, ?, ?, ?, ?)";
        db.run(
            sql,
            (self.proposal, self.action, words, self.door, &self.user, self.chat.channel, &self.chat.id, self.typed),
        )
        .map(drop)
    }
}

pub fn any_for(db: &Connection, proposal: ProposalNumber) -> Result<bool> {
    Ok(db.count("SELECT count(*) FROM orders WHERE proposal = ?", [proposal])? > 0)
}

pub fn any(db: &Connection) -> Result<bool> {
    Ok(oldest(db)?.is_some())
}

fn oldest(db: &Connection) -> Result<Option<(i64, Order)>> {
    db.row("SELECT * FROM orders ORDER BY id", [], |row| {
        let order = Order {
            proposal: row.get("proposal")?,
            action: row.get("action")?,
            words: row.get("words")?,
            door: row.get("door")?,
            user: row.get("user")?,
            chat: Chat { channel: row.get("channel")?, id: row.get("chat")? },
            typed: row.get("typed")?,
        };
        Ok((row.get("id")?, order))
    })
}

/// Carries out the orders in turn, unless another thread is at it, and sends what there is to say.
pub fn work_off(app: &App) -> Result<()> {
    let db = app.store.connect()?;
    // The look comes after the lock is let go, so an order that arrived meanwhile is seen.
    while any(&db)?
        && let Some(_turn) = app.store.home.try_lock("orders")?
        && let Some((id, order)) = oldest(&db)?
    {
        let carried_out = Proposal::by_id(&db, &order.proposal.to_string()).and_then(|proposal| {
            let caller = Caller::local(proposal.workspace, order.door);
            app.call(caller, |op| {
                let after = ledger::as_user(order.door, &order.user, || carry_out(op, id, &order, &proposal))?;
                Ok(format!("{} {}", after.id(), cards::outcome(language(op.cx)?, &after)))
            })
        });
        db.run("DELETE FROM orders WHERE id = ?", [id])?;
        cards::follow(&app.store)?;
        match carried_out {
            Ok(outcome) if order.typed => outbox::say(&app.store, &order.chat, &outcome)?,
            Ok(_) => {}
            Err(error) => outbox::say(&app.store, &order.chat, &format!("P-{}\n{error:#}", order.proposal))?,
        }
    }
    outbox::flush(&app.store).map(drop)
}

fn carry_out(
    Operation { cx, door, .. }: Operation,
    number: i64,
    order: &Order,
    proposal: &Proposal,
) -> Result<Proposal> {
    let (id, words) = (&proposal.id(), order.words.as_deref());
    let reason = || limits::optional("reason", words, LINE);
    match order.action {
        Action::Approve => decide::approve(cx, door, id),
        Action::Modify => {
            let next = modify::modify(cx, door, id, modification(words.unwrap_or_default()))?;
            cards::ask_for_approval(cx, door, &next).map(|()| next)
        }
        Action::Reject if proposal.status == Status::Rejected && words.is_some() => {
            let explained = modify::explain_rejection(cx, id, words.unwrap_or_default())?;
            let mut shown = Card::about(cx.db, order.proposal, Purpose::Approval)?.into_iter();
            shown.try_for_each(|card| cards::show_outcome(cx.store, cx.db, card, &explained)).map(|()| explained)
        }
        Action::Reject => decide::reject(cx, door, id, reason()?),
        Action::Rollback => decide::rollback(cx, door, id, reason()?),
        Action::Keep => decide::keep(cx, door, id),
        Action::Good => vote_once(cx, number, order, proposal, Vote::Good),
        Action::Neutral => vote_once(cx, number, order, proposal, Vote::Neutral),
        Action::Bad => vote_once(cx, number, order, proposal, Vote::Bad),
    }
}

/// Every other order is refused if it comes again after a crash. A vote would count twice, so the tally is noted first.
fn vote_once(cx: Cx, number: i64, order: &Order, proposal: &Proposal, vote: Vote) -> Result<Proposal> {
    const NOTED: &str = "orders.tally";
    let tally = proposal.history.trial.as_ref().map_or(0, |trial| *vote.count_in(&mut trial.votes.clone()));
    let noted: Option<(i64, u32)> = cx.db.setting(NOTED)?.map(|noted| serde_json::from_str(&noted)).transpose()?;
    if noted.is_some_and(|(of_order, before)| of_order == number && tally > before) {
        return Ok(proposal.clone());
    }
    cx.db.atomically(|| {
        cx.db.set_setting(NOTED, &serde_json::to_string(&(number, tally))?)?;
        cards::show_vote(cx, order.proposal, order.action)
    })?;
    decide::vote(cx, order.door, &proposal.id(), vote)
}

/// `note:` marks a note. `text:` is for new text that itself starts that way.
fn modification(words: &str) -> Modification {
    match pattern!(r"(?is)^\s*(?:(note|备注)|text|文本)\s*[:：][ \n]?(.*)").captures(words) {
        Some(marked) if marked.get(1).is_some() => Modification::Note(marked[2].to_owned()),
        Some(marked) => Modification::Text(marked[2].to_owned()),
        None => Modification::Text(words.to_owned()),
    }
}
