//! The checks that a press or a reply passes before it becomes an order, whichever way it came.

use anyhow::Result;
use evolve_base::text;
use evolve_store::Store;
use evolve_store::config::{Channel, Config, Language};
use evolve_store::database::Sql;
use evolve_store::ledger::Door;
use rusqlite::Connection;

use crate::app::cards;
use crate::app::orders::{self, Order};
use crate::change::{Proposal, Status, modify, notice};
use crate::chat::card::{Action, Card, Purpose};
use crate::chat::outbox;

/// Who acted, and on which message.
pub struct Source {
    pub door: Door,
    pub user: String,
    pub message_id: String,
}

/// What to tell the person who pressed.
pub struct Answer {
    pub taken: bool,
    pub text: String,
}

pub fn is_allowed(config: &Config, door: Door, user: &str) -> bool {
    match door {
        Door::Feishu => config.feishu.allowed_users.iter().any(|allowed| allowed == user),
        _ => user.parse().is_ok_and(|user| config.telegram.allowed_users.contains(&user)),
    }
}

/// `words` is what was typed into the card, where a card has a text field.
pub fn press(store: &Store, source: &Source, data: &str, words: Option<&str>) -> Result<Answer> {
    let config = store.config();
    let refused = |text: &str| Ok(Answer { taken: false, text: text::clip(&config.mask_keys(text), 190) });
    let lang = config.language.unwrap_or(Language::En);
    if !is_allowed(&config, source.door, &source.user) {
        let why = lang.pick("is not in allowed_users", "不在 allowed_users 中");
        return refused(&format!("{} {why}", source.user));
    }
    let channel = if source.door == Door::Feishu { Channel::Feishu } else { Channel::Telegram };
    // The id is missing for the moment between a delivery and the record of it.
    let was_pressed = |card: &Card| {
        card.chat.channel == channel && card.message_id.as_ref().is_none_or(|id| *id == source.message_id)
    };
    let db = store.connect()?;
    db.atomically(|| {
        let Some((card, action)) = Card::by_data(&db, data)?.filter(|(card, _)| was_pressed(card)) else {
            return refused(lang.pick("This button is not known.", "无法识别这个按钮。"));
        };
        let (lang, proposal) = (card.face.language, proposal_of(&db, &card)?);
        if !is_offered(&card, &proposal, action) {
            let lead = lang.pick("This card is out of date.", "这张卡片已过期。");
            return refused(&format!("{lead} {} {}", proposal.id(), cards::outcome(lang, &proposal)));
        }
        if orders::any_for(&db, proposal.number)? {
            return refused(lang.pick("Your last answer is still being carried out.", "上一个操作仍在进行。"));
        }
        let words = words.and_then(text::non_empty);
        if action == Action::Modify && words.is_none() {
            if channel == Channel::Feishu {
                return refused(lang.pick(
                    "First type the new text, or “note: …” for the agent.",
                    "请先输入新文本，或给智能体的“备注：…”。",
                ));
            }
            let asking = lang.pick(
                "Reply with text to replace this, or with “note: …” to have the agent draft it again.",
                "回复新文本以替换下文，或回复“备注：…”让智能体重新起草。",
            );
            outbox::ask(
                &db,
                store.clock.now(),
                &card,
                &format!("{}: {asking}", proposal.id()),
                &modify::editable_text(&proposal),
            )?;
        } else {
            order(source, &card, action, words).store(&db)?;
        }
        Ok(Answer { taken: true, text: format!("{} {}…", card.face.label(action), proposal.id()) })
    })
}

/// Takes a Telegram reply as the words that a card waits for. Returns whether it was meant for a card.
pub fn reply(store: &Store, source: &Source, chat: &str, words: &str) -> Result<bool> {
    if !is_allowed(&store.config(), source.door, &source.user) {
        return Ok(false);
    }
    let db = store.connect()?;
    let card = outbox::card_behind(store, &db, chat, &source.message_id)?;
    let Some(card) = card.filter(|card| card.purpose == Purpose::Approval) else { return Ok(false) };
    let proposal = proposal_of(&db, &card)?;
    // A chance remark on a card must not become its text, so Modify has to be pressed first.
    let action = match proposal.status {
        Status::Rejected if proposal.history.reason.is_none() => Action::Reject,
        _ if outbox::has_asked(&db, &card)? => Action::Modify,
        _ => return Ok(false),
    };
    order(source, &card, action, Some(words.to_owned())).store(&db).map(|()| true)
}

fn is_offered(card: &Card, proposal: &Proposal, action: Action) -> bool {
    card.face.actions.contains(&action) && card.subject == notice::subject(proposal)
}

fn proposal_of(db: &Connection, card: &Card) -> Result<Proposal> {
    Proposal::by_id(db, &card.subject.proposal.to_string())
}

fn order(source: &Source, card: &Card, action: Action, words: Option<String>) -> Order {
    Order {
        proposal: card.subject.proposal,
        action,
        words,
        door: source.door,
        user: source.user.clone(),
        chat: card.chat.clone(),
        typed: false,
    }
}
