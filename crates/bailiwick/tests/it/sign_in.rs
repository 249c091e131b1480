//! Signing in with the tokens of outside issuers.

mod fake;
mod forgeries;
mod graph;
mod people;
mod presets;
mod real_provider;
mod rotation;
