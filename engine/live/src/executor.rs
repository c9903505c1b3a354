//! The seam between a run and whatever answers its calls.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use fanout_core::{AgentId, ContentKind, EventKind, Input, LimitReport, ModelSpec};
use fanout_provider::{Message, Reply, ToolChoice, ToolSpec};
use tokio_util::sync::CancellationToken;

use crate::AnyError;
use crate::driver::{Note, Outbox};
use crate::narration::Narration;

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

    /// The name of the model that a script means by a `pattern`, such as `haiku`. With `None`, the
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

/// An operation's line to its run.
#[derive(Debug)]
pub struct Progress {
    agent: AgentId,
    key: Arc<str>,
    outbox: Outbox,
    abort: CancellationToken,
    has_begun: AtomicBool,
    narration: Narration,
}

impl Progress {
    pub(crate) fn new(
        agent: AgentId,
        key: Arc<str>,
        outbox: Outbox,
        abort: CancellationToken,
    ) -> Self {
        let (has_begun, narration) = Default::default();
        Self { agent, key, outbox, abort, has_begun, narration }
    }

    /// Reports that the call was admitted and its reply has begun, with the limits in its headers.
    /// The sooner the scheduler hears, the sooner it sends other calls.
    pub fn first_token(&self, limits: LimitReport) {
        if !self.has_begun.swap(true, Ordering::Relaxed) {
            self.outbox.send(Note::Input(Input::FirstToken { agent: self.agent, limits }));
        }
    }

    /// Reports that the model has begun to reason.
    pub fn thinking(&self) {
        self.narration.begin_thought();
    }

    /// Passes on more of the reply's text, for those who watch. It need not be called at all.
    pub fn text(&self, text: &str) {
        self.end_thought();
        self.narration.push(text);
    }

    /// Tells the user of something that did not stop the call.
    pub fn warn(&self, message: impl Into<Arc<str>>) {
        self.announce(EventKind::Warning { agent: Some(self.key()), message: message.into() });
    }

    /// Resolves when the run wants this operation stopped.
    pub async fn aborted(&self) {
        self.abort.cancelled().await;
    }

    pub(crate) async fn unless_aborted<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        // An abort wins over work that is ready at the same moment.
        tokio::select! {
            biased;
            () = self.aborted() => None,
            result = work => Some(result),
        }
    }

    pub(crate) fn announce(&self, event: EventKind) {
        self.outbox.send(Note::Event(event));
    }

    pub(crate) fn transcribe(&self, kind: ContentKind, text: String) {
        if !text.is_empty() {
            self.outbox.send(Note::Content(self.agent, kind, text));
        }
    }

    /// Transcribes the reply's text as it comes, for ever.
    pub(crate) async fn relay_text(&self) -> Infallible {
        loop {
            self.transcribe(ContentKind::Text, self.narration.next().await);
        }
    }

    /// Transcribes what is left of a reply whose text is `whole`.
    pub(crate) fn end_text(&self, whole: impl FnOnce() -> String) {
        self.end_thought();
        self.transcribe(ContentKind::Text, self.narration.finish(whole));
    }

    fn end_thought(&self) {
        if let Some(lasted) = self.narration.end_thought() {
            self.announce(EventKind::Thought { agent: self.key(), lasted });
        }
    }

    pub(crate) fn agent(&self) -> AgentId {
        self.agent
    }

    pub(crate) fn key(&self) -> Arc<str> {
        self.key.clone()
    }
}
