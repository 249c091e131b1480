//! `gateway`: the data-loss gate between an MCP client and another MCP server, which it runs.
//!
//! It works on JSON-RPC lines and not on MCP's types, so that every version of the protocol passes through it.

mod child;
mod screen;

use std::collections::HashMap;
use std::ffi::OsString;
use std::io::{BufRead, BufReader, Read, Write, stdin, stdout};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::thread::JoinHandle;
use std::time::Duration;

use anyhow::{Result, anyhow};
use bailiwick_model::api::Me;
use bailiwick_model::directory::CallPart;
use bailiwick_model::json::Object;
use bailiwick_model::{Clock, Limits, SystemClock, Time};
use child::Child;
use clap::Args;
use serde_json::{Value, json};

use crate::args::Options;
use crate::client::{Client, Local};

const TICK: Duration = Duration::from_millis(100);
/// How long a server may take to end once its input has.
const GRACE: Duration = Duration::from_secs(3);
const PARSE_ERROR: i32 = -32700;
const INVALID_REQUEST: i32 = -32600;
const INTERNAL_ERROR: i32 = -32603;

#[derive(Args)]
pub struct Arguments {
    /// How long the server may stay silent on a request before it is stopped
    #[arg(long, default_value = "5m", value_parser = humantime::parse_duration)]
    timeout: Duration,
    /// The MCP server to run, with its arguments
    #[arg(last = true, required = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Client,
    Server,
}

/// A line from one side, or the end of its lines.
type Event = (Side, Option<Vec<u8>>);

/// A request of the client's that the server has not answered.
struct Asked {
    id: Value,
    method: String,
    /// What the policy knows it by.
    tool: String,
}

/// What can still be read of a message with, say, half an emoji in it.
#[derive(serde::Deserialize)]
struct Addressed {
    id: Value,
}

struct Gateway {
    gate: Client,
    server: Child,
    asked: HashMap<String, Asked>,
    /// For a task that a call started, the tool, since its result comes later.
    tasks: HashMap<String, String>,
    heard_at: Time,
}

pub fn run(options: &Options, Arguments { timeout, command }: Arguments) -> Result<()> {
    let gate = Client::connect(options, Local::Member)?;
    gate.get::<Me>("/v1/me")?;
    let (stopped, (events, inbox)) = (await_signal()?, channel());
    let (server, output) = Child::start(&command, options.settings()?)?;
    listen(Side::Client, stdin(), events.clone());
    listen(Side::Server, output, events);
    let mut gateway =
        Gateway { gate, server, asked: HashMap::new(), tasks: HashMap::new(), heard_at: SystemClock.now() };
    let outcome = gateway.relay(&inbox, timeout, &stopped);
    if let Err(error) = &outcome {
        gateway
            .asked
            .values()
            .try_for_each(|asked| to_client(&failure(&asked.id, INTERNAL_ERROR, &error.to_string())))?;
    }
    outcome
}

/// A thread that ends at a signal to stop. The server has a process group of its own, which would not get it.
fn await_signal() -> Result<JoinHandle<()>> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let signal = runtime.block_on(async { crate::serve::stop_signal() })?;
    Ok(std::thread::spawn(move || runtime.block_on(signal)))
}

fn listen(side: Side, input: impl Read + Send + 'static, events: Sender<Event>) {
    std::thread::spawn(move || {
        let (mut input, longest) = (BufReader::new(input), Limits::default().request_bytes as u64);
        loop {
            let mut line = Vec::new();
            // A longer line arrives in pieces, none of which is JSON.
            let has_line =
                input.by_ref().take(longest).read_until(b'\n', &mut line).is_ok_and(|length| length > 0);
            if events.send((side, has_line.then_some(line))).is_err() || !has_line {
                return;
            }
        }
    });
}

impl Gateway {
    fn relay(&mut self, inbox: &Receiver<Event>, timeout: Duration, stopped: &JoinHandle<()>) -> Result<()> {
        let mut client_left = false;
        loop {
            if stopped.is_finished() {
                return Ok(());
            }
            match inbox.recv_timeout(TICK) {
                Ok((side, Some(line))) => self.handle(side, &line)?,
                Ok((Side::Client, None)) => {
                    (client_left, self.heard_at) = (true, SystemClock.now());
                    self.server.close_input();
                }
                Ok((Side::Server, None)) | Err(RecvTimeoutError::Disconnected)
                    if client_left && self.asked.is_empty() =>
                {
                    return Ok(());
                }
                Ok((Side::Server, None)) | Err(RecvTimeoutError::Disconnected) => {
                    return Err(self.server.obituary());
                }
                // A process that it started may be holding its output open.
                Err(RecvTimeoutError::Timeout)
                    if self.server.has_ended() && !(client_left && self.asked.is_empty()) =>
                {
                    return Err(self.server.obituary());
                }
                Err(RecvTimeoutError::Timeout) => {}
            }
            let silent_for = |span| self.heard_at + span <= SystemClock.now();
            // A subscription is a request that is meant to stay open.
            let is_owed = self.asked.values().any(|asked| asked.method != "subscriptions/listen");
            if is_owed && silent_for(timeout) {
                return Err(anyhow!(
                    "the MCP server gave no answer for {}, and was stopped",
                    humantime::format_duration(timeout)
                ));
            }
            if client_left && !is_owed && silent_for(GRACE) {
                return Ok(());
            }
        }
    }

    fn handle(&mut self, side: Side, line: &[u8]) -> Result<()> {
        if line.trim_ascii().is_empty() {
            return Ok(());
        }
        match (side, serde_json::from_slice::<Object>(line)) {
            (Side::Client, Ok(message)) => self.relay_from_client(message, line),
            (Side::Server, Ok(message)) => self.relay_from_server(message, line),
            (Side::Client, Err(_)) => {
                to_client(&failure(&Value::Null, PARSE_ERROR, "expected one JSON object on each line"))
            }
            // It cannot be checked, so it is not shown.
            (Side::Server, Err(_)) => {
                eprintln!("warning: the MCP server wrote a line that is not a message, which was dropped");
                let id = serde_json::from_slice::<Addressed>(line).ok().map(|message| message.id.to_string());
                let asked = id.and_then(|id| self.asked.remove(&id));
                asked.map_or(Ok(()), |asked| {
                    to_client(&failure(&asked.id, INTERNAL_ERROR, "the server's answer is not valid JSON"))
                })
            }
        }
    }

    fn relay_from_client(&mut self, mut message: Object, line: &[u8]) -> Result<()> {
        let (id, method) =
            (message.get("id").cloned(), message.get("method").and_then(Value::as_str).map(str::to_owned));
        let params = message.get("params").unwrap_or(&Value::Null);
        let tool = match method.as_deref() {
            Some("tools/call") => params["name"].as_str(),
            _ => params["taskId"].as_str().and_then(|task| self.tasks.get(task)).map(String::as_str),
        };
        let tool = tool.or(method.as_deref()).unwrap_or("response").to_owned();
        if method.as_deref() == Some("notifications/cancelled") {
            self.asked.remove(&params["requestId"].to_string());
        }
        // Otherwise one tool's answer could be judged by the rules for another.
        if let Some(id) =
            id.as_ref().filter(|id| method.is_some() && self.asked.contains_key(&id.to_string()))
        {
            return to_client(&failure(id, INVALID_REQUEST, "a request with this id is under way"));
        }
        let blocked =
            screen::screen(&self.gate, method.as_deref(), &tool, CallPart::Arguments, &mut message, line);
        match (blocked, id, method) {
            (Some(why), Some(id), Some(method)) => to_client(&refusal(&id, &method, &why))?,
            (Some(why), Some(id), None) => self.server.send(&failure(&id, INTERNAL_ERROR, &why)),
            (Some(_), None, _) => {}
            (None, id, method) => {
                if let Some((id, method)) = id.zip(method) {
                    if self.asked.values().all(|asked| asked.method == "subscriptions/listen") {
                        self.heard_at = SystemClock.now();
                    }
                    self.asked.insert(id.to_string(), Asked { id, method, tool });
                }
                self.server.send(&message.into());
            }
        }
        Ok(())
    }

    fn relay_from_server(&mut self, mut message: Object, line: &[u8]) -> Result<()> {
        // Pings and log lines can go on while a call hangs.
        let is_idle = |method: &Value| method == "ping" || method == "notifications/message";
        if !message.get("method").is_some_and(is_idle) {
            self.heard_at = SystemClock.now();
        }
        let id = message.get("id").cloned();
        if let Some(method) = message.get("method").and_then(Value::as_str).map(str::to_owned) {
            // A server must not pass for the harmless requests that only a client makes.
            return match (screen::screen(&self.gate, None, &method, CallPart::Output, &mut message, line), id)
            {
                (None, _) => to_client(&message.into()),
                (Some(why), id) => {
                    id.into_iter().for_each(|id| self.server.send(&failure(&id, INTERNAL_ERROR, &why)));
                    Ok(())
                }
            };
        }
        let Some(Asked { id, method, tool }) = id.and_then(|id| self.asked.remove(&id.to_string())) else {
            return Ok(());
        };
        let result = message.get("result").unwrap_or(&Value::Null);
        self.tasks.extend(
            result["taskId"]
                .as_str()
                .or(result["task"]["taskId"].as_str())
                .map(|task| (task.into(), tool.clone())),
        );
        match screen::screen(&self.gate, Some(&method), &tool, CallPart::Output, &mut message, line) {
            Some(why) => to_client(&refusal(&id, &method, &why)),
            None => to_client(&message.into()),
        }
    }
}

fn to_client(message: &Value) -> Result<()> {
    let mut out = stdout().lock();
    Ok(writeln!(out, "{message}").and_then(|()| out.flush())?)
}

fn failure(id: &Value, code: i32, message: &str) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}})
}

/// A tool's call is refused with a result, which its model gets to read.
fn refusal(id: &Value, method: &str, why: &str) -> Value {
    let result =
        json!({"resultType": "complete", "content": [{"type": "text", "text": why}], "isError": true});
    if method == "tools/call" {
        json!({"jsonrpc": "2.0", "id": id, "result": result})
    } else {
        failure(id, INTERNAL_ERROR, why)
    }
}
