//! Takes out of an error line what varies between runs of the same mistake.

use crate::text::{self, has_any, is_number, pattern, starts_with_any};

pub fn normalise(line: &str) -> String {
    let line = line.replace(['‘', '’', '“', '”', '「', '」', '`', '"'], "'");
    if let Some(program) = missing_program(&line) {
        return format!("command not found: {}", program.to_lowercase());
    }
    if let Some(library) = missing_library(&line) {
        return format!("missing library: {}", library.to_lowercase());
    }
    let line = pattern!(
        r"(?-u)\b((Mon|Tue|Wed|Thu|Fri|Sat|Sun),? )?(\d\d? )?(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec) +\d+\b|\d{4}[-/]\d\d[-/]\d\d([T ]\d\d:\d\d(:\d\d)?([.,]\d+)?(Z|[+-]\d\d:?\d\d)?)?|\b\d\d:\d\d:\d\d([.,]\d+)?",
        when may_hold_a_time
    )
    .replace_all(&line, "0");
    let general = in_general_words(&without_file_operand(&without_names(&line)));
    let lower = general.to_lowercase();
    let mut words: Vec<&str> =
        lower.split(|c: char| !c.is_alphanumeric() && !"_§".contains(c)).filter(|word| !word.is_empty()).collect();
    words.dedup();
    // Time stamps, log levels, the shell's name and the source position come and go around the same message.
    const LEAD: [&str; 19] = [
        "§", "e", "error", "err", "fatal", "uncaught", "bash", "zsh", "sh", "eval", "line", "npm", "stderr", "time",
        "level", "msg", "emerg", "crit", "行",
    ];
    words
        .into_iter()
        .skip_while(|word| LEAD.contains(word))
        .collect::<Vec<_>>()
        .join(" ")
        .trim_end_matches([' ', '§'])
        .to_owned()
}

fn may_hold_a_time(line: &str) -> bool {
    const MONTHS: [&str; 12] =
        ["Jan ", "Feb ", "Mar ", "Apr ", "May ", "Jun ", "Jul ", "Aug ", "Sep ", "Oct ", "Nov ", "Dec "];
    let divides = |byte: u8| b"-/:".contains(&byte);
    let has_a_middle_field =
        line.as_bytes().windows(4).any(|w| divides(w[0]) && w[1..3].iter().all(u8::is_ascii_digit) && divides(w[3]));
    has_a_middle_field || has_any(line, &MONTHS)
}

fn in_general_words(line: &str) -> String {
    let (mut general, mut previous, mut unread) = (String::with_capacity(line.len()), "", line);
    for (word, rest) in text::runs(line, |c| c.is_ascii_alphanumeric() || "_@~%$./\\:+=?&#-".contains(c)) {
        general.push_str(&unread[..unread.len() - word.len() - rest.len()]);
        general.push_str(&generalise(word, previous, rest));
        (previous, unread) = (word, rest);
    }
    general + unread
}

fn missing_program(line: &str) -> Option<&str> {
    let found = pattern!(
        r"(?x-u) ^[\ -~]*command\ not\ found:\ ([\w.+-]+) | ([\w.+-]+):\ command\ not\ found | sh:\ (?:\d+:\ )?([\w.+-]+):\ not\ found
          | '([\w.+-]+)'\ is\ not\ recognized | Command\ '([\w.+-]+)'\ not\ found | env:\ '?([\w.+-]+)'?:\ No\ such
          | ([\w.+-]+)(?u::\ |：)(?u:未找到命令) | (?u:未找到命令)(?u::\ |：)([\w.+-]+) | '([\w.+-]+)'\ ?(?u:不是内部或外部命令|项识别为)",
        needs ["command not found", ": not found", "' not found", "' is not recognized", "env: ", "命令", "项识别为"]
    );
    Some(found.captures(line)?.iter().skip(1).flatten().next()?.as_str())
}

/// A header or a shared library is a dependency, so its name counts although it is a file.
fn missing_library(line: &str) -> Option<&str> {
    let found = pattern!(
        r"(?x-u) error:\ '?([\w./+-]+\.h(?:pp)?)(?::\ No\ such\ file|'\ file\ not\ found) | ([\w+-]+)\.so[\d.]*:\ cannot\ open\ shared",
        needs [".h: No", ".hpp: No", "' file not found", "cannot open shared"]
    );
    Some(found.captures(line)?.iter().skip(1).flatten().next()?.as_str())
}

/// Takes out what only says which branch, machine or container it was, and how much of something.
fn without_names(line: &str) -> String {
    let line = pattern!(
        r"(?x) (?-u:\b)([Bb]ranch|endpoint|host|hostname|[Cc]ontainer|pods?|thread|namespace|bucket|server\ at|volume|session|tag|revision|remote\ ref|refspec)
          (?:\ named?)?:?\ (?:'[^']*'|[A-Za-z0-9]+[-_./][A-Za-z0-9_./-]+|(?:main|master|dev|develop)(?-u:\b))",
        when may_name_a_place
    )
    .replace_all(line, "$1 0");
    let line = pattern!(
        r"(?x-u) \]\ +[\w./-]+\ ->\ [\w./-]+ | [\w.-]+@[a-z][\w.-]+ | \b\d+(\.\d+)?\ ([KMGT]i?B|bytes|ms|seconds?|minutes?|hours?)\b",
        when |line| has_any(line, &[" -> ", "@"])
            || line.as_bytes().windows(3).any(|w| w[0].is_ascii_digit() && w[1] == b' ' && b"KMGTbmsh".contains(&w[2]))
    )
    .replace_all(&line, " 0");
    let line = pattern!(r"(?-u)\b(process|pid) \d+ \([\w.-]+\)", needs ["process ", "pid "]).replace_all(&line, "$1 0");
    if line.is_ascii() {
        return line.into_owned();
    }
    let line = pattern!("错误代?码[ :：=]*", needs["错误"]).replace_all(&line, " code ");
    // Chinese has no spaces to end a path, so one is known by its extension.
    let path = pattern!(r"[/\\][^ ，。：；、:'()（）]*[^\x00-\x7f，。：；、（）][^ ，。：；、:'()（）]*\.[A-Za-z0-9]{1,5}", needs ["/", "\\"]);
    path.replace_all(&line, "/0").into_owned()
}

fn may_name_a_place(line: &str) -> bool {
    const PLACES: [&str; 18] = [
        "Branch",
        "branch",
        "endpoint",
        "host",
        "hostname",
        "Container",
        "container",
        "pod",
        "pods",
        "thread",
        "namespace",
        "bucket",
        "server",
        "volume",
        "session",
        "tag",
        "revision",
        "refspec",
    ];
    line.contains("remote ref") || text::runs(line, text::is_word_char).any(|(word, _)| PLACES.contains(&word))
}

/// In a file system error the operand is a path, even if it is a bare word.
fn without_file_operand(line: &str) -> String {
    let lower = line.to_ascii_lowercase();
    if ![
        "no such file",
        "permission denied",
        "is a directory",
        "not a directory",
        "file exists",
        "pathspec",
        "没有那个文件",
        "权限不够",
    ]
    .iter()
    .any(|cause| lower.contains(cause))
    {
        return line.to_owned();
    }
    let in_cd = pattern!(r"(?-u:\b)cd:.*(no such file|not a directory|permission denied)", needs["cd:"]);
    if let Some(found) = in_cd.captures(&lower) {
        return format!("cd: {}", &found[1]);
    }
    without_bare_operand(&without_quoted_operands(line))
}

fn without_quoted_operands(line: &str) -> String {
    let (mut kept, mut copied) = (String::new(), 0);
    for (at, _) in line.match_indices('\'') {
        if at >= copied
            && (at == 0 || line[copied..at].ends_with([' ', ':']))
            && let Some(length) = line[at + 1..].find('\'')
        {
            kept.extend([&line[copied..at], "/"]);
            copied = at + length + 2;
        }
    }
    kept + &line[copied..]
}

/// As in `cat: notes: No such file`.
fn without_bare_operand(line: &str) -> String {
    const CAUSES: [&str; 7] =
        [": No such", ": Permission", ": Is a", ": Not a", ": File exists", ": 没有那个文件", ": 权限不够"];
    let replaced = |(at, _)| {
        let (before, operand) = line.split_at(at + 2);
        let cause = &operand[operand.find([':', ' ']).filter(|length| *length > 0)?..];
        starts_with_any(cause, &CAUSES).then(|| format!("{before}/{cause}"))
    };
    line.match_indices(": ").find_map(replaced).unwrap_or_else(|| line.to_owned())
}

fn is_http_status(word: &str, previous: &str, rest: &str) -> bool {
    const BEFORE: [&str; 6] = ["error", "status", "code", "http", "returned", "respon"];
    const AFTER: [&str; 11] =
        ["bad", "unauth", "forbid", "not ", "too ", "internal", "service", "gateway", "client", "server", "conflict"];
    let reason = || rest.strip_prefix(':').unwrap_or(rest).trim_start_matches(' ').to_ascii_lowercase();
    word.len() == 3
        && word.starts_with(['4', '5'])
        && is_number(word)
        && (has_any(&previous.to_ascii_lowercase(), &BEFORE) || starts_with_any(&reason(), &AFTER))
}

/// Such as `TS2304` or `ORA-00942`.
fn is_lettered_code(word: &str) -> bool {
    let rest = word.trim_start_matches(|c: char| c.is_ascii_uppercase());
    let digits = rest.strip_prefix('-').unwrap_or(rest);
    (1..=6).contains(&(word.len() - rest.len())) && (3..=5).contains(&digits.len()) && is_number(digits)
}

/// An API's own code has more digits than an exit code.
fn is_api_code(word: &str, previous: &str) -> bool {
    let lead = word.trim_end_matches(|c: char| c.is_ascii_digit());
    (4..=9).contains(&(word.len() - lead.len())) && {
        let said = format!("{previous} {}", lead.strip_suffix('-').unwrap_or(lead)).to_ascii_lowercase();
        said.strip_suffix([' ', ':', '=']).is_some_and(|said| said.trim_end_matches([' ', ':', '=']).ends_with("code"))
    }
}

fn is_file_or_host(word: &str) -> bool {
    const ENDINGS: &str = "py js jsx ts tsx cjs cjsx cts ctsx mjs mjsx mts mtsx rs go java kt rb php c h cpp hpp cs sh json yml yaml \
        toml md txt csv log lock conf xml html css sql db pdf png jpg jpeg mp3 mp4 xls xlsx doc docx zip gz com org net io cn local internal";
    let mut endings = word.split(':').filter_map(|part| Some(part.rsplit_once('.')?.1));
    word.contains(['/', '\\'])
        || word.starts_with("localhost")
        || endings.any(|ending| ENDINGS.split(' ').any(|known| known == ending))
}

/// `§` for a path, an address, a number or an id; else the word. Error codes and HTTP statuses stay.
fn generalise(word: &str, previous: &str, rest: &str) -> String {
    let bare = word.trim_end_matches(['.', ':']);
    let is_code = is_lettered_code(bare)
        || ["errno", "signal", "winerror"].iter().any(|name| name.eq_ignore_ascii_case(previous))
        || is_api_code(bare, previous);
    // A package's name may hold a slash or look like a file, and is what tells two missing ones apart.
    let is_package =
        ["module", "named", "package"].contains(&previous) && !bare.starts_with(['.', '/']) && !bare.contains('\\');
    if is_http_status(bare, previous, rest) || is_code || is_package {
        return word.to_owned();
    }
    if previous == "GET" && rest.contains("Not found") {
        return bare.rsplit('/').next().unwrap_or_default().to_owned();
    }
    if is_file_or_host(bare) {
        return "§".to_owned();
    }
    let varies = |part: &str| {
        let digits = part.bytes().filter(u8::is_ascii_digit).count();
        part.starts_with(|c: char| c.is_ascii_digit())
            || digits > 3
            || (digits > 0
                && part.trim_end_matches(|c: char| c.is_ascii_digit()).contains(|c: char| c.is_ascii_digit())
                && part.len() > 4)
            || (digits > 0 && part.len() > 5 && part.bytes().all(|b| b.is_ascii_hexdigit()))
            || part.strip_prefix('v').is_some_and(is_number)
    };
    let general =
        |field: &str| if field.split(['-', '_', '.', '#']).any(varies) { "§".to_owned() } else { field.to_owned() };
    bare.split([':', '=']).map(general).collect::<Vec<_>>().join(" ")
}
