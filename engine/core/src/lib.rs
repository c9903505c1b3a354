//! Plans, the task graph and the scheduler of fanout, with no clock or I/O.
//!
//! Input becomes a [`Graph`]. A [`Scheduler`] decides how it runs, a driver carries that out in
//! virtual or real time, and every view is computed from the [`Event`]s. Start at [`Scheduler`].

mod backoff;
mod billing;
mod budget;
mod call;
mod engine_table;
mod event;
mod graph;
mod limits;
mod outcome;
mod pacing;
pub mod plan;
mod price;
mod price_table;
mod protocol;
pub mod random;
mod scheduler;
mod settings;
pub mod source;
mod state;
mod units;

pub use backoff::Backoff;
pub use billing::{Billing, Doubt};
pub use budget::Amount;
pub use call::{CallError, CallSize, ErrorKind, Next};
pub use engine_table::{EngineTable, LimitsTable, set};
pub use event::{CANARY_TURN, ContentKind, Event, EventKind, WaitReason, is_default};
pub use graph::{
    Acceptance, AgentId, AgentSpec, Barrier, Graph, ModelId, ModelSpec, NodeKind, OnFail, PhaseId,
    PhaseSpec, RoleId,
};
pub use limits::{
    Dimension, LimitReading, LimitReport, PerDimension, StatedLimits, is_telling_wait,
};
pub use outcome::{AgentCounts, CallCounts, Cause, CauseKind, Outcome, StopReason, Summary, Tally};
pub use price::{LongContext, Price, Usage};
pub use price_table::{CacheRates, PriceTable};
pub use protocol::{Action, Input, Opening, Replay};
pub use scheduler::Scheduler;
pub use settings::{Budget, Concurrency, Dispatch, Policy, Settings};
pub use state::RunState;
pub use units::{Micros, Usd};
