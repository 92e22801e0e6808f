//! The terms under which lessons are filed, so that a hook finds the few that concern a call among thousands.

use crate::call::{Call, ToolKind};
use crate::lesson::Lesson;
use crate::remedy::Remedy;
use crate::shell::{base_name, is_viewer};
use crate::text::among;
use crate::token;
use crate::trigger::Trigger;

/// Words of a command or a prompt that are looked up.
const MOST_WORDS: usize = 48;
/// Nearly every session runs these, so it takes their subcommand to point at a lesson.
const EVERYDAY: &str = "git npm npx pnpm yarn bun cargo go make uv";

pub fn key(key: &str) -> String {
    format!("key {key}")
}

/// Finds the lessons that answer a failure.
pub fn sign(sign: &str) -> String {
    format!("sign {sign}")
}

fn cue(word: &str) -> String {
    format!("cue {}", word.to_lowercase())
}

fn watch(anchor: &str) -> String {
    format!("watch {anchor}")
}

fn first_distinct<'a>(words: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let mut distinct = Vec::new();
    for word in words.take(4 * MOST_WORDS) {
        if distinct.len() < MOST_WORDS && !distinct.contains(&word) {
            distinct.push(word);
        }
    }
    distinct
}

/// Finds the lessons whose trigger or remedy a call that worked may be.
pub fn watching(call: &Call) -> Vec<String> {
    let anchors = match call.kind {
        ToolKind::Shell => first_distinct(token::anchors(call.target)),
        _ => std::iter::once(call.tool).chain(call.path().map(base_name)).collect(),
    };
    anchors.into_iter().map(watch).collect()
}

/// Finds the lessons for mistakes that tend to follow this call.
pub fn cued_by_call(call: &Call) -> Vec<String> {
    let gists: Vec<String> =
        call.parts().iter().take(8).flat_map(|part| [part.program().to_owned(), part.gist()]).collect();
    let folders = call.path().into_iter().flat_map(|path| path.match_indices('/').map(|(at, _)| &path[..=at]));
    let tool = (call.kind == ToolKind::Other).then_some(call.tool);
    first_distinct(gists.iter().map(String::as_str).chain(folders).chain(call.skill()).chain(tool))
        .into_iter()
        .map(cue)
        .collect()
}

/// The same for a prompt, which may name a program, a tool or a skill.
pub fn cued_by_prompt(prompt: &str) -> Vec<String> {
    let words = prompt.split(|c: char| !c.is_ascii_alphanumeric() && !"-_".contains(c)).filter(|word| word.len() > 1);
    first_distinct(words).into_iter().map(cue).collect()
}

pub fn cues_of(lesson: &Lesson) -> Vec<String> {
    of(lesson).into_iter().filter(|term| term.starts_with(&cue(""))).collect()
}

/// All that a lesson is filed under.
pub fn of(lesson: &Lesson) -> Vec<String> {
    let mut terms = vec![key(&lesson.key)];
    let Some(reading) = lesson.read() else { return terms };
    terms.extend(reading.support.iter().map(|episode| sign(&episode.sign)));
    terms.extend(reading.watched().into_iter().chain(&reading.remedy_in_use()).map(|trigger| watch(trigger.anchor())));
    if reading.is_timely() {
        let example = reading.example();
        let folder = |place: &str| cue(&format!("{place}/"));
        terms.extend(reading.usual(|episode| episode.skill.as_deref()).map(cue));
        terms.extend(reading.usual(|episode| episode.place.as_deref()).map(folder));
        match (reading.trigger(), &example.form) {
            _ if matches!(reading.remedy(), Some(Remedy::Root | Remedy::Quotes)) => {
                terms.extend((reading.remedy() == Some(&Remedy::Root)).then(|| cue("cd")))
            }
            (Trigger::Path(_), _) => {
                let above = example.place.as_deref().and_then(|place| place.rsplit_once('/')).map(|(above, _)| above);
                terms.extend(
                    above.filter(|above| above.contains('/')).into_iter().chain(example.place.as_deref()).map(folder),
                );
            }
            (Trigger::Command(_), Some(form)) if among(EVERYDAY, form.program()) => {
                terms.extend((form.head().len() > 1).then(|| cue(&form.head().join(" "))))
            }
            (Trigger::Command(_), Some(form)) if !is_viewer(form.program()) => terms.push(cue(form.program())),
            (Trigger::Tool(shape), _) if ToolKind::of(&shape.name) == ToolKind::Other => terms.push(cue(&shape.name)),
            _ => {}
        }
    }
    terms.sort();
    terms.dedup();
    terms
}
