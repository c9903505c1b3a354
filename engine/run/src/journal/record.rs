//! The stored format. Later releases must read it, so fields may be added but never changed.

use std::ops::Not;
use std::sync::Arc;

use fanout_core::plan::Plan;
use fanout_core::{Cause, RunState, Tally, Usd, is_default};
use fanout_toolspec::{Claim, PendingChanges};
use serde::{Deserialize, Serialize};

use super::Turns;

/// One line of a journal. Times are milliseconds since 1970.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case", rename_all_fields = "camelCase")]
#[expect(missing_docs, reason = "fields are described with their variant")]
pub enum Record {
    /// A try of the run began in `folder`, and wrote what follows in this `format`.
    Open {
        format: u32,
        unix_ms: i64,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        folder: Option<String>,
    },
    /// The plan, stored whenever it differs from the one before. It has `rounds` if a planner
    /// wrote it.
    Plan {
        plan: Arc<Plan>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        rounds: Option<Rounds>,
    },
    /// The script, stored whenever it differs from the one before.
    Script(StoredScript),
    /// A script's timer expired.
    Waited { timer: String },
    /// The run moved to `state`.
    State { state: RunState, unix_ms: i64 },
    /// A call is about to go out under a budget, and can come to this much. Until a `Spent` of
    /// the same agent follows, it counts in full.
    Held { agent: Arc<str>, cost_usd: Usd, tokens_out: u64 },
    /// A call was billed, whether or not it succeeded. Budgets count the `doubtful` amounts too.
    Spent {
        #[serde(default)]
        agent: Arc<str>,
        cost_usd: Option<Usd>,
        tokens_out: u64,
        #[serde(default, skip_serializing_if = "is_default")]
        doubtful_cost_usd: Usd,
        #[serde(default, skip_serializing_if = "is_default")]
        doubtful_tokens_out: u64,
    },
    /// An agent is about to make these tool `calls`, which may change something.
    Acting { agent: Arc<str>, calls: Vec<String> },
    /// The agent's latest tool calls, or its merge, turned out to change no file.
    Unchanged { agent: Arc<str> },
    /// An agent has had a reply, or its tools' results, and will call again.
    Turns(Turns),
    /// A node gave an answer that its critic has yet to judge.
    Submitted(Answer),
    /// A node gave an answer, and its changes are in a worktree, yet to be judged or merged.
    Finished { answer: Answer, claim: Claim },
    /// The critic accepted that answer, so only the merge is left.
    Accepted { agent: Arc<str> },
    /// The critic turned that answer down.
    Rejected { agent: Arc<str> },
    /// A node gave an answer that stands.
    Answer(Answer),
    /// A node failed, and the run went on around it or stopped for a person. The `answer` has
    /// text only if that person may accept it.
    Failure { answer: Answer, cause: Cause },
    /// A person decided on what a node had left for them.
    Review { agent: Arc<str>, decision: Decision, unix_ms: i64 },
    /// A task's compensation moved on.
    Compensation { agent: Arc<str>, progress: Undoing },
}

/// A script as it was run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StoredScript {
    /// Its path.
    pub file: String,
    /// Its text.
    pub text: String,
    /// Its `args`, as JSON text.
    pub args: Option<String>,
}

impl StoredScript {
    /// Whether it has this text and these `args`, wherever its file was.
    pub fn is(&self, text: &str, args: Option<&str>) -> bool {
        self.text == text && self.args.as_deref() == args
    }
}

/// How far a planner has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Rounds {
    /// How many rounds the plan holds.
    pub planned: u32,
    /// The planner saw their results, and added nothing.
    pub is_enough: bool,
}

/// What a person says of work that waits for them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    /// It stands as it is.
    Approve,
    /// It does not, for this reason.
    Reject(String),
}

/// How far a compensation has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Undoing {
    /// It may be running.
    Begun,
    /// The process died while it ran, and the user has been told to check it.
    Interrupted,
    /// It succeeded.
    Done,
    /// It reported failure or never ran, so a later try runs it.
    Failed,
}

/// A node's answer, with what decides whether a later try may use it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Answer {
    /// The node's id.
    pub agent: Arc<str>,
    /// A hash of its prompt, model and other instructions.
    pub fingerprint: String,
    /// The node that it followed: in a script, the one whose answer led to its call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after: Option<Arc<str>>,
    /// Its text, exactly.
    pub text: Arc<str>,
    /// What it used.
    pub tally: Tally,
    /// Its text stops at a limit, not at its own end.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub cut_short: bool,
    /// It worked around a failed input, which a later try runs again.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub provisional: bool,
    /// It ran tools, so it may have read or changed files.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub used_tools: bool,
    /// A person has yet to approve it.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub awaiting_review: bool,
    /// The changes from its worktree, which approval merges.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub held: Option<Box<PendingChanges>>,
}
