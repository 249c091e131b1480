//! Mem0's memories, each as its own user's. Writing for other users takes a delegate, as it does over HTTP.

use std::collections::{BTreeMap, HashSet};

use anyhow::Result;
use bailiwick_mem0::{Draft, Ids};
use bailiwick_model::api::{
    Exchange, Exchanged, Me, NewMemories, NewMemory, RecordView, Status, WrittenMemories,
};
use bailiwick_model::json::{self, Object};
use bailiwick_model::{Code, Error, Name, Role};
use serde::Deserialize;
use serde_json::Value;

use super::{Report, Row};
use crate::args::Options;
use crate::batches::{FAULT_OF_INPUT, refusable, sift};
use crate::client::{Client, Local, Method, code_of};

const BATCH: usize = 200;
/// Mem0 makes these again from the text, or has no use for them here.
const DERIVED: [&str; 7] =
    ["hash", "text_lemmatized", "score", "vector", "structured_attributes", "owner", "organization"];

/// A memory as the API answers it, or the payload of a row in the vector store.
#[derive(Deserialize)]
struct Exported {
    id: Value,
    #[serde(alias = "data")]
    memory: String,
    user_id: Option<Name>,
    agent_id: Option<String>,
    app_id: Option<String>,
    run_id: Option<String>,
    session_id: Option<String>,
    role: Option<String>,
    metadata: Option<Object>,
    categories: Option<Vec<String>>,
    created_at: Option<Value>,
    updated_at: Option<Value>,
    expiration_date: Option<String>,
    /// In a payload, every other key is metadata.
    #[serde(flatten)]
    rest: Object,
}

pub fn import(options: &Options, rows: Vec<Row>, report: &mut Report) -> Result<()> {
    let client = Client::connect(options, Local::With(Role::Delegate))?.with_embedder()?;
    let (me, mut keys) = (client.get::<Me>("/v1/me")?, HashSet::new());
    let mut by_user = BTreeMap::<Name, Vec<(String, NewMemory)>>::new();
    for (at, row) in rows {
        match memory(row) {
            Ok((_, memory)) if !keys.insert(memory.key.clone()) => report.lose(&at, "its id came before"),
            Ok((user, memory)) => {
                by_user.entry(user.unwrap_or_else(|| me.subject.clone())).or_default().push((at, memory))
            }
            Err(error) => report.lose(&at, error),
        }
    }
    for (user, mut memories) in by_user {
        // An exchanged token is short-lived, so each step gets a new one.
        let as_user = || match user == me.subject {
            true => Ok(client.clone()),
            false => {
                let exchange = Exchange { subject: user.clone(), groups: Vec::new() };
                client
                    .send(Method::POST, "/v1/token/exchange", &exchange)
                    .map(|Exchanged { access_token, .. }| client.bearing(access_token))
            }
        };
        let query = [
            ("dataset", &*bailiwick_mem0::DATASET.to_string()),
            ("key_prefix", "mem0/"),
            ("text", "false"),
            ("limit", "1000"),
        ];
        let there = match as_user().and_then(|user| user.all::<RecordView>("/v1/memories", &query)) {
            Ok(there) => there
                .into_iter()
                .filter(|one| one.access.is_some())
                .map(|one| one.key)
                .collect::<HashSet<_>>(),
            Err(error) if code_of(&error) == Some(Code::Forbidden) => {
                memories
                    .iter()
                    .for_each(|(at, _)| report.lose(at, format!("it is the user {user:?}'s: {error}")));
                continue;
            }
            Err(error) => return Err(error),
        };
        // What was changed here since the first run is not put back.
        report.unchanged += memories.extract_if(.., |(_, memory)| there.contains(&memory.key)).count();
        if report.dry_run {
            report.imported += memories.len();
            continue;
        }
        for batch in memories.chunks(BATCH) {
            let user = as_user()?;
            for ((at, _), error) in
                sift(batch, &mut |some| refusable(FAULT_OF_INPUT, send(&user, some, report)))?
            {
                report.lose(at, error);
            }
        }
    }
    Ok(())
}

fn memory(row: Value) -> bailiwick_model::Result<(Option<Name>, NewMemory)> {
    let Value::Object(mut row) = row else { return Err(Error::invalid("it is not an object")) };
    if let Some(Value::Object(payload)) = row.remove("payload") {
        row.extend(payload);
    }
    let mut exported: Exported = json::from_value(row.into())?;
    exported.rest.retain(|key, value| !DERIVED.contains(&key.as_str()) && !value.is_null());
    exported.rest.extend(exported.metadata.unwrap_or_default());
    let now = bailiwick_model::Clock::now(&bailiwick_model::SystemClock);
    let created_at = exported.created_at.unwrap_or_else(|| now.to_string().into());
    let ids = Ids {
        user_id: None,
        agent_id: exported.agent_id,
        app_id: exported.app_id,
        run_id: exported.run_id.or(exported.session_id),
    };
    let memory = NewMemory::try_from(Draft {
        text: exported.memory,
        role: exported.role,
        ids,
        metadata: Some(exported.rest),
        categories: exported.categories.unwrap_or_default(),
        updated_at: exported.updated_at.unwrap_or_else(|| created_at.clone()),
        created_at,
        expiration_date: exported.expiration_date,
    })?;
    if memory.text.trim().is_empty() {
        return Err(Error::invalid("it has no text"));
    }
    if memory.expires_at.flatten().is_some_and(|end| end <= now) {
        return Err(Error::invalid("it has expired"));
    }
    let id = exported.id.as_str().map_or_else(|| exported.id.to_string(), Into::into);
    Ok((exported.user_id, NewMemory { key: Some(format!("mem0/{id}")), ..memory }))
}

fn send(client: &Client, batch: &[(String, NewMemory)], report: &mut Report) -> Result<()> {
    let memories = batch.iter().map(|(_, memory)| memory.clone()).collect();
    let written: WrittenMemories = client.send(Method::POST, "/v1/memories", &NewMemories { memories })?;
    for ((at, _), memory) in batch.iter().zip(written.memories) {
        match (memory.reason, memory.status) {
            (Some(reason), _) => report.lose(at, format!("it waits in quarantine. {reason}")),
            (None, Status::Unchanged) => report.unchanged += 1,
            (None, _) => report.imported += 1,
        }
    }
    Ok(())
}
