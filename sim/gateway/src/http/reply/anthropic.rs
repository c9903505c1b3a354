//! Anthropic Messages.

use super::{Reply, event_start, quoted};

pub(super) fn whole(reply: &Reply) -> String {
    let block = match reply.tool {
        Some(_) => block(reply, &reply.content),
        None => block(reply, &quoted(&reply.content)),
    };
    message(reply, &block, stop_reason(reply), reply.usage.output)
}

pub(super) fn start(reply: &mut Reply, events: &mut String) {
    let opening = format!(r#","message":{}"#, message(reply, "", "null", 1));
    reply.write_event("message_start", &opening, events);
    let empty = block(reply, if reply.tool.is_some() { "{}" } else { r#""""# });
    reply.write_event(
        "content_block_start",
        &format!(r#","index":0,"content_block":{empty}"#),
        events,
    );
    reply.write_event("ping", "", events);
}

pub(super) fn around_delta(reply: &Reply) -> [String; 2] {
    let (kind, field) =
        if reply.tool.is_some() { ("input_json", "partial_json") } else { ("text", "text") };
    let start = event_start("content_block_delta");
    [format!(r#"{start},"index":0,"delta":{{"type":"{kind}_delta","{field}":"#), "}".into()]
}

pub(super) fn end(reply: &mut Reply, events: &mut String) {
    reply.write_event("content_block_stop", r#","index":0"#, events);
    let (reason, usage) = (stop_reason(reply), usage(reply, reply.usage.output));
    let fields =
        format!(r#","delta":{{"stop_reason":{reason},"stop_sequence":null}},"usage":{usage}"#);
    reply.write_event("message_delta", &fields, events);
    reply.write_event("message_stop", "", events);
}

fn message(reply: &Reply, content: &str, stop_reason: &str, output: u64) -> String {
    let Reply { id, model, .. } = reply;
    format!(
        r#"{{"id":"msg_{id}","type":"message","role":"assistant","model":{model},"content":[{content}],{}}}"#,
        format_args!(
            r#""stop_reason":{stop_reason},"stop_sequence":null,"usage":{}"#,
            usage(reply, output)
        )
    )
}

/// The one block, around `content` as JSON.
fn block(reply: &Reply, content: &str) -> String {
    match &reply.tool {
        Some(name) => format!(
            r#"{{"type":"tool_use","id":"toolu_{}","name":{name},"input":{content}}}"#,
            reply.id
        ),
        None => format!(r#"{{"type":"text","text":{content}}}"#),
    }
}

fn stop_reason(reply: &Reply) -> &'static str {
    match reply.tool {
        _ if reply.ends_in_error => r#""error""#,
        Some(_) => r#""tool_use""#,
        None if reply.hits_cap => r#""max_tokens""#,
        None => r#""end_turn""#,
    }
}

fn usage(reply: &Reply, output: u64) -> String {
    let (read, written) = (reply.usage.cached, reply.usage.cache_write);
    let fresh = reply.usage.input - read - written;
    format!(
        r#"{{"input_tokens":{fresh},"output_tokens":{output},{}{}}}"#,
        format_args!(r#""cache_read_input_tokens":{read},"cache_creation_input_tokens":{written}"#),
        reply.cost_field()
    )
}
