//! OpenAI Responses.

use fanout_core::Usage;

use super::{Reply, event_start, openai_cache_details, quoted};

const UNDER_WAY: &str = "in_progress";

pub(super) fn whole(reply: &Reply) -> String {
    let details = if reply.hits_cap { r#"{"reason":"max_output_tokens"}"# } else { "null" };
    response(reply, status(reply), details, &finished_item(reply), &usage(reply))
}

pub(super) fn start(reply: &mut Reply, events: &mut String) {
    let opening = format!(r#","response":{}"#, response(reply, UNDER_WAY, "null", "", "null"));
    reply.write_event("response.created", &opening, events);
    reply.write_event("response.in_progress", &opening, events);
    let empty = item(reply, UNDER_WAY, if reply.tool.is_some() { r#""""# } else { "" });
    reply.write_event(
        "response.output_item.added",
        &format!(r#","output_index":0,"item":{empty}"#),
        events,
    );
    if reply.tool.is_none() {
        let fields = format!(r#"{},"part":{}"#, place(reply), part(""));
        reply.write_event("response.content_part.added", &fields, events);
    }
}

pub(super) fn around_delta(reply: &Reply) -> [String; 2] {
    let (name, after) = match reply.tool {
        Some(_) => ("response.function_call_arguments.delta", ""),
        None => ("response.output_text.delta", r#","logprobs":[]"#),
    };
    [format!(r#"{}{},"delta":"#, event_start(name), place(reply)), after.into()]
}

pub(super) fn end(reply: &mut Reply, events: &mut String) {
    let (place, content) = (place(reply), quoted(&reply.content));
    if let Some(name) = &reply.tool {
        let fields = format!(r#"{place},"name":{name},"arguments":{content}"#);
        reply.write_event("response.function_call_arguments.done", &fields, events);
    } else {
        let fields = format!(r#"{place},"text":{content},"logprobs":[]"#);
        reply.write_event("response.output_text.done", &fields, events);
        let fields = format!(r#"{place},"part":{}"#, part(&reply.content));
        reply.write_event("response.content_part.done", &fields, events);
    }
    let fields = format!(r#","output_index":0,"item":{}"#, finished_item(reply));
    reply.write_event("response.output_item.done", &fields, events);
    let fields = format!(r#","response":{}"#, whole(reply));
    reply.write_event(&format!("response.{}", status(reply)), &fields, events);
}

fn status(reply: &Reply) -> &'static str {
    match reply.hits_cap {
        _ if reply.ends_in_error => "failed",
        true => "incomplete",
        false => "completed",
    }
}

fn response(reply: &Reply, status: &str, details: &str, output: &str, usage: &str) -> String {
    const SETTINGS: &str =
        r#""error":null,"parallel_tool_calls":true,"tool_choice":"auto","tools":[]"#;
    let Reply { id, created, model, .. } = reply;
    format!(
        r#"{{"id":"resp_{id}","object":"response","created_at":{created},"model":{model},{SETTINGS},{}}}"#,
        format_args!(
            r#""status":"{status}","incomplete_details":{details},"output":[{output}],"usage":{usage}"#
        )
    )
}

fn finished_item(reply: &Reply) -> String {
    let content = if reply.tool.is_some() { quoted(&reply.content) } else { part(&reply.content) };
    item(reply, status(reply), &content)
}

/// The one output item, around its arguments or its parts.
fn item(reply: &Reply, status: &str, content: &str) -> String {
    let id = &reply.id;
    let fields = match &reply.tool {
        Some(name) => format!(
            r#""type":"function_call","call_id":"call_{id}","name":{name},"arguments":{content}"#
        ),
        None => format!(r#""type":"message","role":"assistant","content":[{content}]"#),
    };
    format!(r#"{{"id":"item_{id}","status":"{status}",{fields}}}"#)
}

fn part(text: &str) -> String {
    format!(r#"{{"type":"output_text","text":{},"annotations":[]}}"#, quoted(text))
}

/// The fields that say which item and part an event concerns.
fn place(reply: &Reply) -> String {
    let part = if reply.tool.is_some() { "" } else { r#","content_index":0"# };
    format!(r#","item_id":"item_{}","output_index":0{part}"#, reply.id)
}

fn usage(reply: &Reply) -> String {
    let Usage { input, output, .. } = reply.usage;
    const NO_REASONING: &str = r#""output_tokens_details":{"reasoning_tokens":0}"#;
    format!(
        r#"{{"input_tokens":{input},"output_tokens":{output},"total_tokens":{},{NO_REASONING},"input_tokens_details":{}{}}}"#,
        input + output,
        openai_cache_details(reply.usage),
        reply.cost_field()
    )
}
