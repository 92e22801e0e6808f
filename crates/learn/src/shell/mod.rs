//! A command line as the simple commands in it. Nothing here runs one.

mod role;

use std::cell::RefCell;
use std::ops::Range;

use tree_sitter::{Node, Parser};

pub use role::{Role, is_subcommand, is_viewer};

/// A longer line is read only this far.
const MOST_BYTES: usize = 256 << 10;

#[derive(Debug, Clone, PartialEq)]
pub struct Word {
    /// Without its quotes.
    pub text: String,
    pub quoted: bool,
    /// Where it stands in the line.
    pub span: Range<usize>,
}

/// What joins a command to the next.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
enum Joint {
    #[default]
    Then,
    And,
    Or,
    Pipe,
    Detach,
}

/// One simple command.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Part {
    /// The variables that are set for it, such as `CI=1`.
    pub settings: Vec<String>,
    /// From the program on, without wrappers such as `timeout 60` that do not change what it does. Never empty.
    pub words: Vec<Word>,
    pub wrappers: Vec<Word>,
    /// The operand of the last `cd` before it.
    pub folder: Option<String>,
    /// The line's exit status does not show whether it failed.
    pub masked: bool,
    /// Its errors do not reach the output either.
    pub muted: bool,
    /// It may not have run, as after `||`.
    pub optional: bool,
    /// It reads another command's output.
    pub fed: bool,
    /// It was left running with `&`.
    pub detached: bool,
    /// It stands inside `$(…)`.
    pub nested: bool,
    /// Its output goes to a file.
    pub writes: bool,
    joint: Joint,
}

impl Part {
    /// Without its folder.
    pub fn program(&self) -> &str {
        base_name(&self.words[0].text)
    }

    /// Had it failed, nothing would show that.
    pub fn is_silenced(&self) -> bool {
        self.masked && self.muted
    }

    pub fn texts(&self) -> Vec<&str> {
        self.words.iter().map(|word| word.text.as_str()).collect()
    }

    pub fn role(&self) -> Role {
        match Role::of(&self.texts()) {
            Role::Looks if self.writes => Role::Edits,
            role => role,
        }
    }

    /// The program and its subcommands, such as `npm run build`.
    pub fn gist(&self) -> String {
        let words = self.texts();
        words[..role::head_length(&words)].join(" ")
    }

    /// Its words as they were written in `line`.
    pub fn source<'a>(&self, line: &'a str) -> &'a str {
        &line[self.words[0].span.start..self.words[self.words.len() - 1].span.end]
    }
}

pub fn base_name(path: &str) -> &str {
    path.trim_end_matches('/').rsplit('/').next().unwrap_or(path)
}

/// How many of the words are the program and its subcommands.
pub fn head_length(words: &[impl AsRef<str>]) -> usize {
    role::head_length(&words.iter().map(AsRef::as_ref).collect::<Vec<_>>())
}

/// The first command that does more than look around.
pub fn main_part(line: &str) -> Option<Part> {
    parse(line).into_iter().find(|part| !part.nested && !part.role().is_idle())
}

/// The simple commands of a line, in the order in which they are written. A line that is cut off still gives its start.
pub fn parse(line: &str) -> Vec<Part> {
    thread_local!(static PARSER: RefCell<Parser> = RefCell::new(bash_parser()));
    let line = &line[..line.floor_char_boundary(MOST_BYTES)];
    let Some(tree) = PARSER.with_borrow_mut(|parser| parser.parse(line, None)) else { return Vec::new() };
    let mut reader = Reader { line, parts: Vec::new(), current: None, folder: None, conditions: 0 };
    // A stack of our own, since a long list of commands is a deep tree.
    let (mut waiting, mut cursor) = (vec![(tree.root_node(), false)], tree.walk());
    while let Some((node, nested)) = waiting.pop() {
        reader.visit(node, nested);
        let nested = nested || matches!(node.kind(), "command_substitution" | "process_substitution");
        if !matches!(node.kind(), "heredoc_body" | "test_command") {
            let from = waiting.len();
            waiting.extend(node.children(&mut cursor).map(|child| (child, nested)));
            waiting[from..].reverse();
        }
    }
    reader.finish()
}

fn bash_parser() -> Parser {
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_bash::LANGUAGE.into()).expect("a grammar that fits the library");
    parser
}

/// Reads the tree in the order of the text. Its shape misleads: a redirection is hung over a whole list.
struct Reader<'a> {
    line: &'a str,
    parts: Vec<Part>,
    /// The last command outside `$(…)`, which the next operator or redirection belongs to.
    current: Option<usize>,
    folder: Option<String>,
    /// How many `if`s it is inside of.
    conditions: u32,
}

impl Reader<'_> {
    fn text(&self, node: Node) -> &str {
        self.line.get(node.byte_range()).unwrap_or_default()
    }

    fn visit(&mut self, node: Node, nested: bool) {
        let joint = match node.kind() {
            "command" => return self.command(node, nested),
            "declaration_command" | "unset_command" | "test_command" => {
                let first = node.child(0).unwrap_or(node);
                let exported = node.child(1).filter(|_| self.text(first) == "export");
                let words = [first].into_iter().chain(exported).map(|word| self.word(word)).collect();
                return self.add(Part { words, nested, ..Part::default() });
            }
            "file_redirect" if !nested => return self.redirect(node),
            "then" => return self.conditions += 1,
            "fi" => return self.conditions = self.conditions.saturating_sub(1),
            "&&" => Joint::And,
            "||" => Joint::Or,
            "|" | "|&" => Joint::Pipe,
            "&" => Joint::Detach,
            _ => return,
        };
        if let Some(at) = self.current.filter(|_| !nested) {
            self.parts[at].joint = joint;
        }
    }

    fn command(&mut self, node: Node, nested: bool) {
        let mut part = Part { nested, ..Part::default() };
        for child in node.named_children(&mut node.walk()) {
            match child.kind() {
                "variable_assignment" => part.settings.push(unquote(self.text(child))),
                "file_redirect" | "herestring_redirect" | "subshell" | "comment" => {}
                _ if child.byte_range().is_empty() => {}
                _ => part.words.push(self.word(child)),
            }
        }
        let wrappers = wrapper_length(&part.texts());
        part.wrappers = part.words.drain(..wrappers).collect();
        part.settings.extend(part.wrappers.iter().map(|word| &word.text).filter(|word| is_setting(word)).cloned());
        if !part.words.is_empty() {
            self.add(part);
        }
    }

    fn add(&mut self, mut part: Part) {
        part.folder.clone_from(&self.folder);
        if !part.nested {
            let before = self.current.replace(self.parts.len()).map(|at| &self.parts[at]);
            part.fed = before.is_some_and(|before| before.joint == Joint::Pipe);
            part.optional = self.conditions > 0
                || before.is_some_and(|before| before.joint == Joint::Or || (part.fed && before.optional));
            if let ["cd" | "pushd", folder] = part.texts()[..] {
                self.folder = Some(folder.to_owned());
            }
        }
        self.parts.push(part);
    }

    fn word(&self, node: Node) -> Word {
        let source = self.text(node);
        Word { text: unquote(source), quoted: source.contains(['"', '\'', '\\']), span: node.byte_range() }
    }

    fn redirect(&mut self, node: Node) {
        let text = self.text(node).replace(' ', "");
        let Some(part) = self.current.map(|at| &mut self.parts[at]) else { return };
        let leaves = text.starts_with('>') || text.starts_with("1>");
        if text == "2>&1" {
            part.muted |= part.writes;
        } else if leaves && !text.contains('&') {
            part.writes = true;
        } else {
            part.muted |= text.starts_with("2>") || text.starts_with("&>");
        }
    }

    fn finish(mut self) -> Vec<Part> {
        let pipefail = self.line.contains("pipefail");
        // Whether the status is lost further on, and whether a filter there may drop an error.
        let (mut lost, mut filtered, mut is_last) = (false, false, true);
        for part in self.parts.iter_mut().rev() {
            if part.nested {
                part.masked = true;
                continue;
            }
            part.detached = part.joint == Joint::Detach;
            lost |= part.detached || (!is_last && matches!(part.joint, Joint::Then | Joint::Or));
            part.masked = lost || (part.joint == Joint::Pipe && !pipefail);
            filtered &= part.joint == Joint::Pipe;
            part.muted |= filtered;
            filtered |= matches!(part.program(), "grep" | "rg" | "wc" | "awk");
            is_last = false;
        }
        self.parts
    }
}

pub fn is_setting(word: &str) -> bool {
    word.split_once('=').is_some_and(|(name, _)| !name.is_empty() && name.chars().all(crate::text::is_word_char))
}

fn wrapper_length(words: &[&str]) -> usize {
    let mut at = 0;
    while let Some(word) = words.get(at) {
        let options = words[at + 1..].iter().take_while(|word| word.starts_with('-') || is_setting(word)).count();
        let length = match *word {
            "timeout" | "gtimeout" => options + 2,
            "env" | "time" | "nohup" | "stdbuf" | "exec" => options + 1,
            "command" if options == 0 => 1,
            _ => break,
        };
        if at + length >= words.len() {
            break;
        }
        at += length;
    }
    at
}

fn unquote(source: &str) -> String {
    let is_plain = !source.contains(['"', '\'', '\\']);
    let split = || shlex::split(source).filter(|words| words.len() == 1)?.pop();
    if is_plain { source.to_owned() } else { split().unwrap_or_else(|| source.trim_matches(['"', '\'']).to_owned()) }
}
