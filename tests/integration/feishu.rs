//! Feishu: the signed webhook, the app bot's cards, and its callbacks.

use serde_json::json;

use crate::support::tea::{self, PATH, RATIONALE, SKILL, doors, evening, propose, statuses};
use crate::support::{Card, Client, Feishu, HttpServer, Telegram, World, assert_has, assert_lacks, eventually, text};

const OWNER: &str = Feishu::OWNER;

/// The card of P-1, and a server that started after it was sent.
fn with_card() -> (World, Feishu, Card, HttpServer) {
    let feishu = Feishu::start();
    let world = tea::world(&feishu.app_config());
    evening(&world, 25);
    let (card, server) = (feishu.wait_for("P-1"), HttpServer::start(&world, &[]));
    (world, feishu, card, server)
}

#[test]
fn a_webhook_gets_signed_cards_digests_and_verdicts_as_text() {
    let feishu = Feishu::start();
    let world = tea::world(&feishu.webhook_config());
    let steps: String = (0..600).map(|n| format!("\n   - Check <cup {n}> | *wipe* it")).collect();
    propose(&world, "a warm cup.", &format!("a warm cup.{steps}"));
    world.json(&["log", "--summary", RATIONALE]);
    feishu.set_time("2026-03-25T19:00:00Z");
    evening(&world, 25);
    assert_has(&feishu.wait_for("P-1 · ").text, &[RATIONALE, "+2. Steep for four minutes.", "evolve approve P-1"]);
    let whole: String = feishu.cards().into_iter().map(|card| card.text).collect();
    assert_eq!(whole.matches("> | *wipe* it").count(), 600);

    world.json(&["approve", "P-1", "--yes"]);
    for _ in 0..3 {
        world.json(&["feedback", "P-1", "good"]);
    }
    world.json(&["solidify"]);
    assert_has(&feishu.wait_for("Change kept").text, &["evolve rollback P-1"]);
    feishu.set_time("2026-03-25T23:00:00Z");
    assert_eq!(world.json(&["tick", "--now", "2026-03-25T23:00:05Z"])["outbox"]["waiting"], 0);
    assert_has(&feishu.cards().pop().unwrap().text, &["2026-03-25", RATIONALE]);
}

#[test]
fn a_wrong_secret_is_named_and_the_message_waits() {
    let (world, feishu) = (World::new(), Feishu::start());
    feishu.set_time("2026-03-25T12:00:00Z");
    world.configure(&feishu.webhook_config().replace(Feishu::SECRET, "other"));
    let error = world.run(&["review", "--send"]).failure();
    assert_has(&error, &["19021", "webhook_secret"]);
    assert_lacks(&error, &["/hook/"]);
    world.configure(&feishu.webhook_config());
    assert_eq!(world.json(&["tick", "--now", "2026-03-25T12:05:00Z"])["sent"], 1);
}

#[test]
fn a_lost_answer_repeats_nothing_and_does_not_hold_up_telegram() {
    let (world, feishu, telegram) = (World::new(), Feishu::start(), Telegram::start());
    world.configure(&(feishu.app_config() + &telegram.config()));
    world.json(&["log", "--summary", "Warm the pot"]);
    feishu.lose_an_answer();
    let waiting = ["23:00:00", "23:05:00"]
        .map(|time| world.json(&["tick", "--now", &format!("2026-03-25T{time}Z")])["outbox"]["waiting"].take());
    assert_eq!((json!(waiting), feishu.cards().len(), telegram.messages().len()), (json!([1, 0]), 1, 1));
    assert_eq!(feishu.cards()[0].text.trim(), telegram.messages()[0].text);
}

#[test]
fn a_double_press_after_a_restart_approves_once() {
    let (world, feishu, card, server) = with_card();
    assert_eq!(card.labels(), ["Approve", "Modify", "Reject"]);
    assert_has(&card.text, &[RATIONALE, "Fewer complaints", "It may be bitter", "+2. Steep for four minutes."]);
    drop(server);
    let server = HttpServer::start(&world, &[]);
    let toasts = [(); 2].map(|()| Feishu::deliver(&server, &card.press(OWNER, "Approve", "")));
    assert_eq!(toasts.map(|toast| toast.starts_with("Approve P-1")), [true, false]);
    let edited = feishu.wait_for("on trial");
    assert_eq!((edited.id, edited.buttons.len()), (card.id, 0));
    assert_eq!((world.read(PATH), doors(&world, "approved")), (SKILL.replace("two", "four"), vec!["feishu".into()]));
}

#[test]
fn modify_takes_new_text_or_a_note_and_the_old_card_is_stale() {
    let (world, feishu, card, server) = with_card();
    assert_has(&Feishu::deliver(&server, &card.press(OWNER, "Modify", " ")), &["First type"]);
    Feishu::deliver(&server, &card.press(OWNER, "Modify", "three minutes"));
    let new_card = feishu.wait_for("+2. Steep for three minutes.");
    assert_eq!(feishu.wait_for("replaced by P-2").id, card.id);
    assert_has(&Feishu::deliver(&server, &card.press(OWNER, "Approve", "")), &["out of date"]);
    Feishu::deliver(&server, &new_card.press(OWNER, "Modify", "备注：只针对红茶"));
    feishu.wait_for("sent back to the agent");
    assert_has(text(&world.mcp().call("session_context", json!({}))["text"]), &["P-2", "只针对红茶"]);
    assert_eq!((statuses(&world), world.read(PATH)), ("stale stale".into(), SKILL.into()));
}

#[test]
fn a_rejection_takes_a_reason_and_closes_the_card_in_telegram_too() {
    let (feishu, telegram) = (Feishu::start(), Telegram::start());
    let world = tea::world(&format!("{}{}allowed_users = [1001]\n", feishu.app_config(), telegram.config()));
    evening(&world, 25);
    let server = HttpServer::start(&world, &[]);
    Feishu::deliver(&server, &feishu.wait_for("P-1").press(OWNER, "Reject", "Too strong"));
    assert!(feishu.wait_for("Rejected: Too strong").buttons.is_empty());
    assert!(telegram.wait_for("Rejected: Too strong").buttons.is_empty());
    assert_eq!(statuses(&world), "rejected");
    assert!(telegram.offsets().is_empty(), "approvals are off, so nothing polls");
}

#[test]
fn only_an_authentic_press_of_an_allowed_user_counts() {
    let (world, feishu, card, server) = with_card();
    let press = card.press(OWNER, "Approve", "");
    let with = |pointer: &str, value: &str| {
        let mut changed = press.clone();
        *changed.pointer_mut(pointer).unwrap() = json!(value);
        changed
    };
    let sealed = Feishu::encrypted(&press, Feishu::KEY);
    for (body, signing_key) in [
        (sealed.clone(), "another key"),
        (press.to_string(), Feishu::KEY),
        (Feishu::encrypted(&press, "another key"), Feishu::KEY),
        (Feishu::encrypted(&with("/header/token", "guess"), Feishu::KEY), Feishu::KEY),
        (json!({"encrypt": "AAAA"}).to_string(), Feishu::KEY),
        ("not JSON".to_owned(), Feishu::KEY),
    ] {
        assert_eq!(Feishu::call_back(&server, &body, signing_key).0, 401, "{body}");
    }
    assert_eq!(server.send("POST", "/feishu/callback", &[], &sealed).0, 401);
    for (pointer, value, toast) in [
        ("/event/operator/open_id", "ou_stranger", "allowed_users"),
        ("/event/action/value/data", "evolve:approve:P-1", "not known"),
        ("/event/context/open_message_id", "om_99", "not known"),
    ] {
        assert_has(&Feishu::deliver(&server, &with(pointer, value)), &[toast]);
    }
    Feishu::deliver(&server, &card.press(OWNER, "Reject", ""));
    feishu.wait_for("Rejected");
    assert_eq!((statuses(&world), world.read(PATH)), ("rejected".into(), SKILL.into()));
}

#[test]
fn the_callback_is_off_until_configured_and_then_echoes_the_challenge() {
    let (world, feishu) = (World::new(), Feishu::start());
    let server = HttpServer::start(&world, &[]);
    let challenge = |token: &str| json!({"type": "url_verification", "token": token, "challenge": "abc"});
    let post = |body: String| server.send("POST", "/feishu/callback", &[], &body);
    let echoed = (200, json!({"challenge": "abc"}).to_string());
    assert_eq!(post(challenge(Feishu::TOKEN).to_string()).0, 404);
    world.configure(&feishu.app_config());
    eventually("the challenge is echoed", || post(Feishu::encrypted(&challenge(Feishu::TOKEN), Feishu::KEY)) == echoed);
    world.configure(&feishu.app_config().replace("encrypt_key", "# no encrypt_key"));
    eventually("a plain challenge is echoed", || post(challenge(Feishu::TOKEN).to_string()) == echoed);
    assert_eq!(post(challenge("guess").to_string()).0, 401);
    assert_eq!(server.send("POST", "/mcp", &[], "{}").0, 401);
}

#[test]
fn half_a_configuration_names_the_missing_key() {
    let world = World::new();
    for (table, key) in
        [("app_id = \"cli_x\"", "feishu.app_secret"), ("verification_token = \"\"", "feishu.verification_token")]
    {
        world.configure(&format!("[feishu]\n{table}\n"));
        assert_has(&world.run(&["status"]).failure(), &[key]);
    }
}

#[test]
fn no_configured_secret_reaches_a_chat_or_an_export() {
    let (feishu, telegram, key) = (Feishu::start(), Telegram::start(), "own_shape&<of>*a*key");
    let model =
        format!("[[models]]\nprovider = \"anthropic\"\nmodel = \"m\"\ntasks = [\"draft\"]\napi_key = {key:?}\n");
    let world = tea::world(&format!("{}{}{model}", feishu.app_config(), telegram.config()));
    let secrets = [key, Feishu::SECRET, Feishu::TOKEN, Feishu::KEY];
    let said = format!("Sent {}", secrets.join(" "));
    world.json(&["log", "--summary", &said]);
    propose(&world, "a warm cup", &said);
    propose(&world, "on a tray.", &format!("{said}{}", "\n   - Check the cup.".repeat(200)));
    evening(&world, 25);
    world.json(&["review", "--send"]);
    world.json(&["export", "out", "--all-lessons"]);
    let in_feishu: String = feishu.cards().into_iter().map(|card| card.text).collect();
    let in_telegram: String = telegram.messages().into_iter().map(|message| message.text).collect();
    let exported = world.read("out/bundle.json") + &world.read("out/proposals.jsonl");
    for text in [in_feishu, in_telegram, exported] {
        assert!(text.matches("Sent [REDACTED] [REDACTED] [REDACTED] [REDACTED]").count() >= 3, "{text}");
        assert_lacks(&text, &secrets);
    }
    assert_eq!(world.json(&["import", "out"])["skipped"], json!([]), "the hash is of the masked content");
}
