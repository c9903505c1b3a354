//! Many theories of a hidden rate limit, weighed by how well each foretold what happened.

use super::hints::Hints;
use super::priors;
use super::theory::{Law, Theory};
use crate::pacing::history::{Entry, Fate, Step};
use crate::pacing::tariff::Tariff;
use crate::pacing::{Demand, TRANSIT};

/// A theory that falls this far behind is dropped.
const NEGLIGIBLE: f64 = 1e-4;
/// When no more than this many are left, they are split into finer ones.
const FEW: usize = 30;
/// Thinning leaves about half this many.
const MANY: usize = 200;
/// The risk of refusal at which calls go.
const USUAL_RISK: f64 = 0.01;
/// The same where waiting to be sure wastes quota.
const BRISK_RISK: f64 = 0.15;
/// The risk at which a call goes when being sure would take too long. It about halves the doubt.
const PROBING_RISK: f64 = 0.55;
/// Seconds for which a busy machine may stand still.
const PAUSE: f64 = 0.25;
/// The seconds that a probe must be expected to save.
const WORTH_A_REFUSAL: f64 = 5.0;
/// How far ahead to look, in seconds: past the longest window.
const HORIZON: f64 = 64.0;

#[derive(Clone, Debug, Default)]
pub(super) struct Theories {
    all: Vec<Theory>,
    pub hints: Hints,
}

impl Theories {
    pub fn all<'a>(entries: impl Iterator<Item = &'a Entry> + Clone, hints: Hints) -> Self {
        let mut theories = Self { all: priors::theories(entries), hints };
        theories.normalise();
        theories
    }

    /// Follows an entry without judging any theory by it.
    pub fn follow(&mut self, entry: &Entry) {
        for theory in &mut self.all {
            match entry.step {
                Step::Arrival(demand, Fate::Admitted) => theory.on_admitted(entry.at, &demand),
                Step::Arrival(_, Fate::Unexplained { .. }) => theory.on_refused(entry.at),
                Step::Arrival(_, Fate::Explained) => {}
                Step::End(ended) => theory.on_end(entry.at, &ended),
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
            let finer: Vec<_> = self.all.iter_mut().filter_map(Theory::split).flatten().collect();
            self.all.extend(finer);
        }
        likelihood
    }

    fn weigh(&mut self, learn: impl Fn(&mut Theory)) -> f64 {
        self.all.iter_mut().for_each(learn);
        self.normalise()
    }

    fn normalise(&mut self) -> f64 {
        let (total, best) = self.all.iter().fold((0.0, 0.0_f64), |(total, best), theory| {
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
        Self { all: thinned(&self.all, USUAL_RISK / 2.0), ..*self }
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
        self.all.iter().map(|theory| theory.weight * theory.risk(at, demand)).sum()
    }

    /// Whether a call at `at` should have fitted, but not if the one before was delayed on its way.
    pub fn is_near_miss(&self, at: f64, demand: &Demand) -> bool {
        self.risk(at, demand) <= BRISK_RISK && self.risk(at - TRANSIT, demand) > 0.5
    }

    /// The same for a call that was sure to fit, and a machine on the way that paused.
    pub fn could_be_pause(&self, at: f64, demand: &Demand) -> bool {
        self.risk(at, demand) <= USUAL_RISK && self.risk(at - PAUSE, demand) > 0.5
    }

    /// When to send a call: when it is fairly safe or, if that is long after it is likely, as a probe.
    pub fn ready_at(&self, now: f64, demand: &Demand) -> f64 {
        let counting = self
            .all
            .iter()
            .filter(|theory| matches!(theory.law, Law::Bucket { refusals_count: true, .. }));
        let refusals_count = counting.map(|theory| theory.weight).sum::<f64>() > 0.5;
        let safe = self.first_time_under(USUAL_RISK, now, demand);
        let worth_waiting = self.usual_gap(demand) * if refusals_count { 4.0 } else { 2.0 };
        let patience = worth_waiting.max(1.0).max(0.8 * self.hints.cost());
        let wasteful =
            self.all.iter().filter(|theory| theory.is_wasted_by(safe)).map(|theory| theory.weight);
        if now < safe && safe < now + patience && wasteful.sum::<f64>() > 0.4 {
            return self.first_time_under(BRISK_RISK, now, demand);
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
            Some(Theory { law: Law::Bucket { rate, .. }, tariff, weight, .. }) if *weight > 0.1 => {
                tariff.on_arrival(demand) / rate
            }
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
            *(if is_under(middle) { &mut late } else { &mut early }) = middle;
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
        let weightiest = run.filter(|other| other.weight >= theory.weight).unwrap_or(theory);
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
