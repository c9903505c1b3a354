//! Streaming clients for Anthropic Messages, OpenAI Chat Completions and OpenAI Responses.
//!
//! A [`Client`] makes one call and says how it went in the scheduler's terms: usage, limits and
//! kinds of error. It never waits or retries, since those are the scheduler's decisions.
//!
//! ```no_run
//! use fanout_provider::{Client, Endpoint, Message, ModelName, Request};
//!
//! # async fn ask() -> Result<(), Box<dyn std::error::Error>> {
//! let model = ModelName::parse("qwen3:8b").on_compatible_server(None)?;
//! let client = Client::new(Endpoint::new(model.api, "http://127.0.0.1:8080"))?;
//! let messages = [Message::User("Name a prime.".into())];
//! let never = std::future::pending();
//! let reply = client.call(Request::new(&model, &messages, 100), never, |_| {}).await;
//! println!("{} ({} tokens)", reply.turn.text(), reply.result?.output);
//! # Ok(())
//! # }
//! ```

mod catalog;
mod client;
mod conversation;
mod decoder;
mod draft;
mod endpoint;
mod failure;
mod headers;
mod model;
mod quotation;
mod reply;
mod secret;
mod sse;
mod stop;
mod storage;
mod surrogates;
mod text;
mod tool_calls;
mod wire;

pub use catalog::ModelInfo;
pub use client::Client;
pub use conversation::{
    Block, Message, Reasoning, Request, ToolCall, ToolChoice, ToolResult, ToolSpec, Turn,
    count_input_tokens, estimate_input_tokens,
};
pub use decoder::Decoder;
pub use endpoint::{Endpoint, SetupError};
pub use fanout_tokens::{TokenCounter, Tokenizer};
pub use model::{Api, Effort, Model, ModelName};
pub use reply::{Progress, Reply, Warning};
pub use secret::{ApiKey, Secrets};
pub use wire::OutputLimitField;
