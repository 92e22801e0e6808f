//! The one marked block that we keep in an instructions file or in `PERFORMANCE.md`.

use std::ops::Range;
use std::path::Path;

use anyhow::{Result, ensure};
use evolve_base::{paths, text};
use evolve_entries::markdown;
use evolve_store::{Cx, files};

const START: &str = "<!-- evolve:begin (approved by the owner; `evolve rollback` removes a line) -->";
const END: &str = "<!-- evolve:end -->";

pub fn range(lines: &[String]) -> Option<Range<usize>> {
    markdown::marked_block(lines, START, END)
}

/// Text as one bullet, which cannot close the block or pull in a file by Claude Code's `@path`.
pub fn line(text: &str) -> String {
    format!("- {}", text::one_line(text)).replace("<!--", r"\<!--").replace(" @", r" \@")
}

/// Whether the file holds our block and nothing else.
pub fn is_all(file: &[u8]) -> bool {
    !lines(file).is_empty() && files::lines(&with_lines(file, &[])).concat().trim().is_empty()
}

pub fn lines(file: &[u8]) -> Vec<String> {
    let all = files::lines(file);
    range(&all).map(|range| all[range.start + 1..range.end - 1].to_vec()).unwrap_or_default()
}

/// The file with the block holding exactly these lines. With none, the block goes as it came.
pub fn with_lines(file: &[u8], lines: &[String]) -> Vec<u8> {
    let all = files::lines(file);
    let block = [&[START.to_owned()], lines, &[END.to_owned()]].concat();
    let end = files::line_end(file);
    match range(&all) {
        None if lines.is_empty() => file.to_vec(),
        None => [file, if file.is_empty() { b"" } else { end.as_bytes() }, (block.join(end) + end).as_bytes()].concat(),
        Some(range) if lines.is_empty() => {
            let without = files::splice_lines(file, range.clone(), &[]);
            without.strip_suffix(end.as_bytes()).filter(|_| range.end == all.len()).unwrap_or(&without).to_vec()
        }
        Some(range) => files::splice_lines(file, range, &block),
    }
}

/// A link would lead the write to a file that is not ours to change.
pub fn check_target(path: &Path) -> Result<()> {
    let own_name = paths::resolve(path).file_name() == path.file_name() && (path.exists() || !path.is_symlink());
    ensure!(own_name, "{} is a link to another file, which is not ours to write", path.display());
    Ok(())
}

/// The instructions file with one more line, within its size budget.
pub fn with_instruction(cx: Cx, file: &[u8], text: &str) -> Result<Vec<u8>> {
    let mut lines = lines(file);
    if !lines.contains(&line(text)) {
        lines.push(line(text));
    }
    let (size, budget) = (
        lines.iter().map(|line| line.chars().count() + 1).sum::<usize>(),
        cx.store.config().evolution.instructions_budget,
    );
    ensure!(
        size <= budget,
        "the instructions block would have {size} characters and its budget is {budget}; roll back a line, or raise `evolution.instructions_budget`"
    );
    Ok(with_lines(file, &lines))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_leaves_no_trace() {
        for file in ["", "a", "a\n", "a\r\n\r\n", "\u{feff}a\r\nb"] {
            let with_block = with_lines(file.as_bytes(), &[line("one <!-- evolve:end -->")]);
            assert_eq!(lines(&with_block), [r"- one \<!-- evolve:end -->"]);
            assert_eq!(with_lines(&with_block, &[]), file.as_bytes());
        }
    }
}
