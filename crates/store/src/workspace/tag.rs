//! A workspace's tag: one word that names it and no other, in an id such as `shop/ERR-20260325-001` or as `--workspace @shop`.

use anyhow::{Context, Result};
use rusqlite::Connection;

use super::Workspace;
use crate::{Cx, Store};

impl Workspace {
    /// Its name, made safe for a shell. A later workspace of the same name gets its number too.
    pub fn tag(&self, store: &Store, db: &Connection) -> Result<String> {
        Ok(self.tag_among(&Self::registered(store, db)?))
    }

    pub fn by_tag(store: &Store, db: &Connection, tag: &str) -> Result<Self> {
        let all = Self::registered(store, db)?;
        let numbered = |ws: &Self| format!("{}.{}", ws.plain_name(), ws.id);
        let found = all.iter().find(|ws| numbered(ws) == tag).or_else(|| all.iter().find(|ws| ws.plain_name() == tag));
        found.cloned().with_context(|| format!("no workspace is called {tag:?}; `evolve workspace list` names them"))
    }

    fn tag_among(&self, all: &[Self]) -> String {
        let name = self.plain_name();
        let is_taken = all.iter().any(|other| other.id < self.id && other.plain_name() == name);
        if is_taken { format!("{name}.{}", self.id) } else { name }
    }

    fn plain_name(&self) -> String {
        self.name.replace(|c: char| !c.is_alphanumeric() && c != '_', "-").trim_start_matches('-').to_owned()
    }
}

/// How the owner is to name a workspace's things, wherever they then are.
#[derive(Debug, Clone, Default)]
pub struct Naming {
    /// `None` in a home with one workspace.
    tag: Option<String>,
}

impl Naming {
    pub fn of(cx: Cx) -> Result<Self> {
        let all = Workspace::registered(cx.store, cx.db)?;
        Ok(Self { tag: (all.len() > 1).then(|| cx.ws.tag_among(&all)) })
    }

    /// The workspace as a title shows it.
    pub fn title<'a>(&'a self, ws: &'a Workspace) -> &'a str {
        self.tag.as_deref().filter(|tag| tag.contains('.')).unwrap_or(&ws.name)
    }

    /// Proposals, memories and learned lessons are numbered for the whole home, and entries for each workspace.
    pub fn id(&self, id: &str) -> String {
        match &self.tag {
            Some(tag) if !evolve_base::text::starts_with_any(id, &["P-", "MEM-", "L-"]) => format!("{tag}/{id}"),
            _ => id.to_owned(),
        }
    }

    /// An `evolve` command that acts on this workspace.
    pub fn command(&self, words: &str) -> String {
        format!("evolve {words}{}", self.tag.iter().map(|tag| format!(" --workspace @{tag}")).collect::<String>())
    }
}
