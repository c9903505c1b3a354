//! OpenAI Chat Completions.

use serde_json::{Value, json};

use super::{Dialect, append, count, items, openai_effort, read_openai_usage};
use super::{replayed_arguments, replayed_blocks, text};
use crate::draft::Draft;
use crate::stop::Stop;
use crate::tool_calls::{PartialCall, arguments_text};
use crate::{Api, Block, Message, Request, ToolChoice, Turn};

/// Gemini signs its reasoning in this field of a turn's first call, and wants it back.
const CALL_SIGNATURE: &str = "extra_content";

pub(super) fn encode(request: &Request<'_>, dialect: Dialect) -> Value {
    let mut body = json!({"model": request.model.name, "stream": true});
    body["messages"] = messages(request).into();
    body[<&str>::from(dialect.limit_field)] = request.max_tokens.into();
    if dialect.asks_for_usage {
        body["stream_options"] = json!({"include_usage": true});
    }
    if let Some(effort) = dialect.effort(request) {
        body["reasoning_effort"] = openai_effort(effort).into();
    }
    if !request.tools.is_empty() {
        let choice = dialect.tool_choice(request);
        // Some servers, such as llama-server, ignore a choice by name but obey `required`.
        let offered = request
            .tools
            .iter()
            .filter(|tool| !matches!(choice, ToolChoice::Force(name) if name != tool.name));
        body["tools"] = offered.map(|tool| json!({"type": "function", "function": tool})).collect();
        match choice {
            ToolChoice::Auto => {}
            ToolChoice::None => body["tool_choice"] = "none".into(),
            ToolChoice::Force(_) => body["tool_choice"] = "required".into(),
        }
    }
    body
}

fn messages(request: &Request<'_>) -> Vec<Value> {
    let mut messages = Vec::new();
    if !request.system.trim().is_empty() {
        messages.push(json!({"role": "system", "content": request.system}));
    }
    for message in request.messages {
        match message {
            Message::User(text) => messages.push(json!({"role": "user", "content": text})),
            Message::Assistant(turn) => messages.push(assistant_message(turn)),
            Message::ToolResults(results) => messages.extend(results.iter().map(|result| {
                json!({"role": "tool", "tool_call_id": result.call_id, "content": result.content})
            })),
        }
    }
    messages
}

fn assistant_message(turn: &Turn) -> Value {
    let mut message = json!({"role": "assistant", "content": turn.text()});
    let calls = turn.tool_calls().map(|call| {
        let function =
            json!({"name": call.name, "arguments": replayed_arguments(call).to_string()});
        json!({"type": "function", "id": call.id, "function": function})
    });
    let calls: Vec<Value> = calls.collect();
    if calls.is_empty() {
        return message;
    }
    message["tool_calls"] = calls.into();
    // Reasoning is wanted back only between a call and its result, in the field it came in.
    for block in replayed_blocks(turn, Api::OpenAi) {
        let Block::Reasoning(reasoning) = block else {
            continue;
        };
        for (field, value) in reasoning.item.as_object().into_iter().flatten() {
            let owner =
                if field == CALL_SIGNATURE { &mut message["tool_calls"][0] } else { &mut message };
            owner[field] = value.clone();
        }
    }
    message
}

pub(super) fn decode(chunk: &Value, draft: &mut Draft) {
    let choice = &chunk["choices"][0];
    read_delta(&choice["delta"], draft);
    if choice["message"].is_object() {
        read_final_message(&choice["message"], draft);
    }
    draft.stop_with(Stop::from_reason(&choice["finish_reason"]));
    // A router that does not know its provider's reason calls it `stop`.
    let is_fault = |stop: &Stop| matches!(stop, Stop::ContentFilter | Stop::Aborted(_));
    draft.stop_with(Stop::from_reason(&choice["native_finish_reason"]).filter(is_fault));
    for usage in [&chunk["usage"], &choice["usage"], &chunk["x_groq"]["usage"]] {
        if usage.is_object() {
            read_openai_usage(usage, &mut draft.counts);
        }
    }
}

fn read_delta(delta: &Value, draft: &mut Draft) {
    let thought = ["reasoning_content", "reasoning"].map(|field| (field, text(&delta[field])));
    if let Some((field, piece)) = thought.into_iter().find(|(_, piece)| !piece.is_empty()) {
        draft.note_thought(piece);
        append(draft.thought(0), field, piece);
    }
    texts(&delta["content"]).for_each(|piece| draft.push_text(piece));
    read_refusal(delta, draft);
    for (position, piece) in (0..).zip(items(&delta["tool_calls"])) {
        let index = count(&piece["index"]).unwrap_or(position);
        extend_call(index, text(&piece["id"]), &piece["function"], draft);
        keep_signature(piece, draft);
    }
    if delta["function_call"].is_object() {
        extend_call(0, "", &delta["function_call"], draft);
    }
}

fn extend_call(index: u64, id: &str, function: &Value, draft: &mut Draft) {
    let (name, arguments) = (text(&function["name"]), arguments_text(&function["arguments"]));
    if draft.call(index).is_followed_by(id, name, &arguments) {
        draft.begin_call(index, PartialCall::default());
    }
    draft.count_output(&arguments);
    draft.call(index).extend(id, name, &arguments);
}

/// A whole message, which may repeat what was streamed or be all there is.
fn read_final_message(message: &Value, draft: &mut Draft) {
    draft.final_text = texts(&message["content"]).collect();
    read_refusal(message, draft);
    if !draft.has_calls() {
        for (index, call) in (0..).zip(items(&message["tool_calls"])) {
            let (name, arguments) = (&call["function"]["name"], &call["function"]["arguments"]);
            draft.begin_call(index, PartialCall::whole(&call["id"], name, arguments));
            keep_signature(call, draft);
        }
    }
}

fn read_refusal(message: &Value, draft: &mut Draft) {
    let refusal = text(&message["refusal"]);
    if !refusal.is_empty() {
        draft.push_text(refusal);
        draft.stop_with(Some(Stop::Refusal));
    }
}

fn keep_signature(call: &Value, draft: &mut Draft) {
    if call[CALL_SIGNATURE].is_object() {
        draft.thought(0)[CALL_SIGNATURE] = call[CALL_SIGNATURE].clone();
    }
}

/// Content is a string, or a list of parts.
fn texts(content: &Value) -> impl Iterator<Item = &str> {
    content.as_str().into_iter().chain(items(content).iter().map(|part| text(&part["text"])))
}
