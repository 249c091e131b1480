//! The audit events of reads, as JSON Lines. An append takes microseconds, where an indexed insert can stall.
//!
//! A process takes the first file that no other has locked and continues its chain, so there are only as many
//! files as there have been processes at once.

use std::fs::{self, File, TryLockError};
use std::io::{BufRead, BufReader, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::Path;

use bailiwick_audit::{Link, Pending, Tip};
use bailiwick_model::{Error, Result};
use parking_lot::Mutex;

use super::Place;
use super::database::Failure;
use crate::tenant_gone;

pub struct ReadLog {
    place: Place,
    open: Mutex<Option<Chain>>,
    in_memory: Mutex<Vec<Link>>,
}

struct Chain {
    name: String,
    file: File,
    tip: Tip,
}

impl ReadLog {
    pub(super) fn new(place: Place) -> Self {
        Self { place, open: Mutex::default(), in_memory: Mutex::default() }
    }

    pub fn append(&self, event: Pending) -> Result<()> {
        let Place::Disk(folder) = &self.place else {
            let mut links = self.in_memory.lock();
            let link = event.after("reads-0", links.last().map(Link::tip).unwrap_or_default());
            links.push(link);
            return Ok(());
        };
        let mut open = self.open.lock();
        // After a failed write the chain stays closed, and reopening it cuts off the torn line.
        let mut chain = open.take().map_or_else(|| Chain::claim(folder), Ok)?;
        let link = event.after(&chain.name, chain.tip);
        let mut line = Vec::with_capacity(link.event.get().len() + 128);
        serde_json::to_writer(&mut line, &link).map_err(Error::internal)?;
        line.push(b'\n');
        chain.file.write_all(&line).or_fail()?;
        chain.tip = link.tip();
        *open = Some(chain);
        Ok(())
    }

    pub fn links(&self, visit: &mut dyn FnMut(Link) -> Result<()>) -> Result<()> {
        let Place::Disk(folder) = &self.place else {
            let links = self.in_memory.lock().clone();
            return links.into_iter().try_for_each(visit);
        };
        let mut paths = fs::read_dir(folder)
            .and_then(|files| files.map(|file| Ok(file?.path())).collect::<Result<Vec<_>, _>>())
            .or_fail()?;
        paths.retain(|path| path.extension().is_some_and(|extension| extension == "jsonl"));
        paths.sort();
        for path in paths {
            let (mut lines, mut line) = (BufReader::new(File::open(path).or_fail()?), Vec::new());
            // A line without its end is still being written, and its answer has not left.
            while lines.read_until(b'\n', &mut line).or_fail()? > 0 && line.ends_with(b"\n") {
                visit(parse(&line)?)?;
                line.clear();
            }
        }
        Ok(())
    }
}

fn parse(line: &[u8]) -> Result<Link> {
    serde_json::from_slice(line)
        .map_err(|error| Error::damaged(format!("a line of the audit trail is damaged ({error})")))
}

impl Chain {
    fn claim(folder: &Path) -> Result<Self> {
        let mut number = 0;
        loop {
            let name = format!("reads-{number}");
            number += 1;
            let mut file = match File::options()
                .read(true)
                .append(true)
                .create(true)
                .open(folder.join(format!("{name}.jsonl")))
            {
                Err(error) if error.kind() == ErrorKind::NotFound => return Err(tenant_gone()),
                file => file.or_fail()?,
            };
            match file.try_lock() {
                Err(TryLockError::WouldBlock) => continue,
                Err(TryLockError::Error(error)) => return Err(error).or_fail(),
                Ok(()) => {}
            }
            match last_line(&mut file).or_fail()?.as_deref().map(parse).transpose() {
                Ok(last) => {
                    return Ok(Self { name, file, tip: last.map(|link| link.tip()).unwrap_or_default() });
                }
                // Left as it is for verification to report; reads go on in another file.
                Err(error) => tracing::warn!(chain = name, %error, "an audit chain cannot be continued"),
            }
        }
    }
}

/// The last whole line, after cutting off any torn one behind it.
fn last_line(file: &mut File) -> std::io::Result<Option<Vec<u8>>> {
    let length = file.metadata()?.len();
    let mut window = 16 * 1024;
    loop {
        let (start, mut tail) = (length.saturating_sub(window), Vec::new());
        file.seek(SeekFrom::Start(start))?;
        file.read_to_end(&mut tail)?;
        let mut ends = (0..tail.len()).rev().filter(|&at| tail[at] == b'\n').map(|at| at + 1);
        let (end, begin) = (ends.next(), ends.next());
        if begin.is_some() || start == 0 {
            file.set_len(start + end.unwrap_or(0) as u64)?;
            return Ok(end.map(|end| tail[begin.unwrap_or(0)..end].to_vec()));
        }
        window *= 8;
    }
}
