//! One gateway's calls in the order in which they reached it.

use std::collections::HashMap;

use fanout_core::{Dimension, LimitReport, Usage};

use super::sample::median;
use crate::evidence::{CallOutcome, LoggedCall};

/// Calls sent within this many seconds may have arrived in any order.
const SIMULTANEOUS: f64 = 0.003;
/// After this many idle seconds, a gateway has forgotten what came before.
const PAUSE: f64 = 600.0;
/// The calls that limits are fitted to. More add time and little else.
const MOST_CALLS: usize = 800;

/// A call with a place in time, in seconds.
#[derive(Clone, Copy, Debug)]
pub(super) struct TimedCall {
    /// Its place in the list that the timeline was made from.
    pub index: usize,
    pub start: f64,
    pub first_token: Option<f64>,
    pub end: f64,
    pub is_admitted: bool,
    /// For a refused call, the input that it most likely had.
    pub usage: Usage,
    pub max_tokens: u64,
    /// The headers that say how a limit stands.
    pub limits: LimitReport,
    /// A limit, with its size, that a refusal names and says no more about.
    pub named: Option<(Dimension, f64)>,
    pub retry_after: Option<f64>,
}

impl TimedCall {
    /// When the first of its reply came.
    pub fn began(&self) -> f64 {
        self.first_token.unwrap_or(self.end)
    }
}

pub(super) fn timeline(calls: &[&LoggedCall]) -> Vec<TimedCall> {
    let usual_input =
        median(calls.iter().filter(|call| call.is_answered()).map(|call| call.usage.input as f64))
            as u64;
    let mut next_input = HashMap::new();
    let mut timeline = Vec::new();
    for (index, call) in calls.iter().enumerate().rev() {
        let mut usage = call.usage;
        if call.is_answered() {
            next_input.extend(call.agent.as_deref().map(|agent| (agent, usage)));
        } else if usage.input == 0 {
            let retried = call.agent.as_deref().and_then(|agent| next_input.get(agent));
            (usage.input, usage.cached) =
                retried.map_or((usual_input, 0), |usage| (usage.input, usage.cached));
        }
        let Some(start) = call.start.filter(|_| call.outcome != CallOutcome::Other) else {
            continue;
        };
        let spent = call.limits.spent().filter(|_| call.outcome == CallOutcome::Refused);
        let named = spent.map(|(dimension, size)| (dimension, size as f64));
        timeline.push(TimedCall {
            index,
            start,
            first_token: call.first_token.map(|time| start + time),
            end: call.end().unwrap_or(start),
            is_admitted: call.outcome.was_admitted(),
            usage,
            max_tokens: call.max_tokens.unwrap_or(0),
            limits: if named.is_some() { LimitReport::default() } else { call.limits },
            named,
            retry_after: call.retry_after,
        });
    }
    timeline.sort_by(|a, b| a.start.total_cmp(&b.start));
    order_bursts(&mut timeline);
    timeline
}

/// Of calls sent together, those that were answered first arrived first.
fn order_bursts(mut calls: &mut [TimedCall]) {
    while let Some(start) = calls.first().map(|call| call.start) {
        let size = calls.partition_point(|call| call.start <= start + SIMULTANEOUS);
        let (burst, rest) = calls.split_at_mut(size.max(1));
        burst.sort_by(|a, b| {
            b.is_admitted.cmp(&a.is_admitted).then(a.began().total_cmp(&b.began()))
        });
        burst.iter_mut().for_each(|call| call.start = start);
        calls = rest;
    }
}

/// The unbroken stretch that tells most about limits, around its first refusal.
pub(super) fn busiest(timeline: &[TimedCall]) -> &[TimedCall] {
    let stretches = timeline.chunk_by(|a, b| b.start - a.start < PAUSE);
    let refusals = |calls: &[TimedCall]| calls.iter().filter(|call| !call.is_admitted).count();
    let stretch = stretches.max_by_key(|calls| (refusals(calls), calls.len())).unwrap_or_default();
    let first_refusal = stretch.iter().position(|call| !call.is_admitted).unwrap_or(0);
    let stretch = &stretch[first_refusal.saturating_sub(MOST_CALLS * 3 / 4)..];
    &stretch[..stretch.len().min(MOST_CALLS)]
}
