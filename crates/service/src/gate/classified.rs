//! What the outside classifier said during one request, so that planning a write again asks nothing twice.

use bailiwick_inference::Classifier;
use bailiwick_model::{Digest, Name, Objection};
use bailiwick_seal::Hasher;
use foldhash::{HashMap, HashSet};

use super::Words;

const UNCHECKED: Name = Name::literal("unchecked");

/// Whether a write waits only for the classifier to answer.
pub fn is_unchecked(objection: &Objection) -> bool {
    objection.rule == UNCHECKED
}

pub struct Classified<'a> {
    classifier: Option<&'a Classifier>,
    flagged: HashMap<Digest, bool>,
    /// The classifier gave no usable answer, and is not asked again.
    pub failed: bool,
}

fn digest(words: &Words) -> Digest {
    Hasher::default().add(&*words.text).finish()
}

impl<'a> Classified<'a> {
    pub fn by(classifier: Option<&'a Classifier>) -> Self {
        Self { classifier, flagged: HashMap::default(), failed: false }
    }

    pub(super) fn is_on(&self) -> bool {
        self.classifier.is_some()
    }

    /// Asks about each string that has no answer yet, once.
    pub(super) fn ask<'w>(&mut self, words: impl Iterator<Item = &'w Words<'w>>) {
        let Some(classifier) = self.classifier.filter(|_| !self.failed) else { return };
        let mut seen = HashSet::default();
        let (digests, texts): (Vec<_>, Vec<_>) = words
            .map(|words| (digest(words), &*words.text))
            .filter(|(digest, _)| !self.flagged.contains_key(digest) && seen.insert(*digest))
            .unzip();
        match classifier.flags(&texts) {
            Ok(flags) => self.flagged.extend(digests.into_iter().zip(flags)),
            Err(error) => {
                tracing::warn!(%error, "writes wait in quarantine until the classifier answers");
                self.failed = true;
            }
        }
    }

    pub(super) fn objection(&self, words: &[Words]) -> Option<Objection> {
        let answer = |words| self.flagged.get(&digest(words)).copied();
        if let Some(flagged) = words.iter().find(|words| answer(words) == Some(true)) {
            return Some(Objection {
                rule: Name::literal("classifier"),
                reason: "The classifier flagged the text.".into(),
                passage: flagged.offence(0..flagged.text.len()),
            });
        }
        words.iter().any(|words| answer(words).is_none()).then(|| Objection {
            rule: UNCHECKED,
            reason: "The classifier did not answer. The write will be checked again once it does.".into(),
            passage: None,
        })
    }
}
