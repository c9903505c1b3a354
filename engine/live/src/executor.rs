//! The seam between a run and whatever answers its calls.

use std::sync::Arc;

use async_trait::async_trait;
use fanout_job::{ModelProfile, Models};
use fanout_provider::{Message, Reply, ToolChoice, ToolSpec};

use crate::{AnyError, Progress, SharedPacer};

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

    /// The pacer that runs share for the model whose [`ModelProfile::spec`] has this name.
    /// With `None`, each run paces its own calls as if it were alone.
    fn pacer(&self, _model: &str) -> Option<SharedPacer> {
        None
    }

    /// Makes one call.
    ///
    /// Once [`Progress::aborted`] resolves, the executor has a moment to return its partial text
    /// and usage. Then this future is dropped.
    async fn call(&self, call: Call<'_>, progress: &Progress) -> Reply;
}

/// An executor's models, as a [`Resolver`](fanout_job::Resolver) asks about them.
pub(crate) struct ModelsOf(pub Arc<dyn Executor>);

impl Models for ModelsOf {
    fn model(&self, name: Option<&str>) -> Result<ModelProfile, AnyError> {
        self.0.model(name)
    }

    fn match_model(&self, pattern: &str) -> Option<String> {
        self.0.match_model(pattern)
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

impl<'a> Call<'a> {
    /// A call with no system prompt and no tools, for testing an executor by itself.
    pub fn new(model: &'a str, messages: &'a [Message], max_tokens: u64) -> Self {
        let (agent, system, tools, tool_choice) = Default::default();
        Self { agent, model, system, messages, tools, tool_choice, max_tokens }
    }

    /// The first message: the agent's inputs, then its prompt.
    pub fn prompt(&self) -> &str {
        match self.messages.first() {
            Some(Message::User(text)) => text,
            _ => "",
        }
    }
}
