//! A person's part in a run: seeing what waits for them, and deciding it.

use std::sync::Arc;

use fanout_core::plan::FINAL_REVIEW;
use fanout_core::{Cause, RunState};
use fanout_run::journal::Record;
use fanout_store::{Log, RunId, Store};
use fanout_toolspec::PendingChanges;
use serde::{Serialize, Serializer};

use crate::RunError;
pub use crate::journal::Decision;
use crate::journal::{self, unix_ms};
use crate::toolbox::{merge_pending, release_pending};

/// Work that waits for a person.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Waiting {
    /// The task's id, or [`FINAL_REVIEW`] for the combined output.
    pub task: String,
    /// What it was asked to do.
    pub goal: String,
    /// What approval would accept. If it is empty, approval lets the task try again.
    pub text: Arc<str>,
    /// Why it failed, if it did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<Cause>,
    /// The changes from its worktree, which approval merges.
    #[serde(
        rename = "patch",
        serialize_with = "as_patch",
        skip_serializing_if = "Option::is_none"
    )]
    pub held: Option<Box<PendingChanges>>,
}

fn as_patch<S: Serializer>(
    held: &Option<Box<PendingChanges>>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    held.as_ref().map(|held| &held.patch).serialize(serializer)
}

/// What waits in a run, in the order of its plan.
pub async fn waiting(store: &dyn Store, id: &RunId) -> Result<Vec<Waiting>, RunError> {
    let history = journal::read(store, id).await?;
    let is_over = history.state == RunState::Done || history.is_compensating();
    let Some(plan) = history.plan.as_ref().filter(|_| !is_over) else {
        return Ok(Vec::new());
    };
    let tasks = plan.agents().map(|task| (&*task.id, &*task.prompt));
    let whole = (FINAL_REVIEW, plan.purpose().unwrap_or_default());
    let waiting = tasks.chain([whole]).filter_map(|(task, goal)| {
        history.waiting(task).map(|(answer, cause)| Waiting {
            task: task.to_owned(),
            goal: goal.to_owned(),
            text: answer.text.clone(),
            cause: cause.cloned(),
            held: answer.held.clone(),
        })
    });
    Ok(waiting.collect())
}

/// Records a decision on work as [`waiting`] gave it. The run's next try acts on it.
///
/// Approval first merges pending changes. If that fails, the work and any after it still wait.
pub async fn decide(
    store: &dyn Store,
    id: &RunId,
    work: &[Waiting],
    decision: &Decision,
) -> Result<(), RunError> {
    let mut hold = store.hold(id).await?;
    let present = waiting(store, id).await?;
    if let Some(stale) = work.iter().find(|item| !present.contains(item)) {
        return Err(RunError::NotWaiting(stale.task.clone()));
    }
    for item in work {
        if let (Some(changes), Decision::Approve) = (&item.held, decision) {
            let unmerged = |cause| RunError::Unmerged(item.task.clone(), cause);
            merge_pending(changes).await.map_err(unmerged)?;
        }
        let record = Record::Review {
            agent: item.task.as_str().into(),
            decision: decision.clone(),
            unix_ms: unix_ms(),
        };
        let line = serde_json::to_string(&record).expect("a record has only text keys") + "\n";
        hold.append(Log::Journal, &line).await?;
        if let Some(changes) = item.held.clone() {
            release_pending(*changes).await;
        }
    }
    Ok(hold.release().await?)
}
