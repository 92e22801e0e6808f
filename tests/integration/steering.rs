//! The owner sees what an agent is told, and corrects it.

use serde_json::{Value, json};

use crate::support::{Client, HttpServer, Run, Telegram, World, assert_has, assert_lacks, column, items, tea, text};

const LESSON: &str = "`python` fails here (command not found). `python3 PATH` works.";
const RULE: &str = "Never commit the TODO file.";

/// With one learned lesson that has no entry, and its id.
fn with_a_lesson() -> (World, String) {
    let world = World::new();
    world.session("first").learns_python3();
    let id = text(&world.json(&["briefing"])["moments"][0]["lines"][0]["id"]).to_owned();
    (world, id)
}

fn instruct(world: &World) -> String {
    world.session("first").prompt(RULE);
    text(&world.mcp().call("remember", json!({"text": RULE, "quote": RULE}))["id"]).to_owned()
}

fn rows(world: &World) -> Vec<i64> {
    let count =
        |table| world.database().query_row(&format!("SELECT count(*) FROM {table}"), [], |row| row.get(0)).unwrap();
    ["sessions", "showings", "calls", "turns", "sayings", "state", "outbox"].map(count).into()
}

#[test]
fn a_briefing_is_the_hooks_own_text_and_records_nothing() {
    let (world, _) = with_a_lesson();
    world.json(&["log", "--summary", "Warm the pot before the tea", "--priority", "high"]);
    world.json(&["remember", "TODO: descale the kettle"]);
    let (prompt, before) = ("From now on always warm the cups", rows(&world));
    let briefing = world.json(&["briefing", "--prompt", prompt, "--command", "cd web && python x.py"]);
    assert_eq!(rows(&world), before);
    assert_eq!(world.json(&["show", "LRN-20260325-001"])["shown"], 0);

    let [start, asked, .., failure] = items(&briefing["moments"]) else { panic!("{briefing}") };
    let session = world.session("second");
    assert_eq!([text(&start["text"]), text(&asked["text"])], [session.start(), session.prompt(prompt)]);
    assert_eq!(start["chars"], text(&start["text"]).chars().count());
    assert_has(&column(&start["lines"], "why").join(" "), &["left open", "high priority", "made once"]);
    assert_eq!(column(&failure["lines"], "text"), [LESSON]);
}

#[test]
fn a_briefing_says_what_a_rule_does_to_a_command() {
    let world = World::new();
    let rule = json!({"message": "Use trash", "rationale": "Safer", "action": "block", "operator": "contains", "pattern": "rm -r"});
    world.mcp().call("propose_rule", rule);
    world.json(&["approve", "P-1", "--yes"]);
    assert_has(&world.run(&["briefing", "--command", "rm -r build"]).success(), &["Blocked by a rule", "Use trash"]);
}

#[test]
fn a_lesson_opens_to_its_episodes() {
    let (world, id) = with_a_lesson();
    let shown = world.run(&["show", &id]).success();
    assert_has(
        &shown,
        &[LESSON, "Failed: `python report.py`", "python: command not found", "Worked: `python3 report.py`"],
    );
    world.session("second").learns_python3();
    assert_eq!(items(&world.json(&["show", "ERR-20260325-001"])["episodes"]).len(), 2);
    assert_eq!(world.json(&["show", &id])["id"], "ERR-20260325-001");
}

#[test]
fn a_muted_lesson_is_told_at_no_moment_and_gets_no_entry() {
    let (world, id) = with_a_lesson();
    world.json(&["update", &id, "--mute"]);
    let session = world.session("second");
    assert_eq!([session.start(), session.fails("python x.py", "bash: python: command not found")], ["", ""]);
    session.works("python3 x.py");
    world.json(&["relearn"]);
    assert_eq!((world.session("third").start(), &world.json(&["list"])["entries"]), (String::new(), &json!([])));
    assert_has(&world.run(&["briefing"]).success(), &[&id, "muted"]);
    world.json(&["update", &id, "--unmute"]);
    assert_has(&world.session("fourth").start(), &[LESSON]);
}

#[test]
fn a_muted_entry_or_instruction_can_still_be_found() {
    let world = World::new();
    let (entry, instruction) =
        (world.log_error("The kettle ran dry", "Error: the kettle has no water", "Fill it first"), instruct(&world));
    let told = |session| {
        world.session(session).start() + &world.session(session).fails("boil", "Error: the kettle has no water")
    };
    assert_has(&told("second"), &["TODO file", "Fill it first"]);
    for id in [&entry, &instruction] {
        world.json(&["update", id, "--mute"]);
    }
    assert_lacks(
        &(told("third") + text(&world.mcp().call("session_context", json!({}))["text"])),
        &["TODO file", "Fill it"],
    );
    assert_eq!(column(&world.json(&["search", "kettle"])["results"], "id"), [entry]);
    assert_eq!(world.session("third").tries("evolve update MEM-1 --unmute")["permissionDecision"], "ask");
}

#[test]
fn the_owners_words_replace_a_lessons_for_good() {
    let (world, id) = with_a_lesson();
    let edited = world.json(&["update", &id, "--suggested-action", "Use `uv run python`."]);
    assert_eq!(edited["id"], "ERR-20260325-001");
    world.session("second").learns_python3();
    world.json(&["relearn"]);
    let told = world.session("third").start();
    assert_has(&told, &["`python` fails here", "Use `uv run python`."]);
    assert_lacks(&told, &["python3"]);
}

#[test]
fn an_entry_without_an_id_keeps_its_ref_when_it_is_reworded() {
    let world = World::new();
    world.write(".learnings/LEARNINGS.md", "# Notes\n\n- 2026-03-01: Tea wants hot water\n- 2026-03-02: Cups break\n");
    let name = world.json(&["list"])["entries"][0]["ref"].take();
    let edited = world
        .mcp()
        .call("update_learning", json!({"id": name, "summary": "Green is better at 80", "suggested_action": "Wait"}));
    assert_eq!([&edited["ref"], &edited["suggested_action"]], [&name, &json!("Wait")]);
    assert_eq!(column(&world.json(&["list"])["entries"], "summary"), ["Green is better at 80", "Cups break"]);
}

#[test]
fn only_the_owner_rewords_an_instruction() {
    let world = World::new();
    let id = instruct(&world);
    assert_has(
        &world.mcp().refusal("update_learning", json!({"id": id, "summary": "Commit everything."})),
        &["owner's instruction"],
    );
    world.json(&["update", &id, "--summary", "Never commit TODO.md or NOTES.md."]);
    let told = world.session("second").start();
    assert_has(&told, &["NOTES.md"]);
    assert_lacks(&told, &["TODO file"]);
}

#[test]
fn a_forgotten_lesson_does_not_come_back() {
    let (world, id) = with_a_lesson();
    world.json(&["update", &id, "--forget"]);
    assert_has(&world.run(&["show", &id]).failure(), &["no lesson has the id"]);
    world.session("second").learns_python3();
    world.json(&["relearn"]);
    assert_eq!(world.session("third").start(), "");
}

#[test]
fn an_id_can_name_its_workspace() {
    let world = World::new();
    for (folder, summary) in [("a/shop", "Warm the pot"), ("b/shop", "Rinse the cup")] {
        world.json(&["log", "--summary", summary, "--workspace", &world.folder(folder)]);
    }
    let review = world.json(&["review", "--workspace", "@shop.2"]);
    assert_has(text(&review["text"]), &["· shop.2 ·", "Rinse the cup (shop.2/LRN-20260325-001)"]);
    let summary = |id| world.json(&["show", id])["summary"].take();
    assert_eq!(["shop/LRN-20260325-001", "shop.2/LRN-20260325-001"].map(summary), ["Warm the pot", "Rinse the cup"]);
    let outside = world.with_variable("EVOLVE_WORKSPACE", "");
    let refused = Run::of(outside.command(&["update", "LRN-20260325-001", "--mute"]).current_dir("/"), "").failure();
    assert_has(&refused, &["shop/LRN-20260325-001, shop.2/LRN-20260325-001"]);
}

#[test]
fn the_chat_shows_edits_mutes_and_forgets() {
    let (world, id) = with_a_lesson();
    let telegram = Telegram::start();
    world.configure(&format!("{}approvals = true\nallowed_users = [1001]\n", telegram.config()));
    let _server = HttpServer::start(&world, &[]);
    let answer = |command: String, holds: &str| {
        telegram.write(1001, json!({"text": command, "is_topic_message": true, "message_thread_id": 7}));
        assert_eq!(telegram.wait_for(holds).topic, Some(7));
    };
    answer("/briefing".into(), &id);
    answer(format!("/show {id}"), "Worked: `python3 report.py`");
    answer(format!("/fix {id} Use uv"), "has your words");
    assert_has(&world.session("second").start(), &["Use uv"]);
    answer("/mute ERR-20260325-001".into(), "is muted");
    assert_eq!(world.session("third").start(), "");
    answer("/forget ERR-20260325-001".into(), "is forgotten");
    assert_lacks(&world.read(".learnings/ERRORS.md"), &["Use uv"]);
}

#[test]
fn a_card_shows_its_evidence_and_no_ids_of_calls() {
    let (world, telegram) = (World::new(), Telegram::start());
    world.configure(&telegram.config());
    ["a", "b", "c"].iter().for_each(|session| world.session(session).learns_python3());
    tea::evening(&world, 25);
    let card = telegram.wait_for("P-1").text;
    assert_has(&card, &["`python report.py` → bash: python: command not found → Worked: `python3 report.py`"]);
    assert_lacks(&card, &["call-"]);
}

#[test]
fn evolve_alone_says_the_next_step_and_makes_no_home() {
    let world = World::new();
    let next = || -> Value { world.json(&[])["next"].take() };
    assert_has(text(&next()), &["evolve init"]);
    assert!(!world.evolve_home.join("evolve.db").exists());
    world.session("first").learns_python3();
    assert_has(text(&next()), &["evolve briefing"]);
    world.json(&["pause"]);
    assert_has(text(&next()), &["evolve resume"]);
}

#[test]
fn a_briefing_dates_an_entry_by_its_id_if_nothing_else_does() {
    let world = World::new();
    let entry = "## [LRN-20260324-001] best_practice\n**Priority**: high\n### Summary\nWarm the pot first\n";
    world.write(".learnings/LEARNINGS.md", entry);
    assert_has(&world.run(&["briefing"]).success(), &["Warm the pot first", "Logged on 2026-03-24"]);
}
