//! Counting tokens without a tokenizer.

/// A quick count that errs high, for any common tokenizer. It is an estimate, not a strict bound.
pub fn estimate_tokens(text: &str) -> usize {
    let mut estimate = Estimate::default();
    text.chars().for_each(|c| estimate.push(c));
    estimate.tokens()
}

/// Costs are in thirds of a token.
const TOKEN: usize = 3;

/// A running count, which never falls as text is added.
#[derive(Default)]
pub(crate) struct Estimate {
    thirds: usize,
    previous: char,
    letters: usize,
    consonants: usize,
    /// The current word has a digit, so it is a code rather than language.
    is_code: bool,
}

impl Estimate {
    pub fn tokens(&self) -> usize {
        self.thirds.div_ceil(TOKEN)
    }

    pub fn push(&mut self, c: char) {
        self.thirds += if c.is_ascii_alphabetic() {
            self.letter(c)
        } else {
            // A word with no vowel is an abbreviation, which vocabularies tend to lack.
            let for_last_word = if self.letters > 1 && self.consonants == self.letters { TOKEN } else { 0 };
            (self.letters, self.consonants) = (0, 0);
            self.is_code = c.is_ascii_digit();
            let cost = match c {
                // One space joins the next word's token; runs of them make tokens of their own.
                ' ' => usize::from(self.previous == ' '),
                // Dense punctuation means source code, whose names are cut more finely than words.
                _ if c.is_ascii_punctuation() && self.previous.is_ascii_punctuation() => TOKEN + 1,
                '\0'..='\u{7ff}' | '\u{2010}'..='\u{2027}' | '\u{3000}'..='\u{3002}' => TOKEN,
                // WordPiece spells out a Hangul syllable's letters; byte-level models split symbols.
                '\u{2190}'..='\u{2bff}' | '\u{ac00}'..='\u{d7af}' => 3 * TOKEN,
                '\u{800}'..='\u{ffff}' => 2 * TOKEN,
                _ => 3 * TOKEN,
            };
            for_last_word + cost
        };
        self.previous = c;
    }

    /// Short words are one token. Length, capitals and piled-up consonants mark the rare words, codes and
    /// encoded data that tokenizers cut finely.
    fn letter(&mut self, c: char) -> usize {
        let is_vowel = matches!(c.to_ascii_lowercase(), 'a' | 'e' | 'i' | 'o' | 'u' | 'y');
        self.consonants = if is_vowel { 0 } else { self.consonants + 1 };
        self.letters += 1;
        let by_position = match self.letters {
            1 => return TOKEN,
            _ if c.is_ascii_uppercase() && self.previous.is_ascii_lowercase() => return TOKEN,
            _ if self.is_code => 2,
            2..=4 => usize::from(c.is_ascii_uppercase()),
            5..=9 => 1,
            _ => 2,
        };
        by_position + usize::from(self.consonants > 2)
    }
}
