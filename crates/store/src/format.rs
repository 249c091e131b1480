//! The version of all that is stored, and the steps from each version to the next.

use std::cmp::Ordering;

use bailiwick_model::{Error, Result};

/// What turns one format into the next. Sealed values stay as they are, so their types must go on reading old ones.
#[derive(Clone, Copy)]
pub struct Step {
    /// Statements, by the name of the database files that they are for.
    pub sqlite: &'static [(&'static str, &'static str)],
    pub postgres: &'static str,
}

/// From format 1 on. A step that was released never changes.
pub const STEPS: &[Step] = &[];

pub const FORMAT_VERSION: u32 = format_after(STEPS);

pub(crate) const fn format_after(steps: &[Step]) -> u32 {
    steps.len() as u32 + 1
}

/// The steps that data of this format has yet to take.
pub(crate) fn remaining(steps: &[Step], format: u32) -> &[Step] {
    format.checked_sub(1).and_then(|taken| steps.get(taken as usize..)).unwrap_or_default()
}

pub(crate) fn admit(format: u32) -> Result<()> {
    match format.cmp(&FORMAT_VERSION) {
        Ordering::Less => Err(Error::unavailable(format!(
            "the data has format {format}, and this release uses {FORMAT_VERSION}; see `bailiwick upgrade --help`"
        ))),
        Ordering::Equal => Ok(()),
        Ordering::Greater => Err(later_format()),
    }
}

/// A process that meets this while it runs has been superseded, and should stop.
pub fn later_format() -> Error {
    Error::unavailable(format!(
        "the data belongs to a later release, and this one reads formats up to {FORMAT_VERSION}; upgrade Bailiwick"
    ))
}
