//! A small skill and a proposal for it, for the tests of the chats.

use serde_json::json;

use super::{Client, World, column, text};

pub const PATH: &str = "skills/brew/SKILL.md";
pub const SKILL: &str = "---\nname: brew\ndescription: Make tea for a guest.\n---\n\n# Brew\n\n\
    1. Boil the water in a clean kettle.\n2. Steep for two minutes.\n3. Pour the water into a warm cup.\n\
    4. Ask the guest about milk and sugar, and bring both on a tray.\n";
pub const RATIONALE: &str = "The tea was <b>weak</b> & *cold*, said <at id=all></at> [here](x).";

/// A world with the skill, and P-1 waiting.
pub fn world(config: &str) -> World {
    let world = World::new();
    world.configure(config);
    world.write(PATH, SKILL);
    propose(&world, "two minutes", "four minutes");
    world
}

pub fn propose(world: &World, old: &str, new: &str) -> String {
    let patch = json!({
        "skill": "brew", "old_string": old, "new_string": new, "title": "Stronger tea", "rationale": RATIONALE,
        "expected_impact": "Fewer complaints", "risk": "It may be bitter",
    });
    text(&world.mcp().call("propose_patch", patch)["id"]).to_owned()
}

/// Moves the clock to just after the `proposals` time on a day of March, and runs what is due.
pub fn evening(world: &World, day: u32) {
    let tick = world.set_time(&format!("2026-03-{day}T19:00:05Z")).json(&["tick"]);
    assert_eq!(tick["problems"], json!([]));
}

pub fn statuses(world: &World) -> String {
    column(&world.json(&["proposals"])["proposals"], "status").join(" ")
}

/// The doors through which the ledger saw this event.
pub fn doors(world: &World, event: &str) -> Vec<String> {
    let db = world.database();
    let mut query = db.prepare("SELECT door FROM ledger WHERE event = ? ORDER BY seq").unwrap();
    query.query_map([event], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
}
