//! What must hold of every run, checked from its events and the gateways' ledgers alone.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fanout_core::{
    AgentId, Barrier, Budget, Dispatch, Event, EventKind, Micros, NodeKind, PhaseSpec, Policy,
    RunState, Settings, StopReason, Usage, Usd,
};
use fanout_gateway::{GatewayConfig, IncidentKind, Limiter};

use super::Trial;
use crate::{Experiment, Simulation};

/// An invariant that a trial broke.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Violation(String);

macro_rules! require {
    ($holds:expr, $($message:tt)*) => {
        let holds: bool = $holds;
        if !holds {
            return Err(Violation(format!($($message)*)));
        }
    };
}

type Checked = Result<(), Violation>;

impl Trial {
    /// Runs the trial, and checks every invariant that applies to it. A run that would wait for
    /// ever panics in the driver.
    pub fn check(&self) -> Checked {
        let (run, events) = self.experiment.record(&self.settings, self.seed);
        self.check_order(&run, &events)?;
        self.check_accounts(&run, &events)?;
        self.check_request_limits(&events)?;
        require!(
            run.summary.elapsed >= run.lower_bound,
            "{} beats the lower bound of {}",
            run.summary.elapsed,
            run.lower_bound
        );
        require!(
            self.experiment.record(&self.settings, self.seed).1 == events,
            "one seed gave two event logs"
        );
        require!(
            self.experiment.run(&self.settings, self.seed) == run,
            "recording events changed the run"
        );
        self.check_only_timing_changes(&run, &events)
    }

    /// The cap holds, no agent starts early, each settles once, and states move by the table.
    fn check_order(&self, run: &Simulation, events: &[Event]) -> Checked {
        let graph = &self.experiment.graph;
        let ids: BTreeMap<_, _> = graph.ids().map(|id| (&graph[id].key, id)).collect();
        let agents = || graph.ids().filter(|&id| graph[id].kind == NodeKind::Agent);
        let (mut running, mut settled) = (BTreeSet::new(), BTreeSet::<AgentId>::new());
        let (mut queued, mut state) = (BTreeSet::new(), RunState::Pending);
        require!(events.is_sorted_by_key(|event| event.at), "time went back");
        for event in events {
            match &event.kind {
                EventKind::AgentQueued { agent, .. } => {
                    queued.insert(agent);
                    require!(
                        queued.len() <= self.settings.queue as usize,
                        "the queue overflowed with {agent}"
                    );
                }
                EventKind::AgentStart { agent } | EventKind::AttemptStart { agent, .. } => {
                    let spec = &graph[ids[agent]];
                    let is_barred = spec.barrier == Barrier::Always
                        || self.settings.effective_dispatch() == Dispatch::Phases;
                    let mut awaited = spec.dependencies().chain(
                        agents().filter(|&other| is_barred && graph[other].phase < spec.phase),
                    );
                    require!(
                        awaited.all(|other| settled.contains(&other)),
                        "{agent} started early"
                    );
                    require!(
                        queued.remove(agent)
                            || matches!(event.kind, EventKind::AttemptStart { .. }),
                        "{agent} was never queued"
                    );
                    require!(
                        running.insert(agent) && running.len() <= self.settings.ceiling() as usize,
                        "{agent} passed the cap"
                    );
                }
                EventKind::ReviewStart { agent } | EventKind::AttemptFailed { agent, .. } => {
                    _ = running.remove(agent)
                }
                EventKind::AgentEnd { agent, .. } | EventKind::AgentSkipped { agent, .. } => {
                    running.remove(agent);
                    queued.remove(agent);
                    require!(settled.insert(ids[agent]), "{agent} settled twice");
                }
                EventKind::CallStart { agent, .. } if graph[ids[agent]].kind == NodeKind::Agent => {
                    require!(running.contains(agent), "{agent} called without a slot");
                }
                &EventKind::StateChanged { from, to } => {
                    require!(
                        from == state && from.may_become(to),
                        "illegal move from {from} to {to}"
                    );
                    state = to;
                }
                _ => {}
            }
        }
        let counts = run.summary.agents;
        require!(
            settled.len() == agents().count() && settled.len() == counts.total as usize,
            "an agent never settled"
        );
        require!(
            counts.done + counts.failed + counts.skipped == counts.total,
            "the agents do not add up: {counts:?}"
        );
        require!(
            run.summary.stop_reason != StopReason::Done || counts.skipped == 0,
            "a run that is done skipped agents"
        );
        require!(
            matches!(events.last(), Some(Event { kind: EventKind::RunEnd(_), .. })),
            "the run has no end"
        );
        Ok(())
    }

    /// The engine's totals are the gateways' and the events', and within every budget.
    fn check_accounts(&self, run: &Simulation, events: &[Event]) -> Checked {
        let (graph, summary) = (&self.experiment.graph, &run.summary);
        let phase_of: BTreeMap<_, _> =
            graph.agents().iter().map(|spec| (&spec.key, spec.phase)).collect();
        let (mut billed, mut seen, mut cost) = (Usage::default(), Usage::default(), Usd::ZERO);
        let mut by_phase = vec![Usd::ZERO; graph.phases().len()];
        for event in events {
            if let EventKind::CallEnd { agent, usage, cost_usd, .. } = &event.kind {
                seen += *usage;
                by_phase[phase_of[agent].index()] += cost_usd.unwrap_or_default();
            }
        }
        for ((ledger, model), gateway) in
            run.ledgers.iter().zip(graph.models()).zip(&self.experiment.gateways)
        {
            billed += ledger.usage;
            cost += model.price.unwrap_or_default().cost(ledger.usage);
            require!(
                ledger.peak_in_flight <= gateway.max_in_flight.unwrap_or(u32::MAX),
                "the gateway passed its cap"
            );
        }
        let arrived: u64 = run.ledgers.iter().map(|ledger| ledger.admitted + ledger.refused).sum();
        let calls = summary.calls;
        require!(
            calls.sent == arrived && calls.sent == calls.ok + calls.throttled + calls.failed,
            "the calls do not add up: {calls:?}"
        );
        require!(seen == billed, "events show {seen:?}, but the gateways billed {billed:?}");
        require!(
            (summary.total_tokens_in, summary.total_tokens_out) == (billed.input, billed.output),
            "the totals are not the ledger's"
        );
        require!(summary.total_cost_usd == Some(cost), "the cost is not the ledger's {cost}");
        let Budget { usd, tokens } = self.settings.budget;
        require!(
            usd.is_none_or(|usd| cost <= usd)
                && tokens.is_none_or(|tokens| billed.output <= tokens),
            "the budget was passed"
        );
        let is_within =
            |(phase, spent): (&PhaseSpec, Usd)| phase.budget.usd.is_none_or(|usd| spent <= usd);
        require!(graph.phases().iter().zip(by_phase).all(is_within), "a phase's budget was passed");
        Ok(())
    }

    /// No stretch of time sees more requests, or more input, admitted than a limit could give.
    fn check_request_limits(&self, events: &[Event]) -> Checked {
        let graph = &self.experiment.graph;
        let model_of: BTreeMap<_, _> =
            graph.agents().iter().map(|spec| (&spec.key, spec.model)).collect();
        let mut sent = BTreeMap::new();
        let mut served = vec![Vec::new(); graph.models().len()];
        for event in events {
            match &event.kind {
                EventKind::CallStart { agent, .. } => _ = sent.insert(agent, event.at),
                EventKind::CallEnd { agent, status: 200, usage, .. } => {
                    served[model_of[agent].index()]
                        .push((sent[agent].as_secs_f64(), [1, usage.input - usage.cached]));
                }
                _ => {}
            }
        }
        for (mut calls, gateway) in served.into_iter().zip(&self.experiment.gateways) {
            calls.sort_by(|a, b| a.0.total_cmp(&b.0));
            for (column, limit) in [gateway.per_minute.requests, gateway.per_minute.input_tokens]
                .into_iter()
                .enumerate()
            {
                let Some(rate) = limit.map(|limit| limit as f64 / 60.0) else {
                    continue;
                };
                // A window can give its whole quota on each side of an edge.
                let bursts = if gateway.limiter == Limiter::Window { 2.0 } else { 1.0 };
                let burst = (rate * gateway.period.as_secs_f64()).max(1.0);
                let (mut level, mut as_of) = (0.0_f64, 0.0);
                for &(at, amounts) in &calls {
                    level = (level - (at - as_of) * rate).max(0.0) + amounts[column] as f64;
                    as_of = at;
                    require!(
                        level <= burst * bursts + 1e-3,
                        "the gateway admitted more than its limit at {at}s"
                    );
                }
            }
        }
        Ok(())
    }

    /// Under `paced`, neither limits that pass nor the dispatch change what any agent reads or does.
    fn check_only_timing_changes(&self, run: &Simulation, events: &[Event]) -> Checked {
        let graph = &self.experiment.graph;
        let has_deadlines = graph.agents().iter().any(|spec| spec.max_duration.is_some())
            || self.settings.stall_timeout < Settings::default().stall_timeout;
        let has_budgets = self.settings.budget.is_limited()
            || graph.phases().iter().any(|phase| phase.budget.is_limited());
        let has_oversize_calls = events.iter().any(|event| matches!(event.kind, EventKind::CallEnd { error: Some(kind), .. } if kind.is_refusal() && kind.would_repeat()));
        // A call that gives up in a server's queue is a failure, not throttling.
        let stalled_in_queue = self
            .experiment
            .gateways
            .iter()
            .any(|gateway| gateway.max_in_flight.is_some() && gateway.hang_rate > 0.0);
        if self.settings.policy != Policy::Paced || run.summary.stop_reason != StopReason::Done {
            return Ok(());
        }
        if has_deadlines || has_budgets || has_oversize_calls || stalled_in_queue {
            return Ok(());
        }
        let gateways = self.experiment.gateways.iter().map(without_limits).collect();
        let unlimited = Experiment { gateways, ..self.experiment.clone() };
        let other_dispatch = if self.settings.dispatch == Dispatch::Ready {
            Dispatch::Phases
        } else {
            Dispatch::Ready
        };
        let settings = Settings {
            dispatch: other_dispatch,
            timeout: Micros::NEVER,
            max_rounds: u32::MAX,
            ..self.settings.clone()
        };
        require!(
            work_done(&unlimited.record(&settings, self.seed).1) == work_done(events),
            "limits or the dispatch changed the work"
        );
        Ok(())
    }
}

fn without_limits(gateway: &GatewayConfig) -> GatewayConfig {
    let mut unlimited =
        GatewayConfig { per_minute: Default::default(), max_in_flight: None, ..gateway.clone() };
    unlimited.incidents.retain(|incident| matches!(incident.kind, IncidentKind::Slow { .. }));
    unlimited
}

/// For each agent: whether it succeeded, its turns, and the tokens that it read and wrote.
fn work_done(events: &[Event]) -> BTreeMap<&Arc<str>, (bool, u32, u64, u64)> {
    let ends = events.iter().filter_map(|event| match &event.kind {
        EventKind::AgentEnd { agent, ok, tally, .. } => {
            Some((agent, (*ok, tally.turns, tally.usage.input, tally.usage.output)))
        }
        _ => None,
    });
    ends.collect()
}
