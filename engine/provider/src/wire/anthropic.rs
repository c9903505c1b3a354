//! Anthropic Messages.

use serde_json::{Value, json};

use super::{Dialect, append, count, items, read_cost, replayed_arguments, replayed_blocks, text};
use crate::draft::{Counts, Draft};
use crate::stop::Stop;
use crate::tool_calls::PartialCall;
use crate::{Api, Block, Effort, Message, Request, ToolChoice};

/// The least thinking budget that the API takes.
const MIN_THINKING_BUDGET: u64 = 1024;

pub(super) fn encode(request: &Request<'_>, dialect: Dialect) -> Value {
    let mut body =
        json!({"model": request.model.name, "max_tokens": request.max_tokens, "stream": true});
    body["messages"] = request.messages.iter().filter_map(message).collect();
    if !request.system.trim().is_empty() {
        body["system"] = json!([{"type": "text", "text": request.system}]);
    }
    if let Some(effort) = dialect.effort(request) {
        set_thinking(&mut body, request, effort);
    }
    if !request.tools.is_empty() {
        set_tools(&mut body, request, dialect);
    }
    if dialect.marks_cache {
        mark_cache(&mut body, request);
    }
    body
}

fn message(message: &Message) -> Option<Value> {
    let (role, content): (_, Vec<Value>) = match message {
        Message::User(text) => ("user", vec![json!({"type": "text", "text": text})]),
        Message::Assistant(turn) => {
            ("assistant", replayed_blocks(turn, Api::Anthropic).map(block).collect())
        }
        Message::ToolResults(results) => {
            let results = results.iter().map(|result| {
                json!({"type": "tool_result", "tool_use_id": result.call_id,
                       "content": result.content, "is_error": result.is_error})
            });
            ("user", results.collect())
        }
    };
    let mut message = (!content.is_empty()).then(|| json!({"role": role}))?;
    message["content"] = content.into();
    Some(message)
}

fn block(block: &Block) -> Value {
    match block {
        Block::Text(text) => json!({"type": "text", "text": text}),
        Block::Reasoning(reasoning) => reasoning.item.clone(),
        Block::ToolCall(call) => json!({
            "type": "tool_use", "id": call.id, "name": call.name, "input": replayed_arguments(call),
        }),
    }
}

fn set_thinking(body: &mut Value, request: &Request<'_>, effort: Effort) {
    let is_new_claude = request.model.name.contains("claude");
    if effort == Effort::Off {
        body["thinking"] = json!({"type": "disabled"});
    } else if request.model.info.map_or(is_new_claude, |info| !info.thinks_by_budget) {
        body["thinking"] = json!({"type": "adaptive"});
        body["output_config"] = json!({"effort": effort});
    } else {
        // The budget doubles with each step of effort, and leaves room for an answer.
        let wanted = MIN_THINKING_BUDGET << effort as u32;
        let budget = wanted.min(request.max_tokens / 4 * 3);
        if budget >= MIN_THINKING_BUDGET {
            body["thinking"] = json!({"type": "enabled", "budget_tokens": budget});
        }
    }
}

fn set_tools(body: &mut Value, request: &Request<'_>, dialect: Dialect) {
    let tools = request.tools.iter().map(|tool| {
        json!({"name": tool.name, "description": tool.description, "input_schema": tool.parameters})
    });
    body["tools"] = tools.collect();
    // A model that is thinking cannot be forced.
    let thinks = dialect.effort(request).is_some_and(|effort| effort != Effort::Off);
    match dialect.tool_choice(request) {
        ToolChoice::None => body["tool_choice"] = json!({"type": "none"}),
        ToolChoice::Force(name) if !thinks => {
            body["tool_choice"] = json!({"type": "tool", "name": name})
        }
        _ => {}
    }
}

/// Marks the system prompt, which a role's agents share, and a conversation that may go on.
/// Writing to the cache costs extra, so a single question is left unmarked.
fn mark_cache(body: &mut Value, request: &Request<'_>) {
    let mark_last = |blocks: Option<&mut Value>| {
        if let Some(block) = blocks.and_then(Value::as_array_mut).and_then(|all| all.last_mut()) {
            block["cache_control"] = json!({"type": "ephemeral"});
        }
    };
    mark_last(body.get_mut("system"));
    if !request.tools.is_empty() || request.messages.len() > 1 {
        let last = body["messages"].as_array_mut().and_then(|all| all.last_mut());
        mark_last(last.and_then(|message| message.get_mut("content")));
    }
}

pub(super) fn decode(kind: &str, event: &Value, draft: &mut Draft) {
    let index = count(&event["index"]).unwrap_or(0);
    match kind {
        "message_start" => {
            read_usage(&event["message"]["usage"], &mut draft.counts);
            // The count given here is a placeholder; a broken stream is better served by a guess.
            draft.counts.output = 0;
            keep_final_text(&event["message"], draft);
        }
        "content_block_start" => begin_block(index, &event["content_block"], draft),
        "content_block_delta" => extend_block(index, &event["delta"], draft),
        "message_delta" => {
            read_usage(&event["usage"], &mut draft.counts);
            draft.stop_with(Stop::from_reason(&event["delta"]["stop_reason"]));
        }
        "message_stop" => {
            keep_final_text(&event["message"], draft);
            draft.close();
        }
        "message" => {
            (0..)
                .zip(items(&event["content"]))
                .for_each(|(at, block)| begin_block(at, block, draft));
            read_usage(&event["usage"], &mut draft.counts);
            draft.stop_with(Stop::from_reason(&event["stop_reason"]));
            draft.close();
        }
        _ => {}
    }
}

fn keep_final_text(message: &Value, draft: &mut Draft) {
    if !items(&message["content"]).is_empty() {
        draft.final_text = items(&message["content"]).iter().map(|b| text(&b["text"])).collect();
    }
}

fn begin_block(index: u64, block: &Value, draft: &mut Draft) {
    match text(&block["type"]) {
        "text" => draft.push_text(text(&block["text"])),
        "tool_use" => {
            let call = PartialCall::whole(&block["id"], &block["name"], &block["input"]);
            draft.begin_call(index, call);
        }
        "thinking" | "redacted_thinking" => {
            draft.note_thought(text(&block["thinking"]));
            *draft.thought(index) = block.clone();
        }
        _ => {}
    }
}

fn extend_block(index: u64, delta: &Value, draft: &mut Draft) {
    match text(&delta["type"]) {
        "input_json_delta" => {
            let piece = text(&delta["partial_json"]);
            draft.count_output(piece);
            draft.call(index).extend_arguments(piece);
        }
        "thinking_delta" => {
            draft.note_thought(text(&delta["thinking"]));
            let thought = draft.thought(index);
            thought["type"] = "thinking".into();
            append(thought, "thinking", text(&delta["thinking"]));
        }
        "signature_delta" => draft.thought(index)["signature"] = delta["signature"].clone(),
        _ => draft.push_text(text(&delta["text"])),
    }
}

/// Counts are cumulative, and a later event repeats only some of them.
fn read_usage(usage: &Value, counts: &mut Counts) {
    read_cost(usage, counts);
    let fields = [
        ("input_tokens", &mut counts.fresh),
        ("cache_read_input_tokens", &mut counts.cache_read),
        ("cache_creation_input_tokens", &mut counts.cache_write),
        ("output_tokens", &mut counts.output),
    ];
    for (name, total) in fields {
        *total = count(&usage[name]).filter(|&tokens| tokens > 0).unwrap_or(*total);
    }
}
