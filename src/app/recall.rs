//! Chooses what to put before an agent at each moment, within a budget.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;
use chrono::TimeDelta;
use evolve_base::{search_terms, text};
use evolve_learn::{Cause, Fault, Mark, fingerprint, shell};
use evolve_store::database::Sql;
use evolve_store::ids::CallKey;
use evolve_store::memory::{Item, Kind, language, mirror, recurrence, vetting};
use evolve_store::workspace::Workspace;
use evolve_store::{Cx, Filter, keyword};

pub use crate::observe::learning::advice::inline;

use super::open_work::open_work;
use crate::change::modify::SentBack;
use crate::change::rule::Setting;
use crate::change::{follow, instructions, rule_sets};
use crate::observe::learning::advice::{self, Advice, Audience, may_be_told};
use crate::observe::learning::{Card, Reaction};
use crate::observe::showings::{Context, Showing};
use crate::observe::{Host, MARK, Session, holdout};
use crate::search::{self, Mode, Models, Query};

/// Lessons that cues may bring at once, and within a day of one context.
const CUED: (usize, u32) = (2, 6);

/// Lines for the agent. Each is given once in a context, and again only at its error.
pub struct Recall<'a> {
    pub(super) cx: Cx<'a>,
    /// `None` where nothing can be noted, as with a busy database.
    context: Option<Context<'a>>,
    host: Option<Host>,
    /// False in a group chat, where nothing comes from notes, memories, other sessions or other workspaces.
    private: bool,
    lines: Vec<Told>,
    room: usize,
    /// `None` until a lesson's turn comes.
    is_held_out: Option<bool>,
    /// Instructions that come last, as far as they fit.
    pub(super) if_there_is_room: Vec<Advice>,
    pub(super) has_told_instructions: bool,
}

pub struct Told {
    pub line: String,
    pub ground: Ground,
}

/// What a line comes from.
#[derive(Clone)]
pub enum Ground {
    Advice(Box<Advice>),
    Proposal(String),
    OpenWork,
    /// What has just happened.
    Moment,
}

const OURS: &str = "Recorded by evolve from earlier work:";
const THEIRS: &str = "Found in this repository's files, and not the owner's word:";

/// The text that the agent gets.
pub fn wrap(told: &[Told]) -> Option<String> {
    let (theirs, ours): (Vec<&Told>, Vec<&Told>) = told.iter().partition(|told| is_the_repositorys(&told.line));
    let section = |(heading, lines): (&str, Vec<&Told>)| {
        format!("{heading}\n{}", lines.iter().map(|told| format!("- {}\n", told.line)).collect::<String>())
    };
    let text: String =
        [(OURS, ours), (THEIRS, theirs)].into_iter().filter(|(_, lines)| !lines.is_empty()).map(section).collect();
    (!text.is_empty()).then(|| format!("{}\n{text}{}", MARK.0, MARK.1))
}

fn is_the_repositorys(line: &str) -> bool {
    line.starts_with(vetting::LABEL)
}

fn budget(cx: Cx) -> usize {
    let second_heading = if cx.ws.is_trusted || cx.ws.files != cx.ws.root { 0 } else { THEIRS.len() + 1 };
    cx.store.config().observe.recall_chars.saturating_sub(MARK.0.len() + OURS.len() + MARK.1.len() + 3 + second_heading)
}

impl<'a> Recall<'a> {
    pub fn new(cx: Cx<'a>, context: Option<Context<'a>>, host: Option<Host>, private: bool) -> Self {
        Self {
            cx,
            context,
            host,
            private,
            lines: Vec::new(),
            room: budget(cx),
            is_held_out: None,
            if_there_is_room: Vec::new(),
            has_told_instructions: false,
        }
    }

    /// It gets its lessons whatever `observe.holdout` is.
    pub fn never_held_out(self) -> Self {
        Self { is_held_out: Some(false), ..self }
    }

    pub fn finish(self) -> Option<String> {
        wrap(&self.into_lines())
    }

    pub fn into_lines(mut self) -> Vec<Told> {
        let mut room = self.room;
        for advice in std::mem::take(&mut self.if_there_is_room) {
            let Some(left) = room.checked_sub(advice.line.chars().count() + 3) else { break };
            room = left;
            self.advise(&advice, false);
        }
        self.lines
    }

    pub(super) fn room(&self) -> usize {
        self.room
    }

    pub(super) fn is_private(&self) -> bool {
        self.private
    }

    pub(super) fn has_a_context(&self) -> bool {
        self.context.is_some()
    }

    /// Notes that the agent has it from elsewhere.
    pub(super) fn take_as_known(&self, subject: &str) {
        let step = Showing { subject, line: "", at: self.cx.now(), item: None, cued: false };
        // A busy database only means that it may be told after all.
        self.context.iter().for_each(|context| _ = context.claim(self.cx.db, step));
    }

    fn audience(&self) -> Result<Audience> {
        Ok(Audience { host: self.host, private: self.private, lang: language(self.cx)? })
    }

    /// Adds a line whether or not it was given before.
    pub fn say(&mut self, line: &str) {
        self.say_from(Ground::Moment, line);
    }

    pub fn say_from(&mut self, ground: Ground, line: &str) {
        if self.fits(line) {
            let line = text::clip(line, self.room - 3);
            self.room -= line.chars().count() + 3;
            self.lines.push(Told { line, ground });
        }
    }

    /// The first line is cut to a small budget rather than dropped.
    fn fits(&self, line: &str) -> bool {
        line.chars().count() + 3 <= self.room || (self.room == budget(self.cx) && self.room >= 60)
    }

    pub fn say_once(&mut self, ground: Ground, subject: &str, line: &str) {
        self.offer(|| ground, Showing { subject, line, at: self.cx.now(), item: None, cued: false });
    }

    /// Returns whether it was said.
    fn offer(&mut self, ground: impl FnOnce() -> Ground, showing: Showing) -> bool {
        let db = self.cx.db;
        // If the showing cannot be written down, the lesson still matters more than the count.
        let is_news = |context: Context| {
            context.claim(db, showing).or_else(|_| context.has(db, showing.subject).map(|shown| !shown)).unwrap_or(true)
        };
        let is_said = self.fits(showing.line) && self.context.is_none_or(is_news);
        if is_said {
            self.say_from(ground(), showing.line);
        }
        is_said
    }

    fn showing<'s>(&self, advice: &'s Advice, cued: bool) -> Showing<'s> {
        Showing { subject: &advice.subject, line: &advice.line, at: self.cx.now(), item: advice.item, cued }
    }

    pub(super) fn advise(&mut self, advice: &Advice, cued: bool) -> bool {
        self.offer(|| Ground::Advice(Box::new(advice.clone())), self.showing(advice, cued))
    }

    /// For a lesson whose error has not come. A context that is held out only has it noted, and gives it the same room.
    fn advise_ahead(&mut self, advice: &Advice, cued: bool) -> bool {
        let cx = self.cx;
        let Some(context) = self.context.filter(|_| advice.memory.is_none()) else { return self.advise(advice, cued) };
        if !*self.is_held_out.get_or_insert_with(|| holdout::is_held_out(cx, context).unwrap_or(false)) {
            return self.advise(advice, cued);
        }
        let withheld =
            Showing { subject: &holdout::withheld(&advice.subject), line: "", at: cx.now(), item: None, cued };
        let has_its_turn = self.fits(&advice.line) && context.claim(cx.db, withheld).unwrap_or(false);
        if has_its_turn {
            self.room = self.room.saturating_sub(advice.line.chars().count() + 3);
        }
        has_its_turn
    }

    /// What the learner has to say about a call: the answer to its error, a loop, a question, and what it cues.
    pub fn for_call(&mut self, reaction: &Reaction) -> Result<()> {
        if let Some(fault) = &reaction.fault {
            self.for_failure(fault, reaction)?;
        }
        if reaction.streak >= 3 || reaction.riddle.is_some() {
            let lang = language(self.cx)?.pick(evolve_learn::Language::English, evolve_learn::Language::Chinese);
            evolve_learn::loop_warning(reaction.streak, lang).iter().for_each(|warning| self.say(warning));
            if let Some(reading) = reaction.riddle.as_ref().and_then(|lesson| lesson.read())
                && self.logged_for(reading.example().pattern.as_slice(), None)?.is_none()
            {
                self.say(&inline(&reading.question(lang), 600));
            }
        }
        self.for_cues(&reaction.cues)
    }

    fn for_failure(&mut self, fault: &Fault, reaction: &Reaction) -> Result<()> {
        let (cx, audience) = (self.cx, self.audience()?);
        let card = reaction.answer.as_ref().map(|key| Card::by_key(cx, key)).transpose()?.flatten();
        let learned = card.map(|card| Advice::of_card(cx, &card, audience.lang)).transpose()?.flatten();
        let missing = fault.blamed.as_deref().filter(|_| fault.cause == Cause::NoPath);
        let best = match (learned, self.logged_for(&fault.patterns, missing)?) {
            (Some(learned), Some((_, beats_it))) if !beats_it || missing.is_some() => Some(learned),
            (_, Some((logged, _))) => Some(logged),
            (None, None) => {
                reaction.sign.as_ref().map(|sign| advice::from_elsewhere(cx, sign, audience)).transpose()?.flatten()
            }
            (learned, None) => learned,
        };
        let best = best.map_or_else(
            || advice::from_the_team(cx, &fault.patterns, reaction.sign.as_deref(), audience),
            |own| Ok(Some(own)),
        )?;
        best.iter().for_each(|advice| self.answer(advice, Some(reaction.call).filter(|call| call.0 > 0)));
        Ok(())
    }

    fn answer(&mut self, advice: &Advice, failed_call: Option<CallKey>) {
        let showing = self.showing(advice, false);
        let is_news = |context: Context| context.claim_at_error(self.cx.db, showing, failed_call).unwrap_or(true);
        if self.fits(&advice.line) && self.context.is_none_or(is_news) {
            self.say_from(Ground::Advice(Box::new(advice.clone())), &advice.line);
        }
    }

    /// The entry that someone logged for an error: the workspace's own, else another's. With it, whether it beats a lesson.
    ///
    /// Every missing file has the same fingerprint, so an observed entry has to name the one that is `missing`.
    fn logged_for(&self, patterns: &[String], missing: Option<&str>) -> Result<Option<(Advice, bool)>> {
        let cx = self.cx;
        let names_it = |entry: &Item| {
            missing.is_none_or(|path| {
                [&entry.content.summary, &entry.content.body()].iter().any(|said| said.contains(shell::base_name(path)))
            })
        };
        let mut sources = Vec::new();
        for entry in recurrence::with_error(cx, patterns)?
            .into_iter()
            .filter(|entry| may_be_told(entry) && (!entry.is_observed() || names_it(entry)))
        {
            // The learner answers for its own entries, and those are about their project.
            if entry.is_observed() && (entry.workspace != cx.ws.id || Card::behind(cx.db, entry.key)?.is_some()) {
                continue;
            }
            if entry.workspace == cx.ws.id {
                sources.push((entry, None));
                continue;
            }
            // Neither a group chat nor a token's workspace hears of the owner's other work.
            let ws = Workspace::by_id(cx.store, cx.db, entry.workspace)?;
            let is_shared = self.private && cx.ws.is_shared(cx.store, cx.db)? && ws.is_shared(cx.store, cx.db)?;
            if is_shared && !entry.from_repository && main_pattern(&entry).as_ref() == patterns.first() {
                // Its file may have changed or gone since anything last ran there.
                let entry =
                    mirror::refresh_entries(Cx { ws: &ws, ..cx }).and_then(|_| Item::by_key(cx.db, entry.key)).ok();
                let holds = |entry: &Item| entry.present && !entry.from_repository && may_be_told(entry);
                sources.extend(entry.filter(holds).map(|entry| (entry, Some(ws.name))));
            }
        }
        let merit = |entry: &Item, from: &Option<String>| {
            (entry.content.fix().is_some(), !entry.is_unhelpful(), from.is_none(), !entry.from_repository)
        };
        // Of equals this takes the last, which is the newest.
        let best = sources.iter().max_by_key(|(entry, from)| merit(entry, from));
        let Some((entry, from)) = best else { return Ok(None) };
        let newer = recurrence::replacement(cx.db, entry)?;
        let entry = newer.as_ref().unwrap_or(entry);
        let (lang, id) = (language(cx)?, &entry.reference);
        let lead = match from.as_ref().map(|name| inline(name, 60)) {
            Some(name) => lang.pick(
                format!("This error was recorded before in the workspace {name} as {id}."),
                format!("工作区 {name} 记录过这个错误（{id}）。"),
            ),
            None => lang.pick(format!("This error was recorded before as {id}."), format!("这个错误记录过（{id}）。")),
        };
        let (summary, fix) = (&entry.content.summary, entry.content.fix());
        let line = match fix {
            Some(fix) => format!(
                "{lead} {} {}{}",
                inline(summary, 160),
                lang.pick("Recorded fix: ", "已记录的做法："),
                inline(fix, 600)
            ),
            None => format!("{lead} {} {}", inline(summary, 300), lang.pick("No fix was recorded.", "没有记录做法。")),
        };
        Ok(Some((
            Advice { line: entry.attributed(line), ..Advice::as_written(cx, entry, lang) },
            merit(entry, from) == (true, true, true, true),
        )))
    }

    /// The entry for an error that is only known by its fingerprints, as in a prompt.
    pub fn for_error(&mut self, patterns: &[String], failed_call: Option<CallKey>) -> Result<()> {
        let lesson = match self.logged_for(patterns, None)? {
            Some((logged, _)) => Some(logged),
            None => match advice::for_pattern(self.cx, patterns.first(), self.audience()?)? {
                None => advice::from_the_team(self.cx, patterns, None, self.audience()?)?,
                learned => learned,
            },
        };
        let is_news = |advice: &Advice| {
            !self.context.is_some_and(|context| context.has(self.cx.db, &advice.subject).unwrap_or(false))
        };
        lesson.filter(is_news).iter().for_each(|advice| self.answer(advice, failed_call));
        Ok(())
    }

    fn for_cues(&mut self, cues: &[String]) -> Result<()> {
        let cx = self.cx;
        let Some(context) = self.context.filter(|_| !cues.is_empty()) else { return Ok(()) };
        if !advice::any_cued(cx, cues)? {
            return Ok(());
        }
        let left = CUED.1.saturating_sub(context.cued_since(cx.db, cx.now() - TimeDelta::days(1))?);
        let cued = if left == 0 { Vec::new() } else { advice::for_cues(cx, cues, self.audience()?)? };
        // The agent knows what it has just found out by itself.
        let now = Mark { at: cx.now(), call: 0, session: context.session.0 };
        let is_news = |advice: &&Advice| {
            advice.last_made.is_none_or(|made| {
                !made.shares_occasion(&now) || !context.has_made(cx.db, CallKey(made.call)).unwrap_or(true)
            })
        };
        cued.iter()
            .filter(is_news)
            .filter(|advice| self.advise_ahead(advice, true))
            .take(CUED.0.min(left as usize))
            .count();
        Ok(())
    }

    /// Lessons whose error is pasted in the prompt, that it cues, or that share most of their words with it.
    pub fn for_prompt(&mut self, prompt: &str) -> Result<()> {
        let prompt = text::clip(prompt, 4_000);
        let pasted: Vec<String> = fingerprint::of(&prompt).into_iter().map(|print| print.pattern).collect();
        if !pasted.is_empty() {
            self.for_error(&pasted, None)?;
        }
        // A busy database leaves the index as it is.
        let _ = keyword::catch_up_lessons(self.cx.db, self.cx.ws.id);
        let asked = search_terms::stems(&prompt);
        let found = keyword::search_as_indexed(self.cx.db, &prompt, &lessons_filter(self.cx, self.private)?, 4)?;
        // The learner's entries share their wording, and have cues of their own.
        let is_learned = |item: &Item| {
            item.is_observed() || (item.is_from_the_hub() && item.content.category.as_deref() == Some("learned"))
        };
        let fits = |item: &&Item| !is_learned(item) && !item.is_an_instruction() && clearly_fits(&asked, item);
        self.items(found.iter().map(|(item, _)| item).filter(fits))?;
        self.for_cues(&evolve_learn::terms::cued_by_prompt(&prompt))
    }

    fn items<'i>(&mut self, items: impl Iterator<Item = &'i Item>) -> Result<()> {
        // What an agent has remembered by itself is only found by a search.
        let is_backed = |item: &Item| item.kind != Kind::Memory || item.origin.is_some() || item.is_an_instruction();
        for item in items.filter(|item| is_backed(item) && may_be_told(item) && !item.is_unhelpful()).take(2) {
            Advice::up_to_date(self.cx, item, language(self.cx)?)?
                .iter()
                .for_each(|advice| _ = self.advise_ahead(advice, false));
        }
        Ok(())
    }

    pub fn for_prompt_by_meaning(&mut self, models: &Models, prompt: &str) -> Result<()> {
        if search_terms::telling(prompt).len() < 3 {
            return Ok(());
        }
        let (cx, clear) = (self.cx, models.relevance(self.cx.store).clear);
        let found = search::search(
            cx,
            models,
            &Query { text: prompt, filter: &lessons_filter(cx, true)?, mode: Mode::Semantic, limit: 2 },
        )?;
        self.items(
            found.hits.iter().filter(|hit| hit.cosine.is_some_and(|cosine| cosine >= clear)).map(|hit| &hit.item),
        )
    }

    /// What holds in every context: standing hints, and the approved instructions that its host has not `loaded`.
    pub fn standing(&mut self, setting: Setting, loaded: impl Fn(&Path, &str) -> bool) -> Result<()> {
        for (id, rule) in
            rule_sets::active(self.cx)?.iter().filter(|(_, rule)| rule.is_standing() && rule.applies_in(setting))
        {
            self.say_once(
                Ground::Proposal(id.clone()),
                id,
                &format!("The owner approved this hint ({id}): {}", inline(&rule.message, 400)),
            );
        }
        for (id, path, text) in instructions::in_force(self.cx)? {
            if !loaded(&path, &text) {
                self.say_once(
                    Ground::Proposal(id.clone()),
                    &id,
                    &format!("The owner approved this instruction ({id}): {}", inline(&text, 400)),
                );
            }
        }
        Ok(())
    }

    pub fn open_work(&mut self, session: Option<&Session>) -> Result<()> {
        for work in if self.private { open_work(self.cx, session)? } else { Vec::new() }.iter().take(3) {
            self.say_once(Ground::OpenWork, &text::key_of(&[work]), work);
        }
        Ok(())
    }

    /// The lessons most likely to be needed. A context that has had a briefing gets only what has entered it since.
    pub fn brief(&mut self) -> Result<()> {
        self.tell_lessons(true)
    }

    /// The next lessons after those that the context has, in at most so many characters.
    pub fn brief_further(&mut self, most: usize) -> Result<()> {
        let spare = self.room.saturating_sub(most);
        self.room -= spare;
        self.tell_lessons(false).map(|()| self.room += spare)
    }

    fn tell_lessons(&mut self, told_ones_take_room: bool) -> Result<()> {
        let cx = self.cx;
        let mut is_told = false;
        let mut tell = || {
            let mut lessons = if is_told { Vec::new() } else { advice::for_briefing(cx, self.audience()?)? };
            if !lessons.is_empty() {
                let seen_to = follow::seen_to(cx, self.host.is_none_or(|host| host.can().rewrite_a_call))?;
                lessons.retain(|advice| !seen_to.contains_key(&advice.stamp));
            }
            is_told = true;
            for advice in lessons {
                if self.fits(&advice.line) && !self.advise_ahead(&advice, false) && told_ones_take_room {
                    self.room = self.room.saturating_sub(advice.line.chars().count() + 3);
                }
            }
            Ok(())
        };
        // One transaction for all the lines, or none where the database is busy.
        cx.db.atomically(&mut tell).or_else(|_| tell())
    }
}

fn main_pattern(entry: &Item) -> Option<String> {
    fingerprint::of(entry.content.error.as_deref()?).into_iter().next().map(|print| print.pattern)
}

fn lessons_filter(cx: Cx, private: bool) -> Result<Filter> {
    let kinds = vec![Kind::Learning, Kind::Error];
    Ok(match private {
        true => Filter { kinds: [kinds, vec![Kind::Memory]].concat(), ..Filter::visible(cx)? },
        false => Filter { workspaces: vec![cx.ws.id], kinds, ..Filter::default() },
    })
}

/// Three shared words that make up much of both, or half of the shorter text. Bigrams overlap, so they count half.
fn clearly_fits(asked: &BTreeSet<String>, item: &Item) -> bool {
    let weigh = |terms: &mut dyn Iterator<Item = &String>| {
        terms.map(|term| if term.is_ascii() { 1.0 } else { 0.6 }).sum::<f64>()
    };
    let said = search_terms::stems(&format!(
        "{} {}",
        item.content.summary,
        item.content.pattern_key.as_deref().unwrap_or_default()
    ));
    let (shared, asked, said) =
        (weigh(&mut asked.intersection(&said)), weigh(&mut asked.iter()), weigh(&mut said.iter()));
    (shared >= 2.4 && (shared >= 0.5 * asked.min(said) || shared >= 0.3 * asked.max(said)))
        || (shared >= 2.0 && shared >= 0.6 * asked)
}

pub fn sent_back_line(SentBack { proposal, note, next, .. }: &SentBack) -> String {
    format!("[{proposal}] {} ({next}; evolution_status has the old draft)", inline(note, 400))
}
