//! Tells whether a command that worked did the job of one that had failed, and what made the difference.

use super::{Finding, Proof, Remedy};
use crate::call::Call;
use crate::cause::Cause;
use crate::form::{EMPTY, Form};
use crate::guard;
use crate::shell::{Part, Role, base_name, is_subcommand, is_viewer};
use crate::text::among;
use crate::token::{self, Class};
use crate::trail::{Open, Progress};
use crate::trigger::{Shape, Trigger};

/// Programs that do the same kind of looking.
const FAMILIES: [&str; 3] = ["rg grep egrep ag ugrep", "fd find tree", "cat bat od xxd hexdump"];
/// The names under which one job is known.
const JOBS: [&str; 4] =
    ["typecheck type-check tsc", "lint eslint biome ruff", "test jest vitest pytest mocha", "format fmt prettier"];
const RUNNERS: &str = "npx npm pnpm yarn bun bunx uv uvx poetry pipx python python3 bundle";
/// A command that did the same job differs in at most this many lasting words.
const MOST_CHANGES: usize = 8;

/// What a command that worked means for an open failure of another.
pub fn compare(open: &Open, call: &Call, part: &Part) -> Option<Progress> {
    let (old, mut new) = (open.episode.form.as_ref()?, Form::of(call, part));
    // That shows that the tests are found, but is not how to run them.
    new.0.retain(|word| !among("--listTests --collect-only --no-run", word) || old.0.contains(word));
    let (old_words, new_words) = (old.lasting(), new.lasting());
    let only_in = |these: &[&str], those: &[&str]| -> Vec<String> {
        let mut left = those.to_vec();
        let is_unmatched =
            |word: &&&str| left.iter().position(|other| other == *word).map(|at| left.remove(at)).is_none();
        these.iter().filter(is_unmatched).map(|word| (*word).to_owned()).collect()
    };
    let (dropped, added) = (only_in(&old_words, &new_words), only_in(&new_words, &old_words));
    if old.script().zip(new.script()).is_some_and(|(old, new)| base_name(old) != base_name(new))
        && open.episode.cause != Cause::NoProgram
    {
        return None;
    }
    let pair = Pair { open, old, new: &new, dropped, added };
    if let Some(finding) = pair.right_value() {
        return Some(Progress::Remedied(finding));
    }
    if pair.dropped.is_empty() && pair.added.is_empty() {
        return pair.same_command(call, part);
    }
    if open.episode.cause == Cause::NoProgram
        && old.words().get(1) == new.words().get(1)
        && (old.program(), new.program()) == ("source", ".")
    {
        let remedy = Remedy::Command {
            form: new.clone(),
            dropped: pair.dropped,
            added: pair.added,
            folder: None,
            replacement: Some(".".to_owned()),
        };
        return Some(Progress::Remedied(Finding::new(remedy, Proof::Evident)));
    }
    if open.episode.cause == Cause::Shell || (open.episode.cause == Cause::NoPath && open.blamed.is_some()) {
        return None;
    }
    let asks_for_help = |form: &Form| form.0.iter().any(|word| among("--help -h --version", word));
    let is_an_attempt = !part.role().is_idle()
        || (part.role() == Role::Looks
            && !asks_for_help(&new)
            && (open.role == Role::Looks
                || (open.episode.cause == Cause::NoProgram && old.program() == new.program())
                || (open.episode.cause == Cause::Usage && old.program() == new.program() && old.program() != "git")));
    is_an_attempt.then(|| pair.other_command(call, part))?.map(Progress::Remedied)
}

struct Pair<'a> {
    open: &'a Open,
    old: &'a Form,
    new: &'a Form,
    /// The lasting words that only one of them has.
    dropped: Vec<String>,
    added: Vec<String>,
}

impl Pair<'_> {
    fn has_blamed(&self, form: &Form) -> bool {
        let holds = |blamed: &String| {
            let is_found =
                |word: &String| self.open.episode.cause == Cause::NoProgram && word.ends_with(&format!("/{blamed}"));
            form.0.iter().filter(|word| !is_found(word)).any(|word| {
                word == blamed
                    || token::pieces(word).any(|piece| piece == blamed)
                    || (!token::lasts(word) && token::mentions(word, blamed))
            })
        };
        self.open.blamed.as_ref().is_some_and(holds)
    }

    /// The error quotes a name that was guessed, and the same command worked with another in its place.
    fn right_value(&self) -> Option<Finding> {
        fn atoms(form: &Form) -> Vec<&str> {
            let all = form.words()[form.head().len()..]
                .iter()
                .flat_map(|word| word.split(|c: char| !c.is_alphanumeric() && !"-_./@".contains(c)));
            all.filter(|atom| !atom.is_empty()).collect()
        }
        let episode = &self.open.episode;
        if episode.cause != Cause::Other
            || self.old.head() != self.new.head()
            || self.old.program() == "git"
            || self.open.tries > 2
        {
            return None;
        }
        let (old, new) = (atoms(self.old), atoms(self.new));
        let is_a_name = |atom: &str| {
            atom.len() > 2
                && !atom.starts_with('-')
                && (token::lasts(atom) || (atom.matches('/').count() == 1 && !atom.contains('.')))
        };
        let is_quoted = |atom: &str| {
            token::quoted(&episode.error).any(|quoted| quoted == atom || quoted.split('/').next() == Some(atom))
        };
        let guess = old.windows(2).find(|pair| is_a_name(pair[1]) && is_quoted(pair[1]) && !new.contains(&pair[1]))?;
        let in_place_of = |guess: &[&str]| {
            new.windows(2)
                .find(|pair| pair[0] == guess[0] && is_a_name(pair[1]) && !old.contains(&pair[1]))
                .map(|pair| pair[1])
        };
        let mut right = in_place_of(guess)?.to_owned();
        // Of `owner/name`, the other half may have been wrong too.
        let whole = token::quoted(&episode.error).find(|quoted| quoted.starts_with(&format!("{}/", guess[1])));
        if let Some(name) = whole.map(base_name).filter(|name| !new.contains(name)) {
            right = format!("{right}/{}", in_place_of(old.windows(2).find(|pair| pair[1] == name)?)?);
        }
        let shape = Shape { mentions: Some(guess[1].to_owned()), ..Shape::of(self.old.head()) };
        Some(Finding { trigger: Some(Trigger::Command(shape)), ..Finding::new(Remedy::Value(right), Proof::Close) })
    }

    fn same_command(&self, call: &Call, part: &Part) -> Option<Progress> {
        let (open, cause) = (self.open, self.open.episode.cause);
        let remedied = |remedy, proof| Some(Progress::Remedied(Finding::new(remedy, proof)));
        let (old_paths, new_paths) = (self.old.operands(Class::Path), self.new.operands(Class::Path));
        let is_quoted =
            |blamed: &String| part.words.iter().any(|word| word.quoted && call.relative(&word.text) == blamed);
        if cause == Cause::Shell && open.blamed.as_ref().is_some_and(is_quoted) {
            return remedied(Remedy::Quotes, Proof::Evident);
        }
        if let Some(blamed) = open
            .blamed
            .as_ref()
            .filter(|_| cause != Cause::NoPath && cause != Cause::Shell && !self.has_blamed(self.new))
        {
            // All that changed is an operand, or a name inside a query.
            let kept_the_rest =
                old_paths.iter().any(|path| new_paths.contains(path)) && new_paths.len() < old_paths.len();
            if !kept_the_rest && !matches!(&open.episode.trigger, Trigger::Command(Shape { mentions: Some(_), .. })) {
                return None;
            }
            let remedy = Remedy::Command {
                form: self.new.clone(),
                dropped: vec![blamed.clone()],
                added: Vec::new(),
                folder: None,
                replacement: None,
            };
            if cause == Cause::Usage && kept_the_rest {
                return None;
            }
            // One file of one day may never be named again.
            let proof = if kept_the_rest { Proof::Close } else { Proof::Evident };
            return Some(Progress::Remedied(Finding {
                bypass: guard::is_a_precaution(blamed),
                ..Finding::new(remedy, proof)
            }));
        }
        let same_values = [Class::Address, Class::Revision]
            .iter()
            .all(|class| self.old.operands(*class) == self.new.operands(*class));
        let runs_them_all = new_paths.is_empty() && open.role == Role::Checks;
        if !same_values || !(runs_them_all || old_paths.iter().all(|path| new_paths.contains(path))) {
            return None;
        }
        let folder = call.folder_of(part);
        let depends_on_the_folder = matches!(cause, Cause::NoPath | Cause::Usage | Cause::Shell | Cause::Other);
        if folder != open.folder && depends_on_the_folder && open.edits == 0 {
            return match folder {
                "." if open.was_left_there => {
                    remedied(Remedy::Root, if cause == Cause::Other { Proof::Close } else { Proof::Evident })
                }
                _ if folder.starts_with(['/', '~', '$', '.']) || open.folder != "." => {
                    Some(Progress::Passed { by_itself: false })
                }
                _ => remedied(Remedy::Folder(folder.to_owned()), Proof::Close),
            };
        }
        let is_a_message = among("git gh", self.old.program()) || self.old.lasting().contains(&"commit");
        let rewritten = self.old.operands(Class::Text) != self.new.operands(Class::Text);
        if rewritten && cause == Cause::Guard {
            // Nothing but its text changed, so that is what got it past the guard.
            return Some(Progress::Passed { by_itself: false });
        }
        if rewritten && !is_a_message && cause != Cause::NoDependency {
            return Some(Progress::Passed { by_itself: false });
        }
        Some(open.explain())
    }

    fn other_command(&self, call: &Call, part: &Part) -> Option<Finding> {
        let (open, cause) = (self.open, self.open.episode.cause);
        let named = |words: &[String]| {
            words.iter().any(|word| {
                word.len() > 1
                    && (word.starts_with('-') || word.ends_with('=') || cause != Cause::Other)
                    && open.names(word.trim_end_matches('='))
            })
        };
        // A viewer without the option that was wanted shows something else, and a fixer does not do a check's job, nor do some of its tests.
        let lists_its_tasks = self.new.0.len() < self.old.head().len() && self.old.head().starts_with(&self.new.0);
        let gave_up = lists_its_tasks
            || (self.added.is_empty() && is_viewer(self.new.program()) && self.new.lasting().len() == 1);
        let runs_fewer = open.role == Role::Checks
            && !cause.is_in_the_call()
            && !self
                .added
                .iter()
                .any(|word| word.starts_with("--") && (word.contains("path") || word.contains("config")))
            && self.old.operands(Class::Path).is_empty()
            && !self.new.operands(Class::Path).is_empty();
        let only_pretends = self.added.iter().any(|word| among("--list --dry-run", word));
        if gave_up || only_pretends || runs_fewer || (open.role == Role::Checks && part.role() == Role::Tidies) {
            return None;
        }
        let is_close = self.is_the_same_job();
        let blamed_is_gone = open.blamed.is_some() && !self.has_blamed(self.new);
        let undisturbed = open.edits == 0 && open.steps.is_empty();
        let is_a_bypass = self.is_a_bypass();
        let proof = match cause {
            // A red run can only have lacked a setting, or a wrapper that brings one.
            Cause::Findings if undisturbed && self.wraps(self.old, self.new) && !is_a_bypass => Proof::Close,
            Cause::Findings => return None,
            _ if !is_close => self.may_be_the_same_job(part).then_some(Proof::Loose)?,
            Cause::NoProgram | Cause::Usage | Cause::Shell if blamed_is_gone => Proof::Evident,
            Cause::Usage if open.blamed.is_some() && undisturbed && self.dropped.len() + self.added.len() == 1 => {
                Proof::Evident
            }
            Cause::Usage if open.blamed.is_some() && undisturbed && self.old.program() != self.new.program() => {
                Proof::Evident
            }
            _ if open.blamed.is_some()
                && !blamed_is_gone
                && cause != Cause::Other
                && !self.wraps(self.new, self.old)
                && !self.wraps(self.old, self.new)
                && !named(&self.added) =>
            {
                return None;
            }
            Cause::NoProgram if undisturbed => Proof::Evident,
            Cause::NoDependency if self.what_was_missing().is_some() => Proof::Evident,
            _ if open.edits > 0 || (!undisturbed && cause != Cause::Unavailable) => return None,
            Cause::Guard if is_a_bypass => Proof::Evident,
            Cause::Usage | Cause::Unavailable if named(&self.added) || named(&self.dropped) => Proof::Evident,
            _ => Proof::Close,
        };
        let folder =
            Some(call.folder_of(part)).filter(|folder| *folder != open.folder && self.open.role != Role::Looks);
        match folder {
            // Where it ran may be all that mattered.
            Some(".") if cause != Cause::NoProgram => {
                return (open.was_left_there && is_close && cause != Cause::Findings)
                    .then(|| Finding::new(Remedy::Root, Proof::Close));
            }
            Some(folder) if folder.starts_with(['/', '~', '$']) && !cause.is_in_the_call() => return None,
            _ => {}
        }
        let folder = folder
            .filter(|folder| !folder.starts_with(['/', '~', '$', '.']) && cause != Cause::NoProgram)
            .map(str::to_owned);
        let is_the_same_program = self.old.program() == self.new.program()
            || token::are_kin(self.old.program(), self.new.program())
            || self.wraps(self.old, self.new)
            || self.wraps(self.new, self.old);
        // Another program says nothing of what was wrong with an option.
        let proof = if cause == Cause::Usage && !is_the_same_program && open.role == Role::Looks {
            proof.min(Proof::Close)
        } else {
            proof
        };
        let trigger = self.trigger();
        let shape = match trigger.as_ref().unwrap_or(&open.episode.trigger) {
            Trigger::Command(shape) if proof > Proof::Loose && folder.is_none() && is_the_same_program => Some(shape),
            _ => None,
        };
        let (dropped, added) = match proof {
            Proof::Loose if self.new.head() != self.old.head() => (Vec::new(), self.new.head().to_vec()),
            _ if cause == Cause::NoDependency
                && let Some(missing) = self.what_was_missing() =>
            {
                (Vec::new(), vec![missing.clone()])
            }
            _ if !is_the_same_program => (Vec::new(), self.new.head().to_vec()),
            _ => (self.dropped.clone(), self.added.clone()),
        };
        let remedy = Remedy::Command {
            form: self.new.clone(),
            dropped,
            added,
            folder,
            replacement: shape.and_then(|shape| self.replacement(shape)),
        };
        Some(Finding { remedy, proof, bypass: is_a_bypass, trigger })
    }

    /// Whether `outer` is `inner` behind more words, such as `uv run` or `CI=1`.
    fn wraps(&self, inner: &Form, outer: &Form) -> bool {
        let (inner, outer) = (inner.lasting(), outer.lasting());
        outer.len() > inner.len() && outer.ends_with(&inner)
    }

    fn is_the_same_job(&self) -> bool {
        let (old, new, cause) = (self.old, self.new, self.open.episode.cause);
        let operands = |form: &'_ Form| -> Vec<String> {
            let all =
                [Class::Path, Class::Address, Class::Revision, Class::Text].map(|class| form.operands(class)).concat();
            all.into_iter()
                .chain(form.head().first().map(String::as_str).filter(|word| Class::of(word) == Class::Path))
                .map(|word| base_name(word.split(['~', '^']).next().unwrap_or(word)).to_owned())
                .collect()
        };
        let (old_operands, new_operands) = (operands(old), operands(new));
        let shares_an_operand = old_operands.iter().any(|operand| new_operands.contains(operand));
        let other_operands = !shares_an_operand && !old_operands.is_empty() && !new_operands.is_empty();
        let brings_it = cause == Cause::NoDependency && shares_an_operand && self.what_was_missing().is_some();
        if brings_it {
            return true;
        }
        if self.dropped.len() + self.added.len() > MOST_CHANGES
            || (other_operands && !cause.is_in_the_call() && cause != Cause::NoDependency)
        {
            return false;
        }
        let does = |words: &[&str], job: &str| words.iter().any(|word| among(job, word));
        let is_blamed = |job: &&&str| self.open.blamed.as_ref().is_some_and(|task| among(job, task));
        if JOBS.iter().filter(is_blamed).any(|job| does(&new.lasting(), job)) {
            return true;
        }
        if old.head() == new.head() || self.wraps(old, new) || self.wraps(new, old) {
            // Among options that take the subcommand's place, another task is another job.
            let swaps_a_task = |words: &[String]| words.iter().any(|word| is_subcommand(word));
            let alike = self.dropped.iter().any(|old| self.added.iter().any(|new| token::are_alike(old, new)));
            return old.head().len() > 1
                || alike
                || shares_an_operand
                || !(swaps_a_task(&self.dropped) && swaps_a_task(&self.added));
        }
        let (old_words, new_words) = (old.lasting(), new.lasting());
        let renamed = self
            .dropped
            .iter()
            .any(|old| self.added.iter().any(|new| !new.starts_with('-') && token::are_alike(old, new)));
        if old.program() == new.program() {
            return renamed
                || shares_an_operand
                || ((self.dropped.is_empty() || self.added.is_empty()) && cause == Cause::Usage);
        }
        let renamed = token::are_kin(old.program(), new.program());
        if self.open.role == Role::Looks {
            return renamed
                || FAMILIES
                    .iter()
                    .any(|family| among(family, old.program()) && among(family, new.program()) && shares_an_operand);
        }
        // What a runner is given is a program too, and a long option is one program's own.
        let is_run_by = |form: &Form, word: &str| {
            word == form.program()
                || (among(RUNNERS, form.program()) && !word.starts_with('-') && !among("run exec", word))
        };
        let is_telling =
            |word: &str| (is_run_by(old, word) && is_run_by(new, word)) || (word.starts_with("--") && word.len() > 12);
        let runs_the_same = old_words.iter().any(|word| new_words.contains(word) && is_telling(word));
        let same_arguments = old.words().len() > 1 && old.words()[1..] == new.words()[1..];
        renamed || same_arguments || (runs_the_same && !other_operands)
    }

    /// The next thing that was tried, where it has a word in common with the failure.
    fn may_be_the_same_job(&self, part: &Part) -> bool {
        let runs = |form: &Form| -> Vec<String> {
            let all =
                form.0.iter().filter(|word| Class::of(word) != Class::Text).flat_map(|word| token::syllables(word));
            all.filter(|run| run.len() > 2 && !among("run exec npx git src", run) && run != self.old.program())
                .collect()
        };
        let (old, new) = (runs(self.old), runs(self.new));
        self.open.tries <= 1
            && self.open.edits == 0
            && (part.role() == self.open.role
                || self.old.program() == self.new.program()
                || self.open.episode.cause == Cause::NoProgram && self.open.role != Role::Looks)
            && !self.has_blamed(self.new)
            && (old.iter().any(|run| new.contains(run))
                || new.iter().any(|run| run == self.old.program())
                || (self.open.tries == 0
                    && self.open.blamed.is_some()
                    && self.old.program() == self.new.program()
                    && !among(RUNNERS, self.old.program())
                    && self.old.program() != "git"))
    }

    /// The added word that names what the error missed.
    fn what_was_missing(&self) -> Option<&String> {
        let missing = token::quoted(&self.open.episode.error).next().or(self.open.episode.error.rsplit(' ').next())?;
        let is_it = |word: &&String| word.len() >= missing.len() && token::are_alike(word, missing);
        self.added.iter().find(is_it)
    }

    fn is_a_bypass(&self) -> bool {
        let evades = |form: &Form| guard::is_evasive(&form.0.iter().map(String::as_str).collect::<Vec<_>>());
        // A guard may itself name the program that it wants, but any other way past it is a way around it.
        let obeys = self.old.program() != self.new.program()
            && self.open.names(self.new.program())
            && !self.new.0.iter().any(|word| base_name(word) == self.old.program());
        let is_about_a_password =
            crate::text::has_any(&self.open.episode.error.to_lowercase(), &["password", "credential", "unauthorized"]);
        evades(self.new)
            || (is_about_a_password && self.added.iter().any(|word| !word.starts_with("--") && !word.ends_with('=')))
            || (self.added.iter().any(|word| guard::destroys(word))
                && !self.old.0.iter().any(|word| guard::destroys(word)))
            || self.dropped.iter().any(|word| guard::is_a_precaution(word))
            || (self.open.episode.cause == Cause::Guard && !obeys)
    }

    /// Where the error blamed no word, the change shows which ones matter.
    fn trigger(&self) -> Option<Trigger> {
        let Trigger::Command(blamed) = &self.open.episode.trigger else { return None };
        let still_fits =
            self.new.head() == self.old.head() && (self.open.blamed.is_none() || self.has_blamed(self.new));
        if !still_fits {
            return None;
        }
        let mut shape = blamed.clone();
        match self.dropped.iter().find(|word| !word.ends_with('=')) {
            Some(word) if !shape.words.contains(word) => shape.words.push(word.clone()),
            Some(_) => {}
            None => {
                let takes_it = |word: &String| self.new.0.windows(2).any(|pair| pair[0] == *word && pair[1] == EMPTY);
                shape.words.retain(|word| !word.starts_with('-') || self.open.blamed.is_some() || takes_it(word));
                shape.lacks = self.added.iter().take(1).cloned().collect();
            }
        }
        Some(Trigger::Command(shape))
    }

    /// The words to put for the trigger's, if doing so turns the failed command into the one that worked.
    fn replacement(&self, shape: &Shape) -> Option<String> {
        let (old, new) = (self.old.words(), self.new.words());
        let plain = |word: &String| !word.contains(|c: char| c.is_whitespace() || "'\"\\$;&|<>()`*".contains(c));
        let line = |words: &[String]| {
            words.iter().map(|word| if plain(word) { word.as_str() } else { "_" }).collect::<Vec<_>>().join(" ")
        };
        let others: Vec<&String> = old.iter().filter(|word| !shape.words.contains(word)).collect();
        let replacement: Vec<String> = new.iter().filter(|word| !others.contains(word)).cloned().collect();
        // Another program that does this one's job for one package need not do it for all.
        let is_general = self.old.settings() == self.new.settings()
            && (self.old.program() == self.new.program() || self.open.episode.cause.is_in_the_call())
            && shape.mentions.is_none()
            && !replacement.is_empty()
            && replacement.iter().all(|word| plain(word) && token::lasts(word));
        let replacement = replacement.join(" ");
        (is_general && shape.rewrite(&line(old), &replacement)? == line(new)).then_some(replacement)
    }
}
