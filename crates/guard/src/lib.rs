//! Detectors behind the write gate and the data-loss gate: pure functions from text to findings.

pub mod injection;
pub mod sensitive;
