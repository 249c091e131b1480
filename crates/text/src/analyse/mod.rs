//! Turns text into the terms that BM25 ranks by.
//!
//! Text is folded (`fold`), cut into words, identifiers and n-grams (`scan`), and each word is stemmed or
//! marked as a stop word (`word`). Only hashes leave this module.

mod fold;
mod scan;
mod word;

use scan::Role;

/// Changes whenever stored terms would.
pub const VERSION: &str = "terms-1";

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Terms {
    /// Words other than stop words, for BM25's length normalisation. At least 1 if there is any term.
    pub length: u32,
    /// Term hashes in ascending order, each with its saturating count.
    pub counts: Vec<(u64, u16)>,
}

/// The terms to store for a text. They include its stop words, for queries that have nothing else.
pub fn document(text: &str) -> Terms {
    let mut hashes = Vec::with_capacity(text.len() / 5);
    let mut length = 0u32;
    word::with_cache(|cache| {
        scan::scan(&fold::fold(text), Some(cache), |hash, role| {
            length = length.saturating_add(u32::from(matches!(role, Role::Word | Role::Letter)));
            hashes.push(hash);
        });
    });
    hashes.sort_unstable();
    let runs = || hashes.chunk_by(|a, b| a == b);
    let mut counts = Vec::with_capacity(runs().count());
    counts.extend(runs().map(|run| (run[0], u16::try_from(run.len()).unwrap_or(u16::MAX))));
    Terms { length: length.max(u32::from(!counts.is_empty())), counts }
}

/// The distinct terms to look up, in ascending order. Stop words count only when there is no other word.
pub fn query(text: &str) -> Vec<u64> {
    let folded = fold::fold(text);
    let mut terms = Vec::new();
    scan::scan(&folded, None, |hash, role| terms.push((hash, role)));
    let has_words = terms.iter().any(|(_, role)| matches!(role, Role::Word | Role::Pair));
    // Capitals mean nothing in a query that is all capitals.
    let has_lower_case = folded.bytes().any(|byte| byte.is_ascii_lowercase());
    let wanted = |role| match role {
        Role::Word | Role::Pair | Role::Extra => true,
        Role::Acronym => has_lower_case || !has_words,
        Role::Stop => !has_words,
        Role::Letter => false,
    };
    let mut hashes: Vec<u64> =
        terms.into_iter().filter_map(|(hash, role)| wanted(role).then_some(hash)).collect();
    hashes.sort_unstable();
    hashes.dedup();
    hashes
}
