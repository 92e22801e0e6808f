//! What reaches the owner's phone, and how often.

use serde_json::json;

use crate::support::{Telegram, Transcript, World, assert_has, assert_lacks, column, items, tea, text};

/// The digests that the night's tick sends.
fn night(world: &World, telegram: &Telegram, date: &str) -> String {
    let before = telegram.messages().len();
    world.set_time(&format!("{date}T23:00:30Z")).json(&["tick"]);
    let sent = telegram.messages().split_off(before).into_iter().map(|message| message.text);
    sent.filter(|text| text.contains("evolve review --date")).collect()
}

#[test]
fn a_waiting_proposal_is_mentioned_once_a_week_and_other_idle_days_send_nothing() {
    let telegram = Telegram::start();
    let world = tea::world(&format!("[schedule]\nproposals = 'off'\n{}", telegram.config()));
    let days = "2026-03-25".parse::<chrono::NaiveDate>().unwrap().iter_days().take(10).map(|day| day.to_string());
    let sent: Vec<String> = days.filter(|day| !night(&world, &telegram, day).is_empty()).collect();
    assert_eq!(sent, ["2026-03-25", "2026-04-01"]);
    assert!(telegram.messages().iter().all(|message| message.text.contains("evolve approve P-1")));
    world.set_time("2026-04-04T12:00:00Z").json(&["log", "--summary", "Warm the pot"]);
    let digest = night(&world, &telegram, "2026-04-04");
    assert!(digest.contains("Warm the pot") && !digest.contains("P-1"), "{digest}");
    assert_eq!(night(&world, &telegram, "2026-05-20"), "");
}

#[test]
fn a_busy_day_fits_a_screen_and_what_is_left_out_can_be_opened() {
    let telegram = Telegram::start();
    let world = tea::world(&telegram.config());
    world.session("first").learns_python3();
    for number in 0..30 {
        world.json(&[
            "log",
            "--summary",
            &format!("Tea number {number} wants water of its own"),
            "--suggested-action",
            "Ask",
        ]);
    }
    let digest = night(&world, &telegram, "2026-03-25");
    assert!(
        ["Needs you", "approve P-1", "Learned", "python3"].map(|words| digest.find(words).unwrap()).is_sorted(),
        "{digest}"
    );
    assert!(digest.lines().count() <= 24, "{digest}");
    assert_has(&digest, &["and 28 more", "evolve review --date 2026-03-25"]);
    assert_eq!(text(&world.json(&["review", "--date", "2026-03-25"])["text"]).matches("wants water").count(), 30);
    let file = world.read("memory/2026-03-25.md");
    assert!(file.lines().count() <= 16 && file.contains("python3") && !file.contains("approve"), "{file}");
}

#[test]
fn the_line_on_savings_comes_once_a_week() {
    let (world, telegram) = (World::new(), Telegram::start());
    world.configure(&format!("[schedule]\nslow_loop = 'off'\n{}", telegram.config()));
    world.session("first").learns_python3();
    let has_the_line = |date: &str| {
        let session = world.set_time(&format!("{date}T13:00:00Z")).session(date);
        session.start();
        session.prompt("Run the report");
        session.works("python3 report.py");
        night(&world, &telegram, date).contains("too early to tell")
    };
    assert_eq!(["2026-03-25", "2026-03-26", "2026-03-31", "2026-04-01"].map(has_the_line), [true, false, false, true]);
}

#[test]
fn findings_name_the_part_at_fault_and_keep_outages_and_host_noise_apart() {
    let world = World::new();
    let failing =
        |session: Transcript| session.fails("git add -A && npm run deploy", "npm error Missing script: \"deploy\"");
    let down = |session: Transcript| {
        session.fails("git pull", "fatal: unable to access the remote: Could not resolve host: example.com")
    };
    down(down(failing(failing(Transcript::new("a", "2026-03-25T09:00:00Z").user("Ship the release")))))
        .answer()
        .ingest(&world);
    Transcript::new("b", "2026-03-25T09:00:00Z")
        .user("<local-command-stdout>Set model to opus</local-command-stdout>")
        .works("ls")
        .ingest(&world);
    let mut slow = json!({"tool_name": "Bash", "tool_input": {"command": "mkdir -p out && cargo build | tail"}});
    (slow["duration_ms"], slow["tool_response"]) = (300_000.into(), json!({"stdout": ""}));
    world.session("c").event("PostToolUse", slow);
    let review = world.json(&["review"]);
    let findings = column(&review["findings"], "text").join("\n");
    assert_has(&findings, &["2×: npm run deploy", "Slowest call: cargo build (300 s)"]);
    assert_lacks(&findings, &["git add", "git pull", "local-command"]);
    assert_eq!(column(&review["analysis"]["errors"]["outages"], "call"), ["git pull"]);
    assert!(items(&review["analysis"]["errors"]["unfinished"]).iter().all(|asked| asked == "Ship the release"));
}

#[test]
fn a_chinese_digest_and_card_have_no_english_of_ours() {
    let (world, telegram) = (World::new(), Telegram::start());
    world.configure(&format!("language = 'zh'\n{}", telegram.config()));
    for id in ["a", "b", "c"] {
        world.session(id).prompt("请运行今天的报表");
        world.session(id).learns_python3();
    }
    tea::evening(&world, 25);
    world.json(&["approve", "P-1", "--yes"]);
    world.json(&["pause"]);
    night(&world, &telegram, "2026-03-25");
    let said: String = telegram.messages().into_iter().map(|message| message.text).collect();
    let all = [said, text(&world.json(&["review"])["text"]).to_owned(), world.read("memory/2026-03-25.md")].concat();
    assert_has(&all, &["需要你处理", "正在试用", "回测", "会话 12:00"]);
    assert_lacks(&all, &["paused", "trial", "would have", "Session", "Asked", "missing command", "Evidence"]);
}

#[test]
fn each_workspace_can_have_a_topic() {
    let (world, telegram) = (World::new(), Telegram::start());
    let own = "[[workspaces]]\npath = '~/second'\ntopic_id = 9\n[[workspaces]]\npath = '~/third'\nchat_id = 2002";
    world.configure(&format!("{}topic_id = 7\n{own}", telegram.config()));
    for name in ["agent", "second", "third"] {
        world.json(&["log", "--summary", name, "--workspace", &world.folder(name)]);
    }
    night(&world, &telegram, "2026-03-25");
    let places: Vec<_> = telegram.messages().iter().map(|message| (message.chat, message.topic)).collect();
    assert_eq!(places, [(1001, Some(7)), (1001, Some(9)), (2002, None)]);
}
