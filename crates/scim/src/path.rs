//! Attribute paths such as `name.givenName` and `emails[type eq "work"].value`. Names have no letter case.

use bailiwick_model::json::Object;
use bailiwick_model::{Error, Result};
use serde_json::Value;

use crate::{Filter, Kind};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Path {
    /// From the resource down. An extension's URN is a step of its own.
    pub steps: Vec<String>,
    /// Picks among the values of a multi-valued attribute.
    pub filter: Option<Filter>,
    /// The sub-attribute of the values picked.
    pub then: Option<String>,
}

impl Path {
    pub fn of(steps: Vec<String>) -> Self {
        Self { steps, filter: None, then: None }
    }

    pub fn parse(text: &str, kind: Kind) -> Result<Self> {
        match Self::read(text.trim(), kind, true)? {
            (path, "") => Ok(path),
            (_, rest) => Err(expected("the end", rest)),
        }
    }

    /// Reads a path from the front of a text. Brackets do not nest, which bounds the recursion.
    pub fn read(text: &str, kind: Kind, brackets: bool) -> Result<(Self, &str)> {
        let (name, rest) = word(text);
        let mut path = Self::of(steps(name, kind).ok_or_else(|| expected("an attribute", text))?);
        let Some(inside) = rest.strip_prefix('[').filter(|_| brackets) else { return Ok((path, rest)) };
        let (filter, rest) = Filter::read(inside, kind, false)?;
        path.filter = Some(filter);
        let rest = rest.strip_prefix(']').ok_or_else(|| expected("`and` or `]`", rest))?;
        let Some(after) = rest.strip_prefix('.') else { return Ok((path, rest)) };
        let (then, rest) = word(after);
        if !is_name(then) {
            return Err(expected("a sub-attribute", after));
        }
        path.then = Some(then.into());
        Ok((path, rest))
    }

    pub fn starts_with(&self, name: &str) -> bool {
        self.steps.first().is_some_and(|first| first.eq_ignore_ascii_case(name))
    }

    /// Whether it leads to this attribute or, which is the same in a comparison, to its `value`.
    pub fn is(&self, name: &str) -> bool {
        self.starts_with(name)
            && self.steps.iter().skip(1).chain(&self.then).all(|step| step.eq_ignore_ascii_case("value"))
    }

    /// Every value that the path leads to.
    pub fn values<'a>(&self, object: &'a Object) -> Vec<&'a Value> {
        let below = |values: Vec<&'a Value>, name: &String| -> Vec<&'a Value> {
            values.into_iter().filter_map(|value| get(value.as_object()?, name)).flat_map(each).collect()
        };
        let Some((first, rest)) = self.steps.split_first() else { return Vec::new() };
        let mut values = rest.iter().fold(get(object, first).into_iter().flat_map(each).collect(), below);
        values.retain(|value| self.filter.as_ref().is_none_or(|filter| filter.picks(value)));
        self.then.iter().fold(values, below)
    }
}

fn steps(text: &str, kind: Kind) -> Option<Vec<String>> {
    let (schema, name) = text.rsplit_once(':').map_or((None, text), |(schema, name)| (Some(schema), name));
    // A schema's URN ends like the path of an attribute; by convention, with the kind's name.
    if schema.is_some() && name.eq_ignore_ascii_case(kind.name()) {
        return Some(vec![text.into()]);
    }
    let names: Vec<_> = name.split('.').collect();
    let extension = schema.filter(|schema| !schema.eq_ignore_ascii_case(kind.schema()));
    (names.len() <= 2
        && names.iter().all(|name| is_name(name))
        && extension.is_none_or(|urn| urn.contains(':')))
    .then(|| extension.into_iter().chain(names).map(Into::into).collect())
}

fn is_name(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_$".contains(c))
}

/// Splits a text at its first space, bracket or quote.
pub(crate) fn word(text: &str) -> (&str, &str) {
    text.split_at(text.find(|c: char| c.is_whitespace() || "[]()\"".contains(c)).unwrap_or(text.len()))
}

pub(crate) fn expected(what: &str, rest: &str) -> Error {
    Error::invalid(format!("expected {what} at {:?}", rest.chars().take(40).collect::<String>()))
}

/// The values of a list, or the one value.
pub(crate) fn each(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

pub(crate) fn key_of<'a>(object: &'a Object, name: &str) -> Option<&'a String> {
    object.keys().find(|key| key.eq_ignore_ascii_case(name))
}

pub(crate) fn get<'a>(object: &'a Object, name: &str) -> Option<&'a Value> {
    object.get(key_of(object, name)?)
}
