//! Telegram's markup, its length limit, and its Bot API.

use std::time::Duration;

use anyhow::{Context, Result};
use evolve_base::clock::Clock;
use evolve_base::text::{self, pattern};
use evolve_learn::redact;
use evolve_store::config::{Chat, Config, Language};
use reqwest::multipart::{Form, Part};
use serde::Deserialize;
use serde_json::{Value, json};

use super::card::Card;
use super::channel::{Sender, Service};
use super::outbox::{self, Kind};
use super::{Refusal, Report};
use crate::system::net;

/// Telegram allows 4,096 after parsing. Counting UTF-16 units with the markup is safe under every reading.
const MESSAGE_UNITS: usize = 4_096;
/// Short enough that a line fits one message even if every character must be escaped.
const LINE_CHARS: usize = 800;

pub struct Telegram;

impl Service for Telegram {
    /// Split between lines, so that no tag or entity is cut.
    fn messages(&self, reports: &[Report]) -> Vec<String> {
        let plain = |line: &str| escape(&text::clip(&super::shown(line), LINE_CHARS));
        let bold = |line: &str| format!("<b>{}</b>", plain(line));
        let lines =
            reports.iter().flat_map(|report| [report.lines("•", [&bold, &bold, &plain]), vec![String::new()]].concat());
        super::pack(lines, MESSAGE_UNITS, |text| text.encode_utf16().count())
    }

    fn attachment(&self, text: &str) -> Vec<(Kind, String)> {
        vec![(Kind::File, text.to_owned())]
    }

    fn without_keys(&self, config: &Config, html: &str) -> String {
        let masked = |between_tags: &regex::Captures| {
            escape(&config.mask_keys(&between_tags[0].replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")))
        };
        pattern!("[^<>]+").replace_all(html, masked).into_owned()
    }

    fn edits_cards(&self) -> bool {
        true
    }

    fn takes_presses(&self, config: &Config) -> bool {
        !config.telegram.allowed_users.is_empty()
    }

    fn takes_replies(&self) -> bool {
        true
    }

    fn is_usable(&self, config: &Config) -> bool {
        config.telegram.token().is_some()
    }

    fn connect<'a>(&self, config: &'a Config, _: Clock) -> Result<Box<dyn Sender + 'a>> {
        Ok(Box::new(Bot::configured(config)?.context("there is no Telegram token")?))
    }
}

impl Sender for Bot {
    fn deliver(&self, chat: &Chat, part: &outbox::Part, card: Option<&Card>) -> Result<String, Refusal> {
        match (part.kind, card) {
            (Kind::Card, Some(card)) => self.show(chat, card),
            (Kind::File, Some(card)) => self.send_file(chat, &format!("P-{}.diff", card.subject.proposal), &part.body),
            (Kind::Question, _) => self.send(chat, &part.body, Some(json!({"force_reply": true}))),
            (Kind::Text | Kind::Card | Kind::File, _) => self.send(chat, &part.body, None),
        }
    }
}

/// Asks for a reply, and shows the text that it replaces.
pub fn question(lang: Language, asking: &str, current: &str) -> String {
    let cut =
        lang.pick(" Only its start is shown, but new text replaces all of it.", "下文只是开头，但新文本会替换全文。");
    let whole = super::shown(current);
    // Half the limit, since a character can be two units.
    let start = text::clip(&whole, (MESSAGE_UNITS - asking.len() - cut.len()) / 2);
    format!("{}{}\n<pre>{}</pre>", escape(asking), if start == whole { "" } else { cut }, escape(&start))
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

/// The card's text and its keyboard.
fn card(card: &Card) -> (String, Value) {
    let face = &card.face;
    let mut lines = vec![format!("<b>{}</b>", escape(&face.title))];
    lines.extend(face.facts.iter().map(|fact| escape(fact)));
    lines.extend(face.diff.iter().map(|diff| format!("<pre>{}</pre>", escape(diff))));
    lines.extend(text::non_empty(&face.footer).map(|footer| format!("<i>{}</i>", escape(&footer))));
    let button = |action| json!({"text": face.label(action), "callback_data": card.data_for(action)});
    let row: Vec<Value> = face.actions.iter().copied().map(button).collect();
    (lines.join("\n"), json!({"inline_keyboard": Vec::from_iter((!row.is_empty()).then_some(row))}))
}

pub struct Bot {
    client: reqwest::Client,
    base_url: String,
    token: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Reply {
    ok: bool,
    result: Value,
    error_code: u16,
    description: String,
    parameters: Parameters,
}

#[derive(Default, Deserialize)]
struct Parameters {
    retry_after: Option<u32>,
    migrate_to_chat_id: Option<i64>,
}

impl Bot {
    /// `None` if this process has no token.
    pub fn configured(config: &Config) -> Result<Option<Self>> {
        let Some(token) = config.telegram.token() else { return Ok(None) };
        let base_url = config.telegram.api_url.as_deref().unwrap_or("https://api.telegram.org");
        let client = net::client(config)?.timeout(Duration::from_secs(30)).build()?;
        Ok(Some(Self { client, base_url: base_url.trim_end_matches('/').to_owned(), token }))
    }

    /// The number before the colon, which is no secret.
    pub fn id(&self) -> &str {
        self.token.split_once(':').map_or("", |(id, _)| id)
    }

    /// Returns the message's id, the only proof of delivery.
    fn send(&self, chat: &Chat, html: &str, reply_markup: Option<Value>) -> Result<String, Refusal> {
        message_id(&self.call("sendMessage", &message(chat, html, reply_markup))?)
    }

    fn send_file(&self, chat: &Chat, name: &str, content: &str) -> Result<String, Refusal> {
        let document = Part::text(content.to_owned()).file_name(name.to_owned());
        let form = Form::new().text("chat_id", chat.group().to_owned()).part("document", document);
        let form = chat.topic().into_iter().fold(form, |form, topic| form.text("message_thread_id", topic.to_string()));
        message_id(&self.answer_to(self.request("sendDocument").multipart(form))?)
    }

    /// Sends the card, or edits it if it was sent before.
    fn show(&self, chat: &Chat, shown: &Card) -> Result<String, Refusal> {
        let (html, keyboard) = card(shown);
        let Some(id) = &shown.message_id else {
            return self.send(chat, &html, (!shown.face.actions.is_empty()).then_some(keyboard));
        };
        let mut edit = message(&Chat::in_telegram(chat.group(), None), &html, Some(keyboard));
        edit["message_id"] = number_if_one(id);
        match self.call("editMessageText", &edit) {
            Err(refusal) if !refusal.to_string().contains("message is not modified") => Err(refusal),
            _ => Ok(id.clone()),
        }
    }

    pub fn call(&self, method: &str, body: &Value) -> Result<Value, Refusal> {
        self.answer_to(self.request(method).json(body))
    }

    fn request(&self, method: &str) -> reqwest::RequestBuilder {
        self.client.post(format!("{}/bot{}/{method}", self.base_url, self.token))
    }

    fn answer_to(&self, request: reqwest::RequestBuilder) -> Result<Value, Refusal> {
        let unavailable = |why: String| Refusal::Unavailable(format!("cannot reach Telegram: {why}"));
        let reply: Reply = net::block_on(async { request.send().await?.json().await }).map_err(|error| {
            unavailable(self.without_token(&format!("{:#}", anyhow::Error::new(error.without_url()))))
        })?;
        let description = self.without_token(&format!("{} {}", reply.error_code, reply.description));
        match reply {
            Reply { ok: true, result, .. } => Ok(result),
            Reply { parameters: Parameters { retry_after: Some(seconds), .. }, .. } => Err(Refusal::Wait(seconds)),
            Reply { parameters: Parameters { migrate_to_chat_id: Some(chat), .. }, .. } => Err(Refusal::Moved(chat)),
            Reply { error_code: 400, .. } => Err(Refusal::Rejected(format!("Telegram refused: {description}"))),
            Reply { error_code: 409, .. } => Err(Refusal::Shared(description)),
            Reply { error_code: 401 | 404, .. } => Err(unavailable(format!("{description}; check the bot's token"))),
            _ => Err(unavailable(description)),
        }
    }

    fn without_token(&self, message: &str) -> String {
        text::brief(&redact::mask(&message.replace(&self.token, "[token]")), 300)
    }
}

fn message(chat: &Chat, html: &str, reply_markup: Option<Value>) -> Value {
    let mut message = json!({"chat_id": number_if_one(chat.group()), "text": html, "parse_mode": "HTML", "link_preview_options": {"is_disabled": true}});
    if let Some(topic) = chat.topic() {
        message["message_thread_id"] = topic.into();
    }
    if let Some(markup) = reply_markup {
        message["reply_markup"] = markup;
    }
    message
}

fn number_if_one(id: &str) -> Value {
    id.parse::<i64>().map_or_else(|_| json!(id), Value::from)
}

fn message_id(sent: &Value) -> Result<String, Refusal> {
    let id = sent["message_id"].as_i64().map(|id| id.to_string());
    id.ok_or_else(|| Refusal::Unavailable("Telegram's answer had no message id".into()))
}
