//! Reading the three hosts' history and plain logs: once, incrementally, and only as masked excerpts.

use rusqlite::Connection;
use serde_json::{Value, json};

use crate::support::{Transcript, World, assert_has, text};

const START: &str = "2026-03-25T09:00:00Z";
const ERROR: &str = "Exit code 1\nfatal: bad object HEAD";

fn counts(totals: &Value) -> [u64; 3] {
    ["sessions", "tool_calls", "failures"].map(|key| totals[key].as_u64().unwrap())
}

fn openclaw_events(session: &str) -> [Value; 4] {
    let message = |message: Value| json!({"type": "message", "timestamp": START, "message": message});
    let call = json!({"type": "toolCall", "id": session, "name": "exec", "arguments": {"command": "git gc"}});
    [
        json!({"type": "session", "id": session, "timestamp": START}),
        message(json!({"role": "user", "content": "Tidy up"})),
        message(json!({"role": "assistant", "content": [call]})),
        message(
            json!({"role": "toolResult", "toolCallId": session, "isError": true, "content": [{"type": "text", "text": ERROR}]}),
        ),
    ]
}

#[test]
fn refusals_and_cancelled_siblings_are_not_failures() {
    let transcript = Transcript::new("a", START)
        .fails("git gc", ERROR)
        .fails("rm x", "The user doesn't want to proceed with this tool use. The tool use was rejected.")
        .fails("ls", "<tool_use_error>Sibling tool call errored</tool_use_error>")
        .fails("./login", "Exit code 1\nuser denied by the server");
    let totals = transcript.ingest(&World::new());
    assert_eq!(["flagged_errors", "failures", "refusals", "cancelled"].map(|key| &totals[key]), [4, 2, 1, 1]);
}

#[test]
fn a_half_written_line_is_read_once_it_is_whole() {
    let world = World::new();
    let mut transcript =
        Transcript::new("a", START).record(json!({"type": "novel", "message": 7})).fails("git gc", ERROR);
    transcript.lines.insert_str(0, "not json\n");
    let rest = transcript.lines.split_off(transcript.lines.len() - 30);
    let first = transcript.ingest(&world);
    assert_eq!((counts(&first), &first["skipped_lines"]), ([1, 1, 0], &json!(1)));
    transcript.lines += &rest;
    assert_eq!(counts(&transcript.ingest(&world)), [0, 0, 1]);
    assert_eq!(counts(&transcript.ingest(&world)), [0, 0, 0]);
}

#[test]
fn a_history_of_many_transactions_counts_each_call_once() {
    let world = World::new();
    let parent =
        (0..2_500).fold(Transcript::new("a", START), |transcript, _| transcript.works("ls")).fails("git gc", ERROR);
    let fork = parent.lines.replace(r#""sessionId":"a""#, r#""sessionId":"b""#);
    world.write("history/a.jsonl", &parent.lines);
    world.write("history/b.jsonl", fork + &Transcript::new("b", "2026-03-25T11:00:00Z").works("make").lines);
    assert_eq!(counts(&world.json(&["ingest", "history", "history/a.jsonl"])), [2, 2_502, 1]);
    assert_eq!(counts(&world.json(&["ingest", "history"])), [0, 0, 0]);
}

#[test]
fn a_transcript_that_cannot_be_stored_holds_back_no_other() {
    let world = World::new();
    world.json(&["list"]);
    let refusal =
        "CREATE TRIGGER refuse BEFORE INSERT ON calls WHEN new.id = 'b-1' BEGIN SELECT RAISE(ABORT, 'no room'); END";
    world.database().execute_batch(refusal).unwrap();
    for id in ["a", "b", "c"] {
        world.write(format!("history/{id}.jsonl"), Transcript::new(id, START).fails("git gc", ERROR).lines);
    }
    assert_has(&world.run(&["ingest", "history"]).failure(), &["b.jsonl", "no room"]);
    world.database().execute_batch("DROP TRIGGER refuse").unwrap();
    assert_eq!(counts(&world.json(&["ingest", "history"])), [1, 1, 1]);
}

#[test]
fn a_subagent_in_another_folder_stays_in_its_session() {
    let world = World::new();
    for (name, command) in [("a", "make"), ("a-subagent", "ls")] {
        world.write(world.home.join(name).join(".git/HEAD"), "");
        let transcript = Transcript::new("a", START).record(json!({"type": "system", "cwd": world.home.join(name)}));
        world.write(world.claude_dir.join(format!("projects/p/{name}.jsonl")), transcript.works(command).lines);
    }
    assert_eq!(counts(&world.json(&["ingest"])), [1, 2, 0]);
}

#[test]
fn a_hook_revises_the_signal_that_a_correction_follows() {
    let world = World::new();
    let session = world.session("a");
    for prompt in ["Make tea", "Another one"] {
        session.prompt(prompt);
        session.event("PostToolUse", json!({"tool_name": "Skill", "tool_input": {"skill": "brew"}}));
    }
    session.prompt("No, green tea");
    let skill = &world.json(&["status"])["skills"][0];
    assert_eq!([&skill["inferred"], &skill["pass_rate"]], [&json!(2), &json!(0.5)]);
}

#[test]
fn what_a_hook_saw_counts_once() {
    let world = World::new();
    world.session("a").prompt("Tidy up");
    let call = json!({"tool_use_id": "a-1", "tool_name": "Bash", "tool_input": {"command": "git gc"}, "error": ERROR});
    world.session("a").event("PostToolUseFailure", call);
    let totals = Transcript::new("a", START).user("Tidy up").fails("git gc", ERROR).works("ls").ingest(&world);
    assert_eq!(counts(&totals), [0, 1, 0]);
    let score = &world.json(&["review"])["analysis"]["scores"][0];
    assert_eq!([&score["calls"], &score["user_turns"]], [2, 1]);
}

#[test]
fn without_paths_each_hosts_own_history_is_read_and_left_unchanged() {
    let world = World::new();
    let project = world.claude_dir.join("projects/p");
    world.write(project.join("a.jsonl"), Transcript::new("a", START).fails("git gc", ERROR).lines);
    world.write(
        project.join("a/subagents/agent-1.jsonl"),
        Transcript::new("a", START).works("make").lines.replace("a-1", "sub"),
    );

    let agent = world.home.join(".openclaw/agents/main");
    world.write(agent.join("sessions/o.jsonl"), openclaw_events("o").map(|event| format!("{event}\n")).concat());
    let databases = [agent.join("agent/openclaw-agent.sqlite"), world.home.join(".hermes/state.db")];
    let [openclaw, hermes] = databases.each_ref().map(|path| {
        world.write(path, "");
        Connection::open(path).unwrap()
    });
    let tables = "CREATE TABLE transcript_events (session_id, seq, event_json, event_zstd);
        CREATE TABLE auth_profiles (value); INSERT INTO auth_profiles VALUES ('not-for-evolve')";
    openclaw.execute_batch(tables).unwrap();
    for (seq, event) in (0..).zip(openclaw_events("q").map(|event| event.to_string())) {
        let compressed = (seq == 3).then(|| zstd::encode_all(event.as_bytes(), 1).unwrap());
        let row = (seq, compressed.is_none().then_some(event), compressed);
        openclaw.execute("INSERT INTO transcript_events VALUES ('q', ?, ?, ?)", row).unwrap();
    }
    let tables = "CREATE TABLE sessions (id, cwd, model); INSERT INTO sessions VALUES ('h', NULL, 'm');
        CREATE TABLE messages (id INTEGER PRIMARY KEY, session_id, role, content, tool_call_id, tool_calls, timestamp REAL)";
    hermes.execute_batch(tables).unwrap();
    let calls = json!([{"id": "c", "function": {"name": "terminal", "arguments": r#"{"command": "git gc"}"#}}]);
    let sql = "INSERT INTO messages VALUES (1, 'h', 'assistant', '', NULL, ?, 1774429200), (2, 'h', 'tool', ?, 'c', NULL, 1774429201)";
    hermes.execute(sql, (calls.to_string(), json!({"output": ERROR, "exit_code": 1}).to_string())).unwrap();

    let before = databases.each_ref().map(|path| world.bytes(path));
    assert_eq!(counts(&world.json(&["ingest"])), [4, 5, 4]);
    assert_eq!(counts(&world.json(&["ingest"])), [0, 0, 0]);
    assert_eq!(databases.each_ref().map(|path| world.bytes(path)), before);
    assert_eq!(world.files_with("not-for-evolve").len(), 1);
}

#[test]
fn the_scheduler_sweeps_only_registered_hosts() {
    let world = World::new();
    world.json(&["list"]);
    let transcript = Transcript::new("a", START).record(json!({"type": "system", "cwd": world.workspace}));
    world.write(world.claude_dir.join("projects/p/a.jsonl"), transcript.fails("git gc", ERROR).lines);
    let failures_after = |time| {
        world.set_time(time).json(&["tick"]);
        world.json(&["review", "--date", "2026-03-25"])["analysis"]["failures"].take()
    };
    assert_eq!(failures_after("2026-03-25T23:01:00Z"), 0);
    world.database().execute("INSERT INTO state VALUES ('host.claude-code', 'true')", []).unwrap();
    assert_eq!(failures_after("2026-03-26T23:01:00Z"), 1);
}

#[test]
fn only_masked_excerpts_are_kept_and_only_for_the_retention_period() {
    let world = World::new();
    world.configure("[observe]\nretention_days = 2\n");
    let key = format!("ghp_{}", "a1B2c3".repeat(6));
    Transcript::new("a", START)
        .user(&format!("Use {key} {} the-far-end", "and so on ".repeat(100)))
        .fails(&format!("login {key}"), &format!("error: {key} was revoked"))
        .call("Read", json!({"file_path": "diary"}), Ok("a-private-page"))
        .ingest(&world);
    for secret in [&key, "the-far-end", "a-private-page"] {
        assert_eq!(world.files_with(secret), ["transcripts/a.jsonl"]);
    }
    let calls_after = |time| {
        world.set_time(time).json(&["ingest"]);
        world.database().query_row("SELECT count(*) FROM calls", [], |row| row.get::<_, u32>(0)).unwrap()
    };
    assert_eq!([calls_after("2026-03-27T11:00:00Z"), calls_after("2026-03-27T13:00:00Z")], [2, 0]);
}

#[test]
fn the_daily_file_gets_one_record_of_each_session() {
    let world = World::new();
    let transcript = Transcript::new("a", "2026-03-24T23:59:58Z").user("Tidy the repository").fails("git gc", ERROR);
    transcript.ingest(&world);
    transcript.ingest(&world);
    let daily = world.read("memory/2026-03-25.md");
    assert_has(&daily, &["from 2026-03-24 23:59", "Asked: “Tidy the repository”", "Failed: `git gc`", "Unfinished"]);
    assert_eq!(daily.matches("Asked").count(), 1);
}

#[test]
fn skill_use_becomes_an_inferred_signal() {
    let world = World::new();
    let uses = |transcript: Transcript| transcript.call("Skill", json!({"skill": "brew"}), Ok("loaded")).answer();
    uses(uses(Transcript::new("a", START).user("Make tea")).user("不对，要绿茶")).ingest(&world);
    let skill = &world.json(&["status"])["skills"][0];
    assert_eq!([&skill["skill"], &skill["inferred"], &skill["pass_rate"]], [&json!("brew"), &json!(2), &json!(0.5)]);
}

#[test]
fn error_lines_of_plain_logs_reach_the_review() {
    let world = World::new();
    let line = |time, port| {
        format!("2026-03-25 {time} ERROR cannot reach 127.0.0.1:{port}\r\n2026-03-25 {time} INFO fine\r\n")
    };
    world.write("memory/cron.log", line("08:00:00", 81) + &line("09:00:00", 82));
    assert_has(text(&world.json(&["review"])["text"]), &["2×", "cannot reach"]);
    assert_eq!(world.json(&["ingest"])["log_errors"], 0);
}

#[test]
fn a_missing_or_foreign_file_is_named() {
    let world = World::new();
    assert_has(&world.run(&["ingest", "gone.jsonl"]).failure(), &["gone.jsonl does not exist"]);
    world.write("other.db", "");
    assert_has(&world.run(&["ingest", "other.db"]).failure(), &["other.db", "neither"]);
    world.write("notes.jsonl", "Dear diary,\ntoday was fine.\n");
    assert_has(&world.run(&["ingest", "notes.jsonl"]).failure(), &["notes.jsonl", "none of its lines"]);
    Transcript::new("one", "2026-03-25T09:00:00Z").user("Hello").write(&world);
    let among_others = world.json(&["ingest", "notes.jsonl", "../transcripts"]);
    assert_eq!([&among_others["sessions"], &among_others["skipped_lines"]], [1, 2]);
    assert_has(&among_others["warnings"].to_string(), &["notes.jsonl"]);
}
