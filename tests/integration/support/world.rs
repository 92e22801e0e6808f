//! A scratch HOME with a workspace in it, and a clock of its own.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Mutex;
use std::time::Instant;

use chrono::{DateTime, FixedOffset};
use serde_json::Value;
use tempfile::TempDir;

use super::{Generation, Mcp};

/// Commands run in `workspace` with `EVOLVE_WORKSPACE` set to it, in UTC, from noon on 2026-03-25.
pub struct World {
    pub home: PathBuf,
    pub evolve_home: PathBuf,
    pub claude_dir: PathBuf,
    pub workspace: PathBuf,
    variables: BTreeMap<String, OsString>,
    clock: Mutex<(DateTime<FixedOffset>, Instant)>,
    _scratch: TempDir,
}

impl World {
    pub fn new() -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let home = scratch.path().canonicalize().unwrap();
        let world = Self {
            evolve_home: home.join(".evolve"),
            claude_dir: home.join(".claude"),
            workspace: home.join("agent"),
            home,
            variables: BTreeMap::new(),
            clock: Mutex::new(("2026-03-25T12:00:00Z".parse().unwrap(), Instant::now())),
            _scratch: scratch,
        };
        fs::create_dir(&world.workspace).unwrap();
        world.configure("");
        world
    }

    /// The workspace is a git repository that has a `.learnings/`, and that nobody has named.
    pub fn in_a_clone() -> Self {
        let world = Self::new().with_variable("EVOLVE_WORKSPACE", "");
        world.write(".learnings/ERRORS.md", "# Errors\n");
        world.git(&["init", "--initial-branch=main"]);
        world.commit();
        world
    }

    /// Runs git in the workspace. It may fail, as a merge does.
    pub fn git(&self, arguments: &[&str]) -> String {
        let mut git = Command::new("git");
        git.args(["-c", "user.name=test", "-c", "user.email=test@example.com"]).args(arguments);
        Run::of(git.current_dir(&self.workspace).env("HOME", &self.home).env("GIT_CONFIG_NOSYSTEM", "1"), "").stdout
    }

    pub fn commit(&self) {
        self.git(&["add", "-A"]);
        assert!(self.git(&["commit", "-m", "work"]).contains("work"));
    }

    /// Sets a variable for every command.
    pub fn with_variable(mut self, name: &str, value: impl Into<OsString>) -> Self {
        self.variables.insert(name.to_owned(), value.into());
        self
    }

    /// Replaces `config.toml`. Without an `[embedding]` table of its own it gets one that turns the model off.
    pub fn configure(&self, toml: &str) {
        let no_model = if toml.contains("[embedding]") { "" } else { "\n[embedding]\nprovider = \"none\"\n" };
        // A running server must never see a half-written file, whose defaults would download the model.
        let draft = self.evolve_home.join("config.draft");
        self.write(&draft, format!("{toml}{no_model}"));
        fs::rename(draft, self.evolve_home.join("config.toml")).unwrap();
    }

    /// The clock runs on from this RFC 3339 time, for processes started from now on.
    pub fn set_time(&self, time: &str) -> &Self {
        *self.clock.lock().unwrap() = (time.parse().unwrap(), Instant::now());
        self
    }

    /// A new folder in the scratch HOME, such as a second workspace.
    pub fn folder(&self, name: &str) -> String {
        let folder = self.home.join(name);
        fs::create_dir_all(&folder).unwrap();
        folder.to_str().unwrap().to_owned()
    }

    /// A relative path is in the workspace, here and in `write`, `read` and `bytes`.
    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.workspace.join(path)
    }

    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    #[track_caller]
    pub fn bytes(&self, path: impl AsRef<Path>) -> Vec<u8> {
        let path = self.path(path);
        fs::read(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
    }

    #[track_caller]
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        String::from_utf8_lossy(&self.bytes(path)).into_owned()
    }

    /// The files under the scratch HOME that hold this text, relative to it.
    pub fn files_with(&self, text: &str) -> Vec<String> {
        let holds = |path: &Path| fs::read(path).is_ok_and(|bytes| String::from_utf8_lossy(&bytes).contains(text));
        let files = walkdir::WalkDir::new(&self.home).sort_by_file_name().into_iter().flatten();
        let found = files.filter(|file| holds(file.path()));
        found.map(|file| file.path().strip_prefix(&self.home).unwrap().display().to_string()).collect()
    }

    /// Searches every byte under the scratch HOME, in any case, apart from the hosts' transcripts.
    #[track_caller]
    pub fn assert_nowhere(&self, text: &str) {
        let mut files = [self.files_with(text), self.files_with(&text.to_lowercase())].concat();
        files.retain(|file| !file.ends_with(".jsonl"));
        assert_eq!(files, [""; 0], "{text}");
    }

    /// The binary in this world, for a test that changes more before [`Run::of`].
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(std::env::var_os("EVOLVE_BIN").unwrap_or(env!("CARGO_BIN_EXE_evolve").into()));
        let (start, since) = *self.clock.lock().unwrap();
        command
            .args(arguments)
            .current_dir(&self.workspace)
            .env_clear()
            .env("PATH", "/usr/bin:/bin")
            .env("TZ", "UTC")
            .env("HOME", &self.home)
            .env("EVOLVE_HOME", &self.evolve_home)
            .env("CLAUDE_CONFIG_DIR", &self.claude_dir)
            .env("EVOLVE_WORKSPACE", &self.workspace)
            .env("EVOLVE_NOW", (start + since.elapsed()).to_rfc3339())
            .envs(&self.variables);
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Run {
        self.run_with_stdin(arguments, "")
    }

    pub fn run_with_stdin(&self, arguments: &[&str], stdin: impl AsRef<[u8]>) -> Run {
        Run::of(&mut self.command(arguments), stdin)
    }

    /// The result of a command that must succeed, with `--json` added.
    #[track_caller]
    pub fn json(&self, arguments: &[&str]) -> Value {
        self.run(&[arguments, &["--json"]].concat()).json()
    }

    /// A stdio server with its handshake done.
    pub fn mcp(&self) -> Mcp {
        Mcp::start(&mut self.command(&["serve"]), Generation::Initialize)
    }

    /// Fills the world with a home that an earlier release stored.
    pub fn restore(&self, name: &str) {
        let fixture = super::in_repository("tests/data").join(name);
        for file in
            walkdir::WalkDir::new(fixture.join("agent")).into_iter().flatten().filter(|file| file.path().is_file())
        {
            self.write(file.path().strip_prefix(fixture.join("agent")).unwrap(), fs::read(file.path()).unwrap());
        }
        // The stored paths are those of a workspace at /home/user/agent.
        let dump = self.read(fixture.join("evolve.sql"));
        let (ledger, rest): (Vec<&str>, Vec<&str>) = dump.split_inclusive(";\n").partition(|line| {
            line.starts_with("INSERT INTO \"ledger\"") || line.starts_with("INSERT INTO \"witnesses\"")
        });
        let moved = rest.concat().replace("/home/user/agent", self.workspace.to_str().unwrap());
        self.database()
            .execute_batch(&format!(
                "PRAGMA foreign_keys = OFF; {}",
                moved.replace("COMMIT;\n", &(ledger.concat() + "COMMIT;\n"))
            ))
            .unwrap();
    }

    /// The whole review of a day, as it was when it was last made.
    pub fn stored_review(&self, day: &str) -> String {
        self.database().query_row("SELECT markdown FROM reviews WHERE day = ?", [day], |row| row.get(0)).unwrap()
    }

    /// The home's real database, for what no command shows.
    pub fn database(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(self.evolve_home.join("evolve.db")).unwrap()
    }
}

/// A finished command.
#[derive(Debug)]
pub struct Run {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    pub fn of(command: &mut Command, stdin: impl AsRef<[u8]>) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (mut pipe, stdin) = (child.stdin.take().unwrap(), stdin.as_ref());
        let output = std::thread::scope(|scope| {
            // A command may end without reading its input.
            scope.spawn(move || pipe.write_all(stdin).ok());
            child.wait_with_output().unwrap()
        });
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { code: output.status.code(), stdout, stderr }
    }

    /// What a command that must succeed printed.
    #[track_caller]
    pub fn success(self) -> String {
        assert_eq!(self.code, Some(0), "{self:#?}");
        self.stdout
    }

    #[track_caller]
    pub fn json(self) -> Value {
        let stdout = self.success();
        serde_json::from_str(&stdout).unwrap_or_else(|error| panic!("{error} in:\n{stdout}"))
    }

    /// The message of a command that must fail with exit code 1.
    #[track_caller]
    pub fn failure(self) -> String {
        assert_eq!(self.code, Some(1), "{self:#?}");
        self.stderr
    }
}
