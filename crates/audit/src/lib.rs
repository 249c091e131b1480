//! Evidence: what an audit event holds, and the chains that make a change to one show.

mod chain;
mod event;

pub use chain::{Link, Pending, Tip, Verifier};
pub use event::{Action, EntryChange, Event, Grantee, Outcome, Pseudonym, Screening, Touch};
