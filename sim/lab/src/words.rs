//! Numbers, forecasts and gateways as every view words them.

use std::fmt::Display;

use fanout_core::Usd;
use fanout_gateway::GatewayConfig;

use crate::{Row, Spread};

/// A count with its noun: `1 agent`, `7 agents`.
pub fn counted(count: impl Display, noun: &str) -> String {
    match count.to_string().as_str() {
        "1" => format!("1 {noun}"),
        count => format!("{count} {noun}s"),
    }
}

/// A whole number with its thousands set off: `12,000`.
pub fn grouped(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

/// A large count in a few characters: `950`, `12.5k`, `2M`.
pub fn compact(number: u64) -> String {
    let (scaled, suffix) = match number {
        ..1000 => return number.to_string(),
        1000..999_950 => (number as f64 / 1e3, "k"),
        _ => (number as f64 / 1e6, "M"),
    };
    format!("{}{suffix}", format!("{scaled:.1}").trim_end_matches(".0"))
}

/// A mean of counts, which shows as `0` only if it is zero.
pub fn mean_count(mean: f64) -> String {
    match mean {
        _ if mean.fract() == 0.0 || mean >= 99.95 => grouped(mean.round() as u64),
        ..0.01 => "<0.01".to_owned(),
        ..0.1 => format!("{mean:.2}"),
        _ => format!("{mean:.1}"),
    }
}

/// A cost that may not be known.
pub fn cost(cost: Option<Usd>) -> String {
    cost.map_or_else(|| "unknown".to_owned(), |cost| cost.to_string())
}

/// A row's time, cost and losses: `takes 5m 00s (median; ...), costs $2.00 and loses ...`.
pub(crate) fn outlook(row: &Row) -> String {
    let Spread { p50, p95, .. } = row.elapsed;
    let spread =
        if row.times.len() > 1 { format!(" (median; {p95} at p95)") } else { String::new() };
    format!("takes {p50}{spread}, costs {} and {}", cost(row.cost_usd), losses(row))
}

/// As in `loses none of its 200 agents`.
pub(crate) fn losses(row: &Row) -> String {
    let total = counted(mean_count(row.agents.mean), "agent");
    match row.agents_lost {
        0.0 => format!("loses none of its {total}"),
        lost => format!("loses {} of its {total}", mean_count(lost)),
    }
}

/// A gateway's limits: `50 requests, 30k input tokens a minute; 8 calls at once`.
pub fn limits_in_words(gateway: &GatewayConfig) -> String {
    let rates: Vec<String> = gateway
        .per_minute
        .iter()
        .map(|(dimension, &limit)| format!("{} {dimension}", compact(limit)))
        .collect();
    let rates = (!rates.is_empty()).then(|| format!("{} a minute", rates.join(", ")));
    let cap = gateway.max_in_flight.map(|calls| format!("{} at once", counted(calls, "call")));
    let parts: Vec<String> = rates.into_iter().chain(cap).collect();
    if parts.is_empty() { "no known limits".to_owned() } else { parts.join("; ") }
}
