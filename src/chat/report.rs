//! A message as titled lists of plain text, which each channel marks up and escapes for itself.

use evolve_base::text::pattern;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Report {
    pub title: String,
    pub headline: String,
    pub sections: Vec<Section>,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub footer: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Section {
    pub heading: String,
    /// A point's further lines are shown indented under it.
    pub points: Vec<String>,
}

impl Report {
    /// Adds a section, unless it has no points.
    pub fn add(&mut self, heading: impl Into<String>, points: Vec<String>) {
        if !points.is_empty() {
            self.sections.push(Section { heading: heading.into(), points });
        }
    }

    /// The lines of the report, given how to mark up a title, a heading and other text.
    pub fn lines(&self, bullet: &str, [title, heading, plain]: [&dyn Fn(&str) -> String; 3]) -> Vec<String> {
        let mut lines = vec![title(&self.title)];
        lines.extend(self.headline.lines().map(plain));
        for section in &self.sections {
            lines.extend([String::new(), heading(&section.heading)]);
            for point in &section.points {
                let leads = std::iter::once(bullet).chain(std::iter::repeat(" "));
                lines.extend(leads.zip(point.lines()).map(|(lead, line)| format!("{lead} {}", plain(line))));
            }
        }
        lines.extend(self.footer.lines().take(1).map(|_| String::new()).chain(self.footer.lines().map(plain)));
        lines
    }

    pub fn to_text(&self) -> String {
        self.lines("•", [&str::to_owned; 3].map(|same| same as _)).join("\n")
    }

    pub fn to_markdown(&self) -> Vec<String> {
        let escape = |text: &str| pattern!(r"<|^[#>~`]").replace_all(text, r"\$0").replace("![", r"!\[");
        self.lines(
            "-",
            [&|title| format!("## {}", escape(title)), &|heading| format!("### {}", escape(heading)), &escape],
        )
    }

    /// The first line is the title.
    pub fn titled(text: &str) -> Self {
        let (title, rest) = text.split_once('\n').unwrap_or((text, ""));
        Self { title: title.to_owned(), headline: rest.to_owned(), ..Default::default() }
    }
}
