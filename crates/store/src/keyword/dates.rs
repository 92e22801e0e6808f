//! A note's date as terms, which only a date in the query matches. A bare number never does.

use chrono::{Datelike, Month, NaiveDate};
use evolve_base::search_terms;

pub fn of_day(day: NaiveDate) -> Vec<String> {
    terms_for(Some(day.year() as u32), day.month(), Some(day.day()))
}

fn terms_for(year: Option<u32>, month: u32, day: Option<u32>) -> Vec<String> {
    let finer = [year.map(|year| format!("@{year}-{month}")), day.map(|day| format!("@{month}-{day}"))];
    finer.into_iter().flatten().chain([format!("@{month}")]).collect()
}

/// Reads `8 May 2023`, `May 8th`, `in May`, `2023-05-08` and `2023年5月8日`. A time stamp asks for no date.
pub fn asked_in(query: &str) -> Vec<String> {
    let words = search_terms::all(query);
    let word = |at: usize| words.get(at).map_or("", String::as_str);
    let number = |at: usize| {
        let ordinal = ["st", "nd", "rd", "th"].iter().find_map(|ending| word(at).strip_suffix(ending));
        ordinal.unwrap_or(word(at)).parse::<u32>().ok()
    };
    let year = |at| number(at).filter(|year| (1970..2200).contains(year));
    let month = |at| number(at).filter(|month| (1..=12).contains(month));
    let day = |at| number(at).filter(|day| (1..=31).contains(day));
    let date_at = |at: usize| {
        let (before, further) = (at.wrapping_sub(1), at.wrapping_sub(2));
        if let Ok(named) = word(at).parse::<Month>() {
            let (day, year) = (day(before).or(day(at + 1)), year(at + 1).or(year(at + 2)));
            // "May", "march" and "mar" are other words too.
            let is_a_date = day.or(year).is_some() || ["in", "of", "during", "last", "since"].contains(&word(before));
            return is_a_date.then(|| terms_for(year, named.number_from_month(), day));
        }
        if word(at + 1).starts_with('月') {
            return Some(terms_for(year(further), month(at)?, day(at + 2).filter(|_| word(at + 1) == "月")));
        }
        let date = terms_for(Some(year(before)?), month(at)?, Some(day(at + 1)?));
        number(at + 2).is_none().then_some(date)
    };
    (0..words.len()).filter_map(date_at).flatten().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_date_gives_date_terms() {
        for query in ["on 8 May, 2023", "May 8th 2023", "2023-05-08 pump", "2023年5月8日的会议"] {
            assert_eq!(asked_in(query), ["@2023-5", "@5-8", "@5"], "{query}");
        }
        assert_eq!(asked_in("what broke in May?"), ["@5"]);
        for query in ["it may fail with exit code 5", "2023-05-08T10:00:00Z boom", "2023-05-08 10:00:00 boom"] {
            assert_eq!(asked_in(query), [""; 0], "{query}");
        }
    }
}
