//! Claude Code.

mod history;
mod hook;
mod setup;
mod wording;

use std::path::{Path, PathBuf};

use crate::Exists;
use crate::history::{History, Transcript};
use crate::hook::Dialect;
use crate::row::{self, Abilities, Instructions, Places, Row, Skills};

const FOLDER_VARIABLE: &str = "CLAUDE_CONFIG_DIR";
const PROJECT_VARIABLE: &str = "CLAUDE_PROJECT_DIR";
const MOST_FOLDERS: usize = 1_000;
const RULES: &str = ".claude/rules/evolve.md";

pub static ROW: Row = Row {
    title: "Claude Code",
    can: Abilities {
        advise_before_a_call: true,
        hear_a_result: true,
        keep_prompt_text: true,
        rewrite_a_call: true,
        ask: true,
        send_back: true,
        show_a_notice: true,
        call_a_tool_from_a_hook: true,
        load_a_skill_by_reading: false,
    },
    places: Places {
        folder: || row::named_or(FOLDER_VARIABLE, ".claude"),
        variables: &[FOLDER_VARIABLE],
        project_variable: Some(PROJECT_VARIABLE),
        settings: &["settings.json"],
        project_settings: &[".claude/settings.json", ".claude/settings.local.json", ".mcp.json"],
        is_its_workspace: |_, _| false,
        workspace_files: &[],
    },
    skills: Skills {
        in_a_project: &[".claude/skills"],
        of_the_user: |own, _| vec![own.join("skills")],
        the_users_come_first: true,
    },
    instructions: Instructions {
        read: instructions,
        further: imports_and_rules,
        places: &["CLAUDE.local.md", RULES],
        teams_place: Some("CLAUDE.md"),
        reach_everywhere: true,
    },
    hook: Dialect {
        read: hook::read,
        write: hook::write,
        user_message: wording::user_message,
        sample_failure: hook::sample_failure,
    },
    history: History {
        places: |folder| vec![folder.join("projects")],
        transcript: Some(Transcript { kinds: &["user", "assistant", "system", "attachment"], read: history::read }),
        database: None,
    },
    survey: setup::survey,
};

/// Any file of its own switches off every `AGENTS.md`, also those above and below the project. A rules file does not.
fn instructions(root: &Path, exists: Exists) -> Vec<PathBuf> {
    let mut own = ["CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md"].map(|name| root.join(name)).to_vec();
    own.retain(|file| exists(file));
    if own.is_empty() {
        let is_the_projects = |found: &walkdir::DirEntry| {
            let name = found.file_name().to_string_lossy();
            found.file_type().is_dir()
                && !name.starts_with('.')
                && !["node_modules", "target", "vendor", "venv", "dist", "build"].contains(&&*name)
        };
        let below = walkdir::WalkDir::new(root).min_depth(1).max_depth(5).into_iter().filter_entry(is_the_projects);
        let below = below.flatten().take(MOST_FOLDERS).map(walkdir::DirEntry::into_path);
        own.extend(root.ancestors().map(Path::to_owned).chain(below).map(|folder| folder.join("AGENTS.md")));
    }
    own.into_iter().chain([root.join(RULES)]).filter(|file| exists(file)).collect()
}

/// A rule file that names `paths` is loaded only with those.
fn imports_and_rules(root: &Path, read: &[PathBuf]) -> Vec<PathBuf> {
    let text = |file: &Path| file.is_file().then(|| std::fs::read_to_string(file).ok()).flatten().unwrap_or_default();
    let imports = |file: &PathBuf| -> Vec<PathBuf> {
        text(file).lines().filter_map(|line| Some(file.parent()?.join(line.trim().strip_prefix('@')?))).collect()
    };
    let rules = std::fs::read_dir(root.join(".claude/rules")).into_iter().flatten().flatten().map(|found| found.path());
    let always = |file: &PathBuf| file.extension().is_some_and(|end| end == "md") && !text(file).contains("\npaths:");
    read.iter().flat_map(imports).filter(|file| file.is_file()).chain(rules.filter(always)).collect()
}
