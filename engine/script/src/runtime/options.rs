//! What a script is run with, and within.

use std::sync::Arc;
use std::time::Duration;

use fanout_core::Settings;

use crate::Library;

/// What a run may use before it is stopped. The main script and its children share them.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// `agent()` calls, replayed ones included.
    pub agents: usize,
    /// Items in one `parallel()` or `pipeline()`.
    pub items: usize,
    /// Timers set.
    pub timers: usize,
    /// Computing without waiting for an agent or a timer.
    pub compute: Duration,
    /// The JavaScript heap.
    pub memory_bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            agents: 1000,
            items: 4096,
            timers: 100_000,
            compute: Duration::from_secs(5),
            memory_bytes: 256 << 20,
        }
    }
}

/// What a script is run with.
#[derive(Clone, Debug, Default)]
pub struct RunOptions {
    /// The script's `args`, as JSON text.
    pub args: Option<String>,
    /// `budget.total`, in output tokens.
    pub budget: Option<u64>,
    /// What the run may use.
    pub limits: Limits,
    /// Where `workflow()` looks, and the script's `cwd`.
    pub library: Arc<Library>,
    /// Whether each call carries its stack, which slows it down.
    pub trace_calls: bool,
    /// Whether earlier runs have shown it to work, so that this one may drop its result unread,
    /// and take a schema that they never saw change to be the same at every call.
    pub is_rehearsed: bool,
}

impl RunOptions {
    /// No arguments, no budget, and the default limits.
    pub fn new(library: Arc<Library>) -> Self {
        Self { library, ..Self::default() }
    }

    /// Takes the budget and the limit on agents from the engine's settings.
    pub fn under(mut self, settings: &Settings) -> Self {
        self.budget = settings.budget.tokens;
        self.limits.agents = settings.agent_limit() as usize;
        self
    }
}
