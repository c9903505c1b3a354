//! The `[engine]` table, as scenarios and `fanout.toml` write it.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::source::{Count, Dollars, Time};
use crate::{Concurrency, Dimension, Dispatch, Policy, Settings, StatedLimits};

/// One layer of [`Settings`], from a file or from flags. What it leaves out stays as it was.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[expect(missing_docs, reason = "the keys are described in `Settings`")]
pub struct EngineTable {
    pub policy: Option<Policy>,
    pub concurrency: Option<Concurrency>,
    pub max_concurrency: Option<Count>,
    pub queue: Option<Count>,
    pub dispatch: Option<Dispatch>,
    pub budget_usd: Option<Dollars>,
    pub budget_tokens: Option<Count>,
    pub max_agents: Option<Count>,
    pub max_rounds: Option<Count>,
    pub timeout: Option<Time>,
    pub stall_timeout: Option<Time>,
    pub limits: LimitsTable,
}

impl EngineTable {
    /// Overwrites the settings that this layer gives. Its `limits` belong to models instead.
    pub fn apply(&self, settings: &mut Settings) {
        set(&mut settings.policy, self.policy);
        set(&mut settings.concurrency, self.concurrency);
        set(&mut settings.max_concurrency, self.max_concurrency.map(Count::as_u32));
        set(&mut settings.queue, self.queue.map(Count::as_u32));
        set(&mut settings.dispatch, self.dispatch);
        set(&mut settings.budget.usd, self.budget_usd.map(|usd| Some(usd.into())));
        set(&mut settings.budget.tokens, self.budget_tokens.map(|tokens| Some(tokens.0)));
        set(&mut settings.max_agents, self.max_agents.map(|agents| Some(agents.as_u32())));
        set(&mut settings.max_rounds, self.max_rounds.map(Count::as_u32));
        set(&mut settings.timeout, self.timeout.map(|time| time.0));
        set(&mut settings.stall_timeout, self.stall_timeout.map(|time| time.0));
    }
}

/// `[engine.limits]`: one layer of [`StatedLimits`].
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct LimitsTable {
    /// Requests per minute.
    pub rpm: Option<Count>,
    /// Input tokens per minute.
    pub input_tpm: Option<Count>,
    /// Output tokens per minute.
    pub output_tpm: Option<Count>,
    /// Input and output tokens per minute.
    pub tpm: Option<Count>,
    /// Calls at once.
    pub max_in_flight: Option<Count>,
}

impl LimitsTable {
    /// Overwrites the limits that this layer gives.
    pub fn apply(&self, limits: &mut StatedLimits) {
        let given = [self.rpm, self.input_tpm, self.output_tpm, self.tpm];
        for (dimension, limit) in Dimension::ALL.into_iter().zip(given) {
            set(&mut limits.per_minute[dimension], limit.map(|limit| Some(limit.0)));
        }
        set(&mut limits.max_in_flight, self.max_in_flight.map(|calls| Some(calls.as_u32())));
    }
}

/// Overwrites a setting if a layer gives it.
pub fn set<T>(setting: &mut T, given: Option<T>) {
    if let Some(given) = given {
        *setting = given;
    }
}
