//! `quarantine`: the reviewer's queue. On the data directory the operator decides, so that an install with one
//! person is never stuck.

use anyhow::Result;
use bailiwick_model::api::{Decide, Held, Page};
use bailiwick_model::{Ruling, Verdict};
use clap::{Args, Subcommand};

use crate::args::Options;
use crate::client::{Client, Local, Method, segment};
use crate::output::{answer, one_line};

#[derive(Subcommand)]
pub enum Command {
    /// List the writes that wait for review, oldest first
    List {
        /// In the operator's global corpus instead of a tenant
        #[arg(long)]
        global: bool,
    },
    /// Let a write be read
    Release(Decision),
    /// Delete a write; what it would have replaced stays
    Reject(Decision),
}

#[derive(Args)]
pub struct Decision {
    /// As `quarantine list` shows it
    id: String,
    /// Kept with the decision
    #[arg(long)]
    notes: Option<String>,
    /// In the operator's global corpus instead of a tenant
    #[arg(long)]
    global: bool,
}

pub fn run(options: &Options, command: Command) -> Result<()> {
    let connect = |global| Client::connect(options, if global { Local::Operator } else { Local::Custodian });
    let (decision, Decision { id, notes, global }) = match command {
        Command::Release(terms) => (Ruling::Approved, terms),
        Command::Reject(terms) => (Ruling::Rejected, terms),
        Command::List { global } => {
            let page =
                Page::<Held> { items: connect(global)?.all("/v1/quarantine", &[])?, next_cursor: None };
            return answer(options, &page, |page| match page.items.is_empty() {
                true => "Nothing waits for review.".into(),
                false => page.items.iter().map(describe).collect::<Vec<_>>().join("\n\n"),
            });
        }
    };
    let (path, decide) =
        (format!("/v1/quarantine/{}/decision", segment(&id)), Decide { decision, notes, expires_at: None });
    let verdict: Verdict = connect(global)?.send(Method::POST, &path, &decide)?;
    let done = if decision == Ruling::Approved { "Released" } else { "Rejected" };
    answer(options, &verdict, |verdict| format!("{done} {}.", verdict.record))
}

fn describe(held: &Held) -> String {
    let key = held.record.key.iter().map(|key| format!(" {key:?}")).collect::<String>();
    let what = one_line(&format!("{}{key} by {}", held.kind, held.record.provenance.modified_by), 200);
    // Escaped, so that invisible characters show.
    let words = match held.objection.as_ref().and_then(|objection| objection.passage.as_ref()) {
        Some(passage) => format!("{}: {:?}", one_line(&passage.field, 80), passage.excerpt),
        None => format!("{:?}", one_line(held.text.as_deref().unwrap_or_default(), 400)),
    };
    format!("{}  {what}\n   {}\n   {words}", held.id, held.reason)
}

/// Tells the writer of something that was held, and how to go on.
pub fn notice(what: &str, reason: &str) -> String {
    format!("{what} is quarantined. {reason} See `bailiwick quarantine list`.")
}
