//! Feishu's card callbacks. They carry no bearer token, so this route checks Feishu's own proofs.

use std::sync::Arc;
use std::time::Duration;

use aes::Aes256;
use axum::body::Bytes;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use cbc::cipher::block_padding::Pkcs7;
use cbc::cipher::{BlockModeDecrypt, KeyIvInit};
use evolve_base::text;
use evolve_store::ledger::Door;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::in_background;
use super::press::{self, Source};
use crate::app::{App, orders};
use crate::chat::feishu::FIELD;

/// Feishu waits 3 seconds.
const ANSWER_WITHIN: Duration = Duration::from_millis(2_200);
/// An edit that overtakes the answer to the press can be undone by it.
const EDIT_AFTER: Duration = Duration::from_millis(500);

pub fn routes(app: Arc<App>) -> Router {
    Router::new().route("/feishu/callback", axum::routing::post(callback)).with_state(app)
}

async fn callback(State(app): State<Arc<App>>, headers: HeaderMap, body: Bytes) -> Response {
    let config = app.store.config();
    let Some(token) = &config.feishu.verification_token else { return StatusCode::NOT_FOUND.into_response() };
    // One answer for every fault, so that it tells nothing about the padding or the token.
    let Some(message) = authentic(token, config.feishu.encrypt_key.as_deref(), &headers, &body) else {
        let why = "not from Feishu; check `feishu.verification_token` and `feishu.encrypt_key`";
        return (StatusCode::UNAUTHORIZED, why).into_response();
    };
    if is_challenge(&message) {
        return Json(json!({"challenge": message["challenge"]})).into_response();
    }
    if message["header"]["event_type"] != "card.action.trigger" {
        return Json(json!({})).into_response();
    }
    let taking = tokio::task::spawn_blocking(move || take(&app, &message["event"]));
    let (kind, content) = match tokio::time::timeout(ANSWER_WITHIN, taking).await {
        Ok(Ok(Ok(answer))) => (if answer.taken { "info" } else { "warning" }, answer.text),
        Ok(Ok(Err(error))) => ("error", text::brief(&evolve_learn::redact::mask(&format!("{error:#}")), 190)),
        _ => ("info", "evolve is busy. The card will show what happens.".to_owned()),
    };
    Json(json!({"toast": {"type": kind, "content": content}})).into_response()
}

fn take(app: &Arc<App>, event: &Value) -> anyhow::Result<press::Answer> {
    let field = |pointer: &str| event.pointer(pointer).and_then(Value::as_str).unwrap_or_default().to_owned();
    let source =
        Source { door: Door::Feishu, user: field("/operator/open_id"), message_id: field("/context/open_message_id") };
    let answer =
        press::press(&app.store, &source, &field("/action/value/data"), event["action"]["form_value"][FIELD].as_str())?;
    if answer.taken {
        in_background(app, |app| {
            std::thread::sleep(EDIT_AFTER);
            orders::work_off(app)
        });
    }
    Ok(answer)
}

fn is_challenge(message: &Value) -> bool {
    message["type"] == "url_verification"
}

/// The message, if it has the token and, where there is a key, is encrypted and signed. Feishu signs no challenge.
fn authentic(token: &str, encrypt_key: Option<&str>, headers: &HeaderMap, body: &[u8]) -> Option<Value> {
    let mut message: Value = serde_json::from_slice(body).ok()?;
    if let Some(key) = encrypt_key {
        let header = |name: &str| headers.get(name).map_or(&[][..], |value| value.as_bytes());
        let signed =
            [header("x-lark-request-timestamp"), header("x-lark-request-nonce"), key.as_bytes(), body].concat();
        let is_signed = same(header("x-lark-signature"), text::sha256(signed).as_bytes());
        message = decrypted(key, message["encrypt"].as_str()?).filter(|message| is_signed || is_challenge(message))?;
    }
    let sent = message["header"]["token"].as_str().or(message["token"].as_str())?;
    same(sent.as_bytes(), token.as_bytes()).then_some(message)
}

fn decrypted(key: &str, encrypted: &str) -> Option<Value> {
    let mut bytes = BASE64_STANDARD.decode(encrypted).ok()?;
    let (iv, blocks) = bytes.split_at_mut_checked(16)?;
    let cipher = cbc::Decryptor::<Aes256>::new_from_slices(&Sha256::digest(key), iv).ok()?;
    serde_json::from_slice(cipher.decrypt_padded::<Pkcs7>(blocks).ok()?).ok()
}

/// Compares hashes, so that the time taken says nothing of the secret.
fn same(a: &[u8], b: &[u8]) -> bool {
    Sha256::digest(a) == Sha256::digest(b)
}

#[cfg(test)]
mod tests {
    #[test]
    fn what_openssl_encrypts_is_read() {
        let message = super::decrypted("test key", "AAECAwQFBgcICQoLDA0OD6alpwIsMFbSsWTHppjb1mEbsoR02u7satqjGlhBepBb");
        assert_eq!(message, Some(serde_json::json!({"challenge": "abc"})));
    }
}
