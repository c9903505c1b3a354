//! Sees that what an isolated agent changes arrives once, or is reported.
//!
//! Its answer is in the journal, with a claim on its worktree, before anything is merged. So a
//! later try can take the work on from wherever this one died.

use std::path::PathBuf;
use std::sync::Arc;

use fanout_core::{Acceptance, AgentId, Cause, CauseKind, EventKind, Input, Outcome};
use fanout_tools::{Claim, Merged, PendingChanges, Worktree, WorktreeError};
use tokio::task::JoinSet;

use super::Driver;
use crate::report::{Refusal, Unmerged};

/// What the driver keeps about one node's worktree.
#[derive(Default)]
pub(super) struct Changes {
    /// From the attempt's start until it has an answer.
    worktree: Option<Box<Worktree>>,
    /// From then until the answer is stored or turned down.
    pub claim: Option<Claim>,
    /// Whether an earlier try's critic accepted that answer.
    pub is_accepted: bool,
    /// What it changed, if that waits for a person.
    pub pending: Option<Box<PendingChanges>>,
}

impl Changes {
    pub fn left_by(claim: Option<&Claim>) -> Self {
        Self { claim: claim.cloned(), ..Self::default() }
    }

    /// Ends the attempt's work in its worktree, if it has one.
    pub fn finish(&mut self) -> Option<&Claim> {
        Some(self.claim.insert(self.worktree.take()?.finish()))
    }
}

/// What the run's report says about tools.
#[derive(Default)]
pub(super) struct Findings {
    pub refusals: Vec<Refusal>,
    pub unmerged: Vec<Unmerged>,
    /// Worktrees whose changes are being saved.
    pub saving: JoinSet<Option<Unmerged>>,
    /// The claims of answers that the journal has been given.
    pub delivered: Vec<Claim>,
    pub said_shell_is_off: bool,
}

impl Findings {
    /// Begins with how the worktrees that earlier tries and runs left behind were saved.
    pub fn of(leftovers: Vec<Result<PathBuf, WorktreeError>>) -> Self {
        let unmerged = leftovers.into_iter().filter_map(|saved| unmerged(None, saved));
        Self { unmerged: unmerged.collect(), ..Self::default() }
    }
}

impl Driver<'_> {
    /// Makes a worktree for the agent, and then attaches its tools there.
    pub(super) fn isolate(&mut self, agent: AgentId) {
        let (toolbox, label) = (self.toolbox.clone(), self.graph()[agent].label.clone());
        let create = async move { toolbox.worktrees().await?.create(&label).await };
        self.spawn(create, move |driver, created| match created {
            Ok(worktree) => {
                driver.attach_tools(agent, Some(&worktree));
                driver.node(agent).changes.worktree = Some(Box::new(worktree));
            }
            Err(error) => driver.conclude_delivery(agent, agent, Err(error)),
        });
    }

    /// Concludes `agent`. If that accepts an isolated agent's answer, its changes are merged
    /// first. With a critic or a person to come they wait, so that rejected work never arrives.
    pub(super) fn accept(&mut self, agent: AgentId, result: Result<(), Cause>) {
        let owner = self.graph().subject_of(agent).unwrap_or(agent);
        let is_final = result.is_ok() && self.graph().critic_of(agent).is_none();
        let Some(claim) = self.node(owner).changes.claim.clone().filter(|_| is_final) else {
            return self.tell(Input::Concluded { agent, result });
        };
        let is_manual = self.graph()[owner].acceptance == Acceptance::Manual;
        let (toolbox, is_stored) = (self.toolbox.clone(), self.surely_journalled());
        let deliver = async move {
            let worktrees = toolbox.worktrees().await?;
            match is_stored.await {
                false => Ok(Delivery::Withheld),
                true if is_manual => worktrees.keep_pending(claim).await.map(Delivery::Pending),
                true => worktrees.merge(claim).await.map(Delivery::Merged),
            }
        };
        self.spawn(deliver, move |driver, result| driver.conclude_delivery(agent, owner, result));
    }

    /// Tells how the changes of `owner` fared, and concludes node `agent`.
    fn conclude_delivery(
        &mut self,
        agent: AgentId,
        owner: AgentId,
        delivery: Result<Delivery, WorktreeError>,
    ) {
        let (key, mut result) = (self.key(owner), Ok(()));
        match delivery {
            Ok(Delivery::Merged(Merged { files, branches, left_out })) => {
                self.record_changes(owner, !files.is_empty() || !branches.is_empty());
                if !left_out.is_empty() {
                    let names = left_out[..left_out.len().min(5)].join(", ");
                    let warning = "ignored files that its commands made were not merged";
                    self.warn(Some(owner), format!("{warning}: {names}"));
                }
                self.announce(EventKind::Merged { agent: key, files, branches, left_out });
            }
            Ok(Delivery::Pending(pending)) => {
                let patch = pending.as_ref().map(|pending| Ok(pending.patch.clone().into()));
                self.findings.unmerged.extend(patch.and_then(|it| unmerged(Some(key), it)));
                self.node(owner).changes.pending = pending.map(Box::new);
            }
            Ok(Delivery::Withheld) => {
                let why = "its answer could not be stored, so its changes were not merged";
                result = Err(Cause::new(CauseKind::Unjudged, why));
            }
            Err(error) => {
                result = Err(Cause::new(CauseKind::Workspace, error.to_string()));
                self.findings.unmerged.extend(unmerged(Some(key), Err(error)));
                self.node(owner).changes.claim = None;
            }
        }
        self.tell(Input::Concluded { agent, result });
    }

    /// Gives up the changes of an attempt that was not accepted, and saves them as a patch.
    pub(super) fn set_aside(&mut self, agent: AgentId) {
        self.node(agent).changes.finish();
        self.save(agent, false);
    }

    /// Lets go of a settled node's worktree. The changes of an answer that got no verdict are
    /// kept for the next try.
    pub(super) fn leave_worktree(&mut self, agent: AgentId, outcome: &Outcome) {
        let changes = &mut self.nodes[agent.index()].changes;
        let is_unfinished = changes.finish().is_some();
        match outcome.cause() {
            None => self.findings.delivered.extend(changes.claim.take()),
            Some(_) => self.save(agent, !is_unfinished),
        }
    }

    fn save(&mut self, agent: AgentId, is_kept: bool) {
        let Some(claim) = self.node(agent).changes.claim.take() else {
            return;
        };
        let (toolbox, key) = (self.toolbox.clone(), self.key(agent));
        self.findings.saving.spawn(async move {
            let worktrees = toolbox.worktrees().await.ok()?;
            let saved = match is_kept {
                true => worktrees
                    .keep_pending(claim)
                    .await
                    .map(|pending| pending.map(|it| it.patch.into())),
                false => worktrees.set_aside(claim).await,
            };
            unmerged(Some(key), saved.transpose()?)
        });
    }
}

/// What became of the changes of an accepted answer.
enum Delivery {
    Merged(Merged),
    Pending(Option<PendingChanges>),
    /// The journal lacks the answer, so a later try could not know that they had arrived.
    Withheld,
}

fn unmerged(agent: Option<Arc<str>>, saved: Result<PathBuf, WorktreeError>) -> Option<Unmerged> {
    let place = match saved {
        Ok(patch) | Err(WorktreeError::Rescued { patch, .. }) => patch.display().to_string(),
        Err(WorktreeError::Kept { place, .. }) => place,
        Err(WorktreeError::Setup(_)) => return None,
    };
    Some(Unmerged { agent, place })
}
