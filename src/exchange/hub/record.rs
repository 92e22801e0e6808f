//! The files of a hub.

use std::fmt;

use anyhow::{Context, Result, ensure};
use evolve_base::choice::choice;
use evolve_base::text;
use evolve_learn::{Trigger, redact};
use evolve_store::limits::{self, LINE};
use evolve_store::workspace::Project;
use serde::{Deserialize, Serialize};

use crate::change::genes::Gene;
use crate::change::rule::Rule;

pub const FOLDER: &str = "evolve-hub";
pub const LARGEST_FILE: usize = 64 << 10;
const FORMAT: u32 = 1;

/// A member's word on one thing. Of a series, only the highest revision counts.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Record {
    format: u32,
    pub member: String,
    pub series: String,
    pub revision: u32,
    pub says: Says,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Says {
    Offer(Box<Offer>),
    Withdrawn,
    /// In how many of the member's sessions it would have helped, and was contradicted.
    Report {
        about: String,
        helped: u32,
        contradicted: u32,
    },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Offer {
    /// `None` for a gene, which serves every workspace.
    pub project: Option<Project>,
    #[serde(flatten)]
    pub shared: Shared,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Shared {
    Lesson(Lesson),
    Gene(Gene),
    Rule(Rule),
}

choice!(Sort { Learned = "learned", Learning = "learning", Error = "error", Instruction = "instruction" });

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Lesson {
    pub sort: Sort,
    pub summary: String,
    pub fix: Option<String>,
    /// On how many occasions its author met the mistake.
    pub seen: u32,
    /// Hashes by which its error is known, and the calls and prompts that it should come with.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub errors: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cues: Vec<String>,
    /// Hashes of the learner's names for the mistake and for what it teaches.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stamp: Option<String>,
    /// A call of this shape that works contradicts it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub always_fails: Option<Trigger>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub about_a_machine: bool,
}

impl Record {
    pub fn new(member: &str, series: &str, revision: u32, says: Says) -> Self {
        Self { format: FORMAT, member: member.to_owned(), series: series.to_owned(), revision, says }
    }

    pub fn to_file(&self) -> Result<String> {
        Ok(serde_json::to_string_pretty(self)? + "\n")
    }

    pub fn read(hash: &str, bytes: &[u8]) -> Result<Self> {
        ensure!(
            text::sha256(bytes) == hash,
            "its content does not have the hash in its name, so it was edited or damaged"
        );
        let file: serde_json::Value = serde_json::from_slice(bytes).context("it is not JSON")?;
        ensure!(
            file["format"] == FORMAT,
            "its `format` is {}, and this evolve reads {FORMAT}",
            text::brief(&file["format"].to_string(), 20)
        );
        let mut record: Self = serde_json::from_value(file)?;
        ensure!(
            [&record.member, &record.series].into_iter().all(|name| is_a_hash(name)),
            "`member` and `series` must be hashes"
        );
        if let Says::Offer(offer) = &mut record.says {
            offer.shared = offer.shared.clone().checked()?;
        }
        Ok(record)
    }
}

fn is_a_hash(text: &str) -> bool {
    (8..=64).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

pub fn path_of(hash: &str) -> String {
    format!("{FOLDER}/{}/{hash}.json", &hash[..2])
}

impl Offer {
    /// The same for the same words about the same project, whoever shares them.
    pub fn gist(&self) -> String {
        text::key_of(&[self.project.as_ref().map_or("", Project::key), &self.shared.to_string()])
    }
}

impl Shared {
    /// With its texts masked, or why it cannot be used.
    pub fn checked(self) -> Result<Self> {
        Ok(match self {
            Self::Lesson(lesson) => {
                let hashes = || lesson.errors.iter().chain(&lesson.cues).chain(&lesson.key).chain(&lesson.stamp);
                ensure!(
                    hashes().count() <= limits::LIST && hashes().all(|hash| is_a_hash(hash)),
                    "`errors` and `cues` must be at most {} hashes",
                    limits::LIST
                );
                let summary = text::one_line(&limits::required("summary", &lesson.summary, LINE)?);
                Self::Lesson(Lesson { summary, fix: limits::optional("fix", lesson.fix.as_deref(), LINE)?, ..lesson })
            }
            Self::Gene(gene) => Self::Gene(gene.checked()?),
            Self::Rule(rule) => {
                rule.check()?;
                let described = rule.describe();
                limits::check("rule", &described, LINE)?;
                ensure!(redact::mask(&described) == described, "the rule holds a secret");
                Self::Rule(rule)
            }
        })
    }
}

/// All that it says.
impl fmt::Display for Shared {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Lesson(Lesson { sort, summary, fix, .. }) => {
                let sort = if *sort == Sort::Instruction { "instruction" } else { "lesson" };
                write!(f, "{sort}: {summary}{}", fix.iter().map(|fix| format!("\n→ {fix}")).collect::<String>())
            }
            Self::Gene(gene) => write!(f, "{gene}"),
            Self::Rule(rule) => write!(f, "rule: {}", rule.describe()),
        }
    }
}
