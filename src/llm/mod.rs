//! Asks the configured language models, in order, and knows nothing of what for.
//!
//! A call can take minutes, so the caller holds no transaction and no lock that others wait for.

mod answer;
mod anthropic;
mod budget;
mod claude_cli;
mod http;
mod openai;
mod prompt;

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use evolve_base::text;
use evolve_learn::redact;
use evolve_store::Cx;
use evolve_store::config::{Config, Model, ModelProvider, Task};
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub use answer::Unchecked;
pub use prompt::{Prompt, Request};

use crate::safety::{self, Work};

const PAUSE_BEFORE_RETRY: Duration = Duration::from_secs(1);

/// A usable answer, and what the attempt that gave it took.
pub struct Reply<T> {
    pub value: T,
    pub tokens: u32,
    pub took: Duration,
}

pub struct Answer<T> {
    pub value: T,
    pub model: String,
    /// The prompt's records that this model had room for.
    pub records: Vec<Value>,
}

/// All that a provider is given, but for the key.
#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum Outgoing {
    Post { url: String, body: Value },
    Run { command: Vec<String>, stdin: String },
}

struct Completion {
    text: String,
    /// It ran into the limit on output.
    cut_off: bool,
    tokens: Option<u32>,
}

struct Failure {
    why: String,
    remedy: Remedy,
}

/// What the second attempt does differently.
enum Remedy {
    /// The model is told what was wrong with its answer.
    Explain,
    /// The server refused the request, so JSON mode and the thinking switch are left out.
    Simplify,
    /// The server was busy or unreachable.
    Wait(Duration),
    /// No answer came, though the work may have been done and billed.
    Repeat,
    /// The key was refused, or the program is missing.
    GiveUp,
}

impl Remedy {
    fn after(self, why: impl Into<String>) -> Failure {
        Failure { why: why.into(), remedy: self }
    }
}

/// Those that name the task, and then those that name none.
pub fn models_for(config: &Config, task: Task) -> Vec<&Model> {
    let named = config.models.iter().filter(|model| model.tasks.contains(&task));
    named.chain(config.models.iter().filter(|model| model.tasks.is_empty())).collect()
}

/// The first usable answer of the task's models. Each failed attempt adds a note.
pub fn ask<T: DeserializeOwned + JsonSchema>(
    cx: Cx,
    prompt: &Prompt<T>,
    notes: &mut Vec<String>,
) -> Result<Option<Answer<T>>> {
    let config = cx.store.config();
    for model in models_for(&config, prompt.task) {
        let mut problems = Vec::new();
        let answer =
            match prompt.fitted_to(model) {
                Ok((request, records)) => converse(cx, model, request, answer::json, &mut problems)?
                    .map(|reply| Answer { value: reply.value, model: model.name(), records }),
                Err(error) => {
                    problems.push(format!("{}: {error}", model.name()));
                    None
                }
            };
        notes.extend(problems.iter().map(|problem| format!("{}, {problem}", prompt.task)));
        if answer.is_some() {
            return Ok(answer);
        }
    }
    Ok(None)
}

/// One model's answer in words.
pub fn say(cx: Cx, model: &Model, request: Request, notes: &mut Vec<String>) -> Result<Option<Reply<String>>> {
    converse(cx, model, request, |text| Ok(text.to_owned()), notes)
}

pub fn outgoing(config: &Config, model: &Model, request: &Request) -> Outgoing {
    let request = &request.without_keys(config);
    match model.provider {
        ModelProvider::Openai => openai::outgoing(model, request),
        ModelProvider::Anthropic => anthropic::outgoing(model, request),
        ModelProvider::ClaudeCli => claude_cli::outgoing(model, request),
    }
}

fn send(config: &Config, model: &Model, request: &Request) -> Result<Completion, Failure> {
    match outgoing(config, model, request) {
        Outgoing::Run { command, stdin } => claude_cli::run(model, &command, &stdin),
        Outgoing::Post { url, body } if model.provider == ModelProvider::Anthropic => {
            http::post(config, model, &url, &body, anthropic::authorise).map(|reply| anthropic::read(&reply))
        }
        Outgoing::Post { url, body } => {
            http::post(config, model, &url, &body, openai::authorise).map(|reply| openai::read(&reply))
        }
    }
}

/// One attempt and one repair. Only a pause or a fault of our own is an error.
fn converse<T>(
    cx: Cx,
    model: &Model,
    mut request: Request,
    read: impl Fn(&str) -> Result<T>,
    notes: &mut Vec<String>,
) -> Result<Option<Reply<T>>> {
    ensure!(cx.db.is_autocommit(), "a model must not be called inside a transaction");
    for is_repair in [false, true] {
        safety::check(cx.store, cx.db, Work::ModelCall)?;
        let Some(reserved) = budget::reserve(cx, model, request.tokens() + model.output_tokens())? else {
            notes.push(format!("{}: its `daily_tokens` ({}) do not cover this call", model.name(), model.daily_tokens));
            break;
        };
        let started = Instant::now();
        let sent = send(&cx.store.config(), model, &request);
        let took = started.elapsed();
        let tokens = match &sent {
            Ok(completion) => completion.tokens.unwrap_or(request.tokens() + prompt::tokens(&completion.text)),
            Err(Failure { remedy: Remedy::Repeat, .. }) => reserved.tokens,
            Err(_) => 0,
        };
        reserved.settle(cx, tokens)?;
        let Failure { why, remedy } = match sent.and_then(|completion| answer::read(&completion, &read)) {
            Ok(value) => return Ok(Some(Reply { value, tokens, took })),
            Err(failure) => failure,
        };
        // Servers echo a key that they refuse, and it may have no shape that the masks know.
        let why = model.key().into_iter().fold(why, |why, key| why.replace(&key, "[REDACTED]"));
        let why = text::brief(&redact::mask(&why), 200);
        notes.push(format!("{}: {why}", model.name()));
        match remedy {
            _ if is_repair => {}
            Remedy::Explain => request.explain(&why),
            Remedy::Simplify => request.plain = true,
            Remedy::Wait(pause) => std::thread::sleep(pause),
            Remedy::Repeat => {}
            Remedy::GiveUp => break,
        }
    }
    Ok(None)
}

/// The sum of those of a reply's token counts that it has.
fn tokens_in(usage: &Value, fields: &[&str]) -> Option<u32> {
    let sum = fields.iter().filter_map(|field| usage[field].as_u64()).fold(0, u64::saturating_add);
    (sum > 0).then(|| u32::try_from(sum).unwrap_or(u32::MAX))
}
