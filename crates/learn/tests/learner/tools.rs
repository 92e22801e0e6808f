//! Tools other than the shell, mostly as OpenClaw has them.

use serde_json::{Value, json};

use crate::story::{Story, assert_rows};

const NO_KEY: &str = "missing_search_api_key\nweb_search needs an API key. Run `claw configure` to store it.";

#[test]
fn an_arguments_name_or_shape_is_learned_from_one_episode() {
    let job = json!({"name": "tea", "schedule": {"kind": "at"}});
    let rows: [(&str, Value, &str, Value, &str); 8] = [
        (
            "gateway",
            json!({"action": "config.patch", "patch": "{}"}),
            "raw required",
            json!({"action": "config.patch", "raw": "{}"}),
            "`gateway` with `patch` fails here (raw required). It works with `raw` in place of `patch`.",
        ),
        (
            "read",
            json!({"file_path": "a.md"}),
            "Missing required parameter: path",
            json!({"path": "a.md"}),
            "`read` with `file_path` fails here (Missing required parameter: path). It works with `path` in place of `file_path`.",
        ),
        (
            "cron",
            json!({"jobId": "7"}),
            "Validation failed for tool \"cron\":\n  - action: must have required property 'action'\n\nReceived arguments:\n{\"jobId\": \"7\"}",
            json!({"action": "run", "jobId": "7"}),
            "`cron` without `action` fails here (must have required property 'action'). It works with `action`.",
        ),
        (
            "wiki__tag",
            json!({"tags": "[\"a\"]"}),
            "tags: must be array",
            json!({"tags": ["a"]}),
            "`wiki__tag` with `tags` as a string fails here (must be array). It works with `tags` as a list.",
        ),
        (
            "cron",
            json!({"action": "add", "job": job}),
            "invalid cron.add params: must have required property 'sessionTarget'",
            json!({"action": "add", "job": {"name": "tea", "schedule": {"kind": "at"}, "sessionTarget": "main"}}),
            "`cron` without `job.sessionTarget` fails here (invalid cron.add params). It works with `job.sessionTarget: main`.",
        ),
        (
            "message",
            json!({"action": "send", "target": "user:1001", "message": "Hi"}),
            "Unknown target \"user:1001\": must be a numeric chat ID",
            json!({"action": "send", "target": "1001", "message": "Hello"}),
            "`message` with `target: user:…` fails here (Unknown target \"user:1001\"). It works without the prefix `user:` in `target`.",
        ),
        (
            "sessions_spawn",
            json!({"task": "a b", "agentId": "coder"}),
            "agentId is not allowed for sessions_spawn (allowed: none)",
            json!({"task": "a b"}),
            "`sessions_spawn` with `agentId` fails here (agentId is not allowed for sessions_spawn). It works without `agentId`.",
        ),
        (
            "exec",
            json!({"command": "ls", "elevated": true}),
            "elevated is not available right now",
            json!({"command": "ls"}),
            "`exec` with `elevated` fails here (elevated is not available). It works without `elevated`.",
        ),
    ];
    assert_rows(rows.map(|(tool, failed, error, worked, line)| {
        let story =
            Story::of(1, |story| story.tool_fails(tool, failed.clone(), error).tool_works(tool, worked.clone()));
        (error.to_owned(), story.briefing(), vec![line.to_owned()])
    }));
}

#[test]
fn another_tool_can_do_the_job() {
    let fetched = Story::of(1, |story| {
        story
            .tool_fails("web_search", json!({"query": "tea"}), NO_KEY)
            .tool_works("web_fetch", json!({"url": "https://example.org"}))
    });
    assert_eq!(fetched.briefing(), ["`web_search` fails here (missing_search_api_key). The `web_fetch` tool works."]);
    let committed = Story::of(1, |story| {
        story
            .tool_fails("Skill", json!({"skill": "commit"}), "Unknown skill: commit")
            .works("git status")
            .works("git add a && git commit -m 'a b'")
    });
    assert_eq!(committed.briefing(), ["`Skill commit` fails here (Unknown skill: commit). `git commit` works."]);
    let unrelated = Story::of(1, |story| {
        story
            .tool_fails("Skill", json!({"skill": "commit"}), "Unknown skill: commit")
            .tool_works("Skill", json!({"skill": "review"}))
    });
    assert_eq!(unrelated.tellable(), [""; 0]);
    let moved_on = Story::of(3, |story| {
        story.tool_fails("web_search", json!({"query": "tea"}), NO_KEY).tool_works("message", json!({"text": "Sorry"}))
    });
    assert_eq!(moved_on.briefing(), ["`web_search` fails here (missing_search_api_key)."]);
}

#[test]
fn a_tool_that_is_off_is_named_within_one_long_chat_and_retires_when_it_is_back() {
    let mut story = Story::default();
    let search = |story: &mut Story| {
        _ = story.tool_fails("memory_search", json!({"query": "tea"}), "No API key found for provider \"openai\".")
    };
    search(story.next_session());
    assert_eq!(story.briefing(), [""; 0]);
    search(story.hours_later(30));
    assert_eq!(story.briefing(), ["`memory_search` fails here (No API key found for provider \"openai\")."]);
    assert_eq!(story.hours_later(30).tool_works("memory_search", json!({"query": "tea"})).briefing(), [""; 0]);
}

#[test]
fn the_hosts_checks_on_editing_and_outages_teach_nothing() {
    for (tool, error) in [
        ("edit", "Could not find the exact text in a.md. The old text must match exactly."),
        ("Edit", "File has not been read yet. Read it first before writing to it."),
        ("web_fetch", "Web fetch failed (503): Service Unavailable"),
    ] {
        let story = Story::of(4, |story| {
            story
                .tool_fails(tool, json!({"path": "a.md"}), error)
                .tool_works(tool, json!({"path": "a.md", "all": true}))
        });
        assert_eq!(story.tellable(), [""; 0], "{error}");
    }
}

#[test]
fn a_loop_is_named_at_the_third_failure_and_rarely_after() {
    let mut story = Story::default();
    let is_warned = |_: &u32| {
        story.tool_works("read", json!({"path": "a.md"})).tool_fails("cron", json!({"action": "add"}), "job required");
        story.said.iter().any(|line| line.contains("times in a row"))
    };
    assert_eq!((1..40).filter(is_warned).collect::<Vec<_>>(), [3, 10, 30]);
    let red = Story::of(1, |story| {
        (0..3).fold(story, |story, _| story.edits().fails("pytest", "AssertionError: the total is wrong\n1 failed"))
    });
    assert_eq!(red.said, [""; 0]);
}
