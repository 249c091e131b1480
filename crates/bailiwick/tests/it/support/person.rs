//! Someone with a token, making requests.

use std::sync::Arc;

use http::{HeaderMap, Request, Response};
use serde_json::{Value, json};

/// `None` if the connection failed.
pub type Transport = Arc<dyn Fn(Request<Vec<u8>>) -> Option<Response<Vec<u8>>> + Send + Sync>;

#[derive(Clone)]
pub struct Person {
    pub transport: Transport,
    pub token: String,
    headers: Vec<(&'static str, String)>,
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    /// A string if the body is not JSON.
    pub body: Value,
    pub bytes: Vec<u8>,
}

impl Answer {
    #[track_caller]
    pub fn ok(self) -> Value {
        assert_eq!(self.status, 200, "{}", self.body);
        self.body
    }

    /// Asserts a refusal whose message holds `naming`.
    #[track_caller]
    pub fn refused(self, status: u16, naming: &str) {
        assert_eq!(self.status, status, "{}", self.body);
        assert!(
            self.body["error"]["message"].as_str().unwrap().contains(naming),
            "{naming:?} is not in {}",
            self.body
        );
    }
}

impl Person {
    /// An empty token sends no `Authorization` header.
    pub fn new(transport: Transport, token: &str) -> Self {
        Self { transport, token: token.into(), headers: Vec::new() }
    }

    pub fn with_header(&self, name: &'static str, value: &str) -> Self {
        let mut person = self.clone();
        person.headers.push((name, value.into()));
        person
    }

    pub fn try_send(&self, method: &str, path: &str, body: Vec<u8>) -> Option<Answer> {
        let bearer =
            Some(("authorization", format!("Bearer {}", self.token))).filter(|_| !self.token.is_empty());
        let request = self
            .headers
            .iter()
            .chain(&bearer)
            .fold(Request::builder(), |request, (name, value)| request.header(*name, value));
        let (head, bytes) =
            (self.transport)(request.method(method).uri(path).body(body).unwrap())?.into_parts();
        let body = serde_json::from_slice(&bytes).unwrap_or_else(|_| String::from_utf8_lossy(&bytes).into());
        Some(Answer { status: head.status.as_u16(), headers: head.headers, body, bytes })
    }

    pub fn send(&self, method: &str, path: &str, body: impl Into<Vec<u8>>) -> Answer {
        self.try_send(method, path, body.into()).expect("the connection failed")
    }

    /// With the headers that MCP over HTTP demands.
    pub fn for_mcp(&self) -> Self {
        let person = self.with_header("host", "localhost").with_header("content-type", "application/json");
        person.with_header("accept", "application/json, text/event-stream")
    }

    /// What a tool of the MCP endpoint at `path` answers, or the text of its error.
    #[track_caller]
    pub fn tool(&self, path: &str, name: &str, arguments: Value) -> Result<Value, String> {
        let result = &self.for_mcp().post(path, tool_call(name, arguments)).ok()["result"];
        match result["isError"].as_bool() {
            Some(true) => Err(result["content"][0]["text"].as_str().unwrap().into()),
            _ => Ok(Some(result["structuredContent"].clone()).filter(Value::is_object).unwrap()),
        }
    }

    pub fn get(&self, path: &str) -> Answer {
        self.send("GET", path, "")
    }

    pub fn delete(&self, path: &str) -> Answer {
        self.send("DELETE", path, "")
    }

    pub fn post(&self, path: &str, body: Value) -> Answer {
        self.send("POST", path, body.to_string())
    }

    pub fn put(&self, path: &str, body: Value) -> Answer {
        self.send("PUT", path, body.to_string())
    }

    pub fn patch(&self, path: &str, body: Value) -> Answer {
        self.send("PATCH", path, body.to_string())
    }

    /// Writes one record to `memories` or `documents`.
    pub fn write(&self, list: &str, record: Value) -> Answer {
        let mut answer = self.post(&format!("/v1/{list}"), json!({list: [record]}));
        if answer.status == 200 {
            answer.body = answer.body[list][0].take();
        }
        answer
    }

    /// Writes a memory and returns its path.
    #[track_caller]
    pub fn remember(&self, memory: Value) -> String {
        format!("/v1/memories/{}", self.write("memories", memory).ok()["id"].as_str().unwrap())
    }

    /// Writes a document and returns its path.
    #[track_caller]
    pub fn file(&self, document: Value) -> String {
        format!("/v1/documents/{}", self.write("documents", document).ok()["id"].as_str().unwrap())
    }

    /// The hits of a search.
    #[track_caller]
    pub fn search(&self, request: Value) -> Vec<Value> {
        self.post("/v1/search", request).ok()["hits"].as_array().unwrap().clone()
    }

    /// The texts that a keyword search finds, best first.
    #[track_caller]
    pub fn finds(&self, query: &str) -> Vec<String> {
        texts(&self.search(json!({"query": query, "mode": "keyword", "limit": 1000})))
    }

    /// Every item of a list, page after page.
    #[track_caller]
    pub fn list(&self, path: &str) -> Vec<Value> {
        let (mut items, mut page) = (Vec::new(), self.get(path).ok());
        loop {
            items.append(page["items"].as_array_mut().unwrap());
            let Some(cursor) = page["next_cursor"].as_str() else { return items };
            page = self
                .get(&format!("{path}{}cursor={cursor}", if path.contains('?') { '&' } else { '?' }))
                .ok();
        }
    }
}

pub fn texts(items: &[Value]) -> Vec<String> {
    items.iter().map(|item| item["text"].as_str().unwrap().into()).collect()
}

/// Text as a segment of a path or a value in a query.
pub fn escaped(text: &str) -> String {
    percent_encoding::utf8_percent_encode(text, percent_encoding::NON_ALPHANUMERIC).to_string()
}

pub fn tool_call(name: &str, arguments: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name, "arguments": arguments}})
}
