//! From bytes to text.

mod code_pages;

use std::borrow::Cow;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, ISO_2022_JP, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

/// Text in whatever encoding it was saved in, with Unix line ends.
pub fn decode(bytes: &[u8]) -> String {
    decode_declared(bytes, None)
}

/// A declaration often outlives the saving of its file as UTF-8, so it counts only for bytes that are not.
pub(crate) fn decode_declared(bytes: &[u8], declared: Option<&'static Encoding>) -> String {
    let guess = || {
        let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
        detector.feed(bytes, true);
        let guess = detector.guess(None, Utf8Detection::Deny);
        if guess.is_single_byte() && has_pound_sign(bytes) { WINDOWS_1252 } else { guess }
    };
    let declared = declared.filter(|encoding| encoding.output_encoding() != UTF_8);
    let narrow = || match (is_mostly_utf8(bytes), declared) {
        (true, _) if bytes.is_ascii() && memchr::memmem::find(bytes, b"\x1b$B").is_some() => {
            ISO_2022_JP.decode(bytes).0
        }
        (true, _) => UTF_8.decode(bytes).0,
        (false, Some(declared)) => declared.decode(bytes).0,
        (false, None) => code_pages::or_older(bytes, guess()),
    };
    let text = wide(bytes).map_or_else(narrow, Cow::Owned);
    if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text.into_owned() }
}

/// The detector rules UTF-8 out at the first bad byte. Other encodings seldom form its sequences by chance.
fn is_mostly_utf8(bytes: &[u8]) -> bool {
    let (mut good, mut bad) = (0, 0);
    for chunk in bytes.utf8_chunks() {
        good += chunk.valid().bytes().filter(|byte| *byte >= 0xc0).count();
        bad += usize::from(!chunk.invalid().is_empty());
    }
    good >= bad
}

/// The detector takes the sign before a price for the Polish letter that has its byte.
fn has_pound_sign(bytes: &[u8]) -> bool {
    let is_letter = |byte: u8| byte.is_ascii_alphabetic() || !byte.is_ascii();
    bytes.windows(3).any(|three| !is_letter(three[0]) && three[1] == 0xa3 && three[2].is_ascii_digit())
}

/// UTF-32, and UTF-16 without a byte order mark, which the detector does not know. Their NUL bytes give them away.
pub(crate) fn wide(bytes: &[u8]) -> Option<String> {
    if memchr::memchr_iter(0, bytes).count() <= (bytes.len() / 25).max(1) {
        return None;
    }
    let is_text = |text: &String| !text.contains(|c: char| c.is_ascii_control() && !c.is_whitespace());
    let utf32 = [u32::from_le_bytes, u32::from_be_bytes].into_iter().filter_map(|number| {
        let (units, []) = bytes.as_chunks::<4>() else { return None };
        units.iter().map(|unit| char::from_u32(number(*unit))).collect::<Option<String>>()
    });
    let at_even_places = bytes.iter().step_by(2).filter(|byte| **byte == 0).count();
    let order = if at_even_places * 2 > memchr::memchr_iter(0, bytes).count() { UTF_16BE } else { UTF_16LE };
    let utf16 = std::iter::once(order)
        .filter(|_| Encoding::for_bom(bytes).is_none())
        .filter_map(|order| order.decode_without_bom_handling_and_without_replacement(bytes))
        .map(Cow::into_owned);
    utf32.chain(utf16).find(is_text).map(|text| text.trim_start_matches('\u{feff}').to_owned())
}
