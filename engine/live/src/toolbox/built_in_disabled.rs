//! Takes the place of `built_in` without the feature `tools`. It offers no tool, and whatever
//! needs a shell or a worktree fails with an error that names the feature.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use fanout_run::{Attempt, Delivery};
use fanout_store::RunId;
use fanout_toolspec::{Access, Claim, PendingChanges, Tool, WorktreeError};
use serde_json::Value;

use crate::journal::History;
use crate::{Config, JobError, LostWork, RunError, Unmerged};

pub(crate) struct BuiltInTools;
pub(crate) enum Session {}
pub(crate) enum Worktree {}

impl BuiltInTools {
    pub fn open(_: &Config, _: &RunId) -> Result<Self, RunError> {
        Ok(Self)
    }

    pub fn offers(&self, _: &Access) -> Vec<Tool> {
        Vec::new()
    }

    pub fn session(&self, _: &Access, _: Option<&Worktree>) -> Option<Session> {
        None
    }

    pub async fn watch_files<T>(
        &self,
        _: &[String],
        work: impl Future<Output = T>,
    ) -> (T, Vec<String>) {
        (work.await, Vec::new())
    }

    pub async fn run_command(&self, _: &str, _: Duration) -> Result<(), String> {
        Err(JobError::no_tools("a command").to_string())
    }

    pub async fn lost_work(&self, _: bool) -> io::Result<Vec<LostWork>> {
        Ok(Vec::new())
    }

    pub async fn check_isolation(&self) -> Result<(), WorktreeError> {
        Err(no_worktrees())
    }

    pub async fn isolate(
        &self,
        attempt: &mut Attempt,
    ) -> Result<Option<Box<Worktree>>, WorktreeError> {
        if attempt.instructions.isolated { Err(no_worktrees()) } else { Ok(None) }
    }

    pub async fn deliver(&self, _: Arc<str>, _: Claim, _: bool) -> (Delivery, Option<Unmerged>) {
        (Delivery::Failed(no_worktrees().to_string()), None)
    }

    pub async fn recover_worktrees(
        &self,
        history: &mut History,
    ) -> Result<Vec<Unmerged>, WorktreeError> {
        history.claims().next().map_or(Ok(Vec::new()), |_| Err(no_worktrees()))
    }

    pub fn forget(&self, _: &[Claim]) {}

    pub async fn set_aside(&self, _: Arc<str>, _: Claim, _: bool) -> Option<Unmerged> {
        None
    }

    pub fn shell_warning(&self, _: &Access) -> Option<&'static str> {
        None
    }
}

impl Session {
    pub fn tools(&self) -> &[Tool] {
        match *self {}
    }

    pub fn call_may_change(&self, _: Tool, _: &Value) -> bool {
        match *self {}
    }

    pub async fn call(&mut self, _: &str, _: &Value) -> Result<String, String> {
        match *self {}
    }

    pub async fn close(self) {}
}

impl Worktree {
    pub fn claim(&self) -> Claim {
        match *self {}
    }
}

pub(crate) async fn merge_pending(_: &PendingChanges) -> Result<(), WorktreeError> {
    Err(no_worktrees())
}

pub(crate) async fn release_pending(_: PendingChanges) {}

fn no_worktrees() -> WorktreeError {
    WorktreeError::Setup(io::Error::other(JobError::no_tools("a worktree")))
}
