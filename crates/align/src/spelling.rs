//! Likeness in spelling. An embedding blurs rare names, codes and numbers, which often tell entities apart.

use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::quality::FixedState;
use icu_normalizer::DecomposingNormalizerBorrowed;
use rayon::prelude::*;

use crate::rows::{Rows, Scored, Tally};
use crate::text::NEAREST;
use crate::{Ends, Graph, ends};

/// Spelling is compared over a text's start, which bounds the cost of a pair.
const MAX_CHARS: usize = 256;
/// A search follows a text's rarest n-grams until it has met this many nodes, and compares the best few in full.
const SEARCH_BUDGET: usize = 2000;
const SHORTLIST: usize = 24;

/// A text without its case, accents and punctuation.
pub struct Words {
    /// Runs of letters and runs of digits, with a space before and after each.
    spaced: String,
    /// Sorted, without leading zeros.
    numbers: Vec<String>,
    /// Of the whole text, whatever its case, spacing and Unicode form; none if it is blank.
    digest: Option<u64>,
}

impl Words {
    pub fn new(text: &str) -> Self {
        let text = DecomposingNormalizerBorrowed::new_nfkd().normalize(text).to_lowercase();
        let letters = text.trim().chars().filter(|letter| !matches!(letter, '\u{300}'..='\u{36f}'));
        let (mut spaced, mut last) = (String::from(" "), ' ');
        for letter in letters.take(MAX_CHARS).chain([' ']) {
            if last.is_alphanumeric()
                && !(letter.is_alphanumeric() && letter.is_numeric() == last.is_numeric())
            {
                spaced.push(' ');
            }
            if letter.is_alphanumeric() {
                spaced.push(letter);
            }
            last = letter;
        }
        let numbers = spaced.split(' ').filter(|word| word.starts_with(char::is_numeric));
        let mut numbers: Vec<String> = numbers.map(|number| number.trim_start_matches('0').into()).collect();
        numbers.sort_unstable();
        let whole: Vec<&str> = text.split_whitespace().collect();
        Self { spaced, numbers, digest: (!whole.is_empty()).then(|| FixedState::default().hash_one(whole)) }
    }

    pub fn same_text(&self, other: &Self) -> bool {
        self.digest.is_some() && self.digest == other.digest
    }

    /// Whether each has a number that the other lacks, as "Invoice 1042" and "Invoice 1043" do.
    pub fn numbers_clash(&self, other: &Self) -> bool {
        let exceeds = |x: &Self, y: &Self| x.numbers.iter().any(|n| y.numbers.binary_search(n).is_err());
        exceeds(self, other) && exceeds(other, self)
    }

    /// The distinct runs of two and three characters within words, each packed into a number.
    fn grams(&self) -> Vec<u64> {
        let letters: Vec<char> = self.spaced.chars().collect();
        let runs = letters.windows(2).chain(letters.windows(3).filter(|run| run[1] != ' '));
        let mut grams: Vec<u64> =
            runs.map(|run| run.iter().fold(0, |packed, &letter| packed << 21 | u64::from(letter))).collect();
        grams.sort_unstable();
        grams.dedup();
        grams
    }
}

/// Each text as a unit vector over n-grams, weighted by their rarity in both graphs.
pub struct Spellings {
    /// N-grams are numbered rarest first, and each text lists its own in that order.
    texts: [Vec<Vec<Scored>>; 2],
    grams: usize,
}

impl Spellings {
    pub fn new(graphs: [&Graph; 2]) -> Self {
        let grams = graphs.map(|graph| graph.words.par_iter().map(Words::grams).collect::<Vec<_>>());
        let mut counts = HashMap::<u64, u32>::default();
        grams.iter().flatten().flatten().for_each(|&gram| *counts.entry(gram).or_default() += 1);
        let mut counts: Vec<_> = counts.into_iter().map(|(gram, count)| (count, gram)).collect();
        counts.sort_unstable();
        let nodes = (graphs[0].len() + graphs[1].len()) as f32;
        let weighted = |(&(count, gram), number)| (gram, (number, (nodes / count as f32).ln_1p()));
        let weights: HashMap<u64, Scored> = counts.iter().zip(0..).map(weighted).collect();
        let vector = |grams: Vec<u64>| {
            let mut vector: Vec<Scored> = grams.iter().map(|gram| weights[gram]).collect();
            vector.sort_unstable_by_key(|entry| entry.0);
            let norm = vector.iter().map(|entry| entry.1 * entry.1).sum::<f32>().sqrt();
            vector.iter_mut().for_each(|entry| entry.1 /= norm);
            vector
        };
        Self { texts: grams.map(|side| side.into_par_iter().map(vector).collect()), grams: counts.len() }
    }

    pub fn cosine(&self, [a, b]: Ends) -> f32 {
        let (a, b) = (&self.texts[0][a as usize], &self.texts[1][b as usize]);
        let (mut i, mut j, mut sum) = (0, 0, 0.0f32);
        while let (Some(x), Some(y)) = (a.get(i), b.get(j)) {
            sum += f32::from(x.0 == y.0) * x.1 * y.1;
            i += usize::from(x.0 <= y.0);
            j += usize::from(y.0 <= x.0);
        }
        sum.min(1.0)
    }

    /// For each node of `side`, the most alike on the other side, best first.
    pub fn nearest(&self, side: usize) -> Vec<Vec<Scored>> {
        let others = &self.texts[1 - side];
        let entries = others
            .iter()
            .zip(0..)
            .flat_map(|(text, node)| text.iter().map(move |&(gram, weight)| (gram, (node, weight))));
        let holders: Rows<Scored> = Rows::new(self.grams, entries);
        let search = |tally: &mut Tally, (node, text): (usize, &Vec<Scored>)| {
            let mut budget = SEARCH_BUDGET;
            for &(gram, weight) in text {
                let met = &holders.row(gram)[..holders.row(gram).len().min(budget)];
                met.iter().for_each(|&(other, its_weight)| tally.add(other, weight * its_weight));
                budget -= met.len();
            }
            tally.take_best(SHORTLIST, NEAREST, |(other, _)| self.cosine(ends(side, node as u32, other)))
        };
        self.texts[side].par_iter().enumerate().map_init(|| Tally::new(others.len()), search).collect()
    }
}
