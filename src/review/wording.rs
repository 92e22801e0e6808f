//! Cuts texts and lists down for a reader.

use evolve_base::text;
use evolve_store::config::Language;

/// One line that takes about `width` columns. A CJK character takes two.
pub(super) fn phrase(words: &str, width: usize) -> String {
    let items: Vec<&str> = words
        .lines()
        .filter(|line| evolve_entries::markdown::fence(line).is_none())
        .map(|line| evolve_entries::markdown::bullet(line).unwrap_or(line))
        .collect();
    let line = text::one_line(&items.join(" ").replace("**", ""));
    let mut used = 0;
    let fitting = line.chars().take_while(|c| {
        used += if text::is_cjk(*c) { 2 } else { 1 };
        used <= width
    });
    let cut: String = fitting.collect();
    if cut.len() == line.len() {
        return line;
    }
    let at_a_gap = cut.rfind([' ', '，', '；', '。']).filter(|gap| *gap > cut.len() * 3 / 4);
    format!("{}…", cut[..at_a_gap.unwrap_or(cut.len())].trim_end_matches([',', ';', ':']))
}

/// The first `most` points, how many more there are, and the command that `opens` them.
pub fn at_most(lang: Language, most: usize, points: impl IntoIterator<Item = String>, opens: &str) -> Vec<String> {
    let mut points: Vec<String> = points.into_iter().collect();
    if points.len() > most.saturating_add(1) {
        let more = points.split_off(most).len();
        points.push(lang.pick(format!("and {more} more: {opens}"), format!("另有 {more} 条：{opens}")));
    }
    points
}
