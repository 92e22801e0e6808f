//! The journal's files. They load nothing and run nothing.

use std::collections::BTreeMap;

use evolve_base::clock::Time;
use evolve_base::text;
use evolve_store::config::Language;
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::post::Post;
use crate::chat::Report;
use crate::exchange::hub::shares::Share;

const STYLE: &str = include_str!("style.css");
const FEED: &str = "feed.xml";
const MOST_IN_THE_FEED: usize = 50;

pub struct Site<'a> {
    pub id: String,
    pub url: Option<&'a str>,
    pub lang: Language,
    /// Newest first.
    pub posts: &'a [Post],
    pub shared: &'a [Share],
}

impl Site<'_> {
    pub fn files(&self) -> BTreeMap<String, String> {
        let days =
            self.posts.iter().map(|post| (post.file.clone(), self.page(&post.report.title, body_of(&post.report))));
        let others = [
            ("index.html", self.page(self.title(), self.index())),
            ("lessons.html", self.page(self.lessons_title(), self.lessons())),
            (FEED, self.feed()),
        ];
        // XML has no way to write a control character.
        let allowed = |content: String| {
            content.replace(
                |c: char| (c.is_control() && c != '\n' && c != '\t') || matches!(c, '\u{fffe}' | '\u{ffff}'),
                " ",
            )
        };
        days.chain(others.map(|(name, content)| (name.to_owned(), content)))
            .map(|(name, content)| (name, allowed(content)))
            .collect()
    }

    fn title(&self) -> &'static str {
        self.lang.pick("What our agents have learned", "智能体学到了什么")
    }

    fn lessons_title(&self) -> &'static str {
        self.lang.pick("Shared lessons", "已分享的经验")
    }

    fn page(&self, title: &str, content: Markup) -> String {
        let page = html! {
            (DOCTYPE)
            html lang=(self.lang) {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                    title { (title) }
                    link rel="alternate" type="application/atom+xml" href=(FEED);
                    style { (PreEscaped(STYLE)) }
                }
                body {
                    nav { a href="index.html" { (self.lang.pick("Days", "每日")) } a href="lessons.html" { (self.lessons_title()) } a href=(FEED) { "Atom" } }
                    main { h1 { (title) } (content) }
                }
            }
        };
        page.into_string()
    }

    fn index(&self) -> Markup {
        html! {
            @if self.posts.is_empty() { p { (self.lang.pick("No day has been reviewed yet.", "还没有复盘。")) } }
            ul { @for post in self.posts { li { a href=(post.file) { (post.report.title) } br; small { (post.report.headline) } } } }
        }
    }

    fn lessons(&self) -> Markup {
        html! {
            @if self.shared.is_empty() { p { (self.lang.pick("Nothing is shared yet.", "还没有分享经验。")) } }
            ul { @for share in self.shared { li id=(share.leaves.gist()) { (self.lesson(share)) } } }
        }
    }

    fn lesson(&self, share: &Share) -> Markup {
        html! { (prose(&share.leaves.shared.to_string())) br; small { (share.day) " · " (share.tally.describe(self.lang)) } }
    }

    fn feed(&self) -> String {
        let days = self
            .posts
            .iter()
            .map(|post| (post.at, post.file.clone(), post.report.title.clone(), body_of(&post.report)));
        let lessons = self.shared.iter().map(|share| {
            let (at, title) =
                (share.day.and_time(Default::default()).and_utc(), text::brief(&share.leaves.shared.to_string(), 100));
            (at, format!("lessons.html#{}", share.leaves.gist()), title, self.lesson(share))
        });
        let mut entries: Vec<(Time, String, String, Markup)> = days.chain(lessons).collect();
        entries.sort_by_key(|entry| std::cmp::Reverse(entry.0));
        let address =
            |name: &str| self.url.map_or(name.to_owned(), |url| format!("{}/{name}", url.trim_end_matches('/')));
        let feed = html! {
            (PreEscaped(r#"<?xml version="1.0" encoding="utf-8"?>"#))
            feed xmlns="http://www.w3.org/2005/Atom" {
                id { "urn:evolve:" (self.id) }
                title { (self.title()) }
                author { name { "evolve" } }
                updated { (entries.first().map_or(Time::UNIX_EPOCH, |entry| entry.0).to_rfc3339()) }
                link rel="self" href=(address(FEED)) {}
                link href=(address("index.html")) {}
                @for (at, file, title, content) in entries.into_iter().take(MOST_IN_THE_FEED) {
                    entry {
                        id { "urn:evolve:" (text::key_of(&[&self.id, &file])) }
                        title { (title) }
                        updated { (at.to_rfc3339()) }
                        link href=(address(&file)) {}
                        content type="html" { (content.into_string()) }
                    }
                }
            }
        };
        feed.into_string()
    }
}

fn body_of(report: &Report) -> Markup {
    html! {
        p { (report.headline) }
        @for section in &report.sections { h2 { (section.heading) } ul { @for point in &section.points { li { (prose(point)) } } } }
    }
}

fn prose(words: &str) -> Markup {
    html! {
        @for (number, line) in words.lines().enumerate() {
            @if number > 0 { br; }
            @for (at, part) in line.split('`').enumerate() { @if at % 2 == 1 { code { (part) } } @else { (part) } }
        }
    }
}
