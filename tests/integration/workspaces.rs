//! Which folder is the workspace, where its files go, and `config.toml`.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde_json::json;

use crate::support::{Client, Run, World, assert_has, assert_lacks, column, eventually, in_repository, text};

/// The file into which a lesson goes that is logged in a folder, with no workspace named.
fn file_logged_from(world: &World, folder: &str) -> PathBuf {
    let mut command = world.command(&["log", "--summary", folder, "--json"]);
    text(&Run::of(command.env_remove("EVOLVE_WORKSPACE").current_dir(world.folder(folder)), "").json()["file"]).into()
}

#[test]
fn a_project_without_learnings_is_not_littered() {
    let world = World::new();
    world.folder("project/.git");
    let file = file_logged_from(&world, "project/src/deep");
    assert!(file.starts_with(world.evolve_home.join("workspaces")), "{file:?}");
    assert!(!world.home.join("project/.learnings").exists());

    // The place is fixed at registration, but a folder that appears later is read too.
    world.write(world.home.join("project/.learnings/ERRORS.md"), "## [ERR-20260101-001] By hand\n");
    assert_eq!(file_logged_from(&world, "project"), file);
    let listed = world.json(&["list", "--workspace", &world.folder("project")]);
    assert_eq!(column(&listed["entries"], "summary"), ["project/src/deep", "project", "By hand"]);
}

#[test]
fn files_live_in_a_folder_that_has_learnings_is_openclaws_or_was_named() {
    let world = World::new();
    world.folder("kept/.learnings");
    world.json(&["list", "--workspace", &world.folder("named")]);
    for root in ["kept", ".openclaw/workspace", "named"] {
        assert_eq!(
            file_logged_from(&world, &format!("{root}/sub")),
            world.home.join(root).join(".learnings/LEARNINGS.md")
        );
    }
}

#[test]
fn a_git_worktree_belongs_to_its_main_checkout() {
    let world = World::new();
    world.write(world.home.join("main/.git/worktrees/topic/commondir"), "../..\n");
    world.write(world.home.join("topic/.git"), "gitdir: ../main/.git/worktrees/topic\n");
    assert_eq!(file_logged_from(&world, "topic/src"), file_logged_from(&world, "main"));
}

#[test]
fn the_flag_comes_before_the_variable_and_that_before_the_project_folder() {
    let world = World::new();
    let [flag, project] = ["flag", "project"].map(|name| world.folder(name));
    world.folder("project/.learnings");
    let world = world.with_variable("CLAUDE_PROJECT_DIR", &project);
    let file = |logged: serde_json::Value| PathBuf::from(text(&logged["file"]));
    assert!(file(world.json(&["log", "--summary", "x", "--workspace", &flag])).starts_with(flag));
    assert!(file(world.json(&["log", "--summary", "x"])).starts_with(&world.workspace));
    assert!(file_logged_from(&world, "elsewhere").starts_with(project));
}

#[test]
fn a_forgotten_workspace_keeps_its_files() {
    let world = World::new();
    let other = world.folder("other");
    world.json(&["log", "--summary", "Warm the pot", "--workspace", &other]);
    assert_eq!(column(&world.json(&["workspace", "list"])["workspaces"], "name"), ["other"]);
    world.json(&["workspace", "forget", "other"]);
    assert_eq!(world.json(&["search", "pot", "--all"])["results"], json!([]));
    assert!(Path::new(&other).join(".learnings/LEARNINGS.md").exists());
}

#[test]
fn a_new_home_is_private() {
    let world = World::new();
    fs::remove_dir_all(&world.evolve_home).unwrap();
    Run::of(world.command(&["list"]).env_remove("EVOLVE_HOME"), "").success();
    assert_eq!(fs::metadata(world.home.join(".evolve")).unwrap().permissions().mode() & 0o777, 0o700);
}

#[test]
fn a_bad_setting_names_the_file_the_key_and_what_is_allowed() {
    let world = World::new();
    for (toml, message) in [
        ("time_zone = 'UTC'", &["time_zone", "timezone"][..]),
        ("timezone = 'Mars/Olympus'", &["timezone", "Asia/Shanghai"]),
        ("language = 'fr'", &["language", "en", "zh"]),
        ("proxy = 'localhost'", &["proxy", "URL"]),
        ("[schedule]\nreview = 'nightly'", &["schedule.review", "0 23 * * *", "off"]),
        ("[telegram]\nchat_id = 'user:1001'", &["telegram.chat_id", "just the number: 1001"]),
        ("[embedding]\nprovider = 'magic'", &["embedding.provider", "local", "openai", "none"]),
        ("[embedding]\nprovider = 'openai'", &["embedding.base_url"]),
        ("[[workspaces]]\nname = 'x'", &["workspaces", "path"]),
        ("[telegram]\ntoken = 12345:unquoted-secret", &["line 2"]),
    ] {
        world.configure(toml);
        let error = world.run(&["list"]).failure();
        assert_has(&error, &[&["config.toml"], message].concat());
        assert_lacks(&error, &["unquoted-secret"]);
    }
}

#[test]
fn the_example_configuration_loads_as_windows_saves_it_and_with_every_key_set() {
    let world = World::new();
    let example = fs::read_to_string(in_repository("examples/config.toml")).unwrap();
    let every_key = regex::Regex::new(r"(?m)^#([\[a-z])").unwrap().replace_all(&example, "$1");
    assert_ne!(every_key, example);
    for toml in [&format!("\u{feff}{}", example.replace('\n', "\r\n")), &*every_key] {
        world.write(world.evolve_home.join("config.toml"), toml);
        world.json(&["list"]);
    }
}

#[test]
fn a_running_server_follows_a_good_edit_and_outlives_a_bad_one() {
    let world = World::new();
    let mut mcp = world.mcp();
    world.configure("timezone = 'Pacific/Kiritimati'");
    eventually("the new time zone is used", || mcp.call("daily_review", json!({}))["date"] == "2026-03-26");
    world.configure("timezone = ");
    assert_eq!(mcp.call("daily_review", json!({}))["date"], "2026-03-26");
}
