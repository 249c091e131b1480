//! Keeping what was erased from being written back, by a write that raced the erasure or by a connector.

use bailiwick_model::{Digest, Error, Name, Objection, Principal, Record, Result};

use crate::call::Call;
use crate::tenant::Tenant;

/// What an erasure has to say of a new record.
pub enum Bar {
    /// It is one that was erased.
    Same,
    /// It has the key of one, and other text, which may or may not still be about the person.
    Reworded(Objection),
}

impl Tenant {
    /// What recognises a managed record when a connector sends it again: with its text, and by its key alone.
    pub(super) fn fingerprints(&self, record: &Record) -> [Option<Digest>; 2] {
        if !record.audience.managed || !record.kind.has_text() {
            return [None; 2];
        }
        let key = self.key_slot_of(&Record { handed_over: false, ..record.clone() });
        // Without a key, the same words about someone else are another record.
        let people =
            record.audience.access.owner.iter().chain(&record.details.about).filter(|_| key.is_none());
        let mut parts = vec![
            &b"erased"[..],
            record.content.sha256.as_bytes(),
            key.as_ref().map_or(&[][..], |key| &key.0),
        ];
        parts.extend(people.map(|person| person.as_bytes()));
        [Some(self.key.hash(&parts)), key]
    }

    pub fn bar(&self, record: &Record) -> Option<Bar> {
        let directory = self.directory();
        if !directory.bars_any() {
            return None;
        }
        match self.fingerprints(record).map(|fingerprint| fingerprint.is_some_and(|one| directory.bars(one)))
        {
            [true, _] => Some(Bar::Same),
            [_, true] => Some(Bar::Reworded(Objection {
                rule: Name::literal("erased_key"),
                reason: "An earlier record with this key was erased, and this one may bring some of it back."
                    .into(),
                passage: None,
            })),
            _ => None,
        }
    }
}

impl Call<'_> {
    /// A write that began before a subject's erasure ended must not leave a record of that subject behind.
    pub fn refuse_racing_erasure(&self, record: &Record) -> Result<()> {
        let directory = self.tenant.directory();
        let mut people =
            record.audience.access.owner.iter().chain(&record.details.about).filter_map(Principal::as_user);
        match people.any(|id| directory.erased_since(&id, self.started)) {
            true => Err(Error::conflict(
                "a subject that this record belongs to was being erased while it was written",
            )),
            false => Ok(()),
        }
    }
}
