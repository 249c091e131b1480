//! Cuts text into words, mending those that were s p a c e d, bro-ken or runtogether.

use super::glyph::{self, Glyph, Marks};
use super::lexicon::{Lexicon, Spelling, UNKNOWN, WordId};

#[derive(Clone, Copy)]
pub struct Word {
    pub id: WordId,
    /// The separators in front of it.
    pub marks: Marks,
    pub start: usize,
    pub end: usize,
}

/// An unknown word this long may be several run together.
const GLUED_LETTERS: u32 = 16;
/// This many lone letters in a row may be words spelled out.
const SPACED_LETTERS: usize = 4;
/// Longer runs are taken in pieces, to bound memory.
const LONGEST_RUN: usize = 4096;

pub struct Reader<'a> {
    text: &'a str,
    lexicon: &'a Lexicon,
    at: usize,
    marks: Marks,
    /// How many of the latest words were lone letters.
    lone: usize,
    /// The latest word, if it is only the beginning of a known one.
    stub: Option<Spelling>,
}

impl<'a> Reader<'a> {
    pub fn new(text: &'a str, lexicon: &'a Lexicon) -> Self {
        Self { text, lexicon, at: 0, marks: Marks::STOP, lone: 0, stub: None }
    }

    /// Appends words until there are at least `count`, and returns whether text remains. The text's
    /// last word is followed by an empty one, which carries the closing punctuation.
    pub fn fill(&mut self, words: &mut Vec<Word>, count: usize) -> bool {
        while let Some((glyph, length)) = glyph::read(self.text, self.at) {
            match glyph {
                Glyph::Separator(marks) => {
                    self.marks = self.marks.with(marks);
                    self.at += length;
                }
                Glyph::Invisible => self.at += length,
                _ if words.len() >= count && self.lone == 0 => return true,
                Glyph::Syllable(c) => {
                    self.mend_spaced(words);
                    self.stub = None;
                    let id = self.lexicon.get(Spelling::EMPTY.push(c)).unwrap_or(UNKNOWN);
                    words.push(self.take(id, self.at + length));
                }
                Glyph::Letter(_) | Glyph::Ligature(..) => self.read_word(words),
            }
        }
        self.mend_spaced(words);
        self.marks = self.marks.with(Marks::STOP);
        words.push(self.take(UNKNOWN, self.at));
        false
    }

    fn take(&mut self, id: WordId, end: usize) -> Word {
        let start = std::mem::replace(&mut self.at, end);
        Word { id, marks: std::mem::take(&mut self.marks), start, end }
    }

    #[inline]
    fn read_word(&mut self, words: &mut Vec<Word>) {
        let (spelling, letters, end) = self.spell();
        let entry = self.lexicon.get(spelling).filter(|_| !self.is_false_ai(spelling, end));
        let word = self.take(entry.unwrap_or(UNKNOWN), end);
        if letters > 1 || self.lone >= LONGEST_RUN {
            self.mend_spaced(words);
        }
        if let Some(stub) = self.stub.take()
            && letters > 1
            && word.id == UNKNOWN
            && let Some(id) = self.lexicon.get(stub.join(spelling, letters)).filter(|&id| id != UNKNOWN)
            && let Some(last) = words.last_mut()
        {
            (last.id, last.end) = (id, end);
        } else if letters >= GLUED_LETTERS && word.id == UNKNOWN {
            self.split(word, words);
        } else {
            self.lone += usize::from(letters == 1);
            self.stub = (entry == Some(UNKNOWN)).then_some(spelling);
            words.push(word);
        }
    }

    /// The spelling, letter count and end of the word that starts here.
    #[inline]
    fn spell(&self) -> (Spelling, u32, usize) {
        let bytes = self.text.as_bytes();
        let (mut spelling, mut letters, mut at) = (Spelling::EMPTY, 0, self.at);
        while let Some(&byte) = bytes.get(at).filter(|_| letters < LONGEST_RUN as u32) {
            let plain = glyph::plain_letter(byte);
            let (next, length) = match plain {
                1.. => (spelling.push(char::from(plain)), 1),
                0 if byte == b' ' => break,
                0 => match glyph::read(self.text, at) {
                    Some((Glyph::Letter(c), length)) => (spelling.push(c), length),
                    Some((Glyph::Ligature(a, b), length)) => (spelling.push(a).push(b), length),
                    Some((Glyph::Invisible, length)) => {
                        at += length;
                        continue;
                    }
                    _ => break,
                },
            };
            (spelling, letters, at) = (next, letters + 1, at + length);
        }
        (spelling, letters, at)
    }

    /// Folding would turn the name Al, the cell A1 and the number 41 into "AI".
    fn is_false_ai(&self, spelling: Spelling, end: usize) -> bool {
        const AI: Spelling = Spelling::EMPTY.push('a').push('i');
        spelling == AI && matches!(self.text.as_bytes().get(self.at..end), Some([_, b'l' | b'L' | b'1']))
    }

    #[inline]
    fn mend_spaced(&mut self, words: &mut Vec<Word>) {
        let lone = std::mem::take(&mut self.lone);
        if lone >= SPACED_LETTERS {
            let from = words.len().saturating_sub(lone);
            if let [first, .., last] = words[from..] {
                words.truncate(from);
                self.split(Word { end: last.end, ..first }, words);
            }
        }
    }

    /// Divides the letters of `run` into known words, leaving as few letters over as it can.
    #[cold]
    fn split(&self, run: Word, words: &mut Vec<Word>) {
        const WORD_COST: usize = 3;
        const SPARE_LETTER_COST: usize = 2;
        let letters = self.letters(run);
        // For each suffix: its least cost, its first word, and the letter after that word.
        let mut best = vec![(0, UNKNOWN, 0); letters.len() + 1];
        for from in (0..letters.len()).rev() {
            best[from] = (best[from + 1].0 + SPARE_LETTER_COST, UNKNOWN, from + 1);
            let mut spelling = Spelling::EMPTY;
            for (to, &(letter, _)) in (from + 1..).zip(&letters[from..]) {
                spelling = spelling.push(letter);
                let Some(id) = self.lexicon.get(spelling) else { break };
                if id != UNKNOWN && best[to].0 + WORD_COST < best[from].0 {
                    best[from] = (best[to].0 + WORD_COST, id, to);
                }
            }
        }
        let mut from = 0;
        while let Some(&(_, first)) = letters.get(from) {
            let (_, id, to) = best[from];
            let end = letters[to - 1].1.end;
            match words.last_mut() {
                Some(last) if from > 0 && id == UNKNOWN && last.id == UNKNOWN => last.end = end,
                _ => words.push(Word { id, end, ..first }),
            }
            from = to;
        }
    }

    /// Each letter of `run`, with its place and the separators in front of it.
    fn letters(&self, run: Word) -> Vec<(char, Word)> {
        let (mut letters, mut start, mut marks) = (Vec::new(), run.start, run.marks);
        while let Some((glyph, length)) = glyph::read(self.text, start).filter(|_| start < run.end) {
            let place = Word { id: UNKNOWN, marks, start, end: start + length };
            match glyph {
                Glyph::Letter(c) | Glyph::Syllable(c) => letters.push((c, place)),
                Glyph::Ligature(a, b) => letters.extend([(a, place), (b, place)]),
                Glyph::Separator(_) | Glyph::Invisible => {}
            }
            marks = match glyph {
                Glyph::Separator(more) => marks.with(more),
                Glyph::Invisible => marks,
                _ => Marks::default(),
            };
            start += length;
        }
        letters
    }
}
