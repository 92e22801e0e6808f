//! Parts two entries without marks that git has fused. It keeps their common head and end once, and between those puts all
//! the rest of one, from its summary on, and then all the rest of the other.

use std::ops::Range;

use super::{View, start_tag};
use crate::markdown;

const LOGGED: &str = "**Logged**:";

/// `None` if no entry is fused.
pub fn parted(lines: &[String]) -> Option<View> {
    let mut starts: Vec<usize> = (0..lines.len()).filter(|at| lines[*at].starts_with("## [")).collect();
    starts.push(lines.len());
    let literal = std::cell::LazyCell::new(|| markdown::literal_lines(lines));
    let (mut view, mut done) = (View::new(), 0);
    for pair in starts.windows(2).filter(|pair| lines[..pair[0]].last().is_none_or(|line| start_tag(line).is_none())) {
        // The fences of the file are only looked for where an entry seems fused without them.
        let both =
            part(lines, pair[0]..pair[1], |_| false).and_then(|_| part(lines, pair[0]..pair[1], |at| literal[at]));
        if let Some(both) = both.filter(|_| !literal[pair[0]]) {
            view.extend((done..pair[0]).chain(both));
            done = pair[1];
        }
    }
    (done > 0).then(|| view.into_iter().chain(done..lines.len()).collect())
}

fn part(lines: &[String], whole: Range<usize>, is_literal: impl Fn(usize) -> bool) -> Option<View> {
    let headings: Vec<usize> = whole.clone().filter(|at| lines[*at].starts_with("### ") && !is_literal(*at)).collect();
    let (&summary, sections) = headings.split_first()?;
    let logged: Vec<usize> = (whole.start..summary).filter(|at| lines[*at].starts_with(LOGGED)).collect();
    let has_two_times = matches!(logged[..], [first, second] if first + 1 == second);
    let is_a_repeat =
        |at: &&usize| sections.iter().take(16).any(|earlier| earlier < *at && lines[*earlier] == lines[**at]);
    let repeats: Vec<&usize> = sections.iter().filter(is_a_repeat).collect();
    if !has_two_times && repeats.len() < 2 {
        return None;
    }
    // The second summary is the last line before a heading, with no blank line above it.
    let is_text = |at: usize| !lines[at].trim().is_empty() && !is_literal(at);
    let is_glued = |at: &usize| {
        *at > summary + 1 && is_text(*at) && !lines[*at - 1].trim().is_empty() && !lines[*at - 1].starts_with("### ")
    };
    let before_the_repeat = sections.iter().take_while(|at| repeats.first().is_none_or(|first| at <= first));
    let cut = before_the_repeat.map(|at| at.saturating_sub(2)).filter(is_glued).last()?;
    // An entry that has ended is followed by one that lacks its heading, and git has had no part in that.
    let rule =
        (summary..whole.end).find(|at| markdown::is_rule(&lines[*at]) && !is_literal(*at)).filter(|at| *at > cut)?;
    let metadata =
        sections.iter().find(|at| lines[**at].trim_end() == "### Metadata").filter(|at| (cut..rule).contains(at));
    let head = |other: usize| {
        let foreign = logged.get(other).copied().filter(|_| has_two_times);
        (whole.start..=summary).filter(move |at| Some(*at) != foreign)
    };
    let first = head(1).chain(summary + 1..cut).chain(metadata.map_or(rule, |at| *at) - 1..=rule);
    Some(first.chain([cut + 1]).chain(head(0)).chain(cut..whole.end).collect())
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_entry_without_a_heading_is_no_fusion() {
        let body = "**Status**: pending\n**Area**: config\n\n### Summary\nIt drips\n\n### Error\ndrip\n\n### Context\nFull\n\n---\n\n";
        let file = format!("## [ERR-20260301-001] kettle\n\n{body}{body}");
        assert!(super::parted(&Vec::from_iter(file.lines().map(str::to_owned))).is_none());
    }
}
