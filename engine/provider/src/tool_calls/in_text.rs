//! Calls that arrive as text, from a server that does not parse its model's tool syntax.

use serde_json::Value;

use super::{PartialCall, arguments, offered_name};
use crate::{Request, ToolChoice};

const OPEN: &str = "<tool_call>";
const CLOSE: &str = "</tool_call>";

/// The calls that `text` ends with, and the text before them.
///
/// Only a reply that is nothing but a call, or that ends in tagged calls, counts. A call that the
/// model merely quotes has a fence or more words after it.
pub(crate) fn split_calls_from_text<'a>(
    text: &'a str,
    request: &Request<'_>,
) -> Option<(&'a str, Vec<PartialCall>)> {
    if request.tools.is_empty() || request.tool_choice == ToolChoice::None {
        return None;
    }
    if let Some(call) = call_in(text, request) {
        return Some(("", vec![call]));
    }
    let (mut rest, mut calls) = (text.trim_end(), Vec::new());
    while let Some((before, body)) = rest.strip_suffix(CLOSE).and_then(|s| s.rsplit_once(OPEN)) {
        calls.push(call_in(body, request)?);
        rest = before.trim_end();
    }
    calls.reverse();
    (!calls.is_empty()).then_some((rest, calls))
}

/// Reads `{"name": ..., "arguments": ...}`, if it names a tool on offer and holds nothing else.
fn call_in(text: &str, request: &Request<'_>) -> Option<PartialCall> {
    let call = arguments::parse(text).ok()?;
    let given = call.get("arguments").or_else(|| call.get("parameters"))?;
    offered_name(request, call["name"].as_str()?)?;
    let only_a_call = call.as_object()?.len() == 2;
    only_a_call.then(|| PartialCall::whole(&Value::Null, &call["name"], given))
}
