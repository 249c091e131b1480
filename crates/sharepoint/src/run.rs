//! One run, in rounds. Each round takes in Graph's changes, applies whatever takes access away, and only then
//! fetches content, until its time is up.

mod access;
mod content;
mod removal;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use access::Change;
use bailiwick_model::api::{KeptDocument, SyncReport};
use bailiwick_model::directory::SyncOutcome;
use bailiwick_model::{Result, Time};

use crate::discover::Library;
use crate::graph::{Fault, below};
use crate::people::People;
use crate::state::{Cause, Drive, Item, Permissions, State};
use crate::{Destination, File, Omission, Report, SharePoint};

/// The ids of a drive and of an item in it.
type Place = (String, String);

pub struct Run<'a> {
    sync: &'a SharePoint,
    destination: &'a dyn Destination,
    state: State,
    /// What the server has, by key.
    documents: BTreeMap<String, KeptDocument>,
    /// The drives whose state is current, by id.
    libraries: BTreeMap<String, Library>,
    /// The drives that Graph would not tell of, by id.
    failing: BTreeMap<String, Fault>,
    people: People<'a>,
    round_ends: Time,
    /// Nothing is tried twice in a run unless it has changed, so a run ends.
    reread: BTreeSet<Place>,
    fetched: BTreeSet<File>,
    /// By key.
    repermissioned: BTreeSet<String>,
    /// Why a file is closed, and why its content is behind.
    closed: BTreeMap<Place, String>,
    behind: BTreeMap<Place, String>,
    report: Report,
}

impl<'a> Run<'a> {
    pub fn start(sync: &'a SharePoint, destination: &'a dyn Destination) -> Result<Self> {
        let (state, settings) = (sync.file.read::<State>()?, &sync.settings);
        let unopened =
            "the state file is damaged or of another credential, so all permissions are read again";
        let notes = Vec::from_iter(state.is_none().then(|| unopened.to_owned()));
        // Before any document, so that none outlasts a connector that dies.
        let lapse_after_seconds = Some(Some(settings.lapse_after_seconds));
        let running = SyncReport::new(SyncOutcome::Running, Some(settings.dataset.clone()));
        destination.report(&SyncReport { lapse_after_seconds, ..running })?;
        let documents = destination.documents(&format!("{}/", settings.name))?;
        Ok(Self {
            sync,
            destination,
            state: state.unwrap_or_default(),
            documents: documents.into_iter().map(|document| (document.key.clone(), document)).collect(),
            libraries: BTreeMap::new(),
            failing: BTreeMap::new(),
            people: People::new(&sync.graph),
            round_ends: Time::default(),
            reread: BTreeSet::new(),
            fetched: BTreeSet::new(),
            repermissioned: BTreeSet::new(),
            closed: BTreeMap::new(),
            behind: BTreeMap::new(),
            report: Report { notes, ..Report::default() },
        })
    }

    pub fn finish(mut self) -> Result<Report> {
        let has_state = !self.state.drives.is_empty();
        let (gone, is_refused) = self.discover();
        // With no word from the state or from Graph, as after a mistyped secret, every document would seem to be of no
        // source. And the file may yet open under the right credential.
        let is_blind =
            !has_state && self.libraries.is_empty() && !self.report.failed.is_empty() && !is_refused;
        let (outcome, saved) = match is_blind {
            true => (Ok(()), Ok(())),
            false => (self.rounds(&gone), self.sync.file.write(&self.state)),
        };
        self.sum_up();
        let (ending, message) = match (&outcome, self.report.failed.len()) {
            (Err(_), _) => (SyncOutcome::Failed, Some("The run was cut short; its output says why.".into())),
            (_, 0) if self.report.left_out.is_empty() => (SyncOutcome::Succeeded, None),
            (_, 0) => (
                SyncOutcome::Incomplete,
                Some("Some files are left out; the run's output names them.".into()),
            ),
            (_, failed) => (
                SyncOutcome::Failed,
                Some(format!("{failed} of its sources failed; first, {}.", self.report.failed[0].reason)),
            ),
        };
        let reported = self.destination.report(&SyncReport {
            documents: Some(self.report.files as u64),
            left_out: Some(self.report.left_out.len() as u64),
            message,
            ..SyncReport::new(ending, Some(self.sync.settings.dataset.clone()))
        });
        outcome.and(saved).and(reported).map(|()| self.report)
    }

    fn rounds(&mut self, gone: &BTreeSet<String>) -> Result<()> {
        self.doubt_the_unannounced();
        loop {
            self.people = People::new(&self.sync.graph);
            self.take_changes();
            self.remove_documents(gone)?;
            self.publish_all(Change::OnlyNarrow)?;
            self.reread_roots()?;
            self.round_ends = self.now() + self.sync.settings.round;
            let is_access_done = self.reread_doubted()?;
            // Only now: a run that died may have applied a revocation that the state file has yet to learn of.
            if is_access_done && self.sync.graph.halted().is_none() {
                self.publish_all(Change::Any)?;
            }
            self.confirm()?;
            let is_done = is_access_done && self.fetch_content()? && self.reread_aged()?;
            if is_done || self.sync.graph.halted().is_some() {
                return Ok(());
            }
            self.sync.file.write(&self.state)?;
        }
    }

    /// Finds the libraries. Returns the drives that their sites no longer have, and whether Graph refused any source.
    fn discover(&mut self) -> (BTreeSet<String>, bool) {
        let (graph, mut gone, mut is_refused) = (&self.sync.graph, BTreeSet::new(), false);
        for source in &self.sync.settings.sources {
            let name = source.to_string();
            let known: Vec<_> = self
                .state
                .drives
                .iter()
                .filter(|(_, drive)| drive.source == name)
                .map(|(id, _)| id.clone())
                .collect();
            let ids = match graph.drives_of(source) {
                Ok(ids) => ids,
                Err(fault) => {
                    is_refused |= fault.is_refusal();
                    self.report.failed.push(Omission { source: name, reason: fault.to_string() });
                    self.failing.extend(known.into_iter().map(|id| (id, fault.clone())));
                    continue;
                }
            };
            gone.extend(known.into_iter().filter(|id| !ids.contains(id)));
            for id in ids {
                self.state.drives.entry(id.clone()).or_default().source.clone_from(&name);
                match graph.library(&id) {
                    Ok(library) => _ = self.libraries.insert(id, library),
                    Err(fault) => self.fail(id, fault),
                }
            }
        }
        self.failing.retain(|id, _| !self.libraries.contains_key(id));
        for Library { url, .. } in self.libraries.values().filter(|library| !library.announces) {
            let note =
                format!("{url}: without full control of the site, each run reads every permission again");
            self.report.notes.push(note);
        }
        (gone, is_refused || self.failing.values().any(Fault::is_refusal))
    }

    fn fail(&mut self, drive: String, fault: Fault) {
        let source = self
            .libraries
            .remove(&drive)
            .map_or_else(|| format!("drive {drive}"), |library| library.url.into());
        self.report.failed.push(Omission { source, reason: fault.to_string() });
        self.failing.insert(drive, fault);
    }

    fn doubt_the_unannounced(&mut self) {
        for (id, drive) in &mut self.state.drives {
            let Some(library) = self.libraries.get(id) else { continue };
            for item in drive.items.values_mut() {
                let is_closed = matches!(item.permissions, Permissions::Closed(_));
                if !library.announces || is_closed {
                    item.doubt(Cause::Unannounced, item.read_at);
                }
            }
        }
    }

    fn take_changes(&mut self) {
        for library in self.libraries.values().cloned().collect::<Vec<_>>() {
            let (asked_at, drive) = (self.now(), self.state.drives.entry(library.id.clone()).or_default());
            match self.sync.graph.delta(&library, drive.cursor.as_ref()) {
                Ok(delta) => {
                    // A resync does not say whose permissions changed, so none counts as read in this run.
                    if delta.is_whole {
                        self.reread.retain(|(id, _)| *id != library.id);
                    }
                    drive.apply(delta, library.announces, asked_at);
                }
                Err(fault) => self.fail(library.id, fault),
            }
        }
    }

    /// Tells the server as of when every open document's access is right.
    fn confirm(&self) -> Result<()> {
        let mut earliest = self.now();
        for (id, drive) in self.state.drives.iter().filter(|(id, _)| self.is_open(id)) {
            earliest = earliest.min(drive.asked_at);
            for (item_id, item) in &drive.items {
                let counts = match item.permissions {
                    Permissions::Closed(_) => false,
                    Permissions::Granted(_) if item.content.is_none() => true,
                    _ => self.documents.contains_key(&self.key(id, item_id)),
                };
                let unannounced = (!drive.announced).then_some(item.read_at);
                let right_at = item.doubt.map(|doubt| doubt.since).or(unannounced);
                earliest = right_at.filter(|_| counts).map_or(earliest, |time| time.min(earliest));
            }
        }
        let running = SyncReport::new(SyncOutcome::Running, Some(self.sync.settings.dataset.clone()));
        // A run that reached nothing confirms nothing.
        let access_confirmed_at = Some(earliest).filter(|_| !self.libraries.is_empty());
        self.destination.report(&SyncReport { access_confirmed_at, ..running })
    }

    /// Whether a drive's documents keep their readers. One that has failed for long is closed, so that it does not
    /// make the others lapse.
    fn is_open(&self, id: &str) -> bool {
        let grace = Duration::from_secs(self.sync.settings.lapse_after_seconds.get().into()) / 2;
        match (self.failing.get(id), self.state.drives.get(id)) {
            (Some(fault), _) if fault.is_refusal() => false,
            (Some(_), Some(drive)) => self.libraries.is_empty() || self.now() < drive.asked_at + grace,
            _ => self.libraries.contains_key(id),
        }
    }

    fn sum_up(&mut self) {
        let (mut files, mut left_out) = (0, Vec::new());
        for (place, item) in self.items().filter(|(_, item)| self.is_wanted(item)) {
            files += 1;
            let revision = item.content.as_ref().map(|content| &content.revision);
            let is_current =
                self.document(&place).is_some_and(|one| !one.quarantined && Some(&one.revision) == revision);
            let refused =
                item.refusal.as_ref().filter(|refusal| !is_current && Some(&refusal.revision) == revision);
            let reason =
                self.closed.get(&place).or(self.behind.get(&place)).or(refused.map(|one| &one.reason));
            let named = reason.zip(self.file(&place));
            left_out
                .extend(named.map(|(reason, file)| Omission { source: file.uri, reason: reason.clone() }));
        }
        (self.report.files, self.report.left_out) = (files, left_out);
        self.report.repermissioned = self.repermissioned.len();
        if let Some(fault) = self.sync.graph.halted().filter(|_| self.report.failed.is_empty()) {
            self.report.failed.push(Omission { source: "Microsoft Graph".into(), reason: fault.to_string() });
        }
    }

    /// Those of the drives that are current.
    fn items(&self) -> impl Iterator<Item = (Place, &Item)> {
        let drives = self.state.drives.iter().filter(|(id, _)| self.libraries.contains_key(*id));
        drives.flat_map(|(drive, Drive { items, .. })| {
            items.iter().map(|(id, item)| ((drive.clone(), id.clone()), item))
        })
    }

    fn item(&self, (drive, id): &Place) -> Option<&Item> {
        self.state.drives.get(drive)?.items.get(id)
    }

    fn item_mut(&mut self, (drive, id): &Place) -> Option<&mut Item> {
        self.state.drives.get_mut(drive)?.items.get_mut(id)
    }

    fn is_wanted(&self, item: &Item) -> bool {
        item.content.is_some() && self.destination.takes(&item.name)
    }

    /// Ids outlast renames and moves.
    fn key(&self, drive: &str, item: &str) -> String {
        format!("{}/{drive}/{item}", self.sync.settings.name)
    }

    /// The reverse of [`Run::key`].
    fn place_of(&self, key: &str) -> Place {
        let ids = key.get(self.sync.settings.name.len() + 1..).and_then(|ids| ids.split_once('/'));
        ids.map(|(drive, item)| (drive.into(), item.into())).unwrap_or_default()
    }

    fn document(&self, (drive, id): &Place) -> Option<&KeptDocument> {
        self.documents.get(&self.key(drive, id))
    }

    fn file(&self, place: &Place) -> Option<File> {
        let ((drive, id), item) = (place, self.item(place)?);
        Some(File {
            key: self.key(drive, id),
            name: item.name.clone(),
            uri: below(&self.libraries.get(drive)?.url, self.state.drives.get(drive)?.path(id)).into(),
            revision: item.content.as_ref()?.revision.clone(),
        })
    }

    fn now(&self) -> Time {
        self.sync.clock.now()
    }

    /// Does `work` for each place until the round's time is up. Returns whether it came to the end.
    fn work_through(
        &mut self,
        places: Vec<Place>,
        mut work: impl FnMut(&mut Self, &Place) -> Result<()>,
    ) -> Result<bool> {
        for (done, place) in places.iter().enumerate() {
            // Once Graph is halted the rest is quick, and there is no next round.
            if done > 0 && self.round_ends <= self.now() && self.sync.graph.halted().is_none() {
                return Ok(false);
            }
            work(self, place)?;
        }
        Ok(true)
    }
}
