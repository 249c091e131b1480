//! Every string in a JSON value, also in JSON that a string holds, as tools' text results often do.

use bailiwick_model::json::Object;
use serde_json::Value;

/// How many layers of JSON inside strings are opened. Deeper ones are read as plain text.
const LAYERS: u8 = 2;

/// Is given the name of the member that a string is in, and the string, and may give another in its place.
type Change<'a> = &'a mut dyn FnMut(&str, &str) -> Option<String>;

/// Visits names, strings and whole numbers, always in the same order. Every value keeps its type.
pub fn rewrite(value: &mut Value, change: Change) {
    rewrite_within("", value, LAYERS, change);
}

fn embedded(text: &str, layers: u8) -> Option<Value> {
    let inner: Value = Some(text)
        .filter(|text| layers > 0 && text.trim_start().starts_with(['{', '[']))
        .and_then(|text| serde_json::from_str(text).ok())?;
    // Parsing drops a member whose name comes twice, and what it drops would go unread.
    let quotes = |text: &str| text.bytes().filter(|byte| *byte == b'"').count();
    (quotes(&inner.to_string()) == quotes(text)).then_some(inner)
}

/// Returns whether anything changed. Recursion is bounded by the nesting that JSON may have.
fn rewrite_within(name: &str, value: &mut Value, layers: u8, change: Change) -> bool {
    let new = match value {
        Value::String(text) => match embedded(text, layers) {
            Some(mut inner) => {
                rewrite_within("", &mut inner, layers - 1, change).then(|| inner.to_string().into())
            }
            None => change(name, text).map(Value::String),
        },
        Value::Number(number) if !number.is_f64() => change(name, &number.to_string()).map(|_| 0.into()),
        Value::Array(items) => {
            return items
                .iter_mut()
                .fold(false, |changed, item| rewrite_within(name, item, layers, change) | changed);
        }
        Value::Object(members) => {
            let (mut changed, mut kept) = (false, Object::with_capacity(members.len()));
            for (at, (name, mut member)) in std::mem::take(members).into_iter().enumerate() {
                // Numbered, so that two scrubbed names do not become one.
                let renamed = change("", &name).map(|scrubbed| format!("{scrubbed}#{at}"));
                changed |= rewrite_within(&name, &mut member, layers, change) | renamed.is_some();
                kept.insert(renamed.unwrap_or(name), member);
            }
            *members = kept;
            return changed;
        }
        _ => None,
    };
    new.map(|new| *value = new).is_some()
}

/// Every object in a value, with only its members that are strings or hold some.
pub fn objects(value: &Value) -> Vec<Object> {
    let (mut found, mut waiting) = (Vec::new(), vec![(value.clone(), LAYERS)]);
    while let Some((value, layers)) = waiting.pop() {
        match value {
            Value::String(text) => waiting.extend(embedded(&text, layers).map(|inner| (inner, layers - 1))),
            Value::Array(items) => waiting.extend(items.into_iter().map(|item| (item, layers))),
            Value::Object(members) => {
                let shallow = |(name, member): (&String, &Value)| match member {
                    Value::Object(inner) => (
                        name.clone(),
                        inner
                            .iter()
                            .filter(|(_, one)| one.is_string())
                            .map(|(name, one)| (name.clone(), one.clone()))
                            .collect(),
                    ),
                    _ => (name.clone(), member.as_str().into()),
                };
                found.push(members.iter().map(shallow).collect());
                waiting.extend(members.into_iter().map(|(_, member)| (member, layers)));
            }
            _ => {}
        }
    }
    found
}
