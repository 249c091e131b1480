//! A writer's `revision` is free text, and events are in the clear and outlive erasure. So the trail keeps only
//! what looks like a version mark.

use bailiwick_model::Record;

const LONGEST_MARK: usize = 64;

/// The record's revision if that is a mark, and otherwise `#` and the count of changes to its text.
pub fn revision_of(record: &Record) -> String {
    match &record.details.revision {
        Some(label) if !is_mark(label) => format!("#{}", record.content.version),
        _ => record.revision(),
    }
}

/// Numbers, times, hashes and GUIDs, with no room for a word.
fn is_mark(label: &str) -> bool {
    let mut words = label.split(|c: char| !c.is_ascii_alphabetic());
    let is_hex = |word: &&str| word.bytes().all(|byte| byte.is_ascii_hexdigit());
    let is_affix =
        |word: &str| ["v", "r", "rev", "ver", "rc", "t", "z", "w", "x"].contains(&&*word.to_lowercase());
    label.len() <= LONGEST_MARK
        && label.bytes().any(|byte| byte.is_ascii_digit())
        && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_:+/,{}\"".contains(&byte))
        && words.all(|word| is_hex(&word) || is_affix(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marks_are_kept_and_words_are_not() {
        for mark in ["42", "v1.2.0-rc1", "rev-7", "9fceb02d0ae5", "2027-01-31T09:30:00Z", "W/\"0x8DB4\""] {
            assert!(is_mark(mark), "{mark}");
        }
        for text in ["", "ada", "ana-2", "signed by Bo, 2027", "a1@b.c", "第2版", &"1".repeat(65)] {
            assert!(!is_mark(text), "{text}");
        }
    }
}
