//! `evolve init`: what it writes for each host, what it keeps, and how it is undone.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::{
    Client, Generation, HttpServer, Run, World, assert_has, assert_lacks, column, in_repository, items, text,
};

const CLAUDE: &str = "../.claude/settings.json";
const CLAUDE_SERVERS: &str = "../.claude/.claude.json";
const OPENCLAW: &str = "../.openclaw/openclaw.json";
const HERMES: &str = "../.hermes/config.yaml";

const CLAUDE_SAMPLE: &str = r#"{
  "model": "opus",
  "hooks": {
    "Stop": [{ "hooks": [{ "type": "command", "command": "say done" }] }]
  }
}
"#;
const OPENCLAW_SAMPLE: &str = "// my gateway
{
  gateway: { port: 18789 }, // 端口
  /* plugins */
  plugins: {
    allow: ['telegram'],
  },
}
";
const HERMES_SAMPLE: &str = "# my agent
model:
  default: glm-5   # cheap
mcp_servers:
    time:
        command: uvx
plugins:
  enabled:
  - kanban  # boards

# the end
";
const SAMPLES: [(&str, &str); 3] = [(CLAUDE, CLAUDE_SAMPLE), (OPENCLAW, OPENCLAW_SAMPLE), (HERMES, HERMES_SAMPLE)];

fn with_hosts() -> World {
    let world = World::new();
    SAMPLES.iter().for_each(|(file, content)| world.write(file, content));
    world
}

fn settings(world: &World, file: &str) -> Value {
    let content = world.read(file);
    let content = content.trim_start_matches('\u{feff}');
    if file.ends_with(".yaml") {
        serde_yaml_ng::from_str(content).unwrap()
    } else {
        jsonc_parser::parse_to_serde_value(content, &Default::default()).unwrap()
    }
}

/// Every file and folder outside evolve's own home.
fn snapshot(world: &World) -> BTreeMap<PathBuf, String> {
    let all = walkdir::WalkDir::new(&world.home).into_iter().filter_entry(|found| found.path() != world.evolve_home);
    let content = |path: &PathBuf| if path.is_file() { world.read(path) } else { String::new() };
    all.map(|found| found.unwrap().into_path()).map(|path| (path.clone(), content(&path))).collect()
}

fn replace(world: &World, file: &str, old: &str, new: &str) {
    assert_has(&world.read(file), &[old]);
    world.write(file, world.read(file).replacen(old, new, 1));
}

fn server_arguments(world: &World, file: &str) -> Value {
    let found = settings(world, file);
    let servers = [&found["mcp_servers"], &found["mcp"]["servers"], &found["mcpServers"]];
    servers.into_iter().find(|servers| servers.is_object()).unwrap()["evolve"]["args"].clone()
}

#[test]
fn each_host_gets_the_server_its_hooks_and_the_skill() {
    let world = with_hosts();
    assert_eq!(column(&world.json(&["init"])["hosts"], "host"), ["claude-code", "openclaw", "hermes"]);

    for file in [CLAUDE_SERVERS, OPENCLAW, HERMES] {
        assert_eq!(server_arguments(&world, file), json!(["serve"]), "{file}");
        assert_has(&world.read(world.path(file).with_file_name("skills/evolve/SKILL.md")), &["name: evolve"]);
    }
    assert_eq!(fs::metadata(world.path(CLAUDE_SERVERS)).unwrap().permissions().mode() & 0o777, 0o600);
    let hooks = &settings(&world, CLAUDE)["hooks"];
    assert_eq!(hooks.as_object().unwrap().len(), 11);
    assert_eq!(hooks["Stop"][0]["hooks"][0]["command"], "say done");
    assert_eq!(hooks["UserPromptSubmit"][1]["hooks"][0]["server"], "evolve");
    let plugins = &settings(&world, OPENCLAW)["plugins"];
    assert_eq!(plugins["allow"], json!(["telegram", "evolve"]));
    assert_eq!(plugins["entries"]["evolve"]["config"]["env"]["EVOLVE_HOME"], json!(world.evolve_home));
    assert_has(&world.read(OPENCLAW), &["// my gateway", "gateway: { port: 18789 }, // 端口", "/* plugins */"]);
    assert_has(&world.read(HERMES), &["  - kanban  # boards\n  - \"evolve\"\n\n# the end\n", "glm-5   # cheap"]);
    for (installed, source) in [
        ("../.openclaw/extensions/evolve/buttons.js", "integrations/openclaw/buttons.js"),
        ("../.openclaw/extensions/evolve/index.js", "integrations/openclaw/index.js"),
        ("../.hermes/plugins/evolve/__init__.py", "integrations/hermes/__init__.py"),
    ] {
        assert_eq!(world.read(installed), world.read(in_repository(source)));
    }
}

#[test]
fn the_registered_hook_runs_in_a_bare_shell_whatever_the_paths_hold() {
    let world = with_hosts();
    let home = world.folder("it's $HOME; 家");
    let world = world.with_variable("EVOLVE_HOME", &home);
    world.json(&["init"]);
    let error = "Error: the signing key has expired";
    let logged = world.json(&[
        "log",
        "--type",
        "error",
        "--summary",
        "Signing",
        "--error",
        error,
        "--suggested-action",
        "Renew",
    ]);
    let event = json!({
        "hook_event_name": "PostToolUseFailure", "session_id": "s", "cwd": world.workspace,
        "tool_use_id": "t", "tool_name": "Bash", "tool_input": {"command": "make"}, "error": error,
    });
    let hooks = settings(&world, CLAUDE);
    let mut shell = std::process::Command::new("/bin/sh");
    shell.args(["-c", text(&hooks["hooks"]["PostToolUseFailure"][0]["hooks"][0]["command"])]);
    shell.env_clear().env("HOME", &world.home);
    assert_has(&Run::of(&mut shell, event.to_string()).success(), &[text(&logged["id"])]);
    assert_eq!(settings(&world, HERMES)["mcp_servers"]["evolve"]["env"]["EVOLVE_HOME"], home);
}

#[test]
fn files_as_people_save_them_are_set_up_once_and_restored_byte_for_byte() {
    let forms: [fn(&str) -> String; 6] = [
        str::to_owned,
        |content| content.replace('\n', "\r\n"),
        |content| format!("\u{feff}{content}"),
        |content| content.trim_end().to_owned(),
        |_| String::new(),
        |_| "\u{feff}\r\n".to_owned(),
    ];
    for form in forms {
        let world = World::new();
        SAMPLES.iter().for_each(|(file, content)| world.write(file, form(content)));
        let before = snapshot(&world);
        assert_has(&world.run(&["init", "--dry-run"]).success(), &["mcp_servers.evolve", "Nothing was changed"]);
        assert_eq!(snapshot(&world), before);

        assert_eq!(world.json(&["init"])["changed"], true);
        for (file, content) in SAMPLES {
            let (written, original) = (world.read(file), form(content));
            assert_has(&settings(&world, file).to_string(), &["evolve"]);
            assert_eq!(written.starts_with('\u{feff}'), original.starts_with('\u{feff}'));
            let crlf_ends = if original.contains('\r') { written.matches('\n').count() } else { 0 };
            assert_eq!(written.matches("\r\n").count(), crlf_ends, "{written:?}");
        }
        let installed = snapshot(&world);
        assert_eq!(world.json(&["init"])["changed"], false);
        assert_eq!(snapshot(&world), installed);

        world.json(&["init", "--undo"]);
        assert_eq!(snapshot(&world), before);
        assert_eq!(world.json(&["init", "--undo"])["changed"], false);
    }
}

#[test]
fn yaml_in_each_style_keeps_its_values_and_comments() {
    for (original, enabled) in [
        ("mcp_servers: {}  # note\nplugins:  # note\n", json!(["evolve"])),
        ("mcp_servers: ~\nplugins:\n  enabled: []  # note\n", json!(["evolve"])),
        ("mcp_servers: {a: {command: 'x #y'}} # note\nplugins: {enabled: [a]}\n", json!(["a", "evolve"])),
        ("---\n\"plugins\":\n\n  # note\n  enabled:\n      - a\n  disabled: []\n...\n", json!(["a", "evolve"])),
        ("plugins:\n  enabled: [\n    a,\n    b\n  ]\n# note\nports:\n  1: one\n", json!(["a", "b", "evolve"])),
        (
            "soul: |\n  plugins:\n    enabled: no\n  # note\nmcp_servers: &servers\n  a: {command: x}\n",
            json!(["evolve"]),
        ),
        ("soul: |\n  Be kind.\n  # note\n", json!(["evolve"])),
        ("# note\n# mcp_servers:\n#   a: b\n", json!(["evolve"])),
        ("{}\n", json!(["evolve"])),
    ] {
        let world = World::new();
        world.write(HERMES, original);
        let before = settings(&world, HERMES);
        world.json(&["init"]);
        assert_eq!(settings(&world, HERMES)["plugins"]["enabled"], enabled, "{original}");
        assert_eq!(server_arguments(&world, HERMES), json!(["serve"]), "{original}");

        // After an edit of the user's, undoing has to find our lines again.
        world.write(HERMES, format!("# mine\n{}", world.read(HERMES)));
        world.json(&["init", "--undo"]);
        assert_lacks(&world.read(HERMES), &["evolve"]);
        assert_eq!(world.read(HERMES).matches("# note").count(), original.matches("# note").count(), "{original}");
        for pointer in ["/soul", "/ports", "/mcp_servers/a", "/plugins/enabled"] {
            assert_eq!(settings(&world, HERMES).pointer(pointer), before.pointer(pointer), "{original}");
        }
    }
}

#[test]
fn undo_keeps_what_the_user_changed_since() {
    let world = with_hosts();
    world.json(&["init"]);
    replace(&world, OPENCLAW, "18789", "2000");
    replace(&world, HERMES, "plugins:", "    later:\n        command: x\nplugins:");
    replace(&world, HERMES, "      env:\n", "      timeout: 9\n      env:\n");
    let mut claude = settings(&world, CLAUDE);
    let theirs = json!({"type": "command", "command": "lint"});
    claude["hooks"]["PreToolUse"][0]["hooks"].as_array_mut().unwrap().push(theirs.clone());
    claude["hooks"]["PreCompact"][0]["hooks"][0]["timeout"] = json!(99);
    world.write(CLAUDE, claude.to_string());
    world.write("../.claude/skills/evolve/SKILL.md", "my own words");
    assert_eq!(world.json(&["init"])["changed"], false);

    assert_has(&world.run(&["init", "--undo"]).success(), &["SKILL.md is not as evolve wrote it"]);
    assert_eq!(world.read(OPENCLAW), OPENCLAW_SAMPLE.replace("18789", "2000"));
    assert_eq!(world.read(HERMES), HERMES_SAMPLE.replace("plugins:", "    later:\n        command: x\nplugins:"));
    let mut expected: Value = serde_json::from_str(CLAUDE_SAMPLE).unwrap();
    expected["hooks"]["PreToolUse"] = json!([{"hooks": [theirs]}]);
    assert_eq!(settings(&world, CLAUDE), expected);
    assert_eq!(world.read("../.claude/skills/evolve/SKILL.md"), "my own words");
}

#[test]
fn undo_works_without_its_receipts() {
    let world = with_hosts();
    world.json(&["init"]);
    fs::remove_dir_all(world.evolve_home.join("setup")).unwrap();
    world.json(&["init", "--undo"]);
    SAMPLES.iter().for_each(|(file, content)| assert_eq!(world.read(file), *content));
    assert!(!world.path("../.openclaw/extensions/evolve/index.js").exists());
}

#[test]
fn a_program_that_moved_replaces_its_old_lines() {
    let world = with_hosts();
    let (before, bin) = (snapshot(&world), world.folder(".evolve/bin"));
    world.json(&["init"]);
    let link = format!("{bin}/evolve");
    symlink(world.command(&[]).get_program(), &link).unwrap();
    let world = world.with_variable("PATH", bin);
    assert_eq!(world.json(&["init"])["changed"], true);

    assert_eq!(world.read(CLAUDE).matches(" hook claude-code").count(), 11);
    assert_eq!(world.read(CLAUDE).matches(&link).count(), 11);
    assert_eq!(settings(&world, HERMES)["mcp_servers"]["evolve"]["command"], link);
    assert_eq!(settings(&world, "../.hermes/plugins/evolve/launch.json")["command"], link);
    world.json(&["init", "--undo"]);
    assert_eq!(snapshot(&world), before);
}

#[test]
fn a_new_place_is_added_to_an_entry_that_the_user_has_tuned() {
    let world = with_hosts();
    world.json(&["init"]);
    replace(&world, HERMES, r#"["serve"]"#, "[serve, --workspace, /srv/agent]");
    let world = world.with_variable("HF_HOME", "/models");
    world.json(&["init"]);
    assert_eq!(server_arguments(&world, HERMES), json!(["serve", "--workspace", "/srv/agent"]));
    assert_eq!(settings(&world, HERMES)["mcp_servers"]["evolve"]["env"]["HF_HOME"], "/models");
    assert_eq!(world.with_variable("HF_HOME", "").json(&["init"])["changed"], false);
}

#[test]
fn what_the_user_registered_by_hand_stays() {
    let world = World::new();
    let servers = r#"{"mcpServers": {"evolve": {"type": "http", "url": "http://127.0.0.1:8765/mcp"}}}"#;
    let hooks = r#"{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "evolve hook claude-code"}]}]}}"#;
    world.write(CLAUDE_SERVERS, servers);
    world.write(CLAUDE, hooks);
    assert_has(&world.run(&["init"]).success(), &["mcpServers.evolve in", "already has evolve"]);
    assert_eq!(items(&settings(&world, CLAUDE)["hooks"]["Stop"]).len(), 1);
    world.json(&["init", "--undo"]);
    assert_eq!([world.read(CLAUDE_SERVERS), world.read(CLAUDE)], [servers, hooks]);

    world.write(CLAUDE, r#"{"enabledPlugins": {"evolve@local": true}}"#);
    assert_eq!(world.json(&["init"])["changed"], false);
}

#[test]
fn a_linked_file_stays_a_link_and_its_secrets_are_not_copied() {
    let world = World::new();
    world.write("../dotfiles/claw.json", "{\n  token: 'hunter2',\n  gateway: {},\n}\n");
    world.folder(".openclaw");
    symlink(world.path("../dotfiles/claw.json"), world.path(OPENCLAW)).unwrap();
    assert_lacks(&world.run(&["init"]).success(), &["hunter2"]);
    assert!(world.path(OPENCLAW).is_symlink());
    assert_has(&world.read("../dotfiles/claw.json"), &["evolve"]);
    let receipt = fs::read_dir(world.evolve_home.join("setup")).unwrap().next().unwrap().unwrap().path();
    assert_lacks(&world.read(receipt), &["hunter2"]);
}

#[test]
fn a_file_that_cannot_be_edited_is_named_and_the_other_hosts_go_on() {
    for (file, content, cause) in [
        (CLAUDE, &b"{\n  \"a\": 1\n  \"b\": 2\n}"[..], "line 2"),
        (CLAUDE, b"[]", "keys and values"),
        (CLAUDE, b"{\"hooks\": {\"Stop\": \"x\"}}", "`hooks.Stop`"),
        (CLAUDE, b"{\"hooks\": {}, \"hooks\": {}}", "write it once"),
        (CLAUDE, b"\xff\xfe{\0}\0", "UTF-16"),
        (HERMES, b"# caf\xe9\n", "UTF-8"),
        (HERMES, b"a:\n\tb: 1\n", "line 2"),
        (HERMES, b"plugins: all\n", "`plugins`"),
        (HERMES, b"mcp_servers: &shared\n  a: {}\nother: *shared\n", "anchors"),
    ] {
        let world = with_hosts();
        world.write(file, content);
        assert_has(&world.run(&["init"]).failure(), &[&file[2..], cause]);
        assert_eq!(world.bytes(file), content);
        assert!(!world.path(file).with_file_name("skills").exists());
        assert_has(&world.read(OPENCLAW), &["evolve"]);
    }
}

#[test]
fn with_no_host_it_says_so_and_a_named_one_is_created() {
    let world = World::new();
    let before = snapshot(&world);
    assert_has(&world.run(&["init"]).failure(), &["--host"]);
    world.json(&["init", "--host", "hermes"]);
    assert_eq!(server_arguments(&world, HERMES), json!(["serve"]));
    assert!(!world.claude_dir.exists());
    world.json(&["init", "--undo"]);
    assert_eq!(snapshot(&world), before);
}

#[test]
fn claude_codes_servers_live_beside_its_usual_folder() {
    let world = with_hosts().with_variable("CLAUDE_CONFIG_DIR", "");
    world.json(&["init", "--host", "claude-code"]);
    assert_eq!(server_arguments(&world, "../.claude.json"), json!(["serve"]));
}

#[test]
fn an_older_set_up_is_explained_and_changed_only_on_request() {
    let world = World::new();
    let jobs = "../.hermes/cron/jobs.json";
    world.write(
        OPENCLAW,
        "{plugins: {slots: {memory: 'memory-lancedb-pro'}, entries: {'memory-lancedb-pro': {enabled: true}}}}",
    );
    world.write(HERMES, "skills:\n  write_approval: false # for now\n");
    let listed =
        json!([{"id": "a", "name": "Weather", "enabled": true}, {"id": "b", "name": "每日复盘", "enabled": true}]);
    world.write(jobs, json!({"jobs": listed}).to_string());
    let cron = rusqlite::Connection::open(world.folder(".openclaw/state") + "/openclaw.sqlite").unwrap();
    let job = json!({"id": "j1", "name": "Night", "payload": {"message": "Go through .learnings/"}});
    cron.execute("CREATE TABLE cron_jobs AS SELECT 1 AS enabled, ? AS job_json", [job]).unwrap();
    let before = snapshot(&world);
    let switches = || {
        let (openclaw, jobs) = (settings(&world, OPENCLAW), settings(&world, jobs));
        json!([
            openclaw["plugins"]["entries"]["memory-lancedb-pro"]["enabled"],
            openclaw["plugins"]["slots"]["memory"],
            openclaw["skills"]["workshop"]["autonomous"]["mode"],
            settings(&world, HERMES)["skills"]["write_approval"],
            [&jobs["jobs"][0]["enabled"], &jobs["jobs"][1]["enabled"]],
        ])
    };

    let said = world.run(&["init"]).success();
    assert_has(
        &said,
        &["memory-lancedb-pro", "own skill editing", "每日复盘", "openclaw cron disable j1", "--replace-older"],
    );
    assert_lacks(&said, &["Weather"]);
    assert_eq!(switches(), json!([true, "memory-lancedb-pro", null, false, [true, true]]));

    world.json(&["init", "--replace-older"]);
    assert_eq!(world.json(&["init"])["changed"], false);
    assert_eq!(switches(), json!([false, "memory-core", "propose", true, [true, false]]));
    world.json(&["init", "--undo"]);
    assert_eq!(snapshot(&world), before);
}

#[test]
fn each_openclaw_agent_gets_a_workspace_and_included_files_are_edited_in_place() {
    let world = World::new();
    let folders = ["desk", "desk/ops", "elsewhere", "desk/writer"].map(|name| world.folder(name));
    let agents = "{defaults: {workspace: '~/desk'}, entries: {ops: {}, main: {default: true}, research: {workspace: '~/elsewhere'}, writer: {}}}";
    world.write("../.openclaw/agents.json5", agents);
    world.write("../.openclaw/parts/mcp.json5", "{servers: {}}");
    world.write(OPENCLAW, "{agents: {$include: './agents.json5'}, mcp: {$include: './parts/mcp.json5'}}");
    world.json(&["init"]);
    assert_eq!(column(&world.json(&["workspace", "list"])["workspaces"], "files"), folders);
    assert_eq!(settings(&world, OPENCLAW)["mcp"], json!({"$include": "./parts/mcp.json5"}));
    let servers = settings(&world, "../.openclaw/parts/mcp.json5");
    assert_eq!(servers["servers"]["evolve"]["args"], json!(["serve", "--workspace", folders[0]]));
    assert_eq!(settings(&world, OPENCLAW)["plugins"].get("allow"), None);
}

#[test]
fn a_call_may_name_a_registered_workspace_but_never_over_a_token() {
    let world = World::new();
    let (ops, stranger) = (world.folder("ops"), world.folder("stranger"));
    world.json(&["list", "--workspace", &ops]);
    let entry =
        |folder: &str, summary: &str| json!({"type": "learning", "summary": summary, "evolve_workspace": folder});
    let mut server = world.mcp();
    assert_eq!(server.call("self_improvement_log", entry(&ops, "For ops"))["warnings"], json!([]));
    assert_has(&server.refusal("self_improvement_log", entry(&stranger, "Lost")), &["not a registered workspace"]);

    let token = world.json(&["token", "create"]);
    let http = HttpServer::start(&world, &[]);
    let mut remote = http.streamable(Some(text(&token["token"])), Generation::Initialize);
    remote.handshake();
    assert_has(&remote.refusal("self_improvement_log", entry(&ops, "Smuggled")), &["token"]);
    assert_eq!(column(&world.json(&["list", "--workspace", &ops])["entries"], "summary"), ["For ops"]);
    assert_eq!(world.json(&["list"])["entries"], json!([]));
}

#[test]
fn existing_history_is_read_and_looked_back_on() {
    let world = with_hosts();
    for session in ["a", "b", "c"] {
        let record = |role: &str, block: Value| {
            json!({
                "type": role, "sessionId": session, "cwd": world.workspace, "timestamp": "2026-03-20T10:00:00Z",
                "message": {"role": role, "content": [block]},
            })
        };
        let call = json!({"type": "tool_use", "id": session, "name": "Bash", "input": {"command": "pnpm build"}});
        let error = "Exit code 127\nbash: pnpm: command not found";
        let result = json!({"type": "tool_result", "tool_use_id": session, "is_error": true, "content": error});
        let lines = format!("{}\n{}\n", record("assistant", call), record("user", result));
        world.write(format!("../.claude/projects/agent/{session}.jsonl"), lines);
    }
    assert_has(
        &world.run(&["init"]).success(),
        &[
            "3 new sessions with 3 tool calls",
            "2 repeated mistakes cost about 2 calls",
            "`pnpm` fails here (command not found)",
        ],
    );
    assert_eq!(world.json(&["init"])["history"]["tool_calls"], 0);
}

/// A workspace that nobody named, with two entries and a note in the home.
fn shelved() -> World {
    let world = World::new().with_variable("EVOLVE_WORKSPACE", "");
    world.json(&["log", "--type", "learning", "--summary", "Quote the glob"]);
    world.json(&["log", "--type", "error", "--summary", "The port is taken"]);
    world.json(&["remember", "Met the landlord"]);
    assert!(!world.path(".learnings").exists());
    world
}

#[test]
fn here_moves_the_files_beside_those_that_exist_and_keeps_each_ref() {
    let world = shelved();
    let theirs =
        "\u{feff}# Learnings\r\n\r\n## [LRN-20260325-001] correction\r\n\r\n### Summary\r\nA teammate's lesson";
    world.write(".learnings/LEARNINGS.md", theirs);
    world.write("memory/2026-03-25.md", "# 2026-03-25\n\n- Their note\n");
    let refs = || -> BTreeMap<String, Value> {
        let entries = world.json(&["list"]);
        items(&entries["entries"]).iter().map(|entry| (entry["summary"].to_string(), entry["ref"].clone())).collect()
    };
    let before = refs();
    assert_eq!(before.len(), 3);
    let mut running = world.mcp();

    assert_eq!(items(&world.json(&["init", "--here", "--dry-run"])["moved"]).len(), 2);
    assert!(!world.path(".learnings/ERRORS.md").exists());
    world.json(&["init", "--here"]);
    assert_eq!(refs(), before);
    assert!(world.read(".learnings/LEARNINGS.md").starts_with(theirs));
    assert_eq!(world.read("memory/2026-03-25.md"), "# 2026-03-25\n\n- Their note\n");
    assert!(world.files_with("The port is taken").iter().all(|file| !file.starts_with(".evolve/workspaces")));
    running.call("self_improvement_log", json!({"type": "error", "summary": "Logged afterwards"}));
    assert_has(&world.read(".learnings/ERRORS.md"), &["The port is taken", "Logged afterwards"]);
    assert_eq!(world.json(&["init", "--here"])["changed"], false);
}

#[test]
fn here_leaves_the_database_free_while_it_waits_for_a_file() {
    use sha2::{Digest, Sha256};

    let world = shelved();
    let planned = world.json(&["init", "--here", "--dry-run"])["moved"].take();
    let [source, target] = ["from", "to"].map(|end| {
        let key = hex::encode(Sha256::digest(planned[0][end].as_str().unwrap()));
        fs::File::create(world.evolve_home.join(format!("locks/file-{}", &key[..32]))).unwrap()
    });
    std::thread::scope(|scope| {
        target.lock().unwrap();
        let moving = scope.spawn(|| world.json(&["init", "--here"]));
        let is_held = || source.try_lock().map(|()| source.unlock()).is_err();
        crate::support::eventually("it has the file that it moves", is_held);
        let written = world.database().execute_batch("BEGIN IMMEDIATE; COMMIT");
        drop(target);
        written.unwrap();
        moving.join().unwrap();
    });
}

#[test]
fn here_refuses_a_link_to_the_files_that_it_would_move() {
    let world = shelved();
    let planned = world.json(&["init", "--here", "--dry-run"])["moved"].take();
    let folder = std::path::Path::new(planned[0]["from"].as_str().unwrap()).parent().unwrap();
    std::os::unix::fs::symlink(folder, world.path(".learnings")).unwrap();
    assert_has(&world.run(&["init", "--here"]).failure(), &["remove the link"]);
}

#[test]
fn here_moves_nothing_if_an_open_comment_would_hide_entries() {
    let world = shelved();
    world.json(&["log", "--type", "learning", "--summary", "Data flows from a --> b"]);
    world.write(".learnings/LEARNINGS.md", "# Learnings\n\n<!-- never closed\n");
    assert_has(&world.run(&["init", "--here"]).failure(), &["LEARNINGS.md", "close it first"]);
    assert!(!world.path(".learnings/ERRORS.md").exists());
    assert_eq!(items(&world.json(&["list"])["entries"]).len(), 3);
}

#[test]
fn init_from_a_packages_cache_leaves_hooks_that_outlast_it() {
    let world = World::new();
    let (usual, cached) = (world.command(&[]), world.home.join(".npm/_npx/1/node_modules/evolve-mcp/evolve"));
    std::fs::create_dir_all(cached.parent().unwrap()).unwrap();
    // Another test's child could inherit a file that this process has open for writing, and it could then not be run.
    assert!(std::process::Command::new("cp").arg(usual.get_program()).arg(&cached).status().unwrap().success());
    let run = |program: &std::path::Path, arguments: &[&str]| {
        let variables = usual.get_envs().filter_map(|(name, value)| Some((name, value?)));
        crate::support::Run::of(std::process::Command::new(program).args(arguments).env_clear().envs(variables), "")
            .success()
    };
    run(&cached, &["init", "--host", "claude-code"]);
    std::fs::remove_dir_all(world.home.join(".npm")).unwrap();
    assert_eq!(world.files_with("_npx/1"), [""; 0]);
    assert_has(&run(&world.evolve_home.join("bin/evolve"), &["doctor"]), &["ok       claude-code hook"]);
}
