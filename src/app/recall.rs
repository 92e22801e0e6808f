//! Chooses what to put before an agent, and words it as recorded facts within a budget.

use std::collections::BTreeSet;

use anyhow::Result;
use chrono::TimeDelta;

use crate::change::modify::SentBack;
use crate::change::rule::Setting;
use crate::change::rule_sets;
use crate::env::Cx;
use crate::memory::{Item, Kind, OBSERVED, recurrence};
use crate::observe::{Ending, MARK, Session, showings};
use crate::search::{self, Filter, Mode, Models, Query, keyword};
use crate::text::{self, pattern};
use crate::workspace::Workspace;
use crate::{fingerprint, terms};

/// Lines for the agent. Each is given once a session, until the context is compacted.
pub struct Recall<'a> {
    cx: Cx<'a>,
    /// `None` where nothing can be noted, as with a busy database.
    session: Option<&'a Session>,
    lines: Vec<String>,
    room: usize,
}

/// Text that cannot close our tags or start a line of its own.
pub fn inline(text: &str, max: usize) -> String {
    text::brief(text, max).replace("evolve-recall>", "evolve-recall›")
}

pub fn wrap(lines: &[String]) -> String {
    format!("{}\nRecorded by evolve from earlier work:\n{}\n{}", MARK.0, lines.join("\n"), MARK.1)
}

pub fn lesson_line(item: &Item) -> String {
    let fix = item.content.fix().map(|fix| format!(" Recorded fix: {}", inline(fix, 320))).unwrap_or_default();
    format!("[{}] {}{fix}", item.reference, inline(&item.content.summary, 200))
}

/// A lesson that was marked wrong, or has not helped, is not offered unasked.
fn is_sound(item: &Item) -> bool {
    !item.is_discredited() && !item.is_unhelpful() && item.withheld_fix.is_none()
}

impl<'a> Recall<'a> {
    pub fn new(cx: Cx<'a>, session: Option<&'a Session>) -> Self {
        Self {
            cx,
            session,
            lines: Vec::new(),
            room: cx.env.config().observe.recall_chars.saturating_sub(wrap(&[]).len()),
        }
    }

    pub fn finish(self) -> Option<String> {
        (!self.lines.is_empty()).then(|| wrap(&self.lines))
    }

    /// Adds a line whether or not it was given before.
    pub fn say(&mut self, line: &str) {
        if self.fits(line) {
            let line = text::clip(line, self.room - 3);
            self.room -= line.chars().count() + 3;
            self.lines.push(format!("- {line}"));
        }
    }

    /// The first line is cut to a small budget rather than dropped.
    fn fits(&self, line: &str) -> bool {
        line.chars().count() + 3 <= self.room || (self.lines.is_empty() && self.room >= 60)
    }

    pub fn say_once(&mut self, subject: &str, line: &str) {
        self.offer(subject, line, None, None);
    }

    fn offer(&mut self, subject: &str, line: &str, item: Option<i64>, awaiting: Option<i64>) {
        let db = self.cx.db;
        // If the showing cannot be written down, the lesson still matters more than the count.
        let is_news = |session| {
            showings::claim(db, session, subject, item, awaiting)
                .or_else(|_| showings::is_in_context(db, session, subject).map(|shown| !shown))
                .unwrap_or(true)
        };
        if self.fits(line) && self.session.is_none_or(is_news) {
            self.say(line);
        }
    }

    pub fn lesson(&mut self, item: &Item) {
        let key = item.origin.unwrap_or(item.key);
        self.offer(&format!("item {key}"), &lesson_line(item), Some(key), None);
    }

    /// The lesson for a failure with these fingerprints: the workspace's own, else another's. `call` is the failed call.
    pub fn for_failure(&mut self, patterns: &[String], call: Option<i64>, private: bool) -> Result<()> {
        let cx = self.cx;
        // Neither a group chat nor a token's workspace hears of the owner's other work.
        let looks_further = private && cx.ws.is_shared(cx.env, cx.db)?;
        let mut sources = Vec::new();
        for entry in recurrence::with_error(cx, patterns)?
            .into_iter()
            .filter(|entry| !entry.is_discredited() && entry.withheld_fix.is_none())
        {
            let ws = Workspace::by_id(cx.env, cx.db, entry.workspace)?;
            if ws.id == cx.ws.id {
                sources.push((entry, None));
            } else if looks_further && ws.is_shared(cx.env, cx.db)? && main_pattern(&entry).as_ref() == patterns.first()
            {
                sources.push((entry, Some(ws.name)));
            }
        }
        let best = sources.iter().max_by_key(|(entry, from)| {
            (entry.content.fix().is_some(), !entry.is_unhelpful(), from.is_none(), entry.worked + entry.helped)
        });
        if let Some((entry, from)) = best {
            let from = from.as_ref().map(|name| format!(" in the workspace {}", inline(name, 60))).unwrap_or_default();
            let said = match entry.content.fix() {
                Some(fix) if entry.content.source.as_deref() == Some(OBSERVED) => {
                    format!("What worked then: {}", inline(fix, 600))
                }
                Some(fix) => format!("{} Recorded fix: {}", inline(&entry.content.summary, 160), inline(fix, 600)),
                None => format!("{} No fix was recorded.", inline(&entry.content.summary, 300)),
            };
            let subject = format!("item {}", entry.key);
            if let Some((session, call)) = self.session.zip(call) {
                // Not worth failing over: it only keeps the count for a lesson that is in the context already.
                let _ = showings::await_next_attempt(cx.db, session, &subject, call);
            }
            self.offer(
                &subject,
                &format!("This error was recorded before{from} as {}. {said}", entry.reference),
                Some(entry.key),
                call,
            );
        }
        Ok(())
    }

    /// Lessons whose error is pasted in the prompt, or that share most of their words with it.
    pub fn for_prompt(&mut self, prompt: &str, private: bool) -> Result<()> {
        let prompt = text::clip(prompt, 4_000);
        let pasted: Vec<String> = fingerprint::of(&prompt).into_iter().map(|print| print.pattern).collect();
        self.for_failure(&pasted, None, private)?;
        // A busy database leaves the index as it is.
        let _ = keyword::catch_up(self.cx.db);
        let asked = terms::stems(&prompt);
        let found = keyword::search_as_indexed(self.cx.db, &prompt, &lessons_filter(self.cx, private), 8)?;
        for (item, _) in found.iter().filter(|(item, _)| is_sound(item) && clearly_fits(&asked, item)).take(2) {
            self.lesson(item);
        }
        Ok(())
    }

    pub fn for_prompt_by_meaning(&mut self, models: &Models, prompt: &str) -> Result<()> {
        if terms::telling(prompt).len() < 3 {
            return Ok(());
        }
        let (cx, clear) = (self.cx, models.relevance(self.cx.env).clear);
        let found = search::search(
            cx,
            models,
            &Query { text: prompt, filter: &lessons_filter(cx, true), mode: Mode::Semantic, limit: 2 },
        )?;
        for hit in
            found.hits.iter().filter(|hit| is_sound(&hit.item) && hit.cosine.is_some_and(|cosine| cosine >= clear))
        {
            self.lesson(&hit.item);
        }
        Ok(())
    }

    /// With `private` false, as in a group chat, nothing comes from notes, memories or other sessions.
    pub fn for_start(&mut self, setting: Setting, private: bool) -> Result<()> {
        let cx = self.cx;
        for (id, rule) in
            rule_sets::active(cx)?.iter().filter(|(_, rule)| rule.is_standing() && rule.applies_in(setting))
        {
            self.say_once(id, &format!("The owner approved this hint ({id}): {}", inline(&rule.message, 400)));
        }
        for work in if private { open_work(cx, self.session)? } else { Vec::new() }.iter().take(3) {
            self.say_once(&text::key_of(&[work]), work);
        }
        let promoted = Item::select(
            cx.db,
            "workspace IN (?, 0) AND kind = 'memory' AND present AND content ->> 'importance' >= 1 ORDER BY key DESC LIMIT 2",
            [cx.ws.id],
        )?;
        for item in
            weightiest_lessons(cx, 3)?.iter().chain(promoted.iter().filter(|memory| private && is_sound(memory)))
        {
            self.lesson(item);
        }
        Ok(())
    }
}

fn main_pattern(entry: &Item) -> Option<String> {
    fingerprint::of(entry.content.error.as_deref()?).into_iter().next().map(|print| print.pattern)
}

fn lessons_filter(cx: Cx, private: bool) -> Filter {
    Filter {
        kinds: [Kind::Learning, Kind::Error].into_iter().chain(private.then_some(Kind::Memory)).collect(),
        ..Filter::visible(cx)
    }
}

/// Three shared words that make up much of both, or half of the shorter text. Bigrams overlap, so they count half.
fn clearly_fits(asked: &BTreeSet<String>, item: &Item) -> bool {
    let weigh = |terms: &mut dyn Iterator<Item = &String>| {
        terms.map(|term| if term.is_ascii() { 1.0 } else { 0.6 }).sum::<f64>()
    };
    let said =
        terms::stems(&format!("{} {}", item.content.summary, item.content.pattern_key.as_deref().unwrap_or_default()));
    let (shared, asked, said) =
        (weigh(&mut asked.intersection(&said)), weigh(&mut asked.iter()), weigh(&mut said.iter()));
    (shared >= 2.4 && (shared >= 0.5 * asked.min(said) || shared >= 0.3 * asked.max(said)))
        || (shared >= 2.0 && shared >= 0.6 * asked)
}

/// Lessons with a fix that recurred, helped or are urgent; the best first.
pub fn weightiest_lessons(cx: Cx, most: usize) -> Result<Vec<Item>> {
    let weight = "min(coalesce(content ->> 'recurrence_count', 1), 6) - 1 + 2 * min(helped + worked, 3) - recurred
        + CASE content ->> 'priority' WHEN 'critical' THEN 3 WHEN 'high' THEN 1.5 ELSE 0 END";
    let condition = format!(
        "workspace = ? AND kind IN ('learning', 'error') AND present AND coalesce(state, '') NOT IN ('promoted', 'wont_fix') AND {weight} > 0 ORDER BY {weight} DESC, day DESC LIMIT 40"
    );
    let mut troubles = BTreeSet::new();
    let lessons = Item::select(cx.db, &condition, [cx.ws.id])?
        .into_iter()
        .filter(|item| is_sound(item) && (item.kind == Kind::Learning || item.content.fix().is_some()));
    Ok(lessons.filter(|item| troubles.insert(item.chain.unwrap_or(item.key))).take(most).collect())
}

/// What the last day of work left undone: unfinished sessions, to-do notes, and entries in progress.
pub fn open_work(cx: Cx, current: Option<&Session>) -> Result<Vec<String>> {
    // Three days reach back over a weekend.
    let since = cx.today() - TimeDelta::days(3);
    let mut work = Vec::new();
    let condition = "workspace = ? AND host IS NOT NULL AND asked IS NOT NULL AND last_active >= ? ORDER BY last_active DESC LIMIT 3";
    for session in Session::select(cx.db, condition, (cx.ws.id, cx.ws.start_of(since)))? {
        if session.ending != Ending::Completed
            && session.is_over(cx.now())
            && current.is_none_or(|current| current.key != session.key)
        {
            let request = session.last_request(cx.db)?.unwrap_or_default();
            work.push(format!(
                "A session on {} ended unfinished. Its last request was: “{}”",
                cx.ws.day_of(session.last_active),
                inline(&request, 160)
            ));
        }
    }
    let to_do = pattern!(
        r"^(\[ \]|(?i-u:todo|to do|next steps?|unfinished|open (work|items?)|follow[- ]up|tomorrow|still to do)(?-u:\b)|待办|未完成|明天|下一步)"
    );
    for note in Item::select(
        cx.db,
        "workspace = ? AND kind = 'note' AND day >= ? AND present ORDER BY day DESC, line",
        (cx.ws.id, since),
    )? {
        let said = &note.content.summary;
        if !said.starts_with("[x]")
            && std::iter::once(said).chain(&note.content.category).any(|text| to_do.is_match(text))
        {
            work.push(format!(
                "Noted as open on {}: {}",
                note.content.logged.unwrap_or(since),
                inline(said.trim_start_matches("[ ]"), 200)
            ));
        }
    }
    let in_progress = Item::select(
        cx.db,
        "workspace = ? AND state = 'in_progress' AND kind != 'memory' AND present ORDER BY day DESC LIMIT 2",
        [cx.ws.id],
    )?;
    work.extend(
        in_progress
            .iter()
            .map(|entry| format!("In progress: [{}] {}", entry.reference, inline(&entry.content.summary, 160))),
    );
    Ok(work)
}

pub fn sent_back_line(SentBack { proposal, note, next, .. }: &SentBack) -> String {
    format!("[{proposal}] {} ({next}; evolution_status has the old draft)", inline(note, 400))
}
