//! A skill about tea, its signals, and a patch for it.

use serde_json::{Value, json};

use super::{Client, World, text};

pub const PATH: &str = "skills/brew/SKILL.md";
pub const TEXT: &str = "---\nname: brew\ndescription: Make tea for a guest.\n---\n\n# Brew\n\n\
    1. Boil the water in a clean kettle.\n2. Steep for two minutes.\n3. Pour it into a warm cup.\n\
    4. Ask the guest about milk and sugar, and bring both on a tray.\n";

pub fn world() -> World {
    let world = World::new();
    world.write(PATH, TEXT);
    world
}

/// Records so many alike uses, and returns their ids.
pub fn signals(world: &World, times: usize, mut signal: Value) -> Vec<String> {
    signal["skill"] = "brew".into();
    let mut mcp = world.mcp();
    (0..times).map(|_| text(&mcp.call("record_signal", signal.clone())["id"]).to_owned()).collect()
}

pub fn uses(world: &World, times: usize, outcome: &str) {
    signals(world, times, json!({"outcome": outcome}));
}

pub fn patch(old: &str, new: &str) -> Value {
    json!({"skill": "brew", "old_string": old, "new_string": new, "rationale": "The tea was weak."})
}

/// Proposes P-1.
pub fn propose(world: &World) {
    world.mcp().call("propose_patch", patch("two minutes", "four long minutes"));
}
