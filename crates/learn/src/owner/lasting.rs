//! Whether a sentence may state a rule that outlasts its task. This only decides whom to ask: the agent judges.

use super::words::{after, clauses, first_word, has, opening};
use crate::text::{among, has_any};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lasting {
    /// It corrects or insists, as most talk about one task also does.
    Faintly,
    /// It says how to work.
    Perhaps,
    /// It says how to do something that comes up in every task, such as committing.
    Likely,
    /// It speaks of every time, or of having been said before.
    Clearly,
}

/// What people put before an order.
const FILLERS: &str = "please|pls|plz|and|but|also|so|ok|okay|yes|yeah|no|nope|just|then|now|oh|hey|btw|again|actually|note|important|\
    请|請|还有|另外|也|就|但是|但|你|我们";
const EVERY_TIME: &str = "from now on|from here on|going forward|moving forward|in the future|in future|for the future|for future|next time|\
    keep in mind|bear in mind|as a rule|rule of thumb|new rule|ground rule|house rule|a habit|never again|at all times|\
    under no circumstances|dont forget|do not forget|dont ever|do not ever|every time you|every time we|each time you|each time we|\
    whenever you|whenever we|any time you|anytime you|before every|before each|before any|after every|after each|\
    以后都|以后要|以后不|以后别|以后就|今后|今後|往后|从现在|從現在|从今|下次|记住|記住|记得|記得|别忘|別忘|不要忘|永远|永遠|一律|始终|每次都|切记|千万|务必|務必|不要再|别再|別再|任何时候";
const SAID_BEFORE: &str = "i said|i told you|i already told|i already said|ive told|i have told|i asked you|how many times|we agreed|\
    i keep telling|as i mentioned|我说过|我說過|说了多少|说过多少|跟你说|告诉过你|不是说|都说了|再说一遍";
const REPROACHES: &str = "why did you|why didnt you|why did not you|why do you|why dont you|why are you|why arent you|why would you|\
    didnt we|didnt i|you forgot|you keep|you should have|you shouldnt have|you were supposed|youre supposed|you are supposed|\
    为什么不|为什么没|为什么又|怎么又|你又|你忘";
const INSTRUCTION_FILES: &str =
    "claude md|agents md|memory md|soul md|your memory|your instructions|your rules|memorize|memorise";
const FORBIDS: &str = "should not|shouldnt|must not|mustnt|must|not allowed|better not|best not|not supposed to|off limits|is forbidden|are forbidden|\
    we dont use|we do not use|we dont do|we dont allow|we dont want|we dont commit|we dont push|\
    不要|别用|别给|别在|别把|不许|不許|不准|不得|禁止|不应该|不應該|必须|必須|一定要|避免|不能直接|不可以";
const FORBIDS_IN_FRONT: &str = "dont|do not|avoid|no more|refrain from|别|別|不用|少用";
const PREFERS: &str = "i prefer|id prefer|i would prefer|we prefer|id rather|i would rather|i dont like|i do not like|i dont want|i hate|\
    i like to|my preference|we use|we only|we always|we follow|only use|use only|stick to|stick with|we want people|we want users|\
    convention|conventions|policy|guideline|guidelines|standard|naming|\
    我喜欢|我不喜欢|我更喜欢|我习惯|我希望|我们用|我们只|只用|只能用|统一|統一|默认用|默认都|规范|规矩|约定|都要|都用|每次|尽量";
const USES: &str =
    "use|prefer|keep it|keep them|call me|reply in|answer in|respond in|speak|write in|用|使用|改用|叫我";
const INSTEAD: &str = "instead|not|rather than|over|for|when|never|而不是|不是|代替|回复|回答";
const CAN_BE_DONE: &str =
    "you can|you need to|you have to|you should|can be done|can be run|is run with|你可以|你需要|你要|要用";
const INSISTS: &str = "when i say|default to|everywhere|stop with|make sure you|make sure to|make sure that|be sure to|should use|should only|should be using|should go|\
    should stay|should keep|should follow|should be named|should be called|should live|you should|you need to|you have to|you can just|\
    you dont need|you dont have to|no need to|dont need to|instead of|by default|we want|we dont|we do not|we have to|i want you to|\
    i only|i usually|we usually|consistent|consistently|whenever|every time|for all|for every|for any|make it clear|make this clear|\
    应该|不应|而不是|默认|总是|不需要|没必要";
const INSISTS_IN_FRONT: &str = "make sure|ensure|keep|only|leave|skip|ask me|ask before|be";
const ROUTINE_WORK: &str = "commit|commits|committing|push|pushing|pr|prs|pull request|branch|merge|test|tests|lint|release|releases|\
    prerelease|changeset|changesets|changelog|deploy|migration|migrations|install|comments|emoji|emojis|reply|提交|推送|分支|测试|发布|部署|回复|注释";
const ORDERS: &str = "should|make sure|need to|needs to|have to|has to|only|要|应该|先";
const ROUTINES: &str = "commit message|commit messages|commits|prs|pull requests|before committing|before pushing|before merging|\
    before you commit|before you push|before you|when you|branch off|提交前|之前先|提交信息";
/// It is about this task alone.
pub(super) const FOR_NOW: &str = "for now|yet|this time|right now|for today|at the moment|this once|for this one|暂时|暫時|这次|這次|先别|先不|现在先";
/// After "don't", they forbid nothing.
const NOT_FORBIDDEN: &str = "worry know think see understand care get have mind need want like remember bother hesitate necessary really we you i";
const BRIEF_WORDS: usize = 30;
const TERSE_WORDS: usize = 8;
const PAST: &str = "got had saw seen been were did done said knew heard thought mind";

impl Lasting {
    pub fn of(sentence: &str) -> Option<Self> {
        let clauses = clauses(sentence);
        let all = clauses.concat();
        let orders: Vec<&str> = clauses.iter().flat_map(|clause| orders_in(clause)).collect();
        let opens = |phrases| orders.iter().filter_map(move |order| opening(order, phrases));
        let asks = is_a_question(sentence, &all);
        // "Never worked" and "never creates" report something.
        let reports =
            |word: &str| among(PAST, word) || word.ends_with("ed") || (word.ends_with('s') && !word.ends_with("ss"));
        let is_a_rule = |rest: &str| !reports(first_word(rest));
        let of_a_duty = "should always|should never|must always|must never|to always|to never|we always|we never|you always|you never";
        let is_absolute = opens("always|never").chain(after(&all, of_a_duty)).any(is_a_rule)
            || (has(&all, "ever") && has(&all, "not|dont|shouldnt|no"))
            || opens("remember|以后|以後").next().is_some();
        if has(&all, SAID_BEFORE) || (!asks && (is_absolute || has(&all, EVERY_TIME))) {
            return Some(Self::Clearly);
        }
        let forbids = has(&all, FORBIDS)
            || opens(FORBIDS_IN_FRONT).any(|rest| !rest.trim().is_empty() && !among(NOT_FORBIDDEN, first_word(rest)))
            || opens("stop|quit").any(|rest| first_word(rest).ends_with("ing"));
        let names_a_command = has_any(sentence, &["`", " --"]);
        let is_routine = has(&all, ROUTINE_WORK) || (names_a_command && has(&all, "you|we|use|你|我们|用"));
        let says_how = has(&all, PREFERS)
            || (opens(USES).next().is_some() && (names_a_command || has(&all, INSTEAD) || !has(&all, "use|用")))
            || (names_a_command && has(&all, CAN_BE_DONE))
            || (opens("every|each|all").next().is_some() && has(&all, "need|needs|gets|should"))
            || (has(&all, ROUTINES) && has(&all, ORDERS));
        let (is_an_order, names_a_file) = (!asks && !has(&all, FOR_NOW), has(&all, INSTRUCTION_FILES));
        if has(&all, REPROACHES) || (names_a_file && is_routine) || (is_an_order && (forbids || says_how)) {
            let is_brief = all.split_whitespace().count() <= BRIEF_WORDS;
            return Some(if is_routine && is_brief { Self::Likely } else { Self::Perhaps });
        }
        let insists = has(&all, INSISTS)
            || clauses.iter().any(|clause| opening(clause, "no").is_some_and(|rest| !rest.trim().is_empty()))
            || opens(INSISTS_IN_FRONT).next().is_some()
            || after(&all, "always|never").any(is_a_rule)
            || (all.split_whitespace().count() <= TERSE_WORDS && is_a_choice(&all))
            || (has(&all, ROUTINE_WORK) && has(&all, "should|need a|needs a"));
        (names_a_file || (is_an_order && insists)).then_some(Self::Faintly)
    }
}

/// Such as "tabs not spaces", but not "it is not there".
fn is_a_choice(words: &str) -> bool {
    words.split_once(" not ").is_some_and(|(wanted, _)| {
        !has(wanted, "i|im|it|its|is|are|was|do|does|did|can|will|have|has|still|why|if|thats")
    })
}

/// A polite order is none. `words` are the sentence's clauses.
pub(super) fn is_a_question(sentence: &str, words: &str) -> bool {
    (sentence.trim_end().ends_with(['?', '？', '吗', '嗎']) || opening(words, "why does|why is|为什么").is_some())
        && !has(words, "can you|could you|can we|will you|能不能|可以|能否")
}

/// The places in a clause where an order can begin.
fn orders_in(clause: &str) -> impl Iterator<Item = &str> {
    std::iter::once(clause).chain(after(clause, "and|but|so|please")).map(|mut order| {
        while let Some(rest) = opening(order, FILLERS).filter(|_| opening(order, "no more").is_none()) {
            order = rest;
        }
        order
    })
}
