//! Filters: comparisons with `eq`, joined by `and`, which is all that Entra ID and Okta send.

use bailiwick_model::json::Object;
use bailiwick_model::{Error, Limits, Result};
use serde_json::Value;

use crate::Kind;
use crate::path::{Path, expected, get, word};
use crate::resource::{indexed, lookup_key};

const MAX_TERMS: usize = 32;

#[derive(Clone, Debug, PartialEq)]
pub struct Filter(Vec<Term>);

#[derive(Clone, Debug, PartialEq)]
struct Term {
    path: Path,
    /// `None` for a path such as `members[value eq "1"]`, which holds if it picks anything.
    equals: Option<Value>,
}

/// Something that every match of a filter has, by which it can be found without a scan.
#[derive(Debug, PartialEq)]
pub enum Narrowing<'a> {
    Id(&'a str),
    /// One of its [`Resource::lookup_keys`](crate::Resource::lookup_keys).
    Key(String),
    Member(&'a str),
}

impl Filter {
    pub(crate) fn parse(text: &str, kind: Kind) -> Result<Self> {
        let (filter, rest) = Self::read(text, kind, true)?;
        if !rest.is_empty() {
            return Err(expected("`and` or the end", rest));
        }
        if filter.0.iter().any(|term| term.path.starts_with("members") && term.member().is_none()) {
            return Err(Error::invalid("members can be compared only by their value"));
        }
        Ok(filter)
    }

    /// Reads a filter from the front of a text. With `and` alone, parentheses only have to balance.
    pub(crate) fn read(mut text: &str, kind: Kind, brackets: bool) -> Result<(Self, &str)> {
        let (mut terms, mut open) = (Vec::new(), 0_usize);
        loop {
            while let Some(rest) = text.trim_start().strip_prefix('(') {
                (text, open) = (rest, open + 1);
            }
            let (term, rest) = Term::read(text.trim_start(), kind, brackets)?;
            terms.push(term);
            Limits::check("comparisons", terms.len(), MAX_TERMS, "terms")?;
            text = rest.trim_start();
            while let Some(rest) = text.strip_prefix(')').filter(|_| open > 0) {
                (text, open) = (rest.trim_start(), open - 1);
            }
            match word(text) {
                (and, rest) if and.eq_ignore_ascii_case("and") => text = rest,
                _ if open > 0 => return Err(expected("`and` or `)`", text)),
                _ => return Ok((Self(terms), text)),
            }
        }
    }

    pub fn matches(&self, resource: &Object) -> bool {
        self.0.iter().all(|term| term.holds(resource))
    }

    pub fn narrowing(&self, kind: Kind) -> Option<Narrowing<'_>> {
        let compared = |name: &str| self.0.iter().find_map(|term| term.text_for(name));
        let key = || indexed(kind).iter().find_map(|name| Some(lookup_key(name, compared(name)?)));
        compared("id")
            .map(Narrowing::Id)
            .or_else(|| key().map(Narrowing::Key))
            .or_else(|| self.members().next().map(Narrowing::Member))
    }

    /// The members that it asks about. No others affect whether a group matches.
    pub fn members(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(Term::member)
    }

    pub(crate) fn picks(&self, value: &Value) -> bool {
        value.as_object().is_some_and(|object| self.matches(object))
    }

    /// `X`, if the whole filter is `value eq "X"`.
    pub(crate) fn sole_value(&self) -> Option<&str> {
        if let [term] = self.0.as_slice() { term.text_for("value") } else { None }
    }

    /// The least value that this filter picks.
    pub(crate) fn example(&self) -> Object {
        self.0
            .iter()
            .filter_map(|term| Some((term.path.steps.first()?.clone(), term.equals.clone()?)))
            .collect()
    }
}

impl Term {
    fn read(text: &str, kind: Kind, brackets: bool) -> Result<(Self, &str)> {
        let (path, rest) = Path::read(text, kind, brackets)?;
        if path.filter.is_some() && path.then.is_none() {
            return Ok((Self { path, equals: None }, rest));
        }
        let (operator, after) = word(rest.trim_start());
        if !operator.eq_ignore_ascii_case("eq") {
            return Err(expected("`eq`, the only comparison supported,", rest.trim_start()));
        }
        let (value, rest) = literal(after.trim_start())?;
        Ok((Self { path, equals: Some(value) }, rest))
    }

    fn holds(&self, object: &Object) -> bool {
        let values = self.path.values(object);
        let Some(wanted) = &self.equals else { return !values.is_empty() };
        if wanted.is_null() {
            return values.is_empty();
        }
        let exact = self.path.is("id") || self.path.is("externalId");
        let mut found = values
            .into_iter()
            .filter_map(|value| value.as_object().map_or(Some(value), |it| get(it, "value")));
        // As text, since Entra ID writes `primary eq "True"`.
        let text = |value: &Value| {
            let text = value.as_str().map_or_else(|| value.to_string(), Into::into);
            if exact { text } else { text.to_lowercase() }
        };
        found.any(|value| text(value) == text(wanted))
    }

    fn text_for(&self, name: &str) -> Option<&str> {
        self.equals.as_ref()?.as_str().filter(|_| self.path.is(name))
    }

    fn member(&self) -> Option<&str> {
        match &self.path.filter {
            Some(filter) => filter.sole_value().filter(|_| self.path.is("members") && self.equals.is_none()),
            None => self.text_for("members"),
        }
    }
}

/// A JSON value. Any other bare word is text.
fn literal(text: &str) -> Result<(Value, &str)> {
    if text.starts_with('"') {
        let mut strings = serde_json::Deserializer::from_str(text).into_iter::<String>();
        let string = strings.next().and_then(Result::ok).ok_or_else(|| expected("a JSON string", text))?;
        return Ok((string.into(), text.get(strings.byte_offset()..).unwrap_or_default()));
    }
    match word(text) {
        ("", _) => Err(expected("a value", text)),
        (bare, rest) => Ok((serde_json::from_str(bare).unwrap_or_else(|_| bare.into()), rest)),
    }
}
