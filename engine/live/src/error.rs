use std::path::PathBuf;

use fanout_core::source::Diagnostics;
use fanout_job::JobError;
use fanout_store::{RunId, StoreError};

use crate::journal::JournalError;

/// Why a run could not begin. Nothing was sent.
#[derive(Debug, thiserror::Error)]
pub enum RunError {
    /// A file cannot be read, or it or a setting has mistakes.
    #[error(transparent)]
    Input(#[from] Diagnostics),
    /// The plan, a model or an agent's options cannot be used.
    #[error(transparent)]
    Job(#[from] JobError),
    /// There is no run to follow up on.
    #[error("no run in this folder has given an answer to follow up on")]
    NoEarlierAnswer,
    /// There is no answer to follow up on.
    #[error("run {0} has given no answer to follow up on")]
    Unanswered(RunId),
    /// The run moved on between showing work to a person and their decision.
    #[error("`{0}` has changed since it was shown: review it again")]
    NotWaiting(String),
    /// Approved changes do not fit the user's tree.
    #[error("`{0}` still waits: {1}; clear the way and approve again, or reject it")]
    Unmerged(String, fanout_toolspec::WorktreeError),
    /// The working folder, or one listed as writable, cannot be opened.
    #[error("cannot open the {0}")]
    Workspace(std::io::Error),
    /// An agent asks for a worktree, and cannot have one.
    #[error(transparent)]
    Isolation(#[from] fanout_toolspec::WorktreeError),
    /// The run's work was undone, so there is nothing to resume.
    #[error("run {0} was compensated and cannot be resumed: choose a new id")]
    Compensated(RunId),
    /// The run's answers are about the files of another folder.
    #[error("run {0} worked on the files in {1}: resume it there, or choose a new id")]
    Elsewhere(RunId, PathBuf),
    /// The run's journal cannot be read.
    #[error("the journal of run {0} cannot be read: {1}")]
    Journal(RunId, JournalError),
    /// The store cannot be used, or another process holds the run.
    #[error(transparent)]
    Store(#[from] StoreError),
}
