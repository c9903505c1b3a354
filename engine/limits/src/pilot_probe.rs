//! Extra probes during a pilot, whose purpose is to measure the limit.
//!
//! Backing off from a limit measures it poorly. So when refusals give no reason and no wait, a pilot
//! keeps trying, one call at a time, for a bounded number of refusals.

use crate::{CallError, ErrorKind, Micros};

const REFUSALS_PER_AGENT: u32 = 3;
const MOST_REFUSALS: u32 = 150;
const SHORTEST_GAP: Micros = Micros::millis(20);
/// The gap between tries, as a share of the time for which they have been refused.
const RESOLUTION: f64 = 0.15;
/// Multiples of this fall evenly between whole numbers, however few are taken.
const GOLDEN_RATIO: f64 = 1.618_033_988_749_895;

#[derive(Debug, Default)]
pub(crate) struct PilotProbe {
    refusals_left: u32,
    /// The least time that a bare refusal has taken; `None` before the first.
    round_trip: Option<Micros>,
    last_sent: Micros,
    was_last_refused: bool,
    /// When the last call that was not refused went out.
    last_admitted: Micros,
    admissions: u32,
}

impl PilotProbe {
    /// Outside a pilot, it never tries.
    pub fn new(pilot: Option<u32>) -> Self {
        let refusals = pilot.unwrap_or(0).saturating_mul(REFUSALS_PER_AGENT);
        Self { refusals_left: refusals.min(MOST_REFUSALS), ..Self::default() }
    }

    /// When the next call may go, whatever the pacer expects of it.
    #[inline]
    pub fn next_try(&self) -> Option<Micros> {
        let round_trip = self.round_trip.filter(|_| self.refusals_left > 0)?;
        let refused_for =
            if self.was_last_refused { self.last_sent - self.last_admitted } else { Micros::ZERO };
        let gap = refused_for.scaled(RESOLUTION).max(round_trip.scaled(1.25)).max(SHORTEST_GAP);
        // Equal gaps would try the same moments after each admission, and learn nothing new.
        let stretch = 1.0 + (f64::from(self.admissions) * GOLDEN_RATIO).fract() / 2.0;
        Some(self.last_sent + gap.scaled(stretch))
    }

    #[inline]
    pub fn on_sent(&mut self, now: Micros) {
        if !std::mem::take(&mut self.was_last_refused) {
            self.last_admitted = self.last_sent;
            self.admissions += 1;
        }
        self.last_sent = now;
    }

    /// A gateway that says what to do is obeyed, and one that is down is left alone.
    pub fn on_refused(&mut self, now: Micros, sent_at: Micros, error: &CallError) {
        let is_bare = error.kind == ErrorKind::Throttled
            && error.retry_after.is_none()
            && error.limits.is_empty();
        self.refusals_left = if is_bare { self.refusals_left.saturating_sub(1) } else { 0 };
        self.round_trip = Some(self.round_trip.unwrap_or(Micros::NEVER).min(now - sent_at));
        self.was_last_refused |= sent_at == self.last_sent;
    }
}
