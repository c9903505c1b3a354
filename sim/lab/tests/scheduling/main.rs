//! The scheduler against the simulated gateway, in virtual time.

mod baselines;
mod budgets;
mod by_hand;
#[path = "../../../../engine/core/tests/core/cases/mod.rs"]
mod cases;
mod invariants;
mod job;
mod pacer;
mod trouble;
