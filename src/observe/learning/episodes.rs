//! A lesson's episodes as its owner reads them: the call that failed, its error, and what worked.

use anyhow::Result;
use evolve_base::clock::Time;
use evolve_base::text;
use evolve_learn::{Episode, Mark, Remedy};
use evolve_store::Cx;
use evolve_store::config::Language;
use evolve_store::ids::CallKey;
use serde::Serialize;

use super::Card;
use crate::observe::{ToolCall, ToolKind};

const CALL_CHARS: usize = 240;

#[derive(Debug, Clone, Serialize)]
pub struct Shown {
    pub at: Time,
    pub call: String,
    pub error: String,
    /// How often it failed in a row.
    pub failures: u32,
    /// A command after which the same call worked.
    pub step: Option<String>,
    /// Another call that worked in its place.
    pub worked: Option<String>,
}

impl Card {
    /// Newest first.
    pub fn episodes(&self, cx: Cx) -> Result<Vec<Shown>> {
        self.lesson(cx.db)?.episodes.iter().rev().map(|episode| Shown::of(cx, episode)).collect()
    }
}

impl Shown {
    fn of(cx: Cx, episode: &Episode) -> Result<Self> {
        // Its calls may have expired, and the episode knows a command's words too.
        let stored =
            |mark: Mark| anyhow::Ok(ToolCall::by_key(cx, CallKey(mark.call))?.filter(|call| call.at == mark.at));
        let words = |words: &[String]| text::brief(&words.join(" "), CALL_CHARS);
        let remedy = episode.finding.as_ref().map(|finding| &finding.remedy);
        let way_out = episode.way_out.map(|way_out| stored(way_out.mark)).transpose()?.flatten();
        let (step, worked) = match remedy {
            Some(Remedy::Step(step)) => (Some(words(&step.0)), None),
            Some(Remedy::Command { form, folder: None, .. }) => (None, Some(words(&form.0))),
            Some(Remedy::Name(name) | Remedy::Value(name) | Remedy::Tool(name)) => {
                (None, Some(way_out.as_ref().map_or(name.clone(), in_full)))
            }
            _ => (None, way_out.as_ref().filter(|_| remedy.is_some()).map(in_full)),
        };
        let as_known = || episode.form.as_ref().map_or(episode.tool.clone(), |form| words(&form.0));
        let failed =
            |call: ToolCall| if call.kind() == ToolKind::Shell { call.describe(CALL_CHARS) } else { in_full(&call) };
        Ok(Self {
            at: episode.mark.at,
            call: stored(episode.mark)?.map_or_else(as_known, failed),
            error: episode.error.clone(),
            failures: episode.failures,
            step,
            worked,
        })
    }

    /// Three labelled lines, none longer than about `width`.
    pub fn lines(&self, lang: Language, width: usize) -> [(&'static str, String); 3] {
        let code = |call: &str| format!("`{}`", text::brief(&call.replace('`', " "), width));
        let times = if self.failures > 1 { format!(" ({}×)", self.failures) } else { String::new() };
        let worked = match (&self.step, &self.worked) {
            (Some(step), _) => {
                lang.pick(format!("the same, after {}", code(step)), format!("先运行 {}，再重试", code(step)))
            }
            (_, Some(worked)) => code(worked),
            _ => lang.pick("no way out was seen", "没有看到解决办法").to_owned(),
        };
        [
            (lang.pick("Failed", "失败"), code(&self.call) + &times),
            (lang.pick("Error", "错误"), text::brief(&self.error, width)),
            (lang.pick("Worked", "成功"), worked),
        ]
    }
}

/// A tool's arguments may be all that differs between the call that failed and the one that worked.
fn in_full(call: &ToolCall) -> String {
    if call.kind() == ToolKind::Shell {
        return text::brief(&call.target, CALL_CHARS);
    }
    let end_of = |value: String| match value.char_indices().rev().nth(60) {
        Some((at, _)) if value.contains('/') => format!("…{}", &value[at..]),
        _ => text::brief(&value, 60),
    };
    let arguments = call.input.iter().filter(|(name, _)| *name != "description");
    let arguments: Vec<String> =
        arguments.map(|(name, value)| format!("{name}: {}", end_of(value.to_string()))).collect();
    text::brief(&format!("{} {}", call.tool, arguments.join(", ")), CALL_CHARS)
}
