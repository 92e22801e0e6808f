//! The hook door: one host event on stdin, the host's answer on stdout.
//!
//! It never gets in the agent's way. On any fault it prints nothing, exits 0, and logs why.

use std::ffi::OsString;
use std::io::{Read, Write};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use evolve_base::clock::Clock;
use evolve_base::paths::{self, Place};
use evolve_base::{json, text};
use evolve_learn::redact;
use evolve_store::Store;
use evolve_store::home::Home;
use serde_json::Value;

use crate::app::{AGENT_FOLDERS, hooked};
use crate::observe::Host;
use crate::remote::{self, Link};

/// The whole run, including the wait for stdin. Cutting a write off is safe.
const DEADLINE: Duration = Duration::from_secs(3);
const DATABASE_PATIENCE: Duration = Duration::from_millis(250);
const INPUT_BYTES: u64 = 64 << 20;
const LOG_BYTES: u64 = 256 << 10;

/// The command line of a hook. It is read by hand, since wrong usage must exit 0 too.
pub struct Invocation {
    host: Option<Host>,
    workspace: Option<PathBuf>,
}

impl Invocation {
    /// `None` if the arguments are another command's, or ask for help.
    pub fn recognise(arguments: impl IntoIterator<Item = OsString>) -> Option<Self> {
        let (mut words, mut workspace) = (Vec::new(), None);
        let mut arguments = arguments.into_iter();
        while let Some(argument) = arguments.next() {
            match argument.to_string_lossy().as_ref() {
                "--help" | "-h" => return None,
                "--workspace" => workspace = arguments.next().map(PathBuf::from),
                flag if flag.starts_with('-') => {
                    workspace = flag.strip_prefix("--workspace=").map(PathBuf::from).or(workspace)
                }
                word => words.push(word.to_owned()),
            }
        }
        (words.first()? == "hook").then(|| Self { host: words.get(1).and_then(|host| Host::parse(host)), workspace })
    }

    pub fn run(self) {
        std::panic::set_hook(Box::new(|panic| log(anyhow!("{panic}"))));
        let answer = std::thread::Builder::new().spawn(give_up_at_the_deadline).map_err(Into::into).and_then(|_| {
            // A panic is in the log already.
            std::panic::catch_unwind(|| self.answer()).unwrap_or(Ok(None))
        });
        match answer {
            // A host that has stopped listening needs no answer.
            Ok(Some(answer)) => drop(writeln!(std::io::stdout(), "{answer}")),
            Ok(None) => {}
            Err(error) => log(error),
        }
    }

    fn answer(self) -> Result<Option<Value>> {
        let host =
            self.host.with_context(|| format!("wrong usage; write evolve hook {}", Host::listed(Host::as_str)))?;
        let mut bytes = Vec::new();
        std::io::stdin().take(INPUT_BYTES).read_to_end(&mut bytes)?;
        let input: Value = json::parse(&String::from_utf8_lossy(&bytes)).context("the event on stdin is not JSON")?;
        let Some(mut hooked) = host
            .read_event(&input)
            .with_context(|| format!("{} sent an event that is not as expected", host.row().title))?
        else {
            return Ok(None);
        };
        if let Some(folder) = self.workspace.or_else(|| paths::path_variable("EVOLVE_WORKSPACE")) {
            hooked.place = Place::Named(paths::resolve(&folder));
        }
        let answer = match hooked::owners_decision(&hooked) {
            Some(question) => question,
            None => {
                let store = Store::open_regardless(
                    Home::locate()?,
                    Clock::from_environment()?,
                    DATABASE_PATIENCE,
                    AGENT_FOLDERS,
                )?;
                match Link::for_folder(&store, hooked.place.folder()) {
                    Some(link) => remote::answer(&link, &hooked, &log)?,
                    None => hooked::answer(&store, &hooked, &log)?,
                }
            }
        };
        Ok(hooked.spell(answer))
    }
}

fn give_up_at_the_deadline() {
    std::thread::sleep(DEADLINE);
    // An answer that is being written is not cut off.
    let _silence = std::io::stdout().lock();
    log(anyhow!("the hook did not finish in time"));
    std::process::exit(0);
}

/// Appends to `hook.log`, which `doctor` shows. If even that fails, there is nobody left to tell.
fn log(error: anyhow::Error) {
    let _ = Home::locate().and_then(|home| {
        let path = home.folder("")?.join("hook.log");
        if path.metadata().is_ok_and(|metadata| metadata.len() > LOG_BYTES) {
            std::fs::rename(&path, path.with_extension("log.old"))?;
        }
        let line = format!(
            "{} {}\n",
            chrono::Utc::now().format("%FT%TZ"),
            text::brief(&redact::mask(&format!("{error:#}")), 500)
        );
        Ok(home.append_to("hook.log")?.write_all(line.as_bytes())?)
    });
}
