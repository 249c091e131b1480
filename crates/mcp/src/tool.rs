//! What a tool is made of.

use bailiwick_model::json::{self, Object};
use bailiwick_model::{Error, Result};
use bailiwick_service::{Caller, Service};
use rmcp::model::{CallToolResult, ContentBlock, ToolAnnotations};
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// Who calls a tool.
pub struct Session<'a> {
    pub service: &'a Service,
    pub caller: &'a Caller,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Effect {
    Reads,
    Adds,
    Destroys,
}

/// A tool's arguments, which know how to run it. The type's documentation is the tool's description.
pub trait Call: DeserializeOwned + JsonSchema {
    const NAME: &'static str;
    const EFFECT: Effect;
    type Answer: Serialize + JsonSchema;

    fn run(self, session: &Session) -> Result<Self::Answer>;

    /// For clients that do not read structured content.
    fn as_text(answer: &Value) -> String {
        answer.to_string()
    }
}

pub struct Tool {
    pub definition: rmcp::model::Tool,
    pub run: fn(&Session, Object) -> Result<CallToolResult>,
}

impl Tool {
    pub fn of<C: Call>() -> Self {
        let mut input = schema::<C>(SchemaSettings::draft2020_12().for_deserialize());
        let description =
            input.remove("description").and_then(|text| Some(text.as_str()?.replace('\n', " ")));
        input.entry("properties").or_insert_with(|| Object::new().into());
        let hints = ToolAnnotations::new()
            .read_only(C::EFFECT == Effect::Reads)
            .destructive(C::EFFECT == Effect::Destroys)
            .open_world(false);
        let definition = rmcp::model::Tool::new(C::NAME, description.unwrap_or_default(), input)
            .with_raw_output_schema(
                schema::<C::Answer>(SchemaSettings::draft2020_12().for_serialize()).into(),
            )
            .with_annotations(hints);
        Self { definition, run: run::<C> }
    }
}

/// Without references, which some clients cannot follow.
fn schema<T: JsonSchema>(settings: SchemaSettings) -> Object {
    let generator = settings.with(|settings| settings.inline_subschemas = true).into_generator();
    let mut schema = std::mem::take(generator.into_root_schema_for::<T>().ensure_object());
    schema.retain(|keyword, _| !matches!(keyword.as_str(), "$schema" | "title"));
    schema
}

fn run<C: Call>(session: &Session, arguments: Object) -> Result<CallToolResult> {
    let call = json::from_value::<C>(arguments.into())
        .inspect_err(|error| session.service.note_refusal(session.caller, error))?;
    let answer = serde_json::to_value(call.run(session)?).map_err(Error::internal)?;
    let mut result = CallToolResult::success(vec![ContentBlock::text(C::as_text(&answer))]);
    result.structured_content = Some(answer);
    Ok(result)
}

/// A refusal as a tool's result, so that the model reads it and can try again.
pub fn failure(error: &impl std::fmt::Display) -> CallToolResult {
    CallToolResult::error(vec![ContentBlock::text(error.to_string())])
}
