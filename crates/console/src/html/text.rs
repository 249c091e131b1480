//! Showing text, names, numbers and times.

use std::ops::{Deref, Range};

use bailiwick_model::Time;
use maud::{Markup, html};
use serde::Serialize;
use serde_json::Value;

const TAGS: u32 = 0xe0000;
/// A table gives a name of up to this many bytes the width that it needs.
const SHORT_NAME: usize = 22;

/// Control characters but for line ends and tabs, and Unicode's default-ignorable code points.
pub fn is_invisible(character: char) -> bool {
    (character.is_control() && !matches!(character, '\n' | '\r' | '\t'))
        || matches!(
            character,
            '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{115f}' | '\u{1160}' | '\u{17b4}' | '\u{17b5}' | '\u{180b}'..='\u{180f}'
                | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{206f}' | '\u{2800}' | '\u{3164}'
                | '\u{fe00}'..='\u{fe0f}' | '\u{feff}' | '\u{ffa0}' | '\u{fff0}'..='\u{fffb}'
                | '\u{1bca0}'..='\u{1bca3}' | '\u{1d173}'..='\u{1d17a}' | '\u{e0000}'..='\u{e0fff}'
        )
}

/// The letter that a tag character spells.
fn tagged(character: char) -> Option<char> {
    char::from_u32(u32::from(character).checked_sub(TAGS)?).filter(|letter| (' '..='~').contains(letter))
}

/// Text with each run of invisible characters spelled out in its place.
fn revealed(text: &str, is_hidden: fn(char) -> bool) -> Markup {
    let characters: Vec<char> = text.chars().collect();
    let kind = |character: &char| (is_hidden(*character), tagged(*character).is_some());
    html! {
        @for run in characters.chunk_by(|a, b| kind(a) == kind(b)) {
            @match run.first().map(kind) {
                Some((_, true)) => span.invisible { "hidden text: " (String::from_iter(run.iter().copied().filter_map(tagged))) },
                Some((true, _)) => span.invisible {
                    (Vec::from_iter(run.iter().map(|one| format!("U+{:04X}", u32::from(*one)))).join(" "))
                },
                _ => (String::from_iter(run)),
            }
        }
    }
}

/// An id, a key or a URI. Two that differ must not look the same, nor can one reorder what is around it.
pub fn name(name: &str) -> Markup {
    html! { bdi.name.short[name.len() <= SHORT_NAME] { (revealed(name, |character| character.is_control() || is_invisible(character))) } }
}

pub fn names<'a, T: Deref<Target = str> + 'a>(all: impl IntoIterator<Item = &'a T>) -> Markup {
    html! { @for (at, one) in all.into_iter().enumerate() { @if at > 0 { ", " } (name(one)) } }
}

/// Stored text, as its writer saw it.
pub fn prose(text: &str) -> Markup {
    html! { p.prose dir="auto" { (text) } }
}

/// Stored text as a model reads it, with a range of its code points marked.
pub fn marked(text: &str, span: Range<usize>) -> Markup {
    let offset = |points| text.char_indices().nth(points).map_or(text.len(), |(at, _)| at);
    let (start, end) = (offset(span.start), offset(span.end.max(span.start)));
    let part = |part| revealed(part, is_invisible);
    html! {
        p.prose dir="auto" { (part(&text[..start])) @if start < end { mark { (part(&text[start..end])) } } (part(&text[end..])) }
    }
}

pub fn value(value: &Value) -> Markup {
    value.as_str().map_or_else(|| name(&value.to_string()), name)
}

/// A variant's name in the API.
pub fn code(variant: &impl Serialize) -> String {
    serde_json::to_value(variant).ok().and_then(|value| value.as_str().map(Into::into)).unwrap_or_default()
}

/// A variant's name, for people.
pub fn words(variant: &impl Serialize) -> String {
    capitalised(&code(variant).replace('_', " "))
}

pub fn capitalised(text: &str) -> String {
    let mut characters = text.chars();
    characters.next().into_iter().flat_map(char::to_uppercase).chain(characters).collect()
}

pub fn when(time: Time) -> Markup {
    let exact = time.to_string();
    html! { time datetime=(exact) title=(exact) { (exact.get(..16).unwrap_or(&exact).replace('T', " ")) " UTC" } }
}

/// With its thousands set apart.
pub fn number(number: u64) -> String {
    if number < 1_000 {
        number.to_string()
    } else {
        format!("{},{:03}", self::number(number / 1_000), number % 1_000)
    }
}

pub fn plural(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", number(count as u64), if count == 1 { "" } else { "s" })
}

pub fn percent(fraction: f64) -> String {
    format!("{:.0}%", 100.0 * fraction)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_span_counts_code_points_and_invisible_ones_are_spelled_out() {
        let shown = marked("é<i>\u{200b}\u{e0068}\u{e003c}z", 1..5).into_string();
        let expected = "é<mark>&lt;i&gt;<span class=\"invisible\">U+200B</span></mark>\
                        <span class=\"invisible\">hidden text: h&lt;</span>z";
        assert!(shown.contains(expected), "{shown}");
    }

    #[test]
    fn a_span_that_does_not_fit_marks_what_there_is() {
        assert!(marked("ab", 1..9).into_string().contains("a<mark>b</mark>"));
        assert!(!marked("ab", Range { start: 9, end: 1 }).into_string().contains("<mark>"));
    }
}
