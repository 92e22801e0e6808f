//! Search by meaning: LanceDB, an embeddings endpoint, the real local model, and doing without them.

use std::fs;
use std::net::TcpListener;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::{Client, Embeddings, World, assert_has, column, eventually, items, text};

const LESSON: &str = "Park the car in the shade";

fn with_endpoint() -> (World, Embeddings) {
    let (world, endpoint) = (World::new(), Embeddings::start());
    world.configure(&endpoint.config("small"));
    world.json(&["log", "--summary", LESSON]);
    world.json(&["log", "--summary", "Ask the doctor first"]);
    (world, endpoint)
}

#[track_caller]
fn assert_found_by_meaning(world: &World) {
    let found = world.json(&["search", "automobile"]);
    assert_eq!((column(&found["results"], "summary"), text(&found["mode"])), (vec![LESSON], "hybrid"), "{found}");
}

#[test]
fn each_mode_uses_its_own_index() {
    let (world, endpoint) = with_endpoint();
    assert_eq!(endpoint.inputs("small"), [""; 0], "logging never waits for a model");
    for (mode, expected) in [
        ("keyword", &["Ask the doctor first"][..]),
        ("semantic", &[LESSON]),
        ("hybrid", &["Ask the doctor first", LESSON]),
    ] {
        let found = world.json(&["search", "first automobile", "--mode", mode]);
        let mut summaries = column(&found["results"], "summary");
        summaries.sort();
        assert_eq!((&summaries[..], text(&found["mode"])), (expected, mode));
    }
    assert_eq!(endpoint.inputs("small").iter().filter(|input| *input == LESSON).count(), 1);
}

#[test]
fn a_server_embeds_entries_notes_and_memories_in_the_background() {
    let (world, endpoint) = with_endpoint();
    world.write("memory/2026-03-01.md", "- Rain came through the roof\n");
    world.json(&["remember", "The puppy eats at six", "--kind", "fact"]);
    let mut mcp = world.mcp();
    eventually("all four items are embedded", || endpoint.inputs("small").len() == 4);
    for (query, kind) in [("drizzle", "note"), ("hound", "memory"), ("physician", "learning")] {
        assert_eq!(column(&mcp.call("search_learnings", json!({"query": query}))["results"], "kind"), [kind]);
    }
}

#[test]
fn a_server_finds_by_meaning_what_the_keeper_has_not_stored_yet() {
    let (world, endpoint) = with_endpoint();
    let keeper = fs::File::create(world.evolve_home.join("locks/keeper")).unwrap();
    keeper.lock().unwrap();
    let mut mcp = world.mcp();
    for _ in 0..2 {
        let found = mcp.call("search_learnings", json!({"query": "automobile"}));
        assert_eq!((column(&found["results"], "summary"), &found["warnings"]), (vec![LESSON], &json!([])));
    }
    assert_eq!(endpoint.inputs("small").iter().filter(|input| *input == LESSON).count(), 1);
    assert!(!world.evolve_home.join("vectors").exists());
}

#[test]
fn vectors_obey_filters_edits_and_workspaces() {
    let (world, _endpoint) = with_endpoint();
    world.json(&["log", "--summary", "Wash the car", "--workspace", &world.folder("other")]);
    assert_found_by_meaning(&world);
    assert_eq!(world.json(&["search", "automobile", "--status", "resolved"])["results"], json!([]));
    world.write(".learnings/LEARNINGS.md", world.read(".learnings/LEARNINGS.md").replace("the car", "the bicycle"));
    assert_eq!(world.json(&["search", "automobile"])["results"], json!([]));
}

#[test]
fn a_running_server_follows_what_other_processes_embed_and_rebuild() {
    let (world, _endpoint) = with_endpoint();
    let mut mcp = world.mcp();
    let mut found = |query: &str| mcp.call("search_learnings", json!({"query": query}))["results"].take();
    assert_eq!(column(&found("automobile"), "summary"), [LESSON]);
    world.json(&["log", "--summary", "Rain came in"]);
    world.json(&["search", "drizzle"]);
    assert_eq!(column(&found("drizzle"), "summary"), ["Rain came in"]);
    world.json(&["log", "--summary", "Feed the puppy"]);
    world.json(&["reindex"]);
    assert_eq!(column(&found("hound"), "summary"), ["Feed the puppy"]);
    assert_eq!(column(&found("automobile"), "summary"), [LESSON]);
}

#[test]
fn a_filter_finds_its_items_behind_hundreds_of_nearer_ones() {
    let (world, endpoint) = (World::new(), Embeddings::start());
    world.configure(&endpoint.config("small"));
    let near = (2..500).map(|n| format!("## [LRN-20260101-{n}] car {n}\n**Status**: open\n\n"));
    let far = "## [LRN-20260101-1] car in the rain\n**Status**: fixed\n\n".to_owned();
    world.write(".learnings/LEARNINGS.md", near.chain([far]).collect::<String>());
    let found = world.json(&["search", "automobile", "--status", "resolved"]);
    assert_eq!(column(&found["results"], "summary"), ["car in the rain"]);
}

#[test]
fn a_deleted_index_is_rebuilt_unasked() {
    let (world, _endpoint) = with_endpoint();
    assert_found_by_meaning(&world);
    fs::remove_dir_all(world.evolve_home.join("vectors")).unwrap();
    assert_found_by_meaning(&world);
}

#[test]
fn a_corrupt_index_is_rebuilt_unasked() {
    for damaged in ["lance", "manifest"] {
        let (world, _endpoint) = with_endpoint();
        assert_found_by_meaning(&world);
        let files =
            walkdir::WalkDir::new(world.evolve_home.join("vectors")).into_iter().map(|file| file.unwrap().into_path());
        let files: Vec<_> =
            files.filter(|path| path.is_file() && path.extension().is_some_and(|end| end == damaged)).collect();
        assert!(!files.is_empty());
        files.iter().for_each(|path| fs::write(path, "not what LanceDB wrote").unwrap());
        assert_found_by_meaning(&world);
    }
}

#[test]
fn changing_the_model_rebuilds_the_index() {
    let (world, endpoint) = with_endpoint();
    assert_found_by_meaning(&world);
    world.configure(&endpoint.config("much-larger"));
    assert_found_by_meaning(&world);
    assert!(endpoint.inputs("much-larger").contains(&LESSON.to_owned()));
}

#[test]
fn reindex_returns_when_every_item_has_its_vector() {
    let (world, endpoint) = with_endpoint();
    world.write("memory/2026-03-01.md", (0..70).map(|n| format!("- Note {n}\n")).collect::<String>());
    let indexed = world.json(&["reindex"]);
    assert_eq!(json!([indexed["items"], indexed["embedded"], endpoint.inputs("small").len()]), json!([72, 72, 72]));
    endpoint.set_down(true);
    assert_has(&world.run(&["reindex"]).failure(), &["embedding endpoint", "503"]);
}

#[track_caller]
fn assert_found_by_keyword(found: &Value, cause: &str) {
    assert_eq!((column(&found["results"], "summary"), text(&found["mode"])), (vec![LESSON], "keyword"));
    assert_has(text(&found["warnings"][0]), &["keyword only", cause]);
}

#[test]
fn an_endpoint_that_is_down_leaves_keyword_search() {
    let (world, endpoint) = with_endpoint();
    endpoint.set_down(true);
    assert_found_by_keyword(&world.json(&["search", "shade"]), "503");
    endpoint.set_down(false);
    assert_found_by_meaning(&world);
}

/// The default model, with a hub that hangs up on every connection.
fn without_network() -> World {
    let hub = TcpListener::bind("127.0.0.1:0").unwrap();
    let world = World::new().with_variable("HF_ENDPOINT", format!("http://{}", hub.local_addr().unwrap()));
    std::thread::spawn(move || hub.incoming().for_each(drop));
    world.configure("[embedding]");
    world
}

#[test]
fn without_a_network_it_searches_by_keyword_and_says_so() {
    let world = without_network();
    world.json(&["log", "--summary", LESSON]);
    assert_found_by_keyword(&world.json(&["search", "shade"]), "cannot download");
    assert_found_by_keyword(&world.mcp().call("search_learnings", json!({"query": "shade"})), "download");
}

#[test]
fn a_download_whose_connection_breaks_off_is_tried_again() {
    let hub = TcpListener::bind("127.0.0.1:0").unwrap();
    let world = World::new().with_variable("HF_ENDPOINT", format!("http://{}", hub.local_addr().unwrap()));
    world.configure("[embedding]");
    std::thread::spawn(move || {
        for (tries, mut connection) in hub.incoming().flatten().enumerate() {
            let _ = std::io::Read::read(&mut connection, &mut [0; 4_096]);
            if tries >= 2 {
                let _ = std::io::Write::write_all(&mut connection, b"HTTP/1.1 418 Teapot\r\ncontent-length: 0\r\n\r\n");
            }
        }
    });
    world.json(&["log", "--summary", LESSON]);
    assert_found_by_keyword(&world.json(&["search", "shade"]), "418");
}

/// The default model, from the cache of whoever runs the tests. It is downloaded if it is not there.
fn with_real_model() -> World {
    let cache = std::env::var_os("XDG_CACHE_HOME").map_or(std::env::home_dir().unwrap().join(".cache"), PathBuf::from);
    let for_downloads = std::env::vars().filter(|(name, _)| {
        name.starts_with("HF_") || name.starts_with("SSL_CERT_") || name.to_uppercase().ends_with("_PROXY")
    });
    let world = World::new().with_variable("HF_HOME", cache.join("huggingface"));
    let world = for_downloads.fold(world, |world, (name, value)| world.with_variable(&name, value));
    world.configure("[embedding]");
    world
}

#[test]
fn with_the_real_model_an_english_query_finds_a_chinese_lesson() {
    let world = with_real_model();
    let lessons = ["部署之前必须先备份数据库", "图片太大导致页面加载缓慢", "Use the bare chat id for Telegram"];
    for lesson in lessons {
        world.json(&["log", "--summary", lesson]);
    }
    let found = world.json(&["search", "back up the database before deploying"]);
    assert_eq!([&found["mode"], &found["results"][0]["summary"]], ["hybrid", lessons[0]], "{found}");
    // The second shares a word with a lesson.
    for unrelated in ["sourdough starter hydration", "do bare feet need sunscreen at the beach?"] {
        assert_eq!(world.json(&["search", unrelated])["results"], json!([]), "{unrelated}");
    }
}

#[test]
fn damaged_weights_are_never_used_and_the_hubs_variables_count() {
    let world = with_real_model();
    world.json(&["log", "--summary", LESSON]);
    assert_eq!(world.json(&["search", "shade"])["mode"], "hybrid");
    let command = world.command(&[]);
    let cache = PathBuf::from(command.get_envs().find(|(name, _)| *name == "HF_HOME").unwrap().1.unwrap());
    let model = "ibm-granite--granite-embedding-107m-multilingual";
    let snapshot = world.home.join(format!("hub/models--{model}/snapshots/d6cffd338414d6a1c1f5decfad5fec62eebc90d5"));
    for name in ["1_Pooling/config.json", "config.json", "tokenizer.json", "model.safetensors"] {
        let source = [cache.join("evolve").join(model), cache.join(snapshot.strip_prefix(&world.home).unwrap())];
        world.write(snapshot.join(name), source.iter().find_map(|folder| fs::read(folder.join(name)).ok()).unwrap());
    }
    let (empty, hub) = (world.home.join("empty"), world.home.join("hub"));
    let world =
        world.with_variable("HF_HOME", empty).with_variable("HF_HUB_CACHE", hub).with_variable("HF_HUB_OFFLINE", "1");
    assert_eq!(world.json(&["search", "shade"])["mode"], "hybrid");

    let weights = fs::File::options().write(true).open(snapshot.join("model.safetensors")).unwrap();
    std::os::unix::fs::FileExt::write_all_at(&weights, &[0x55; 4_096], 200 << 20).unwrap();
    assert_found_by_keyword(&world.json(&["search", "shade"]), "model.safetensors is damaged");
    assert_has(&world.run(&["doctor"]).stdout, &["failed   model", "checksum", "HF_HUB_OFFLINE"]);
}

#[test]
fn the_score_floor_hides_neither_a_unique_name_nor_what_passes_a_filter() {
    let world = with_real_model();
    let lesson = "The billing schema is shared";
    world.json(&["log", "--summary", lesson, "--details", "Ask Marguerite before changing it"]);
    world.json(&["log", "--type", "error", "--summary", "The export stops half way"]);
    world.json(&["log", "--summary", "Use the bare chat id for Telegram"]);
    let found = |arguments: &[&str]| world.json(&[&["search"], arguments].concat())["results"].take();
    assert_eq!(found(&["what did Marguerite say"])[0]["summary"], lesson);
    assert_eq!(found(&["Marguerite said the export stops half way", "--kind", "learning"])[0]["summary"], lesson);
    assert_eq!(found(&["a recipe for lemon cake", "--kind", "learning"]), json!([]));
}

#[test]
fn the_demo_plays_the_whole_loop_with_the_model_and_without() {
    for (world, mode) in [(with_real_model(), "hybrid"), (without_network(), "keyword")] {
        fs::remove_dir_all(&world.evolve_home).unwrap();
        let demo = world.json(&["demo"]);
        let results = |name: &str| {
            items(&demo["steps"])
                .iter()
                .filter(|step| step["step"] == name)
                .map(|step| &step["result"])
                .collect::<Vec<_>>()
        };
        let (logged, found) = (results("self_improvement_log"), results("search_learnings")[0]);
        assert_eq!((&found["results"][0]["id"], text(&found["mode"])), (&logged[0]["id"], mode));
        assert_eq!(logged[1]["recurrence_count"], 2);
        assert_eq!(results("propose_patch")[0]["status"], "pending");
        assert_has(text(&results("solidify")[0]["verdicts"][0]["reason"]), &["improved", "12 of 12 after"]);
        assert_has(text(&results("daily_review")[0]["text"]), &[text(&logged[1]["earlier_action"])]);
        assert!(!world.evolve_home.exists() && fs::read_dir(&world.workspace).unwrap().next().is_none());
    }
}

#[test]
fn a_large_group_is_searched_through_the_index_and_a_small_one_beside_it() {
    let (world, endpoint) = (World::new(), Embeddings::start());
    world.configure(&format!("{}index_from = 500", endpoint.config("a-model-of-24-widths")));
    let notes =
        |range: std::ops::Range<u32>| range.map(|number| format!("- Some rain on day {number}\n")).collect::<String>();
    world.write("memory/2026-03-01.md", notes(0..600) + "- The automobile is red\n");
    world.json(&["log", "--summary", "Call the physician"]);
    world.json(&["reindex"]);
    let is_indexed = |rows: u32| {
        let sql = "SELECT count(*) FROM state WHERE key = 'vectors.index' AND value ->> 'rows' >= ? AND value ->> '$.groups[0].kind' = 'note'";
        world.database().query_row(sql, [rows], |row| row.get::<_, bool>(0)).unwrap()
    };
    assert!(is_indexed(602));
    let mut server = world.mcp();
    let mut best = |query: &str| {
        let found = server.call("search_learnings", json!({"query": query, "mode": "semantic", "limit": 1}));
        column(&found["results"], "summary").concat()
    };
    assert_eq!([best("car"), best("doctor")], ["The automobile is red", "Call the physician"]);

    // The server's keeper adds these to the index, and erasing rewrites the files that the search has open.
    world.write("memory/2026-03-02.md", notes(600..700) + "- The hound barks\n");
    best("car");
    eventually("the index has grown", || is_indexed(700));
    world.json(&["erase", "day 17", "--yes"]);
    assert_eq!([best("car"), best("puppy")], ["The automobile is red", "The hound barks"]);
    assert!(is_indexed(700));
}
