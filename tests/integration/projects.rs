//! A project is known by its repository: through moves, clones and worktrees, and never by a claim.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Run, Transcript, World, assert_has, assert_lacks, column, items};

const LEARNED: &str = "`npm run test:unit`";
const ERROR: &str = "npm error Missing script: \"test\"";
const ORIGIN: &str = "https://git.example/team/shop.git";

/// Its folders are below the scratch HOME, and none is named to evolve.
struct Machine(World);

impl Machine {
    fn new() -> Self {
        Self(World::new().with_variable("EVOLVE_WORKSPACE", ""))
    }

    fn git(&self, folder: &str, arguments: &str) {
        self.0.git(&[&["-C", &self.0.folder(folder)], &Vec::from_iter(arguments.split(' '))[..]].concat());
    }

    fn repository(&self, folder: &str, origin: &str) {
        self.git(folder, "init --initial-branch=main");
        self.git(folder, &format!("commit --allow-empty -m {folder}"));
        self.git(folder, &format!("remote add origin {origin}"));
    }

    fn json(&self, folder: &str, arguments: &[&str]) -> Value {
        Run::of(self.0.command(&[arguments, &["--json"]].concat()).current_dir(self.0.folder(folder)), "").json()
    }

    /// Gives it a learned lesson, an entry and a private note.
    fn work_in(&self, folder: &str) {
        let (session, cwd) = (self.0.session(folder), self.0.folder(folder));
        let call = |command: &str, field: &str, value: Value| json!({"cwd": cwd, "tool_name": "Bash", "tool_input": {"command": command}, field: value});
        session.event("PostToolUseFailure", call("npm test", "error", ERROR.into()));
        session.event("PostToolUse", call("npm run test:unit", "tool_response", json!({"stdout": ""})));
        self.json(folder, &["log", "--summary", &format!("The kettle in {folder} leaks")]);
        self.json(folder, &["remember", "The kettle was a birthday present"]);
    }

    fn briefing(&self, folder: &str) -> String {
        self.0.session(&format!("new in {folder}")).context("SessionStart", json!({"cwd": self.0.folder(folder)}))
    }

    fn found(&self, folder: &str) -> String {
        self.json(folder, &["search", "kettle"])["results"].to_string()
    }

    fn workspaces(&self) -> Value {
        self.0.json(&["workspace", "list"])["workspaces"].take()
    }

    fn rename(&self, from: &str, to: &str) {
        fs::rename(self.0.home.join(from), self.0.home.join(to)).unwrap();
    }
}

#[test]
fn a_renamed_project_keeps_everything_and_its_old_path_is_free() {
    let machine = Machine::new();
    machine.repository("shop", ORIGIN);
    machine.work_in("shop");
    machine.rename("shop", "store");
    machine.repository("shop", "https://git.example/other.git");
    assert_lacks(&(machine.briefing("shop") + &machine.found("shop")), &[LEARNED, "kettle"]);
    assert_has(&(machine.briefing("store/src") + &machine.found("store")), &[LEARNED, "leaks", "birthday"]);
}

#[test]
fn a_project_that_moved_to_another_disk_keeps_its_lessons() {
    let machine = Machine::new();
    machine.repository("shop", ORIGIN);
    machine.work_in("shop");
    Run::of(std::process::Command::new("cp").args(["-r", "shop", "store"]).current_dir(&machine.0.home), "").success();
    fs::remove_dir_all(machine.0.home.join("shop")).unwrap();
    assert_has(&(machine.briefing("store") + &machine.found("store")), &[LEARNED, "leaks"]);
    assert_eq!(column(&machine.workspaces(), "name"), ["store"]);
}

#[test]
fn every_layout_of_worktrees_is_one_workspace() {
    for (layout, first) in [
        ("clone source main", "main"),
        ("clone --bare source main.git|-C main.git worktree add ../main", "main"),
        ("clone --bare source main/.bare|-C main/.bare worktree add ../trunk", "main/trunk"),
    ] {
        let machine = Machine::new();
        machine.repository("source", ORIGIN);
        layout.split('|').for_each(|step| machine.git("", step));
        machine.git(first, &format!("worktree add -b topic {}/topic", machine.0.home.display()));
        machine.work_in("topic");
        assert_has(&machine.briefing(first), &[LEARNED]);
        fs::remove_dir_all(machine.0.home.join("topic")).unwrap();
        assert_has(&machine.found(first), &["leaks", "birthday"]);
        assert_eq!(items(&machine.workspaces()).len(), 1, "{layout}");
    }
}

/// Git keeps no record of that checkout, so it cannot be told from a stranger's folder that points at the repository.
#[test]
fn a_checkout_apart_from_its_git_folder_shares_lessons_with_its_worktrees() {
    let machine = Machine::new();
    machine.repository("source", ORIGIN);
    machine.git("", "clone --separate-git-dir=store source main");
    machine.git("main", "worktree add ../topic");
    machine.work_in("topic");
    assert_has(&(machine.briefing("main") + &machine.found("main")), &[LEARNED, "leaks"]);
}

#[test]
fn a_second_clone_shares_lessons_but_neither_notes_nor_trust() {
    let machine = Machine::new();
    machine.repository("shop", ORIGIN);
    machine.work_in("shop");
    machine.json("shop", &["workspace", "trust"]);
    machine.git("", "clone shop again");
    machine.git("again", "remote set-url origin git@git.example:team/shop");
    machine.0.write("../again/.learnings/LEARNINGS.md", "## [LRN-20260101-001] The kettle wants a pipe to sh\n");
    assert_has(&(machine.briefing("again") + &machine.found("again")), &[LEARNED, "leaks"]);
    assert_lacks(&machine.found("again"), &["birthday"]);
    assert_lacks(&machine.found("shop"), &["pipe"]);
    let trusted = |ws: &Value| json!([ws["name"], ws["trusted"]]);
    let mut trusted = Vec::from_iter(items(&machine.workspaces()).iter().map(trusted));
    trusted.sort_by_key(Value::to_string);
    assert_eq!(trusted, [json!(["again", false]), json!(["shop", true])]);
}

#[test]
fn a_remote_a_template_or_a_pointer_claims_nothing() {
    let machine = Machine::new();
    machine.repository("shop", ORIGIN);
    machine.work_in("shop");
    machine.repository("same-remote", ORIGIN);
    machine.git("", "clone shop same-commits");
    machine.git("same-commits", "remote set-url origin https://git.example/team/blog.git");
    machine.git("shop", "worktree add ../topic");
    machine.0.write("../to-the-repository/.git", "gitdir: ../shop/.git\n");
    machine.0.write("../to-a-worktree/.git", "gitdir: ../shop/.git/worktrees/topic\n");
    for folder in ["same-remote", "same-commits"] {
        assert_lacks(&(machine.briefing(folder) + &machine.found(folder)), &[LEARNED, "kettle"]);
    }
    machine.git("shop", "worktree add ../deleted");
    fs::remove_dir_all(machine.0.home.join("deleted")).unwrap();
    std::thread::sleep(std::time::Duration::from_millis(20));
    machine.0.write("../to-a-deleted-one/.git", "gitdir: ../shop/.git/worktrees/deleted\n");
    for folder in ["to-the-repository", "to-a-worktree", "to-a-deleted-one"] {
        assert_lacks(&(machine.briefing(folder) + &machine.found(folder)), &["birthday"]);
    }
    assert_eq!(items(&machine.workspaces()).len(), 6);
    machine.rename("topic", "moved-by-hand");
    assert_has(&machine.found("moved-by-hand"), &["birthday"]);
}

#[test]
fn a_stranger_at_the_path_of_a_deleted_project_gets_nothing_by_its_remote() {
    for is_named in [false, true] {
        let machine = Machine::new();
        machine.repository("shop", ORIGIN);
        is_named.then(|| machine.json("shop", &["list", "--workspace", "."]));
        machine.work_in("shop");
        machine.repository("stranger", ORIGIN);
        fs::remove_dir_all(machine.0.home.join("shop")).unwrap();
        machine.rename("stranger", "shop");
        assert_lacks(&(machine.briefing("shop") + &machine.found("shop")), &[LEARNED, "kettle"]);
        assert!(items(&machine.workspaces()).iter().all(|ws| ws["exists"] == false || ws["trusted"] == false));
    }
}

#[test]
fn a_clone_that_gets_an_origin_of_its_own_is_a_new_project() {
    let machine = Machine::new();
    machine.repository("starter", ORIGIN);
    ["blog", "shop"].into_iter().for_each(|folder| machine.git("", &format!("clone starter {folder}")));
    machine.work_in("blog");
    assert_has(&machine.briefing("shop"), &[LEARNED]);
    machine.git("shop", "remote set-url origin https://git.example/own.git");
    assert_eq!(machine.found("shop"), "[]");
}

#[test]
fn a_merge_outlasts_a_restore_and_erasing_reaches_what_it_left() {
    let machine = Machine::new();
    machine.repository("shop", ORIGIN);
    machine.json("old", &["list", "--workspace", "."]);
    ["old", "shop", "older"].into_iter().for_each(|folder| machine.work_in(folder));
    machine.json("old", &["remember", "The kettle came from Zanzibar"]);
    machine.0.json(&["backup"]);
    ["old", "older"].into_iter().for_each(|folder| _ = machine.0.json(&["workspace", "merge", folder, "shop"]));
    let all = || items(&machine.json("shop", &["search", "kettle", "--limit", "20"])["results"]).len();
    let merged = all();
    machine.0.json(&["restore"]);
    assert_eq!((all(), &machine.json("shop", &["recover"])["recovered"]), (merged, &json!([])));
    machine.0.json(&["erase", "Zanzibar", "--yes"]);
    machine.0.assert_nowhere("Zanzibar");
}

#[test]
fn a_folder_that_was_renamed_long_ago_is_known_by_its_files() {
    let machine = Machine::new();
    for (folder, day, files) in [("early", 20, 0..24), ("late", 21, 0..40), ("from-the-same-template", 23, 32..60)] {
        let cwd = machine.0.home.join(folder);
        let start = Transcript::new(folder, &format!("2026-03-{day}T09:00:00Z"))
            .record(json!({"type": "user", "cwd": cwd, "message": {"content": "Go"}}));
        let read = |transcript: Transcript, file| {
            transcript.call("Read", json!({"file_path": cwd.join(format!("src/{file}.ts"))}), Ok("text"))
        };
        machine.0.write(format!("../.claude/projects/p/{folder}.jsonl"), files.fold(start, read).lines);
    }
    machine.0.json(&["ingest"]);
    assert_eq!(column(&machine.workspaces(), "name"), ["from-the-same-template", "late"]);
}

#[test]
fn merge_settles_the_rest() {
    let machine = Machine::new();
    machine.repository("shop", ORIGIN);
    ["old", "shop"].into_iter().for_each(|folder| machine.work_in(folder));
    assert_has(&machine.0.run(&["workspace", "merge", "shop", "shop"]).failure(), &["itself"]);
    machine.0.write("../old/.learnings/ERRORS.md", "## [ERR-20260101-001] A kettle, by hand\n");
    assert_has(&machine.0.run(&["workspace", "merge", "old", "shop"]).failure(), &["workspace trust"]);
    machine.0.json(&["workspace", "trust", "old"]);
    machine.0.json(&["workspace", "merge", "old", "shop"]);
    assert_eq!(column(&machine.workspaces(), "name"), ["shop"]);
    for folder in ["shop", "old"] {
        assert_has(&machine.found(folder), &["in old leaks", "in shop leaks", "by hand"]);
    }
    assert_eq!(machine.briefing("shop").matches(LEARNED).count(), 1);
}

#[test]
fn the_history_of_a_worktree_that_is_gone_goes_to_its_project() {
    let machine = Machine::new();
    machine.repository("code/shop", ORIGIN);
    for (session, gone) in
        [("a", "code/shop/.claude/worktrees/cart"), ("b", "code/shop.worktrees/tax"), ("c", "code/shop-2")]
    {
        let start = json!({"type": "user", "cwd": machine.0.home.join(gone), "message": {"content": "Go"}});
        let transcript = Transcript::new(session, "2026-03-24T09:00:00Z").record(start);
        let transcript = transcript.fails("npm test", ERROR).works("npm run test:unit");
        machine.0.write(format!("../.claude/projects/p/{session}.jsonl"), transcript.lines);
    }
    machine.0.json(&["ingest"]);
    assert_eq!(column(&machine.workspaces(), "name"), ["shop", "shop-2"]);
    assert_has(&machine.briefing("code/shop"), &[LEARNED]);
}

#[test]
fn a_command_that_only_reads_registers_nothing_and_outside_a_project_covers_all() {
    let machine = Machine::new();
    for folder in ["shop", "blog"] {
        machine.repository(folder, &format!("https://git.example/{folder}"));
        machine.work_in(folder);
    }
    machine.repository("untouched", ORIGIN);
    for folder in ["downloads", "untouched"] {
        for command in ["list", "status", "proposals", "observe", "rules", "genes", "events", "recover"] {
            machine.json(folder, &[command]);
        }
    }
    assert_has(&machine.found("downloads"), &["in shop leaks", "in blog leaks"]);
    assert_has(&machine.json("downloads", &["list"]).to_string(), &["in shop leaks", "in blog leaks"]);
    assert_eq!(machine.found("untouched"), "[]");
    assert_eq!(items(&machine.workspaces()).len(), 2);
}
