//! A hook's event and its answer, whichever host spells them.

use std::path::{Path, PathBuf};

use evolve_base::paths::{self, Place};
use evolve_base::text;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::wire::Text;
use crate::{Abilities, Attempt, Finish, Host, MARK, UserMessage, What};

/// How a host's JSON is read and answered.
pub struct Dialect {
    /// An event that we have no use for is `None`. One that lacks what it must have is an error.
    pub(crate) read: fn(&Value) -> serde_json::Result<Option<Hooked>>,
    /// The answer asks only for what the host can do.
    pub(crate) write: fn(&Hooked, Answer) -> Option<Value>,
    /// What a message in the user's name amounts to.
    pub user_message: fn(&str) -> UserMessage,
    /// What the host gives its hook when `command` fails in `folder`.
    pub sample_failure: fn(folder: &Path, command: &str, error: &str) -> Value,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Hooked {
    pub host: Host,
    /// The host's name for the event.
    pub name: String,
    pub place: Place,
    pub session: String,
    pub model: Option<String>,
    /// Where the agent is, and which subagent it is.
    pub folder: Option<String>,
    pub agent: Option<String>,
    /// Also true where the host gives a subagent a session of its own.
    pub in_a_subagent: bool,
    /// Others than the owner read the answer.
    pub in_group: bool,
    /// Nothing of it may be kept. Rules still hold.
    pub off_the_record: bool,
    /// What the host can do, less what it cannot on this occasion.
    pub can: Abilities,
    pub moment: Moment,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Moment {
    Start {
        after_compaction: bool,
    },
    Prompt {
        message: UserMessage,
        /// The host has no event for a context's start.
        opens: bool,
        /// Where the host compacts without saying so: our earlier texts that the model still has.
        still_there: Option<Vec<String>>,
        /// False if the host will not pass the answer on.
        heard: bool,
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

#[derive(Clone, Serialize, Deserialize)]
pub struct Tool {
    pub name: String,
    pub call_id: Option<String>,
    pub input: Value,
}

/// There is no way to say "allow": that would skip the person's own permission prompt.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Answer {
    pub context: Option<String>,
    /// For the person, not the model.
    pub notice: Option<String>,
    pub objection: Option<Objection>,
    /// The input with which the call is to be made instead. The host still checks its permission.
    pub rewritten: Option<Value>,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Objection {
    /// At the end of a turn, it sends the agent back.
    Block(String),
    Ask(String),
}

impl Moment {
    pub fn prompt(message: UserMessage, opens: bool) -> Self {
        Self::Prompt { message, opens, still_there: None, heard: true }
    }
}

impl Answer {
    pub fn add_notice(&mut self, line: Option<String>) {
        self.notice = line.into_iter().chain(self.notice.take()).reduce(|a, b| format!("{a}\n{b}"));
    }
}

impl Objection {
    /// A block at the end of a turn. A host may pass its reason on as a prompt, which is then known as ours.
    pub fn send_back(reason: &str) -> Self {
        Self::Block(format!("{}{reason}{}", crate::event::SENT_BACK, MARK.1))
    }

    /// A block whose reason carries our tags, by which it is known again in the host's history.
    pub fn block(reason: &str) -> Self {
        Self::Block(format!("{}{reason}{}", MARK.0, MARK.1))
    }
}

impl Host {
    pub fn read_event(self, event: &Value) -> serde_json::Result<Option<Hooked>> {
        (self.row().hook.read)(event)
    }
}

impl Hooked {
    /// An event of the main agent in a private chat, in the workspace around `folder` or else around our own.
    pub fn new(host: Host, name: &str, session: Option<&str>, folder: Option<&str>, moment: Moment) -> Self {
        Self {
            host,
            name: name.to_owned(),
            place: around(folder.unwrap_or(".").into()),
            session: session.map_or_else(|| "unknown".to_owned(), |id| text::clip(id, 200)),
            model: None,
            folder: folder.map(str::to_owned),
            agent: None,
            in_a_subagent: false,
            in_group: false,
            off_the_record: false,
            can: *host.can(),
            moment,
        }
    }

    /// With a call cut and masked as it is stored, and a prompt masked and cut to what is read of it.
    pub fn for_a_server(&self) -> Self {
        let mut sent = self.clone();
        match &mut sent.moment {
            Moment::BeforeCall(tool) | Moment::AfterCall { tool, .. } => {
                tool.input = Attempt::new("", &tool.name, &tool.input, None).input.into()
            }
            Moment::Prompt { message: UserMessage::Words(words) | UserMessage::Strangers(words), .. } => {
                *words = crate::event::excerpt(words, evolve_learn::owner::MESSAGE_BYTES + 1_000)
            }
            _ => {}
        }
        sent
    }

    /// What is to be recorded of it.
    pub fn whats(&self) -> Vec<What> {
        match &self.moment {
            Moment::Start { after_compaction } => Vec::from_iter(after_compaction.then_some(What::Compacted)),
            Moment::Prompt { message, .. } => message.whats(),
            Moment::BeforeCall(_) => Vec::new(),
            Moment::AfterCall { tool, finish, .. } => {
                let id = tool.call_id.clone().unwrap_or_else(|| text::random_hex(16));
                let attempt = Attempt::new(&id, &tool.name, &tool.input, None)
                    .made_in(self.folder.as_deref(), self.agent.as_deref());
                vec![What::Call(attempt, Some(finish.clone()))]
            }
            Moment::Other(what) => vec![what.clone()],
        }
    }

    /// The answer in the host's JSON. What the host cannot do, the agent is asked to.
    pub fn spell(&self, mut answer: Answer) -> Option<Value> {
        let can = self.can;
        if let Some(Objection::Ask(question)) = answer.objection.as_ref().filter(|_| !can.ask) {
            answer.objection = Some(Objection::block(&format!("{question} They can run it in their own terminal.")));
        }
        if let Some(input) = answer.rewritten.take_if(|_| !can.rewrite_a_call) {
            let instead = format!("A rule that the owner approved asks for this call instead: {input}");
            answer.objection.get_or_insert(Objection::block(&instead));
        }
        if let Some(notice) = answer.notice.take_if(|_| !can.show_a_notice) {
            let notice = format!("{}\nThe owner has not yet been told: {notice}\n{}", MARK.0, MARK.1);
            answer.context = Some(answer.context.map_or(notice.clone(), |context| format!("{context}\n{notice}")));
        }
        (self.host.row().hook.write)(self, answer)
    }
}

/// A prompt and a call, in the form of hook that several hosts share.
#[derive(Deserialize)]
pub(crate) struct Prompt {
    pub prompt: String,
}

#[derive(Deserialize)]
struct Call {
    tool_name: String,
    #[serde(default)]
    tool_use_id: Text,
    #[serde(default)]
    tool_input: Value,
}

pub(crate) fn tool_of(call: &Value) -> serde_json::Result<Tool> {
    let Call { tool_name, tool_use_id, tool_input } = Call::deserialize(call)?;
    Ok(Tool { name: tool_name, call_id: tool_use_id.owned(), input: tool_input })
}

pub(crate) fn around(folder: PathBuf) -> Place {
    Place::Around(paths::resolve(&folder))
}
