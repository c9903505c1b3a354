//! The changes of an agent that has finished. Each step may be repeated, by any later process.

use std::path::PathBuf;
use std::{fs, io};

use super::checkout::{Checkout, ORIGIN};
use super::record;
use super::{Claim, Merged, Receipt, Shared, WorktreeError, Worktrees, pin};
use crate::blocking;

impl Worktrees {
    /// Whether the changes are on this machine, merged or not, and not yet set aside or forgotten.
    pub fn has(&self, Claim { name, .. }: &Claim) -> bool {
        self.0.receipt(name).exists() || self.0.folder(name).join(ORIGIN).exists()
    }

    /// Merges them into the user's tree, unless that is already done, and removes the worktree.
    pub async fn merge(&self, claim: Claim) -> Result<Merged, WorktreeError> {
        let shared = self.0.clone();
        blocking(move || {
            let mut receipt = shared.capture(&claim)?;
            if let Err(cause) = shared.apply(&claim, &mut receipt) {
                // The agent has failed, so a resumed run starts it again.
                shared.forget(&claim.name);
                let patch = shared.save_patch(&receipt)?;
                shared.clear(&receipt.name);
                return Err(WorktreeError::Rescued { cause, patch });
            }
            shared.clear(&receipt.name);
            Ok(receipt.brings)
        })
        .await
    }

    /// Gives them up, and removes the worktree. Returns a patch of them, if any are unmerged.
    pub async fn set_aside(&self, claim: Claim) -> Result<Option<PathBuf>, WorktreeError> {
        let shared = self.0.clone();
        blocking(move || shared.set_aside(&claim)).await
    }

    /// Drops the record of changes that were merged or pending, once the agent's result is stored.
    pub fn forget(&self, claim: &Claim) {
        self.0.forget(&claim.name);
    }
}

impl Shared {
    /// Pins the changes to a ref and records that, unless it was done before.
    pub(super) fn capture(
        &self,
        Claim { name, written }: &Claim,
    ) -> Result<Receipt, WorktreeError> {
        let capture = |_| {
            let written: Vec<_> = written.iter().map(|file| self.prefix.join(file)).collect();
            let origin = record::load(&self.folder(name).join(ORIGIN))?;
            let receipt = Checkout::open(self, name, origin).capture(self, &written)?;
            record::save(&self.receipt(name), &receipt).map(|()| receipt)
        };
        record::load(&self.receipt(name)).or_else(capture).map_err(|cause| self.kept(cause, name))
    }

    fn apply(&self, claim: &Claim, receipt: &mut Receipt) -> io::Result<()> {
        if receipt.is_pending() {
            let _folder_lock = self.workspace.lock_for_git();
            self.repository.check_inert(&receipt.brings.files)?;
            self.workspace.back_up()?;
            self.repository.merge(receipt, &self.folder(&receipt.name))?;
            receipt.merged = true;
            // Even unrecorded, a second merge finds the same change on both sides.
            let _ = record::save(&self.receipt(&claim.name), receipt);
        }
        Ok(())
    }

    pub(super) fn set_aside(&self, claim: &Claim) -> Result<Option<PathBuf>, WorktreeError> {
        let receipt = self.capture(claim)?;
        let patch = receipt.is_pending().then(|| self.save_patch(&receipt)).transpose()?;
        self.forget(&claim.name);
        self.clear(&claim.name);
        Ok(patch)
    }

    pub(super) fn save_patch(&self, receipt: &Receipt) -> Result<PathBuf, WorktreeError> {
        let Receipt { name, base, commit, .. } = receipt;
        let path = self.patch(name);
        let save = || {
            let diff = ["diff-tree", "--patch", "--binary", "--find-renames", base, commit];
            record::write_whole(&path, &self.repository.git.bytes(&diff, b"")?)?;
            fs::File::open(&path)?.sync_all()
        };
        save().map_err(|cause| self.kept(cause, name))?;
        Ok(path)
    }

    pub(super) fn forget(&self, name: &str) {
        // There is none if the changes were never captured.
        let _ = fs::remove_file(self.receipt(name));
    }

    pub(super) fn clear(&self, name: &str) {
        self.repository.unpin(name);
        self.remove_checkout(name);
    }

    /// The changes are safe elsewhere by now, so what cannot be removed costs only space.
    pub(super) fn remove_checkout(&self, name: &str) {
        // Without its record, a half-removed tree is not mistaken for an agent's deletions.
        let _ = fs::remove_file(self.folder(name).join(ORIGIN));
        let folder_lock = self.workspace.lock_for_git();
        let _ = fs::remove_dir_all(self.admin(name));
        drop(folder_lock);
        let _ = fs::remove_dir_all(self.folder(name));
    }

    fn kept(&self, cause: io::Error, name: &str) -> WorktreeError {
        let tree = self.folder(name).join(name);
        let place = if tree.exists() { tree.display().to_string() } else { pin(name) };
        WorktreeError::Kept { cause, place }
    }
}
