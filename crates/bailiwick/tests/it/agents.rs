//! The ways in for agents. The tests with the clients' own libraries are in `python/tests`.

mod data_loss;
mod gateway;
mod import;
mod mcp;
mod mem0;

/// A test number that every card network documents.
const CARD: &str = "4111 1111 1111 1111";
