//! BERT's uncased WordPiece tokenizer. It is tested against Hugging Face's, which is slow beside the network.

use compact_str::CompactString;
use foldhash::HashMap;
use icu_normalizer::DecomposingNormalizerBorrowed;
use icu_properties::{
    CodePointMapData,
    props::{GeneralCategory, GeneralCategoryGroup},
};
use serde::Deserialize;

use crate::MAX_TOKENS;

const UNKNOWN: u32 = 100;
const START: u32 = 101;
const SEPARATOR: u32 = 102;
/// Written out in a text, each of these is one token.
const SPECIAL: [(&str, u32); 5] =
    [("[PAD]", 0), ("[UNK]", UNKNOWN), ("[CLS]", START), ("[SEP]", SEPARATOR), ("[MASK]", 103)];
/// A longer word is unknown.
const MAX_WORD_CHARS: usize = 100;
/// No piece in the vocabulary is longer.
const MAX_PIECE_CHARS: usize = 18;
const MAX_QUERY_TOKENS: usize = 128;

pub struct Tokenizer {
    /// The pieces that can begin a word, and those that can continue one.
    pieces: [HashMap<CompactString, u32>; 2],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Token {
    pub id: u32,
    /// Where its first character is in the text, in bytes.
    pub start: usize,
}

/// What the network reads: never empty, and never longer than it has positions for.
pub struct Sequence {
    pub(crate) ids: Vec<u32>,
    /// How many of the tokens belong to the first text.
    pub(crate) first_part: usize,
}

impl Sequence {
    pub fn tokens(&self) -> usize {
        self.ids.len()
    }
}

/// The word being read, in lower case and without accents.
#[derive(Default)]
struct Word {
    text: String,
    /// Where each character starts in `text`, and in the original.
    starts: Vec<(usize, usize)>,
}

impl Tokenizer {
    /// Takes the vocabulary from a `tokenizer.json`.
    pub fn from_json(file: &[u8]) -> Option<Self> {
        #[derive(Deserialize)]
        struct File {
            model: Model,
        }
        #[derive(Deserialize)]
        struct Model {
            vocab: HashMap<CompactString, u32>,
        }
        let mut first = serde_json::from_slice::<File>(file).ok()?.model.vocab;
        let later = first.extract_if(|piece, _| piece.starts_with("##"));
        let later = later.map(|(piece, id)| (piece[2..].into(), id)).collect();
        Some(Self { pieces: [first, later] })
    }

    pub fn single(&self, text: &str) -> Sequence {
        self.first_part(text, MAX_TOKENS - 2)
    }

    /// The start of a query, and as much of a text as then fits.
    pub fn pair(&self, query: &str, text: &str) -> Sequence {
        let mut pair = self.first_part(query, MAX_QUERY_TOKENS);
        let second = self.tokens(text, MAX_TOKENS - pair.first_part - 1);
        pair.ids.extend(second.iter().map(|token| token.id).chain([SEPARATOR]));
        pair
    }

    fn first_part(&self, text: &str, most: usize) -> Sequence {
        let ids = self.tokens(text, most).into_iter().map(|token| token.id);
        let ids: Vec<_> = [START].into_iter().chain(ids).chain([SEPARATOR]).collect();
        Sequence { first_part: ids.len(), ids }
    }

    /// The first `most` tokens of a text. It is read no further than they need.
    pub fn tokens(&self, text: &str, most: usize) -> Vec<Token> {
        let (mut tokens, mut word, mut resume) = (Vec::new(), Word::default(), 0);
        for (start, c) in text.char_indices() {
            if tokens.len() >= most {
                break;
            } else if start < resume {
                continue;
            }
            if c == '['
                && let Some(&(name, id)) = SPECIAL.iter().find(|(name, _)| text[start..].starts_with(name))
            {
                self.end_word(&mut word, &mut tokens);
                tokens.push(Token { id, start });
                resume = start + name.len();
            } else if c.is_ascii_graphic() {
                self.add(c.to_ascii_lowercase(), start, c.is_ascii_punctuation(), &mut word, &mut tokens);
            } else if matches!(c, ' ' | '\t' | '\n' | '\r') || (c.is_whitespace() && !c.is_control()) {
                self.end_word(&mut word, &mut tokens);
            } else if !is_dropped(c) {
                let parts = DecomposingNormalizerBorrowed::new_nfd().normalize_iter([c].into_iter());
                let bare = parts.filter(|part| category(*part) != GeneralCategory::NonspacingMark);
                for part in bare.flat_map(char::to_lowercase) {
                    self.add(part, start, is_chinese(c) || is_punctuation(part), &mut word, &mut tokens);
                }
            }
        }
        self.end_word(&mut word, &mut tokens);
        tokens.truncate(most);
        tokens
    }

    /// Adds a character to the word, or makes it a word of its own.
    #[inline]
    fn add(&self, c: char, start: usize, alone: bool, word: &mut Word, tokens: &mut Vec<Token>) {
        if alone {
            self.end_word(word, tokens);
        }
        if word.starts.len() <= MAX_WORD_CHARS {
            word.starts.push((word.text.len(), start));
            word.text.push(c);
        }
        if alone {
            self.end_word(word, tokens);
        }
    }

    fn end_word(&self, word: &mut Word, tokens: &mut Vec<Token>) {
        let before = tokens.len();
        if self.cut(word, tokens).is_none() {
            tokens.truncate(before);
            tokens.extend(word.starts.first().map(|&(_, start)| Token { id: UNKNOWN, start }));
        }
        word.text.clear();
        word.starts.clear();
    }

    /// Takes the longest piece each time. `None` if the word is too long, or some part of it is no piece.
    fn cut(&self, Word { text, starts }: &Word, tokens: &mut Vec<Token>) -> Option<()> {
        let mut at = (starts.len() <= MAX_WORD_CHARS).then_some(0)?;
        while let Some(&(from, start)) = starts.get(at) {
            let pieces = &self.pieces[usize::from(at > 0)];
            let piece =
                |end: usize| pieces.get(&text[from..starts.get(end).map_or(text.len(), |next| next.0)]);
            let ends = at + 1..=starts.len().min(at + MAX_PIECE_CHARS);
            let (end, &id) = ends.rev().find_map(|end| Some((end, piece(end)?)))?;
            tokens.push(Token { id, start });
            at = end;
        }
        Some(())
    }
}

fn category(c: char) -> GeneralCategory {
    CodePointMapData::<GeneralCategory>::new().get(c)
}

fn is_dropped(c: char) -> bool {
    use GeneralCategory::{Control, Format, PrivateUse};
    c == char::REPLACEMENT_CHARACTER || matches!(category(c), Control | Format | PrivateUse)
}

fn is_punctuation(c: char) -> bool {
    c.is_ascii_punctuation() || GeneralCategoryGroup::Punctuation.contains(category(c))
}

fn is_chinese(c: char) -> bool {
    matches!(
        u32::from(c),
        0x3400..=0x4DBF | 0x4E00..=0x9FFF | 0xF900..=0xFAFF | 0x20000..=0x2A6DF | 0x2A700..=0x2B81F | 0x2B920..=0x2CEAF | 0x2F800..=0x2FA1F
    )
}
