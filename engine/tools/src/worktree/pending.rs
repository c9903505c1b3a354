//! Changes that wait for a person's approval, and are merged by a later process.

use std::path::Path;
use std::{fs, io};

use serde::{Deserialize, Serialize};

use super::record::Receipt;
use super::repository::Repository;
use super::{Claim, TREES, WorktreeError, Worktrees};
use crate::blocking;
use crate::files::Folder;

/// An agent's changes, pinned to a ref and not yet merged. Store it until they are decided.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PendingChanges {
    /// A patch of them, for the reviewer to read.
    pub patch: String,
    folder: String,
    receipt: Receipt,
}

impl Worktrees {
    /// Removes the worktree, and keeps the changes for a later decision, if any are unmerged.
    pub async fn keep_pending(
        &self,
        claim: Claim,
    ) -> Result<Option<PendingChanges>, WorktreeError> {
        let shared = self.0.clone();
        blocking(move || {
            let receipt = shared.capture(&claim)?;
            if !receipt.is_pending() {
                shared.clear(&claim.name);
                return Ok(None);
            }
            let patch = shared.save_patch(&receipt)?.display().to_string();
            shared.remove_checkout(&claim.name);
            Ok(Some(PendingChanges {
                patch,
                folder: shared.workspace.path().display().to_string(),
                receipt,
            }))
        })
        .await
    }
}

impl PendingChanges {
    /// The name of the worktree that they came from.
    pub fn name(&self) -> &str {
        &self.receipt.name
    }

    /// Merges them into the user's tree. If that fails they are still pending.
    pub async fn merge(&self) -> Result<(), WorktreeError> {
        let (pending, patch) = (self.clone(), self.patch.clone().into());
        let merge = move || -> io::Result<()> {
            let folder = Folder::open(Path::new(&pending.folder), None)?;
            let _folder_lock = folder.lock();
            // Where its worktree was, so that a later run clears what a kill leaves.
            let home =
                Path::new(&pending.patch).ancestors().nth(2).ok_or(io::ErrorKind::NotFound)?;
            let scratch = home.join(TREES).join(pending.name());
            let merged = Repository::discover(folder.root())?.merge(&pending.receipt, &scratch);
            let _ = fs::remove_dir(scratch);
            merged
        };
        (blocking(merge).await).map_err(|cause| WorktreeError::Rescued { cause, patch })
    }

    /// Drops their ref, once the decision is stored. The patch stays.
    pub async fn release(self) {
        blocking(move || {
            if let Ok(repository) = Repository::discover(Path::new(&self.folder)) {
                repository.unpin(&self.receipt.name);
            }
        })
        .await;
    }
}
