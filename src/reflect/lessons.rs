//! The third step: lessons that are in the day's notes and that nobody logged.

use anyhow::{Result, ensure};
use evolve_base::search_terms;
use evolve_base::text::pattern;
use evolve_store::Cx;
use evolve_store::config::{Language, Task};
use evolve_store::database::Sql;
use evolve_store::memory::entry::Writer;
use evolve_store::memory::{Content, Item, Kind, Priority, State};
use schemars::JsonSchema;
use serde::Deserialize;

use super::records;
use super::sieve::{self, Sieve, cites};
use crate::llm::{self, Prompt, Unchecked};
use crate::review::reflection::Reflection;
use crate::review::{self, Day};

/// The Source of entries that a model wrote.
const SOURCE: &str = "model";

pub fn is_model_written(entry: &Item) -> bool {
    entry.content.source.as_deref() == Some(SOURCE)
}

#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Lessons {
    lessons: Vec<Unchecked<Lesson>>,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
struct Lesson {
    summary: String,
    action: String,
    evidence: Vec<String>,
}

cites!(Lesson);

/// `None` if every note has its entry. Those that read like lessons come first.
pub fn prompt(cx: Cx, lang: Language, day: &Day) -> Result<Option<Prompt<Lessons>>> {
    let mut notes = Vec::new();
    for note in &day.notes {
        if !has_given_a_lesson(cx, &note.reference)? && !review::is_logged(cx, &note.content.summary)? {
            notes.push(note);
        }
    }
    notes.sort_by_key(|note| !review::reads_like_a_lesson(note));
    let records = records::notes(cx, notes)?;
    let instructions = super::instructions(include_str!("prompts/lessons.md"), lang);
    Ok((!records.is_empty()).then(|| Prompt::new(Task::Lessons, instructions, records)))
}

pub fn write(cx: Cx, prompt: &Prompt<Lessons>, reflection: &mut Reflection) -> Result<()> {
    let Some(answer) = llm::ask(cx, prompt, &mut reflection.notes)? else { return Ok(()) };
    let writer = Writer::open(cx)?;
    let mut sieve = Sieve::new(&answer.records, &mut reflection.dropped);
    reflection.lessons = sieve.keep("lesson", answer.value.lessons, |lesson: Lesson| {
        let entry = writer.add(Kind::Learning, &lesson.check(cx, &answer.model)?)?;
        for note in &lesson.evidence {
            cx.db.run("INSERT OR IGNORE INTO reflected_notes VALUES (?, ?)", (cx.ws.id, note))?;
        }
        Ok(entry.reference)
    });
    Ok(())
}

fn has_given_a_lesson(cx: Cx, note: &str) -> Result<bool> {
    Ok(cx.db.count("SELECT count(*) FROM reflected_notes WHERE workspace = ? AND note = ?", (cx.ws.id, note))? > 0)
}

/// What an agent would copy as it stands: code, long options, paths, and the names of files and hosts.
fn literals(text: &str) -> impl Iterator<Item = &str> {
    let literal = pattern!(
        r"`[^`\n]+`|--[a-z][a-z-]*|[A-Za-z0-9_~.-]*/[A-Za-z0-9_./-]*[A-Za-z0-9]|[A-Za-z0-9_-]+(\.[A-Za-z0-9_-]+)*\.[A-Za-z0-9]{2,}"
    );
    literal.find_iter(text).map(|found| found.as_str().trim_matches('`'))
}

impl Lesson {
    /// An entry is recalled without anyone's approval, so it must keep close to its notes.
    fn check(&self, cx: Cx, model: &str) -> Result<Content> {
        let (summary, action) = (
            sieve::unapproved_line("summary", &self.summary, 300)?,
            sieve::unapproved_line("action", &self.action, 600)?,
        );
        sieve::check_advice(&format!("{summary}\n{action}"))?;
        let mut noted = String::new();
        for note in &self.evidence {
            ensure!(!has_given_a_lesson(cx, note)?, "{note} has given a lesson already");
            noted += &format!("{}\n", Item::only(cx, "evidence", note)?.content.summary);
        }
        let is_grounded = |text: &str, one_in: usize| {
            let words = search_terms::stems(text);
            !words.is_empty() && words.intersection(&search_terms::stems(&noted)).count() * one_in >= words.len()
        };
        ensure!(is_grounded(&summary, 2) && is_grounded(&action, 4), "its notes do not say this");
        ensure!(
            literals(&format!("{summary}\n{action}"))
                .all(|literal| noted.to_lowercase().contains(&literal.to_lowercase())),
            "it names a command, a path or an address that its notes do not"
        );
        ensure!(!review::is_logged(cx, &summary)?, "an entry says this already");
        Ok(Content {
            summary,
            details: Some(format!("Written by the model {model} from {}.", self.evidence.join(", "))),
            suggested_action: Some(action),
            category: Some("model-written".into()),
            priority: Some(Priority::Low.to_string()),
            status: Some(State::Pending.to_string()),
            area: Some("config".into()),
            source: Some(SOURCE.into()),
            ..Content::default()
        })
    }
}
