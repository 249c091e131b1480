//! Noticing that a tenant's store may have gone back in time, so that the ledger is replayed first.

use std::sync::atomic::Ordering;

use bailiwick_ledger::Demand;
use bailiwick_model::Result;
use bailiwick_store::Head;

use super::Tenant;

impl Tenant {
    /// Has the next request check the store against the ledger.
    pub fn doubt_history(&self) {
        self.doubts.fetch_add(1, Ordering::SeqCst);
    }

    /// The last commit that this process has seen, unless there is reason to check it against the ledger.
    pub fn undoubted_head(&self) -> Option<Head> {
        let is_heeded = self.ledger.length() == Ok(self.heeded.load(Ordering::SeqCst));
        self.entries.read().head.filter(|_| is_heeded && self.is_settled())
    }

    /// A store can go back past another process's removal to the very commit that this one saw last. Then only
    /// the ledger tells. Returns whether that has grown.
    fn heed_ledger(&self) -> Result<bool> {
        let length = self.ledger.length()?;
        if length == self.heeded.load(Ordering::SeqCst) {
            return Ok(false);
        }
        let holds = match self.ledger.demand()? {
            Demand::Nothing => true,
            // From here on this process knows that commit, so it would see the store go back before it.
            Demand::Commit(mark) => {
                self.refresh()?.sequence >= mark.sequence
                    && self.store.snapshot()?.descends_from(mark.sequence, mark.nonce)?
            }
            Demand::Absence => false,
        };
        if !holds {
            self.doubt_history();
        }
        self.heeded.store(length, Ordering::SeqCst);
        Ok(true)
    }

    fn is_settled(&self) -> bool {
        self.settled.load(Ordering::SeqCst) == self.doubts.load(Ordering::SeqCst)
    }

    /// Runs `check` if the tenant's history is in doubt, while other requests wait. Returns whether the tenant may
    /// have moved on meanwhile.
    pub fn settle(&self, check: impl FnOnce() -> Result<()>) -> Result<bool> {
        let has_grown = self.heed_ledger()?;
        if self.is_settled() {
            return Ok(has_grown);
        }
        let _alone = self.settling.lock();
        if !self.is_settled() {
            let doubts = self.doubts.load(Ordering::SeqCst);
            check()?;
            self.settled.store(doubts, Ordering::SeqCst);
        }
        Ok(true)
    }
}
