//! A running node's calls: they line up, go out when their gate allows, and come back.

use std::cmp::Reverse;

use fanout_limits::{Demand, Failure, LastCall, Recovery, SentCall, Wait};

use super::Scheduler;
use super::ending::Halt;
use super::estimates::assumed_calls;
use super::gate::Gate;
use super::node::Stage;
use super::spending::{CallBounds, Funding};
use crate::random::{key_of, retry_index, stream};
use crate::{
    Action, AgentId, Billing, CallError, CallSize, Cause, CauseKind, Doubt, ErrorKind, EventKind,
    LimitReport, Micros, Next, Outcome, Policy, StopReason, Tally, Usage, WaitReason,
};

/// The shortest wait whose end is announced.
const LONG_WAIT: Micros = Micros::secs(10);
/// How long a model that has only ever failed is waited for, when no more agents are queued.
const PATIENCE: Micros = Micros::secs(30);

impl Scheduler {
    #[inline]
    pub(super) fn may_call(&self) -> bool {
        !self.is_paused && self.ending.halt < Halt::NoNewCalls
    }

    pub(super) fn on_prepared(&mut self, agent: AgentId, size: CallSize) {
        self.end_preparation(agent);
        self.nodes[agent.index()].size = size;
        self.queue_call(agent);
    }

    /// The earlier turns count against the node's own limits, but are no part of this try's totals.
    pub(super) fn on_resumed(
        &mut self,
        agent: AgentId,
        tally: Tally,
        tool_rounds: u32,
        next: Next,
    ) {
        self.end_preparation(agent);
        self.release_commitment(agent);
        let node = &mut self.nodes[agent.index()];
        (node.tally, node.turn, node.tool_rounds) = (tally, tally.turns + 1, tool_rounds);
        self.commit_running(agent);
        self.go_on(agent, next);
    }

    /// Takes the driver's answer to anything but a call.
    pub(super) fn end_preparation(&mut self, agent: AgentId) {
        if self.nodes[agent.index()].stage == Stage::UsingTools {
            self.emit_for(agent, |agent| EventKind::ToolEnd { agent });
        }
        self.answered(agent, |stage| {
            matches!(stage, Stage::Starting | Stage::UsingTools | Stage::Concluding)
        });
    }

    /// Puts a node's next call in its lane, if the node's own limits allow another.
    pub(super) fn queue_call(&mut self, agent: AgentId) {
        if let Some(cause) = self.passed_limit(agent) {
            return self.fail(agent, cause);
        }
        let (spec, node) = (&self.graph[agent], &mut self.nodes[agent.index()]);
        let urgency = match (self.settings.policy, spec.has_tools) {
            // The fewer turns it has had, the more it is likely to need.
            (Policy::Paced, true) => {
                node.calls_after + (2 * assumed_calls(spec)).saturating_sub(node.tool_rounds)
            }
            (Policy::Paced, false) => node.calls_after,
            _ => 0,
        };
        node.stage = Stage::InLane;
        let (now, last_call) = (self.now, node.last_call);
        let lane = self.busy_lane(agent);
        let is_cached = lane.gate.expected_cached(now, last_call) > 0;
        self.nodes[agent.index()].lane_ticket = lane.join(now, agent, urgency, is_cached);
    }

    pub(super) fn leave_lane(&mut self, agent: AgentId) {
        let lane = &mut self.lanes[self.graph[agent].model.index()];
        let node = &mut self.nodes[agent.index()];
        if std::mem::take(&mut node.is_newcomer) {
            lane.newcomers -= 1;
        }
        if std::mem::replace(&mut node.stage, Stage::Idle) == Stage::InLane {
            lane.leave(node.lane_ticket);
        }
    }

    fn passed_limit(&self, agent: AgentId) -> Option<Cause> {
        if self.now >= self.nodes[agent.index()].deadline {
            return Some(self.overdue(agent));
        }
        let limit = self.graph[agent].max_total_tokens.filter(|_| self.output_cap(agent) == 0)?;
        Some(Cause::new(
            CauseKind::Limit,
            format!("its next call would pass its limit of {limit} tokens"),
        ))
    }

    /// The output cap of a node's next call, within its own limit on tokens.
    fn output_cap(&self, agent: AgentId) -> u64 {
        let (spec, node) = (&self.graph[agent], &self.nodes[agent.index()]);
        let used = node.tally.usage.input + node.tally.usage.output + node.size.estimate;
        spec.max_total_tokens
            .map_or(spec.max_tokens, |limit| limit.saturating_sub(used).min(spec.max_tokens))
    }

    pub(super) fn send_calls(&mut self) {
        for place in 0..self.busy_lanes.len() {
            let lane = self.busy_lanes[place];
            // Under a budget, a call that ends in one lane can free another.
            let is_due = self.lanes[lane].is_due(self.now) || self.ledger.is_some();
            if is_due && self.may_call() {
                let until = self.drain(lane);
                self.lanes[lane].sleep(until);
            }
            self.announce_waits(lane);
        }
    }

    /// Sends a lane's calls until one must wait, and says until when. None overtakes it, so a
    /// large call cannot be starved by small ones.
    fn drain(&mut self, lane: usize) -> Micros {
        while let Some(agent) = self.lanes[lane].first_in_line(self.now) {
            let at_most = self.nodes[agent.index()].size.at_most;
            let mut bounds = CallBounds { input: at_most, output: self.output_cap(agent) };
            match self.funding_to_call(agent, &mut bounds) {
                Funding::Now => {}
                Funding::Later => {
                    self.lanes[lane].reason = WaitReason::Budget;
                    self.counts.has_waited_for_budget = true;
                    break;
                }
                Funding::Never => {
                    self.give_up_for_budget(agent);
                    continue;
                }
            }
            let yields_to =
                if self.graph[agent].has_tools { 0 } else { self.lanes[lane].conversations };
            let (node, gate) = (&self.nodes[agent.index()], &mut self.lanes[lane].gate);
            let input = node.size.estimate;
            let cached = gate.expected_cached(self.now, node.last_call).min(input);
            let demand = Demand { input, cached, max_tokens: bounds.output, yields_to };
            match gate.try_send(self.now, demand, &node.retries) {
                Ok(call) => self.send(agent, call, bounds),
                Err(Wait { until, reason }) => {
                    self.lanes[lane].reason = reason;
                    if until.0.abs_diff(self.lanes[lane].wake_at.0) >= LONG_WAIT.0 {
                        self.announce_long_wait(agent, reason, until);
                    }
                    return until;
                }
            }
        }
        Micros::NEVER
    }

    /// Gives up the turn of each lane that has nothing to send, and heeds a long wait that
    /// another run was given.
    pub(super) fn sync_shared_pacers(&mut self) {
        for place in 0..self.busy_lanes.len() {
            let may_call = self.may_call();
            let lane = &mut self.lanes[self.busy_lanes[place]];
            let is_waiting =
                may_call && lane.oldest().is_some() && lane.reason != WaitReason::Budget;
            let Gate::Shared(member) = &mut lane.gate else { continue };
            if !is_waiting {
                member.withdraw(self.now);
            } else if let Some(why) = member.suspension(self.now, self.settings.timeout) {
                self.stop(StopReason::Suspended, Halt::NoNewCalls, why);
                return self.sync_shared_pacers();
            }
        }
    }

    fn announce_waits(&mut self, lane: usize) {
        if self.events.is_some() && self.may_call() {
            let reason = self.lanes[lane].reason;
            for agent in self.lanes[lane].newly_waiting() {
                self.emit_for(agent, |agent| EventKind::CallWaiting { agent, reason });
            }
        }
    }

    fn announce_long_wait(&mut self, agent: AgentId, reason: WaitReason, until: Micros) {
        if (self.now + LONG_WAIT..Micros::NEVER).contains(&until) {
            let model = self.graph[self.graph[agent].model].name.clone();
            self.emit(|_| EventKind::LongWait { model, reason, until });
        }
    }

    fn send(&mut self, agent: AgentId, call: SentCall, bounds: CallBounds) {
        self.leave_lane(agent);
        let (spec, node) = (&self.graph[agent], &mut self.nodes[agent.index()]);
        node.sent_call = call;
        let (turn, max_tokens) = (node.turn_in_flight(), call.demand.max_tokens);
        let action = match node.sent_call.is_canary {
            true => Action::Canary { agent, max_tokens },
            false => {
                Action::Call { agent, turn, max_tokens, last_turn: node.is_on_last_turn(spec) }
            }
        };
        self.counts.calls.sent += 1;
        self.emit_for(agent, |agent| EventKind::CallStart { agent, turn, max_tokens });
        self.reserve(agent, CallBounds { output: max_tokens, ..bounds });
        self.begin(agent, Stage::Calling, action);
    }

    pub(super) fn on_first_token(&mut self, agent: AgentId, limits: &LimitReport) {
        let (spec, node) = (&self.graph[agent], &mut self.nodes[agent.index()]);
        assert_eq!(node.stage, Stage::Calling, "a first token came for `{}`", spec.key);
        let lane = &mut self.lanes[spec.model.index()];
        lane.gate.on_first_token(self.now, &mut node.sent_call, limits);
        lane.has_news = true;
        let turn = node.turn_in_flight();
        self.emit_for(agent, |agent| EventKind::FirstToken {
            agent,
            turn,
            limits: Box::new(*limits),
        });
    }

    pub(super) fn on_replied(
        &mut self,
        agent: AgentId,
        (usage, billing): (Usage, Billing),
        text_tokens: u64,
        next: Next,
    ) {
        let is_cut_by_budget = next == Next::Answer && self.is_cut_by_budget(agent, usage);
        let billed = self.end_call(agent, usage, billing, None);
        let (spec, node) = (&self.graph[agent], &mut self.nodes[agent.index()]);
        self.counts.calls.ok += 1;
        let gate = &mut self.lanes[spec.model.index()].gate;
        gate.on_replied(self.now, &node.sent_call, usage, node.last_call, &node.retries);
        if node.sent_call.is_canary {
            return self.queue_call(agent);
        }
        self.estimates[spec.role.index()].on_reply(billed, next == Next::Answer);
        node.tally.turns += 1;
        node.turn += 1;
        node.retries = Default::default();
        node.last_call = Some(LastCall { input: usage.input, ended: self.now });
        node.answer_tokens = text_tokens;
        if is_cut_by_budget { self.give_up_for_budget(agent) } else { self.go_on(agent, next) }
    }

    /// Whether a reply met an output cap that the budget had lowered, so that it is no answer. A
    /// summary of incomplete work is kept all the same, since a resume makes it again.
    fn is_cut_by_budget(&self, agent: AgentId, usage: Usage) -> bool {
        let call = &self.nodes[agent.index()].sent_call;
        let is_skipped =
            |&input: &AgentId| matches!(self.outcome(input), Some(Outcome::Skipped(_)));
        self.ledger.is_some()
            && !call.is_canary
            && call.demand.max_tokens <= usage.output
            && call.demand.max_tokens < self.output_cap(agent)
            && !self.graph[agent].inputs.iter().any(is_skipped)
    }

    #[inline]
    fn go_on(&mut self, agent: AgentId, next: Next) {
        let (spec, node) = (&self.graph[agent], &mut self.nodes[agent.index()]);
        match next {
            Next::Answer => self.begin(agent, Stage::Concluding, Action::Conclude { agent }),
            _ if self.ending.halt >= Halt::NoNewCalls => {}
            Next::FollowUp(size) => {
                node.size = size;
                self.queue_call(agent);
            }
            Next::Tools if node.is_on_last_turn(spec) => {
                let message =
                    format!("it still asked for tools on the last of its {} turns", spec.max_turns);
                self.fail(agent, Cause::new(CauseKind::Limit, message));
            }
            Next::Tools if self.now >= node.deadline => self.fail(agent, self.overdue(agent)),
            Next::Tools => {
                node.tool_rounds += 1;
                self.emit_for(agent, |agent| EventKind::ToolStart { agent });
                self.begin(agent, Stage::UsingTools, Action::RunTools { agent });
            }
        }
    }

    pub(super) fn on_call_failed(
        &mut self,
        agent: AgentId,
        error: &CallError,
        amended: Option<CallSize>,
    ) {
        let is_cut_by_budget =
            error.kind == ErrorKind::Truncated && self.is_cut_by_budget(agent, error.usage);
        self.end_call(agent, error.usage, error.billing, Some(error));
        let calls = &mut self.counts.calls;
        *(if error.kind.is_refusal() { &mut calls.throttled } else { &mut calls.failed }) += 1;

        let (deadline, patience) = (self.settings.timeout, self.patience());
        let node = &mut self.nodes[agent.index()];
        let index = retry_index(node.attempt, node.turn, node.retries.spent + node.retries.waits);
        let (seed, key) = (self.seed, self.graph.draw_key(agent));
        let jitter = || stream(seed, key, const { key_of("jitter") }, index).unit();
        let gate = &mut self.lanes[self.graph[agent].model.index()].gate;
        let failure = Failure {
            now: self.now,
            call: &node.sent_call,
            error,
            deadline,
            patience,
            is_charged: self.ledger.is_some() && error.billing.doubt != Doubt::None,
            jitter: &jitter,
        };
        let (recovery, warning) = gate.on_failed(failure, &mut node.retries);
        node.size = amended.unwrap_or(node.size);
        let is_overdue = self.now >= node.deadline;
        if let Some(message) = warning {
            self.emit(|_| EventKind::Warning { agent: None, message: message.into() });
        }
        match recovery {
            _ if self.ending.halt == Halt::Abort => {}
            _ if amended.is_some() || is_overdue => self.queue_call(agent),
            Recovery::Requeue => self.queue_call(agent),
            Recovery::RetryAfter(wait) => self.back_off(agent, wait),
            Recovery::Fail if is_cut_by_budget => self.give_up_for_budget(agent),
            Recovery::Fail => self.fail(agent, error.into()),
            Recovery::Suspend(why) => self.stop(StopReason::Suspended, Halt::NoNewCalls, why),
            Recovery::Abandon(why) => {
                self.stop(StopReason::Failed, Halt::Abort, why);
                self.fail(agent, error.into());
            }
        }
    }

    /// How long to wait for a model that fails every call, and has never answered one. The more
    /// agents would be lost, the longer.
    fn patience(&self) -> Micros {
        match self.counts.unsettled {
            1 if self.sealed && self.counts.agents.replayed == 0 => Micros::ZERO,
            _ if self.queue.is_empty() => PATIENCE,
            _ => Micros::NEVER,
        }
    }

    fn back_off(&mut self, agent: AgentId, wait: Micros) {
        self.nodes[agent.index()].stage = Stage::BackingOff;
        self.timers.push(Reverse((self.now + wait, agent)));
        self.emit_for(agent, |agent| EventKind::CallWaiting { agent, reason: WaitReason::Retry });
        self.announce_long_wait(agent, WaitReason::Retry, self.now + wait);
    }
}
