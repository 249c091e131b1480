//! Conversations: messages in, turns out.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::{NewAccess, WrittenMemory};
use crate::json::{Object, nullable};
use crate::{ExtractionStatus, Name, Principal, RecordId, Tally, Time};

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewConversation {
    pub messages: Vec<Message>,
    pub session: Option<String>,
    /// How many messages of the session came before these. With it, no message is stored twice.
    pub offset: Option<u32>,
    pub dataset: Option<Name>,
    pub access: Option<NewAccess>,
    /// The users whom every turn concerns.
    pub about: Option<Vec<Principal>>,
    #[schema(value_type = Option<std::collections::HashMap<String, serde_json::Value>>)]
    pub metadata: Option<Object>,
    #[serde(default, deserialize_with = "nullable", skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<Option<Time>>,
    /// `false` keeps the turns from the chat model.
    pub extract: Option<bool>,
}

/// A message as OpenAI's chat API has it, with a few additions.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Message {
    pub role: MessageRole,
    pub content: Option<MessageContent>,
    /// By default `name`, or else the role.
    pub speaker: Option<String>,
    pub name: Option<String>,
    /// Sending the same id in the same session again replaces the turn.
    pub id: Option<String>,
    pub occurred_at: Option<Time>,
    /// Added to the conversation's.
    pub about: Option<Vec<Principal>>,
    /// Laid over the conversation's.
    #[schema(value_type = Option<std::collections::HashMap<String, serde_json::Value>>)]
    pub metadata: Option<Object>,
    // Accepted so that a chat's messages can be sent as they are, and not stored.
    pub tool_calls: Option<Value>,
    pub tool_call_id: Option<Value>,
    pub function_call: Option<Value>,
    pub refusal: Option<Value>,
    pub annotations: Option<Value>,
    pub audio: Option<Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum MessageRole {
    User,
    Assistant,
    Tool,
    System,
    Developer,
}

impl MessageRole {
    /// `None` for the roles that instruct a model rather than take a turn.
    pub fn speaker(self) -> Option<&'static str> {
        match self {
            Self::User => Some("user"),
            Self::Assistant => Some("assistant"),
            Self::Tool => Some("tool"),
            Self::System | Self::Developer => None,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(untagged, expecting = "must be a string, or a list of parts that each have a type")]
pub enum MessageContent {
    Text(String),
    Parts(Vec<MessagePart>),
}

/// Parts without `text`, such as images, are not stored.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct MessagePart {
    pub r#type: String,
    pub text: Option<String>,
}

impl MessageContent {
    pub fn into_text(self) -> String {
        match self {
            Self::Text(text) => text,
            Self::Parts(parts) => {
                parts.into_iter().filter_map(|part| part.text).collect::<Vec<_>>().join("\n")
            }
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct WrittenConversation {
    /// One for each message; `null` where it is no turn.
    pub turns: Vec<Option<WrittenMemory>>,
    #[serde(flatten)]
    pub conversation: ConversationView,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct ConversationView {
    pub id: RecordId,
    pub extraction: ExtractionView,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct ExtractionView {
    pub status: ExtractionStatus,
    /// The last failure.
    pub error: Option<String>,
    /// Failures in a row on the present turns.
    pub attempts: u32,
    pub turns_pending: usize,
    pub turns_failed: usize,
    #[serde(flatten)]
    pub tally: Tally,
}
