//! The way to the server for one folder: its address, its token, and who this machine is.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use evolve_base::{paths, text};
use evolve_learn::redact;
use evolve_store::Store;
use evolve_store::config::Server;
use evolve_store::ids::MachineId;
use evolve_store::workspace::Workspace;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::system::net;

pub const MACHINE_HEADER: &str = "evolve-machine";
const TOOL_PATIENCE: Duration = Duration::from_secs(55);

pub struct Link<'a> {
    pub(super) store: &'a Store,
    pub url: String,
    token: String,
    /// The folder that the token is for, unless it is for the whole machine.
    pub project: Option<PathBuf>,
}

impl<'a> Link<'a> {
    pub fn new(store: &'a Store, url: &str, token: &str, project: Option<&Path>) -> Self {
        Self {
            store,
            url: Server::base(url).to_owned(),
            token: token.trim().to_owned(),
            project: project.map(paths::resolve),
        }
    }

    /// The projects' links first, the deepest folder foremost.
    pub fn all(store: &'a Store) -> Vec<Self> {
        let server = &store.config().server;
        let Some(url) = &server.url else { return Vec::new() };
        let own = server.projects.iter().map(|(folder, token)| Self::new(store, url, token, Some(folder)));
        let mut all: Vec<Self> = own.chain(server.token().map(|token| Self::new(store, url, &token, None))).collect();
        all.sort_by(|a, b| b.project.cmp(&a.project));
        all
    }

    /// `None` if the work in this folder stays on this machine.
    pub fn for_folder(store: &'a Store, folder: &Path) -> Option<Self> {
        let all = Self::all(store);
        if all.is_empty() {
            return None;
        }
        let (config, mut folders) = (store.config(), vec![paths::resolve(folder)]);
        // A worktree can lie outside its project.
        if all[0].project.is_some() || !config.exclude.is_empty() {
            folders.extend(Workspace::root_around(store, folder));
        }
        let is_for_it =
            |link: &Self| link.project.as_ref().is_none_or(|own| folders.iter().any(|folder| folder.starts_with(own)));
        all.into_iter().find(is_for_it).filter(|_| !folders.iter().any(|folder| config.excludes(folder)))
    }

    /// The same with a new token, so that what waits is not stranded.
    pub(super) fn key(&self) -> String {
        text::key_of(&[&self.url, &self.project.as_deref().unwrap_or(Path::new("")).to_string_lossy()])[..16].to_owned()
    }

    /// In a file of its own, since a hook would else open the database for it.
    fn machine(&self) -> Result<MachineId> {
        let home = &self.store.home;
        let read = || std::fs::read_to_string(home.path("machine")).ok()?.trim().parse().ok().map(MachineId);
        if let Some(known) = read() {
            return Ok(known);
        }
        let _turn = home.lock("machine")?;
        read().map_or_else(
            || {
                let new = MachineId(rand::random_range(1..i64::MAX));
                let mut draft = tempfile::NamedTempFile::new_in(home.path(""))?;
                writeln!(draft, "{new}")?;
                draft.persist(home.path("machine"))?;
                Ok(new)
            },
            Ok,
        )
    }

    pub(super) fn post<T: DeserializeOwned>(&self, path: &str, body: &impl Serialize, patience: Duration) -> Result<T> {
        anyhow::ensure!(
            self.token != Server::TOKEN_LEFT_OUT,
            "the token for {} is not in config.toml, or that file has an error",
            self.url
        );
        let mut client =
            net::client(&self.store.config())?.redirect(reqwest::redirect::Policy::none()).timeout(patience);
        if Server::is_on_loopback(&self.url) {
            client = client.no_proxy();
        }
        // Reading the system's certificates takes longer than a whole hook.
        if self.url.starts_with("http://") {
            client = client.tls_certs_only([]);
        }
        let request = client.build()?.post(format!("{}{path}", self.url)).bearer_auth(&self.token).json(body);
        let request = request
            .header(MACHINE_HEADER, self.machine()?.0)
            .header("accept", "application/json, text/event-stream")
            .header("mcp-protocol-version", "2025-06-18");
        let answer = net::block_on(async {
            let response = request.send().await?;
            Ok::<_, reqwest::Error>((response.status(), response.bytes().await?))
        });
        let (status, bytes) = answer
            .map_err(reqwest::Error::without_url)
            .with_context(|| format!("cannot reach the server {}", self.url))?;
        match status.as_u16() {
            200 => serde_json::from_slice(&bytes)
                .with_context(|| format!("{} does not answer as an evolve server does", self.url)),
            401 => bail!("the server {} does not take the token; make one there with `evolve token create`", self.url),
            404 | 405 => bail!("{} has no evolve server of this version; check the address, or upgrade it", self.url),
            _ => bail!(
                "the server {} answered {status}: {}",
                self.url,
                text::brief(&String::from_utf8_lossy(&bytes), 200)
            ),
        }
    }

    /// The result of an MCP request, whose texts are masked before they leave.
    pub fn ask<T: DeserializeOwned>(&self, method: &str, params: Value) -> Result<T> {
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": self.masked(params)});
        let mut answer: Value = self.post("/mcp", &request, TOOL_PATIENCE)?;
        match answer["error"]["message"].as_str() {
            Some(refusal) => bail!("{refusal}"),
            None => Ok(serde_json::from_value(answer["result"].take())?),
        }
    }

    pub(super) fn masked(&self, value: Value) -> Value {
        let config = self.store.config();
        evolve_base::json::map_strings(value, &|text| config.mask_keys(&redact::mask(text)))
    }
}
