//! A local copy of one limit that headers show.
//!
//! A reading is seconds old when it comes, and rounded. So the meter tracks the limit itself, and
//! each reading only corrects it into the range that the reading allows. There is a tracker for
//! every charging rule that the limit might have. The meter follows the one that is corrected least.

use super::shape::{Reading, Shape, ShapeFinder};
use super::tracker::Tracker;
use super::trust::Trust;
use crate::charging::{AverageCall, ChargingRule};
use crate::history::{Entry, EntryKind, History};
use crate::{Demand, Dimension, LimitReading};

#[derive(Debug)]
pub(super) struct Meter {
    pub dimension: Dimension,
    pub limit: u64,
    pub trust: Trust,
    finder: ShapeFinder,
    shape: Shape,
    /// The latest reading, and the number of its call's entry in the history.
    latest: Option<(u64, Reading)>,
    /// A tracker for each rule, up to that entry.
    trackers: Vec<Tracker>,
    /// The best of them, brought up to the present.
    pub live: Tracker,
}

impl Meter {
    pub fn new(dimension: Dimension, limit: u64) -> Self {
        let trackers: Vec<_> =
            ChargingRule::candidates(dimension).iter().copied().map(Tracker::new).collect();
        let (finder, shape) = (ShapeFinder::new(dimension, limit), Shape::per_minute(limit));
        Self {
            dimension,
            limit,
            trust: Trust::new(),
            finder,
            shape,
            latest: None,
            live: trackers[0],
            trackers,
        }
    }

    /// Follows an entry as it is added to the history.
    #[inline]
    pub fn follow(&mut self, entry: &Entry) {
        self.live.apply(self.shape, entry);
        if let EntryKind::Arrival(..) = entry.kind {
            self.trust.on_sent();
        }
    }

    /// Takes in the header that came for the call at entry `number`.
    #[inline]
    pub fn read(&mut self, history: &History, number: u64, header: &LimitReading) {
        let Some(call) = history.get(number) else {
            return;
        };
        let (reading, shape) = self.finder.observe(call.at, header);
        self.trust.on_reading(self.finder.has_seen_a_level() && !self.live.is_implausible());
        let is_reshaped = shape.differs_from(self.shape);
        let (number, reading) = match self.latest {
            // A stale reading says nothing of the level, but may change what the latest one means.
            Some((latest, _)) if number < latest && !is_reshaped => return,
            Some(latest) if number < latest.0 => latest,
            _ => (number, reading),
        };
        if is_reshaped {
            self.trackers.iter_mut().for_each(|tracker| *tracker = Tracker::new(tracker.rule));
            self.latest = None;
        }
        self.shape = shape;
        self.settle(history, number, reading);
    }

    /// Brings every tracker up to the call at entry `number`, and into line with its reading.
    #[inline]
    fn settle(&mut self, history: &History, number: u64, reading: Reading) {
        let Some(call) = history.get(number) else {
            return;
        };
        let from = self
            .latest
            .replace((number, reading))
            .map_or(history.first(), |(earlier, _)| earlier + 1);
        for tracker in &mut self.trackers {
            history.between(from, number + 1).for_each(|entry| tracker.apply(self.shape, entry));
            tracker.correct(self.shape, self.limit as f64, call, &reading);
        }
        self.live = *self
            .trackers
            .iter()
            .min_by(|a, b| a.error.total_cmp(&b.error))
            .expect("there is a charging rule");
        history
            .between(number + 1, history.end())
            .for_each(|entry| self.live.apply(self.shape, entry));
    }

    /// Whether a refusal's header shows this limit with too little left for the call, by any rule.
    pub fn explains(&self, header: &LimitReading, demand: &Demand) -> bool {
        let rounding = if self.dimension == Dimension::Requests { 0.0 } else { 500.0 };
        let charge =
            self.trackers.iter().map(|tracker| tracker.rule.on_arrival(demand)).fold(1.0, f64::max);
        !self.trust.is_lost()
            && header.limit == self.limit
            && header.remaining as f64 - rounding < charge
    }

    #[inline]
    pub fn ready_at(&mut self, now: f64, demand: &Demand, average: &AverageCall) -> f64 {
        // Only the gateway can say for sure that a call will never fit, and waiting would not help.
        let is_oversize = self.live.rule.on_arrival(demand) > self.limit as f64;
        if is_oversize || self.trust.is_dormant() || self.trust.is_lost() {
            return now;
        }
        let fits_at = self.trust.adjust(now, self.live.fits_at(self.shape, now, demand));
        fits_at.max(self.live.turn_at(self.shape, now, demand, average))
    }
}
