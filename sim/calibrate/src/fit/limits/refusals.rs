//! The limit that best explains which calls were refused, where no header names one.

use fanout_core::{Dimension, LimitReading};

use super::meter::{ChargeKeys, Meter, PERIODS, Recovery, in_flight};
use super::{Basis, Rate};
use crate::fit::sample::mean;
use crate::fit::timeline::TimedCall;

/// The rates of a bucket that are tried, first roughly and then around the best.
const RATES: u32 = 200;
/// They reach this far from the rate of the admitted calls, as a natural logarithm.
const REACH: f64 = 2.5;
/// With this many more refusals, chance lets a wrong limit save as many misses again.
const REFUSALS_PER_MISS: f64 = 25.0;

/// A size for a limit, and how well it parts the refused calls from the admitted.
#[derive(Clone, Copy, Debug)]
pub(super) struct Split {
    pub size: f64,
    /// The standard error of `size`, as a share of it.
    error: f64,
    /// The calls that it would have treated otherwise.
    pub misses: usize,
    /// The refusals that it would have made too.
    pub explained: usize,
}

impl Split {
    /// The best size, given each call's count. A count of calls has a whole size.
    pub fn best(counts: &[f64], calls: &[TimedCall], is_whole: bool) -> Self {
        let rounded = |count: f64| {
            if is_whole { (count - 1e-9).ceil() } else { count }
        };
        let mut points: Vec<_> = counts
            .iter()
            .zip(calls)
            .map(|(&count, call)| (rounded(count), call.is_admitted))
            .collect();
        points.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let refusals = points.iter().filter(|(_, is_admitted)| !is_admitted).count();
        let mut best = Self { size: f64::INFINITY, error: 0.0, misses: refusals, explained: 0 };
        let (mut misses, mut explained) = (points.len() - refusals, refusals);
        for (&(below, is_admitted), &(above, _)) in points.iter().zip(points.iter().skip(1)) {
            (misses, explained) =
                if is_admitted { (misses - 1, explained) } else { (misses + 1, explained - 1) };
            if above > below && misses < best.misses {
                let highest = if is_whole { above - 1.0 } else { above };
                let size = (below + highest) / 2.0;
                let error = (highest - below) / 12_f64.sqrt() / size;
                best = Self {
                    size: if is_whole { size.floor() } else { size },
                    error,
                    misses,
                    explained,
                };
            }
        }
        best
    }

    /// A known size. A count that is within `doubt` of it, as a share, may have gone either way.
    fn at(size: f64, doubt: f64, counts: &[f64], calls: &[TimedCall]) -> Self {
        let (mut misses, mut explained) = (0, 0);
        for (&count, call) in counts.iter().zip(calls) {
            match call.is_admitted {
                true => misses += usize::from(count > size * (1.0 + doubt)),
                false if count > size * (1.0 - doubt) => explained += 1,
                false => misses += 1,
            }
        }
        Self { size, error: 0.0, misses, explained }
    }

    pub fn in_flight(calls: &[TimedCall]) -> Self {
        Self::best(&in_flight(calls), calls, true)
    }
}

/// A rate limit, with how well it does.
#[derive(Clone, Copy, Debug)]
pub(super) struct Candidate {
    pub rate: Rate,
    pub split: Split,
    /// Its misses, plus a part of one for each thing about it that is unusual.
    pub cost: f64,
}

/// The limit that refusals name, if they do.
pub(super) fn named(calls: &[TimedCall]) -> Option<(Dimension, f64)> {
    calls.iter().find_map(|call| call.named)
}

/// The best of all rate limits. `fixed_wait` is what every refusal said to wait, if they agree.
pub(super) fn best_rate(calls: &[TimedCall], fixed_wait: Option<f64>) -> Option<Candidate> {
    use Dimension::{InputTokens, OutputTokens, Requests, Tokens};
    let dimensions = match named(calls) {
        Some((dimension, _)) => vec![dimension],
        None => vec![Requests, Tokens, InputTokens, OutputTokens],
    };
    let mut candidates = Vec::new();
    for dimension in dimensions {
        for rule in ChargeKeys::all(dimension, calls) {
            let meter = Meter::new(rule, calls);
            let periods = fixed_wait.into_iter().chain(PERIODS);
            let windows = periods
                .flat_map(Recovery::windows)
                .map(|window| judge(rule, &meter, window, calls));
            candidates.extend(bucket(rule, &meter, calls));
            candidates.extend(
                windows
                    .map(|window| window.weighed(fixed_wait))
                    .min_by(|a, b| a.cost.total_cmp(&b.cost)),
            );
        }
    }
    candidates
        .into_iter()
        .map(|candidate| candidate.weighed(fixed_wait))
        .min_by(|a, b| a.cost.total_cmp(&b.cost))
}

pub(super) fn judge(
    rule: ChargeKeys,
    meter: &Meter,
    recovery: Recovery,
    calls: &[TimedCall],
) -> Candidate {
    let counts = meter.counts(recovery);
    let is_whole = rule.dimension == Dimension::Requests;
    let split = match named(calls).filter(|&(dimension, _)| dimension == rule.dimension) {
        Some((_, size)) => {
            let doubt = if is_whole { 0.0 } else { LimitReading::ESTIMATE_ERROR };
            Split::at(size, doubt, &counts, calls)
        }
        None => Split::best(&counts, calls, is_whole),
    };
    let rate = Rate {
        rule,
        recovery,
        size: split.size,
        error: split.error,
        basis: Basis::Refusals(split.explained),
    };
    Candidate { rate, split, cost: split.misses as f64 }
}

/// A bucket whose rate is in the middle of those that do best, with their spread as its error.
fn bucket(rule: ChargeKeys, meter: &Meter, calls: &[TimedCall]) -> Option<Candidate> {
    let span = (calls.last()?.start - calls[0].start).max(0.1);
    let mean_rate = Some(meter.total() / span).filter(|&rate| rate > 0.0)?;
    let at =
        |log_rate: f64| judge(rule, meter, Recovery::Bucket { rate: libm::exp(log_rate) }, calls);
    // The logarithms of the rates from `least` to `most` that miss least.
    let best_between = |least: f64, most: f64| {
        let rates =
            (0..=RATES).map(|step| least + (most - least) * f64::from(step) / f64::from(RATES));
        let tried: Vec<_> = rates.map(|rate| (rate, at(rate).split.misses)).collect();
        let fewest = tried.iter().map(|&(_, misses)| misses).min();
        tried
            .iter()
            .filter(|&&(_, misses)| Some(misses) == fewest)
            .map(|&(rate, _)| rate)
            .collect::<Vec<_>>()
    };
    let rough = best_between(libm::log(mean_rate) - REACH, libm::log(mean_rate) + REACH);
    let margin = 4.0 * REACH / f64::from(RATES);
    let best = best_between(rough.first()? - margin, rough.last()? + margin);
    let middle = best[best.len() / 2];
    let mut candidate = at(middle);
    let variance = mean(best.iter().map(|rate| (rate - middle).powi(2)));
    // Each miss is a sign of timing that is off by about one call in the whole run.
    let jitter = (1.0 + candidate.split.misses as f64).sqrt() / calls.len() as f64;
    candidate.rate.error = (variance + jitter * jitter / 4.0).sqrt();
    Some(candidate)
}

impl Candidate {
    fn weighed(self, fixed_wait: Option<f64>) -> Self {
        // A gateway that always names the same wait is naming its window.
        let design = match (self.rate.recovery, fixed_wait) {
            (Recovery::Window { period, lead: None }, Some(wait)) if period == wait => 0.1,
            (Recovery::Window { period, .. }, Some(wait)) if period == wait => 2.5,
            (_, Some(_)) => 4.0,
            (Recovery::Bucket { .. }, None) => 0.3,
            (Recovery::Window { period: 60.0, .. }, None) => 0.6,
            (Recovery::Window { .. }, None) => 1.5,
        };
        let tokens = if self.rate.rule.dimension == Dimension::Requests { 0.0 } else { 1.2 };
        Self {
            cost: self.split.misses as f64
                + (design + tokens) * (1.0 + self.split.explained as f64 / REFUSALS_PER_MISS),
            ..self
        }
    }
}
