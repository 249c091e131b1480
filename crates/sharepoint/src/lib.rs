//! Keeps a dataset level with SharePoint libraries and OneDrives.
//!
//! A state file holds what Graph has said: a cursor, the items, and their permissions. It says nothing of the server.
//! Each run brings it up to date, then makes the server's documents match it. So a run may die at any point, and
//! either side may go back in time.

mod delta;
mod discover;
mod graph;
mod people;
mod permission;
mod run;
mod state;
mod state_file;

use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

pub use bailiwick_issuers::entra::{Application, Credential};
use bailiwick_model::api::{KeptDocument, KeyedAccess, SyncReport, WrittenDocument};
use bailiwick_model::{Clock, Name, RecordId, Result};
pub use discover::Source;
use graph::Graph;
pub use graph::Microsoft;
use serde::Serialize;
pub use state_file::StateFile;

pub struct Settings {
    /// Of the connector. Its documents' keys are `NAME/DRIVE/ITEM`.
    pub name: Name,
    pub dataset: Name,
    pub sources: Vec<Source>,
    pub lapse_after_seconds: NonZeroU32,
    /// Permissions are read again after this long, even if no change was announced.
    pub recheck_after: Duration,
    /// A long run asks for new changes this often, so that no revocation waits for its end.
    pub round: Duration,
    /// Deletes the documents of libraries that are no longer among the sources, rather than only closing them.
    pub prune: bool,
}

/// The Bailiwick server, within one dataset.
pub trait Destination {
    /// Whether a file of this name can have text.
    fn takes(&self, name: &str) -> bool;

    fn documents(&self, key_prefix: &str) -> Result<Vec<KeptDocument>>;

    /// The denies, labels and unit that a document was given there stay.
    fn set_access(&self, documents: Vec<KeyedAccess>) -> Result<()>;

    fn delete(&self, keys: Vec<String>) -> Result<()>;

    /// A known document keeps its access, and a new one has no readers.
    fn upload(&self, file: &File, is_new: bool, bytes: &[u8]) -> Result<WrittenDocument>;

    /// Gives a document its file's name and address.
    fn rename(&self, id: RecordId, file: &File) -> Result<()>;

    fn report(&self, report: &SyncReport) -> Result<()>;
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct File {
    pub key: String,
    pub name: String,
    pub uri: String,
    pub revision: String,
}

/// What a run did.
#[derive(Default, Serialize)]
pub struct Report {
    /// How many files the sources have that can have text.
    pub files: usize,
    pub stored: usize,
    pub renamed: usize,
    pub repermissioned: usize,
    pub deleted: usize,
    /// Files that are missing here, out of date or closed to everyone.
    pub left_out: Vec<Omission>,
    /// Sources and libraries that could not be brought up to date.
    pub failed: Vec<Omission>,
    pub notes: Vec<String>,
}

#[derive(Serialize)]
pub struct Omission {
    pub source: String,
    pub reason: String,
}

pub struct SharePoint {
    settings: Settings,
    graph: Graph,
    clock: Arc<dyn Clock>,
    file: StateFile,
}

impl SharePoint {
    pub fn new(settings: Settings, microsoft: Microsoft, file: StateFile, clock: Arc<dyn Clock>) -> Self {
        Self { settings, graph: Graph::new(microsoft, clock.clone()), clock, file }
    }

    /// Fails only if the destination or the state file does. What Graph refuses is in the report.
    pub fn sync(&self, destination: &dyn Destination) -> Result<Report> {
        self.graph.resume();
        run::Run::start(self, destination)?.finish()
    }
}
