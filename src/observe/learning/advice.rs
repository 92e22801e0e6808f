//! What can be told: lessons, logged entries and memories, each as one line, and weighed by the same evidence.

use std::collections::HashSet;

use anyhow::Result;
use evolve_base::text;
use evolve_learn::{Mark, Standing, need, terms};
use evolve_store::Cx;
use evolve_store::config::Language;
use evolve_store::database::{Json, Sql};
use evolve_store::ids::{ItemKey, WorkspaceId};
use evolve_store::memory::{GLOBAL, Item, Kind, State, long_term, queries, recurrence};
use evolve_store::workspace::Workspace;

use super::{Card, team};
use crate::observe::Host;

/// How many of each source are weighed for a briefing.
const CANDIDATES: u32 = 24;
/// What someone took the trouble to write down fades only this far.
const OLDEST_ENTRY_DAYS: i64 = 90;
/// The evidence that the owner's approval of a memory counts for.
const APPROVED: f64 = 4.0;

#[derive(Debug, Clone)]
pub struct Advice {
    /// The same for the same thing, however it comes to be told.
    pub subject: String,
    /// The entry or memory whose counts follow it.
    pub item: Option<ItemKey>,
    pub line: String,
    /// How likely it is to be needed.
    pub need: f64,
    /// Changes with what it teaches.
    pub stamp: String,
    /// The words are the learner's, and nobody's edit.
    pub is_learned: bool,
    /// It is worth telling before its error comes.
    pub is_timely: bool,
    /// When its mistake was last made, if we saw that.
    pub last_made: Option<Mark>,
    /// The row of the lesson behind it.
    pub lesson: Option<i64>,
    /// Set for a memory, which the owner has approved or said.
    pub memory: Option<ItemKey>,
}

pub fn subject_of_item(key: ItemKey) -> String {
    format!("item {key}")
}

/// Whom advice is for.
#[derive(Debug, Clone, Copy)]
pub struct Audience {
    pub host: Option<Host>,
    /// False in a group chat, which hears of no memory and no other workspace.
    pub private: bool,
    pub lang: Language,
}

/// Text that cannot close our tags or start a line of its own.
pub fn inline(text: &str, max: usize) -> String {
    text::brief(text, max).replace("evolve-recall>", "evolve-recall›")
}

pub fn entry_line(item: &Item, lang: Language) -> String {
    if let Some(quote) = &item.content.quote {
        let (id, text, quote) = (&item.reference, inline(&item.content.summary, 400), inline(quote, 200));
        return match item.content.quote.as_ref() == Some(&item.content.summary) {
            true => lang.pick(format!("[{id}] The owner said: “{text}”"), format!("[{id}] 主人说过：“{text}”")),
            false => lang
                .pick(format!("[{id}] {text} The owner said: “{quote}”"), format!("[{id}] {text} 主人原话：“{quote}”")),
        };
    }
    let lead = if item.is_observed() || item.is_from_the_hub() {
        " "
    } else {
        lang.pick(" Recorded fix: ", " 已记录的做法：")
    };
    let fix = item.content.fix().map(|fix| format!("{lead}{}", inline(fix, 320))).unwrap_or_default();
    let whose = if item.is_from_the_hub() { lang.pick("From the team: ", "来自团队：") } else { "" };
    item.attributed(format!("[{}] {whose}{}{fix}", item.reference, inline(&item.content.summary, 200)))
}

/// It is not muted, marked wrong, retired, superseded, withheld, suspect or hearsay.
pub fn may_be_told(item: &Item) -> bool {
    !item.muted
        && !item.is_discredited()
        && !item.is_retired()
        && !item.is_superseded()
        && item.withheld_fix.is_none()
        && !item.is_suspect()
        && !item.is_hearsay()
}

impl Advice {
    /// Its line without the id that leads it.
    pub fn text(&self) -> &str {
        self.line.strip_prefix('[').and_then(|rest| rest.split_once("] ")).map_or(&self.line, |(_, text)| text)
    }

    /// An entry or a memory that a search found. One that stands for a lesson says what that lesson says now.
    pub fn of_item(cx: Cx, item: &Item, lang: Language) -> Result<Option<Self>> {
        if item.is_from_the_hub() {
            return Ok(team::of_item(cx, item.key, lang)?.filter(|advice| advice.is_timely));
        }
        let origin = item.origin.map(|origin| Item::by_key(cx.db, origin)).transpose()?;
        let stands_for = |origin: &&Item| {
            item.workspace == origin.workspace && (origin.is_observed() || !long_term::is_approved(item))
        };
        let source = origin.as_ref().filter(stands_for).unwrap_or(item);
        if source.is_observed()
            && !item.muted
            && let Some(card) = Card::behind(cx.db, source.key)?
        {
            return Self::of_card(cx, &card, lang);
        }
        let is_sound = !item.muted
            && source.present
            && may_be_told(source)
            && origin.as_ref().is_none_or(|origin| !origin.is_retired());
        Ok(is_sound.then(|| Self::as_written(cx, source, lang)))
    }

    /// Like [`Self::of_item`], but a fix that was replaced gives way to the newer one.
    pub fn up_to_date(cx: Cx, item: &Item, lang: Language) -> Result<Option<Self>> {
        let origin =
            item.origin.filter(|_| item.workspace == cx.ws.id).map(|origin| Item::by_key(cx.db, origin)).transpose()?;
        Self::of_item(
            cx,
            recurrence::replacement(cx.db, origin.as_ref().unwrap_or(item))?.as_ref().unwrap_or(item),
            lang,
        )
    }

    pub fn as_written(cx: Cx, item: &Item, lang: Language) -> Self {
        let key = item.origin.unwrap_or(item.key);
        let day = item.content.last_seen.max(item.content.day());
        let days = day.map_or(OLDEST_ENTRY_DAYS, |day| (cx.today() - day).num_days().min(OLDEST_ENTRY_DAYS));
        // A repository grades its own entries.
        let weight = 1.0 + if item.from_repository { item.weight.min(1.0) } else { item.weight };
        Self {
            subject: subject_of_item(key),
            item: Some(key),
            // An id means another entry in each workspace.
            line: match [cx.ws.id, GLOBAL].contains(&item.workspace) {
                true => entry_line(item, lang),
                false => entry_line(
                    &Item { reference: lang.pick("another clone", "另一个克隆").into(), ..item.clone() },
                    lang,
                ),
            },
            need: if item.kind == Kind::Memory { APPROVED } else { need(weight, days) },
            stamp: text::key_of(&[&item.content.summary, item.content.fix().unwrap_or_default()]),
            is_learned: false,
            last_made: None,
            lesson: None,
            memory: (item.kind == Kind::Memory).then_some(item.key),
            is_timely: !item.is_unhelpful() && !matches!(item.content.state(), Some(State::Promoted | State::WontFix)),
        }
    }

    /// `None` if the lesson has nothing to say, or the owner does not want it said.
    pub fn of_card(cx: Cx, card: &Card, lang: Language) -> Result<Option<Self>> {
        if card.is_about_another_machine(cx) {
            return Ok(None);
        }
        let need = need(card.evidence, (cx.now() - card.last).num_days());
        let written = |item: &Item| {
            let advice = Self::as_written(cx, item, lang);
            Self { need: need.max(advice.need), last_made: Some(card.last_made), lesson: Some(card.id), ..advice }
        };
        let mut logged = recurrence::with_error(cx, card.pattern.as_slice())?;
        // The lesson must not step in for a muted entry that has been told in its place.
        if card.is_muted
            || logged.iter().any(|entry| entry.muted && entry.workspace == cx.ws.id && !entry.is_observed())
        {
            return Ok(None);
        }
        logged.retain(|entry| {
            entry.workspace == cx.ws.id
                && (!entry.from_repository || card.standing < Standing::Tentative)
                && may_be_told(entry)
                && !entry.is_unhelpful()
                && entry.content.fix().is_some()
        });
        // Who wrote down a fix knew more than the calls show.
        if let Some(entry) = logged
            .iter()
            .rfind(|entry| !entry.is_observed() || evolve_store::memory::observed::is_edited_by_hand(entry))
        {
            return Ok((card.standing != Standing::Retired).then(|| written(entry)));
        }
        let learned = Self {
            subject: card.subject(),
            lesson: Some(card.id),
            memory: None,
            item: None,
            line: inline(&card.words(lang).line(), 420),
            need,
            stamp: card.stamp.clone(),
            is_learned: true,
            last_made: Some(card.last_made),
            is_timely: card.is_timely,
        };
        let holds = card.standing >= Standing::Tentative;
        let Some(link) = &card.entry else { return Ok((holds && !card.is_a_bypass).then_some(learned)) };
        let entry = Item::by_key(cx.db, link.item)?;
        let is_closed_by_hand = entry.content.state() == Some(State::WontFix) && !link.retired;
        if !entry.present || entry.muted || entry.is_discredited() || is_closed_by_hand {
            return Ok(None);
        }
        if !link.is_intact(&entry) || card.is_a_bypass {
            let is_accepted = entry.withheld_fix.is_none()
                && !entry.is_suspect()
                && (!link.is_intact(&entry) || (holds && entry.content.suggested_action.is_some()));
            return Ok(is_accepted.then(|| written(&entry)));
        }
        Ok(holds.then(|| Self {
            item: Some(entry.key),
            line: format!("[{}] {}", entry.reference, learned.line),
            is_timely: learned.is_timely && !entry.is_unhelpful() && entry.content.state() != Some(State::Promoted),
            ..learned
        }))
    }
}

/// Lessons about one host's tools are not for another. `?1` is the workspace and `?2` the host.
const FOR_THE_HOST: &str = "(host IS NULL OR ?2 IS NULL OR host = ?2)";

/// A lesson of another clone, or another workspace's about the machine, unless this workspace knows better.
fn is_from_elsewhere(cx: Cx) -> Result<String> {
    Ok(format!(
        "(machine OR timely AND workspace IN ({})) AND workspace != ?1 AND id NOT IN (SELECT lesson FROM spared WHERE spared.workspace = ?1)
         AND NOT EXISTS (SELECT 1 FROM lessons own WHERE own.workspace = ?1 AND own.key = lessons.key AND own.standing != 'open')
         AND key NOT IN (SELECT key FROM muted_lessons AS muted WHERE muted.workspace = ?1)",
        super::shelf::clone_ids(cx)?
    ))
}

fn from_cards(cx: Cx, cards: &[Card], audience: Audience) -> Result<Vec<Advice>> {
    let (mut found, clones) = (Vec::new(), cx.ws.clones(cx.store, cx.db)?);
    for card in cards {
        if card.workspace == cx.ws.id {
            found.extend(Advice::of_card(cx, card, audience.lang)?);
        } else if audience.private && cx.ws.is_shared(cx.store, cx.db)? {
            let ws = Workspace::by_id(cx.store, cx.db, card.workspace)?;
            let is_a_clone = clones.iter().any(|clone| clone.id == ws.id);
            let theirs =
                ws.is_shared(cx.store, cx.db)?.then(|| Advice::of_card(Cx { ws: &ws, ..cx }, card, audience.lang));
            match theirs.transpose()?.flatten() {
                // Its entry's id means nothing here.
                Some(advice) if advice.is_learned => found.push(Advice {
                    subject: card.subject(),
                    item: None,
                    line: inline(&card.words(audience.lang).line(), 420),
                    need: if is_a_clone { advice.need } else { advice.need / 2.0 },
                    ..advice
                }),
                Some(Advice { item: Some(key), need, .. }) if is_a_clone => {
                    let entry = Item::by_key(cx.db, key)?;
                    let written = Advice { need, ..Advice::as_written(cx, &entry, audience.lang) };
                    found.extend(entry.is_news_to(cx.db, cx.ws.id)?.then_some(written));
                }
                _ => {}
            }
        }
    }
    Ok(found)
}

fn most_needed_first(mut all: Vec<Advice>) -> Vec<Advice> {
    all.retain(|advice| advice.is_timely);
    all.sort_by(|a, b| b.need.total_cmp(&a.need));
    let mut seen = HashSet::new();
    all.retain(|advice| seen.insert(advice.subject.clone()) && seen.insert(advice.stamp.clone()));
    all
}

/// What a new context should know, the most needed first.
pub fn for_briefing(cx: Cx, audience: Audience) -> Result<Vec<Advice>> {
    let best = |condition: &str| {
        Card::select(
            cx.db,
            &format!("{condition} AND {FOR_THE_HOST} ORDER BY rank DESC LIMIT {CANDIDATES}"),
            (cx.ws.id, audience.host),
        )
    };
    // A failure that keeps coming lends its weight to the entry that someone logged for it.
    let mut cards = best("workspace = ?1 AND timely")?;
    let recurring = format!(
        "SELECT pattern FROM (SELECT pattern, card FROM lessons WHERE workspace = ? AND standing = 'open' ORDER BY rank DESC LIMIT {CANDIDATES})
         WHERE pattern NOTNULL AND card ->> 'occasions' >= 2"
    );
    let recurring: Vec<String> = cx.db.column(&recurring, [cx.ws.id])?;
    let logged = queries::logged_among(cx.db, &recurring.iter().collect::<Vec<_>>())?;
    if !logged.is_empty() {
        let condition = format!(
            "workspace = ?1 AND standing = 'open' AND pattern IN (SELECT value FROM json_each(?3)) AND card ->> 'occasions' >= 2
             AND {FOR_THE_HOST} ORDER BY +rank DESC LIMIT {CANDIDATES}"
        );
        cards.extend(Card::select(cx.db, &condition, (cx.ws.id, audience.host, Json(logged)))?);
    }
    let clones = if audience.private { cx.ws.clones(cx.store, cx.db)? } else { Vec::new() };
    let others = "SELECT DISTINCT workspace FROM lessons WHERE machine AND workspace != ?";
    let mut others: Vec<WorkspaceId> = if audience.private { cx.db.column(others, [cx.ws.id])? } else { Vec::new() };
    others.retain(|other| clones.iter().all(|clone| clone.id != *other));
    for other in
        others.iter().map(|other| format!("{other} AND machine")).chain(clones.iter().map(|clone| clone.id.to_string()))
    {
        cards.extend(best(&format!("workspace = {other} AND {}", is_from_elsewhere(cx)?))?);
    }
    let mut all = from_cards(cx, &cards, audience)?;

    if audience.private {
        all.extend(team::for_briefing(cx, audience.lang)?);
    }
    let mut troubles = HashSet::new();
    let weightiest = |cx| Item::weightiest(cx, &super::entries::written_items(cx)?, CANDIDATES);
    let mut entries = weightiest(cx)?;
    for ws in &clones {
        for entry in weightiest(Cx { ws, ..cx })? {
            entries.extend(entry.is_news_to(cx.db, cx.ws.id)?.then_some(entry));
        }
    }
    for entry in entries {
        let says_what_to_do = entry.kind == Kind::Learning || entry.content.fix().is_some();
        if may_be_told(&entry)
            && says_what_to_do
            && !entry.is_from_the_hub()
            && troubles.insert(entry.chain.unwrap_or(entry.key))
        {
            let advice = Advice::as_written(cx, &entry, audience.lang);
            all.push(match recurrence::replacement(cx.db, &entry)? {
                Some(newer) => Advice { need: advice.need, ..Advice::as_written(cx, &newer, audience.lang) },
                None => advice,
            });
        }
    }
    for memory in if audience.private { Item::approved_memories(cx, 4)? } else { Vec::new() } {
        all.extend(Advice::up_to_date(cx, &memory, audience.lang)?);
    }
    Ok(most_needed_first(all))
}

fn filed_under(cx: Cx, terms: &[String], audience: Audience, whose: &str) -> Result<Vec<Advice>> {
    let condition = format!(
        "id IN (SELECT lesson FROM lesson_terms WHERE term IN (SELECT value FROM json_each(?3))) AND ({whose}) AND {FOR_THE_HOST}
         ORDER BY +rank DESC LIMIT 8"
    );
    from_cards(cx, &Card::select(cx.db, &condition, (cx.ws.id, audience.host, Json(terms)))?, audience)
}

/// Most calls cue nothing, and this is the cheap way to find that out.
pub fn any_cued(cx: Cx, cues: &[String]) -> Result<bool> {
    let sql = "SELECT 1 FROM json_each(?) AS asked CROSS JOIN lesson_terms ON term = asked.value LIMIT 1";
    Ok(cx.db.value::<bool>(sql, [Json(cues)])?.is_some() || team::has_any(cx)?)
}

/// The workspace's lesson that is told in time, for an error that is known only by its fingerprint.
pub fn for_pattern(cx: Cx, pattern: Option<&String>, audience: Audience) -> Result<Option<Advice>> {
    let condition = "workspace = ? AND standing IN ('tentative', 'confirmed') AND timely AND pattern = ? ORDER BY +rank DESC LIMIT 1";
    Ok(from_cards(cx, &Card::select(cx.db, condition, (cx.ws.id, pattern))?, audience)?.pop())
}

/// The lessons that these cues bring up, the most needed first.
pub fn for_cues(cx: Cx, cues: &[String], audience: Audience) -> Result<Vec<Advice>> {
    let mut all = filed_under(cx, cues, audience, &format!("+workspace = ?1 OR ({})", is_from_elsewhere(cx)?))?;
    if audience.private && team::has_any(cx)? {
        all.extend(team::filed_under(cx, &Vec::from_iter(cues.iter().map(|cue| team::hashed(cue))), audience.lang)?);
    }
    Ok(most_needed_first(all))
}

/// What a teammate has shared for a failure.
pub fn from_the_team(cx: Cx, patterns: &[String], sign: Option<&str>, audience: Audience) -> Result<Option<Advice>> {
    if !audience.private || !team::has_any(cx)? {
        return Ok(None);
    }
    Ok(team::filed_under(cx, &team::hashes_of_a_failure(patterns, sign), audience.lang)?.into_iter().next())
}

/// What another workspace has learned about the machine, for a failure with this sign.
pub fn from_elsewhere(cx: Cx, sign: &str, audience: Audience) -> Result<Option<Advice>> {
    Ok(filed_under(cx, &[terms::sign(sign)], audience, &is_from_elsewhere(cx)?)?.into_iter().next())
}
