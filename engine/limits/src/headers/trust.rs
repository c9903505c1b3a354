//! Whether a meter is still worth obeying.

use crate::exploration::Exploration;

/// A limit that this many replies in a row have not shown is not among the tightest.
const DORMANT_AFTER: u32 = 3;
/// The meter is wrong if an exploration gets more calls than this past waits of `LONG_WAIT` seconds.
const MOST_SENT_EARLY: u32 = 6;
const LONG_WAIT: f64 = 2.0;
/// A refusal that the meter did not foresee adds 1 to its distrust. Each sound reading leaves this part.
const DISTRUST_DECAY: f64 = 0.97;
/// Past this the meter cannot explain the headers, and its limit is left to `estimator`.
const MOST_DISTRUST: f64 = 5.0;

#[derive(Debug)]
pub(super) struct Trust {
    absences: u32,
    distrust: f64,
    is_lost: bool,
    exploration: Exploration,
    /// Whether the meter asks the next call to wait for long.
    wants_long_wait: bool,
    /// How many calls this exploration has sent in spite of a long wait.
    sent_early: u32,
}

impl Trust {
    pub fn new() -> Self {
        Self {
            absences: 0,
            distrust: 0.0,
            is_lost: false,
            exploration: Exploration::new(20.0, 10.0),
            wants_long_wait: false,
            sent_early: 0,
        }
    }

    #[inline]
    pub fn is_dormant(&self) -> bool {
        self.absences > DORMANT_AFTER
    }

    #[inline]
    pub fn is_lost(&self) -> bool {
        self.is_lost
    }

    /// A reply had headers, whether or not they showed this limit.
    #[inline]
    pub fn on_headers(&mut self) {
        self.absences += 1;
    }

    #[inline]
    pub fn on_reading(&mut self, makes_sense: bool) {
        self.absences = 0;
        self.distrust =
            if makes_sense { self.distrust * DISTRUST_DECAY } else { self.distrust + 0.5 };
        self.is_lost |= self.distrust > MOST_DISTRUST;
    }

    /// When a call may go, given the time that the meter asks for.
    #[inline]
    pub fn adjust(&mut self, now: f64, asked: f64) -> f64 {
        self.wants_long_wait = asked > now + LONG_WAIT;
        self.exploration.adjust(now, asked)
    }

    #[inline]
    pub fn on_sent(&mut self) {
        self.sent_early += u32::from(self.wants_long_wait && self.exploration.is_on());
        self.exploration.on_sent();
    }

    /// A call was refused, by a limit that the meter should have foreseen or by another.
    pub fn on_refused(&mut self, hint: Option<f64>, was_to_foresee: bool) {
        if std::mem::take(&mut self.sent_early) > MOST_SENT_EARLY {
            self.distrust += MOST_DISTRUST * 0.8;
            self.exploration.start_over();
        } else if was_to_foresee && !self.exploration.is_on() {
            self.distrust += 1.0;
        }
        self.exploration.on_refused(hint);
    }
}
