//! Raw JSON-RPC, so that tests see what is on the wire and share no code with the server.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{Receiver, channel};

use serde_json::{Value, json};

use super::{PATIENCE, eventually, text};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Generation {
    /// Up to 2025-11-25: a handshake, then plain requests.
    Initialize,
    /// 2026-07-28: no handshake, and the version in every request.
    Discover,
}

impl Generation {
    pub fn version(self) -> &'static str {
        match self {
            Self::Initialize => "2025-11-25",
            Self::Discover => "2026-07-28",
        }
    }
}

/// An MCP client on any transport.
pub trait Client {
    fn generation(&self) -> Generation;

    /// Sends a message, and returns the answer if it is a request.
    fn exchange(&mut self, message: &Value) -> Option<Value>;

    /// The whole response, with its `result` or `error`.
    fn request(&mut self, method: &str, mut params: Value) -> Value {
        if self.generation() == Generation::Discover {
            params["_meta"] = json!({
                "io.modelcontextprotocol/protocolVersion": self.generation().version(),
                "io.modelcontextprotocol/clientInfo": {"name": "tests", "version": "1"},
                "io.modelcontextprotocol/clientCapabilities": {},
            });
        }
        let id = rand::random::<u32>();
        let response = self.exchange(&json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params})).unwrap();
        assert_eq!(response["id"], id, "{response}");
        response
    }

    /// What the server says about itself.
    fn handshake(&mut self) -> Value {
        if self.generation() == Generation::Discover {
            return self.result("server/discover", json!({}));
        }
        let client = json!({"name": "tests", "version": "1"});
        let hello = json!({"protocolVersion": self.generation().version(), "capabilities": {}, "clientInfo": client});
        let server = self.result("initialize", hello);
        self.exchange(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        server
    }

    #[track_caller]
    fn result(&mut self, method: &str, params: Value) -> Value {
        let mut response = self.request(method, params);
        assert!(response.get("error").is_none(), "{method}: {response}");
        response["result"].take()
    }

    /// The `structuredContent` of a call that must succeed.
    #[track_caller]
    fn call(&mut self, tool: &str, arguments: Value) -> Value {
        let mut result = self.result("tools/call", json!({"name": tool, "arguments": arguments}));
        assert_ne!(result["isError"], true, "{tool}: {result}");
        result["structuredContent"].take()
    }

    /// The message of a call that must be a tool error.
    #[track_caller]
    fn refusal(&mut self, tool: &str, arguments: Value) -> String {
        let result = self.result("tools/call", json!({"name": tool, "arguments": arguments}));
        assert_eq!(result["isError"], true, "{tool}: {result}");
        text(&result["content"][0]["text"]).to_owned()
    }
}

/// A stdio server, which is killed when this is dropped.
pub struct Mcp {
    server: Child,
    lines: Receiver<String>,
    generation: Generation,
}

impl Mcp {
    pub fn start(command: &mut Command, generation: Generation) -> Self {
        let mut mcp = Self::without_handshake(command, generation);
        mcp.handshake();
        mcp
    }

    pub fn without_handshake(command: &mut Command, generation: Generation) -> Self {
        let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (sender, lines) = channel();
        let stdout = BufReader::new(server.stdout.take().unwrap());
        std::thread::spawn(move || stdout.lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
        Self { server, lines, generation }
    }

    pub fn send_line(&mut self, line: &str) {
        self.server.stdin.as_mut().unwrap().write_all(format!("{line}\n").as_bytes()).unwrap();
    }

    pub fn next_message(&mut self) -> Value {
        let line = self.lines.recv_timeout(PATIENCE).expect("the server answers");
        serde_json::from_str(&line).unwrap_or_else(|_| panic!("stdout carries more than JSON-RPC: {line}"))
    }

    /// Closes stdin, and waits for the server to end.
    pub fn close(mut self) -> ExitStatus {
        self.server.stdin.take();
        wait(&mut self.server)
    }

    /// Sends a signal such as `TERM` with stdin still open, and waits for the server to end.
    pub fn signal(mut self, name: &str) -> ExitStatus {
        signal(&mut self.server, name)
    }
}

impl Client for Mcp {
    fn generation(&self) -> Generation {
        self.generation
    }

    fn exchange(&mut self, message: &Value) -> Option<Value> {
        self.send_line(&message.to_string());
        let id = message.get("id")?;
        std::iter::repeat_with(|| self.next_message()).find(|answer| answer["id"] == *id)
    }
}

impl Drop for Mcp {
    fn drop(&mut self) {
        self.server.kill().and_then(|()| self.server.wait()).ok();
    }
}

pub(super) fn signal(process: &mut Child, name: &str) -> ExitStatus {
    assert!(Command::new("sh").args(["-c", &format!("kill -s {name} {}", process.id())]).status().unwrap().success());
    wait(process)
}

fn wait(process: &mut Child) -> ExitStatus {
    eventually("the server ends", || process.try_wait().unwrap().is_some());
    process.wait().unwrap()
}
