//! Reads a file that git has merged: each side of a conflict, and entries whose lines it has woven together.
//!
//! Two entries that were appended at the same place share many lines, and git keeps each shared run once. So an entry in a
//! repository stands between two comments, and the second lists a short hash of each of its lines.

mod fused;

use std::ops::Range;

use crate::{markdown, text};

const START: &str = "<!-- evolve:entry ";
const END: &str = "<!-- /evolve:entry ";
const CLOSE: &str = " -->";
const HASH_DIGITS: usize = 3;
const DIGITS: &[u8; 62] = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
/// Pairs of lines that are compared to part one entry from the others. Beyond that the file is read as it stands.
const MOST_PAIRS: usize = 16 << 20;

/// Numbers of the file's lines, in the order in which to read them. One may come twice.
pub type View = Vec<usize>;

fn hash(line: &str) -> [u8; HASH_DIGITS] {
    let mixed =
        line.trim_end().bytes().fold(0x811c_9dc5_u32, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193));
    std::array::from_fn(|place| DIGITS[(mixed >> 4) as usize / DIGITS.len().pow(place as u32) % DIGITS.len()])
}

/// A rendered entry between its two comments.
pub fn marked(entry: &str) -> String {
    let tag = text::random_hex(6);
    format!("{START}{tag}{CLOSE}\n{entry}{}\n", end_mark(&tag, entry.lines()))
}

/// Gives a marked entry the hashes of its lines as they are now. `start` is its first line.
pub fn marked_again(bytes: Vec<u8>, start: usize) -> Vec<u8> {
    let lines = crate::lines::lines(&bytes);
    let Some(tag) = lines[..start].last().and_then(|line| start_tag(line)) else { return bytes };
    match lines[start..]
        .iter()
        .position(|line| is_mark(line))
        .filter(|length| end_tag(&lines[start + length]).is_some_and(|(own, _)| own == tag))
    {
        Some(length) => crate::lines::splice_lines(
            &bytes,
            start + length..start + length + 1,
            &[end_mark(tag, lines[start..start + length].iter().map(String::as_str))],
        ),
        None => bytes,
    }
}

fn end_mark<'a>(tag: &str, lines: impl Iterator<Item = &'a str>) -> String {
    format!("{END}{tag} {}{CLOSE}", lines.flat_map(hash).map(char::from).collect::<String>())
}

pub fn start_tag(line: &str) -> Option<&str> {
    line.strip_prefix(START)?.trim_end().strip_suffix(CLOSE)
}

pub fn end_tag(line: &str) -> Option<(&str, &str)> {
    line.strip_prefix(END)?.trim_end().strip_suffix(CLOSE)?.split_once(' ')
}

pub fn is_mark(line: &str) -> bool {
    start_tag(line).is_some() || end_tag(line).is_some()
}

/// `<`, `|`, `=` or `>` for a line that git writes around the sides of a conflict.
pub fn conflict_marker(line: &str) -> Option<char> {
    let sign = line.chars().next().filter(|sign| "<|=>".contains(*sign))?;
    let label = line.trim_start_matches(sign);
    let is_labelled = if sign == '=' { label.trim().is_empty() } else { label.is_empty() || label.starts_with(' ') };
    (line.len() - label.len() >= 7 && is_labelled).then_some(sign)
}

/// Both sides of a file with conflict markers. If every conflict lies within a code fence, they are only quoted.
pub fn sides(lines: &[String]) -> Option<[View; 2]> {
    let markers: Vec<(usize, char)> =
        lines.iter().enumerate().filter_map(|(at, line)| Some((at, conflict_marker(line)?))).collect();
    if markers.iter().all(|(_, sign)| *sign == '=' || *sign == '|') {
        return None;
    }
    let literal = markdown::literal_lines(lines);
    let (mut conflicts, mut rest) = (Vec::new(), &markers[..]);
    while let [(first, sign), others @ ..] = rest {
        let closes =
            |at: &usize| *sign == '<' && others[*at].1 == '>' && others[..*at].iter().any(|(_, sign)| *sign == '=');
        let length = others.iter().position(|(_, sign)| "<>".contains(*sign)).filter(closes);
        let (inner, last) = length.map_or((&[][..], *first), |at| (&others[..at], others[at].0));
        conflicts.extend((length.is_some() || !literal[*first]).then_some((*first, inner, last)));
        rest = &others[length.map_or(0, |at| at + 1)..];
    }
    if conflicts.iter().all(|(first, _, last)| literal[*first..=*last].iter().all(|is_literal| *is_literal)) {
        return None;
    }
    let mut on_side = vec![[true; 2]; lines.len()];
    for (first, inner, last) in conflicts {
        let middle = inner.iter().find(|(_, sign)| *sign == '=').map(|(at, _)| *at);
        if let Some(middle) = middle {
            let base = inner.iter().find(|(at, sign)| *sign == '|' && *at < middle).map_or(middle, |(at, _)| *at);
            on_side[first..base].fill([true, false]);
            on_side[base..=middle].fill([false; 2]);
            on_side[middle + 1..last].fill([false, true]);
        }
        (on_side[first], on_side[last]) = ([false; 2], [false; 2]);
    }
    Some([0, 1].map(|side| (0..lines.len()).filter(|at| on_side[*at][side]).collect()))
}

/// The file with each entry whole again, if any are woven together.
pub fn unwoven(lines: &[String]) -> Option<View> {
    match unwoven_by_marks(lines) {
        Some(view) => Some(
            fused::parted(&pick(lines, &view))
                .map_or(view.clone(), |parted| parted.iter().map(|at| view[*at]).collect()),
        ),
        None => fused::parted(lines),
    }
}

fn unwoven_by_marks(lines: &[String]) -> Option<View> {
    let mut starts = std::collections::HashMap::new();
    let mut entries: Vec<Range<usize>> = Vec::new();
    for (at, line) in lines.iter().enumerate() {
        starts.extend(start_tag(line).map(|tag| (tag, at)));
        entries.extend(end_tag(line).and_then(|(tag, _)| starts.remove(tag)).map(|start| start..at + 1));
    }
    entries.sort_by_key(|entry| entry.start);
    let (mut view, mut done, mut rest) = (View::new(), 0, &entries[..]);
    while let [first, ..] = rest {
        let mut end = first.end;
        let woven = rest
            .iter()
            .take_while(|entry| {
                entry.start < end && {
                    end = end.max(entry.end);
                    true
                }
            })
            .count();
        if woven > 1
            && let Some(parted) = part(lines, &rest[..woven], first.start..end)
        {
            view.extend((done..first.start).chain(parted));
            done = end;
        }
        rest = &rest[woven..];
    }
    (done > 0).then(|| view.into_iter().chain(done..lines.len()).collect())
}

/// Each entry's own lines, one entry after the other. No text of `whole` is left out.
fn part(lines: &[String], entries: &[Range<usize>], whole: Range<usize>) -> Option<View> {
    let mut owned: Vec<View> = Vec::new();
    let mut gaps: Vec<Vec<Range<usize>>> = Vec::new();
    for entry in entries {
        let (_, hashes) = end_tag(&lines[entry.end - 1])?;
        let wanted: Vec<&[u8]> = hashes.as_bytes().chunks(HASH_DIGITS).collect();
        let found = common(&wanted, &lines[entry.start + 1..entry.end - 1])?;
        if found.len() * 2 < wanted.len() {
            return None;
        }
        let inner = found.iter().map(|(place, at)| (place + 1, entry.start + 1 + at));
        let places: Vec<(usize, usize)> =
            [(0, entry.start)].into_iter().chain(inner).chain([(wanted.len() + 1, entry.end - 1)]).collect();
        gaps.push(
            places.windows(2).filter(|pair| pair[1].0 > pair[0].0 + 1).map(|pair| pair[0].1..pair[1].1).collect(),
        );
        owned.push(places.into_iter().map(|(_, at)| at).collect());
    }
    // A line that was edited goes to the entry that misses one there, and a new one goes with the line before it.
    let mut owners = Vec::new();
    let claimed: std::collections::HashSet<&String> = owned.iter().flatten().map(|at| &lines[*at]).collect();
    for at in whole {
        let those = |has: &dyn Fn(usize) -> bool| (0..entries.len()).filter(|entry| has(*entry)).collect::<Vec<_>>();
        let (claiming, missing) = (
            those(&|entry| owned[entry].binary_search(&at).is_ok()),
            those(&|entry| gaps[entry].iter().any(|gap| gap.contains(&at))),
        );
        if !claiming.is_empty() {
            owners = claiming;
            continue;
        }
        if !missing.is_empty() {
            owners = missing;
        } else if claimed.contains(&lines[at]) {
            // Its entry was given an equal line of the other's.
            continue;
        }
        for entry in &owners {
            let place = owned[*entry].partition_point(|own| *own < at);
            owned[*entry].insert(place, at);
        }
    }
    Some(owned.concat())
}

/// The longest run of the wanted hashes among the lines, as pairs of their places.
fn common(wanted: &[&[u8]], lines: &[String]) -> Option<Vec<(usize, usize)>> {
    let (hashes, width): (Vec<_>, _) = (lines.iter().map(|line| hash(line)).collect(), lines.len() + 1);
    let mut best = vec![0_u16; Some((wanted.len() + 1) * width).filter(|pairs| *pairs <= MOST_PAIRS)?];
    for (place, at) in (0..wanted.len()).rev().flat_map(|place| (0..lines.len()).rev().map(move |at| (place, at))) {
        let here = place * width + at;
        best[here] = if wanted[place] == hashes[at] {
            best[here + width + 1] + 1
        } else {
            best[here + 1].max(best[here + width])
        };
    }
    let (mut found, mut place, mut at) = (Vec::new(), 0, 0);
    while place < wanted.len() && at < lines.len() {
        let here = place * width + at;
        if wanted[place] == hashes[at] {
            found.push((place, at));
            (place, at) = (place + 1, at + 1);
        } else if best[here + 1] > best[here + width] {
            at += 1;
        } else {
            place += 1;
        }
    }
    Some(found)
}

pub fn pick(lines: &[String], view: &[usize]) -> Vec<String> {
    view.iter().map(|at| lines[*at].clone()).collect()
}

/// The bytes of a file in which entries are woven together, with each whole again. A conflict is the user's to settle first.
pub fn mended(bytes: &[u8]) -> Option<Vec<u8>> {
    let lines = crate::lines::lines(bytes);
    let view = unwoven(&lines).filter(|_| sides(&lines).is_none())?;
    let (raw, end): (Vec<&[u8]>, _) =
        (bytes.split_inclusive(|byte| *byte == b'\n').collect(), crate::lines::line_end(bytes));
    let mut mended = Vec::with_capacity(bytes.len());
    for at in view {
        if !mended.is_empty() && !mended.ends_with(b"\n") {
            mended.extend(end.as_bytes());
        }
        mended.extend(raw[at]);
    }
    Some(mended)
}

/// What `parse` finds in the file. After a merge that is what each side holds, and what both hold once.
pub(crate) fn read(lines: &[String], mut parse: impl FnMut(&[String], bool) -> Vec<crate::Found>) -> Vec<crate::Found> {
    let views: Vec<View> = match sides(lines) {
        Some(sides) => sides
            .map(|side| {
                unwoven(&pick(lines, &side)).map_or(side.clone(), |view| view.iter().map(|at| side[*at]).collect())
            })
            .into(),
        None => Vec::from_iter(unwoven(lines)),
    };
    if views.is_empty() {
        return parse(lines, false);
    }
    let mut all: Vec<crate::Found> = Vec::new();
    for view in views {
        let known: std::collections::HashSet<String> = all.iter().map(|found| found.hash.clone()).collect();
        for mut found in parse(&pick(lines, &view), true).into_iter().filter(|found| !known.contains(&found.hash)) {
            found.scattered = view[found.lines.clone()].to_vec();
            found.lines = found.scattered.iter().min().map_or(0, |first| *first)
                ..found.scattered.iter().max().map_or(0, |last| last + 1);
            all.push(found);
        }
    }
    all
}
