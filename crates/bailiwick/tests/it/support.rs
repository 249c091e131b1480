//! Two ways to a running product, [`World`] in this process and [`Install`] as real processes, and a
//! [`Person`] who calls either.

mod cluster;
mod embedder;
mod folders;
mod install;
mod person;
mod world;

pub use cluster::Cluster;
pub use embedder::GatedEmbedder;
pub use folders::{copy_folder, files_in};
pub use install::{Install, Server};
pub use person::{Answer, Person, escaped, texts, tool_call};
pub use world::{Identity, World};

/// Whether these programs are installed. If not, a test says that it is skipped; in CI, nothing is.
pub fn has_programs(programs: &[&str]) -> bool {
    let missing = programs
        .iter()
        .find(|program| std::process::Command::new(program).arg("--version").output().is_err());
    missing.into_iter().for_each(|program| bailiwick_store::postgres::scratch::skip(program));
    missing.is_none()
}
