//! Where skills live, which files may be patched, and what makes a `SKILL.md` valid.

use std::collections::HashSet;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use evolve_base::paths;
use evolve_base::text::{self, pattern};
use evolve_hosts::Host;
use evolve_store::{Cx, files};
use serde_yaml_ng::Mapping;

use super::instructions;

const FILE: &str = "SKILL.md";
const SPEC_KEYS: [&str; 6] = ["name", "description", "license", "compatibility", "metadata", "allowed-tools"];

/// Whose skills a caller may touch. An HTTP token does not reach the owner's user-level skills.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    Workspace,
    /// A token that may write global memories too.
    WorkspaceAndGlobal,
    Everywhere,
}

impl Reach {
    pub fn check_global(self) -> Result<()> {
        ensure!(
            self != Self::Workspace,
            "this token may read global memories and not change them; that takes one from `evolve token create --global`"
        );
        Ok(())
    }
}

/// Where a host looks, in its order of precedence.
fn roots_of(cx: Cx, host: Host, reach: Reach) -> Result<Vec<PathBuf>> {
    let skills = &host.row().skills;
    let own: Vec<PathBuf> = skills.in_a_project.iter().map(|folder| cx.ws.root.join(folder)).collect();
    let users = if reach == Reach::Everywhere { host.users_skill_roots()? } else { Vec::new() };
    Ok(if skills.the_users_come_first { [users, own] } else { [own, users] }.concat())
}

/// In order of precedence: as the workspace's host has it, then the project's others, then the user's.
pub fn roots(cx: Cx, reach: Reach) -> Result<Vec<PathBuf>> {
    let mut roots = instructions::main_host(cx)?.map(|host| roots_of(cx, host, reach)).transpose()?.unwrap_or_default();
    for reach in [Reach::Workspace, reach] {
        for host in Host::ALL {
            roots.extend(roots_of(cx, *host, reach)?);
        }
    }
    let mut seen = HashSet::new();
    roots.retain(|root| seen.insert(root.clone()));
    roots.extend(cx.store.config().evolution.skill_roots.iter().map(|root| cx.ws.root.join(paths::expand(root))));
    Ok(roots)
}

/// Every skill's name and file. Hermes groups skills in category folders.
pub fn all(cx: Cx, reach: Reach) -> Result<Vec<(String, PathBuf)>> {
    let in_root = |root: PathBuf| {
        let folders = walkdir::WalkDir::new(root)
            .min_depth(1)
            .max_depth(3)
            .follow_links(true)
            .sort_by_file_name()
            .into_iter()
            .filter_entry(|found| !found.path_is_symlink() || cx.ws.check_link(found.path()).is_ok())
            .flatten();
        let mut found: Vec<_> = folders.filter(|folder| folder.path().join(FILE).symlink_metadata().is_ok()).collect();
        found.retain(|folder| cx.ws.check_link(&folder.path().join(FILE)).is_ok());
        found.sort_by_key(walkdir::DirEntry::depth);
        found.into_iter().map(|folder| (folder.file_name().to_string_lossy().into_owned(), folder.path().join(FILE)))
    };
    Ok(roots(cx, reach)?.into_iter().flat_map(in_root).collect())
}

/// The name and file of the skill that `skill` means, by name or by path. `None` if no skill has that name.
pub fn find(cx: Cx, skill: &str, reach: Reach) -> Result<Option<(String, PathBuf)>> {
    let known = all(cx, reach)?;
    let found = if skill.contains(['/', '\\']) || skill.starts_with(['.', '~']) || skill.to_lowercase().ends_with(".md")
    {
        let given = paths::expand(Path::new(skill));
        let is_it = |file: &PathBuf| {
            [given.clone(), given.join(FILE)].iter().any(|path| *file == cx.ws.root.join(path) || file.ends_with(path))
        };
        let plain = !given.components().any(|part| part == Component::ParentDir) && given != Path::new(FILE);
        let found = known.into_iter().find(|(_, file)| plain && is_it(file));
        Some(found.context("`skill` must be a skill's name; only a SKILL.md under a skill root can be patched")?)
    } else {
        known.into_iter().find(|(name, _)| name.eq_ignore_ascii_case(skill))
    };
    found.map(|(name, file)| check_target(&file).map(|()| (name, file))).transpose()
}

/// A linked skill folder is fine. A `SKILL.md` that is a link to some other file is not.
pub fn check_target(file: &Path) -> Result<()> {
    let real = paths::resolve(file);
    let dangling = file.is_symlink() && !file.exists();
    ensure!(
        real.ends_with(FILE) && !dangling,
        "{} is a link to something other than a SKILL.md, which cannot be patched",
        file.display()
    );
    Ok(())
}

/// Where a new skill goes: into the project if its host looks there, else among the user's own.
pub fn place_for(cx: Cx, name: &str, reach: Reach) -> Result<PathBuf> {
    let valid = name.len() <= 64 && pattern!("^[a-z0-9]+(-[a-z0-9]+)*$").is_match(name);
    ensure!(valid, "`skill`: a new skill's name is 1 to 64 of a-z, 0-9 and single hyphens between them");
    let host = instructions::main_host(cx)?;
    let mut roots = host.map_or_else(|| roots(cx, Reach::Workspace), |host| roots_of(cx, host, Reach::Workspace))?;
    if let Some(host) = host.filter(|_| roots.is_empty()) {
        roots = roots_of(cx, host, reach)?;
    }
    let root = roots.iter().find(|root| root.is_dir()).or(roots.first());
    Ok(root
        .context("this workspace's host reads no skills in a project, and a token reaches no others")?
        .join(name)
        .join(FILE))
}

struct Parts {
    front_matter: Mapping,
    body: String,
}

fn parts(file: &[u8]) -> Result<Parts> {
    let lines = files::lines(file);
    let is_marker = |line: &String| line.trim_end() == "---";
    ensure!(lines.first().is_some_and(is_marker), "it must start with a --- line");
    let end = 1 + lines[1..].iter().position(is_marker).context("its closing --- line is missing")?;
    let front_matter =
        serde_yaml_ng::from_str(&lines[1..end].join("\n")).map_err(|error| anyhow!("it is not valid YAML: {error}"))?;
    Ok(Parts { front_matter, body: lines[end + 1..].join("\n") })
}

impl Parts {
    fn field(&self, key: &str) -> Option<&str> {
        self.front_matter.get(key)?.as_str().filter(|value| !value.trim().is_empty())
    }

    fn has_valid_description(&self) -> bool {
        self.field("description").is_some_and(|description| description.chars().count() <= 1_024)
    }
}

/// Refuses a patch that deletes most of the skill or breaks front matter that was sound.
pub fn check_patch(before: &[u8], after: &[u8]) -> Result<()> {
    let [old, new] = [before, after].map(|bytes| files::lines(bytes).join("\n"));
    let kept_words: usize = similar::TextDiff::from_words(&old, &new)
        .iter_all_changes()
        .filter(|change| change.tag() == similar::ChangeTag::Equal)
        .map(|change| change.value().len())
        .sum();
    // A tiny skill is mostly the one sentence that a patch rewrites.
    let gutted = after.len() * 2 < before.len() || (before.len() > 600 && kept_words * 2 < old.len());
    ensure!(!gutted, "the patch deletes most of the skill; make `old_string` a smaller span");
    let Ok(old) = parts(before) else {
        let markers = |text: &str| text.starts_with("---") && text[3..].contains("\n---");
        ensure!(markers(&new) || !markers(&old), "the patch breaks the front matter: a --- line is missing");
        return Ok(());
    };
    let new = parts(after).context("the patch breaks the front matter")?;
    ensure!(
        old.field("name").is_none_or(|name| new.field("name") == Some(name)),
        "the patch breaks the front matter: `name` must stay as it is"
    );
    ensure!(
        new.has_valid_description() || !old.has_valid_description(),
        "the patch breaks the front matter: `description` must have 1 to 1,024 characters"
    );
    Ok(())
}

/// Holds a new skill to the Agent Skills specification.
pub fn check_new(name: &str, content: &str) -> Result<()> {
    let parts = parts(content.as_bytes()).context("`new_string` must be a whole SKILL.md with front matter")?;
    ensure!(parts.field("name") == Some(name), "`new_string`: the front matter's `name` must be {name}");
    ensure!(
        parts.has_valid_description(),
        "`new_string`: the front matter's `description` must have 1 to 1,024 characters"
    );
    if let Some(key) = parts.front_matter.keys().find(|key| !key.as_str().is_some_and(|key| SPEC_KEYS.contains(&key))) {
        bail!(
            "`new_string`: the front matter has the key {}; allowed are {}",
            key.as_str().unwrap_or("?"),
            SPEC_KEYS.join(", ")
        );
    }
    ensure!(
        parts.field("compatibility").is_none_or(|text| text.chars().count() <= 500),
        "`new_string`: `compatibility` may have 500 characters at most"
    );
    let is_text_map = |value: &serde_yaml_ng::Value| {
        value.as_mapping().is_some_and(|map| map.iter().all(|(key, value)| key.is_string() && value.is_string()))
    };
    ensure!(
        parts.front_matter.get("metadata").is_none_or(is_text_map),
        "`new_string`: `metadata` must map strings to strings"
    );
    let instructions: Vec<&str> = parts
        .body
        .lines()
        .filter(|line| !line.starts_with('#') && !pattern!(r"^\W*(TODO|TBD)\b").is_match(line))
        .collect();
    ensure!(
        text::one_line(&instructions.join(" ")).len() >= 20,
        "`new_string` needs instructions after the front matter, not only headings or placeholders"
    );
    Ok(())
}

/// The front matter's `description` as it is written, and its value.
pub fn description(file: &[u8]) -> Option<(String, String)> {
    let lines = files::lines(file);
    let start = lines.iter().position(|line| line.starts_with("description:"))?;
    let continued = lines[start + 1..].iter().take_while(|line| line.starts_with(' ')).count();
    Some((lines[start..=start + continued].join("\n"), parts(file).ok()?.field("description")?.trim().to_owned()))
}
