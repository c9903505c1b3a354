//! What is said to a model and what it says back, in no API's format.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Api, Model, TokenCounter};

/// One call to a model.
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    /// The model, with its effort.
    pub model: &'a Model,
    /// The system prompt; may be empty.
    pub system: &'a str,
    /// The conversation so far, ending with a user message or tool results.
    pub messages: &'a [Message],
    /// The tools on offer. Keep them the same from turn to turn, or the cache is lost.
    pub tools: &'a [ToolSpec],
    /// Whether the model may, must or must not call them.
    pub tool_choice: ToolChoice<'a>,
    /// The output limit, reasoning included.
    pub max_tokens: u64,
}

impl<'a> Request<'a> {
    /// A request with no system prompt and no tools.
    pub fn new(model: &'a Model, messages: &'a [Message], max_tokens: u64) -> Self {
        Self { model, system: "", messages, tools: &[], tool_choice: ToolChoice::Auto, max_tokens }
    }

    /// A guess at the input's size, for use until the server reports the real one.
    pub fn estimated_input_tokens(&self) -> u64 {
        estimate_input_tokens(self.system, self.messages, self.tools)
    }
}

/// A quick guess at the size of a request with these parts, from their length alone.
pub fn estimate_input_tokens(system: &str, messages: &[Message], tools: &[ToolSpec]) -> u64 {
    let parts = tools.iter().map(ToolSpec::bytes).chain(messages.iter().map(Message::bytes));
    estimate_tokens(system.len() + parts.sum::<usize>())
}

/// Counts the text of a request with these parts. It is slower than a guess from their length.
pub fn count_input_tokens(system: &str, messages: &[Message], tools: &[ToolSpec]) -> TokenCounter {
    let of_tool = |tool: &ToolSpec| {
        [&tool.name, &tool.description, &tool.parameters.to_string()].map(|it| TokenCounter::of(it))
    };
    let parts = tools.iter().flat_map(of_tool).chain(messages.iter().map(Message::count));
    TokenCounter::of(system) + parts.sum()
}

/// The usual rule of thumb: four bytes to a token.
pub(crate) fn estimate_tokens(bytes: usize) -> u64 {
    bytes.div_ceil(4) as u64
}

/// Whether the model may call tools on this turn.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ToolChoice<'a> {
    /// The model decides.
    #[default]
    Auto,
    /// It must answer in text.
    None,
    /// It must call the named tool. Models that refuse to be forced get `Auto` instead.
    Force(&'a str),
}

/// A tool as the model sees it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ToolSpec {
    /// The name the model calls it by.
    pub name: String,
    /// What it does and when to use it.
    pub description: String,
    /// The JSON Schema of its arguments.
    pub parameters: Value,
}

impl ToolSpec {
    fn bytes(&self) -> usize {
        self.name.len() + self.description.len() + json_bytes(&self.parameters)
    }
}

/// One step of a conversation. Journals store it as JSON, so its names must not change.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Message {
    /// Text from the user.
    User(String),
    /// What the model said.
    Assistant(Turn),
    /// One result for each call of the turn before.
    ToolResults(Vec<ToolResult>),
}

impl Message {
    fn count(&self) -> TokenCounter {
        match self {
            Self::User(text) => TokenCounter::of(text),
            Self::Assistant(turn) => turn.blocks.iter().map(Block::count).sum(),
            Self::ToolResults(all) => all.iter().map(|it| TokenCounter::of(&it.content)).sum(),
        }
    }

    fn bytes(&self) -> usize {
        match self {
            Self::User(text) => text.len(),
            Self::Assistant(turn) => turn.blocks.iter().map(Block::bytes).sum(),
            Self::ToolResults(results) => results.iter().map(|result| result.content.len()).sum(),
        }
    }
}

/// What a model said in one call.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Turn {
    /// Its parts, in the order given.
    pub blocks: Vec<Block>,
}

impl Turn {
    /// A turn of plain text.
    pub fn from_text(text: impl Into<String>) -> Self {
        Self { blocks: vec![Block::Text(text.into())] }
    }

    /// The visible text.
    pub fn text(&self) -> String {
        let texts = self.blocks.iter().filter_map(|block| match block {
            Block::Text(text) => Some(text.as_str()),
            _ => None,
        });
        texts.collect()
    }

    /// The tool calls. Each needs a [`ToolResult`] before the conversation can go on.
    pub fn tool_calls(&self) -> impl Iterator<Item = &ToolCall> {
        self.blocks.iter().filter_map(|block| match block {
            Block::ToolCall(call) => Some(call),
            _ => None,
        })
    }

    /// Drops the reasoning, which some models reject once anything before it has been edited.
    pub fn forget_reasoning(&mut self) {
        self.blocks.retain(|block| !matches!(block, Block::Reasoning(_)));
    }
}

/// A part of a [`Turn`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Block {
    /// Visible text.
    Text(String),
    /// Reasoning, kept only to be sent back.
    Reasoning(Reasoning),
    /// A call to a tool.
    ToolCall(ToolCall),
}

impl Block {
    fn count(&self) -> TokenCounter {
        match self {
            Self::Text(text) => TokenCounter::of(text),
            Self::Reasoning(_) => TokenCounter::default(),
            Self::ToolCall(call) => {
                let arguments = call.arguments.iter().map(|it| TokenCounter::of(&it.to_string()));
                TokenCounter::of(&call.name) + arguments.sum()
            }
        }
    }

    fn bytes(&self) -> usize {
        match self {
            Self::Text(text) => text.len(),
            // Mostly signature or cipher text, whose length says little about its tokens.
            Self::Reasoning(_) => 0,
            Self::ToolCall(call) => call.name.len() + call.arguments.as_ref().map_or(0, json_bytes),
        }
    }
}

/// Reasoning in the form its API wants back on the next turn. It is not for display.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reasoning {
    pub(crate) api: Api,
    pub(crate) item: Value,
}

/// A model's call to a tool.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    /// Never empty, and unique within the conversation.
    pub id: String,
    /// The tool's name, which the model may have made up.
    pub name: String,
    /// A JSON object; or why the call cannot run, in words to send back to the model.
    pub arguments: Result<Value, String>,
}

/// The answer to a [`ToolCall`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ToolResult {
    /// The id of the call.
    pub call_id: String,
    /// What the tool gave, or what went wrong.
    pub content: String,
    /// Whether the call failed.
    pub is_error: bool,
}

/// About the length of `value` as JSON, without writing it out.
fn json_bytes(value: &Value) -> usize {
    match value {
        Value::String(text) => text.len() + 2,
        Value::Array(items) => items.iter().map(|item| json_bytes(item) + 1).sum::<usize>() + 1,
        Value::Object(fields) => {
            fields.iter().map(|(key, value)| key.len() + json_bytes(value) + 4).sum::<usize>() + 1
        }
        _ => 4,
    }
}
