//! A lesson as one line that names the mistake and a form that can be run.

use serde::{Deserialize, Serialize};

use crate::cause::Cause;
use crate::clause;
use crate::episode::Episode;
use crate::form::Form;
use crate::lesson::{Reading, Standing};
use crate::remedy::{Change, Remedy};
use crate::shell::base_name;
use crate::text::{self, among};
use crate::token;
use crate::trigger::{Holds, JsonType, Trigger};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Language {
    English,
    Chinese,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Words {
    pub mistake: String,
    pub remedy: Option<String>,
}

impl Words {
    pub fn line(&self) -> String {
        let gap = if self.mistake.ends_with('。') { "" } else { " " };
        self.remedy.as_ref().map_or_else(|| self.mistake.clone(), |remedy| format!("{}{gap}{remedy}", self.mistake))
    }
}

impl Language {
    fn pick<T>(self, english: T, chinese: T) -> T {
        if self == Self::English { english } else { chinese }
    }
}

/// Characters from which a command is shown only with what matters.
const LONGEST_COMMAND: usize = 70;

/// Arguments that say what a tool is to do, as a subcommand does.
const NAMING: &str = "action skill subagent_type";

/// Text as a code span that it cannot break out of.
fn code(text: &str) -> String {
    format!("`{}`", text::one_line(&text.replace(|c| c == '`' || text::is_hidden(c), " ")))
}

/// The call that fails, as broadly as is known.
fn subject(episode: &Episode, trigger: &Trigger) -> String {
    match (trigger, &episode.form) {
        (Trigger::Command(shape), Some(form)) => {
            // Words that come between the program and its task are left out.
            let head = form.head().len();
            let has_a_gap = shape
                .words
                .get(head)
                .is_some_and(|task| crate::shell::is_subcommand(task) && form.words().get(head) != Some(task));
            let (start, rest) = shape.words.split_at(head.min(shape.words.len()));
            let words: Vec<&str> = start
                .iter()
                .map(String::as_str)
                .chain(has_a_gap.then_some("…"))
                .chain(rest.iter().map(String::as_str))
                .collect();
            code(&text::clip(&words.join(" "), 100))
        }
        (Trigger::Tool(shape), _) => match &shape.with {
            Some((name, Holds::Value(value))) if among(NAMING, name) => code(&format!("{} {value}", shape.name)),
            _ => code(&shape.name),
        },
        (_, Some(form)) => code(&form.head().join(" ")),
        _ => code(&episode.tool),
    }
}

/// What a call has or lacks when it fails, where its name does not say so.
fn condition(trigger: &Trigger, lang: Language) -> String {
    let (with, lacks) = match trigger {
        Trigger::Command(shape) => (shape.mentions.clone(), shape.lacks.first()),
        Trigger::Tool(shape) => match &shape.with {
            Some((name, Holds::Type(kind))) => {
                return lang.pick(
                    format!(" with {} as {}", code(name), kind.name(lang)),
                    format!(" 的 {} 为{}时", code(name), kind.name(lang)),
                );
            }
            Some((name, Holds::Value(value))) if !among(NAMING, name) => (Some(format!("{name}: {value}")), None),
            Some((name, Holds::Anything)) => (Some(name.clone()), None),
            Some((name, Holds::Prefix(prefix))) => (Some(format!("{name}: {prefix}…")), None),
            _ => (None, shape.lacks.first()),
        },
        Trigger::Path(_) => (None, None),
    };
    match (with, lacks) {
        (Some(with), _) => lang.pick(format!(" with {}", code(&with)), format!(" 带 {} 时", code(&with))),
        (None, Some(lacks)) => lang.pick(format!(" without {}", code(lacks)), format!(" 不带 {} 时", code(lacks))),
        (None, None) => String::new(),
    }
}

impl Reading<'_> {
    pub fn words(&self, lang: Language) -> Words {
        let remedy = self.remedy().map(|remedy| self.way_out(remedy, lang));
        let once = |remedy: String| {
            lang.pick(
                format!("{} (seen once).", remedy.trim_end_matches('.')),
                format!("{}（仅见过一次）。", remedy.trim_end_matches('。')),
            )
        };
        Words {
            mistake: self.mistake(lang),
            remedy: if self.standing == Standing::Tentative { remedy.map(once) } else { remedy },
        }
    }

    fn mistake(&self, lang: Language) -> String {
        let said = |episode: &Episode| {
            if episode.cause == Cause::NoProgram {
                Some("command not found".to_owned())
            } else {
                clause::of(&episode.error)
            }
        };
        let reason = self.commonest(said, 1).pop();
        let reason =
            reason.map(|reason| lang.pick(format!(" ({reason})"), format!("（{reason}）"))).unwrap_or_default();
        let is_shared = self.remedy().is_some_and(Remedy::is_shared);
        let calls = match is_shared {
            true => self.commonest(|episode| Some(subject(episode, &episode.trigger)), 2),
            false => vec![subject(self.example(), self.trigger())],
        };
        let mut call = calls.join(lang.pick(" or ", " 或 "));
        if !is_shared && self.is_steady {
            call += &condition(self.trigger(), lang);
        }
        if let Some(site) =
            self.usual(|episode| episode.site.as_deref()).filter(|_| self.example().cause != Cause::Unavailable)
        {
            call.push_str(&lang.pick::<String>(format!(" on {}", code(site)), format!(" 访问 {} 时", code(site))));
        }
        match (self.remedy(), self.trigger()) {
            (Some(Remedy::Root), _) => lang.pick(
                "The shell stays in the folder of an earlier `cd`, and paths from the project root then fail.",
                "shell 会停留在先前 `cd` 进入的目录，此时从项目根目录写起的路径会失败。",
            ).to_owned(),
            (Some(Remedy::Quotes), _) => lang.pick(
                format!("The shell refuses an unquoted glob or `[…]` that matches no file, as for {call} (no matches found)."),
                format!("shell 会拒绝匹配不到文件且未加引号的通配符或 `[…]`，例如 {call}（no matches found）。"),
            ),
            (None, Trigger::Path(path)) if let Some(folder) = path.strip_suffix(".git") => {
                let folder = text::non_empty(folder.trim_end_matches('/')).map_or(lang.pick("This folder", "当前目录").to_owned(), |folder| code(&folder));
                lang.pick(format!("{folder} is not a git repository."), format!("{folder} 不是 git 仓库。"))
            }
            (None | Some(Remedy::Name(_)), Trigger::Path(path)) => lang.pick(format!("{} does not exist.", code(path)), format!("{} 不存在。", code(path))),
            _ if self.is_steady => lang.pick(format!("{call} fails here{reason}."), format!("{call}{}在这里会失败{reason}。", if call.ends_with('`') { " " } else { "" })),
            _ => match self.usual(|episode| episode.place.as_deref()).filter(|_| !is_shared) {
                Some(place) => lang.pick(
                    format!("{call} often fails on files in {}{reason}.", code(place)),
                    format!("{call} 对 {} 中的文件常常失败{reason}。", code(place)),
                ),
                None => lang.pick(format!("{call} sometimes fails here{reason}."), format!("{call} 在这里有时会失败{reason}。")),
            },
        }
    }

    /// The command that most episodes show, without what differs between them.
    fn command(&self, kept: &[String]) -> String {
        let form_of = |episode: &'_ Episode| episode.finding.as_ref()?.remedy.form().cloned();
        let lasting = self.commonest(|episode| form_of(episode).map(|form| form.lasting().join(" ")), 1).pop();
        let forms: Vec<Form> = self
            .support
            .iter()
            .rev()
            .filter_map(|episode| form_of(episode))
            .filter(|form| Some(form.lasting().join(" ")) == lasting)
            .collect();
        let Some((form, others)) = forms.split_first() else { return String::new() };
        let mut kept: Vec<&str> = kept.iter().map(String::as_str).collect();
        // Only here is the path the point, and not that day's file.
        if among("rm mkdir cp mv touch chmod", form.program()) {
            return form.show_with_paths(&others.iter().collect::<Vec<_>>());
        }
        let whole = form.show(&kept);
        if whole.chars().count() <= LONGEST_COMMAND || kept.is_empty() {
            return whole;
        }
        kept.retain(|word| {
            !word.starts_with('-')
                && form.0.iter().any(|list| list.contains(',') && token::pieces(list).any(|piece| piece == *word))
        });
        let option = form.0.windows(2).find(|pair| {
            pair[0].starts_with("--") && pair[1].contains(',') && kept.iter().any(|word| pair[1].contains(word))
        });
        option.map_or(whole, |pair| format!("{} … {} {}", form.head().join(" "), pair[0], kept.join(",")))
    }

    fn way_out(&self, remedy: &Remedy, lang: Language) -> String {
        match remedy {
            Remedy::Command { dropped, added, folder, .. } => {
                let in_the_trigger =
                    if let Trigger::Command(shape) = self.trigger() { shape.words.as_slice() } else { &[] };
                let kept = [added, in_the_trigger].concat();
                let command = code(&format!(
                    "{}{}",
                    folder.iter().map(|folder| format!("cd {folder} && ")).collect::<String>(),
                    self.command(&kept)
                ));
                match added.is_empty().then(|| code(&dropped.join(" "))) {
                    Some(dropped) => lang.pick(
                        format!("It works without {dropped}: {command}."),
                        format!("去掉 {dropped} 即可：{command}。"),
                    ),
                    None => lang.pick(format!("{command} works."), format!("{command} 可以。")),
                }
            }
            Remedy::Step(form) if form.sets_up_the_shell() => {
                let start = code(&format!("{} &&", text::clip(&form.0.join(" "), 120)));
                lang.pick(format!("It works after {start}."), format!("在前面加上 {start} 即可。"))
            }
            Remedy::Step(_) => {
                let command = code(&self.command(&[]));
                lang.pick(format!("Run {command} first."), format!("先运行 {command}。"))
            }
            Remedy::Name(path) => {
                let is_beside = path.rsplit_once('/').map(|(folder, _)| folder) == self.example().place.as_deref();
                let name = code(if is_beside { base_name(path) } else { path });
                match is_beside {
                    true => lang.pick(format!("Its name is {name}."), format!("正确的名字是 {name}。")),
                    false => lang.pick(format!("It is at {name}."), format!("它在 {name}。")),
                }
            }
            Remedy::Value(value) => {
                lang.pick(format!("It works with {}.", code(value)), format!("用 {} 即可。", code(value)))
            }
            Remedy::Root => lang.pick("`cd` back first.", "先 `cd` 回去。").to_owned(),
            Remedy::Folder(folder) => {
                let command = self.example().form.as_ref().map(|form| form.show(&[])).unwrap_or_default();
                let command = code(&format!("cd {folder} && {command}"));
                lang.pick(format!("{command} works."), format!("{command} 可以。"))
            }
            Remedy::Quotes => lang.pick("Put such a word in quotes.", "给这样的词加上引号。").to_owned(),
            Remedy::Tool(name) => {
                lang.pick(format!("The {} tool works.", code(name)), format!("{} 工具可以。", code(name)))
            }
            Remedy::Arguments(changes) => {
                // Agreeing episodes may each have added only some of the arguments that help.
                let all = self.support.iter().rev().filter_map(|episode| match &episode.finding.as_ref()?.remedy {
                    Remedy::Arguments(changes) => Some(changes),
                    _ => None,
                });
                let mut told: Vec<&Change> = Vec::new();
                for change in changes.iter().chain(all.flatten()) {
                    if told.len() < 3 && told.iter().all(|other| other.key() != change.key()) {
                        told.push(change);
                    }
                }
                let changes: Vec<String> = told.iter().map(|change| change.words(lang)).collect();
                lang.pick(
                    format!("It works {}.", changes.join(" and ").replace(" and with `", " and `")),
                    format!("{}即可。", changes.join("，并")),
                )
            }
        }
    }

    /// Asks the agent to log what helped.
    pub fn question(&self, lang: Language) -> String {
        let example = self.example();
        let call = subject(example, &example.trigger);
        let reason = clause::gist(&example.error).map(|reason| format!(" ({reason})")).unwrap_or_default();
        lang.pick(
            format!("{call} keeps failing the same way{reason}, and you just got past it. If you know what avoids it, log that once with `self_improvement_log`: type error, the error line, and a suggested_action."),
            format!("{call} 反复以同样的方式失败{reason}，而你刚刚解决了它。如果知道如何避免，请用 `self_improvement_log` 记录一次：type 为 error，附上错误行和 suggested_action。"),
        )
    }
}

/// For the third failure of one call in a row, and ever more rarely after that.
pub fn loop_warning(streak: u32, lang: Language) -> Option<String> {
    [3, 10, 30, 100].contains(&streak).then(|| {
        lang.pick(
            format!("This same call has now failed {streak} times in a row with the same error. Change it, take another way, or tell the owner."),
            format!("同一个调用已连续 {streak} 次以同样的错误失败。请修改它、换一种方法，或告知主人。"),
        )
    })
}

impl Change {
    fn words(&self, lang: Language) -> String {
        let [english, chinese] = match self {
            Self::Renamed { from, to } => [
                format!("with {} in place of {}", code(to), code(from)),
                format!("用 {} 代替 {} ", code(to), code(from)),
            ],
            Self::Added { name, value } => {
                let added = code(&value.as_ref().map_or(name.clone(), |value| format!("{name}: {value}")));
                [format!("with {added}"), format!("加上 {added} ")]
            }
            Self::Dropped { name } => [format!("without {}", code(name)), format!("去掉 {} ", code(name))],
            Self::Retyped { name, to, .. } => [
                format!("with {} as {}", code(name), to.name(lang)),
                format!("把 {} 写成{}", code(name), to.name(lang)),
            ],
            Self::Set { name, to, .. } => {
                let set = code(&format!("{name}: {to}"));
                [format!("with {set}"), format!("改用 {set} ")]
            }
            Self::Moved { name, to, .. } => [
                format!("with the file of {} in {}", code(name), code(to)),
                format!("把 {} 的文件放在 {} 中", code(name), code(to)),
            ],
            Self::Unprefixed { name, prefix } => [
                format!("without the prefix {} in {}", code(prefix), code(name)),
                format!("去掉 {} 的前缀 {} ", code(name), code(prefix)),
            ],
        };
        lang.pick(english, chinese)
    }
}

impl JsonType {
    fn name(self, lang: Language) -> &'static str {
        match self {
            Self::String => lang.pick("a string", "字符串"),
            Self::Number => lang.pick("a number", "数字"),
            Self::Boolean => lang.pick("true or false", "布尔值"),
            Self::List => lang.pick("a list", "列表"),
            Self::Object => lang.pick("an object", "对象"),
        }
    }
}
