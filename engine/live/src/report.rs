//! The result of a run, as `fanout run --json` prints it.

use std::path::PathBuf;
use std::sync::Arc;

use fanout_core::plan::Plan;
use fanout_core::{Summary, Usage};
use fanout_run::AgentResult;
use fanout_toolspec::WorktreeError;
use schemars::JsonSchema;
use serde::Serialize;
use serde::ser::{Error, Serializer};
use serde_json::value::RawValue;

/// How a try of a run ended.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    /// The id under which it resumes.
    pub id: String,
    /// Its counts and totals. Tokens and cost are those of this try alone.
    #[serde(flatten)]
    pub summary: Summary,
    /// The accepted outputs of the last phase, or of the tasks that nothing depends on, joined.
    /// For a script, its result: a string as it is, and any other value as JSON.
    pub final_output: String,
    /// A script's result, as JSON text.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "as_json")]
    #[schemars(with = "Option<serde_json::Value>", description = "A script's result.")]
    pub value: Option<String>,
    /// The tokens of the answers that came from earlier tries, and cost nothing now.
    #[serde(rename = "replayed")]
    pub replayed_usage: Usage,
    /// Each agent's or task's result, by its id.
    #[serde(serialize_with = "as_map")]
    #[schemars(with = "std::collections::BTreeMap<String, AgentResult>")]
    pub results: Vec<(Arc<str>, AgentResult)>,
    /// The commands that the guard refused.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub guard_refusals: Vec<Refusal>,
    /// Changes that were made in worktrees and are not in the user's tree.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unmerged: Vec<Unmerged>,
    /// The user's uncommitted work that was deleted or replaced during this or an earlier try.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub lost_work: Vec<LostWork>,
    /// Why the store does not have all of this try, if it does not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub store_error: Option<String>,
}

impl Report {
    /// The result of the agent or task with this id.
    pub fn result(&self, agent: &str) -> Option<&AgentResult> {
        self.results.iter().find(|(id, _)| **id == *agent).map(|(_, result)| result)
    }
}

/// A plan that was written and not run.
#[derive(Clone, Debug, PartialEq)]
pub struct Draft {
    /// The plan, which is always valid.
    pub plan: Plan,
    /// Why it is one worker for the whole goal, if the planner gave nothing better.
    pub fallback: Option<String>,
    /// The planner's calls and their cost.
    pub summary: Summary,
}

/// A command that the guard refused.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Refusal {
    /// The agent that wrote it.
    pub agent: Arc<str>,
    /// Its start.
    pub command: Arc<str>,
    /// Why it was refused.
    pub reason: Arc<str>,
}

/// The changes of one attempt that conflicted, failed or was stopped.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Unmerged {
    /// The agent that made them; `None` if an earlier run left them.
    pub agent: Option<Arc<str>>,
    /// Where they are: a patch, or the worktree if no patch could be saved.
    pub place: String,
}

impl Unmerged {
    /// Where changes were saved, or why they were kept. There is none if no worktree was made.
    pub(crate) fn of(
        agent: Option<Arc<str>>,
        saved: Result<PathBuf, WorktreeError>,
    ) -> Option<Self> {
        let place = match saved {
            Ok(patch) | Err(WorktreeError::Rescued { patch, .. }) => patch.display().to_string(),
            Err(WorktreeError::Kept { place, .. }) => place,
            Err(WorktreeError::Setup(_)) => return None,
        };
        Some(Self { agent, place })
    }
}

/// Uncommitted work that is no longer in the user's tree, and is kept under a git ref.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct LostWork {
    /// The files, from the repository's root.
    pub files: Vec<String>,
    /// The shell command that brings them back.
    pub restore: String,
}

/// Passes the text through, so that its keys keep their order.
fn as_json<S: Serializer>(json: &Option<String>, serializer: S) -> Result<S::Ok, S::Error> {
    let raw: Option<&RawValue> =
        json.as_deref().map(serde_json::from_str).transpose().map_err(S::Error::custom)?;
    raw.serialize(serializer)
}

fn as_map<S: Serializer>(
    pairs: &[(Arc<str>, AgentResult)],
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_map(pairs.iter().map(|(id, result)| (id, result)))
}
