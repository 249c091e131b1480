//! The notation that rules are written in: regular expressions over words, of bounded length.
//!
//! Matching words rather than bytes lets every rule see through every disguise, and needs no automaton
//! built at start-up.
//!
//! | Notation | Matches |
//! |---|---|
//! | `(a b\|c)` | either alternative |
//! | `[a\|b]`, `{a\|b}` | at most one; at most five |
//! | `@name` | a term defined earlier |
//! | `~3`, `~~3` | up to three words of this sentence; of any sentence |
//! | `^` | the edge of a clause |
//! | `'<:'` | a place between words that has all of these marks |
//! | `<x` | a place where the clause's previous word is `x` |
//! | `!x` | a place where `x` does not match |

use std::sync::Arc;

use foldhash::HashMap;

use super::glyph::Marks;
use super::lexicon::{Lexicon, WordId};
use super::words::Word;

/// Places in the text, as bits counted from the word where the match began. Keeping them as a set
/// stops the ways through a sequence from multiplying.
type Places = u64;

/// No match is longer than this many words.
pub const REACH: usize = Places::BITS as usize;

const REPEATS: usize = 5;

#[derive(Clone)]
pub enum Pattern {
    Word(WordId),
    Sequence(Arc<[Pattern]>),
    Choice(Arc<Choice>),
    Repeat(Arc<Pattern>, usize),
    Gap { words: usize, leaves_sentence: bool },
    ClauseEdge,
    Marks(Marks),
    After(Arc<Pattern>),
    Not(Arc<Pattern>),
}

/// Alternatives, arranged so that only those that can start with the word at hand are tried.
pub struct Choice {
    by_first_word: Vec<(WordId, u16)>,
    /// A bit for each first word's id modulo 128, which spares most words the search.
    sieve: u128,
    /// Those that may match without taking a word.
    always: Vec<u16>,
    options: Vec<Pattern>,
}

impl Choice {
    fn new(options: Vec<Pattern>) -> Self {
        let (mut by_first_word, mut always) = (Vec::with_capacity(options.len()), Vec::new());
        for (index, option) in (0..).zip(&options) {
            let before = by_first_word.len();
            if !option.first_words(&mut |id| by_first_word.push((id, index))) {
                by_first_word.truncate(before);
                always.push(index);
            }
        }
        by_first_word.sort_unstable();
        by_first_word.dedup();
        let sieve = by_first_word.iter().fold(0, |sieve, (id, _)| sieve | 1 << (id % 128));
        Self { by_first_word, sieve, always, options }
    }

    fn candidates(&self, id: WordId) -> impl Iterator<Item = &Pattern> {
        let sorted = if self.sieve >> (id % 128) & 1 == 1 { &self.by_first_word[..] } else { &[] };
        let from = sorted.partition_point(|&(first, _)| first < id);
        let keyed = sorted[from..].iter().take_while(move |(first, _)| *first == id);
        keyed.map(|(_, index)| index).chain(&self.always).map(|&index| &self.options[usize::from(index)])
    }
}

impl Pattern {
    /// The length in words of the longest match that starts at `words[at]`.
    pub fn longest_match(&self, words: &[Word], at: usize) -> Option<usize> {
        self.lengths(words, at).checked_ilog2().map(|length| length as usize)
    }

    /// Reports the words that a match can start with. Returns false if it may start some other way.
    pub fn first_words(&self, report: &mut dyn FnMut(WordId)) -> bool {
        match self {
            Self::Word(id) => {
                report(*id);
                true
            }
            Self::Sequence(parts) => {
                let before_gap = |part: &&Self| !matches!(part, Self::Gap { .. });
                parts.iter().take_while(before_gap).any(|part| part.first_words(report))
            }
            Self::Choice(choice) => {
                choice.options.iter().fold(true, |all, one| one.first_words(report) & all)
            }
            Self::Repeat(inner, _) => {
                inner.first_words(report);
                false
            }
            _ => false,
        }
    }

    /// Where matches that start at any of `from` can end.
    #[inline]
    fn advance(&self, words: &[Word], base: usize, from: Places) -> Places {
        let (mut rest, mut to) = (from, 0);
        while rest != 0 {
            let place = rest.trailing_zeros();
            to |= self.lengths(words, base + place as usize) << place;
            rest &= rest - 1;
        }
        to
    }

    /// Where matches that start at `words[at]` can end.
    fn lengths(&self, words: &[Word], at: usize) -> Places {
        let Some(word) = words.get(at) else { return 0 };
        match self {
            Self::Word(id) => Places::from(word.id == *id) << 1,
            Self::Sequence(parts) => {
                let step = |from, part: &Self| Some(part.advance(words, at, from)).filter(|&to| to != 0);
                parts.iter().try_fold(1, step).unwrap_or(0)
            }
            Self::Choice(choice) => choice.candidates(word.id).fold(0, |to, one| to | one.lengths(words, at)),
            Self::Repeat(inner, most) => spread(1, *most, |from| inner.advance(words, at, from)),
            Self::Gap { words: most, leaves_sentence } => {
                let within = |word: &&Word| *leaves_sentence || !word.marks.ends_sentence();
                let room = words[at..].iter().take(most + 1).take_while(within).count();
                Places::MAX >> (REACH - room.clamp(1, REACH))
            }
            Self::ClauseEdge => word.marks.ends_clause().into(),
            Self::Marks(marks) => word.marks.contains(*marks).into(),
            Self::After(inner) => {
                (at > 0 && !word.marks.ends_clause() && inner.lengths(words, at - 1) != 0).into()
            }
            Self::Not(inner) => (inner.lengths(words, at) == 0).into(),
        }
    }
}

/// Every place reached from `from` in at most `most` steps.
fn spread(from: Places, most: usize, step: impl Fn(Places) -> Places) -> Places {
    let (mut all, mut latest) = (from, from);
    for _ in 0..most {
        latest = step(latest) & !all;
        if latest == 0 {
            break;
        }
        all |= latest;
    }
    all
}

#[derive(Default)]
pub struct Parser {
    pub lexicon: Lexicon,
    terms: HashMap<&'static str, Pattern>,
    rest: &'static str,
}

impl Parser {
    pub fn define(&mut self, name: &'static str, pattern: Pattern) {
        self.terms.insert(name, pattern);
    }

    /// `None` if the notation is malformed or names an undefined term.
    pub fn parse(&mut self, source: &'static str) -> Option<Pattern> {
        self.rest = source;
        self.choice("").filter(|_| self.rest.is_empty())
    }

    fn choice(&mut self, close: &str) -> Option<Pattern> {
        let mut options = vec![self.sequence()?];
        while self.eat("|") {
            options.push(self.sequence()?);
        }
        self.eat(close).then_some(())?;
        if options.len() == 1 { options.pop() } else { Some(Pattern::Choice(Arc::new(Choice::new(options)))) }
    }

    fn sequence(&mut self) -> Option<Pattern> {
        let mut parts = Vec::new();
        loop {
            self.rest = self.rest.trim_ascii_start();
            if self.rest.is_empty() || self.rest.starts_with(['|', ')', ']', '}']) {
                return in_sequence(parts);
            }
            parts.push(self.item()?);
        }
    }

    fn item(&mut self) -> Option<Pattern> {
        if self.rest.starts_with(char::is_alphanumeric) {
            let word = self.name();
            return in_sequence(self.lexicon.add(word).into_iter().map(Pattern::Word).collect());
        }
        let (sign, rest) = self.rest.split_at_checked(1)?;
        self.rest = rest;
        Some(match sign {
            "(" => self.choice(")")?,
            "[" => Pattern::Repeat(Arc::new(self.choice("]")?), 1),
            "{" => Pattern::Repeat(Arc::new(self.choice("}")?), REPEATS),
            "^" => Pattern::ClauseEdge,
            "<" => Pattern::After(Arc::new(self.item()?)),
            "!" => Pattern::Not(Arc::new(self.item()?)),
            "~" => Pattern::Gap { leaves_sentence: self.eat("~"), words: self.name().parse().ok()? },
            "@" => {
                let name = self.name();
                self.terms.get(name)?.clone()
            }
            "'" => {
                let (marks, rest) = self.rest.split_once('\'')?;
                self.rest = rest;
                Pattern::Marks(marks.bytes().map(Marks::of).fold(Marks::default(), Marks::with))
            }
            _ => return None,
        })
    }

    fn eat(&mut self, sign: &str) -> bool {
        self.rest.strip_prefix(sign).map(|rest| self.rest = rest).is_some()
    }

    fn name(&mut self) -> &'static str {
        let end = self.rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(self.rest.len());
        let (name, rest) = self.rest.split_at(end);
        self.rest = rest;
        name
    }
}

fn in_sequence(mut parts: Vec<Pattern>) -> Option<Pattern> {
    if parts.len() > 1 { Some(Pattern::Sequence(parts.into())) } else { parts.pop() }
}
