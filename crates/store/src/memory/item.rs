//! An item is anything that can be found again: an entry, a daily note or a long-term memory.

use anyhow::{Result, bail};
use evolve_base::text;
use evolve_learn::{fingerprint, guard, redact};
use rusqlite::{Connection, Params, Row};
use schemars::JsonSchema;
use serde::Serialize;

use super::observed::{self, BYPASS, OBSERVED};
use super::{Content, Kind, State, vetting};
use crate::Cx;
use crate::database::{Json, Sql};
use crate::ids::{ItemKey, WorkspaceId};

/// The workspace number of memories that every workspace sees.
pub const GLOBAL: WorkspaceId = WorkspaceId(0);

/// The Source of an entry that a teammate has shared.
pub const FROM_THE_HUB: &str = "hub";

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Item {
    #[serde(skip)]
    pub key: ItemKey,
    #[serde(skip)]
    pub workspace: WorkspaceId,
    /// As written; an entry may have none, or share it with another.
    pub id: Option<String>,
    /// Works wherever an id does, and never changes.
    #[serde(rename = "ref")]
    pub reference: String,
    #[serde(skip)]
    pub handle: String,
    pub kind: Kind,
    #[serde(flatten)]
    pub content: Content,
    pub file: Option<String>,
    pub line: Option<u32>,
    /// How often it was marked as having helped, and as wrong.
    pub helped: u32,
    pub wrong: u32,
    /// How often a hook showed it, and whether the next attempt then worked or failed the same way.
    pub shown: u32,
    pub worked: u32,
    pub recurred: u32,
    /// Its text came with the workspace's folder, from neither evolve nor the owner.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[schemars(default)]
    pub from_repository: bool,
    /// The owner does not want it told. It can still be searched for.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[schemars(default)]
    pub muted: bool,
    /// An observed fix that gets around a safeguard. It is kept out of `content` until the owner accepts it.
    #[serde(skip)]
    pub withheld_fix: Option<String>,
    #[serde(skip)]
    pub chain: Option<ItemKey>,
    #[serde(skip)]
    pub origin: Option<ItemKey>,
    #[serde(skip)]
    pub vector_key: String,
    #[serde(skip)]
    pub present: bool,
    /// What speaks for telling it unasked, counted in occasions beyond its first.
    #[serde(skip)]
    pub weight: f64,
}

/// What it takes to store a new item.
pub struct NewItem<'a> {
    pub workspace: WorkspaceId,
    pub kind: Kind,
    pub id: Option<&'a str>,
    /// False if other entries carry the same id.
    pub id_is_unique: bool,
    pub content: &'a Content,
    /// From [`patterns_of`].
    pub patterns: &'a [String],
    pub source_hash: &'a str,
    /// Its file and line, unless it lives only in the database.
    pub place: Option<(&'a str, u32)>,
    /// It is in the home, where no repository can put it.
    pub is_in_the_home: bool,
}

/// The fingerprints of its error, the main one first.
pub(super) fn patterns_of(content: &Content) -> Vec<String> {
    content.error.iter().flat_map(|error| fingerprint::of(error)).map(|print| print.pattern).collect()
}

impl NewItem<'_> {
    fn vector_key(&self) -> String {
        text::key_of(&[&self.workspace.to_string(), self.kind.as_str(), &self.content.text_to_embed(self.kind)])
    }

    /// What follows from its content and its place.
    fn store_rest(&self, db: &Connection, key: ItemKey) -> Result<()> {
        if self.is_in_the_home {
            db.run("UPDATE items SET vouched = source_hash WHERE key = ?", [key])?;
        }
        if let Some(verdicts) = self.content.verdicts {
            db.run("UPDATE items SET helped = ?, wrong = ? WHERE key = ?", (verdicts.helped, verdicts.wrong, key))?;
        }
        for (at, pattern) in self.patterns.iter().enumerate() {
            db.run("INSERT INTO item_patterns VALUES (?, ?, ?)", (pattern, key, at == 0))?;
        }
        Ok(())
    }
}

impl Item {
    /// What [`Self::read`] takes. Finding a column by its name would cost more than reading it.
    pub(crate) const COLUMNS: &str = "items.key, workspace, items.id, ref, handle, kind, content, accepted, file, line,
        helped, wrong, shown, worked, recurred, chain, origin, vector_key, present, weight,
        file NOTNULL AND vouched IS NOT source_hash AND NOT (SELECT trusted FROM workspaces WHERE workspaces.id = items.workspace), muted";

    /// The items that match an SQL condition on the `items` table.
    pub(crate) fn select(db: &Connection, condition: &str, params: impl Params) -> Result<Vec<Self>> {
        db.rows(&format!("SELECT {} FROM items WHERE {condition}", Self::COLUMNS), params, Self::read)
    }

    pub fn by_key(db: &Connection, key: ItemKey) -> Result<Self> {
        Self::select(db, "key = ?", [key])?.pop().ok_or_else(|| anyhow::anyhow!("item {key} is gone"))
    }

    /// The workspace's entries in file order.
    pub fn entries(cx: Cx) -> Result<Vec<Self>> {
        Self::select(
            cx.db,
            "workspace = ? AND present AND kind IN ('learning', 'error', 'feature') ORDER BY file, line",
            [cx.ws.id],
        )
    }

    /// Everything in the workspace, or global, that has this id or ref.
    pub fn named(cx: Cx, name: &str) -> Result<Vec<Self>> {
        let condition = "key IN (SELECT key FROM items WHERE workspace IN (?1, 0) AND id = ?2
                           UNION SELECT key FROM items WHERE workspace IN (?1, 0) AND handle = ?2)
                         AND (present OR kind = 'memory') ORDER BY file, line";
        Self::select(cx.db, condition, (cx.ws.id, name.trim().trim_matches(['[', ']'])))
    }

    /// The one item that `name` means. `argument` is what the caller called it.
    pub fn only(cx: Cx, argument: &str, name: &str) -> Result<Self> {
        let mut found = Self::named(cx, name)?;
        if found.len() > 1 {
            let refs: Vec<String> = found
                .iter()
                .map(|item| format!("{} ({})", item.handle, text::brief(&item.content.summary, 60)))
                .collect();
            bail!(
                "`{argument}`: {} entries have the id {name}; use one of these refs: {}",
                found.len(),
                refs.join(", ")
            );
        }
        match found.pop() {
            Some(item) => Ok(item),
            None => bail!(
                "`{argument}`: nothing has the id or ref {:?}; use one from a search result",
                text::brief(&redact::mask(name), 60)
            ),
        }
    }

    /// The id if it has one, for people to read.
    pub fn label(&self) -> &str {
        self.id.as_deref().unwrap_or(&self.reference)
    }

    /// Only errors and corrections are mistakes; any other entry may recur as a mere topic.
    pub fn is_mistake(&self) -> bool {
        let category = self.content.category.as_deref().unwrap_or_default().to_lowercase();
        self.kind == Kind::Error
            || (self.kind == Kind::Learning
                && ["correction", "纠正", "更正"].iter().any(|word| category.starts_with(word)))
    }

    /// Each piece of it that someone wrote.
    pub fn texts(&self) -> impl Iterator<Item = &str> {
        let Content { summary, details, error, command, suggested_action, resolution, other, quote, .. } =
            &self.content;
        let rest = [details, error, command, suggested_action, resolution, other, quote, &self.withheld_fix];
        std::iter::once(summary).chain(rest.into_iter().flatten()).map(String::as_str)
    }

    pub fn text_to_embed(&self) -> String {
        self.content.text_to_embed(self.kind)
    }

    /// A memory that stands on the owner's own word.
    pub fn is_an_instruction(&self) -> bool {
        self.kind == Kind::Memory && self.present && self.content.quote.is_some()
    }

    /// An agent gave it as the owner's word, which was not borne out.
    pub fn is_hearsay(&self) -> bool {
        self.kind == Kind::Memory && self.content.source.as_deref() == Some(super::instruction::HEARSAY)
    }

    pub fn is_discredited(&self) -> bool {
        self.wrong > self.helped
    }

    /// The error keeps coming back after the lesson is shown.
    pub fn is_unhelpful(&self) -> bool {
        self.recurred >= 3 && self.recurred > 2 * (self.worked + self.helped)
    }

    pub fn is_distrusted(&self) -> bool {
        self.is_discredited() || self.is_unhelpful() || self.is_retired() || self.is_superseded()
    }

    pub fn is_observed(&self) -> bool {
        self.content.source.as_deref() == Some(OBSERVED)
    }

    pub fn is_from_the_hub(&self) -> bool {
        self.content.source.as_deref() == Some(FROM_THE_HUB) && !self.from_repository
    }

    fn words_setting(&self) -> (String, String) {
        (
            format!("reworded.{}", self.key),
            text::key_of(&[&self.content.summary, self.content.fix().unwrap_or_default()]),
        )
    }

    /// The owner has just typed what it says.
    pub fn note_the_owners_words(&self, db: &Connection) -> Result<()> {
        let (name, words) = self.words_setting();
        db.set_setting(&name, &words)
    }

    pub fn is_in_the_owners_words(&self, db: &Connection) -> Result<bool> {
        let (name, words) = self.words_setting();
        Ok(db.setting(&name)? == Some(words))
    }

    /// We wrote it, and the evidence no longer stands behind it.
    pub fn is_retired(&self) -> bool {
        self.is_observed() && (self.content.state() == Some(State::WontFix) || observed::is_unsupported(self))
    }

    /// The repository's text, which fails the content or the bypass check. No agent is given it.
    pub fn is_suspect(&self) -> bool {
        self.from_repository && {
            let told = format!("{}\n{}", self.content.summary, self.content.fix().unwrap_or_default());
            let Content { priority, status, area, logged_at, source, .. } = &self.content;
            let fields = [priority, status, area, logged_at, source].into_iter().flatten().cloned();
            let rest: Vec<String> = fields.chain([self.content.labels(), self.content.body()]).collect();
            !vetting::passes(&told) || vetting::attack_in(&rest.join("\n")).is_some()
        }
    }

    /// Some of its text, with a label if that is the repository's.
    pub fn attributed(&self, text: String) -> String {
        if self.from_repository { format!("{} {text}", vetting::LABEL) } else { text }
    }

    /// Takes its text, as it stands now, to be evolve's or the owner's.
    pub fn vouch(&self, db: &Connection) -> Result<()> {
        db.run("UPDATE items SET vouched = source_hash WHERE key = ?", [self.key]).map(drop)
    }

    pub fn is_vouched_for(&self, db: &Connection) -> Result<bool> {
        Ok(db.value("SELECT vouched = source_hash FROM items WHERE key = ?", [self.key])? == Some(true))
    }

    /// Its own status says that something else has taken its place.
    pub fn is_superseded(&self) -> bool {
        self.content
            .status
            .as_deref()
            .is_some_and(|status| text::has_any(status, &["superseded", "obsolete", "已废弃"]))
    }

    pub fn set_muted(&self, db: &Connection, muted: bool) -> Result<()> {
        db.run("UPDATE items SET muted = ? WHERE key = ?", (muted, self.key)).map(drop)
    }

    pub fn accept_fix(&self, db: &Connection) -> Result<()> {
        db.run("UPDATE items SET accepted = ? WHERE key = ?", (&self.withheld_fix, self.key)).map(drop)
    }

    pub fn record_verdict(&self, db: &Connection, helped: bool) -> Result<()> {
        let sql = "UPDATE items SET helped = helped + ?2, wrong = wrong + NOT ?2 WHERE key = ?1 OR origin = ?1";
        db.run(sql, (self.key, helped)).map(drop)
    }

    pub(super) fn insert(db: &Connection, new: &NewItem) -> Result<ItemKey> {
        let taken = |name: &str| {
            db.count("SELECT count(*) FROM items WHERE workspace = ? AND ref = ?", (new.workspace, name)).map(|n| n > 0)
        };
        let handle = format!("ref-{}", text::random_hex(10));
        let reference = match new.id {
            Some(id) if new.id_is_unique && !taken(id)? => id,
            _ => &handle,
        };
        let (content, (file, line)) = (new.content, new.place.unzip());
        db.run(
            "INSERT INTO items (workspace, ref, handle, id, kind, day, state, pattern_key, content, source_hash, vector_key, file, line)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (new.workspace, reference, &handle, new.id, new.kind, content.day(), content.state(), &content.pattern_key,
             Json(content), new.source_hash, new.vector_key(), file, line),
        )?;
        let key = ItemKey(db.last_insert_rowid());
        new.store_rest(db, key).map(|()| key)
    }

    /// Stores new content under an existing key, and queues it for the indexes.
    pub(super) fn replace(db: &Connection, key: ItemKey, new: &NewItem) -> Result<()> {
        let (content, (file, line)) = (new.content, new.place.unzip());
        db.run(
            "UPDATE items SET id = ?2, kind = ?3, day = ?4, state = ?5, pattern_key = ?6, content = ?7, source_hash = ?8,
                 embedded = embedded AND present AND vector_key = ?9, vector_key = ?9, file = ?10, line = ?11,
                 wrong = iif(content -> 'verdicts' IS NULL, wrong, 0), present = 1, indexed = 0 WHERE key = ?1",
            (key, new.id, new.kind, content.day(), content.state(), &content.pattern_key, Json(content), new.source_hash,
             new.vector_key(), file, line),
        )?;
        db.run("DELETE FROM item_patterns WHERE item = ?", [key])?;
        new.store_rest(db, key)
    }

    /// Takes the item out of lists and searches. Its history stays.
    pub(super) fn withdraw(db: &Connection, key: ItemKey) -> Result<()> {
        db.run("UPDATE items SET present = 0, indexed = 0 WHERE key = ? AND present", [key]).map(drop)
    }

    pub(crate) fn read(row: &Row) -> rusqlite::Result<Self> {
        let Json::<Content>(mut content) = row.get(6)?;
        let accepted: Option<String> = row.get(7)?;
        let observed = content.source.as_deref() == Some(OBSERVED);
        let is_tagged = content.tags.iter().any(|tag| tag == BYPASS);
        let withheld_fix = content
            .suggested_action
            .take_if(|fix| observed && accepted.as_ref() != Some(fix) && (is_tagged || guard::bypasses(fix)));
        Ok(Self {
            key: row.get(0)?,
            workspace: row.get(1)?,
            id: row.get(2)?,
            reference: row.get(3)?,
            handle: row.get(4)?,
            kind: row.get(5)?,
            content,
            withheld_fix,
            file: row.get(8)?,
            line: row.get(9)?,
            helped: row.get(10)?,
            wrong: row.get(11)?,
            shown: row.get(12)?,
            worked: row.get(13)?,
            recurred: row.get(14)?,
            chain: row.get(15)?,
            origin: row.get(16)?,
            vector_key: row.get(17)?,
            present: row.get(18)?,
            weight: row.get(19)?,
            from_repository: row.get(20)?,
            muted: row.get(21)?,
        })
    }
}
