//! What the client sends and gets. It passes on any keyword that it is given, so most unknown fields are ignored.

use bailiwick_model::json::{Object, nullable};
use bailiwick_model::{Error, Name, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::{IntoParams, ToSchema};

use crate::Memory;

/// Whose memory it is, and through what it came.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[schema(as = Mem0Ids)]
pub struct Ids {
    pub user_id: Option<Name>,
    pub agent_id: Option<String>,
    pub app_id: Option<String>,
    pub run_id: Option<String>,
}

#[derive(Debug, Deserialize, ToSchema)]
#[schema(as = Mem0Message)]
pub struct Message {
    pub role: String,
    /// A turn that only calls a tool has none.
    pub content: Option<String>,
}

#[derive(Debug, Deserialize, ToSchema)]
#[schema(as = Mem0Add)]
pub struct Add {
    pub messages: Vec<Message>,
    #[serde(flatten)]
    pub ids: Ids,
    /// The ids can come here too.
    pub filters: Option<Ids>,
    #[schema(value_type = Option<Object>)]
    pub metadata: Option<Object>,
    pub infer: Option<bool>,
    /// Unix time.
    pub timestamp: Option<Value>,
    pub expiration_date: Option<String>,
}

impl Add {
    pub fn all_ids(&self) -> Result<Ids> {
        fn either<T: Clone + PartialEq>(field: &str, a: &Option<T>, b: &Option<T>) -> Result<Option<T>> {
            match (a, b) {
                (Some(a), Some(b)) if a != b => {
                    Err(Error::invalid("differs from the one in filters").at(field))
                }
                _ => Ok(a.clone().or_else(|| b.clone())),
            }
        }
        let (top, inner) = (&self.ids, self.filters.clone().unwrap_or_default());
        Ok(Ids {
            user_id: either("user_id", &top.user_id, &inner.user_id)?,
            agent_id: either("agent_id", &top.agent_id, &inner.agent_id)?,
            app_id: either("app_id", &top.app_id, &inner.app_id)?,
            run_id: either("run_id", &top.run_id, &inner.run_id)?,
        })
    }
}

#[derive(Debug, Serialize, ToSchema)]
#[schema(as = Mem0Added)]
pub struct Added {
    pub status: &'static str,
    pub event_id: String,
    pub results: Vec<Addition>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<&'static str>,
}

#[derive(Debug, Serialize, ToSchema)]
#[schema(as = Mem0Addition)]
pub struct Addition {
    pub id: String,
    pub data: Said,
    /// `ADD`, or `QUARANTINED` for what the write gate holds.
    pub event: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

#[derive(Debug, Serialize, ToSchema)]
#[schema(as = Mem0Said)]
pub struct Said {
    pub memory: String,
}

/// A search, or with no `query` a list.
#[derive(Debug, Default, Deserialize, ToSchema)]
#[serde(default)]
#[schema(as = Mem0Find)]
pub struct Find {
    pub query: Option<String>,
    #[schema(value_type = Object)]
    pub filters: Object,
    /// Older clients put the ids here.
    #[serde(flatten)]
    pub ids: Ids,
    #[schema(value_type = Option<Object>)]
    pub metadata: Option<Object>,
    pub categories: Option<Vec<String>>,
    pub start_date: Option<String>,
    pub end_date: Option<String>,
    pub top_k: Option<usize>,
    pub threshold: Option<f32>,
    pub show_expired: bool,
}

#[derive(Debug, Default, Deserialize, IntoParams)]
#[serde(default)]
#[into_params(parameter_in = Query)]
pub struct Pages {
    /// From 1.
    pub page: Option<usize>,
    /// 100 by default, at most 200.
    pub page_size: Option<usize>,
}

#[derive(Debug, Serialize, ToSchema)]
#[schema(as = Mem0Results)]
pub struct Results {
    pub count: usize,
    pub next: Option<String>,
    pub previous: Option<String>,
    pub results: Vec<Memory>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<&'static str>,
}

#[derive(Debug, Default, Deserialize, ToSchema)]
#[serde(default)]
#[schema(as = Mem0Update)]
pub struct Update {
    pub text: Option<String>,
    #[schema(value_type = Option<Object>)]
    pub metadata: Option<Object>,
    pub timestamp: Option<Value>,
    /// `null` clears it.
    #[serde(deserialize_with = "nullable")]
    pub expiration_date: Option<Option<String>>,
}

/// Unlike the rest, it refuses what it does not know: an ignored filter would delete too much.
#[derive(Debug, Default, Deserialize, IntoParams)]
#[serde(default, deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct DeleteAll {
    pub user_id: Option<Name>,
    pub agent_id: Option<String>,
    pub app_id: Option<String>,
    pub run_id: Option<String>,
    pub org_id: Option<String>,
    pub project_id: Option<String>,
}

#[derive(Debug, Serialize, ToSchema)]
#[schema(as = Mem0Done)]
pub struct Done {
    pub message: String,
    pub event_id: String,
}

#[derive(Debug, Serialize, ToSchema)]
#[schema(as = Mem0Change)]
pub struct Change {
    pub id: String,
    pub memory_id: String,
    pub event: &'static str,
    pub old_memory: Option<String>,
    pub new_memory: Option<String>,
    pub user_id: Option<Name>,
    pub created_at: String,
    pub updated_at: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<&'static str>,
}

#[derive(Debug, Serialize, ToSchema)]
#[schema(as = Mem0Pong)]
pub struct Pong {
    pub status: &'static str,
    pub org_id: Name,
    pub project_id: Name,
    pub user_email: Name,
}
