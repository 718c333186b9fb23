//! One self-contained web page. maud escapes every value, and the page's policy lets nothing else load or run.

pub(super) mod audit;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use sha2::{Digest, Sha256};

use super::escape::{printable, printable_lines};

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("page.js");

pub fn page(title: &str, body: Markup) -> String {
    // A browser hashes the text after it has made every line end a line feed.
    let (style, script): (String, String) = (STYLE.replace('\r', ""), SCRIPT.replace('\r', ""));
    let hash = |text: &str| BASE64_STANDARD.encode(Sha256::digest(text));
    let policy =
        format!("default-src 'none'; style-src 'sha256-{}'; script-src 'sha256-{}'", hash(&style), hash(&script));
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(policy);
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (printable(title)) }
                style { (PreEscaped(&style)) }
            }
            body { main { (body) } script { (PreEscaped(&script)) } }
        }
    };
    without_log_commands(&page.into_string())
}

/// As for text, but with character references, so that the page still shows the same.
fn without_log_commands(page: &str) -> String {
    let defused = |line: &str| match line.trim_start().starts_with("::") {
        true => line.replacen(':', "&#58;", 1) + "\n",
        false => line.to_owned() + "\n",
    };
    page.lines().map(defused).collect::<String>().replace("##[", "##&#91;")
}

/// A sentence of ours with users' text in it. Only its code spans become markup.
pub fn prose(sentence: &str) -> Markup {
    let sentence: String = printable(sentence);
    let is_balanced: bool = sentence.matches('`').count().is_multiple_of(2);
    html! {
        @if is_balanced {
            @for (index, part) in sentence.split('`').enumerate() {
                @if index % 2 == 1 { code { (part) } } @else { (part) }
            }
        } @else { (sentence) }
    }
}

/// The script gives it a button. Without that, one click selects all of it.
pub fn command(text: &str) -> Markup {
    html! { .command { pre { (printable_lines(text)) } } }
}

/// A page from our own markdown, whose first line is its title.
pub fn from_markdown(markdown: &str) -> String {
    let events = Parser::new_ext(markdown, Options::ENABLE_TABLES).flat_map(|event| match event {
        Event::Html(text) | Event::InlineHtml(text) => vec![Event::Text(text)],
        Event::Start(Tag::Table(_)) => vec![Event::Html(r#"<div class="scrolls" tabindex="0">"#.into()), event],
        Event::End(TagEnd::Table) => vec![event, Event::Html("</div>".into())],
        _ => vec![event],
    });
    let mut body = String::new();
    pulldown_cmark::html::push_html(&mut body, events);
    page(markdown.lines().next().unwrap_or_default().trim_start_matches("# "), PreEscaped(body))
}
