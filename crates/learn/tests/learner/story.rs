//! Plays calls through the learner as an application would.

use std::collections::HashMap;

use chrono::{DateTime, TimeDelta, Utc};
use evolve_learn::{
    Book, Call, Language, Lesson, Mark, Reading, Report, Standing, Trail, Verdict, loop_warning, output,
};
use serde_json::{Value, json};

pub const ROOT: &str = "/home/a/shop";

#[derive(Default)]
pub struct Story {
    pub book: Book,
    trails: HashMap<i64, Trail>,
    mark: Mark,
    folder: Option<String>,
    /// What was said to the last call.
    pub said: Vec<String>,
}

impl Story {
    /// Plays the same calls in this many sessions.
    pub fn of(sessions: usize, play: impl Fn(&mut Self) -> &mut Self) -> Self {
        let mut story = Self::default();
        (0..sessions).for_each(|_| _ = play(story.next_session()));
        story
    }

    pub fn next_session(&mut self) -> &mut Self {
        (self.mark.session, self.folder) = (self.mark.session + 1, None);
        self.hours_later(3)
    }

    pub fn hours_later(&mut self, hours: i64) -> &mut Self {
        self.mark.at += TimeDelta::hours(hours);
        self
    }

    pub fn now(&self) -> DateTime<Utc> {
        self.mark.at
    }

    /// The next call is the last one again, with its later result.
    pub fn once_more(&mut self) -> &mut Self {
        self.mark.call -= 1;
        self
    }

    pub fn left_in(&mut self, folder: &str) -> &mut Self {
        self.folder = Some(format!("{ROOT}/{folder}"));
        self
    }

    pub fn call(&mut self, tool: &str, input: Value, report: Report, printed: &str) -> &mut Self {
        self.mark = Mark { at: self.mark.at + TimeDelta::seconds(5), call: self.mark.call + 1, ..self.mark };
        let input = input.as_object().cloned().unwrap_or_default();
        let target =
            ["command", "query", "file_path", "path", "url", "skill"].iter().find_map(|key| input.get(*key)?.as_str());
        let kept = if report == Report::Error || output::can_hold_an_error(printed) {
            output::excerpt(printed)
        } else {
            String::new()
        };
        let call = Call::new(tool, target.unwrap_or_default(), &input, report, &kept).placed(
            self.mark,
            ROOT,
            self.folder.as_deref().unwrap_or(ROOT),
        );
        let verdict = Verdict::of(&call);
        let news = self.trails.entry(self.mark.session).or_default().follow(&call, &verdict);
        self.book.take(&call, &verdict, &news);
        let answer = news
            .sign
            .as_ref()
            .and_then(|sign| self.book.answer(sign, 0)?.read())
            .filter(|reading| !reading.is_a_bypass());
        self.said = answer
            .map(|reading| line(&reading))
            .into_iter()
            .chain(loop_warning(news.streak, Language::English))
            .collect();
        self.said.extend(self.book.riddle(&news).and_then(|lesson| Some(lesson.read()?.question(Language::English))));
        self
    }

    pub fn fails(&mut self, command: &str, error: &str) -> &mut Self {
        self.call("Bash", json!({"command": command}), Report::Error, &format!("Exit code 1\n{error}"))
    }

    /// With exit code 0.
    pub fn prints(&mut self, command: &str, printed: &str) -> &mut Self {
        self.call("Bash", json!({"command": command}), Report::Ok, printed)
    }

    pub fn works(&mut self, command: &str) -> &mut Self {
        self.prints(command, "done")
    }

    pub fn tool_fails(&mut self, tool: &str, input: Value, error: &str) -> &mut Self {
        self.call(tool, input, Report::Error, error)
    }

    pub fn tool_works(&mut self, tool: &str, input: Value) -> &mut Self {
        self.call(tool, input, Report::Ok, "")
    }

    pub fn edits(&mut self) -> &mut Self {
        self.tool_works("Edit", json!({"file_path": "src/a.ts"}))
    }

    pub fn readings(&self) -> Vec<Reading<'_>> {
        self.book.lessons().filter_map(Lesson::read).collect()
    }

    /// What a new session would be told.
    pub fn briefing(&self) -> Vec<String> {
        self.readings().iter().filter(|reading| reading.is_timely() && !reading.is_a_bypass()).map(line).collect()
    }

    /// Every line that could be told anywhere.
    pub fn tellable(&self) -> Vec<String> {
        self.readings()
            .iter()
            .filter(|reading| reading.standing >= Standing::Tentative && !reading.is_a_bypass())
            .map(line)
            .collect()
    }
}

fn line(reading: &Reading) -> String {
    reading.words(Language::English).line()
}

/// Compares every row before it fails, so that one run shows all that are wrong.
#[track_caller]
pub fn assert_rows<T: PartialEq + std::fmt::Debug>(rows: impl IntoIterator<Item = (String, T, T)>) {
    let wrong = rows.into_iter().filter(|(_, got, expected)| got != expected);
    let wrong: Vec<String> =
        wrong.map(|(row, got, expected)| format!("{row}\n     got {got:?}\nexpected {expected:?}")).collect();
    assert!(wrong.is_empty(), "\n{}", wrong.join("\n\n"));
}
