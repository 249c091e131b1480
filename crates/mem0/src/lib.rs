//! Mem0's shapes, and what they are in Bailiwick's terms. Nothing here does I/O or decides access.
//!
//! A Mem0 memory is a private memory of its user in the dataset `mem0`. Its agent, app, run and times are kept in
//! metadata, under names that start with `mem0_`.

mod filter;
mod memory;
mod requests;

use bailiwick_model::Name;
pub use filter::Selection;
pub use memory::{Draft, Memory, Owner, patch, split_id};
pub use requests::*;

pub const DATASET: Name = Name::literal("mem0");
