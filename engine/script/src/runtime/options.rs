//! What a script is run with, and within.

use std::sync::Arc;
use std::time::Duration;

use fanout_core::Settings;

use crate::{Library, Reply};

/// The heap that a byte of an answer may take. One wide character doubles a string, and joining and
/// returning it make several copies.
const HEAP_PER_TEXT_BYTE: usize = 20;
/// The same for JSON, whose small objects are far larger in memory than as text.
const HEAP_PER_JSON_BYTE: usize = 32;
/// The computing that a byte of an answer may take: 1 s for 10 MB.
const COMPUTE_PER_BYTE: Duration = Duration::from_nanos(100);

/// What a run may use before it is stopped. The main script and its children share them.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// `agent()` calls, replayed ones included.
    pub agents: usize,
    /// Items in one `parallel()` or `pipeline()`.
    pub items: usize,
    /// Timers set.
    pub timers: usize,
    /// CPU time without waiting for an agent or a timer. It grows with the answers given.
    pub compute: Duration,
    /// The JavaScript heap. It grows with the answers given.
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

impl Limits {
    /// Widens the limits by what handling `reply` may take. They are there to stop a runaway
    /// script, and must not stop one for the size of answers that were paid for.
    pub(super) fn make_room_for(&mut self, reply: &Reply) {
        let (bytes, heap_per_byte) = match reply {
            Reply::Text(text) => (text.len(), HEAP_PER_TEXT_BYTE),
            Reply::Structured(json) => (json.len(), HEAP_PER_JSON_BYTE),
            Reply::Failed | Reply::OverBudget => return,
        };
        self.memory_bytes = self.memory_bytes.saturating_add(bytes.saturating_mul(heap_per_byte));
        self.compute = self.compute.saturating_add(COMPUTE_PER_BYTE.mul_f64(bytes as f64));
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
    pub follows_dry_run: bool,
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
