//! OpenTelemetry traces with `gen_ai` attributes, as OTLP JSON or as Tempo exports them.
//!
//! Frameworks, SDKs and agents each wrap a call in a span that repeats its usage, so only the
//! innermost such span is a call.

use std::collections::{HashMap, HashSet};

use fanout_core::Usage;
use serde_json::Value;

use super::json::Row;
use super::{Log, cell};
use crate::evidence::{CallOutcome, LoggedCall, take_gaps_for_tools};

/// No real trace is nested deeper, and a circle of parents ends here.
const MAX_DEPTH: usize = 256;

pub(super) fn is_export(row: &Value) -> bool {
    !resources(row).is_empty()
}

struct Span {
    parent: String,
    /// Whether one agent's whole run is inside it.
    is_agent: bool,
    call: Option<LoggedCall>,
}

pub(super) fn read(log: &mut Log, rows: impl Iterator<Item = Row>) {
    log.reading.format = "OpenTelemetry trace";
    let (mut spans, mut order) = (HashMap::new(), Vec::new());
    log.each(rows, |_, export| {
        let scopes = resources(&export)
            .iter()
            .flat_map(|resource| list(resource, &["scopeSpans", "instrumentationLibrarySpans"]));
        for span in scopes.flat_map(|scope| list(scope, &["spans"])) {
            let id = format!("{} {}", span["traceId"], span["spanId"]);
            if spans.insert(id.clone(), Span::of(span, &id)).is_none() {
                order.push(id);
            }
        }
        Ok(())
    });
    let ancestors = |id: &String| {
        let parent = |(_, span): &(&String, &Span)| spans.get_key_value(&span.parent);
        std::iter::successors(spans.get_key_value(id), parent).skip(1).take(MAX_DEPTH)
    };
    let calls = order.iter().filter_map(|id| Some((id, spans[id].call.as_ref()?)));
    let wrappers: HashSet<_> =
        calls.clone().flat_map(|(id, _)| ancestors(id).map(|(id, _)| id)).collect();
    for (id, call) in calls {
        if wrappers.contains(id) {
            log.reading.repeats += 1;
            continue;
        }
        let agent = ancestors(id).find(|(_, span)| span.is_agent).map(|(id, _)| id.clone());
        log.calls.push(LoggedCall { agent: agent.or_else(|| call.agent.clone()), ..call.clone() });
    }
    take_gaps_for_tools(&mut log.calls);
}

impl Span {
    fn of(span: &Value, id: &str) -> Self {
        let attributes = Attributes(list(span, &["attributes"]));
        let operation = attributes.get(&["gen_ai.operation.name"]).as_str();
        let is_generation = !matches!(
            operation,
            Some("execute_tool" | "embeddings" | "invoke_agent" | "create_agent")
        );
        Self {
            parent: format!("{} {}", span["traceId"], span["parentSpanId"]),
            is_agent: operation == Some("invoke_agent"),
            call: is_generation.then(|| call(span, id, &attributes)).flatten(),
        }
    }
}

fn call(span: &Value, id: &str, attributes: &Attributes<'_>) -> Option<LoggedCall> {
    let model = attributes.get(&["gen_ai.request.model", "gen_ai.response.model"]).as_str();
    let error = attributes.get(&["error.type"]);
    let has_failed = !error.is_null()
        || span["status"]["code"] == 2
        || span["status"]["code"] == "STATUS_CODE_ERROR";
    let (outcome, usage) = if has_failed && model.is_some() {
        let status = attributes.get(&["http.response.status_code"]);
        (
            cell::failure(&format!("{status} {error} {}", span["status"]["message"])),
            Usage::default(),
        )
    } else {
        (CallOutcome::Answered, attributes.usage()?)
    };
    let [start, end] = ["startTimeUnixNano", "endTimeUnixNano"]
        .map(|key| cell::number(&span[key]).map(|nanos| nanos / 1e9));
    Some(LoggedCall {
        id: Some(id.to_owned()),
        agent: cell::id(attributes.get(&["gen_ai.conversation.id"]))
            .or_else(|| cell::id(&span["traceId"])),
        model: model.and_then(cell::name),
        outcome,
        start,
        first_token: cell::number(
            attributes
                .get(&["gen_ai.response.time_to_first_chunk", "gen_ai.server.time_to_first_token"]),
        ),
        duration: end.zip(start).map(|(end, start)| end - start).filter(|&duration| duration > 0.0),
        usage,
        max_tokens: cell::tokens(attributes.get(&["gen_ai.request.max_tokens"])),
        ..LoggedCall::default()
    })
}

struct Attributes<'a>(&'a [Value]);

impl Attributes<'_> {
    /// The value of the first of these keys that is there, whatever its type.
    fn get(&self, keys: &[&str]) -> &Value {
        let attribute =
            keys.iter().find_map(|&key| self.0.iter().find(|attribute| attribute["key"] == key));
        let typed = attribute.and_then(|attribute| attribute["value"].as_object());
        typed.and_then(|typed| typed.values().next()).unwrap_or(&Value::Null)
    }

    fn usage(&self) -> Option<Usage> {
        let tokens = |keys| cell::tokens(self.get(keys));
        let input = tokens(&["gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens"])?;
        let cached = tokens(&[
            "gen_ai.usage.cache_read.input_tokens",
            "gen_ai.usage.cache_read_input_tokens",
        ])
        .unwrap_or(0);
        let cache_write = tokens(&[
            "gen_ai.usage.cache_creation.input_tokens",
            "gen_ai.usage.cache_creation_input_tokens",
        ])
        .unwrap_or(0);
        Some(Usage {
            // The conventions count the cache in the input, but some libraries pass on Anthropic's counts.
            input: if cached + cache_write > input { input + cached + cache_write } else { input },
            cached,
            cache_write,
            output: tokens(&["gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens"])?,
        })
    }
}

fn resources(export: &Value) -> &[Value] {
    list(export.get("trace").unwrap_or(export), &["resourceSpans", "batches"])
}

fn list<'a>(object: &'a Value, keys: &[&str]) -> &'a [Value] {
    keys.iter().find_map(|&key| object[key].as_array()).map_or(&[], Vec::as_slice)
}
