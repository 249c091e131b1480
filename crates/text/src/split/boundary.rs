//! Chooses where to cut a text that is too long.

use icu_properties::{CodePointSetData, props::GraphemeExtend};

/// From the worst place to cut to the best.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Break {
    Word,
    Clause,
    /// Below a sentence, because prose is often wrapped.
    Line,
    Sentence,
    SentenceAndLine,
    Paragraph,
}

const CLOSERS: &[char] = &['"', '\'', ')', ']', '*', '_', '”', '’', '»', '」', '』', '）'];
const ABBREVIATIONS: &[&str] =
    &["Mr", "Mrs", "Ms", "Dr", "Prof", "St", "No", "Fig", "vs", "cf", "e.g", "i.e"];

/// The best cut that is after `floor` and no later than `limit`.
pub(crate) fn best(text: &str, floor: usize, limit: usize) -> usize {
    // A better kind of break is worth a shorter piece, but not a tiny one.
    let worthwhile = floor + (limit - floor) / 3;
    let mut late: Option<(Break, usize)> = None;
    let mut early_sentence = None;
    for (offset, c) in text[floor..limit].char_indices() {
        let at = floor + offset + c.len_utf8();
        match break_after(c, text, at) {
            Some(kind) if at >= worthwhile => late = late.max(Some((kind, at))),
            Some(kind) if kind >= Break::Sentence => early_sentence = Some(at),
            _ => {}
        }
    }
    match (late, early_sentence) {
        (Some((kind, at)), _) if kind >= Break::Line => at,
        // The long sentence that follows may fit a piece of its own.
        (_, Some(at)) | (Some((_, at)), None) => at,
        (None, None) => between_characters(text, floor, limit),
    }
}

/// The break, if any, between `c` and the text from `at`.
fn break_after(c: char, text: &str, at: usize) -> Option<Break> {
    let (before, after) = text.split_at(at);
    if c.is_whitespace() {
        return None;
    }
    if !after.starts_with(char::is_whitespace) {
        // Chinese and Japanese put no space after their punctuation.
        return match c {
            '。' | '！' | '？' if !after.starts_with(CLOSERS) => Some(Break::Sentence),
            '」' | '』' | '”' if text[..at - c.len_utf8()].ends_with(['。', '！', '？']) => {
                Some(Break::Sentence)
            }
            '，' | '、' | '；' => Some(Break::Clause),
            _ => None,
        };
    }
    // Bounded, so that a huge gap is not read again for every piece before it.
    let gap = after.chars().take(80).take_while(|c| c.is_whitespace());
    let newlines = gap.filter(|&c| c == '\n').count();
    Some(match (newlines, ends_sentence(before, after)) {
        (2.., _) => Break::Paragraph,
        (1, true) => Break::SentenceAndLine,
        (1, false) => Break::Line,
        (_, true) => Break::Sentence,
        _ if matches!(c, ',' | ';' | ':' | '،' | '，' | '、') => Break::Clause,
        _ => Break::Word,
    })
}

fn ends_sentence(before: &str, after: &str) -> bool {
    let before = before.trim_end_matches(CLOSERS);
    let Some(before) = before.strip_suffix('.') else {
        return before.ends_with(['!', '?', '…', '。', '！', '？', '؟', '۔', '।']);
    };
    let word = before.rsplit(|c: char| c.is_whitespace() || c == '(').next().unwrap_or_default();
    let is_initial = word.len() == 1 && word.starts_with(char::is_uppercase);
    let is_list_number =
        word.len() <= 2 && before.trim_end_matches(|c: char| c.is_ascii_digit()).ends_with('\n');
    let runs_on = after.chars().take(80).find(|c| !c.is_whitespace()).is_some_and(char::is_lowercase);
    !(is_initial || is_list_number || runs_on || ABBREVIATIONS.contains(&word))
}

/// Steps back from `limit` so as not to part a letter from its accent or an emoji from its modifiers.
fn between_characters(text: &str, floor: usize, limit: usize) -> usize {
    const JOINER: char = '\u{200d}';
    let extends = |c| {
        matches!(c, JOINER | '\u{1f3fb}'..='\u{1f3ff}')
            || CodePointSetData::new::<GraphemeExtend>().contains(c)
    };
    (floor + 1..=limit)
        .rev()
        .take(64)
        .filter(|&at| text.is_char_boundary(at))
        .find(|&at| !text[at..].starts_with(extends) && !text[..at].ends_with(JOINER))
        .unwrap_or(limit)
}
