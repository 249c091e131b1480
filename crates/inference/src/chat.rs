//! An OpenAI-compatible chat endpoint, asked for JSON of a given shape.

use bailiwick_config::Extraction;
use bailiwick_model::json::Object;
use bailiwick_model::{Error, Result};
use bailiwick_outbound::{Client, RetryPolicy};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::Endpoint;

pub struct Chat {
    endpoint: Endpoint,
    model: String,
    parameters: Object,
}

#[derive(Deserialize)]
struct Completion {
    choices: Vec<Choice>,
}

#[derive(Deserialize)]
struct Choice {
    message: Message,
    finish_reason: Option<String>,
}

#[derive(Deserialize)]
struct Message {
    content: Option<String>,
}

impl Chat {
    pub fn new(config: &Extraction) -> Self {
        const ROUTE: &str = "/chat/completions";
        let mut url = config.url.clone();
        url.set_path(&format!("{}{ROUTE}", config.url.path().trim_end_matches('/').trim_end_matches(ROUTE)));
        let endpoint = Endpoint {
            name: "chat model",
            client: Client::new(),
            url: url.into(),
            key: config.api_key.clone(),
            timeout: config.timeout(),
            retry: RetryPolicy::none(), // the job retries
        };
        Self { endpoint, model: config.model.clone(), parameters: config.parameters.clone() }
    }

    /// The input travels as JSON, so that no text in it can pass for its structure.
    pub fn ask<T: DeserializeOwned>(&self, task: &str, input: &impl Serialize, schema: Value) -> Result<T> {
        let input = serde_json::to_string(input).map_err(Error::internal)?;
        let mut request = json!({"response_format": {
            "type": "json_schema",
            "json_schema": {"name": "answer", "strict": true, "schema": schema},
        }});
        self.parameters.iter().for_each(|(name, value)| request[name] = value.clone());
        request["model"] = self.model.as_str().into();
        request["messages"] =
            json!([{"role": "system", "content": task}, {"role": "user", "content": input}]);

        let Completion { choices } = self.endpoint.post(&request)?;
        let choice = choices.first().ok_or_else(|| self.malformed("it has no choices"))?;
        if choice.finish_reason.as_deref() == Some("length") {
            return Err(self.malformed("it was cut off at the model's limit of tokens"));
        }
        let object = choice.message.content.as_deref().and_then(object_in);
        let object = object.ok_or_else(|| self.malformed("it holds no JSON object"))?;
        serde_json::from_str(object).map_err(|_| self.malformed("it is not JSON of the shape asked for"))
    }

    pub fn malformed(&self, how: &str) -> Error {
        self.endpoint.fault(format!("its answer is malformed, as {how}"))
    }
}

/// Models that ignore the schema put reasoning, prose or a code fence around their answer.
fn object_in(content: &str) -> Option<&str> {
    let answer = content.rsplit("</think>").next()?;
    answer.get(answer.find('{')?..=answer.rfind('}')?)
}
