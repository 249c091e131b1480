//! `key create`, `list`, `rotate` and `revoke`.

use std::time::Duration;

use anyhow::{Context, Result};
use bailiwick_model::api::{Deleted, KeyView, Page, Rotation};
use bailiwick_model::directory::{Caps, Delegation, KeyTerms};
use bailiwick_model::{Name, Principal, Role, Time};
use clap::{Args, Subcommand};

use crate::args::Options;
use crate::client::{Client, Local, Method, segment};
use crate::output::answer;

#[derive(Subcommand)]
pub enum Command {
    /// Create a key and print its secret, which is shown only once
    Create(Box<Create>),
    /// List the keys, without their secrets
    List,
    /// Give a key a new secret, and print it
    Rotate {
        name: Name,
        /// How long the old secret goes on working, such as 10m
        #[arg(long, default_value = "0s", value_parser = humantime::parse_duration)]
        grace: Duration,
    },
    /// Revoke a key, and the tokens that were exchanged for it
    Revoke { name: Name },
}

#[derive(Args)]
pub struct Create {
    name: Name,
    /// Whom the key signs in as
    #[arg(long)]
    subject: Name,
    /// curator, admin, reviewer, auditor, aligner or delegate
    #[arg(long = "role", value_name = "ROLE")]
    roles: Vec<Name>,
    #[arg(long)]
    fleet: Option<Name>,
    /// The agent that acts for the subject
    #[arg(long)]
    agent: Option<Name>,
    /// What provenance, and the write gate, call the way in of all that the key writes
    #[arg(long)]
    pipeline: Option<Name>,
    /// Only in these datasets
    #[arg(long = "dataset", value_name = "DATASET")]
    datasets: Option<Vec<Name>>,
    /// Only records whose labels are all among these
    #[arg(long = "label", value_name = "LABEL")]
    labels: Option<Vec<Name>>,
    /// Only records without labels
    #[arg(long, conflicts_with = "labels")]
    unlabelled: bool,
    #[arg(long)]
    read_only: bool,
    /// For a delegate: only these users and the members of these groups
    #[arg(long, value_name = "PRINCIPAL")]
    acts_for: Option<Vec<Principal>>,
    /// For a delegate: a group that it may add to a user's token
    #[arg(long, value_name = "GROUP")]
    may_add: Vec<Name>,
    /// An RFC 3339 time
    #[arg(long, value_name = "TIME")]
    expires_at: Option<Time>,
}

pub fn run(options: &Options, command: Command) -> Result<()> {
    let client = Client::connect(options, Local::With(Role::Admin))?;
    let path = |name: &Name| format!("/v1/keys/{}", segment(name));
    let secret = |key: KeyView| answer(options, &key, |key| key.key.clone().unwrap_or_default());
    match command {
        Command::Create(new) => secret(client.send(Method::POST, &path(&new.name), &terms(*new))?),
        Command::Rotate { name, grace } => {
            let grace_seconds = grace.as_secs().try_into().context("--grace is too long")?;
            secret(client.send(
                Method::POST,
                &format!("{}/rotation", path(&name)),
                &Rotation { grace_seconds },
            )?)
        }
        Command::List => {
            let page = Page::<KeyView> { items: client.all("/v1/keys", &[])?, next_cursor: None };
            answer(options, &page, |page| page.items.iter().map(describe).collect::<Vec<_>>().join("\n"))
        }
        Command::Revoke { name } => {
            let deleted: Deleted = client.delete(&path(&name))?;
            answer(options, &deleted, |deleted| format!("Revoked the key {:?}.", deleted.id))
        }
    }
}

fn terms(new: Create) -> KeyTerms {
    KeyTerms {
        subject: new.subject,
        roles: new.roles,
        fleet: new.fleet,
        agent: new.agent,
        pipeline: new.pipeline,
        caps: Caps {
            datasets: new.datasets,
            labels: new.labels.or(new.unlabelled.then(Vec::new)),
            read_only: new.read_only,
        },
        delegation: Delegation { subjects: new.acts_for, groups: new.may_add },
        expires_at: new.expires_at,
    }
}

fn describe(KeyView { id, terms, created_at, .. }: &KeyView) -> String {
    let end = terms.expires_at.map(|end| format!(", expires {end}")).unwrap_or_default();
    format!("{id:?}: subject {:?}, roles {:?}, created {created_at}{end}", terms.subject, terms.roles)
}
