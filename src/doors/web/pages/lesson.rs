//! One lesson, entry, note or memory: its whole text, its episodes and its kin, and correcting it.

use anyhow::{Result, bail};
use axum::extract::Path;
use axum::response::Response;
use evolve_entries::markdown;
use evolve_store::ids::WorkspaceId;
use evolve_store::memory::{Item, Kind, State};
use maud::{Markup, html};

use super::lessons::{marks, state_badge};
use crate::app::browse::lessons::{self, Detail, is_open};
use crate::app::known::{Known, Subject, What};
use crate::app::{Operation, steer, update};
use crate::doors::web::access::{Done, Fields, Submission, Visit};
use crate::doors::web::layout::{Content, Tab, View};
use crate::doors::web::parts::{self, Tone, badge, card, counted, excerpt, heading, stat, verbatim};

pub async fn page(visit: Visit, Path((workspace, name)): Path<(WorkspaceId, String)>) -> Response {
    visit
        .page(workspace, Tab::Lessons, move |op, view| {
            let namesakes = lessons::namesakes(op.cx, &name)?;
            if namesakes.len() > 1 {
                let body = html! { (heading(&name, html! { "Several entries have this id." })) div.card { (kin(view, &namesakes, None)) } };
                return Ok(Content { title: name, body });
            }
            let known = Subject::named(op.cx, "lesson", &name)?.open(op.cx)?;
            let evidence = html! {
                @if !known.episodes.is_empty() { (card("What happened", parts::episodes(&known.episodes, |at| view.time(at)))) }
            };
            Ok(match &known.what {
                What::Item(item) => {
                    let body = of_an_item(view, &known, &lessons::detail(op.cx, (**item).clone())?, evidence);
                    Content { title: item.label().to_owned(), body }
                }
                What::Lesson(lesson) => {
                    let body = html! {
                        (heading(&known.written, html! {
                            @if lesson.muted { (badge(Tone::Plain, "muted")) }
                            @if lesson.withheld { (badge(Tone::Warn, "not told: it gets around a safeguard")) }
                            span { (lesson.id) } span { "learned from " (counted(lesson.occasions, "occasion")) }
                        }))
                        (controls(view, &known, &lesson.id, html! {}))
                        (evidence)
                    };
                    Content { title: lesson.id.clone(), body }
                }
            })
        })
        .await
}

fn of_an_item(
    view: &View,
    known: &Known,
    Detail { lesson, chain, cited, citing }: &Detail,
    evidence: Markup,
) -> Markup {
    let item = &lesson.item;
    let closing = html! {
        @if is_open(item) {
            button.primary name="action" value="resolved" { "Resolve" }
            button name="action" value="wont_fix" { "Won’t fix" }
        } @else if item.kind.is_entry() {
            input type="hidden" name="seen" value=[&item.content.status];
            button name="action" value="pending" { "Reopen" }
        }
    };
    html! {
        (heading(&item.content.summary, marks(lesson)))
        (controls(view, known, &item.handle, closing))
        @if item.withheld_fix.is_some() {
            p.notice.warn { (parts::prose(&format!("Its fix gets around a safeguard, and is not told until you run `evolve accept {}` here.", item.reference))) }
        }
        section.card.document {
            (document(view, &known.written))
            @if let Some(quote) = &item.content.quote { p.quiet { "You said: “" (parts::prose(quote)) "”" } }
            @if let Some(file) = &item.file { p.footnote { (file) ":" (item.line.unwrap_or(1)) } }
        }
        (evidence)
        @if !cited.is_empty() { (card("See also", kin(view, cited, None))) }
        @if !citing.is_empty() { (card("Named by", kin(view, citing, None))) }
        @if chain.len() > 1 { (card("Recurrence chain", kin(view, chain, Some(item)))) }
        div.stats {
            (stat("Shown to the agent", item.shown, "by a hook"))
            (stat("Next attempt worked", item.worked, "after it was shown"))
            (stat("Error came back", item.recurred, "after it was shown"))
            (stat("Marked as helpful", item.helped, &format!("and {}× as wrong", item.wrong)))
        }
    }
}

/// Every line as it is written. A Markdown renderer would drop some, and follow others.
fn document(view: &View, written: &str) -> Markup {
    #[derive(PartialEq)]
    enum Line {
        Heading,
        Code,
        Prose,
    }
    let lines: Vec<String> = written.lines().map(str::to_owned).collect();
    let kind = |(line, is_literal): (&String, bool)| match () {
        () if is_literal || line.starts_with('|') => Line::Code,
        () if markdown::heading(line).is_some() => Line::Heading,
        () => Line::Prose,
    };
    let lines: Vec<(Line, &str)> =
        lines.iter().zip(markdown::literal_lines(&lines)).map(|line| (kind(line), line.0.as_str())).collect();
    html! {
        @for run in lines.chunk_by(|a, b| a.0 == b.0 && a.0 != Line::Heading) {
            @let texts: Vec<&str> = run.iter().map(|(_, text)| *text).collect();
            @match (&run[0].0, &texts[..]) {
                (Line::Heading, _) => h2 { (parts::prose(markdown::heading(texts[0]).unwrap_or_default().1)) },
                (Line::Code, [first, inside @ .., _]) if markdown::fence(first).is_some() => (verbatim(&inside.join("\n"))),
                (Line::Code, _) => (verbatim(&texts.join("\n"))),
                (Line::Prose, _) => @if !texts.concat().trim().is_empty() { p.text { (view.prose(texts.join("\n").trim_matches('\n'))) } },
            }
        }
    }
}

fn controls(view: &View, known: &Known, name: &str, closing: Markup) -> Markup {
    let action = view.link(Tab::Lessons, name);
    let (summary, fix) = words_of(known);
    // A browser drops the first line break of a text area.
    let field = |name: &str, label: &str, words: &str| {
        html! { label { (label) textarea name=(name) rows="3" { "\n" (view.typed(name).unwrap_or(words)) } } }
    };
    html! {
        (view.form(&action, html! { div.actions {
            (closing)
            @if known.is_muted() { button name="action" value="unmute" { "Unmute" } } @else { button name="action" value="mute" { "Mute" } }
        } }))
        details.card open[view.typed("summary").is_some()] {
            summary { "Edit or forget" }
            @if !matches!(&known.what, What::Item(item) if item.kind == Kind::Note) {
                (view.form(&action, html! {
                    (field("summary", "Summary", summary))
                    @if let Some(fix) = fix { (field("fix", "What to do", fix)) }
                    button name="action" value="edit" { "Save" }
                }))
            }
            div.modify { (view.form(&action, html! {
                p.footnote { "Forgetting erases it from its file and from all that evolve keeps. Muting can be taken back." }
                label.check { input type="checkbox" name="sure" required; "I want it gone for good" }
                button.danger name="action" value="forget" { "Forget" }
            })) }
        }
    }
}

/// Its summary, and its fix if it can have one.
fn words_of(known: &Known) -> (&str, Option<&str>) {
    match &known.what {
        What::Lesson(lesson) => (&lesson.summary, Some(lesson.suggested_action.as_deref().unwrap_or_default())),
        What::Item(item) => {
            let fix = item.content.suggested_action.as_deref().or(item.withheld_fix.as_deref()).unwrap_or_default();
            (&item.content.summary, item.kind.is_entry().then_some(fix))
        }
    }
}

fn kin(view: &View, all: &[Item], current: Option<&Item>) -> Markup {
    html! {
        ol.timeline { @for item in all {
            li aria-current=[current.is_some_and(|current| current.key == item.key).then_some("true")] {
                a.title href=(view.link(Tab::Lessons, &item.handle)) { (excerpt(&item.content.summary, 220)) }
                div.meta { (state_badge(item)) span { (item.label()) } @if let Some(logged) = item.content.day() { span { (logged) } } }
            }
        } }
    }
}

pub async fn change(Path((workspace, name)): Path<(WorkspaceId, String)>, form: Submission) -> Response {
    let back = format!("{}/{}", Tab::Lessons.path(workspace), name.replace(|c: char| !c.is_ascii_alphanumeric(), "-"));
    form.act(workspace, back, move |op, fields| {
        let message = changed(op, &name, fields)?;
        Ok(Done { message, next: (fields.get("action") == "forget").then(|| Tab::Briefing.path(workspace)) })
    })
    .await
}

fn changed(op: Operation, name: &str, fields: &Fields) -> Result<String> {
    Ok(match fields.get("action") {
        "mute" => steer::mute(op, name, true).map(|_| "Muted. No agent is told, and a search still finds it.")?.into(),
        "unmute" => steer::mute(op, name, false).map(|_| "It is no longer muted.")?.into(),
        // A second tap finds it gone.
        "forget" if Subject::named(op.cx, "lesson", name).is_err() => "It is forgotten.".into(),
        "forget" => [vec!["It is forgotten.".to_owned()], steer::forget(op, name)?.warnings].concat().join(" "),
        "edit" => {
            let known = Subject::named(op.cx, "lesson", name)?.open(op.cx)?;
            let (summary, fix) = words_of(&known);
            // What is shown is masked, so a field that was left alone must not be written back.
            let if_changed =
                |field, old: &str| Some(fields.get(field).replace("\r\n", "\n")).filter(|new| new.trim() != old.trim());
            let (summary, suggested_action) =
                (if_changed("summary", summary), fix.and_then(|fix| if_changed("fix", fix)));
            let args = update::Args { id: name.to_owned(), summary, suggested_action, ..Default::default() };
            args.amends().then(|| update::update(op, args)).transpose()?;
            "Saved. Agents are told your words from now on.".into()
        }
        other => {
            let Some(state) = State::parse(other) else { bail!("the form names no action") };
            super::lessons::outcome(&lessons::set_state(op, &[name.to_owned()], state, fields.get("seen"))?, state)
        }
    })
}
