//! How a run stops, undoes its work if it must, and sums up.

use std::sync::Arc;

use super::Scheduler;
use super::node::Stage;
use crate::{
    Action, AgentId, Cause, CauseKind, EventKind, NodeKind, Outcome, RunState, StopReason, Summary,
    Usd,
};

/// How much of the run has been stopped. Each level includes those before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Halt {
    /// Whatever can still run does.
    #[default]
    None,
    /// The run ends when its present nodes have, sealed or not.
    NoGrowth,
    /// Agents that are running finish, with their reviews.
    NoNewAgents,
    /// Calls in flight finish, since they are paid for.
    NoNewCalls,
    /// Everything is cut short.
    Abort,
}

#[derive(Debug, Default)]
pub(super) struct Ending {
    pub halt: Halt,
    /// The weightiest reason so far that the run is not simply done.
    reason: Option<Reason>,
    /// Agents whose work is complete, in the order in which they completed it.
    pub finished: Vec<AgentId>,
    failed_compensations: Vec<Arc<str>>,
    pub summary: Option<Summary>,
}

#[derive(Debug)]
struct Reason {
    reason: StopReason,
    detail: Option<Arc<str>>,
    weight: Weight,
}

/// Which of two reasons a run reports. Of equals, the first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Weight {
    /// A task failed, but the rest went on.
    TaskFailure,
    Guardrail,
    Escalation,
    Compensation,
    /// A spent budget overrides every failure policy.
    Budget,
    Suspension,
    Abort,
}

impl Ending {
    pub fn has_reason(&self) -> bool {
        self.reason.is_some()
    }
}

impl Scheduler {
    pub(super) fn on_stop(&mut self, reason: StopReason, detail: Option<Arc<str>>) {
        let halt = if reason == StopReason::Suspended { Halt::NoNewCalls } else { Halt::Abort };
        self.halt(reason, halt, detail);
    }

    /// Notes why the run will not be simply done, and stops as much as `halt` says.
    pub(super) fn stop(&mut self, reason: StopReason, halt: Halt, detail: impl Into<Arc<str>>) {
        self.halt(reason, halt, Some(detail.into()));
    }

    pub(super) fn begin_compensating(&mut self, detail: String) {
        self.stop(StopReason::Failed, Halt::NoNewAgents, detail);
    }

    fn halt(&mut self, reason: StopReason, halt: Halt, detail: Option<Arc<str>>) {
        let weight = match (halt, reason) {
            (Halt::Abort, _) => Weight::Abort,
            (Halt::NoNewCalls, _) => Weight::Suspension,
            (_, StopReason::Budget) => Weight::Budget,
            (Halt::NoNewAgents, StopReason::Failed) => Weight::Compensation,
            (_, StopReason::Escalated) => Weight::Escalation,
            (_, StopReason::Failed) => Weight::TaskFailure,
            _ => Weight::Guardrail,
        };
        if self.ending.reason.as_ref().is_none_or(|earlier| weight > earlier.weight) {
            self.ending.reason = Some(Reason { reason, detail, weight });
        }
        if halt == Halt::Abort && self.ending.halt < halt {
            let busy = self.graph.ids().zip(&self.nodes).filter(|(_, node)| node.stage.can_abort());
            self.actions.extend(busy.map(|(agent, _)| Action::Abort { agent }));
        }
        self.ending.halt = self.ending.halt.max(halt);
    }

    /// Moves to a state, by way of `executing` where the table has no direct move.
    pub(super) fn enter(&mut self, state: RunState) {
        if self.state != state && self.state != RunState::Compensated {
            if !self.state.may_become(state) {
                self.change_state(RunState::Executing);
            }
            self.change_state(state);
        }
    }

    #[inline]
    pub(super) fn is_complete(&self) -> bool {
        self.counts.unsettled == 0 && self.sealed
    }

    pub(super) fn end_if_idle(&mut self) {
        if self.is_pilot_over() {
            self.halt(StopReason::Pilot, Halt::NoNewAgents, None);
        }
        let is_idle = self.counts.operations == 0
            && match self.ending.halt {
                Halt::None => self.is_complete(),
                Halt::NoGrowth => self.counts.unsettled == 0,
                Halt::NoNewAgents => self.counts.slots_taken == 0 && !self.is_paused,
                Halt::NoNewCalls | Halt::Abort => true,
            };
        if is_idle {
            self.end();
        }
    }

    fn end(&mut self) {
        self.skip_the_rest();
        let is_undoing =
            self.ending.reason.as_ref().is_some_and(|reason| reason.weight == Weight::Compensation);
        if is_undoing && let Some(agent) = self.ending.finished.pop() {
            self.enter(RunState::Executing);
            return self.begin(agent, Stage::Compensating, Action::Compensate { agent });
        }
        let (stop_reason, mut stop_detail) = self
            .ending
            .reason
            .take()
            .map_or((StopReason::Done, None), |reason| (reason.reason, reason.detail));
        let is_undone = is_undoing && self.ending.failed_compensations.is_empty();
        if is_undoing && !is_undone {
            let failed = self.ending.failed_compensations.join("`, `");
            stop_detail = stop_detail.map(|detail| {
                format!("{detail}; the compensation of `{failed}` failed or was cut short").into()
            });
        }
        let to_finish =
            (stop_reason == StopReason::Budget).then(|| self.cost_to_finish()).flatten();
        if let Some((detail, rest)) = stop_detail.as_mut().zip(to_finish) {
            *detail = format!("{detail}; {}", self.describe_cost_to_finish(rest)).into();
        }
        self.enter(match stop_reason {
            _ if is_undone => RunState::Compensated,
            StopReason::Done => RunState::Done,
            StopReason::Escalated => RunState::Escalated,
            _ => RunState::Failed,
        });
        let total = self.counts.total;
        let summary = Summary {
            stop_reason,
            stop_detail,
            state: self.state,
            elapsed: self.now,
            agents: self.counts.agents,
            calls: self.counts.calls,
            peak_concurrency: self.counts.peak_running,
            total_cost_usd: total.cost,
            doubtful_cost_usd: self.counts.doubtful_cost,
            cost_to_finish_usd: to_finish.map(|rest| rest.usd).filter(|&usd| usd > Usd::ZERO),
            budget_to_finish: to_finish.and_then(|rest| self.budget_to_finish(rest)),
            total_tokens_in: total.usage.input,
            total_tokens_cached: total.usage.cached,
            total_tokens_out: total.usage.output,
        };
        self.emit(|_| EventKind::RunEnd(Box::new(summary.clone())));
        self.ending.summary = Some(summary);
    }

    fn skip_the_rest(&mut self) {
        let Some(Reason { reason, .. }) = &self.ending.reason else { return };
        let cause = Cause::new(CauseKind::Stopped, format!("the run stopped ({reason})"));
        for agent in self.graph.ids() {
            if self.graph[agent].kind != NodeKind::Critic && self.outcome(agent).is_none() {
                self.settle(agent, Outcome::Skipped(cause.clone()));
            }
        }
    }

    pub(super) fn on_compensated(&mut self, agent: AgentId, ran: bool, ok: bool) {
        self.answered(agent, |stage| stage == Stage::Compensating);
        if ran {
            self.emit_for(agent, |agent| EventKind::Compensated { agent, ok });
        }
        if !ok {
            self.ending.failed_compensations.push(self.graph[agent].key.clone());
        }
    }
}
