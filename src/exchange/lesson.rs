//! A lesson as it travels: what it says, without its ids, links, dates and counts.

use std::fmt;

use anyhow::{Result, ensure};
use evolve_base::text;
use evolve_store::Cx;
use evolve_store::limits::{self, LINE, NAME, TEXT};
use evolve_store::memory::entry::Writer;
use evolve_store::memory::long_term::{self, Memory};
use evolve_store::memory::{Content, Item, Kind, Priority, State, recurrence};
use serde::{Deserialize, Serialize};

use super::fields::Fields;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Lesson {
    kind: Kind,
    #[serde(flatten)]
    content: Content,
}

impl Lesson {
    pub fn of(item: &Item) -> Result<Self> {
        ensure!(item.kind != Kind::Note, "{} is a daily note; entries and long-term memories are shared", item.label());
        ensure!(item.present, "{} has been superseded or forgotten", item.label());
        let own = item.content.clone();
        let details = [own.details.as_deref(), own.other.as_deref()].into_iter().flatten().collect::<Vec<_>>();
        let content = Content {
            details: text::non_empty(&details.join("\n\n")),
            suggested_action: own.fix().map(str::to_owned),
            summary: own.summary,
            category: own.category,
            error: own.error,
            command: own.command,
            area: own.area,
            pattern_key: own.pattern_key,
            tags: own.tags,
            ..Content::default()
        };
        Ok(Self { kind: item.kind, content })
    }

    pub fn read(fields: Fields) -> Result<Self> {
        let name = |name| Ok::<_, anyhow::Error>(fields.checked(name, NAME)?.map(|value| text::one_line(&value)));
        let kind = fields.word("kind")?.unwrap_or(Kind::Learning);
        ensure!(kind != Kind::Note, "`kind` must be learning, error, feature or memory");
        let longest = if kind == Kind::Memory { TEXT } else { LINE };
        let content = Content {
            summary: text::one_line(&limits::required("summary", &fields.required("summary")?, longest)?),
            category: name("category")?,
            details: fields.checked("details", TEXT)?,
            error: fields.checked("error", TEXT)?,
            command: fields.checked("command", TEXT)?,
            suggested_action: fields.checked("suggested_action", TEXT)?,
            area: name("area")?,
            pattern_key: name("pattern_key")?,
            tags: limits::names("tags", &fields.list("tags")?)?,
            ..Content::default()
        };
        Ok(Self { kind, content })
    }

    pub fn is_known(&self, cx: Cx) -> Result<bool> {
        let alike = Item::with_summary(cx, self.kind, &self.content.summary)?;
        // An entry's sections are merged when it travels, so it is compared as it would travel.
        let is_same = |item: &Item| self.kind == Kind::Memory || Self::of(item).is_ok_and(|own| own == *self);
        Ok(alike.iter().any(is_same) || recurrence::exact_repeat(cx, self.kind, &self.content)?.is_some())
    }

    /// Adds it to the workspace, unless it is there. A memory never becomes a global one.
    pub fn add(&self, cx: Cx, writer: &Writer) -> Result<()> {
        const SOURCE: &str = "imported";
        let content = &self.content;
        if self.is_known(cx)? {
            return Ok(());
        }
        if self.kind == Kind::Memory {
            let text = content.details.as_ref().unwrap_or(&content.summary);
            let kind = content.category.as_deref().unwrap_or("fact");
            let memory = Memory { text, kind, importance: 0.5, global: false };
            return long_term::import(cx, &memory, SOURCE, cx.today(), content.tags.clone()).map(drop);
        }
        let entry = Content {
            category: content.category.clone().or(Some(self.kind.to_string())),
            source: Some(SOURCE.to_owned()),
            priority: Some(Priority::Medium.to_string()),
            status: Some(State::Pending.to_string()),
            ..content.clone()
        };
        writer.add(self.kind, &entry).map(drop)
    }
}

/// All that it says, for whoever has to accept it.
impl fmt::Display for Lesson {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let parts = [self.content.summary.clone(), self.content.labels(), self.content.body()];
        let said = parts.iter().chain(&self.content.area).filter(|part| !part.is_empty()).cloned().collect::<Vec<_>>();
        write!(f, "{}: {}", self.kind, said.join("\n"))
    }
}
