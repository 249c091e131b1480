//! The write gate: which words of a write must wait for a reviewer.

mod classified;

use std::convert::Infallible;
use std::ops::Range;

use bailiwick_guard::injection;
use bailiwick_model::directory::{Dataset, WriteGate};
use bailiwick_model::{Name, Objection, Offence, Record};
pub use classified::{Classified, is_unchecked};
use foldhash::HashSet;

use crate::content::Text;
use crate::spread::spread;
use crate::tenant::Tenant;
use crate::words::{Field, Words, described, of_text};

const EXCERPT_CHARS: usize = 400;

/// A write whose words have changed, or are to be judged again.
pub struct Submission<'a> {
    pub record: &'a Record,
    pub text: &'a Text,
    /// A version whose words have passed already, or were approved.
    pub passed: Option<&'a Record>,
}

/// The objection to each submission, if there is one. It may wait for the classifier, so hold no snapshot.
pub fn screen(
    tenant: &Tenant,
    submissions: &[Submission],
    classified: &mut Classified,
) -> Vec<Option<Objection>> {
    let gate = tenant.directory().settings().gate;
    let objection = |submission: &Submission| {
        let found = gate.enabled.then(|| submission.new_words().iter().find_map(instruction)).flatten();
        found.or_else(|| submission.untrusted_pipeline(&gate))
    };
    let Ok(mut objections) = spread(submissions.iter().collect(), |one| Ok::<_, Infallible>(objection(one)));
    if gate.enabled && classified.is_on() {
        let undecided = objections.iter_mut().zip(submissions).filter(|(objection, _)| objection.is_none());
        let undecided: Vec<_> =
            undecided.map(|(objection, submission)| (objection, submission.words_to_send(tenant))).collect();
        classified.ask(undecided.iter().flat_map(|(_, words)| words));
        undecided.into_iter().for_each(|(objection, words)| *objection = classified.objection(&words));
    }
    objections
}

fn instruction(words: &Words) -> Option<Objection> {
    let finding = injection::scan(&words.text)?;
    Some(Objection {
        rule: Name::literal(finding.kind.name()),
        reason: finding.kind.reason().into(),
        passage: words.offence(finding.span),
    })
}

impl Words<'_> {
    fn offence(&self, bytes: Range<usize>) -> Option<Offence> {
        let (start, found) = (self.text.get(..bytes.start)?.chars().count(), self.text.get(bytes)?);
        Some(Offence {
            field: self.field.to_string(),
            start,
            end: start + found.chars().count(),
            excerpt: found.chars().take(EXCERPT_CHARS).collect(),
        })
    }
}

impl<'a> Submission<'a> {
    fn untrusted_pipeline(&self, gate: &WriteGate) -> Option<Objection> {
        let unjudged = if self.passed.is_some() { 1 } else { usize::MAX };
        let mut hands = self.record.origin.hands.iter().take(unjudged);
        hands.any(|hand| gate.distrusts(&hand.pipeline)).then(|| Objection {
            rule: Name::literal("untrusted_pipeline"),
            reason: "It came through a pipeline that the tenant does not trust.".into(),
            passage: None,
        })
    }

    /// The new words that may leave the server: none of a secured field.
    fn words_to_send(&self, tenant: &Tenant) -> Vec<Words<'a>> {
        let (mut words, directory) = (self.new_words(), tenant.directory());
        let dataset = directory.get::<Dataset>(&self.record.audience.dataset);
        let is_secured = |name| dataset.is_some_and(|dataset| dataset.secured_fields.contains_key(name));
        words.retain(|words| !matches!(words.field, Field::Within("fields", name) if is_secured(name)));
        words
    }

    /// Every string that a reader could be shown, and that has not passed before.
    fn new_words(&self) -> Vec<Words<'a>> {
        let is_new = self.passed.is_none_or(|passed| passed.content.sha256 != self.record.content.sha256);
        let mut words = if is_new { of_text(self.record.kind, self.text) } else { Vec::new() };
        let known: HashSet<_> = self.passed.into_iter().flat_map(described).map(|words| words.text).collect();
        words.extend(described(self.record).into_iter().filter(|words| !known.contains(&words.text)));
        words
    }
}
