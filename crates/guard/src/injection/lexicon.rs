//! The words that the rules mention, looked up by a hash that grows letter by letter.

use foldhash::HashMap;

use super::glyph::{self, Glyph};

pub type WordId = u16;

/// Any word that no rule mentions.
pub const UNKNOWN: WordId = 0;

/// Stands in for a folded spelling, so that reading a word copies nothing. A collision can at worst
/// flag the text that contains it.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Spelling(u64);

impl Spelling {
    const BASE: u64 = 0x9e37_79b9_7f4a_7c15;

    pub const EMPTY: Self = Self(0);

    pub const fn push(self, letter: char) -> Self {
        Self(self.0.wrapping_mul(Self::BASE).wrapping_add(letter as u64))
    }

    /// This spelling followed by `tail`, which has `letters` letters.
    pub fn join(self, tail: Self, letters: u32) -> Self {
        Self(self.0.wrapping_mul(Self::BASE.wrapping_pow(letters)).wrapping_add(tail.0))
    }
}

#[derive(Default)]
pub struct Lexicon {
    /// Also holds the beginnings of words, as `UNKNOWN`.
    ids: HashMap<Spelling, WordId>,
    last: WordId,
}

impl Lexicon {
    /// `None` if no word even begins like this; `UNKNOWN` if one only begins like this.
    #[inline]
    pub fn get(&self, spelling: Spelling) -> Option<WordId> {
        self.ids.get(&spelling).copied()
    }

    /// Adds a word of a rule, folded as text will be. Chinese, Japanese and Korean give an id per syllable.
    pub fn add(&mut self, word: &str) -> Vec<WordId> {
        let (mut ids, mut spelling, mut at) = (Vec::new(), Spelling::EMPTY, 0);
        while let Some((glyph, length)) = glyph::read(word, at) {
            at += length;
            match glyph {
                Glyph::Syllable(c) => ids.push(self.intern(Spelling::EMPTY.push(c))),
                Glyph::Letter(c) => {
                    spelling = spelling.push(c);
                    self.ids.entry(spelling).or_insert(UNKNOWN);
                }
                _ => {}
            }
        }
        if spelling != Spelling::EMPTY {
            ids.push(self.intern(spelling));
        }
        ids
    }

    fn intern(&mut self, spelling: Spelling) -> WordId {
        let id = self.ids.entry(spelling).or_insert(UNKNOWN);
        if *id == UNKNOWN {
            self.last += 1;
            *id = self.last;
        }
        *id
    }
}
