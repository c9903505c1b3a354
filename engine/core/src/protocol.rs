//! What the scheduler and a driver say to each other.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::task::Waker;
use std::time::Instant;

use crate::{
    AgentId, Amount, Billing, CallError, CallSize, Cause, LimitReport, Next, Outcome, RunState,
    SharedPacer, StopReason, Tally, Usage,
};

/// Something for the driver to do. A node has at most one operation outstanding.
#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    /// Say whether the node's stored answer is still valid, now that all it waits for has ended. Only nodes
    /// given to [`Graph::defer_replay`](crate::Graph::defer_replay) get this.
    /// Answer with [`Input::Recalled`].
    Recall {
        /// The node.
        agent: AgentId,
    },
    /// Begin a fresh conversation from the node's prompt and inputs (for a critic: its subject's
    /// answer). Answer with [`Input::Prepared`], or with [`Input::Concluded`] if that fails.
    Start {
        /// The node.
        agent: AgentId,
        /// Which attempt this is, from 1. A later one follows [`Scheduler::last_failure`].
        ///
        /// [`Scheduler::last_failure`]: crate::Scheduler::last_failure
        attempt: u32,
    },
    /// Send the conversation as it stands. Report [`Input::FirstToken`] if the reply begins, then
    /// answer with [`Input::Replied`] or [`Input::CallFailed`].
    Call {
        /// The node.
        agent: AgentId,
        /// Which of this attempt's calls it is, from 1. A retry keeps its turn.
        turn: u32,
        /// The output cap, which a budget may have lowered.
        max_tokens: u64,
        /// Whether the agent has no turn after this one, so tools must be forbidden.
        last_turn: bool,
    },
    /// Send a canary: the node's request with a trivial prompt in place of its conversation. It
    /// shows whether the server works at all. Answer as for a call; any reply will do.
    Canary {
        /// The node.
        agent: AgentId,
        /// The output cap.
        max_tokens: u64,
    },
    /// Run the tools that the last reply asked for. Answer with [`Input::Prepared`], or with
    /// [`Input::Concluded`] if the tools ended the agent's work.
    RunTools {
        /// The node.
        agent: AgentId,
    },
    /// Keep the node's work and check its answer's text; for a critic, read its verdict.
    /// Answer with [`Input::Concluded`].
    Conclude {
        /// The node.
        agent: AgentId,
    },
    /// Cut the node's outstanding operation short. It must still be answered, and any answer
    /// will do; for a call, [`Input::CallFailed`] with the usage so far.
    Abort {
        /// The node.
        agent: AgentId,
    },
    /// Undo a finished task, if it has a compensation that has not run yet.
    /// Answer with [`Input::Compensated`].
    Compensate {
        /// The task.
        agent: AgentId,
    },
    /// Take note that a node has settled, before any reader starts. It needs no answer.
    /// Critics and replayed nodes are not announced.
    Settled {
        /// The node.
        agent: AgentId,
        /// How it ended.
        outcome: Outcome,
    },
}

/// Something that happened outside the scheduler.
#[derive(Clone, Debug, PartialEq)]
#[expect(missing_docs, reason = "fields are described with their variant")]
pub enum Input {
    /// The node settles with its stored answer, or else runs.
    Recalled { agent: AgentId, replay: Option<Replay> },
    /// The node's next call is ready, and has this size.
    Prepared { agent: AgentId, size: CallSize },
    /// In place of `Prepared`: the node goes on from turns that an earlier try finished. They
    /// used `tally`, and ran its tools `tool_rounds` times.
    Resumed { agent: AgentId, tally: Tally, tool_rounds: u32, next: Next },
    /// The node's call was admitted and its reply has begun.
    FirstToken { agent: AgentId, limits: LimitReport },
    /// The node's call ended with a complete reply. Its text adds at most about `text_tokens` to
    /// the input of an agent that reads it.
    Replied { agent: AgentId, usage: Usage, billing: Billing, text_tokens: u64, next: Next },
    /// The node's call gave no usable reply. If the driver has since changed the request so that
    /// it may pass, as by compacting it, `amended` is its new size, and it is sent again.
    CallFailed { agent: AgentId, error: Box<CallError>, amended: Option<CallSize> },
    /// The node's attempt is over: its answer stands, or it does not. A critic that rejects its
    /// subject gives a cause of kind [`Rejected`](crate::CauseKind::Rejected), with its reason.
    Concluded { agent: AgentId, result: Result<(), Cause> },
    /// The task's compensation ended, or there was none to run (`ran` is false).
    Compensated { agent: AgentId, ran: bool, ok: bool },
    /// The graph will not grow any more. A run can only end once it is sealed or stopped.
    Sealed,
    /// Pause all new calls (`true`), as while the store is away, or let them go again.
    Pause(bool),
    /// End the run. Operations under way are aborted, but those of a `Suspended` run may finish.
    Stop { reason: StopReason, detail: Option<Arc<str>> },
    /// The time that [`Scheduler::next_deadline`](crate::Scheduler::next_deadline) named has come,
    /// or [`Sharing::waker`] was woken.
    Tick,
}

/// What a driver tells the scheduler about the run as it creates it.
#[derive(Clone, Debug, Default)]
pub struct Opening {
    /// The seed of retry jitter.
    pub seed: u64,
    /// Whether to produce events. A sweep that only wants summaries is faster without them.
    pub record_events: bool,
    /// The state that an earlier try of the run ended in.
    pub state: RunState,
    /// What earlier tries spent, by node's key. It counts against the budgets of the run and of
    /// the node's phase, not in the summary.
    pub spent: BTreeMap<Arc<str>, Amount>,
    /// Answers from earlier tries, in the order in which they were given.
    pub replays: Vec<Replay>,
    /// Whether an earlier try was cut short while compensating, so only that is left to do.
    pub compensating: bool,
    /// Whether calls may go through a router, which can charge more than the list price.
    pub may_be_routed: bool,
    /// How the run shares pacers with others. Without it, each model has a pacer to itself.
    pub sharing: Option<Sharing>,
}

/// How a run shares pacers with other runs in its process.
#[derive(Clone)]
pub struct Sharing {
    /// The shared pacer for the model of this name, if it has one.
    #[expect(clippy::type_complexity, reason = "an alias would only hide the signature")]
    pub pacer_of: Arc<dyn Fn(&str) -> Option<SharedPacer> + Send + Sync>,
    /// The run's time zero.
    pub began: Instant,
    /// Woken, from any thread, when the scheduler needs an [`Input::Tick`]. It must only signal.
    pub waker: Waker,
}

impl fmt::Debug for Sharing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sharing").field("began", &self.began).finish_non_exhaustive()
    }
}

/// An answer from an earlier try of the run, which settles a node at no cost.
///
/// The driver decides what is still valid. It defers the replay of a node whose inputs run again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Replay {
    /// The node.
    pub agent: AgentId,
    /// What it used then.
    pub tally: Tally,
    /// Whether the answer still waits for a person's approval.
    pub awaiting_review: bool,
}
