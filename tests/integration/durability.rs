//! Backups, a corrupt or newer database, overwritten files, forgetting, and a full disk.

use std::fs::{self, File};
use std::process::Command;

use serde_json::json;

use crate::guards::{propose, skill_path, skill_text};
use crate::support::{Client, Run, Telegram, World, assert_has, assert_lacks, column, eventually, items, text};

fn remember(world: &World, fact: &str) -> String {
    text(&world.json(&["remember", fact, "--kind", "fact"])["id"]).to_owned()
}

fn found(world: &World, query: &str) -> Vec<String> {
    column(&world.json(&["search", query])["results"], "summary").into_iter().map(str::to_owned).collect()
}

#[test]
fn a_restore_under_a_running_server_reuses_no_id_and_revives_nothing() {
    let world = World::new();
    let mut server = world.mcp();
    remember(&world, "The office closes at six");
    let secret = remember(&world, "The office key is under the mat");
    let token = world.json(&["token", "create"]);
    let backup = world.json(&["backup"]);

    let later = [
        remember(&world, "The office moved"),
        propose(&world, "job"),
        text(&world.json(&["log", "--summary", "Later"])["id"]).to_owned(),
    ];
    let forgotten = world.json(&["update", &secret, "--forget"]);
    assert_eq!(forgotten["warnings"], json!([]));
    world.json(&["token", "revoke", text(&token["id"])]);
    world.write(".learnings/LEARNINGS.md", "");
    let restored = world.json(&["restore", text(&backup["path"])]);
    assert_has(&restored["warnings"].to_string(), &["not in this backup", &later[0]]);

    assert_eq!(
        column(&server.call("search_learnings", json!({"query": "office"}))["results"], "summary"),
        ["The office closes at six"]
    );
    assert_eq!(world.json(&["token", "list"])["tokens"], json!([]));
    let logged = server.call("self_improvement_log", json!({"type": "learning", "summary": "After"}));
    for id in [remember(&world, "The office has a lift"), propose(&world, "other"), text(&logged["id"]).to_owned()] {
        assert!(!later.contains(&id), "{id} was used twice");
    }
    assert_eq!(world.json(&["verify"])["ok"], true);
}

#[test]
fn a_restore_sends_no_old_message_again() {
    let (world, telegram) = (World::new(), Telegram::start());
    world.configure(&telegram.config_without_token());
    world.json(&["log", "--summary", "First day"]);
    assert_eq!(world.set_time("2026-03-25T23:00:30Z").json(&["tick"])["outbox"]["waiting"], 1);
    let backup = world.json(&["backup"]);
    world.configure(&telegram.config());
    world.set_time("2026-03-26T12:00:00Z").json(&["log", "--summary", "Second day"]);
    world.set_time("2026-03-26T23:00:30Z").json(&["tick"]);
    assert_eq!(telegram.messages().len(), 2);

    world.json(&["restore", text(&backup["path"])]);
    world.json(&["tick"]);
    assert_eq!(telegram.messages().len(), 2);
}

#[test]
fn a_file_that_is_no_backup_is_refused_and_changes_nothing() {
    let world = World::new();
    remember(&world, "Still here");
    world.write("junk.db", "not a database, only some words that are long enough to look at");
    for name in ["junk.db", "missing.db"] {
        assert_has(&world.run(&["restore", name]).failure(), &[name, "not a usable backup"]);
    }
    assert_has(&world.run(&["backup", "junk.db"]).failure(), &["exists already"]);
    assert_eq!(found(&world, "still"), ["Still here"]);
}

#[test]
fn a_corrupt_database_is_set_aside_and_the_message_points_to_the_backup() {
    // A ruined header shows at once, and ruined pages only when they are read.
    for first_ruined_byte in [0, 40_960] {
        let world = World::new();
        remember(&world, "The office closes at six");
        world.json(&["tick"]);
        let mut bytes = world.bytes(world.evolve_home.join("evolve.db"));
        bytes[first_ruined_byte..].fill(0x5a);
        world.write(world.evolve_home.join("evolve.db"), &bytes);

        let message = world.run(&["search", "office"]).failure();
        assert_has(&message, &["corrupt", "evolve restore", "-daily.db"]);
        let set_aside = message.split("set aside as ").nth(1).unwrap().split(". ").next().unwrap();
        assert!(world.bytes(set_aside) == bytes);
        assert_has(&world.run(&["log", "--summary", "Logging goes on"]).stderr, &["set aside"]);

        world.json(&["restore"]);
        assert_eq!(
            [found(&world, "office"), found(&world, "logging")],
            [["The office closes at six"], ["Logging goes on"]]
        );
        assert_eq!(world.run(&["list"]).stderr, "");
    }
}

#[test]
fn a_newer_database_is_refused_also_by_a_running_server_which_gives_up_the_keeper_lock() {
    let world = World::new();
    let mut server = world.mcp();
    let is_kept =
        || File::open(world.evolve_home.join("locks/keeper")).is_ok_and(|lock| lock.try_lock_shared().is_err());
    eventually("the server is the keeper", is_kept);
    world.database().pragma_update(None, "user_version", 99).unwrap();
    assert_has(&server.refusal("remember", json!({"text": "x"})), &["evolve.db", "format 99", "upgrade"]);
    assert_has(&world.run(&["list"]).failure(), &["format 99"]);
    eventually("the server gives up the lock", || !is_kept());
}

#[test]
fn doctor_reports_a_keeper_that_holds_its_lock_and_does_nothing() {
    let world = World::new();
    world.json(&["tick"]);
    let lock = File::create(world.evolve_home.join("locks/keeper")).unwrap();
    lock.set_modified(std::time::SystemTime::now() - std::time::Duration::from_secs(3_600)).unwrap();
    assert_lacks(&world.run(&["doctor"]).stdout, &["has stalled"]);
    lock.lock().unwrap();
    assert_has(&world.run(&["doctor"]).stdout, &["has stalled", "60 minutes"]);
}

#[test]
fn the_stored_home_of_format_1_opens_whole() {
    let world = World::new();
    world.restore("format-1");
    world.set_time("2026-03-28T12:00:00Z");
    assert_eq!(column(&world.json(&["list"])["entries"], "ref"), ["ERR-20260325-001", "LRN-20260325-001"]);
    assert_eq!(found(&world, "metric"), ["The owner prefers metric units"]);
    assert_eq!(column(&world.json(&["proposals"])["proposals"], "status"), ["trial", "trial", "rejected"]);
    assert_eq!(world.json(&["status"])["skills"][0]["signals_30d"], 1);
    assert_eq!(world.json(&["review", "--date", "2026-03-25"])["analysis"]["calls"], 1);
    assert_eq!(
        (world.json(&["verify"])["ok"].clone(), items(&world.json(&["token", "list"])["tokens"]).len()),
        (json!(true), 1)
    );
    world.json(&["rollback", "P-1"]);
    assert_eq!(world.read(skill_path("job")), skill_text("job"));
    assert_eq!(world.json(&["tick"])["problems"], json!([]));
}

#[test]
fn what_a_host_overwrote_is_told_once_and_comes_back_only_when_asked() {
    let world = World::new();
    world.json(&[
        "log",
        "--type",
        "error",
        "--summary",
        "The export failed",
        "--error",
        "boom\n```",
        "--suggested-action",
        "Retry",
    ]);
    world.json(&["update", "ERR-20260325-001", "--status", "resolved", "--note", "Done"]);
    for note in ["Call the printer\nabout ink", "The weekly report goes out on Friday"] {
        world.json(&["remember", note]);
    }
    let before = world.json(&["show", "ERR-20260325-001"]);
    world.write(".learnings/ERRORS.md", "# Errors by the host\n");
    world.write("memory/2026-03-25.md", "- The weekly report goes out on Friday morning\n");

    let review = world.json(&["review"]);
    let told = text(&review["text"]).split("\n\n").nth(1).unwrap();
    assert_has(told, &["gone from its file", "ERR-20260325-001", "NOTE-20260325-", "evolve recover"]);
    assert_eq!(told.matches("NOTE-").count(), 1);
    world.set_time("2026-03-26T23:00:30Z").json(&["tick"]);
    assert_lacks(&world.read("memory/2026-03-26.md"), &["gone from its file"]);
    assert_eq!(world.read(".learnings/ERRORS.md"), "# Errors by the host\n");

    assert_eq!(items(&world.json(&["recover"])["recovered"]).len(), 2);
    assert_eq!(world.json(&["show", "ERR-20260325-001"]), before);
    assert_has(&world.read("memory/2026-03-25.md"), &["Friday morning", "- Call the printer\n    about ink"]);
    assert_eq!(world.json(&["recover"])["recovered"], json!([]));
}

#[test]
fn forgetting_reaches_the_proposals_that_quote_a_memory() {
    let world = World::new();
    let id = text(&world.json(&["remember", "Quokkas guard the vault", "--kind", "preference"])["id"]).to_owned();
    world.json(&["promote", &id]);
    world.json(&["update", &id, "--forget"]);
    assert_eq!((world.files_with("uokka"), world.json(&["show", "P-1"])["status"].clone()), (vec![], json!("stale")));
}

#[test]
fn a_read_only_folder_is_named_and_keeps_its_content() {
    use std::os::unix::fs::PermissionsExt;
    let world = World::new();
    world.json(&["log", "--summary", "First"]);
    let before = world.read(".learnings/LEARNINGS.md");
    fs::set_permissions(world.path(".learnings"), fs::Permissions::from_mode(0o555)).unwrap();
    assert_has(&world.run(&["log", "--type", "error", "--summary", "Second"]).failure(), &["read-only"]);
    assert_has(&world.run(&["update", "LRN-20260325-001", "--status", "resolved"]).failure(), &["read-only"]);
    fs::set_permissions(world.path(".learnings"), fs::Permissions::from_mode(0o755)).unwrap();
    assert_eq!(world.read(".learnings/LEARNINGS.md"), before);
}

/// `EVOLVE_SMALL_DISK` names an empty filesystem of a few MiB; `scripts/full-disk.sh` makes one.
#[test]
#[ignore = "needs a small filesystem of its own"]
fn a_really_full_disk_gives_a_clear_error_and_leaves_the_old_content() {
    let disk = std::path::PathBuf::from(std::env::var_os("EVOLVE_SMALL_DISK").unwrap());
    for home_is_on_it in [false, true] {
        let mut world = World::new();
        world.workspace = disk.join("agent");
        fs::create_dir(&world.workspace).unwrap();
        if home_is_on_it {
            world.evolve_home = disk.join("home");
            world.configure("");
        }
        world.json(&["log", "--summary", "Before the disk was full"]);
        let (id, before) = (propose(&world, "job"), world.read(".learnings/LEARNINGS.md"));
        std::io::copy(&mut std::io::repeat(1), &mut File::create(disk.join("filler")).unwrap()).unwrap_err();

        let long = "word ".repeat(4_000);
        for command in [
            &["log", "--summary", "Too much", "--details", &long][..],
            &["update", "LRN-20260325-001", "--status", "resolved"],
            &["approve", &id, "--yes"],
        ] {
            let message = world.run(command).failure().to_lowercase();
            assert!(message.contains("no space left") || message.contains("disk is full"), "{message}");
        }
        assert_eq!((world.read(".learnings/LEARNINGS.md"), world.read(skill_path("job"))), (before, skill_text("job")));

        fs::remove_file(disk.join("filler")).unwrap();
        world.json(&["log", "--summary", "After there was room"]);
        assert_eq!(
            column(&world.json(&["list"])["entries"], "summary"),
            ["Before the disk was full", "After there was room"]
        );
        assert_eq!(world.json(&["verify"])["ok"], true);
        fs::read_dir(&disk).unwrap().for_each(|folder| fs::remove_dir_all(folder.unwrap().path()).unwrap());
    }
}

/// The data limit counts the heap and not the mapped program.
#[cfg(target_os = "linux")]
#[test]
fn oversized_input_is_refused_under_a_memory_cap() {
    let world = World::new();
    let capped = |arguments: &[&str], input: &str| {
        let evolve = world.command(arguments);
        let mut shell = Command::new("sh");
        shell
            .arg("-c")
            .arg(format!("ulimit -d 262144; {{ {input}; }} | \"$0\" \"$@\""))
            .arg(evolve.get_program())
            .args(evolve.get_args());
        Run::of(shell.env_clear().envs(evolve.get_envs().filter_map(|(name, value)| Some((name, value?)))), "")
    };
    let flood = "head -c 400000000 /dev/zero | tr '\\0' x";
    let hello = r#"{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"t","version":"1"}}}"#;
    let request = |id: u32| {
        format!(
            r#"{{"jsonrpc":"2.0","id":{id},"method":"tools/call","params":{{"name":"remember","arguments":{{"text":"#
        )
    };
    let nested = format!("{}{}}}}}}}", "[".repeat(500), "]".repeat(500));
    let input = format!(
        "echo '{hello}'; printf '%s\"' '{}'; {flood}; echo '\"}}}}}}'; echo '{}{nested}'; echo '{}\"fits\"}}}}}}'",
        request(1),
        request(2),
        request(3)
    );
    let answers = capped(&["serve"], &input).success();
    let mut answers: Vec<serde_json::Value> = answers.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    answers.sort_by_key(|answer| answer["id"].as_u64().unwrap());
    assert_eq!(
        answers.iter().map(|answer| answer.get("error").is_some()).collect::<Vec<_>>(),
        [false, true, true, false],
        "{answers:?}"
    );
    assert_has(text(&answers[1]["error"]["message"]), &["4 MiB"]);
    assert_has(text(&answers[2]["error"]["message"]), &["deeper than 128"]);

    assert_eq!(capped(&["hook", "claude-code"], flood).success(), "");
    fs::create_dir_all(world.path(".learnings")).unwrap();
    File::create(world.path(".learnings/LEARNINGS.md")).unwrap().set_len(1 << 30).unwrap();
    assert_has(&capped(&["log", "--summary", "x"], "true").failure(), &["larger than 256 MiB"]);
    File::create(world.path("huge.jsonl")).unwrap().set_len(400 << 20).unwrap();
    assert_has(
        &capped(&["ingest", world.path("huge.jsonl").to_str().unwrap()], "true").failure(),
        &["longer than 64 MiB"],
    );
}

fn ruin_database_from(world: &World, first_byte: usize) {
    let mut bytes = world.bytes(world.evolve_home.join("evolve.db"));
    bytes[first_byte..].fill(0x5a);
    world.write(world.evolve_home.join("evolve.db"), &bytes);
}

#[test]
fn a_loss_is_told_by_the_nightly_review_that_follows_another() {
    let world = World::new();
    world.json(&["log", "--summary", "The export needs a token"]);
    world.set_time("2026-03-25T23:00:30Z").json(&["tick"]);
    world.set_time("2026-03-26T12:00:00Z").write(".learnings/LEARNINGS.md", "# By the host\n");
    world.json(&["review", "--date", "2026-01-01"]);
    world.set_time("2026-03-26T23:00:30Z").json(&["tick"]);
    assert_has(&world.stored_review("2026-03-26"), &["gone from its file", "LRN-20260325-001"]);
    assert_eq!(items(&world.json(&["recover"])["recovered"]).len(), 1);
}

#[test]
fn a_note_with_a_hosts_paragraph_right_below_it_is_not_lost() {
    let world = World::new();
    world.json(&["remember", "Call the printer"]);
    let appended = "Deployed the billing service today, and then rotated every staging certificate by hand.\n";
    world.write("memory/2026-03-25.md", world.read("memory/2026-03-25.md") + appended);
    assert_lacks(text(&world.json(&["review"])["text"]), &["gone from its file"]);
}

#[test]
fn a_restore_keeps_the_decisions_that_the_files_reflect() {
    let world = World::new();
    let (applied, rejected) = (propose(&world, "one"), propose(&world, "two"));
    world.json(&["backup"]);
    let later = propose(&world, "three");
    world.json(&["reject", &rejected]);
    for id in [&applied, &later] {
        world.json(&["approve", id, "--yes"]);
    }
    assert_eq!(world.json(&["restore"])["warnings"], json!([]));
    assert_eq!(world.json(&["show", &rejected])["status"], "rejected");
    for (id, skill) in [(&applied, "one"), (&later, "three")] {
        world.json(&["rollback", id]);
        assert_eq!(world.read(skill_path(skill)), skill_text(skill));
    }
}

#[test]
fn a_restore_works_on_damage_that_no_command_has_met_and_says_what_it_cannot_know() {
    let world = World::new();
    remember(&world, "The office closes at six");
    world.json(&["backup"]);
    world.write(world.evolve_home.join("backups/mine.db"), "named by the owner, and of no known date");
    ruin_database_from(&world, 8_192);
    assert_has(&world.json(&["restore"])["warnings"].to_string(), &["revoke tokens"]);
    assert_eq!(found(&world, "office"), ["The office closes at six"]);
}

#[test]
fn a_running_server_keeps_its_own_workspace_when_the_database_is_set_aside() {
    let world = World::new();
    let mut server = world.mcp();
    server.call("self_improvement_log", json!({"type": "learning", "summary": "Before the damage"}));
    world.json(&["backup"]);
    // What setting aside leaves, without a race against the server's own writes.
    for suffix in ["-wal", "-shm", ""] {
        fs::remove_file(world.evolve_home.join(format!("evolve.db{suffix}"))).unwrap();
        world.write(world.evolve_home.join("evolve.db.corrupt-20260325T120000000"), [0x5a; 4_096]);
    }
    world.json(&["--workspace", &world.folder("other"), "list"]);
    server.call("self_improvement_log", json!({"type": "learning", "summary": "After the damage"}));
    assert_has(&world.read(".learnings/LEARNINGS.md"), &["After the damage"]);
}

#[test]
fn rolling_backups_spare_those_of_a_deleted_database_and_clear_a_killed_ones_draft() {
    let world = World::new();
    remember(&world, "Quokkas guard the vault");
    world.json(&["tick"]);
    fs::remove_file(world.evolve_home.join("evolve.db")).unwrap();
    assert_has(&world.run(&["list"]).stderr, &["missing or empty", "evolve restore", "-daily.db"]);
    world.write(world.evolve_home.join("backups/.evolve-abc123"), "half a backup");
    for day in 1..=7 {
        world.set_time(&format!("2026-04-0{day}T12:00:00Z")).json(&["tick"]);
    }
    assert_eq!(world.files_with("Quokkas").len(), 1);
    assert_eq!(fs::read_dir(world.evolve_home.join("backups")).unwrap().count(), 1 + 5);
}

#[test]
fn forgetting_reaches_every_copy_in_the_home_and_names_the_others() {
    let world = World::new();
    let id = text(&world.json(&["remember", "Quokkas guard the vault", "--kind", "preference"])["id"]).to_owned();
    world.json(&["backup", "elsewhere.db"]);
    ruin_database_from(&world, 8_192);
    world.write(world.evolve_home.join("backups/.evolve-abc123"), "Quokkas, in a killed process's draft");
    world.json(&["restore", "elsewhere.db"]);
    world.json(&["backup", "second.db"]);
    world.json(&["promote", &id]);
    let promotion = text(&world.json(&["proposals"])["proposals"][0]["id"]).to_owned();
    world.json(&["approve", &promotion, "--yes"]);
    world.json(&["promote", text(&world.json(&["remember", "Use metric units", "--kind", "preference"])["id"])]);
    world.json(&["approve", text(&items(&world.json(&["proposals"])["proposals"]).last().unwrap()["id"]), "--yes"]);
    world.json(&["rollback", &promotion]);

    let warnings = world.json(&["update", &id, "--forget"])["warnings"].to_string();
    assert_has(&warnings, &["elsewhere.db", "second.db"]);
    assert_has(&warnings, &world.files_with("Quokkas").iter().map(String::as_str).collect::<Vec<_>>());
}

#[test]
fn an_entry_is_missed_also_when_the_host_gives_its_id_to_another() {
    let world = World::new();
    world.json(&["log", "--summary", "Ours"]);
    let theirs = "## [LRN-20260325-001] insight\n**Logged**: 2026-03-25T15:30:00Z\n### Summary\nTheirs\n";
    world.write(".learnings/LEARNINGS.md", theirs);
    assert_eq!(column(&world.json(&["recover"])["recovered"], "summary"), ["Ours"]);
    assert_eq!(column(&world.json(&["list"])["entries"], "summary"), ["Theirs", "Ours"]);
}
