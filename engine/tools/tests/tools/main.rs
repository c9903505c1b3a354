//! The tools, through the crate's public interface, in scratch folders.

mod agent_types;
mod arguments;
mod files;
mod scratch;
mod search;
mod shell;
mod worktrees;
