//! Many theories of a hidden rate limit, weighed by how well each foretold what happened.

use super::Demand;
use super::hints::Hints;
use super::history::{Entry, Fate, Step};
use super::tariff::{InputRule, OutputRule, Tariff};
use super::theory::{FIRST_SPREAD, Law, Theory};
use crate::Dimension;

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
/// A theory that falls this far behind is dropped.
const NEGLIGIBLE: f64 = 1e-4;
/// When no more than this many are left, they are split into finer ones.
const FEW: usize = 30;
/// Thinning leaves about half this many.
const MANY: usize = 200;
/// The risk of refusal at which calls go.
const USUAL_RISK: f64 = 0.01;
/// The same where a refusal uses up a request.
const COSTLY_RISK: f64 = 0.01;
/// The same where waiting to be sure wastes quota.
const BRISK_RISK: f64 = 0.15;
/// The risk at which a call goes when being sure would take too long. It about halves the doubt.
const PROBING_RISK: f64 = 0.55;
/// Seconds by which one call may take longer than another to reach the gateway, added to long waits.
const TRANSIT: f64 = 0.03;
/// The seconds that a probe must be expected to save.
const WORTH_A_REFUSAL: f64 = 5.0;
/// How far ahead to look, in seconds: past the longest window.
const HORIZON: f64 = 64.0;

#[derive(Clone, Debug, Default)]
pub(super) struct Theories {
    all: Vec<Theory>,
    pub hints: Hints,
    last_call: f64,
}

impl Theories {
    /// Every kind of limiter that could matter to calls like those in `entries`.
    pub fn all<'a>(entries: impl Iterator<Item = &'a Entry> + Clone, hints: Hints) -> Self {
        let edge = last_reopening(entries.clone());
        let longest_hint = entries.clone().filter_map(Entry::hint).reduce(f64::max);
        let has_cache = entries
            .clone()
            .any(|entry| matches!(entry.step, Step::Arrival(demand, _) if demand.cached > 0));
        let mut theories = vec![Theory::new(
            0.05,
            Law::InFlight,
            Tariff::Requests,
            1.0,
            f64::INFINITY,
        )];
        for &tariff in [Tariff::Requests]
            .iter()
            .chain(Tariff::candidates(Dimension::Tokens))
        {
            let prior = match tariff {
                Tariff::Requests => 1.0,
                Tariff::Tokens(InputRule::Uncached, _) if !has_cache => continue,
                Tariff::Tokens(_, OutputRule::Refunded) => 0.05,
                Tariff::Tokens(..) => 0.12,
            };
            let usual_call = usual_charge(tariff, entries.clone());
            theories.extend(buckets(prior, tariff, usual_call));
            theories.extend(windows(prior * 0.4, tariff, usual_call, edge, longest_hint));
        }
        let mut theories = Self {
            all: theories,
            hints,
            last_call: 0.0,
        };
        theories.normalise();
        theories
    }

    /// Follows an entry without judging any theory by it.
    pub fn follow(&mut self, entry: &Entry) {
        if let Step::Arrival(..) = entry.step {
            self.last_call = entry.at;
        }
        for theory in &mut self.all {
            match entry.step {
                Step::Arrival(demand, Fate::Admitted) => theory.on_admitted(entry.at, &demand),
                Step::Arrival(_, Fate::Unexplained { .. }) => theory.on_refused(entry.at),
                Step::Arrival(_, Fate::Explained) => {}
                Step::End {
                    arrived,
                    max_tokens,
                    output,
                } => theory.on_end(entry.at, arrived, max_tokens, output),
            }
        }
    }

    /// Weighs the theories by an entry and follows it. Returns how likely they had thought it.
    pub fn learn(&mut self, entry: &Entry) -> f64 {
        let likelihood = match entry.step {
            Step::Arrival(demand, Fate::Admitted) => {
                self.weigh(|theory| theory.learn_admission(entry.at, &demand))
            }
            Step::Arrival(demand, Fate::Unexplained { .. }) => {
                self.weigh(|theory| theory.learn_refusal(entry.at, &demand))
            }
            _ => 1.0,
        };
        self.follow(entry);
        if let Step::Arrival(demand, Fate::Unexplained { hint: Some(hint) }) = entry.step {
            // A hint in whole seconds brackets the moment at which the call would fit.
            self.hints.observe(entry.at, hint);
            if hint > 1.0 && self.hints == Hints::Varying {
                self.weigh(|theory| theory.learn_refusal(entry.at + hint - 1.0, &demand));
            }
            self.weigh(|theory| {
                // Places in flight come free as calls end, not with time.
                if theory.law != Law::InFlight {
                    theory.learn_admission(entry.at + hint, &demand);
                }
            });
        }
        if self.all.len() <= FEW {
            let finer: Vec<_> = self
                .all
                .iter_mut()
                .filter_map(Theory::split)
                .flatten()
                .collect();
            self.all.extend(finer);
        }
        likelihood
    }

    fn weigh(&mut self, learn: impl Fn(&mut Theory)) -> f64 {
        self.all.iter_mut().for_each(learn);
        self.normalise()
    }

    fn normalise(&mut self) -> f64 {
        let (total, best) = self
            .all
            .iter()
            .fold((0.0, 0.0_f64), |(total, best), theory| {
                (total + theory.weight, best.max(theory.weight))
            });
        self.all.retain_mut(|theory| {
            let is_kept = theory.weight >= best * NEGLIGIBLE;
            theory.weight /= total;
            is_kept
        });
        total
    }

    /// Lets a sample stand for theories that calls never come near, and so cannot tell apart.
    pub fn thin(&mut self) {
        if self.all.len() > MANY {
            self.all = thinned(&self.all, 2.0 / MANY as f64);
        }
    }

    /// A sample that is fine enough to decide by.
    pub fn leading(&self) -> Self {
        Self {
            all: thinned(&self.all, USUAL_RISK / 2.0),
            ..*self
        }
    }

    /// Whether they agree that only the number and timing of requests matter.
    pub fn count_only_requests(&self) -> bool {
        let others = self
            .all
            .iter()
            .filter(|theory| theory.tariff != Tariff::Requests || theory.law == Law::InFlight);
        others.map(|theory| theory.weight).sum::<f64>() < USUAL_RISK
    }

    /// The chance that a call at `at` would be refused.
    pub fn risk(&self, at: f64, demand: &Demand) -> f64 {
        self.all
            .iter()
            .map(|theory| theory.weight * theory.risk(at, demand))
            .sum()
    }

    /// When to send a call: when it is fairly safe or, if that is long after it is likely, as a probe.
    pub fn ready_at(&self, now: f64, demand: &Demand) -> f64 {
        let counting = self.all.iter().filter(|theory| {
            matches!(
                theory.law,
                Law::Bucket {
                    refusals_count: true,
                    ..
                }
            )
        });
        let refusals_count = counting.map(|theory| theory.weight).sum::<f64>() > 0.5;
        let safe = self.first_time_under(
            if refusals_count {
                COSTLY_RISK
            } else {
                USUAL_RISK
            },
            now,
            demand,
        );
        let worth_waiting = self.usual_gap(demand) * if refusals_count { 4.0 } else { 2.0 };
        let patience = worth_waiting.max(1.0).max(0.8 * self.hints.cost());
        let wasteful = self
            .all
            .iter()
            .filter(|theory| theory.is_wasted_by(safe))
            .map(|theory| theory.weight);
        if now < safe && safe < now + patience && wasteful.sum::<f64>() > 0.4 {
            let brisk = self.first_time_under(BRISK_RISK, now, demand);
            if safe - self.last_call > (brisk - self.last_call) * 1.1 {
                return brisk;
            }
        }
        // The more time a probe could save, the poorer the odds that it is worth.
        let probing_risk = (1.0 - WORTH_A_REFUSAL / (safe - now).min(HORIZON)).max(PROBING_RISK);
        if safe - now <= patience
            || self.risk((safe - patience).min(now + HORIZON), demand) > probing_risk
        {
            return safe;
        }
        self.first_time_under(probing_risk, now, demand)
    }

    /// The seconds that the likeliest theory needs to refill for one call, if it is a bucket.
    fn usual_gap(&self, demand: &Demand) -> f64 {
        match self.all.iter().max_by(|a, b| a.weight.total_cmp(&b.weight)) {
            Some(Theory {
                law: Law::Bucket { rate, .. },
                tariff,
                weight,
                ..
            }) if *weight > 0.1 => tariff.on_arrival(demand) / rate,
            _ => 0.0,
        }
    }

    fn first_time_under(&self, risk: f64, now: f64, demand: &Demand) -> f64 {
        let is_under = |wait: f64| self.risk(now + wait, demand) <= risk;
        if is_under(0.0) {
            return now;
        }
        let (mut early, mut late) = (0.0, 0.25);
        while !is_under(late) {
            if late >= HORIZON {
                return f64::INFINITY;
            }
            (early, late) = (late, late * 4.0);
        }
        while late - early > (late * 0.01).max(0.002) {
            let middle = (early + late) / 2.0;
            *(if is_under(middle) {
                &mut late
            } else {
                &mut early
            }) = middle;
        }
        now + late + if late > 1.0 { TRANSIT } else { 0.0 }
    }
}

/// Merges runs of light theories into the weightiest of each, until each weighs at least `least`.
fn thinned(theories: &[Theory], least: f64) -> Vec<Theory> {
    let (mut kept, mut run, mut weight) = (Vec::new(), None::<&Theory>, 0.0);
    for theory in theories {
        if theory.weight >= least {
            kept.push(*theory);
            continue;
        }
        let weightiest = run
            .filter(|other| other.weight >= theory.weight)
            .unwrap_or(theory);
        (run, weight) = (Some(weightiest), weight + theory.weight);
        if weight >= least {
            let mut merged = *weightiest;
            merged.weight = std::mem::take(&mut weight);
            kept.push(merged);
            run = None;
        }
    }
    kept
}

fn buckets(prior: f64, tariff: Tariff, usual_call: f64) -> impl Iterator<Item = Theory> {
    let step = 1.0 + 2.0 * FIRST_SPREAD;
    let rates = std::iter::successors(Some(SLOWEST), move |rate| Some(rate * step))
        .take_while(|&rate| rate < FASTEST);
    let weight = prior / rates.clone().count() as f64;
    let variants: &[(bool, f64)] = if tariff == Tariff::Requests {
        &[(false, 0.7), (true, 0.3)]
    } else {
        &[(false, 1.0)]
    };
    rates.flat_map(move |calls| {
        let rate = calls * usual_call;
        // No limit holds much over a minute of its quota.
        let most = rate * 70.0 + usual_call;
        variants.iter().map(move |&(refusals_count, share)| {
            Theory::new(
                weight * share,
                Law::Bucket {
                    rate,
                    refusals_count,
                },
                tariff,
                least_size(tariff, usual_call),
                most,
            )
        })
    })
}

/// Windows that the run's first call opened, that were seen to open at `seen_edge`, that follow some
/// clock of their own, or that each wait for a call. One may be as long as the longest wait hint.
fn windows(
    prior: f64,
    tariff: Tariff,
    usual_call: f64,
    seen_edge: Option<f64>,
    longest_hint: Option<f64>,
) -> impl Iterator<Item = Theory> {
    let total: f64 = WINDOWS.iter().map(|&(_, weight, _)| weight).sum();
    let hinted = longest_hint
        .filter(|&hint| hint > 1.0)
        .map(|hint| (hint, total / 2.0, 1));
    WINDOWS
        .into_iter()
        .chain(hinted)
        .flat_map(move |(period, weight, offsets)| {
            let on_own_clock = (1..offsets).map(move |offset| {
                (
                    period * f64::from(offset) / f64::from(offsets),
                    0.3 / f64::from(offsets),
                )
            });
            let edges = [(0.0, 0.4)]
                .into_iter()
                .chain(seen_edge.map(|edge| (edge, 0.15)))
                .chain(on_own_clock);
            let by_call = Law::OpenedByCall {
                period: period - 1e-3,
                opened: f64::NEG_INFINITY,
            };
            let laws = edges
                .map(move |(edge, share)| (Law::Window { period, edge }, share))
                .chain([(by_call, 0.3)]);
            laws.map(move |(law, share)| {
                Theory::new(
                    prior * share * weight / total,
                    law,
                    tariff,
                    least_size(tariff, usual_call),
                    f64::INFINITY,
                )
            })
        })
}

/// No one sets a limit that holds far less than a call.
fn least_size(tariff: Tariff, usual_call: f64) -> f64 {
    if tariff == Tariff::Requests {
        1.0
    } else {
        usual_call * 0.7
    }
}

fn usual_charge<'a>(tariff: Tariff, entries: impl Iterator<Item = &'a Entry>) -> f64 {
    let (mut calls, mut charged, mut ends, mut settled, mut caps) = (0.0, 0.0, 0.0, 0.0, 0.0);
    for entry in entries {
        match entry.step {
            Step::Arrival(demand, _) => {
                (calls, charged, caps) = (
                    calls + 1.0,
                    charged + tariff.on_arrival(&demand),
                    caps + demand.max_tokens as f64,
                )
            }
            Step::End {
                max_tokens, output, ..
            } => (ends, settled) = (ends + 1.0, settled + tariff.at_end(max_tokens, output)),
        }
    }
    let cap = (caps / f64::max(calls, 1.0)) as u64;
    let at_end = if ends > 0.0 {
        settled / ends
    } else {
        tariff.at_end(cap, cap / 8)
    };
    (charged / f64::max(calls, 1.0) + at_end).max(1.0)
}

/// The latest moment at which the limiter was seen, or said, to admit calls again.
fn last_reopening<'a>(entries: impl Iterator<Item = &'a Entry>) -> Option<f64> {
    let (mut is_closed, mut reopening) = (false, None);
    for entry in entries {
        match entry.step {
            Step::Arrival(_, Fate::Unexplained { hint: Some(hint) }) => {
                reopening = Some(entry.at + hint)
            }
            Step::Arrival(_, Fate::Unexplained { hint: None }) => is_closed = true,
            Step::Arrival(_, Fate::Admitted) if std::mem::take(&mut is_closed) => {
                reopening = Some(entry.at)
            }
            _ => {}
        }
    }
    reopening
}
