//! What a rule is about, and which part of that it forbids.

use std::collections::BTreeSet;

use super::words::{clauses, has};
use crate::text::{among, is_cjk};

pub(super) type Terms = BTreeSet<String>;

/// They turn the rest of their clause into something forbidden.
const DENIALS: &str = "not dont never no avoid stop without shouldnt mustnt cannot cant omit excluding";
/// They say where a rule stands, or that it does.
const ASIDES: &str =
    "dont forget|do not forget|in claude md|the claude md|your claude md|in agents md|the agents md|your agents md";
/// They begin another clause.
const TURNS: &str = "but because since unless if";
/// They say that something is a rule, or nothing at all.
const EMPTY: &str = "a about actually again all also always am an and any anything anymore are as at be been before being can could did didnt doesnt \
    do does e each etc ever every everything for forget forward from future g going had has have here how i id if im in instead into is it \
    its ive just keep let lets like longer make me mind more must my need needs next now of ok okay on or our please pls prefer rather \
    really remember said should so some sure than that the their them then there these they this those time to told too us use used uses \
    using ve want was we were what when whenever where which while who why will with would yes you your youre after only md \
    directly straight btw may fine allowed tell";
/// Chinese for the common matters of a rule, so that two languages meet. An empty meaning drops the word.
const GLOSSARY: &str = "不要忘记= 不要忘= 别忘了= 别忘= 而不是=not 不使用=not 不要=not 不许=not 不准=not 不能=not 不得=not 不用=not 禁止=not 别用=not 避免=not 不应该=not 别=not 別=not \
    以后= 以後= 今后= 从现在开始= 从现在起= 记住= 記住= 记得= 永远= 一律= 始终= 每次= 务必= 必须= 一定= 之前= 之后= 我说过= 我们= 使用= 改用= 直接= 总是= 不是=not \
    提交信息=commit+message 提交消息=commit+message 提交说明=commit+message 提交=commit 推送=push 主分支=main+branch 分支=branch 合并请求=pr \
    拉取请求=pr 合并=merge 单元测试=unit+test 测试=test 測試=test 文档=doc 注释=comment 代码=code 文件=file 发布=release 部署=deploy 安装=install \
    依赖=dependency 删除=delete 删=delete 运行=run 执行=run 跑=run 格式化=format 中文=chinese 英文=english 英语=english 回复=reply 回答=reply 表情=emoji \
    空格=space 缩进=indent 制表符=tab 日志=log 数据库=database 迁移=migration 密码=password 密钥=secret 报告=report 内部=internal 版本=version \
    邮件=email 消息=message 强制=force 请= 的= 了= 吧= 要= 都= 再= 先= 前= 在= 里= 把= 用= 到= 你= 我= 和= 时=";
const SYNONYMS: &str = "answer=reply respond=reply response=reply documentation=doc indentation=indent remove=delete dependencies=dependency \
    prs=pr prod=production repository=repo";
/// So many rules have them that they tell none from another.
const COMMON: &str =
    "main commit push pr branch test run add file code edit change write make create contain include mention delete";
/// They go without saying where a choice is made.
const IMPLIED: &str = "install package dependency manager indent run script command project repo code";
/// Of each family, one is chosen.
const CHOICES: [&str; 10] = [
    "npm pnpm yarn bun",
    "pip uv poetry conda pipenv",
    "tab space",
    "main master develop",
    "english chinese german french spanish japanese",
    "merge rebase squash",
    "single double",
    "jest vitest mocha",
    "patch minor major",
    "camelcase snake kebab pascalcase",
];

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Gist {
    pub(super) terms: Terms,
    /// Those of the terms that stand only after a denial.
    pub(super) denied: Terms,
    /// Those that follow "before", and "after".
    order: [Terms; 2],
}

impl Gist {
    pub fn of(text: &str) -> Self {
        let (mut affirmed, mut denied, mut order) = (Terms::new(), Terms::new(), [Terms::new(), Terms::new()]);
        for clause in clauses(text) {
            let clause = translated(&clause).replace(" pull requests ", " pr ").replace(" pull request ", " pr ");
            let clause = ASIDES.split('|').fold(clause, |clause, aside| clause.replace(&format!(" {aside} "), " "));
            let clause = clause.replace(" instead of ", " not ").replace(" rather than ", " not ");
            // "Keep this out of that" forbids, and a complaint asks for the opposite.
            let mut denies = has(&clause, "out of|why did you|why do you|why would you|you keep");
            // "Never this without that" asks for both.
            let is_denied_twice = clause
                .split_once(" without ")
                .is_some_and(|(lead, _)| lead.split(' ').any(|word| among(DENIALS, word)));
            let mut side = None;
            for word in clause.replace(" why did you ", " ").replace(" out of ", " ").split_whitespace() {
                side = ["before", "after"].iter().position(|mark| *mark == word).or(side);
                if among(DENIALS, word) || among(TURNS, word) {
                    denies = among(DENIALS, word) && !is_denied_twice;
                } else if !among(EMPTY, word) {
                    if denies { &mut denied } else { &mut affirmed }.extend(terms_of(word));
                    side.into_iter().for_each(|side: usize| order[side].extend(terms_of(word)));
                }
            }
        }
        Self { terms: &affirmed | &denied, denied: &denied - &affirmed, order }
    }

    /// "Why didn't you?" is about nothing.
    pub fn says_something(&self) -> bool {
        self.terms.len() + self.denied.len() >= 2
    }

    pub fn shared_with(&self, other: &Self) -> usize {
        self.terms.intersection(&other.terms).count()
    }

    pub fn into_topics(self) -> Vec<String> {
        self.terms.into_iter().collect()
    }

    pub fn is_about(&self, topics: &[String]) -> bool {
        topics.iter().any(|topic| self.terms.contains(topic))
    }

    fn forbids(&self) -> bool {
        !self.denied.is_empty()
    }

    /// Whether both state one rule, in nearly the same words.
    pub fn is_same_as(&self, other: &Self) -> bool {
        let (shared, sizes) = (self.shared_with(other), [self.terms.len(), other.terms.len()]);
        let (fewest, most) = (sizes[0].min(sizes[1]), sizes[0].max(sizes[1]));
        let is_within = shared == fewest && (shared == most || (shared >= 2 && 2 * shared > most) || shared >= 4);
        shared > 0 && is_within && self.agrees_with(other)
    }

    /// Whether both are likely to be one rule, said in other words.
    fn is_like(&self, other: &Self) -> bool {
        let (shared, forbidden) = (self.shared_with(other), &self.denied & &other.denied);
        let is_particular = |term: &String| !is_in(COMMON, term);
        (shared >= 3 && 4 * shared >= self.terms.len() + other.terms.len())
            || (shared >= 2
                && shared == self.terms.len().min(other.terms.len())
                && self.terms.intersection(&other.terms).any(is_particular))
            || (shared >= 2 && forbidden.iter().any(is_particular))
            || (self.forbids() && self.denied == other.denied && shared == self.terms.len().min(other.terms.len()))
    }

    /// Whether it says all that `rule` says.
    pub fn covers(&self, rule: &Self) -> bool {
        !rule.terms.is_empty()
            && (rule.terms.len() >= 2 || self.terms == rule.terms)
            && self.denied.is_subset(&rule.terms)
            && 5 * self.shared_with(rule) >= 4 * rule.terms.len()
            && self.terms.len() <= 3 * rule.terms.len() + 2
            && self.agrees_with(rule)
    }

    /// Whether it says a rule again, and nothing else. The rule is given as it stands, and as the owner put it.
    pub fn repeats(&self, rule: [&Self; 2]) -> bool {
        rule.iter().any(|wording| self.is_same_as(wording))
            && self.terms.iter().all(|term| rule.iter().any(|wording| wording.terms.contains(term)))
    }

    /// Whether an agent should look at the two together, since one may take the other's place.
    pub fn touches(&self, other: &Self) -> bool {
        let shared = self.shared_with(other);
        shared >= 2
            || (shared == 1 && self.terms.len().min(other.terms.len()) <= 2)
            || self.other_choice(other).is_some()
    }

    /// Whether the same things come in another order.
    pub(super) fn reorders(&self, other: &Self) -> bool {
        let ([before, after], [others_before, others_after]) = (&self.order, &other.order);
        let differ = |own: &Terms, others: &Terms| !own.is_empty() && !others.is_empty() && own.is_disjoint(others);
        (&self.terms, &self.denied) == (&other.terms, &other.denied)
            && (differ(before, others_before)
                || differ(after, others_after)
                || !before.is_disjoint(others_after)
                || !after.is_disjoint(others_before))
    }

    /// Neither forbids what the other asks for, and they make no different choice.
    pub fn agrees_with(&self, other: &Self) -> bool {
        let shared = &self.terms & &other.terms;
        self.denied.is_disjoint(&shared) == other.denied.is_disjoint(&shared)
            && self.other_choice(other).is_none()
            && !self.reorders(other)
    }

    /// Whether it cannot hold together with an earlier rule. An exception to that rule leaves it standing.
    pub fn contradicts(&self, earlier: &Self) -> bool {
        let reverses = |forbidding: &Self, asking: &Self| {
            let asked = asking.affirmed();
            forbidding.forbids() && forbidding.denied.is_subset(&asked) && asked.is_subset(&forbidding.terms)
        };
        let chooses_anew = self.other_choice(earlier).is_some_and(|family| {
            let matter = |gist: &Self| -> Terms {
                gist.terms.iter().filter(|term| !is_in(family, term) && !is_in(IMPLIED, term)).cloned().collect()
            };
            let names_the_old = self.denied.iter().any(|term| is_in(family, term) && earlier.terms.contains(term));
            matter(self) == matter(earlier) || (names_the_old && matter(self).is_subset(&matter(earlier)))
        });
        // Two limits of one kind, such as "not before 9" and "not before 10", are one rule.
        let differing = &self.terms ^ &earlier.terms;
        let moves_a_limit = self.forbids()
            && earlier.forbids()
            && differing.len() == 2
            && differing.iter().all(|term| is_in(NUMBERS, term));
        let swaps = self.reorders(earlier)
            && self.order[0].is_disjoint(&earlier.order[1])
            && self.order[1].is_disjoint(&earlier.order[0]);
        reverses(self, earlier) || reverses(earlier, self) || chooses_anew || moves_a_limit || swaps
    }

    pub(super) fn affirmed(&self) -> Terms {
        &self.terms - &self.denied
    }

    /// The family of which each takes another member.
    pub(super) fn other_choice(&self, other: &Self) -> Option<&'static str> {
        let chosen = |gist: &Self, family| -> Terms {
            gist.terms.difference(&gist.denied).filter(|term| is_in(family, term)).cloned().collect()
        };
        CHOICES.into_iter().chain([NUMBERS]).find(|family| {
            let (own, others) = (chosen(self, family), chosen(other, family));
            !own.is_empty() && !others.is_empty() && own.is_disjoint(&others)
        })
    }
}

/// Stands for the family of all numbers.
const NUMBERS: &str = "";

pub(super) fn is_in(family: &str, term: &str) -> bool {
    if family == NUMBERS {
        term.starts_with(|c: char| c.is_ascii_digit())
    } else {
        family.split(' ').any(|member| stem(member) == term)
    }
}

fn translated(clause: &str) -> String {
    let entries = GLOSSARY.split(' ').filter_map(|entry| entry.split_once('=')).filter(|_| !clause.is_ascii());
    entries.fold(clause.to_owned(), |clause, (word, meaning)| {
        clause.replace(word, &format!(" {} ", meaning.replace('+', " ")))
    })
}

/// A word's stem, or each pair of characters in a run of Chinese.
pub(super) fn terms_of(word: &str) -> Vec<String> {
    if word.starts_with(is_cjk) {
        return word.chars().collect::<Vec<_>>().windows(2).map(String::from_iter).collect();
    }
    let synonym = SYNONYMS.split(' ').find_map(|entry| entry.strip_prefix(word)?.strip_prefix('='));
    vec![stem(synonym.unwrap_or(word)).to_owned()]
}

fn stem(word: &str) -> &str {
    let shorter = ["ing", "ed", "es", "s", "e"].iter().find_map(|ending| word.strip_suffix(ending));
    let stem = shorter.filter(|stem| stem.len() > 2).unwrap_or(word);
    // "committed" and "commit" meet without the second t.
    match stem.as_bytes() {
        [_, _, .., before, last] if before == last && last.is_ascii_lowercase() => &stem[..stem.len() - 1],
        _ => stem,
    }
}

/// How close two texts are in meaning.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Nearness {
    Far,
    Near,
    Same,
}

/// Sorts sayings into those that mean the same. `nearness` may know that of two whose words differ.
///
/// Each group has positions in `gists`, in order. A saying joins a group if it fits half of its different wordings, so
/// that a chain of near ones does not join two rules.
pub fn group(gists: &[Gist], nearness: impl Fn(usize, usize) -> Nearness) -> Vec<Vec<usize>> {
    let fits = |a: usize, b: usize| {
        let (one, other) = (&gists[a], &gists[b]);
        // A long word is likely to be the subject of both.
        let shares_a_subject =
            || one.shared_with(other) >= 2 && one.terms.intersection(&other.terms).any(|term| term.len() >= 9);
        let is_near = || match nearness(a, b) {
            Nearness::Far => false,
            Nearness::Near => shares_a_subject(),
            Nearness::Same => true,
        };
        one.is_same_as(other)
            || ((one.is_like(other) || is_near()) && one.agrees_with(other) && !one.contradicts(other))
    };
    let mut groups: Vec<(Vec<usize>, Vec<usize>)> = Vec::new();
    for at in 0..gists.len() {
        let has_it = |wordings: &[usize]| wordings.iter().any(|other| gists[*other] == gists[at]);
        let takes_it =
            |wordings: &[usize]| 2 * wordings.iter().filter(|other| fits(at, **other)).count() >= wordings.len();
        if let Some((members, _)) = groups.iter_mut().find(|(_, wordings)| has_it(wordings)) {
            members.push(at);
        } else if let Some((members, wordings)) = groups.iter_mut().find(|(_, wordings)| takes_it(wordings)) {
            members.push(at);
            wordings.push(at);
        } else {
            groups.push((vec![at], vec![at]));
        }
    }
    groups.into_iter().map(|(members, _)| members).collect()
}
