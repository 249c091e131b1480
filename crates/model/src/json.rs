//! Reading JSON so that every refusal names its field.

use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;
use std::str::FromStr;

use serde::de::{DeserializeOwned, Error as _, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::{Error, Result};

pub type Object = serde_json::Map<String, Value>;

pub fn from_slice<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    // Tracking the path slows parsing, so it is done only to explain a failure.
    serde_json::from_slice(bytes).map_err(|error| {
        match serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_slice(bytes)) {
            Err(located) => explain(&located),
            Ok(_) => Error::invalid(format!("the body is not valid JSON ({error})")),
        }
    })
}

pub fn from_value<T: DeserializeOwned>(value: Value) -> Result<T> {
    serde_path_to_error::deserialize(value).map_err(|located| explain(&located))
}

fn explain(located: &serde_path_to_error::Error<serde_json::Error>) -> Error {
    // serde quotes the offending value, which may be as long as the request.
    let clip = |text: String, length| text.chars().take(length).collect::<String>();
    let cause = clip(located.inner().to_string(), 600);
    let mut error = if cause.starts_with("recursion limit") {
        Error::too_large("the JSON is nested too deeply")
    } else if located.inner().is_data() {
        Error::invalid(cause)
    } else {
        Error::invalid(format!("the body is not valid JSON ({cause})"))
    };
    // The path ends in `?` where the fault lies before a field's name, and is `.` at the top.
    let path = located.path().to_string();
    let path = path.trim_end_matches(['?', '.']);
    if !path.is_empty() {
        error.message = format!("{}: {}", clip(path.into(), 200), error.message);
    }
    error
}

/// How many objects and lists lie inside each other; a scalar has depth 0.
pub fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(object) => object_depth(object),
        _ => 0,
    }
}

pub fn object_depth(object: &Object) -> usize {
    1 + object.values().map(depth).max().unwrap_or(0)
}

/// For `Option<Option<T>>` fields: tells an omitted field (`None`) from a `null` one (`Some(None)`).
pub fn nullable<'de, T: Deserialize<'de>, D: Deserializer<'de>>(
    input: D,
) -> Result<Option<Option<T>>, D::Error> {
    Option::deserialize(input).map(Some)
}

/// Parses a string where it lies, without a copy.
pub(crate) struct FromText<T>(pub PhantomData<T>);

impl<T: FromStr<Err = Error>> Visitor<'_> for FromText<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_str<E: serde::de::Error>(self, text: &str) -> Result<T, E> {
        text.parse().map_err(E::custom)
    }
}

/// For maps in which a key that came twice, as after a bad merge, would silently lose its first value.
pub(crate) fn distinct<'de, D, K, V>(input: D) -> Result<Option<BTreeMap<K, V>>, D::Error>
where
    D: Deserializer<'de>,
    K: Deserialize<'de> + Ord + fmt::Debug,
    V: Deserialize<'de>,
{
    struct Distinct<K, V>(PhantomData<(K, V)>);
    impl<'de, K: Deserialize<'de> + Ord + fmt::Debug, V: Deserialize<'de>> Visitor<'de> for Distinct<K, V> {
        type Value = Option<BTreeMap<K, V>>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("an object")
        }

        fn visit_unit<E>(self) -> Result<Self::Value, E> {
            Ok(None)
        }

        fn visit_map<A: MapAccess<'de>>(self, mut input: A) -> Result<Self::Value, A::Error> {
            let mut map = BTreeMap::new();
            while let Some(key) = input.next_key()? {
                if map.contains_key(&key) {
                    return Err(A::Error::custom(format!("{key:?} is there twice")));
                }
                map.insert(key, input.next_value()?);
            }
            Ok(Some(map))
        }
    }
    input.deserialize_any(Distinct(PhantomData))
}

pub(crate) fn distinct_or_empty<'de, D, K, V>(input: D) -> Result<BTreeMap<K, V>, D::Error>
where
    D: Deserializer<'de>,
    K: Deserialize<'de> + Ord + fmt::Debug,
    V: Deserialize<'de>,
{
    distinct(input).map(Option::unwrap_or_default)
}
