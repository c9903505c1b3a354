//! Reads a request: its size, its identity and what it asks for.

use fanout_core::random::key_of;
use fanout_tokens::{TokenCounter, Tokenizer};
use serde_json::Value;

use super::Format;

/// Fields that label content. They differ between formats, and cache marks move between turns.
const LABELS: [&str; 8] =
    ["type", "role", "id", "call_id", "tool_call_id", "tool_use_id", "status", "cache_control"];

/// The tool that takes an agent's answer. If it is the only one, a model is sure to call it.
const ANSWER_TOOL: &str = "structured_output";

const LONGEST_MODEL_NAME: usize = 256;

pub(super) struct Prompt {
    pub format: Format,
    pub model: String,
    pub input_tokens: u64,
    pub max_tokens: Option<u64>,
    pub streams: bool,
    /// Whether a Chat Completions stream should end with its usage.
    pub wants_usage: bool,
    /// A hash of the conversation up to each message. The last stands for the whole request.
    pub prefixes: Vec<u64>,
    first_user: usize,
    /// The name and schema of a tool that the reply must call.
    pub forced_tool: Option<(String, Value)>,
}

impl Prompt {
    /// Reads `body`, or says what is wrong with it.
    pub fn read(format: Format, body: &[u8]) -> Result<Self, String> {
        let body: Value = serde_json::from_slice(body)
            .map_err(|error| format!("the body is not valid JSON: {error}"))?;
        let model =
            body["model"].as_str().filter(|name| (1..=LONGEST_MODEL_NAME).contains(&name.len()));
        let model = model.ok_or("`model` must be a name of 1 to 256 bytes")?;
        let mut measure = Measure { text: TokenCounter::default(), key: key_of(model) };
        measure.add(&body["system"]);
        measure.add(&body["instructions"]);
        tools(&body).for_each(|tool| measure.add_tool(tool));
        let messages = messages(format, &body)?;
        let prefixes = messages.iter().map(|message| {
            measure.add(message);
            measure.key
        });
        let prefixes = prefixes.collect();
        Ok(Self {
            format,
            model: model.to_owned(),
            input_tokens: measure.text.usual(Tokenizer::of(model)).max(1),
            max_tokens: max_tokens(format, &body)?,
            streams: body["stream"] == true,
            wants_usage: body["stream_options"]["include_usage"] == true,
            prefixes,
            first_user: messages.iter().position(|it| it["role"] == "user").unwrap_or(0),
            forced_tool: forced_tool(&body)?,
        })
    }

    /// Stands for the conversation's first user message, and all that comes before it.
    pub fn first_key(&self) -> u64 {
        self.prefixes[self.first_user]
    }

    pub fn key(&self) -> u64 {
        self.prefixes.last().copied().unwrap_or_default()
    }
}

fn messages(format: Format, body: &Value) -> Result<&[Value], String> {
    let field = if format == Format::Responses { "input" } else { "messages" };
    match &body[field] {
        Value::Array(messages) if !messages.is_empty() => Ok(messages),
        text @ Value::String(_) if format == Format::Responses => Ok(std::slice::from_ref(text)),
        _ => Err(format!("`{field}` must be a list of at least one message")),
    }
}

fn max_tokens(format: Format, body: &Value) -> Result<Option<u64>, String> {
    let field = match format {
        Format::Chat if !body["max_completion_tokens"].is_null() => "max_completion_tokens",
        Format::Anthropic | Format::Chat => "max_tokens",
        Format::Responses => "max_output_tokens",
    };
    match body[field].as_u64() {
        Some(tokens @ 1..1_000_000_000) => Ok(Some(tokens)),
        None if body[field].is_null() && format != Format::Anthropic => Ok(None),
        _ => Err(format!("`{field}` must be a whole number from 1 to 999999999")),
    }
}

/// Chat Completions nests under `function` what the others give directly.
fn unwrapped(tool: &Value) -> &Value {
    tool.get("function").unwrap_or(tool)
}

fn tools(body: &Value) -> impl Iterator<Item = &Value> {
    body["tools"].as_array().into_iter().flatten().map(unwrapped)
}

fn schema_of(tool: &Value) -> &Value {
    tool.get("input_schema").unwrap_or(&tool["parameters"])
}

fn forced_tool(body: &Value) -> Result<Option<(String, Value)>, String> {
    let choice = &body["tool_choice"];
    let wanted = unwrapped(choice).get("name");
    let is = |kind: &str| choice == kind || choice["type"] == kind;
    let only_answers = tools(body).map(|tool| &tool["name"]).eq([ANSWER_TOOL]) && !is("none");
    if !(wanted.is_some() || is("required") || is("any") || only_answers) {
        return Ok(None);
    }
    let tool = tools(body).find(|tool| wanted.is_none_or(|name| tool["name"] == *name));
    let tool = tool.ok_or("`tool_choice` needs a tool that is not in `tools`")?;
    Ok(Some((tool["name"].as_str().unwrap_or_default().to_owned(), schema_of(tool).clone())))
}

struct Measure {
    text: TokenCounter,
    /// Stands for the content so far, and is the same on every machine.
    key: u64,
}

impl Measure {
    fn add(&mut self, content: &Value) {
        match content {
            Value::String(text) => {
                self.text = self.text + TokenCounter::of(text);
                self.key = self.key.wrapping_mul(31).wrapping_add(key_of(text));
            }
            Value::Array(parts) => parts.iter().for_each(|part| self.add(part)),
            Value::Object(fields) => {
                for (name, value) in fields {
                    match name.as_str() {
                        "input" => self.add_json(value),
                        name if LABELS.contains(&name) => {}
                        _ => self.add(value),
                    }
                }
            }
            _ => {}
        }
    }

    fn add_tool(&mut self, tool: &Value) {
        self.add(&tool["name"]);
        self.add(&tool["description"]);
        self.add_json(schema_of(tool));
    }

    /// Adds a value that a model would see as JSON, punctuation and all.
    fn add_json(&mut self, value: &Value) {
        if !value.is_null() {
            self.add(&value.to_string().into());
        }
    }
}
