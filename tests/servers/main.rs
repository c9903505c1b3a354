//! The `fanout` command against running servers: its own gateway, a scripted model, and ones
//! that others wrote.
//!
//! Tests that need the latter are ignored by default. To run them:
//! `FANOUT_SERVERS=$(tests/servers/install) cargo test --test servers -- --include-ignored`

mod agreement;
mod budgets;
mod faults;
mod gateway;
mod goals;
mod harness;
mod hints;
mod history;
mod limiters;
mod lost_work;
mod mcp;
mod pilot;
mod process;
mod real_model;
mod resume;
mod run;
mod schemas;
mod scripted;
mod scripts;
mod stores;
mod tasks;
mod tools;
mod turns;
mod upgrades;
mod watch;
mod worktrees;
