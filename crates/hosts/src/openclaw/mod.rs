//! OpenClaw.

mod history;
mod hook;
mod setup;
mod wording;

use std::path::{Path, PathBuf};

use evolve_base::paths;

use crate::history::{Database, History, Transcript};
use crate::hook::Dialect;
use crate::row::{self, Abilities, Instructions, Places, Row, Skills};

const FOLDER_VARIABLE: &str = "OPENCLAW_STATE_DIR";

pub static ROW: Row = Row {
    title: "OpenClaw",
    can: Abilities {
        advise_before_a_call: false,
        // Not of the Codex runtime's own tools.
        hear_a_result: false,
        keep_prompt_text: false,
        rewrite_a_call: true,
        ask: true,
        send_back: true,
        show_a_notice: false,
        call_a_tool_from_a_hook: false,
        load_a_skill_by_reading: true,
    },
    places: Places {
        folder: || row::named_or(FOLDER_VARIABLE, ".openclaw"),
        variables: &[FOLDER_VARIABLE],
        project_variable: None,
        settings: &["openclaw.json"],
        project_settings: &[],
        is_its_workspace,
        workspace_files: &["SOUL.md", "AGENTS.md"],
    },
    skills: Skills {
        in_a_project: &["skills", ".agents/skills"],
        of_the_user: |own, home| vec![home.join(".agents/skills"), own.join("skills")],
        the_users_come_first: false,
    },
    instructions: Instructions {
        read: |root, exists| row::first_found(root, &["AGENTS.md"], exists),
        further: |_, _| Vec::new(),
        places: &["AGENTS.md"],
        teams_place: None,
        reach_everywhere: true,
    },
    hook: Dialect {
        read: hook::read,
        write: hook::write,
        user_message: wording::user_message,
        sample_failure: hook::sample_failure,
    },
    history: History {
        places: history_places,
        transcript: Some(Transcript { kinds: &["session", "message", "compaction"], read: history::read }),
        database: Some(Database {
            file: "openclaw-agent.sqlite",
            tables: &["transcript_events"],
            read: history::read_database,
        }),
    },
    survey: setup::survey,
};

fn is_its_workspace(own: &Path, folder: &Path) -> bool {
    folder.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"workspace"))
        && folder.parent() == Some(&paths::resolve(own))
}

fn history_places(own: &Path) -> Vec<PathBuf> {
    let agents = std::fs::read_dir(own.join("agents")).into_iter().flatten().flatten();
    agents.flat_map(|agent| ["sessions", "agent/openclaw-agent.sqlite"].map(|place| agent.path().join(place))).collect()
}
