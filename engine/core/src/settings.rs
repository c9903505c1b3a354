//! The settings of one run: the `[engine]` table.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::de::{self, IntoDeserializer};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::source::{BadValue, scalar};
use crate::{Micros, Usd};

/// How a run is scheduled, and when it is stopped.
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    /// How calls are paced and retried.
    pub policy: Policy,
    /// How many agents run at once.
    pub concurrency: Concurrency,
    /// The ceiling for [`Concurrency::Auto`].
    pub max_concurrency: u32,
    /// How many agents the queue holds. The rest wait their turn outside it.
    pub queue: u32,
    /// When an agent may start. Baseline policies always dispatch by phases.
    pub dispatch: Dispatch,
    /// What the run may spend.
    pub budget: Budget,
    /// The most agents in the run, if not the [usual number](Self::agent_limit).
    pub max_agents: Option<u32>,
    /// The longest chain of dependent agents, rework included.
    pub max_rounds: u32,
    /// The longest the run may take.
    pub timeout: Micros,
    /// How long a call may stay silent. Drivers keep this timer, since only they see the stream.
    pub stall_timeout: Micros,
    /// Run only this many agents, spread over the roles, and then stop.
    pub pilot: Option<u32>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            policy: Policy::Paced,
            concurrency: Concurrency::Fixed(10),
            max_concurrency: 64,
            queue: 100,
            dispatch: Dispatch::Ready,
            budget: Budget::default(),
            max_agents: None,
            max_rounds: 500,
            timeout: Micros::secs(4 * 3600),
            stall_timeout: Micros::secs(300),
            pilot: None,
        }
    }
}

impl Settings {
    /// The most agents in the run: `max_agents`, or else 200.
    pub fn agent_limit(&self) -> u32 {
        self.max_agents.unwrap_or(200)
    }

    /// Lets a script have 1,000 agents, unless `max_agents` is set.
    pub fn suit_script(&mut self) {
        self.max_agents.get_or_insert(1000);
    }

    /// The most agents that can run at once.
    pub fn ceiling(&self) -> u32 {
        match self.concurrency {
            Concurrency::Fixed(slots) => slots,
            Concurrency::Auto => self.max_concurrency,
        }
        .max(1)
    }

    /// The dispatch in force under the policy.
    pub fn effective_dispatch(&self) -> Dispatch {
        if self.policy == Policy::Paced { self.dispatch } else { Dispatch::Phases }
    }
}

/// Limits on spending that are never passed. The default has none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Budget {
    /// Dollars.
    #[serde(rename = "budgetUsd")]
    pub usd: Option<Usd>,
    /// Output tokens.
    #[serde(rename = "budgetTokens")]
    pub tokens: Option<u64>,
}

impl Budget {
    /// Whether there is any limit.
    pub fn is_limited(self) -> bool {
        self.usd.is_some() || self.tokens.is_some()
    }
}

/// How calls are paced and retried. All but the first are what people use today, as baselines.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Policy {
    /// Learns the gateway's limits and sends each call when it will be admitted.
    Paced,
    /// Three quick retries, then the agent fails.
    Classic,
    /// The official SDKs: two retries that obey Retry-After.
    Sdk,
    /// Exponential backoff with full jitter that never gives up.
    Backoff,
    /// A shared window of calls in flight, with additive increase and multiplicative decrease.
    Aimd,
}

impl Policy {
    /// Every policy.
    pub const ALL: [Self; 5] = [Self::Paced, Self::Classic, Self::Sdk, Self::Backoff, Self::Aimd];
}

/// When an agent of a later phase may start.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Dispatch {
    /// As soon as its inputs have ended, unless it has tools and may depend on earlier files.
    Ready,
    /// When every earlier phase has ended.
    Phases,
}

/// Reads and writes an enum of unit variants by its serde names.
macro_rules! named_by_serde {
    ($($name:ty),*) => {$(
        impl FromStr for $name {
            type Err = de::value::Error;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                Self::deserialize(text.trim().to_lowercase().into_deserializer())
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.serialize(f)
            }
        }
    )*};
}

named_by_serde!(Policy, Dispatch, crate::StopReason, crate::RunState);

/// How many agents run at once. In JSON it is a number or `"auto"`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, JsonSchema)]
#[schemars(with = "WrittenConcurrency")]
pub enum Concurrency {
    /// This many, at least 1.
    Fixed(u32),
    /// As many as the gateway can keep busy, up to [`Settings::max_concurrency`].
    Auto,
}

#[derive(JsonSchema)]
#[schemars(untagged, inline)]
#[expect(dead_code, reason = "it only gives its schema")]
enum WrittenConcurrency {
    Fixed(std::num::NonZeroU32),
    Auto(#[schemars(extend("const" = "auto"))] String),
}

impl Concurrency {
    const EXPECTED: &str = "a concurrency from 1, or `auto`";
}

impl FromStr for Concurrency {
    type Err = BadValue;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.trim().parse() {
            Ok(slots @ 1..) => Ok(Self::Fixed(slots)),
            _ if text.trim().eq_ignore_ascii_case("auto") => Ok(Self::Auto),
            _ => Err(BadValue::new(Self::EXPECTED, text)),
        }
    }
}

impl fmt::Display for Concurrency {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fixed(slots) => slots.fmt(f),
            Self::Auto => f.pad("auto"),
        }
    }
}

impl Serialize for Concurrency {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match *self {
            Self::Fixed(slots) => serializer.serialize_u32(slots),
            Self::Auto => serializer.serialize_str("auto"),
        }
    }
}

impl<'de> Deserialize<'de> for Concurrency {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        scalar(deserializer, Self::EXPECTED)?.parse().map_err(de::Error::custom)
    }
}
