//! Nodes that are free to run queue for a slot.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::Scheduler;
use super::ending::Halt;
use super::estimates::assumed_calls;
use super::node::Stage;
use super::rank::Rank;
use super::spending::Funding;
use crate::{Action, AgentId, Concurrency, EventKind, NodeKind, Policy, RunState, StopReason};

/// Nodes are ranked by the longest remaining chain, then by their ids.
#[derive(Debug, Default)]
pub(super) struct Queue {
    /// Agents that have yet to get into the queue.
    outside: BinaryHeap<Rank>,
    /// Those in the queue itself, which the lanes hold.
    len: u32,
}

impl Queue {
    pub fn has_room(&self, size: u32) -> bool {
        self.len as usize + self.outside.len() < size.max(1) as usize
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0 && self.outside.is_empty()
    }
}

impl Scheduler {
    /// Queues a node for its first attempt or a later one.
    pub(super) fn enqueue(&mut self, agent: AgentId) {
        let (spec, node) = (&self.graph[agent], &mut self.nodes[agent.index()]);
        if node.round > self.settings.max_rounds && spec.kind == NodeKind::Agent {
            let detail = format!(
                "`{}` would make a chain longer than max_rounds ({})",
                spec.key, self.settings.max_rounds
            );
            return self.stop(StopReason::MaxRounds, Halt::NoNewAgents, detail);
        }
        node.stage = Stage::Queued;
        if spec.kind != NodeKind::Agent || node.attempt > 0 {
            // Work that has begun goes before any that has not.
            return self.admit(Rank::new(u32::MAX, agent.0));
        }
        let chain = node.calls_after + assumed_calls(spec);
        let urgency = match self.settings.policy {
            _ if self.goes_before_new_work(agent) => u32::MAX - 1,
            Policy::Paced => chain,
            _ => 0,
        };
        self.queue.outside.push(Rank::new(urgency, agent.0));
    }

    fn admit(&mut self, candidate: Rank) {
        self.busy_lane(AgentId(candidate.order())).queued.push(candidate);
        self.queue.len += 1;
    }

    fn top_up_queue(&mut self) {
        while self.queue.len < self.settings.queue.max(1)
            && let Some(candidate) = self.queue.outside.pop()
        {
            let agent = AgentId(candidate.order());
            self.enter(RunState::Executing);
            self.start_phase(self.graph[agent].phase);
            self.emit(|Self { graph, .. }| EventKind::AgentQueued {
                agent: graph[agent].key.clone(),
                phase: graph[agent].phase.0,
                role: graph[graph[agent].role].clone(),
                inputs: graph[agent].inputs.iter().map(|&input| graph[input].key.clone()).collect(),
            });
            self.admit(candidate);
        }
    }

    /// Starts queued nodes while there are slots, and the budget allows.
    pub(super) fn fill_slots(&mut self) {
        while self.may_call() {
            if self.ending.halt < Halt::NoNewAgents {
                self.top_up_queue();
            }
            if self.counts.slots_taken >= self.settings.ceiling() {
                return;
            }
            let Some(agent) = self.next_in_queue() else { return };
            let is_wanted = self.nodes[agent.index()].stage == Stage::Queued
                && (self.ending.halt < Halt::NoNewAgents
                    || self.graph[agent].kind == NodeKind::Critic);
            let funding = if is_wanted { self.funding_to_start(agent) } else { Funding::Never };
            if funding == Funding::Later {
                self.counts.has_waited_for_budget = true;
                return;
            }
            self.lanes[self.graph[agent].model.index()].queued.pop();
            self.queue.len -= 1;
            match funding {
                Funding::Now => self.start(agent),
                _ if is_wanted => self.give_up_for_budget(agent),
                _ => {}
            }
        }
    }

    fn next_in_queue(&self) -> Option<AgentId> {
        let is_adaptive =
            self.settings.concurrency == Concurrency::Auto && self.settings.policy == Policy::Paced;
        let lanes = self.busy_lanes.iter().map(|&lane| &self.lanes[lane]);
        let heads = lanes.filter_map(|lane| {
            lane.queued.peek().filter(|_| !is_adaptive || lane.wants_more(self.now))
        });
        heads.max().map(|candidate| AgentId(candidate.order()))
    }

    fn start(&mut self, agent: AgentId) {
        let (spec, node) = (&self.graph[agent], &mut self.nodes[agent.index()]);
        node.begin_attempt();
        self.counts.slots_taken += 1;
        self.lanes[spec.model.index()].newcomers += 1;
        self.lanes[spec.model.index()].conversations += u32::from(spec.has_tools);
        let (kind, attempt) = (spec.kind, node.attempt);
        if attempt == 1 {
            node.started_at = self.now;
            if let Some(limit) = spec.max_duration {
                node.deadline = self.now + limit;
                self.timers.push(Reverse((node.deadline, agent)));
            }
        }
        self.commit_to(agent);
        match kind {
            NodeKind::Agent => {
                self.counts.agents_running += 1;
                self.counts.peak_running = self.counts.peak_running.max(self.counts.agents_running);
                self.emit_for(agent, |agent| match attempt {
                    1 => EventKind::AgentStart { agent },
                    _ => EventKind::AttemptStart { agent, attempt },
                });
            }
            NodeKind::Planner => self.enter(RunState::Planning),
            NodeKind::Critic | NodeKind::FinalReview => {}
        }
        self.begin(agent, Stage::Starting, Action::Start { agent, attempt });
    }

    pub(super) fn release_slot(&mut self, agent: AgentId) {
        self.leave_lane(agent);
        if std::mem::take(&mut self.nodes[agent.index()].has_slot) {
            self.counts.slots_taken -= 1;
            self.counts.agents_running -= u32::from(self.graph[agent].kind == NodeKind::Agent);
            let spec = &self.graph[agent];
            self.lanes[spec.model.index()].conversations -= u32::from(spec.has_tools);
            self.release_commitment(agent);
        }
    }
}
