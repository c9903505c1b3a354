//! A model on loopback that says what a test tells it to, in the Chat Completions format.

use std::io::Write;
use std::process::Command;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::harness::Project;
use crate::loopback;

pub enum Say {
    Text(String),
    /// Each call is `[name, arguments]`.
    Calls(Value),
    Error(u16, Value),
}

pub struct Model {
    pub url: String,
    requests: Arc<Mutex<Vec<Value>>>,
}

impl Model {
    /// Follows each agent's prompt, as written by [`agent`].
    pub fn obedient() -> Self {
        Self::saying(obey)
    }

    pub fn saying(script: impl Fn(&Value) -> Say + Send + Sync + 'static) -> Self {
        let requests = Arc::new(Mutex::new(Vec::new()));
        let seen = requests.clone();
        let url = loopback::serve(move |request, mut socket| {
            seen.lock().unwrap().push(request.body.clone());
            socket.write_all(response(script(&request.body)).as_bytes())
        });
        Self { url, requests }
    }

    /// `fanout run` of the project's plan, always under the same id.
    pub fn run(&self, project: &Project) -> Command {
        let mut command = project.run_at(&self.url, "openai", "m");
        command.args(["--id", "run", "--concurrency", "20"]);
        command
    }

    pub fn requests(&self) -> Vec<Value> {
        self.requests.lock().unwrap().clone()
    }
}

/// An agent that makes these calls, a list to a turn, and answers with the last results.
pub fn agent(id: &str, turns: Value) -> Value {
    json!({"id": id, "prompt": turns.to_string()})
}

/// An agent that runs one command.
pub fn shell_agent(id: &str, command: &str) -> Value {
    agent(id, json!([[["bash", {"command": command}]]]))
}

pub fn obey(request: &Value) -> Say {
    let prompt = texts(request, "user")[0].rsplit("</input>").next().unwrap();
    let turns = serde_json::Deserializer::from_str(prompt).into_iter().next();
    let turns: Value = turns.and_then(Result::ok).unwrap_or_default();
    if let Some(calls) = turns.get(texts(request, "assistant").len()) {
        return Say::Calls(calls.clone());
    }
    let last = turns.as_array().and_then(|turns| turns.last()?.as_array());
    let results = texts(request, "tool");
    Say::Text(format!("Done. {}", results[results.len() - last.map_or(0, Vec::len)..].join("\n")))
}

/// The contents of a request's messages in this role.
pub fn texts<'a>(request: &'a Value, role: &str) -> Vec<&'a str> {
    let messages = request["messages"].as_array().unwrap().iter();
    (messages.filter(|message| message["role"] == role))
        .map(|message| message["content"].as_str().unwrap_or_default())
        .collect()
}

fn response(say: Say) -> String {
    let (status, kind, body) = match say {
        Say::Error(status, error) => {
            (status, "application/json", json!({"error": error}).to_string())
        }
        Say::Text(text) => {
            (200, "text/event-stream", stream(vec![json!({"content": text})], "stop"))
        }
        Say::Calls(calls) => (200, "text/event-stream", stream(pieces(&calls), "tool_calls")),
    };
    let length = body.len();
    format!(
        "HTTP/1.1 {status} X\r\ncontent-type: {kind}\r\ncontent-length: {length}\r\nconnection: close\r\n\r\n{body}"
    )
}

/// Each call's name, then its arguments in two halves.
fn pieces(calls: &Value) -> Vec<Value> {
    let pieces = |(index, call): (usize, &Value)| {
        let arguments = call[1].to_string();
        let (start, end) = arguments.split_at(arguments.floor_char_boundary(arguments.len() / 2));
        [json!({"name": call[0]}), json!({"arguments": start}), json!({"arguments": end})]
            .map(|function| json!({"tool_calls": [{"index": index, "function": function}]}))
    };
    calls.as_array().unwrap().iter().enumerate().flat_map(pieces).collect()
}

fn stream(deltas: Vec<Value>, reason: &str) -> String {
    let choices = deltas.into_iter().map(|delta| json!({"delta": delta}));
    let choices = choices.chain([json!({"delta": {}, "finish_reason": reason})]);
    let events = choices.map(|choice| format!("data: {}\n\n", json!({"choices": [choice]})));
    events.chain(["data: [DONE]\n\n".to_owned()]).collect()
}
