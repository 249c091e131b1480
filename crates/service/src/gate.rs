//! The write gate: which words of a write must wait for a reviewer.

mod classified;

use std::borrow::Cow;
use std::ops::Range;

use bailiwick_guard::injection;
use bailiwick_model::directory::{Dataset, WriteGate};
use bailiwick_model::json::Object;
use bailiwick_model::{Details, Kind, Name, Objection, Offence, Payload, Record};
pub use classified::{Classified, is_unchecked};
use foldhash::HashSet;
use serde_json::Value;

use crate::content::Text;
use crate::tenant::Tenant;

const EXCERPT_CHARS: usize = 400;

/// A write whose words have changed, or are to be judged again.
pub struct Submission<'a> {
    pub record: &'a Record,
    pub text: &'a Text,
    /// A version whose words have passed already, or were approved.
    pub passed: Option<&'a Record>,
}

/// One string of a record.
struct Words<'a> {
    field: Field<'a>,
    text: Cow<'a, str>,
}

#[derive(Clone, Copy)]
enum Field<'a> {
    Named(&'static str),
    Chunk(usize),
    Within(&'static str, &'a str),
}

/// The objection to each submission, if there is one. It may wait for the classifier, so hold no snapshot.
pub fn screen(
    tenant: &Tenant,
    submissions: &[Submission],
    classified: &mut Classified,
) -> Vec<Option<Objection>> {
    let gate = tenant.directory().settings().gate;
    let objection = |submission: &Submission| {
        let found = gate.enabled.then(|| submission.new_words().iter().find_map(instruction)).flatten();
        found.or_else(|| submission.untrusted_pipeline(&gate))
    };
    let mut objections: Vec<_> = submissions.iter().map(objection).collect();
    if gate.enabled && classified.is_on() {
        let undecided = objections.iter_mut().zip(submissions).filter(|(objection, _)| objection.is_none());
        let undecided: Vec<_> =
            undecided.map(|(objection, submission)| (objection, submission.words_to_send(tenant))).collect();
        classified.ask(undecided.iter().flat_map(|(_, words)| words));
        undecided.into_iter().for_each(|(objection, words)| *objection = classified.objection(&words));
    }
    objections
}

fn instruction(words: &Words) -> Option<Objection> {
    let finding = injection::scan(&words.text)?;
    Some(Objection {
        rule: Name::literal(finding.kind.name()),
        reason: finding.kind.reason().into(),
        passage: words.offence(finding.span),
    })
}

impl Words<'_> {
    fn offence(&self, bytes: Range<usize>) -> Option<Offence> {
        let (start, found) = (self.text.get(..bytes.start)?.chars().count(), self.text.get(bytes)?);
        Some(Offence {
            field: match self.field {
                Field::Named(name) => name.into(),
                Field::Chunk(at) => format!("chunks[{at}].text"),
                Field::Within(name, key) => format!("{name}.{key}"),
            },
            start,
            end: start + found.chars().count(),
            excerpt: found.chars().take(EXCERPT_CHARS).collect(),
        })
    }
}

impl<'a> Submission<'a> {
    fn untrusted_pipeline(&self, gate: &WriteGate) -> Option<Objection> {
        let unjudged = if self.passed.is_some() { 1 } else { usize::MAX };
        let mut hands = self.record.origin.hands.iter().take(unjudged);
        hands.any(|hand| gate.untrusted_pipelines.contains(&hand.pipeline)).then(|| Objection {
            rule: Name::literal("untrusted_pipeline"),
            reason: "It came through a pipeline that the tenant does not trust.".into(),
            passage: None,
        })
    }

    /// The new words that may leave the server: none of a secured field.
    fn words_to_send(&self, tenant: &Tenant) -> Vec<Words<'a>> {
        let (mut words, directory) = (self.new_words(), tenant.directory());
        let dataset = directory.get::<Dataset>(&self.record.audience.dataset);
        let is_secured = |name| dataset.is_some_and(|dataset| dataset.secured_fields.contains_key(name));
        words.retain(|words| !matches!(words.field, Field::Within("fields", name) if is_secured(name)));
        words
    }

    /// Every string that a reader could be shown, and that has not passed before.
    fn new_words(&self) -> Vec<Words<'a>> {
        let mut words = Vec::new();
        let mut add = |field, text: &'a str| words.push(Words { field, text: text.into() });
        if self.passed.is_none_or(|passed| passed.content.sha256 != self.record.content.sha256) {
            match self.text {
                Text::Whole(text) => add(Field::Named("text"), text),
                Text::Chunks(chunks) if self.record.kind == Kind::Document => {
                    chunks.iter().enumerate().for_each(|(at, chunk)| add(Field::Chunk(at), &chunk.text));
                }
                Text::Chunks(chunks) => {
                    chunks.iter().for_each(|chunk| add(Field::Named("text"), &chunk.text))
                }
            }
        }
        let known: HashSet<_> = self.passed.into_iter().flat_map(described).map(|words| words.text).collect();
        words.extend(described(self.record).into_iter().filter(|words| !known.contains(&words.text)));
        words
    }
}

/// The strings of a record besides its text.
fn described(record: &Record) -> Vec<Words<'_>> {
    // No `..`, so that a new field cannot be forgotten here.
    let Details {
        title,
        uri,
        revision,
        r#type,
        session,
        speaker,
        occurred_at: _,
        metadata,
        fields,
        about,
        payload,
    } = &record.details;
    let short = [
        ("key", &record.key),
        ("title", title),
        ("uri", uri),
        ("revision", revision),
        ("type", r#type),
        ("session", session),
        ("speaker", speaker),
    ];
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
