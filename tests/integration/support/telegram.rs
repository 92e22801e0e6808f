//! Telegram's Bot API on loopback, with its limits on length, markup, pace, chats, buttons and readers.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::{Json, Router};
use regex::Regex;
use serde_json::{Value, json};

use super::{eventually, loopback};

pub struct Telegram {
    url: String,
    service: Arc<Mutex<Service>>,
}

/// A delivered message, as its reader sees it.
#[derive(Debug, Clone, Default)]
pub struct Message {
    pub id: usize,
    pub chat: i64,
    pub topic: Option<i64>,
    /// For a file, its name and then its content.
    pub text: String,
    /// Each label with its callback data.
    pub buttons: Vec<(String, String)>,
}

impl Message {
    pub fn labels(&self) -> Vec<&str> {
        self.buttons.iter().map(|(label, _)| label.as_str()).collect()
    }

    #[track_caller]
    pub fn data(&self, label: &str) -> &str {
        &self.buttons.iter().find(|(own, _)| own == label).unwrap_or_else(|| panic!("no {label} on {self:?}")).1
    }
}

#[derive(Default)]
struct Service {
    methods: Vec<String>,
    messages: Vec<Message>,
    scripted: VecDeque<Value>,
    moved: BTreeMap<i64, i64>,
    last_message: BTreeMap<i64, Instant>,
    /// Those that no offset has consumed.
    updates: Vec<Value>,
    last_update: u64,
    /// The offset of each poll. Only the latest poll stays open.
    polls: Vec<u64>,
    shared: bool,
    /// What each press was answered with, by its id.
    answers: BTreeMap<String, Option<String>>,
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

    /// The first message that has this text, once there is one.
    #[track_caller]
    pub fn wait_for(&self, text: &str) -> Message {
        let find = || self.messages().into_iter().find(|message| message.text.contains(text));
        eventually(&format!("a message says {text:?}"), || find().is_some());
        find().unwrap()
    }

    /// Returns the press's id. The data need not belong to any button.
    pub fn press(&self, user: i64, on: &Message, data: &str) -> String {
        let mut service = self.service();
        let id = format!("press-{}", service.answers.len());
        service.answers.insert(id.clone(), None);
        let message = json!({"message_id": on.id, "chat": {"id": on.chat}});
        service.push("callback_query", json!({"id": id, "from": {"id": user}, "message": message, "data": data}));
        id
    }

    #[track_caller]
    pub fn answer_to(&self, press: &str) -> String {
        eventually("the press is answered", || self.service().answers[press].is_some());
        self.service().answers[press].clone().unwrap()
    }

    /// A message in chat 1001, with these fields beside its sender.
    pub fn write(&self, user: i64, mut message: Value) {
        (message["from"], message["chat"]) = (json!({"id": user}), json!({"id": 1001}));
        self.service().push("message", message);
    }

    /// Another program polls too, and ends each of our polls.
    pub fn share(&self, shared: bool) {
        self.service().shared = shared;
    }

    pub fn offsets(&self) -> Vec<u64> {
        self.service().polls.clone()
    }

    pub fn is_read(&self) -> bool {
        self.service().updates.is_empty()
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
    let request: Value = serde_json::from_str(&body).unwrap_or_default();
    let at_once = service.lock().unwrap().answer(&bot, &method, &request, &body);
    let reply = match at_once {
        Some(reply) => reply,
        None => poll(&service, &request).await,
    };
    let status = reply["error_code"].as_u64().map_or(200, |code| code.try_into().unwrap());
    (StatusCode::from_u16(status).unwrap(), Json(reply))
}

async fn poll(service: &Mutex<Service>, request: &Value) -> Value {
    let (offset, timeout) = (request["offset"].as_u64().unwrap_or(0), request["timeout"].as_u64().unwrap_or(0).min(50));
    let (start, turn) = (Instant::now(), {
        let mut service = service.lock().unwrap();
        service.updates.retain(|update| update["update_id"].as_u64() >= Some(offset));
        service.polls.push(offset);
        service.polls.len()
    });
    loop {
        {
            let service = service.lock().unwrap();
            if service.shared || service.polls.len() > turn {
                return refusal(409, "Conflict: terminated by other getUpdates request", json!({}));
            }
            if !service.updates.is_empty() || start.elapsed().as_secs() >= timeout {
                return json!({"ok": true, "result": service.updates});
            }
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

impl Service {
    /// `None` for a poll, which has to wait.
    fn answer(&mut self, bot: &str, method: &str, request: &Value, body: &str) -> Option<Value> {
        self.methods.push(method.to_owned());
        if let Some(reply) = self.scripted.pop_front().filter(|reply| !reply.is_null()) {
            return Some(reply);
        }
        let result = match method {
            _ if bot != format!("bot{}", Telegram::TOKEN) => Err(refusal(401, "Unauthorized", json!({}))),
            "getUpdates" => return None,
            "sendMessage" => read_message(request).and_then(|message| self.deliver(message)),
            "sendDocument" => read_document(body).and_then(|message| self.deliver(message)),
            "editMessageText" => self.edit(request),
            "answerCallbackQuery" => self.answer_press(request),
            "getMe" => Ok(json!({"id": 123456789, "username": "test_bot"})),
            _ => Err(refusal(404, "Not Found", json!({}))),
        };
        Some(result.map_or_else(|refusal| refusal, |result| json!({"ok": true, "result": result})))
    }

    fn push(&mut self, kind: &str, content: Value) {
        self.last_update += 1;
        self.updates.push(json!({"update_id": self.last_update, kind: content}));
    }

    fn deliver(&mut self, message: Message) -> Result<Value, Value> {
        let (id, chat) = (self.messages.len() + 1, message.chat);
        if let Some(to) = self.moved.get(&chat) {
            return Err(refusal(400, "Bad Request: group chat was upgraded", json!({"migrate_to_chat_id": to})));
        }
        if self.last_message.get(&chat).is_some_and(|at| at.elapsed() < Duration::from_secs(1)) {
            return Err(refusal(429, "Too Many Requests: retry after 1", json!({"retry_after": 1})));
        }
        self.last_message.insert(chat, Instant::now());
        self.messages.push(Message { id, ..message });
        Ok(json!({"message_id": id, "chat": {"id": chat}}))
    }

    fn edit(&mut self, request: &Value) -> Result<Value, Value> {
        let new = read_message(request)?;
        let old = self.messages.iter_mut().find(|old| old.chat == new.chat && request["message_id"] == old.id);
        let old = old.ok_or_else(|| bad("message to edit not found"))?;
        if old.text == new.text && old.buttons == new.buttons {
            return Err(bad("message is not modified"));
        }
        *old = Message { id: old.id, ..new };
        Ok(json!({"message_id": old.id}))
    }

    fn answer_press(&mut self, request: &Value) -> Result<Value, Value> {
        let open = self.answers.get_mut(request["callback_query_id"].as_str().unwrap_or_default());
        let answer = open.filter(|answer| answer.is_none()).ok_or_else(|| bad("query is too old"))?;
        let text = request["text"].as_str().unwrap_or_default();
        if text.chars().count() > 200 {
            return Err(bad("MESSAGE_TOO_LONG"));
        }
        *answer = Some(text.to_owned());
        Ok(json!(true))
    }
}

fn read_message(request: &Value) -> Result<Message, Value> {
    let chat = request["chat_id"].as_i64().or_else(|| request["chat_id"].as_str()?.parse().ok());
    let chat = chat.ok_or_else(|| bad("chat not found"))?;
    let raw = request["text"].as_str().unwrap_or_default();
    let text = if request["parse_mode"] == "HTML" { without_markup(raw) } else { Some(raw.to_owned()) };
    let text = text.ok_or_else(|| bad("can't parse entities"))?;
    if text.trim().is_empty() {
        return Err(bad("message text is empty"));
    }
    if raw.len() > 32_768 || text.encode_utf16().count() > 4_096 {
        return Err(bad("message is too long"));
    }
    let rows = request["reply_markup"]["inline_keyboard"].as_array().into_iter().flatten();
    let button = |button: &Value| match (button["text"].as_str(), button["callback_data"].as_str()) {
        (Some(label), Some(data)) if (1..=64).contains(&data.len()) => Ok((label.to_owned(), data.to_owned())),
        _ => Err(bad("BUTTON_DATA_INVALID")),
    };
    let buttons = rows.flat_map(super::items).map(button).collect::<Result<_, _>>()?;
    Ok(Message { id: 0, chat, topic: request["message_thread_id"].as_i64(), text, buttons })
}

fn read_document(multipart: &str) -> Result<Message, Value> {
    let parts = r#"(?s)name="chat_id"\r\n\r\n(-?\d+)\r\n.*name="document"; filename="([^"]+)".*?\r\n\r\n(.+?)\r\n--"#;
    let found =
        Regex::new(parts).unwrap().captures(multipart).ok_or_else(|| bad("there is no document in the request"))?;
    Ok(Message { chat: found[1].parse().unwrap(), text: format!("{}\n{}", &found[2], &found[3]), ..Message::default() })
}

fn bad(why: &str) -> Value {
    refusal(400, &format!("Bad Request: {why}"), json!({}))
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
