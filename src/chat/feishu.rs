//! Feishu's and Lark's card markup, their size limit, and the two kinds of bot.

use std::cell::OnceCell;
use std::time::Duration;

use anyhow::Result;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use evolve_base::clock::Clock;
use evolve_base::text::{self, pattern};
use evolve_store::config::{Config, Feishu};
use hmac::{Hmac, KeyInit, Mac};
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use super::card::{Action, Card};
use super::channel::{Sender, Service};
use super::outbox::{Kind, Part};
use super::{Refusal, Report, shown};
use crate::system::net;

/// The name of a card's text field.
pub const FIELD: &str = "words";
/// A webhook takes 20 KB, and JSON can double a text's size.
const MESSAGE_BYTES: usize = 9_000;
/// Short enough that a line fits one message even if every character must be escaped.
const LINE_CHARS: usize = 1_200;

/// An app's bot, or a group's custom bot, which can only send.
#[derive(Clone, Copy, PartialEq)]
pub enum Way {
    App,
    Webhook,
}

impl Service for Way {
    fn messages(&self, reports: &[Report]) -> Vec<String> {
        let plain = |line: &str| escape(&text::clip(&shown(line), LINE_CHARS));
        let bold = |line: &str| format!("**{}**", plain(line));
        split(
            reports.iter().flat_map(|report| [report.lines("•", [&bold, &bold, &plain]), vec![String::new()]].concat()),
        )
    }

    fn attachment(&self, text: &str) -> Vec<(Kind, String)> {
        verbatim(text).into_iter().map(|message| (Kind::Text, message)).collect()
    }

    fn without_keys(&self, config: &Config, markdown: &str) -> String {
        let character = |entity: &regex::Captures| String::from_iter(entity[1].parse().ok().and_then(char::from_u32));
        let masked = |between_marks: &regex::Captures| {
            let plain = pattern!("&#([0-9]+);").replace_all(&between_marks[0], character);
            let masked = config.mask_keys(&plain);
            if masked == plain { between_marks[0].to_owned() } else { escape(&masked) }
        };
        pattern!(r"[^*\n]+").replace_all(markdown, masked).into_owned()
    }

    fn edits_cards(&self) -> bool {
        *self == Self::App
    }

    fn takes_presses(&self, config: &Config) -> bool {
        *self == Self::App && config.feishu.verification_token.is_some()
    }

    fn takes_replies(&self) -> bool {
        false
    }

    fn is_usable(&self, config: &Config) -> bool {
        match self {
            Self::App => config.feishu.app_id.is_some(),
            Self::Webhook => config.feishu.webhook.is_some(),
        }
    }

    fn connect<'a>(&self, config: &'a Config, clock: Clock) -> Result<Box<dyn Sender + 'a>> {
        Ok(Box::new((*self, Bots::new(config, clock)?)))
    }
}

impl Sender for (Way, Bots<'_>) {
    fn deliver(&self, chat: &evolve_store::config::Chat, part: &Part, shown: Option<&Card>) -> Result<String, Refusal> {
        let ((way, bots), shown) = (self, shown.filter(|_| part.kind == Kind::Card));
        let content = shown.map_or_else(|| text_card(&part.body), card);
        match (way, shown.and_then(|card| card.message_id.as_ref())) {
            (Way::Webhook, _) => bots.send_by_webhook(&content).map(|()| String::new()),
            (Way::App, Some(message_id)) => bots.edit(message_id, &content).map(|()| message_id.clone()),
            (Way::App, None) => bots.send(&chat.id, &content, &text::key_of(&[&part.id.to_string(), &part.created])),
        }
    }
}

/// A text of any length with nothing left out, since a webhook cannot send a file.
fn verbatim(text: &str) -> Vec<String> {
    let pieces = |line: &str| {
        let characters: Vec<char> = line.chars().collect();
        let pieces: Vec<String> =
            characters.chunks(LINE_CHARS).map(|piece| escape(&String::from_iter(piece))).collect();
        if pieces.is_empty() { vec![String::new()] } else { pieces }
    };
    split(text.lines().flat_map(pieces))
}

fn split(lines: impl Iterator<Item = String>) -> Vec<String> {
    super::pack(lines, MESSAGE_BYTES, str::len)
}

/// Feishu reads numeric entities as the characters, and never as markup or a mention.
fn escape(text: &str) -> String {
    let entities =
        |found: &regex::Captures| found[0].chars().map(|c| format!("&#{};", u32::from(c))).collect::<String>();
    pattern!(r"(?m)[&<>*_~`\[\]\\|#$]|^[-+= \t]+|:(?-u:\b)").replace_all(text, entities).into_owned()
}

pub fn text_card(markdown: &str) -> Value {
    with_elements(vec![json!({"tag": "markdown", "content": markdown})])
}

pub fn card(card: &Card) -> Value {
    let face = &card.face;
    let head = format!("**{}**\n{}", escape(&face.title), escape(&face.facts.join("\n")));
    let texts = [Some(head), face.diff.as_deref().map(escape), text::non_empty(&escape(&face.footer))];
    let mut elements: Vec<Value> =
        texts.into_iter().flatten().map(|text| json!({"tag": "markdown", "content": text})).collect();
    let plain = |text: &str| json!({"tag": "plain_text", "content": text});
    let mut form = Vec::new();
    for &action in &face.actions {
        let mut button = json!({
            "tag": "button", "name": action, "text": plain(face.label(action)),
            "type": if action == Action::Approve { "primary" } else { "default" },
            "behaviors": [{"type": "callback", "value": {"data": card.data_for(action)}}],
        });
        if matches!(action, Action::Modify | Action::Reject) {
            button["form_action_type"] = json!("submit");
            form.push(button);
        } else {
            elements.push(button);
        }
    }
    if !form.is_empty() {
        let hint = face
            .language
            .pick("New text, “note: …” for the agent, or a reason", "新文本、给智能体的“备注：…”，或拒绝理由");
        form.insert(
            0,
            json!({"tag": "input", "name": FIELD, "input_type": "multiline_text", "placeholder": plain(hint)}),
        );
        elements.push(json!({"tag": "form", "name": "answer", "elements": form}));
    }
    with_elements(elements)
}

fn with_elements(elements: Vec<Value>) -> Value {
    // Only a card that is the same for everybody can be edited.
    json!({"schema": "2.0", "config": {"update_multi": true}, "body": {"elements": elements}})
}

pub struct Bots<'a> {
    client: reqwest::Client,
    settings: &'a Feishu,
    clock: Clock,
    /// Lasts far longer than one emptying of the outbox.
    access_token: OnceCell<String>,
}

impl<'a> Bots<'a> {
    pub fn new(config: &'a Config, clock: Clock) -> Result<Self> {
        let client = net::client(config)?.timeout(Duration::from_secs(30)).build()?;
        Ok(Self { client, settings: &config.feishu, clock, access_token: OnceCell::new() })
    }

    fn send_by_webhook(&self, card: &Value) -> Result<(), Refusal> {
        let mut body = json!({"msg_type": "interactive", "card": card});
        if let Some(secret) = &self.settings.webhook_secret {
            let timestamp = self.clock.now().timestamp().to_string();
            // The secret is part of the key, and the message is empty.
            let mac = Hmac::<sha2::Sha256>::new_from_slice(format!("{timestamp}\n{secret}").as_bytes());
            body["sign"] =
                json!(BASE64_STANDARD.encode(mac.expect("HMAC takes a key of any length").finalize().into_bytes()));
            body["timestamp"] = json!(timestamp);
        }
        answer_to(self.client.post(self.settings.webhook.as_deref().unwrap_or_default()).json(&body)).map(drop)
    }

    /// Returns the message's id. Feishu delivers one message for each `uuid`.
    fn send(&self, chat: &str, card: &Value, uuid: &str) -> Result<String, Refusal> {
        let body = json!({"receive_id": chat, "msg_type": "interactive", "content": card.to_string(), "uuid": uuid});
        let request = self.request(Method::POST, "im/v1/messages?receive_id_type=chat_id");
        field(&answer_to(request.bearer_auth(self.access_token()?).json(&body))?["data"], "message_id")
    }

    fn edit(&self, message_id: &str, card: &Value) -> Result<(), Refusal> {
        let request = self.request(Method::PATCH, &format!("im/v1/messages/{message_id}"));
        answer_to(request.bearer_auth(self.access_token()?).json(&json!({"content": card.to_string()}))).map(drop)
    }

    pub fn access_token(&self) -> Result<&str, Refusal> {
        if let Some(token) = self.access_token.get() {
            return Ok(token);
        }
        let keys = json!({"app_id": self.settings.app_id, "app_secret": self.settings.app_secret});
        let answer = answer_to(self.request(Method::POST, "auth/v3/tenant_access_token/internal").json(&keys))?;
        let token = field(&answer, "tenant_access_token")?;
        Ok(self.access_token.get_or_init(|| token))
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let base_url = self.settings.api_url.as_deref().unwrap_or("https://open.feishu.cn").trim_end_matches('/');
        self.client.request(method, format!("{base_url}/open-apis/{path}"))
    }
}

/// The HTTP status says little: a refusal can come with 200.
fn answer_to(request: RequestBuilder) -> Result<Value, Refusal> {
    let answer: Value = net::block_on(async { request.send().await?.json().await }).map_err(|error| {
        Refusal::Unavailable(shown(&format!("cannot reach Feishu: {:#}", anyhow::Error::new(error.without_url()))))
    })?;
    let said = format!(
        "Feishu refused: {} {}",
        answer["code"],
        text::brief(&shown(answer["msg"].as_str().unwrap_or_default()), 300)
    );
    match answer["code"].as_i64() {
        Some(0) => Ok(answer),
        Some(11_232 | 230_020 | 99_991_400) => Err(Refusal::Wait(60)),
        // The same code stands for a malformed message.
        Some(9_499) if said.to_lowercase().contains("too many request") => Err(Refusal::Wait(60)),
        Some(19_021) => Err(Refusal::Unavailable(format!("{said}; check `feishu.webhook_secret` and the clock"))),
        Some(9_499 | 19_024 | 230_000..=230_999) => Err(Refusal::Rejected(said)),
        _ => Err(Refusal::Unavailable(said)),
    }
}

fn field(answer: &Value, name: &str) -> Result<String, Refusal> {
    answer[name]
        .as_str()
        .map(str::to_owned)
        .ok_or_else(|| Refusal::Unavailable(format!("Feishu's answer had no {name}")))
}
