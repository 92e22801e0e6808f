//! Bearer tokens for HTTP. Each is bound to one workspace, and only its hash is stored.

use anyhow::{Result, ensure};
use evolve_base::clock::Time;
use evolve_base::text;
use rusqlite::Connection;
use serde::Serialize;

use crate::Cx;
use crate::database::{Sql, backup};
use crate::home::Home;
use crate::ids::WorkspaceId;

#[derive(Serialize)]
pub struct Token {
    pub id: String,
    pub name: Option<String>,
    pub workspace: String,
    /// It may also write global memories.
    pub global: bool,
    pub created: Time,
}

/// Returns the new token's id and its secret, which cannot be shown again.
pub fn create(cx: Cx, name: Option<&str>, global: bool) -> Result<(String, String)> {
    let (id, secret) = (format!("tok-{}", text::random_hex(8)), format!("evolve_{}", text::random_hex(48)));
    cx.db.run(
        "INSERT INTO tokens VALUES (?, ?, ?, ?, ?, ?)",
        (&id, text::sha256(&secret), cx.ws.id, name, cx.now(), global),
    )?;
    Ok((id, secret))
}

pub fn list(db: &Connection) -> Result<Vec<Token>> {
    db.rows(
        "SELECT t.id, name, root, created, global FROM tokens t JOIN workspaces w ON w.id = workspace ORDER BY created",
        [],
        |row| {
            Ok(Token {
                id: row.get(0)?,
                name: row.get(1)?,
                workspace: row.get(2)?,
                created: row.get(3)?,
                global: row.get(4)?,
            })
        },
    )
}

/// It leaves the backups in the home too, so that no restore brings it back.
pub fn revoke(home: &Home, db: &Connection, id_or_secret: &str) -> Result<()> {
    let remove = |db: &Connection| {
        db.run("DELETE FROM tokens WHERE id = ? OR hash = ?", (id_or_secret, text::sha256(id_or_secret)))
    };
    ensure!(remove(db)? > 0, "there is no such token; `evolve token list` shows the ids");
    let _turn = backup::take_turn(home)?;
    for path in backup::all(home) {
        if let Err(error) = Connection::open(&path).map_err(Into::into).and_then(|copy| remove(&copy)) {
            tracing::warn!("the backup {} may still hold the token: {error:#}", path.display());
        }
    }
    Ok(())
}

/// The token's workspace, and whether it may write global memories.
pub fn rights_of(db: &Connection, secret: &str) -> Result<Option<(WorkspaceId, bool)>> {
    db.row("SELECT workspace, global FROM tokens WHERE hash = ?", [text::sha256(secret)], |row| row.try_into())
}
