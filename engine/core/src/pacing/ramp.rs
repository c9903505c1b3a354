//! Spacing calls out where a burst might be refused, so that one refusal is back before many
//! more calls have gone the same way.

use crate::{Concurrency, Micros};

/// Under `auto`, this many calls go at once at the start.
const OPENING_BURST: u32 = 4;
/// The gap between calls that each raise the peak of calls in flight.
const CLIMBING_GAP: Micros = Micros::millis(25);
/// After a wait, this many calls go a whole refusal's time apart. Later ones go ever closer.
const CAREFUL_CALLS: u32 = 6;
const USUAL_REFUSAL_TIME: Micros = Micros::millis(60);
/// From this many calls after a wait, there is no gap.
const CAREFREE_CALLS: u32 = 64;
const LONGEST_GAP: Micros = Micros::millis(500);

#[derive(Debug)]
pub(super) struct Ramp {
    /// The most calls that have been in flight. A fixed concurrency is the user's own choice.
    peak: u32,
    last_sent: Micros,
    /// Calls sent since a limit last held one back.
    run: u32,
    /// How long refusals take.
    refusal_time: Micros,
}

impl Ramp {
    pub fn new(concurrency: Concurrency) -> Self {
        let peak = if concurrency == Concurrency::Auto { OPENING_BURST } else { u32::MAX };
        Self {
            peak,
            last_sent: Micros::ZERO,
            run: CAREFREE_CALLS,
            refusal_time: USUAL_REFUSAL_TIME,
        }
    }

    #[inline]
    pub fn ready_at(&self, in_flight: u32) -> Micros {
        let feeling = match self.run {
            0 | CAREFREE_CALLS.. => Micros::ZERO,
            run => self
                .refusal_time
                .scaled(1.1 * f64::from(CAREFUL_CALLS) / f64::from(run.max(CAREFUL_CALLS))),
        };
        self.last_sent + if in_flight >= self.peak { feeling.max(CLIMBING_GAP) } else { feeling }
    }

    /// `in_flight` counts the call itself.
    #[inline]
    pub fn on_sent(&mut self, now: Micros, in_flight: u32) {
        self.peak = self.peak.max(in_flight);
        self.last_sent = now;
        self.run = self.run.saturating_add(1);
    }

    /// A limit is holding calls back. Those that pile up will leave one by one.
    #[inline]
    pub fn on_held(&mut self) {
        self.run = 0;
    }

    pub fn on_refused(&mut self, took: Micros) {
        // One slow refusal may only mean that the server paused.
        let (least, most) = (self.refusal_time.scaled(0.8), self.refusal_time * 2);
        self.refusal_time = took.clamp(least, most).min(LONGEST_GAP);
        self.on_held();
    }
}
