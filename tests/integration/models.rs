//! Each provider's requests, and what follows each way in which a model fails.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::support::llm::{Llm, Says, lists};
use crate::support::{World, assert_has, assert_lacks, column, items, text};

const CAUSE: &str = "The job ignores the time zone.";

fn with_an_error(world: World, config: &str) -> World {
    world.configure(config);
    world.json(&["log", "--type", "error", "--summary", "The export is in UTC"]);
    world
}

fn good() -> Value {
    lists(json!({"error_causes": [{"text": CAUSE, "evidence": ["ERR-20260325-001"]}]}))
}

fn reflect(world: &World) -> Value {
    world.json(&["reflect", "--date", "today"])
}

fn reflect_with(config: &str) -> Value {
    reflect(&with_an_error(World::new(), config))
}

fn options(body: &Value) -> Vec<&str> {
    body.as_object().unwrap().keys().map(String::as_str).filter(|key| !["model", "messages"].contains(key)).collect()
}

#[test]
fn each_openai_dialect_gets_only_the_options_that_it_knows() {
    for (path, keys, expected, format) in [
        ("/v1/", "model = 'm'", &["max_tokens", "response_format"][..], "json_schema"),
        ("/v1", "model = 'm'\ndialect = 'openai'", &["max_completion_tokens", "response_format"], "json_schema"),
        (
            "/v1",
            "model = 'm'\ndialect = 'ollama'",
            &["max_tokens", "response_format", "reasoning_effort"],
            "json_schema",
        ),
        ("/api/paas/v4", "model = 'glm-4.6'", &["max_tokens", "response_format", "thinking"], "json_object"),
        ("/api/paas/v4", "model = 'glm-5.3'", &["max_tokens", "response_format"], "json_object"),
    ] {
        let llm = Llm::start(|_| good().into());
        let config =
            format!("[[models]]\nprovider = 'openai'\nbase_url = '{}{path}'\napi_key_env = 'KEY'\n{keys}", llm.url);
        let world = with_an_error(World::new().with_variable("KEY", "open-sesame"), &config);
        assert_eq!(column(&reflect(&world)["error_causes"], "text"), [CAUSE]);
        let asked = &llm.asked()[0];
        assert_eq!(asked.path, format!("{}/chat/completions", path.trim_end_matches('/')));
        assert_eq!(asked.headers["authorization"], "Bearer open-sesame");
        assert_eq!((&options(&asked.body)[..], text(&asked.body["response_format"]["type"])), (expected, format));
    }
}

#[test]
fn anthropic_gets_its_headers_and_a_closed_schema() {
    let llm = Llm::start(|asked| if asked.number == 0 { Says::Status(529, "Overloaded") } else { good().into() });
    let config =
        format!("[[models]]\nprovider = 'anthropic'\nbase_url = '{}'\nmodel = 'm'\napi_key = 'sesame'", llm.url);
    assert_eq!(column(&reflect_with(&config)["error_causes"], "text"), [CAUSE]);
    let asked = &llm.asked()[1];
    assert_eq!([&asked.headers["x-api-key"], &asked.headers["anthropic-version"]], ["sesame", "2023-06-01"]);
    assert_eq!(options(&asked.body), ["max_tokens", "system", "output_config"]);
    assert_eq!(column(&asked.body["messages"], "role"), ["user"]);
    let schema = &asked.body["output_config"]["format"]["schema"];
    for object in [schema, &schema["properties"]["error_causes"]["items"]] {
        assert_eq!(object["additionalProperties"], false, "{schema}");
    }
    assert_lacks(&schema.to_string(), &["$ref", "$schema"]);
}

/// A world whose only `claude` is a script that keeps what it was given, and then runs `last_line`.
fn with_fake_claude(last_line: &str, more_config: &str) -> World {
    let world = World::new();
    let folder = world.folder("bin");
    let script = format!(
        "#!/bin/sh\nPATH=/usr/bin:/bin\nprintf '[%s]' \"$@\" >~/arguments\ncat >~/stdin\n{{ ls -A; echo \"$CLAUDECODE\"; }} >~/around\n{last_line}\n"
    );
    world.write(format!("{folder}/claude"), script);
    std::fs::set_permissions(format!("{folder}/claude"), PermissionsExt::from_mode(0o755)).unwrap();
    let config = format!("[[models]]\nprovider = 'claude-cli'\nmodel = 'haiku'\n{more_config}");
    with_an_error(world.with_variable("PATH", folder).with_variable("CLAUDECODE", "1"), &config)
}

#[test]
fn claude_runs_without_tools_or_hooks_in_an_empty_folder() {
    let reply = json!({"subtype": "success", "is_error": false, "result": "", "structured_output": good()});
    let world = with_fake_claude(&format!("echo '{reply}'"), "");
    assert_eq!(column(&reflect(&world)["error_causes"], "text"), [CAUSE]);
    assert_has(
        &world.read("../arguments"),
        &[
            "[-p]",
            "[--safe-mode][--tools][][--strict-mcp-config][--no-session-persistence]",
            "[--model][haiku]",
            "[--json-schema][{",
        ],
    );
    assert_has(&world.read("../stdin"), &["The export is in UTC"]);
    assert_eq!(world.read("../around"), "\n");
}

#[test]
fn a_claude_that_fails_or_hangs_leads_to_the_next_model() {
    let llm = Llm::start(|_| good().into());
    for (last_line, cause) in [
        (r#"echo '{"is_error": true, "result": "Please log in"}'; exit 1"#, "Please log in"),
        ("echo 'unknown option' >&2; exit 1", "unknown option"),
        ("sleep 600", "did not finish"),
    ] {
        let limit = if cause == "did not finish" { "timeout_s = 2" } else { "" };
        let world = with_fake_claude(last_line, &format!("{limit}{}", llm.config("second")));
        let reflection = reflect(&world);
        assert_eq!(reflection["model"], "second");
        assert_has(text(&reflection["notes"][1]), &[cause]);
        assert_has(&world.read("../arguments"), &["[--safe-mode][--tools][]"]);
    }
}

type Fault = fn() -> Says;

const FAULTS: [(Fault, &str); 7] = [
    (|| Says::Text("{\"error_causes\": [".into()), "malformed"),
    (|| Says::Text("{\"answer\": 42}".into()), "missing field"),
    (|| Says::Text(format!("<think>Perhaps {}", good())), "only thinking"),
    (|| Says::Text(" ".into()), "empty"),
    (|| Says::Status(429, "Slow down"), "HTTP 429: Slow down"),
    (|| Says::Status(500, "Out of memory"), "HTTP 500"),
    (|| Says::Status(400, "No response_format here"), "HTTP 400"),
];

#[test]
fn a_fault_gets_one_repair_then_the_next_model_then_the_plain_analysis() {
    for (fault, cause) in FAULTS {
        for (faults, asked, model) in [(1, "a a", json!("a")), (2, "a a b", json!("b")), (9, "a a b b", Value::Null)] {
            let llm = Llm::start(move |asked| if asked.number < faults { fault() } else { good().into() });
            let reflection = reflect_with(&(llm.config("a") + &llm.config("b")));
            assert_eq!((llm.models_asked().as_str(), &reflection["model"]), (asked, &model), "{cause}");
            let notes = reflection["notes"].to_string();
            assert_has(&notes, &[cause]);
            assert_eq!(notes.contains("plain analysis"), model.is_null());
            let repair = &llm.asked()[1];
            assert_eq!(repair.system().contains(cause), !cause.starts_with("HTTP"));
            assert_eq!(repair.body["response_format"].is_null(), cause == "HTTP 400");
        }
    }
}

#[test]
fn an_answer_with_no_claim_is_the_plain_analysis_and_says_why() {
    let llm = Llm::start(|_| lists(json!({})).into());
    assert_has(&reflect_with(&llm.config("a"))["notes"].to_string(), &["plain analysis", "a: it made no claim"]);
}

#[test]
fn closed_thinking_and_a_fence_need_no_repair() {
    let llm = Llm::start(|_| Says::Text(format!("<think>{{no}}</think>\n```json\n{}\n```", good())));
    assert_eq!(column(&reflect_with(&llm.config("a"))["error_causes"], "text"), [CAUSE]);
    assert_eq!(llm.models_asked(), "a");
}

#[test]
fn a_dead_a_silent_and_a_refusing_endpoint_are_passed_over() {
    let llm = Llm::start(|asked| match text(&asked.body["model"]) {
        "silent" => Says::Nothing,
        "locked" => Says::Status(401, "The key open-sesame is wrong"),
        _ => good().into(),
    });
    // Bound, so that nobody else has the port, but not listening.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let dead = llm.config("dead").replace(&llm.url, &format!("http://{}", socket.local_addr().unwrap()));
    let [silent, locked, unset, last] = ["silent", "locked", "unset", "last"].map(|name| llm.config(name));
    let reflection = reflect_with(&format!(
        "{dead}{silent}timeout_s = 2{locked}api_key = 'open-sesame'{unset}api_key_env = 'NONE'{last}"
    ));
    assert_eq!((llm.models_asked().as_str(), text(&reflection["model"])), ("silent silent locked last", "last"));
    let notes = reflection["notes"].to_string();
    assert_has(&notes, &["dead: cannot connect", "silent: no answer within 2 seconds", "HTTP 401", "NONE is not set"]);
    assert_lacks(&notes, &["open-sesame"]);
}

#[test]
fn a_spent_budget_leads_to_the_next_model_until_the_next_day() {
    let llm = Llm::start(|_| good().into());
    let config = format!("{}daily_tokens = 2000\noutput_tokens = 900{}", llm.config("paid"), llm.config("local"));
    let world = with_an_error(World::new(), &config);
    reflect(&world);
    assert_has(&reflect(&world)["notes"].to_string(), &["daily_tokens"]);
    world.set_time("2026-03-26T01:00:00Z").json(&["reflect"]);
    assert_eq!(llm.models_asked(), "paid local paid");
}

#[test]
fn a_task_goes_first_to_the_model_that_names_it() {
    let llm = Llm::start(|_| good().into());
    let world =
        with_an_error(World::new(), &format!("{}{}tasks = ['lessons']", llm.config("strong"), llm.config("cheap")));
    world.json(&["remember", "Warm the pot first"]);
    reflect(&world);
    assert_eq!(llm.models_asked(), "strong cheap");
}

#[test]
fn each_model_gets_as_much_as_its_context_holds() {
    let llm = Llm::start(|_| Says::Status(401, "No"));
    let world = World::new();
    world.configure(&format!("{}{}context_tokens = 64000", llm.config("small"), llm.config("large")));
    let notes: String = (0..80).map(|number| format!("- 第 {number} 条：{}\n", "茶要泡四分钟。".repeat(20))).collect();
    world.write("memory/2026-03-25.md", notes);
    let requests = world.json(&["reflect", "--date", "today", "--dry-run"])["requests"].take();
    let [small, large] = [0, 1].map(|at| text(&items(&requests)[at]["body"]["messages"][1]["content"]));
    assert_eq!(large.lines().count(), 80);
    assert!(large.starts_with(small) && (1_000..2_800).contains(&small.chars().count()), "{small}");
}

#[test]
fn a_bad_model_table_names_its_key() {
    let world = World::new();
    for (keys, named) in [
        ("provider = 'openai'\nmodel = 'm'", "models[0].base_url"),
        ("provider = 'openai'\nmodel = 'm'\nbase_url = 'localhost:11434'", "models[0].base_url"),
        ("provider = 'anthropic'", "models[0].model"),
        ("provider = 'anthropic'\nmodel = 'm'\noutput_tokens = 30000", "models[0].output_tokens"),
        ("provider = 'anthropic'\nmodel = 'm'\ntasks = ['sing']", "models[0].tasks"),
    ] {
        world.configure(&format!("[[models]]\n{keys}"));
        assert_has(&world.run(&["list"]).failure(), &[named]);
    }
}
