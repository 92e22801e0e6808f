//! The commands that log, find and review.

use anyhow::{Context, Result, bail, ensure};
use evolve_base::paths;
use evolve_base::text::{self, pattern};
use evolve_store::memory::{Item, mirror};
use serde_json::json;

use super::args::ReviewPage;
use super::output::lines_or;
use super::{Shell, decisions};
use crate::app::browse::period;
use crate::app::find::{Hit, Scope};
use crate::app::known::Subject;
use crate::app::{self, Operation, steer};
use crate::chat::outbox::DeliveryStatus;
use crate::doors::web;
use crate::journal;

pub fn log(shell: &Shell, args: app::log::Args) -> Result<()> {
    let logged = shell.call(|op| app::log::log(op, args))?;
    shell.out.warn(&logged.warnings);
    shell.out.print(&logged, |logged| {
        let mut lines = vec![format!("{} {}", if logged.created { "Logged" } else { "Already logged as" }, logged.id)];
        if logged.recurrence_count > 1 {
            lines.push(format!("Seen {} times.", logged.recurrence_count));
        }
        lines.extend(logged.earlier_action.iter().map(|action| format!("Earlier fix: {action}")));
        lines.extend(logged.similar.iter().map(|other| format!("Similar: {} {}", other.reference, other.summary)));
        lines.join("\n")
    })
}

pub fn search(shell: &Shell, mut args: app::find::Args, all: bool) -> Result<()> {
    args.scope = (all || shell.visited()?.is_none()).then_some(Scope::All).or(args.scope);
    let found = shell.call_anywhere(|op| app::find::search(op, args))?;
    shell.out.warn(&found.warnings);
    let describe = |hit: &Hit| {
        let facts: Vec<&str> = [
            Some(hit.kind.as_str()),
            hit.status.as_deref(),
            hit.workspace.as_deref(),
            hit.from_repository.then_some("from the repository"),
        ]
        .into_iter()
        .flatten()
        .collect();
        let action = hit
            .suggested_action
            .as_ref()
            .map(|action| format!("\n    → {}", text::brief(action, 300)))
            .unwrap_or_default();
        format!("{} ({})\n    {}{action}", hit.reference, facts.join(", "), text::brief(&hit.summary, 300))
    };
    shell.out.print(&found, |found| lines_or(found.results.iter().map(describe), "Nothing found."))
}

pub fn show(shell: &Shell, id: &str) -> Result<()> {
    if pattern!("^[Pp]-[0-9]+$").is_match(id) {
        return decisions::show(shell, id);
    }
    shell.call_about(id, |Operation { cx, .. }, id| {
        shell.out.warn(&mirror::refresh(cx)?);
        shell.out.print(&Subject::named(cx, "ID", id)?.open(cx)?, |known| known.describe(cx, usize::MAX))
    })
}

#[derive(serde::Serialize)]
struct Listed {
    #[serde(skip_serializing_if = "Option::is_none")]
    workspace: Option<String>,
    #[serde(flatten)]
    entry: Item,
}

pub fn list(shell: &Shell) -> Result<()> {
    let (mut warnings, mut entries) = (Vec::new(), Vec::new());
    for (workspace, (problems, found)) in
        shell.read(false, |op| Ok((mirror::refresh_entries(op.cx)?, Item::entries(op.cx)?)))?.named()
    {
        warnings.extend(problems);
        entries.extend(found.into_iter().map(|entry| Listed { workspace: workspace.clone(), entry }));
    }
    shell.out.warn(&warnings);
    let describe = |Listed { workspace, entry }: &Listed| {
        format!(
            "{}{:<18} {:<11} {}",
            workspace.as_ref().map(|name| format!("{name:<20} ")).unwrap_or_default(),
            entry.reference,
            entry.content.status.as_deref().unwrap_or("-"),
            entry.attributed(text::brief(&entry.content.summary, 100))
        )
    };
    shell.out.print(&json!({"entries": entries, "warnings": warnings}), |_| {
        lines_or(entries.iter().map(describe), "No entries yet. `evolve log` adds one.")
    })
}

pub fn remember(shell: &Shell, args: app::remember::Args) -> Result<()> {
    shell.out.print(&shell.call(|op| app::remember::remember(op, args))?, |kept| {
        let what = if kept.standing { "It stands as your instruction" } else { "Remembered as" };
        format!("{what} {}\n{}", kept.id, kept.next.as_deref().unwrap_or_default())
    })
}

pub fn update(shell: &Shell, mut args: app::update::Args, mute: Option<bool>) -> Result<()> {
    args.id = shell.qualified(&args.id)?;
    let (id, forgets) = (args.id.clone(), args.forget);
    if forgets {
        let forgotten = shell.call_anywhere(|op| steer::forget(op, &id))?;
        shell.out.warn(&forgotten.warnings);
        return shell.out.print(
            &json!({"id": forgotten.id, "ref": forgotten.id, "status": "forgotten", "warnings": forgotten.warnings}),
            |_| format!("Forgot {}.", forgotten.id),
        );
    }
    let steered = mute.map(|muted| shell.call_anywhere(|op| steer::mute(op, &id, muted))).transpose()?;
    if let Some(steered) = steered.filter(|_| !args.amends()) {
        return shell.out.print(&steered, |steer::Steered { id, muted, .. }| match muted {
            true => format!("Muted {id}: no agent is told. `evolve update {id} --unmute` takes that back."),
            false => format!("{id} is no longer muted."),
        });
    }
    let updated = shell.call_anywhere(|op| app::update::update(op, args))?;
    shell.out.warn(&updated.warnings);
    shell.out.print(&updated, |app::update::Updated { item, .. }| {
        format!("Updated {} ({})", item.label(), item.content.status.as_deref().unwrap_or(item.kind.as_str()))
    })
}

pub fn review(shell: &Shell, args: app::daily_review::Args, all: bool, page: ReviewPage) -> Result<()> {
    let all = all || shell.visited()?.is_none();
    ensure!(!all || page.html.is_none(), "--html is for one workspace; run the command in it, or give --workspace");
    // Workspaces whose folder is gone are passed over, unless no other is left.
    let skips_the_gone = all && !evolve_store::workspace::Workspace::active(&shell.app.store)?.is_empty();
    let review = |op: Operation| {
        (!skips_the_gone || op.cx.ws.root.is_dir()).then(|| app::daily_review::review(op, args.clone())).transpose()
    };
    let reviews: Vec<_> = shell.read(all, review)?.all().into_iter().flatten().collect();
    reviews.iter().for_each(|review| shell.out.warn(&review.warnings));
    if let (Some(file), [review]) = (page.html.as_deref().map(paths::expand), &reviews[..]) {
        let dates = if page.week { period::week_until(review.date) } else { review.date..=review.date };
        let html = shell.call_anywhere(|op| Ok(web::shared_review(&review.workspace, &period::of(op.cx, dates)?)))?;
        std::fs::write(&file, shell.app.store.config().mask_keys(&html))
            .with_context(|| format!("cannot write {}", file.display()))?;
        shell.out.warn(&[format!("wrote {}", file.display())]);
    }
    if let Some(folder) = &page.site {
        let store = &shell.app.store;
        let workspaces = if all { journal::workspaces(store)? } else { Vec::from_iter(shell.visited()?) };
        let journal::Written { folder, days, shared } = journal::add(store, &workspaces, folder)?;
        shell
            .out
            .warn(&[format!("wrote the journal into {} (days: {days}, shared lessons: {shared})", folder.display())]);
    }
    shell.out.print_each(all, &reviews, |review| if page.digest { &review.digest } else { &review.text }.clone())?;
    match reviews
        .iter()
        .map(|review| &review.delivery)
        .find(|delivery| args.send && delivery.status != DeliveryStatus::Sent)
    {
        Some(delivery) => bail!(
            "the review was not delivered ({}): {}",
            delivery.status,
            delivery.error.as_deref().unwrap_or_default()
        ),
        None => Ok(()),
    }
}
