//! The event stream. Every view of a run is a fold over it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::plan::Plan;
use crate::{
    Budget, Cause, Concurrency, Dispatch, ErrorKind, LimitReport, Micros, NodeKind, Policy,
    RunState, Summary, Tally, Usage, Usd, WaitReason,
};

/// The turn of a canary: a call with a trivial prompt, which tests whether the server works.
pub const CANARY_TURN: u32 = 0;

/// One step of a run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    /// What happened.
    #[serde(flatten)]
    pub kind: EventKind,
    /// When, since the run began.
    #[serde(rename = "atMs")]
    pub at: Micros,
}

/// What happened. `agent` is a node's key, and phases count from 0.
///
/// Planners and critics are announced by `agent_added` and then appear only in calls and waits.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case", rename_all_fields = "camelCase")]
#[expect(missing_docs, reason = "fields are described with their variant")]
#[non_exhaustive]
pub enum EventKind {
    /// The first event, with the settings in force. `ceiling` is the most agents at once.
    RunStart {
        policy: Policy,
        concurrency: Concurrency,
        ceiling: u32,
        dispatch: Dispatch,
        #[serde(flatten)]
        budget: Budget,
    },
    /// The run moved between states.
    StateChanged { from: RunState, to: RunState },
    /// A planner wrote the agents of a round. Rounds count from 1.
    Planned { round: u32, plan: Arc<Plan> },
    /// A phase joined the graph.
    PhaseAdded { phase: u32, title: Arc<str> },
    /// A node joined the graph.
    AgentAdded {
        agent: Arc<str>,
        label: Arc<str>,
        kind: NodeKind,
        phase: u32,
        role: Arc<str>,
        model: Arc<str>,
    },
    /// A phase's first agent is about to be queued, or to settle without running.
    PhaseStart { phase: u32, title: Arc<str> },
    /// An agent whose inputs have ended entered the queue.
    AgentQueued { agent: Arc<str>, phase: u32, role: Arc<str>, inputs: Vec<Arc<str>> },
    /// An agent took a slot.
    AgentStart { agent: Arc<str> },
    /// An agent's next call waits, until its `call_start`.
    CallWaiting { agent: Arc<str>, reason: WaitReason },
    /// Calls to a model must wait for ten seconds or more: until then, unless news comes sooner.
    LongWait {
        model: Arc<str>,
        reason: WaitReason,
        #[serde(rename = "untilMs")]
        until: Micros,
    },
    /// A call went out. Turns count from 1, and a retry keeps its turn. A canary has
    /// [`CANARY_TURN`].
    CallStart { agent: Arc<str>, turn: u32, max_tokens: u64 },
    /// A call's reply began, with the limits in its headers.
    FirstToken {
        agent: Arc<str>,
        turn: u32,
        #[serde(default, skip_serializing_if = "LimitReport::is_empty")]
        limits: Box<LimitReport>,
    },
    /// A call ended. `status` is 200 only on success, and 0 for a failure with no error status.
    /// The `doubtful` amounts may have been billed on top of its usage and cost.
    CallEnd {
        agent: Arc<str>,
        turn: u32,
        status: u16,
        #[serde(flatten)]
        usage: Usage,
        cost_usd: Option<Usd>,
        #[serde(default, skip_serializing_if = "is_default")]
        doubtful_cost_usd: Usd,
        #[serde(default, skip_serializing_if = "is_default")]
        doubtful_tokens_out: u64,
        #[serde(skip_serializing_if = "Option::is_none")]
        error: Option<ErrorKind>,
        #[serde(skip_serializing_if = "Option::is_none")]
        retry_after_ms: Option<Micros>,
        #[serde(default, skip_serializing_if = "LimitReport::is_empty")]
        limits: Box<LimitReport>,
    },
    /// Under a budget: what is spent, and what is reserved for calls in flight, after a change.
    Spending { spent_usd: Usd, held_usd: Usd, spent_tokens: u64, held_tokens: u64 },
    /// An agent's tools began.
    ToolStart { agent: Arc<str> },
    /// One tool call ended. `subject` is the start of its command, pattern or path.
    ToolCall { agent: Arc<str>, name: Arc<str>, subject: Arc<str>, ok: bool },
    /// The guard refused a command, or undid its change to hooks or settings.
    GuardRefused { agent: Arc<str>, command: Arc<str>, reason: Arc<str> },
    /// An agent's conversation was shortened to fit its model.
    Compacted { agent: Arc<str>, from_tokens: u64, to_tokens: u64 },
    /// An isolated agent's `files` and `branches` arrived. The ignored files that its commands
    /// made, such as build output, were `left_out`.
    Merged { agent: Arc<str>, files: Vec<String>, branches: Vec<String>, left_out: Vec<String> },
    /// An agent's tools ended.
    ToolEnd { agent: Arc<str> },
    /// An agent gave up its slot while a critic judges its answer.
    ReviewStart { agent: Arc<str> },
    /// An attempt failed. The agent has no slot until its `attempt_start`.
    AttemptFailed { agent: Arc<str>, attempt: u32, cause: Cause },
    /// An agent took a slot for another attempt. Attempts count from 1.
    AttemptStart { agent: Arc<str>, attempt: u32 },
    /// An agent that had started settled. If not `ok`, it failed, unless it is `unfinished`:
    /// stopped with the run, or left for a person to review.
    AgentEnd {
        agent: Arc<str>,
        ok: bool,
        unfinished: bool,
        #[serde(flatten)]
        tally: Tally,
        #[serde(skip_serializing_if = "Option::is_none")]
        cause: Option<Cause>,
    },
    /// An agent settled without starting.
    AgentSkipped { agent: Arc<str>, cause: Cause },
    /// An agent settled with the answer, and the tally, of an earlier try of the run.
    AgentReplayed {
        agent: Arc<str>,
        #[serde(flatten)]
        tally: Tally,
    },
    /// A node waits for a person: to review its answer or, with a `cause`, to see to its failure.
    Escalated {
        agent: Arc<str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        cause: Option<Cause>,
    },
    /// A finished task's compensation ended.
    Compensated { agent: Arc<str>, ok: bool },
    /// Something that the user should know, although it stopped nothing.
    Warning {
        #[serde(skip_serializing_if = "Option::is_none")]
        agent: Option<Arc<str>>,
        message: Arc<str>,
    },
    /// The model and effort that an agent's calls really use, if `agent_added` named another.
    ModelUsed { agent: Arc<str>, model: Arc<str> },
    /// A model reasoned for this long. The reasoning itself is never kept.
    Thought {
        agent: Arc<str>,
        #[serde(rename = "lastedMs")]
        lasted: Micros,
    },
    /// An agent's latest reply stops at a limit, not at its own end.
    CutShort { agent: Arc<str> },
    /// Text, found only in transcripts. Pieces of one `kind` in a row are one text.
    Content { agent: Arc<str>, kind: ContentKind, text: Arc<str> },
    /// Part of a transcript is missing here.
    TranscriptCut { agent: Arc<str>, why: Arc<str> },
    /// Every agent of a phase has settled. A script can start the phase again.
    PhaseEnd { phase: u32 },
    /// A script logged a line.
    ScriptLog { text: Arc<str> },
    /// The last event.
    RunEnd(Box<Summary>),
}

/// Whether a stored field can be left out.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl EventKind {
    /// The key of the node that this is about, if it is about one.
    pub fn agent(&self) -> Option<&Arc<str>> {
        match self {
            Self::AgentAdded { agent, .. }
            | Self::AgentQueued { agent, .. }
            | Self::AgentStart { agent, .. }
            | Self::CallWaiting { agent, .. }
            | Self::CallStart { agent, .. }
            | Self::FirstToken { agent, .. }
            | Self::CallEnd { agent, .. }
            | Self::ToolStart { agent, .. }
            | Self::ToolCall { agent, .. }
            | Self::GuardRefused { agent, .. }
            | Self::Compacted { agent, .. }
            | Self::Merged { agent, .. }
            | Self::ToolEnd { agent, .. }
            | Self::ReviewStart { agent, .. }
            | Self::AttemptFailed { agent, .. }
            | Self::AttemptStart { agent, .. }
            | Self::AgentEnd { agent, .. }
            | Self::AgentSkipped { agent, .. }
            | Self::AgentReplayed { agent, .. }
            | Self::Escalated { agent, .. }
            | Self::ModelUsed { agent, .. }
            | Self::Thought { agent, .. }
            | Self::CutShort { agent, .. }
            | Self::Content { agent, .. }
            | Self::TranscriptCut { agent, .. }
            | Self::Compensated { agent, .. } => Some(agent),
            Self::Warning { agent, .. } => agent.as_ref(),
            _ => None,
        }
    }
}

/// What a piece of a transcript's text is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ContentKind {
    /// An attempt's first message: its inputs, then its prompt.
    Prompt,
    /// What the model said.
    Text,
    /// A tool's name and arguments, before it runs.
    ToolInput,
    /// What the tool gave back.
    ToolResult,
    /// Why the tool failed.
    ToolError,
    /// What the server said of the call that is about to end in failure.
    CallError,
}
