//! Arguments as models send them, bad ones, and secrets in them.

use serde_json::json;

use crate::support::{Client, Embeddings, Telegram, World, assert_has, assert_lacks, items, text};

const LOG: &str = "self_improvement_log";

#[test]
fn loose_spellings_are_accepted_and_unknown_arguments_are_named() {
    let world = World::new();
    let mut mcp = world.mcp();
    let logged = mcp.call(
        LOG,
        json!({
            "type": "ERROR", "summary": "Disk full", "suggestedAction": "Prune", "priority": "High", "colour": "red",
            "tags": "[\"disk\", \"ci\"]", "seeAlso": "LRN-20260101-001, LRN-20260101-002", "details": null, "area": "",
        }),
    );
    assert_has(text(&logged["warnings"][0]), &["colour"]);
    let entry = world.json(&["show", text(&logged["id"])]);
    assert_eq!(
        json!([entry["suggested_action"], entry["priority"], entry["area"], entry["tags"], entry["see_also"]]),
        json!(["Prune", "high", "config", ["disk", "ci"], ["LRN-20260101-001", "LRN-20260101-002"]])
    );
    assert_eq!(items(&mcp.call("search_learnings", json!({"query": "disk", "limit": "1"}))["results"]).len(), 1);
    mcp.call("record_signal", json!({"skill": "brew", "outcome": "userCorrected", "durationS": "1.5"}));
    assert_eq!(mcp.call("daily_review", json!({"send": "False"}))["signals"], 1);
}

#[test]
fn bad_input_is_named_stores_nothing_and_leaves_the_server_running() {
    let world = World::new();
    let mut mcp = world.mcp();
    let id = mcp.call(LOG, json!({"type": "learning", "summary": "Sound"}))["id"].take();
    let before = world.read(".learnings/LEARNINGS.md");
    let entry = |name: &str, value: serde_json::Value| {
        let mut arguments = json!({"type": "learning", "summary": "Unsound"});
        arguments[name] = value;
        arguments
    };
    for (tool, arguments, message) in [
        (LOG, json!({"summary": "Unsound"}), &["`type`", "learning, error, feature"][..]),
        (LOG, entry("summary", json!(" \n")), &["`summary`", "empty"]),
        (LOG, entry("summary", json!({"a": 1})), &["`summary`", "a string"]),
        (LOG, entry("summary", json!("x".repeat(4_001))), &["`summary`", "4000"]),
        (LOG, entry("details", json!("x".repeat(200_001))), &["`details`", "200000"]),
        (LOG, entry("details", json!("a\0b")), &["`details`", "NUL"]),
        (LOG, entry("priority", json!("asap")), &["`priority`", "low, medium, high, critical"]),
        (LOG, entry("tags", json!(vec!["t"; 101])), &["`tags`", "100"]),
        (LOG, entry("repeat_of", json!("LRN-1")), &["`repeat_of`", "LRN-1"]),
        ("search_learnings", json!({"query": "x", "limit": 0}), &["`limit`", "1 to 100"]),
        ("search_learnings", json!({"query": "x", "since": "03/04/2026"}), &["`since`", "2026-03-25"]),
        ("record_signal", json!({"skill": "s", "outcome": "meh"}), &["`outcome`", "pass"]),
        ("record_signal", json!({"skill": "s", "outcome": "pass", "iterations": -1}), &["`iterations`", "0"]),
        ("record_signal", json!({"skill": "s", "outcome": "pass", "ts": "noon"}), &["`ts`", "RFC 3339"]),
        ("daily_review", json!({"date": "2026-02-30"}), &["`date`"]),
        ("daily_review", json!({"date": "2027-01-01"}), &["`date`", "future"]),
        ("remember", json!({"text": "Unsound", "importance": 7}), &["`importance`", "0 to 1"]),
        ("remember", json!({"text": "Unsound", "supersedes": id}), &["`supersedes`", "long-term memory"]),
        ("update_learning", json!({"id": id}), &["`status`", "`verdict`"]),
        ("update_learning", json!({"id": id, "status": "meh", "note": "Unsound"}), &["`status`", "resolved"]),
        ("update_learning", json!({"id": id, "forget": true, "note": "Unsound"}), &["`forget`", "memories"]),
        ("update_learning", json!({"id": id, "repeat_of": id, "note": "Unsound"}), &["`repeat_of`", "another"]),
    ] {
        assert_has(&mcp.refusal(tool, arguments), message);
    }
    assert_eq!(world.read(".learnings/LEARNINGS.md"), before);
    assert_eq!(mcp.call("search_learnings", json!({"query": "unsound"}))["results"], json!([]));
    assert_eq!(mcp.call("daily_review", json!({}))["signals"], 0);
}

#[test]
fn text_at_the_size_limit_is_kept_whole() {
    let world = World::new();
    let details = "界 ".repeat(99_999) + "末尾";
    let id = world.mcp().call(LOG, json!({"type": "learning", "summary": "Long", "details": details}))["id"].take();
    assert!(world.json(&["show", text(&id)])["details"] == details);
}

/// Made-up secrets in their usual surroundings. The part to hide always holds `Qz`.
fn secrets() -> String {
    let random = "Qz7".repeat(12);
    [
        format!("sk-ant-{random}"),
        format!("ghp_{random}"),
        format!("https://deploy:{}@db.example/app", &random[..6]),
        format!("Authorization: Bearer {random}"),
        r#"{"password": "no digitQz"} {\"api_key\":\"Qz7Qz7Qz7\"}"#.to_owned(),
        format!("export SERVICE_API_KEY={random}"),
        format!("-----BEGIN PRIVATE KEY-----\n{random}\n-----END PRIVATE KEY-----"),
    ]
    .join(" and ")
}

#[test]
fn secrets_are_masked_before_anything_is_stored_or_sent() {
    let (world, telegram, endpoint) = (World::new(), Telegram::start(), Embeddings::start());
    world.configure(&(telegram.config() + &endpoint.config("small")));
    world.write("skills/brew/SKILL.md", "---\nname: brew\ndescription: Tea.\n---\nWait two minutes.\n");
    let (mut mcp, secret) = (world.mcp(), secrets());
    let mut entry = json!({"type": "error", "tags": [&secret[..43]], "pattern_key": &secret[..43]});
    for field in ["summary", "details", "error", "command", "suggested_action"] {
        entry[field] = secret.clone().into();
    }
    let answers = [
        mcp.call(LOG, entry),
        mcp.call("update_learning", json!({"id": "ERR-20260325-001", "note": secret})),
        mcp.call("remember", json!({"text": secret})),
        mcp.call("remember", json!({"text": secret, "kind": "fact"})),
        mcp.call("record_signal", json!({"skill": "brew", "outcome": "rejected", "user_feedback": secret})),
        mcp.call(
            "propose_patch",
            json!({"skill": "brew", "old_string": "two", "new_string": "four", "rationale": secret}),
        ),
        mcp.call("search_learnings", json!({"query": secret})),
        mcp.call("daily_review", json!({"send": true})),
        mcp.refusal(LOG, json!({"type": secret, "summary": "x"})).into(),
    ];
    assert_has(&world.read(".learnings/ERRORS.md"), &["https://deploy:[REDACTED]@db.example/app"]);
    for sent in
        [format!("{answers:?}"), format!("{:?}", telegram.messages()), format!("{:?}", endpoint.inputs("small"))]
    {
        assert_has(&sent, &["[REDACTED]"]);
        assert_lacks(&sent, &["Qz"]);
    }
    drop(mcp);
    assert_eq!([world.files_with("Qz7Qz7"), world.files_with("qz7qz7")].concat(), [""; 0]);
}

#[test]
fn a_secret_in_the_users_own_file_stays_there_and_goes_nowhere_else() {
    let world = World::new();
    let secret = secrets();
    let file = format!("## [ERR-20260325-001] Leak\n**Logged**: 2026-03-25\n### Summary\nLeak {secret}\n");
    world.write(".learnings/ERRORS.md", &file);
    world.write("memory/2026-03-24.md", format!("- Leak {secret}\n"));
    for command in [&["list"][..], &["search", "leak"], &["show", "ERR-20260325-001"], &["review"]] {
        assert_lacks(&world.run(command).success(), &["Qz"]);
    }
    assert_eq!(world.files_with("Qz7Qz7"), ["agent/.learnings/ERRORS.md", "agent/memory/2026-03-24.md"]);
    assert_eq!(world.read(".learnings/ERRORS.md"), file);
}

#[test]
fn wrong_usage_exits_with_two_and_a_failure_with_one() {
    let world = World::new();
    for usage in [&["nonsense"][..], &["log"], &["search", "x", "--kind", "song"], &["tick", "--now", "noon"]] {
        assert_eq!(world.run(usage).code, Some(2), "{usage:?}");
    }
    assert_has(&world.run(&["show", "LRN-1"]).failure(), &["LRN-1"]);
    assert_has(&world.run(&["list", "--workspace", "missing"]).failure(), &["missing", "not a folder"]);
}

#[test]
fn completions_name_the_commands_and_their_flags() {
    let world = World::new();
    for shell in ["bash", "zsh", "fish"] {
        assert_has(&world.run(&["completions", shell]).success(), &["evolve", "reindex", "dry-run"]);
    }
}
