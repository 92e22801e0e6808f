//! The table of tools: a name, when to call it, and the operation behind it.

use std::sync::{Arc, LazyLock};

use anyhow::Result;
use rmcp::model::{MetaObject, Tool, ToolAnnotations};
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use super::{arguments, schema};
use crate::app::{self, Operation};

type Handler = Box<dyn Fn(Operation, Value) -> Result<Value> + Send + Sync>;

pub struct Entry {
    pub definition: Tool,
    operation: Handler,
}

#[derive(Clone, Copy, PartialEq)]
enum Effect {
    Reads,
    Adds,
    /// May reach the owner's chat.
    Reports,
    Erases,
}

pub static TOOLS: LazyLock<Vec<Entry>> = LazyLock::new(|| {
    vec![
        tool(
            "self_improvement_log",
            "Record a lesson. Call it right after a command fails unexpectedly, the user corrects you, you find a better way, or the user asks for something you cannot do. If it happened before, the answer has the earlier fix.",
            Effect::Adds,
            app::log::log,
        )
        .always_loaded(),
        tool(
            "search_learnings",
            "Search past lessons, errors, notes and memories. Call it before a non-trivial task, and with the error text when something fails.",
            Effect::Reads,
            app::find::search,
        )
        .always_loaded(),
        tool("record_signal", "Report how a skill did. Call it once after each task that used a skill or should have.", Effect::Adds, app::signal::record),
        tool(
            "propose_patch",
            "Propose an edit to a skill's SKILL.md, or a new skill. Call it when a skill keeps failing the same way. Nothing changes until the owner approves.",
            Effect::Adds,
            app::patch::propose,
        ),
        tool(
            "daily_review",
            "Review a day and write the result into its daily file. Call it at the end of a day, then log the notes that it returns as unlogged.",
            Effect::Reports,
            app::daily_review::review,
        ),
        tool("remember", "Keep a note for today, or a lasting fact, preference, decision or procedure. Call it when the user says something worth knowing later, and with `quote` when they state a rule.", Effect::Adds, app::remember::remember).always_loaded(),
        tool(
            "update_learning",
            "Reword or close an entry, add a note, mark it as a repeat, or forget a memory. Call it when you fixed the cause, and with a verdict after following a lesson.",
            Effect::Erases,
            app::update::update,
        ),
        tool("session_context", "Get recent notes, open work, and the lessons and rules that apply. Call it at the start of a session.", Effect::Reads, app::context::context),
        tool("evolution_status", "See each skill's results, failure patterns, proposals and trials. Call it before proposing a change.", Effect::Reads, app::status::status),
        tool(
            "propose_rule",
            "Propose a hint, warning, block, rewrite or required command for matching tool calls. Call it when a command keeps failing and you know what works, or the user had to repeat an instruction. Returns a backtest; the owner must approve.",
            Effect::Adds,
            app::rule::propose,
        ),
    ]
});

fn tool<A, R>(
    name: &'static str,
    description: &'static str,
    effect: Effect,
    operation: fn(Operation, A) -> Result<R>,
) -> Entry
where
    A: DeserializeOwned + JsonSchema + 'static,
    R: Serialize + JsonSchema + 'static,
{
    let annotations = ToolAnnotations::new()
        .read_only(effect == Effect::Reads)
        .destructive(effect == Effect::Erases)
        .idempotent(effect == Effect::Reads)
        .open_world(effect == Effect::Reports);
    let definition = Tool::new(name, description, schema::input::<A>())
        .with_raw_output_schema(Arc::new(schema::output::<R>()))
        .annotate(annotations);
    Entry {
        definition,
        operation: Box::new(move |op, arguments| {
            Ok(serde_json::to_value(operation(op, serde_json::from_value(arguments)?)?)?)
        }),
    }
}

impl Entry {
    /// Claude Code hides other tools until the agent searches for them.
    fn always_loaded(self) -> Self {
        let meta = MetaObject(Map::from_iter([("anthropic/alwaysLoad".to_owned(), Value::Bool(true))]));
        Self { definition: self.definition.with_meta(meta), ..self }
    }

    pub fn call(&self, op: Operation, given: Map<String, Value>) -> Result<Value> {
        let (arguments, warnings) = arguments::normalise(&self.definition.input_schema, given)?;
        let mut result = (self.operation)(op, arguments.into())?;
        let own = result["warnings"].as_array().cloned().unwrap_or_default();
        result["warnings"] = warnings.into_iter().map(Value::from).chain(own).collect();
        Ok(result)
    }
}

/// A result as text. OpenClaw shows it twice unless that is its indented JSON, and a hook injects the text as it is.
pub fn as_text(result: &Value) -> String {
    result["text"].as_str().filter(|_| result["on_prompt"] == true).map_or_else(|| format!("{result:#}"), str::to_owned)
}

/// The content of `schemas/`: each tool's name and definition.
pub fn schemas() -> Vec<(String, Value)> {
    TOOLS.iter().map(|tool| (tool.definition.name.to_string(), json!(tool.definition))).collect()
}
