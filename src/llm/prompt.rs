//! Masks a prompt and fits it into a model's context. No other way leads to a [`Request`].

use std::marker::PhantomData;

use anyhow::{Result, ensure};
use evolve_base::text::pattern;
use evolve_learn::redact;
use evolve_store::config::{Config, Model, Task};
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::Value;

const REPAIR: &str = include_str!("repair.md");
/// Tokens kept free for the chat template and for a repair's explanation.
const MARGIN: u32 = 200;

/// A question whose answer is a `T` in JSON.
pub struct Prompt<T> {
    pub task: Task,
    instructions: String,
    records: Vec<Value>,
    carried: Option<Vec<Value>>,
    answer: PhantomData<T>,
}

#[derive(Clone)]
pub struct Request {
    pub(super) system: String,
    pub(super) user: String,
    schema: Option<Value>,
    /// Without the options that a server may not know.
    pub(super) plain: bool,
}

impl<T: JsonSchema> Prompt<T> {
    /// `records` are quoted data, the most important first. Each is one line of JSON, which its text cannot leave.
    pub fn new(task: Task, instructions: String, records: Vec<Value>) -> Self {
        Self { task, instructions, records, carried: None, answer: PhantomData }
    }

    /// Adds records from an earlier answer. They have room of their own, so they never change what else is sent.
    pub fn carrying(self, records: Vec<Value>) -> Self {
        Self { carried: Some(records), ..self }
    }

    /// The request, and the records that are in it.
    pub fn fitted_to(&self, model: &Model) -> Result<(Request, Vec<Value>)> {
        let room = room_in(model).saturating_sub(tokens(&self.instructions));
        let set_aside = if self.carried.is_some() { room / 4 } else { 0 };
        let mut records = fitting(&self.records, room - set_aside);
        ensure!(!records.is_empty(), "its `context_tokens` ({}) leave no room for evidence", model.context_tokens());
        records.extend(fitting(self.carried.as_deref().unwrap_or_default(), set_aside));
        let user = records.iter().map(Value::to_string).collect::<Vec<_>>().join("\n");
        Ok((Request { system: self.instructions.clone(), user, schema: Some(schema::<T>()), plain: false }, records))
    }
}

impl Request {
    /// A question in words, which is of no use unless all of it fits.
    pub fn whole(model: &Model, system: &str, user: &str) -> Result<Self> {
        let request = Self { system: redact::mask(system), user: redact::mask(user), schema: None, plain: false };
        ensure!(
            request.tokens() <= room_in(model),
            "about {} tokens and the answer do not fit in its `context_tokens` ({})",
            request.tokens(),
            model.context_tokens()
        );
        Ok(request)
    }

    /// One provider must not be told another's key.
    pub(super) fn without_keys(&self, config: &Config) -> Self {
        Self { system: config.mask_keys(&self.system), user: config.mask_keys(&self.user), ..self.clone() }
    }

    pub(super) fn tokens(&self) -> u32 {
        tokens(&self.system) + tokens(&self.user)
    }

    pub(super) fn schema(&self) -> Option<&Value> {
        self.schema.as_ref().filter(|_| !self.plain)
    }

    /// A question in words is asked again as it is, since its answers are compared with others.
    pub(super) fn explain(&mut self, problem: &str) {
        if self.schema.is_some() {
            // A parser's error quotes the answer, which may echo a transcript and must not join the instructions.
            self.system += &REPAIR.replace("{problem}", &pattern!(r#"".*"#).replace(problem, "…"));
        }
    }
}

fn room_in(model: &Model) -> u32 {
    model.context_tokens().saturating_sub(model.output_tokens() + MARGIN)
}

fn fitting(records: &[Value], mut room: u32) -> Vec<Value> {
    let fits = |record: &Value| room.checked_sub(tokens(&record.to_string()) + 1).map(|left| room = left).is_some();
    records.iter().map(masked).filter(fits).collect()
}

/// Null fields are left out too, since they only take up room.
fn masked(value: &Value) -> Value {
    match value {
        Value::String(text) => redact::mask(text).into(),
        Value::Array(items) => items.iter().map(masked).collect(),
        Value::Object(fields) => {
            fields.iter().filter(|(_, value)| !value.is_null()).map(|(name, value)| (name, masked(value))).collect()
        }
        other => other.clone(),
    }
}

/// An estimate on the high side: small models spend a token on each digit and on most marks.
pub(super) fn tokens(text: &str) -> u32 {
    let quarters = text.chars().map(|c| match c {
        'a'..='z' | ' ' => 1,
        'A'..='Z' => 2,
        _ if c.is_ascii() => 4,
        _ => 6,
    });
    quarters.sum::<u32>().div_ceil(4)
}

/// Flat and with no declared draft, which every provider takes.
fn schema<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft07().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    settings.into_generator().into_root_schema_for::<T>().to_value()
}
