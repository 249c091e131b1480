//! Mem0's calls and shapes, and what they are in Bailiwick's terms.
//!
//! A Mem0 memory is a private memory of its user in the dataset `mem0`. Its agent, app, run and times are kept in
//! metadata, under names that start with `mem0_`.

pub mod calls;
mod filter;
mod memory;
mod requests;

use bailiwick_model::Name;
pub use memory::{Draft, Memory};
pub use requests::*;

pub const BASE_PATH: &str = "/compat/mem0";
pub const DATASET: Name = Name::literal("mem0");
