//! Why a running script was stopped, and where.

use fanout_core::source::Diagnostic;

/// A script ended without a result.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{diagnostic}")]
pub struct ScriptError {
    /// The sort of fault.
    pub kind: ErrorKind,
    /// The cause, at its place in the script's own text if it has one.
    pub diagnostic: Diagnostic,
}

/// The sorts of [`ScriptError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The script threw and did not catch.
    Threw,
    /// It computed for too long without waiting.
    Compute,
    /// It outgrew its memory.
    Memory,
    /// It awaits a promise that nothing can settle.
    Stuck,
    /// It set more timers than allowed.
    Timers,
}
