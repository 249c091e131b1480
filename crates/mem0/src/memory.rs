//! From a Mem0 memory to a record, and back.

use std::time::Duration;

use bailiwick_model::api::{Description, NewMemory};
use bailiwick_model::json::Object;
use bailiwick_model::{Error, Name, RecordId, Result, Time};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::Serialize;
use serde_json::{Value, json};
use utoipa::ToSchema;

use crate::{Change, DATASET, Ids, Update};

pub const PREFIX: &str = "mem0_";
/// Lists which of the ids a memory has, for the filter `*`.
pub const HAS: &str = "mem0_has";
pub const DAY: Duration = Duration::from_secs(86_400);

pub fn reserved(field: &str) -> String {
    format!("{PREFIX}{field}")
}

/// Unix time, an RFC 3339 time, or a date or a time without a zone, which are taken as UTC.
pub fn instant(value: &Value) -> Result<Time> {
    let spelled = |text: &str| {
        ["", "Z", "T00:00:00Z"].into_iter().find_map(|rest| format!("{text}{rest}").parse().ok())
    };
    let seconds = value
        .as_f64()
        // More would be milliseconds.
        .filter(|seconds| (0.0..1e11).contains(seconds))
        .map(|seconds| Time::from_micros((seconds * 1e6) as i64));
    seconds
        .or_else(|| spelled(value.as_str()?))
        .ok_or_else(|| Error::invalid("expected a date, an RFC 3339 time or Unix time in seconds"))
}

/// A memory is live to the end of its date, in UTC.
fn expiry(date: &str) -> Result<(Time, Time)> {
    let start = format!("{date}T00:00:00Z")
        .parse::<Time>()
        .map_err(|_| Error::invalid("expected YYYY-MM-DD").at("expiration_date"))?;
    Ok((start, start + DAY))
}

fn own_metadata(metadata: Option<Object>) -> Result<Object> {
    let metadata = metadata.unwrap_or_default();
    match metadata.keys().find(|key| key.starts_with(PREFIX)) {
        Some(key) => {
            Err(Error::invalid(format!("{key:?} starts with {PREFIX:?}, which is kept for the server"))
                .at("metadata"))
        }
        None => Ok(metadata),
    }
}

/// A memory to write.
pub struct Draft {
    pub text: String,
    pub role: Option<String>,
    pub ids: Ids,
    pub metadata: Option<Object>,
    pub categories: Vec<String>,
    pub created_at: Value,
    pub updated_at: Value,
    pub expiration_date: Option<String>,
}

impl TryFrom<Draft> for NewMemory {
    type Error = Error;

    fn try_from(draft: Draft) -> Result<Self> {
        let (mut metadata, created_at) = (
            own_metadata(draft.metadata)?,
            instant(&draft.created_at).map_err(|error| error.at("timestamp"))?,
        );
        let expiry = draft.expiration_date.as_deref().map(expiry).transpose()?;
        let Ids { agent_id, app_id, run_id, .. } = draft.ids;
        let ids = [("agent_id", agent_id), ("app_id", app_id), ("run_id", run_id.clone())];
        let ids: Vec<_> = ids.into_iter().filter_map(|(field, id)| Some((field, id?))).collect();
        metadata.insert(HAS.into(), ids.iter().map(|(field, _)| *field).collect());
        metadata.extend(ids.into_iter().map(|(field, id)| (reserved(field), id.into())));
        let updated_at = instant(&draft.updated_at).map_err(|error| error.at("updated_at"))?;
        let times = [
            ("created_at", Some(created_at)),
            ("updated_at", Some(updated_at)),
            ("expiration_date", expiry.map(|(day, _)| day)),
        ];
        metadata.extend(
            times.into_iter().filter_map(|(field, time)| Some((reserved(field), time?.to_string().into()))),
        );
        metadata.extend(
            Some((reserved("categories"), json!(draft.categories))).filter(|_| !draft.categories.is_empty()),
        );
        Ok(Self {
            text: draft.text,
            dataset: Some(DATASET),
            session: run_id,
            speaker: draft.role,
            occurred_at: Some(created_at),
            metadata: Some(metadata),
            expires_at: expiry.map(|(_, end)| Some(end)),
            ..Self::default()
        })
    }
}

/// The merge patch that makes an update. New metadata replaces the old, as in Mem0.
pub fn patch(update: Update, old: &Object, now: Time) -> Result<Object> {
    let (mut patch, mut metadata) = (Object::new(), Object::new());
    if update.metadata.is_some() {
        metadata
            .extend(old.keys().filter(|key| !key.starts_with(PREFIX)).map(|key| (key.clone(), Value::Null)));
        metadata.extend(own_metadata(update.metadata)?.into_iter().map(|(key, new)| {
            let replacing = replacement(old.get(&key), new);
            (key, replacing)
        }));
    }
    if let Some(timestamp) = update.timestamp {
        let time = json!(instant(&timestamp).map_err(|error| error.at("timestamp"))?);
        metadata.insert(reserved("created_at"), time.clone());
        patch.insert("occurred_at".into(), time);
    }
    if let Some(date) = update.expiration_date {
        let (day, end) = date.as_deref().map(expiry).transpose()?.unzip();
        metadata.insert(reserved("expiration_date"), json!(day));
        patch.insert("expires_at".into(), json!(end));
    }
    metadata.insert(reserved("updated_at"), json!(now));
    patch.extend(update.text.map(|text| ("text".into(), text.into())));
    patch.insert("metadata".into(), metadata.into());
    Ok(patch)
}

/// A merge would keep the members of an old object that the new one lacks.
fn replacement(old: Option<&Value>, new: Value) -> Value {
    let (Some(Value::Object(old)), Value::Object(members)) = (old, &new) else { return new };
    let dropped = old.keys().map(|key| (key.clone(), Value::Null));
    dropped
        .chain(members.iter().map(|(key, new)| (key.clone(), replacement(old.get(key), new.clone()))))
        .collect()
}

/// Whose memories a request is about.
#[derive(Clone, Debug)]
pub struct Owner {
    pub subject: Name,
    /// A delegate acts for it. The client names no user when it asks for one memory, so ids then carry the user.
    pub delegated: bool,
}

impl Owner {
    pub fn id_of(&self, record: RecordId) -> String {
        if self.delegated {
            format!("{record}-{}", URL_SAFE_NO_PAD.encode(&*self.subject))
        } else {
            record.to_string()
        }
    }
}

/// The record's id in a memory's id, and the user if it carries one.
pub fn split_id(id: &str) -> Result<(&str, Option<Name>)> {
    let Some((record, user)) = id.split_once('-') else { return Ok((id, None)) };
    let user =
        URL_SAFE_NO_PAD.decode(user).ok().and_then(|bytes| String::from_utf8(bytes).ok()?.parse().ok());
    user.map(|user| (record, Some(user))).ok_or_else(Error::no_such_record)
}

#[derive(Debug, Serialize, ToSchema)]
#[schema(as = Mem0Memory)]
pub struct Memory {
    pub id: String,
    pub memory: String,
    pub user_id: Name,
    pub agent_id: Option<String>,
    pub app_id: Option<String>,
    pub run_id: Option<String>,
    /// The run again: the client finds it here, except in a search.
    pub session_id: Option<String>,
    #[schema(value_type = Option<Object>)]
    pub metadata: Option<Object>,
    pub categories: Vec<String>,
    pub expiration_date: Option<String>,
    pub created_at: String,
    pub updated_at: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub score: Option<f32>,
}

impl Memory {
    pub fn new(owner: &Owner, record: RecordId, text: String, description: Description) -> Self {
        let mut metadata = description.metadata.unwrap_or_default();
        let text_of = |field: &str| Some(metadata.get(&reserved(field))?.as_str()?.to_owned());
        let categories =
            metadata.get(&reserved("categories")).and_then(Value::as_array).into_iter().flatten();
        let memory = Self {
            id: owner.id_of(record),
            memory: text,
            user_id: owner.subject.clone(),
            agent_id: text_of("agent_id"),
            app_id: text_of("app_id"),
            run_id: text_of("run_id"),
            session_id: text_of("run_id"),
            metadata: None,
            categories: categories.filter_map(|category| Some(category.as_str()?.into())).collect(),
            expiration_date: text_of("expiration_date")
                .map(|day| day.chars().take("YYYY-MM-DD".len()).collect()),
            created_at: text_of("created_at").unwrap_or_default(),
            updated_at: text_of("updated_at").unwrap_or_default(),
            score: None,
        };
        metadata.retain(|key, _| !key.starts_with(PREFIX));
        Self { metadata: Some(metadata).filter(|own| !own.is_empty()), ..memory }
    }

    /// All that is known of its past. Replaced text is not kept.
    pub fn history(self, was_reworded: bool) -> Vec<Change> {
        let change = |event: &'static str, new_memory: Option<&String>, at: &String| Change {
            id: format!("{}/{event}", self.id),
            memory_id: self.id.clone(),
            event,
            old_memory: None,
            new_memory: new_memory.cloned(),
            user_id: Some(self.user_id.clone()),
            created_at: self.created_at.clone(),
            updated_at: at.clone(),
            message: was_reworded
                .then_some("Bailiwick keeps no replaced text, so earlier wordings are not shown."),
        };
        let added = change("ADD", Some(&self.memory).filter(|_| !was_reworded), &self.created_at);
        [added]
            .into_iter()
            .chain(was_reworded.then(|| change("UPDATE", Some(&self.memory), &self.updated_at)))
            .collect()
    }
}
