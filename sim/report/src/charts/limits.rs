//! How much of each limit a run used over time.

use std::collections::BTreeMap;

use fanout_core::{Dimension, ErrorKind, Micros};
use fanout_gateway::GatewayConfig;
use fanout_history::CallRecord;
use fanout_lab::Environment;
use fanout_lab::words::compact;

use super::{Axis, Chart, Ink, Layer, Mark, Points};
use crate::trace::{Trace, level};

const MINUTE: Micros = Micros::secs(60);
const INKS: [Ink; 4] = [Ink::Blue, Ink::Teal, Ink::Violet, Ink::Amber];
const CAPTION: &str = "What was admitted in the minute before each moment, as a share of the limit. \
    A limit that starts full allows a burst above 100%; a line that then stays near 100% is the bottleneck.";

impl Trace {
    /// A chart for each model that has limits.
    pub fn limit_charts(&self, environment: &Environment) -> Vec<Chart> {
        let mut models = BTreeMap::<&str, Vec<&CallRecord>>::new();
        for (agent, track) in self.tracks().filter(|(_, track)| !track.calls.is_empty()) {
            models.entry(&agent.model).or_default().extend(track.calls.iter().filter(was_admitted));
        }
        let chart = |(model, calls): (&&str, &Vec<&CallRecord>)| {
            let which = if models.len() > 1 { format!(": {model}") } else { String::new() };
            let title = format!("Use of each limit{which}");
            let layers = limit_lines(calls, &environment.gateway(model), self.run.now)?;
            let chart = Chart::new((&title, CAPTION), self.clock(), Axis::percent, layers);
            Some(Chart { height: 170, ..chart })
        };
        models.iter().filter_map(chart).collect()
    }
}

fn limit_lines(calls: &[&CallRecord], gateway: &GatewayConfig, end: Micros) -> Option<Vec<Layer>> {
    let line = |name: String, ink, level: Points, limit: u64| {
        let points = level.into_iter().map(|(at, used)| (at, 100.0 * used / limit as f64));
        Layer::new(name, ink, Mark::Line, [points.collect()])
    };
    let rates = gateway.per_minute.iter().map(|(dimension, &limit)| {
        let charges = calls.iter().flat_map(|call| charges(call, dimension, gateway));
        let level = level(charges.map(|(at, amount)| (at, at + MINUTE, amount as f64)), end);
        line(format!("{} {dimension}", compact(limit)), INKS[dimension as usize], level, limit)
    });
    let in_flight = gateway.max_in_flight.map(|cap| {
        let level = level(calls.iter().map(|call| (call.start, call.end, 1.0)), end);
        line(format!("{cap} in flight"), Ink::Grey, level, cap.into())
    });
    let mut layers: Vec<Layer> = rates.chain(in_flight).collect();
    layers.first()?;
    let full = vec![(0.0, 100.0), (end.as_secs_f64(), 100.0)];
    layers.push(Layer::new("the limit", Ink::Red, Mark::Dashed, [full]));
    layers.reverse();
    Some(layers)
}

fn was_admitted(call: &&CallRecord) -> bool {
    use ErrorKind::{ContextOverflow, Unavailable, Unreachable};
    !call.error.is_some_and(|error| {
        error.is_refusal() || matches!(error, Unavailable | Unreachable | ContextOverflow)
    })
}

/// What a call takes from a limit in the end: once as it arrives, and once as it ends.
fn charges(call: &CallRecord, dimension: Dimension, gateway: &GatewayConfig) -> [(Micros, u64); 2] {
    let free = if gateway.cached_input_counts { 0 } else { call.usage.cached };
    let input = call.usage.input.saturating_sub(free);
    let net = gateway.net_charge(dimension, input, call.max_tokens, call.usage.output);
    let on_arrival = gateway.charge_on_arrival(dimension, input, call.max_tokens).min(net);
    [(call.start, on_arrival), (call.end, net - on_arrival)]
}
