//! Detectors behind the write gate: pure functions from text to findings.

pub mod injection;
