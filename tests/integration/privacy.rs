//! Secrets reach no file and no chat, the home is private, and prompts stay out of repositories.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::support::{Telegram, Transcript, World, assert_has, assert_lacks, text};

const PROMPT: &str = "Draft the letter to my landlord";

#[test]
fn a_password_in_a_command_reaches_neither_the_home_nor_the_files_nor_the_chat() {
    let (world, telegram) = (World::new(), Telegram::start());
    world.configure(&telegram.config());
    for id in ["one", "two", "three"] {
        let session = world.session(id);
        session.prompt("Count the orders with mysql -u shop -pVq70xTk29");
        session.fails(
            "mysql -u shop -pVq70xTk29 orders",
            "Exit code 1\nERROR 2002 (HY000): Can't connect to local server through socket",
        );
        session.works("mysql -h 127.0.0.1 -u shop -pVq70xTk29 orders");
        session.fails("sshpass -p Vq71xTk29 ssh -p 22 box", "Exit code 127\nbash: sshpass: command not found");
        session.event("SessionEnd", json!({}));
    }
    world.set_time("2026-03-25T23:00:30Z").json(&["tick"]);
    let sent: String = telegram.messages().iter().map(|message| message.text.clone()).collect();
    assert_has(&sent, &["mysql"]);
    assert_lacks(&sent, &["xTk29"]);
    world.assert_nowhere("xTk29");
    assert!(!world.files_with("ssh -p 22 box").is_empty());
}

#[test]
fn what_format_1_stored_in_the_clear_is_masked_and_the_users_own_text_stays() {
    let world = World::new();
    world.restore("format-1-learned");
    let (db, command) = (world.database(), "mysql -u shop -pVq70xTk29 orders");
    db.execute("UPDATE calls SET target = ?1, input = json_object('command', ?1), error = ?1", [command]).unwrap();
    db.execute("UPDATE turns SET text = text || ' ' || ?", [command]).unwrap();
    db.execute("INSERT INTO reviews VALUES (1, '2026-03-01', ?, 1)", [command]).unwrap();
    fs::create_dir(world.evolve_home.join("backups")).unwrap();
    db.execute("VACUUM INTO ?", [world.evolve_home.join("backups/20260301T000000000-daily.db").to_str()]).unwrap();
    drop(db);
    let own = "- My note: sshpass -p myOwn1234 ssh box\n";
    world.write(
        "memory/2026-03-01.md",
        format!("# 2026-03-01\n\n{own}- Failed: `{command}`. <!-- evolve:session -->\n"),
    );
    world.write(
        ".learnings/OLD.md",
        format!("## [ERR-20260301-009] observed\n### Summary\n`{command}` fails\n### Metadata\n- Source: observed\n"),
    );
    world.json(&["list"]);
    world.assert_nowhere("Vq70xTk29");
    assert_has(&world.read("memory/2026-03-01.md"), &[own, "mysql -u shop -p[REDACTED] orders"]);
    assert_eq!(world.json(&["verify"])["ok"], true);
}

#[test]
fn a_home_that_was_made_by_hand_is_private_after_any_start() {
    let world = World::in_a_clone();
    let open_to_others = || -> Vec<_> {
        let all = walkdir::WalkDir::new(&world.evolve_home).into_iter().flatten();
        all.filter(|file| file.metadata().unwrap().permissions().mode() & 0o077 != 0)
            .map(walkdir::DirEntry::into_path)
            .collect()
    };
    let loosen = || {
        for file in walkdir::WalkDir::new(&world.evolve_home).into_iter().flatten() {
            fs::set_permissions(file.path(), Permissions::from_mode(0o755)).unwrap();
        }
    };
    loosen();
    world.json(&["remember", "A note"]);
    world.json(&["tick"]);
    assert_eq!(open_to_others(), Vec::<std::path::PathBuf>::new());
    loosen();
    world.session("one").start();
    assert_eq!(open_to_others(), Vec::<std::path::PathBuf>::new());
}

fn work_a_day(world: &World) {
    let record = json!({"type": "user", "cwd": world.workspace, "message": {"content": PROMPT}});
    let transcript = Transcript::new("one", "2026-03-25T09:00:00Z").record(record).works("make").answer();
    world.write(world.claude_dir.join("projects/agent/one.jsonl"), transcript.lines);
    world.json(&["init", "--host", "claude-code"]);
    world.json(&["review"]);
}

#[track_caller]
fn assert_prompt_is_at_home(world: &World) {
    let notes = text(&world.json(&["workspace", "list"])["workspaces"][0]["daily_files"]).to_owned();
    assert!(notes.starts_with(world.evolve_home.to_str().unwrap()));
    assert_has(&world.read(format!("{notes}/2026-03-25.md")), &[PROMPT]);
    assert!(world.files_with(PROMPT).iter().all(|file| !file.starts_with("agent")));
}

#[test]
fn a_clone_gets_entries_and_no_daily_files_whatever_it_ships() {
    let world = World::in_a_clone();
    ["SOUL.md", "AGENTS.md"].iter().for_each(|name| world.write(name, "Be kind.\n"));
    world.commit();
    work_a_day(&world);
    world.json(&["log", "--summary", "Warm the pot"]);
    assert_prompt_is_at_home(&world);
    assert_eq!(world.git(&["status", "--short"]), "?? .learnings/LEARNINGS.md\n");
}

#[test]
fn init_here_moves_entries_and_leaves_daily_files_at_home() {
    let world = World::new().with_variable("EVOLVE_WORKSPACE", "");
    world.git(&["init"]);
    work_a_day(&world);
    world.json(&["log", "--summary", "Warm the pot"]);
    world.json(&["init", "--here"]);
    world.json(&["review"]);
    assert_has(&world.read(".learnings/LEARNINGS.md"), &["Warm the pot"]);
    assert_prompt_is_at_home(&world);
    assert_eq!(world.json(&["list"])["entries"][0].get("from_repository"), None);
}

#[test]
fn the_prompts_that_format_1_wrote_into_a_clone_move_to_the_home() {
    let world = World::in_a_clone();
    world.restore("format-1");
    world
        .database()
        .execute_batch(
            "UPDATE workspaces SET named = 0; INSERT OR REPLACE INTO reviews VALUES (1, '2026-03-25', '', 1)",
        )
        .unwrap();
    world.write(
        "memory/2026-03-25.md",
        format!("# 2026-03-25\n\n- Theirs\n- Asked: “{PROMPT}” <!-- evolve:session -->\n"),
    );
    world.json(&["list"]);
    assert_prompt_is_at_home(&world);
    assert_eq!(world.read("memory/2026-03-25.md"), "# 2026-03-25\n\n- Theirs\n");
}
