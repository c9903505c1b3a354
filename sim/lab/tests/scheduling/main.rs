//! The scheduler against the simulated gateway, in virtual time.

mod baselines;
mod budgets;
mod by_hand;
mod guardrails;
mod invariants;
mod job;
mod pacer;
mod trouble;
