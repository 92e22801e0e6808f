//! A card: a message about one proposal, with buttons, which is later edited to show what happened.

use anyhow::Result;
use evolve_base::choice::choice;
use evolve_base::clock::Time;
use evolve_base::text;
use evolve_store::Cx;
use evolve_store::config::{Chat, Config, Language};
use evolve_store::database::{self, Json, Sql};
use evolve_store::ids::ProposalNumber;
use rusqlite::{Connection, Params};
use serde::{Deserialize, Serialize};

use super::shown;

/// OpenClaw hands a press to the plugin that has this name.
const NAMESPACE: &str = "evolve";
/// UTF-16 units of facts and diff. With a title and a footer, that fits one message on every channel.
const ROOM: usize = 2_400;
const TITLE: usize = 200;
const FOOTER: usize = 500;

choice! {
    Action {
        Approve = "approve", Modify = "modify", Reject = "reject",
        Good = "good", Neutral = "neutral", Bad = "bad", Keep = "keep", Rollback = "rollback",
    }
}

choice!(Purpose { Approval = "approval", Vote = "vote", Verdict = "verdict" });

/// What the card shows, as plain text.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Face {
    pub language: Language,
    pub title: String,
    pub facts: Vec<String>,
    pub diff: Option<String>,
    pub actions: Vec<Action>,
    /// The commands that do the same as the buttons, and later the outcome.
    pub footer: String,
}

/// The proposal as the card shows it. A press counts only while all of this still holds.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Subject {
    pub proposal: ProposalNumber,
    pub status: String,
    pub diff_sha256: String,
}

#[derive(Debug, Clone)]
pub struct Card {
    pub id: i64,
    key: String,
    pub purpose: Purpose,
    pub subject: Subject,
    pub chat: Chat,
    pub message_id: Option<String>,
    pub face: Face,
    /// It is edited when the proposal's status changes.
    pub followed: bool,
}

impl Face {
    /// The face cut to one message, and in full what had to be cut.
    pub(super) fn fitted(mut self) -> (Self, Option<String>) {
        // One line a fact, so that an agent's text cannot pass for another fact.
        let facts: Vec<String> = self.facts.iter().map(|fact| text::one_line(&shown(fact))).collect();
        let (all_facts, diff) = (facts.join("\n"), self.diff.as_deref().map(shown));
        let facts_fit = units(&all_facts) <= ROOM;
        let most = if facts_fit { ROOM } else { ROOM / facts.len() };
        self.title = clip(&text::one_line(&shown(&self.title)), TITLE);
        self.facts = facts.iter().map(|fact| clip(fact, most)).collect();
        self.diff = diff.clone().filter(|diff| units(&all_facts) + units(diff) <= ROOM);
        let attachment = diff.filter(|_| self.diff.is_none());
        if attachment.is_some() {
            self.facts.push(self.language.pick("The whole diff is above.", "完整的改动见上方。").to_owned());
        }
        (self, attachment.map(|diff| if facts_fit { diff } else { format!("{all_facts}\n\n{diff}") }))
    }

    pub(super) fn mask_keys(&mut self, config: &Config) {
        for text in [&mut self.title, &mut self.footer].into_iter().chain(&mut self.facts).chain(&mut self.diff) {
            *text = config.mask_keys(text);
        }
    }

    /// Puts the outcome in the place of the buttons.
    pub fn close(&mut self, outcome: &str) {
        self.actions.clear();
        self.footer = clip(&shown(outcome), FOOTER);
    }

    pub fn label(&self, action: Action) -> &'static str {
        let (english, chinese) = match action {
            Action::Approve => ("Approve", "批准"),
            Action::Modify => ("Modify", "修改"),
            Action::Reject => ("Reject", "拒绝"),
            Action::Good => ("Good", "好"),
            Action::Neutral => ("Neutral", "一般"),
            Action::Bad => ("Bad", "差"),
            Action::Keep => ("Keep", "保留"),
            Action::Rollback => ("Roll back", "回滚"),
        };
        self.language.pick(english, chinese)
    }
}

fn units(text: &str) -> usize {
    text.encode_utf16().count()
}

fn clip(text: &str, most_units: usize) -> String {
    let used = text.chars().scan(0, |used, c| {
        *used += c.len_utf16();
        Some(*used)
    });
    text::clip(text, used.take_while(|used| *used <= most_units).count())
}

impl Card {
    /// What a button sends back; at most 64 bytes.
    pub fn data_for(&self, action: Action) -> String {
        format!("{NAMESPACE}:{action}:{}", self.key)
    }

    /// The card and the action that [`Self::data_for`] stands for. `None` for anything else.
    pub fn by_data(db: &Connection, data: &str) -> Result<Option<(Self, Action)>> {
        let [NAMESPACE, action, key] = data.split(':').collect::<Vec<_>>()[..] else { return Ok(None) };
        Ok(Self::select(db, "key = ?", [key])?.pop().zip(Action::parse(action)))
    }

    /// Those that were sent or will be. A restore empties the outbox, and so can leave others behind.
    pub fn about(db: &Connection, proposal: ProposalNumber, purpose: Purpose) -> Result<Vec<Self>> {
        let sql = "proposal = ? AND purpose = ?
                   AND (message_id IS NOT NULL OR id IN (SELECT card FROM outbox WHERE status = 'queued'))";
        Self::select(db, sql, (proposal, purpose))
    }

    pub fn followed(db: &Connection) -> Result<Vec<Self>> {
        Self::select(db, "followed", [])
    }

    /// How many things the owner has been asked. The same card in two chats is one.
    pub fn asked_since(db: &Connection, since: Time) -> Result<u32> {
        db.count(
            "SELECT count(DISTINCT proposal || purpose) FROM cards WHERE purpose != 'verdict' AND created >= ?",
            [since],
        )
    }

    pub(super) fn select(db: &Connection, condition: &str, params: impl Params) -> Result<Vec<Self>> {
        db.rows(&format!("SELECT * FROM cards WHERE {condition} ORDER BY id"), params, |row| {
            Ok(Self {
                id: row.get("id")?,
                key: row.get("key")?,
                purpose: row.get("purpose")?,
                subject: Subject {
                    proposal: row.get("proposal")?,
                    status: row.get("status")?,
                    diff_sha256: row.get("diff_sha256")?,
                },
                chat: Chat { channel: row.get("channel")?, id: row.get("chat")? },
                message_id: row.get("message_id")?,
                face: database::json(row, "face")?,
                followed: row.get("followed")?,
            })
        })
    }

    pub(super) fn insert(cx: Cx, chat: &Chat, purpose: Purpose, subject: &Subject, face: &Face) -> Result<i64> {
        let mut face = face.clone();
        let service = super::channel::of(chat.channel);
        // Buttons that nobody may press are left off.
        if !service.takes_presses(&cx.store.config()) {
            face.actions.clear();
        }
        let followed = service.edits_cards() && (purpose == Purpose::Approval || !face.actions.is_empty());
        let Subject { proposal, status, diff_sha256 } = subject;
        cx.db.run(
            "INSERT INTO cards (key, purpose, proposal, status, diff_sha256, channel, chat, face, followed, created)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (
                text::random_hex(32),
                purpose,
                proposal,
                status,
                diff_sha256,
                chat.channel,
                &chat.id,
                Json(face),
                followed,
                cx.now(),
            ),
        )?;
        Ok(cx.db.last_insert_rowid())
    }

    pub(super) fn save(&self, db: &Connection) -> Result<()> {
        let sql = "UPDATE cards SET status = ?, face = ?, followed = ? WHERE id = ?";
        db.run(sql, (&self.subject.status, Json(&self.face), self.followed, self.id)).map(drop)
    }

    /// Nobody may approve by button what they could not read.
    pub(super) fn lose_attachment(mut self, db: &Connection) -> Result<()> {
        let (face, number) = (&mut self.face, self.subject.proposal);
        // The last fact is the one that points to the attachment.
        if let Some(pointer) = face.facts.last_mut() {
            *pointer = face.language.pick(
                format!("The diff could not be sent. Read it with: evolve show P-{number}"),
                format!("改动未能发送，请运行：evolve show P-{number}"),
            );
        }
        face.actions.retain(|action| *action != Action::Approve);
        self.save(db)
    }

    pub(super) fn record_message(&self, db: &Connection, message_id: &str) -> Result<()> {
        db.run("UPDATE cards SET message_id = ? WHERE id = ?", (message_id, self.id)).map(drop)
    }

    pub(super) fn delete(&self, db: &Connection) -> Result<()> {
        db.run("DELETE FROM cards WHERE id = ?", [self.id]).map(drop)
    }
}
