//! The load that a gateway was seen to bear, and forecasts that ask more of it.

use std::collections::{BTreeMap, HashMap};

use fanout_core::source::printable;
use fanout_core::{Dimension, Event, EventKind, Usage};
use fanout_history::CallTracker;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::words::{compact, counted};
use crate::{DEFAULT_MODEL, Environment};

/// A forecast this little above what was seen is the same load.
const TOLERANCE: f64 = 1.1;

/// The most load that a gateway took without refusing: the `seen` key. What is 0 was never seen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Seen {
    /// Requests within one minute.
    pub rpm: u64,
    /// Input tokens within one minute.
    pub input_tpm: u64,
    /// Output tokens within one minute.
    pub output_tpm: u64,
    /// Calls at once.
    pub in_flight: u64,
    /// The share of calls that were refused by a limit that is not known.
    pub refused: f64,
}

/// One answered call, with its times in seconds.
#[derive(Clone, Copy, Debug)]
pub struct Load {
    /// When it was sent.
    pub start: f64,
    /// When it ended.
    pub end: f64,
    /// Its tokens.
    pub usage: Usage,
}

impl Seen {
    /// The peaks of these calls.
    pub fn of(mut calls: Vec<Load>) -> Self {
        calls.sort_by(|a, b| a.start.total_cmp(&b.start));
        let mut ends: Vec<f64> = calls.iter().map(|call| call.end).collect();
        ends.sort_by(f64::total_cmp);
        let (mut peak, mut oldest, mut input, mut output) = (Self::default(), 0, 0, 0);
        for (index, call) in calls.iter().enumerate() {
            (input, output) = (input + call.usage.input, output + call.usage.output);
            while calls[oldest].start + 60.0 <= call.start {
                (input, output) =
                    (input - calls[oldest].usage.input, output - calls[oldest].usage.output);
                oldest += 1;
            }
            let ended = ends.partition_point(|&end| end <= call.start);
            peak = Self {
                rpm: peak.rpm.max((index + 1 - oldest) as u64),
                input_tpm: peak.input_tpm.max(input),
                output_tpm: peak.output_tpm.max(output),
                in_flight: peak.in_flight.max((index + 1).saturating_sub(ended) as u64),
                ..peak
            };
        }
        peak
    }

    fn per_minute(self) -> [(Dimension, u64); 3] {
        [
            (Dimension::Requests, self.rpm),
            (Dimension::InputTokens, self.input_tpm),
            (Dimension::OutputTokens, self.output_tpm),
        ]
    }
}

/// A sentence for each calibrated gateway on which a simulated run passes the load that was seen,
/// in a way that no known limit covers, and one for each that has an unknown limit.
pub fn beyond_seen(events: &[Event], environment: &Environment) -> Vec<String> {
    let beyond = |(model, calls): (&str, Vec<Load>)| {
        let (seen, asked, gateway) =
            (environment.seen(model)?, Seen::of(calls), environment.gateway(model));
        let passes = |asked: u64, seen: u64| asked as f64 > seen as f64 * TOLERANCE;
        let is_known = |dimension| {
            gateway.per_minute[dimension].is_some()
                || (dimension != Dimension::Requests && gateway.per_minute.tokens.is_some())
        };
        let mut excesses = Vec::new();
        for ((dimension, asked), (_, seen)) in asked.per_minute().into_iter().zip(seen.per_minute())
        {
            if passes(asked, seen) && !is_known(dimension) {
                let (asked, seen) = (compact(asked), compact(seen));
                excesses.push(format!("{asked} {dimension} a minute ({seen} seen)"));
            }
        }
        if passes(asked.in_flight, seen.in_flight) && gateway.max_in_flight.is_none() {
            let asked = counted(asked.in_flight, "call");
            excesses.push(format!("{asked} at once ({} seen)", seen.in_flight));
        }
        let whose = match model {
            DEFAULT_MODEL => String::new(),
            model => format!(" of {}", printable(model)),
        };
        let unknown_limit = (seen.refused > 0.0).then(|| {
            format!(
                "This may be too hopeful: {:.0}% of the calls that were seen{whose} were refused, \
                 by a limit that is not known. Set that limit, and remove `refused` from `seen`.",
                (seen.refused * 100.0).ceil()
            )
        });
        let excess = (!excesses.is_empty()).then(|| {
            format!("This goes beyond what was seen{whose}, and may meet a limit that is not known: {}.", excesses.join(", "))
        });
        Some(unknown_limit.into_iter().chain(excess))
    };
    answered_calls(events).into_iter().filter_map(beyond).flatten().collect()
}

/// By model.
fn answered_calls(events: &[Event]) -> BTreeMap<&str, Vec<Load>> {
    let (mut models, mut tracker) = (HashMap::new(), CallTracker::default());
    let mut calls = BTreeMap::<_, Vec<_>>::new();
    for event in events {
        if let EventKind::AgentAdded { agent, model, .. } = &event.kind {
            models.insert(agent, &**model);
        }
        if let Some(call) = tracker.observe(event).filter(|call| call.error.is_none())
            && let Some(&model) = models.get(&call.agent)
        {
            let (start, end) = (call.start.as_secs_f64(), call.end.as_secs_f64());
            calls.entry(model).or_default().push(Load { start, end, usage: call.usage });
        }
    }
    calls
}
