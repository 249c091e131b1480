//! A tenant's audit events. New ones are in a [`table`] (writes) or the [`journal`] (reads), from where they move
//! to the [`archive`]. The [`postings`] are derived from all three.

mod archive;
mod journal;
mod postings;
pub(super) mod table;

use std::collections::BTreeMap;

use archive::Archive;
use bailiwick_audit::{Event, Link, Pending, Term, Tip};
use bailiwick_model::{Code, Result, Time};
use journal::Journal;
use postings::Postings;
use rusqlite::Connection;

use super::Place;
use super::database::Schema;
use super::tenant::{Lazy, SqliteTenant};
use crate::trail::{Segment, WRITES, Walk, chain_name, chain_number};
use crate::{Moment, Trail};

/// Whoever holds it exclusively keeps events from moving between files.
pub const MOVES_LOCK: &str = "archive.lock";
pub const INDEX_FILE: &str = "audit-index.db";

/// Stands in for the journal where there are no files.
const READS: Schema = Schema {
    file: "reads.db",
    sql: "CREATE TABLE audit (number INTEGER PRIMARY KEY, hash BLOB NOT NULL, event TEXT NOT NULL) STRICT;",
};

pub struct Events {
    reads: Reads,
    pub(super) archive: Archive,
    postings: Postings,
}

enum Reads {
    Files(Journal),
    Memory(Lazy),
}

/// Where a chain's newest events are.
enum Recent<'a> {
    Files(&'a Journal),
    Table(&'a Lazy),
}

impl Events {
    pub(super) fn new(place: &Place) -> Self {
        let reads = match place {
            Place::Disk(folder) => Reads::Files(Journal::new(folder)),
            Place::Memory(_) => Reads::Memory(Lazy::new(place, &READS)),
        };
        Self { reads, archive: Archive::new(place), postings: Postings::new(place) }
    }

    /// As [`table::continue_from`], for the first chain of reads. A journal asks the archive by itself.
    pub fn continue_from(&self, tip: Tip) -> Result<()> {
        match &self.reads {
            Reads::Files(_) => Ok(()),
            Reads::Memory(table) => table::continue_from(&*table.lock_or_create()?, tip),
        }
    }

    pub fn append(&self, event: Pending) -> Result<()> {
        match &self.reads {
            Reads::Files(journal) => journal.append(event, &|chain| self.archive.tip(chain)),
            Reads::Memory(table) => table::append(&*table.lock_or_create()?, &chain_name(1), event),
        }
    }
}

impl SqliteTenant {
    /// Moves events between files, unless those are being copied; the next round of upkeep then does.
    fn unless_copied(&self, moves: impl FnOnce() -> Result<()>) -> Result<()> {
        let Reads::Files(journal) = &self.events.reads else { return moves() };
        journal.lock_for_moves()?.map_or(Ok(()), |_lock| moves())
    }

    fn recent(&self, chain: &str) -> Recent<'_> {
        match &self.events.reads {
            _ if chain == WRITES => Recent::Table(&self.writer),
            Reads::Files(journal) => Recent::Files(journal),
            Reads::Memory(table) => Recent::Table(table),
        }
    }

    /// Never waits for a commit.
    fn read_table<T>(
        &self,
        chain: &str,
        table: &Lazy,
        read: impl FnOnce(&Connection) -> Result<T>,
    ) -> Result<T> {
        if chain == WRITES { read(self.reader()?.connection()?) } else { read(&*table.lock_or_create()?) }
    }

    /// Moves a chain's closed segments to the archive; with `all`, also the open one, unless another process has it.
    fn compress(&self, chain: &str, all: bool) -> Result<()> {
        let (recent, archive) = (self.recent(chain), &self.events.archive);
        let (through, held) = match recent {
            Recent::Files(journal) => journal.closed(chain, all)?,
            Recent::Table(table) => (self.read_table(chain, table, |db| table::closed(db, all))?, None),
        };
        if through == 0 {
            return Ok(());
        }
        let mut filling = archive.fill(chain)?;
        if filling.tip().number < through {
            self.lines(chain, filling.tip().number, &mut |line| {
                filling.add(line).map(|()| filling.tip().number < through)
            })?;
        }
        let archived = filling.finish()?;
        match recent {
            Recent::Files(journal) => journal.discard(chain, archived, held),
            Recent::Table(table) => table::discard(&*table.lock()?, archived),
        }
    }

    fn catch_up(&self) -> Result<()> {
        for (chain, tip) in self.tips(false)? {
            let Some(number) = chain_number(&chain) else { continue };
            self.events.postings.catch_up(number, tip, |after, visit| self.links(&chain, after, visit))?;
        }
        Ok(())
    }
}

impl Walk for SqliteTenant {
    fn segment(&self, chain: &str, after: u64) -> Result<Option<Segment>> {
        if let Some(block) = self.events.archive.block(chain, after)? {
            return Ok(Some(block));
        }
        let recent = match self.recent(chain) {
            Recent::Files(journal) => journal.segment(chain, after)?,
            Recent::Table(table) => self.read_table(chain, table, |db| table::segment(db, chain, after))?,
        };
        // It may have moved between the two looks.
        Ok(self.events.archive.block(chain, after)?.or(recent))
    }
}

impl Trail for SqliteTenant {
    fn tips(&self, durable: bool) -> Result<BTreeMap<String, Tip>> {
        let mut tips = match &self.events.reads {
            Reads::Files(journal) => journal.tips(durable)?,
            Reads::Memory(table) => [(chain_name(1), table::tip(&*table.lock_or_create()?)?)].into(),
        };
        tips.insert(WRITES.into(), table::tip(self.reader()?.connection()?)?);
        tips.retain(|_, tip| tip.number > 0);
        // In this order, since events only ever move to the archive.
        let mut all = self.events.archive.tips()?;
        all.extend(tips);
        Ok(all)
    }

    fn links(
        &self,
        chain: &str,
        after: u64,
        visit: &mut dyn FnMut(Result<Link>) -> Result<bool>,
    ) -> Result<()> {
        let is_kept = match self.events.reads {
            Reads::Files(_) => chain_number(chain).is_some(),
            Reads::Memory(_) => chain_number(chain).is_some_and(|number| number <= 1),
        };
        if is_kept { self.walk_links(chain, after, visit) } else { Ok(()) }
    }

    fn find(
        &self,
        terms: &[Term],
        after: Moment,
        until: Time,
        visit: &mut dyn FnMut(Moment, Event) -> Result<bool>,
    ) -> Result<()> {
        self.catch_up()?;
        let keys = Vec::from_iter(terms.iter().map(|term| term.key()));
        self.walk_found(after, &|after, limit| self.events.postings.find(&keys, after, until, limit), visit)
    }

    fn find_backwards(
        &self,
        terms: &[Term],
        before: Moment,
        since: Time,
        visit: &mut dyn FnMut(Moment, Event) -> Result<bool>,
    ) -> Result<()> {
        self.catch_up()?;
        let (keys, postings) = (Vec::from_iter(terms.iter().map(|term| term.key())), &self.events.postings);
        self.walk_found(before, &|before, limit| postings.find_backwards(&keys, before, since, limit), visit)
    }

    fn prune(&self, chain: &str, through: u64, before: Time) -> Result<()> {
        let Some(number) = chain_number(chain) else { return Ok(()) };
        self.unless_copied(|| {
            if self.events.archive.tip(chain)?.number < through {
                self.compress(chain, true)?;
            }
            self.events.postings.prune(number, through, before)?;
            self.events.archive.prune(chain, through)
        })
    }

    fn tidy(&self) -> Result<u64> {
        self.catch_up()?;
        let mut bytes = 0;
        for chain in self.tips(false)?.keys() {
            match self.unless_copied(|| self.compress(chain, false)) {
                // It stays as it is, for verification to report.
                Err(error) if error.code == Code::Damaged => {
                    tracing::warn!(%error, "a chain is not compressed")
                }
                outcome => outcome?,
            }
            bytes += match self.recent(chain) {
                Recent::Files(journal) => journal.bytes(chain)?,
                Recent::Table(table) => self.read_table(chain, table, table::bytes)?,
            };
        }
        bytes += self.events.archive.bytes()? + self.events.postings.bytes()?;
        [&self.writer, &self.audit, &self.events.archive.0, &self.events.postings.0]
            .into_iter()
            .for_each(Lazy::rest);
        Ok(bytes)
    }
}
