//! Takes out of an error line what varies between runs of the same mistake.

use regex::Captures;

use super::MatchLowercase;
use crate::text::pattern;

pub fn normalise(line: &str) -> String {
    let line = line.replace(['‘', '’', '“', '”', '「', '」', '`', '"'], "'");
    if let Some(program) = missing_program(&line) {
        return format!("command not found: {}", program.to_lowercase());
    }
    if let Some(library) = missing_library(&line) {
        return format!("missing library: {}", library.to_lowercase());
    }
    let line = pattern!(
        r"(?-u)\b((Mon|Tue|Wed|Thu|Fri|Sat|Sun),? )?(\d\d? )?(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec) +\d+\b|\d{4}[-/]\d\d[-/]\d\d([T ]\d\d:\d\d(:\d\d)?([.,]\d+)?(Z|[+-]\d\d:?\d\d)?)?|\b\d\d:\d\d:\d\d([.,]\d+)?"
    )
    .replace_all(&line, "0");
    let line = without_file_operand(&without_names(&line));
    let mut previous = "";
    let general = pattern!(r"[A-Za-z0-9_@~%$./\\:+=?&#-]+").replace_all(&line, |word: &Captures| {
        let found = word.get_match();
        let kept = generalise(found.as_str(), previous, &line[found.end()..]);
        previous = &line[found.range()];
        kept
    });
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

fn missing_program(line: &str) -> Option<&str> {
    let found = pattern!(
        r"(?x-u) ^[\ -~]*command\ not\ found:\ ([\w.+-]+) | ([\w.+-]+):\ command\ not\ found | sh:\ (?:\d+:\ )?([\w.+-]+):\ not\ found
          | '([\w.+-]+)'\ is\ not\ recognized | Command\ '([\w.+-]+)'\ not\ found | env:\ '?([\w.+-]+)'?:\ No\ such
          | ([\w.+-]+)(?u::\ |：)(?u:未找到命令) | (?u:未找到命令)(?u::\ |：)([\w.+-]+) | '([\w.+-]+)'\ ?(?u:不是内部或外部命令|项识别为)"
    );
    Some(found.captures(line)?.iter().skip(1).flatten().next()?.as_str())
}

/// A header or a shared library is a dependency, so its name counts although it is a file.
fn missing_library(line: &str) -> Option<&str> {
    let found = pattern!(
        r"(?x-u) error:\ '?([\w./+-]+\.h(?:pp)?)(?::\ No\ such\ file|'\ file\ not\ found) | ([\w+-]+)\.so[\d.]*:\ cannot\ open\ shared"
    );
    Some(found.captures(line)?.iter().skip(1).flatten().next()?.as_str())
}

/// Takes out what only says which branch, machine or container it was, and how much of something.
fn without_names(line: &str) -> String {
    let line = pattern!(
        r"(?x) (?-u:\b)([Bb]ranch|endpoint|host|hostname|[Cc]ontainer|pods?|thread|namespace|bucket|server\ at|volume|session|tag|revision|remote\ ref|refspec)
          (?:\ named?)?:?\ (?:'[^']*'|[A-Za-z0-9]+[-_./][A-Za-z0-9_./-]+|(?:main|master|dev|develop)(?-u:\b))"
    )
    .replace_all(line, "$1 0");
    let line = pattern!(
        r"(?x-u) \]\ +[\w./-]+\ ->\ [\w./-]+ | [\w.-]+@[a-z][\w.-]+ | \b\d+(\.\d+)?\ ([KMGT]i?B|bytes|ms|seconds?|minutes?|hours?)\b"
    )
    .replace_all(&line, " 0");
    let line = pattern!(r"(?-u)\b(process|pid) \d+ \([\w.-]+\)").replace_all(&line, "$1 0");
    if line.is_ascii() {
        return line.into_owned();
    }
    let line = pattern!("错误代?码[ :：=]*").replace_all(&line, " code ");
    // Chinese has no spaces to end a path, so one is known by its extension.
    let path =
        pattern!(r"[/\\][^ ，。：；、:'()（）]*[^\x00-\x7f，。：；、（）][^ ，。：；、:'()（）]*\.[A-Za-z0-9]{1,5}");
    path.replace_all(&line, "/0").into_owned()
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
    if let Some(found) = pattern!(r"(?-u:\b)cd:.*(no such file|not a directory|permission denied)").captures(&lower) {
        return format!("cd: {}", &found[1]);
    }
    let line = pattern!(r"(^|[ :])'[^']*'").replace_all(line, "$1/");
    pattern!(r": [^: ]+: (No such|Permission|Is a|Not a|File exists|没有那个文件|权限不够)")
        .replace(&line, ": /: $1")
        .into_owned()
}

/// `§` for a path, an address, a number or an id; else the word. Error codes and HTTP statuses stay.
fn generalise(word: &str, previous: &str, rest: &str) -> String {
    let bare = word.trim_end_matches(['.', ':']);
    let is_status = pattern!("^[45][0-9][0-9]$").is_match(bare)
        && (pattern!("error|status|code|http|returned|respon").is_match_lowercase(previous)
            || pattern!("^:? *(bad|unauth|forbid|not |too |internal|service|gateway|client|server|conflict)")
                .is_match_lowercase(rest));
    let is_code = pattern!("^[A-Z]{1,6}-?[0-9]{3,5}$").is_match(bare)
        || ["errno", "signal", "winerror"].contains(&previous.to_lowercase().as_str())
        // An API's own code has more digits than an exit code.
        || pattern!("code[ :=]+-?[0-9]{4,9}$").is_match_lowercase(&format!("{previous} {bare}"));
    // A package's name may hold a slash or look like a file, and is what tells two missing ones apart.
    let is_package =
        ["module", "named", "package"].contains(&previous) && !bare.starts_with(['.', '/']) && !bare.contains('\\');
    if is_status || is_code || is_package {
        return word.to_owned();
    }
    if previous == "GET" && rest.contains("Not found") {
        return bare.rsplit('/').next().unwrap_or_default().to_owned();
    }
    if bare.contains(['/', '\\'])
        || pattern!(r"\.(py|[cm]?[jt]sx?|rs|go|java|kt|rb|php|[ch](pp)?|cs|sh|json|ya?ml|toml|md|txt|csv|log|lock|conf|xml|html|css|sql|db|pdf|png|jpe?g|mp[34]|xlsx?|docx?|zip|gz|com|org|net|io|cn|local|internal)(:|$)|^localhost").is_match(bare)
    {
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
            || pattern!("^v[0-9]+$").is_match(part)
    };
    let general =
        |field: &str| if field.split(['-', '_', '.', '#']).any(varies) { "§".to_owned() } else { field.to_owned() };
    bare.split([':', '=']).map(general).collect::<Vec<_>>().join(" ")
}
