//! A hook's event and its answer, and how each host spells them.

mod claude_code;
mod hermes;
mod openclaw;

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Attempt, Finish, Host, MARK, What, paths, text};

pub struct Hooked {
    pub host: Host,
    pub place: Place,
    pub session: String,
    pub model: Option<String>,
    /// Where the agent is, and which subagent it is.
    pub folder: Option<String>,
    pub agent: Option<String>,
    /// Others than the owner read the answer.
    pub in_group: bool,
    pub moment: Moment,
}

impl Hooked {
    /// What is to be recorded of it.
    pub fn what(&self) -> Option<What> {
        match &self.moment {
            Moment::Start { after_compaction } => after_compaction.then_some(What::Compacted),
            Moment::Prompt { text, .. } => What::from_user(text),
            Moment::BeforeCall(_) => None,
            Moment::AfterCall { tool, finish, .. } => {
                let id = tool.call_id.clone().unwrap_or_else(|| text::random_hex(16));
                let attempt = Attempt::new(&id, &tool.name, &tool.input, None)
                    .made_in(self.folder.as_deref(), self.agent.as_deref());
                Some(What::Call(attempt, Some(finish.clone())))
            }
            Moment::Other(what) => Some(what.clone()),
        }
    }
}

pub enum Moment {
    Start {
        after_compaction: bool,
    },
    /// `opens` where the host has no event for a session's start.
    Prompt {
        text: String,
        opens: bool,
    },
    BeforeCall(Tool),
    /// `heard` is false if the host will not pass the answer on.
    AfterCall {
        tool: Tool,
        finish: Finish,
        heard: bool,
    },
    Other(What),
}

#[derive(Clone)]
pub struct Tool {
    pub name: String,
    pub call_id: Option<String>,
    pub input: Value,
}

/// There is no way to say "allow": that would skip the person's own permission prompt.
#[derive(Debug, Default)]
pub struct Answer {
    pub context: Option<String>,
    /// For the person, not the model.
    pub notice: Option<String>,
    pub objection: Option<Objection>,
    /// The input with which the call is to be made instead. The host still checks its permission.
    pub rewritten: Option<Value>,
}

#[derive(Debug)]
pub enum Objection {
    Block(String),
    Ask(String),
}

/// Where a hook's event happened.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Place {
    Named(PathBuf),
    Around(PathBuf),
}

impl Place {
    pub fn folder(&self) -> &PathBuf {
        let (Self::Named(folder) | Self::Around(folder)) = self;
        folder
    }
}

/// How a host's JSON is read and answered. An event that we have no use for is `None`.
pub struct Dialect {
    pub read: fn(&Value) -> Option<Hooked>,
    pub write: fn(&Value, Answer) -> Option<Value>,
}

pub fn dialect(host: Host) -> Dialect {
    match host {
        Host::ClaudeCode => Dialect { read: claude_code::read, write: claude_code::write },
        Host::Openclaw => Dialect { read: openclaw::read, write: openclaw::write },
        Host::Hermes => Dialect { read: hermes::read, write: hermes::write },
    }
}

/// A text field of an event, if it is there and not empty.
fn said(input: &Value, key: &str) -> Option<String> {
    input[key].as_str().and_then(text::non_empty)
}

/// The workspace around the folder that a host names, or around our own.
fn around(folder: Option<PathBuf>) -> Place {
    Place::Around(paths::resolve(&folder.unwrap_or_else(|| ".".into())))
}

fn session_id(id: Option<String>) -> String {
    id.map_or_else(|| "unknown".to_owned(), |id| text::clip(&id, 200))
}

/// For hosts that have no way to show the person a line, the agent is asked to pass it on.
fn context_with_notice(answer: &Answer) -> Option<String> {
    let notice = answer
        .notice
        .as_ref()
        .map(|notice| format!("{}\nThe owner has not yet been told: {notice}\n{}", MARK.0, MARK.1));
    text::non_empty(&answer.context.iter().chain(&notice).cloned().collect::<Vec<_>>().join("\n"))
}
