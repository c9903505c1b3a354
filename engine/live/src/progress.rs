//! What an operation tells its run as it goes. Streamed text is gathered, so that a transcript
//! gets a few pieces a second.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use fanout_core::{AgentId, ContentKind, EventKind, LimitReport};
use fanout_run::Message;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::driver::{Note, Outbox};

const INTERVAL: Duration = Duration::from_millis(100);
/// The longest word that is held back until its end, as it might be a credential.
const MAX_WORD_BYTES: usize = 4096;

/// An operation's line to its run.
#[derive(Debug)]
pub struct Progress {
    pub(crate) agent: AgentId,
    pub(crate) key: Arc<str>,
    outbox: Outbox,
    abort: CancellationToken,
    reply: Mutex<Arriving>,
    has_grown: Notify,
}

#[derive(Debug, Default)]
struct Arriving {
    has_begun: bool,
    thinking_since: Option<Instant>,
    /// The text that the run has not yet been told, if any has streamed.
    untold: Option<String>,
}

impl Progress {
    pub(crate) fn new(
        agent: AgentId,
        key: Arc<str>,
        outbox: Outbox,
        abort: CancellationToken,
    ) -> Self {
        Self { agent, key, outbox, abort, reply: Mutex::default(), has_grown: Notify::new() }
    }

    /// One that belongs to no run and is never aborted, for testing an executor by itself.
    pub fn detached() -> Self {
        let outbox = Outbox(tokio::sync::mpsc::unbounded_channel().0);
        Self::new(AgentId(0), Arc::default(), outbox, CancellationToken::new())
    }

    /// Reports that the call was admitted and its reply has begun, with the limits in its headers.
    /// The sooner the scheduler hears, the sooner it sends other calls.
    pub fn first_token(&self, limits: LimitReport) {
        if !std::mem::replace(&mut self.reply.lock().has_begun, true) {
            let message = Message::FirstToken { agent: self.agent, limits: Box::new(limits) };
            self.outbox.send(Note::Message(message));
        }
    }

    /// Reports that the model has begun to reason.
    pub fn thinking(&self) {
        self.reply.lock().thinking_since.get_or_insert_with(Instant::now);
    }

    /// Passes on more of the reply's text, for those who watch. It need not be called at all.
    pub fn text(&self, text: &str) {
        self.end_thought();
        self.reply.lock().untold.get_or_insert_default().push_str(text);
        self.has_grown.notify_one();
    }

    /// Tells the user of something that did not stop the call.
    pub fn warn(&self, message: impl Into<Arc<str>>) {
        self.announce(|agent| EventKind::Warning { agent: Some(agent), message: message.into() });
    }

    /// Resolves when the run wants this operation stopped.
    pub async fn aborted(&self) {
        self.abort.cancelled().await;
    }

    /// An abort wins over work that is ready at the same moment.
    pub(crate) async fn unless_aborted<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            () = self.aborted() => None,
            result = work => Some(result),
        }
    }

    /// Publishes an event about this operation's agent.
    pub(crate) fn announce(&self, event: impl FnOnce(Arc<str>) -> EventKind) {
        self.outbox.send(Note::Event(event(self.key.clone())));
    }

    pub(crate) fn transcribe(&self, kind: ContentKind, text: String) {
        if !text.is_empty() {
            self.outbox.send(Note::Content(self.key.clone(), kind, text));
        }
    }

    /// Transcribes the whole words of the reply's text as it comes, for ever.
    pub(crate) async fn relay_text(&self) -> Infallible {
        loop {
            self.has_grown.notified().await;
            tokio::time::sleep(INTERVAL).await;
            if let Some(untold) = &mut self.reply.lock().untold {
                let words = untold.trim_end_matches(|c: char| c.is_ascii() && !c.is_whitespace());
                let is_endless = untold.len() - words.len() > MAX_WORD_BYTES;
                let end = if is_endless { untold.len() } else { words.len() };
                self.transcribe(ContentKind::Text, untold.drain(..end).collect());
            }
        }
    }

    /// Transcribes what is left of the reply: its `whole` text, if none of it streamed.
    pub(crate) fn end_text(&self, whole: impl FnOnce() -> String) {
        self.end_thought();
        self.transcribe(ContentKind::Text, self.reply.lock().untold.take().unwrap_or_else(whole));
    }

    fn end_thought(&self) {
        if let Some(since) = self.reply.lock().thinking_since.take() {
            self.announce(|agent| EventKind::Thought { agent, lasted: since.elapsed().into() });
        }
    }
}
