//! Tracks how much of one limit is used, supposing one charging rule.

use super::shape::{Reading, Shape};
use crate::Demand;
use crate::charging::{AverageCall, ChargingRule};
use crate::history::{Admission, Entry, EntryKind};
use crate::limiter::{LimiterKind, Load, window_start};

/// Seconds of leeway for calls that reach the gateway a little closer together than they left.
const LEEWAY: f64 = 0.02;
/// The share of its past error that is kept after each reading.
const MEMORY: f64 = 0.85;
/// A change in the refill, as when a neighbour comes, is believed over about this many seconds.
const REFILL_HORIZON: f64 = 6.0;
/// One reading can be far off, as when a call's end is counted by the gateway before we count it.
const LARGEST_STEP: f64 = 0.15;
const LEAST_REFILL_SHARE: f64 = 0.05;
/// The calls that a running conversation is taken to have left.
const TURNS_LEFT: f64 = 3.0;
/// Seconds before a window ends at which its quota is given to any call.
const LAST_CALL: f64 = 1.5;

#[derive(Clone, Copy, Debug)]
pub(super) struct Tracker {
    pub rule: ChargingRule,
    /// The recent corrections that readings have made.
    pub error: f64,
    read_at: Option<f64>,
    load: Load,
    /// The part of a bucket's refill that others leave to us.
    refill_share: f64,
    /// What a window gives us, or the least that a bucket has been seen to hold.
    size: f64,
}

impl Tracker {
    pub fn new(rule: ChargingRule) -> Self {
        Self {
            rule,
            error: 0.0,
            read_at: None,
            load: Load::default(),
            refill_share: 1.0,
            size: 0.0,
        }
    }

    /// Whether it can only explain the readings by a limit that hardly refills.
    #[inline]
    pub fn is_implausible(&self) -> bool {
        self.refill_share <= 2.0 * LEAST_REFILL_SHARE
    }

    #[inline]
    pub fn apply(&mut self, shape: Shape, entry: &Entry) {
        let kind = self.kind(shape);
        match entry.kind {
            EntryKind::Arrival(demand, Admission::Admitted) => {
                self.load.charge(kind, entry.at, self.rule.on_arrival(&demand));
            }
            EntryKind::Arrival(..) => self.load.charge(kind, entry.at, 0.0),
            EntryKind::End(_) if self.rule == ChargingRule::Requests => {}
            EntryKind::End(ended) => {
                let change = self.rule.at_end(&ended);
                let counts = kind.counts_at_end(ended.arrived, entry.at, change);
                self.load.charge(kind, entry.at, if counts { change } else { 0.0 });
            }
        }
    }

    /// Takes back the charge for a call that was turned away.
    pub fn refund(&mut self, demand: &Demand) {
        self.load.adjust(-self.rule.on_arrival(demand));
    }

    /// Moves just far enough to agree with the reading that came for `call`.
    #[inline]
    pub fn correct(&mut self, shape: Shape, limit: f64, call: &Entry, reading: &Reading) {
        let (least, most) = reading.range(shape);
        if let (Shape::Bucket { .. }, EntryKind::Arrival(demand, Admission::Admitted)) =
            (shape, call.kind)
        {
            self.size = self.size.max((least + self.rule.on_arrival(&demand)).min(limit));
        }
        let left = self.size_under(shape) - self.load.amount();
        let miss = (least - left).max(left - most).max(0.0);
        // A tracker that is too high may be so by the whole of the rounding.
        let correction = if left >= most {
            least.max(most - reading.rounding()) - left
        } else {
            (least - left).max(0.0)
        };
        let elapsed = self.read_at.replace(reading.at).map(|earlier| reading.at - earlier);
        self.error = self.error * MEMORY + miss;
        match (shape, elapsed) {
            (Shape::Bucket { .. }, None) => self.load.adjust(-correction),
            (Shape::Bucket { rate, .. }, Some(elapsed)) => {
                self.load.adjust(-correction);
                let expected_refill =
                    (rate * REFILL_HORIZON.max(elapsed)).max(6.0 * reading.rounding());
                let step = (correction / expected_refill).max(-LARGEST_STEP);
                self.refill_share = (self.refill_share + step).clamp(LEAST_REFILL_SHARE, 1.0);
                // A rule that charges too little can pass for a neighbour, but is the less likely.
                self.error += (1.0 - self.refill_share) * rate * elapsed.min(REFILL_HORIZON) * 0.3;
            }
            (Shape::Window { period, .. }, None) => {
                // Any rule fits one reading of a window of unknown size, but few fit its limit too.
                self.size = self.load.amount() + least.max(0.0);
                let off = (self.size - limit).abs().min((self.size - limit * period / 60.0).abs());
                self.error = (off - reading.rounding()).max(0.0);
            }
            (Shape::Window { .. }, Some(_)) => self.size += correction,
        }
    }

    /// When a call will fit; `now` if it does already.
    #[inline]
    pub fn fits_at(&self, shape: Shape, now: f64, demand: &Demand) -> f64 {
        let used = self.load.at(self.kind(shape), now);
        let (charge, size) = (self.rule.room_needed(demand), self.size_under(shape));
        match shape {
            Shape::Bucket { rate, .. } => {
                let doubt = self.error * (1.0 - MEMORY) * 2.0;
                let wanted = (charge + (doubt + rate * LEEWAY).min(size * 0.25)).min(size);
                now + (wanted - (size - used)).max(0.0) / (rate * self.refill_share)
            }
            Shape::Window { ends, period } => {
                let opens = window_start(now, ends, period) + LEEWAY;
                if used + charge <= size || used == 0.0 { now.max(opens) } else { opens + period }
            }
        }
    }

    /// A window's quota keeps until it ends. So a call that can wait leaves what longer chains may
    /// need before then, or they would stall until the next window.
    #[inline]
    pub fn turn_at(&self, shape: Shape, now: f64, demand: &Demand, average: &AverageCall) -> f64 {
        let (Shape::Window { ends, period }, 1..) = (shape, demand.yields_to) else {
            return now;
        };
        let used = self.load.at(self.kind(shape), now);
        let spare = (self.size - used - self.rule.on_arrival(demand)).max(0.0);
        let turns_each = spare / average.charge(self.rule) / f64::from(demand.yields_to);
        let last_chance = window_start(now, ends, period) + period - LAST_CALL;
        if turns_each >= TURNS_LEFT {
            now
        } else {
            now.max(last_chance - turns_each * average.seconds)
        }
    }

    #[inline]
    fn size_under(&self, shape: Shape) -> f64 {
        match shape {
            Shape::Bucket { size, .. } => size.max(self.size),
            Shape::Window { .. } => self.size,
        }
    }

    #[inline]
    fn kind(&self, shape: Shape) -> LimiterKind {
        match shape {
            Shape::Bucket { rate, .. } => LimiterKind::Bucket { rate: rate * self.refill_share },
            Shape::Window { ends, period } => LimiterKind::Window { period, edge: ends },
        }
    }
}
