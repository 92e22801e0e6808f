//! Feishu's open platform on loopback: a signed webhook, an app bot, and the callbacks that it would make.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use axum::extract::State;
use axum::http::{HeaderMap, Method, Uri};
use axum::{Json, Router};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use cbc::cipher::block_padding::Pkcs7;
use cbc::cipher::{BlockModeEncrypt, KeyIvInit};
use hmac::{Hmac, KeyInit, Mac};
use regex::Regex;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{HttpServer, eventually, items, loopback, text};

const WEBHOOK: &str = "/open-apis/bot/v2/hook/0a1b2c3d-only-for-the-tests";
const ACCESS_TOKEN: &str = "t-access";

pub struct Feishu {
    url: String,
    service: Arc<Mutex<Service>>,
}

/// A delivered card, as its reader sees it.
#[derive(Debug, Clone, Default)]
pub struct Card {
    pub id: String,
    pub text: String,
    pub buttons: Vec<Button>,
}

#[derive(Debug, Clone)]
pub struct Button {
    pub label: String,
    pub value: Value,
    /// The text field that it submits.
    field: Option<String>,
}

#[derive(Default)]
struct Service {
    cards: Vec<Card>,
    by_uuid: BTreeMap<String, String>,
    /// Seconds since 1970, for the age of a signature.
    now: i64,
    lose_an_answer: bool,
}

impl Feishu {
    pub const TOKEN: &str = "verification-for-the-tests";
    pub const KEY: &str = "encrypt-key-for-the-tests";
    pub const SECRET: &str = "secret-for-the-tests";
    pub const OWNER: &str = "ou_owner";

    pub fn start() -> Self {
        let service = Arc::default();
        Self { url: loopback::serve(Router::new().fallback(answer).with_state(Arc::clone(&service))), service }
    }

    pub fn webhook_config(&self) -> String {
        format!("[feishu]\nwebhook = \"{}{WEBHOOK}\"\nwebhook_secret = {:?}\n", self.url, Self::SECRET)
    }

    pub fn app_config(&self) -> String {
        format!(
            "[feishu]\napi_url = {:?}\napp_id = \"cli_test\"\napp_secret = {:?}\nchat_id = \"oc_team\"\n\
             verification_token = {:?}\nallowed_users = [{:?}]\nencrypt_key = {:?}\n",
            self.url,
            Self::SECRET,
            Self::TOKEN,
            Self::OWNER,
            Self::KEY
        )
    }

    pub fn set_time(&self, time: &str) {
        self.service.lock().unwrap().now = chrono::DateTime::parse_from_rfc3339(time).unwrap().timestamp();
    }

    /// The next message is delivered, but its sender does not hear so.
    pub fn lose_an_answer(&self) {
        self.service.lock().unwrap().lose_an_answer = true;
    }

    pub fn cards(&self) -> Vec<Card> {
        self.service.lock().unwrap().cards.clone()
    }

    #[track_caller]
    pub fn wait_for(&self, text: &str) -> Card {
        let find = || self.cards().into_iter().find(|card| card.text.contains(text));
        eventually(&format!("a card says {text:?}"), || find().is_some());
        find().unwrap()
    }

    /// The body as Feishu encrypts it.
    pub fn encrypted(message: &Value, key: &str) -> String {
        let (iv, mut bytes) = ([7; 16], message.to_string().into_bytes());
        let length = bytes.len();
        bytes.resize(length + 16, 0);
        let cipher = cbc::Encryptor::<aes::Aes256>::new_from_slices(&Sha256::digest(key), &iv).unwrap();
        let blocks = cipher.encrypt_padded::<Pkcs7>(&mut bytes, length).unwrap();
        json!({"encrypt": BASE64_STANDARD.encode([&iv, blocks].concat())}).to_string()
    }

    /// Posts a callback, signed with this key.
    pub fn call_back(server: &HttpServer, body: &str, key: &str) -> (u16, String) {
        let signature = hex::encode(Sha256::digest(format!("1774465200nonce{key}{body}")));
        let headers = [
            ("host", "evolve.example"),
            ("x-lark-request-timestamp", "1774465200"),
            ("x-lark-request-nonce", "nonce"),
            ("x-lark-signature", &signature),
        ];
        server.send("POST", "/feishu/callback", &headers, body)
    }

    /// Delivers an event properly, and returns the toast's text.
    #[track_caller]
    pub fn deliver(server: &HttpServer, event: &Value) -> String {
        let (status, body) = Self::call_back(server, &Self::encrypted(event, Self::KEY), Self::KEY);
        assert_eq!(status, 200, "{body}");
        text(&serde_json::from_str::<Value>(&body).unwrap()["toast"]["content"]).to_owned()
    }
}

impl Card {
    pub fn labels(&self) -> Vec<&str> {
        self.buttons.iter().map(|button| button.label.as_str()).collect()
    }

    /// The event of a press, with `typed` in the card's text field.
    #[track_caller]
    pub fn press(&self, user: &str, label: &str, typed: &str) -> Value {
        let button = self.buttons.iter().find(|button| button.label == label).expect("the card has the button");
        let form = button.field.as_ref().map(|field| json!({field: typed}));
        json!({
            "schema": "2.0",
            "header": {"event_type": "card.action.trigger", "token": Feishu::TOKEN},
            "event": {
                "operator": {"open_id": user},
                "action": {"value": button.value, "form_value": form},
                "context": {"open_message_id": self.id},
            },
        })
    }

    /// `None` for what Feishu would refuse, and for any markup but bold, which would be text gone astray.
    fn read(card: &Value) -> Option<Self> {
        let mut read = Self::default();
        (card["schema"] == "2.0").then_some(())?;
        card["body"]["elements"].as_array()?.iter().try_for_each(|element| read.add(element, None))?;
        Some(read)
    }

    fn add(&mut self, element: &Value, field: Option<&str>) -> Option<()> {
        match element["tag"].as_str()? {
            "markdown" => {
                let plain = element["content"].as_str()?.replace("**", "");
                let markup = Regex::new(r"(?m)[<>*_~`\[\]]|^[-+#]|&[^#]").unwrap();
                (!markup.is_match(&plain)).then_some(())?;
                let character =
                    |found: &regex::Captures| char::from_u32(found[1].parse().unwrap()).unwrap().to_string();
                self.text += &(Regex::new(r"&#(\d+);").unwrap().replace_all(&plain, character) + "\n");
            }
            "button" => {
                let (label, behavior) = (element["text"]["content"].as_str()?.to_owned(), &element["behaviors"][0]);
                (behavior["type"] == "callback" && behavior["value"].is_object()).then_some(())?;
                let field = field.filter(|_| element["form_action_type"] == "submit").map(str::to_owned);
                self.buttons.push(Button { label, value: behavior["value"].clone(), field });
            }
            "form" => {
                let inside = items(&element["elements"]);
                let field = inside.iter().find(|element| element["tag"] == "input")?["name"].as_str();
                inside.iter().try_for_each(|element| self.add(element, field))?;
            }
            "input" => {}
            _ => return None,
        }
        Some(())
    }
}

async fn answer(
    State(service): State<Arc<Mutex<Service>>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: String,
) -> Json<Value> {
    let (mut service, request) = (service.lock().unwrap(), serde_json::from_str::<Value>(&body).unwrap_or_default());
    let signed_in = headers.get("authorization").is_some_and(|value| *value == format!("Bearer {ACCESS_TOKEN}"));
    let result = match (method.as_str(), uri.to_string().as_str()) {
        ("POST", WEBHOOK) => service.webhook(&request, body.len()),
        ("POST", "/open-apis/auth/v3/tenant_access_token/internal") => {
            let known = request["app_id"] == "cli_test" && request["app_secret"] == Feishu::SECRET;
            known.then(|| json!({"code": 0, "tenant_access_token": ACCESS_TOKEN, "expire": 7_200})).ok_or(10_014)
        }
        _ if !signed_in => Err(99_991_663),
        ("POST", "/open-apis/im/v1/messages?receive_id_type=chat_id") => service.send(&request),
        ("PATCH", path) => service.edit(path.trim_start_matches("/open-apis/im/v1/messages/"), &request),
        _ => Err(404),
    };
    Json(result.unwrap_or_else(|code| json!({"code": code, "msg": "refused"})))
}

impl Service {
    fn webhook(&mut self, request: &Value, bytes: usize) -> Result<Value, u32> {
        let timestamp = request["timestamp"].as_str().ok_or(19_021_u32)?;
        let key = format!("{timestamp}\n{}", Feishu::SECRET);
        let sign = Hmac::<sha2::Sha256>::new_from_slice(key.as_bytes()).unwrap().finalize().into_bytes();
        let is_fresh = timestamp.parse::<i64>().is_ok_and(|then| (self.now - then).abs() <= 3_600);
        if request["sign"] != BASE64_STANDARD.encode(sign) || !is_fresh {
            return Err(19_021);
        }
        let fits = |card: &Card| request["msg_type"] == "interactive" && bytes <= 20_000 && card.buttons.is_empty();
        self.cards.push(Card::read(&request["card"]).filter(fits).ok_or(9_499_u32)?);
        Ok(json!({"code": 0}))
    }

    fn send(&mut self, request: &Value) -> Result<Value, u32> {
        if request["receive_id"] != "oc_team" || request["msg_type"] != "interactive" {
            return Err(230_001);
        }
        let (card, new_id) = (content(request)?, format!("om_{}", self.cards.len() + 1));
        let uuid = request["uuid"].as_str().unwrap_or(&new_id).to_owned();
        let id = self.by_uuid.entry(uuid).or_insert(new_id.clone()).clone();
        self.cards.extend((id == new_id).then_some(Card { id: new_id, ..card }));
        if std::mem::take(&mut self.lose_an_answer) {
            return Err(500);
        }
        Ok(json!({"code": 0, "data": {"message_id": id}}))
    }

    fn edit(&mut self, id: &str, request: &Value) -> Result<Value, u32> {
        let card = self.cards.iter_mut().find(|card| card.id == id).ok_or(230_001_u32)?;
        *card = Card { id: id.to_owned(), ..content(request)? };
        Ok(json!({"code": 0}))
    }
}

/// The card comes as JSON inside a string.
fn content(request: &Value) -> Result<Card, u32> {
    let content = request["content"].as_str().filter(|content| content.len() <= 30_000);
    content.and_then(|content| Card::read(&serde_json::from_str(content).ok()?)).ok_or(230_099)
}
