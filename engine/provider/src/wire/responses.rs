//! OpenAI Responses, used without server-side state.

use serde_json::{Value, json};

use super::{Dialect, count, items, openai_effort, read_openai_usage};
use super::{replayed_arguments, replayed_blocks, text};
use crate::draft::Draft;
use crate::stop::Stop;
use crate::tool_calls::PartialCall;
use crate::{Api, Block, Message, Request, ToolChoice};

pub(super) fn encode(request: &Request<'_>, dialect: Dialect) -> Value {
    let mut body = json!({
        "model": request.model.name, "max_output_tokens": request.max_tokens,
        "stream": true, "store": false,
    });
    body["input"] = input(request).into();
    if !request.system.trim().is_empty() {
        body["instructions"] = request.system.into();
    }
    let effort = dialect.effort(request);
    if let Some(effort) = effort {
        body["reasoning"] = json!({"effort": openai_effort(effort)});
    }
    if effort.is_some() || request.model.info.is_some_and(|info| !info.efforts.is_empty()) {
        body["include"] = json!(["reasoning.encrypted_content"]);
    }
    if !request.tools.is_empty() {
        // Strict mode, the default here, refuses schemas with optional arguments.
        let tools = request.tools.iter().map(|tool| {
            json!({"type": "function", "name": tool.name, "description": tool.description,
                   "parameters": tool.parameters, "strict": false})
        });
        body["tools"] = tools.collect();
        match dialect.tool_choice(request) {
            ToolChoice::Auto => {}
            ToolChoice::None => body["tool_choice"] = "none".into(),
            ToolChoice::Force(name) => {
                body["tool_choice"] = json!({"type": "function", "name": name})
            }
        }
    }
    body
}

fn input(request: &Request<'_>) -> Vec<Value> {
    let mut input = Vec::new();
    for message in request.messages {
        match message {
            Message::User(text) => input.push(json!({"role": "user", "content": text})),
            Message::Assistant(turn) => {
                input.extend(replayed_blocks(turn, Api::OpenAiResponses).map(item));
            }
            Message::ToolResults(results) => input.extend(results.iter().map(|result| {
                json!({"type": "function_call_output", "call_id": result.call_id, "output": result.content})
            })),
        }
    }
    input
}

fn item(block: &Block) -> Value {
    match block {
        Block::Text(text) => json!({
            "type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}],
        }),
        Block::Reasoning(reasoning) => reasoning.item.clone(),
        Block::ToolCall(call) => json!({
            "type": "function_call", "call_id": call.id, "name": call.name,
            "arguments": replayed_arguments(call).to_string(),
        }),
    }
}

pub(super) fn decode(kind: &str, event: &Value, draft: &mut Draft) {
    let index = count(&event["output_index"]).unwrap_or(0);
    let delta = text(&event["delta"]);
    match kind.trim_start_matches("response.") {
        "output_text.delta" => draft.push_text(delta),
        "output_text.done" => draft.final_text.push_str(text(&event["text"])),
        "refusal.delta" => {
            draft.push_text(delta);
            draft.stop_with(Some(Stop::Refusal));
        }
        "reasoning_text.delta" | "reasoning_summary_text.delta" => draft.note_thought(delta),
        "function_call_arguments.delta" => {
            draft.count_output(delta);
            draft.call(index).extend_arguments(delta);
        }
        "function_call_arguments.done" => {
            text(&event["arguments"]).clone_into(&mut draft.call(index).whole_arguments);
        }
        "output_item.added" => begin_item(index, &event["item"], draft),
        "output_item.done" => end_item(index, &event["item"], draft),
        "completed" | "incomplete" | "failed" | "done" => end_response(&event["response"], draft),
        _ if event["object"] == "response" => end_response(event, draft),
        _ => {}
    }
}

fn whole_call(item: &Value) -> PartialCall {
    let id = item.get("call_id").unwrap_or(&item["id"]);
    PartialCall::whole(id, &item["name"], &item["arguments"])
}

fn begin_item(index: u64, item: &Value, draft: &mut Draft) {
    match text(&item["type"]) {
        "function_call" => draft.begin_call(index, whole_call(item)),
        "reasoning" => draft.note_thought(""),
        _ => {}
    }
}

fn end_item(index: u64, item: &Value, draft: &mut Draft) {
    match text(&item["type"]) {
        "function_call" => {
            let mut whole = whole_call(item);
            // Without indexes, a call that was never announced follows one that has ended.
            if draft.call(index).has_ended && draft.call(index).id != whole.id {
                draft.begin_call(index, PartialCall::default());
            }
            let call = draft.call(index);
            whole.has_ended = true;
            whole.arguments = std::mem::take(&mut call.arguments);
            *call = whole;
        }
        // Nothing is stored on the server, so an item without its content is of no use later.
        "reasoning" if !text(&item["encrypted_content"]).is_empty() => {
            *draft.thought(index) = item.clone();
        }
        _ => {}
    }
}

fn end_response(response: &Value, draft: &mut Draft) {
    read_openai_usage(&response["usage"], &mut draft.counts);
    let output = items(&response["output"]);
    // Counted and not matched by id, since proxies renumber the calls that they repeat here.
    let calls = output.iter().filter(|item| item["type"] == "function_call");
    for call in calls.skip(draft.call_count()) {
        draft.begin_call(0, whole_call(call));
    }
    let messages = output.iter().filter(|item| item["type"] == "message");
    let parts: Vec<&Value> = messages.flat_map(|item| items(&item["content"])).collect();
    if !parts.is_empty() {
        draft.final_text =
            parts.iter().flat_map(|p| [text(&p["text"]), text(&p["refusal"])]).collect();
    }
    if parts.iter().any(|part| part["type"] == "refusal") {
        draft.stop_with(Some(Stop::Refusal));
    }
    match text(&response["status"]) {
        _ if response["error"].is_object() => draft.error = Some(response["error"].clone()),
        "incomplete" => {
            let stop = Stop::from_reason(&response["incomplete_details"]["reason"]);
            draft.stop_with(stop.filter(|stop| !stop.is_whole()).or(Some(Stop::OutputLimit)));
        }
        status @ ("failed" | "cancelled" | "in_progress" | "queued") => {
            draft.stop_with(Some(Stop::Aborted(status.to_owned())));
        }
        _ => {}
    }
    draft.close();
}
