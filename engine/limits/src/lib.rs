//! The pacer: it learns a gateway's rate limits, says when each call may go, and decides what
//! follows when one fails. It has no clock or I/O, and needs no scheduler.
//!
//! A [`Pacer`] keeps a `history` of its calls and explains it in two ways: by the limits that
//! `headers` show, and by an `estimator` for refusals that no header accounts for. Its
//! `attribution` decides whether any other failure is the call's own or the server's.
//!
//! Runs that use one key and model join a [`SharedPacer`], which a [`PacerRegistry`] finds.

mod attribution;
mod backoff;
mod billing;
mod breaker;
mod cache;
mod call;
mod charging;
mod error;
mod estimator;
mod exploration;
mod headers;
mod history;
mod limiter;
mod limits;
mod pacer;
mod pilot_probe;
mod ramp;
mod shared;
mod units;
mod wait;

pub use backoff::{Backoff, QUICK, QUICK_RETRIES};
pub use billing::{Billing, Doubt, Usage};
pub use call::{Demand, Ended, Failure, LastCall, Recovery, Retries, SentCall};
pub use charging::{ChargingRule, InputRule, OutputRule};
pub use error::{CallError, ErrorKind};
pub use limiter::{LimiterKind, Load};
pub use limits::{
    Dimension, LimitReading, LimitReport, PerDimension, StatedLimits, is_telling_wait,
};
pub use pacer::{Pacer, PacerConfig};
pub use shared::{Member, PacerRegistry, SharedPacer};
pub use units::{Micros, Usd};
pub use wait::{Wait, WaitReason};

/// Seconds by which one call may take longer than another to reach the gateway.
const TRANSIT: f64 = 0.03;
