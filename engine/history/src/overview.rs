//! A run's events, folded into where it stands.

use std::collections::HashMap;
use std::sync::Arc;

use fanout_core::{
    AgentCounts, Budget, CANARY_TURN, CallCounts, Event, EventKind, Micros, NodeKind, RunState,
    Summary, Usage, Usd, WaitReason,
};

use crate::{Agent, Status, shown_line};

/// A run as its events so far tell. It shows the latest try, and all its text is fit to show.
#[derive(Clone, Debug, Default)]
pub struct Overview {
    /// How many tries have begun.
    pub tries: u32,
    /// The state that the run is in.
    pub state: RunState,
    /// The most agents that may run at once.
    pub ceiling: u32,
    /// Its limits on spending.
    pub budget: Budget,
    /// The time of the latest event.
    pub now: Micros,
    /// Its phases, in order.
    pub phases: Vec<Phase>,
    /// Its nodes in the order of their arrival, planners and critics too.
    pub agents: Vec<Agent>,
    /// What the calls of this try add up to.
    pub totals: Totals,
    /// What the calls of every try add up to, which is what a budget counts.
    pub all_tries: Totals,
    /// The dollars of the budget that are held for calls in flight.
    pub held_usd: Usd,
    /// The warnings and a script's log lines, each with its time.
    pub notes: Vec<(Micros, String)>,
    /// The commands that the guard refused, each in a sentence.
    pub refusals: Vec<String>,
    /// How the try ended, if it has.
    pub summary: Option<Summary>,
    by_key: HashMap<Arc<str>, usize>,
    /// Each node as it last gave an answer in an earlier try.
    earlier: HashMap<Arc<str>, Agent>,
    /// The tool calls of agents that earlier tries left unfinished, until they call again.
    earlier_tool_calls: HashMap<Arc<str>, u32>,
}

/// A phase and its nodes.
#[derive(Clone, Debug)]
pub struct Phase {
    /// Its title.
    pub title: String,
    /// Its nodes' places in [`Overview::agents`].
    pub agents: Vec<usize>,
}

/// The sum of some calls.
#[derive(Clone, Copy, Debug, Default)]
pub struct Totals {
    /// Those that have ended, by how.
    pub calls: CallCounts,
    /// Their tokens.
    pub usage: Usage,
    /// The cost of those whose model has a price.
    pub priced: Usd,
    /// The most that may have been billed on top of that, for calls that ended without usage.
    pub doubtful: Usd,
    has_unpriced: bool,
}

impl Totals {
    /// Their cost, if it is known.
    pub fn cost(&self) -> Option<Usd> {
        (!self.has_unpriced).then_some(self.priced)
    }

    fn add(&mut self, event: &EventKind) {
        if let EventKind::CallEnd { usage, cost_usd, doubtful_cost_usd, error, .. } = event {
            self.calls.sent += 1;
            *match error {
                None => &mut self.calls.ok,
                Some(error) if error.is_refusal() => &mut self.calls.throttled,
                Some(_) => &mut self.calls.failed,
            } += 1;
            self.usage += *usage;
            self.priced += cost_usd.unwrap_or_default();
            self.doubtful += *doubtful_cost_usd;
            self.has_unpriced |= cost_usd.is_none();
        }
    }
}

impl Overview {
    /// Folds the events of one try or of several.
    pub fn of<'a>(events: impl IntoIterator<Item = &'a Event>) -> Self {
        let mut overview = Self::default();
        events.into_iter().for_each(|event| overview.observe(event));
        overview
    }

    /// Takes in the next event.
    pub fn observe(&mut self, Event { kind, at }: &Event) {
        match kind {
            EventKind::RunStart { ceiling, budget, .. } => {
                self.begin_try();
                (self.ceiling, self.budget) = (*ceiling, *budget);
            }
            EventKind::StateChanged { to, .. } => self.state = *to,
            EventKind::PhaseAdded { title, .. } => {
                self.phases.push(Phase { title: shown_line(title), agents: Vec::new() })
            }
            EventKind::AgentAdded { .. } => self.add_agent(kind),
            EventKind::Spending { held_usd, .. } => self.held_usd = *held_usd,
            EventKind::ScriptLog { text } => self.notes.push((*at, shown_line(text))),
            EventKind::Warning { agent, message } => {
                let agent = agent.as_ref().and_then(|key| self.agent(key));
                let whose = agent.map(|agent| format!("{}: ", agent.label));
                let note = whose.unwrap_or_default() + &shown_line(message);
                self.notes.push((*at, note));
            }
            EventKind::GuardRefused { command, reason, .. } => {
                self.refusals.push(shown_line(&format!("The guard refused `{command}`: {reason}")));
            }
            EventKind::RunEnd(summary) => {
                let detail = summary.stop_detail.as_deref();
                self.summary = Some(Summary {
                    stop_detail: detail.map(|detail| shown_line(detail).into()),
                    ..(**summary).clone()
                });
                self.stop_agents();
            }
            _ => self.observe_agent(kind, *at),
        }
        self.now = self.now.max(*at);
    }

    /// Marks whatever was under way as stopped, as when the run's process has died.
    pub fn stop_agents(&mut self) {
        for agent in self.agents.iter_mut().filter(|it| it.status.is_active()) {
            agent.move_to(Status::Stopped, self.now);
        }
    }

    /// The node with this key.
    pub fn agent(&self, key: &str) -> Option<&Agent> {
        self.by_key.get(key).map(|&index| &self.agents[index])
    }

    /// A phase's agents, and those of its planners and critics that have begun.
    pub fn agents_in<'a>(&'a self, phase: &'a Phase) -> impl Iterator<Item = &'a Agent> + Clone {
        let agents = phase.agents.iter().map(|&index| &self.agents[index]);
        agents.filter(|agent| agent.kind == NodeKind::Agent || agent.started.is_some())
    }

    /// The same for every phase, in order.
    pub fn listed(&self) -> impl Iterator<Item = &Agent> + Clone {
        self.phases.iter().flat_map(|phase| self.agents_in(phase))
    }

    /// The agents by how they ended. Those that have not ended count only in `total`.
    pub fn counts(&self) -> AgentCounts {
        let mut counts = AgentCounts::default();
        for agent in self.agents.iter().filter(|it| it.kind == NodeKind::Agent) {
            counts.total += 1;
            match agent.status {
                Status::Done => counts.done += 1,
                Status::Failed => counts.failed += 1,
                status => counts.skipped += u32::from(status.has_ended()),
            }
            counts.replayed += u32::from(agent.replayed && agent.status == Status::Done);
        }
        self.summary.as_ref().map_or(counts, |ended| ended.agents)
    }

    /// How many agents are `wanted`.
    pub fn count(&self, wanted: impl Fn(Status) -> bool) -> usize {
        let is_wanted = |agent: &&Agent| agent.kind == NodeKind::Agent && wanted(agent.status);
        self.agents.iter().filter(is_wanted).count()
    }

    /// What holds back the most calls now, and how many.
    pub fn binding_limit(&self) -> Option<(WaitReason, usize)> {
        let mut waits: Vec<(WaitReason, usize)> = Vec::new();
        for reason in self.agents.iter().filter_map(|agent| agent.wait) {
            match waits.iter_mut().find(|(known, _)| *known == reason) {
                Some((_, count)) => *count += 1,
                None => waits.push((reason, 1)),
            }
        }
        waits.into_iter().max_by_key(|(_, count)| *count)
    }

    fn begin_try(&mut self) {
        let ended = std::mem::take(self);
        (self.tries, self.all_tries) = (ended.tries + 1, ended.all_tries);
        (self.earlier, self.earlier_tool_calls) = (ended.earlier, ended.earlier_tool_calls);
        for agent in ended.agents {
            if matches!(agent.status, Status::Done | Status::Escalated) {
                self.earlier.insert(agent.key.clone(), agent);
            } else if agent.tool_calls > 0 {
                *self.earlier_tool_calls.entry(agent.key).or_default() += agent.tool_calls;
            }
        }
    }

    fn add_agent(&mut self, event: &EventKind) {
        let EventKind::AgentAdded { agent, label, kind, phase, role, model } = event else {
            return;
        };
        let (phase, index) = (*phase as usize, self.agents.len());
        if let Some(phase) = self.phases.get_mut(phase) {
            phase.agents.push(index);
        }
        self.by_key.insert(agent.clone(), index);
        self.agents.push(Agent {
            key: agent.clone(),
            id: shown_line(agent),
            label: shown_line(label),
            kind: *kind,
            phase,
            role: shown_line(role),
            model: shown_line(model),
            ..Agent::default()
        });
    }

    fn observe_agent(&mut self, event: &EventKind, at: Micros) {
        self.totals.add(event);
        self.all_tries.add(event);
        let Some(&index) = event.agent().and_then(|key| self.by_key.get(key)) else {
            return;
        };
        let agent = &mut self.agents[index];
        agent.observe(event, at);
        // An agent that starts again from its first turn has left its earlier work behind.
        if let EventKind::CallStart { turn, .. } = *event
            && turn != CANARY_TURN
            && let Some(earlier) = self.earlier_tool_calls.remove(&agent.key)
            && turn > 1
        {
            agent.tool_calls += earlier;
        }
        if let EventKind::AgentReplayed { .. } = event
            && let Some(earlier) = self.earlier.get(&agent.key)
        {
            agent.model.clone_from(&earlier.model);
            (agent.tool_calls, agent.partial) = (earlier.tool_calls, earlier.partial);
        }
    }
}
