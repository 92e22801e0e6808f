//! Which cards the owner gets, what they say, and how they are kept true.

use anyhow::Result;
use evolve_store::config::Language;
use evolve_store::database::Sql;
use evolve_store::ids::ProposalNumber;
use evolve_store::ledger::Door;
use evolve_store::memory::language;
use evolve_store::{Cx, Store};

use crate::change::{Proposal, Status, Summary, decide, evidence, modify, notice, pick, trial};
use crate::chat::card::{Action, Card, Face, Purpose};
use crate::chat::{channel, outbox};

/// The evening's cards, within the day's cap: the workspaces' best proposals, then questions about their trials.
pub fn offer(workspaces: &[Cx]) -> Result<()> {
    let has_room = |cx: Cx| {
        anyhow::Ok(Card::asked_since(cx.db, cx.ws.start_of(cx.today()))? < cx.store.config().evolution.cards_per_day)
    };
    let mut ranked = Vec::new();
    for &cx in workspaces {
        let draws = pick::draw(cx, &mut rand::rng())?;
        for proposal in Proposal::with_status(cx, Status::Pending)? {
            // The mean, not the draw. One that must wait for another's trial has neither, and comes last.
            let odds = draws.iter().find(|draw| draw.id == proposal.id());
            ranked.push((odds.map_or(0.0, |odds| odds.alpha / (odds.alpha + odds.beta)), cx, proposal));
        }
    }
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    for (_, cx, proposal) in ranked {
        if has_room(cx)? {
            ask_for_approval(cx, Door::Scheduler, &proposal)?;
        }
    }
    for &cx in workspaces {
        for proposal in Proposal::with_status(cx, Status::Trial)? {
            if has_room(cx)? {
                ask_for_vote(cx, &proposal)?;
            }
        }
    }
    Ok(())
}

/// The owner asked for these, so they wait for neither the evening nor the cap.
pub fn offer_redrafts(cx: Cx) -> Result<()> {
    modify::redrafts(cx)?.iter().try_for_each(|redraft| ask_for_approval(cx, Door::Scheduler, redraft))
}

/// Posts the card of a pending proposal, unless it has one.
pub fn ask_for_approval(cx: Cx, door: Door, proposal: &Proposal) -> Result<()> {
    let (id, is_sent) =
        (proposal.id(), || anyhow::Ok(!Card::about(cx.db, proposal.number, Purpose::Approval)?.is_empty()));
    if cx.ws.chats.is_empty() || proposal.status != Status::Pending || is_sent()? {
        return Ok(());
    }
    // This runs the evaluator, and settles a proposal that is stale or does harm.
    let trouble = decide::prepare(cx, door, &id).err();
    let lang = language(cx)?;
    cx.db.atomically(|| {
        let proposal = Proposal::by_id(cx.db, &id)?;
        if proposal.status != Status::Pending || is_sent()? {
            return Ok(());
        }
        let mut facts = Summary::of(cx, &proposal)?.facts(lang, &evidence::in_words(cx, lang, &proposal.draft.case)?);
        facts.extend(trouble.map(|error| (lang.pick("Not checked", "未能检查"), format!("{error:#}"))));
        let lines = facts.iter().map(|(label, value)| format!("{label}: {value}"));
        let face = Face {
            language: lang,
            title: title(cx, &proposal),
            facts: lines.collect(),
            diff: Some(proposal.draft.diff.clone()),
            actions: vec![Action::Approve, Action::Modify, Action::Reject],
            footer: format!("evolve approve {id}"),
        };
        outbox::post_card(cx, Purpose::Approval, &notice::subject(&proposal), face)
    })
}

/// A trial asks again only when the last question is answered and the change has been used since.
fn ask_for_vote(cx: Cx, proposal: &Proposal) -> Result<()> {
    let Some(standing) = trial::standing(cx, proposal)? else { return Ok(()) };
    let (key, uses) = (format!("cards.uses.{}", proposal.number), standing.comparison.uses_after.to_string());
    let is_asking = Card::about(cx.db, proposal.number, Purpose::Vote)?.iter().any(|card| card.followed);
    if is_asking || standing.paused || standing.awaits_owner || cx.db.setting(&key)?.as_ref() == Some(&uses) {
        return Ok(());
    }
    let lang = language(cx)?;
    let face = Face {
        language: lang,
        title: title(cx, proposal),
        facts: vec![
            lang.pick("It is on trial. How has it been?", "正在试用。效果如何？").to_owned(),
            standing.describe(lang),
        ],
        diff: None,
        actions: vec![Action::Good, Action::Neutral, Action::Bad],
        footer: format!("evolve feedback {} good|neutral|bad", proposal.id()),
    };
    cx.db.atomically(|| {
        cx.db.set_setting(&key, &uses)?;
        outbox::post_card(cx, Purpose::Vote, &notice::subject(proposal), face)
    })
}

fn title(cx: Cx, proposal: &Proposal) -> String {
    format!("{} · {} · {}", proposal.id(), cx.ws.name, proposal.draft.case.title)
}

/// Edits each card whose proposal has moved on, through whichever door.
pub fn follow(store: &Store) -> Result<()> {
    let db = store.connect()?;
    let outdated = || {
        let mut outdated = Vec::new();
        for card in Card::followed(&db)? {
            let proposal = Proposal::by_number(&db, card.subject.proposal)?;
            outdated.extend(
                proposal.filter(|proposal| notice::subject(proposal) != card.subject).map(|proposal| (card, proposal)),
            );
        }
        anyhow::Ok(outdated)
    };
    // The first look takes no write lock, and most find nothing.
    if outdated()?.is_empty() {
        return Ok(());
    }
    db.atomically(|| outdated()?.into_iter().try_for_each(|(card, proposal)| show_outcome(store, &db, card, &proposal)))
}

pub fn show_outcome(store: &Store, db: &rusqlite::Connection, mut card: Card, proposal: &Proposal) -> Result<()> {
    let mut footer = outcome(card.face.language, proposal);
    let takes_replies = channel::of(card.chat.channel).takes_replies() && !card.face.actions.is_empty();
    if takes_replies && proposal.status == Status::Rejected && proposal.history.reason.is_none() {
        footer += card.face.language.pick(". Reply to this card to give a reason.", "。回复此卡片可补充理由。");
    }
    card.face.close(&footer);
    (card.subject, card.followed) = (notice::subject(proposal), proposal.status.is_open());
    outbox::edit_card(db, store.clock.now(), &card)
}

/// One question takes one vote, in whichever chat.
pub fn show_vote(cx: Cx, proposal: ProposalNumber, vote: Action) -> Result<()> {
    for mut card in Card::about(cx.db, proposal, Purpose::Vote)?.into_iter().filter(|card| card.followed) {
        card.face.close(&format!("{}{}", card.face.language.pick("Your vote: ", "你的投票："), card.face.label(vote)));
        card.followed = false;
        outbox::edit_card(cx.db, cx.now(), &card)?;
    }
    Ok(())
}

pub fn outcome(lang: Language, proposal: &Proposal) -> String {
    let status = proposal.status.in_words(lang);
    proposal.history.reason.as_ref().map_or(status.to_owned(), |reason| format!("{status}: {reason}"))
}
