//! Each scheduled review runs once, for its own date, and the owner gets one digest.

use crate::support::{Telegram, World, assert_has, assert_lacks, eventually, items, text};

/// The scheduled instants of the reviews that a tick at this time runs.
fn tick(world: &World, now: &str) -> Vec<String> {
    let jobs = world.json(&["tick", "--now", now])["jobs"].take();
    items(&jobs).iter().filter(|run| run["job"] == "review").map(|run| text(&run["scheduled"]).to_owned()).collect()
}

fn with_chat(settings: &str) -> (World, Telegram) {
    let (world, telegram) = (World::new(), Telegram::start());
    world.configure(&format!("{settings}\n{}", telegram.config()));
    (world, telegram)
}

const NOTHING: [&str; 0] = [];

#[test]
fn the_review_runs_once_at_eleven_in_the_time_zone_of_the_workspace() {
    let (world, telegram) = with_chat("[[workspaces]]\npath = '~/agent'\ntimezone = 'Asia/Shanghai'");
    world.json(&["log", "--summary", "Warm the pot"]);
    assert_eq!(tick(&world, "2026-03-25T22:59:00+08:00"), NOTHING);
    assert_eq!(tick(&world, "2026-03-25T23:00:00+08:00"), ["2026-03-25T15:00:00Z"]);
    assert_eq!(tick(&world, "2026-03-25T23:00:00+08:00"), NOTHING);
    assert_eq!(tick(&world, "2026-03-26T22:00:00+08:00"), NOTHING);
    assert_eq!(telegram.methods(), ["sendMessage"]);
    assert_has(&telegram.messages()[0].text, &["2026-03-25", "Warm the pot"]);
}

fn in_new_york(cron: &str, start: &str) -> World {
    let world = World::new();
    world.configure(&format!("timezone = 'America/New_York'\n[schedule]\nreview = '{cron}'"));
    tick(&world, start);
    world
}

#[test]
fn a_skipped_local_time_runs_at_the_next_valid_instant() {
    let world = in_new_york("30 2 * * *", "2026-03-07T12:00:00Z");
    assert_eq!(tick(&world, "2026-03-08T01:59:00-05:00"), NOTHING);
    assert_eq!(tick(&world, "2026-03-08T03:00:00-04:00"), ["2026-03-08T07:00:00Z"]);
    assert_eq!(tick(&world, "2026-03-08T03:31:00-04:00"), NOTHING);
    assert_eq!(tick(&world, "2026-03-09T02:30:00-04:00"), ["2026-03-09T06:30:00Z"]);
}

#[test]
fn a_repeated_local_time_runs_once() {
    let world = in_new_york("30 1 * * *", "2026-10-31T12:00:00Z");
    assert_eq!(tick(&world, "2026-11-01T01:30:00-04:00"), ["2026-11-01T05:30:00Z"]);
    for later in ["01:10", "01:30", "12:00"] {
        assert_eq!(tick(&world, &format!("2026-11-01T{later}:00-05:00")), NOTHING, "{later}");
    }
}

#[test]
fn a_machine_that_wakes_between_a_repeated_time_and_its_twin_runs_it_once() {
    let world = in_new_york("30 1 * * *", "2026-10-31T12:00:00Z");
    assert_eq!(tick(&world, "2026-11-01T01:10:00-05:00"), ["2026-11-01T05:30:00Z"]);
    assert_eq!(tick(&world, "2026-11-01T01:40:00-05:00"), NOTHING);
}

#[test]
fn missed_reviews_are_written_for_their_own_dates_and_sent_as_one_digest() {
    let (world, telegram) = with_chat("");
    world.json(&["log", "--summary", "Warm the pot"]);
    world.set_time("2026-03-27T12:00:00Z").json(&["log", "--summary", "Rinse the cup"]);
    assert_eq!(tick(&world, "2026-03-29T08:00:00Z").len(), 4);
    assert_has(&world.read("memory/2026-03-25.md"), &["Warm the pot"]);
    assert_has(&world.read("memory/2026-03-26.md"), &["evolve:review"]);
    assert_lacks(&world.read("memory/2026-03-27.md"), &["Warm the pot"]);
    let [digest] = &telegram.messages()[..] else { panic!("{:?}", telegram.messages()) };
    assert_has(&digest.text, &["Warm the pot", "Rinse the cup"]);
}

#[test]
fn workspaces_that_share_a_chat_and_a_time_share_a_labelled_digest() {
    let (world, telegram) = with_chat(
        "[[workspaces]]\npath = '~/second'\nname = 'Gardener'\n[[workspaces]]\npath = '~/third'\nchat = 2002\n\
         [[workspaces]]\npath = '~/quiet'\n[[workspaces]]\npath = '~/off'\nschedule.review = 'off'",
    );
    world.folder("quiet");
    for name in ["agent", "second", "third", "off"] {
        world.json(&["log", "--summary", &format!("Lesson of {name}"), "--workspace", &world.folder(name)]);
    }
    tick(&world, "2026-03-25T23:00:00Z");
    let [shared, own] = &telegram.messages()[..] else { panic!("{:?}", telegram.messages()) };
    assert_eq!([shared.chat, own.chat], [1001, 2002]);
    assert_has(&shared.text, &["Lesson of agent", "Gardener", "Lesson of second"]);
    assert_lacks(&shared.text, &["quiet", "of third", "of off"]);
    assert_has(&own.text, &["Lesson of third"]);
}

#[test]
fn a_day_with_nothing_to_report_sends_nothing() {
    let (world, telegram) = with_chat("");
    assert_eq!(tick(&world, "2026-03-25T23:00:00Z").len(), 1);
    assert_eq!(telegram.methods(), NOTHING);
}

#[test]
fn a_workspace_whose_folder_is_gone_leaves_the_schedule() {
    let world = World::new();
    let gone = world.folder("gone");
    world.json(&["log", "--summary", "Warm the pot", "--workspace", &gone]);
    std::fs::remove_dir_all(&gone).unwrap();
    assert_eq!(tick(&world, "2026-03-25T23:00:00Z").len(), 1);
    assert!(!std::path::Path::new(&gone).exists());
}

#[test]
fn three_servers_and_a_restart_deliver_one_digest() {
    let (world, telegram) = with_chat("");
    world.json(&["log", "--summary", "Warm the pot"]);
    world.set_time("2026-03-25T23:00:00Z");
    let servers = [world.mcp(), world.mcp(), world.mcp()];
    let delivered = || world.database().query_row("SELECT count(message_id) FROM outbox", [], |row| row.get(0));
    eventually("the digest is delivered", || delivered() == Ok(1));
    drop(servers);

    // The next day's file shows that a restarted server has been through its schedule.
    world.set_time("2026-03-26T00:10:00Z");
    let other = world.folder("other");
    world.json(&["list", "--workspace", &other]);
    let _restarted = world.mcp();
    eventually("the scheduler has run", || world.home.join("other/memory/2026-03-26.md").exists());
    assert_eq!(tick(&world, "2026-03-26T00:11:00Z"), NOTHING);
    assert_eq!(telegram.methods(), ["sendMessage"]);
    assert_has(&telegram.messages()[0].text, &["Warm the pot"]);
}

#[test]
fn another_server_takes_over_the_schedule() {
    let world = World::new();
    world.json(&["list", "--workspace", &world.folder("other")]);
    let today = world.home.join("other/memory/2026-03-25.md");
    let keeper = world.mcp();
    eventually("the first server runs the schedule", || today.exists());
    let _successor = world.mcp();
    drop(keeper);
    std::fs::remove_file(&today).unwrap();
    eventually("the second server runs it", || today.exists());
}

#[test]
fn ticks_that_race_run_the_review_once() {
    let (world, telegram) = with_chat("");
    world.json(&["log", "--summary", "Warm the pot"]);
    let runs = std::thread::scope(|scope| {
        [(); 4].map(|()| scope.spawn(|| tick(&world, "2026-03-25T23:00:00Z"))).map(|run| run.join().unwrap()).concat()
    });
    assert_eq!((runs.len(), telegram.messages().len()), (1, 1));
}
