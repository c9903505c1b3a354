//! A particle filter over hidden rate limits.
//!
//! Each particle is a [`Hypothesis`], weighted by how well it predicted each admission and refusal.
//! The particles start on a grid and are resampled without random draws, so results repeat.

use super::hints::Hints;
use super::hypothesis::Hypothesis;
use super::priors;
use crate::charging::ChargingRule;
use crate::history::{Admission, Entry, EntryKind};
use crate::limiter::LimiterKind;
use crate::{Demand, TRANSIT};

/// A hypothesis with less than this share of the best one's weight is dropped.
const NEGLIGIBLE: f64 = 1e-4;
/// When no more than this many are left, they are split into finer ones.
const FEW: usize = 30;
/// Resampling leaves about half this many.
const MANY: usize = 200;
/// The risk of refusal at which calls go.
const USUAL_RISK: f64 = 0.01;
/// The risk at which calls go when a longer wait would waste quota.
const HURRIED_RISK: f64 = 0.15;
/// The risk at which a call goes when being sure would take too long. It about halves the doubt.
const PROBING_RISK: f64 = 0.55;
/// Seconds for which a busy machine may stand still.
const PAUSE: f64 = 0.25;
/// The seconds that a probe must be expected to save.
const WORTH_A_REFUSAL: f64 = 5.0;
/// How far ahead to look, in seconds: past the longest window.
const HORIZON: f64 = 64.0;

#[derive(Clone, Debug, Default)]
pub(super) struct ParticleFilter {
    all: Vec<Hypothesis>,
    pub hints: Hints,
}

impl ParticleFilter {
    pub fn from_priors<'a>(entries: impl Iterator<Item = &'a Entry> + Clone, hints: Hints) -> Self {
        let mut filter = Self { all: priors::hypotheses(entries), hints };
        filter.normalise();
        filter
    }

    /// Follows an entry without changing any weight.
    pub fn follow(&mut self, entry: &Entry) {
        for hypothesis in &mut self.all {
            match entry.kind {
                EntryKind::Arrival(demand, Admission::Admitted) => {
                    hypothesis.on_admitted(entry.at, &demand)
                }
                EntryKind::Arrival(_, Admission::Unexplained { .. }) => {
                    hypothesis.on_refused(entry.at)
                }
                EntryKind::Arrival(_, Admission::Explained) => {}
                EntryKind::End(ended) => hypothesis.on_end(entry.at, &ended),
            }
        }
    }

    /// Weighs the hypotheses by an entry and follows it. Returns the entry's likelihood.
    pub fn learn(&mut self, entry: &Entry) -> f64 {
        let likelihood = match entry.kind {
            EntryKind::Arrival(demand, Admission::Admitted) => {
                self.weigh(|hypothesis| hypothesis.learn_admission(entry.at, &demand))
            }
            EntryKind::Arrival(demand, Admission::Unexplained { .. }) => {
                self.weigh(|hypothesis| hypothesis.learn_refusal(entry.at, &demand))
            }
            _ => 1.0,
        };
        self.follow(entry);
        if let EntryKind::Arrival(demand, Admission::Unexplained { hint: Some(hint) }) = entry.kind
        {
            // A hint in whole seconds brackets the moment at which the call would fit.
            self.hints.observe(entry.at, hint);
            if hint > 1.0 && self.hints == Hints::Varying {
                self.weigh(|hypothesis| hypothesis.learn_refusal(entry.at + hint - 1.0, &demand));
            }
            self.weigh(|hypothesis| {
                // Places in flight come free as calls end, not with time.
                if hypothesis.kind != LimiterKind::InFlight {
                    hypothesis.learn_admission(entry.at + hint, &demand);
                }
            });
        }
        if self.all.len() <= FEW {
            let finer: Vec<_> =
                self.all.iter_mut().filter_map(Hypothesis::split).flatten().collect();
            self.all.extend(finer);
        }
        likelihood
    }

    fn weigh(&mut self, learn: impl Fn(&mut Hypothesis)) -> f64 {
        self.all.iter_mut().for_each(learn);
        self.normalise()
    }

    fn normalise(&mut self) -> f64 {
        let (total, best) = self.all.iter().fold((0.0, 0.0_f64), |(total, best), hypothesis| {
            (total + hypothesis.weight, best.max(hypothesis.weight))
        });
        self.all.retain_mut(|hypothesis| {
            let is_kept = hypothesis.weight >= best * NEGLIGIBLE;
            hypothesis.weight /= total;
            is_kept
        });
        total
    }

    /// Reduces the number of hypotheses. Calls that stay far below a limit never rule any out.
    pub fn resample(&mut self) {
        if self.all.len() > MANY {
            self.all = resampled(&self.all, 2.0 / MANY as f64);
        }
    }

    /// A sample that is fine enough to decide by.
    pub fn sample(&self) -> Self {
        Self { all: resampled(&self.all, USUAL_RISK / 2.0), ..*self }
    }

    /// Whether they agree that only the number and timing of requests matter.
    pub fn count_only_requests(&self) -> bool {
        let others = self.all.iter().filter(|hypothesis| {
            hypothesis.rule != ChargingRule::Requests || hypothesis.kind == LimiterKind::InFlight
        });
        others.map(|hypothesis| hypothesis.weight).sum::<f64>() < USUAL_RISK
    }

    /// The chance that a call at `at` would be refused.
    pub fn risk(&self, at: f64, demand: &Demand) -> f64 {
        self.all.iter().map(|hypothesis| hypothesis.weight * hypothesis.risk(at, demand)).sum()
    }

    /// Whether a call at `at` should have fitted, but not if the one before was delayed on its way.
    pub fn is_near_miss(&self, at: f64, demand: &Demand) -> bool {
        self.risk(at, demand) <= HURRIED_RISK && self.risk(at - TRANSIT, demand) > 0.5
    }

    /// Whether a call at `at` was sure to fit, unless a machine on the way had paused.
    pub fn could_be_pause(&self, at: f64, demand: &Demand) -> bool {
        self.risk(at, demand) <= USUAL_RISK && self.risk(at - PAUSE, demand) > 0.5
    }

    /// When to send a call: when it is fairly safe or, if that is long after it is likely, as a probe.
    pub fn ready_at(&self, now: f64, demand: &Demand) -> f64 {
        let counting = self.all.iter().filter(|hypothesis| hypothesis.refusals_count);
        let refusals_count = counting.map(|hypothesis| hypothesis.weight).sum::<f64>() > 0.5;
        let safe = self.first_time_under(USUAL_RISK, now, demand);
        let worth_waiting = self.usual_gap(demand) * if refusals_count { 4.0 } else { 2.0 };
        let patience = worth_waiting.max(1.0).max(0.8 * self.hints.cost());
        let wasteful = self
            .all
            .iter()
            .filter(|hypothesis| hypothesis.is_wasted_by(safe))
            .map(|hypothesis| hypothesis.weight);
        if now < safe && safe < now + patience && wasteful.sum::<f64>() > 0.4 {
            return self.first_time_under(HURRIED_RISK, now, demand);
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

    /// The seconds that the likeliest hypothesis needs to refill for one call, if it is a bucket.
    fn usual_gap(&self, demand: &Demand) -> f64 {
        match self.all.iter().max_by(|a, b| a.weight.total_cmp(&b.weight)) {
            Some(Hypothesis { kind: LimiterKind::Bucket { rate }, rule, weight, .. })
                if *weight > 0.1 =>
            {
                rule.on_arrival(demand) / rate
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

/// Merges neighbouring light hypotheses into the heaviest of them, until each weighs `least`.
fn resampled(hypotheses: &[Hypothesis], least: f64) -> Vec<Hypothesis> {
    let (mut kept, mut run, mut weight) = (Vec::new(), None::<&Hypothesis>, 0.0);
    for hypothesis in hypotheses {
        if hypothesis.weight >= least {
            kept.push(*hypothesis);
            continue;
        }
        let heaviest = run.filter(|other| other.weight >= hypothesis.weight).unwrap_or(hypothesis);
        (run, weight) = (Some(heaviest), weight + hypothesis.weight);
        if weight >= least {
            let mut merged = *heaviest;
            merged.weight = std::mem::take(&mut weight);
            kept.push(merged);
            run = None;
        }
    }
    kept
}
