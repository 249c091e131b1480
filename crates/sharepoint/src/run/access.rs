//! Reading permissions, and giving documents the readers that follow from them.

use std::collections::{BTreeMap, BTreeSet};

use bailiwick_model::api::KeyedAccess;
use bailiwick_model::{Access, Code, Privilege, Result, Share, Time};

use super::{Place, Run};
use crate::graph::Fault;
use crate::people::{Readers, UNMAPPED};
use crate::permission::{Permission, Unmapped, grants};
use crate::state::{Cause, Children, Permissions};

/// Of the principals in one request.
const BATCH: usize = 50_000;
const BATCH_DOCUMENTS: usize = 1000;

#[derive(Clone, Copy, PartialEq)]
pub enum Change {
    Any,
    OnlyNarrow,
}

impl Run<'_> {
    pub(super) fn publish_all(&mut self, change: Change) -> Result<()> {
        let places: Vec<_> =
            self.items().filter(|(_, item)| self.is_wanted(item)).map(|(place, _)| place).collect();
        self.publish(&places, change)
    }

    /// A library's root inherits from its site, of which no delta query tells. So it is read in every round.
    pub(super) fn reread_roots(&mut self) -> Result<()> {
        let roots = self.items().filter(|(_, item)| item.parent.is_none()).map(|(place, _)| place);
        let mut children = BTreeMap::new();
        for place in roots.collect::<Vec<_>>() {
            if let Some(root) = self.item_mut(&place) {
                root.doubt(Cause::Unannounced, root.read_at);
            }
            if self.sync.graph.halted().is_none() {
                self.reread(&place, &mut children)?;
            }
        }
        Ok(())
    }

    /// Returns whether no doubt is left. Folders come first, since each settles what many files have lost.
    pub(super) fn reread_doubted(&mut self) -> Result<bool> {
        let mut children = BTreeMap::new();
        loop {
            let doubted = self.items().filter_map(|(place, item)| {
                let is_folder = item.content.is_none();
                let doubt = item.doubt.filter(|_| is_folder || self.document(&place).is_some())?;
                if doubt.cause == Cause::Unannounced && self.reread.contains(&place) {
                    return None;
                }
                // A new folder hides no revocation, and is read only so that its next change can be told.
                let is_new = is_folder && item.permissions == Permissions::NotRead;
                Some((item.parent.is_some(), is_new, doubt.cause, !is_folder, doubt.since, place))
            });
            let queue: Vec<_> =
                doubted.collect::<BTreeSet<_>>().into_iter().map(|(.., place)| place).collect();
            let mut has_spread = false;
            let is_through = self.work_through(queue, |run, place| {
                // While Graph is out of reach, what is not known to have changed is left to lapse.
                let cause = run.item(place).and_then(|item| item.doubt).map(|doubt| doubt.cause);
                if run.sync.graph.halted().is_none() || cause < Some(Cause::Unannounced) {
                    has_spread |= run.reread(place, &mut children)?;
                }
                Ok(())
            })?;
            if !(is_through && has_spread) {
                return Ok(is_through);
            }
        }
    }

    /// In case Graph has failed to announce a change. Returns whether none is left.
    pub(super) fn reread_aged(&mut self) -> Result<bool> {
        let (now, after) = (self.now(), self.sync.settings.recheck_after);
        let aged = self.items().filter(|(place, item)| {
            item.read_at + after <= now && self.document(place).is_some() && !self.reread.contains(place)
        });
        let queue = aged.map(|(place, _)| place).collect();
        self.work_through(queue, |run, place| {
            if run.sync.graph.halted().is_some() {
                return Ok(());
            }
            let old = run.read_permissions(place);
            // No delta query would tell of it again, if this run died.
            if run.item(place).is_some_and(|item| item.permissions != old) {
                run.sync.file.write(&run.state)?;
            }
            run.publish(std::slice::from_ref(place), Change::Any)
        })
    }

    /// Returns whether it was a folder whose change has put other items in doubt.
    fn reread(&mut self, place: &Place, children: &mut BTreeMap<String, Children>) -> Result<bool> {
        let since = self.item(place).and_then(|item| item.doubt).map(|doubt| doubt.since).unwrap_or_default();
        let old = self.read_permissions(place);
        let Some(drive) = self.state.drives.get_mut(&place.0) else { return Ok(false) };
        let folder = drive.items.get(&place.1).filter(|item| item.content.is_none());
        let Some((new, is_root)) = folder.map(|folder| (folder.permissions.clone(), folder.parent.is_none()))
        else {
            return self.publish(std::slice::from_ref(place), Change::Any).map(|()| false);
        };
        let lost = match (old, new) {
            // The root may have changed, unannounced, since files were read.
            (Permissions::NotRead, _) if !is_root => return Ok(false),
            (old, new) if old == new => return Ok(false),
            (Permissions::Granted(old), Permissions::Granted(new)) => &old - &new,
            _ => BTreeSet::new(),
        };
        // Reading each file's own can take hours, so until then all are taken to inherit the loss.
        let below = children.entry(place.0.clone()).or_insert_with(|| drive.children()).below([&place.1]);
        let mut files = Vec::new();
        for id in below {
            let Some(item) = drive.items.get_mut(&id) else { continue };
            item.doubt(Cause::FolderChanged, since);
            if let (Some(_), Permissions::Granted(grants)) = (&item.content, &mut item.permissions) {
                grants.retain(|grant| !lost.contains(grant));
                files.push((place.0.clone(), id));
            }
        }
        // No delta query would tell of it again, if this run died.
        if is_root && !lost.is_empty() {
            self.sync.file.write(&self.state)?;
        }
        self.publish(&files, Change::OnlyNarrow).map(|()| true)
    }

    /// Asks Graph, and returns what was known before.
    pub(super) fn read_permissions(&mut self, place: &Place) -> Permissions {
        let (graph, read_at) = (&self.sync.graph, self.now());
        let listed =
            graph.list::<Permission>(graph.url(&["drives", &place.0, "items", &place.1, "permissions"]));
        self.reread.insert(place.clone());
        let Some(item) = self.item_mut(place) else { return Permissions::NotRead };
        let new = match listed.map(|permissions| grants(&permissions)) {
            Ok(Ok(grants)) => Permissions::Granted(grants),
            Ok(Err(Unmapped)) => Permissions::Closed(UNMAPPED.into()),
            // Its files have permissions of their own. It stays in doubt, and so holds back the confirmation.
            Err(Fault::Other(_)) if item.content.is_none() => {
                item.doubt.iter_mut().for_each(|doubt| doubt.cause = Cause::Unannounced);
                return item.permissions.clone();
            }
            Err(fault) => Permissions::Closed(format!("its permissions could not be read: {fault}")),
        };
        (item.read_at, item.doubt) = (read_at, None);
        std::mem::replace(&mut item.permissions, new)
    }

    /// Gives these files' documents their readers. One that is in doubt, or lacks its file's text, only loses some.
    pub(super) fn publish(&mut self, places: &[Place], change: Change) -> Result<()> {
        let mut changes = Vec::new();
        for place in places {
            let Some(mut wanted) = self.readers(place) else { continue };
            let Some((document, item)) = self.document(place).zip(self.item(place)) else { continue };
            let present = readers_in(&document.access);
            // A file is often shared only once something has been taken out of it.
            let is_behind =
                item.content.as_ref().is_some_and(|content| content.revision != document.revision);
            if change == Change::OnlyNarrow || item.doubt.is_some() || is_behind {
                // By name alone: `everyone` does not stand for a guest.
                wanted.retain(|reader, until| {
                    present.get(reader).inspect(|end| *until = (*until).min(**end)).is_some()
                });
            }
            changes.extend((wanted != present).then(|| (document.key.clone(), wanted)));
        }
        self.set_readers(changes)
    }

    /// `None` if its permissions were never read.
    pub(super) fn readers(&mut self, place: &Place) -> Option<Readers> {
        let (site, item) =
            (&self.libraries.get(&place.0)?.site_url, self.state.drives.get(&place.0)?.items.get(&place.1)?);
        let found = match &item.permissions {
            Permissions::NotRead => return None,
            Permissions::Closed(reason) => Err(reason.clone()),
            Permissions::Granted(grants) => self.people.readers(site, grants),
        };
        match &found {
            Ok(_) => self.closed.remove(place),
            Err(reason) => self.closed.insert(place.clone(), format!("nobody reads it, since {reason}")),
        };
        Some(found.unwrap_or_default())
    }

    pub(super) fn set_readers(&mut self, changes: Vec<(String, Readers)>) -> Result<()> {
        let (mut batch, mut size) = (Vec::new(), 0);
        for (key, readers) in changes {
            if self.documents.get(&key).is_none_or(|document| readers_in(&document.access) == readers) {
                continue;
            }
            size += readers.len();
            batch.push((key, granting(readers)));
            if size >= BATCH || batch.len() == BATCH_DOCUMENTS {
                self.send_access(&std::mem::take(&mut batch))?;
                size = 0;
            }
        }
        if batch.is_empty() { Ok(()) } else { self.send_access(&batch) }
    }

    fn send_access(&mut self, batch: &[(String, Access)]) -> Result<()> {
        let request =
            batch.iter().map(|(key, access)| KeyedAccess { key: key.clone(), access: access.clone().into() });
        match (self.destination.set_access(request.collect()), batch) {
            // More readers than the server allows must not leave the old ones in place, nor hold up other files.
            (Err(error), [(key, access)]) if error.code == Code::TooLarge && *access != Access::default() => {
                self.closed.insert(self.place_of(key), format!("nobody reads it: {error}"));
                self.set_readers(vec![(key.clone(), Readers::new())])
            }
            (Err(error), [_, _, ..]) if error.code == Code::TooLarge => {
                batch.chunks(1).try_for_each(|one| self.send_access(one))
            }
            (sent, _) => {
                sent?;
                for (key, access) in batch {
                    self.documents.entry(key.clone()).and_modify(|document| document.access = access.clone());
                    self.repermissioned.insert(key.clone());
                }
                Ok(())
            }
        }
    }
}

/// Everyone whom an access names as a reader.
fn readers_in(access: &Access) -> Readers {
    let timed =
        access.shares.iter().map(|share| (share.principal.clone(), share.until.unwrap_or(Time::NEVER)));
    timed
        .chain(access.owner.iter().chain(&access.readers).map(|reader| (reader.clone(), Time::NEVER)))
        .collect()
}

/// A permission that expires becomes a share, which the server ends by itself.
fn granting(readers: Readers) -> Access {
    let (standing, timed): (Vec<_>, Vec<_>) =
        readers.into_iter().partition(|(_, until)| *until == Time::NEVER);
    let share = |(principal, until)| Share { principal, rights: vec![Privilege::Read], until: Some(until) };
    Access {
        readers: standing.into_iter().map(|(reader, _)| reader).collect(),
        shares: timed.into_iter().map(share).collect(),
        ..Access::default()
    }
}
