//! `evolve doctor`: each check really runs, can fail, and leaves nothing behind.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::{Value, json};

use crate::support::{Embeddings, Telegram, World, assert_has, assert_lacks, column, items};

/// The checks, and the names of those that failed.
fn examine(world: &World) -> (Value, Vec<String>) {
    let run = world.run(&["doctor", "--json"]);
    let checks = serde_json::from_str::<Value>(&run.stdout).unwrap()["checks"].take();
    let failed: Vec<&Value> = items(&checks).iter().filter(|check| check["status"] == "failed").collect();
    assert_eq!(run.code, Some(i32::from(!failed.is_empty())), "{run:#?}");
    assert!(failed.iter().all(|check| check["fix"].as_str().is_some_and(|fix| !fix.is_empty())));
    let names = column(&json!(failed), "name").into_iter().map(str::to_owned).collect();
    (checks, names)
}

fn check(checks: &Value, name: &str) -> String {
    items(checks)
        .iter()
        .find(|check| check["name"] == name)
        .unwrap_or_else(|| panic!("no {name} in {checks}"))
        .to_string()
}

#[test]
fn a_sound_set_up_passes_and_its_history_stays_empty() {
    let (world, telegram, embeddings) = (World::new(), Telegram::start(), Embeddings::start());
    world.json(&["init", "--host", "claude-code,openclaw,hermes"]);
    world.configure(&(telegram.config() + &embeddings.config("small")));
    telegram.reply_once(Value::Null);
    telegram.reply_once(json!({"ok": true, "result": {"id": 1001}}));
    let (checks, _) = examine(&world);
    assert!(column(&checks, "status").iter().all(|status| *status == "ok"), "{checks:#}");
    assert_has(
        &column(&checks, "name").join(","),
        &["claude-code hook", "openclaw hook", "hermes server", "chat 1001"],
    );
    assert_eq!(telegram.methods(), ["getMe", "getChat"]);
    assert_eq!(embeddings.inputs("small").len(), 1);
    for table in ["workspaces", "items", "sessions", "calls", "outbox"] {
        let rows: u32 =
            world.database().query_row(&format!("SELECT count(*) FROM {table}"), [], |row| row.get(0)).unwrap();
        assert_eq!(rows, 0, "{table}");
    }
}

#[test]
fn before_init_it_tries_this_program_and_points_to_init() {
    let (checks, failed) = examine(&World::new());
    assert!(failed.is_empty(), "{checks:#}");
    assert_has(&check(&checks, "hosts"), &["warning", "evolve init"]);
    assert_has(&check(&checks, "hook"), &["\"ok\""]);
}

#[test]
fn the_program_that_the_host_would_start_is_the_one_that_is_tried() {
    let world = World::new();
    let bin = world.folder("bin");
    let link = format!("{bin}/evolve");
    symlink(world.command(&[]).get_program(), &link).unwrap();
    let world = world.with_variable("PATH", bin);
    world.json(&["init", "--host", "claude-code"]);
    let all = ["claude-code", "claude-code server", "claude-code hook"];

    fs::remove_file(&link).unwrap();
    assert_eq!(examine(&world).1, all);
    world.write(&link, "#!/bin/sh\nexit 0\n");
    fs::set_permissions(&link, fs::Permissions::from_mode(0o755)).unwrap();
    let (checks, failed) = examine(&world);
    assert_eq!(failed, all);
    assert_has(&check(&checks, "claude-code hook"), &["gave no lesson", "evolve init --host claude-code"]);

    world.json(&["init"]);
    assert!(examine(&world).1.is_empty());
}

#[test]
fn a_setting_that_switches_evolve_off_is_named() {
    let world = World::new();
    world.write("../.claude/settings.json", r#"{"disableAllHooks": true}"#);
    world.write("../.openclaw/openclaw.json", "{plugins: {deny: ['evolve']}}");
    world.write("../.hermes/config.yaml", "plugins:\n  disabled: [evolve]\n");
    world.json(&["init"]);
    let (checks, failed) = examine(&world);
    assert_eq!(failed, ["claude-code", "openclaw", "hermes"]);
    assert_has(&checks.to_string(), &["disableAllHooks", "plugins.deny", "hermes plugins enable evolve"]);
}

#[test]
fn a_model_or_chat_that_does_not_answer_fails_without_showing_the_token() {
    let (world, telegram, embeddings) = (World::new(), Telegram::start(), Embeddings::start());
    embeddings.set_down(true);
    world.configure(&(telegram.config().replace("not-a-real", "a-mistyped") + &embeddings.config("small")));
    let (checks, failed) = examine(&world);
    assert_eq!(failed, ["model", "chat"]);
    assert_lacks(&checks.to_string(), &["a-mistyped"]);

    world.configure(&telegram.config());
    telegram.reply_once(Value::Null);
    telegram.reply_once(json!({"ok": false, "error_code": 400, "description": "Bad Request: chat not found"}));
    assert_has(&check(&examine(&world).0, "chat 1001"), &["failed", "chat not found", "/start"]);
}

#[test]
fn recent_hook_faults_and_waiting_messages_are_shown() {
    let (world, telegram) = (World::new(), Telegram::start());
    world.configure(&telegram.config_without_token());
    world.run_with_stdin(&["hook", "claude-code"], "not JSON").success();
    world.json(&["log", "--type", "learning", "--summary", "Something to report"]);
    world.run(&["review", "--send"]);
    let (checks, failed) = examine(&world);
    assert_eq!(failed, ["chat"]);
    assert_has(&check(&checks, "hook log"), &["warning", "1 in the last week"]);
    assert_has(&check(&checks, "outbox"), &["warning", "1 waiting"]);

    world.write(world.evolve_home.join("hook.log"), "2026-03-01T10:00:00Z the hook did not finish in time\n");
    assert_has(&check(&examine(&world).0, "hook log"), &["\"ok\""]);
}

#[test]
fn a_damaged_database_is_a_failed_check() {
    let world = World::new();
    world.write(world.evolve_home.join("evolve.db"), "This was a database once, before an editor saved it.");
    assert_eq!(examine(&world).1, ["database"]);
}
