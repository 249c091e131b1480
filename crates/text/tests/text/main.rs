//! The crate through its public interface. The local model is the real one, downloaded on first use.

#![cfg(test)]

mod analyse;
mod estimate;
mod files;
mod local;
mod remote;
mod spec;
mod split;

mod support;
