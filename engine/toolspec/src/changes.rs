//! An isolated agent's changes, as journals and reports hold them.

use std::io;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// Names a finished agent's changes. Store it with the agent's answer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Claim {
    /// The worktree's name.
    pub name: String,
    /// The files that the agent wrote on purpose, which count even if git ignores them.
    pub written: Vec<String>,
}

/// What a merge brought back.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Merged {
    /// The files that the agent changed, from the repository's root.
    pub files: Vec<String>,
    /// The branches, tags and branchless commits that it made, by their names in the repository.
    pub branches: Vec<String>,
    /// Ignored files and folders that its commands made, caches aside.
    pub left_out: Vec<String>,
}

/// A finished agent's changes, from their capture until the run's journal has its result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Receipt {
    /// The worktree's name.
    pub name: String,
    /// The commit that the worktree began from.
    pub base: String,
    /// The commit that holds the changes.
    pub commit: String,
    /// What merging them brings.
    pub brings: Merged,
    /// The modes of new files that not everyone may read, which a commit cannot hold.
    #[serde(default)]
    pub private: Vec<(String, u32)>,
    /// Whether they are in the user's tree.
    pub merged: bool,
}

impl Receipt {
    /// Whether there are changes that the user's tree lacks.
    pub fn is_pending(&self) -> bool {
        !self.merged && !self.brings.files.is_empty()
    }
}

/// An agent's changes, pinned to a ref and not yet merged. Store it until they are decided.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PendingChanges {
    /// A patch of them, for the reviewer to read.
    pub patch: String,
    /// The working folder that they are for.
    pub folder: String,
    /// The changes themselves.
    pub receipt: Receipt,
}

impl PendingChanges {
    /// The name of the worktree that they came from.
    pub fn name(&self) -> &str {
        &self.receipt.name
    }
}

/// Why an agent could not be isolated, or its changes did not arrive.
#[derive(Debug, thiserror::Error)]
pub enum WorktreeError {
    /// No worktree was made.
    #[error("cannot isolate agents in worktrees: {0}")]
    Setup(#[source] io::Error),
    /// The changes conflict or could not be written. The user's tree is as it was.
    #[error("its changes were not applied ({cause}); they are saved in {}", patch.display())]
    Rescued {
        /// Why not.
        cause: io::Error,
        /// A patch for `git apply`, from the repository's root.
        patch: PathBuf,
    },
    /// The changes could not even be saved, so their only copy was kept.
    #[error("its changes could not be saved ({cause}); they are kept in {place}")]
    Kept {
        /// Why not.
        cause: io::Error,
        /// The worktree's path, or the ref that holds the changes if it is gone.
        place: String,
    },
}
