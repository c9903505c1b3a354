//! What a coordinator and its driver say to each other.

use std::sync::Arc;

use fanout_core::{AgentId, Event, LimitReport};
use fanout_toolspec::{Claim, Merged, PendingChanges};

use crate::journal::Record;
use crate::{Advice, AgentResult, Attempt, Consultation, Directive, Update};

/// Something for the driver to do.
#[derive(Debug)]
#[expect(missing_docs, reason = "fields are described with their variant")]
pub enum Command {
    /// Append this to the journal. Report progress with [`StoreStatus::Written`].
    Record(Box<Record>),
    /// Pass this on to the views.
    Publish(Event),
    /// An agent has ended, with this result. Each agent has exactly one.
    Result { agent: AgentId, key: Arc<str>, result: AgentResult },
    /// Hand an attempt to a runner, which answers with an [`Update`].
    Begin { agent: AgentId, attempt: Box<Attempt> },
    /// Pass this to the node's runner.
    Direct { agent: AgentId, directive: Directive },
    /// Cut short what the node's runner or adviser is doing. It must still answer.
    Abort { agent: AgentId },
    /// End the node's runner. Its changes in a worktree are saved as a patch.
    Discard { agent: AgentId },
    /// Ask the planner or the critic. Answer with [`Message::Advised`].
    Consult { agent: AgentId, consultation: Box<Consultation> },
    /// Merge the changes of the agent `key`, or with `is_for_review` keep them for a person.
    /// Answer with [`Message::Delivered`].
    Deliver { agent: AgentId, key: Arc<str>, claim: Claim, is_for_review: bool },
    /// Save changes as a patch, and merge nothing. With `is_kept`, a later try can still merge them.
    SetAside { key: Arc<str>, claim: Claim, is_kept: bool },
    /// These changes have arrived. Drop the record of them once the whole journal is stored.
    Forget(Claim),
    /// Undo a task with its hook, or else with `command`. Answer with [`Message::Compensated`].
    Compensate { agent: AgentId, key: Arc<str>, answer: Arc<str>, command: Option<String> },
}

/// Something that happened outside the coordinator.
#[derive(Debug)]
#[expect(missing_docs, reason = "fields are described with their variant")]
pub enum Message {
    /// The reply to a node's call has begun.
    FirstToken { agent: AgentId, limits: Box<LimitReport> },
    /// A runner has done what it was last told.
    Updated { agent: AgentId, update: Box<Update> },
    /// A runner has carried out [`Directive::Finish`]. The `claim` names its worktree's changes.
    Finished { agent: AgentId, claim: Option<Claim> },
    /// A planner or a critic has taken a step, or with `None` was aborted.
    Advised { agent: AgentId, advice: Option<Box<Advice>> },
    /// Changes were merged or kept for review, or could not be.
    Delivered { agent: AgentId, delivery: Box<Delivery> },
    /// A compensation has ended.
    Compensated { agent: AgentId, result: Result<(), String> },
    /// The store has news.
    Store(StoreStatus),
    /// The user wants the run to stop.
    Cancel,
    /// The time that [`Coordinator::next_deadline`](crate::Coordinator::next_deadline) named has come.
    Tick,
}

/// What became of the changes of an accepted answer.
#[derive(Debug)]
pub enum Delivery {
    /// They are in the user's tree.
    Merged(Merged),
    /// They wait for a person, if there are any.
    Pending(Option<PendingChanges>),
    /// They did not arrive, for this reason.
    Failed(String),
}

/// How the store is doing with the journal.
#[derive(Debug)]
pub enum StoreStatus {
    /// This many of this try's records are stored.
    Written(u64),
    /// It cannot be reached, for this reason. Writes are kept, and tried again.
    Away(String),
    /// It can be reached again.
    Back,
    /// Nothing more can be written, for this reason.
    Failed(String),
}
