//! Telegram's Bot API on loopback, with its limits on length, markup, pace and chats.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::{Json, Router};
use regex::Regex;
use serde_json::{Value, json};

use super::loopback;

pub struct Telegram {
    url: String,
    service: Arc<Mutex<Service>>,
}

/// A delivered message, as its reader sees it.
#[derive(Debug, Clone)]
pub struct Message {
    pub chat: i64,
    pub text: String,
}

#[derive(Default)]
struct Service {
    methods: Vec<String>,
    messages: Vec<Message>,
    scripted: VecDeque<Value>,
    moved: BTreeMap<i64, i64>,
    last_message: BTreeMap<i64, Instant>,
}

impl Telegram {
    pub const TOKEN: &str = "123456789:not-a-real-token-only-for-the-tests";

    pub fn start() -> Self {
        let service = Arc::default();
        let routes = Router::new().route("/{bot}/{method}", axum::routing::post(answer));
        Self { url: loopback::serve(routes.with_state(Arc::clone(&service))), service }
    }

    /// The `[telegram]` table that sends to chat 1001 here.
    pub fn config(&self) -> String {
        format!("{}token = {:?}\n", self.config_without_token(), Self::TOKEN)
    }

    pub fn config_without_token(&self) -> String {
        format!("[telegram]\napi_url = {:?}\nchat_id = 1001\n", self.url)
    }

    pub fn messages(&self) -> Vec<Message> {
        self.service().messages.clone()
    }

    /// Every method that was called, refused calls too.
    pub fn methods(&self) -> Vec<String> {
        self.service().methods.clone()
    }

    /// Gives this reply to one call, and delivers nothing. `null` lets a call through.
    pub fn reply_once(&self, reply: Value) {
        self.service().scripted.push_back(reply);
    }

    /// The group becomes a supergroup.
    pub fn migrate(&self, from: i64, to: i64) {
        self.service().moved.insert(from, to);
    }

    fn service(&self) -> MutexGuard<'_, Service> {
        self.service.lock().unwrap()
    }
}

async fn answer(
    State(service): State<Arc<Mutex<Service>>>,
    Path((bot, method)): Path<(String, String)>,
    body: String,
) -> (StatusCode, Json<Value>) {
    let mut service = service.lock().unwrap();
    service.methods.push(method.clone());
    let reply = match service.scripted.pop_front().filter(|reply| !reply.is_null()) {
        Some(reply) => reply,
        None if bot != format!("bot{}", Telegram::TOKEN) => refusal(401, "Unauthorized", json!({})),
        None if method == "sendMessage" => service.send(&serde_json::from_str(&body).unwrap_or_default()),
        None if method == "getMe" => json!({"ok": true, "result": {"id": 123456789, "username": "test_bot"}}),
        None => refusal(404, "Not Found", json!({})),
    };
    let status = reply["error_code"].as_u64().map_or(200, |code| code.try_into().unwrap());
    (StatusCode::from_u16(status).unwrap(), Json(reply))
}

impl Service {
    fn send(&mut self, request: &Value) -> Value {
        let bad = |why: &str| refusal(400, &format!("Bad Request: {why}"), json!({}));
        let chat = request["chat_id"].as_i64().or_else(|| request["chat_id"].as_str()?.parse().ok());
        let Some(chat) = chat else { return bad("chat not found") };
        if let Some(to) = self.moved.get(&chat) {
            return refusal(400, "Bad Request: group chat was upgraded", json!({"migrate_to_chat_id": to}));
        }
        let raw = request["text"].as_str().unwrap_or_default();
        let text = if request["parse_mode"] == "HTML" { without_markup(raw) } else { Some(raw.to_owned()) };
        let Some(text) = text else { return bad("can't parse entities") };
        if text.trim().is_empty() {
            return bad("message text is empty");
        }
        if raw.len() > 32_768 || text.encode_utf16().count() > 4_096 {
            return bad("message is too long");
        }
        if self.last_message.get(&chat).is_some_and(|at| at.elapsed() < Duration::from_secs(1)) {
            return refusal(429, "Too Many Requests: retry after 1", json!({"retry_after": 1}));
        }
        self.last_message.insert(chat, Instant::now());
        self.messages.push(Message { chat, text });
        json!({"ok": true, "result": {"message_id": self.messages.len(), "chat": {"id": chat}}})
    }
}

fn refusal(code: u16, description: &str, parameters: Value) -> Value {
    json!({"ok": false, "error_code": code, "description": description, "parameters": parameters})
}

/// `None` for a tag or an entity that Telegram does not know, a tag left open, or a bare `<`, `>` or `&`.
fn without_markup(html: &str) -> Option<String> {
    let token =
        Regex::new(r"<(/?)(b|i|u|s|a|code|pre|blockquote)(?: [^<>]*)?>|&(?:lt|gt|amp|quot);|[^<>&]+|.").unwrap();
    let (mut text, mut open) = (String::new(), Vec::new());
    for found in token.captures_iter(html) {
        match (found.get(2).map(|tag| tag.as_str()), &found[0]) {
            (Some(tag), _) if found[1].is_empty() => open.push(tag),
            (Some(tag), _) => open.pop().filter(|last| *last == tag).map(drop)?,
            (None, "<" | ">" | "&") => return None,
            (None, "&lt;") => text.push('<'),
            (None, "&gt;") => text.push('>'),
            (None, "&amp;") => text.push('&'),
            (None, "&quot;") => text.push('"'),
            (None, plain) => text.push_str(plain),
        }
    }
    open.is_empty().then_some(text)
}
