//! Keeping a process that has not heard of a rotation from committing under the old secret.
//!
//! Each rotation writes one entry, and every commit expects that entry as its process last saw it.

use std::sync::atomic::Ordering;

use bailiwick_model::{Digest, Result};
use bailiwick_store::{Commit, Committed, Expect, Op, Stamp};

use super::{StoredEntry, Tenant};

impl Tenant {
    pub fn put_fence(&self) -> Result<Op> {
        self.put_entry(self.fence_slot(), Some(StoredEntry::Fence))
    }

    pub(super) fn commit_fenced(&self, mut commit: Commit) -> Result<Committed> {
        // In this order: the key is renewed before a new fence is noted.
        let known = self.fence.load(Ordering::SeqCst);
        commit.ops.iter_mut().flat_map(Op::sealed_mut).try_for_each(|sealed| self.key.reseal(sealed))?;
        commit.expect.push(Expect::Entry(self.fence_slot(), (known > 0).then_some(known)));
        let committed = self.store.commit(commit)?;
        if committed == Committed::Stale {
            let found = self.store.snapshot()?.entry(self.fence_slot())?;
            self.pass_fence(found.map_or(0, |row| row.stamp))?;
        }
        Ok(committed)
    }

    /// `stamp` is 0 if there is none.
    pub(super) fn pass_fence(&self, stamp: Stamp) -> Result<()> {
        if stamp != self.fence.load(Ordering::SeqCst) {
            self.key.renew()?;
            self.fence.store(stamp, Ordering::SeqCst);
        }
        Ok(())
    }

    fn fence_slot(&self) -> Digest {
        self.key.hash(&[b"fence"])
    }
}
