//! The names that people give to an entry's fields and sections, in English and Chinese.

use crate::text::pattern;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Field {
    Logged,
    Priority,
    Status,
    Area,
    PatternKey,
    RecurrenceCount,
    SeeAlso,
    Tags,
    Source,
    LastSeen,
    Verdicts,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Section {
    /// The lines before the first section.
    Head,
    Summary,
    Details,
    Error,
    Action,
    Metadata,
    Resolution,
    Other,
}

fn plain(label: &str) -> String {
    label.trim_matches(|c: char| !c.is_alphanumeric()).to_lowercase().replace(['-', '_', '\u{a0}'], " ")
}

impl Field {
    pub fn named(label: &str) -> Option<Self> {
        Some(match plain(label).as_str() {
            "logged" | "date" | "时间" | "日期" | "记录时间" => Self::Logged,
            "priority" | "优先级" => Self::Priority,
            "status" | "状态" => Self::Status,
            "area" | "领域" | "范围" => Self::Area,
            "pattern key" | "模式键" => Self::PatternKey,
            "recurrence count" | "复发次数" | "重复次数" => Self::RecurrenceCount,
            "see also" | "参见" | "另见" => Self::SeeAlso,
            "tags" | "标签" => Self::Tags,
            "source" | "来源" => Self::Source,
            "last seen" => Self::LastSeen,
            "verdict" | "verdicts" => Self::Verdicts,
            _ => return None,
        })
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::Logged => "Logged",
            Self::Priority => "Priority",
            Self::Status => "Status",
            Self::Area => "Area",
            Self::PatternKey => "Pattern-Key",
            Self::RecurrenceCount => "Recurrence-Count",
            Self::SeeAlso => "See Also",
            Self::Tags => "Tags",
            Self::Source => "Source",
            Self::LastSeen => "Last-Seen",
            Self::Verdicts => "Verdict",
        }
    }
}

impl Section {
    pub fn named(label: &str) -> Self {
        match plain(label).as_str() {
            "summary" | "requested capability" | "摘要" | "概要" | "总结" => Self::Summary,
            "details" | "context" | "user context" | "详情" | "详细" | "上下文" | "背景" => Self::Details,
            "error" | "error message" | "error pattern" | "follow up error" | "错误" | "错误信息" | "报错" => {
                Self::Error
            }
            "suggested action"
            | "suggested fix"
            | "suggested implementation"
            | "fix"
            | "solution"
            | "action"
            | "workaround"
            | "建议"
            | "建议操作"
            | "建议行动"
            | "建议修复"
            | "解决方案"
            | "解决方法"
            | "做法"
            | "修复" => Self::Action,
            "metadata" | "元数据" => Self::Metadata,
            "resolution" => Self::Resolution,
            _ => Self::Other,
        }
    }
}

/// A `Label: value` pair. `value` is a byte range of its line.
pub struct Pair<'a> {
    pub label: &'a str,
    pub value: std::ops::Range<usize>,
}

/// The pairs on a line, bold or not, in a bullet or not. Further ones must be bold and follow a `|`.
pub fn pairs(line: &str) -> Vec<Pair<'_>> {
    // Finding a match is many times faster than capturing its parts.
    let Some(first) =
        pattern!(r"^\s*(?:[-*+]\s+)?(?:\*\*[^*:：]{1,30}(?:\*\*[ \t]*[:：]|[:：][ \t]*\*\*)|[^*:：`|]{1,30}[:：])")
            .find(line)
    else {
        return Vec::new();
    };
    let further = pattern!(r"\|[ \t]*\*\*[^*:：]{1,30}(?:\*\*[ \t]*[:：]|[:：][ \t]*\*\*)")
        .find_iter(line)
        .filter(|found| found.start() >= first.end());
    let found: Vec<_> = std::iter::once(first).chain(further).collect();
    let ends = found.iter().skip(1).map(|next| next.start()).chain([line.len()]);
    found
        .iter()
        .zip(ends)
        .map(|(found, end)| {
            let raw = &line[found.end()..end];
            let start = end - raw.trim_start().len();
            Pair { label: label_in(found.as_str()), value: start..start + raw.trim().len() }
        })
        .collect()
}

/// The label in what stands before a value.
fn label_in(lead: &str) -> &str {
    let lead = lead.trim_start();
    let after_a_bullet = lead.strip_prefix(['-', '*', '+']).filter(|rest| rest.starts_with(char::is_whitespace));
    let label = lead.split_once("**").map_or(after_a_bullet.unwrap_or(lead).trim_start(), |(_, bold)| bold);
    label.split(['*', ':', '：']).next().unwrap_or_default()
}

/// Keeps bold text after a `|` from passing for a further pair on the line.
pub fn escape_value(value: &str) -> String {
    pattern!(r"(\|[ \t]*)(\\*\*\*)").replace_all(value, r"$1\$2").into_owned()
}

pub fn unescape_value(written: &str) -> String {
    pattern!(r"(\|[ \t]*)\\(\\*\*\*)").replace_all(written, "$1$2").into_owned()
}

/// A value without the code or bold marks around it. A lone `*`, as in `cron.*`, is part of it.
pub fn without_marks(value: &str) -> &str {
    let inside = ["`", "**"].iter().find_map(|mark| value.strip_prefix(mark)?.strip_suffix(mark));
    inside.map_or(value, |inside| without_marks(inside.trim()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_is_read_without_its_bullet_and_its_marks() {
        let read = |line: &'static str| {
            pairs(line).into_iter().map(|pair| (pair.label, &line[pair.value])).collect::<Vec<_>>()
        };
        for line in ["Area: a", "  - Area: a", "*\tArea：a", "* **Area**: a", "+ **Area:** a", "**Area** ： a "] {
            assert_eq!(read(line), [("Area", "a")], "{line}");
        }
        assert_eq!(read("-Area: **a** | **See Also**: b"), [("-Area", "**a**"), ("See Also", "b")]);
        assert_eq!(read("run `a: b`"), []);
    }
}
