//! The command line door: parses arguments, calls the application and prints the result.

mod admin;
mod args;
mod decisions;
mod demo;
mod evolution;
mod guards;
mod help;
mod insight;
mod instructions;
mod lessons;
mod output;
mod reflect;
mod serve;
mod service;
mod setup;
mod sharing;
mod state;
mod team;
mod workspaces;

use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::FromArgMatches;
use evolve_base::clock::Clock;
use evolve_base::paths::{self, Place};
use evolve_base::text;
use evolve_learn::redact;
use evolve_store::home::Home;
use evolve_store::ids::WorkspaceId;
use evolve_store::ledger::Door;
use evolve_store::workspace::Workspace;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

use crate::app::{App, Caller, Operation, naming};
use crate::remote::Link;
use crate::search::Patience;
use args::{Cli, Command};
use output::Output;

/// Runs the `evolve` command with the process's arguments.
pub fn run() -> ExitCode {
    evolve_store::database::configure_sqlite();
    if let Some(hook) = crate::doors::hook::Invocation::recognise(std::env::args_os().skip(1)) {
        hook.run();
        return ExitCode::SUCCESS;
    }
    let cli = Cli::from_arg_matches(&help::command().get_matches()).unwrap_or_else(|error| error.exit());
    let ours_only = Targets::new().with_target("evolve_", LevelFilter::INFO);
    tracing_subscriber::registry()
        .with(tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false))
        .with(ours_only)
        .init();
    match dispatch(cli) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if error.is::<output::Closed>() => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("evolve: {}", text::printable(&redact::mask(&format!("{error:#}"))));
            ExitCode::FAILURE
        }
    }
}

fn dispatch(Cli { command, workspace, json }: Cli) -> Result<()> {
    let out = Output { json };
    let Some(command) = command else {
        let app = App::open(Home::locate()?, Clock::from_environment()?, Patience::Wait)?;
        return state::show(&Shell { app, workspace, out });
    };
    let clock = match &command {
        Command::Demo => return demo::run(out),
        Command::Completions { shell } => return admin::completions(*shell),
        Command::Schemas { folder } => return admin::write_schemas(out, folder),
        Command::Tick { now: Some(now) } => Clock::starting_at(now.to_utc()),
        _ => Clock::from_environment()?,
    };
    let patience = if matches!(command, Command::Serve { .. }) { Patience::Hurry } else { Patience::Wait };
    let shell = Shell { app: App::open(Home::locate()?, clock, patience)?, workspace, out };
    if !matches!(command, Command::Restore { .. } | Command::Doctor) {
        guards::at_start(&shell, patience == Patience::Hurry)?;
    }
    let is_about_lessons = matches!(
        command,
        Command::Briefing { .. }
            | Command::Impact { .. }
            | Command::Log(_)
            | Command::Search { .. }
            | Command::List
            | Command::Remember(_)
            | Command::Review { .. }
            | Command::Rules { .. }
            | Command::Instructions { .. }
            | Command::Proposals { .. }
    );
    if is_about_lessons && let Some(link) = Link::for_folder(&shell.app.store, shell.place()?.folder()) {
        eprintln!(
            "evolve: your agents here use the server {}, and this command only this machine; run it on the server",
            link.url
        );
    }
    match command {
        Command::Demo | Command::Completions { .. } | Command::Schemas { .. } | Command::Hook { .. } => {
            unreachable!("handled before the home is opened")
        }
        Command::Init(args) => setup::init(&shell, args),
        Command::Doctor => setup::doctor(&shell),
        Command::Serve { http, no_auth, started_by } => serve::run(shell, http.as_deref(), no_auth, started_by),
        Command::Dashboard { stop } => service::dashboard(&shell, stop),
        Command::Service(action) => service::service(&shell, action),
        Command::Briefing { args, full } => insight::briefing(&shell, args, full),
        Command::Impact { days, all } => insight::impact(&shell, days, all),
        Command::Log(args) => lessons::log(&shell, args),
        Command::Search { args, all } => lessons::search(&shell, args, all),
        Command::Show { id } => lessons::show(&shell, &id),
        Command::List => lessons::list(&shell),
        Command::Remember(args) => lessons::remember(&shell, args),
        Command::Instructions { action } => instructions::instructions(&shell, action.is_some()),
        Command::Update { args, mute, unmute } => lessons::update(&shell, args, (mute || unmute).then_some(mute)),
        Command::Erase { text, session, yes } => guards::erase(&shell, text, session, yes),
        Command::Review { args, all, page } => lessons::review(&shell, args, all, page),
        Command::Status { args, all } => evolution::status(&shell, args, all),
        Command::Proposals { all } => decisions::proposals(&shell, all),
        Command::Approve { id, yes } => decisions::approve(&shell, &id, yes),
        Command::Reject { id, reason } => decisions::reject(&shell, &id, reason),
        Command::Rollback { id, reason } => decisions::rollback(&shell, &id, reason),
        Command::Keep { id } => decisions::keep(&shell, &id),
        Command::Feedback { id, vote } => decisions::feedback(&shell, &id, vote),
        Command::Press => crate::doors::buttons::openclaw::pass_on(&shell.app, std::io::stdin().lock(), output::line),
        Command::Accept { id } => decisions::accept(&shell, &id),
        Command::Rules { action } => {
            decisions::rules(&shell, action.map(|args::RulesAction::Restore { version }| version))
        }
        Command::Ingest { paths } => evolution::ingest(&shell, &paths),
        Command::Relearn => evolution::relearn(&shell),
        Command::Retrospective { all, full } => insight::retrospective(&shell, all, full),
        Command::Observe => evolution::observe(&shell),
        Command::Distill => evolution::distill(&shell),
        Command::Promote { id, to } => evolution::promote(&shell, &id, to),
        Command::Inject { yes, seed } => evolution::inject(&shell, yes, seed),
        Command::Solidify => evolution::solidify(&shell),
        Command::Reflect { date, dry_run } => reflect::reflect(&shell, &date, dry_run),
        Command::Blame { skill } => evolution::blame(&shell, &skill),
        Command::Pause => guards::switch(&shell, crate::safety::pause),
        Command::Resume => guards::switch(&shell, crate::change::decide::resume),
        Command::Verify { prove: Some(file), .. } => guards::prove(&shell, &file),
        Command::Verify { tip, .. } => guards::verify(&shell, tip.as_deref()),
        Command::Backup { file } => guards::backup(&shell, file),
        Command::Restore { file } => guards::restore(&shell, file.as_deref()),
        Command::Recover { ids } => guards::recover(&shell, &ids),
        Command::Genes { action } => sharing::genes(&shell, action),
        Command::Share(args) => team::share(&shell, args),
        Command::Sync => team::sync(&shell),
        Command::Export(args) => sharing::export(&shell, args),
        Command::Import(args) => sharing::import(&shell, args),
        Command::Quarantine => sharing::quarantine(&shell),
        Command::Events { follow } => admin::events(&shell, follow),
        Command::Tick { .. } => admin::tick(&shell),
        Command::Reindex => admin::reindex(&shell),
        Command::Token(action) => admin::token(&shell, action),
        Command::Workspace(action) => workspaces::workspace(&shell, action),
    }
}

/// What every command works with.
struct Shell {
    app: App,
    workspace: Option<PathBuf>,
    out: Output,
}

impl Shell {
    fn workspace(&self) -> Result<Workspace> {
        self.tagged()?.map_or_else(|| Workspace::of(&self.app.store, &self.place()?), Ok)
    }

    /// The one that `--workspace @NAME` picks. Unlike a folder, that trusts nothing and registers nothing.
    fn tagged(&self) -> Result<Option<Workspace>> {
        let (store, tag) =
            (&self.app.store, self.workspace.as_ref().and_then(|given| given.to_str()?.strip_prefix('@')));
        tag.map(|tag| Workspace::by_tag(store, &*store.connect()?, tag)).transpose()
    }

    /// An id as the application takes it. Outside any workspace, a plain one is looked for in all.
    fn qualified(&self, id: &str) -> Result<String> {
        let among = if self.visited()?.is_some() { Vec::new() } else { Workspace::included(&self.app.store)? };
        self.call_anywhere(|op| naming::qualified(op.cx, &among, id))
    }

    /// Runs an operation in the workspace of what the id names. It gets the plain id.
    fn call_about<T>(&self, id: &str, operation: impl FnOnce(Operation, &str) -> Result<T>) -> Result<T> {
        let id = self.qualified(id)?;
        self.call_anywhere(|op| naming::at_its_place(op, &id, operation))
    }

    /// What `--workspace`, `EVOLVE_WORKSPACE`, the host's project folder or else the current one says.
    fn place(&self) -> Result<Place> {
        if let Some(folder) = self.workspace.clone().or_else(|| paths::path_variable("EVOLVE_WORKSPACE")) {
            return Ok(Place::Named(folder));
        }
        let current = || std::env::current_dir().context("cannot read the current folder");
        evolve_hosts::project_folder().map_or_else(current, Ok).map(Place::Around)
    }

    fn door(&self) -> Door {
        if std::io::stdin().is_terminal() { Door::Terminal } else { Door::Shell }
    }

    fn call<T>(&self, operation: impl FnOnce(Operation) -> Result<T>) -> Result<T> {
        self.call_in(self.workspace()?.id, operation)
    }

    fn call_in<T>(&self, workspace: WorkspaceId, operation: impl FnOnce(Operation) -> Result<T>) -> Result<T> {
        self.app.call(Caller::local(workspace, self.door()), operation)
    }

    /// The workspace that the command runs in, which is not registered by this. `None` outside any.
    fn visited(&self) -> Result<Option<Workspace>> {
        if let Some(ws) = self.tagged()? {
            return Ok(Some(ws));
        }
        match self.place()? {
            Place::Named(folder) => Workspace::named(&self.app.store, &folder).map(Some),
            Place::Around(folder) => Workspace::visit(&self.app.store, &folder),
        }
    }

    /// For an operation that needs no workspace of its own.
    fn call_anywhere<T>(&self, operation: impl FnOnce(Operation) -> Result<T>) -> Result<T> {
        self.call_in(self.visited()?.map_or_else(|| Workspace::stand_in(&self.app.store), Ok)?.id, operation)
    }

    /// Reads this workspace. With `all`, and outside any, it reads each one.
    fn read<T>(&self, all: bool, operation: impl Fn(Operation) -> Result<T>) -> Result<Covered<T>> {
        if let Some(ws) = if all { None } else { self.visited()? } {
            return self.call_in(ws.id, operation).map(Covered::One);
        }
        let each = |ws: Workspace| self.call_in(ws.id, &operation).map(|result| (ws, result));
        Workspace::included(&self.app.store)?.into_iter().map(each).collect::<Result<_>>().map(Covered::Each)
    }
}

enum Covered<T> {
    One(T),
    Each(Vec<(Workspace, T)>),
}

impl<T> Covered<T> {
    /// Each with its workspace's name, if there can be several.
    fn named(self) -> Vec<(Option<String>, T)> {
        match self {
            Self::One(result) => vec![(None, result)],
            Self::Each(all) => all.into_iter().map(|(ws, result)| (Some(ws.name), result)).collect(),
        }
    }

    fn all(self) -> Vec<T> {
        self.named().into_iter().map(|(_, result)| result).collect()
    }
}

impl<T> Covered<Result<T>> {
    /// What was looked for, which only one workspace may have.
    fn only(self, what: &str) -> Result<T> {
        let (found, missed): (Vec<_>, Vec<_>) = self.named().into_iter().partition(|(_, result)| result.is_ok());
        let names: Vec<&str> = found.iter().filter_map(|(name, _)| name.as_deref()).collect();
        ensure!(names.len() <= 1, "{what} is in the workspaces {}; run the command in one of them", names.join(", "));
        found
            .into_iter()
            .chain(missed)
            .next()
            .with_context(|| format!("there is no workspace yet, and so no {what}"))?
            .1
    }
}
