//! What an entry, a note or a memory says.

use chrono::NaiveDate;
use evolve_learn::redact;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::choice::choice;
use crate::text::{self, pattern};

choice!(Kind { Learning = "learning", Error = "error", Feature = "feature", Memory = "memory", Note = "note" });
choice!(Priority { Low = "low", Medium = "medium", High = "high", Critical = "critical" });
choice! {
    /// What a status means, however it is spelled.
    State { Pending = "pending", InProgress = "in_progress", Resolved = "resolved", WontFix = "wont_fix", Promoted = "promoted" }
}

impl Kind {
    pub fn is_entry(self) -> bool {
        matches!(self, Self::Learning | Self::Error | Self::Feature)
    }
}

impl State {
    pub fn of(status: &str) -> Option<Self> {
        let status = status.to_lowercase().replace(['-', ' '], "_").replace(['\'', '’'], "");
        let status = status.trim_start_matches(|c: char| !c.is_alphanumeric());
        let starts = |words: &str| words.split(' ').any(|word| status.starts_with(word));
        [
            (Self::Resolved, "resolved fixed complete done closed applied adopted implemented solved verified 已解决 已修复 已完成 已关闭 已采纳 已应用"),
            (Self::Promoted, "promoted 已提升 已晋升"),
            (Self::WontFix, "wont_fix wontfix obsolete rejected duplicate superseded archived 不修复 已废弃"),
            (Self::InProgress, "in_progress investigating mitigated workaround monitoring partial 进行中 处理中"),
            (Self::Pending, "pending open active unresolved new todo reopened 待 未解决"),
        ]
        .into_iter()
        .find_map(|(state, words)| starts(words).then_some(state))
    }

    pub fn is_closed(self) -> bool {
        !matches!(self, Self::Pending | Self::InProgress)
    }
}

/// How often following an entry was judged to have helped, and to be wrong.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Verdicts {
    pub helped: u32,
    pub wrong: u32,
}

impl Verdicts {
    /// A word without a number counts once.
    pub(crate) fn parse(written: &str) -> Option<Self> {
        let mut verdicts = None;
        for found in pattern!("(?i-u)(?:([0-9]{1,6}) +)?(?:(wrong)|helped)").captures_iter(written) {
            let Self { helped, wrong } = verdicts.get_or_insert(Self { helped: 0, wrong: 0 });
            *if found.get(2).is_some() { wrong } else { helped } =
                found.get(1).and_then(|times| times.as_str().parse().ok()).unwrap_or(1);
        }
        verdicts
    }
}

impl std::fmt::Display for Verdicts {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match *self {
            Self { helped: 0, wrong: 1 } => f.write_str("wrong"),
            Self { helped, wrong } => write!(f, "{wrong} wrong, {helped} helped"),
        }
    }
}

/// What an item says. Absent fields are left out.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Content {
    pub summary: String,
    /// An entry's heading after its id, or a memory's kind.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub category: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub details: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub suggested_action: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resolution: Option<String>,
    /// Sections under headings of the author's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub other: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priority: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub area: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub logged: Option<NaiveDate>,
    /// The date in its id or its heading, where it has no other.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dated: Option<NaiveDate>,
    /// The Logged field as written.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub logged_at: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_seen: Option<NaiveDate>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pattern_key: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recurrence_count: Option<u32>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub see_also: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tags: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub importance: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verdicts: Option<Verdicts>,
    /// Of a standing instruction: the owner's own words.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quote: Option<String>,
}

impl Content {
    /// The user's own files may hold secrets; our copies never do.
    pub fn masked(mut self) -> Self {
        let texts = [
            &mut self.category,
            &mut self.details,
            &mut self.error,
            &mut self.command,
            &mut self.suggested_action,
            &mut self.resolution,
            &mut self.other,
            &mut self.pattern_key,
            &mut self.area,
            &mut self.source,
            &mut self.status,
        ];
        for text in texts.into_iter().flatten().chain([&mut self.summary]).chain(&mut self.tags) {
            *text = redact::mask(text);
        }
        self
    }

    /// The words that label it, beside its summary.
    pub fn labels(&self) -> String {
        self.category
            .iter()
            .chain(&self.pattern_key)
            .chain(&self.tags)
            .map(String::as_str)
            .collect::<Vec<_>>()
            .join(" ")
    }

    /// Everything that it says beyond the summary.
    pub fn body(&self) -> String {
        let parts = [&self.error, &self.details, &self.suggested_action, &self.command, &self.resolution, &self.other];
        parts.into_iter().flatten().map(String::as_str).collect::<Vec<_>>().join("\n")
    }

    pub fn text_to_embed(&self, kind: Kind) -> String {
        let parts = [(&self.error, 300), (&self.suggested_action, 400), (&self.details, 800), (&self.other, 400)];
        // A note's or a memory's details only repeat its summary.
        let rest = parts
            .into_iter()
            .filter(|_| kind.is_entry())
            .filter_map(|(part, max)| Some(text::clip(part.as_ref()?, max)));
        text::clip(&std::iter::once(self.summary.clone()).chain(rest).collect::<Vec<_>>().join("\n"), 1_600)
    }

    /// What to do about it: the suggested action, else how it was resolved.
    pub fn fix(&self) -> Option<&str> {
        self.suggested_action.as_deref().or(self.resolution.as_deref())
    }

    /// When it was logged, as far as is known.
    pub fn day(&self) -> Option<NaiveDate> {
        self.logged.or(self.dated)
    }

    pub fn count(&self) -> u32 {
        self.recurrence_count.unwrap_or(1).max(1)
    }

    pub fn state(&self) -> Option<State> {
        self.status.as_deref().and_then(State::of)
    }

    pub fn rank(&self) -> Priority {
        match self
            .priority
            .as_deref()
            .and_then(|priority| priority.split(|c: char| !c.is_alphanumeric()).find(|word| !word.is_empty()))
        {
            Some("critical" | "urgent" | "p0" | "紧急" | "严重") => Priority::Critical,
            Some("high" | "p1" | "高") => Priority::High,
            Some("low" | "p3" | "低") => Priority::Low,
            _ => Priority::Medium,
        }
    }
}
