//! Writes a batch of documents. Their files' permissions can change while the text is embedded, so a write gives nobody
//! access: that follows once the text is stored, by the permissions as they are then.

use std::cell::RefCell;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use anyhow::{Result, anyhow};
use bailiwick_model::api::{KeptDocument, NewDocument, NewDocuments, Status, WrittenDocument};
use bailiwick_model::{Access, Name};

use super::Job;
use super::access::{Look, first, narrowed};
use super::report::Omission;
use super::settle::Changes;
use super::walk::File;
use crate::batches::{FAULT_OF_INPUT, refusable, sift};
use crate::output::printable;

/// At the permissions of the files that are being written.
const LOOK_EVERY: Duration = Duration::from_millis(100);

/// A document that is ready to be written.
pub struct Ready {
    pub file: File,
    /// What the server has.
    pub old: Option<KeptDocument>,
    /// The file's when it was read. Whoever has gained access since may not have been meant to see this text.
    pub access: Access,
    /// The labels that the server adds for its sensitivity.
    pub protection: Vec<Name>,
    /// Without access.
    pub document: NewDocument,
}

impl Ready {
    /// A known document keeps the access that it has when the write lands, and a new one has no readers.
    fn request(&self) -> NewDocument {
        let access = self.old.is_none().then(|| first(&narrowed(&self.access, None)));
        NewDocument { access, ..self.document.clone() }
    }

    /// The document as the write has left it.
    fn as_written(&self, written: &WrittenDocument) -> KeptDocument {
        let mut access =
            self.old.as_ref().map_or_else(|| narrowed(&self.access, None), |old| old.access.clone());
        if written.status != Status::Erased {
            access.labels.extend(self.protection.iter().cloned());
        }
        let (id, key, revision) = (written.id, self.file.key.clone(), written.revision.clone());
        KeptDocument {
            id,
            key,
            revision,
            uri: None,
            access,
            quarantined: written.status == Status::Quarantined,
        }
    }
}

impl Job<'_> {
    /// Says whether anything was stored.
    pub(super) fn send(&self, batch: Vec<Ready>) -> Result<bool> {
        let (mut batch, mut stored) = (Vec::from_iter(batch.into_iter().map(RefCell::new)), false);
        let refused = self.tighten(&batch)?;
        batch.retain(|one| !refused.contains(&one.borrow().file.key));
        let refused = sift(&batch, &mut |some| {
            self.reporter.bar.set_message(printable(&some[0].borrow().file.key));
            match refusable(FAULT_OF_INPUT, self.write(some))? {
                Ok(written) => stored |= self.open(some, written)?,
                Err(why) => return Ok(Err(why)),
            }
            Ok(Ok(()))
        })?;
        for (one, why) in refused {
            let Ready { file, old, document, .. } = &*one.borrow();
            if document.sensitivity.is_empty() {
                self.backlog.set_aside(file, false);
                self.reporter.leave_out(file.path(), Omission::Failed, why);
            } else {
                self.hold_back(file, old.as_ref(), &why.to_string(), false)?;
            }
        }
        Ok(stored)
    }

    /// While it waits for the server, the known documents lose whatever access their files do.
    fn write(&self, batch: &[RefCell<Ready>]) -> Result<Vec<WrittenDocument>> {
        let request = NewDocuments { documents: batch.iter().map(|one| one.borrow().request()).collect() };
        let (answer, answered) = channel();
        std::thread::scope(|threads| {
            threads.spawn(move || _ = answer.send(self.documents.write(&request)));
            loop {
                match answered.recv_timeout(LOOK_EVERY) {
                    Err(RecvTimeoutError::Timeout) => _ = self.tighten(batch)?,
                    outcome => return outcome.map_err(|_| anyhow!("a write ended without an answer"))?,
                }
            }
        })
    }

    /// Takes from the known documents what their files have lost. Returns the keys of those for which that was refused.
    fn tighten(&self, batch: &[RefCell<Ready>]) -> Result<Vec<String>> {
        let (mut look, mut changes) = (self.rules.look(), Changes::default());
        for one in batch {
            let Ready { file, old: Some(old), access, .. } = &mut *one.borrow_mut() else { continue };
            let wanted = self.wanted_now(&mut look, file, old).ok();
            let left = narrowed(&narrowed(&old.access, Some(access)), wanted.as_ref());
            changes.add(old, &left);
            old.access = left;
        }
        Ok(self.apply(changes)?.refused.into_keys().collect())
    }

    /// Gives each document the access that its file had when it was read, and still has. Says whether any was stored.
    fn open(&self, batch: &[RefCell<Ready>], written: Vec<WrittenDocument>) -> Result<bool> {
        let (mut look, mut changes, mut new) = (self.rules.look(), Changes::default(), Vec::new());
        for (one, written) in batch.iter().zip(&written) {
            let Ready { file, old, access, document, .. } = &*one.borrow();
            let has = one.borrow().as_written(written);
            // An earlier revision that stays live gains no readers.
            let has_text =
                document.revision.as_ref() == Some(&has.revision) && written.status != Status::Erased;
            let most = if has_text { access } else { &has.access };
            let wanted =
                self.wanted_now(&mut look, file, &KeptDocument { access: most.clone(), ..has.clone() });
            if let Some(why) = wanted.as_ref().err().filter(|_| file.path().exists()) {
                self.reporter.leave_out(file.path(), Omission::HeldBack, why);
            }
            let mut access = narrowed(most, wanted.ok().as_ref());
            access.labels.extend(has.access.labels.iter().cloned());
            if changes.add(&has, &access.canonical()) && old.is_none() && has_text {
                new.push((one, access));
            }
            if matches!(written.status, Status::Quarantined | Status::Erased) {
                self.backlog.set_aside(file, true);
            }
        }
        // A member cannot name by key a document that its own label or deny hides from it, but can write it again.
        let missing = self.apply(changes)?.missing;
        let hidden = new.iter().filter(|(one, _)| missing.contains(&one.borrow().file.key));
        let again = hidden.map(|(one, access)| NewDocument {
            access: Some(first(access)),
            ..one.borrow().document.clone()
        });
        let again = NewDocuments { documents: again.collect() };
        if !again.documents.is_empty() {
            self.documents.write(&again)?;
        }
        let stored = written.iter().any(|document| document.status == Status::Stored);
        written.into_iter().for_each(|document| self.reporter.written(document));
        Ok(stored)
    }

    fn wanted_now(&self, look: &mut Look, file: &File, document: &KeptDocument) -> Result<Access, String> {
        let root = self.root_of(file.path()).unwrap_or(file.path());
        look.wanted(root, file.path(), Some(document)).map(|wanted| wanted.access)
    }
}
