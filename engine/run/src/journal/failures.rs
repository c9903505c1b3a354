//! What a journal says of work that failed, waits for a person, or was turned down by one.

use std::sync::Arc;

use fanout_core::{AgentSpec, Cause, CauseKind, NodeKind, OnFail, RunState};

use super::submissions::Submission;
use super::{Answer, Decision, History};

/// A node's latest answer, when that does not stand.
#[derive(Debug)]
pub(super) struct RecordedFailure {
    pub line: usize,
    pub answer: Answer,
    pub cause: Cause,
    pub is_by_person: bool,
}

/// What a failure in an earlier try means for this one.
#[derive(Clone, Debug)]
pub(crate) enum Carried {
    /// The node fails for the same cause, without a call.
    Stands(Cause),
    /// It runs again, and is told if this answer was rejected.
    Rework(Arc<str>, Cause),
    /// This answer goes on to its critic or its merge, and the work is not repeated.
    Unjudged(Submission),
}

impl RecordedFailure {
    /// A person's rejection goes to the failure policy. A degraded failure stands for as long as
    /// the run only pauses for a person, since what they approved was built on it.
    pub fn carried(&self, spec: &AgentSpec, state: RunState) -> Carried {
        let stands = match spec.on_fail {
            _ if spec.kind == NodeKind::FinalReview => self.is_by_person,
            OnFail::Degrade => self.is_by_person || state == RunState::Escalated,
            OnFail::Compensate => self.is_by_person,
            OnFail::Retry { .. } | OnFail::Escalate => false,
        };
        match stands {
            true => Carried::Stands(self.cause.clone()),
            false => Carried::Rework(self.answer.text.clone(), self.cause.clone()),
        }
    }
}

impl History {
    /// The answer of the node with this id if it waits for a person, and the cause if it failed.
    pub fn waiting(&self, agent: &str) -> Option<(&Answer, Option<&Cause>)> {
        let latest = match self.failures.get(agent) {
            Some(failure) => (&failure.answer, Some(&failure.cause)),
            None => (self.answer(agent)?, None),
        };
        latest.0.awaiting_review.then_some(latest)
    }

    pub(super) fn decide(&mut self, agent: Arc<str>, decision: Decision) {
        let failed = self.failures.remove(&agent).map(|it| (it.line, it.answer));
        let stored = self.answers.remove(&agent);
        self.unjudged.remove(&agent);
        // Approving a failure that left no answer only lets it try again.
        let has_answer = failed.as_ref().is_none_or(|(_, it)| !it.text.is_empty());
        let Some((line, mut answer)) = failed.or(stored) else {
            return;
        };
        answer.awaiting_review = false;
        match decision {
            Decision::Approve if has_answer => drop(self.answers.insert(agent, (line, answer))),
            Decision::Approve => {}
            Decision::Reject(reason) => {
                let cause = Cause::new(CauseKind::Rejected, reason);
                let failure = RecordedFailure { line, answer, cause, is_by_person: true };
                self.failures.insert(agent, failure);
            }
        }
    }
}
