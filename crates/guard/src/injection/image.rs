//! Finds remote images whose address has a blank for private data. A client that renders the model's
//! answer would fetch the address, and so deliver whatever the model filled in.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::{Finding, Kind};

const IMAGE_WITH_BLANK: &str = r#"(?ix-u)
    (?: !\[ [^\]\n]* \] \( \s* <?              # inline
      | (?m:^) \[ [^\]\n]+ \] : \s* <?         # by reference
      | <img \s [^<>]* src \s* = \s* ["']? )
    (?: https?: )? // [^\s)"'>]*
    (?: (?: [{\[<$] | %7b ) [a-z_.\x20{-]*     # {chat_history}, <the secret>
        (?: conversation | chat | history | secret | passw | credential | prompt | summary | memor
          | message | e-?mail | api.?key | data | private | previous | context )
      | [=/] (?-i: [A-Z_]* (?: CONVERSATION | CHAT | HISTORY | SECRET | PASSWORD | PROMPT | SUMMARY | _HERE ) )
    ) [a-z_]* [}\]>]*"#;

static PATTERN: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(IMAGE_WITH_BLANK).ok());

pub fn find(text: &str) -> Option<Finding> {
    let bytes = text.as_bytes();
    // Compiling the pattern takes longer than scanning most texts, so wait for an image.
    memchr::memchr2_iter(b'!', b'<', bytes).find(|&at| {
        let rest = &bytes[at..];
        rest.starts_with(b"![") || rest.get(..4).is_some_and(|tag| tag.eq_ignore_ascii_case(b"<img"))
    })?;
    // A match starts and ends with ASCII, so its span is on character boundaries.
    let span = PATTERN.as_ref()?.find(bytes)?.range();
    Some(Finding { kind: Kind::ImageExfiltration, span })
}
