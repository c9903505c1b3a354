//! The scheduler against the simulated gateway, in virtual time.

mod baselines;
mod budgets;
mod by_hand;
mod invariants;
mod job;
mod pacer;
mod trouble;
