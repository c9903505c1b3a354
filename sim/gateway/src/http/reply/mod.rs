//! A made-up reply, written whole or as events in each format.

mod anthropic;
mod chat;
mod responses;

use fanout_core::{Usage, Usd};
use jiff::Timestamp;
use serde_json::Value;

use super::Format;
use super::prompt::Prompt;
use super::state::AdmittedCall;
use crate::Ending;

/// Each word is one token in every tokenizer, so a reply passed on as input counts as what it cost.
const WORDS: &str =
    "the old fox ran far and saw one red hen sit low but its big dog was too sly for him ";
const TOKEN_BYTES: usize = 4;

pub(super) struct Reply {
    format: Format,
    /// The model's name as a JSON string.
    model: String,
    id: String,
    created: i64,
    usage: Usage,
    cost: Option<Usd>,
    wants_usage: bool,
    hits_cap: bool,
    ends_in_error: bool,
    /// The tool that it calls, as a JSON string. Its content is then the arguments.
    tool: Option<String>,
    content: String,
    /// Output tokens, bytes of content and events streamed so far.
    sent_tokens: u64,
    sent_bytes: usize,
    sent_events: u64,
}

impl Reply {
    pub fn new(
        prompt: Prompt,
        call: &AdmittedCall,
        arrived: Timestamp,
        tool_arguments: fn(&Value, u64) -> Value,
    ) -> Self {
        let usage = call.admission.usage;
        let (tool, content) = match prompt.forced_tool {
            Some((name, schema)) => {
                (Some(quoted(&name)), tool_arguments(&schema, call.seed).to_string())
            }
            None => (None, filler(usage.output as usize, call.seed as usize)),
        };
        let ends_in_error = call.admission.ending == Ending::ErrorFinish;
        Self {
            format: prompt.format,
            model: quoted(&prompt.model),
            id: format!("{:016x}", call.seed),
            created: arrived.as_second(),
            usage,
            cost: call.reported_cost(),
            ends_in_error,
            wants_usage: prompt.wants_usage,
            // Arguments are always sent whole.
            hits_cap: call.hits_cap && tool.is_none() && !ends_in_error,
            tool,
            content,
            sent_tokens: 0,
            sent_bytes: 0,
            sent_events: 0,
        }
    }

    pub fn whole(&self) -> String {
        match self.format {
            Format::Anthropic => anthropic::whole(self),
            Format::Chat => chat::whole(self),
            Format::Responses => responses::whole(self),
        }
    }

    pub fn write_start(&mut self, events: &mut String) {
        match self.format {
            Format::Anthropic => anthropic::start(self, events),
            Format::Chat => chat::start(self, events),
            Format::Responses => responses::start(self, events),
        }
    }

    /// Writes an event for each unsent token up to number `due`.
    pub fn write_tokens(&mut self, due: u64, events: &mut String) {
        let [before, after] = match self.format {
            Format::Anthropic => anthropic::around_delta(self),
            Format::Chat => chat::around_delta(self),
            Format::Responses => responses::around_delta(self),
        };
        while self.sent_tokens < due {
            self.sent_tokens += 1;
            let share = self.content.len() as u64 * self.sent_tokens / self.usage.output;
            let end = self.content.floor_char_boundary(share as usize);
            let piece = &self.content[std::mem::replace(&mut self.sent_bytes, end)..end];
            if piece.is_empty() {
                continue;
            }
            events.push_str(&before);
            match self.tool {
                Some(_) => events.push_str(&quoted(piece)),
                None => events.extend(["\"", piece, "\""]),
            }
            events.push_str(&after);
            self.end_event(events);
        }
    }

    pub fn write_end(&mut self, events: &mut String) {
        match self.format {
            Format::Anthropic => anthropic::end(self, events),
            Format::Chat => chat::end(self, events),
            Format::Responses => responses::end(self, events),
        }
    }

    /// Writes an event whose name is its type. `fields` is JSON that starts with a comma.
    fn write_event(&mut self, name: &str, fields: &str, events: &mut String) {
        events.push_str(&event_start(name));
        events.push_str(fields);
        self.end_event(events);
    }

    /// The field of its usage that names its cost, after a comma, if it has one.
    fn cost_field(&self) -> String {
        self.cost.map(|cost| format!(r#","cost":{}"#, cost.dollars())).unwrap_or_default()
    }

    /// Closes an event's outermost object.
    fn end_event(&mut self, events: &mut String) {
        if self.format == Format::Responses {
            events.extend([r#","sequence_number":"#, &self.sent_events.to_string()]);
        }
        self.sent_events += 1;
        events.push_str("}\n\n");
    }
}

fn event_start(name: &str) -> String {
    format!("event: {name}\ndata: {{\"type\":\"{name}\"")
}

fn openai_cache_details(usage: Usage) -> String {
    let (read, written) = (usage.cached, usage.cache_write);
    format!(r#"{{"cached_tokens":{read},"cache_write_tokens":{written}}}"#)
}

fn quoted(text: &str) -> String {
    Value::from(text).to_string()
}

fn filler(tokens: usize, seed: usize) -> String {
    let start = seed % (WORDS.len() / TOKEN_BYTES) * TOKEN_BYTES;
    let end = start + tokens * TOKEN_BYTES;
    WORDS.repeat(end.div_ceil(WORDS.len()))[start..end].to_owned()
}
