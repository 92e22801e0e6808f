//! Tries each part of the set-up for real, and says how to mend what fails.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;
use chrono::TimeDelta;
use evolve_base::choice::choice;
use evolve_base::{clock, text};
use evolve_learn::redact;
use evolve_store::config::{Channel, Provider};
use evolve_store::database::{Sql, damage};
use evolve_store::memory::{Item, mirror};
use evolve_store::workspace::Workspace;
use evolve_store::{Store, files};
use serde::Serialize;
use serde_json::json;

use super::{Goal, Plan, probe};
use crate::app::App;
use crate::chat::telegram::Bot;
use crate::chat::{Refusal, feishu, outbox, polling};
use crate::observe::Host;
use crate::remote::{self, Link, Shelf};
use crate::schedule::keeper;
use crate::{audit, safety};

const RECENT_FAULTS: usize = 5;
const RECENT: TimeDelta = TimeDelta::days(7);

choice!(Health { Ok = "ok", Off = "off", Warning = "warning", Failed = "failed" });

#[derive(Serialize)]
pub struct Check {
    pub name: String,
    pub status: Health,
    pub detail: String,
    pub fix: Option<String>,
}

impl Check {
    fn new(name: &str, status: Health, detail: &str, fix: &str) -> Self {
        let fix = (status != Health::Ok).then(|| fix.to_owned());
        Self { name: name.to_owned(), status, detail: redact::mask(detail.trim_end()), fix }
    }

    fn of(name: &str, tried: Result<String>, fix: &str) -> Self {
        match tried {
            Ok(detail) => Self::new(name, Health::Ok, &detail, fix),
            Err(error) => Self::new(name, Health::Failed, &format!("{error:#}"), fix),
        }
    }
}

pub fn examine(app: &App) -> Result<Vec<Check>> {
    let store = &app.store;
    let fix = "Make the home writable and check its disk. If evolve.db is damaged, run `evolve restore`.";
    let mut checks = vec![Check::of("database", database(store), fix)];
    let database_works = checks[0].status == Health::Ok;
    let mut probed = false;
    for host in Host::found() {
        let fix = "Correct what the message names, then run `evolve init`.";
        let of_host = host_checks(store, host).unwrap_or_else(|error| vec![Check::of(host.as_str(), Err(error), fix)]);
        probed |= of_host.len() > 1;
        checks.extend(of_host);
    }
    if !probed {
        let (program, fix) = (std::env::current_exe()?, "Install evolve again.");
        checks.push(Check::new("hosts", Health::Warning, "no host runs evolve", "Run `evolve init`."));
        checks.push(Check::of("server", probe::server(&program), fix));
        checks.push(Check::of("hook", probe::hook(&program, Host::ALL[0]), fix));
    }
    checks.extend(shared_server(store));
    checks.push(hook_log(store)?);
    if database_works {
        checks.extend(workspace_files(store)?);
        // With every folder on a server, nothing here needs the model.
        checks.extend(Link::all(store).iter().all(|link| link.project.is_some()).then(|| model(app)));
        checks.extend(hub(store));
        checks.extend(chat(store)?);
        checks.extend(approvals(store)?);
        checks.extend(feishu_app(store)?);
        checks.push(backlog(store)?);
        checks.extend(guards(store)?);
    }
    Ok(checks)
}

/// The way of a hook and that of a tool, for each token. It also sends the events that wait.
fn shared_server(store: &Store) -> Vec<Check> {
    let check = |link: &Link| {
        let tried = || {
            let began = std::time::Instant::now();
            let (workspace, took) = (remote::greet(link)?, began.elapsed());
            anyhow::ensure!(took < remote::HOOK_PATIENCE, "it took {took:.1?}, which is longer than a hook waits");
            let found: serde_json::Value = link.ask(
                "tools/call",
                json!({"name": "search_learnings", "arguments": {"query": "doctor", "mode": "keyword"}}),
            )?;
            anyhow::ensure!(found["isError"] != true, "a search failed: {}", found["content"][0]["text"]);
            let sent = remote::stock_up(link).and_then(|()| remote::send_what_waits(store))?;
            Ok(format!(
                "hooks and tools reach the workspace {workspace} on {} in {} ms; {sent} events that waited were sent",
                link.url,
                took.as_millis()
            ))
        };
        let tried = tried();
        let fix = format!(
            "Start the server, and check [server] in config.toml. Until then hooks use the last briefing and rules, and {} events wait.",
            Shelf::of(link).waiting().len()
        );
        Check::of(
            &format!(
                "shared server{}",
                link.project.iter().map(|folder| format!(" for {}", folder.display())).collect::<String>()
            ),
            tried,
            &fix,
        )
    };
    Link::all(store).iter().map(check).collect()
}

fn hub(store: &Store) -> Option<Check> {
    let fix = "Check `hub.url`, and that `git ls-remote` reaches it without asking for a password.";
    store.config().hub.url.as_ref().map(|_| Check::of("hub", crate::exchange::hub::check(store), fix))
}

fn database(store: &Store) -> Result<String> {
    let db = store.connect()?;
    damage::set_aside_if_corrupt(&store.home)?;
    if let Some(notice) = damage::notice(&store.home) {
        anyhow::bail!(notice);
    }
    db.atomically(|| Ok(()))?;
    Ok(format!("{} is sound and takes writes", store.home.path("evolve.db").display()))
}

/// Conflicts that git has left in the files, and a repository's text that is kept from the agent.
fn workspace_files(store: &Store) -> Result<Vec<Check>> {
    let mut checks = Vec::new();
    for ws in Workspace::active(store)? {
        let (conflicted, suspect) = store.with(&ws, |cx| {
            mirror::refresh_entries(cx)?;
            let entries = if ws.is_trusted { Vec::new() } else { Item::entries(cx)? };
            Ok((
                mirror::conflicted_files(cx),
                entries.into_iter().filter(Item::is_suspect).map(|entry| entry.reference).collect::<Vec<_>>(),
            ))
        })?;
        let fix = "Both sides are read meanwhile. Resolve the conflict, keeping both, and commit.";
        checks.extend(conflicted.iter().map(|path| {
            Check::new(
                "files",
                Health::Warning,
                &format!("{} has conflict markers from a git merge", path.display()),
                fix,
            )
        }));
        let links = [".learnings", "memory", "PERFORMANCE.md"]
            .into_iter()
            .filter_map(|name| ws.check_link(&ws.root.join(name)).err());
        let withheld = (!suspect.is_empty()).then(|| {
            format!(
                "in {}, these entries fail the safety checks and are not recalled: {}",
                ws.root.display(),
                text::brief(&suspect.join(", "), 200)
            )
        });
        let fix =
            "Read them with `evolve show ID`. `evolve accept ID` takes one as yours, and `evolve workspace trust` all.";
        checks.extend(withheld.map(|detail| Check::new("repository", Health::Warning, &detail, fix)));
        checks.extend(links.map(|link| {
            Check::new("repository", Health::Warning, &link.to_string(), "Trust the workspace if the link is yours.")
        }));
    }
    Ok(checks)
}

fn guards(store: &Store) -> Result<[Check; 3]> {
    let db = store.connect()?;
    let keeper = keeper::stalled_for(&store.home)?.map_or(Ok("no keeper is stalled".to_owned()), |age| {
        Err(anyhow::anyhow!("the keeper has stalled: it has not finished a round for {} minutes", age.as_secs() / 60))
    });
    let (status, verified) = (safety::status(store, &db)?, audit::verify(store, &db, None)?);
    let health = if status.stops_something() { Health::Warning } else { Health::Ok };
    let ledger = if verified.ok {
        Ok(format!("{} records are intact", verified.records))
    } else {
        Err(anyhow::anyhow!(verified.problems.join("; ")))
    };
    Ok([
        Check::of("keeper", keeper, "Restart the `evolve serve` processes; `evolve tick` runs what is due meanwhile."),
        Check::new("safety", health, &format!("evolve is {status}"), "Run `evolve resume` once the cause is gone."),
        Check::of("ledger", ledger, "Run `evolve restore` with a backup from before the damage."),
    ])
}

/// It runs the programs that the host's settings name, which need not be this one.
fn host_checks(store: &Store, host: Host) -> Result<Vec<Check>> {
    let survey = host.survey(&store.home.program()?)?;
    let (name, init) = (host.as_str(), format!("Run `evolve init --host {host}`."));
    let (server, hook, obstacles) =
        (survey.server_program.clone(), survey.hook_program.clone(), survey.obstacles.join(" "));
    if server.is_none() && hook.is_none() {
        let detail = format!("{} is here, without evolve", host.row().title);
        return Ok(vec![Check::new(name, Health::Off, &detail, &init)]);
    }
    let reminders = survey.reminders.join(" ");
    let plan = Plan::from_survey(store, host, Goal::Install { replace_older: false }, survey)?;
    let behind: Vec<_> = plan.files.iter().map(|file| file.path.to_string_lossy()).collect();
    let mut checks = vec![if !obstacles.is_empty() {
        Check::new(name, Health::Failed, "a setting keeps evolve from running", &obstacles)
    } else if !behind.is_empty() {
        Check::new(name, Health::Failed, &format!("missing or out of date: {}", behind.join(", ")), &init)
    } else if !reminders.is_empty() {
        Check::new(name, Health::Warning, "set up, but one step is left", &reminders)
    } else {
        Check::new(name, Health::Ok, &format!("set up in {}", plan.folder.display()), "")
    }];
    let run = |part: &str, program: &Path, tried: Result<String>| {
        let fix = format!("{init} If you wrote the command {} yourself, correct it.", program.display());
        Check::of(&format!("{name} {part}"), tried, &fix)
    };
    checks.extend(server.map(|program| run("server", &program, probe::server(&program))));
    checks.extend(hook.map(|program| run("hook", &program, probe::hook(&program, host))));
    Ok(checks)
}

fn hook_log(store: &Store) -> Result<Check> {
    let path = store.home.path("hook.log");
    let is_recent = |line: &&String| {
        let time = line.split_whitespace().next().and_then(|time| clock::parse_time("time", time).ok());
        !line.is_empty() && time.is_none_or(|time| store.clock.now() - time < RECENT)
    };
    let lines = files::lines(&files::read(&path)?);
    let recent: Vec<String> = lines.iter().filter(is_recent).map(|line| text::brief(line, 300)).collect();
    if recent.is_empty() {
        return Ok(Check::new("hook log", Health::Ok, "no hook has had a fault in the last week", ""));
    }
    let last = recent[recent.len().saturating_sub(RECENT_FAULTS)..].join("\n");
    let fix = format!("The agent was not held up. Mend what the lines name, then delete {}.", path.display());
    Ok(Check::new(
        "hook log",
        Health::Warning,
        &format!("{} in the last week, ending with:\n{last}", recent.len()),
        &fix,
    ))
}

fn model(app: &App) -> Check {
    let settings = app.store.config().embedding.clone();
    let fix = match settings.provider {
        Provider::None => {
            let fix = "To search by meaning too, remove `embedding.provider` from config.toml.";
            return Check::new("model", Health::Off, "search is by keyword only", fix);
        }
        Provider::Local => {
            "Set `proxy` in config.toml or HF_ENDPOINT to a mirror, or point `embedding.model` at a folder with the model."
        }
        Provider::Openai => "Start the endpoint, and check `embedding.base_url`, `model` and `api_key` in config.toml.",
    };
    let embedded =
        app.models.check(&app.store).map(|size| format!("{} gave a vector of {size} numbers", settings.model));
    Check::of("model", embedded, &format!("{fix} Until then search is by keyword."))
}

/// It sends nothing, and never reads updates, which would take them from the bot's real reader.
fn chat(store: &Store) -> Result<Vec<Check>> {
    let config = store.config();
    let all = Workspace::active(store)?.into_iter().flat_map(|ws| ws.chats).chain(config.chats(None));
    let chats: BTreeSet<String> = all.filter(|chat| chat.channel == Channel::Telegram).map(|chat| chat.id).collect();
    let token_fix = "Put the token from @BotFather into `telegram.token` in config.toml.";
    let bot = match Bot::configured(&config)? {
        Some(bot) => bot,
        None if chats.is_empty() => {
            let fix = "To get reviews in Telegram, set `token` and `chat_id` under [telegram] in config.toml.";
            return Ok(vec![Check::new("chat", Health::Off, "no Telegram chat is set up", fix)]);
        }
        None => return Ok(vec![Check::new("chat", Health::Failed, "there is a chat but no token", token_fix)]),
    };
    let me = bot.call("getMe", &json!({})).map(|me| format!("the bot is @{}", me["username"].as_str().unwrap_or("?")));
    let fix = format!("{token_fix} If Telegram is blocked here, set `proxy`.");
    let mut checks = vec![Check::of("chat", me.map_err(Into::into), &fix)];
    if checks[0].status != Health::Ok {
        return Ok(checks);
    }
    if chats.is_empty() {
        let fix = "Set `telegram.chat_id` in config.toml.";
        return Ok(vec![Check::new("chat", Health::Failed, "there is a token but no chat", fix)]);
    }
    for chat in chats {
        let name = format!("chat {chat}");
        checks.push(match bot.call("getChat", &json!({"chat_id": chat})) {
            Ok(_) => Check::new(&name, Health::Ok, "the bot can reach it", ""),
            Err(moved @ Refusal::Moved(id)) => {
                Check::new(&name, Health::Warning, &moved.to_string(), &format!("Set `chat_id` to {id}."))
            }
            Err(refusal) => {
                let fix = "Send the bot /start, or add it to the group, and check `chat_id` in config.toml.";
                Check::new(&name, Health::Failed, &refusal.to_string(), fix)
            }
        });
    }
    Ok(checks)
}

/// It goes by what the keeper met, since a poll of its own would end the keeper's.
fn approvals(store: &Store) -> Result<Option<Check>> {
    let conflict = polling::last_conflict(&*store.connect()?)?;
    let conflict = conflict.filter(|conflict| store.clock.now() - conflict.at < TimeDelta::days(1));
    Ok(match (polling::bot_to_poll(&store.config()), conflict) {
        (Ok(None), _) => None,
        (Err(error), _) => Some(Check::of("approvals", Err(error), "Correct [telegram] in config.toml.")),
        (Ok(Some(_)), None) if !polling::is_polled(&store.home)? => {
            let fix = "Run `evolve service install`, or keep an agent open. The server needs the token in config.toml.";
            Some(Check::new("approvals", Health::Warning, "no server polls, so the buttons do nothing now", fix))
        }
        (Ok(Some(_)), None) => Some(Check::new("approvals", Health::Ok, "a running server polls for the buttons", "")),
        (Ok(Some(_)), Some(conflict)) => {
            let detail = format!(
                "the bot is shared: another program reads its updates, and Telegram allows one reader. At {} it said: {}",
                conflict.at.format("%F %H:%M UTC"),
                conflict.value
            );
            let fix = "Give evolve a bot of its own from @BotFather. If the other reader is OpenClaw, set `approvals = false` instead: its plugin passes the presses on.";
            // The keeper tries again at least every five minutes.
            let goes_on = store.clock.now() - conflict.at < TimeDelta::minutes(10);
            Some(Check::new("approvals", if goes_on { Health::Failed } else { Health::Warning }, &detail, fix))
        }
    })
}

fn feishu_app(store: &Store) -> Result<Option<Check>> {
    let config = store.config();
    let Some(app_id) = &config.feishu.app_id else { return Ok(None) };
    let signed_in = feishu::Bots::new(&config, store.clock)?.access_token().map(|_| format!("{app_id} can sign in"));
    let fix = "Check `app_id` and `app_secret` under [feishu]. For Lark, set `api_url` too.";
    Ok(Some(Check::of("feishu", signed_in.map_err(Into::into), fix)))
}

fn backlog(store: &Store) -> Result<Check> {
    let outbox::Backlog { waiting, given_up, last_error } = outbox::backlog(&*store.connect()?)?;
    let status = if waiting + given_up == 0 { Health::Ok } else { Health::Warning };
    let why = last_error.map(|error| format!("; last error: {error}")).unwrap_or_default();
    let fix = "Mend the chat if its check fails, then run `evolve tick` to send what waits.";
    Ok(Check::new("outbox", status, &format!("{waiting} waiting, {given_up} given up{why}"), fix))
}
