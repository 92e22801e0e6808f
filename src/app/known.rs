//! One thing that evolve knows, with its evidence: an entry, a note, a memory, or a lesson that has no entry.

use anyhow::Result;
use evolve_learn::Standing;
use evolve_store::Cx;
use evolve_store::config::Language;
use evolve_store::memory::{Item, language, mirror};
use serde::Serialize;

use super::{naming, resources};
use crate::observe::learning::Card;
use crate::observe::learning::advice::Advice;
use crate::observe::learning::episodes::Shown;
use crate::observe::learning::team::Tally;

pub enum Subject {
    Item(Box<Item>),
    Lesson(Box<Card>),
}

#[derive(Serialize)]
pub struct Known {
    #[serde(flatten)]
    pub what: What,
    /// Newest first.
    pub episodes: Vec<Shown>,
    /// For one from a hub.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub machines: Option<Tally>,
    /// As it stands in its file, or as it is told.
    #[serde(skip)]
    pub written: String,
    #[serde(skip)]
    pub language: Language,
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum What {
    Item(Box<Item>),
    Lesson(Lesson),
}

#[derive(Serialize)]
pub struct Lesson {
    pub id: String,
    pub summary: String,
    pub suggested_action: Option<String>,
    pub standing: Standing,
    pub occasions: usize,
    /// Its way out gets around a safeguard, and is not told.
    pub withheld: bool,
    pub muted: bool,
}

impl Subject {
    /// A lesson's id leads to the entry that is told for it, if there is one.
    pub fn named(cx: Cx, argument: &str, name: &str) -> Result<Self> {
        mirror::refresh(cx)?;
        if !Card::is_a_name(name) {
            return Item::only(cx, argument, name).map(|item| Self::Item(item.into()));
        }
        Self::of_lesson(cx, naming::lesson(cx, name)?)
    }

    pub fn of_lesson(cx: Cx, card: Card) -> Result<Self> {
        let told = Advice::of_card(cx, &card, Language::En)?.and_then(|advice| advice.item);
        let entry = told.or(card.entry.as_ref().map(|written| written.item)).map(|key| Item::by_key(cx.db, key));
        Ok(entry
            .transpose()?
            .filter(|entry| entry.present)
            .map_or(Self::Lesson(card.into()), |entry| Self::Item(entry.into())))
    }

    pub fn id(&self) -> String {
        match self {
            Self::Item(item) => item.reference.clone(),
            Self::Lesson(card) => card.name(),
        }
    }

    pub fn open(self, cx: Cx) -> Result<Known> {
        let language = language(cx)?;
        let (what, written, cards) = match self {
            Self::Item(item) => {
                let (written, cards) = (resources::as_written(cx, &item)?, Card::of_entry(cx.db, &item)?);
                (What::Item(item), written, cards)
            }
            Self::Lesson(card) => {
                let words = card.words(language);
                let lesson = Lesson {
                    id: card.name(),
                    summary: words.mistake.clone(),
                    suggested_action: words.remedy.clone(),
                    standing: card.standing,
                    occasions: card.occasions,
                    withheld: card.is_a_bypass,
                    muted: card.is_muted,
                };
                (What::Lesson(lesson), words.line(), vec![*card])
            }
        };
        let mut episodes = cards.iter().map(|card| card.episodes(cx)).collect::<Result<Vec<_>>>()?.concat();
        episodes.sort_by_key(|episode| std::cmp::Reverse(episode.at));
        let machines = if let What::Item(item) = &what { Tally::of(cx.db, item.key)? } else { None };
        Ok(Known { what, episodes, machines, written, language })
    }
}

impl Known {
    pub fn is_muted(&self) -> bool {
        match &self.what {
            What::Item(item) => item.muted,
            What::Lesson(lesson) => lesson.muted,
        }
    }

    /// With its latest episodes.
    pub fn describe(&self, cx: Cx, most: usize) -> String {
        let lang = self.language;
        let status = if let What::Item(item) = &self.what { item.content.status.as_deref() } else { None };
        let mut blocks =
            vec![Some(self.written.as_str()).filter(|text| !text.is_empty()).or(status).unwrap_or_default().to_owned()];
        blocks.extend(
            self.is_muted().then(|| lang.pick("It is muted: no agent is told.", "已静音：不会告诉智能体。").to_owned()),
        );
        blocks.extend(self.machines.map(|tally| {
            format!("{}{}", lang.pick("From your team's hub: ", "来自团队的 hub："), tally.describe(lang))
        }));
        for episode in self.episodes.iter().take(most) {
            let lines: String =
                episode.lines(lang, 240).iter().map(|(label, text)| format!("\n  {label}: {text}")).collect();
            blocks.push(format!("{}{lines}", episode.at.with_timezone(&cx.ws.zone).format("%F %R")));
        }
        blocks.join("\n\n")
    }
}
