//! A gateway's limits: from its headers, from what it refused, or from how calls waited.

mod headers;
mod meter;
mod refusals;
mod write;

use fanout_core::{Dimension, is_telling_wait};
use fanout_gateway::HeaderStyle;

use self::meter::{ChargeKeys, Meter, PERIODS, Recovery, in_flight};
use self::refusals::{Candidate, Split, best_rate, judge, named};
use super::timeline::TimedCall;
use super::waiting::Queue;

/// A stated limit explains a refusal once this share of it is used.
const NEARLY_FULL: f64 = 0.9;

/// What is known of a gateway's limits.
#[derive(Debug)]
pub(super) struct Limits {
    rates: Vec<Rate>,
    /// The most calls at once, with the refusals that show it.
    cap: Option<(f64, usize)>,
    pub queue: Option<Queue>,
    /// The calls that the queue held up.
    waited: usize,
    headers: HeaderStyle,
    /// What every refusal said to wait, if they agree.
    fixed_wait: Option<f64>,
    /// The refusals that the limits account for.
    explained: usize,
    /// The refusals that were examined.
    refusals: usize,
}

/// One rate limit.
#[derive(Clone, Copy, Debug)]
struct Rate {
    rule: ChargeKeys,
    recovery: Recovery,
    /// What it holds when it is whole; infinite if it was never used up.
    size: f64,
    /// Its standard error, as a share of it.
    error: f64,
    basis: Basis,
}

/// What shows a limit, and how much of that there is.
#[derive(Clone, Copy, Debug)]
enum Basis {
    Headers(usize),
    Refusals(usize),
    Spacing,
}

impl Limits {
    pub fn of(calls: &[TimedCall]) -> Self {
        let mut limits = Self {
            rates: headers::stated(calls),
            cap: None,
            queue: Queue::find(calls, &in_flight(calls)),
            waited: 0,
            headers: headers::style(calls),
            fixed_wait: fixed_wait(calls),
            explained: 0,
            refusals: refusals(calls),
        };
        limits.take_spacing(calls);
        let mut rest = limits.unexplained(calls);
        // A cap on calls in flight may stand beside a rate limit.
        for _ in 0..2 {
            limits.explain(&rest);
            rest = limits.unexplained(calls);
        }
        if limits.cap.is_some() && matches!(limits.queue, Some(Queue::Places(_))) {
            // A gateway has one cap, and the one that refuses matters more.
            limits.queue = None;
        }
        limits.explained = limits.refusals - refusals(&rest);
        limits.waited = limits
            .queue
            .map_or(0, |queue| queue.waits(calls).into_iter().filter(|&wait| wait > 0.0).count());
        limits
    }

    /// Calls that are spaced out show a request limit, unless another limit is the better story.
    fn take_spacing(&mut self, calls: &[TimedCall]) {
        let Some(queue @ Queue::Spacing(rate)) = self.queue else {
            return;
        };
        let rule = ChargeKeys::all(Dimension::Requests, calls)[0];
        let spaced = judge(rule, &Meter::new(rule, calls), Recovery::Bucket { rate }, calls);
        let rival = best_rate(calls, self.fixed_wait).filter(|_| self.refusals > 0);
        // Refusals that show a bucket of the same rate are the same limit, and tell its size.
        let is_same = |rival: &Candidate| {
            rival.rate.rule == rule
                && matches!(rival.rate.recovery, Recovery::Bucket { rate: other } if (other / rate - 1.0).abs() < 0.05)
        };
        let fewest = rival
            .map_or(usize::MAX, |rival| rival.split.misses)
            .min(Split::in_flight(calls).misses);
        let same = rival.filter(is_same);
        let fits = same.is_some() || spaced.split.misses <= fewest + 2 + self.refusals / 4;
        if fits && self.rates.is_empty() && named(calls).is_none() {
            self.rates.push(Rate {
                error: queue.rate_error(calls),
                basis: Basis::Spacing,
                size: same.unwrap_or(spaced).rate.size,
                ..spaced.rate
            });
        } else {
            self.queue = None;
        }
    }

    /// Adds the one limit that explains most of the refusals among `calls`, if any does.
    fn explain(&mut self, calls: &[TimedCall]) {
        let open = refusals(calls);
        // A few stray refusals are the noise of timing, once a limit is known.
        if open == 0 || (open < self.refusals && open * 4 <= self.refusals.max(12)) {
            return;
        }
        let is_good = |split: &Split| split.misses * 2 <= open;
        let cap =
            Some(Split::in_flight(calls)).filter(|split| self.cap.is_none() && is_good(split));
        let rate = self.rates.is_empty().then(|| best_rate(calls, self.fixed_wait)).flatten();
        if let Some(candidate) = rate.filter(|_| named(calls).is_some()) {
            return self.rates.push(candidate.rate);
        }
        match (cap, rate.filter(|rate| is_good(&rate.split))) {
            (Some(cap), rate) if rate.is_none_or(|rate| cap.misses as f64 <= rate.cost) => {
                self.cap = Some((cap.size, cap.explained))
            }
            (_, rate) => self.rates.extend(rate.map(|candidate| candidate.rate)),
        }
    }

    /// The calls, without the refusals that the limits so far account for.
    fn unexplained(&self, calls: &[TimedCall]) -> Vec<TimedCall> {
        let rates = self.rates.iter().map(|rate| {
            let slack = if matches!(rate.basis, Basis::Headers(_)) { NEARLY_FULL } else { 1.0 };
            (Meter::new(rate.rule, calls).counts(rate.recovery), rate.size * slack)
        });
        let limits: Vec<_> =
            rates.chain(self.cap.map(|(cap, _)| (in_flight(calls), cap))).collect();
        let is_explained = |index: usize, call: &TimedCall| {
            !call.is_admitted
                && (!call.limits.is_empty()
                    || (call.named.is_some() && !self.rates.is_empty())
                    || limits.iter().any(|(counts, size)| counts[index] > *size))
        };
        calls
            .iter()
            .enumerate()
            .filter(|(index, call)| !is_explained(*index, call))
            .map(|(_, call)| *call)
            .collect()
    }
}

fn refusals(calls: &[TimedCall]) -> usize {
    calls.iter().filter(|call| !call.is_admitted).count()
}

fn fixed_wait(calls: &[TimedCall]) -> Option<f64> {
    let mut waits = calls
        .iter()
        .filter(|call| !call.is_admitted)
        .map(|call| call.retry_after.filter(|_| call.limits.is_empty()));
    let first = waits.next()?.filter(|&wait| is_telling_wait(wait))?;
    let is_usual = refusals(calls) > 1 || named(calls).is_some() || PERIODS.contains(&first);
    (is_usual && waits.all(|wait| wait == Some(first))).then_some(first)
}
