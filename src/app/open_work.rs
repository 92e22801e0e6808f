//! What the last days of work left undone.

use anyhow::Result;
use chrono::TimeDelta;

use super::recall::inline;
use crate::env::Cx;
use crate::memory::{Item, language};
use crate::observe::Session;
use crate::text;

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
    let condition = "workspace = ? AND host IS NOT NULL AND asked IS NOT NULL AND last_active >= ? AND key IS NOT ? ORDER BY last_active DESC LIMIT 1";
    let last =
        Session::select(cx.db, condition, (cx.ws.id, cx.ws.start_of(since), current.map(|current| current.key)))?.pop();
    if let Some(session) = last.filter(|session| session.is_over(cx.now()))
        && let Some(request) = session.open_request(cx.db)?
    {
        let (day, request) = (cx.ws.day_of(session.last_active), inline(&request, 160));
        work.push(pick(
            format!("A session on {day} ended unfinished. Its last request was: “{request}”"),
            format!("{day} 的一个会话没有完成。最后的请求是：“{request}”"),
        )?);
    }
    for note in Item::select(
        cx.db,
        "workspace = ? AND kind = 'note' AND day BETWEEN ? AND ? AND present ORDER BY day DESC, line",
        (cx.ws.id, since, cx.today()),
    )? {
        let said = &note.content.summary;
        if !said.starts_with("[x]")
            && std::iter::once(said).chain(&note.content.category).any(|text| is_a_to_do(text))
            && !note.is_suspect()
        {
            let (day, said) = (note.content.logged.unwrap_or(since), inline(said.trim_start_matches("[ ]"), 200));
            work.push(
                note.attributed(pick(format!("Noted as open on {day}: {said}"), format!("{day} 记下的待办：{said}"))?),
            );
        }
    }
    let in_progress = "workspace = ? AND state = 'in_progress' AND kind != 'memory' AND present AND coalesce(day, '') <= ? ORDER BY day DESC LIMIT 2";
    for entry in Item::select(cx.db, in_progress, (cx.ws.id, cx.today()))?.iter().filter(|entry| !entry.is_suspect()) {
        let said = format!("[{}] {}", entry.reference, inline(&entry.content.summary, 160));
        work.push(entry.attributed(pick(format!("In progress: {said}"), format!("进行中：{said}"))?));
    }
    Ok(work)
}
