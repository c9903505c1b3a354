//! The tools, through the crate's public interface, in scratch folders.

mod agent_types;
mod arguments;
mod files;
mod scratch;
mod search;
mod setup;
mod shell;
mod worktrees;
