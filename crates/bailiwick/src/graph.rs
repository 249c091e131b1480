//! `graph export`.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use bailiwick_model::api::{ExportGraph, GraphFormat};
use clap::{Subcommand, ValueEnum};
use tempfile::NamedTempFile;

use crate::args::Options;
use crate::client::{Client, Local};
use crate::output::answer;

#[derive(Subcommand)]
pub enum Command {
    /// Write the memories, edges and assertions that you may read to files
    Export {
        /// The file for GraphML; the folder for Neo4j's nodes.csv and relationships.csv
        path: PathBuf,
        #[arg(long, value_enum, default_value_t = Format::Graphml)]
        format: Format,
        /// Put no apostrophe before a CSV cell that a spreadsheet would run as a formula
        #[arg(long)]
        verbatim: bool,
    },
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    Graphml,
    Neo4j,
}

pub fn run(options: &Options, Command::Export { path, format, verbatim }: Command) -> Result<()> {
    let wanted = match format {
        Format::Graphml => vec![(GraphFormat::Graphml, path)],
        // In this order, an edge that is written meanwhile is not left without its ends.
        Format::Neo4j => vec![
            (GraphFormat::Neo4jRelationships, path.join("relationships.csv")),
            (GraphFormat::Neo4jNodes, path.join("nodes.csv")),
        ],
    };
    let (client, mut staged) = (Client::connect(options, Local::Member)?, Vec::new());
    for (format, file) in &wanted {
        let query = serde_urlencoded::to_string(ExportGraph { format: *format, verbatim })?;
        let contents = client.download(&format!("/v1/graph/export?{query}"))?;
        staged.push(stage(file, &contents).with_context(|| format!("cannot write {}", file.display()))?);
    }
    let files: Vec<_> = wanted.into_iter().map(|(_, file)| file).collect();
    for (staged, file) in staged.into_iter().zip(&files) {
        staged
            .persist(file)
            .map_err(|failure| failure.error)
            .with_context(|| format!("cannot write {}", file.display()))?;
    }
    answer(options, &files, |files| {
        files.iter().map(|file| format!("Wrote {}.", file.display())).collect::<Vec<_>>().join("\n")
    })
}

/// Beside its destination, and readable only by its owner.
fn stage(file: &Path, contents: &[u8]) -> std::io::Result<NamedTempFile> {
    let file = std::path::absolute(file)?;
    let folder = file.parent().unwrap_or(&file);
    std::fs::create_dir_all(folder)?;
    let mut staged = NamedTempFile::new_in(folder)?;
    staged.write_all(contents).map(|()| staged)
}
