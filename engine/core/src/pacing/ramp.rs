//! Spacing calls out where a burst might be refused, so that one refusal is back before many
//! more calls have gone the same way.

use crate::{Concurrency, Micros};

/// Under `auto`, this many calls go at once at the start.
const OPENING_BURST: u32 = 4;
/// The gap between calls that each raise the peak of calls in flight.
const CLIMBING_GAP: Micros = Micros::millis(25);
/// After a wait, each gap is this part of the one before.
const QUICKENING: f64 = 0.85;
const USUAL_REFUSAL_TIME: Micros = Micros::millis(60);
const SHORTEST_GAP: Micros = Micros::millis(2);
const LONGEST_GAP: Micros = Micros::millis(500);

#[derive(Debug)]
pub(super) struct Ramp {
    /// The most calls that have been in flight. A fixed concurrency is the user's own choice.
    peak: u32,
    last_sent: Micros,
    gap: Micros,
    /// Whether a limit has held back the next call, which has then waited enough.
    is_held: bool,
    /// How long refusals take.
    refusal_time: Micros,
}

impl Ramp {
    pub fn new(concurrency: Concurrency) -> Self {
        let peak = if concurrency == Concurrency::Auto {
            OPENING_BURST
        } else {
            u32::MAX
        };
        Self {
            peak,
            last_sent: Micros::ZERO,
            gap: Micros::ZERO,
            is_held: false,
            refusal_time: USUAL_REFUSAL_TIME,
        }
    }

    #[inline]
    pub fn ready_at(&self, in_flight: u32) -> Micros {
        self.last_sent
            + if in_flight >= self.peak {
                self.gap.max(CLIMBING_GAP)
            } else {
                self.gap
            }
    }

    /// `in_flight` counts the call itself.
    #[inline]
    pub fn on_sent(&mut self, now: Micros, in_flight: u32) {
        self.peak = self.peak.max(in_flight);
        self.last_sent = now;
        self.gap = if std::mem::take(&mut self.is_held) {
            self.refusal_time.scaled(1.1)
        } else if self.gap > SHORTEST_GAP {
            self.gap.scaled(QUICKENING)
        } else {
            Micros::ZERO
        };
    }

    /// A limit is holding calls back. Those that pile up will leave one by one.
    #[inline]
    pub fn on_held(&mut self) {
        (self.is_held, self.gap) = (true, Micros::ZERO);
    }

    pub fn on_refused(&mut self, took: Micros) {
        self.refusal_time = took.max(self.refusal_time.scaled(0.9)).min(LONGEST_GAP);
        self.on_held();
    }
}
