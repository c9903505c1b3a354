//! Limits that headers state. They name a number; how it recovers shows in what is left of it.

use fanout_core::Dimension;
use fanout_gateway::HeaderStyle;

use super::meter::{ChargeKeys, Meter, PERIODS, Recovery};
use super::refusals::named;
use super::{Basis, Rate};
use crate::fit::sample::{median, scatter};
use crate::fit::timeline::TimedCall;

/// A design other than the plainest must follow the headers this much more closely.
const MARGIN: f64 = 0.6;

pub(super) fn style(calls: &[TimedCall]) -> HeaderStyle {
    let readings = || calls.iter().flat_map(|call| call.limits.iter());
    let resets = || readings().filter_map(|(_, reading)| reading.reset);
    let splits_tokens = readings().any(|(dimension, _)| {
        matches!(dimension, Dimension::InputTokens | Dimension::OutputTokens)
    });
    match () {
        () if readings().next().is_none() => {
            named(calls).map_or(HeaderStyle::None, |_| HeaderStyle::Refusals)
        }
        () if resets().next().is_none() => HeaderStyle::Litellm,
        () if splits_tokens || resets().all(|reset| reset.0 % 1_000_000 == 0) => {
            HeaderStyle::Anthropic
        }
        () => HeaderStyle::Openai,
    }
}

pub(super) fn stated(calls: &[TimedCall]) -> Vec<Rate> {
    let mut rates: Vec<Rate> = Vec::new();
    for header in Dimension::ALL {
        // One header for tokens may show several limits in turn, whichever has least left.
        let mut limits: Vec<u64> =
            calls.iter().filter_map(|call| Some(call.limits[header]?.limit)).collect();
        limits.sort_unstable();
        limits.dedup();
        for limit in limits.into_iter().take(3) {
            let dimensions = match header {
                Dimension::Tokens => {
                    vec![Dimension::Tokens, Dimension::InputTokens, Dimension::OutputTokens]
                }
                other => vec![other],
            };
            let is_free =
                |dimension: &Dimension| rates.iter().all(|rate| rate.rule.dimension != *dimension);
            let rules = dimensions
                .into_iter()
                .filter(is_free)
                .flat_map(|dimension| ChargeKeys::all(dimension, calls));
            let rate = closest(calls, header, limit, rules.collect());
            rates.extend(rate);
        }
    }
    rates
}

/// The design under which what was counted and what was left add up most steadily.
fn closest(
    calls: &[TimedCall],
    header: Dimension,
    limit: u64,
    rules: Vec<ChargeKeys>,
) -> Option<Rate> {
    let left = |call: &TimedCall| {
        call.limits[header]
            .filter(|reading| reading.limit == limit && call.is_admitted)
            .map(|reading| reading.remaining as f64)
    };
    let replies = calls
        .iter()
        .filter(|call| call.limits[header].is_some_and(|reading| reading.limit == limit))
        .count();
    let limit = limit as f64;
    let bucket = Recovery::Bucket { rate: limit / 60.0 };
    // Earlier calls may have drained a bucket, which then shows its size only in its time to refill.
    let refilled = median(calls.iter().filter_map(|call| {
        let rounded_up = call.limits[header]?.reset?.as_secs_f64();
        Some(left(call)? + (rounded_up - 1.0).max(0.0) * limit / 60.0)
    }));
    let plain = Rate {
        rule: *rules.first()?,
        recovery: bucket,
        size: limit,
        error: 0.0,
        basis: Basis::Headers(replies),
    };
    let rounding = if header == Dimension::Requests { 0.3 } else { 0.001 * limit };
    let mut best = (f64::INFINITY, plain);
    for rule in rules {
        let meter = Meter::new(rule, calls);
        for recovery in [bucket].into_iter().chain(PERIODS.into_iter().flat_map(Recovery::windows))
        {
            let sizes: Vec<f64> = meter
                .counts(recovery)
                .into_iter()
                .zip(calls)
                .filter_map(|(count, call)| Some(count + left(call)?))
                .collect();
            let miss = scatter(&sizes) + rounding;
            if miss < best.0 * MARGIN {
                let least =
                    if matches!(recovery, Recovery::Bucket { .. }) { refilled } else { 0.0 };
                let size = size(median(sizes).max(least), limit, recovery);
                best = (miss, Rate { rule, recovery, size, ..plain });
            }
        }
    }
    Some(best.1)
}

/// A limit holds what its header says, or the part of that for one of the usual periods.
fn size(measured: f64, limit: f64, recovery: Recovery) -> f64 {
    let periods = match recovery {
        Recovery::Bucket { .. } => PERIODS.to_vec(),
        Recovery::Window { period, .. } => vec![60.0, period],
    };
    let distance = |size: &f64| libm::log(size / measured.max(1.0)).abs();
    let sizes = periods.into_iter().map(|period| limit * period / 60.0);
    sizes.min_by(|a, b| distance(a).total_cmp(&distance(b))).unwrap_or(limit)
}
