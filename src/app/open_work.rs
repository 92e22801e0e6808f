//! What the last days of work left undone.

use anyhow::Result;
use chrono::TimeDelta;
use evolve_base::text;
use evolve_store::Cx;
use evolve_store::memory::{Item, language};

use super::recall::inline;
use crate::observe::Session;

const TO_DO: [&str; 18] = [
    "[ ]",
    "todo",
    "to do",
    "next step",
    "next steps",
    "unfinished",
    "open work",
    "open item",
    "open items",
    "follow-up",
    "follow up",
    "tomorrow",
    "still to do",
    "待办",
    "未完成",
    "明天",
    "下一步",
    "to-do",
];

fn is_a_to_do(note: &str) -> bool {
    let note = note.to_lowercase();
    let ends_there = |start: &&str| {
        note.strip_prefix(*start)
            .is_some_and(|rest| !start.ends_with(text::is_word_char) || !rest.starts_with(text::is_word_char))
    };
    TO_DO.iter().any(ends_there)
}

/// The last session if it was cut off, to-do notes, and entries in progress.
pub fn open_work(cx: Cx, current: Option<&Session>) -> Result<Vec<String>> {
    // Three days reach back over a weekend.
    let since = cx.today() - TimeDelta::days(3);
    let mut work = Vec::new();
    let pick = |english: String, chinese: String| language(cx).map(|lang| lang.pick(english, chinese));
    // Once another session has been at work, the owner has moved on.
    let last = Session::last_asked(cx, cx.ws.start_of(since), current)?;
    if let Some(session) = last.filter(|session| session.is_over(cx.now()))
        && let Some(request) = session.open_request(cx.db)?
    {
        let (day, request) = (cx.ws.day_of(session.last_active), inline(&request, 160));
        work.push(pick(
            format!("A session on {day} ended unfinished. Its last request was: “{request}”"),
            format!("{day} 的一个会话没有完成。最后的请求是：“{request}”"),
        )?);
    }
    for note in Item::notes(cx, since..=cx.today())? {
        let said = &note.content.summary;
        if !said.starts_with("[x]")
            && std::iter::once(said).chain(&note.content.category).any(|text| is_a_to_do(text))
            && !note.is_suspect()
            && !note.muted
        {
            let (day, said) = (note.content.day().unwrap_or(since), inline(said.trim_start_matches("[ ]"), 200));
            work.push(
                note.attributed(pick(format!("Noted as open on {day}: {said}"), format!("{day} 记下的待办：{said}"))?),
            );
        }
    }
    for entry in Item::in_progress(cx, 2)?.iter().filter(|entry| !entry.is_suspect() && !entry.muted) {
        let said = format!("[{}] {}", entry.reference, inline(&entry.content.summary, 160));
        work.push(entry.attributed(pick(format!("In progress: {said}"), format!("进行中：{said}"))?));
    }
    Ok(work)
}
