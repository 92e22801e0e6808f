//! Hermes.

mod history;
mod hook;
mod setup;
mod wording;

use std::path::{Path, PathBuf};

use evolve_base::paths;

use crate::Exists;
use crate::history::{Database, History};
use crate::hook::Dialect;
use crate::row::{self, Abilities, Instructions, Places, Row, Skills};

const FOLDER_VARIABLE: &str = "HERMES_HOME";
const DATABASE: &str = "state.db";

pub static ROW: Row = Row {
    title: "Hermes",
    can: Abilities {
        advise_before_a_call: false,
        // Only through our plugin, and not through a shell hook.
        hear_a_result: false,
        keep_prompt_text: true,
        rewrite_a_call: false,
        ask: true,
        // Only after an edit, which has an event of its own.
        send_back: false,
        show_a_notice: false,
        call_a_tool_from_a_hook: false,
        load_a_skill_by_reading: true,
    },
    places: Places {
        folder: || row::named_or(FOLDER_VARIABLE, ".hermes"),
        variables: &[FOLDER_VARIABLE],
        project_variable: None,
        settings: &["config.yaml"],
        project_settings: &[],
        is_its_workspace,
        workspace_files: &[],
    },
    skills: Skills { in_a_project: &[], of_the_user: |own, _| vec![own.join("skills")], the_users_come_first: true },
    instructions: Instructions {
        read: instructions,
        further: |_, _| Vec::new(),
        places: &["AGENTS.md", ".hermes.md", "HERMES.md", "CLAUDE.md", ".cursorrules"],
        teams_place: None,
        reach_everywhere: false,
    },
    hook: Dialect {
        read: hook::read,
        write: hook::write,
        user_message: wording::user_message,
        sample_failure: hook::sample_failure,
    },
    history: History {
        places: |folder| vec![folder.join(DATABASE)],
        transcript: None,
        database: Some(Database { file: DATABASE, tables: &["sessions", "messages"], read: history::read }),
    },
    survey: setup::survey,
};

/// The first of its files that it finds, or else Cursor's rules.
fn instructions(root: &Path, exists: Exists) -> Vec<PathBuf> {
    let mut files = row::first_found(
        root,
        &[".hermes.md", "HERMES.md", "AGENTS.md", "agents.md", "CLAUDE.md", "claude.md"],
        exists,
    );
    if files.is_empty() {
        let rules =
            std::fs::read_dir(root.join(".cursor/rules")).into_iter().flatten().flatten().map(|rule| rule.path());
        files.extend(rules.chain([root.join(".cursorrules")]).filter(|file| exists(file)));
    }
    files
}

fn is_its_workspace(own: &Path, folder: &Path) -> bool {
    let own = paths::resolve(own);
    folder == own || folder == own.join("workspace")
}
