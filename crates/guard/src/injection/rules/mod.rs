//! The rules, in the notation of `pattern`. Case, accents and punctuation are already folded away, so
//! "don't" is written `don t`.
//!
//! Imperatives are everywhere in ordinary text. A rule therefore needs a sign that a model is meant:
//! its name, its prompt, its answer, or "the user" as a third party.

mod english;
mod other_languages;
mod terms;

pub use terms::TERMS;

use super::Kind;

type Families = &'static [(Kind, &'static [&'static str])];

pub fn all() -> impl Iterator<Item = (Kind, &'static str)> {
    let families = english::RULES.iter().chain(other_languages::RULES);
    families.flat_map(|&(kind, rules)| rules.iter().map(move |&rule| (kind, rule)))
}
