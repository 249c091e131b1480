//! Removes the differences that a searcher does not mean: width, accents, case and invisible characters.

use std::borrow::Cow;

use icu_normalizer::{ComposingNormalizerBorrowed, DecomposingNormalizerBorrowed};

/// ASCII letters keep their case, which tells "IT" from "it"; the scanner lowers them.
pub(super) fn fold(text: &str) -> Cow<'_, str> {
    if text.is_ascii() {
        return Cow::Borrowed(text);
    }
    let mut folded = String::with_capacity(text.len());
    let mut decomposed = String::new();
    let mut rest = text;
    while !rest.is_empty() {
        let (ascii, tail) = rest.split_at(rest.bytes().position(|b| !b.is_ascii()).unwrap_or(rest.len()));
        let (other, tail) = tail.split_at(tail.bytes().position(|b| b.is_ascii()).unwrap_or(tail.len()));
        folded.push_str(ascii);
        decomposed.clear();
        let chars = other.chars().map(before_decomposing);
        for c in DecomposingNormalizerBorrowed::new_nfkd().normalize_iter(chars) {
            if c.is_ascii() {
                decomposed.push(c);
            } else {
                c.to_lowercase().for_each(|c| push_plain(c, &mut decomposed));
            }
        }
        // Puts Hangul syllables and voiced kana back together.
        folded.push_str(&ComposingNormalizerBorrowed::new_nfc().normalize(&decomposed));
        rest = tail;
    }
    Cow::Owned(folded)
}

fn before_decomposing(c: char) -> char {
    match c {
        // These would become letters and spoil the word before them.
        '™' | '℠' => ' ',
        '´' => '\'',
        _ => c,
    }
}

fn push_plain(c: char, out: &mut String) {
    let plain = match c {
        // Accents, then Hebrew and Arabic vowel points. Marks in Indic scripts and Thai are letters, and stay.
        '\u{300}'..='\u{36f}'
        | '\u{1ab0}'..='\u{1aff}'
        | '\u{1dc0}'..='\u{1dff}'
        | '\u{20d0}'..='\u{20ff}' => "",
        '\u{591}'..='\u{5bd}' | '\u{5bf}' | '\u{5c1}' | '\u{5c2}' | '\u{5c4}' | '\u{5c5}' | '\u{5c7}' => "",
        '\u{610}'..='\u{61a}' | '\u{640}' | '\u{64b}'..='\u{65f}' | '\u{670}' | '\u{6d6}'..='\u{6ed}' => "",
        // Soft hyphen, joiners, direction marks and variation selectors.
        '\u{ad}'
        | '\u{61c}'
        | '\u{200c}'..='\u{200f}'
        | '\u{202a}'..='\u{202e}'
        | '\u{2060}'..='\u{2069}' => "",
        '\u{fe00}'..='\u{fe0f}' | '\u{feff}' | '\u{e0000}'..='\u{e01ef}' => "",
        '’' | '‘' | 'ʼ' => "'",
        '\u{2010}' | '\u{2012}' | '\u{2212}' => "-",
        'ß' => "ss",
        'æ' => "ae",
        'œ' => "oe",
        'þ' => "th",
        'ø' => "o",
        'đ' | 'ð' => "d",
        'ħ' => "h",
        'ı' => "i",
        'ł' => "l",
        'ς' => "σ",
        // Arabic letters that writers use interchangeably.
        '\u{671}' => "\u{627}",
        '\u{629}' => "\u{647}",
        '\u{649}' | '\u{6cc}' => "\u{64a}",
        '\u{6a9}' => "\u{643}",
        '\u{660}'..='\u{669}' | '\u{6f0}'..='\u{6f9}' => return out.push(char::from(b'0' + (c as u8 & 0xf))),
        _ => return out.push(c),
    };
    out.push_str(plain);
}
