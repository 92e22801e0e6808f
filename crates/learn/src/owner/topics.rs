//! What a call shows that the agent is about to do, in the terms of a rule.
//!
//! What a hook says before a call is read after it, so the step before a commit has to bring the rule on commits.

use super::Gist;
use super::gist::terms_of;
use crate::call::{Call, ToolKind};
use crate::shell::{Role, base_name};
use crate::text::among;

/// For each word of a command, what tends to be at stake from there on.
const LEADS_TO: [(&str, &str); 8] = [
    ("git", "git commit branch"),
    ("commit push gh", "push pr merge changelog changeset"),
    ("npm pnpm yarn bun npx", "npm pnpm yarn bun install dependency"),
    ("pip uv poetry python python3", "pip uv poetry python install dependency"),
    ("pytest jest vitest", "test"),
    ("rm rmdir", "delete"),
    ("deploy kubectl helm terraform vercel wrangler", "deploy production prod"),
    ("tag version publish", "release publish version"),
];
const LANGUAGES: [(&str, &str); 6] = [
    (".md", "doc"),
    (".ts", "typescript"),
    (".tsx", "typescript"),
    (".js", "javascript"),
    (".py", "python"),
    (".rs", "rust"),
];
const AFTER_AN_EDIT: &str = "commit test lint";

pub fn topics_of_call(call: &Call) -> Vec<String> {
    let mut words: Vec<String> = Vec::new();
    for part in call.parts().iter().take(8).filter(|part| part.program() == "git" || !part.role().is_idle()) {
        words.extend(part.gist().split(' ').map(|word| base_name(word).to_owned()));
        words.extend((part.role() == Role::Checks).then(|| "test".to_owned()));
    }
    let leads = LEADS_TO.iter().filter(|(from, _)| words.iter().any(|word| among(from, word)));
    let mut topics: Vec<&str> = leads.map(|(_, to)| *to).chain(words.iter().map(String::as_str)).collect();
    match call.kind {
        ToolKind::Write => topics.push(AFTER_AN_EDIT),
        ToolKind::Other => topics.push(call.tool),
        _ => {}
    }
    if let Some(path) = call.path() {
        topics.extend(
            path.rsplit('/')
                .take(2)
                .chain(LANGUAGES.iter().filter(|(end, _)| path.ends_with(end)).map(|(_, name)| *name)),
        );
    }
    let mut terms = Gist::of(&topics.join(" ")).terms;
    terms.retain(|term| !among("run add get mcp src", term));
    terms.into_iter().collect()
}

/// Whether an everyday call is sure to bring the rule in time, so that a full briefing can do without it.
pub fn can_be_cued(rule: &Gist) -> bool {
    "commit push pr".split(' ').flat_map(terms_of).any(|topic| rule.terms.contains(&topic))
}
