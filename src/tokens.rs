//! Bearer tokens for HTTP. Each is bound to one workspace, and only its hash is stored.

use anyhow::{Result, ensure};
use rusqlite::Connection;
use serde::Serialize;

use crate::clock::Instant;
use crate::env::Cx;
use crate::store::Sql;
use crate::text;

#[derive(Serialize)]
pub struct Token {
    pub id: String,
    pub name: Option<String>,
    pub workspace: String,
    pub created: Instant,
}

/// Returns the new token's id and its secret, which cannot be shown again.
pub fn create(cx: Cx, name: Option<&str>) -> Result<(String, String)> {
    let (id, secret) = (format!("tok-{}", text::random_hex(8)), format!("evolve_{}", text::random_hex(48)));
    cx.db.run("INSERT INTO tokens VALUES (?, ?, ?, ?, ?)", (&id, text::sha256(&secret), cx.ws.id, name, cx.now()))?;
    Ok((id, secret))
}

pub fn list(db: &Connection) -> Result<Vec<Token>> {
    db.rows(
        "SELECT t.id, name, root, created FROM tokens t JOIN workspaces w ON w.id = workspace ORDER BY created",
        [],
        |row| Ok(Token { id: row.get(0)?, name: row.get(1)?, workspace: row.get(2)?, created: row.get(3)? }),
    )
}

pub fn revoke(db: &Connection, id_or_secret: &str) -> Result<()> {
    let removed = db.run("DELETE FROM tokens WHERE id = ? OR hash = ?", (id_or_secret, text::sha256(id_or_secret)))?;
    ensure!(removed > 0, "there is no such token; `evolve token list` shows the ids");
    Ok(())
}

pub fn workspace_of(db: &Connection, secret: &str) -> Result<Option<i64>> {
    db.value("SELECT workspace FROM tokens WHERE hash = ?", [text::sha256(secret)])
}
