//! The fields of a form or a query, and how a name is written in one.

use std::str::FromStr;

use bailiwick_model::{Error, Limits, Result, Time};
use serde::de::DeserializeOwned;
use url::form_urlencoded;

use crate::html::is_invisible;

/// Parsed, a field takes some thirty times the bytes that it can be sent in, and anyone can send a form.
const MOST_FIELDS: usize = 1_000;

#[derive(Clone, Default)]
pub struct Fields(Vec<(String, String)>);

impl Fields {
    pub fn parse(encoded: &[u8]) -> Self {
        Self(form_urlencoded::parse(encoded).into_owned().collect())
    }

    /// Refuses a form that has too many to parse.
    pub fn bounded(encoded: &[u8]) -> Result<&[u8]> {
        let fields = encoded.split(|byte| *byte == b'&').count();
        Limits::check("form", fields, MOST_FIELDS, "fields").map(|()| encoded)
    }

    pub fn all(&self, name: &str) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |(own, _)| own == name).map(|(_, value)| value.as_str())
    }

    /// Exactly as it was sent; empty if it was not.
    pub fn get(&self, name: &str) -> &str {
        self.0.iter().find(|(own, _)| own == name).map_or("", |(_, value)| value)
    }

    pub fn given(&self, name: &str) -> Option<&str> {
        Some(self.get(name)).filter(|value| !value.trim().is_empty())
    }

    pub fn has(&self, name: &str) -> bool {
        self.given(name).is_some()
    }

    /// What was typed into a text area, whose line ends a browser sends as CR LF.
    pub fn prose(&self, name: &str) -> Option<String> {
        self.given(name).map(|text| text.replace("\r\n", "\n"))
    }

    /// What was typed on one line, as [`spelled`] writes it.
    pub fn line(&self, name: &str) -> Option<String> {
        self.given(name).map(unspelled)
    }

    pub fn optional<T: FromStr<Err = Error>>(&self, name: &str) -> Result<Option<T>> {
        self.line(name).map(|text| text.parse().map_err(|error: Error| error.at(name))).transpose()
    }

    pub fn required<T: FromStr<Err = Error>>(&self, name: &str) -> Result<T> {
        self.optional(name)?.ok_or_else(|| Error::invalid("must be filled in").at(name))
    }

    /// One to a line.
    pub fn several<T: FromStr<Err = Error>>(&self, name: &str) -> Result<Vec<T>> {
        let lines = self.get(name).lines().filter(|line| !line.trim().is_empty());
        lines.map(|line| unspelled(line).parse().map_err(|error: Error| error.at(name))).collect()
    }

    /// One of an enum's variants, by its name in the API.
    pub fn choice<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let read =
            |text: &str| serde_json::from_value(text.into()).map_err(|error| Error::invalid(error).at(name));
        self.given(name).map(read).transpose()
    }

    pub fn chosen<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        self.choice(name)?.ok_or_else(|| Error::invalid("must be chosen").at(name))
    }

    pub fn number<T: FromStr>(&self, name: &str) -> Result<Option<T>> {
        let read = |text: &str| {
            text.trim().parse().map_err(|_| Error::invalid("must be a positive whole number").at(name))
        };
        self.given(name).map(read).transpose()
    }

    /// A browser's `datetime-local`, which the console takes as UTC, or an RFC 3339 time.
    pub fn time(&self, name: &str) -> Result<Option<Time>> {
        let read = |text: &str| {
            let with = |rest| format!("{}{rest}", text.trim()).parse::<Time>();
            with(":00Z").or_else(|_| with("Z")).or_else(|_| with("")).map_err(|error| error.at(name))
        };
        self.given(name).map(read).transpose()
    }

    /// An address with these fields as its query, but for some changes. An empty value leaves a field out.
    pub fn address(&self, path: &str, changes: &[(&str, &str)]) -> String {
        let kept = self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        let kept = kept.filter(|(name, _)| changes.iter().all(|(changed, _)| changed != name));
        address(path, &kept.chain(changes.iter().copied()).collect::<Vec<_>>())
    }
}

pub fn address(path: &str, query: &[(&str, &str)]) -> String {
    let given = query.iter().filter(|(_, value)| !value.is_empty());
    match form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish() {
        query if query.is_empty() => path.into(),
        query => format!("{path}?{query}"),
    }
}

/// A name as a form holds it. One that a browser or [`Fields::line`] would alter becomes a JSON string, since
/// saving a form must not turn a name into another.
pub fn spelled(name: &str) -> String {
    let is_odd = |character: char| character.is_control() || is_invisible(character);
    if name.trim() == name && !name.starts_with('"') && !name.contains(is_odd) {
        return name.into();
    }
    let escaped = name.chars().map(|character| match character {
        '"' | '\\' => format!("\\{character}"),
        _ if is_odd(character) => {
            character.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect()
        }
        _ => character.into(),
    });
    format!("\"{}\"", String::from_iter(escaped))
}

fn unspelled(typed: &str) -> String {
    serde_json::from_str(typed.trim()).unwrap_or_else(|_| typed.trim().into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_name_comes_back_from_a_form_as_it_went_in() {
        for name in
            ["ana", "a b", " a", "a\neveryone", "\"a\"", "\"", "a\\\0", "a\u{200b}\u{e0041}", "12", "null"]
        {
            let typed = spelled(name);
            assert!(!typed.contains(char::is_control), "{typed}");
            assert_eq!(unspelled(&typed), name);
        }
        assert_eq!(spelled("user:ana"), "user:ana");
    }
}
