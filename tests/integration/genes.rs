//! Genes, capsules, strategies and validation, from a line in a log to the file and back.

use serde_json::{Value, json};

use crate::support::{World, assert_has, assert_lacks, column, eventually, items, text};

const SKILL_FILE: &str = "skills/report/SKILL.md";
const SKILL: &[u8] =
    b"---\r\nname: report\r\ndescription: Writes the report\r\n---\r\n\r\nCaf\xe9 figures come as JSON.";

fn world() -> World {
    let world = World::new();
    world.write(SKILL_FILE, SKILL);
    world
}

fn log_three(world: &World, error: &str) {
    let before = std::fs::read_to_string(world.path("memory/error.log")).unwrap_or_default();
    world.write("memory/error.log", before + &[12, 407, 9].map(|at| format!("{error} at position {at}\n")).concat());
}

fn patching(id: &str, signals: &[&str], validation: &str) -> Value {
    let mutation = json!({"type": "patch", "skill": "report", "template": "Check the JSON before you parse it."});
    json!({"id": id, "name": id, "signals": signals, "mutation": mutation, "validation": [validation]})
}

fn instructing(id: &str, signals: &[&str], validation: &[&str]) -> Value {
    let mutation = json!({"type": "prompt_modification", "template": format!("Follow {id}.")});
    json!({"id": id, "name": id, "signals": signals, "mutation": mutation, "validation": validation})
}

fn adopt(world: &World, records: Value) {
    world.write("genes.json", records.to_string());
    let imported = world.json(&["import", "genes.json"]);
    assert_eq!(imported["skipped"], json!([]));
    world.json(&["accept", text(&imported["quarantine"])]);
}

fn distilled(world: &World) -> Vec<String> {
    column(&world.json(&["distill"])["proposals"], "title").into_iter().map(str::to_owned).collect()
}

fn standing(world: &World, id: &str) -> Value {
    items(&world.json(&["genes"])["genes"]).iter().find(|gene| gene["id"] == id).unwrap().clone()
}

fn record_signals(world: &World, skill: &str, outcome: &str, times: usize) {
    let line = |n| json!({"skill": skill, "outcome": outcome, "ts": format!("2026-03-25T11:{n:02}:00Z")}).to_string();
    world.write("signals.jsonl", (0..times).map(line).collect::<Vec<_>>().join("\n"));
    world.json(&["import", "signals.jsonl"]);
}

#[test]
fn three_log_lines_select_a_gene_whose_validation_passes() {
    let world = world();
    adopt(&world, patching("guard", &["JSON parse error"], "grep -q 'Check the JSON' skills/report/SKILL.md"));
    world.write("memory/error.log", "JSON parse error at position 1\nJSON parse error at position 22\n");
    assert_eq!(distilled(&world), [""; 0]);
    world.write("memory/error.log", world.read("memory/error.log") + "JSON parse error at position 333\n");
    assert_eq!(distilled(&world), ["guard"]);
    assert_eq!(world.bytes(SKILL_FILE), SKILL);

    let card = world.run(&["approve", "P-1", "--yes"]).success();
    assert_has(&card, &["grep -q 'Check the JSON'", "seen 3 times", "Score 5.0", "trial"]);
    assert_eq!(world.bytes(SKILL_FILE), [SKILL, b"\r\n\r\nCheck the JSON before you parse it."].concat());
    let event = &world.json(&["genes"])["events"][0];
    assert_eq!([&event["type"], &event["geneId"], &event["status"]], ["gene_applied", "guard", "success"]);
    assert_has(&world.run(&["events"]).success(), &["selected", "applied"]);
    assert_eq!(distilled(&world), [""; 0], "the same lines must not bring a second fix");

    world.json(&["rollback", "P-1"]);
    assert_eq!(world.json(&["genes"])["events"][0]["status"], "failed");
}

#[test]
fn a_failing_validation_puts_the_file_back_byte_for_byte() {
    let agents: &[u8] = b"\xef\xbb\xbf# Caf\xe9\r\nBe brief.";
    for (gene, file, before) in [
        (patching("guard", &["JSON parse error"], "grep -q 'not there' skills/report/SKILL.md"), SKILL_FILE, SKILL),
        (
            instructing("guard", &["JSON parse error"], &["grep -q Follow AGENTS.md", "test -f gone"]),
            "AGENTS.md",
            agents,
        ),
    ] {
        let world = world();
        world.write(file, before);
        adopt(&world, gene);
        log_three(&world, "JSON parse error");
        assert_eq!(distilled(&world), ["guard"]);
        let message = world.run(&["approve", "P-1", "--yes"]).failure();
        assert_has(&message, &["failed", if file == SKILL_FILE { "not there" } else { "test -f gone" }]);
        assert_eq!(world.bytes(file), before);
        assert_eq!(world.json(&["genes"])["events"][0]["status"], "failed");
    }
}

#[test]
fn validation_has_no_shell_no_secrets_and_only_allowed_programs() {
    let world = world().with_variable("MY_SECRET", "1");
    for (command, why) in [
        ("curl http://127.0.0.1/", "safety.validation_programs"),
        ("./grep x", "safety.validation_programs"),
        ("test -f a && touch b", "needs a shell"),
        ("grep $(id) a", "needs a shell"),
        ("grep 'a", "open quote"),
    ] {
        world.write("genes.json", patching("guard", &["json"], command).to_string());
        assert_has(&world.run(&["import", "genes.json"]).failure(), &[why]);
    }
    world.configure("[safety]\nvalidation_programs = [\"printenv\"]");
    adopt(&world, instructing("guard", &["JSON parse error"], &["printenv PATH", "printenv MY_SECRET"]));
    log_three(&world, "JSON parse error");
    assert_eq!(distilled(&world), ["guard"]);
    assert_has(&world.run(&["approve", "P-1", "--yes"]).failure(), &["`printenv MY_SECRET` ended with"]);
}

#[test]
fn built_in_fixes_come_a_few_at_a_time_and_never_say_gene() {
    let world = world();
    log_three(&world, "Error: the moon is full");
    assert_eq!(distilled(&world), [""; 0], "no match selects nothing");
    for error in ["JSON parse error", "Error: request timed out", "Error: No module named x"] {
        log_three(&world, error);
    }
    let slow_loop = world.json(&["tick", "--now", "2026-03-25T12:31:00Z"]);
    assert_eq!(slow_loop["problems"], json!([]));
    world.set_time("2026-03-25T12:32:00Z");
    assert_eq!(column(&world.json(&["proposals"])["proposals"], "title"), ["Look at what does not parse as JSON"]);
    assert_eq!([distilled(&world).len(), distilled(&world).len()], [1, 0]);

    assert_lacks(&world.run(&["approve", "P-1", "--yes"]).success().to_lowercase(), &["gene"]);
    assert_has(&world.read("PERFORMANCE.md"), &["When JSON does not parse"]);
    world.json(&["reject", "P-2"]);
    world.json(&["genes", "remove", "slow-service"]);
    log_three(&world, "Error: No module named x");
    assert_eq!(distilled(&world), [""; 0], "neither a rejected nor a removed fix comes back");
}

#[test]
fn the_score_is_matches_times_success_rate_and_halved_after_a_use() {
    let world = world();
    let event =
        |day, status| json!({"timestamp": format!("2026-03-0{day}T08:00:00Z"), "geneId": "two", "status": status});
    let (one, two) = (instructing("one", &["quota"], &[]), instructing("two", &["quota", "disk", "DISK", "cpu"], &[]));
    adopt(&world, json!([one, two, event(1, "success"), event(2, "success"), event(3, "failed")]));
    log_three(&world, "Error: disk quota");
    world.json(&["ingest"]);
    assert_eq!([&standing(&world, "one")["score"], &standing(&world, "two")["score"]], [5.0, 12.0]);
    assert_eq!(distilled(&world), ["two"]);

    world.json(&["approve", "P-1", "--yes"]);
    world.json(&["rollback", "P-1"]);
    log_three(&world, "Error: disk quota");
    world.json(&["ingest"]);
    assert_eq!(standing(&world, "two")["score"], 5.0);
    world.set_time("2026-03-26T13:00:00Z");
    assert_eq!(standing(&world, "two")["score"], 10.0);
}

#[test]
fn a_fix_that_keeps_failing_is_stopped_until_it_has_a_new_version() {
    let world = world();
    let mut gene = instructing("guard", &["quota"], &["test -f gone"]);
    adopt(&world, gene.clone());
    for day in 1..=3 {
        world.set_time(&format!("2026-04-0{day}T12:00:00Z"));
        assert_eq!(distilled(&world), [""; 0], "a retry takes new evidence");
        log_three(&world, "Error: disk quota");
        assert_eq!(distilled(&world), ["guard"]);
        world.run(&["approve", &format!("P-{day}"), "--yes"]).failure();
    }
    log_three(&world, "Error: disk quota");
    for _ in 0..2 {
        let skipped = json!(["guard: stopped as a repair loop: P-1, P-2, P-3 had to be undone"]);
        assert_eq!(world.json(&["distill"]), json!({"proposals": [], "skipped": skipped}));
    }
    assert_eq!(world.run(&["events"]).success().matches("repair_loop_stopped").count(), 1);
    gene["version"] = "2".into();
    adopt(&world, gene);
    assert_eq!(distilled(&world), ["guard"]);
}

#[test]
fn a_capsule_goes_step_by_step_when_its_conditions_hold_and_may_end_partly_applied() {
    let world = world();
    let conditions = json!({"minFailureStreak": 5, "environment": "production"});
    let capsule = json!({"id": "c", "genes": ["a", "b", "z"], "order": ["b", "a", "z"], "trigger": ["quota"], "conditions": conditions});
    let [a, b, z] = [("a", "test -f gone"), ("b", "test -d ."), ("z", "test -d .")]
        .map(|(id, validation)| instructing(id, &["something else"], &[validation]));
    adopt(&world, json!({"genes": [a, b, z], "capsules": [capsule]}));
    world.configure("[evolution]\nenvironment = \"production\"");
    log_three(&world, "Error: disk quota");
    assert_eq!(distilled(&world), [""; 0], "the streak is too short");
    log_three(&world, "Error: disk quota");
    world.configure("[evolution]\nenvironment = \"staging\"");
    assert_eq!(distilled(&world), [""; 0], "it is another environment");

    world.configure("[evolution]\nenvironment = \"production\"");
    assert_eq!(distilled(&world), ["b"]);
    assert_eq!(distilled(&world), [""; 0], "the next step waits for this one");
    assert_has(&world.run(&["approve", "P-1", "--yes"]).success(), &["Step 1 of 3"]);
    assert_eq!(distilled(&world), ["a"]);
    world.run(&["approve", "P-2", "--yes"]).failure();
    assert_eq!(distilled(&world), [""; 0], "a failed step ends the run");
    let listed = world.json(&["genes"]);
    let run = items(&listed["events"]).iter().find(|event| event["type"] == "capsule_applied").unwrap();
    assert_eq!(json!([run["status"], run["genesApplied"], run["genesSkipped"]]), json!(["partial", 1, 2]));
}

#[test]
fn the_adaptive_strategy_follows_the_failure_rate() {
    for (failed, expected) in [(3, "balanced"), (4, "harden"), (5, "harden"), (6, "repair-only")] {
        let world = world();
        record_signals(&world, "report", "rejected", failed);
        record_signals(&world, "report", "pass", 10 - failed);
        assert_eq!(world.json(&["genes"])["strategy"]["in_force"], expected);
        world.set_time("2026-03-26T12:00:00Z");
        assert_eq!(world.json(&["genes"])["strategy"]["in_force"], "balanced");
    }
    let world = world().with_variable("EVOLVE_STRATEGY", "reckless");
    assert_has(&world.run(&["distill"]).failure(), &["EVOLVE_STRATEGY", "repair-only"]);
}

#[test]
fn repair_only_neither_drafts_nor_picks_anything_new() {
    let world = world();
    let mut gene = instructing("idea", &["quota"], &[]);
    gene["category"] = "innovate".into();
    adopt(&world, gene);
    log_three(&world, "Error: disk quota");
    world.configure("[evolution]\nstrategy = \"repair-only\"");
    assert_has(text(&world.json(&["distill"])["skipped"][0]), &["held back", "repair-only"]);
    let world = world.with_variable("EVOLVE_STRATEGY", "innovate");
    assert_eq!(distilled(&world), ["idea"]);
    let world = world.with_variable("EVOLVE_STRATEGY", "repair-only");
    assert_eq!(world.json(&["inject", "--yes"])["draws"], json!([]));
}

#[test]
fn a_gene_patches_the_skill_that_its_signals_are_about_unless_that_is_forbidden() {
    let world = world();
    let mutation = json!({"type": "patch", "template": "Ask before {{skill}} runs."});
    let mut gene = json!({"id": "ask", "signals": ["rejected"], "mutation": mutation, "forbidden_paths": ["skills/"]});
    adopt(&world, gene.clone());
    record_signals(&world, "report", "rejected", 3);
    assert_has(&world.json(&["distill"])["skipped"].to_string(), &["forbidden path skills/"]);
    gene["forbidden_paths"] = json!([".git"]);
    adopt(&world, gene);
    assert_has(text(&world.json(&["distill"])["proposals"][0]["diff"]), &["+Ask before report runs."]);
}

#[test]
fn a_kept_change_is_saved_as_a_gene_that_serves_another_workspace() {
    let (world, other) = (world(), "../other");
    world.json(&["log", "--summary", "Free space first", "--error", "Error: disk quota at position 5"]);
    world.json(&["promote", "LRN-20260325-001"]);
    world.json(&["approve", "P-1", "--yes"]);
    assert_has(&world.run(&["genes", "save", "P-1", "space"]).failure(), &["only a kept change"]);
    world.json(&["keep", "P-1"]);
    assert_has(&world.run(&["genes", "save", "P-1", "space", "--validate", "rm x"]).failure(), &["\"rm\""]);
    assert_eq!(world.json(&["genes", "save", "P-1", "space"])["version"], "1.0.0");
    assert_eq!(world.json(&["genes", "save", "P-1", "space", "--validate", "test -d ."])["version"], "2.0.0");

    log_three(&world, "Error: disk quota");
    world.write(format!("{other}/memory/error.log"), world.bytes("memory/error.log"));
    let proposal = &world.json(&["distill", "--workspace", other])["proposals"][0];
    assert_has(text(&proposal["diff"]), &["other/", "+- Free space first"]);
    assert_eq!(proposal["validation"], json!(["test -d ."]));
}

#[test]
fn a_validation_that_floods_its_output_is_ended_with_all_that_it_started() {
    let world = world();
    world.configure("[safety]\nvalidation_programs = [\"sh\"]");
    world.write("check.sh", "exec 9>held\nsleep 600 &\nexec yes\n");
    assert!(std::process::Command::new("mkfifo").arg(world.path("held")).status().unwrap().success());
    // The pipe ends when the child that holds it does.
    let pipe = world.path("held");
    let reader = std::thread::spawn(move || std::fs::read(pipe));
    adopt(&world, patching("guard", &["JSON parse error"], "sh check.sh"));
    log_three(&world, "JSON parse error");
    assert_eq!(distilled(&world), ["guard"]);
    assert_has(&world.run(&["approve", "P-1", "--yes"]).failure(), &["printed more than 64 MiB"]);
    assert_eq!(world.bytes(SKILL_FILE), SKILL);
    eventually("the program's child has ended too", || reader.is_finished());
}
