//! Deciding on proposals in Telegram: cards, presses, replies and typed commands, also on OpenClaw's bot.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::tea::{self, PATH, RATIONALE, SKILL, doors, evening, propose, statuses};
use crate::support::{Client, HttpServer, Message, Telegram, World, assert_has, assert_lacks, eventually, items, text};

const OWNER: i64 = 1001;
const STRANGER: i64 = 666;

fn polling(telegram: &Telegram) -> String {
    format!("{}approvals = true\nallowed_users = [{OWNER}]\n", telegram.config())
}

/// The card of P-1, sent by a process that has ended since.
fn with_card() -> (World, Telegram, Message) {
    let telegram = Telegram::start();
    let world = tea::world(&polling(&telegram));
    evening(&world, 25);
    let card = telegram.wait_for("P-1");
    (world, telegram, card)
}

fn serve(world: &World) -> HttpServer {
    HttpServer::start(world, &[])
}

#[track_caller]
fn press(telegram: &Telegram, card: &Message, label: &str) -> String {
    telegram.answer_to(&telegram.press(OWNER, card, card.data(label)))
}

fn reply(telegram: &Telegram, user: i64, to: &Message, words: &str) {
    telegram.write(user, json!({"text": words, "reply_to_message": {"message_id": to.id}}));
}

fn approvals_check(world: &World) -> Value {
    let report: Value = serde_json::from_str(&world.run(&["doctor", "--json"]).stdout).unwrap();
    items(&report["checks"]).iter().find(|check| check["name"] == "approvals").unwrap().clone()
}

#[test]
fn a_card_comes_once_at_the_proposals_time_with_the_whole_case() {
    let telegram = Telegram::start();
    let world = tea::world(&polling(&telegram));
    world.json(&["tick", "--now", "2026-03-25T18:59:00Z"]);
    assert!(telegram.messages().is_empty());
    evening(&world, 25);
    evening(&world, 26);
    let cards: Vec<Message> = telegram.messages().into_iter().filter(|message| !message.buttons.is_empty()).collect();
    assert_eq!(cards.iter().map(Message::labels).collect::<Vec<_>>(), [["Approve", "Modify", "Reject"]]);
    assert_has(
        &cards[0].text,
        &["Stronger tea", RATIONALE, "Fewer complaints", "It may be bitter", "+2. Steep for four minutes."],
    );
    assert!(telegram.offsets().is_empty(), "only a server polls");
}

#[test]
fn a_double_press_approves_once_and_the_card_shows_it() {
    let (world, telegram, card) = with_card();
    let presses = [(); 2].map(|()| telegram.press(OWNER, &card, card.data("Approve")));
    let _servers = [serve(&world), serve(&world)];
    let answers = presses.map(|press| telegram.answer_to(&press));
    assert_eq!(answers.map(|answer| answer.starts_with("Approve P-1")), [true, false]);
    let edited = telegram.wait_for("on trial");
    assert_eq!((edited.id, edited.buttons.len()), (card.id, 0));
    assert_has(&press(&telegram, &card, "Reject"), &["out of date"]);
    assert_eq!(world.read(PATH), SKILL.replace("two", "four"));
    assert_eq!((statuses(&world), doors(&world, "approved")), ("trial".into(), vec!["telegram".into()]));
    assert_has(&world.run(&["events", "--json"]).success(), &["telegram:1001"]);
    assert_eq!(approvals_check(&world)["status"], "ok", "a second poller would have caused a 409");
}

#[test]
fn a_stranger_and_made_up_data_change_nothing() {
    let (world, telegram, card) = with_card();
    let _server = serve(&world);
    let (approve, elsewhere) = (card.data("Approve"), Message { id: 99, ..card.clone() });
    telegram.write(STRANGER, json!({"text": "/approve P-1"}));
    telegram.write(OWNER, json!({"text": "/approve P-1", "forward_origin": {"type": "hidden_user"}}));
    telegram.write(OWNER, json!({"text": "/approve@other_bot P-1"}));
    reply(&telegram, OWNER, &card, "looks fine");
    assert_has(&telegram.answer_to(&telegram.press(STRANGER, &card, approve)), &["666", "allowed_users"]);
    for (on, data) in [(&card, "evolve:approve:P-1"), (&card, "evolve:approve:"), (&card, "🙂"), (&elsewhere, approve)]
    {
        assert_has(&telegram.answer_to(&telegram.press(OWNER, on, data)), &["not known"]);
    }
    assert_has(
        &telegram.answer_to(&telegram.press(OWNER, &card, &approve.replace("approve", "keep"))),
        &["out of date"],
    );
    // Orders are carried out in turn, so any of the above would show by the time that this one has.
    press(&telegram, &card, "Reject");
    telegram.wait_for("Rejected");
    assert_eq!((statuses(&world), world.read(PATH), telegram.messages().len()), ("rejected".into(), SKILL.into(), 1));
}

#[test]
fn a_card_is_stale_after_a_decision_elsewhere_or_an_edit_of_the_file() {
    let telegram = Telegram::start();
    let world = tea::world(&polling(&telegram));
    propose(&world, "a warm cup", "a hot cup");
    evening(&world, 25);
    let [first, second] = ["P-1", "P-2"].map(|id| telegram.wait_for(id));
    world.json(&["reject", "P-1", "--reason", "Too strong"]);
    let by_hand = SKILL.replace("a warm cup", "a glass");
    world.write(PATH, &by_hand);
    let _server = serve(&world);
    assert_has(&press(&telegram, &first, "Approve"), &["out of date", "Too strong"]);
    press(&telegram, &second, "Approve");
    assert_eq!(
        [telegram.wait_for("Rejected: Too strong").id, telegram.wait_for("Closed: the text").id],
        [first.id, second.id]
    );
    assert_eq!((statuses(&world), world.read(PATH)), ("rejected stale".into(), by_hand));
}

#[test]
fn new_text_makes_a_new_card_and_passes_the_same_checks() {
    let (world, telegram, card) = with_card();
    let _server = serve(&world);
    press(&telegram, &card, "Modify");
    let question = telegram.wait_for("Reply with text");
    assert!(question.text.ends_with("\nfour minutes"));
    reply(&telegram, STRANGER, &question, "an hour");
    reply(&telegram, OWNER, &question, "two minutes");
    telegram.wait_for("changes nothing");
    let code = json!([{"type": "code", "offset": 3, "length": 5}]);
    telegram.write(
        OWNER,
        json!({"text": "🍵 three minutes", "entities": code, "reply_to_message": {"message_id": question.id}}),
    );
    let new_card = telegram.wait_for("+2. Steep for 🍵 `three` minutes.");
    assert_eq!(telegram.wait_for("replaced by P-2").id, card.id);
    assert_has(&press(&telegram, &card, "Approve"), &["out of date"]);
    assert_eq!((statuses(&world), world.read(PATH)), ("stale pending".into(), SKILL.into()));
    press(&telegram, &new_card, "Approve");
    telegram.wait_for("on trial");
    assert_eq!(world.read(PATH), SKILL.replace("two", "🍵 `three`"));
}

#[test]
fn a_note_reaches_the_agent_and_its_redraft_comes_as_a_card() {
    let (world, telegram, card) = with_card();
    let _server = serve(&world);
    press(&telegram, &card, "Modify");
    reply(&telegram, OWNER, &telegram.wait_for("Reply with text"), "Note: only for black tea");
    telegram.wait_for("sent back to the agent");
    let mut agent = world.mcp();
    assert_has(
        text(&agent.call("session_context", json!({}))["text"]),
        &["P-1", "only for black tea", "propose_patch"],
    );
    assert_eq!(agent.call("evolution_status", json!({}))["sent_back"][0]["old_string"], "two minutes");
    propose(&world, "two minutes", "two minutes, or four for black tea");
    assert_eq!(telegram.wait_for("or four for black tea").labels(), ["Approve", "Modify", "Reject"]);
    assert_eq!(agent.call("evolution_status", json!({}))["sent_back"], json!([]));
}

#[test]
fn a_rejection_can_be_given_a_reason() {
    let (world, telegram, card) = with_card();
    let _server = serve(&world);
    press(&telegram, &card, "Reject");
    reply(&telegram, OWNER, &telegram.wait_for("to give a reason"), "Guests like it weak");
    assert_eq!(telegram.wait_for("Rejected: Guests like it weak").id, card.id);
    assert_eq!(world.json(&["show", "P-1"])["reason"], "Guests like it weak");
}

#[test]
fn a_restart_keeps_the_offset_and_the_card() {
    let (world, telegram, card) = with_card();
    let server = serve(&world);
    telegram.write(OWNER, json!({"text": "/status"}));
    telegram.wait_for("Waiting for you");
    eventually("the update is confirmed", || telegram.is_read());
    drop(server);
    let (polls, pressed) = (telegram.offsets().len(), telegram.press(OWNER, &card, card.data("Approve")));
    let _server = serve(&world);
    assert_has(&telegram.answer_to(&pressed), &["Approve P-1"]);
    assert_eq!(telegram.wait_for("on trial").id, card.id);
    assert_eq!(telegram.offsets()[polls], 2);
}

#[test]
fn a_press_is_answered_before_a_slow_approval_which_survives_a_crash() {
    let (world, telegram, card) = with_card();
    world.write("judge.sh", "touch \"$HOME/began\"\nwhile [ -d \"$HOME\" ] && [ ! -e \"$HOME/go\" ]; do sleep 0.1; done\necho '{\"precision\": 1}'\n");
    world.configure(&format!(
        "{}[evolution]\nevaluator = \"sh {}\"\n",
        polling(&telegram),
        world.path("judge.sh").display()
    ));
    let server = serve(&world);
    assert_has(&press(&telegram, &card, "Approve"), &["Approve P-1"]);
    eventually("the evaluator runs", || world.home.join("began").exists());
    assert_has(&press(&telegram, &card, "Reject"), &["still being carried out"]);
    drop(server);
    assert_eq!(statuses(&world), "pending");
    world.write(world.home.join("go"), "");
    let _server = serve(&world);
    assert_eq!(telegram.wait_for("on trial").id, card.id);
}

#[test]
fn a_shared_bot_is_explained_and_polled_again_later() {
    let (world, telegram, card) = with_card();
    telegram.share(true);
    let _server = serve(&world);
    eventually("it has tried twice", || telegram.offsets().len() >= 2);
    let check = approvals_check(&world);
    assert_eq!(check["status"], "failed");
    assert_has(&check.to_string(), &["shared", "409", "a bot of its own", "OpenClaw"]);
    assert!(telegram.offsets().len() < 10, "it backs off");
    telegram.share(false);
    press(&telegram, &card, "Approve");
    telegram.wait_for("on trial");
}

#[test]
fn nothing_polls_without_allowed_users_and_cards_then_have_no_buttons() {
    let telegram = Telegram::start();
    let world = tea::world(&format!("{}approvals = true\n", telegram.config()));
    evening(&world, 25);
    assert!(telegram.wait_for("evolve approve P-1").buttons.is_empty());
    let mut server = world.command(&["serve"]).stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let said = BufReader::new(server.stderr.take().unwrap())
        .lines()
        .map_while(Result::ok)
        .find(|line| line.contains("not polling"));
    server.kill().and_then(|()| server.wait()).unwrap();
    assert_has(&said.unwrap(), &["allowed_users"]);
    assert_has(text(&approvals_check(&world)["detail"]), &["allowed_users"]);
    assert!(telegram.offsets().is_empty());
}

#[test]
fn typed_commands_work_without_a_card() {
    let telegram = Telegram::start();
    let world = tea::world(&polling(&telegram));
    propose(&world, "a warm cup", "a hot cup");
    world.json(&["log", "--summary", "Descale the kettle monthly"]);
    let _server = serve(&world);
    for (command, answer) in [
        ("/status", "P-2 Stronger tea"),
        ("/search kettle", "Descale the kettle monthly"),
        ("/review", "2026-03-25"),
        ("/approve", "give a proposal's id"),
        ("/approve P-9", "there is no proposal P-9"),
        ("/pause", "paused by the owner"),
        ("/approve P-1", "evolve resume"),
        ("/resume", "running normally"),
        ("/reject P-2 It scalds", "P-2 Rejected: It scalds"),
        ("/Approve@test_bot p-1", "P-1 Approved, and on trial"),
        ("/rollback P-1", "P-1 Rolled back"),
    ] {
        let before = telegram.messages().len();
        telegram.write(OWNER, json!({"text": command}));
        eventually(&format!("{command} is answered"), || {
            telegram.messages()[before..].iter().any(|message| message.text.contains(answer))
        });
    }
    assert_eq!((statuses(&world), world.read(PATH)), ("reverted rejected".into(), SKILL.into()));
}

#[test]
fn a_trial_asks_for_a_vote_and_its_verdict_offers_rollback() {
    let telegram = Telegram::start();
    let world = tea::world(&polling(&telegram));
    world.json(&["approve", "P-1", "--yes"]);
    evening(&world, 25);
    let question = telegram.wait_for("How has it been?");
    assert_eq!(question.labels(), ["Good", "Neutral", "Bad"]);
    let _server = serve(&world);
    press(&telegram, &question, "Good");
    press(&telegram, &question, "Good");
    telegram.wait_for("Your vote: Good");
    assert_eq!(doors(&world, "voted_good"), ["telegram"]);
    for _ in 0..2 {
        world.json(&["feedback", "P-1", "good"]);
    }
    world.json(&["solidify"]);
    press(&telegram, &telegram.wait_for("Change kept"), "Roll back");
    telegram.wait_for("Rolled back");
    assert_eq!((statuses(&world), world.read(PATH)), ("reverted".into(), SKILL.into()));
}

#[test]
fn the_cap_takes_the_best_first_and_leaves_the_rest_for_tomorrow() {
    let telegram = Telegram::start();
    let world = tea::world(&format!(
        "{}[evolution]\ncards_per_day = 1\n[schedule]\nproposals = \"0 19,20 * * *\"\n",
        polling(&telegram)
    ));
    let lesson = world.json(&["log", "--summary", "The cup was cold"])["id"].take();
    let patch = json!({"skill": "brew", "old_string": "warm cup", "new_string": "hot cup", "rationale": "Cold.", "evidence": [lesson]});
    world.mcp().call("propose_patch", patch);
    let sent = || {
        let cards = telegram.messages().into_iter().filter(|message| !message.buttons.is_empty());
        cards.map(|card| card.text[..3].to_owned()).collect::<Vec<_>>()
    };
    evening(&world, 25);
    world.json(&["tick", "--now", "2026-03-25T20:00:05Z"]);
    assert_eq!(sent(), ["P-2"]);
    evening(&world, 26);
    assert_eq!(sent(), ["P-2", "P-1"]);
}

#[test]
fn a_long_diff_goes_ahead_of_its_card_as_a_file() {
    let telegram = Telegram::start();
    let world = tea::world(&polling(&telegram));
    let steps: String = (0..200).map(|n| format!("\n   - Check <cup {n}> & wipe it 🙂")).collect();
    propose(&world, "a warm cup.", &format!("a warm cup.{steps}"));
    evening(&world, 25);
    let (file, card) = (telegram.wait_for("P-2.diff"), telegram.wait_for("P-2 · "));
    assert_has(&file.text, &["+   - Check <cup 0> &", "+   - Check <cup 199> &"]);
    assert_eq!((card.id, card.buttons.len()), (file.id + 1, 3));
    assert_lacks(&card.text, &["Check <cup"]);
}

#[test]
fn what_openclaw_passes_on_is_checked_like_any_other_press() {
    let telegram = Telegram::start();
    let world = tea::world(&format!("{}allowed_users = [{OWNER}]\n", telegram.config()));
    evening(&world, 25);
    let card = telegram.wait_for("P-1");
    let pass_on = |user: i64, message: usize, kind: &str, content: &str| {
        let event =
            json!({"senderId": user.to_string(), "chatId": "1001", "messageId": message.to_string(), kind: content});
        world.run_with_stdin(&["press"], event.to_string()).json()["taken"] == true
    };
    assert!(!pass_on(STRANGER, card.id, "data", card.data("Approve")));
    assert!(!pass_on(OWNER, 99, "data", card.data("Approve")));
    assert!(!pass_on(OWNER, card.id, "data", "evolve:approve:1"));
    assert!(!pass_on(OWNER, card.id, "reply", "what does this do?"), "that is for the agent");
    assert!(pass_on(OWNER, card.id, "data", card.data("Modify")));
    assert!(pass_on(OWNER, telegram.wait_for("Reply with text").id, "reply", "three minutes"));
    let new_card = telegram.wait_for("P-2 · ");
    assert_eq!([(); 2].map(|()| pass_on(OWNER, new_card.id, "data", new_card.data("Approve"))), [true, false]);
    assert_eq!((world.read(PATH), doors(&world, "approved")), (SKILL.replace("two", "three"), vec!["openclaw".into()]));
    assert_eq!(telegram.wait_for("on trial").id, new_card.id);
    assert!(telegram.offsets().is_empty(), "OpenClaw stays the bot's only reader");
}

#[test]
fn a_promotion_and_a_rule_can_be_reworded_and_a_forgotten_memory_leaves_its_card() {
    let (world, telegram) = (World::new(), Telegram::start());
    world.configure(&polling(&telegram));
    let mut agent = world.mcp();
    let memory = agent.call("remember", json!({"text": "The guest likes lapsang", "kind": "preference"}))["id"].take();
    world.json(&["promote", text(&memory)]);
    agent.call("propose_rule", json!({"message": "Boil first", "rationale": "Cold tea.", "action": "hint"}));
    drop(agent);
    evening(&world, 25);
    let _server = serve(&world);
    for (id, words) in [("P-1", "Offer lapsang first"), ("P-2", "Always boil the water first")] {
        press(&telegram, &telegram.wait_for(&format!("{id} · ")), "Modify");
        reply(&telegram, OWNER, &telegram.wait_for(&format!("{id}: Reply")), words);
        assert_eq!(telegram.wait_for(&format!("{words}\n")).buttons.len(), 3);
    }
    assert_eq!(statuses(&world), "stale stale pending pending");
    world.mcp().call("update_learning", json!({"id": memory, "forget": true}));
    let faces: String =
        world.database().query_row("SELECT group_concat(face) FROM cards", [], |row| row.get(0)).unwrap();
    assert_lacks(&faces, &["lapsang"]);
}

#[test]
fn a_card_lists_each_validation_command_and_a_press_runs_them() {
    let (world, telegram) = (World::new(), Telegram::start());
    world.configure(&polling(&telegram));
    let gene = json!({"id": "g", "signals": ["quota"], "mutation": {"type": "instruction", "template": "Free space."},
        "validation": ["grep -q Free AGENTS.md", "test -f gone"]});
    world.write("AGENTS.md", "Be brief.");
    world.write("genes.json", gene.to_string());
    world.write("memory/error.log", "Error: disk quota\n".repeat(3));
    for command in [&["import", "genes.json"][..], &["accept", "Q-1"], &["distill"]] {
        world.json(command);
    }
    evening(&world, 25);
    let card = telegram.wait_for("P-1 · ");
    assert_has(&card.text, &["\nRuns after applying: grep -q Free AGENTS.md\nRuns after applying: test -f gone\n"]);
    let _server = serve(&world);
    press(&telegram, &card, "Approve");
    assert_eq!(telegram.wait_for("Failed: validation failed: `test -f gone`").id, card.id);
    assert_eq!(world.read("AGENTS.md"), "Be brief.");
}

#[test]
fn a_card_whose_diff_could_not_be_sent_cannot_be_approved() {
    let telegram = Telegram::start();
    let world = tea::world(&format!("{}[schedule]\nreview = \"off\"\n", polling(&telegram)));
    world.json(&["reject", "P-1"]);
    propose(&world, "a warm cup.", &format!("a warm cup.{}", "\n   - Check the cup.".repeat(200)));
    for day in 20..28 {
        telegram
            .reply_once(json!({"ok": false, "error_code": 400, "description": "not enough rights to send documents"}));
        world.set_time(&format!("2026-04-{day}T19:00:05Z")).json(&["tick"]);
    }
    let card = telegram.wait_for("P-2 · ");
    assert_has(&card.text, &["could not be sent", "evolve show P-2"]);
    assert_eq!(card.labels(), ["Modify", "Reject"]);
    let _server = serve(&world);
    let made_up = card.data("Reject").replace("reject", "approve");
    assert_has(&telegram.answer_to(&telegram.press(OWNER, &card, &made_up)), &["out of date"]);
    press(&telegram, &card, "Modify");
    telegram.wait_for("Only its start is shown");
}

#[test]
fn a_card_that_a_restore_took_from_the_outbox_is_offered_again() {
    let telegram = Telegram::start();
    let world = tea::world(&format!("{}allowed_users = [{OWNER}]\n", telegram.config_without_token()));
    evening(&world, 25);
    world.json(&["backup"]);
    world.json(&["restore"]);
    world.configure(&polling(&telegram));
    evening(&world, 26);
    assert_eq!(telegram.wait_for("P-1 · ").buttons.len(), 3);
}

#[test]
fn a_vote_that_a_crash_interrupts_counts_once() {
    for was_counted in [false, true] {
        let telegram = Telegram::start();
        let world = tea::world(&polling(&telegram));
        world.json(&["approve", "P-1", "--yes"]);
        evening(&world, 25);
        let changes = std::fs::File::open(world.evolve_home.join("locks/changes")).unwrap();
        changes.lock().unwrap();
        let server = serve(&world);
        press(&telegram, &telegram.wait_for("How has it been?"), "Good");
        let count = |sql: &str| world.database().query_row(sql, [], |row| row.get::<_, u32>(0)).unwrap();
        eventually("the vote is under way", || count("SELECT count(*) FROM cards WHERE face LIKE '%Your vote%'") == 1);
        drop((server, changes));
        if was_counted {
            world.json(&["feedback", "P-1", "good"]);
        }
        let _server = serve(&world);
        eventually("the order is done", || count("SELECT count(*) FROM orders") == 0);
        assert_eq!(doors(&world, "voted_good").len(), 1);
    }
}

#[test]
fn a_command_outlasts_a_passing_fault_and_doctor_tells_whether_anything_polls() {
    let (world, telegram, _) = with_card();
    assert_has(text(&approvals_check(&world)["detail"]), &["no server polls"]);
    telegram.write(OWNER, json!({"text": "/reject@test_bot P-1"}));
    telegram.reply_once(Value::Null);
    telegram.reply_once(json!({"ok": false, "error_code": 502, "description": "Bad Gateway"}));
    let _server = serve(&world);
    telegram.wait_for("P-1 Rejected");
    assert_eq!(approvals_check(&world)["status"], "ok");
}

#[test]
fn a_reply_keeps_its_leading_slash_and_the_marks_that_telegram_took() {
    let (world, telegram, card) = with_card();
    let _server = serve(&world);
    press(&telegram, &card, "Modify");
    let entities = json!([
        {"type": "italic", "offset": 9, "length": 4},
        {"type": "spoiler", "offset": 15, "length": 3},
        {"type": "pre", "offset": 20, "length": 2, "language": "sh"},
    ]);
    let to = json!({"message_id": telegram.wait_for("Reply with text").id});
    telegram.write(OWNER, json!({"text": "/compact init a b c\nls", "entities": entities, "reply_to_message": to}));
    assert_has(&telegram.wait_for("P-2 · ").text, &["/compact __init__ a|| b ||c\n+```sh\n+ls\n+```"]);
}
