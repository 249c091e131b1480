//! The product from outside: through the HTTP routes in process, and through the real binary.
//! One program, because each further one would have to be linked.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod access;
mod agents;
mod align;
mod audit;
mod cluster;
mod commands;
mod configuration;
mod connectors;
mod console;
mod docs;
mod embedders;
mod files;
mod forgetting;
mod graph;
mod identity;
mod ingest;
mod isolation;
mod limits;
mod links;
mod model;
mod outside;
mod parsers;
mod processes;
mod quotas;
mod ranking;
mod records;
mod rotation;
mod scim;
mod sealing;
mod search;
mod selftest;
mod serving;
mod sharepoint;
mod sign_in;
mod stored;
mod support;
