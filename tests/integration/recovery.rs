//! A backup brings back all that the home held, and a wrong clock does no lasting harm.

use std::fs;

use serde_json::json;

use crate::support::{Telegram, Transcript, World, assert_has, assert_lacks, column};

fn summaries(world: &World) -> Vec<String> {
    column(&world.json(&["list"])["entries"], "summary").into_iter().map(str::to_owned).collect()
}

#[test]
fn a_lost_home_comes_back_with_its_entries_notes_settings_and_pause() {
    let (world, telegram) = (World::new().with_variable("EVOLVE_WORKSPACE", ""), Telegram::start());
    world.configure(&format!("exclude = ['~/private']\n{}", telegram.config()));
    world.json(&["log", "--summary", "Warm the pot"]);
    world.json(&["remember", "The gate sticks"]);
    world.json(&["pause"]);
    world.json(&["backup", "../saved.db"]);
    let token = regex::Regex::new("token = .(.*).").unwrap().captures(&telegram.config()).unwrap()[1].to_owned();
    assert_eq!(world.files_with(&token), [".evolve/config.toml"]);

    fs::remove_dir_all(&world.evolve_home).unwrap();
    // The agent works on before anyone notices.
    world.json(&["log", "--summary", "Rinse the cup"]);
    assert_has(&world.json(&["restore", "../saved.db"])["warnings"].to_string(), &["config.toml is back without"]);
    assert_eq!(summaries(&world), ["Warm the pot", "Rinse the cup"]);
    assert_eq!(world.json(&["search", "gate"])["results"][0]["summary"], "The gate sticks");
    assert_has(&world.read(world.evolve_home.join("config.toml")), &["~/private"]);
    assert_eq!(world.json(&["status"])["safety"]["paused"], true);

    world.json(&["resume"]);
    world.json(&["restore", "../saved.db"]);
    assert_eq!((summaries(&world).len(), &world.json(&["status"])["safety"]["paused"]), (2, &json!(false)));
}

#[test]
fn a_pause_survives_a_lost_database() {
    let world = World::new();
    world.json(&["pause"]);
    fs::remove_file(world.evolve_home.join("evolve.db")).unwrap();
    assert_eq!(world.json(&["status"])["safety"]["paused"], true);
}

#[test]
fn a_revoked_token_does_not_come_back_with_a_lost_database() {
    let world = World::new();
    let id = world.json(&["token", "create"])["id"].take();
    world.json(&["backup"]);
    world.json(&["token", "revoke", id.as_str().unwrap()]);
    fs::remove_file(world.evolve_home.join("evolve.db")).unwrap();
    world.json(&["restore"]);
    assert_eq!(world.json(&["token", "list"])["tokens"], json!([]));
}

#[test]
fn a_backup_of_format_1_restores() {
    let world = World::new();
    world.restore("format-1");
    let remembered: u32 = world
        .database()
        .query_row("SELECT count(*) FROM items WHERE kind = 'memory' AND present", [], |row| row.get(0))
        .unwrap();
    fs::rename(world.evolve_home.join("evolve.db"), world.home.join("old.db")).unwrap();
    world.json(&["restore", "../old.db"]);
    let restored: u32 = world
        .database()
        .query_row("SELECT count(*) FROM items WHERE kind = 'memory' AND present", [], |row| row.get(0))
        .unwrap();
    assert!(remembered > 0 && restored == remembered && !summaries(&world).is_empty());
    assert_eq!(world.json(&["verify"])["ok"], true);
}

#[test]
fn digests_and_history_recover_from_a_clock_that_was_months_ahead() {
    let (world, telegram) = (World::new(), Telegram::start());
    world.configure(&telegram.config());
    Transcript::new("one", "2026-03-25T09:00:00Z")
        .user("Make tea")
        .fails("kettle", "Error: no water")
        .answer()
        .ingest(&world);
    world.set_time("2026-03-25T23:00:30Z").json(&["tick"]);
    let history = || world.json(&["retrospective"]);
    let before = history();
    world.set_time("2026-07-25T23:00:30Z").json(&["tick"]);
    assert_ne!(history(), before);

    world.set_time("2026-03-26T10:00:00Z").json(&["log", "--summary", "Fill the kettle"]);
    world.set_time("2026-03-26T23:00:30Z").json(&["tick"]);
    assert_eq!(history(), before);
    let messages = telegram.messages();
    assert_eq!(messages.len(), 2);
    assert_has(&messages[1].text, &["2026-03-26", "Fill the kettle"]);
    let names = |folder: std::path::PathBuf| {
        format!("{:?}", fs::read_dir(folder).unwrap().flatten().map(|file| file.file_name()).collect::<Vec<_>>())
    };
    assert_lacks(&(names(world.path("memory")) + &names(world.evolve_home.join("backups"))), &["2026-07", "202607"]);
}

#[test]
fn a_leap_that_holds_lets_the_history_go_for_good() {
    let world = World::new();
    world.session("one").works("zanzibar");
    for day in 1..=16 {
        world.set_time(&format!("2026-08-{day:02}T12:00:00Z")).json(&["tick"]);
    }
    assert!(
        world.files_with("zanzibar").iter().all(|file| file.starts_with("agent")),
        "{:?}",
        world.files_with("zanzibar")
    );
}

#[test]
fn digests_go_on_however_long_the_clock_was_ahead() {
    let (world, telegram) = (World::new(), Telegram::start());
    world.configure(&telegram.config());
    world.json(&["log", "--summary", "Warm the pot"]);
    for day in ["03-25", "07-10", "07-24", "07-25", "07-26"] {
        world.set_time(&format!("2026-{day}T23:00:30Z")).json(&["tick"]);
    }
    world.set_time("2026-04-12T10:00:00Z").json(&["log", "--summary", "Fill the kettle"]);
    world.set_time("2026-04-12T23:00:30Z").json(&["tick"]);
    assert_has(&telegram.messages().pop().unwrap().text, &["2026-04-12", "Fill the kettle"]);
}
