//! Every string of a record that a reader could be shown.

use std::borrow::Cow;
use std::fmt;

use bailiwick_model::json::Object;
use bailiwick_model::{Details, Kind, Payload, Record};
use serde_json::Value;

use crate::content::Text;

pub struct Words<'a> {
    pub field: Field<'a>,
    pub text: Cow<'a, str>,
}

#[derive(Clone, Copy)]
pub enum Field<'a> {
    Named(&'static str),
    Chunk(usize),
    Within(&'static str, &'a str),
}

impl fmt::Display for Field<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Named(name) => f.write_str(name),
            Self::Chunk(at) => write!(f, "chunks[{at}].text"),
            Self::Within(name, key) => write!(f, "{name}.{key}"),
        }
    }
}

pub fn of_text(kind: Kind, text: &Text) -> Vec<Words<'_>> {
    match text {
        Text::Whole(text) => vec![Words { field: Field::Named("text"), text: text.into() }],
        Text::Chunks(chunks) => {
            let field = |at| if kind == Kind::Document { Field::Chunk(at) } else { Field::Named("text") };
            chunks
                .iter()
                .enumerate()
                .map(|(at, chunk)| Words { field: field(at), text: (&chunk.text).into() })
                .collect()
        }
    }
}

/// A record's key and the single strings of its details, each with its field's name.
pub fn short<'a>(key: &'a Option<String>, details: &'a Details) -> [(&'static str, &'a Option<String>); 7] {
    // No `..`, so that a new field cannot be forgotten here or in `described`.
    let Details {
        title,
        uri,
        revision,
        r#type,
        session,
        speaker,
        occurred_at: _,
        metadata: _,
        fields: _,
        about: _,
        payload: _,
    } = details;
    [
        ("key", key),
        ("title", title),
        ("uri", uri),
        ("revision", revision),
        ("type", r#type),
        ("session", session),
        ("speaker", speaker),
    ]
}

/// The strings of a record besides its text.
pub fn described(record: &Record) -> Vec<Words<'_>> {
    let Details { metadata, fields, about, payload, .. } = &record.details;
    let short = short(&record.key, &record.details);
    let named = |name, text| Words { field: Field::Named(name), text: Cow::Borrowed(text) };
    let mut words: Vec<_> =
        short.into_iter().filter_map(|(name, text)| Some(named(name, text.as_deref()?))).collect();
    words.push(named("dataset", &record.audience.dataset));
    words.extend(about.iter().map(|person| named("about", person)));
    for (name, object) in [("metadata", metadata), ("fields", fields)] {
        members(object, |key| Field::Within(name, key), &mut words);
    }
    match payload.as_deref() {
        Some(Payload::Edge { relation }) => words.push(named("relation", relation)),
        Some(Payload::Assertion(claim)) => {
            words.push(named("predicate", &claim.predicate));
            strings(&claim.value, Field::Named("value"), &mut words);
        }
        Some(Payload::Verdict(verdict)) => {
            words.extend(verdict.notes.iter().map(|notes| named("notes", notes)))
        }
        _ => {}
    }
    words
}

fn members<'a>(object: &'a Object, field: impl Fn(&'a str) -> Field<'a>, words: &mut Vec<Words<'a>>) {
    for (key, value) in object {
        words.push(Words { field: field(key), text: key.into() });
        strings(value, field(key), words);
    }
}

/// Recursion is bounded by the limit on nesting.
fn strings<'a>(value: &'a Value, field: Field<'a>, words: &mut Vec<Words<'a>>) {
    match value {
        Value::String(text) => words.push(Words { field, text: text.into() }),
        Value::Array(items) => {
            items.iter().for_each(|item| strings(item, field, words));
            // A model reads a list of words as the sentence that they make.
            let texts: Vec<_> = items.iter().filter_map(Value::as_str).collect();
            words.extend((texts.len() > 1).then(|| Words { field, text: texts.join(" ").into() }));
        }
        Value::Object(object) => {
            for (key, value) in object {
                words.push(Words { field, text: key.into() });
                strings(value, field, words);
            }
        }
        _ => {}
    }
}
