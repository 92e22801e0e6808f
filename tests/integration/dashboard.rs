//! The dashboard: who gets in, what its forms change, and that users' text stays text.

use serde_json::{Value, json};

use crate::support::brew::{self, PATH, TEXT as SKILL};
use crate::support::llm::{Llm, Says, lists};
use crate::support::{Browser, Client, HttpServer, Transcript, World, assert_has, assert_lacks, column, items, text};

const PROPOSAL: &str = "/w/1/proposals/P-1";
const LESSONS: &str = "/w/1/lessons";
const TABS: [&str; 6] = ["/w/1", LESSONS, "/w/1/reviews", "/w/1/proposals", "/w/1/trials", "/w/1/system"];

fn propose(world: &World, rationale: &str, new: &str) {
    let patch = json!({"skill": "brew", "old_string": "two minutes", "new_string": new, "rationale": rationale,
        "title": rationale, "evidence": ["LRN-20260325-001"]});
    world.mcp().call("propose_patch", patch);
}

fn with_proposal() -> World {
    let world = brew::world();
    world.json(&["log", "--summary", "Guests like strong tea"]);
    propose(&world, "The tea was weak.", "four minutes");
    world
}

fn link(world: &World) -> String {
    text(&world.json(&["dashboard"])["url"]).to_owned()
}

fn signed_in(world: &World) -> (HttpServer, Browser) {
    let server = HttpServer::start(world, &[]);
    let mut browser = Browser::new(&server.url);
    assert_eq!(browser.get(&link(world)).0, 200);
    (server, browser)
}

fn statuses(world: &World, command: &str, list: &str) -> String {
    column(&world.json(&[command])[list], "status").join(" ")
}

#[test]
fn neither_a_token_nor_no_auth_opens_the_dashboard() {
    let world = with_proposal();
    let token = text(&world.json(&["token", "create"])["token"]).to_owned();
    let server = HttpServer::start(&world, &["--no-auth"]);
    let mut owner = Browser::new(&server.url);
    owner.get(&link(&world));
    let (name, secret) =
        owner.cookie.split_once('=').map(|(name, secret)| (name.to_owned(), secret.to_owned())).unwrap();
    let form = format!("decision=approve&csrf={}", owner.csrf(PROPOSAL));
    let unused_code = link(&world).rsplit('=').next().unwrap().to_owned();
    for header in [
        ("accept", "text/html".to_owned()),
        ("authorization", format!("Bearer {token}")),
        ("cookie", format!("{name}={token}")),
        ("cookie", format!("{name}={unused_code}")),
    ] {
        let headers = [(header.0, &*header.1), ("content-type", "application/x-www-form-urlencoded")];
        for path in TABS.into_iter().chain(["/", PROPOSAL, &format!("/sign-in?code={token}")]) {
            let (status, page) = server.send("GET", path, &headers, "");
            assert_eq!(status, 401, "{path} {header:?}");
            assert_has(&page, &["evolve dashboard"]);
        }
        for path in [PROPOSAL, LESSONS, "/w/1/system"] {
            assert_eq!(server.send("POST", path, &headers, &form).0, 401, "{path} {header:?}");
        }
    }
    assert_eq!(statuses(&world, "proposals", "proposals"), "pending");
    assert_eq!(server.send("POST", "/mcp", &[("authorization", &format!("Bearer {secret}"))], "{}").0, 401);
    assert_eq!(server.send("GET", "/", &[("cookie", &owner.cookie), ("host", "other.example")], "").0, 403);
    assert_eq!([world.files_with(&secret), world.files_with(&unused_code)].concat(), [""; 0]);
}

#[test]
fn a_link_works_once_and_a_session_outlives_the_server_until_it_is_too_old() {
    let world = World::new();
    let server = HttpServer::start(&world, &[]);
    let [used, late] = [link(&world), link(&world)].map(|link| link.replace(&server.url, ""));
    let mut browser = Browser::new(&server.url);
    assert_eq!([browser.get(&used).0, Browser::new(&server.url).get(&used).0, browser.get(&used).0], [200, 401, 200]);
    assert_has(&browser.set_cookie, &["HttpOnly", "SameSite=Lax"]);
    drop(server);
    for (time, status) in [("2026-03-25T12:20:00Z", 200), ("2026-04-24T13:00:00Z", 401)] {
        let server = HttpServer::start(world.set_time(time), &[]);
        browser.url.clone_from(&server.url);
        assert_eq!([browser.get("/").0, Browser::new(&server.url).get(&late).0], [status, 401], "{time}");
    }
}

#[test]
fn signing_out_ends_one_session_or_all() {
    let world = World::new();
    let (server, first) = signed_in(&world);
    let [mut second, mut third] = [(); 2].map(|()| Browser::new(&server.url));
    second.get(&link(&world));
    third.get(&link(&world));
    let csrf = third.csrf("/w/1/system");
    third.clone().post("/sign-out", &[], &[("csrf", &csrf)]);
    assert_eq!([third.get("/").0, second.get("/").0], [401, 200]);
    let csrf = second.csrf("/w/1/system");
    second.post("/sign-out", &[], &[("csrf", &csrf), ("where", "everywhere")]);
    assert_eq!(first.clone().get("/").0, 401);
}

#[test]
fn a_restore_revives_no_session() {
    let world = World::new();
    let (server, mut browser) = signed_in(&world);
    world.json(&["backup"]);
    let csrf = browser.csrf("/w/1/system");
    browser.clone().post("/sign-out", &[], &[("csrf", &csrf)]);
    drop(server);
    world.json(&["restore"]);
    let server = HttpServer::start(&world, &[]);
    browser.url.clone_from(&server.url);
    assert_eq!(browser.get("/").0, 401);
}

#[test]
fn a_form_needs_its_own_sessions_csrf_value_and_our_origin() {
    let world = with_proposal();
    let (server, mut browser) = signed_in(&world);
    let mut other = Browser::new(&server.url);
    other.get(&link(&world));
    let (own, others) = (browser.csrf(PROPOSAL), other.csrf(PROPOSAL));
    for (csrf, site) in [("", "same-origin"), (&others, "same-origin"), (&own, "cross-site"), (&own, "same-site")] {
        let sent = browser.post(PROPOSAL, &[("sec-fetch-site", site)], &[("csrf", csrf), ("decision", "approve")]);
        assert_eq!(sent.0, 403, "{csrf} {site}");
    }
    assert_eq!(world.read(PATH), SKILL);
    assert_has(&browser.policy, &["default-src 'none'", "frame-ancestors 'none'"]);
    assert_lacks(&browser.policy, &["unsafe", "script-src"]);
}

#[test]
fn the_owner_approves_votes_and_rolls_back() {
    let world = with_proposal();
    let (_server, mut browser) = signed_in(&world);
    assert_has(
        &browser.page(PROPOSAL),
        &["+2. Steep for four minutes.", "The tea was weak.", "Guests like strong tea"],
    );
    assert_has(&browser.submit(PROPOSAL, &[("decision", "approve")]), &["P-1 is approved."]);
    assert_has(&browser.submit(PROPOSAL, &[("decision", "approve")]), &["P-1 is approved."]);
    assert_eq!(world.read(PATH), SKILL.replace("two minutes", "four minutes"));
    for _tap in 0..2 {
        assert_has(&browser.submit(PROPOSAL, &[("decision", "bad")]), &["0 good, 0 neutral, 1 bad"]);
    }
    assert_has(
        &browser.submit(PROPOSAL, &[("decision", "rollback"), ("reason", "Bitter")]),
        &["rolled back", "Bitter"],
    );
    assert_eq!(world.read(PATH), SKILL);
    let events = world.json(&["events"]);
    let own = items(&events["events"]).iter().filter(|event| event["door"] == "dashboard" && event["subject"] == "P-1");
    assert_eq!(column(&Value::from_iter(own.cloned()), "event"), ["approved", "applied", "voted_bad", "reverted"]);
    assert_has(&browser.page("/w/1/system"), &["voted bad", "slow loop", "2026-03-25 23:00"]);
}

#[test]
fn the_owner_rewords_sends_back_and_rejects() {
    let world = with_proposal();
    let (_server, mut browser) = signed_in(&world);
    let too_long = "Steep well. ".repeat(20_000);
    assert_has(
        &browser.submit(PROPOSAL, &[("decision", "reword"), ("text", &too_long)]),
        &["role=\"alert\"", &too_long],
    );
    let reworded = browser.submit(PROPOSAL, &[("decision", "reword"), ("text", "three\r\nminutes")]);
    assert_has(&reworded, &["P-2 has your wording", "+2. Steep for three\n", "+minutes."]);
    assert_has(
        &browser.submit("/w/1/proposals/P-2", &[("decision", "reject"), ("reason", "Too fussy")]),
        &["Too fussy"],
    );
    propose(&world, "Still weak.", "five minutes");
    assert_has(
        &browser.submit("/w/1/proposals/P-3", &[("decision", "send_back"), ("note", "Ask first")]),
        &["sent back"],
    );
    assert_eq!(statuses(&world, "proposals", "proposals"), "stale rejected stale");
    assert_eq!(world.read(PATH), SKILL);
}

#[test]
fn a_pause_holds_an_approval_until_it_is_lifted() {
    let world = with_proposal();
    let (_server, mut browser) = signed_in(&world);
    browser.submit("/w/1/system", &[("switch", "pause")]);
    assert_has(
        &browser.submit(PROPOSAL, &[("decision", "approve")]),
        &["role=\"alert\"", "The way out is under System"],
    );
    assert_eq!(world.read(PATH), SKILL);
    browser.submit("/w/1/system", &[("switch", "resume")]);
    assert_has(&browser.submit(PROPOSAL, &[("decision", "approve")]), &["P-1 is approved."]);
}

#[test]
fn a_proposal_is_decided_only_in_its_own_workspace() {
    let world = with_proposal();
    world.json(&["list", "--workspace", &world.folder("other")]);
    let (_server, mut browser) = signed_in(&world);
    assert_has(&browser.page("/"), &["agent", "other", "1 waiting for you"]);
    let csrf = browser.csrf(PROPOSAL);
    let (_, page) = browser.post("/w/2/proposals/P-1", &[], &[("csrf", &csrf), ("decision", "approve")]);
    assert_has(&page, &["belongs to another workspace"]);
    assert_eq!(world.read(PATH), SKILL);
}

#[test]
fn a_trial_shows_its_uncertainty() {
    let world = with_proposal();
    brew::uses(&world, 1, "pass");
    world.json(&["approve", "P-1", "--yes"]);
    brew::uses(&world, 3, "pass");
    // After n passes in n uses, the quantile q is the (n + 1)th root of q, and P(after > before) is 4 / (2 + 4).
    let expected = ["1 of 1 passed; likely 22% to 97%", "3 of 3 passed; likely 47% to 99%", "<b>67%</b>"];
    assert_has(&signed_in(&world).1.page("/w/1/trials"), &expected);
}

#[test]
fn lessons_are_filtered_chained_and_resolved() {
    let world = World::new();
    let log = |summary: &str, more: &[&str]| world.json(&[&["log", "--summary", summary], more].concat());
    world.set_time("2026-02-01T12:00:00Z");
    log("Kettle leaks", &["--type", "error", "--pattern-key", "kettle", "--area", "infra"]);
    world.set_time("2026-03-25T12:00:00Z");
    log("Kettle drips", &["--type", "error", "--pattern-key", "kettle"]);
    log("Cups chip", &[]);
    world.json(&["update", "LRN-20260325-001", "--verdict", "helped"]);
    let (_server, mut browser) = signed_in(&world);
    let listed = |browser: &mut Browser, query: &str| {
        let page = browser.page(&format!("{LESSONS}?{query}"));
        let mut found: Vec<_> = ["leaks", "drips", "chip"].into_iter().filter(|word| page.contains(word)).collect();
        found.sort_by_key(|word| page.find(word));
        found.join(" ")
    };
    for (query, expected) in [
        ("q=&status=&kind=&area=&older=&order=", "chip drips leaks"),
        ("q=kettle&order=oldest", "leaks drips"),
        ("q=LRN-20260325-001", "chip"),
        ("kind=learning", "chip"),
        ("area=infra", "leaks"),
        ("older=30", "leaks"),
        ("order=repeated", "drips leaks chip"),
        ("status=closed", ""),
    ] {
        assert_eq!(listed(&mut browser, query), expected, "{query}");
    }
    log("Glob src/**/a/** and 2**3 or 4**5, but **not** `this`", &[]);
    assert_has(&browser.page(LESSONS), &["src/**/a/** and 2**3 or 4**5, but <strong>not</strong> <code>this</code>"]);
    assert_has(&browser.page(LESSONS), &["seen 2×", "helped 1×"]);
    assert_has(&browser.page("/w/1/lessons/ERR-20260325-001"), &["Recurrence chain", "Kettle leaks"]);

    browser.submit(LESSONS, &[("lesson.ERR-20260201-001", "on"), ("resolve", "LRN-20260325-001")]);
    assert_eq!(listed(&mut browser, "status=open"), "drips leaks");
    assert_has(&browser.submit(LESSONS, &[("state", "resolved")]), &["no lesson is selected"]);
    let many = [
        ("lesson.ERR-20260201-001", "on"),
        ("lesson.gone", "on"),
        ("lesson.ERR-20260325-001", "on"),
        ("state", "resolved"),
    ];
    assert_has(&browser.submit(LESSONS, &many), &["2 of 3 were changed", "gone"]);
    assert_eq!(statuses(&world, "list", "entries"), "resolved resolved resolved pending");
}

#[test]
fn users_text_stays_text_on_every_page() {
    const MARKUP: &str = "\"><script>alert(1)</script> `<u>` **<u>** </textarea>";
    let world = brew::world();
    let fields = ["--summary", "--details", "--suggested-action", "--area", "--pattern-key", "--tags"];
    world.json(&[&["log"][..], &fields.map(|field| [field, MARKUP]).concat()].concat());
    propose(&world, MARKUP, "<script>4</script>");
    world.json(&["review", "--html", "day.html"]);
    let (_server, mut browser) = signed_in(&world);
    let search = format!("{LESSONS}?{}", serde_urlencoded::to_string([("q", MARKUP)]).unwrap());
    let paths = [
        "/w/1",
        LESSONS,
        &search,
        "/w/1/lessons/LRN-20260325-001",
        "/w/1/reviews",
        "/w/1/reviews/today",
        "/w/1/proposals",
        PROPOSAL,
    ];
    for page in paths.map(|path| browser.page(path)).into_iter().chain([world.read("day.html")]) {
        assert_has(&page, &["&lt;script&gt;"]);
        assert_lacks(&page, &["<script", "<u>"]);
    }
}

#[test]
fn empty_pages_say_what_to_do_and_bad_addresses_name_the_cause() {
    let world = World::new();
    let (_server, mut browser) = signed_in(&world);
    let hints = ["evolve ingest", "evolve log", "evolve init", "evolve distill", "Approve a proposal", "review --send"];
    for (path, hint) in TABS.into_iter().zip(hints) {
        assert_has(&browser.page(path), &[hint]);
    }
    for (path, status, cause) in [
        ("/nowhere", 404, "nothing at this address"),
        ("/w/9", 400, "no workspace has the number 9"),
        ("/w/1/lessons?older=soon", 400, "cannot be &quot;soon&quot;"),
        ("/w/1/reviews/2026-03-26", 400, "in the future"),
        ("/w/1/proposals/P-7", 400, "there is no proposal P-7"),
    ] {
        let (got, page) = browser.get(path);
        assert_eq!(got, status, "{path}");
        assert_has(&page, &[cause]);
    }
}

#[test]
fn the_reflect_job_is_off_until_there_is_a_model() {
    let world = World::new();
    let next_run = || signed_in(&world).1.page("/w/1/system");
    let off = r#"reflect</div></td><td data-label="Last run"><div>never</div></td><td data-label="Next"><div>off<"#;
    assert_has(&next_run(), &[off]);
    world.configure(&Llm::start(|_| Says::Nothing).config("m"));
    assert_lacks(&next_run(), &[off]);
}

#[test]
fn a_days_page_has_its_reflection_and_a_models_lesson_is_marked() {
    let llm = Llm::start(|asked| {
        let answer = match asked.task() {
            "reflect" => json!({"error_causes": [
                {"text": "Nobody plugged <u>it</u> in.", "evidence": asked.ids("error")},
                {"text": "Invented.", "evidence": ["call-99"]},
            ]}),
            _ => {
                json!({"lessons": [{"summary": "The oven trips the fuse", "action": "Mind the oven.", "evidence": asked.ids("note")}]})
            }
        };
        lists(answer).into()
    });
    let world = World::new();
    world.configure(&format!("[schedule]\nreflect = 'off'\n{}", llm.config("m")));
    ingest_session(&world, 24, 3);
    world.write("memory/2026-03-24.md", "- The oven trips the fuse when the kettle is on.\n");
    world.json(&["reflect"]);
    let (_server, mut browser) = signed_in(&world);
    assert_has(&browser.page("/w/1/reviews/2026-03-24"), &["Nobody plugged &lt;u&gt;it", "Dropped", "call-99"]);
    assert_has(&browser.page(LESSONS), &[">model-written<"]);
}

/// A session on a day of March in which one call fails, always in the same way, and `worked` others succeed.
fn ingest_session(world: &World, day: u32, worked: u32) {
    let session = Transcript::new(&format!("s{day}"), &format!("2026-03-{day}T09:00:00Z"));
    let failed = session.fails("brew", "Error: the kettle is unplugged");
    (0..worked).fold(failed, |session, cup| session.works(&format!("pour --cup {cup}"))).ingest(world);
}

#[test]
fn the_charts_and_reviews_show_the_recorded_calls_without_writing() {
    let world = World::new();
    ingest_session(&world, 17, 1);
    ingest_session(&world, 24, 3);
    let (_server, mut browser) = signed_in(&world);
    let success = "Tool success. 2026-03-17: 50% (2 calls); 2026-03-24: 75% (4 calls)";
    let repeats = "Repeat rate. 2026-03-16: 0.0 (0 repeats in 2 calls); 2026-03-23: 25.0 (1 repeat in 4 calls)";
    assert_has(&browser.page("/w/1"), &[success, repeats]);
    assert_has(&browser.page("/w/1/reviews"), &["Tuesday, 17 March 2026", "Tuesday, 24 March 2026"]);
    assert_has(&browser.page("/w/1/reviews/2026-03-24"), &["the kettle is unplugged", "seen in an earlier session"]);
    assert_lacks(&world.read("memory/2026-03-24.md"), &["Daily review"]);
}

#[test]
fn a_shared_page_covers_a_day_or_seven_and_loads_nothing() {
    let world = World::new();
    for (day, summary) in [(18, "Too early"), (19, "First day"), (25, "Last day")] {
        world.set_time(&format!("2026-03-{day}T12:00:00Z")).json(&["log", "--summary", summary]);
    }
    world.json(&["review", "--date", "2026-03-19", "--html", "day.html"]);
    world.json(&["review", "--week", "--html", "week.html"]);
    let (day, week) = (world.read("day.html"), world.read("week.html"));
    assert_has(&day, &["Thursday, 19 March 2026", "First day"]);
    assert_lacks(&day, &["Too early", "Last day"]);
    assert_has(&week, &["19 March – 25 March 2026", "First day", "Last day", "<style>"]);
    assert_lacks(&week, &["Too early", "href=", "src=", "url(", "<form"]);
    assert_has(&world.run(&["review", "--html", "missing/day.html"]).failure(), &["cannot write missing/day.html"]);
}
