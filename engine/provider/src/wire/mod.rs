//! The three wire formats: each writes a request, and reads events into a [`Draft`].
//!
//! Events are read as loose JSON, since compatible servers add, omit and retype fields freely.

mod anthropic;
mod chat;
mod dialect;
mod responses;

use fanout_core::Usd;
use serde_json::{Value, json};

pub(crate) use dialect::Dialect;
pub use dialect::OutputLimitField;

use crate::draft::{Counts, Draft};
use crate::{Api, Block, Effort, Request, ToolCall, Turn};

/// The path under the API's root.
pub(crate) fn path(api: Api) -> &'static str {
    match api {
        Api::Anthropic => "/messages",
        Api::OpenAi => "/chat/completions",
        Api::OpenAiResponses => "/responses",
    }
}

pub(crate) fn encode(request: &Request<'_>, dialect: Dialect) -> Value {
    match request.model.api {
        Api::Anthropic => anthropic::encode(request, dialect),
        Api::OpenAi => chat::encode(request, dialect),
        Api::OpenAiResponses => responses::encode(request, dialect),
    }
}

/// Reads one event, or a whole reply from a server that did not stream.
pub(crate) fn decode(api: Api, name: &str, event: &Value, draft: &mut Draft) {
    let kind = event["type"].as_str().unwrap_or(name);
    if name == "error" || kind == "error" || event["object"] == "error" || is_set(&event["error"]) {
        draft.error = Some(event.clone());
        return;
    }
    match api {
        Api::Anthropic => anthropic::decode(kind, event, draft),
        Api::OpenAi => chat::decode(event, draft),
        Api::OpenAiResponses => responses::decode(kind, event, draft),
    }
}

fn is_set(value: &Value) -> bool {
    match value {
        Value::String(text) => !text.is_empty(),
        Value::Object(fields) => !fields.is_empty(),
        _ => false,
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// A count, also when written as `12.0` or `"12"`. One that no call could reach is not believed.
fn count(value: &Value) -> Option<u64> {
    let number = value.as_f64().or_else(|| value.as_str()?.parse().ok())?;
    (0.0..1e9).contains(&number).then_some(number as u64)
}

/// Appends to a string field of `item`.
fn append(item: &mut Value, field: &str, delta: &str) {
    match &mut item[field] {
        Value::String(text) => text.push_str(delta),
        other => *other = delta.into(),
    }
}

/// Reads the dollars that a router charged.
fn read_cost(usage: &Value, counts: &mut Counts) {
    let dollars = |value: &Value| value.as_f64().filter(|dollars| (0.0..1e6).contains(dollars));
    let cost = dollars(&usage["cost"]).or_else(|| dollars(&usage["cost"]["total_cost"]));
    // With the user's own key behind it, OpenRouter's `cost` is only its fee.
    let upstream = dollars(&usage["cost_details"]["upstream_inference_cost"]);
    let upstream = upstream.filter(|_| usage["is_byok"] == true).unwrap_or(0.0);
    counts.cost = cost.map(|cost| Usd::from(cost + upstream)).or(counts.cost);
}

/// Reads usage in either of OpenAI's spellings, in which the input includes its cached part.
fn read_openai_usage(usage: &Value, counts: &mut Counts) {
    read_cost(usage, counts);
    let either = |chat: &str, responses: &str| usage.get(chat).unwrap_or(&usage[responses]);
    let details = either("prompt_tokens_details", "input_tokens_details");
    let first = |values: [&Value; 2]| values.into_iter().find_map(count).unwrap_or(0);
    let input = count(either("prompt_tokens", "input_tokens")).unwrap_or(0);
    if input > 0 {
        counts.cache_read = first([&details["cached_tokens"], &usage["prompt_cache_hit_tokens"]]);
        counts.cache_write =
            first([&details["cache_write_tokens"], &usage["cache_creation_input_tokens"]]);
        let cached = counts.cache_read + counts.cache_write;
        // More cached than sent: this server reports the two apart.
        counts.fresh = input.checked_sub(cached).unwrap_or(input);
    }
    // Gemini and xAI bill reasoning as output, but count it only in the total.
    let all_input = counts.fresh + counts.cache_read + counts.cache_write;
    let total = count(&usage["total_tokens"]).filter(|_| input > 0).unwrap_or(0);
    let output = count(either("completion_tokens", "output_tokens")).unwrap_or(0);
    counts.output = counts.output.max(output).max(total.saturating_sub(all_input));
}

fn openai_effort(effort: Effort) -> &'static str {
    if effort == Effort::Off { "none" } else { effort.into() }
}

/// A call's arguments to send back. Servers reject invalid JSON, even their own.
fn replayed_arguments(call: &ToolCall) -> Value {
    call.arguments.clone().unwrap_or_else(|_| json!({}))
}

/// The blocks of `turn` that `api` will take back.
fn replayed_blocks(turn: &Turn, api: Api) -> impl Iterator<Item = &Block> {
    turn.blocks.iter().filter(move |block| match block {
        Block::Text(text) => !text.trim().is_empty(),
        Block::Reasoning(reasoning) => reasoning.api == api,
        Block::ToolCall(_) => true,
    })
}
