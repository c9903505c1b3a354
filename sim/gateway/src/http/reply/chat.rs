//! OpenAI Chat Completions.

use fanout_core::Usage;

use super::{Reply, openai_cache_details, quoted};

pub(super) fn whole(reply: &Reply) -> String {
    let (message, reason) = (message(reply, &quoted(&reply.content), ""), finish_reason(reply));
    format!(
        r#"{},"choices":[{{"index":0,"message":{message},"logprobs":null,"finish_reason":"{reason}"}}],"usage":{}}}"#,
        opening(reply, "chat.completion"),
        usage(reply)
    )
}

pub(super) fn start(reply: &mut Reply, events: &mut String) {
    let message = message(reply, r#""""#, r#""index":0,"#);
    events.extend([&before_delta(reply, "null"), &message, "}]}\n\n"]);
}

pub(super) fn around_delta(reply: &Reply) -> [String; 2] {
    let start = before_delta(reply, "null");
    match reply.tool {
        Some(_) => {
            [start + r#"{"tool_calls":[{"index":0,"function":{"arguments":"#, "}}]}}]".into()]
        }
        None => [start + r#"{"content":"#, "}}]".into()],
    }
}

pub(super) fn end(reply: &mut Reply, events: &mut String) {
    events.extend([&before_delta(reply, &quoted(finish_reason(reply))), "{}}]}\n\n"]);
    if reply.wants_usage {
        let opening = opening(reply, "chat.completion.chunk");
        events.extend(["data: ", &opening, r#","choices":[],"usage":"#, &usage(reply), "}\n\n"]);
    }
    events.push_str("data: [DONE]\n\n");
}

fn opening(reply: &Reply, object: &str) -> String {
    let Reply { id, created, model, .. } = reply;
    format!(r#"{{"id":"chatcmpl-{id}","object":"{object}","created":{created},"model":{model}"#)
}

fn before_delta(reply: &Reply, finish_reason: &str) -> String {
    let opening = opening(reply, "chat.completion.chunk");
    format!(r#"data: {opening},"choices":[{{"index":0,"finish_reason":{finish_reason},"delta":"#)
}

/// The message around `content` as a JSON string. A streamed call also has an `index` field.
fn message(reply: &Reply, content: &str, index: &str) -> String {
    let Some(name) = &reply.tool else {
        return format!(r#"{{"role":"assistant","content":{content},"refusal":null}}"#);
    };
    let function = format!(r#"{{"name":{name},"arguments":{content}}}"#);
    let call =
        format!(r#"{{{index}"id":"call_{}","type":"function","function":{function}}}"#, reply.id);
    format!(r#"{{"role":"assistant","content":null,"refusal":null,"tool_calls":[{call}]}}"#)
}

fn finish_reason(reply: &Reply) -> &'static str {
    match reply.tool {
        _ if reply.ends_in_error => "error",
        Some(_) => "tool_calls",
        None if reply.hits_cap => "length",
        None => "stop",
    }
}

fn usage(reply: &Reply) -> String {
    let Usage { input, output, .. } = reply.usage;
    format!(
        r#"{{"prompt_tokens":{input},"completion_tokens":{output},"total_tokens":{},"prompt_tokens_details":{}{}}}"#,
        input + output,
        openai_cache_details(reply.usage),
        reply.cost_field()
    )
}
