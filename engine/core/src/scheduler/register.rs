//! New nodes join the run, and wait for their dependencies and their phase's barrier.

use super::ending::Halt;
use super::estimates::{CostEstimate, assumed_calls};
use super::lane::Lane;
use super::node::{Node, Stage};
use super::{BudgetLedger, Scheduler};
use crate::{
    Action, AgentId, Amount, Barrier, Budget, Cause, CauseKind, Dispatch, EventKind, NodeKind,
    OnFail, Outcome, PhaseId, Replay, RunState, StopReason,
};

#[derive(Debug, Default)]
pub(super) struct Phase {
    unsettled: u32,
    under_way: bool,
    /// Nodes whose dependencies have ended, and that wait at this phase's barrier.
    at_barrier: Vec<AgentId>,
    /// The longest chain that ends in this phase.
    deepest_round: u32,
    /// The same for the phases before it, once its barrier is open.
    deepest_round_before: u32,
}

impl Scheduler {
    /// Takes in all that the graph has gained.
    pub(super) fn register(&mut self, replays: Vec<Replay>) {
        self.register_tables();
        let first_new = self.nodes.len();
        let new_ids = self.graph.ids().skip(first_new);
        self.nodes.resize_with(self.graph.agents().len(), Node::new);
        let mut surplus = Vec::new();
        for agent in new_ids {
            self.register_node(agent);
            if self.graph[agent].kind == NodeKind::Agent
                && self.counts.agents.total > self.settings.agent_limit()
            {
                surplus.push(agent);
            }
        }
        self.measure_chains(first_new);
        self.open_barriers();
        self.plan_spending(first_new);
        // A finished run stays `done` unless it has something new to do.
        if !replays.is_empty() && self.state != RunState::Done {
            self.enter(RunState::Executing);
        }
        replays.into_iter().for_each(|replay| self.replay(replay));
        surplus.into_iter().for_each(|agent| self.skip_surplus(agent));
        self.choose_pilots(first_new);
    }

    fn register_tables(&mut self) {
        self.estimates.resize(self.graph.roles().len(), CostEstimate::default());
        for index in self.phases.len()..self.graph.phases().len() {
            self.phases.push(Phase::default());
            if self.graph.phases()[index].budget.is_limited() {
                self.ledger
                    .get_or_insert_with(|| BudgetLedger::new(Budget::default(), Amount::default()));
            }
            self.emit(|scheduler| EventKind::PhaseAdded {
                phase: index as u32,
                title: scheduler.graph.phases()[index].title.clone(),
            });
        }
        for model in &self.graph.models()[self.lanes.len()..] {
            self.lanes.push(Lane::new(&self.settings, model, self.sharing.as_ref()));
        }
    }

    fn register_node(&mut self, agent: AgentId) {
        self.emit(|Self { graph, .. }| {
            let spec = &graph[agent];
            EventKind::AgentAdded {
                agent: spec.key.clone(),
                label: spec.label.clone(),
                kind: spec.kind,
                phase: spec.phase.0,
                role: graph[spec.role].clone(),
                model: graph[spec.model].name.clone(),
            }
        });
        let spec = &self.graph[agent];
        if spec.kind == NodeKind::Critic {
            return;
        }
        self.counts.unsettled += 1;
        self.counts.agents.total += u32::from(spec.kind == NodeKind::Agent);
        self.phases[spec.phase.index()].unsettled += 1;
        self.open_phase = self.open_phase.min(spec.phase.index());
        for dependency in spec.dependencies() {
            let [node, dependency] = self
                .nodes
                .get_disjoint_mut([agent.index(), dependency.index()])
                .expect("dependencies come first");
            match dependency.outcome {
                Some(_) => inherit(node, dependency.round, dependency.answer_tokens),
                None => node.unsettled_dependencies += 1,
            }
        }
        if self.nodes[agent.index()].unsettled_dependencies == 0 {
            self.unblocked.push_back(agent);
        }
    }

    /// Works out how much follows each new node, so that the longest chain can start first.
    fn measure_chains(&mut self, first_new: usize) {
        for agent in self.graph.ids().skip(first_new).rev() {
            let chain = |next: &AgentId| {
                self.nodes[next.index()].calls_after + assumed_calls(&self.graph[*next])
            };
            let longest = self.graph.dependents(agent).iter().map(chain).max().unwrap_or(0);
            self.nodes[agent.index()].calls_after =
                longest + u32::from(self.graph.critic_of(agent).is_some());
        }
    }

    fn skip_surplus(&mut self, agent: AgentId) {
        if self.outcome(agent).is_none() {
            let detail = format!(
                "the run has more than max_agents ({}) agents",
                self.settings.agent_limit()
            );
            self.stop(StopReason::MaxAgents, Halt::NoGrowth, detail.as_str());
            self.settle(agent, Outcome::Skipped(Cause::new(CauseKind::Stopped, detail)));
        }
    }

    /// Moves on a node whose dependencies have all ended.
    pub(super) fn on_unblocked(&mut self, agent: AgentId) {
        if self.outcome(agent).is_some() || self.ending.halt >= Halt::NoNewAgents {
            return;
        }
        let spec = &self.graph[agent];
        if self.has_barrier(agent) {
            let phase = &mut self.phases[spec.phase.index()];
            if spec.phase.index() > self.open_phase {
                return phase.at_barrier.push(agent);
            }
            inherit(&mut self.nodes[agent.index()], phase.deepest_round_before, 0);
        }
        match self.missing_input(agent) {
            Some(cause) => self.settle(agent, Outcome::Skipped(cause)),
            None if self.graph.may_replay(agent) => {
                self.begin(agent, Stage::Recalling, Action::Recall { agent });
            }
            None => self.run_afresh(agent),
        }
    }

    pub(super) fn on_recalled(&mut self, agent: AgentId, replay: Option<Replay>) {
        self.answered(agent, |stage| stage == Stage::Recalling);
        match replay {
            _ if self.outcome(agent).is_some() => {}
            Some(replay) => self.replay(replay),
            None if self.ending.halt >= Halt::NoNewAgents => {}
            None => self.run_afresh(agent),
        }
    }

    fn run_afresh(&mut self, agent: AgentId) {
        if self.graph[agent].kind == NodeKind::FinalReview {
            self.begin_final_review(agent);
        } else if !self.waits_out_pilot(agent) {
            self.enqueue(agent);
        }
    }

    /// Whether a node waits for every earlier phase to end.
    pub(super) fn has_barrier(&self, agent: AgentId) -> bool {
        match self.graph[agent].barrier {
            Barrier::Always => true,
            Barrier::ByDispatch => self.settings.effective_dispatch() == Dispatch::Phases,
            Barrier::Never => false,
        }
    }

    /// Why a node cannot run: an input that it needs has no answer, or none of its inputs ever ran.
    fn missing_input(&self, agent: AgentId) -> Option<Cause> {
        let inputs = &self.graph[agent].inputs;
        let cause_of = |input: AgentId| Some(self.outcome(input)?.cause()?.kind);
        let blocks = |&&input: &&AgentId| {
            let is_needed = self.graph[input].on_fail != OnFail::Degrade;
            self.outcome(input) != Some(&Outcome::Done)
                && (is_needed || cause_of(input) == Some(CauseKind::Dependency))
        };
        let never_ran = |&input: &AgentId| matches!(self.outcome(input), Some(Outcome::Skipped(_)));
        let first_of_none = || inputs.first().filter(|_| inputs.iter().all(never_ran));
        let &missing = inputs.iter().find(blocks).or_else(first_of_none)?;
        let kind = match cause_of(missing) {
            Some(CauseKind::Budget) => CauseKind::Budget,
            _ => CauseKind::Dependency,
        };
        Some(Cause::new(kind, format!("its input `{}` gave no answer", self.graph[missing].key)))
    }

    pub(super) fn start_phase(&mut self, phase: PhaseId) {
        if !std::mem::replace(&mut self.phases[phase.index()].under_way, true) {
            self.emit(|Self { graph, .. }| EventKind::PhaseStart {
                phase: phase.0,
                title: graph[phase].title.clone(),
            });
        }
    }

    /// Lets go of all that waited for a node that has just settled.
    pub(super) fn release_dependents(&mut self, agent: AgentId) {
        let Node { round, answer_tokens, .. } = self.nodes[agent.index()];
        for &dependent in self.graph.dependents(agent) {
            let node = &mut self.nodes[dependent.index()];
            inherit(node, round, answer_tokens);
            node.unsettled_dependencies -= 1;
            if node.unsettled_dependencies == 0 {
                self.unblocked.push_back(dependent);
            }
        }
        let phase_id = self.graph[agent].phase;
        let phase = &mut self.phases[phase_id.index()];
        phase.deepest_round = phase.deepest_round.max(round);
        phase.unsettled -= 1;
        if phase.unsettled == 0 {
            if std::mem::take(&mut phase.under_way) {
                self.emit(|_| EventKind::PhaseEnd { phase: phase_id.0 });
            }
            self.open_barriers();
        }
    }

    fn open_barriers(&mut self) {
        while let Some([ended, next]) = self.phases.get_mut(self.open_phase..self.open_phase + 2)
            && ended.unsettled == 0
        {
            next.deepest_round_before = ended.deepest_round.max(ended.deepest_round_before);
            self.unblocked.extend(next.at_barrier.drain(..));
            self.open_phase += 1;
        }
    }
}

fn inherit(node: &mut Node, round_before: u32, input_tokens: u64) {
    node.round = node.round.max(round_before + 1);
    node.input_tokens += input_tokens;
}
