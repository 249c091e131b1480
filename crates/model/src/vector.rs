//! Vectors in requests: a list of numbers, or the base64 of little-endian `f32`, which is half as long and much quicker
//! to write and read.

use std::fmt;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Deserializer;
use serde::de::{Error, SeqAccess, Visitor};
use utoipa::openapi::schema::{ArrayBuilder, ObjectBuilder, OneOfBuilder, Schema};
use utoipa::openapi::{KnownFormat, SchemaFormat, Type};

pub(crate) fn read<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Vec<f32>>, D::Error> {
    input.deserialize_any(EitherForm)
}

pub(crate) fn schema() -> Schema {
    let number = ObjectBuilder::new()
        .schema_type(Type::Number)
        .format(Some(SchemaFormat::KnownFormat(KnownFormat::Float)));
    OneOfBuilder::new()
        .description(Some("A list of numbers, or the base64 of little-endian 32-bit floats."))
        .item(ArrayBuilder::new().items(number))
        .item(ObjectBuilder::new().schema_type(Type::String).content_encoding("base64"))
        .item(ObjectBuilder::new().schema_type(Type::Null))
        .into()
}

struct EitherForm;

fn finite<E: Error>(vector: Vec<f32>) -> Result<Option<Vec<f32>>, E> {
    match vector.iter().fold(true, |all, value| all & value.is_finite()) {
        true => Ok(Some(vector)),
        false => Err(E::custom("a value is not finite, or is out of range for a 32-bit float")),
    }
}

impl<'de> Visitor<'de> for EitherForm {
    type Value = Option<Vec<f32>>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of numbers, or the base64 of little-endian 32-bit floats")
    }

    fn visit_unit<E>(self) -> Result<Self::Value, E> {
        Ok(None)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut input: A) -> Result<Self::Value, A::Error> {
        let mut vector = Vec::with_capacity(384);
        // The nine digits of an `f32` are on the parser's quick path for an `f64`, but not for an `f32`.
        while let Some(value) = input.next_element::<f64>()? {
            vector.push(value as f32);
        }
        vector.shrink_to_fit();
        finite(vector)
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Self::Value, E> {
        let bytes = BASE64_STANDARD
            .decode(text)
            .map_err(|error| E::custom(format!("a string must be base64 ({error})")))?;
        match bytes.as_chunks() {
            (values, []) => finite(values.iter().copied().map(f32::from_le_bytes).collect()),
            _ => Err(E::custom(format!("{} bytes are no whole number of 32-bit floats", bytes.len()))),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use crate::api::Search;
    use crate::json::from_slice;

    fn read(vector: Value) -> crate::Result<Option<Vec<f32>>> {
        from_slice::<Search>(json!({"vector": vector}).to_string().as_bytes()).map(|search| search.vector)
    }

    #[test]
    fn both_forms_give_the_same_numbers() {
        for form in [json!([1, -0.1]), json!("AACAP83MzL0=")] {
            assert_eq!(read(form), Ok(Some(vec![1.0, -0.1])));
        }
        assert_eq!(read(Value::Null), Ok(None));
    }

    #[test]
    fn a_bad_vector_is_refused_with_its_cause() {
        for (vector, cause) in [
            (json!([1e39]), "out of range"),
            (json!("AADAfw=="), "not finite"),
            (json!("AACA"), "3 bytes"),
            (json!("[1, 2]"), "must be base64"),
            (json!([1, "2"]), "vector[1]"),
            (json!(7), "a list of numbers"),
        ] {
            let message = read(vector).unwrap_err().message;
            assert!(message.starts_with("vector") && message.contains(cause), "{message}");
        }
    }
}
