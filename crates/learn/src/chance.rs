//! Knows the calls in which an agent could have made a lesson's mistake.

use std::collections::BTreeSet;

use crate::call::Call;
use crate::lesson::Lesson;
use crate::remedy::Remedy;
use crate::trigger::{Shape, ToolShape, Trigger};

/// The calls that do the job that a lesson is about, the wrong way or the right one.
#[derive(Debug)]
pub struct Chances {
    signs: BTreeSet<String>,
    /// Empty where avoiding the mistake leaves no trace, so that any work is a chance.
    shapes: Vec<Trigger>,
}

impl Chances {
    pub fn of(lesson: &Lesson) -> Option<Self> {
        let reading = lesson.read()?;
        let example = reading.example();
        let command = |words: &[String]| Trigger::Command(Shape::of(words));
        let shapes = match (reading.remedy(), &example.form) {
            (None | Some(Remedy::Quotes), _) => Vec::new(),
            (Some(Remedy::Root), _) => vec![command(&["cd".to_owned()])],
            (Some(Remedy::Step(_)), _) => reading.commonest(|episode| Some(episode.trigger.clone()), 3),
            (Some(Remedy::Arguments(_) | Remedy::Value(_) | Remedy::Folder(_)), Some(form)) => {
                vec![command(form.head())]
            }
            (Some(Remedy::Arguments(_) | Remedy::Value(_) | Remedy::Folder(_)), None) => {
                vec![Trigger::Tool(ToolShape { name: example.tool.clone(), ..ToolShape::default() })]
            }
            (Some(Remedy::Command { .. } | Remedy::Name(_) | Remedy::Tool(_)), _) => {
                std::iter::once(reading.trigger().clone()).chain(reading.remedy_in_use()).collect()
            }
        };
        Some(Self { signs: lesson.episodes.iter().map(|episode| episode.sign.clone()).collect(), shapes })
    }

    /// `sign` is that of a failure's episode.
    pub fn is_the_mistake(&self, sign: &str) -> bool {
        self.signs.contains(sign)
    }

    pub fn include(&self, call: &Call) -> bool {
        self.shapes.is_empty() || self.shapes.iter().any(|shape| shape.is_found_in(call))
    }
}
