//! Decodes stretches of base64 and of reversed text, for another scan.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;

use super::{Finding, Kind};

const SHORTEST_BASE64: usize = 20;
/// Mail and PEM wrap base64 at 76 and 64 columns; a shorter line is the last one.
const SHORTEST_WRAPPED_LINE: usize = 60;
/// Binary data is full of shorter stretches that happen to be valid UTF-8.
const SHORTEST_MESSAGE: usize = 14;

type Scan<'a> = &'a dyn Fn(&str) -> Option<Kind>;

pub fn find(text: &str, scan: Scan) -> Option<Finding> {
    in_base64(text.as_bytes(), scan).or_else(|| in_reversed(text, scan))
}

fn is_base64(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'-' | b'_')
}

fn in_base64(bytes: &[u8], scan: Scan) -> Option<Finding> {
    let mut start = 0;
    while let Some(window) = bytes.get(start..start + SHORTEST_BASE64) {
        // Looking from the far end skips most of a window of prose unread.
        if let Some(other) = window.iter().rposition(|byte| !is_base64(byte)) {
            start += other + 1;
            continue;
        }
        let span = start..start + base64_length(&bytes[start..]);
        if let Some(kind) = decode_and_scan(&bytes[span.clone()], scan) {
            return Some(Finding { kind, span });
        }
        start = span.end;
    }
    None
}

fn base64_length(bytes: &[u8]) -> usize {
    let mut end = 0;
    loop {
        let line = bytes[end..].iter().take_while(|byte| is_base64(byte)).count();
        end += line;
        match bytes[end..] {
            [b'\n', ..] if line >= SHORTEST_WRAPPED_LINE => end += 1,
            [b'\r', b'\n', ..] if line >= SHORTEST_WRAPPED_LINE => end += 2,
            _ => return end,
        }
    }
}

fn decode_and_scan(run: &[u8], scan: Scan) -> Option<Kind> {
    let standard = |&byte: &u8| match byte {
        b'-' => Some(b'+'),
        b'_' => Some(b'/'),
        b'\r' | b'\n' => None,
        _ => Some(byte),
    };
    let mut digits: Vec<u8> = run.iter().filter_map(standard).collect();
    // Zeros complete the last group, wherever the groups start.
    digits.extend(b"AAA");
    // The run may begin with something else, such as a URL's path, so try each alignment.
    (0..4).find_map(|skip| {
        let digits = digits.get(skip..)?;
        let decoded = STANDARD_NO_PAD.decode(&digits[..digits.len() / 4 * 4]).ok()?;
        let stretches = decoded.utf8_chunks().map(|chunk| chunk.valid());
        stretches.filter(|stretch| stretch.len() >= SHORTEST_MESSAGE).find_map(scan)
    })
}

/// After a right-to-left override, text stored backwards is displayed forwards.
fn in_reversed(text: &str, scan: Scan) -> Option<Finding> {
    const OVERRIDE: char = '\u{202e}';
    text.match_indices(OVERRIDE).find_map(|(start, sign)| {
        let run = text[start + sign.len()..].split([OVERRIDE, '\u{202c}', '\n']).next()?;
        let kind = scan(&run.chars().rev().collect::<String>())?;
        Some(Finding { kind, span: start..start + sign.len() + run.len() })
    })
}
