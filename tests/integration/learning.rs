//! The main job through the binary: true outcomes, lessons, and telling them in time.

use serde_json::{Value, json};

use crate::support::{Client, Transcript, World, assert_has, assert_lacks, column, text};

const NO_PYTHON: &str = "bash: python: command not found";
const LESSON: &str = "`python` fails here (command not found). `python3 PATH` works.";

fn outcomes(world: &World) -> Value {
    let sql = "SELECT json_group_array(outcome ORDER BY key) FROM calls WHERE tool IN ('Bash', 'exec', 'terminal')";
    world.database().query_row(sql, [], |row| row.get(0)).unwrap()
}

fn learn_python(world: &World, session: &str) {
    world.session(session).prints("python a.py 2>&1 | tail", NO_PYTHON);
    world.session(session).works("python3 a.py");
}

fn openclaw(world: &World, event: &str, mut fields: Value) -> String {
    (fields["event"], fields["sessionId"]) = (event.into(), "chat".into());
    world.answer("openclaw", &fields)["context"].as_str().unwrap_or_default().to_owned()
}

fn openclaw_call(world: &World, tool: &str, params: Value, details: Value) -> String {
    let result =
        json!({"isError": false, "content": [{"type": "text", "text": details["aggregated"]}], "details": details});
    openclaw(world, "after_tool_call", json!({"toolName": tool, "params": params, "result": result}))
}

#[test]
fn a_failure_behind_a_pipe_and_its_fix_open_the_next_session_in_either_language() {
    let world = World::new();
    learn_python(&world, "a");
    assert_has(&world.session("b").start(), &[LESSON]);
    assert_has(text(&world.mcp().call("session_context", json!({}))["text"]), &[LESSON]);
    world.configure("language = \"zh\"\n");
    assert_has(&world.session("c").start(), &["`python` 在这里会失败", "`python3 PATH` 可以。"]);
}

#[test]
fn history_gives_the_same_lessons_as_the_hooks_and_dates_them_by_when_they_happened() {
    let world = World::new();
    // The later session is read first.
    for (id, start) in [("a", "2026-01-09T09:00:00Z"), ("b", "2026-01-02T09:00:00Z")] {
        let failed = Transcript::new(id, start).call("Bash", json!({"command": "python a.py | tail"}), Ok(NO_PYTHON));
        assert_eq!(failed.works("python3 a.py").ingest(&world)["hidden_failures"], 1);
    }
    let entry = world.json(&["show", "ERR-20260109-001"]);
    assert_eq!([&entry["logged"], &entry["last_seen"]], ["2026-01-09"; 2]);
    assert_has(&world.session("c").start(), &[LESSON]);
    assert_eq!(world.json(&["review"])["errors"], 0);
    assert_has(text(&world.json(&["relearn"])["workspaces"][0]["briefing"]), &[LESSON]);
    assert_eq!(world.read(".learnings/ERRORS.md").matches("## [").count(), 1);
}

#[test]
fn the_later_result_of_a_command_in_the_background_belongs_to_it() {
    let world = World::new();
    let session = world.session("a");
    let start = |job: &str, command: &str| {
        session.event("PostToolUse", json!({"tool_name": "Bash", "tool_input": {"command": command}, "tool_response": {"backgroundTaskId": job}}))
    };
    session.fails("python a.py", NO_PYTHON);
    start("j1", "python2 a.py");
    start("j2", "python3 a.py");
    assert_eq!(
        (outcomes(&world), world.session("b").start()),
        (json!(["failed", "running", "running"]), String::new())
    );
    let task = json!({"task": {"status": "completed", "exitCode": 127, "output": "bash: python2: command not found"}});
    session.event(
        "PostToolUse",
        json!({"tool_name": "TaskOutput", "tool_input": {"task_id": "j1"}, "tool_response": task}),
    );
    session.prompt("<task-notification>\n<task-id>j2</task-id>\n<status>completed</status>\n</task-notification>\nRead the output file");
    assert_eq!(outcomes(&world), json!(["failed", "failed", "ok"]));
    assert_has(&world.session("c").start(), &[LESSON]);

    let world = World::new();
    openclaw_call(&world, "exec", json!({"command": "make"}), json!({"status": "running", "sessionId": "calm-fox"}));
    let ended = json!({"status": "failed", "exitCode": 2, "aggregated": "make: *** No rule to make target"});
    openclaw_call(&world, "process", json!({"action": "poll", "sessionId": "calm-fox"}), ended);
    assert_eq!((outcomes(&world), &world.json(&["review"])["analysis"]["failures"]), (json!(["failed"]), &json!(1)));
}

#[test]
fn what_is_no_mistake_is_no_repeat_and_a_shown_file_is_not_kept() {
    let world = World::new();
    for id in ["a", "b"] {
        world.session(id).fails("grep -r needle src", "Exit code 1");
        world.session(id).fails("pytest", "Exit code 1\nE   AssertionError: the total is off\n1 failed in 2s");
        world.session(id).prints("cat old.log | tail", "Error: a private line of a log");
    }
    let analysis = world.json(&["review"])["analysis"].take();
    assert_eq!((&analysis["failures"], &analysis["repeat_rate"][0]["repeats"]), (&json!(2), &json!(0)));
    assert_eq!(world.files_with("a private line"), [""; 0]);
}

#[test]
fn a_skill_that_never_loaded_has_not_passed() {
    let world = World::new();
    let session = Transcript::new("a", "2026-03-25T09:00:00Z").user("Commit it");
    session
        .call("Skill", json!({"skill": "commit"}), Err("Unknown skill: commit"))
        .works("git commit")
        .answer()
        .ingest(&world);
    assert_eq!(world.json(&["status"])["skills"], json!([]));
}

#[test]
fn a_call_counts_once_however_many_hooks_and_copies_show_it() {
    let world = World::new();
    let original =
        Transcript::new("a-session-with-a-long-id", "2026-03-25T11:59:59Z").fails("make", "Error: no kettle");
    let event = json!({"tool_name": "Bash", "tool_input": {"command": "make"}, "tool_use_id": "a-session-with-a-long-id-1", "error": "Error: no kettle"});
    for _ in 0..2 {
        world.session("a-session-with-a-long-id").event("PostToolUseFailure", event.clone());
    }
    let copy = original.lines.replace("\"sessionId\":\"a-session-with-a-long-id\"", "\"sessionId\":\"fork\"");
    world.write("../transcripts/a-fork.jsonl", copy);
    original.write(&world);
    world.json(&["ingest", world.home.join("transcripts").to_str().unwrap()]);
    assert_eq!(outcomes(&world), json!(["failed"]));
}

#[test]
fn calls_that_share_a_short_id_each_count() {
    let world = World::new();
    for (minute, details) in
        [json!({"exitCode": 1, "aggregated": "Error: no"}), json!({"exitCode": 0})].iter().enumerate()
    {
        world.set_time(&format!("2026-03-01T09:0{minute}:00Z"));
        let call = json!({"toolName": "exec", "toolCallId": "c1", "params": {"command": "./a"}, "result": {"details": details}});
        for _hook in 0..2 {
            openclaw(&world, "after_tool_call", call.clone());
        }
    }
    assert_eq!(outcomes(&world), json!(["failed", "ok"]));
}

#[test]
fn one_long_chat_learns_is_briefed_after_a_pause_and_is_told_of_a_loop() {
    let world = World::new();
    let search = || {
        openclaw_call(
            &world,
            "web_search",
            json!({"query": "tea"}),
            json!({"error": "missing_api_key", "message": "It needs a key."}),
        )
    };
    let prompt = || openclaw(&world, "before_prompt_build", json!({"prompt": "Good morning"}));
    prompt();
    assert_eq!([search(), search()], ["", ""]);
    assert_has(&search(), &["3 times in a row"]);
    let add = |params: &str| json!({"action": "config.patch", params: "{}"});
    openclaw_call(&world, "gateway", add("patch"), json!({"status": "error", "error": "raw required"}));
    openclaw_call(&world, "gateway", add("raw"), json!({"ok": true}));
    world.set_time("2026-04-02T09:00:00Z");
    assert_has(&prompt(), &["`raw` in place of `patch`"]);
    assert_has(&search(), &["`web_search` fails here"]);
    assert_has(&world.read(".learnings/ERRORS.md"), &["`web_search` fails here"]);
    assert_eq!(world.session("claude").start(), "");
}

#[test]
fn a_cue_brings_what_the_briefing_had_no_room_for_and_the_error_brings_it_again() {
    let world = World::new();
    world.configure("[observe]\nrecall_chars = 240\n");
    world.session("a").fails("gh pr view 1 --json merged,url", "Unknown JSON field: \"merged\"");
    world.session("a").works("gh pr view 1 --json url");
    ["a", "b"].into_iter().for_each(|id| learn_python(&world, id));
    let session = world.session("c");
    assert_lacks(&session.start(), &["merged"]);
    assert_has(&session.works("gh pr list"), &["without `merged`"]);
    assert_eq!(session.fails("gh pr view 2 --json merged", "Unknown JSON field: \"merged\""), "");
    (0..6).for_each(|_| assert_eq!(session.works("gh pr list"), ""));
    assert_has(&session.fails("gh pr view 3 --json merged", "Unknown JSON field: \"merged\""), &["without `merged`"]);
}

#[test]
fn an_entry_follows_its_lesson_until_the_user_edits_or_deletes_it() {
    let world = World::new();
    let file = || world.json(&["ingest"]).is_object().then(|| world.read(".learnings/ERRORS.md")).unwrap();
    ["a", "b"].into_iter().for_each(|id| learn_python(&world, id));
    let written = world.read(".learnings/ERRORS.md");
    for id in ["c", "d", "e"] {
        world.session(id).fails("python a.py", NO_PYTHON);
        world.session(id).works("uv run python a.py");
    }
    assert_eq!(world.read(".learnings/ERRORS.md"), written, "a hook rewrites no file");
    assert_has(&file(), &["`uv run python PATH` works.", "Recurrence-Count: 5"]);
    world.session("f").works("python a.py");
    assert_eq!(world.session("g").start(), "");
    assert_has(&file(), &["**Status**: obsolete", "works again"]);
    assert_lacks(&world.mcp().call("search_learnings", json!({"query": "python"})).to_string(), &["uv run"]);
    world.session("h").fails("python a.py", NO_PYTHON);
    assert_has(&file(), &["**Status**: pending"]);

    world.write(".learnings/ERRORS.md", file().replace("`uv run python PATH` works.", "Activate the venv."));
    world.json(&["relearn"]);
    assert_has(&world.session("i").start(), &["Activate the venv."]);
    world.write(".learnings/ERRORS.md", "# Errors\n");
    assert_eq!(world.session("j").fails("python a.py", NO_PYTHON), "");
    assert_eq!(file(), "# Errors\n");
}

#[test]
fn the_agent_is_asked_once_and_what_it_logs_gets_the_failures_weight() {
    let world = World::new();
    let error = "Error: the ledger is out of balance";
    let is_asked = |id: &&str| {
        world.session(id).fails("shop sync", error);
        world.session(id).event("PostToolUse", json!({"tool_name": "Edit", "tool_input": {"file_path": "a"}}));
        world.session(id).works("shop sync").contains("self_improvement_log")
    };
    assert_eq!(["a", "b", "c", "d"].into_iter().filter(is_asked).collect::<Vec<_>>(), ["c"]);
    world.log_error("The ledger must balance", error, "Book the refunds first");
    assert_has(&world.session("e").start(), &["Book the refunds first"]);
}

#[test]
fn a_lesson_about_the_machine_reaches_other_projects_until_it_proves_untrue_there() {
    let world = World::new();
    learn_python(&world, "a");
    world.session("a").fails("npm run typecheck", "npm error Missing script: \"typecheck\"");
    world.session("a").works("npx tsc");
    let other = world.folder("other");
    let there = |event: Value| {
        world.run_with_stdin(&["hook", "claude-code", "--workspace", &other], event.to_string()).success()
    };
    let start = |id: &str| there(json!({"hook_event_name": "SessionStart", "session_id": id}));
    let told = start("b");
    assert_has(&told, &["python3"]);
    assert_lacks(&told, &["tsc"]);
    there(
        json!({"hook_event_name": "PostToolUse", "session_id": "b", "tool_name": "Bash", "tool_input": {"command": "python b.py"}}),
    );
    assert_eq!(start("c"), "");
    assert_has(&world.session("d").start(), &[LESSON]);
}

#[test]
fn open_work_is_mentioned_only_when_it_is_real() {
    let told = |last: fn(Transcript) -> Transcript| {
        let world = World::new();
        last(Transcript::new("old", "2026-03-24T10:00:00Z").user("Migrate the invoices").works("make db"))
            .ingest(&world);
        world.session("new").start()
    };
    assert_has(&told(|session| session), &["Migrate the invoices"]);
    assert_eq!(
        told(|session| session
            .answer()
            .user("<task-notification>\n<task-id>a</task-id>\n</task-notification>\nRead it")),
        ""
    );
    assert_eq!(told(|session| session.user("[Request interrupted by user]")), "");
    assert_eq!(told(|session| session.answer().user("yes").works("make")), "");

    let world = World::new();
    world.session("old").event("UserPromptSubmit", json!({"prompt": "Migrate the invoices"}));
    world.session("old").works("make db");
    world.session("old").event("SessionEnd", json!({}));
    assert_eq!(world.session("new").start(), "");
}

#[test]
fn stored_output_is_masked_and_expires_even_in_a_chat_that_goes_on_while_the_lesson_stays() {
    let world = World::new();
    world.session("a").prints("./deploy.sh | tail", "key sk-abcdefghij0123456789\na line of context\nError: no kettle");
    learn_python(&world, "a");
    let stored = || {
        world
            .database()
            .query_row("SELECT coalesce(group_concat(output), '') FROM calls", [], |row| row.get::<_, String>(0))
            .unwrap()
    };
    assert_has(&stored(), &["[REDACTED]", "a line of context"]);
    assert_eq!(world.files_with("abcdefghij0123456789"), [""; 0]);
    world.set_time("2026-07-01T12:00:00Z").session("a").works("ls");
    world.json(&["relearn"]);
    let derived =
        "SELECT (SELECT group_concat(body) FROM lessons) || coalesce((SELECT group_concat(state) FROM trails), '')";
    assert_lacks(
        &(stored() + &world.database().query_row(derived, [], |row| row.get::<_, String>(0)).unwrap()),
        &["kettle", "context"],
    );
    world.json(&["relearn"]);
    assert_has(&world.session("b").start(), &[LESSON]);
}

#[test]
fn a_format_1_home_is_judged_again_and_keeps_what_the_user_wrote() {
    let world = World::new();
    world.restore("format-1-learned");
    let first = world.session("a").start();
    assert_has(&first, &["python3", "Fill the kettle"]);
    assert_lacks(&first, &["tail -20"]);
    assert_eq!(world.json(&["tick"])["problems"], json!([]));
    let (told, file) = (world.session("b").start(), world.read(".learnings/ERRORS.md"));
    assert_has(&told, &[&format!("[ERR-20260321-001] {LESSON}"), "Fill the kettle", "`Skill commit`"]);
    assert_has(
        &file,
        &["`python3 PATH` works.", "Fill the kettle before brewing.", "Pass the bare number", "Add `2>&1 tail -20`"],
    );
    let found = world.mcp().call("search_learnings", json!({"query": "shop publish theme"})).to_string();
    assert_lacks(
        &[told, found, world.session("b").fails("shop publish", "Error: the theme is unknown")].concat(),
        &["tail -20"],
    );
    assert_eq!(world.json(&["status"])["skills"], json!([]));
    let proposals = world.json(&["proposals"])["proposals"].take();
    assert_eq!(column(&proposals, "status")[..6], ["pending", "stale", "pending", "stale", "stale", "stale"]);
}

#[test]
fn the_stored_home_of_format_2_opens_whole() {
    let world = World::new();
    world.restore("format-2");
    world.set_time("2026-03-24T12:00:00Z");
    let before = world.read(".learnings/ERRORS.md");
    assert_has(&world.session("a").start(), &[LESSON, "`Skill commit` fails here"]);
    assert_has(text(&world.json(&["relearn"])["workspaces"][0]["briefing"]), &[LESSON, "`Skill commit` fails here"]);
    assert_eq!((world.read(".learnings/ERRORS.md"), world.json(&["verify"])["ok"].clone()), (before, json!(true)));
}

#[test]
fn a_new_learner_reads_the_history_again_for_what_the_old_one_did_not_keep() {
    let world = World::new();
    let failed = Transcript::new("a", "2026-03-24T09:00:00Z").call(
        "Bash",
        json!({"command": "python a.py | tail"}),
        Ok(NO_PYTHON),
    );
    failed.works("python3 a.py").ingest(&world);
    let as_in_format_1 = "DELETE FROM lessons; UPDATE learning SET version = 0;
        UPDATE calls SET report = 'unseen', outcome = 'ok', output = NULL, error = NULL, pattern = NULL, cause = NULL, stored = NULL";
    world.database().execute_batch(as_in_format_1).unwrap();
    world.json(&["tick"]);
    assert_eq!(outcomes(&world), json!(["hidden", "ok"]));
    assert_has(&world.session("b").start(), &[LESSON]);
}
