//! The seam between a run and whatever answers its calls.

use std::sync::Arc;

use async_trait::async_trait;
use fanout_core::ModelSpec;
use fanout_provider::{Message, Reply, ToolChoice, ToolSpec};

use crate::{AnyError, Progress};

/// Answers calls to models. [`Providers`](crate::Providers) is the one for real APIs.
///
/// An executor makes each call once and reports what happened. Pacing, retries and budgets are
/// the scheduler's.
#[async_trait]
pub trait Executor: Send + Sync {
    /// Describes the model that an agent or its role names, or with `None` the run's own.
    /// It is asked once for each name, before any call to that model.
    fn model(&self, name: Option<&str>) -> Result<ModelProfile, AnyError> {
        Ok(ModelProfile::named(name.unwrap_or("default")))
    }

    /// The name of the model that a script or an agent type means by a `pattern`, such as `haiku`. With `None`, the
    /// agent gets the run's own model and the user a warning.
    fn match_model(&self, pattern: &str) -> Option<String> {
        Some(pattern.to_owned())
    }

    /// Makes one call.
    ///
    /// Once [`Progress::aborted`] resolves, the executor has a moment to return its partial text
    /// and usage. Then this future is dropped.
    async fn call(&self, call: Call<'_>, progress: &Progress) -> Reply;
}

/// What an [`Executor`] knows about a model.
#[derive(Clone, Debug, PartialEq)]
pub struct ModelProfile {
    /// The model with its effort, as [`Call::model`] will name it. If this changes between tries
    /// of a run, its agents run again.
    pub id: Arc<str>,
    /// Its price and stated limits. Profiles with one `spec.name` share a pacer.
    pub spec: ModelSpec,
    /// The most tokens that a request and its reply may hold, if known.
    pub context_window: Option<u64>,
}

impl ModelProfile {
    /// A model of which only the name is known.
    pub fn named(name: &str) -> Self {
        let spec = ModelSpec { name: name.into(), ..ModelSpec::default() };
        Self { id: name.into(), spec, context_window: None }
    }
}

/// One call to a model.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Call<'a> {
    /// The id of the agent or task.
    pub agent: &'a str,
    /// The [`ModelProfile::id`] of its model.
    pub model: &'a str,
    /// The system prompt.
    pub system: &'a str,
    /// The conversation so far.
    pub messages: &'a [Message],
    /// The tools on offer.
    pub tools: &'a [ToolSpec],
    /// Whether the model may call them on this turn.
    pub tool_choice: ToolChoice<'a>,
    /// The output cap.
    pub max_tokens: u64,
}

impl Call<'_> {
    /// The first message: the agent's inputs, then its prompt.
    pub fn prompt(&self) -> &str {
        match self.messages.first() {
            Some(Message::User(text)) => text,
            _ => "",
        }
    }
}
