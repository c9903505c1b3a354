//! JavaScript workflow scripts, in the dialects of pi-ultracode and Claude Code.
//!
//! A [`Script`] is checked source text. A [`Run`] executes one in a sandbox, as a state machine
//! that waits for nothing itself: it asks for agents and timers, and is given the answers. A
//! [`Session`] joins a run to the scheduler. Neither has a clock, so the same code serves
//! forecasts in virtual time and real runs.

mod call;
mod error;
mod library;
mod replay;
mod runtime;
mod schema;
mod session;
mod source;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use call::{AgentCall, AgentOptions, CallId, Reply};
pub use error::{ErrorKind, ScriptError};
pub use library::{Library, SavedWorkflow};
pub use replay::Recorded;
pub use runtime::{Limits, Output, Run, RunOptions, Timer};
pub use schema::{InvalidSchema, Schema};
pub use session::{ResolvedCall, Session};
pub use source::{Cue, Meta, Script};

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
