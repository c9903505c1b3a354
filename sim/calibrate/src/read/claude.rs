//! Claude Code transcripts. A reply is logged a block at a time, each with the whole call's usage.

use std::collections::HashMap;

use fanout_core::Usage;
use serde_json::Value;

use super::json::Row;
use super::{Log, cell, dates};
use crate::evidence::{LoggedCall, MAIN};

pub(super) fn is_entry(row: &Value) -> bool {
    row["type"].is_string()
        && (row["sessionId"].is_string()
            || row["message"]["usage"].is_object()
            || row["leafUuid"].is_string())
}

/// Where one conversation stands.
#[derive(Default)]
struct Thread {
    /// When the model was last given something, and whether that was a tool's result.
    prompted: Option<(f64, bool)>,
    replied: Option<f64>,
}

#[derive(Default)]
struct Transcript {
    threads: HashMap<String, Thread>,
    /// The place among the calls of each message.
    messages: HashMap<String, usize>,
}

pub(super) fn read(log: &mut Log, rows: impl Iterator<Item = Row>) {
    log.reading.format = "Claude Code transcript";
    let mut transcript = Transcript::default();
    log.each(rows, |log, entry| transcript.take(log, &entry));
}

impl Transcript {
    fn take(&mut self, log: &mut Log, entry: &Value) -> Result<(), String> {
        let (message, time) = (&entry["message"], dates::instant(&entry["timestamp"]));
        let is_sub_agent = entry["isSidechain"] == true;
        let agent = format!("{} {} {is_sub_agent}", entry["sessionId"], entry["agentId"]);
        let thread = self.threads.entry(agent.clone()).or_default();
        let call = LoggedCall {
            agent: Some(agent),
            role: (!is_sub_agent).then(|| MAIN.to_owned()),
            start: thread.prompted.map(|(time, _)| time),
            ..LoggedCall::default()
        };
        match entry["type"].as_str() {
            Some("user") => {
                let is_result = message["content"][0]["type"] == "tool_result";
                thread.prompted = time.map(|time| (time, is_result));
            }
            _ if entry["subtype"] == "api_error" || entry["isApiErrorMessage"] == true => {
                let words = format!(
                    "{} {} {}",
                    entry["error"]["status"], entry["error"], message["content"][0]["text"]
                );
                log.calls.push(LoggedCall {
                    id: cell::id(&entry["uuid"]),
                    outcome: cell::failure(&words),
                    ..call
                });
                // The log does not say when the call was sent again.
                thread.prompted = None;
            }
            Some("assistant") if message["model"] != "<synthetic>" => {
                let usage =
                    usage(&message["usage"]).ok_or("its `usage` has no counts of tokens")?;
                let id = cell::id(&message["id"]).ok_or("its message has no `id`")?;
                let place = *self.messages.entry(id.clone()).or_insert(log.calls.len());
                if place == log.calls.len() {
                    let tools_ended = thread.prompted.take().filter(|&(_, is_result)| is_result);
                    log.calls.push(LoggedCall {
                        id: Some(id),
                        model: message["model"].as_str().and_then(cell::name),
                        tool_time: tools_ended
                            .zip(thread.replied)
                            .map(|((ended, _), began)| (ended - began).max(0.0)),
                        ..call
                    });
                } else {
                    log.reading.repeats += 1;
                }
                // Early blocks may be logged before the output is all counted.
                let call = &mut log.calls[place];
                call.usage = Usage { output: usage.output.max(call.usage.output), ..usage };
                call.duration = time
                    .zip(call.start)
                    .map(|(end, start)| end - start)
                    .filter(|&duration| duration > 0.0);
                thread.replied = time;
            }
            _ => {}
        }
        Ok(())
    }
}

fn usage(usage: &Value) -> Option<Usage> {
    let [cached, cache_write] = ["cache_read_input_tokens", "cache_creation_input_tokens"]
        .map(|key| cell::tokens(&usage[key]).unwrap_or(0));
    Some(Usage {
        input: cell::tokens(&usage["input_tokens"])? + cached + cache_write,
        cached,
        cache_write,
        output: cell::tokens(&usage["output_tokens"])?,
    })
}
