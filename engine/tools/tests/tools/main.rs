//! The tools, through the crate's public interface, in scratch folders.

mod agent_types;
mod backups;
mod calls;
mod files;
mod scratch;
mod setup;
mod shell;
mod turns;
mod worktrees;
