//! The random names under which subjects appear in the audit trail.

use bailiwick_audit::Pseudonym;
use bailiwick_model::{Error, Id, Name, Result};
use bailiwick_policy::erasure::digest;
use bailiwick_store::{Layer, PseudonymRow};
use parking_lot::Mutex;
use quick_cache::unsync::Cache;

use super::Tenant;

/// Each subject's pseudonym, and whether it is known to be on disk.
pub struct Known(Mutex<Cache<Name, (Pseudonym, bool)>>);

impl Default for Known {
    fn default() -> Self {
        Self(Mutex::new(Cache::new(100_000)))
    }
}

impl Known {
    pub fn clear(&self) {
        self.0.lock().clear();
    }
}

impl Tenant {
    /// The pseudonyms that lead to a subject's name now. It makes none.
    pub fn pseudonyms_of(&self, subject: &Name) -> Result<Vec<Pseudonym>> {
        let current = self.store.find_pseudonyms(&[digest(super::salt(&self.key), subject)])?;
        let mut all: Vec<_> = current.into_iter().map(|row| row.pseudonym).collect();
        let earlier =
            self.directory().erased(subject).map(|erased| erased.pseudonyms.clone()).unwrap_or_default();
        all.extend(earlier.into_iter().map(Pseudonym).filter(|one| !all.contains(one)).collect::<Vec<_>>());
        Ok(all)
    }

    /// With `durable`, the pseudonym outlasts a power cut, as the event of a write does.
    pub fn pseudonym(&self, subject: &Name, durable: bool) -> Result<Pseudonym> {
        let mut pseudonyms = self.pseudonyms(std::slice::from_ref(subject), durable)?;
        pseudonyms.pop().ok_or_else(|| Error::internal("the store gave no pseudonym"))
    }

    pub fn pseudonyms(&self, subjects: &[Name], durable: bool) -> Result<Vec<Pseudonym>> {
        let cached = |subject| {
            self.pseudonyms
                .0
                .lock()
                .get(subject)
                .filter(|(_, on_disk)| *on_disk || !durable)
                .map(|known| known.0)
        };
        if let Some(pseudonyms) = subjects.iter().map(cached).collect() {
            return Ok(pseudonyms);
        }
        let candidates = subjects.iter().map(|subject| {
            let pseudonym = Pseudonym(Id::random());
            let sealed_subject = self.key.seal(&[b"pseudonym", &pseudonym.0.0], subject.as_bytes().into())?;
            Ok(PseudonymRow { lookup: digest(super::salt(&self.key), subject), pseudonym, sealed_subject })
        });
        let label = self.key.label();
        let rows = self.store.pseudonyms(candidates.collect::<Result<_>>()?, durable)?;
        // They are no commit, so no fence keeps them from arriving under a secret that a rotation has left behind.
        self.key.renew()?;
        if self.key.label() != label {
            self.store.reseal(Layer::Trail, &self.key, &mut |_| Ok(()))?;
        }
        let learn = |(subject, row): (&Name, PseudonymRow)| {
            let pseudonym = row.pseudonym;
            if self.subject_in(row)? != *subject {
                return Err(Error::damaged("the audit trail's pseudonyms were altered"));
            }
            self.pseudonyms.0.lock().insert(subject.clone(), (pseudonym, durable));
            Ok(pseudonym)
        };
        subjects.iter().zip(rows).map(learn).collect()
    }

    /// `None` once the subject is erased.
    pub fn subject_of(&self, pseudonym: Pseudonym) -> Result<Option<Name>> {
        self.store.pseudonym(pseudonym)?.map(|row| self.subject_in(row)).transpose()
    }

    fn subject_in(&self, row: PseudonymRow) -> Result<Name> {
        String::from_utf8(self.key.open(&[b"pseudonym", &row.pseudonym.0.0], row.sealed_subject)?)
            .map_err(Error::damaged)?
            .parse()
    }
}
