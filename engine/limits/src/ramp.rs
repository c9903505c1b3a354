//! Spacing calls out where a burst might be refused, so that one refusal is back before many
//! more calls have gone the same way.

use crate::Micros;

/// This many calls go at once at the start.
const OPENING_BURST: u32 = 4;
/// The gap between calls that each raise the peak of calls in flight.
const CLIMBING_GAP: Micros = Micros::millis(25);
/// After a wait, this many calls go a whole refusal's time apart. Later ones go ever closer.
const FULLY_SPACED_CALLS: u32 = 6;
const USUAL_REFUSAL_TIME: Micros = Micros::millis(60);
/// From this many calls after a wait, there is no gap.
const UNSPACED_AFTER: u32 = 64;
const LONGEST_GAP: Micros = Micros::millis(500);

#[derive(Debug)]
pub(crate) struct Ramp {
    /// Whether calls that raise the peak are spaced out.
    pub is_on: bool,
    /// The most calls that have been in flight.
    peak: u32,
    last_sent: Micros,
    /// Calls sent since one last waited for a limit.
    sent_since_wait: u32,
    /// How long refusals take.
    refusal_time: Micros,
}

impl Default for Ramp {
    fn default() -> Self {
        Self {
            is_on: false,
            peak: OPENING_BURST,
            last_sent: Micros::ZERO,
            sent_since_wait: UNSPACED_AFTER,
            refusal_time: USUAL_REFUSAL_TIME,
        }
    }
}

impl Ramp {
    #[inline]
    pub fn ready_at(&self, in_flight: u32) -> Micros {
        let spacing = match self.sent_since_wait {
            0 | UNSPACED_AFTER.. => Micros::ZERO,
            sent_since_wait => self.refusal_time.scaled(
                1.1 * f64::from(FULLY_SPACED_CALLS)
                    / f64::from(sent_since_wait.max(FULLY_SPACED_CALLS)),
            ),
        };
        let is_climbing = self.is_on && in_flight >= self.peak;
        self.last_sent + if is_climbing { spacing.max(CLIMBING_GAP) } else { spacing }
    }

    /// `in_flight` counts the call itself.
    #[inline]
    pub fn on_sent(&mut self, now: Micros, in_flight: u32) {
        self.peak = self.peak.max(in_flight);
        self.last_sent = now;
        self.sent_since_wait = self.sent_since_wait.saturating_add(1);
    }

    /// Calls are waiting for a limit. Those that pile up will leave one by one.
    #[inline]
    pub fn on_wait(&mut self) {
        self.sent_since_wait = 0;
    }

    pub fn on_refused(&mut self, took: Micros) {
        // One slow refusal may only mean that the server paused.
        let (least, most) = (self.refusal_time.scaled(0.8), self.refusal_time * 2);
        self.refusal_time = took.clamp(least, most).min(LONGEST_GAP);
        self.on_wait();
    }
}
