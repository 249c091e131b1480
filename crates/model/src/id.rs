//! Random ids. They reveal no counts and no times.

use std::fmt;
use std::str::FromStr;

use crate::{Error, serde_as_text, string_schema};

macro_rules! id_128 {
    ($(#[doc = $doc:literal] $name:ident),* $(,)?) => {$(
        #[doc = $doc]
        #[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub [u8; 16]);

        impl $name {
            pub fn random() -> Self {
                Self(rand::random())
            }
        }

        impl FromStr for $name {
            type Err = Error;

            fn from_str(text: &str) -> Result<Self, Error> {
                from_hex(text).map(Self)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write_hex(&self.0, f)
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write_hex(&self.0, f)
            }
        }

        serde_as_text!($name);
        string_schema!($name, $doc.trim());
    )*};
}

id_128! {
    /// An opaque id.
    Id,
    /// The opaque id of a record.
    RecordId,
    /// The id of one request, as in `X-Request-Id` and the audit trail.
    RequestId,
    /// Identifies one life of a tenant; a name can be used again, an id cannot.
    TenantId,
    /// A keyed hash.
    Digest,
}

impl TenantId {
    /// The operator's global corpus, which is stored like a tenant.
    pub const GLOBAL: Self = Self([0; 16]);
}

fn from_hex<const N: usize>(text: &str) -> Result<[u8; N], Error> {
    let mut bytes = [0; N];
    // One spelling per id: ids are case-sensitive text to callers.
    let mut valid = text.len() == 2 * N;
    // Without branches, which random digits would mispredict.
    let mut digit = |byte: u8| {
        valid &= byte.is_ascii_digit() | (byte.wrapping_sub(b'a') < 6);
        (byte & 15) + 9 * (byte >> 6)
    };
    for (byte, &[high, low]) in bytes.iter_mut().zip(text.as_bytes().as_chunks().0) {
        *byte = digit(high) << 4 | digit(low);
    }
    valid.then_some(bytes).ok_or_else(|| Error::invalid("not an id that this server issued"))
}

/// Of up to 16 bytes.
fn write_hex(bytes: &[u8], f: &mut fmt::Formatter<'_>) -> fmt::Result {
    let mut text = [0; 32];
    let text = text.get_mut(..2 * bytes.len()).ok_or(fmt::Error)?;
    hex::encode_to_slice(bytes, text).map_err(|_| fmt::Error)?;
    f.write_str(str::from_utf8(text).map_err(|_| fmt::Error)?)
}

/// A record, or one chunk of a document. A chunk's id holds its document's, so it needs no lookup table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct HitId {
    pub record: RecordId,
    pub chunk: Option<u64>,
}

impl From<RecordId> for HitId {
    fn from(record: RecordId) -> Self {
        Self { record, chunk: None }
    }
}

impl FromStr for HitId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        match text.split_once('-') {
            None => text.parse::<RecordId>().map(Self::from),
            Some((record, chunk)) => {
                Ok(Self { record: record.parse()?, chunk: Some(u64::from_be_bytes(from_hex(chunk)?)) })
            }
        }
    }
}

impl fmt::Display for HitId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_hex(&self.record.0, f)?;
        self.chunk.map_or(Ok(()), |chunk| f.write_str("-").and_then(|()| write_hex(&chunk.to_be_bytes(), f)))
    }
}

serde_as_text!(HitId);
string_schema!(HitId, "The opaque id of a record or of a chunk");

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_have_one_spelling() {
        let id = HitId { record: RecordId([0xab; 16]), chunk: Some(7) };
        assert_eq!(id.to_string().parse(), Ok(id));
        assert!(id.to_string().to_uppercase().parse::<HitId>().is_err());
        assert!("ab".parse::<RecordId>().is_err());
    }

    #[test]
    fn only_lower_case_hexadecimal_digits_are_read() {
        for letter in '\0'..='\u{ff}' {
            let digit = letter.to_digit(16).filter(|_| !letter.is_uppercase());
            let read = from_hex::<1>(&format!("{letter}{letter}")).ok();
            assert_eq!(read, digit.map(|digit| [digit as u8 * 17]), "{letter:?}");
        }
    }
}
