//! Evidence: what an audit event holds, the chains and checkpoints that make a change to one show, and what
//! auditors are told.

pub mod answer;
mod chain;
mod checkpoint;
mod event;
mod revision;
mod term;

pub use chain::{Link, Pending, Tip, Verifier};
pub use checkpoint::{Checkpoint, Span};
pub use event::{Action, Alert, EntryChange, Event, Grantee, Outcome, Pseudonym, Screening, Touch};
pub use revision::revision_of;
pub use term::Term;
