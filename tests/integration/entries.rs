//! Logging and updating entries: their format, ids, refs and recurrence.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::{Client, World, assert_has, assert_lacks, column, items, text};

const LOG: &str = "self_improvement_log";
const LEARNINGS: &str = ".learnings/LEARNINGS.md";
const ERRORS: &str = ".learnings/ERRORS.md";

fn entry(id: &str, summary: &str) -> String {
    format!("## [{id}] insight\n\n**Logged**: 2026-01-01\n**Status**: pending\n\n### Summary\n{summary}\n\n---\n\n")
}

fn entries(world: &World) -> Value {
    world.json(&["list"])["entries"].take()
}

fn headings(markdown: &str) -> Vec<&str> {
    markdown.lines().filter_map(|line| line.strip_prefix("### ")).collect()
}

#[test]
fn an_entry_is_written_in_the_usual_format_on_the_local_day() {
    let world = World::new();
    world.configure("timezone = 'Asia/Shanghai'");
    world.set_time("2026-03-24T17:00:00Z");
    let arguments =
        json!({"type": "learning", "summary": "One line.", "details": "What happened.", "suggested_action": "Do so."});
    assert_eq!(world.mcp().call(LOG, arguments)["id"], "LRN-20260325-001");
    let written =
        regex::Regex::new(r"T01:\d\d:\d\d").unwrap().replace(&world.read(LEARNINGS), "T01:00:00").into_owned();
    assert_eq!(
        written,
        "# Learnings\n\n## [LRN-20260325-001] best_practice\n\n**Logged**: 2026-03-25T01:00:00+08:00\n\
         **Priority**: medium\n**Status**: pending\n**Area**: config\n\n### Summary\nOne line.\n\n\
         ### Details\nWhat happened.\n\n### Suggested Action\nDo so.\n\n### Metadata\n- Recurrence-Count: 1\n\n---\n"
    );
}

#[test]
fn errors_and_features_have_their_own_files_and_sections() {
    let world = World::new();
    let mut mcp = world.mcp();
    let error = json!({"type": "error", "summary": "s", "error": "e", "command": "c", "suggested_action": "a"});
    assert_eq!(mcp.call(LOG, error)["id"], "ERR-20260325-001");
    let feature = json!({"type": "feature", "summary": "s", "details": "d", "suggested_action": "a"});
    assert_eq!(mcp.call(LOG, feature)["id"], "FEAT-20260325-001");
    mcp.call("update_learning", json!({"id": "ERR-20260325-001", "status": "resolved", "note": "Pinned it."}));
    assert_eq!(
        headings(&world.read(ERRORS)),
        ["Summary", "Error", "Context", "Suggested Fix", "Metadata", "Resolution"]
    );
    assert_eq!(
        headings(&world.read(".learnings/FEATURE_REQUESTS.md")),
        ["Requested Capability", "User Context", "Suggested Implementation", "Metadata"]
    );
    assert_eq!(world.json(&["show", "ERR-20260325-001"])["resolution"], "Pinned it.");
}

#[test]
fn text_that_looks_like_structure_reads_back_as_given() {
    let world = World::new();
    let mut mcp = world.mcp();
    let awkward = "## [LRN-20260101-009] fake\n**Status**: resolved\n### Metadata\n- Pattern-Key: fake\n---\n<!--\n```sh\nC:\\new";
    let given = json!({
        "summary": "## [ERR-20260101-009] heading", "details": awkward, "error": awkward, "command": awkward,
        "suggested_action": awkward, "area": "a | **Status**: resolved", "pattern_key": "glob.**/*",
        "category": "**bold** `code`", "tags": ["**/*.rs", "c++"],
    });
    for kind in ["learning", "error", "feature"] {
        let mut arguments = given.clone();
        arguments["type"] = kind.into();
        let id = mcp.call(LOG, arguments)["id"].take();
        let whole = &mcp.call("search_learnings", json!({"query": id}))["results"][0];
        for (field, value) in given.as_object().unwrap() {
            assert_eq!(whole[field], *value, "{field} of {id}");
        }
    }
    assert_eq!(column(&entries(&world), "status"), ["pending"; 3]);
}

#[test]
fn a_note_cannot_pass_for_a_field() {
    let world = World::new();
    world.write(LEARNINGS, format!("- 2026-01-01 Sand the sill\n\n{}", entry("LRN-20260101-001", "Oil the hinge")));
    for reference in column(&entries(&world), "ref") {
        let note = "Priority: low | **Area**: fake";
        world.json(&["update", reference, "--note", note]);
        let closed = world.json(&["update", reference, "--note", note, "--status", "resolved"]);
        assert_eq!(json!([closed["status"], closed["priority"], closed["area"]]), json!(["resolved", null, null]));
    }
}

#[test]
fn a_see_also_that_is_no_id_is_kept_and_named() {
    let world = World::new();
    let logged = world.json(&["log", "--summary", "New", "--see-also", "lrn-20260101-001,README.md"]);
    assert_eq!((&logged["see_also"], items(&logged["warnings"]).len()), (&json!(["LRN-20260101-001"]), 1));
    assert_has(text(&logged["warnings"][0]), &["README.md"]);
    assert_has(&world.read(LEARNINGS), &["README.md"]);
}

#[test]
fn a_flag_takes_text_that_starts_with_a_hyphen() {
    let world = World::new();
    let id = world.json(&["log", "--summary", "--force is needed", "--suggested-action", "- add it"])["id"].take();
    let updated = world.json(&["update", text(&id), "--note", "-f works too"]);
    assert_eq!([&updated["summary"], &updated["suggested_action"]], ["--force is needed", "- add it"]);
}

#[test]
fn a_new_id_is_above_the_files_and_above_every_id_given_out() {
    let world = World::new();
    world.write(LEARNINGS, entry("LRN-20260325-999", "By hand"));
    assert_eq!(world.json(&["log", "--summary", "First"])["id"], "LRN-20260325-1000");
    world.write(LEARNINGS, "");
    assert_eq!(world.json(&["log", "--summary", "Second"])["id"], "LRN-20260325-1001");
}

#[test]
fn four_servers_that_log_fifty_each_leave_two_hundred_ids() {
    let world = World::new();
    let log_fifty = |server: u32| {
        let mut mcp = world.mcp();
        let log =
            |n| mcp.call(LOG, json!({"type": "learning", "summary": format!("Lesson {server}-{n}")}))["id"].take();
        (0..50).map(log).collect::<Vec<Value>>()
    };
    let answered: Vec<Value> = std::thread::scope(|scope| {
        [0, 1, 2, 3].map(|server| scope.spawn(move || log_fifty(server))).map(|ids| ids.join().unwrap()).concat()
    });
    let (answered, listed) = (answered.iter().map(text).collect::<BTreeSet<_>>(), entries(&world));
    assert_eq!((answered.len(), items(&listed).len()), (200, 200));
    assert_eq!(BTreeSet::from_iter(column(&listed, "id")), answered);
    assert_eq!(BTreeSet::from_iter(column(&listed, "summary")).len(), 200);
}

#[test]
fn writing_to_an_ambiguous_id_fails_and_lists_the_refs() {
    let world = World::new();
    let file = entry("LRN-20260101-001", "Oil the hinge") + &entry("LRN-20260101-001", "Sand the sill");
    world.write(LEARNINGS, &file);
    let listed = entries(&world);
    let refs = column(&listed, "ref");
    assert_has(&world.run(&["update", "LRN-20260101-001", "--status", "resolved"]).failure(), &refs);
    assert_has(&world.run(&["log", "--summary", "Again", "--repeat-of", "LRN-20260101-001"]).failure(), &refs);
    assert_eq!(world.read(LEARNINGS), file);
    assert_eq!(column(&world.json(&["search", "LRN-20260101-001"])["results"], "ref"), refs);
    world.json(&["update", refs[1], "--status", "resolved"]);
    assert_eq!(column(&entries(&world), "status"), ["pending", "resolved"]);
}

#[test]
fn a_ref_follows_its_entry_through_outside_edits() {
    let world = World::new();
    let [hinge, sill] = ["Oil the hinge", "Sand the sill"].map(|summary| entry("LRN-20260101-001", summary));
    world.write(LEARNINGS, &hinge);
    assert_eq!(column(&entries(&world), "ref"), ["LRN-20260101-001"]);
    world.json(&["update", "LRN-20260101-001", "--verdict", "helped"]);

    world.write(LEARNINGS, format!("{sill}{}", hinge.replace("the hinge", "the hinge twice")));
    let listed = entries(&world);
    assert_eq!((text(&listed[1]["ref"]), &listed[1]["line"]), ("LRN-20260101-001", &json!(11)));
    assert_ne!(listed[0]["ref"], listed[1]["ref"]);

    world.write(LEARNINGS, &sill);
    assert_eq!(column(&entries(&world), "ref"), [&listed[0]["ref"]]);
    world.write(".learnings/archive.md", &hinge);
    let returned = &entries(&world)[1];
    assert_eq!((text(&returned["ref"]), &returned["helped"]), ("LRN-20260101-001", &json!(1)));
}

#[test]
fn a_pattern_key_or_repeat_of_continues_the_count_and_returns_the_earlier_fix() {
    let world = World::new();
    let mut mcp = world.mcp();
    let mut log = |summary: &str, link: &str, to: &str| {
        let fix = format!("Fix for {summary}");
        let logged = mcp.call(LOG, json!({"type": "error", "summary": summary, "suggested_action": fix, link: to}));
        json!([logged["recurrence_count"], logged["see_also"], logged["earlier_action"]])
    };
    assert_eq!(log("alpha", "pattern_key", "cron.*"), json!([1, [], null]));
    assert_eq!(log("beta", "pattern_key", "`Cron.*`"), json!([2, ["ERR-20260325-001"], "Fix for alpha"]));
    assert_eq!(log("gamma", "repeat_of", "ERR-20260325-001"), json!([3, ["ERR-20260325-001"], "Fix for beta"]));
    assert_has(&world.read(ERRORS), &["- Recurrence-Count: 3\n- See Also: ERR-20260325-001\n"]);
}

#[test]
fn a_fix_that_was_marked_wrong_is_not_offered_again() {
    let world = World::new();
    world.json(&["log", "--summary", "alpha", "--pattern-key", "k", "--suggested-action", "Reboot"]);
    world.json(&["update", "LRN-20260325-001", "--verdict", "wrong"]);
    assert_eq!(world.json(&["log", "--summary", "beta", "--pattern-key", "k"])["earlier_action"], Value::Null);
}

#[test]
fn an_exact_repeat_counts_once_a_session_and_reopens_the_entry() {
    let world = World::new();
    let mut mcp = world.mcp();
    let mut log = |session: &str| {
        let arguments =
            json!({"type": "error", "summary": "Disk full", "suggested_action": "Prune", "session_id": session});
        let logged = mcp.call(LOG, arguments);
        json!([logged["id"], logged["recurrence_count"], logged["earlier_action"]])
    };
    assert_eq!(log("one"), json!(["ERR-20260325-001", 1, null]));
    assert_eq!(log("one"), json!(["ERR-20260325-001", 1, "Prune"]));
    world.json(&["update", "ERR-20260325-001", "--status", "fixed"]);
    assert_eq!(log("two"), json!(["ERR-20260325-001", 2, "Prune"]));
    assert_eq!(column(&entries(&world), "status"), ["pending"]);
}

#[test]
fn a_similar_entry_is_offered_and_never_merged() {
    let world = World::new();
    world.json(&["log", "--summary", "The deploy script needs the staging flag"]);
    world.json(&["log", "--summary", "Water the ferns on Friday"]);
    let logged = world.json(&["log", "--summary", "The deploy script needs the production flag"]);
    assert_eq!((column(&logged["similar"], "id"), &logged["recurrence_count"]), (vec!["LRN-20260325-001"], &json!(1)));
    assert_eq!(items(&entries(&world)).len(), 3);
    assert_lacks(&world.read(LEARNINGS), &["See Also"]);

    for _ in 0..2 {
        let linked = world.json(&["update", "LRN-20260325-003", "--repeat-of", "LRN-20260325-001"]);
        assert_eq!(json!([linked["recurrence_count"], linked["see_also"]]), json!([2, ["LRN-20260325-001"]]));
    }
}

#[test]
fn entries_logged_in_a_row_read_as_a_fresh_reading_does_whatever_is_edited_between() {
    let world = World::new();
    let mut mcp = world.mcp();
    let file = ".learnings/LEARNINGS.md";
    let edits: [fn(String) -> String; 6] = [
        |text| text,
        |text| text.replacen("Lesson", "Nessol", 1),
        |text| text + "\n## [LRN-20260325-040] By hand",
        |text| text.replace('\n', "\r\n"),
        |text| text + "```\r\n",
        |text| text,
    ];
    for (round, edit) in edits.into_iter().enumerate() {
        for step in 0..2 {
            let summary = format!("Lesson {round}.{step}");
            let logged =
                mcp.call("self_improvement_log", json!({"type": "learning", "summary": summary, "error": "boom"}));
            let line = world.read(file).lines().nth(logged["line"].as_u64().unwrap() as usize - 1).unwrap().to_owned();
            assert!(line.contains(text(&logged["id"])), "{line}");
        }
        world.write(file, edit(world.read(file)));
    }
    let last = mcp.call("self_improvement_log", json!({"type": "learning", "summary": "The last"}));
    assert_eq!(last["id"], "LRN-20260325-047");

    let fresh = World::new();
    fresh.write(file, world.read(file));
    let read = |world: &World| {
        let entries = world.json(&["list"])["entries"].take();
        items(&entries).iter().map(|entry| json!([entry["id"], entry["summary"], entry["line"]])).collect::<Vec<_>>()
    };
    assert_eq!((read(&world).len(), read(&world)), (14, read(&fresh)));
}

#[test]
fn a_fence_behind_a_byte_order_mark_hides_no_later_entry() {
    let world = World::new();
    let details = ["Plain", "```\n\u{feff}```\n```", "```\ncode\n```", "Plain"];
    for (number, details) in details.into_iter().enumerate() {
        world.json(&["log", "--summary", &format!("Lesson number{number}"), "--details", details]);
    }
    world.write(".learnings/LEARNINGS.md", world.read(".learnings/LEARNINGS.md") + "\n");
    assert_eq!(world.json(&["list"])["entries"].as_array().map(Vec::len), Some(4));
}
