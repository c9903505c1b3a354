//! Plans, the task graph and the scheduler of fanout, with no clock or I/O.
//!
//! Input becomes a [`Graph`]. A [`Scheduler`] decides how it runs, a driver carries that out in
//! virtual or real time, and every view is computed from the [`Event`]s. Start at [`Scheduler`].

mod budget;
mod call;
mod engine_table;
mod event;
mod graph;
mod outcome;
pub mod plan;
mod price;
mod price_table;
mod protocol;
pub mod random;
mod scheduler;
mod settings;
pub mod source;
mod state;

pub use budget::Amount;
pub use call::{CallSize, Next};
pub use engine_table::{EngineTable, LimitsTable, set};
pub use event::{CANARY_TURN, ContentKind, Event, EventKind, is_default};
pub use fanout_limits::{
    Backoff, Billing, CallError, Dimension, Doubt, ErrorKind, LimitReading, LimitReport, Micros,
    PerDimension, SharedPacer, StatedLimits, Usage, Usd, WaitReason, is_telling_wait,
};
pub use graph::{
    Acceptance, AgentId, AgentSpec, Barrier, Graph, ModelId, ModelSpec, NodeKind, OnFail, PhaseId,
    PhaseSpec, RoleId,
};
pub use outcome::{AgentCounts, CallCounts, Cause, CauseKind, Outcome, StopReason, Summary, Tally};
pub use price::{LongContext, Price};
pub use price_table::{CacheRates, PriceTable};
pub use protocol::{Action, Input, Opening, Replay, Sharing};
pub use scheduler::Scheduler;
pub use settings::{Budget, Concurrency, Dispatch, Policy, Settings};
pub use state::RunState;
