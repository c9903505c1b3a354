//! Changes that wait for a person's approval, and are merged by a later process.

use std::path::Path;
use std::{fs, io};

use fanout_toolspec::PendingChanges;

use super::repository::Repository;
use super::{Claim, TREES, WorktreeError, Worktrees};
use crate::blocking;
use crate::files::Folder;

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

/// Merges pending changes into the user's tree. If that fails they are still pending.
pub async fn merge_pending(changes: &PendingChanges) -> Result<(), WorktreeError> {
    let (pending, patch) = (changes.clone(), changes.patch.clone().into());
    let merge = move || -> io::Result<()> {
        let folder = Folder::open(Path::new(&pending.folder), None)?;
        let _folder_lock = folder.lock();
        // Where its worktree was, so that a later run clears what a kill leaves.
        let home = Path::new(&pending.patch).ancestors().nth(2).ok_or(io::ErrorKind::NotFound)?;
        let scratch = home.join(TREES).join(pending.name());
        let merged = Repository::discover(folder.root())?.merge(&pending.receipt, &scratch);
        let _ = fs::remove_dir(scratch);
        merged
    };
    (blocking(merge).await).map_err(|cause| WorktreeError::Rescued { cause, patch })
}

/// Drops the ref of pending changes, once the decision is stored. The patch stays.
pub async fn release_pending(changes: PendingChanges) {
    blocking(move || {
        if let Ok(repository) = Repository::discover(Path::new(&changes.folder)) {
            repository.unpin(&changes.receipt.name);
        }
    })
    .await;
}
