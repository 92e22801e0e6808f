//! The settings for a shared server, a hub and a journal.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use evolve_base::text;
use serde::Deserialize;
use url::{Host, Url};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Server {
    pub url: Option<String>,
    /// For every folder that has none of its own.
    token: Option<String>,
    pub projects: BTreeMap<PathBuf, String>,
    pub allow_http: bool,
}

impl Server {
    /// Stands for a token in a copy of the settings.
    pub const TOKEN_LEFT_OUT: &str = "left-out";

    pub fn token(&self) -> Option<String> {
        self.token.as_deref().and_then(text::non_empty)
    }

    /// The address without a route.
    pub fn base(url: &str) -> &str {
        url.trim().trim_end_matches('/').trim_end_matches("/mcp")
    }

    pub fn is_on_loopback(url: &str) -> bool {
        Url::parse(url).is_ok_and(|url| match url.host() {
            Some(Host::Domain(name)) => name == "localhost",
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            None => false,
        })
    }

    pub fn check_url(url: &str, allow_http: bool) -> Result<()> {
        let parsed = Url::parse(url).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        let parsed = parsed.context("it must be a URL such as \"https://evolve.example.com\"")?;
        ensure!(
            parsed.scheme() == "https" || allow_http || Self::is_on_loopback(url),
            "plain HTTP would show the token and your events to the network; use https, or set `server.allow_http = true` for a network that you trust"
        );
        Ok(())
    }

    pub(super) fn check(&self) -> Result<()> {
        let Some(url) = &self.url else { return Ok(()) };
        Self::check_url(url, self.allow_http).map_err(|error| anyhow::anyhow!("key `server.url`: {error}"))?;
        ensure!(
            self.token().is_some() || !self.projects.is_empty(),
            "key `server.token` is needed with `url`; `evolve token create` on the server makes one"
        );
        Ok(())
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Hub {
    /// Any git remote.
    pub url: Option<String>,
    /// What arrives skips the quarantine.
    pub trust: bool,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Journal {
    /// The scheduler keeps the site in it current.
    pub folder: Option<PathBuf>,
    /// Where it is published, for the feed's links.
    pub url: Option<String>,
    /// Empty for all of the owner's own.
    pub workspaces: Vec<PathBuf>,
    /// The whole reviews, with prompts, commands and notes.
    pub details: bool,
}

impl Journal {
    /// A server runs in whichever project its agent does.
    pub(super) fn check(&self) -> Result<()> {
        for (key, path) in self
            .folder
            .iter()
            .map(|path| ("folder", path))
            .chain(self.workspaces.iter().map(|path| ("workspaces", path)))
        {
            ensure!(path.is_absolute() || path.starts_with("~"), "key `journal.{key}` must start with / or ~");
        }
        ensure!(
            self.url.iter().all(|url| Url::parse(url).is_ok_and(|url| url.has_host())),
            "key `journal.url` must be a URL such as \"https://example.com/agents\""
        );
        Ok(())
    }
}
