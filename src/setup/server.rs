//! Connects this machine to a shared server, and takes that back.

use std::path::Path;

use anyhow::{Context, Result};
use evolve_hosts::setup::settings::Settings;
use evolve_store::Store;
use evolve_store::config::{Config, Server};
use evolve_store::files::Locked;
use evolve_store::memory::instruction;
use evolve_store::workspace::Workspace;
use serde::Serialize;
use serde_json::json;

use crate::change::rule_sets;
use crate::observe::learning::Card;
use crate::remote::{self, Link, Shelf};

/// A server that has answered, and is not in the settings yet.
#[derive(Serialize)]
pub struct Connection {
    pub url: String,
    pub workspace: String,
    /// The folder that uses it, unless all do.
    pub project: Option<String>,
    /// How many of this machine's own rules, instructions and lessons no longer apply there.
    pub set_aside: [usize; 3],
    #[serde(skip)]
    token: String,
}

impl Connection {
    pub fn try_out(store: &Store, url: &str, token: &str, project: Option<&Path>) -> Result<Self> {
        let server = &store.config().server;
        Server::check_url(url, server.allow_http).context("--server")?;
        let link = Link::new(store, url, token, project);
        // A token must not be sent to another server than the one that made it.
        let others = Link::all(store).into_iter().find(|other| other.url != link.url && other.project != link.project);
        if let Some(other) = others {
            anyhow::bail!(
                "other folders use the server {}, and a machine has one; remove [server] from config.toml first",
                other.url
            );
        }
        let mut set_aside = [0; 3];
        for ws in Workspace::included(store)?
            .iter()
            .filter(|ws| link.project.as_ref().is_none_or(|folder| ws.root.starts_with(folder)))
        {
            let own = store.with(ws, |cx| {
                Ok([rule_sets::active(cx)?.len(), instruction::standing(cx)?.len(), Card::holding(cx)?.len()])
            })?;
            set_aside.iter_mut().zip(own).for_each(|(sum, own)| *sum += own);
        }
        let (workspace, project) =
            (remote::greet(&link)?, link.project.map(|folder| folder.to_string_lossy().into_owned()));
        Ok(Self { url: link.url, workspace, project, set_aside, token: token.trim().to_owned() })
    }

    pub fn describe(&self) -> String {
        let folders = self.project.as_ref().map_or("every folder of this machine".to_owned(), String::clone);
        let [rules, instructions, lessons] = self.set_aside;
        let warning = (self.set_aside != [0; 3]).then(|| format!("\n  What this machine has by itself then no longer applies there (rules: {rules}, instructions: {instructions}, lessons: {lessons}). It stays stored."));
        format!(
            "Hooks and tools in {folders} use the workspace {} on {}.{}",
            self.workspace,
            self.url,
            warning.unwrap_or_default()
        )
    }

    pub fn save(&self, store: &Store) -> Result<()> {
        let place =
            self.project.as_deref().map_or(vec!["server", "token"], |folder| vec!["server", "projects", folder]);
        edit(store, |settings| {
            settings.put(&keys(&["server", "url"]), &json!(self.url))?;
            settings.put(&keys(&place), &json!(self.token))
        })?;
        remote::stock_up(&Link::new(store, &self.url, &self.token, self.project.as_deref().map(Path::new)))
    }
}

/// Events that the server does not take now are deleted.
pub fn disconnect(store: &Store) -> Result<()> {
    remote::send_what_waits(store)
        .inspect_err(|error| tracing::warn!("the events that wait are deleted: {error:#}"))
        .ok();
    Link::all(store).iter().try_for_each(|link| Shelf::of(link).discard())?;
    edit(store, |settings| settings.delete(&keys(&["server"])))
}

fn keys(names: &[&str]) -> Vec<String> {
    names.iter().map(|name| (*name).to_owned()).collect()
}

fn edit(store: &Store, change: impl Fn(&mut Settings) -> Result<()>) -> Result<()> {
    let path = store.home.path("config.toml");
    Locked::open(&store.home, &path)?.rewrite(|bytes| {
        let mut settings = Settings::parse(&path, bytes)?;
        change(&mut settings)?;
        Config::parse(&settings.to_text()).map(|_| settings.to_text().into_bytes())
    })
}
