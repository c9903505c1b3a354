//! The time that a run in progress has left.

use std::collections::HashMap;

use fanout_core::plan::Plan;
use fanout_core::{AgentId, CANARY_TURN, Event, EventKind, Graph, Micros, Usage};
use fanout_history::{CallRecord, CallTracker};
use fanout_lab::{Midway, Scenario, UnderWay};

use crate::forecast::{Rest, settings_of};

const SEEDS: u64 = 5;

/// How much longer a run of `plan` will take, by the events of its present try until `now`.
///
/// It is the median of a few simulations that go on from there: with the finished agents replayed,
/// the running ones at their turns, and the limits as spent as its calls have left them.
pub fn time_left(events: &[Event], plan: &Plan, now: Micros) -> Option<Micros> {
    if plan.needs_planning() {
        return None;
    }
    let scenario = Scenario::of_plan(plan.clone(), settings_of(events)?);
    let rest = Rest::new(&scenario, events, events).ok()?;
    let mut experiment = rest.experiment(plan, events);
    let (midway, head_start) = midway(&experiment.graph, events, now);
    experiment.midway = midway;
    let run = |seed| experiment.run(&rest.settings, seed).summary.elapsed;
    let mut times: Vec<Micros> = (1..=SEEDS).map(run).collect();
    times.sort();
    Some(times[times.len() / 2] - head_start)
}

/// Where the run stands, and the mean age of its open calls, which a simulation makes afresh.
fn midway(graph: &Graph, events: &[Event], now: Micros) -> (Midway, Micros) {
    let ids: HashMap<&str, AgentId> = graph.ids().map(|id| (&*graph[id].key, id)).collect();
    let mut midway = Midway { now, ..Midway::default() };
    let mut tracker = CallTracker::default();
    for event in events {
        let Some(&agent) = event.kind.agent().and_then(|key| ids.get(&**key)) else {
            continue;
        };
        if let Some(CallRecord { start, turn, usage, error, .. }) = tracker.observe(event) {
            if usage != Usage::default() {
                midway.calls.push((start, graph[agent].model, usage));
            }
            if error.is_none() && turn != CANARY_TURN {
                let tokens = usage.input.saturating_add(usage.output);
                midway.agents.insert(agent, UnderWay { turns: turn, tokens });
            }
        }
        if matches!(event.kind, EventKind::AttemptFailed { .. } | EventKind::AgentEnd { .. }) {
            midway.agents.remove(&agent);
        }
    }
    midway.calls.sort_by_key(|(sent, ..)| *sent);
    let in_flight = tracker.starts_in_flight();
    let count = in_flight.len().max(1) as u64;
    let ages: Micros = in_flight.map(|sent| now - sent).sum();
    (midway, Micros(ages.0 / count))
}
