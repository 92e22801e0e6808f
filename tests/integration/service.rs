//! Staying up: the service under stand-ins for systemd and launchd, the dashboard's own server, health and shutdown.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Command, Stdio};

use serde_json::Value;

use crate::support::{Browser, Client, HttpServer, World, assert_has, assert_lacks, eventually, text};

const UNIT: &str = ".config/systemd/user/evolve.service";
const PLIST: &str = "Library/LaunchAgents/local.evolve.plist";
const INSTALL: [&str; 4] = ["service", "install", "--http", "127.0.0.1:0"];

/// The stand-ins note each call and keep a state in a file. The test starts the server in their place.
const SYSTEMCTL: &str = r#"#!/bin/sh
echo "$*" >> "$HOME/calls"
[ -e "$HOME/no-bus" ] && echo "Failed to connect to bus" >&2 && exit 1
case $2 in
  start) if [ -e "$HOME/crashes" ]; then echo auto-restart; else echo running; fi > "$HOME/state" ;;
  stop) echo dead > "$HOME/state" ;;
  show) read -r state < "$HOME/state"; echo "$state" ;;
esac
"#;
const LAUNCHCTL: &str = r#"#!/bin/sh
echo "$*" >> "$HOME/calls"
read -r state < "$HOME/state"
[ -e "$HOME/nobody-logged-in" ] && [ "${2%%/*}" = gui ] && echo "Domain does not support specified action" >&2 && exit 125
case $1 in
  bootstrap) [ "$state" = dead ] && [ -f "$3" ] && echo running > "$HOME/state" ;;
  bootout) [ "$state" = running ] && echo dead > "$HOME/state" ;;
  kickstart | print) [ "$state" = running ] && printf '\tstate = running\n' ;;
esac
"#;

fn managed_by(program: &str, script: &str) -> World {
    let world = World::new();
    let folder = world.folder("bin");
    let path = world.home.join("bin").join(program);
    world.write(&path, script);
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    world.write(world.home.join("state"), "dead\n");
    world.configure("[[models]]\nprovider = 'claude-cli'\ntasks = ['evaluate']\napi_key_env = 'GLM'");
    world
        .with_variable("GLM", "kept-out-of-the-file")
        .with_variable("PATH", folder)
        .with_variable("HF_HOME", "/models/a \"b\" 100% <&> $c")
        .with_variable("EVOLVE_TELEGRAM_TOKEN", "123456789:kept-out-of-the-file")
}

struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).ok();
    }
}

type Definition = (Vec<String>, Vec<(String, String)>);

fn read_unit(unit: &str) -> Definition {
    let words = |prefix: &'static str| {
        let lines = unit.lines().filter_map(move |line| line.strip_prefix(prefix));
        lines.flat_map(|line| shlex::split(&line.replace("%%", "%")).unwrap())
    };
    let variable =
        |word: String| word.split_once('=').map(|(name, value)| (name.to_owned(), value.to_owned())).unwrap();
    (words("ExecStart=:").collect(), words("Environment=").map(variable).collect())
}

fn read_plist(plist: &str) -> Definition {
    let texts = |from: &str, until: &str| -> Vec<String> {
        let part = plist.split_once(from).unwrap().1.split_once(until).unwrap().0;
        let entities = [("&quot;", "\""), ("&lt;", "<"), ("&gt;", ">"), ("&amp;", "&")];
        let plain =
            |text: &str| entities.iter().fold(text.to_owned(), |text, (entity, sign)| text.replace(entity, sign));
        let element = regex::Regex::new("<(?:key|string)>([^<]*)</").unwrap();
        element.captures_iter(part).map(|found| plain(&found[1])).collect()
    };
    let variables = texts("EnvironmentVariables</key>", "</dict>");
    (texts("<array>", "</array>"), variables.chunks(2).map(|pair| (pair[0].clone(), pair[1].clone())).collect())
}

/// Installs, runs what the definition says with only its variables, and goes through every other command.
fn goes_through_its_life(world: &World, file: &str, read: fn(&str) -> Definition) -> String {
    let state = |action: &str| text(&world.json(&["service", action])["state"]).to_owned();
    assert_eq!(state("status"), "not_installed");
    assert_has(&world.run(&["service", "start"]).failure(), &["evolve service install"]);
    let (installed, server) = std::thread::scope(|scope| {
        let installing = scope.spawn(|| world.run(&[&INSTALL[..], &["--json"]].concat()));
        eventually("it is started", || world.read(world.home.join("state")) == "running\n" || installing.is_finished());
        let (command, variables) = read(&world.read(world.home.join(file)));
        assert!(variables.contains(&("HF_HOME".into(), "/models/a \"b\" 100% <&> $c".into())), "{variables:?}");
        let mut server = Command::new(&command[0]);
        server.args(&command[1..]).env_clear().env("HOME", &world.home).envs(variables).stderr(Stdio::null());
        let server = Process(server.spawn().unwrap());
        (installing.join().unwrap(), server)
    });
    assert_has(&installed.stderr, &["does not get EVOLVE_TELEGRAM_TOKEN", "does not get GLM"]);
    let (installed, definition) = (installed.json(), world.read(world.home.join(file)));
    assert_lacks(&definition, &["kept-out-of-the-file", "--no-auth"]);
    assert_has(&Browser::new(text(&installed["url"])).page("/health"), &["\"ok\""]);

    let dashboard = world.json(&["dashboard"]);
    assert_eq!((&dashboard["pid"], &dashboard["started"]), (&server.0.id().into(), &false.into()));
    assert_eq!(world.json(&["dashboard", "--stop"])["stopped"], false);
    let states = ["start", "stop", "stop", "start", "uninstall", "uninstall"].map(state);
    assert_eq!(states, ["running", "stopped", "stopped", "running", "not_installed", "not_installed"]);
    assert_eq!(world.read(world.home.join("state")), "dead\n");
    definition
}

#[test]
fn the_service_runs_under_systemd() {
    let world = managed_by("systemctl", SYSTEMCTL);
    assert_has(
        &goes_through_its_life(&world, UNIT, read_unit),
        &["Restart=on-failure", "WantedBy=default.target", "100%%"],
    );
    let calls = ["--user daemon-reload\n--user enable evolve.service\n", "--user disable evolve.service"];
    assert_has(&world.read(world.home.join("calls")), &calls);
}

#[test]
fn the_service_runs_under_launchd() {
    let world = managed_by("launchctl", LAUNCHCTL);
    let restarts = "<key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>";
    assert_has(&goes_through_its_life(&world, PLIST, read_plist), &[restarts, "<key>RunAtLoad</key><true/>"]);
}

#[test]
fn the_service_runs_on_a_mac_with_nobody_logged_in() {
    let world = managed_by("launchctl", LAUNCHCTL);
    world.write(world.home.join("nobody-logged-in"), "");
    assert_has(&goes_through_its_life(&world, PLIST, read_plist), &["<string>Background</string>"]);
    assert_has(&world.read(world.home.join("calls")), &["enable user/", "bootstrap user/", "bootout user/"]);
}

#[test]
fn an_install_that_cannot_work_says_why() {
    let world = managed_by("systemctl", SYSTEMCTL);
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    assert_has(&world.run(&["service", "install", "--http", &address]).failure(), &["cannot listen on", "--http"]);
    world.write(world.home.join("no-bus"), "");
    assert_has(&world.run(&INSTALL).failure(), &["Failed to connect to bus"]);
    assert!(!world.home.join(UNIT).exists());
    fs::rename(world.home.join("no-bus"), world.home.join("crashes")).unwrap();
    assert_has(&world.run(&INSTALL).failure(), &["did not come up", "journalctl"]);
    assert_eq!(world.json(&["service", "status"])["state"], "failing");
    fs::remove_file(world.home.join("bin/systemctl")).unwrap();
    assert_has(&world.run(&INSTALL).failure(), &["neither systemctl nor launchctl"]);
}

#[test]
fn the_dashboard_command_starts_one_server_and_stops_it() {
    struct Stops(World);
    impl Drop for Stops {
        fn drop(&mut self) {
            self.0.run(&["dashboard", "--stop"]);
        }
    }
    let Stops(world) = &Stops(World::new());
    // A server that was killed leaves its note behind.
    drop(HttpServer::start(world, &[]));
    let [first, second] = [(); 2].map(|()| world.json(&["dashboard"]));
    assert_eq!([&first["started"], &second["started"], &second["pid"]], [&true.into(), &false.into(), &first["pid"]]);
    let (url, path) = text(&second["url"]).rsplit_once('/').unwrap();
    assert_has(&Browser::new(url).page(&format!("/{path}")), &["<title>Overview · agent"]);
    assert_eq!([(); 2].map(|()| world.json(&["dashboard", "--stop"])["stopped"].clone()), [true, false]);
}

#[test]
fn health_needs_no_token_and_fails_with_the_database() {
    let world = World::new();
    let server = HttpServer::start(&world, &[]);
    let health = || {
        let (status, body) = server.send("GET", "/health", &[], "");
        (status, text(&serde_json::from_str::<Value>(&body).unwrap()["status"]).to_owned())
    };
    assert_eq!(health(), (200, "ok".into()));
    world.database().execute("ALTER TABLE workspaces RENAME TO damaged", []).unwrap();
    assert_eq!(health(), (503, "failing".into()));
}

#[test]
fn sigterm_ends_the_streams_and_lets_a_request_finish() {
    let world = World::new();
    let server = HttpServer::start(&world, &["--no-auth"]);
    let mut stream = server.sse(None);
    stream.handshake();
    let body = r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"remember","arguments":{"text":"Last words"}}}"#;
    let mut request = TcpStream::connect(server.url.trim_start_matches("http://")).unwrap();
    let head = "POST /mcp HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\nexpect: 100-continue\r\n\
        accept: application/json, text/event-stream\r\nmcp-protocol-version: 2025-06-18";
    write!(request, "{head}\r\ncontent-length: {}\r\n\r\n", body.len()).unwrap();
    let mut answer = BufReader::new(request.try_clone().unwrap()).lines().map(Result::unwrap);
    assert_has(&answer.next().unwrap(), &["100 Continue"]);

    let pid = world.json(&["dashboard"])["pid"].to_string();
    assert!(Command::new("sh").args(["-c", "kill -TERM $0", &pid]).status().unwrap().success());
    assert_eq!(stream.next_event("message"), None);
    request.write_all(body.as_bytes()).unwrap();
    assert_has(&answer.collect::<String>(), &["200 OK"]);
    assert_has(&world.read("memory/2026-03-25.md"), &["Last words"]);
    assert_eq!(server.signal("TERM").code(), Some(0));
}
