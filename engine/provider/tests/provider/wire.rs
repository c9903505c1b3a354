//! Builds streams, and decodes them.

use fanout_core::ErrorKind;
use fanout_provider::{Api, ApiKey, Decoder, Message, Model, Reply, Request, Secrets, ToolSpec};
use serde_json::{Value, json};

pub const KEY: &str = "FAKE-key-0001";
pub const DONE: &str = "data: [DONE]\n\n";

pub fn model(api: Api) -> Model {
    Model::new(api, "test", None).unwrap()
}

pub fn tools() -> Vec<ToolSpec> {
    let tool = |name: &str| ToolSpec {
        name: name.into(),
        description: String::new(),
        parameters: json!({"type": "object"}),
    };
    vec![tool("read"), tool("write")]
}

/// Events under their `type`, as Anthropic and the Responses API send them.
pub fn events(events: &[Value]) -> String {
    let named = |event: &Value| match event["type"].as_str() {
        Some(name) => format!("event: {name}\ndata: {event}\n\n"),
        None => format!("data: {event}\n\n"),
    };
    events.iter().map(named).collect()
}

pub fn delta(delta: Value) -> String {
    events(&[json!({"choices": [{"index": 0, "delta": delta, "finish_reason": null}]})])
}

pub fn says(text: &str) -> String {
    delta(json!({"content": text}))
}

pub fn finish(reason: &str) -> String {
    events(&[json!({"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]})])
}

pub fn usage(usage: Value) -> String {
    events(&[json!({"choices": [], "usage": usage})])
}

/// A whole Chat Completions stream.
pub fn answer(text: &str) -> String {
    let counts = usage(json!({"prompt_tokens": 20, "completion_tokens": 5}));
    says(text) + &finish("stop") + &counts + DONE
}

pub fn decode_chunks<'a>(api: Api, chunks: impl IntoIterator<Item = &'a [u8]>) -> Reply {
    let (model, tools, messages) = (model(api), tools(), [Message::User("the ".repeat(100))]);
    let request = Request { tools: &tools, ..Request::new(&model, &messages, 100) };
    let mut decoder = Decoder::new(request, &Secrets::from_iter(ApiKey::new(KEY)));
    chunks.into_iter().for_each(|chunk| decoder.feed(chunk));
    decoder.finish()
}

pub fn decode(api: Api, stream: &str) -> Reply {
    decode_chunks(api, [stream.as_bytes()])
}

pub fn kind(reply: &Reply) -> Option<ErrorKind> {
    reply.result.as_ref().err().map(|error| error.kind)
}

/// A reply that thinks, says `pieces` and calls `read`, for 30 input tokens (10 cached) and 7 out.
pub fn full_stream(api: Api, pieces: &[&str]) -> String {
    let arguments = ["{\"path\":", "\"é.txt\"}"];
    match api {
        Api::OpenAi => {
            let call = |call: Value| delta(json!({"tool_calls": [call]}));
            let counts = json!({"prompt_tokens": 30, "completion_tokens": 7, "prompt_tokens_details": {"cached_tokens": 10}});
            [
                ": keep-alive\n\n".into(),
                delta(json!({"role": "assistant", "content": null, "reasoning_content": "hm"})),
                pieces.iter().map(|piece| says(piece)).collect(),
                call(json!({"index": 0, "id": "c1", "function": {"name": "read", "arguments": arguments[0]}})),
                call(json!({"index": 0, "function": {"arguments": arguments[1]}})),
                finish("tool_calls"),
                usage(counts),
                DONE.into(),
            ]
            .concat()
        }
        Api::Anthropic => {
            let start = |index, block| json!({"type": "content_block_start", "index": index, "content_block": block});
            let more = |index, delta| json!({"type": "content_block_delta", "index": index, "delta": delta});
            let counts =
                json!({"input_tokens": 20, "cache_read_input_tokens": 10, "output_tokens": 1});
            let mut all = vec![
                json!({"type": "message_start", "message": {"content": [], "usage": counts}}),
                json!({"type": "ping"}),
                start(0, json!({"type": "thinking", "thinking": ""})),
                more(0, json!({"type": "thinking_delta", "thinking": "hm"})),
                more(0, json!({"type": "signature_delta", "signature": "sig"})),
                start(1, json!({"type": "text", "text": ""})),
            ];
            let text = |text| more(1, json!({"type": "text_delta", "text": text}));
            let json = |json| more(2, json!({"type": "input_json_delta", "partial_json": json}));
            let call = json!({"type": "tool_use", "id": "c1", "name": "read", "input": {}});
            all.extend(pieces.iter().map(text).chain([start(2, call)]).chain(arguments.map(json)));
            all.push(json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"input_tokens": null, "output_tokens": 7}}));
            all.push(json!({"type": "message_stop"}));
            events(&all)
        }
        Api::OpenAiResponses => {
            let item = |step, index, item| json!({"type": format!("response.output_item.{step}"), "output_index": index, "item": item});
            let call = |arguments| json!({"type": "function_call", "id": "fc", "call_id": "c1", "name": "read", "arguments": arguments});
            let counts = json!({"input_tokens": 30, "output_tokens": 7, "input_tokens_details": {"cached_tokens": 10}});
            let thought =
                json!({"type": "reasoning", "id": "rs", "summary": [], "encrypted_content": "sig"});
            let mut all = vec![
                json!({"type": "response.created", "response": {"status": "in_progress", "error": null}}),
                item("done", 0, thought),
            ];
            all.extend(pieces.iter().map(|text| json!({"type": "response.output_text.delta", "output_index": 1, "delta": text})));
            all.push(item("added", 2, call(String::new())));
            all.extend(arguments.map(|piece| json!({"type": "response.function_call_arguments.delta", "output_index": 2, "delta": piece})));
            all.push(item("done", 2, call(arguments.concat())));
            all.push(json!({"type": "response.completed", "response": {"status": "completed", "output": [call(arguments.concat())], "usage": counts}}));
            events(&all)
        }
    }
}
