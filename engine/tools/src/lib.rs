//! What fanout's agents work with: file tools, a guarded and confined shell, agent types and
//! git worktrees.
//!
//! A run opens one [`Workspace`]. Each agent gets a [`Session`] from it, or from a [`Worktree`]
//! of its own, and sends each of the model's calls to [`Session::call`].

mod arguments;
mod backup;
mod error;
mod files;
mod messages;
mod setup;
mod shell;
pub mod supervisor;
mod workspace;
mod worktree;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use backup::LostFiles;
pub use error::ToolError;
pub use fanout_guard::Refusal;
use fanout_toolspec::output;
pub use fanout_toolspec::{Access, AgentType, AgentTypeError, AgentTypes, Tool, UnknownTool};
pub use fanout_toolspec::{Claim, Merged, PendingChanges, WorktreeError};
pub use workspace::{Session, Settings, Workspace};
pub use worktree::{Worktree, Worktrees, merge_pending, release_pending};

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs blocking work off the runtime's threads. It runs to its end even if nobody waits.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await {
        Ok(value) => value,
        Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
        // The runtime is shutting down, and will drop the caller.
        Err(_) => std::future::pending().await,
    }
}
