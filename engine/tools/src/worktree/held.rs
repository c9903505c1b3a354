//! Changes that wait for a person's approval, and are merged by a later process.

use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::record::Receipt;
use super::repository::Repository;
use super::{Worktree, WorktreeError, kept};
use crate::blocking;
use crate::files::Folder;

/// An agent's changes, pinned to a ref and not yet merged. Store it until they are decided.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Held {
    /// A patch of them, for the reviewer to read.
    pub patch: String,
    folder: String,
    receipt: Receipt,
}

impl Worktree {
    /// Saves the agent's changes for review, if it made any, and removes the worktree.
    pub async fn hold(self) -> Result<Option<Held>, WorktreeError> {
        blocking(move || {
            let (written, shared, checkout) = (self.written(), self.shared, self.checkout);
            let failed = |cause| kept(cause, &checkout);
            let receipt = checkout.capture(&shared, &written).map_err(failed)?;
            if receipt.brings.files.is_empty() {
                shared.clear(&receipt, Some(checkout));
                return Ok(None);
            }
            let patch = shared.save_patch(&receipt).map_err(failed)?;
            // If it stays, a later run clears it.
            let _ = checkout.remove(&shared);
            Ok(Some(Held {
                patch: patch.display().to_string(),
                folder: shared.workspace.path().display().to_string(),
                receipt,
            }))
        })
        .await
    }
}

impl Held {
    /// Merges them into the user's tree. If that fails they are still held.
    pub async fn merge(&self) -> Result<(), WorktreeError> {
        let (held, patch) = (self.clone(), self.patch.clone().into());
        let merge = move || -> io::Result<()> {
            let folder = Folder::open(Path::new(&held.folder), None)?;
            let _turn = folder.take_turn();
            Repository::discover(folder.root())?.merge(&held.receipt)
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
