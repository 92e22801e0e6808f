//! `evolve` alone: the state, and the next step.

use anyhow::Result;
use evolve_store::config::Language;
use serde::Serialize;

use super::Shell;
use crate::app::browse::glance::{self, Glance};
use crate::observe::{self, Host, ToolCall};
use crate::safety::{self, Blockage};

/// Workspaces that are listed outside any.
const MOST_WORKSPACES: usize = 8;

#[derive(Default, Serialize)]
struct State {
    hosts: Vec<Host>,
    workspaces: Vec<Place>,
    /// The shared server that this folder uses.
    server: Option<String>,
    blockages: Vec<Blockage>,
    next: String,
}

#[derive(Serialize)]
struct Place {
    workspace: String,
    calls: u32,
    learned: usize,
    entries: usize,
    /// The proposals that wait for the owner.
    waiting: Vec<String>,
    on_trial: usize,
}

pub fn show(shell: &Shell) -> Result<()> {
    let (store, mut state) = (&shell.app.store, State::default());
    // Looking is no reason to make a home.
    if store.home.path("evolve.db").exists() {
        state.hosts = observe::registered(&*store.connect()?)?;
        state.blockages = shell.call_anywhere(|op| safety::blockages(op.cx, Language::En))?;
        let place = |op: crate::app::Operation| {
            let Glance { learned, lessons, waiting, on_trial, .. } = glance::glance(op.cx)?;
            let (workspace, waiting) = (op.cx.ws.name.clone(), waiting.iter().map(|proposal| proposal.id()).collect());
            Ok(Place { workspace, calls: ToolCall::count(op.cx)?, learned, entries: lessons, waiting, on_trial })
        };
        state.workspaces = shell.read(false, place)?.all();
        state.workspaces.sort_by_key(|place| std::cmp::Reverse((place.waiting.len(), place.calls)));
    }
    state.server = crate::remote::Link::for_folder(store, shell.place()?.folder()).map(|link| link.url);
    state.next = next_step(&state);
    shell.out.print(&state, describe)
}

fn next_step(State { hosts, workspaces, blockages, server, .. }: &State) -> String {
    let knows_something = workspaces.iter().any(|place| place.learned + place.entries > 0);
    match (blockages.first(), workspaces.iter().find_map(|place| place.waiting.first())) {
        (Some(blockage), _) => blockage.way_out.clone(),
        _ if let Some(url) = server => {
            format!("Your lessons are on {url}, and its dashboard shows them. `evolve doctor` checks the way there.")
        }
        _ if hosts.is_empty() && workspaces.iter().all(|place| place.calls == 0) => {
            "`evolve init` sets it up for your agents, and `evolve demo` shows what it does.".into()
        }
        (_, Some(id)) => {
            format!("`evolve show {id}` shows a proposal that waits for you, and `evolve proposals` all of them.")
        }
        _ if knows_something => {
            "`evolve briefing` shows what your agent is told, and `evolve impact` what that has saved.".into()
        }
        _ => "Work with your agent as usual. `evolve doctor` checks that evolve sees it.".into(),
    }
}

fn describe(state: &State) -> String {
    let count = |count: usize, what| Language::En.count(count, what, "");
    let hosts: Vec<&str> = state.hosts.iter().map(|host| host.row().title).collect();
    let head = if hosts.is_empty() {
        "evolve is not set up for any agent.".into()
    } else {
        format!("evolve is set up for {}.", hosts.join(", "))
    };
    let place = |Place { workspace, calls, learned, entries, waiting, on_trial }: &Place| {
        let facts = [
            Some(format!("{} from {}", count(*learned, "lesson"), count(*calls as usize, "call"))),
            (*entries > 0).then(|| format!("{entries} in its files")),
            (!waiting.is_empty()).then(|| format!("{} waiting", count(waiting.len(), "proposal"))),
            (*on_trial > 0).then(|| format!("{on_trial} on trial")),
        ];
        format!("{workspace}: {}", facts.into_iter().flatten().collect::<Vec<_>>().join(", "))
    };
    let places = crate::review::at_most(
        Language::En,
        MOST_WORKSPACES,
        state.workspaces.iter().map(place),
        "evolve workspace list",
    );
    let lines =
        std::iter::once(head).chain(places).chain(state.blockages.iter().map(|blockage| format!("{}.", blockage.what)));
    format!("{}\n\nNext: {}\n`evolve --help` lists the commands.", lines.collect::<Vec<_>>().join("\n"), state.next)
}
