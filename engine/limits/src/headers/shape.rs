//! How a limit recovers, worked out from the way its `reset` header moves.

use crate::limiter::window_start;
use crate::{Dimension, LimitReading};

/// The share of an explanation's past error that is kept after each reading.
const MEMORY: f64 = 0.9;
/// After this many readings a bucket is only checked against some of them, to save time.
const SETTLED_AFTER: u32 = 128;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Shape {
    /// Refills by `rate` a second, up to `size`.
    Bucket { rate: f64, size: f64 },
    /// Whole again at `ends`, and each `period` before and after.
    Window { ends: f64, period: f64 },
}

/// A header's reading, with its rounding made explicit. Times are seconds.
#[derive(Clone, Copy, Debug)]
pub(super) struct Reading {
    pub at: f64,
    /// What was left lay between these.
    least: f64,
    most: f64,
    reset: f64,
    /// How far `reset` may have been rounded up.
    tick: f64,
    /// A reading of zero hides how far the limit was overdrawn.
    may_be_overdrawn: bool,
}

impl Reading {
    /// The width of its rounding.
    #[inline]
    pub fn rounding(&self) -> f64 {
        self.most - self.least
    }

    /// The least and the most that was left. A bucket's reset can tell more finely than the count,
    /// and is all there is to go by below zero.
    #[inline]
    pub fn range(&self, shape: Shape) -> (f64, f64) {
        let least = if self.may_be_overdrawn { f64::MIN } else { self.least };
        let Shape::Bucket { rate, size } = shape else {
            return (least, self.most);
        };
        let (by_reset, rounding) = (size - self.reset * rate, self.tick * rate);
        if self.may_be_overdrawn || (rounding < self.rounding() && by_reset + rounding > least) {
            let most = (by_reset + rounding).min(self.most);
            ((most - rounding).max(least), most)
        } else {
            (least, self.most)
        }
    }
}

impl Shape {
    /// What a limit per minute is taken to be until headers show more.
    #[inline]
    pub fn per_minute(limit: u64) -> Self {
        Self::Bucket { rate: limit as f64 / 60.0, size: limit as f64 }
    }

    /// Whether trackers kept under `self` would put calls in the wrong place under `other`.
    #[inline]
    pub fn differs_from(self, other: Self) -> bool {
        match (self, other) {
            (Self::Bucket { .. }, Self::Bucket { .. }) => false,
            (
                Self::Window { ends, period },
                Self::Window { ends: other_ends, period: other_period },
            ) => {
                period != other_period
                    || ends + 0.02 - window_start(ends + 0.02, other_ends, period) > 0.04
            }
            _ => true,
        }
    }
}

/// Three explanations of a limit's readings, and how badly each has predicted the next `reset`.
#[derive(Debug)]
pub(super) struct ShapeFinder {
    limit: f64,
    counts_tokens: bool,
    rounds_to_thousands: bool,
    rounds_to_seconds: bool,
    readings: u32,
    best: Option<Shape>,
    last: Option<Reading>,
    /// A bucket that refills by the stated limit each minute, whatever its size.
    per_minute_error: f64,
    per_minute_size: f64,
    /// The most that it can hold, going by readings that show nothing left.
    size_if_empty: f64,
    /// A bucket of the stated size, whatever its refill, which the deepest reading measures best.
    sized_error: f64,
    deepest: Option<Reading>,
    window_error: f64,
    window_ends: f64,
    window_period: f64,
}

impl ShapeFinder {
    pub fn new(dimension: Dimension, limit: u64) -> Self {
        let counts_tokens = dimension != Dimension::Requests;
        Self {
            limit: limit as f64,
            counts_tokens,
            rounds_to_thousands: counts_tokens,
            rounds_to_seconds: true,
            readings: 0,
            best: None,
            last: None,
            per_minute_error: 0.0,
            per_minute_size: 0.0,
            size_if_empty: limit as f64,
            sized_error: 0.0,
            deepest: None,
            window_error: 0.0,
            window_ends: 0.0,
            window_period: 0.0,
        }
    }

    /// Takes in a header that described the limit at `at`.
    #[inline]
    pub fn observe(&mut self, at: f64, header: &LimitReading) -> (Reading, Shape) {
        let reset = header.reset.unwrap_or_default();
        self.rounds_to_thousands &= header.remaining.is_multiple_of(1000);
        self.rounds_to_seconds &= reset.0.is_multiple_of(1_000_000);
        let remaining = header.remaining as f64;
        let (below, above) = if self.rounds_to_thousands { (500.0, 500.0) } else { (0.0, 1.0) };
        let reading = Reading {
            at,
            least: (remaining - below).max(0.0),
            most: remaining + above,
            reset: reset.as_secs_f64(),
            tick: if self.rounds_to_seconds { 1.0 } else { 0.001 },
            may_be_overdrawn: self.counts_tokens && header.remaining == 0,
        };
        self.readings += 1;
        let is_known = self.readings > SETTLED_AFTER && !self.readings.is_multiple_of(8);
        if let Some(bucket @ Shape::Bucket { .. }) = self.best.filter(|_| is_known) {
            return (reading, bucket);
        }
        self.score(&reading);
        self.measure(&reading);
        (reading, *self.best.insert(self.shape()))
    }

    /// Whether any reading has shown something left. If none does, there is little to learn from.
    pub fn has_seen_a_level(&self) -> bool {
        self.deepest.is_some()
    }

    #[inline]
    fn score(&mut self, reading: &Reading) {
        let (Some(last), Some(deepest)) = (&self.last, &self.deepest) else {
            return;
        };
        let is_same_window = reading.at.max(last.at)
            < (last.at + last.reset).min(reading.at + reading.reset) - reading.tick;
        if reading.may_be_overdrawn
            || last.may_be_overdrawn
            || last.reset == 0.0
            || reading.reset == 0.0
        {
            return;
        }
        // A reset given as a date is rounded twice: by the server, and as a distance from now.
        let (slack, rounding) = (2.0 * reading.tick, reading.rounding());
        let bucket_error = |earlier: &Reading, rate: f64| {
            let predicted = earlier.reset + (earlier.least - reading.least) / rate;
            ((reading.reset - predicted).abs() - slack - rounding / rate).max(0.0)
        };
        let drift = (reading.at + reading.reset - last.at - last.reset).abs();
        let (per_minute, sized) = (
            bucket_error(deepest, self.limit / 60.0),
            bucket_error(deepest, self.sized_rate(deepest)),
        );
        // Across a reset a window predicts nothing, so nothing is learnt either way.
        if is_same_window {
            self.per_minute_error = self.per_minute_error * MEMORY + per_minute;
            self.sized_error = self.sized_error * MEMORY + sized;
            self.window_error = self.window_error * MEMORY + (drift - slack).max(0.0);
        }
    }

    #[inline]
    fn measure(&mut self, reading: &Reading) {
        let rate = self.limit / 60.0;
        if reading.may_be_overdrawn {
            self.size_if_empty = self.size_if_empty.min(reading.most + reading.reset * rate);
        } else {
            let least = reading.least + (reading.reset - reading.tick).max(0.0) * rate;
            let stores_a_minute =
                least <= self.limit && self.limit <= reading.most + reading.reset * rate;
            self.per_minute_size =
                self.per_minute_size.max(if stores_a_minute { self.limit } else { least });
            if self.deepest.is_none_or(|deepest| reading.reset >= deepest.reset) {
                self.deepest = Some(*reading);
            }
        }
        if reading.reset > 0.0 {
            let ends = reading.at + reading.reset;
            self.window_period = self.window_period.max(reading.reset.ceil());
            // A rounded reset is late by up to a tick, so the earliest end that still fits is best.
            let known = self.window_ends
                + ((ends - self.window_ends) / self.window_period).round() * self.window_period;
            self.window_ends = if self.last.is_some() && ends - reading.tick < known && known < ends
            {
                known
            } else {
                ends
            };
        }
        if self.last.is_none_or(|last| last.at <= reading.at) {
            self.last = Some(*reading);
        }
    }

    #[inline]
    fn sized_rate(&self, deepest: &Reading) -> f64 {
        (self.limit - deepest.least).max(1.0) / deepest.reset.max(deepest.tick)
    }

    #[inline]
    fn shape(&self) -> Shape {
        // Ties go to the commoner kind.
        const BENEFIT: f64 = 0.02;
        match self.deepest {
            _ if self.window_error + BENEFIT
                < self.per_minute_error.min(self.sized_error + 2.0 * BENEFIT) =>
            {
                Shape::Window { ends: self.window_ends, period: self.window_period }
            }
            Some(deepest) if self.sized_error * 4.0 + BENEFIT < self.per_minute_error => {
                Shape::Bucket { rate: self.sized_rate(&deepest), size: self.limit }
            }
            Some(_) => {
                Shape::Bucket { rate: self.limit / 60.0, size: self.per_minute_size.max(1.0) }
            }
            None => Shape::Bucket { rate: self.limit / 60.0, size: self.size_if_empty },
        }
    }
}
