//! Splits, analyses and embeds text.
//!
//! Everything here is synchronous, and a text's terms, pieces and vectors depend on that text alone.

pub mod analyse;
pub mod embed;
mod estimate;
pub mod split;
mod window;

pub use estimate::estimate_tokens;
