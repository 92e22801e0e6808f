//! Delivery to Telegram: escaping, splitting, waiting, retrying, and keeping the token out of sight.

use serde_json::{Value, json};

use crate::support::{Client, Run, Telegram, World, assert_has, assert_lacks};

fn with_lesson(summary: &str) -> (World, Telegram) {
    let (world, telegram) = (World::new(), Telegram::start());
    world.configure(&telegram.config());
    world.json(&["log", "--summary", summary]);
    (world, telegram)
}

fn tick(world: &World, time: &str) -> Run {
    world.run(&["tick", "--json", "--now", &format!("2026-03-25T{time}Z")])
}

fn refusal(code: u16, description: &str) -> Value {
    json!({"ok": false, "error_code": code, "description": description})
}

#[test]
fn markup_in_a_lesson_arrives_as_text() {
    let lesson = "Use <b>x</i> && a &lt; b in \"quotes\" 🙂";
    let (world, telegram) = with_lesson(lesson);
    let delivery = world.mcp().call("daily_review", json!({"send": true}))["delivery"].take();
    assert_eq!(delivery, json!({"status": "sent", "message_ids": [1]}));
    assert_has(&telegram.messages()[0].text, &[lesson]);
}

#[test]
fn a_long_digest_is_split_and_resumes_at_the_part_that_failed() {
    let (world, telegram) = with_lesson("First");
    let lessons: Vec<String> = (0..18).map(|n| format!("Lesson {n:02} {}", "🙂".repeat(120))).collect();
    for (n, lesson) in lessons.iter().enumerate() {
        world.json(&["log", "--summary", lesson, "--workspace", &world.folder(&format!("agent{}", n / 3))]);
    }
    telegram.reply_once(Value::Null);
    telegram.reply_once(refusal(502, "Bad Gateway"));
    assert_eq!(tick(&world, "23:00:00").json()["sent"], 1);
    assert_eq!(tick(&world, "23:05:00").json()["outbox"]["waiting"], 0);
    let whole: String = telegram.messages().into_iter().map(|message| message.text).collect();
    assert!(whole.encode_utf16().count() > 4_096);
    assert!(lessons.iter().all(|lesson| whole.matches(lesson).count() == 1), "{whole}");
}

#[test]
fn retry_after_is_obeyed() {
    let (world, telegram) = with_lesson("Warm the pot");
    telegram.reply_once(json!({"ok": false, "error_code": 429, "parameters": {"retry_after": 600}}));
    let calls = ["23:00:00", "23:09:00", "23:12:00"]
        .map(|time| (tick(&world, time).json()["sent"].take(), telegram.methods().len()));
    assert_eq!(json!(calls), json!([[0, 1], [0, 1], [1, 2]]));
}

#[test]
fn failures_back_off_and_only_a_message_id_counts_as_done() {
    let (world, telegram) = with_lesson("Warm the pot");
    for reply in
        [refusal(500, "Internal"), json!({"ok": true, "result": {}}), json!("not an answer"), refusal(500, "Internal")]
    {
        telegram.reply_once(reply);
    }
    // The waits are 30 seconds, then 1, 2 and 4 minutes.
    let calls =
        ["23:00:00", "23:00:10", "23:02:00", "23:02:45", "23:05:00", "23:10:00", "23:13:00", "23:16:00"].map(|time| {
            let waiting = tick(&world, time).json()["outbox"]["waiting"].take();
            (telegram.methods().len(), waiting)
        });
    assert_eq!(json!(calls), json!([[1, 1], [1, 1], [2, 1], [2, 1], [3, 1], [4, 1], [4, 1], [5, 0]]));
}

#[test]
fn a_group_that_became_a_supergroup_is_followed_from_then_on() {
    let (world, telegram) = with_lesson("Warm the pot");
    telegram.migrate(1001, -1_001_234_567_890);
    for _ in 0..2 {
        assert_eq!(world.json(&["review", "--send"])["delivery"]["status"], "sent");
    }
    assert_eq!(telegram.messages().iter().map(|message| message.chat).collect::<Vec<_>>(), [-1_001_234_567_890; 2]);
}

#[test]
fn a_process_without_the_token_leaves_the_digest_to_one_that_has_it() {
    let (world, telegram) = with_lesson("Warm the pot");
    world.configure(&telegram.config_without_token());
    assert_eq!(tick(&world, "23:00:00").json()["outbox"]["waiting"], 1);
    let world = world.with_variable("EVOLVE_TELEGRAM_TOKEN", Telegram::TOKEN);
    assert_eq!(tick(&world, "23:01:00").json()["sent"], 1);
}

#[test]
fn the_token_is_in_no_error_and_no_stored_row() {
    let (world, telegram) = with_lesson("Warm the pot");
    let secret = Telegram::TOKEN.split_once(':').unwrap().1;
    telegram.reply_once(refusal(404, &format!("no route /bot{}/sendMessage", Telegram::TOKEN)));
    telegram.reply_once(json!("not an answer"));
    let runs = [world.run(&["review", "--send"]), tick(&world, "12:10:00")];
    assert_eq!((runs[0].code, telegram.methods().len()), (Some(1), 2));
    assert_lacks(&format!("{runs:?}"), &[secret]);
    assert_eq!(world.files_with(secret), [".evolve/config.toml"]);
}

#[test]
fn sending_without_a_chat_says_what_to_set() {
    assert_has(&World::new().run(&["review", "--send"]).failure(), &["chat_id", "config.toml"]);
}
