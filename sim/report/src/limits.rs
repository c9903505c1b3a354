//! How much of each limit a run used over time.

use std::collections::BTreeSet;

use fanout_core::{Dimension, ErrorKind, Micros};
use fanout_gateway::GatewayConfig;
use fanout_lab::words::compact;

use crate::trace::{Call, Level, moments};
use crate::{Axis, Chart, Ink, Layer, Mark, Trace};

const MINUTE: Micros = Micros::secs(60);
const INKS: [Ink; 4] = [Ink::Blue, Ink::Teal, Ink::Violet, Ink::Amber];

impl Trace {
    /// A chart for each model that has limits. `gateway_of` gives a model's limits and their rules.
    pub fn limit_charts(&self, gateway_of: impl Fn(&str) -> GatewayConfig) -> Vec<Chart> {
        let models: BTreeSet<&str> =
            self.calls.iter().map(|call| &*self.nodes[call.node].model).collect();
        let chart = |&model: &&str| {
            let title = if models.len() == 1 {
                "Use of each limit".to_owned()
            } else {
                format!("Use of each limit: {model}")
            };
            self.limit_chart(title, model, &gateway_of(model))
        };
        models.iter().filter_map(chart).collect()
    }

    fn limit_chart(&self, title: String, model: &str, gateway: &GatewayConfig) -> Option<Chart> {
        let calls = || {
            self.calls
                .iter()
                .filter(|call| *self.nodes[call.node].model == *model && was_admitted(call))
        };
        let line = |name: String, ink, level: Level, limit: u64| {
            let points =
                moments(self.end).map(|at| (at.as_secs_f64(), 100.0 * level.at(at) / limit as f64));
            Layer::new(name, ink, Mark::Line, [points.collect()])
        };
        let rates = gateway.per_minute.iter().map(|(dimension, &limit)| {
            let charges = calls().flat_map(|call| charges(call, dimension, gateway));
            let level = Level::of(charges.map(|(at, amount)| (at, at + MINUTE, amount as f64)));
            line(format!("{} {dimension}", compact(limit)), INKS[dimension as usize], level, limit)
        });
        let in_flight = gateway.max_in_flight.map(|cap| {
            let level = Level::of(calls().map(|call| (call.start, call.end, 1.0)));
            line(format!("{cap} in flight"), Ink::Grey, level, cap.into())
        });
        let mut layers: Vec<Layer> = rates.chain(in_flight).collect();
        layers.first()?;
        layers.push(Layer::new(
            "the limit",
            Ink::Red,
            Mark::Dashed,
            [vec![(0.0, 100.0), (self.end.as_secs_f64(), 100.0)]],
        ));
        layers.reverse();
        let caption = "What was admitted in the minute before each moment, as a share of the limit. \
            A limit that starts full allows a burst above 100%; a line that then stays near 100% is the bottleneck.";
        Some(Chart {
            height: 170,
            ..Chart::new(title, caption, self.clock(), Axis::percent(Layer::peak(&layers)), layers)
        })
    }
}

fn was_admitted(call: &Call) -> bool {
    use ErrorKind::{ContextOverflow, Unavailable, Unreachable};
    !call.error.is_some_and(|error| {
        error.is_refusal() || matches!(error, Unavailable | Unreachable | ContextOverflow)
    })
}

/// What a call takes from a limit in the end: once as it arrives, and once as it ends.
fn charges(call: &Call, dimension: Dimension, gateway: &GatewayConfig) -> [(Micros, u64); 2] {
    let input = call.usage.input.saturating_sub(if gateway.cached_input_counts {
        0
    } else {
        call.usage.cached
    });
    let net = gateway.net_charge(dimension, input, call.max_tokens, call.usage.output);
    let on_arrival = gateway.charge_on_arrival(dimension, input, call.max_tokens).min(net);
    [(call.start, on_arrival), (call.end, net - on_arrival)]
}
