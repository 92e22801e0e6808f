//! The one event type. Its constructors cut and mask, so an event never holds more than an excerpt.

use evolve_base::clock::Time;
use evolve_base::text::{self, pattern};
use evolve_learn::{owner, redact};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::Finish;

/// The tags around everything that we put before an agent, by which it is never captured again.
pub const MARK: (&str, &str) = ("<evolve-recall>", "</evolve-recall>");

pub(super) const SENT_BACK: &str = "<evolve-recall>Before this turn ends: ";

pub(super) const PROMPT_CHARS: usize = 200;
const SENTENCE_CHARS: usize = 400;
const MOST_SENTENCES: usize = 40;
const TARGET_CHARS: usize = 1_000;
const FIELD_CHARS: usize = 200;
/// Values that are kept of all the lists and objects in a call's input, and the characters of each.
const INNER: (usize, usize) = (40, 80);

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Event {
    pub at: Time,
    pub what: What,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum What {
    Prompt(String),
    /// The sentences of a prompt that the owner typed.
    Typed(Vec<String>),
    /// A call that is seen as it starts, or whole.
    Call(Attempt, Option<Finish>),
    /// The result of the call with this id.
    Result(String, Finish),
    /// The end of the command that went to the background under this name.
    JobEnded(String, Finish),
    SkillUsed(String),
    Answered,
    Interrupted,
    ApiError(String),
    OutOfBudget,
    Compacted,
    /// The conversation ends, and the next one in this session starts empty.
    Reset,
    Closed,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Attempt {
    pub id: String,
    pub tool: String,
    /// The command, file or query that the call is about.
    pub target: String,
    pub input: Map<String, Value>,
    /// Calls of one model response share it.
    pub round: Option<String>,
    /// Where it ran, and which subagent made it.
    pub folder: Option<String>,
    pub agent: Option<String>,
}

/// Masks a little more than is kept, so that a secret at the cut is still recognised.
pub fn excerpt(text: &str, max: usize) -> String {
    let mut masked = redact::mask(&text::clip(text, max + 300));
    if masked.contains('\0') {
        masked.retain(|c| c != '\0');
    }
    text::clip(masked.trim(), max)
}

pub(super) fn typed_sentences(words: &str) -> Vec<String> {
    // Masked whole, since a secret can span lines.
    let mut masked = redact::mask(&words[..words.ceil_char_boundary(owner::MESSAGE_BYTES + 1_000)]);
    masked.retain(|c| c != '\0');
    owner::typed(&masked).iter().take(MOST_SENTENCES).map(|sentence| text::clip(sentence, SENTENCE_CHARS)).collect()
}

/// The start and the end of a long command, so that its quotes and here-documents still close.
fn command_excerpt(command: &str) -> String {
    if command.len() <= TARGET_CHARS {
        return excerpt(command, TARGET_CHARS);
    }
    // Masked whole, since a secret may begin in the part that is left out.
    let whole = excerpt(command, 64 * TARGET_CHARS);
    let (head, tail) =
        (whole.floor_char_boundary(TARGET_CHARS * 7 / 10), whole.len().saturating_sub(TARGET_CHARS * 3 / 10 - 5));
    if tail <= head + 5 {
        whole
    } else {
        format!("{}\n…\n{}", &whole[..head], &whole[whole.ceil_char_boundary(tail)..])
    }
}

/// A field of a call's input with its shape, its texts cut and masked. `room` is for what lists and objects hold.
fn kept(name: &str, value: &Value, chars: usize, room: &mut usize) -> Value {
    let name = name.to_ascii_lowercase();
    if name.ends_with("token")
        || text::has_any(
            &name,
            &["password", "passwd", "passphrase", "secret", "apikey", "api_key", "api-key", "authorization", "cookie"],
        )
    {
        return "[REDACTED]".into();
    }
    let mut inner = |name: &str, value: &Value| {
        *room = room.checked_sub(1)?;
        Some(kept(name, value, INNER.1, room))
    };
    match value {
        Value::String(text) => excerpt(&without_our_text(text), chars).into(),
        Value::Array(items) => items.iter().take(4).map_while(|item| inner("", item)).collect(),
        Value::Object(fields) => {
            fields.iter().map_while(|(name, value)| Some((excerpt(name, 60), inner(name, value)?))).collect()
        }
        other => other.clone(),
    }
}

pub(super) fn without_our_text(text: &str) -> std::borrow::Cow<'_, str> {
    if !text.contains(MARK.0) {
        return text.into();
    }
    pattern!(r"(?s)<evolve-recall>.*?(</evolve-recall>|\z)").replace_all(text, "")
}

/// What a message in the user's name amounts to.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[expect(clippy::large_enum_variant, reason = "there is one at a time")]
pub enum UserMessage {
    /// Without what the host and we have put around them.
    Words(String),
    /// The same, from someone who is not known to be the owner.
    Strangers(String),
    /// The host tells of something that has happened.
    News(What),
    /// Our own reason for sending the agent back.
    SentBack,
    FromTheHost,
}

impl UserMessage {
    /// Takes away our text and the tagged blocks that a message opens with. `own` then takes away the host's wording.
    pub(crate) fn of(message: &str, own: impl Fn(&str) -> Option<&str>) -> Self {
        if message.contains(SENT_BACK) {
            return Self::SentBack;
        }
        let message = without_our_text(message);
        let mut words = message.trim();
        while let Some((tag, rest)) = words.strip_prefix('<').and_then(|rest| rest.split_once('>'))
            && tag.contains(['_', '-'])
            && tag.bytes().all(|byte| byte.is_ascii_lowercase() || b"_-".contains(&byte))
            && let Some((_, rest)) = rest.split_once(&format!("</{tag}>"))
        {
            words = rest.trim_start();
        }
        let is_a_bare_command = |words: &&str| {
            words.strip_prefix('/').is_some_and(|name| name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'-')))
        };
        own(words)
            .filter(|words| !is_a_bare_command(words))
            .and_then(text::non_empty)
            .map_or(Self::FromTheHost, Self::Words)
    }

    /// Its words are nobody's if the host says that something else than the owner sent it.
    pub(crate) fn sent_by_the_owner(self, it_is: bool) -> Self {
        if it_is || self.words().is_none() { self } else { Self::FromTheHost }
    }

    pub(crate) fn sent_by_a_stranger(self, it_may_be: bool) -> Self {
        match self {
            Self::Words(words) if it_may_be => Self::Strangers(words),
            other => other,
        }
    }

    pub fn words(&self) -> Option<&str> {
        match self {
            Self::Words(words) | Self::Strangers(words) => Some(words),
            Self::News(_) | Self::SentBack | Self::FromTheHost => None,
        }
    }

    pub fn whats(&self) -> Vec<What> {
        let prompt = |words: &str| What::Prompt(text::one_line(&excerpt(words, PROMPT_CHARS)));
        match self {
            Self::Words(words) => vec![prompt(words), What::Typed(typed_sentences(words))],
            Self::Strangers(words) => vec![prompt(words)],
            Self::News(what) => vec![what.clone()],
            Self::SentBack | Self::FromTheHost => Vec::new(),
        }
    }
}

impl What {
    pub fn from_api_error(message: &str) -> Self {
        if pattern!(
            "(?i-u)too long|context (length|window)|usage limit|credit balance|max(imum)? (output )?(tokens|turns)"
        )
        .is_match(message)
        {
            return Self::OutOfBudget;
        }
        Self::ApiError(text::one_line(&excerpt(message, PROMPT_CHARS)))
    }
}

impl Attempt {
    pub fn new(id: &str, tool: &str, input: &Value, round: Option<&str>) -> Self {
        let target_key = Self::target_key(input);
        let mut room = INNER.0;
        let field = |(key, value): (&String, &Value)| {
            let value = match (Some(key.as_str()) == target_key, value.as_str()) {
                (true, Some(command)) if key == "command" => command_excerpt(&without_our_text(command)).into(),
                (is_target, _) => kept(key, value, if is_target { TARGET_CHARS } else { FIELD_CHARS }, &mut room),
            };
            (excerpt(key, 60), value)
        };
        let input: Map<String, Value> = input.as_object().into_iter().flatten().take(16).map(field).collect();
        let target = target_key.and_then(|key| input.get(key)?.as_str()).unwrap_or_default().to_owned();
        Self {
            id: text::clip(id, 200),
            tool: excerpt(tool, 100),
            target,
            input,
            round: round.map(|round| text::clip(round, 100)),
            folder: None,
            agent: None,
        }
    }

    pub fn made_in(self, folder: Option<&str>, agent: Option<&str>) -> Self {
        Self {
            folder: folder.map(|folder| text::clip(folder, 400)),
            agent: agent.map(|agent| text::clip(agent, 100)),
            ..self
        }
    }

    /// The field that says what a call is about.
    pub fn target_key(input: &Value) -> Option<&'static str> {
        ["command", "cmd", "pattern", "query", "file_path", "path", "url", "skill", "name"]
            .into_iter()
            .find(|key| input[key].is_string())
    }
}

/// A field of a call's input as rules see it.
pub fn field_text(value: &Value) -> std::borrow::Cow<'_, str> {
    value.as_str().map_or_else(|| value.to_string().into(), Into::into)
}
