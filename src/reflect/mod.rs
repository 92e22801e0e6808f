//! Deep reflection: a language model names the causes behind a day's figures, drafts changes, and finds unlogged lessons.
//!
//! What a model returns is checked like any other input. It can add proposals and marked lessons, and decides nothing.

mod causes;
mod drafts;
mod lessons;
mod records;
mod sieve;
mod wordings;

use anyhow::{Result, ensure};
use chrono::NaiveDate;
use evolve_learn::redact;
use evolve_store::Cx;
use evolve_store::config::{Config, Language, Task};
use evolve_store::database::Sql;
use evolve_store::ledger::{self, Act, Door};
use evolve_store::memory::{language, mirror};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;

pub use lessons::is_model_written;

use crate::llm::{self, Outgoing, Prompt};
use crate::review::Day;
use crate::review::reflection::Reflection;

/// A request that a reflection would make.
#[derive(Serialize)]
pub struct Planned {
    pub task: Task,
    pub model: String,
    /// It is made only if the models before it fail.
    pub fallback: bool,
    #[serde(flatten)]
    pub outgoing: Outgoing,
}

/// Whether a model is configured for any of its steps.
pub fn is_set_up(config: &Config) -> bool {
    [Task::Reflect, Task::Lessons].iter().any(|task| !llm::models_for(config, *task).is_empty())
}

/// Reflects on a day and stores the report. Without a usable answer, that is the plain analysis with a note.
pub fn run(cx: Cx, door: Door, date: NaiveDate) -> Result<Reflection> {
    let (day, lang) = gather(cx, date)?;
    let mut reflection = Reflection::plain(lang, &day);
    let (troubles, notes) = (records::troubles(cx, &day)?, lessons::prompt(cx, lang, &day)?);
    if troubles.is_empty() {
        reflection
            .notes
            .push(lang.pick("The day has no errors or waste to explain.", "当天没有需要分析的错误或浪费。").into());
    } else {
        causes::find(cx, &causes::prompt(lang, troubles.clone()), &mut reflection)?;
        if reflection.model.is_none() {
            let note = match llm::models_for(&cx.store.config(), Task::Reflect).is_empty() {
                true => lang.pick("No model is set up, so this is the plain analysis.", "未配置模型，以下为基础分析。"),
                false => lang.pick(
                    "No model gave a usable answer, so this is the plain analysis.",
                    "没有模型给出可用的回答，以下为基础分析。",
                ),
            };
            reflection.notes.insert(0, note.into());
        }
    }
    if !reflection.recommendations.is_empty() {
        let prompt = drafts::prompt(cx, lang, &day, troubles, &reflection.recommendations)?;
        drafts::propose(cx, door, &prompt, &mut reflection)?;
    }
    if let Some(prompt) = notes {
        lessons::write(cx, &prompt, &mut reflection)?;
    }
    if let Some(prompt) = wordings::prompt(cx, lang)? {
        wordings::write(cx, door, &prompt, &mut reflection)?;
    }
    cx.db.atomically(|| {
        reflection.store(cx)?;
        let Reflection { model, proposals, lessons, dropped, .. } = &reflection;
        let detail = json!({"model": model, "proposals": proposals, "lessons": lessons, "dropped": dropped.len()});
        ledger::record(cx, door, Act::Reflected, &date.to_string(), detail)
    })?;
    Ok(reflection)
}

/// The requests of [`run`], none of which is made. The one for drafts lacks the recommendations, which a model has yet to write.
pub fn plan(cx: Cx, date: NaiveDate) -> Result<Vec<Planned>> {
    let (day, lang) = gather(cx, date)?;
    let (config, troubles) = (cx.store.config(), records::troubles(cx, &day)?);
    let mut planned = Vec::new();
    if !troubles.is_empty() && !llm::models_for(&config, Task::Reflect).is_empty() {
        planned.extend(requests(&config, &causes::prompt(lang, troubles.clone())));
        planned.extend(requests(&config, &drafts::prompt(cx, lang, &day, troubles, &[])?));
    }
    planned.extend(lessons::prompt(cx, lang, &day)?.iter().flat_map(|prompt| requests(&config, prompt)));
    planned.extend(wordings::prompt(cx, lang)?.iter().flat_map(|prompt| requests(&config, prompt)));
    Ok(planned)
}

fn requests<T: JsonSchema>(config: &Config, prompt: &Prompt<T>) -> Vec<Planned> {
    let models = llm::models_for(config, prompt.task).into_iter();
    let fitted = models.filter_map(|model| Some((model, prompt.fitted_to(model).ok()?.0)));
    let planned = fitted.enumerate().map(|(at, (model, request))| Planned {
        task: prompt.task,
        model: model.name(),
        fallback: at > 0,
        outgoing: match llm::outgoing(config, model, &request) {
            Outgoing::Post { url, body } => Outgoing::Post { url: redact::mask(&url), body },
            run => run,
        },
    });
    planned.collect()
}

fn gather(cx: Cx, date: NaiveDate) -> Result<(Day, Language)> {
    ensure!(date <= cx.today(), "`date` is in the future; today is {} in this workspace", cx.today());
    ensure!(!cx.store.config().excludes(&cx.ws.root), "this workspace is under `exclude`, so no model is told of it");
    mirror::refresh(cx)?;
    Ok((Day::gather(cx, date)?, language(cx)?))
}

fn instructions(template: &str, lang: Language) -> String {
    template.replace("{data}", include_str!("prompts/data.md")).replace("{language}", lang.pick("English", "Chinese"))
}
