//! The least that a hook could do: open the database as a hook does, read one row and insert one.
//!
//! Usage: hook-floor DATABASE. `benches/hook.py` runs it, and makes its table, which has no index.

use rusqlite::Connection;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let db = Connection::open(std::env::args_os().nth(1).ok_or("usage: hook-floor DATABASE")?)?;
    db.execute_batch("PRAGMA foreign_keys = ON; PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON;")?;
    let reference: String = db.query_row("SELECT ref FROM items WHERE key = 1", [], |row| row.get(0))?;
    db.execute("INSERT INTO floor VALUES (?)", [&reference])?;
    println!("{reference}");
    Ok(())
}
