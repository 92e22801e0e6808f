//! Connects this machine to a shared server, and takes that back.

use std::path::Path;

use anyhow::{Context, Result};
use evolve_hosts::setup::settings::Settings;
use evolve_store::Store;
use evolve_store::config::{Config, Server};
use evolve_store::files::Locked;
use serde::Serialize;
use serde_json::json;

use crate::remote::{self, Link};

/// A server that has answered, and is not in the settings yet.
#[derive(Serialize)]
pub struct Connection {
    pub url: String,
    pub workspace: String,
    /// The folder that uses it, unless all do.
    pub project: Option<String>,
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
        let (workspace, project) =
            (remote::greet(&link)?, link.project.map(|folder| folder.to_string_lossy().into_owned()));
        Ok(Self { url: link.url, workspace, project, token: token.trim().to_owned() })
    }

    pub fn describe(&self) -> String {
        let folders = self.project.as_ref().map_or("every folder of this machine".to_owned(), String::clone);
        format!("Hooks and tools in {folders} use the workspace {} on {}.", self.workspace, self.url)
    }

    pub fn save(&self, store: &Store) -> Result<()> {
        let place =
            self.project.as_deref().map_or(vec!["server", "token"], |folder| vec!["server", "projects", folder]);
        edit(store, |settings| {
            settings.put(&keys(&["server", "url"]), &json!(self.url))?;
            settings.put(&keys(&place), &json!(self.token))
        })
    }
}

pub fn disconnect(store: &Store) -> Result<()> {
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
