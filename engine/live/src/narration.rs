//! Gathers a reply's text as it streams, so that a transcript gets a few pieces a second.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use fanout_core::Micros;
use tokio::sync::Notify;
use tokio::time::Instant;

const INTERVAL: Duration = Duration::from_millis(100);
/// The longest word that is held back until its end, as it might be a credential.
const MAX_WORD_BYTES: usize = 4096;

/// What a model has said in one call and the run has not yet been told.
#[derive(Debug, Default)]
pub(crate) struct Narration {
    state: Mutex<State>,
    grown: Notify,
}

#[derive(Debug, Default)]
struct State {
    untold: String,
    has_streamed: bool,
    thinking_since: Option<Instant>,
}

impl Narration {
    pub fn begin_thought(&self) {
        self.state().thinking_since.get_or_insert_with(Instant::now);
    }

    /// How long the model has thought, if it was thinking.
    pub fn end_thought(&self) -> Option<Micros> {
        Some(self.state().thinking_since.take()?.elapsed().into())
    }

    pub fn push(&self, text: &str) {
        let mut state = self.state();
        state.untold.push_str(text);
        state.has_streamed = true;
        self.grown.notify_one();
    }

    /// Waits for more text, and takes the whole words of it.
    pub async fn next(&self) -> String {
        self.grown.notified().await;
        tokio::time::sleep(INTERVAL).await;
        let untold = &mut self.state().untold;
        let settled = untold.trim_end_matches(|c: char| c.is_ascii() && !c.is_whitespace());
        let end = match untold.len() - settled.len() {
            ..=MAX_WORD_BYTES => settled.len(),
            _ => untold.len(),
        };
        untold.drain(..end).collect()
    }

    /// Takes the rest: all of the reply's text, if none of it streamed.
    pub fn finish(&self, whole: impl FnOnce() -> String) -> String {
        let state = std::mem::take(&mut *self.state());
        if state.has_streamed { state.untold } else { whole() }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
