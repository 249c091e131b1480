//! `import`: brings memories over from another server. Everything is keyed, so a second run adds nothing twice.

mod knowledge_graph;
mod mem0;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use clap::{Args, Subcommand};
use serde::Serialize;
use serde_json::Value;

use crate::args::Options;
use crate::output::{answer, one_line};

#[derive(Subcommand)]
pub enum Command {
    /// From Mem0: what get_all answers, or its vector store's rows, as JSON or JSON Lines
    Mem0(Source),
    /// From the reference MCP memory server: its memory.jsonl
    KnowledgeGraph(Source),
}

#[derive(Args)]
pub struct Source {
    file: PathBuf,
    /// Check the file and report, without writing
    #[arg(long)]
    dry_run: bool,
}

#[derive(Default, Serialize)]
struct Report {
    dry_run: bool,
    imported: usize,
    /// There from an earlier run.
    unchanged: usize,
    not_carried_over: Vec<Loss>,
}

#[derive(Serialize)]
struct Loss {
    /// Such as `line 3`, or `item 3` of a list.
    at: String,
    reason: String,
}

impl Report {
    fn lose(&mut self, at: &str, reason: impl std::fmt::Display) {
        self.not_carried_over.push(Loss { at: at.into(), reason: reason.to_string() });
    }
}

/// A value of the file, and its place there.
type Row = (String, Value);

pub fn run(options: &Options, command: Command) -> Result<()> {
    let (Command::Mem0(Source { file, dry_run }) | Command::KnowledgeGraph(Source { file, dry_run })) =
        &command;
    let mut report = Report { dry_run: *dry_run, ..Report::default() };
    let rows = read(file, &mut report)?;
    match command {
        Command::Mem0(_) => mem0::import(options, rows, &mut report)?,
        Command::KnowledgeGraph(_) => knowledge_graph::import(options, rows, &mut report)?,
    }
    answer(options, &report, |Report { dry_run, imported, unchanged, not_carried_over }| {
        let losses =
            not_carried_over.iter().map(|Loss { at, reason }| format!("\n  {at}: {}", one_line(reason, 300)));
        let verb = if *dry_run { "Would import" } else { "Imported" };
        format!(
            "{verb} {imported}; {unchanged} there already; {} not carried over.{}",
            not_carried_over.len(),
            losses.collect::<String>()
        )
    })?;
    if !report.not_carried_over.is_empty() {
        bail!("not all of the file was carried over");
    }
    Ok(())
}

/// The items of a list, or of an answer that holds one, or else a value on each line.
fn read(file: &Path, report: &mut Report) -> Result<Vec<Row>> {
    let bytes = std::fs::read(file).with_context(|| file.display().to_string())?;
    // A guess at the encoding would let one bad byte garble every other line.
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    if let Some(at) = text.lines().position(|line| is_malformed && line.contains(char::REPLACEMENT_CHARACTER))
    {
        bail!("{}: line {} is not UTF-8", file.display(), at + 1);
    }
    let numbered =
        |items: Vec<Value>| (1..).zip(items).map(|(number, item)| (format!("item {number}"), item)).collect();
    let first = text.lines().map(str::trim).find(|line| !line.is_empty()).unwrap_or_default();
    match serde_json::from_str::<Value>(&text) {
        Ok(Value::Array(items)) => return Ok(numbered(items)),
        Ok(Value::Object(mut whole)) => {
            if let Some(Value::Array(items)) =
                ["results", "memories"].into_iter().find_map(|list| whole.remove(list))
            {
                if whole.get("next").is_some_and(Value::is_string) {
                    report.lose("next", "the file is one page of several; import the others too");
                }
                if whole.get("relations").and_then(Value::as_array).is_some_and(|all| !all.is_empty()) {
                    report.lose("relations", "Mem0's graph is not imported");
                }
                return Ok(numbered(items));
            }
        }
        Err(error) if first == "{" || first.starts_with('[') => bail!("{}: {error}", file.display()),
        _ => {}
    }
    let mut rows = Vec::new();
    for (number, line) in (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty()) {
        match serde_json::from_str(line) {
            Ok(value) => rows.push((format!("line {number}"), value)),
            Err(error) => report
                .lose(&format!("line {number}"), format!("it is not JSON, from column {}", error.column())),
        }
    }
    Ok(rows)
}
