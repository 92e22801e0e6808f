//! How a workspace's project is known on another machine. It holds only hashes.

use evolve_base::{paths, text};
use serde::{Deserialize, Serialize};

use super::Workspace;
use super::repository::Repository;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Project {
    /// Of its repository's address.
    #[serde(skip_serializing_if = "Option::is_none")]
    origin: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    first_commit: Option<String>,
    /// Only without an origin.
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<String>,
}

impl Project {
    pub fn of(ws: &Workspace) -> Self {
        // A home that is under git is not the project of all that is in it.
        let home = paths::user_home().ok().filter(|home| *home != ws.root);
        let repository =
            ws.root.ancestors().take_while(|folder| Some(*folder) != home.as_deref()).find_map(Repository::at);
        let origin = repository.as_ref().and_then(Repository::origin);
        Self {
            first_commit: repository.and_then(|own| own.first_commit()).map(|commit| text::key_of(&[&commit])),
            name: origin.is_none().then(|| text::key_of(&[&ws.name])),
            origin,
        }
    }

    pub fn key(&self) -> &str {
        self.origin.as_ref().or(self.first_commit.as_ref()).or(self.name.as_ref()).map_or("", String::as_str)
    }

    /// Forks and copies of one template have a first commit in common, so two origins decide by themselves.
    pub fn is(&self, other: &Self) -> bool {
        let same = |a: &Option<String>, b: &Option<String>| a.is_some() && a == b;
        match self.origin.as_ref().zip(other.origin.as_ref()) {
            Some((own, theirs)) => own == theirs,
            None => same(&self.first_commit, &other.first_commit) || same(&self.name, &other.name),
        }
    }

    pub fn has_no_repository(&self) -> bool {
        self.origin.is_none() && self.first_commit.is_none()
    }
}
