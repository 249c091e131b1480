//! From one folded, lower-case word to its term.

use std::cell::RefCell;

use frostem::{Algorithm, Stemmer};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

/// Longer runs of letters are data, not English.
const MAX_STEMMED_BYTES: usize = 40;

#[derive(Clone, Copy, Default)]
pub(super) struct Term {
    pub hash: u64,
    pub is_stop: bool,
}

pub(super) fn hash(text: &str) -> u64 {
    xxh3_64(text.as_bytes())
}

pub(super) fn hash_of_first_syllable(syllable: &str) -> u64 {
    xxh3_64_with_seed(syllable.as_bytes(), 2)
}

pub(super) fn term(word: &str) -> Term {
    if is_stop(word) {
        // Seeded apart, so that a word whose stem spells a stop word ("doe", "owning") stays rare.
        return Term { hash: xxh3_64_with_seed(word.as_bytes(), 1), is_stop: true };
    }
    let is_english = word.len() <= MAX_STEMMED_BYTES && word.bytes().all(|b| b.is_ascii_lowercase());
    let hash = if is_english { hash(&Stemmer::new(Algorithm::English).stem(word)) } else { hash(word) };
    Term { hash, is_stop: false }
}

/// English function words. "May", "will" and "can" are left out, as they are also names and nouns.
#[rustfmt::skip]
fn is_stop(word: &str) -> bool {
    matches!(
        word,
        "a" | "an" | "the" | "this" | "that" | "these" | "those" | "such" | "some" | "any"
        | "i" | "me" | "my" | "we" | "us" | "our" | "you" | "your" | "he" | "him" | "his" | "she" | "her"
        | "it" | "its" | "they" | "them" | "their"
        | "what" | "which" | "who" | "whom" | "whose" | "when" | "where" | "why" | "how"
        | "am" | "is" | "are" | "was" | "were" | "be" | "been" | "being"
        | "have" | "has" | "had" | "do" | "does" | "did" | "would" | "should" | "could"
        | "and" | "or" | "but" | "if" | "so" | "as" | "than" | "then" | "there" | "no" | "not"
        | "of" | "at" | "by" | "for" | "from" | "in" | "into" | "on" | "to" | "with" | "about"
    )
}

pub(super) fn is_acronym(stop_word: &str) -> bool {
    matches!(stop_word, "IT" | "US" | "WHO")
}

/// Arabic and Hebrew attach articles and prepositions to a word. These are its readings without them.
pub(super) fn without_prefixes(word: &str) -> impl Iterator<Item = &str> {
    const ARABIC: [&str; 7] = ["ال", "وال", "بال", "كال", "فال", "لل", "و"];
    const HEBREW: [&str; 11] = ["ה", "ו", "ב", "ל", "מ", "ש", "כ", "וה", "וב", "ול", "מה"];
    let prefixes: &[&str] = match word.chars().next() {
        Some('\u{5d0}'..='\u{5ea}') => &HEBREW,
        Some('\u{620}'..='\u{64a}') => &ARABIC,
        _ => &[],
    };
    // Roots have three letters, so a shorter rest means that the prefix was part of the word.
    prefixes
        .iter()
        .filter_map(move |prefix| word.strip_prefix(prefix))
        .filter(|rest| rest.chars().nth(2).is_some())
}

/// Recent words' terms. The key is the word itself, not its hash, so one text can never alter another's terms.
pub(super) struct StemCache(Vec<([u8; 15], bool, u64)>);

impl StemCache {
    const SLOTS: usize = 1 << 14;

    pub fn term(&mut self, word: &str) -> Term {
        // Words hold no NUL, so padding with it is unambiguous.
        let mut key = [0; 15];
        let Some(prefix) = key.get_mut(..word.len()) else { return term(word) };
        prefix.copy_from_slice(word.as_bytes());
        let slot = &mut self.0[hash(word) as usize % Self::SLOTS];
        if slot.0 != key {
            let Term { hash, is_stop } = term(word);
            *slot = (key, is_stop, hash);
        }
        Term { hash: slot.2, is_stop: slot.1 }
    }
}

pub(super) fn with_cache(work: impl FnOnce(&mut StemCache)) {
    thread_local! {
        static CACHE: RefCell<StemCache> = RefCell::new(StemCache(vec![Default::default(); StemCache::SLOTS]));
    }
    CACHE.with_borrow_mut(work);
}
