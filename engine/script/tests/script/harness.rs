use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use fanout_core::source::{Diagnostics, Source};
use fanout_script::{AgentCall, Library, Output, Reply, Run, RunOptions, Script};

/// One line, so that a body's first line is line 2.
pub const META: &str = "export const meta = { name: 'test', description: 'a test' }\n";

pub fn parse(text: &str) -> Result<Script, Diagnostics> {
    Script::parse(&Source::from_bytes("test.js", text.as_bytes())?)
}

pub fn options() -> RunOptions {
    RunOptions::new(Arc::new(Library::new(Path::new("/project"), None)))
}

#[track_caller]
pub fn assert_shows(text: &str, options: RunOptions, expected: &str) {
    let seen = transcript(text, options);
    assert!(seen.iter().any(|line| line.contains(expected)), "no {expected:?} in {seen:#?}");
}

/// What a script does, in the lines that `cases.txt` describes.
pub fn transcript(text: &str, options: RunOptions) -> Vec<String> {
    let mut run = match parse(text) {
        Ok(script) => Run::start(&script, options),
        Err(mistakes) => return mistakes.iter().map(|it| format!("refused {it}")).collect(),
    };
    let (mut calls, mut logs, mut warnings) = (Vec::new(), Vec::new(), Vec::new());
    let (mut now, mut pending) = (0, BTreeMap::new());
    let ending = loop {
        while let Some(output) = run.poll() {
            match output {
                Output::Log(line) => logs.push(line),
                Output::Warning(line) => warnings.push(line.to_string()),
                Output::Timer(timer) => _ = pending.insert((now + timer.delay_ms, timer.id), None),
                Output::Agent(call) => {
                    let takes = if call.prompt.starts_with("slow") { 60_000 } else { 1000 };
                    let answer = call.options.schema.is_some().then(|| call.prompt.clone());
                    let reply = call.reply(answer.unwrap_or(format!("<{}>", call.prompt)));
                    let reply = if call.prompt.starts_with("fail") { Reply::Failed } else { reply };
                    pending.insert((now + takes, call.id), Some(reply));
                    calls.push(call);
                }
            }
        }
        match run.ending() {
            Some(Ok(value)) => break format!("value {}", value.unwrap_or("undefined")),
            Some(Err(error)) => break format!("{:?} {error}", error.kind),
            None => {}
        }
        let ((at, id), reply) = pending.pop_first().unwrap();
        now = at;
        match reply {
            Some(reply) => run.reply(id, reply, 100),
            None => run.fire(id),
        }
    };
    let each = |part: fn(&AgentCall) -> String| Vec::from_iter(calls.iter().map(part)).join(" | ");
    vec![
        ending,
        format!("{} calls in {now} ms", calls.len()),
        format!("prompts {}", each(|call| call.prompt.clone())),
        format!("names {}", each(|call| format!("{} in {:?}", call.label, call.phase))),
        format!("keys {}", each(|call| call.key.clone())),
        format!("options {}", each(|call| format!("{:?}", call.options))),
        format!("logs [{}]", logs.join(" | ")),
        format!("{} warnings {}", warnings.len(), warnings.join(" | ")),
    ]
}
