//! Every decision of a run that involves text or storage, as a state machine with no I/O.
//!
//! The scheduler decides when agents run. The [`Coordinator`] around it decides the rest: what a
//! resume keeps, what goes in the [`journal`] and what waits for it, planning rounds, review,
//! merging and compensation. A driver carries out its [`Command`]s, on tokio or in virtual time.

#![cfg_attr(
    not(feature = "scripts"),
    allow(dead_code, reason = "parts of the journal serve only scripts")
)]

mod advice;
mod coordinator;
mod goal;
pub mod journal;
mod protocol;
mod result;
mod runner;
pub mod source;

pub use advice::{Advice, Consultation, Question, Step, Verdict, Work};
pub use coordinator::{Coordinator, Setup};
pub use goal::{Form, Goal, Proposal, Strategy, single_worker};
pub use protocol::{Command, Delivery, Message, StoreStatus};
pub use result::AgentResult;
pub use runner::{Attempt, Checkpoint, Directive, Update};
