//! Tool calls, put together from the pieces that servers send.
//!
//! A call is recovered wherever its meaning is clear. Nothing is ever added to finish one: a
//! half-written call keeps its place in the turn, with the reason that it cannot run.

mod arguments;
mod in_text;

use std::collections::HashSet;

use serde_json::Value;

pub(crate) use in_text::split_calls_from_text;

use crate::{Message, Request, ToolCall};

/// A call as far as it has arrived.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct PartialCall {
    pub id: String,
    pub name: String,
    /// The streamed pieces, joined.
    pub arguments: String,
    /// The arguments as given whole, at the call's start or its end.
    pub whole_arguments: String,
    /// Whether the server has marked its end.
    pub has_ended: bool,
}

impl PartialCall {
    pub fn whole(id: &Value, name: &Value, arguments: &Value) -> Self {
        Self {
            id: id.as_str().unwrap_or_default().to_owned(),
            name: name.as_str().unwrap_or_default().to_owned(),
            whole_arguments: arguments_text(arguments),
            ..Self::default()
        }
    }

    /// Whether a piece with this id and name, under the same index, begins another call.
    ///
    /// Some servers give every call index 0 or none; others repeat the name, or invent a fresh id,
    /// on every piece of one call.
    pub fn is_followed_by(&self, id: &str, name: &str, arguments: &str) -> bool {
        if name.is_empty() || self.name.is_empty() {
            return false;
        }
        let has_ids = !id.is_empty() && !self.id.is_empty();
        let other_id = has_ids && id != self.id;
        if name != self.name {
            return other_id || !self.arguments.is_empty();
        }
        let opens = arguments.is_empty() || arguments.trim_start().starts_with('{');
        let differs =
            other_id || (!has_ids && !arguments.is_empty() && arguments != self.arguments);
        opens && differs && arguments::is_complete(&self.arguments)
    }

    pub fn extend(&mut self, id: &str, name: &str, arguments: &str) {
        if self.id.is_empty() {
            id.clone_into(&mut self.id);
        }
        if name != self.name {
            self.name.push_str(name);
        }
        self.extend_arguments(arguments);
    }

    pub fn extend_arguments(&mut self, piece: &str) {
        // A piece that repeats a key already sent, from the top, is a snapshot and not a delta.
        // `{"a":` could be followed by a nested `{"a":`, so text that awaits a value is exempt.
        let sent = self.arguments.as_str();
        let is_snapshot =
            sent.len() > 1 && piece.starts_with(sent) && !sent.trim_end().ends_with([':', '[']);
        if is_snapshot {
            self.arguments.clear();
        }
        self.arguments.push_str(piece);
    }

    fn parse_arguments(&self, may_be_cut: bool) -> Result<Value, String> {
        let blank = self.arguments.trim().is_empty();
        let text = if blank { &self.whole_arguments } else { &self.arguments };
        let whole = || arguments::parse(&self.whole_arguments).ok().filter(has_fields);
        match arguments::parse(text).or_else(|error| whole().ok_or(error)) {
            Ok(value) if has_fields(&value) || !(may_be_cut && blank) => Ok(value),
            Err(cause) if !may_be_cut => {
                Err(format!("the arguments are not a JSON object: {cause}"))
            }
            _ => Err("the call was cut off by the output limit and did not run".to_owned()),
        }
    }
}

fn has_fields(value: &Value) -> bool {
    value.as_object().is_some_and(|fields| !fields.is_empty())
}

/// Arguments as JSON text, whether the server sent text or an object.
pub(crate) fn arguments_text(arguments: &Value) -> String {
    match arguments {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// Turns the partial calls of one reply into calls that can each be answered once.
pub(crate) struct Finisher<'a> {
    request: Request<'a>,
    /// The calls of this reply so far, under the ids that the server gave.
    finished: Vec<ToolCall>,
    /// Every id in the conversation; gathered on first use.
    taken_ids: Option<HashSet<String>>,
}

impl<'a> Finisher<'a> {
    pub fn new(request: Request<'a>) -> Self {
        Self { request, finished: Vec::new(), taken_ids: None }
    }

    /// The finished call, or `None` for an empty slot or a second copy of a call.
    pub fn finish(&mut self, partial: &PartialCall, may_be_cut: bool) -> Option<ToolCall> {
        if partial.name.is_empty() && partial.arguments.is_empty() {
            return None;
        }
        let arguments = match partial.name.as_str() {
            "" => Err("the call names no tool".to_owned()),
            _ => partial.parse_arguments(may_be_cut),
        };
        let given = if partial.name.is_empty() { "unnamed" } else { &partial.name };
        let name = offered_name(&self.request, given).unwrap_or(given).to_owned();
        let mut call = ToolCall { id: partial.id.clone(), name, arguments };
        if !call.id.is_empty() && self.finished.contains(&call) {
            return None;
        }
        self.finished.push(call.clone());
        call.id = self.unique_id(call.id);
        Some(call)
    }

    fn unique_id(&mut self, given: String) -> String {
        let taken = self.taken_ids.get_or_insert_with(|| {
            let turns = self.request.messages.iter().filter_map(|message| match message {
                Message::Assistant(turn) => Some(turn),
                _ => None,
            });
            turns.flat_map(|turn| turn.tool_calls()).map(|call| call.id.clone()).collect()
        });
        let (mut id, mut number) = (given, taken.len());
        while id.is_empty() || !taken.insert(id.clone()) {
            number += 1;
            // Nine letters and digits, which is the only form that some chat templates accept.
            id = format!("call{number:05}");
        }
        id
    }
}

/// The tool on offer that `given` means: models add `functions.`, or change the letter case.
fn offered_name<'a>(request: &Request<'a>, given: &str) -> Option<&'a str> {
    let names = || request.tools.iter().map(|tool| tool.name.as_str());
    let bare = given.trim().trim_start_matches("functions.");
    names().find(|&name| name == given).or_else(|| names().find(|n| n.eq_ignore_ascii_case(bare)))
}
