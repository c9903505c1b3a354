//! A model on loopback that says what a test tells it to, in the Chat Completions format.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::sync::{Arc, Mutex, Once};
use std::thread;

use serde_json::{Value, json};

use crate::harness::Project;

pub enum Say {
    Text(String),
    /// Each call is `[name, arguments]`.
    Calls(Value),
    /// A list of deltas. At a null, the stream waits for [`Model::release`].
    Deltas(Value),
    Error(u16, Value),
}

#[derive(Clone)]
pub struct Model {
    pub url: String,
    /// Their bodies, each with the key that it came with under `bearer`.
    requests: Arc<Mutex<Vec<Value>>>,
    released: Arc<Once>,
}

impl Model {
    /// Follows each agent's prompt, as written by [`agent`].
    pub fn obedient() -> Self {
        Self::saying(obey)
    }

    /// Answers each request on a thread of its own.
    pub fn saying(script: impl Fn(&Value) -> Say + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let model = Self { url, requests: Arc::default(), released: Arc::new(Once::new()) };
        let (server, script) = (model.clone(), Arc::new(script));
        thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let (server, script) = (server.clone(), script.clone());
                thread::spawn(move || {
                    let request = read_request(&socket)?;
                    server.requests.lock().unwrap().push(request.clone());
                    server.respond(script(&request), socket)
                });
            }
        });
        model
    }

    /// Lets every stream that waits go on, now and from now on.
    pub fn release(&self) {
        self.released.call_once(|| {});
    }

    fn respond(&self, say: Say, mut socket: TcpStream) -> io::Result<()> {
        let head = |status| format!("HTTP/1.1 {status} X\r\nconnection: close\r\n\r\n");
        let deltas = match say {
            Say::Error(status, it) => {
                return write!(socket, "{}{}", head(status), json!({"error": it}));
            }
            Say::Text(text) => json!([{"content": text}]),
            Say::Calls(calls) => pieces(&calls),
            Say::Deltas(deltas) => deltas,
        };
        socket.write_all(head(200).as_bytes())?;
        for delta in deltas.as_array().unwrap() {
            let event = format!("data: {}\n\n", json!({"choices": [{"delta": delta}]}));
            if delta.is_null() {
                self.released.wait()
            } else {
                socket.write_all(event.as_bytes())?
            }
        }
        socket.write_all(b"data: [DONE]\n\n")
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

fn read_request(socket: &TcpStream) -> io::Result<Value> {
    let mut reader = BufReader::new(socket);
    let lines = reader.by_ref().lines().map_while(Result::ok);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let header = |start: &str| head.iter().find_map(|line| line.strip_prefix(start));
    let length = header("content-length: ").and_then(|length| length.parse().ok());
    let mut body: Value = serde_json::from_reader(reader.take(length.unwrap_or(0)))?;
    body["bearer"] = header("authorization: Bearer ").into();
    Ok(body)
}

/// Each call's name, then its arguments in two halves.
fn pieces(calls: &Value) -> Value {
    let pieces = |(index, call): (usize, &Value)| {
        let arguments = call[1].to_string();
        let (start, end) = arguments.split_at(arguments.floor_char_boundary(arguments.len() / 2));
        [json!({"name": call[0]}), json!({"arguments": start}), json!({"arguments": end})]
            .map(|function| json!({"tool_calls": [{"index": index, "function": function}]}))
    };
    calls.as_array().unwrap().iter().enumerate().flat_map(pieces).collect()
}
