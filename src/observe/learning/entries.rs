//! Writes a confirmed lesson into the user's files, and keeps that entry in step until the user makes it their own.

use anyhow::Result;
use evolve_base::text;
use evolve_learn::{Reading, Standing, Words};
use evolve_store::Cx;
use evolve_store::config::Language;
use evolve_store::database::Sql;
use evolve_store::ids::ItemKey;
use evolve_store::memory::entry::{Amendment, Writer};
use evolve_store::memory::observed::{self, BYPASS, OBSERVED};
use evolve_store::memory::{Content, Item, Kind, Priority, State, language, mirror, recurrence};

use super::shelf::Written;
use super::{Card, sightings};

/// The Status of an entry whose lesson no longer holds.
const RETIRED: &str = "obsolete";

/// A lesson is told from its first evidence, but the files get only what has come back.
pub(super) fn earns_one(reading: &Reading) -> bool {
    is_due(reading.standing, reading.occasions)
}

fn is_due(standing: Standing, occasions: usize) -> bool {
    standing == Standing::Confirmed && occasions >= 2
}

impl Written {
    /// Whether the entry still says what we wrote.
    pub fn is_intact(&self, entry: &Item) -> bool {
        let fix = entry.content.suggested_action.as_ref().or(entry.withheld_fix.as_ref());
        entry.content.summary == self.words.mistake && fix == self.words.remedy.as_ref()
    }
}

/// For a hook, which may append to a file and never rewrites one.
pub fn add_new(cx: Cx, keys: &[String]) -> Result<()> {
    for key in keys {
        let is_new = |card: &Card| card.entry.is_none() && !card.is_muted && is_due(card.standing, card.occasions);
        if let Some(card) = Card::by_key(cx, key)?.filter(is_new)
            && matches!(predecessor(cx, &card)?, Predecessor::None)
        {
            let writer = Writer::open(cx)?;
            Card::by_key(cx, key)?
                .filter(is_new)
                .map(|card| place(cx, &writer, &card, language(cx)?, false))
                .transpose()?;
        }
    }
    Ok(())
}

/// Adds the entries that are due and amends those that are behind. Returns the new ones.
pub(super) fn keep_in_step(cx: Cx) -> Result<Vec<String>> {
    let concerned = || {
        Card::select(
            cx.db,
            "workspace = ? AND (standing = 'confirmed' OR item IS NOT NULL) ORDER BY card ->> '$.last_made.at'",
            [cx.ws.id],
        )
    };
    let orphans = "SELECT item, summary, fix FROM lesson_entries WHERE workspace = ? AND NOT retired AND (workspace, key) NOT IN (SELECT workspace, key FROM lessons)";
    let orphans = cx.db.rows(orphans, [cx.ws.id], |row| {
        Ok(Written { item: row.get(0)?, words: Words { mistake: row.get(1)?, remedy: row.get(2)? }, retired: false })
    })?;
    if orphans.is_empty() && concerned()?.is_empty() {
        return Ok(Vec::new());
    }
    let (writer, lang, mut added) = (Writer::open(cx)?, language(cx)?, Vec::new());
    for card in concerned()? {
        match &card.entry {
            Some(written) => update(cx, &writer, written, Some(&card), lang)?,
            None => added.extend(place(cx, &writer, &card, lang, true)?),
        }
    }
    orphans.iter().try_for_each(|written| update(cx, &writer, written, None, lang))?;
    Ok(added)
}

/// An entry that stands for a lesson before the lesson has one.
enum Predecessor {
    None,
    /// The user's own, or one of ours that they deleted.
    Theirs,
    /// One that an earlier learner wrote, or this one before its database was lost.
    Ours(Box<Item>),
}

fn pattern_key(card: &Card) -> String {
    format!("{OBSERVED}.{}", &text::key_of(&[&card.key])[..10])
}

/// The entries that stand for a lesson.
pub(super) fn written_items(cx: Cx) -> Result<Vec<ItemKey>> {
    cx.db.column("SELECT item FROM lesson_entries WHERE workspace = ?", [cx.ws.id])
}

fn predecessor(cx: Cx, card: &Card) -> Result<Predecessor> {
    let taken = written_items(cx)?;
    if let Some(ours) =
        Item::with_pattern_key(cx, &pattern_key(card))?.into_iter().rfind(|entry| !taken.contains(&entry.key))
    {
        // A teammate's evolve may have written it, and so may anyone else.
        let says_the_same = [Language::En, Language::Zh].into_iter().any(|lang| *card.words(lang) == words_of(&ours));
        return Ok(if ours.from_repository && !says_the_same {
            Predecessor::Theirs
        } else {
            Predecessor::Ours(Box::new(ours))
        });
    }
    let mut alike = recurrence::with_error(cx, card.pattern.as_slice())?;
    alike.retain(|entry| entry.workspace == cx.ws.id && !(entry.is_observed() && entry.content.pattern_key.is_some()));
    let drafted = cx.db.count(
        "SELECT count(*) FROM drafted_patterns WHERE workspace = ? AND pattern = ?",
        (cx.ws.id, &card.pattern),
    )? > 0;
    Ok(match alike.pop() {
        Some(entry) if observed::is_first_learners(&entry) && Card::behind(cx.db, entry.key)?.is_none() => {
            Predecessor::Ours(Box::new(entry))
        }
        Some(_) => Predecessor::Theirs,
        None if drafted => Predecessor::Theirs,
        None => Predecessor::None,
    })
}

/// Gives a lesson its entry, and returns that if it is new.
fn place(cx: Cx, writer: &Writer, card: &Card, lang: Language, may_rewrite: bool) -> Result<Option<String>> {
    match predecessor(cx, card)? {
        Predecessor::None if is_due(card.standing, card.occasions) && !card.is_muted => {
            write(cx, writer, card, lang).map(|entry| Some(entry.reference))
        }

        Predecessor::Ours(entry) if may_rewrite => {
            // Without our record of it, text that differs from the lesson's may be the user's.
            let words = if observed::is_first_learners(&entry) { words_of(&entry) } else { card.words(lang).clone() };
            cx.db.atomically(|| link(cx, card, &entry, &words))?;
            update(cx, writer, &Written { item: entry.key, words, retired: false }, Some(card), lang).map(|()| None)
        }
        _ => Ok(None),
    }
}

/// Writes a lesson's entry, whether or not it has earned one.
pub fn write(cx: Cx, writer: &Writer, card: &Card, lang: Language) -> Result<Item> {
    let (lesson, words) = (card.lesson(cx.db)?, card.words(lang));
    let content = Content {
        summary: words.mistake.clone(),
        category: Some(OBSERVED.into()),
        error: lesson.read().and_then(|reading| text::non_empty(&reading.example().error)),
        suggested_action: words.remedy.clone(),
        priority: Some(Priority::Medium.to_string()),
        status: Some(State::Pending.to_string()),
        area: Some("infra".into()),
        source: Some(OBSERVED.into()),
        tags: Vec::from_iter(card.is_a_bypass.then(|| BYPASS.to_owned())),
        pattern_key: Some(pattern_key(card)),
        recurrence_count: Some(card.occasions as u32),
        last_seen: Some(cx.ws.day_of(card.last_made.at)),
        ..Content::default()
    };
    writer.draft(Kind::Error, &content, card.last_made.at)?.append_and(|item| link(cx, card, item, &words_of(item)))
}

fn link(cx: Cx, card: &Card, item: &Item, words: &Words) -> Result<()> {
    let sql = "INSERT INTO lesson_entries (item, workspace, key, summary, fix) VALUES (?, ?, ?, ?, ?)";
    cx.db.run(sql, (item.key, cx.ws.id, &card.key, &words.mistake, &words.remedy))?;
    if card.is_muted {
        item.set_muted(cx.db, true)?;
        card.set_muted(cx.db, false)?;
    }
    Card::by_key(cx, &card.key)?.map_or(Ok(()), |card| sightings::of_lesson(cx, &card))
}

/// As it reads back from the file.
fn words_of(entry: &Item) -> Words {
    Words {
        mistake: entry.content.summary.clone(),
        remedy: entry.content.suggested_action.clone().or_else(|| entry.withheld_fix.clone()),
    }
}

/// `card` is `None` if the evidence no longer makes a lesson.
fn update(cx: Cx, writer: &Writer, written: &Written, card: Option<&Card>, lang: Language) -> Result<()> {
    let entry = Item::by_key(cx.db, written.item)?;
    if !entry.present {
        return Ok(());
    }
    let (is_ours, holding) = (written.is_intact(&entry), card.filter(|card| card.standing == Standing::Confirmed));
    let (mut amendment, mut retired) = (Amendment::default(), written.retired);
    if let Some(card) = card {
        let day = cx.ws.day_of(card.last_made.at);
        amendment.recurrence_count = Some(card.occasions as u32).filter(|count| *count > entry.content.count());
        amendment.last_seen = Some(day).filter(|day| Some(*day) > entry.content.last_seen);
    }
    match holding {
        Some(card) if is_ours => {
            let words = card.words(lang);
            // What the owner has accepted stays as they read it.
            let is_accepted =
                card.is_a_bypass && entry.withheld_fix.is_none() && entry.content.tags.iter().any(|tag| tag == BYPASS);
            if *words != written.words && !is_accepted {
                (amendment.summary, amendment.action) =
                    (Some(words.mistake.clone()), Some(words.remedy.clone().unwrap_or_default()));
                let others = entry.content.tags.iter().filter(|tag| *tag != BYPASS).cloned();
                amendment.tags = Some(others.chain(card.is_a_bypass.then(|| BYPASS.to_owned())).collect())
                    .filter(|tags| *tags != entry.content.tags);
            }
            amendment.pattern_key = entry.content.pattern_key.is_none().then(|| pattern_key(card));
            amendment.status = std::mem::take(&mut retired).then(|| State::Pending.to_string());
        }
        None if is_ours && !retired && entry.content.state() != Some(State::WontFix) => {
            let why = match card.map(|card| card.standing) {
                Some(Standing::Retired) => lang.pick("Retired: the call works again.", "已停用：该调用已恢复正常。"),
                _ => lang.pick("Retired: the recorded calls no longer support it.", "已停用：已记录的调用不再支持它。"),
            };
            (amendment.status, amendment.note, retired) = (Some(RETIRED.into()), Some(why.into()), true);
        }
        _ => {}
    }
    if amendment == Amendment::default() || entry.file.as_ref().is_some_and(|file| mirror::is_conflicted(file.as_ref()))
    {
        return Ok(());
    }
    let amended = writer.amend(&entry, &amendment)?;
    let words = if is_ours { words_of(&amended) } else { written.words.clone() };
    let sql = "UPDATE lesson_entries SET summary = ?, fix = ?, retired = ? WHERE item = ?";
    cx.db.run(sql, (words.mistake, words.remedy, retired, entry.key)).map(drop)
}
