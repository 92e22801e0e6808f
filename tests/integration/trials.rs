//! Trials: verdicts from signals and votes, automatic reverts, pauses and notices.

use serde_json::{Value, json};

use crate::support::brew::{self, PATH, TEXT};
use crate::support::{Client, Telegram, Transcript, World, assert_has, text};

fn on_trial(passes: usize, failures: usize) -> World {
    let world = brew::world();
    brew::uses(&world, failures, "rejected");
    brew::uses(&world, passes, "pass");
    brew::propose(&world);
    world.json(&["approve", "P-1", "--yes"]);
    world
}

fn judged(world: &World) -> Value {
    world.json(&["solidify"]);
    world.json(&["show", "P-1"])
}

#[track_caller]
fn assert_verdict(world: &World, status: &str, reason: &str) {
    let proposal = judged(world);
    assert_eq!(proposal["status"], status, "{proposal}");
    assert_has(text(&proposal["reason"]), &[reason]);
}

#[test]
fn a_repeated_failure_leads_to_a_patch_that_is_reverted_when_it_makes_things_worse() {
    let (world, telegram) = (brew::world(), Telegram::start());
    let original = format!("\u{feff}{}", TEXT.trim_end().replace('\n', "\r\n"));
    world.write(PATH, &original);
    world.configure(&telegram.config());
    brew::uses(&world, 20, "pass");
    brew::signals(&world, 3, json!({"outcome": "user_corrected", "user_feedback": "Use cooler water"}));
    assert_eq!(world.json(&["distill"])["proposals"][0]["id"], "P-1");
    assert_eq!(world.json(&["approve", "P-1", "--yes"])["status"], "trial");
    assert_has(&world.read(PATH), &["- Use cooler water"]);

    brew::uses(&world, 6, "rejected");
    world.set_time("2026-03-25T13:01:00Z").json(&["tick"]);
    assert_eq!(world.read(PATH), original);
    let notice = &telegram.messages()[0].text;
    assert_has(notice, &["Change reverted", "P-1", "the pass rate got worse", "0 of 6 after"]);
    assert_eq!(world.json(&["distill"])["proposals"], json!([]));
}

#[test]
fn without_a_chat_the_days_first_session_tells_of_a_revert_that_kept_other_edits() {
    let world = on_trial(10, 0);
    world.write(PATH, world.read(PATH) + "5. Smile.\n");
    brew::uses(&world, 6, "rejected");
    assert_verdict(&world, "reverted", "got worse");
    assert_eq!(world.read(PATH), format!("{TEXT}5. Smile.\n"));
    let notice = |id| world.session(id).event("SessionStart", json!({}))["systemMessage"].clone();
    assert_has(text(&notice("a")), &["changes reverted: 1"]);
    assert_eq!(notice("b"), Value::Null);
}

#[test]
fn an_edited_span_is_not_touched_and_the_owner_is_asked() {
    let world = on_trial(10, 0);
    let edited = world.read(PATH).replace("four long", "four very long");
    world.write(PATH, &edited);
    brew::uses(&world, 6, "rejected");
    assert_verdict(&world, "trial", "nothing was touched");
    assert_eq!(world.read(PATH), edited);
}

#[test]
fn a_gain_is_kept_and_offered_again_after_a_day_out_of_the_file() {
    let world = on_trial(2, 8);
    brew::uses(&world, 10, "pass");
    assert_verdict(&world, "kept", "the pass rate improved");
    world.write(PATH, TEXT);
    let proposals_at = |time| {
        world.set_time(time).json(&["solidify"]);
        world.json(&["proposals"])["proposals"][1]["status"].clone()
    };
    assert_eq!(["2026-03-25T13:00:00Z", "2026-03-26T14:00:00Z"].map(proposals_at), [Value::Null, json!("pending")]);
}

#[test]
fn the_ratchet_reverts_a_slower_change_whatever_the_votes() {
    let world = brew::world();
    brew::signals(&world, 8, json!({"outcome": "pass", "duration_s": 10}));
    brew::propose(&world);
    world.json(&["approve", "P-1", "--yes"]);
    (0..3).for_each(|_| drop(world.json(&["feedback", "P-1", "good"])));
    brew::signals(&world, 8, json!({"outcome": "pass", "duration_s": 30}));
    assert_verdict(&world, "reverted", "time got worse");
}

#[test]
fn three_votes_settle_a_trial() {
    for (vote, status) in [("good", "kept"), ("bad", "reverted")] {
        let world = on_trial(0, 0);
        for _ in 0..3 {
            assert_eq!(judged(&world)["status"], "trial");
            world.json(&["feedback", "P-1", vote]);
        }
        assert_verdict(&world, status, "by your votes");
    }
}

#[test]
fn after_14_days_without_evidence_the_owner_decides() {
    let world = on_trial(5, 0);
    brew::uses(&world, 5, "pass");
    assert_eq!(judged(world.set_time("2026-04-08T11:00:00Z"))["reason"], Value::Null);
    assert_verdict(world.set_time("2026-04-08T13:00:00Z"), "trial", "no measurable effect");
    assert_has(text(&world.json(&["status"])["skills"][0]["next"]), &["evolve keep P-1"]);
}

#[test]
fn uses_while_the_patch_is_absent_do_not_count() {
    let world = on_trial(10, 0);
    let patched = world.read(PATH);
    world.write(PATH, TEXT);
    brew::uses(&world, 8, "rejected");
    assert_eq!(judged(&world)["trial"]["paused"], true);
    world.write(PATH, patched);
    brew::uses(&world, 1, "pass");
    let trial = &judged(&world)["trial"];
    assert_eq!((&trial["paused"], &trial["uses_after"]), (&json!(false), &json!(1)));
}

#[test]
fn a_rule_is_judged_by_whether_its_failure_comes_back() {
    let world = World::new();
    let session =
        |day: u32, hour: u32| Transcript::new(&format!("{day}-{hour}"), &format!("2026-03-{day}T{hour}:00:00Z"));
    for hour in 10..20 {
        session(24, hour).fails("npm ci", "npm error ERESOLVE unable to resolve").ingest(&world);
    }
    let rule = json!({"action": "warn", "pattern": "^npm ci", "message": "Use pnpm.", "rationale": "It fails."});
    world.mcp().call("propose_rule", rule);
    world.json(&["approve", "P-1", "--yes"]);
    world.set_time("2026-03-27T12:00:00Z");
    for hour in 10..16 {
        session(26, hour).works("pnpm i").ingest(&world);
    }
    assert_verdict(&world, "kept", "6 of 6 after");
}
