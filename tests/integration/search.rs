//! Search by keyword: terms, filters, scope and ids.

use serde_json::{Value, json};

use crate::support::{Client, World, assert_has, column, items, text};

fn summaries(client: &mut impl Client, arguments: Value) -> Vec<String> {
    let found = client.call("search_learnings", arguments);
    let mut summaries: Vec<String> = column(&found["results"], "summary").into_iter().map(str::to_owned).collect();
    summaries.sort();
    summaries
}

#[test]
fn what_one_process_logs_another_finds_at_once() {
    let world = World::new();
    let mut reader = world.mcp();
    assert_eq!(summaries(&mut reader, json!({"query": "lantern"})), [""; 0]);
    let arguments = json!({"type": "learning", "summary": "Trim the lantern", "suggested_action": "Use scissors"});
    world.mcp().call("self_improvement_log", arguments);
    let found = reader.call("search_learnings", json!({"query": "lantern"}));
    let file = world.path(".learnings/LEARNINGS.md");
    let expected = json!([{
        "id": "LRN-20260325-001", "ref": "LRN-20260325-001", "kind": "learning", "summary": "Trim the lantern",
        "suggested_action": "Use scissors", "status": "pending", "file": file, "line": 3, "score": 1.0, "logged": "2026-03-25",
    }]);
    assert_eq!((&found["results"], text(&found["mode"])), (&expected, "keyword"));
    assert_has(text(&found["warnings"][0]), &["keyword only"]);

    world.write(&file, world.read(&file).replace("lantern", "candles"));
    assert_eq!(summaries(&mut reader, json!({"query": "lantern candle"})), ["Trim the candles"]);
}

#[test]
fn words_are_stemmed_and_chinese_needs_no_spaces() {
    let world = World::new();
    let mut mcp = world.mcp();
    let [english, chinese] = ["Migrations failed in the café", "部署前先备份数据库"];
    for summary in [english, chinese] {
        mcp.call("self_improvement_log", json!({"type": "learning", "summary": summary}));
    }
    for (query, expected) in
        [("failing migration", english), ("CAFE", english), ("如何备份", chinese), ("備份", chinese), ("库", chinese)]
    {
        assert_eq!(summaries(&mut mcp, json!({"query": query})), [expected], "{query}");
    }
}

#[test]
fn colour_codes_do_not_hide_a_word() {
    let world = World::new();
    world.json(&["log", "--type", "error", "--summary", "No start", "--error", "\x1b[1;31mEADDRINUSE\x1b[0m"]);
    assert_eq!(column(&world.json(&["search", "eaddrinuse"])["results"], "summary"), ["No start"]);
}

#[test]
fn quotes_operators_and_paths_are_just_text() {
    let world = World::new();
    let mut mcp = world.mcp();
    mcp.call("self_improvement_log", json!({"type": "error", "summary": "Cannot open src/main.rs"}));
    for query in
        [r#""main"#, "NOT main", "summary:main*", "NEAR(main", r"C:\src\main.rs", "-main", "main'; DROP TABLE items;--"]
    {
        assert_eq!(summaries(&mut mcp, json!({"query": query})).len(), 1, "{query}");
    }
    for arguments in [json!({"query": "\"*()"}), json!({"query": "%"}), json!({"query": "main", "area": "' OR 1=1 --"})]
    {
        assert_eq!(summaries(&mut mcp, arguments), [""; 0]);
    }
}

#[test]
fn filters_narrow_the_results() {
    let world = World::new();
    world.write(
        ".learnings/ERRORS.md",
        "## [ERR-20260301-001] pump a\n**Logged**: 2026-03-01\n**Status**: Fixed\n**Area**: infra | plumbing\n\n\
         ## [ERR-20260302-001] pump b\n**Logged**: 2026-03-02\n**Status**: open\n**Area**: docs\n- Pattern-Key: pump.dry\n",
    );
    let mut mcp = world.mcp();
    mcp.call("remember", json!({"text": "pump c"}));
    mcp.call("remember", json!({"text": "pump d", "kind": "fact"}));
    for (filter, value, expected) in [
        ("kind", "error", &["pump a", "pump b"][..]),
        ("kind", "note", &["pump c"]),
        ("kind", "memory", &["pump d"]),
        ("kind", "feature", &[]),
        ("status", "resolved", &["pump a"]),
        ("status", "pending", &["pump b"]),
        ("area", "Plumbing", &["pump a"]),
        ("pattern_key", "pump.dry", &["pump b"]),
        ("since", "2026-03-02", &["pump b", "pump c", "pump d"]),
    ] {
        assert_eq!(summaries(&mut mcp, json!({"query": "pump", filter: value})), expected, "{filter} {value}");
    }
}

#[test]
fn five_results_are_the_default() {
    let world = World::new();
    world.write("memory/2026-03-01.md", (0..9).map(|n| format!("- pump {n}\n")).collect::<String>());
    assert_eq!(items(&world.json(&["search", "pump"])["results"]).len(), 5);
    assert_eq!(items(&world.json(&["search", "pump", "--limit", "7"])["results"]).len(), 7);
}

#[test]
fn other_workspaces_are_searched_only_when_asked() {
    let world = World::new();
    world.json(&["log", "--summary", "Bleed the radiator", "--workspace", &world.folder("other")]);
    assert_eq!(world.json(&["search", "radiator"])["results"], json!([]));
    assert_eq!(column(&world.json(&["search", "radiator", "--all"])["results"], "workspace"), ["other"]);
    assert_eq!(summaries(&mut world.mcp(), json!({"query": "radiator", "scope": "all"})), ["Bleed the radiator"]);
}

#[test]
fn a_dropped_keyword_index_is_rebuilt_unasked() {
    let world = World::new();
    world.json(&["log", "--summary", "Bleed the radiator"]);
    for table in ["keywords", "keyword_recent", "keyword_profiles", "keyword_totals"] {
        world.database().execute_batch(&format!("DROP TABLE {table}")).unwrap();
        assert_eq!(column(&world.json(&["search", "radiator"])["results"], "id"), ["LRN-20260325-001"]);
    }
}

#[test]
fn an_item_is_found_the_same_before_and_after_it_moves_into_the_full_text_index() {
    let world = World::new();
    let mut mcp = world.mcp();
    mcp.call("search_learnings", json!({"query": "anything"}));
    for number in 0..70 {
        mcp.call("self_improvement_log", json!({"type": "learning", "summary": format!("Oil hinge{number} today")}));
        for earlier in [0, number] {
            let query = json!({"query": format!("hinge{earlier}"), "limit": 1});
            assert_eq!(summaries(&mut mcp, query), [format!("Oil hinge{earlier} today")]);
        }
    }
    let waiting: u32 = world.database().query_row("SELECT count(*) FROM keyword_recent", [], |row| row.get(0)).unwrap();
    assert!((1..32).contains(&waiting), "{waiting}");

    let file = ".learnings/LEARNINGS.md";
    world.write(file, world.read(file).replace("hinge0 ", "latch ").replace("hinge69 ", "latch "));
    assert_eq!(summaries(&mut mcp, json!({"query": "latch"})), ["Oil latch today"; 2]);
    let gone = summaries(&mut mcp, json!({"query": "hinge0 hinge69"}));
    assert!(gone.iter().all(|summary| !summary.contains("latch")), "{gone:?}");
}

#[test]
fn a_word_in_a_long_lessons_summary_beats_many_short_lessons_that_only_mention_it() {
    let world = World::new();
    let entry = |number: usize, summary: &str, details: &str| {
        format!("## [LRN-20260101-{number:03}] insight\n\n### Summary\n{summary}\n\n### Details\n{details}\n\n")
    };
    let mut file = entry(0, "Kafka: kafka consumers stall after a rebalance", "Raise the poll interval");
    file.extend((1..200).map(|number| entry(number, &format!("Chore number{number} is done"), "It ran beside kafka")));
    world.write(".learnings/LEARNINGS.md", file);
    assert_has(&first(&world, "kafka"), &["consumers stall"]);
}

#[test]
fn a_damaged_keyword_index_costs_no_entry_and_is_repaired() {
    let world = World::new();
    let mut mcp = world.mcp();
    for number in 0..70 {
        if number == 34 {
            world
                .database()
                .execute_batch("UPDATE keywords_data SET block = x'ffffffffffffffff' WHERE id = 10")
                .unwrap();
        }
        mcp.call("self_improvement_log", json!({"type": "learning", "summary": format!("Oil hinge{number} today")}));
    }
    assert_eq!(items(&world.json(&["list"])["entries"]).len(), 70);
    assert_eq!(first(&world, "hinge3"), "Oil hinge3 today");
}

#[test]
fn entries_that_share_the_best_ones_words_or_stand_beside_it_move_up() {
    let world = World::new();
    let entry = |(number, (summary, details)): (usize, &(&str, &str))| {
        format!("## [LRN-20260101-{number:03}] insight\n\n### Summary\n{summary}\n\n### Details\n{details}\n\n")
    };
    let filler = [("Sweep yard", "Use broom"); 9];
    let entries = [
        &[("Pump akin", "Gasket flange torque")],
        &filler[..],
        &[("Pump leaks badly", "Gasket flange torque"), ("Pump beside", "Paint colour shade")],
        &filler[..],
        &[("Pump apart", "Invoice supplier date")],
    ];
    world.write(".learnings/LEARNINGS.md", entries.concat().iter().enumerate().map(entry).collect::<String>());
    for (mode, order) in [("hybrid", ["akin", "beside", "apart"]), ("keyword", ["apart", "beside", "akin"])] {
        let found = world.json(&["search", "pump leaks", "--mode", mode]);
        let expected: Vec<String> = ["leaks badly"].iter().chain(&order).map(|word| format!("Pump {word}")).collect();
        assert_eq!(column(&found["results"], "summary"), expected, "{mode}");
        let scores: Vec<f64> = items(&found["results"]).iter().map(|hit| hit["score"].as_f64().unwrap()).collect();
        assert!(scores[0] == 1.0 && scores.is_sorted_by(|a, b| a >= b), "{scores:?}");
    }
}

fn first(world: &World, query: &str) -> String {
    text(&world.json(&["search", query])["results"][0]["summary"]).to_owned()
}

#[test]
fn an_exact_flag_and_the_parts_of_a_name_are_found() {
    let world = World::new();
    let lessons = ["Pass --dry-run to the script", "Run the script dry", "ConnectionPoolManager leaks", "It broke"];
    for lesson in lessons {
        world.json(&["log", "--summary", lesson]);
    }
    for (query, expected) in [("--dry-run", lessons[0]), ("connection pool", lessons[2]), ("breaking", lessons[3])] {
        assert_eq!(first(&world, query), expected, "{query}");
    }
}

#[test]
fn a_notes_neighbours_date_and_topic_rank_it_but_do_not_make_it_a_result() {
    let world = World::new();
    world.write("memory/2026-01-05.md", "- Moved the greenhouse\n- Bought a valve\n- Tea at four\n");
    world.write("memory/2026-02-09.md", "- Sold a valve\n");
    world.write("memory/2026-03-01.md", "- Heater: needs a flue\n");
    world.write("memory/2026-03-02.md", "- Flue and heater\n");
    let found = world.json(&["search", "valve for the greenhouse"]);
    let mut others = column(&found["results"], "summary");
    others.retain(|summary| !summary.contains("greenhouse"));
    assert_eq!(others, ["Bought a valve", "Sold a valve"], "{found}");
    assert_eq!(first(&world, "valve in February"), "Sold a valve");
    assert_eq!(first(&world, "valve on 2026-01-05"), "Bought a valve");
    assert_eq!(first(&world, "heater flue"), "Heater: needs a flue");
}

#[test]
fn common_words_and_narrow_filters_still_find_an_old_item() {
    let world = World::new();
    let entry =
        |n: usize, summary: &str, status: &str| format!("## [LRN-20260101-{n}] {summary}\n**Status**: {status}\n\n");
    let filler = (3..4_500).map(|n| entry(n, "pump valve hose tank seal", "pending"));
    let old = [entry(1, "pump valve hose tank seal gasket", "pending"), entry(2, "seal of a very old boiler", "fixed")];
    world.write(".learnings/LEARNINGS.md", old.into_iter().chain(filler).collect::<String>());
    let mut mcp = world.mcp();
    let query = "pump valve hose tank seal";
    for _ in 0..2 {
        let found = mcp.call("search_learnings", json!({"query": format!("{query} gasket")}));
        assert_eq!((text(&found["results"][0]["id"]), items(&found["results"]).len()), ("LRN-20260101-1", 5));
        assert_eq!(summaries(&mut mcp, json!({"query": query, "status": "resolved"})), ["seal of a very old boiler"]);
    }
}
