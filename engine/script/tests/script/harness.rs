use std::path::Path;
use std::sync::Arc;

use fanout_core::source::{Diagnostics, Source};
use fanout_script::{AgentCall, Library, Output, Reply, Run, RunOptions, Script, ScriptError};
use serde_json::Value;

/// One line, so that a body's first line is line 2.
pub const META: &str = "export const meta = { name: 'test', description: 'a test' }\n";

pub fn parse(text: &str) -> Result<Script, Diagnostics> {
    Script::parse(&Source::from_bytes("test.js", text.as_bytes())?)
}

pub fn script(body: &str) -> Script {
    parse(&format!("{META}{body}")).unwrap()
}

pub fn options() -> RunOptions {
    RunOptions::new(Arc::new(Library::new(Path::new("/project"), None)))
}

pub struct Played {
    pub result: Result<Value, ScriptError>,
    pub calls: Vec<AgentCall>,
    pub logs: Vec<String>,
    pub warnings: Vec<String>,
    pub elapsed_ms: u64,
}

pub fn play(body: &str) -> Played {
    play_with(body, options())
}

pub fn value(body: &str) -> Value {
    play(body).result.unwrap()
}

pub fn error(body: &str) -> ScriptError {
    play(body).result.unwrap_err()
}

/// Every agent answers `<prompt>` for 100 tokens in a second. One whose prompt starts with `slow`
/// takes a minute, and one whose prompt starts with `fail` fails.
pub fn play_with(body: &str, options: RunOptions) -> Played {
    let mut run = Run::start(&script(body), options);
    let (mut calls, mut logs, mut warnings, mut pending) =
        (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    let mut now = 0;
    loop {
        while let Some(output) = run.poll() {
            match output {
                Output::Log(line) => logs.push(line),
                Output::Warning(line) => warnings.push(line.to_string()),
                Output::Timer(timer) => pending.push((now + timer.delay_ms, timer.id, None)),
                Output::Agent(call) => {
                    let takes = if call.prompt.starts_with("slow") { 60_000 } else { 1000 };
                    pending.push((now + takes, call.id, Some(reply_to(&call))));
                    calls.push(call);
                }
            }
        }
        if let Some(ending) = run.ending() {
            let parse = |json: Option<&str>| serde_json::from_str(json.unwrap_or("null")).unwrap();
            let result = ending.map(parse).map_err(Clone::clone);
            return Played { result, calls, logs, warnings, elapsed_ms: now };
        }
        pending.sort_by_key(|&(at, id, _)| (at, id));
        let (at, id, reply) = pending.remove(0);
        now = at;
        match reply {
            Some(reply) => run.reply(id, reply, 100),
            None => run.fire(id),
        }
    }
}

fn reply_to(call: &AgentCall) -> Reply {
    match &call.options.schema {
        _ if call.prompt.starts_with("fail") => Reply::Failed,
        Some(_) => Reply::Structured(call.prompt.clone()),
        None => Reply::Text(format!("<{}>", call.prompt)),
    }
}

pub fn position(error: &ScriptError) -> (usize, usize) {
    error.diagnostic.position().unwrap_or_else(|| panic!("no place in: {error}"))
}
