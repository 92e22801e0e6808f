//! `evolve init` and `evolve doctor`.

use std::io::IsTerminal;

use anyhow::{Context, Result, ensure};
use evolve_base::{paths, program, text};
use evolve_store::keyword;
use serde_json::json;

use super::Shell;
use super::instructions::{choose_among, describe_candidates};
use crate::app::{ingest, instructions, relearn};
use crate::observe::Host;
use crate::review::at_most;
use crate::review::retrospective::Retrospective;
use crate::setup::doctor::{self, Check, Health};
use crate::setup::server::{self, Connection};
use crate::setup::{Goal, Plan, here};
use evolve_store::config::Language;

/// Workspaces whose replay is shown.
const MOST_REPLAYS: usize = 3;

#[derive(clap::Args)]
pub struct Args {
    /// Only this host; may be repeated [default: each one that is found]
    #[arg(long, value_name = "H", value_delimiter = ',')]
    host: Vec<Host>,
    /// Move this workspace's entries into its own folder; hosts are set up only if named
    #[arg(long, conflicts_with = "undo")]
    here: bool,
    /// Have hooks and tools use a shared server: in every folder, or only in that of --workspace
    #[arg(long, value_name = "URL", conflicts_with_all = ["undo", "here"])]
    server: Option<String>,
    /// From `evolve token create` on that server [default: EVOLVE_SERVER_TOKEN, else server.token, else it asks]
    #[arg(long, requires = "server")]
    token: Option<String>,
    /// Show what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Take back what init did to the hosts; lessons and history stay
    #[arg(long)]
    undo: bool,
    /// Also switch off the parts of an older set-up that overlap
    #[arg(long, conflicts_with = "undo")]
    replace_older: bool,
    /// Do not ask, even on a terminal
    #[arg(long, short)]
    yes: bool,
}

pub fn init(shell: &Shell, args: Args) -> Result<()> {
    let (out, store) = (shell.out, &shell.app.store);
    let goal = if args.undo { Goal::Undo } else { Goal::Install { replace_older: args.replace_older } };
    let mut hosts = if args.host.is_empty() && !args.here { Host::found() } else { args.host.clone() };
    hosts.sort();
    hosts.dedup();
    ensure!(
        !hosts.is_empty() || args.here || args.undo,
        "found no folder of {}; start yours once, or name it with --host",
        Host::listed(|host| host.row().title)
    );
    let connection = args.server.as_deref().map(|url| connect(shell, url, args.token.clone())).transpose()?;
    let disconnects = args.undo && args.host.is_empty() && store.config().server.url.is_some();
    let copy = if args.undo || hosts.is_empty() { None } else { program::copy_in(&store.home.path(""))? };
    // One host's broken file does not hold up the others.
    let mut problems = Vec::new();
    let mut noted = |error: anyhow::Error| problems.push(format!("{error:#}"));
    let mut plans: Vec<Plan> =
        hosts.iter().flat_map(|host| Plan::new(store, *host, goal).map_err(&mut noted)).collect();
    let moves = if args.here { shell.call(|op| here::plan(op.cx))? } else { Vec::new() };
    if !out.json || asks(&args) {
        plans.iter().try_for_each(|plan| out.tell(&describe(plan, args.replace_older)))?;
        connection.iter().try_for_each(|connection| out.tell(&connection.describe()))?;
        disconnects.then(|| out.tell("Remove [server] from config.toml")).transpose()?;
        if let Some(copy) = &copy {
            out.tell(&format!("Copy evolve to {}, since a package's folder may not last. Put that folder on your PATH for the `evolve` command.", copy.display()))?;
        }
        for here::Move { from, to, appended } in &moves {
            let how = if *appended { "to the end of" } else { "to" };
            out.tell(&format!("Move {} {how} {}", from.display(), to.display()))?;
        }
    }
    let changes =
        !moves.is_empty() || connection.is_some() || disconnects || plans.iter().any(|plan| !plan.files.is_empty());
    let go_ahead = !args.dry_run && (!changes || !asks(&args) || out.confirm("Go ahead?")?);
    let (mut history, mut reports, mut learned, mut said) = (None, Vec::new(), Vec::new(), Vec::new());
    if go_ahead {
        copy.iter().try_for_each(|_| program::settle(&store.home.folder("")?))?;
        connection.iter().try_for_each(|connection| connection.save(store))?;
        disconnects.then(|| server::disconnect(store)).transpose()?;
        plans.retain(|plan| plan.carry_out(store).map_err(&mut noted).is_ok());
        if args.here {
            shell.call(|op| here::carry_out(op.cx))?;
        }
        let is_all_served = crate::remote::Link::all(store).iter().any(|link| link.project.is_none());
        if !args.undo && !plans.is_empty() && !is_all_served {
            let totals = ingest::history(&shell.app, &plans.iter().map(|plan| plan.host).collect::<Vec<_>>())?;
            out.warn(&[&totals.problems[..], &totals.warnings].concat());
            history = Some(totals);
            reports = ingest::retrospective(&shell.app, false)?;
            learned = relearn::learned(&shell.app)?;
            said = shell.read(true, |op| instructions::list(op, true))?.all();
            said.retain(|listed| !listed.candidates.is_empty());
            keyword::catch_up(&*store.connect()?)?;
        }
    }
    let result = json!({
           "changed": changes && go_ahead, "hosts": plans, "moved": moves, "server": connection,
           "history": history, "retrospective": Vec::from_iter(reports.iter().map(|one| one.report.to_text())),
    "replay": Vec::from_iter(reports.iter().map(|one| one.replay)), "learned": learned, "instructions": said, "problems": problems,
       });
    let closing = match () {
        () if !problems.is_empty() => "Not everything could be done.",
        () if !go_ahead => "Nothing was changed.",
        () if args.here && plans.is_empty() => "This workspace's entries live in its own folder from now on.",
        () if !changes => "There was nothing to change.",
        () if connection.is_some() => {
            "Done. Restart your agents, then try it with `evolve doctor`. Past sessions stay on this machine. `evolve init --undo` takes it all back."
        }
        () if args.undo => "Undone. Restart your agents. Lessons and history stay.",
        () => {
            "Done. Restart your agents, then try it with `evolve doctor`. `evolve briefing` lets you correct what they are told, and `evolve init --undo` takes it all back."
        }
    };
    out.print(&result, |_| {
        let read = history.map(|new| format!("Read {} new sessions with {} tool calls.", new.sessions, new.tool_calls));
        let replays = at_most(
            Language::En,
            MOST_REPLAYS,
            reports.iter().map(|one| replay(one, &learned)),
            "evolve retrospective --all",
        );
        read.into_iter()
            .chain(said.iter().filter_map(describe_candidates))
            .chain(replays)
            .chain([closing.to_owned()])
            .collect::<Vec<_>>()
            .join("\n\n")
    })?;
    ensure!(problems.is_empty(), "{}", problems.join("; "));
    if asks(&args) && !said.is_empty() && out.confirm("Go through the things that you said now?")? {
        choose_among(shell, &said)?;
    }
    Ok(())
}

fn connect(shell: &Shell, url: &str, given: Option<String>) -> Result<Connection> {
    let (store, server) = (&shell.app.store, &shell.app.store.config().server);
    evolve_store::config::Server::check_url(url, server.allow_http).context("--server")?;
    let is_the_same = server
        .url
        .as_deref()
        .is_none_or(|known| evolve_store::config::Server::base(known) == evolve_store::config::Server::base(url));
    let typed = || {
        let terminal = console::Term::stderr();
        terminal.is_term().then(|| terminal.write_str("Token: ").and_then(|()| terminal.read_secure_line()).ok())?
    };
    let token = given
        .or_else(|| std::env::var("EVOLVE_SERVER_TOKEN").ok())
        .or_else(|| server.token().filter(|_| is_the_same))
        .or_else(typed);
    let token = token.as_deref().and_then(text::non_empty).context(
        "a token is needed: run `evolve token create` on the server, and give it as EVOLVE_SERVER_TOKEN or --token",
    )?;
    let project = shell.workspace.as_deref().map(paths::expand);
    ensure!(project.as_ref().is_none_or(|folder| folder.is_dir()), "--workspace must be a folder");
    Connection::try_out(store, url, &token, project.as_deref())
}

/// The owner's own history: what its repeats cost, and what a session is told from now on.
fn replay(history: &Retrospective, learned: &[relearn::Learned]) -> String {
    let Retrospective { report, sessions, calls, replay, workspace, .. } = history;
    let (lang, told) =
        (Language::En, learned.iter().find(|own| own.id == *workspace).map(relearn::Learned::told).unwrap_or_default());
    let lead =
        if told.is_empty() { "There is nothing to tell a session yet." } else { "From now on, a new session is told:" };
    let size = format!("{} and {}", lang.count(*sessions, "session", ""), lang.count(*calls, "call", ""));
    format!("{}\nIn {size}: {}\n{lead}{told}", report.title, replay.describe(lang))
}

fn asks(args: &Args) -> bool {
    !args.yes && !args.dry_run && std::io::stdin().is_terminal()
}

fn describe(plan: &Plan, replace_older: bool) -> String {
    let mut lines = vec![format!("{} in {}", plan.host.row().title, plan.folder.display())];
    for file in &plan.files {
        let name = file.path.strip_prefix(&plan.folder).unwrap_or(&file.path).display();
        match &file.changes[..] {
            [change] => lines.push(format!("  {name}: {change}")),
            changes => {
                lines.push(format!("  {name}:"));
                lines.extend(changes.iter().map(|change| format!("    {change}")));
            }
        }
    }
    if plan.files.is_empty() {
        lines.push("  nothing to change".to_owned());
    }
    lines.extend(plan.workspaces.iter().map(|folder| format!("  workspace {}", folder.display())));
    lines.extend(plan.notes.iter().map(|note| format!("  Note: {note}")));
    for older in &plan.older {
        let who = match (older.automatic, replace_older) {
            (true, true) => "This will",
            (true, false) => "It is left on. `evolve init --replace-older` would",
            (false, _) => "It is left on. To change that,",
        };
        lines.push(format!("  Overlap: {}. {}\n    {who} {}.", older.what, older.overlap, older.remedy));
    }
    lines.join("\n") + "\n"
}

pub fn doctor(shell: &Shell) -> Result<()> {
    let checks = doctor::examine(&shell.app)?;
    let failed: Vec<&str> = checks.iter().filter(|c| c.status == Health::Failed).map(|c| c.name.as_str()).collect();
    let row = |check: &Check| {
        let fix = check.fix.as_ref().map(|fix| format!("\n{fix}")).unwrap_or_default();
        format!("{:<8} {}: {}{fix}", check.status, check.name, check.detail).replace('\n', "\n         ")
    };
    shell.out.print(&json!({"ok": failed.is_empty(), "checks": checks}), |_| {
        checks.iter().map(row).collect::<Vec<_>>().join("\n")
    })?;
    ensure!(failed.is_empty(), "these checks failed: {}", failed.join(", "));
    Ok(())
}
