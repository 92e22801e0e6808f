//! Plays steps through the learner alone, and prints what an agent would be told at each. `benches/lessons.py` runs it.
//!
//! It reads one JSON step a line, and answers each with one line. It has no entries, rules or other workspaces.

use std::collections::{HashMap, HashSet};
use std::io::{BufRead, Write};

use anyhow::Result;
use chrono::{DateTime, Utc};
use evolve_learn::{Book, Call, Language, Lesson, Mark, Report, Standing, Trail, Verdict, need, output, terms};
use serde::Deserialize;
use serde_json::{Map, Value, json};

/// Characters for a session's briefing, and again for its cues.
const BUDGET: usize = 1_400;

#[derive(Deserialize)]
struct Step {
    at: DateTime<Utc>,
    session: i64,
    folder: String,
    prompt: Option<String>,
    tool: String,
    target: String,
    input: Map<String, Value>,
    report: Report,
    output: String,
}

#[derive(Default)]
struct Context {
    root: String,
    trail: Trail,
    told: HashSet<String>,
    cued_chars: usize,
}

impl Context {
    /// The confirmed lessons that are news and fit, the most needed first.
    fn tell<'a>(
        &mut self,
        lessons: impl Iterator<Item = &'a Lesson>,
        now: DateTime<Utc>,
        mut room: usize,
        most: usize,
    ) -> Vec<String> {
        let mut ranked: Vec<_> = lessons.filter_map(|lesson| Some((&lesson.key, lesson.read()?))).collect();
        ranked.retain(|(_, reading)| reading.is_timely() && !reading.is_a_bypass());
        let weight = |reading: &evolve_learn::Reading| need(reading.evidence, (now - reading.last).num_days());
        ranked.sort_by(|a, b| weight(&b.1).total_cmp(&weight(&a.1)));
        let mut lines = Vec::new();
        for (key, reading) in ranked {
            let line = reading.words(Language::English).line();
            if lines.len() < most && line.len() + 3 <= room && self.told.insert(key.clone()) {
                room -= line.len() + 3;
                lines.push(line);
            }
        }
        lines
    }
}

fn main() -> Result<()> {
    let (mut book, mut contexts, mut out) = (Book::default(), HashMap::<i64, Context>::new(), std::io::stdout().lock());
    for (number, line) in (0..).zip(std::io::stdin().lock().lines()) {
        let step: Step = serde_json::from_str(&line?)?;
        let is_new = !contexts.contains_key(&step.session);
        let context =
            contexts.entry(step.session).or_insert_with(|| Context { root: step.folder.clone(), ..Context::default() });
        let briefing = if is_new { context.tell(book.lessons(), step.at, BUDGET, usize::MAX) } else { Vec::new() };
        let (mut answer, mut judged) = (Vec::new(), Value::Null);
        let cues = if let Some(prompt) = &step.prompt {
            terms::cued_by_prompt(prompt)
        } else {
            let is_kept = step.report == Report::Error || output::can_hold_an_error(&step.output);
            let (kept, root) =
                (if is_kept { output::excerpt(&step.output) } else { String::new() }, context.root.clone());
            let mark = Mark { at: step.at, call: number, session: step.session };
            let call =
                Call::new(&step.tool, &step.target, &step.input, step.report, &kept).placed(mark, &root, &step.folder);
            let verdict = Verdict::of(&call);
            let news = context.trail.follow(&call, &verdict);
            book.take(&call, &verdict, &news);
            let known = news
                .sign
                .as_ref()
                .and_then(|sign| book.answer(sign, 0)?.read())
                .filter(|reading| !reading.is_a_bypass());
            answer.extend(known.map(|reading| reading.words(Language::English).line()));
            answer.extend(book.riddle(&news).and_then(|lesson| Some(lesson.read()?.question(Language::English))));
            judged = json!({"outcome": verdict.outcome, "fault": verdict.fault.map(|fault| format!("{fault:?}")), "episodes": news.episodes});
            terms::cued_by_call(&call)
        };
        let cued = context.tell(
            cues.iter().flat_map(|term| book.under(term)),
            step.at,
            BUDGET.saturating_sub(context.cued_chars),
            2,
        );
        context.cued_chars += cued.concat().len();
        writeln!(out, "{}", json!({"briefing": briefing, "answer": answer, "cued": cued, "judged": judged}))?;
    }
    let entries = book
        .lessons()
        .filter_map(Lesson::read)
        .filter(|reading| reading.standing == Standing::Confirmed && reading.occasions >= 2);
    Ok(writeln!(out, "{}", json!(entries.map(|reading| reading.words(Language::English).line()).collect::<Vec<_>>()))?)
}
