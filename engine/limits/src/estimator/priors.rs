//! The limiters that a gateway might have, each with its weight before any evidence.

use super::hypothesis::{FIRST_SPREAD, Hypothesis};
use crate::charging::{ChargingRule, InputRule, OutputRule};
use crate::history::{Admission, Entry, EntryKind};
use crate::limiter::LimiterKind;
use crate::{Dimension, Ended, is_telling_wait};

/// The range of refills to consider, in usual calls a second.
const SLOWEST: f64 = 0.02;
const FASTEST: f64 = 200.0;
/// Window lengths in seconds, each with its prior weight and the number of offsets to try.
const WINDOWS: [(f64, f64, u32); 8] = [
    (1.0, 2.0, 2),
    (2.0, 0.5, 1),
    (5.0, 1.0, 1),
    (10.0, 3.0, 10),
    (15.0, 0.5, 1),
    (20.0, 0.5, 1),
    (30.0, 1.0, 1),
    (60.0, 8.0, 20),
];

/// Every kind of limiter that could matter to calls like those in `entries`.
pub(super) fn hypotheses<'a>(entries: impl Iterator<Item = &'a Entry> + Clone) -> Vec<Hypothesis> {
    let edge = last_reopening(entries.clone());
    let longest_hint = entries.clone().filter_map(Entry::hint).reduce(f64::max);
    let has_cache = entries
        .clone()
        .any(|entry| matches!(entry.kind, EntryKind::Arrival(demand, _) if demand.cached > 0));
    let mut hypotheses = vec![Hypothesis::new(
        0.05,
        LimiterKind::InFlight,
        ChargingRule::Requests,
        1.0,
        f64::INFINITY,
    )];
    for &rule in [ChargingRule::Requests].iter().chain(ChargingRule::candidates(Dimension::Tokens))
    {
        let prior = match rule {
            ChargingRule::Requests => 1.0,
            ChargingRule::Tokens(InputRule::Uncached, _) if !has_cache => continue,
            ChargingRule::Tokens(_, OutputRule::Refunded) => 0.05,
            ChargingRule::Tokens(..) => 0.12,
        };
        let usual_call = usual_charge(rule, entries.clone());
        hypotheses.extend(buckets(prior, rule, usual_call));
        hypotheses.extend(windows(prior * 0.4, rule, usual_call, edge, longest_hint));
    }
    hypotheses
}

fn buckets(prior: f64, rule: ChargingRule, usual_call: f64) -> impl Iterator<Item = Hypothesis> {
    let step = 1.0 + 2.0 * FIRST_SPREAD;
    let rates = std::iter::successors(Some(SLOWEST), move |rate| Some(rate * step))
        .take_while(|&rate| rate < FASTEST);
    let weight = prior / rates.clone().count() as f64;
    let variants: &[(bool, f64)] =
        if rule == ChargingRule::Requests { &[(false, 0.7), (true, 0.3)] } else { &[(false, 1.0)] };
    rates.flat_map(move |calls| {
        let rate = calls * usual_call;
        // No limit holds much over a minute of its quota.
        let most = rate * 70.0 + usual_call;
        variants.iter().map(move |&(refusals_count, share)| {
            let (kind, least) = (LimiterKind::Bucket { rate }, least_size(rule, usual_call));
            let mut hypothesis = Hypothesis::new(weight * share, kind, rule, least, most);
            hypothesis.refusals_count = refusals_count;
            hypothesis
        })
    })
}

/// Windows that the run's first call opened, that were seen to open at `seen_edge`, that follow some
/// clock of their own, or that each wait for a call. One may be as long as the longest wait hint.
fn windows(
    prior: f64,
    rule: ChargingRule,
    usual_call: f64,
    seen_edge: Option<f64>,
    longest_hint: Option<f64>,
) -> impl Iterator<Item = Hypothesis> {
    let total: f64 = WINDOWS.iter().map(|&(_, weight, _)| weight).sum();
    let hinted =
        longest_hint.filter(|&hint| is_telling_wait(hint)).map(|hint| (hint, total / 2.0, 1));
    WINDOWS.into_iter().chain(hinted).flat_map(move |(period, weight, offsets)| {
        let on_own_clock = (1..offsets).map(move |offset| {
            (period * f64::from(offset) / f64::from(offsets), 0.3 / f64::from(offsets))
        });
        let edges =
            [(0.0, 0.4)].into_iter().chain(seen_edge.map(|edge| (edge, 0.15))).chain(on_own_clock);
        let by_call = LimiterKind::opened_by_call(period - 1e-3);
        let kinds = edges
            .map(move |(edge, share)| (LimiterKind::Window { period, edge }, share))
            .chain([(by_call, 0.3)]);
        kinds.map(move |(kind, share)| {
            Hypothesis::new(
                prior * share * weight / total,
                kind,
                rule,
                least_size(rule, usual_call),
                f64::INFINITY,
            )
        })
    })
}

/// No one sets a limit that holds far less than a call.
fn least_size(rule: ChargingRule, usual_call: f64) -> f64 {
    if rule == ChargingRule::Requests { 1.0 } else { usual_call * 0.7 }
}

fn usual_charge<'a>(rule: ChargingRule, entries: impl Iterator<Item = &'a Entry>) -> f64 {
    let (mut calls, mut charged, mut ends, mut settled, mut caps) = (0.0, 0.0, 0.0, 0.0, 0.0);
    for entry in entries {
        match entry.kind {
            EntryKind::Arrival(demand, _) => {
                (calls, charged, caps) = (
                    calls + 1.0,
                    charged + rule.on_arrival(&demand),
                    caps + demand.max_tokens as f64,
                )
            }
            EntryKind::End(ended) => (ends, settled) = (ends + 1.0, settled + rule.at_end(&ended)),
        }
    }
    let cap = (caps / f64::max(calls, 1.0)) as u64;
    let supposed = Ended { max_tokens: cap, output: cap / 8, ..Ended::default() };
    let at_end = if ends > 0.0 { settled / ends } else { rule.at_end(&supposed) };
    (charged / f64::max(calls, 1.0) + at_end).max(1.0)
}

/// The latest moment at which the limiter was seen, or said, to admit calls again.
fn last_reopening<'a>(entries: impl Iterator<Item = &'a Entry>) -> Option<f64> {
    let (mut is_closed, mut reopening) = (false, None);
    for entry in entries {
        match entry.kind {
            EntryKind::Arrival(_, Admission::Unexplained { hint: Some(hint) }) => {
                reopening = Some(entry.at + hint)
            }
            EntryKind::Arrival(_, Admission::Unexplained { hint: None }) => is_closed = true,
            EntryKind::Arrival(_, Admission::Admitted) if std::mem::take(&mut is_closed) => {
                reopening = Some(entry.at)
            }
            _ => {}
        }
    }
    reopening
}
