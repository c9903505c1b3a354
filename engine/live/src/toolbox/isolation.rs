//! Worktrees, and the record that lets a resumed run finish a merge instead of repeating it.

use std::io;
use std::path::PathBuf;

use fanout_core::random;
use fanout_tools::{Merged, Worktree, WorktreeError, Worktrees};
use serde::{Deserialize, Serialize};

use super::Toolbox;

/// The answer that goes with an isolated agent's changes. It is stored with them.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Delivery {
    /// A hash of the agent's instructions and inputs.
    pub question: u64,
    pub text: String,
    pub cut_short: bool,
}

impl Toolbox {
    /// The first call checks that agents can be isolated at all.
    pub async fn worktrees(&self) -> Result<&Worktrees, WorktreeError> {
        let open = || async {
            let missing = |why| WorktreeError::Setup(io::Error::other(why));
            let workspace = (self.workspace.as_ref())
                .ok_or_else(|| missing("the run has no working folder"))?;
            let home = (self.data_folder.as_ref())
                .ok_or_else(|| missing("there is no folder to keep them in: set FANOUT_HOME"))?;
            Worktrees::open(workspace, home).await
        };
        self.worktrees.get_or_try_init(open).await
    }

    pub async fn deliver(
        &self,
        agent: &str,
        worktree: Worktree,
        delivery: &Delivery,
    ) -> Result<Merged, WorktreeError> {
        let note = serde_json::to_string(delivery).expect("a delivery has only text keys");
        worktree.capture(&self.receipt(agent), note).await?.merge().await
    }

    /// Completes a delivery for this `question` that an earlier try began but did not journal.
    pub async fn redeliver(
        &self,
        agent: &str,
        question: u64,
    ) -> Result<Option<(Delivery, Merged)>, WorktreeError> {
        let Some(changes) = self.worktrees().await?.pending(&self.receipt(agent)) else {
            return Ok(None);
        };
        match serde_json::from_str::<Delivery>(changes.note()) {
            Ok(delivery) if delivery.question == question => {
                Ok(Some((delivery, changes.merge().await?)))
            }
            _ => Ok(None),
        }
    }

    /// To be called once the agent's answer is safely in the journal.
    pub fn forget_delivery(&self, agent: &str) {
        if let Some(worktrees) = self.worktrees.get() {
            worktrees.forget(&self.receipt(agent));
        }
    }

    pub async fn clear_leftovers(&self) -> Vec<Result<PathBuf, WorktreeError>> {
        match self.workspace.as_ref().zip(self.data_folder.as_ref()) {
            Some((workspace, home)) => Worktrees::clear_leftovers(workspace, home).await,
            None => Vec::new(),
        }
    }

    fn receipt(&self, agent: &str) -> String {
        let folder = self.workspace.as_ref().map(|shared| shared.path().to_string_lossy());
        let identity = [self.run.as_str(), agent, &folder.unwrap_or_default()].join("\0");
        format!("{:016x}", random::key_of(&identity))
    }
}
