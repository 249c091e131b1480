//! Cuts folded text into words, identifiers and n-grams.
//!
//! Scripts written without spaces become single characters and overlapping pairs. Unlike a dictionary's
//! words, these do not depend on context, so any phrase of a text finds it. Korean goes the same way,
//! which parts a noun from its particles.

use icu_properties::{
    CodePointMapData,
    props::{GeneralCategory, GeneralCategoryGroup},
};

use super::word::{self, StemCache, Term};

/// What a term is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Word,
    Stop,
    /// A stop word in capitals that is also a name, such as "IT".
    Acronym,
    /// Another view of text already counted, such as a whole identifier.
    Extra,
    /// Two neighbouring characters of an unspaced script.
    Pair,
    /// One character that means too little to ask for, unless it stands alone.
    Letter,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Class {
    Gap,
    Spaced,
    Mark,
    Emoji,
    Han,
    Hangul,
    /// Kana, Thai, Lao, Myanmar and Khmer.
    Phonetic,
}

fn class(c: char) -> Class {
    if c.is_ascii() {
        return if c.is_ascii_alphanumeric() { Class::Spaced } else { Class::Gap };
    }
    let category = CodePointMapData::<GeneralCategory>::new().get(c);
    if GeneralCategoryGroup::Mark.contains(category) {
        return Class::Mark;
    }
    if !GeneralCategoryGroup::Letter.union(GeneralCategoryGroup::Number).contains(category) {
        let is_emoji = matches!(c, '\u{2600}'..='\u{27bf}' | '\u{1f300}'..='\u{1faff}');
        return if is_emoji && category == GeneralCategory::OtherSymbol { Class::Emoji } else { Class::Gap };
    }
    match u32::from(c) {
        0x3005..=0x3007 | 0x3400..=0x9fff | 0xf900..=0xfaff | 0x2_0000..=0x3_ffff => Class::Han,
        0x1100..=0x11ff | 0xac00..=0xd7ff => Class::Hangul,
        0x0e00..=0x0eff | 0x1000..=0x109f | 0x1780..=0x17ff | 0x3040..=0x31ff => Class::Phonetic,
        _ => Class::Spaced,
    }
}

/// Joiners from the tightest to the loosest. An identifier is a term at each level, so that
/// `files/INV-2024-001.pdf` is found by `INV-2024-001`, and `ann@example.com` by `example.com`.
const LEVELS: usize = 5;

/// The level and length of the joiner that `rest` starts with.
fn joiner(rest: &[u8]) -> Option<(usize, usize)> {
    match rest {
        [b'_', b'_', ..] => Some((0, 2)),
        [b'_' | b'\'', ..] => Some((0, 1)),
        [b'-', ..] => Some((1, 1)),
        [b'.' | b'+', ..] => Some((2, 1)),
        [b'@', ..] => Some((3, 1)),
        [b':', b':', ..] => Some((4, 2)),
        [b'/' | b':', ..] => Some((4, 1)),
        _ => None,
    }
}

pub(super) fn scan(text: &str, cache: Option<&mut StemCache>, emit: impl FnMut(u64, Role)) {
    let mut scanner = Scanner { text, cache, emit, lowered: String::new() };
    let mut at = 0;
    while let Some(c) = scanner.char_at(at) {
        let next = at + c.len_utf8();
        at = match class(c) {
            Class::Gap | Class::Mark => next,
            Class::Spaced => scanner.joined_words(at),
            Class::Han | Class::Hangul | Class::Phonetic => scanner.unspaced_run(at),
            Class::Emoji => {
                scanner.literal(at, next, Role::Word);
                next
            }
        };
    }
}

struct Scanner<'a, F> {
    text: &'a str,
    cache: Option<&'a mut StemCache>,
    emit: F,
    /// Reused, so that no word allocates.
    lowered: String,
}

impl<F: FnMut(u64, Role)> Scanner<'_, F> {
    fn char_at(&self, at: usize) -> Option<char> {
        self.text.get(at..)?.chars().next()
    }

    fn lower(&mut self, start: usize, end: usize) {
        self.lowered.clear();
        self.lowered.push_str(&self.text[start..end]);
        self.lowered.make_ascii_lowercase();
    }

    fn literal(&mut self, start: usize, end: usize, role: Role) {
        self.lower(start, end);
        (self.emit)(word::hash(&self.lowered), role);
    }

    fn word_end(&self, mut at: usize) -> usize {
        loop {
            at += self.text.as_bytes()[at..].iter().take_while(|b| b.is_ascii_alphanumeric()).count();
            match self.char_at(at) {
                Some(c) if matches!(class(c), Class::Spaced | Class::Mark) => at += c.len_utf8(),
                _ => return at,
            }
        }
    }

    /// Emits one word, or several joined ones and the identifiers that they form. Returns where they end.
    fn joined_words(&mut self, mut at: usize) -> usize {
        // For each level, where its current identifier starts and whether it has a joiner of that level yet.
        let mut open = [(at, false); LEVELS];
        loop {
            let end = self.word_end(at);
            let after = self.word_and_suffix(at, end);
            let join = joiner(&self.text.as_bytes()[after..])
                .filter(|(_, length)| self.char_at(after + length).map(class) == Some(Class::Spaced));
            let (level, length) = join.unwrap_or((LEVELS, 0));
            at = after + length;
            for (start, joined) in &mut open[..level] {
                if *joined {
                    self.literal(*start, end, Role::Extra);
                }
                (*start, *joined) = (at, false);
            }
            match open.get_mut(level) {
                Some((_, joined)) => *joined = true,
                None => return at,
            }
        }
    }

    /// Emits a word, and returns the position after any possessive or contraction.
    fn word_and_suffix(&mut self, start: usize, end: usize) -> usize {
        let mut after = end;
        match &self.text.as_bytes()[end..] {
            [b'\'', ..] => {
                let suffix_end = self.word_end(end + 1);
                self.lower(end + 1, suffix_end);
                match self.lowered.as_str() {
                    "s" | "d" | "m" | "re" | "ve" | "ll" => after = suffix_end,
                    // Taken whole, as "don't" and "won't" are not about Don or winning.
                    "t" if self.text[..end].ends_with(['n', 'N']) => {
                        self.literal(start, suffix_end, Role::Stop);
                        return suffix_end;
                    }
                    _ => {}
                }
            }
            // C++, C# and F#.
            [b'+', b'+', ..] if end - start == 1 => self.literal(start, end + 2, Role::Extra),
            [b'#', ..] if end - start == 1 => self.literal(start, end + 1, Role::Extra),
            _ => {}
        }
        self.word(start, end);
        after
    }

    fn word(&mut self, start: usize, end: usize) {
        self.lower(start, end);
        let Term { hash, is_stop } = match &mut self.cache {
            Some(cache) => cache.term(&self.lowered),
            None => word::term(&self.lowered),
        };
        (self.emit)(hash, if is_stop { Role::Stop } else { Role::Word });
        let written = &self.text[start..end];
        if is_stop && word::is_acronym(written) {
            (self.emit)(word::hash(written), Role::Acronym);
        } else if !written.is_ascii() {
            word::without_prefixes(&self.lowered).for_each(|bare| (self.emit)(word::hash(bare), Role::Extra));
        }
    }

    /// The class and end of the unspaced character at `at`, with its marks.
    fn unspaced_unit(&self, at: usize) -> Option<(Class, usize)> {
        let mut chars = self.text[at..].chars();
        let first = chars.next()?;
        let kind = class(first);
        matches!(kind, Class::Han | Class::Hangul | Class::Phonetic).then(|| {
            let marks: usize = chars.take_while(|&c| class(c) == Class::Mark).map(char::len_utf8).sum();
            (kind, at + first.len_utf8() + marks)
        })
    }

    fn unspaced_run(&mut self, mut at: usize) -> usize {
        let mut previous = None;
        let mut unit = self.unspaced_unit(at);
        while let Some((kind, end)) = unit {
            unit = self.unspaced_unit(end);
            let character = &self.text[at..end];
            let is_word = kind == Class::Han || (previous.is_none() && unit.is_none());
            (self.emit)(word::hash(character), if is_word { Role::Word } else { Role::Letter });
            if kind == Class::Hangul && previous.is_none() {
                // A noun of one syllable shares no pair with itself under another particle.
                (self.emit)(word::hash_of_first_syllable(character), Role::Extra);
            }
            if let Some(start) = previous {
                (self.emit)(word::hash(&self.text[start..end]), Role::Pair);
            }
            (previous, at) = (Some(at), end);
        }
        at
    }
}
