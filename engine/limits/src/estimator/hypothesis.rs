//! One hypothesis about a hidden limiter: its kind, its charging rule and a range of sizes.
//!
//! The kind and the rule give the limiter's load at each call, whatever its size. An admission then
//! shows that the size is at least that load, and a refusal that it is less.

use crate::Demand;
use crate::charging::ChargingRule;
use crate::history::Ended;
use crate::limiter::window_start;

/// The likelihood of what a hypothesis rules out. Not zero: there may be a second limit.
const ANOMALY: f64 = 0.002;
/// The relative error in refill rate that a new hypothesis covers.
pub(super) const FIRST_SPREAD: f64 = 0.025;
const FINEST_SPREAD: f64 = 0.004;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum LimiterKind {
    /// Refills by `rate` a second. If `refusals_count`, a refused call empties it.
    Bucket { rate: f64, refusals_count: bool },
    /// Resets at `edge` and each `period` from it.
    Window { period: f64, edge: f64 },
    /// Resets `period` after the call that `opened` it; the next call opens another.
    OpenedByCall { period: f64, opened: f64 },
    /// Each call takes a place until it ends.
    InFlight,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Hypothesis {
    pub weight: f64,
    pub kind: LimiterKind,
    pub rule: ChargingRule,
    load: f64,
    as_of: f64,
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
            load: 0.0,
            as_of: 0.0,
            least,
            most,
            floor: least,
            spread: FIRST_SPREAD,
        }
    }

    /// Narrows a bucket to the middle of its refills, and returns hypotheses for those either side.
    pub fn split(&mut self) -> Option<[Self; 2]> {
        let (LimiterKind::Bucket { rate, refusals_count }, true) =
            (self.kind, self.spread > FINEST_SPREAD)
        else {
            return None;
        };
        self.spread /= 3.0;
        self.weight /= 3.0;
        Some([-2.0, 2.0].map(|side| Self {
            kind: LimiterKind::Bucket { rate: rate * (1.0 + side * self.spread), refusals_count },
            ..*self
        }))
    }

    /// Whether waiting until `at` lets quota go unused, which a full bucket cannot store.
    pub fn is_wasted_by(&self, at: f64) -> bool {
        matches!(self.kind, LimiterKind::Bucket { .. }) && self.load_at(at) == 0.0
    }

    /// The load at `at`, if nothing more is charged.
    #[inline]
    pub fn load_at(&self, at: f64) -> f64 {
        match self.kind {
            LimiterKind::Bucket { rate, .. } => (self.load - (at - self.as_of) * rate).max(0.0),
            LimiterKind::Window { period, edge }
                if self.as_of < window_start(at, edge, period) - 1e-6 =>
            {
                0.0
            }
            LimiterKind::OpenedByCall { period, opened } if at >= opened + period => 0.0,
            LimiterKind::Window { .. }
            | LimiterKind::OpenedByCall { .. }
            | LimiterKind::InFlight => self.load,
        }
    }

    #[inline]
    fn need(&self, at: f64, demand: &Demand) -> f64 {
        self.load_at(at) + self.rule.on_arrival(demand).max(1.0)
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
        if let LimiterKind::OpenedByCall { period, opened } = &mut self.kind
            && at >= *opened + *period
        {
            *opened = at;
        }
    }

    #[inline]
    pub fn on_refused(&mut self, at: f64) {
        if let LimiterKind::Bucket { refusals_count: true, .. } = self.kind
            && self.most.is_finite()
        {
            // It is empty, so whatever its size, the load is now about the size.
            (self.load, self.as_of) = (self.least + 0.05, at);
            self.most = self.least + 0.15;
        }
    }

    #[inline]
    pub fn on_end(&mut self, at: f64, ended: &Ended) {
        let (change, arrived) = (self.rule.at_end(ended), ended.arrived);
        match self.kind {
            LimiterKind::InFlight => self.load = (self.load - 1.0).max(0.0),
            LimiterKind::Window { period, edge }
                if change < 0.0 && arrived < window_start(at, edge, period) => {}
            LimiterKind::OpenedByCall { period, opened }
                if at >= opened + period || (change < 0.0 && arrived < opened) => {}
            _ if change != 0.0 => self.charge(at, change),
            _ => {}
        }
    }

    #[inline]
    fn charge(&mut self, at: f64, amount: f64) {
        let load = self.load_at(at);
        // A bucket that has filled up holds the same whatever its refill.
        if matches!(self.kind, LimiterKind::Bucket { .. }) && load > 0.0 {
            let drift = (self.load - load) * self.spread;
            self.least = (self.least - drift).max(self.floor.min(self.least));
            self.most += drift;
        }
        (self.load, self.as_of) = ((load + amount).max(0.0), at);
    }
}
