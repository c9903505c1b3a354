//! An attempt is over: acceptance, the failure policy, and settling.

use std::cmp::Reverse;

use super::Scheduler;
use super::ending::Halt;
use super::node::Stage;
use crate::random::{key_of, stream};
use crate::{
    Acceptance, Action, AgentId, Backoff, Cause, CauseKind, EventKind, Micros, NodeKind, OnFail,
    Outcome, Replay, RunState, StopReason,
};

const BETWEEN_ATTEMPTS: Backoff = Backoff { base: Micros::millis(500), cap: Micros::secs(30) };

impl Scheduler {
    pub(super) fn on_concluded(&mut self, agent: AgentId, result: Result<(), Cause>) {
        let was_cut_short = self.nodes[agent.index()].stage != Stage::Concluding && result.is_err();
        self.end_preparation(agent);
        match result {
            Ok(()) => self.on_answer(agent),
            Err(_) if was_cut_short && self.ending.halt == Halt::Abort => {}
            Err(_) if was_cut_short && self.now >= self.nodes[agent.index()].deadline => {
                self.fail(agent, self.overdue(agent))
            }
            Err(cause) => self.fail(agent, cause),
        }
    }

    fn on_answer(&mut self, agent: AgentId) {
        self.release_slot(agent);
        if let Some(subject) = self.graph.subject_of(agent) {
            return self.settle(subject, Outcome::Done);
        }
        match (self.graph[agent].acceptance, self.graph.critic_of(agent)) {
            (_, Some(critic)) => {
                if self.graph[agent].kind == NodeKind::Agent {
                    self.emit_for(agent, |agent| EventKind::ReviewStart { agent });
                }
                self.nodes[critic.index()].input_tokens = self.nodes[agent.index()].answer_tokens;
                self.nodes[critic.index()].calls_after = self.nodes[agent.index()].calls_after;
                self.enqueue(critic);
            }
            (Acceptance::Manual, _) => {
                self.escalate(agent, None);
                self.settle(agent, Outcome::AwaitingReview);
            }
            _ => self.settle(agent, Outcome::Done),
        }
    }

    /// Checks the combined output, unless the run has already fallen short.
    pub(super) fn begin_final_review(&mut self, review: AgentId) {
        if self.ending.has_reason() {
            let cause = Cause::new(CauseKind::Stopped, "the work is incomplete");
            return self.settle(review, Outcome::Skipped(cause));
        }
        self.enter(RunState::Reviewing);
        let node = &mut self.nodes[review.index()];
        node.answer_tokens = node.input_tokens;
        self.begin(review, Stage::Concluding, Action::Conclude { agent: review });
    }

    pub(super) fn overdue(&self, agent: AgentId) -> Cause {
        let limit = self.graph[agent].max_duration.unwrap_or(Micros::NEVER);
        Cause::new(CauseKind::Limit, format!("it passed its time limit of {limit}"))
    }

    /// A node's own time is up. One whose answer is being checked is left to hear the verdict.
    pub(super) fn on_overdue(&mut self, agent: AgentId) {
        match self.nodes[agent.index()].stage {
            _ if self.outcome(agent).is_some() || self.ending.halt == Halt::Abort => {}
            stage if stage.can_abort() => self.actions.push_back(Action::Abort { agent }),
            Stage::Idle | Stage::Concluding => {}
            _ => self.fail(agent, self.overdue(agent)),
        }
    }

    /// Ends a node's attempt without an answer, and applies its failure policy.
    pub(super) fn fail(&mut self, agent: AgentId, cause: Cause) {
        self.release_slot(agent);
        if let Some(subject) = self.graph.subject_of(agent) {
            let cause = match cause.kind {
                CauseKind::Rejected | CauseKind::Workspace => cause,
                _ => Cause::new(
                    CauseKind::Unjudged,
                    format!("its answer could not be judged: {cause}"),
                ),
            };
            return self.fail(subject, cause);
        }
        self.nodes[agent.index()].last_failure = Some(cause.clone());
        let spec = &self.graph[agent];
        let describe = || format!("`{}` failed: {cause}", spec.key);
        match spec.on_fail {
            _ if spec.kind == NodeKind::FinalReview => {
                let detail = format!("the final review failed: {cause}");
                self.stop(StopReason::Failed, Halt::None, detail);
            }
            OnFail::Degrade => {}
            OnFail::Retry { max_attempts } if self.may_try_again(agent, max_attempts, &cause) => {
                return self.schedule_attempt(agent, cause);
            }
            OnFail::Retry { .. } => self.stop(StopReason::Failed, Halt::None, describe()),
            OnFail::Compensate => self.begin_compensating(describe()),
            OnFail::Escalate => self.escalate(agent, Some(cause.clone())),
        }
        self.settle(agent, Outcome::Failed(cause));
    }

    fn may_try_again(&self, agent: AgentId, max_attempts: u32, cause: &Cause) -> bool {
        let node = &self.nodes[agent.index()];
        let would_repeat =
            matches!(cause.kind, CauseKind::Unanswerable | CauseKind::Limit | CauseKind::Unjudged);
        node.attempt < max_attempts && !would_repeat && self.now < node.deadline
    }

    fn schedule_attempt(&mut self, agent: AgentId, cause: Cause) {
        let node = &mut self.nodes[agent.index()];
        let attempt = node.attempt;
        let draw =
            stream(self.seed, self.graph.draw_key(agent), const { key_of("rest") }, attempt.into())
                .unit();
        let until = self.now + BETWEEN_ATTEMPTS.full_jitter(attempt - 1, draw);
        node.stage = Stage::BetweenAttempts;
        node.round += 1;
        self.timers.push(Reverse((until, agent)));
        self.emit_for(agent, |agent| EventKind::AttemptFailed { agent, attempt, cause });
    }

    fn escalate(&mut self, agent: AgentId, cause: Option<Cause>) {
        let key = &self.graph[agent].key;
        let detail = match &cause {
            Some(cause) => format!("`{key}` failed and waits for a person: {cause}"),
            None => format!("`{key}` waits for a person's review"),
        };
        self.stop(StopReason::Escalated, Halt::NoNewAgents, detail);
        self.emit_for(agent, |agent| EventKind::Escalated { agent, cause });
    }

    /// Ends a node for good.
    pub(super) fn settle(&mut self, agent: AgentId, outcome: Outcome) {
        self.release_slot(agent);
        let node = &mut self.nodes[agent.index()];
        let has_started = node.attempt > 0;
        if has_started {
            node.tally.elapsed = self.now - node.started_at;
        }
        if outcome != Outcome::Done {
            node.answer_tokens = 0;
        }
        let tally = node.tally;
        if self.graph[agent].kind == NodeKind::Agent {
            self.start_phase(self.graph[agent].phase);
            let ok = outcome == Outcome::Done;
            let unfinished = matches!(outcome, Outcome::Skipped(_) | Outcome::AwaitingReview);
            self.emit_for(agent, |agent| match outcome.cause().cloned() {
                Some(cause) if !has_started => EventKind::AgentSkipped { agent, cause },
                cause => EventKind::AgentEnd { agent, ok, unfinished, tally, cause },
            });
        }
        self.actions.push_back(Action::Settled { agent, outcome: outcome.clone() });
        self.record(agent, outcome);
    }

    pub(super) fn replay(&mut self, Replay { agent, tally, awaiting_review }: Replay) {
        let node = &mut self.nodes[agent.index()];
        node.tally = tally;
        node.answer_tokens = tally.answer_tokens();
        self.estimates[self.graph[agent].role.index()].on_replay(tally);
        if self.graph[agent].kind == NodeKind::Agent {
            self.counts.agents.replayed += u32::from(!awaiting_review);
            self.start_phase(self.graph[agent].phase);
            self.emit_for(agent, |agent| EventKind::AgentReplayed { agent, tally });
        }
        if awaiting_review {
            self.escalate(agent, None);
        }
        self.record(agent, if awaiting_review { Outcome::AwaitingReview } else { Outcome::Done });
    }

    fn record(&mut self, agent: AgentId, outcome: Outcome) {
        if self.graph[agent].kind == NodeKind::Agent {
            let agents = &mut self.counts.agents;
            *match outcome {
                Outcome::Done => &mut agents.done,
                Outcome::Failed(_) => &mut agents.failed,
                Outcome::Skipped(_) | Outcome::AwaitingReview => &mut agents.skipped,
            } += 1;
            // Work that waits for review has had its effects too.
            if outcome.cause().is_none() {
                self.ending.finished.push(agent);
            }
        }
        let earlier = self.nodes[agent.index()].outcome.replace(outcome);
        assert!(earlier.is_none(), "`{}` settled twice", self.graph[agent].key);
        self.counts.unsettled -= 1;
        self.release_dependents(agent);
        self.revise_spending(agent);
    }
}
