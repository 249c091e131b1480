//! Putting one message through the gate.

use bailiwick_model::api::{GateAnswer, ToolCall};
use bailiwick_model::directory::{CallPart, GateVerdict};
use bailiwick_model::json::Object;
use serde_json::Value;

use crate::client::{Client, Method};

/// These carry no user's data, and a session could not even start if a provider's failure blocked them.
const HARMLESS: [&str; 7] = [
    "initialize",
    "notifications/initialized",
    "server/discover",
    "ping",
    "tools/list",
    "prompts/list",
    "resources/templates/list",
];
/// What the two ends pass back and forth unread. It can look like a token, and scrubbing it would break them.
const OPAQUE: [&str; 4] = ["requestState", "cursor", "nextCursor", "taskId"];

/// Redacts a message in place, or says why it is blocked. One that cannot be checked is blocked.
pub fn screen(
    gate: &Client,
    method: Option<&str>,
    tool: &str,
    part: CallPart,
    message: &mut Object,
    line: &[u8],
) -> Option<String> {
    if method.is_some_and(|method| HARMLESS.contains(&method)) {
        return None;
    } else if message.values().any(has_huge_float) && spells_long_integer(line) {
        return Some(
            "This was blocked, because a whole number beyond 64 bits cannot be passed on exactly.".into(),
        );
    }
    message
        .retain(|name, _| ["jsonrpc", "id", "method", "params", "result", "error"].contains(&name.as_str()));
    for (_, payload) in
        message.iter_mut().filter(|(name, _)| ["params", "result", "error"].contains(&name.as_str()))
    {
        let set_aside = |name: &str| Some((name.to_owned(), payload.as_object_mut()?.remove(name)?));
        let opaque: Vec<_> = OPAQUE.into_iter().filter_map(set_aside).collect();
        match ask(gate, tool, part, payload) {
            Ok(GateAnswer { verdict: GateVerdict::Allow, .. }) => {}
            Ok(GateAnswer { verdict: GateVerdict::Redact, arguments, output, .. }) => {
                *payload = arguments.or(output).unwrap_or_default()
            }
            Ok(GateAnswer { verdict: GateVerdict::Block, message, .. }) => {
                return Some(message.unwrap_or_default());
            }
            Err(error) => {
                return Some(format!(
                    "This was blocked, because the data-loss gate could not check it: {error:#}"
                ));
            }
        }
        payload.as_object_mut().into_iter().for_each(|members| members.extend(opaque.iter().cloned()));
    }
    None
}

/// Such as parsing makes of an integer that does not fit.
fn has_huge_float(value: &Value) -> bool {
    match value {
        Value::Number(number) => {
            number.is_f64() && number.as_f64().is_some_and(|float| float.abs() >= i64::MAX as f64)
        }
        Value::Array(items) => items.iter().any(has_huge_float),
        Value::Object(members) => members.values().any(has_huge_float),
        _ => false,
    }
}

fn spells_long_integer(line: &[u8]) -> bool {
    let mut runs = line.split(|byte| !byte.is_ascii_digit() && !b".eE".contains(byte));
    runs.any(|run| run.len() > i64::MAX.ilog10() as usize && run.iter().all(u8::is_ascii_digit))
}

fn ask(gate: &Client, tool: &str, part: CallPart, payload: &Value) -> anyhow::Result<GateAnswer> {
    let given = |wanted| (part == wanted).then(|| payload.clone());
    let call = ToolCall {
        tool: tool.parse()?,
        arguments: given(CallPart::Arguments),
        output: given(CallPart::Output),
    };
    gate.send(Method::POST, "/v1/gate", &call)
}
