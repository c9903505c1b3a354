//! One run's events, folded into what its charts need.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use fanout_core::{Cause, ErrorKind, Event, EventKind, Micros, NodeKind, Usage, Usd, WaitReason};
use fanout_history::shown_line;
use fanout_lab::words::{compact, cost, grouped};

use crate::Table;

/// The most causes of failure that are listed.
const MAX_CAUSES: usize = 20;

/// What each agent of one run did, and when.
#[derive(Debug, Default)]
pub struct Trace {
    pub(crate) phases: Vec<Arc<str>>,
    pub(crate) nodes: Vec<Node>,
    pub(crate) calls: Vec<Call>,
    pub(crate) end: Micros,
    by_key: HashMap<Arc<str>, usize>,
}

/// What an agent is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Activity {
    Calling,
    Tools,
    Throttled,
    /// In a call that fails, or waiting to repeat one.
    Failing,
    Queued,
}

impl Activity {
    pub fn name(self) -> &'static str {
        match self {
            Self::Calling => "working: model",
            Self::Tools => "working: tools",
            Self::Throttled => "throttled",
            Self::Failing => "error and retry",
            Self::Queued => "waiting for a slot",
        }
    }
}

#[derive(Debug)]
pub(crate) struct Node {
    pub label: Arc<str>,
    pub kind: NodeKind,
    pub phase: usize,
    pub model: Arc<str>,
    /// Each activity with its start and end, in order.
    pub spans: Vec<(Activity, Micros, Micros)>,
    /// Why it gave no answer, if it gave none.
    pub loss: Option<Cause>,
    current: Option<(Activity, Micros)>,
    /// When it became ready for the turn that it is on.
    ready: Option<Micros>,
    open_call: Option<usize>,
}

#[derive(Debug, Default)]
pub(crate) struct Call {
    pub node: usize,
    /// When its agent was first ready to send this turn.
    pub ready: Micros,
    pub start: Micros,
    pub first_token: Option<Micros>,
    pub end: Micros,
    pub max_tokens: u64,
    pub usage: Usage,
    pub cost: Option<Usd>,
    pub error: Option<ErrorKind>,
}

impl Node {
    fn switch(&mut self, at: Micros, next: Option<Activity>) {
        match (self.current, self.spans.last_mut()) {
            (Some((activity, since)), Some(last)) if last.0 == activity && last.2 == since => {
                last.2 = at
            }
            (Some((activity, since)), _) if since < at => self.spans.push((activity, since, at)),
            _ => {}
        }
        self.current = next.map(|activity| (activity, at));
    }

    fn is_doing(&self, activity: Activity) -> bool {
        self.current.is_some_and(|(current, _)| current == activity)
    }
}

impl Trace {
    /// Folds the events of one try of a run. The run need not have ended.
    pub fn of(events: &[Event]) -> Self {
        let mut trace = Self::default();
        events.iter().for_each(|event| trace.observe(event));
        for node in &mut trace.nodes {
            node.switch(trace.end, None);
        }
        let ended = |(index, call): (usize, Call)| {
            (trace.nodes[call.node].open_call != Some(index)).then_some(call)
        };
        trace.calls = trace.calls.into_iter().enumerate().filter_map(ended).collect();
        trace
    }

    fn observe(&mut self, Event { kind, at }: &Event) {
        self.end = self.end.max(*at);
        match kind {
            EventKind::PhaseAdded { title, .. } => self.phases.push(shown_line(title).into()),
            EventKind::AgentAdded { agent, label, kind, phase, model, .. } => {
                self.by_key.insert(agent.clone(), self.nodes.len());
                self.nodes.push(Node {
                    label: shown_line(label).into(),
                    kind: *kind,
                    phase: *phase as usize,
                    model: model.clone(),
                    spans: Vec::new(),
                    loss: None,
                    current: None,
                    ready: None,
                    open_call: None,
                });
            }
            _ => {
                if let Some(&node) = kind.agent().and_then(|key| self.by_key.get(key)) {
                    self.observe_activity(node, kind, *at);
                    self.observe_call(node, kind, *at);
                }
            }
        }
    }

    fn observe_activity(&mut self, node: usize, kind: &EventKind, at: Micros) {
        use Activity::*;
        let node = &mut self.nodes[node];
        let next = match kind {
            EventKind::AgentQueued { .. } | EventKind::AttemptFailed { .. } => Some(Queued),
            EventKind::CallStart { .. } => Some(Calling),
            EventKind::ToolStart { .. } => Some(Tools),
            // A baseline policy calls it a retry when it waits out a refusal.
            EventKind::CallWaiting { reason: WaitReason::Retry, .. }
                if node.is_doing(Throttled) =>
            {
                return;
            }
            EventKind::CallWaiting { reason: WaitReason::Retry | WaitReason::Outage, .. } => {
                Some(Failing)
            }
            EventKind::CallWaiting { .. } => Some(Throttled),
            EventKind::CallEnd { error: Some(error), .. } if *error != ErrorKind::Aborted => {
                let wasted = if error.is_refusal() { Throttled } else { Failing };
                node.current = node.current.map(|(_, since)| (wasted, since));
                Some(wasted)
            }
            EventKind::AgentEnd { cause, .. } => {
                node.loss = cause.as_ref().map(shown_cause);
                None
            }
            EventKind::AgentSkipped { cause, .. } => {
                node.loss = Some(shown_cause(cause));
                None
            }
            EventKind::AgentStart { .. }
            | EventKind::AttemptStart { .. }
            | EventKind::CallEnd { .. }
            | EventKind::ToolEnd { .. }
            | EventKind::ReviewStart { .. } => None,
            _ => return,
        };
        node.switch(at, next);
    }

    fn observe_call(&mut self, index: usize, kind: &EventKind, at: Micros) {
        let node = &mut self.nodes[index];
        match (kind, node.open_call) {
            (EventKind::CallWaiting { .. }, _) => node.ready = node.ready.or(Some(at)),
            (EventKind::CallStart { max_tokens, .. }, _) => {
                node.open_call = Some(self.calls.len());
                let ready = *node.ready.get_or_insert(at);
                self.calls.push(Call {
                    node: index,
                    ready,
                    start: at,
                    max_tokens: *max_tokens,
                    ..Call::default()
                });
            }
            (EventKind::FirstToken { .. }, Some(call)) => self.calls[call].first_token = Some(at),
            (EventKind::CallEnd { usage, cost_usd, error, .. }, Some(call)) => {
                let call = &mut self.calls[call];
                (call.end, call.usage, call.cost, call.error) = (at, *usage, *cost_usd, *error);
                node.open_call = None;
                node.ready = node.ready.filter(|_| error.is_some());
            }
            _ => {}
        }
    }

    /// Each phase's agents, calls, tokens and cost.
    pub fn phase_table(&self) -> Table {
        let mut sums = vec![(0, 0, Usage::default(), Some(Usd::ZERO)); self.phases.len()];
        for node in self.nodes.iter().filter(|node| node.kind == NodeKind::Agent) {
            sums.get_mut(node.phase).into_iter().for_each(|(agents, ..)| *agents += 1);
        }
        for call in &self.calls {
            if let Some((_, calls, usage, spent)) = sums.get_mut(self.nodes[call.node].phase) {
                *calls += 1;
                *usage += call.usage;
                *spent = spent.zip(call.cost).map(|(spent, cost)| spent + cost);
            }
        }
        let row = |(title, (agents, calls, usage, spent)): (&Arc<str>, (u64, u64, Usage, _))| {
            vec![
                title.to_string(),
                grouped(agents),
                grouped(calls),
                compact(usage.input),
                compact(usage.cached),
                compact(usage.output),
                cost(spent),
            ]
        };
        Table::new(
            "By phase",
            &["Phase", "Agents", "Calls", "In", "Cached", "Out", "Cost"],
            self.phases.iter().zip(sums).map(row),
        )
    }

    /// The agents that gave no answer, counted by cause; `None` if all gave one.
    pub fn loss_table(&self) -> Option<Table> {
        let mut counts = BTreeMap::<&str, u64>::new();
        for cause in self
            .nodes
            .iter()
            .filter(|node| node.kind == NodeKind::Agent)
            .filter_map(|node| node.loss.as_ref())
        {
            *counts.entry(&cause.message).or_default() += 1;
        }
        let mut counts: Vec<(&str, u64)> = counts.into_iter().collect();
        counts.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
        let others: u64 =
            counts.drain(counts.len().min(MAX_CAUSES)..).map(|(_, count)| count).sum();
        counts.extend((others > 0).then_some(("other causes", others)));
        let rows = counts.iter().map(|(cause, count)| vec![(*cause).to_owned(), grouped(*count)]);
        (!counts.is_empty())
            .then(|| Table::new("Lost agents, by cause", &["Cause", "Agents"], rows))
    }
}

fn shown_cause(cause: &Cause) -> Cause {
    Cause::new(cause.kind, shown_line(&cause.message))
}

/// Moments spread evenly over a run, at which charts sample it.
pub(crate) fn moments(end: Micros) -> impl DoubleEndedIterator<Item = Micros> + Clone {
    const STEPS: u32 = 240;
    (0..=STEPS).map(move |step| end.scaled(f64::from(step) / f64::from(STEPS)))
}

/// A level that changes in steps, to be read at any moment.
pub(crate) struct Level(Vec<(Micros, f64)>);

impl Level {
    /// The sum of amounts that each hold from a start until an end.
    pub fn of(spells: impl Iterator<Item = (Micros, Micros, f64)>) -> Self {
        let mut steps: Vec<(Micros, f64)> =
            spells.flat_map(|(start, end, amount)| [(start, amount), (end, -amount)]).collect();
        steps.sort_by_key(|(at, _)| *at);
        let mut level = 0.0;
        for (_, step) in &mut steps {
            level += *step;
            *step = level;
        }
        Self(steps)
    }

    pub fn at(&self, moment: Micros) -> f64 {
        self.0[..self.0.partition_point(|(at, _)| *at <= moment)]
            .last()
            .map_or(0.0, |(_, level)| *level)
    }
}
