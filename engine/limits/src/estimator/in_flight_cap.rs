//! A cap on calls in flight, found from where bare refusals begin.

/// Seconds before a cap is first tested. The pause triples each time that it is confirmed.
const FIRST_PAUSE: f64 = 1.0;
const LONGEST_PAUSE: f64 = 60.0;
/// A test follows the last call by this part of the usual gap, or a rate limit would refuse it too.
const TEST_GAP: f64 = 0.75;

#[derive(Debug, Default)]
pub(super) struct InFlightCap {
    /// The most calls that have been in flight together since a cap was last found.
    most_admitted: u32,
    cap: Option<Found>,
}

#[derive(Clone, Copy, Debug)]
struct Found {
    found_at: f64,
    next_test: f64,
    pause: f64,
    last_sent: f64,
    usual_gap: Option<f64>,
    /// Whether it has refused a call on a later occasion too. A rate limit would have refilled.
    is_confirmed: bool,
}

impl InFlightCap {
    pub fn on_sent(&mut self, now: f64) {
        if let Some(cap) = &mut self.cap {
            let gap = now - std::mem::replace(&mut cap.last_sent, now);
            cap.usual_gap =
                Some(cap.usual_gap.map_or(gap, |average| average + (gap - average) / 4.0));
        }
    }

    /// `in_flight` counts the call itself. Returns whether this disproves an unconfirmed cap,
    /// so that its refusals need another explanation.
    pub fn on_admitted(&mut self, in_flight: u32) -> bool {
        if in_flight <= self.most_admitted {
            return false;
        }
        self.most_admitted = in_flight;
        self.cap.take().is_some_and(|cap| !cap.is_confirmed)
    }

    /// Whether a cap can explain a bare refusal with this many in flight, the call itself counted.
    pub fn could_explain(&self, in_flight: u32) -> bool {
        in_flight > self.most_admitted && self.most_admitted > 0
    }

    pub fn is_confirmed(&self) -> bool {
        self.cap.is_some_and(|cap| cap.is_confirmed)
    }

    pub fn on_refused(&mut self, at: f64) {
        let cap = self.cap.get_or_insert(Found {
            found_at: at,
            next_test: at + FIRST_PAUSE,
            pause: FIRST_PAUSE,
            last_sent: at,
            usual_gap: None,
            is_confirmed: false,
        });
        if at >= cap.found_at + FIRST_PAUSE {
            cap.is_confirmed = true;
            cap.pause = (cap.pause * 3.0).min(LONGEST_PAUSE);
            cap.next_test = at + cap.pause;
        }
    }

    pub fn forget(&mut self) {
        self.cap = None;
    }

    /// When another call may join `in_flight`: at once under the cap, and at the cap as a test.
    pub fn ready_at(&self, now: f64, in_flight: u32) -> f64 {
        match self.cap {
            Some(_) if in_flight > self.most_admitted => f64::INFINITY,
            Some(cap) if in_flight == self.most_admitted => {
                let apart = cap.last_sent + TEST_GAP * cap.usual_gap.unwrap_or(0.0);
                cap.next_test.max(apart).max(now)
            }
            _ => now,
        }
    }
}
