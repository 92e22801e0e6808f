//! The one event type. Its constructors cut and mask, so an event never holds more than an excerpt.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::classify;
use crate::choice::choice;
use crate::clock::Instant;
use crate::text::{self, pattern};
use crate::{fingerprint, redact};

/// The tags around everything that we put before an agent, by which it is never captured again.
pub const MARK: (&str, &str) = ("<evolve-recall>", "</evolve-recall>");

const PROMPT_CHARS: usize = 200;
const TARGET_CHARS: usize = 1_000;
const FIELD_CHARS: usize = 200;
const ERROR_CHARS: usize = 400;
/// Bytes read from each end of a failed call's output.
const OUTPUT_EDGE: usize = 20_000;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Event {
    pub at: Instant,
    pub what: What,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum What {
    Prompt(String),
    /// A call that is seen as it starts, or whole.
    Call(Attempt, Option<Finish>),
    /// The result of the call with this id.
    Result(String, Finish),
    SkillUsed(String),
    Answered,
    Interrupted,
    ApiError(String),
    OutOfBudget,
    Compacted,
    Closed,
}

choice!(Outcome { Ok = "ok", Failed = "failed", Refused = "refused", Cancelled = "cancelled" });

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Attempt {
    pub id: String,
    pub tool: String,
    /// The command, file or query that the call is about.
    pub target: String,
    pub input: BTreeMap<String, String>,
    /// Calls of one model response share it.
    pub round: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Finish {
    pub outcome: Outcome,
    pub duration_ms: Option<u32>,
    pub output_hash: Option<String>,
    pub error: Option<String>,
    /// The error's fingerprints, the main one first.
    pub patterns: Vec<String>,
}

/// What a tool does, whatever its host calls it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ToolKind {
    Shell,
    Read,
    Write,
    Search,
    /// Takes as long as a person or another agent does.
    Wait,
    Ours,
    Other,
}

impl ToolKind {
    pub fn of(tool: &str) -> Self {
        match tool.to_lowercase().as_str() {
            "bash" | "exec" | "terminal" | "shell" | "powershell" => Self::Shell,
            "read" | "read_file" => Self::Read,
            "edit" | "multiedit" | "write" | "notebookedit" | "write_file" | "patch" | "apply_patch" => Self::Write,
            "grep" | "glob" | "search_files" | "websearch" | "web_search" => Self::Search,
            "askuserquestion" | "exitplanmode" | "clarify" => Self::Wait,
            name if name.contains("evolve__") => Self::Ours,
            _ => Self::Other,
        }
    }
}

/// Masks a little more than is kept, so that a secret at the cut is still recognised.
pub fn excerpt(text: &str, max: usize) -> String {
    let mut masked = redact::mask(&text::clip(text, max + 300));
    if masked.contains('\0') {
        masked.retain(|c| c != '\0');
    }
    text::clip(masked.trim(), max)
}

fn without_our_text(text: &str) -> std::borrow::Cow<'_, str> {
    if !text.contains(MARK.0) {
        return text.into();
    }
    pattern!(r"(?s)<evolve-recall>.*?(</evolve-recall>|\z)").replace_all(text, "")
}

impl What {
    /// What a user's message amounts to, once the host's own additions are gone.
    pub fn from_user(text: &str) -> Option<Self> {
        if text.starts_with("[Request interrupted by user") {
            return Some(Self::Interrupted);
        }
        Self::own_words(text).map(|words| Self::Prompt(text::one_line(&excerpt(&words, PROMPT_CHARS))))
    }

    /// A user's message without our text and the host's.
    pub fn own_words(text: &str) -> Option<String> {
        text::non_empty(&classify::own_words(&without_our_text(text)))
    }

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
        let field = |(key, value): (&String, &Value)| {
            let max = if Some(key.as_str()) == target_key { TARGET_CHARS } else { FIELD_CHARS };
            let name = key.to_ascii_lowercase();
            let secret = name.ends_with("token")
                || text::has_any(&name, &["password", "secret", "apikey", "api_key", "authorization"]);
            (
                excerpt(key, 60),
                if secret { "[REDACTED]".to_owned() } else { excerpt(&without_our_text(&field_text(value)), max) },
            )
        };
        let input: BTreeMap<String, String> = input.as_object().into_iter().flatten().take(16).map(field).collect();
        let target = target_key.and_then(|key| input.get(key)).cloned().unwrap_or_default();
        Self {
            id: text::clip(id, 200),
            tool: excerpt(tool, 100),
            target,
            input,
            round: round.map(|round| text::clip(round, 100)),
        }
    }

    /// The field that says what a call is about.
    pub fn target_key(input: &Value) -> Option<&'static str> {
        ["command", "cmd", "pattern", "query", "file_path", "path", "url", "skill", "name"]
            .into_iter()
            .find(|key| input[key].is_string())
    }

    /// The skill that the call loads. Hosts without a skill tool read its file.
    pub fn skill(&self, reads_skill_files: bool) -> Option<String> {
        let name = match self.tool.as_str() {
            "Skill" | "skill_view" => self.target.as_str(),
            tool if reads_skill_files && ToolKind::of(tool) == ToolKind::Read => {
                self.target.strip_suffix("/SKILL.md")?
            }
            _ => return None,
        };
        text::non_empty(name.rsplit(['/', ':']).next()?)
    }
}

/// A field of a call's input as rules see it.
pub fn field_text(value: &Value) -> std::borrow::Cow<'_, str> {
    value.as_str().map_or_else(|| value.to_string().into(), Into::into)
}

impl Finish {
    pub fn ok(output: &str) -> Self {
        let output_hash = (!output.is_empty()).then(|| text::sha256(output)[..16].to_owned());
        Self { outcome: Outcome::Ok, duration_ms: None, output_hash, error: None, patterns: Vec::new() }
    }

    /// A result that the host flagged as an error. It may be a refusal or a cancellation.
    pub fn flagged(output: &str) -> Self {
        let outcome = classify::outcome_of(output);
        if outcome != Outcome::Failed {
            let error = classify::reason_given(output).map(|reason| text::one_line(&excerpt(reason, PROMPT_CHARS)));
            return Self { outcome, error, ..Self::ok("") };
        }
        let output = without_our_text(output);
        let head = output.floor_char_boundary(OUTPUT_EDGE);
        let tail = output.ceil_char_boundary(output.len().saturating_sub(OUTPUT_EDGE)).max(head);
        let output =
            redact::mask(&format!("{}{}{}", &output[..head], if tail > head { "\n" } else { "" }, &output[tail..]));
        let prints = fingerprint::of(&output);
        let error = prints.first().map_or_else(|| fingerprint::without_colour(&output), |print| print.line.clone());
        Self {
            outcome,
            error: Some(excerpt(&error, ERROR_CHARS)),
            patterns: prints.into_iter().map(|print| print.pattern).collect(),
            ..Self::ok("")
        }
    }

    pub fn of(flagged: bool, output: &str) -> Self {
        if flagged { Self::flagged(output) } else { Self::ok(output) }
    }

    /// Hermes flags nothing; its tools answer with JSON that tells.
    pub fn from_json_result(result: &str) -> Self {
        let value: Value =
            serde_json::Deserializer::from_str(result).into_iter().next().and_then(Result::ok).unwrap_or_default();
        let said = |key: &str| value[key].as_str().unwrap_or_default();
        // Such as a `grep` that finds nothing.
        let is_expected = said("exit_code_meaning").contains("not an error");
        let exit_code = value["exit_code"].as_i64().filter(|code| *code != 0 && !is_expected);
        if exit_code.is_none()
            && said("error").is_empty()
            && value["success"] != false
            && !result.starts_with("Error executing tool")
        {
            return Self::ok(result);
        }
        let exit_line = exit_code.map(|code| format!("Exit code {code}")).unwrap_or_default();
        Self::flagged(
            if value.is_object() {
                format!("{}\n{exit_line}\n{}", said("error"), said("output"))
            } else {
                result.to_owned()
            }
            .trim(),
        )
    }

    pub fn taking(self, duration_ms: Option<f64>) -> Self {
        Self { duration_ms: duration_ms.map(|ms| ms as u32), ..self }
    }
}

/// The text of a message's content, which is a string or a list of blocks.
pub fn text_of(content: &Value) -> String {
    match content {
        Value::String(text) => text.clone(),
        Value::Array(blocks) => {
            blocks.iter().filter_map(|block| block["text"].as_str().or(block.as_str())).collect::<Vec<_>>().join("\n")
        }
        Value::Object(result) => result.get("content").map(text_of).unwrap_or_default(),
        _ => String::new(),
    }
}
