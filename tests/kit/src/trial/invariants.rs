//! What must hold of every run, checked from its events and the gateways' ledgers alone.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fanout_core::{
    AgentCounts, Barrier, Budget, CallCounts, CauseKind, Dispatch, Event, EventKind, Micros,
    NodeKind, Policy, RunState, Settings, StopReason, Usage, Usd,
};
use fanout_gateway::{GatewayConfig, IncidentKind, Limiter};
use fanout_lab::{Forecaster, Scenario, ScriptForecaster, Simulation, Workload};
use fanout_script::ErrorKind;

use super::Trial;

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

/// A trial's run.
struct Record<'a> {
    trial: &'a Trial,
    run: &'a Simulation,
    events: &'a [Event],
    nodes: BTreeMap<&'a Arc<str>, Node>,
}

struct Node {
    is_agent: bool,
    phase: usize,
    model: usize,
}

impl Trial {
    /// Runs the trial, and checks every invariant that applies to it. A run that would wait for
    /// ever panics in the driver.
    pub fn check(&self) -> Checked {
        let job: Box<dyn Forecaster> = match &self.script {
            Some(scenario @ Scenario { workload: Workload::Script(job), .. }) => {
                Box::new(ScriptForecaster::new(scenario, job.clone()).on(self.experiment.clone()))
            }
            _ => Box::new(self.experiment.clone()),
        };
        let (run, events) = job.record(&self.settings, self.seed);
        let (elapsed, bound) = (run.summary.elapsed, run.lower_bound);
        require!(elapsed >= bound, "{elapsed} beats the lower bound of {bound}");
        require!(job.record(&self.settings, self.seed).1 == events, "one seed gave two event logs");
        require!(job.run(&self.settings, self.seed) == run, "recording events changed the run");

        let models = self.experiment.graph.models();
        let nodes = events.iter().filter_map(|event| {
            let EventKind::AgentAdded { agent, kind, phase, model, .. } = &event.kind else {
                return None;
            };
            let model = models.iter().position(|known| known.name == *model)?;
            Some((
                agent,
                Node { is_agent: *kind == NodeKind::Agent, phase: *phase as usize, model },
            ))
        });
        let record = Record { trial: self, run: &run, events: &events, nodes: nodes.collect() };
        record.check_order()?;
        record.check_ending()?;
        record.check_accounts()?;
        record.check_request_limits()?;
        record.check_fault_attribution()?;
        record.check_only_timing_changes()
    }
}

impl Record<'_> {
    fn agents(&self) -> impl Iterator<Item = (&Arc<str>, &Node)> {
        self.nodes.iter().filter(|(_, node)| node.is_agent).map(|(&key, node)| (key, node))
    }

    /// What an agent must wait for. A script asks for one only when it can start.
    fn awaited_by(&self, key: &Arc<str>) -> Vec<&Arc<str>> {
        let Trial { experiment, settings, .. } = self.trial;
        let graph = &experiment.graph;
        let Some(spec) = graph.agents().iter().find(|spec| spec.key == *key) else {
            return Vec::new();
        };
        let is_barred =
            spec.barrier == Barrier::Always || settings.effective_dispatch() == Dispatch::Phases;
        let earlier =
            self.agents().filter(|(_, node)| is_barred && node.phase < spec.phase.index());
        spec.dependencies().map(|id| &graph[id].key).chain(earlier.map(|(key, _)| key)).collect()
    }

    /// The cap holds, no agent starts early, each settles once, and states move by the table.
    fn check_order(&self) -> Checked {
        let (queue, cap) = (self.trial.settings.queue, self.trial.settings.ceiling());
        let [mut queued, mut running, mut settled] = [const { BTreeSet::new() }; 3];
        let mut state = RunState::Pending;
        require!(self.events.is_sorted_by_key(|event| event.at), "time went back");
        for Event { kind, .. } in self.events {
            match kind {
                EventKind::AgentQueued { agent, .. } => {
                    queued.insert(agent);
                    require!(queued.len() <= queue as usize, "the queue overflowed with {agent}");
                }
                EventKind::AgentStart { agent } | EventKind::AttemptStart { agent, .. } => {
                    let is_due = self.awaited_by(agent).iter().all(|other| settled.contains(other));
                    let is_retry = matches!(kind, EventKind::AttemptStart { .. });
                    require!(is_due, "{agent} started early");
                    require!(queued.remove(agent) || is_retry, "{agent} was never queued");
                    require!(running.insert(agent), "{agent} started twice");
                    require!(running.len() <= cap as usize, "{agent} passed the cap");
                }
                EventKind::ReviewStart { agent } | EventKind::AttemptFailed { agent, .. } => {
                    running.remove(agent);
                }
                EventKind::AgentEnd { agent, .. } | EventKind::AgentSkipped { agent, .. } => {
                    running.remove(agent);
                    queued.remove(agent);
                    require!(settled.insert(agent), "{agent} settled twice");
                }
                EventKind::CallStart { agent, .. } if self.nodes[agent].is_agent => {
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
        require!(self.agents().all(|(key, _)| settled.contains(key)), "an agent never settled");
        Ok(())
    }

    /// The summary accounts for every agent and call, and a script throws only for a reason.
    fn check_ending(&self) -> Checked {
        let Simulation { summary, ledgers, script_error, .. } = self.run;
        let agents @ AgentCounts { total, done, failed, skipped, .. } = summary.agents;
        let is_whole = done + failed + skipped == total && total as usize == self.agents().count();
        require!(is_whole, "the agents do not add up: {agents:?}");
        let is_done = summary.stop_reason == StopReason::Done;
        require!(!is_done || skipped == 0, "a run that is done skipped agents");
        if let Some(error) = script_error {
            require!(!is_done, "a run that is done threw {error}");
            let is_explained = failed > 0 || summary.stop_reason != StopReason::Failed;
            require!(is_explained && error.kind == ErrorKind::Threw, "the script failed: {error}");
        }
        let calls @ CallCounts { sent, ok, throttled, failed } = summary.calls;
        let arrived: u64 = ledgers.iter().map(|ledger| ledger.admitted + ledger.refused).sum();
        require!([arrived, ok + throttled + failed] == [sent; 2], "calls do not add up: {calls:?}");
        let last = self.events.last().map(|event| &event.kind);
        require!(matches!(last, Some(EventKind::RunEnd(_))), "the run has no end");
        Ok(())
    }

    /// The engine's totals are the events'. The gateways billed those, and no more on top than
    /// was called doubtful. No budget is passed, by what they billed.
    fn check_accounts(&self) -> Checked {
        let (experiment, summary) = (&self.trial.experiment, &self.run.summary);
        let (mut billed, mut seen) = (Usage::default(), Usage::default());
        let (mut cost, mut known, mut doubtful) = (Usd::ZERO, Usd::ZERO, Usd::ZERO);
        let mut by_phase = BTreeMap::<_, Usd>::new();
        for event in self.events {
            if let EventKind::CallEnd { agent, usage, cost_usd, doubtful_cost_usd, .. } =
                &event.kind
            {
                seen += *usage;
                known += cost_usd.unwrap_or_default();
                doubtful += *doubtful_cost_usd;
                *by_phase.entry(self.nodes[agent].phase).or_default() +=
                    cost_usd.unwrap_or_default() + *doubtful_cost_usd;
            }
        }
        for (model, ledger) in self.run.ledgers.iter().enumerate() {
            let gateway = &experiment.gateways[model];
            let price = experiment.graph.models()[model].price.unwrap_or_default();
            billed += ledger.usage;
            cost += gateway.reported_cost(&price, ledger.usage).unwrap_or(price.cost(ledger.usage));
            let cap = gateway.max_in_flight.unwrap_or(u32::MAX);
            require!(ledger.peak_in_flight <= cap, "the gateway passed its cap");
        }
        let totals = (summary.total_tokens_in, summary.total_tokens_out, summary.total_cost_usd);
        require!(
            totals == (seen.input, seen.output, Some(known))
                && summary.doubtful_cost_usd == doubtful,
            "the totals are not the events'"
        );
        let mut gateways = experiment.gateways.iter();
        if gateways.clone().any(|gateway| gateway.cost_factor.is_some()) {
            // A call that breaks before any has shown the router's price is booked at the list price.
            let has_broken_calls = doubtful > Usd::ZERO;
            let is_right = (known.dollars() - cost.dollars()).abs() < 1e-6;
            require!(
                has_broken_calls || is_right,
                "{known} is booked, but the router billed {cost}"
            );
            cost = if has_broken_calls { known } else { cost };
        } else if gateways.any(|gateway| gateway.bills_abandoned) {
            let is_within = (known..=known + doubtful).contains(&cost);
            require!(is_within, "{cost} was billed, for {known} and {doubtful} in doubt");
        } else {
            require!(seen == billed, "events show {seen:?}, but the gateways billed {billed:?}");
            require!(known == cost, "the totals are not the bill");
        }
        let Budget { usd, tokens } = self.trial.settings.budget;
        let unforeseen = self.first_markups();
        require!(usd.is_none_or(|usd| cost <= usd + unforeseen), "the budget was passed");
        require!(tokens.is_none_or(|tokens| billed.output <= tokens), "the budget was passed");
        for (number, phase) in experiment.graph.phases().iter().enumerate() {
            let spent = by_phase.get(&number).copied().unwrap_or_default();
            require!(
                phase.budget.usd.is_none_or(|usd| spent <= usd + unforeseen),
                "a phase's budget was passed"
            );
        }
        Ok(())
    }

    /// What routers added to the list price of each model's first reply. No client can know that
    /// beforehand.
    fn first_markups(&self) -> Usd {
        let mut by_model = BTreeMap::new();
        for event in self.events {
            if let EventKind::CallEnd { agent, cost_usd: Some(cost), error: None, .. } = &event.kind
            {
                let model = self.nodes[agent].model;
                let factor = self.trial.experiment.gateways[model].cost_factor.unwrap_or(1.0);
                by_model.entry(model).or_insert(*cost - Usd::from(cost.dollars() / factor));
            }
        }
        by_model.into_values().sum()
    }

    /// No stretch of time sees more requests, or more input, admitted than a limit could give.
    fn check_request_limits(&self) -> Checked {
        let (mut sent, mut served) = (BTreeMap::new(), Vec::new());
        for event in self.events {
            match &event.kind {
                EventKind::CallStart { agent, .. } => _ = sent.insert(agent, event.at),
                EventKind::CallEnd { agent, status: 200, usage, .. } => {
                    served.push((
                        sent[agent],
                        self.nodes[agent].model,
                        [1, usage.input - usage.cached],
                    ));
                }
                _ => {}
            }
        }
        served.sort();
        for (model, gateway) in self.trial.experiment.gateways.iter().enumerate() {
            let limits = [gateway.per_minute.requests, gateway.per_minute.input_tokens];
            for (column, limit) in limits.into_iter().enumerate() {
                let Some(rate) = limit.map(|limit| limit as f64 / 60.0) else { continue };
                // A window can give its whole quota on each side of an edge.
                let bursts = if gateway.limiter == Limiter::Window { 2.0 } else { 1.0 };
                let most = (rate * gateway.period.as_secs_f64()).max(1.0) * bursts + 1e-3;
                let (mut level, mut as_of) = (0.0_f64, Micros::ZERO);
                for &(at, _, amounts) in served.iter().filter(|call| call.1 == model) {
                    let drained = (at - as_of).as_secs_f64() * rate;
                    (level, as_of) = ((level - drained).max(0.0) + amounts[column] as f64, at);
                    require!(level <= most, "the gateway admitted more than its limit at {at}");
                }
            }
        }
        Ok(())
    }

    /// Under `paced`, an outage fails no agent once the model has answered a call, and prompts that
    /// always fail do not stop the run.
    fn check_fault_attribution(&self) -> Checked {
        let Trial { experiment, settings, .. } = self.trial;
        if settings.policy != Policy::Paced
            || settings.stall_timeout < Settings::default().stall_timeout
        {
            return Ok(());
        }
        let is_reliable = |it: &GatewayConfig| {
            it.error_rate + it.cut_rate + it.hang_rate + it.error_finish_rate == 0.0
        };
        let mut has_answered = vec![false; experiment.gateways.len()];
        for event in self.events {
            match &event.kind {
                EventKind::CallEnd { agent, status: 200, .. } => {
                    has_answered[self.nodes[agent].model] = true;
                }
                EventKind::AgentEnd { agent, cause: Some(cause), .. } => {
                    let model = self.nodes[agent].model;
                    let gateway = &experiment.gateways[model];
                    let is_blameless = has_answered[model]
                        && is_reliable(gateway)
                        && gateway.bad_prompt_rate == 0.0;
                    let is_lost = cause.kind == CauseKind::CallFailed && is_blameless;
                    require!(!is_lost, "{agent} was lost to an outage: {cause}");
                }
                _ => {}
            }
        }
        let only_prompts_fail = experiment
            .gateways
            .iter()
            .all(|gateway| is_reliable(gateway) && gateway.incidents.is_empty());
        let detail = self.run.summary.stop_detail.as_deref().unwrap_or_default();
        let blames_server = ["every call", "the request was forbidden", "the model cannot be used"]
            .map(|it| detail.starts_with(it));
        require!(
            !only_prompts_fail || blames_server == [false; 3] || self.nodes.len() == 1,
            "prompts stopped the run: {detail}"
        );
        Ok(())
    }

    /// Under `paced`, neither limits that pass nor the dispatch change what any agent of a plan
    /// reads or does. A script can race its agents against the clock.
    fn check_only_timing_changes(&self) -> Checked {
        let Trial { experiment, settings, seed, script, .. } = self.trial;
        let has_deadlines =
            experiment.graph.agents().iter().any(|spec| spec.max_duration.is_some())
                || settings.stall_timeout < Settings::default().stall_timeout;
        let has_budgets = settings.budget.is_limited()
            || experiment.graph.phases().iter().any(|phase| phase.budget.is_limited());
        let has_oversize_calls = self.events.iter().any(|event| match event.kind {
            EventKind::CallEnd { error: Some(kind), .. } => {
                kind.is_refusal() && kind.would_repeat()
            }
            _ => false,
        });
        // A call that gives up in a server's queue is a failure, not throttling.
        let mut gateways = experiment.gateways.iter();
        let stalls_in_queue = gateways.any(|it| it.max_in_flight.is_some() && it.hang_rate > 0.0);
        let mut incidents = experiment.gateways.iter().flat_map(|it| &it.incidents);
        let rejects_all = incidents.any(|it| it.kind == IncidentKind::Outage { status: 400 });
        let is_done = self.run.summary.stop_reason == StopReason::Done;
        let applies =
            !rejects_all && is_done && settings.policy == Policy::Paced && script.is_none();
        if !applies || has_deadlines || has_budgets || has_oversize_calls || stalls_in_queue {
            return Ok(());
        }
        let (mut unlimited, mut settings) = (experiment.clone(), settings.clone());
        for gateway in &mut unlimited.gateways {
            (gateway.per_minute, gateway.max_in_flight) = Default::default();
            gateway.incidents.retain(|incident| matches!(incident.kind, IncidentKind::Slow { .. }));
        }
        (settings.timeout, settings.max_rounds) = (Micros::NEVER, u32::MAX);
        settings.dispatch = match settings.dispatch {
            Dispatch::Ready => Dispatch::Phases,
            Dispatch::Phases => Dispatch::Ready,
        };
        let (_, events) = unlimited.record(&settings, *seed);
        // How often a call that keeps failing is tried depends on what other calls met.
        let gave_up = [self.events, &events].concat().iter().any(|event| match &event.kind {
            EventKind::AgentEnd { cause: Some(cause), .. }
            | EventKind::AttemptFailed { cause, .. } => {
                matches!(cause.kind, CauseKind::CallFailed | CauseKind::Unjudged)
            }
            _ => false,
        });
        require!(
            gave_up || work_done(&events) == work_done(self.events),
            "limits or dispatch changed the work"
        );
        Ok(())
    }
}

/// For each agent: whether it succeeded, and the tokens that each of its turns read and wrote.
fn work_done(events: &[Event]) -> BTreeMap<&Arc<str>, (bool, Vec<[u64; 2]>)> {
    let mut work = BTreeMap::<_, (bool, Vec<_>)>::new();
    for event in events {
        match &event.kind {
            EventKind::CallEnd { agent, status: 200, turn: 1.., usage, .. } => {
                work.entry(agent).or_default().1.push([usage.input, usage.output]);
            }
            EventKind::AgentEnd { agent, ok, .. } => work.entry(agent).or_default().0 = *ok,
            _ => {}
        }
    }
    work
}
