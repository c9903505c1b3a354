//! How an agent ended, and how a run did.

use std::fmt;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Budget, CallError, Micros, RunState, Usage, Usd};

/// How a node ended. Each settles exactly once.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// It gave an accepted answer.
    Done,
    /// It tried and failed.
    Failed(Cause),
    /// It never ran, or the run stopped under it. Resuming runs it.
    Skipped(Cause),
    /// It gave an answer that waits for a person's approval.
    AwaitingReview,
}

impl Outcome {
    /// Why there is no answer, if there is none.
    pub fn cause(&self) -> Option<&Cause> {
        match self {
            Self::Failed(cause) | Self::Skipped(cause) => Some(cause),
            Self::Done | Self::AwaitingReview => None,
        }
    }
}

/// Why an agent gave no answer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Cause {
    /// The kind, for counting.
    pub kind: CauseKind,
    /// The same for a person, or for the failure marker.
    pub message: Arc<str>,
}

/// The kinds of [`Cause`].
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum CauseKind {
    /// A call ran out of retries on a rate limit.
    Throttled,
    /// A call ran out of retries on errors that may pass.
    CallFailed,
    /// A call failed in a way that would only repeat.
    Unanswerable,
    /// It passed its own limit of turns, time or tokens.
    Limit,
    /// Its answer was not accepted.
    Rejected,
    /// Its critic gave no verdict.
    Unjudged,
    /// The driver could not prepare it or keep its work, as with a merge conflict.
    Workspace,
    /// Something that it depends on gave no answer.
    Dependency,
    /// The budget did not reach.
    Budget,
    /// The run stopped first.
    Stopped,
}

impl Cause {
    /// A cause in the given words.
    pub fn new(kind: CauseKind, message: impl Into<Arc<str>>) -> Self {
        Self { kind, message: message.into() }
    }
}

impl From<&CallError> for Cause {
    fn from(error: &CallError) -> Self {
        let kind = match error.kind {
            kind if kind.would_repeat() => CauseKind::Unanswerable,
            kind if kind.is_refusal() => CauseKind::Throttled,
            _ => CauseKind::CallFailed,
        };
        Self::new(kind, error.to_string())
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

/// What one agent used, over all its calls and attempts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Tally {
    /// Its cost; unknown if its model has no price.
    #[serde(rename = "costUsd")]
    pub cost: Option<Usd>,
    /// Its tokens.
    #[serde(flatten)]
    pub usage: Usage,
    /// Its successful calls.
    pub turns: u32,
    /// The time from its start to its end.
    #[serde(rename = "elapsedMs")]
    pub elapsed: Micros,
}

impl Tally {
    /// A guess at the size of its answer, which a tally does not keep: that of its mean reply.
    pub fn answer_tokens(&self) -> u64 {
        self.usage.output / u64::from(self.turns.max(1))
    }
}

impl Default for Tally {
    fn default() -> Self {
        Self { cost: Some(Usd::ZERO), usage: Usage::default(), turns: 0, elapsed: Micros::ZERO }
    }
}

/// Why a run ended.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum StopReason {
    /// Every agent had its turn, though some may have failed.
    Done,
    /// A budget left work undone.
    Budget,
    /// It had more agents than `max_agents`.
    MaxAgents,
    /// A chain of agents grew longer than `max_rounds`.
    MaxRounds,
    /// It outlasted `timeout`.
    Timeout,
    /// A task, the final review or the run itself failed.
    Failed,
    /// It waits for a person.
    Escalated,
    /// The gateway or the store cannot serve it for now.
    Suspended,
    /// The user stopped it.
    Cancelled,
    /// Its pilot is over, and the other agents wait for it to be resumed.
    Pilot,
}

/// The result of a run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    /// Why it ended.
    pub stop_reason: StopReason,
    /// The same in words, if it ended early.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stop_detail: Option<Arc<str>>,
    /// The state that it ended in.
    pub state: RunState,
    /// How long it took.
    #[serde(rename = "elapsedMs")]
    pub elapsed: Micros,
    /// Its agents.
    pub agents: AgentCounts,
    /// Its calls.
    pub calls: CallCounts,
    /// The most agents that ran at once.
    pub peak_concurrency: u32,
    /// The cost of its calls, failed ones too; unknown if a model that it used has no price.
    pub total_cost_usd: Option<Usd>,
    /// The most that may have been billed on top of that, for calls that ended without usage.
    #[serde(default)]
    pub doubtful_cost_usd: Usd,
    /// If a budget left work undone, about what that work would cost.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cost_to_finish_usd: Option<Usd>,
    /// What the run's budget must be raised to for that work. It covers all tries, and has a margin.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub budget_to_finish: Option<Budget>,
    /// Input tokens, cached ones included.
    pub total_tokens_in: u64,
    /// The part of the input that was read from the cache.
    pub total_tokens_cached: u64,
    /// Output tokens.
    pub total_tokens_out: u64,
}

/// Agents by how they ended; `done`, `failed` and `skipped` add up to `total`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct AgentCounts {
    /// All of them.
    pub total: u32,
    /// Those with an accepted answer.
    pub done: u32,
    /// Those that tried and failed.
    pub failed: u32,
    /// Those that never ran, were stopped, or wait for a person.
    pub skipped: u32,
    /// Those of `done` whose answer came from an earlier try of the run.
    pub replayed: u32,
}

impl AgentCounts {
    /// Those without an accepted answer.
    pub fn lost(self) -> u32 {
        self.total - self.done
    }
}

/// Calls by how they ended; `ok`, `throttled` and `failed` add up to `sent`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct CallCounts {
    /// All of them.
    pub sent: u64,
    /// Those with a complete reply.
    pub ok: u64,
    /// Those refused by a limit or a quota.
    pub throttled: u64,
    /// The rest.
    pub failed: u64,
}
