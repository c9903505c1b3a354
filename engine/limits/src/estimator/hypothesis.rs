//! One hypothesis about a hidden limiter: its kind, its charging rule and a range of sizes.
//!
//! The kind and the rule give the limiter's load at each call, whatever its size. An admission then
//! shows that the size is at least that load, and a refusal that it is less.

use crate::charging::ChargingRule;
use crate::limiter::{LimiterKind, Load};
use crate::{Demand, Ended};

/// The likelihood of what a hypothesis rules out. Not zero: there may be a second limit.
const ANOMALY: f64 = 0.002;
/// The relative error in refill rate that a new hypothesis covers.
pub(super) const FIRST_SPREAD: f64 = 0.025;
const FINEST_SPREAD: f64 = 0.004;

#[derive(Clone, Copy, Debug)]
pub(super) struct Hypothesis {
    pub weight: f64,
    pub kind: LimiterKind,
    pub rule: ChargingRule,
    /// Whether a refused call empties the bucket.
    pub refusals_count: bool,
    load: Load,
    /// The limiter's size is at least `least` and under `most`.
    least: f64,
    most: f64,
    /// The largest call admitted, which no drift can bring the size below.
    floor: f64,
    /// The relative error in refill rate that it covers. This widens its range of sizes over time.
    spread: f64,
}

impl Hypothesis {
    pub fn new(weight: f64, kind: LimiterKind, rule: ChargingRule, least: f64, most: f64) -> Self {
        Self {
            weight,
            kind,
            rule,
            refusals_count: false,
            load: Load::default(),
            least,
            most,
            floor: least,
            spread: FIRST_SPREAD,
        }
    }

    /// Narrows a bucket to the middle of its refills, and returns hypotheses for those either side.
    pub fn split(&mut self) -> Option<[Self; 2]> {
        let (LimiterKind::Bucket { rate }, true) = (self.kind, self.spread > FINEST_SPREAD) else {
            return None;
        };
        self.spread /= 3.0;
        self.weight /= 3.0;
        Some([-2.0, 2.0].map(|side| Self {
            kind: LimiterKind::Bucket { rate: rate * (1.0 + side * self.spread) },
            ..*self
        }))
    }

    /// Whether waiting until `at` lets quota go unused, which a full bucket cannot store.
    pub fn is_wasted_by(&self, at: f64) -> bool {
        matches!(self.kind, LimiterKind::Bucket { .. }) && self.load.at(self.kind, at) == 0.0
    }

    #[inline]
    fn need(&self, at: f64, demand: &Demand) -> f64 {
        self.load.at(self.kind, at) + self.rule.room_needed(demand)
    }

    /// The chance that a call at `at` would be refused.
    #[inline]
    pub fn risk(&self, at: f64, demand: &Demand) -> f64 {
        self.risk_of(self.need(at, demand))
    }

    /// Small sizes are taken to be likelier than large, so that an open range has a finite sum.
    #[inline]
    fn risk_of(&self, need: f64) -> f64 {
        if need <= self.least + 1e-9 {
            0.0
        } else if need >= self.most {
            1.0
        } else {
            (1.0 - self.least / need) / (1.0 - self.least / self.most)
        }
    }

    /// Learns that a call at `at` was, or would have been, admitted.
    #[inline]
    pub fn learn_admission(&mut self, at: f64, demand: &Demand) {
        let need = self.need(at, demand);
        self.weight *= (1.0 - self.risk_of(need)).max(ANOMALY);
        self.least = self.least.max(need);
        self.floor = self.floor.max(self.rule.on_arrival(demand));
        if self.most <= need {
            self.most = need + self.floor;
        }
    }

    /// Learns that a call at `at` was, or would have been, refused.
    #[inline]
    pub fn learn_refusal(&mut self, at: f64, demand: &Demand) {
        let need = self.need(at, demand);
        self.weight *= self.risk_of(need).max(ANOMALY);
        if need > self.floor {
            self.most = self.most.min(need);
            if self.least >= need - 1e-9 {
                self.least = (need - self.floor).max(self.floor);
            }
        }
    }

    #[inline]
    pub fn on_admitted(&mut self, at: f64, demand: &Demand) {
        self.charge(at, self.rule.on_arrival(demand));
        self.kind.open_window(at);
    }

    #[inline]
    pub fn on_refused(&mut self, at: f64) {
        if self.refusals_count && self.most.is_finite() {
            // It is empty, so whatever its size, the load is now about the size.
            self.load.set(at, self.least + 0.05);
            self.most = self.least + 0.15;
        }
    }

    #[inline]
    pub fn on_end(&mut self, at: f64, ended: &Ended) {
        let change = self.rule.at_end(ended);
        if self.kind == LimiterKind::InFlight {
            self.load.adjust(-1.0);
        } else if change != 0.0 && self.kind.counts_at_end(ended.arrived, at, change) {
            self.charge(at, change);
        }
    }

    #[inline]
    fn charge(&mut self, at: f64, amount: f64) {
        let load = self.load.at(self.kind, at);
        // A bucket that has filled up holds the same whatever its refill.
        if matches!(self.kind, LimiterKind::Bucket { .. }) && load > 0.0 {
            let drift = (self.load.amount() - load) * self.spread;
            self.least = (self.least - drift).max(self.floor.min(self.least));
            self.most += drift;
        }
        self.load.set(at, load + amount);
    }
}
