//! The newest events of reads, as JSON Lines. An append takes microseconds, where an indexed insert can stall.
//!
//! A process takes the first chain that no other has locked and continues it, so there are only as many chains as
//! there have been processes at once. A file is named after its first event, and is closed once it has a successor.

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use bailiwick_audit::{Pending, Tip};
use bailiwick_model::{Error, Result};
use parking_lot::Mutex;

use crate::sqlite::database::Failure;
use crate::tenant_gone;
use crate::trail::{SEGMENT_BYTES, Segment, chain_name, chain_number, parse};

pub struct Journal {
    folder: PathBuf,
    open: Mutex<Option<Writer>>,
}

struct Writer {
    chain: String,
    file: File,
    length: u64,
    tip: Tip,
    lock: Lock,
}

/// The right to append to a chain, or to move events.
pub struct Lock {
    _file: File,
}

fn in_folder<T>(outcome: io::Result<T>) -> Result<T> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::NotFound => Err(tenant_gone()),
        outcome => outcome.or_fail(),
    }
}

/// `None` for a file that has been archived since it was listed.
fn if_still_there<T>(outcome: io::Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some).or_fail(),
    }
}

impl Journal {
    pub fn new(folder: &Path) -> Self {
        Self { folder: folder.into(), open: Mutex::default() }
    }

    /// `archived` gives the end of a chain that has no file left.
    pub fn append(&self, event: Pending, archived: &dyn Fn(&str) -> Result<Tip>) -> Result<()> {
        let mut open = self.open.lock();
        // After a failed write the chain stays closed, and reopening it cuts off the torn line.
        let mut writer = open.take().map_or_else(|| self.claim(archived), Ok)?;
        if writer.length >= SEGMENT_BYTES {
            (writer.file, writer.length) = (self.extend(&writer.chain, writer.tip.number + 1)?, 0);
        }
        let link = event.after(&writer.chain, writer.tip);
        let mut line = Vec::with_capacity(link.event.get().len() + 128);
        serde_json::to_writer(&mut line, &link).map_err(Error::internal)?;
        line.push(b'\n');
        writer.file.write_all(&line).or_fail()?;
        (writer.tip, writer.length) = (link.tip(), writer.length + line.len() as u64);
        *open = Some(writer);
        Ok(())
    }

    fn claim(&self, archived: &dyn Fn(&str) -> Result<Tip>) -> Result<Writer> {
        for chain in (1..).map(chain_name) {
            let Some(lock) = self.lock(&chain)? else { continue };
            let (first, length, tip) = match self.newest(&chain, false)? {
                None => archived(&chain).map(|tip| (tip.number + 1, 0, tip))?,
                Some((first, segment)) => match segment.lines().next_back().map(parse) {
                    // An empty successor is what a crash leaves of a new file.
                    Some(Ok(last)) if self.path(&chain, last.number + 1).exists() => {
                        (last.number + 1, 0, last.tip())
                    }
                    Some(Ok(last)) => (first, segment.length(), last.tip()),
                    // Left as it is for verification to report; reads go on in another chain.
                    _ => {
                        tracing::warn!(chain, "an audit chain is damaged and cannot be continued");
                        continue;
                    }
                },
            };
            let file = self.extend(&chain, first)?;
            file.set_len(length).or_fail()?;
            return Ok(Writer { chain, file, length, tip, lock });
        }
        Err(Error::internal("no audit chain is free"))
    }

    fn lock(&self, chain: &str) -> Result<Option<Lock>> {
        self.try_lock(&format!("{chain}.lock"), File::try_lock)
    }

    pub fn lock_for_moves(&self) -> Result<Option<Lock>> {
        self.try_lock(super::MOVES_LOCK, File::try_lock_shared)
    }

    fn try_lock(&self, name: &str, lock: fn(&File) -> Result<(), TryLockError>) -> Result<Option<Lock>> {
        let file = in_folder(File::create(self.folder.join(name)))?;
        match lock(&file) {
            Ok(()) => Ok(Some(Lock { _file: file })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error).or_fail(),
        }
    }

    fn path(&self, chain: &str, first: u64) -> PathBuf {
        self.folder.join(format!("{chain}.{first}.jsonl"))
    }

    fn extend(&self, chain: &str, first: u64) -> Result<File> {
        in_folder(File::options().append(true).create(true).open(self.path(chain, first)))
    }

    /// The number that each file of each chain starts with, in order.
    fn all_files(&self) -> Result<BTreeMap<String, Vec<u64>>> {
        let mut chains = BTreeMap::<_, Vec<u64>>::new();
        for entry in in_folder(fs::read_dir(&self.folder))? {
            let path = entry.or_fail()?.path();
            let name =
                path.file_name().and_then(|name| name.to_str()?.strip_suffix(".jsonl")?.split_once('.'));
            if let Some((chain, first)) = name
                && let Ok(first @ 1..) = first.parse()
                && chain_number(chain).is_some_and(|number| number > 0)
                && path == self.path(chain, first)
                && path.is_file()
            {
                chains.entry(chain.to_owned()).or_default().push(first);
            }
        }
        chains.values_mut().for_each(|files| files.sort_unstable());
        Ok(chains)
    }

    fn files(&self, chain: &str) -> Result<Vec<u64>> {
        Ok(self.all_files()?.remove(chain).unwrap_or_default())
    }

    /// A chain's last file that has a whole line. With `durable`, all up to its end survives a power cut.
    fn newest(&self, chain: &str, durable: bool) -> Result<Option<(u64, Segment)>> {
        let mut newest = None;
        for first in self.files(chain)?.into_iter().rev() {
            let opened = File::options().read(true).append(durable).open(self.path(chain, first));
            let Some(mut file) = if_still_there(opened)? else { break };
            if newest.is_none() {
                let mut bytes = Vec::new();
                file.read_to_end(&mut bytes).or_fail()?;
                newest =
                    Some((first, Segment::new(first, None, bytes))).filter(|(_, read)| read.length() > 0);
            }
            if durable {
                file.sync_data().or_fail()?;
            } else if newest.is_some() {
                break;
            }
        }
        Ok(newest)
    }

    fn tip(&self, chain: &str, durable: bool) -> Result<Tip> {
        let last = |(_, segment): (u64, Segment)| segment.lines().rev().flat_map(parse).next();
        Ok(self.newest(chain, durable)?.and_then(last).map(|link| link.tip()).unwrap_or_default())
    }

    pub fn tips(&self, durable: bool) -> Result<BTreeMap<String, Tip>> {
        let tips =
            self.all_files()?.into_keys().map(|chain| self.tip(&chain, durable).map(|tip| (chain, tip)));
        let tips = tips.collect::<Result<_>>()?;
        if durable {
            in_folder(bailiwick_disk::sync_folder(&self.folder))?;
        }
        Ok(tips)
    }

    pub fn segment(&self, chain: &str, after: u64) -> Result<Option<Segment>> {
        loop {
            let files = self.files(chain)?;
            let at = files.partition_point(|first| first - 1 <= after).saturating_sub(1);
            let Some(&first) = files.get(at) else { return Ok(None) };
            if let Some(bytes) = if_still_there(fs::read(self.path(chain, first)))? {
                return Ok(Some(Segment::new(first, files.get(at + 1).map(|next| next - 1), bytes)));
            }
        }
    }

    pub fn bytes(&self, chain: &str) -> Result<u64> {
        let sizes = self.files(chain)?.into_iter().flat_map(|first| fs::metadata(self.path(chain, first)));
        Ok(sizes.map(|file| file.len()).sum())
    }

    /// The number up to which a chain's files are closed. With `all`, the last is closed too, for as long as the
    /// lock is held, unless another process writes to it.
    pub fn closed(&self, chain: &str, all: bool) -> Result<(u64, Option<Lock>)> {
        if all {
            let own = self.open.lock().take_if(|writer| writer.chain == chain).map(|writer| writer.lock);
            if let Some(lock) = own.map_or_else(|| self.lock(chain), |lock| Ok(Some(lock)))? {
                return Ok((self.tip(chain, false)?.number, Some(lock)));
            }
        }
        Ok((self.files(chain)?.iter().skip(1).next_back().map_or(0, |first| first - 1), None))
    }

    /// Deletes the closed files that the archive has all of.
    pub fn discard(&self, chain: &str, archived: Tip, held: Option<Lock>) -> Result<()> {
        let files = self.files(chain)?;
        let whole = held.is_some() && self.tip(chain, false)? == archived;
        for (at, first) in files.iter().enumerate() {
            if whole || files.get(at + 1).is_some_and(|next| next - 1 <= archived.number) {
                if_still_there(fs::remove_file(self.path(chain, *first)))?;
            }
        }
        Ok(())
    }
}
