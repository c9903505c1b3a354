//! What fanout's tools, agent types and worktree changes are, without the code that runs them.
//!
//! Jobs and journals name these things whether or not a program has `fanout-tools`.

mod agent_types;
pub mod arguments;
mod changes;
pub mod output;
mod tool;

pub use agent_types::{AgentType, AgentTypeError, AgentTypes};
pub use changes::{Claim, Merged, PendingChanges, Receipt, WorktreeError};
pub use tool::{Access, Tool, UnknownTool, not_offered};
