//! Why a call may not go yet.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Dimension, Micros};

/// A call may not go yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Wait {
    /// When to ask again, unless a call in flight makes progress sooner.
    pub until: Micros,
    /// What it waits for.
    pub reason: WaitReason,
}

/// Why a call waits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WaitReason {
    /// The gateway is being tried out, a few calls at a time.
    Ramp,
    /// The gateway serves only so many calls at once.
    InFlight,
    /// The gateway refused calls without saying which limit they met.
    Cooldown,
    /// The gateway is down, and one call is probing it.
    Outage,
    /// The call failed, and waits to be tried again.
    Retry,
    /// The budget is reserved by calls in flight.
    Budget,
    /// This limit has no room yet.
    #[serde(untagged)]
    Limit(Dimension),
}

impl fmt::Display for WaitReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ramp => f.write_str("ramping up"),
            Self::InFlight => f.write_str("limit on calls in flight"),
            Self::Cooldown => f.write_str("rate limit"),
            Self::Outage => f.write_str("outage"),
            Self::Retry => f.write_str("retrying"),
            Self::Budget => f.write_str("budget"),
            Self::Limit(dimension) => write!(f, "limit on {dimension}"),
        }
    }
}
